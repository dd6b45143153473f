# Finds what a call could change in place, without running any of it: the environments and tables
# that it can get to from the names in its code, through lists, attributes, environments and the
# code of functions, to any depth.
#
# A list or variable that is left holding a user's object makes their next write to it a copy. So
# objects are used where they lie, as `objects[[i]]`, and `reach_release()` empties those lists.

max_environments <- 10000

# With one of these, code can get to objects that it does not name.
indirect_functions <- words(
  "get get0 mget dynGet eval evalq eval_tidy eval_bare source sys.source knit render globalenv",
  ".GlobalEnv global_env environment parent.frame parent.env sys.frame as.environment"
)

# These only describe an object, unless its class has a method for them.
describing_functions <- words("length nrow ncol NROW NCOL dim names colnames class is.null")
plain_classes <- c("data.table", "data.frame", "tbl_df", "tbl")

# ggplot2 changes its own objects as it draws, a chat's state is hal's, and the rest define classes
# and generics, which fill their caches as they are used.
unfollowed_classes <- words(
  "ggproto HalChat HalClient R6ClassGenerator refObjectGenerator refClassRepresentation",
  "standardGeneric nonstandardGenericFunction S7_class S7_generic"
)

# `code` has the model's `exprs` or a tool's `names`, and the `env` in which they are looked up.
# The result has:
# - `environments`: each an `env`, a `label`, and the `keys` that matter, or `NULL` for all.
# - `tables`: each a `label`, and the place `at` which it lies among `objects`.
# - `symbols`: the names in all the code that was met.
# - `beyond`: the labels of objects that have more environments than can be followed.
reach_of <- function(code, env) {
  frames <- user_frames(code$env %||% env)
  reach <- new.env(parent = emptyenv())
  reach$frames <- frames
  # By address: the frames, the objects that were met, and the names looked up in each environment.
  reach$roots <- vapply(frames, obj_address, "")
  reach$met <- new.env(parent = emptyenv())
  reach$looked_up <- new.env(parent = emptyenv())
  # These include the names in the files that the code sources.
  reach$symbols <- code$symbols
  reach_code(reach, code$exprs)
  reach_symbols(reach, code$names, frames, NULL)
  done <- 0
  while (done < length(reach$queue)) {
    done <- done + 1
    reach_batch(reach, reach$queue[[done]])
  }
  reach
}

reach_release <- function(reach) {
  for (batch in reach$queue) {
    list_release(batch$objects)
  }
}

reach_code <- function(reach, exprs) {
  uses <- or_else(unique(uses_in(exprs)), lapply(all.names(exprs), \(name) list(path = name)))
  names <- vapply(uses, \(use) use$path[[1]], "")
  whole <- lengths(uses) == 1 & vapply(uses, \(use) length(use$path), 0) == 1
  strings <- vapply(uses, \(use) isTRUE(use$string), NA)
  reach_symbols(reach, names[whole], reach$frames, NULL)
  # A string may be a function's name, as in `do.call()`.
  reach_functions(reach, names[strings])
  for (use in uses[!whole & !strings]) {
    if (!is.null(use$describer) && is_redefined(use$describer, reach$frames, names[whole])) {
      use$describer <- NULL
    }
    for (frame in reach$frames) {
      reach_path(reach, frame, use$path, !is.null(use$describer), use$path[[1]])
    }
  }
}

is_redefined <- function(name, frames, names) {
  name %in% names || any(vapply(frames, \(frame) has_binding(name, frame), NA))
}

# How code uses names. Each use has a `path`, such as `c("e", "key")` for `e$key`, and perhaps the
# `describer` that is called on it. A name that is only a describer's is not listed.
uses_in <- function(x, assigned = FALSE) {
  path <- path_of(x)
  if (!is.null(path)) {
    return(list(list(path = path)))
  }
  if (is_name_string(x)) {
    return(list(list(path = x, string = TRUE)))
  }
  if (!is.call(x) && !is.expression(x) && !is.pairlist(x)) {
    return(NULL)
  }
  head <- if (is.call(x) && is.symbol(x[[1]])) as.character(x[[1]]) else ""
  if (!assigned && head %in% describing_functions && length(x) == 2 && length(path_of(x[[2]]))) {
    return(list(list(path = path_of(x[[2]]), describer = head)))
  }
  if (head == "get" && length(x) == 2 && is_name_string(x[[2]])) {
    return(list(list(path = x[[2]])))
  }
  uses <- vector("list", length(x))
  for (i in seq_along(x)) {
    is_target <- i == 2 && head %in% c("<-", "<<-", "=", "%<>%")
    uses[i] <- list(uses_in(x[[i]], assigned || is_target))
  }
  unlist(uses, recursive = FALSE)
}

path_of <- function(x) {
  if (missing(x)) {
    NULL
  } else if (is.symbol(x)) {
    if (nzchar(as.character(x))) as.character(x)
  } else if (is.call(x) && length(x) == 3 && is.symbol(x[[1]])) {
    head <- as.character(x[[1]])
    if ((head == "$" && is.symbol(x[[3]])) || (head %in% c("$", "[[") && is_name_string(x[[3]]))) {
      start <- path_of(x[[2]])
      if (length(start)) c(start, as.character(x[[3]]))
    }
  }
}

# R warns if it is asked for a name that the locale can't hold.
is_name_string <- function(x) {
  !missing(x) &&
    is_string(x) &&
    nchar(x, "bytes") %in% 1:255 &&
    (Encoding(x) != "UTF-8" || !is.na(iconv(x, "UTF-8", "")))
}

# Follows only what lies along `path` from `holder`, for as long as no method or promise is involved.
reach_path <- function(reach, holder, path, described, label) {
  key <- path[[1]]
  if (is.environment(holder)) {
    if (has_binding(key, holder) && !is_plain_binding(key, holder)) {
      reach_environment(reach, holder, label)
      return(reach_bindings(reach, holder, key, label))
    }
    reach_environment(reach, holder, label, key)
  }
  values <- list(.subset2(holder, key))
  on.exit(list_release(values))
  if (is_missing(values[[1]])) {
    return(invisible())
  }
  if (length(path) == 1) {
    if (!described || !all(oldClass(values[[1]]) %in% plain_classes)) {
      reach_values(reach, values, label)
    }
  } else if (has_plain_key(values[[1]], path[[2]])) {
    reach_path(reach, values[[1]], path[-1], described, label)
  } else {
    reach_values(reach, values, label)
  }
}

is_plain_binding <- function(name, env) {
  name != "..." && !bindingIsActive(name, env) && !env_binding_are_lazy(env, name)
}

# For a list, `$` may match a part of a name.
has_plain_key <- function(x, key) {
  !is.object(x) && (is_followable(x) || (is.list(x) && key %in% names(x)))
}

is_followable <- function(value) {
  is.environment(value) &&
    !has_class(value, unfollowed_classes) &&
    !identical(value, emptyenv()) &&
    !is_system_env(stored_environment(value))
}

# Looks up the names in a piece of code that runs in `frames`.
reach_symbols <- function(reach, symbols, frames, label) {
  symbols <- as.character(symbols[nzchar(symbols)])
  found(reach, "symbols", symbols)
  for (frame in frames) {
    reach_bindings(reach, frame, symbols, label)
  }
  if (any(symbols %in% indirect_functions)) {
    # A closure that looks round its own environment is not taken to look round the session.
    own <- !reach_is_root(reach, frames[[1]])
    for (frame in if (own) frames[1] else frames) {
      reach_bindings(reach, frame, NULL, label)
    }
  }
}

reach_is_root <- function(reach, env) {
  obj_address(env) %in% reach$roots
}

# Follows those of these names that are functions of the user's.
reach_functions <- function(reach, names) {
  for (name in names) {
    if (is.function(peek(name, reach$frames))) {
      reach_symbols(reach, name, reach$frames, NULL)
    }
  }
}

# Follows the values that these names have in `env`, or with `NULL` all of its values.
reach_bindings <- function(reach, env, names, label) {
  address <- obj_address(env)
  before <- reach$looked_up[[address]]
  if (isTRUE(before)) {
    return(invisible())
  }
  if (is.null(names)) {
    reach$looked_up[[address]] <- TRUE
    names <- state_names(env)
    # R6's own `clone()` changes nothing, and has much code.
    names <- names[!names %in% c(before, if (".__enclos_env__" %in% names) "clone")]
  } else {
    names <- names[!names %in% c(before, "...")]
    names <- unique(names[vapply(names, has_binding, NA, env)])
    reach$looked_up[[address]] <- c(before, names)
  }
  if (!length(names)) {
    return(invisible())
  }
  is_root <- address %in% reach$roots
  values <- plain_bindings(env, names)
  on.exit(list_release(values))
  reach_values(reach, values, if (is_root) names(values) else label)
  for (name in if (length(values) < length(names)) setdiff(names, names(values))) {
    reach_deferred(reach, env, name, if (is_root) name else label)
  }
}

# An active binding or a promise is code that has yet to run.
reach_deferred <- function(reach, env, name, label) {
  if (bindingIsActive(name, env)) {
    return(reach_values(reach, list(activeBindingFunction(name, env)), label))
  }
  promise <- eval(as.call(list(enquo0, as.symbol(name))), env)
  if (is.language(quo_get_expr(promise))) {
    reach_closed(reach, all.names(quo_get_expr(promise)), quo_get_env(promise), label)
  } else {
    reach_values(reach, list(quo_get_expr(promise)), label)
  }
}

# Follows code that runs in `env`, and so may assign to it and to the environments round it.
reach_closed <- function(reach, symbols, env, label) {
  if (!is_system_env(env)) {
    frames <- user_frames(env)
    for (frame in frames) {
      reach_environment(reach, frame, label)
    }
    reach_symbols(reach, unique(symbols), frames, label)
  }
}

# Queues all in `values` that may lead to a change in place. `labels` has one label, or one for each.
reach_values <- function(reach, values, labels, attributes = FALSE) {
  within <- list_within(values)
  if (length(within$places)) {
    labels <- if (length(labels) == 1) rep_along(within$places, labels) else labels[within$places]
    batch <- list(objects = within$objects, labels = labels, attributes = attributes)
    found(reach, "queue", list(batch))
  }
}

reach_batch <- function(reach, batch) {
  objects <- batch$objects
  for (i in seq_along(objects)) {
    address <- obj_address(objects[[i]])
    label <- batch$labels[[i]]
    # A plot keeps the frame that it was made in, and changes nothing there.
    is_origin <- batch$attributes && address %in% reach$roots
    if (is_origin || !is.null(reach$met[[address]])) {
      next
    }
    reach$met[[address]] <- TRUE
    if (has_class(objects[[i]], unfollowed_classes)) {
      next
    }
    reach_methods(reach, oldClass(objects[[i]]))
    if (is_table(objects[[i]])) {
      found(reach, "tables", list(list(objects = objects, at = i, label = label)))
    } else if (typeof(objects[[i]]) == "closure") {
      reach_closed(reach, function_symbols(objects[[i]]), environment(objects[[i]]), label)
    } else if (!is.environment(objects[[i]])) {
      reach_attributes(reach, or_else(attributes(objects[[i]]), NULL), label)
    } else if (is_followable(objects[[i]])) {
      env <- stored_environment(objects[[i]])
      if (reach_environment(reach, env, label)) {
        reach_bindings(reach, env, NULL, label)
      }
    }
  }
}

# The names that a function takes from outside itself, and some of its own.
function_symbols <- function(fun) {
  if (is.null(environment(fun)) || isNamespace(environment(fun))) {
    return(character())
  }
  defaults <- as.list(formals(fun))
  symbols <- c(all.names(body(fun)), all.names(as.expression(defaults)))
  unique(symbols[!symbols %in% names(defaults) | any(symbols == "<<-")])
}

# The user's own S3 methods are called without being named.
reach_methods <- function(reach, classes) {
  for (class in classes[!classes %in% c(reach$classes, NA)]) {
    found(reach, "classes", class)
    for (frame in reach$frames) {
      names <- binding_names(frame)
      reach_functions(reach, names[endsWith(names, paste0(".", class))])
    }
  }
}

# An object with a pointer among its attributes, such as a connection to a database, stands for
# something outside R. To put back only R's half of it would break it.
reach_attributes <- function(reach, attributes, label) {
  if (length(attributes)) {
    on.exit(list_release(attributes))
    if (!"externalptr" %in% vapply(attributes, typeof, "")) {
      reach_values(reach, attributes, label, attributes = TRUE)
    }
  }
}

# Notes that these keys of `env` may change. Returns `FALSE` if there is no room for it.
reach_environment <- function(reach, env, label, keys = NULL) {
  id <- paste("all of", obj_address(env))
  if (reach_is_root(reach, env) || !is.null(reach$met[[id]])) {
    return(TRUE)
  }
  if (length(reach$environments) >= max_environments) {
    reach$beyond <- union(reach$beyond, label)
    return(FALSE)
  }
  reach$met[[id]] <- if (is.null(keys)) TRUE
  found(reach, "environments", list(list(env = env, label = label, keys = keys)))
  TRUE
}

# Whether the code that was met has data.table's means to change this table in place. rlang has a
# `:=` too, and data.table's own works on nothing but a data.table.
reach_may_set <- function(reach, table) {
  reach$setters <- reach$setters %||% intersect(in_place_functions, reach$symbols)
  any(!reach$setters %in% c(":=", "let")) ||
    (length(reach$setters) > 0 && has_class(table, "data.table"))
}

# Whether the code uses a package that is built on data.table, whose functions may change a table.
reach_has_table_package <- function(reach) {
  users <- if (isNamespaceLoaded("data.table")) getNamespaceUsers("data.table")
  attached <- users[paste0("package:", users) %in% search()]
  any(c(users, unlist(lapply(attached, getNamespaceExports))) %in% reach$symbols)
}
