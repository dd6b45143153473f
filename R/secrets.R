# Teaches the scanner the secrets that the session holds, so that it knows them when
# they are printed with no label.
#
# These functions must not disturb the user's objects. They read them as `R/stored.R`
# describes, and they empty each list of an object's parts with `list_release()`.

# The limits on the search of one object, which keep it short however large that is.
max_searched_containers <- 100
max_searched_parts <- 2000
max_learned_strings <- 50

# Learns the secret-named fields, at any depth, of each object in the named list `values`.
secrets_learn_objects <- function(values) {
  for (i in if (length(values) && may_hold_secret(values)) seq_along(values)) {
    or_else(search_object(values[i], any_name = FALSE), NULL)
  }
}

# Learns from the options, and from the objects that have these names as `env` sees them.
secrets_learn_named <- function(names, env) {
  secrets_learn_options()
  if (length(names)) {
    values <- peek_all(names, user_frames(env))
    on.exit(list_release(values))
    secrets_learn_objects(values)
  }
}

# Learns the secret-named options, and such fields in any other option.
secrets_learn_options <- function() {
  now <- as.vector(.Options, "list")
  before <- the$cache$searched_options
  if (!identical(now, before)) {
    the$cache$searched_options <- now
    is_same <- lists_same(now, as.list(before), match(names(now), names(before)))
    secrets_learn_objects(now[!is_same])
  }
}

# Learns what the function named `source`, such as "keyring::key_get", returned. It is all
# secret, except that config also returns ordinary settings. If config was asked for one
# setting, give it as a named list, so that its name counts.
secrets_learn_value <- function(source, value) {
  if (typeof(value) == "raw") {
    value <- or_else(rawToChar(value), NULL)
  }
  if (startsWith(source, "config") || typeof(value) != "character") {
    or_else(search_object(list(value), any_name = TRUE), NULL)
  } else {
    for (string in first_strings(value)) {
      secret_learn(source, string)
    }
  }
}

# Searches the one element of the list `parts`, level by level, and empties that
# list. With `any_name`, a value that looks like a secret is one whatever its name.
search_object <- function(parts, any_name) {
  # The containers that have been found. Those up to `done` have been searched.
  queue <- vector("list", max_searched_containers)
  addresses <- character()
  holds_secrets <- logical()
  done <- 0
  room <- max_searched_parts
  on.exit(list_release(queue))
  repeat {
    types <- vapply(parts, typeof, "", USE.NAMES = FALSE)
    is_secret <- learn_strings(parts, types, any_name)
    if (length(addresses) < max_searched_containers) {
      for (i in containers_among(parts, types)) {
        # Environments can hold each other, so each container is searched once.
        address <- obj_address(parts[[i]])
        if (length(addresses) < max_searched_containers && !address %in% addresses) {
          addresses <- c(addresses, address)
          holds_secrets <- c(holds_secrets, any_name || is_secret[[i]])
          # `[[<-` would read all of the container, to see whether it holds the queue.
          container <- parts[i]
          queue[length(addresses)] <- container
          list_release(container)
        }
      }
    }
    room <- room - length(parts)
    list_release(parts)
    if (done == length(addresses)) {
      return(invisible())
    }
    # One long list leaves room for the containers that wait behind it.
    limit <- max(20, room %/% (length(addresses) - done + 1))
    done <- done + 1
    parts <- parts_of(queue[[done]], limit)
    any_name <- holds_secrets[[done]]
  }
}

# Learns the secrets among the parts that are strings. Returns which parts have a secret name.
learn_strings <- function(parts, types, any_name) {
  names <- names(parts) %||% character(length(parts))
  is_secret <- logical(length(parts))
  asked <- which(types %in% c("character", "list", "environment") & nzchar(names))
  if (length(asked)) {
    is_secret[asked] <- secret_names(names[asked])
  }
  for (i in which(types == "character" & (is_secret | any_name))) {
    secret_learn_field(names[[i]], first_strings(parts[[i]]), any_name)
  }
  is_secret
}

# The places of the parts that have parts of their own.
containers_among <- function(parts, types) {
  is_container <- types %in% c("list", "pairlist", "environment")
  plain <- which(!is_container & !types %in% c("closure", "symbol", "language", "NULL"))
  if (length(plain)) {
    others <- parts[plain]
    is_container[plain] <- lengths(lapply(others, attributes)) > 0
    list_release(others)
  }
  places <- which(is_container)
  places[seq_along(places) <= max_searched_containers]
}

# A list of the attributes of `x` and up to `limit` of its elements.
parts_of <- function(x, limit) {
  has_names <- !is.null(attr(x, "names", exact = TRUE))
  elements <- if (typeof(x) == "environment") {
    bindings_of(x)
  } else if (is.list(x) || (is.character(x) && has_names)) {
    .subset(x, seq_len(min(stored_length(x), limit)))
  }
  on.exit(if (typeof(elements) == "list") list_release(elements))
  attributes <- attributes(x)
  is_structure <- names(attributes) %in% c("names", "class", "row.names", "dim", "dimnames")
  c(list(), elements, attributes[!is_structure])
}

first_strings <- function(x) {
  strings <- .subset(x, seq_len(max_learned_strings))
  attributes(strings) <- NULL
  strings[!is.na(strings)]
}

# The workspace and packages are no part of any object.
bindings_of <- function(env) {
  if (!identical(env, globalenv()) && !is_system_env(env) && !is_large(env)) {
    plain_bindings(env, binding_names(env))
  }
}

# Even counting a large environment's bindings is slow, so the answer is remembered, by a
# reference that does not keep the environment alive.
is_large <- function(env) {
  for (reference in the$cache$large_envs) {
    if (identical(wref_key(reference), env)) {
      return(TRUE)
    }
  }
  large <- stored_length(env) > max_searched_parts
  if (large) {
    the$cache$large_envs <- c(utils::tail(the$cache$large_envs, 9), new_weakref(env))
  }
  large
}
