# The types of answers. A type is an empty R value. Rust checks a reply against its JSON
# Schema, so all that is left here is to give a right answer its R form.

max_type_depth <- 8
scalar_types <- c(character = "string", double = "number", integer = "integer", logical = "boolean")
schema_keywords <- c(
  "type",
  "enum",
  "items",
  "properties",
  "required",
  "additionalProperties",
  "description",
  "title",
  "$schema"
)

# The `empty` value and the `schema` of what the user gave as a type.
type_read <- function(type, call) {
  if (inherits(type, "ellmer::Type")) {
    schema <- ellmer_schema(type, call)
    list(empty = schema_type(schema, call), schema = schema)
  } else {
    list(empty = type, schema = type_schema(type, call))
  }
}

type_kind <- function(type) {
  if (is.data.frame(type)) {
    "table"
  } else if (!is.list(type)) {
    "scalar"
  } else if (is.null(names(type))) {
    "many"
  } else {
    "record"
  }
}

type_schema <- function(type, call, depth = 1) {
  kind <- type_kind(type)
  fields <- kind %in%
    c("record", "table") &&
    rlang::is_named(type) &&
    length(type) &&
    !anyDuplicated(names(type))
  if (depth > max_type_depth) {
    stop_type(sprintf("It has over %d levels.", max_type_depth), call)
  } else if (kind == "many" && length(type) == 1) {
    list(type = "array", items = type_schema(type[[1]], call, depth + 1))
  } else if (kind == "table" && fields && !nrow(type)) {
    list(type = "array", items = type_schema(as.list(type), call, depth + 1))
  } else if (kind == "record" && fields && !is.object(type)) {
    c(
      object_schema(lapply(type, type_schema, call, depth + 1), names(type)),
      additionalProperties = FALSE
    )
  } else {
    scalar_schema(type) %||%
      stop_type(sprintf("It %s %s.", if (depth > 1) "holds" else "is", describe_value(type)), call)
  }
}

scalar_schema <- function(type) {
  or_null <- \(name, ...) list(type = c(name, "null"), ...)
  if (length(type) || !is.null(dim(type))) {
    NULL
  } else if (is.factor(type)) {
    if (nlevels(type) && !anyNA(levels(type))) list(enum = c(levels(type), NA))
  } else if (inherits(type, "Date")) {
    or_null("string", format = "date")
  } else if (inherits(type, "POSIXct")) {
    or_null("string", format = "date-time")
  } else if (!is.object(type) && typeof(type) %in% names(scalar_types)) {
    or_null(scalar_types[[typeof(type)]])
  }
}

# The empty value for the schema of one of ellmer's types.
schema_type <- function(schema, call) {
  unknown <- setdiff(names(schema), schema_keywords)
  if (length(unknown)) {
    stop_type(sprintf("Its schema uses %s, which hal does not check.", listed(unknown)), call)
  }
  kind <- setdiff(unlist(schema[["type"]]), "null")
  if (is.character(unlist(schema[["enum"]]))) {
    factor(levels = unlist(schema[["enum"]]))
  } else if (is_string(kind, scalar_types)) {
    vector(names(scalar_types)[scalar_types == kind])
  } else if (identical(kind, "object") && length(schema[["properties"]])) {
    lapply(schema[["properties"]], schema_type, call)
  } else if (identical(kind, "array")) {
    item <- schema_type(schema[["items"]], call)
    flat <- type_kind(item) == "record" && all(vapply(item, type_kind, "") == "scalar")
    if (flat) list2DF(item) else list(item)
  } else {
    stop_type("A part of its schema has no one type, or no fields.", call)
  }
}

stop_type <- function(fault, call) {
  stop_bad_argument(
    "type",
    "`type` must be an empty value of the shape that you want.",
    x = fault,
    i = "For example `double()`, `factor(levels = c(\"a\", \"b\"))` or `list(age = integer())`. See `?hal_extract`.",
    call = call
  )
}

# What the model is told of the type.
type_instructions <- function(type) {
  paste(prompt_file("typed"), json_text(type$schema))
}

# One answer as an R value.
typed_value <- function(value, type) {
  switch(
    type_kind(type),
    scalar = typed_column(value %||% NA, type),
    record = Map(\(part, name) typed_value(value[[name]], part), type, names(type)),
    table = {
      table <- typed_table(value, type)
      if (inherits(type, "tbl_df")) structure(table, class = class(type)) else table
    },
    many = typed_column(value, type[[1]])
  )
}

typed_table <- function(records, type) {
  columns <- Map(as.list(type), names(type), f = function(part, name) {
    cells <- lapply(records, \(record) record[[name]] %||% NA)
    typed_column(if (type_kind(part) == "scalar") unlist(cells) else cells, part)
  })
  list2DF(columns, length(records))
}

# Many answers: a vector for a scalar type, and otherwise a list.
typed_column <- function(values, type) {
  if (type_kind(type) != "scalar") {
    return(lapply(values, typed_value, type))
  }
  if (is.factor(type)) {
    factor(values, levels(type), ordered = is.ordered(type))
  } else if (inherits(type, "Date")) {
    as.Date(as.character(values), "%Y-%m-%d")
  } else if (inherits(type, "POSIXct")) {
    # A time with no zone is in that of the type.
    zone <- c(attr(type, "tzone"), "")[[1]]
    read <- \(zone) as.numeric(as.POSIXct(as.character(values), zone, "%Y-%m-%dT%H:%M:%OS"))
    .POSIXct(as.numeric(ifelse(endsWith(as.character(values), "Z"), read("UTC"), read(zone))), zone)
  } else {
    as.vector(values, typeof(type))
  }
}
