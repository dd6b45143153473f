# Puts wrappers round the functions that watch-rules.R names, and takes them off again.
#
# Code can keep a wrapper, as in `f <- unlink`, and even save it. So a wrapper does nothing extra
# when no call is being watched, and works in an R that has no hal.

wrappers_on <- function() {
  table <- the$cache$wrappers
  is_current <- identical(table$loaded, list(loadedNamespaces(), search()))
  if (is_current && bindings_swap(table$envs, table$symbols, table$originals, table$wrappers)) {
    return(invisible())
  }
  # A package has come or gone, or something such as `trace()` has replaced a function.
  wrappers_off()
  table <- the$cache$wrappers <- wrappers_table(table)
  bindings_swap(table$envs, table$symbols, table$originals, table$wrappers)
}

# A binding that no longer holds its wrapper has been changed on purpose, and is left as it is.
wrappers_off <- function() {
  table <- the$cache$wrappers
  if (!is.null(table)) {
    bindings_swap(table$envs, table$symbols, table$wrappers, table$originals)
  }
}

# Every binding to wrap. A function is bound in its own package, on the search path, and in each
# package that imports it. The wrappers of the `previous` table are used again where they fit.
wrappers_table <- function(previous) {
  loaded <- loadedNamespaces()
  others <- c(
    lapply(setdiff(loaded, "base"), \(package) parent.env(.getNamespace(package))),
    lapply(grep("^package:(?!base$)", search(), perl = TRUE), as.environment)
  )
  packages <- intersect(names(watch_rules), loaded)
  wanted <- unlist(lapply(watch_rules[setdiff(packages, "base")], names), use.names = FALSE)
  bound <- lapply(others, \(env) wanted[wanted %in% names(env)])
  holders <- split(rep(others, lengths(bound)), as.character(unlist(bound)))

  table <- list(
    loaded = list(loaded, search()),
    envs = list(),
    symbols = list(),
    originals = list(),
    wrappers = list(),
    made = list()
  )
  for (package in packages) {
    home <- .getNamespace(package)
    for (name in names(watch_rules[[package]])) {
      original <- get0(name, home, inherits = FALSE)
      if (typeof(original) != "closure") {
        next
      }
      id <- paste0(package, "::", name)
      wrapper <- previous$made[[id]]
      if (!is_reference(attr(wrapper, "hal_original"), original)) {
        wrapper <- wrapper_new(original, package, name)
      }
      table$made[[id]] <- wrapper
      envs <- c(home, Filter(\(env) is_reference(env[[name]], original), holders[[name]]))
      at <- length(table$envs) + seq_along(envs)
      table$envs[at] <- envs
      table$symbols[at] <- list(as.symbol(name))
      table$originals[at] <- list(original)
      table$wrappers[at] <- list(wrapper)
    }
  }
  table
}

# Most wrappers are the function itself with one line put first. `missing()`, `substitute()` and
# `parent.frame()` then work as they did, and an error names the same call.
wrapper_new <- function(original, package, name) {
  is_around <- inherits(watch_rules[[package]][[name]], "hal_around")
  code <- if (is_around) {
    bquote(
      if (is.function(.getNamespace("hal")$watch_around)) {
        .getNamespace("hal")$watch_around(.(package), .(name), .(original), ...)
      } else {
        .(original)(...)
      }
    )
  } else {
    bquote({
      if (is.function(.getNamespace("hal")$watch_before)) {
        .getNamespace("hal")$watch_before(.(package), .(name))
      }
      .(if (isS4(original)) forwarding_call(original, name) else body(original))
    })
  }
  # R does not compile a function that mentions `browser()`. Compiling these would take 0.1 s.
  code <- call("{", quote(if (FALSE) browser()), code)
  arguments <- formals(if (is_around) function(...) NULL else original)
  wrapper <- as.function(c(arguments, list(code)), environment(original))
  attr(wrapper, "hal_original") <- original
  wrapper
}

# An S4 generic finds its methods only if it is itself the function that was called.
forwarding_call <- function(original, name) {
  arguments <- names(formals(original))
  passed <- set_names(rlang::syms(arguments), sub("...", "", arguments, fixed = TRUE))
  call("{", call("<-", rlang::sym(name), original), rlang::call2(name, !!!passed))
}
