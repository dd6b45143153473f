#' Give the model a package's functions
#'
#' Each function becomes a tool, described by its help page. An argument whose
#' default is a plain constant takes a value of that type. The others, and `...`,
#' take R source, so the model can call dplyr's `filter` with `df` and
#' `mpg > 20`. A call runs as the code `pkg::fn(...)` would in `eval_r`: in your
#' frame, under the same denylist, and with undo.
#'
#' Above 16 such tools, none is listed in a request until the model looks it up
#' with a search tool.
#'
#' @param pkg The name of an installed package.
#' @param fns The functions to add. `NULL` adds all that it exports.
#' @param exclude Functions to leave out.
#' @param prefix Text to put before each tool's name.
#' @returns The tools, named by function, invisibly.
#' @export
#' @examples
#' hal_register_package_tools("tools", c("file_ext", "toTitleCase"))
#' hal_tools()
#' hal_reset(tools = TRUE)
hal_register_package_tools <- function(pkg, fns = NULL, exclude = NULL, prefix = NULL) {
  check_text(pkg)
  check_names(fns, null = TRUE)
  check_names(exclude, null = TRUE)
  check_string(prefix, null = TRUE)
  if (!requireNamespace(pkg, quietly = TRUE)) {
    hal_stop(
      c(sprintf("Can't load the package \"%s\".", pkg), i = "Check its name, and install it."),
      "package"
    )
  }
  exports <- getNamespaceExports(pkg)
  unknown <- setdiff(fns, exports)
  if (length(unknown)) {
    hal_warn(sprintf("Skipped %s, which %s does not export.", listed(unknown), pkg), "tool")
  }
  names <- setdiff(intersect(fns %||% sort(exports, method = "radix"), exports), exclude)
  functions <- Filter(is.function, lapply(set_names(names), \(name) getExportedValue(pkg, name)))
  pages <- help_pages(pkg, names(functions))
  tools <- Map(
    package_tool,
    functions,
    names(functions),
    pages,
    MoreArgs = list(pkg = pkg, prefix = prefix)
  )
  tools_add(session(), tools)
  invisible(tools)
}

package_tool <- function(fun, name, page, pkg, prefix) {
  arguments <- function_arguments(fun)
  # A primitive such as `[` has no formal arguments to read.
  if (is.null(args(fun))) {
    arguments <- alist(... = )
  }
  types <- lapply(arguments, literal_type)
  source <- names(arguments)[vapply(types, is.null, NA)]
  properties <- lapply(set_names(names_of(arguments)), function(argument) {
    how <- if (argument == "...") {
      "R source of these arguments, with commas between."
    } else if (argument %in% source) {
      "R source."
    } else {
      sprintf("Default %s.", deparse1(arguments[[argument]]))
    }
    list(
      type = types[[argument]] %||% "string",
      description = paste(c(how, page$arguments[[argument]]), collapse = " ")
    )
  })
  # Later arguments with no default are often optional, by way of `missing()`.
  required <- if (length(arguments) && is_missing(arguments[[1]])) {
    setdiff(names(arguments)[[1]], "...")
  }
  list(
    name = paste0(prefix, name),
    description = join_lines(
      paste0(pkg, "::", name, "()", if (!is.null(page)) ": ", page$title),
      page$description
    ),
    fun = fun,
    parameters = object_schema(properties, required),
    package = pkg,
    export = name,
    source = source
  )
}

# The call that a package's tool stands for, as code.
package_call <- function(tool, input) {
  formals <- names(tool$parameters$properties)
  arguments <- list()
  for (name in intersect(formals, names(input))) {
    value <- input[[name]]
    if (name == "...") {
      arguments <- c(arguments, parse_arguments(value, name))
      next
    }
    if (name %in% tool$source && is.character(value)) {
      value <- parse_arguments(value, name)
      if (length(value) != 1 || !is.null(names(value))) {
        stop(sprintf("`%s` must be one R expression.", name), call. = FALSE)
      }
      value <- value[[1]]
    }
    # Methods may have another name for the first argument than their generic.
    arguments <- c(arguments, set_names(list(value), if (name == formals[[1]]) "" else name))
  }
  call <- as.call(c(call("::", as.symbol(tool$package), as.symbol(tool$export)), arguments))
  as_source(call)
}

parse_arguments <- function(source, name) {
  call <- or_else(str2lang(paste0("f(", paste(source, collapse = ", "), "\n)")), NULL)
  if (!is_call(call, "f")) {
    stop(sprintf("`%s` is not valid R source. A string needs its own quotes.", name), call. = FALSE)
  }
  as.list(call)[-1]
}
