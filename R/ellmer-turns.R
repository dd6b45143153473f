# hal's messages and tools as ellmer's objects, and ellmer's reply as hal's.

# Some vendors want the roles to alternate, so neighbours of one role become one turn.
as_ellmer_turns <- function(request, provider) {
  turns <- list()
  parts <- calls <- list()
  for (message in request$messages) {
    if (message$role == "user") {
      parts <- c(parts, Map(as_ellmer_content, message$parts, calls[seq_along(message$parts)]))
      next
    }
    calls <- as_ellmer_calls(message, provider)
    thoughts <- lapply(message$kept$thoughts, \(thought) {
      rlang::inject(ellmer::ContentThinking(!!!thought))
    })
    # ellmer can't send Snowflake a turn that starts with a call.
    has_text <- nzchar(message$text) || ellmer_kind(provider) == "ProviderSnowflakeCortex"
    contents <- c(thoughts, if (has_text) list(ellmer::ContentText(message$text)), calls)
    turns <- c(turns, if (length(parts)) list(ellmer::UserTurn(parts)))
    turns <- c(turns, list(ellmer::AssistantTurn(contents)))
    parts <- list()
  }
  if (isTRUE(request$last)) {
    parts <- c(parts, list(ellmer::ContentText("[No more calls will run. Answer now.]")))
  }
  c(turns, list(ellmer::UserTurn(parts)))
}

# Results come first in their message, in the order of their calls.
as_ellmer_content <- function(part, call) {
  switch(
    part$type,
    text = ellmer::ContentText(part$text),
    image = ellmer::ContentImageInline(type = part$mime, data = part$data),
    pdf = ellmer::ContentPDF(type = "application/pdf", data = part$data, filename = part$name),
    result = ellmer::ContentToolResult(value = part$text, request = call)
  )
}

as_ellmer_calls <- function(message, provider) {
  lapply(seq_along(message$calls), function(i) {
    call <- message$calls[[i]]
    # For Gemini, ellmer sends a call's id as the name of its tool.
    id <- if (ellmer_kind(provider) == "ProviderGoogleGemini") call$name else call$id
    arguments <- as_json_scalars(call$arguments)
    if (ellmer_kind(provider) == "ProviderDatabricks") {
      class(arguments) <- c("hal_fixed_names", "list")
    }
    made <- ellmer::ContentToolRequest(id, call$name, arguments)
    extra <- message$kept$extras[i][[1]]
    if (length(extra)) S7::set_props(made, extra = extra) else made
  })
}

# For Databricks, ellmer 0.4.0 renames each argument of an earlier call after its value.
#' @export
`names<-.hal_fixed_names` <- function(x, value) {
  x
}

# Some of ellmer's providers would write each string or number as an array of one.
as_json_scalars <- function(value) {
  if (is.list(value)) {
    lapply(Filter(Negate(is.null), value), as_json_scalars)
  } else {
    jsonlite::unbox(value)
  }
}

# ellmer is told of a tool, and never runs it.
as_ellmer_tool <- function(tool) {
  types <- ellmer_types(tool$params, tool$params)
  fun <- rlang::new_function(rep_named(names_of(types), list(NULL)), NULL)
  ellmer::tool(fun, tool$description, arguments = types, name = tool$name, convert = FALSE)
}

ellmer_types <- function(schema, root) {
  type_of <- \(name) {
    as_ellmer_type(schema[["properties"]][[name]], name %in% schema[["required"]], root)
  }
  lapply(set_names(names_of(schema[["properties"]])), type_of)
}

# Each provider takes its own part of JSON Schema, and ellmer's types are what all of them take. Any
# other value is asked for as JSON text.
as_ellmer_type <- function(schema, required, root) {
  about <- schema[["description"]]
  switch(
    schema_kind(schema),
    enum = ellmer::type_enum(unlist(schema[["enum"]]), about, required),
    string = ellmer::type_string(about, required),
    number = ellmer::type_number(about, required),
    integer = ellmer::type_integer(about, required),
    boolean = ellmer::type_boolean(about, required),
    array = ellmer::type_array(as_ellmer_type(schema[["items"]], TRUE, root), about, required),
    object = rlang::inject(ellmer::type_object(
      about,
      !!!ellmer_types(schema, root),
      .required = required
    )),
    other = {
      if (grepl("\"$ref\"", json_text(schema), fixed = TRUE)) {
        schema <- c(schema, root[intersect(names(root), c("$defs", "definitions"))])
      }
      ellmer::type_string(paste("JSON text that fits", json_text(as_object(schema))), required)
    }
  )
}

schema_kind <- function(schema) {
  type <- setdiff(unlist(schema[["type"]]), "null")
  if (length(schema[["enum"]])) {
    return(if (all(vapply(schema[["enum"]], is_string, NA))) "enum" else "other")
  }
  is_plain <- is_string(type, c("string", "number", "integer", "boolean")) ||
    (identical(type, "array") && length(schema[["items"]])) ||
    (identical(type, "object") && length(schema[["properties"]]))
  if (is_plain) type else "other"
}

# Reads the values that were asked for as JSON text.
from_ellmer_value <- function(value, schema) {
  kind <- if (is.null(schema)) "unknown" else schema_kind(schema)
  if (kind == "other" && is_string(value)) {
    value <- tryCatch(json_parse(value, arrays = "list"), error = \(error) value)
  } else if (kind == "array" && is.list(value)) {
    value[] <- lapply(value, from_ellmer_value, schema[["items"]])
  } else if (kind == "object" && rlang::is_named(value)) {
    value[] <- Map(from_ellmer_value, value, schema[["properties"]][names(value)])
  }
  value
}

contents_of <- function(turn, kind) {
  Filter(\(content) ellmer_kind(content) == kind, property(turn, "contents"))
}

from_ellmer_reply <- function(reply, tools) {
  calls <- contents_of(reply, "ContentToolRequest")
  schemas <- set_names(lapply(tools, `[[`, "params"), vapply(tools, `[[`, "", "name"))
  # What the vendor wants back with the reply, such as its signed reasoning.
  thoughts <- lapply(contents_of(reply, "ContentThinking"), function(content) {
    list(thinking = property(content, "thinking"), extra = as_object(property(content, "extra")))
  })
  extras <- lapply(calls, \(call) as_object(property(call, "extra")))
  # Input that was not cached, output, and cached input.
  tokens <- round(c(as.double(property(reply, "tokens")), 0, 0, 0)[1:3])
  tokens[is.na(tokens)] <- 0
  cost <- as.double(property(reply, "cost"))
  list(
    calls = lapply(calls, function(call) {
      name <- property(call, "name")
      arguments <- from_ellmer_value(as_object(property(call, "arguments")), schemas[[name]])
      list(id = toString(property(call, "id")), name = name, arguments = json_text(arguments))
    }),
    kept = if (length(thoughts) || any(lengths(extras) > 0)) {
      list(thoughts = thoughts, extras = extras)
    },
    stop = ellmer_stop(reply),
    tokens = tokens + c(tokens[[3]], 0, 0),
    cost = if (is_number(cost) && sum(tokens) > 0) cost
  )
}

# ellmer keeps why a reply ended only in the vendor's own words.
ellmer_stop <- function(reply) {
  fields <- unlist(property(reply, "json"))
  reasons <- tolower(fields[grepl(
    "(finish_?|stop_?|incomplete_details[.])reason$",
    tolower(names(fields))
  )])
  if (any(reasons %in% c("length", "max_tokens", "max_output_tokens"))) {
    "max_tokens"
  } else if (any(reasons %in% c("content_filter", "refusal", "safety"))) {
    "refusal"
  } else {
    "end_turn"
  }
}
