# What a turn looks like in a document.

# Printed output is left out: it is the model's working, and may differ from knit to knit. A table
# or a widget is for the reader.
page_chunk <- function(prompt, steps, options) {
  echo <- !isFALSE(options$echo)
  parts <- lapply(steps, function(step) {
    if (!is.null(step$text)) {
      return(if (options$results != "hide") list(markdown_safe(step$text)))
    }
    code <- if (echo && step$tool == "eval_r") {
      lines <- c(if (step$failed) "# This ended in an error.", page_text(trimws(step$input$code)))
      list(structure(list(src = paste(lines, collapse = "\n")), class = "source"))
    }
    tables <- if (options$results != "hide") {
      lapply(step$tables, knitr::knit_print, options = options)
    }
    c(code, if (!identical(options$fig.keep, "none")) step$figures, tables)
  })
  parts <- unlist(parts, recursive = FALSE)
  if (echo && nzchar(prompt)) {
    parts <- c(list(gsub("(^|\n)", "\\1> ", markdown_safe(prompt))), parts)
  }

  # knitr sets up these figure options only for R chunks, and exports no function that does it.
  counter <- utils::getFromNamespace("plot_counter", "knitr")
  on.exit(counter(reset = TRUE))
  options$fig.ext <- utils::getFromNamespace("dev2ext", "knitr")(options)
  options$fig.num <- sum(vapply(parts, inherits, NA, "recordedplot"))
  options$lang <- "r"
  sewn <- lapply(parts, function(part) {
    # Text bypasses `knitr::sew()`, or Quarto would give it the figure's caption.
    if (rlang::is_bare_character(part) && page_is_markdown()) {
      page_block(part)
    } else if (inherits(part, "knit_asis")) {
      page_block(knitr::sew(part, options))
    } else {
      knitr::sew(part, options)
    }
  })
  paste(unlist(sewn), collapse = "")
}

# Whether knitr has a way of its own to put this value in a page, as it has for `kable()`, gt and
# widgets. A data frame does not count: a model prints many of those for itself.
is_page_table <- function(x) {
  method <- \(class) utils::getS3method("knit_print", class, TRUE, asNamespace("knitr"))
  is.object(x) &&
    !is_table(x) &&
    !has_class(x, "tbl") &&
    length(unlist(lapply(class(x), method))) > 0
}

page_is_markdown <- function() {
  (knitr::opts_knit$get("out.format") %||% "markdown") %in% c("markdown", "jekyll")
}

page_block <- function(text) {
  paste0("\n\n", text, "\n\n")
}

# `hal()` in an R chunk. Where nothing else takes its value, the reply is returned for
# knitr to print as Markdown; otherwise it is printed like any other output.
page_turn <- function(run, settings, call, env) {
  chunk <- knitr::opts_current$get()
  as_markdown <- identical(chunk$results, "asis")
  statements <- tryCatch(parse_code(as.character(chunk$code)), error = \(error) NULL)
  knitr_prints <- !as_markdown &&
    identical(env, knitr::knit_global()) &&
    page_is_markdown() &&
    deparse1(call) %in% vapply(statements, deparse1, "")
  presenter <- if (as_markdown) {
    page_presenter(settings)
  } else {
    console <- console_presenter(settings, "all", streams = FALSE)
    if (knitr_prints) presenter_with(console, text = silent_presenter$text) else console
  }
  # Notices are for the author, and would make each knit differ.
  text <- withCallingHandlers(run(presenter), hal_message = function(message) {
    cat(conditionMessage(message), file = stderr())
    invokeRestart("muffleMessage")
  })
  if (knitr_prints) knitr::asis_output(page_block(markdown_safe(text))) else invisible(text)
}

# For a chunk whose output is taken as Markdown. Each reply is printed once it is whole.
page_presenter <- function(settings) {
  pieces <- character()
  print_reply <- function(...) {
    if (length(pieces)) {
      cat("\n", markdown_safe(paste(pieces, collapse = "")), "\n\n", sep = "")
    }
    pieces <<- character()
  }
  presenter_and(
    console_presenter(settings, "none"),
    text = \(text) pieces[[length(pieces) + 1]] <<- text,
    discard = \() pieces <<- character(),
    call = function(call) {
      print_reply()
      if (call$tool == "eval_r" && !isFALSE(knitr::opts_current$get("echo"))) {
        cat("\n", fenced(page_text(call$preview$body), "r"), "\n\n", sep = "")
      }
    },
    done = print_reply
  )
}
