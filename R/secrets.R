# Teaches the scanner the secrets that the session holds, so that it knows them when they are printed
# with no label. Rust's `session/secrets.rs` does the search.

# Learns the secret-named fields, at any depth, of each object in the list `values`, and empties that
# list. With `any_name`, a value that looks like a secret is one whatever its name.
secrets_learn_objects <- function(values, any_name = FALSE) {
  large <- secrets_search(values, any_name, the$cache$large_envs)
  list_release(values)
  if (length(large)) {
    # These references do not keep the environments alive.
    the$cache$large_envs <- c(utils::tail(the$cache$large_envs, 9), lapply(large, weak_new))
  }
}

# Learns from the options, and from the objects that have these names as `env` sees them.
secrets_learn_named <- function(names, env) {
  secrets_learn_options()
  if (length(names)) {
    secrets_learn_objects(peek_all(names, user_frames(env)))
  }
}

# Learns the secret-named options, and such fields in any other option.
secrets_learn_options <- function() {
  now <- all_options()
  touched <- names_touched(the$cache$searched_options, now)
  # Each call sets `device` and puts it back, and R stores a copy.
  if (any(touched != "device")) {
    the$cache$searched_options <- now
    secrets_learn_objects(now[names(now) %in% touched])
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
    secrets_learn_objects(list(value), any_name = TRUE)
  } else {
    for (string in setdiff(stored_values(value), NA)) {
      secret_learn(source, string)
    }
  }
}
