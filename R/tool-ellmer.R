# Tools from ellmer. Its objects keep their properties as attributes, so reading
# them needs neither ellmer nor S7.

property <- function(x, name) {
  value <- attr(x, name, exact = TRUE)
  # S7 stores a `NULL` as a symbol.
  if (!is.symbol(value)) value
}

tool_from_ellmer <- function(tool, call) {
  hints <- property(tool, "annotations")
  type <- property(tool, "arguments")
  fun <- if (is.function(tool)) tool else property(tool, "fun")
  converts <- !isFALSE(property(tool, "convert"))
  list(
    name = property(tool, "name"),
    description = property(tool, "description"),
    fun = function(...) {
      arguments <- list(...)
      ellmer_result(do.call(
        fun,
        if (converts) ellmer_value(arguments, type) else arguments,
        quote = TRUE
      ))
    },
    parameters = ellmer_schema(type, call),
    effect = if (isTRUE(hints$read_only_hint)) {
      "read"
    } else if (isTRUE(hints$destructive_hint) || isTRUE(hints$open_world_hint)) {
      "external"
    } else {
      "write"
    }
  )
}

ellmer_kind <- function(type) {
  sub("^ellmer::", "", class(type)[[1]])
}

ellmer_schema <- function(type, call) {
  schema <- switch(
    ellmer_kind(type),
    TypeBasic = list(type = property(type, "type")),
    TypeEnum = list(type = "string", enum = as.list(property(type, "values"))),
    TypeArray = list(type = "array", items = ellmer_schema(property(type, "items"), call)),
    TypeJsonSchema = property(type, "json"),
    TypeObject = {
      parts <- Filter(\(part) ellmer_kind(part) != "TypeIgnore", property(type, "properties"))
      required <- names(parts)[vapply(parts, \(part) isTRUE(property(part, "required")), NA)]
      object_schema(lapply(parts, ellmer_schema, call), required)
    },
    hal_stop(
      c(
        sprintf("Can't use an argument of ellmer's %s.", ellmer_kind(type)),
        i = "Describe the tool with `hal_tool()`."
      ),
      "argument",
      call = call
    )
  )
  description <- property(type, "description")
  c(schema, if (is_text(description)) list(description = description))
}

# ellmer's tools expect an array of objects as a data frame, and of enums as a
# factor.
ellmer_value <- function(value, type) {
  kind <- ellmer_kind(type)
  items <- property(type, "items")
  if (kind == "TypeObject" && is.list(value)) {
    value[] <- Map(ellmer_value, value, property(type, "properties")[names(value)])
  } else if (kind == "TypeArray" && ellmer_kind(items) == "TypeEnum") {
    value <- factor(value, property(items, "values"))
  } else if (kind == "TypeArray" && ellmer_kind(items) == "TypeObject") {
    rows <- lapply(value, ellmer_value, items)
    parts <- property(items, "properties")
    columns <- lapply(set_names(names(parts)), function(name) {
      cells <- lapply(rows, \(row) row[[name]] %||% NA)
      if (ellmer_kind(parts[[name]]) %in% c("TypeBasic", "TypeEnum")) {
        unlist(cells) %||% logical()
      } else {
        cells
      }
    })
    value <- list2DF(columns, length(rows))
  }
  value
}

ellmer_result <- function(result) {
  if (!inherits(result, "ellmer::ContentToolResult")) {
    return(result)
  }
  error <- property(result, "error")
  if (!is.null(error)) {
    stop(error)
  }
  property(result, "value")
}
