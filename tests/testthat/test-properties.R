# Seeded mixes of the pieces that each parser in R gives a meaning to.
mixes <- function(pieces, count, longest = 12) {
  withr::with_seed(
    1,
    replicate(count, {
      paste(sample(pieces, sample(longest, 1), replace = TRUE), collapse = "")
    })
  )
}

test_that("a prompt's values are pasted in once and as they are, or the prompt is refused", {
  pieces <- c(
    "{",
    "}",
    "{{",
    "}}",
    "{a}",
    "{b c}",
    "{.x}",
    "a",
    " ",
    "\n",
    "`",
    "\\1",
    "%s",
    "\u00e9"
  )
  row <- list2DF(list(a = "<{b c}\\1>", `b c` = "<%d{a}>"))
  filled <- 0
  for (prompt in mixes(pieces, 400)) {
    fill <- \(x) template_fill(template_new(x, prompt, list(), NULL), 1)
    plain <- tryCatch(fill(list2DF(list(a = "@A", `b c` = "@B"))), hal_error_argument = \(error) {
      NULL
    })
    if (!is.null(plain)) {
      wanted <- gsub("@B", "<%d{a}>", gsub("@A", "<{b c}\\\\1>", plain))
      filled <- filled + 1
      if (fill(row) != wanted || !grepl("@[AB]", plain)) fail(prompt)
    }
  }
  expect_gt(filled, 300)
})

test_that("code that is fenced in a reply comes out whole, and any reply gives one string", {
  pieces <- c(
    "```",
    "````",
    "~~~",
    "`",
    "r",
    "{r}",
    "python",
    "\n",
    "\n",
    " ",
    "x <- 1",
    "\u00e9",
    "\t"
  )
  texts <- mixes(pieces, 400)
  expect_false(anyNA(vapply(texts, reply_code, "")))
  replies <- vapply(texts, \(code) paste("Here:", fenced(code, "r"), "Done.", sep = "\n"), "")
  expect_equal(unname(vapply(replies, reply_code, "")), trimws(texts))
  crlf <- gsub("\n", "\r\n", replies)
  expect_equal(unname(vapply(crlf, reply_code, "")), trimws(texts))
})

# R code of many forms, with `hole` somewhere that is evaluated.
code_around <- function(hole, depth = 4) {
  forms <- c(
    "f(%s, %s)",
    "{%s; %s}",
    "if (%s) %s",
    "if (%2$s) 1 else %1$s",
    "(function(a = %2$s, ...) %1$s)()",
    "x[%s, , %s]",
    "x[[%s]] <- %s",
    "for (i in %2$s) %1$s",
    "while (%s) %s",
    "(%s) |> g(%s)",
    "(%s) %%>%% g(%s)",
    "y <- c(%s, %s)",
    "(%s)$a(%s)",
    "do.call(c, list(%s, %s))",
    "lapply(%2$s, \\(v) %1$s)",
    "file.path(%s, %s)",
    "paste0(%s, %s)",
    "writeLines(%s, %s)",
    "assign(%2$s, %1$s)",
    "get(%s)(%s)",
    "switch(%2$s, a = , %1$s)",
    "local({%s; %s})",
    "`<-`(%2$s, %1$s)",
    "source(%s, %s)",
    "sprintf(%s, %s)",
    "match.fun(%s, %s)",
    "do.call(%s, %s)",
    "eval(parse(text = %2$s), %1$s)",
    "save(%s, file = %s)"
  )
  leaves <- c(
    "x",
    "1",
    "NULL",
    "NA",
    "''",
    "'a.csv'",
    "NA_character_",
    "...",
    "..1",
    "f()",
    "c()",
    "`a b`",
    "base::c",
    "'\u00e9'"
  )
  for (level in seq_len(sample(depth, 1))) {
    other <- if (depth > 1 && stats::runif(1) < 0.4) {
      code_around(sample(leaves, 1), 1)
    } else {
      sample(leaves, 1)
    }
    hole <- sprintf(sample(forms, 1), hole, other)
  }
  hole
}

test_that("the inspector finds a denied call wherever it stands, and runs none of the code", {
  local_session()
  codes <- withr::with_seed(1, replicate(600, code_around("system('touch ran')")))
  missed <- Filter(
    function(code) {
      report <- inspect_call(NULL, list(code = code), new.env(), NULL)$report
      !is.null(report$error) || !any(grepl("system", unlist(report$hits)))
    },
    codes
  )
  expect_equal(missed, character())
  expect_false(file.exists("ran"))
})

test_that("a call's site is the very text of that call", {
  call <- quote(hal_do("caf\u00e9", n = 1))
  written <- c("hal_do('caf\u00e9', n = 1)", "hal_do(\n  \"caf\u00e9\", # why\n  n=1\n)")
  withr::local_seed(1)
  found <- 0
  for (i in 1:150) {
    text <- sample(written, 1)
    before <- sample(
      c("", "'\u65e5\u672c'; ", "# hal_do('caf\u00e9', n = 1)\n", "hal_do('other'); "),
      1
    )
    lines <- strsplit(paste0(before, code_around(text, 3)), "\n")[[1]]
    range <- call_site(lines, call)$range
    part <- lines[range[[1]]:range[[3]]]
    part[length(part)] <- substr(part[length(part)], 1, range[[4]] - 1)
    part[1] <- substring(part[1], range[[2]])
    found <- found + (paste(part, collapse = "\n") == text)
  }
  expect_equal(found, 150)
})
