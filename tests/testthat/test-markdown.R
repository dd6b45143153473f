# What a reply becomes on a page is checked with the real pandoc, which does not read Markdown as
# hal's parser does.

# pandoc's own Markdown, which Quarto uses, and R Markdown's.
dialects <- c("markdown", "markdown+autolink_bare_uris+tex_math_single_backslash")

pandoc <- function(text, from, to) {
  skip_without_program("pandoc")
  path <- withr::local_tempfile()
  writeLines(text, path, useBytes = TRUE)
  arguments <- c("--from", from, "--to", to, "--wrap=none", "--syntax-highlighting=none", path)
  processx::run("pandoc", arguments, encoding = "UTF-8", timeout = 200)$stdout
}

as_html <- function(reply) {
  gsub("\n", "", pandoc(markdown_safe(reply), dialects[[2]], "html"))
}

# The kinds of thing in pandoc's reading of `text` that act on a page.
active_parts <- function(text, dialect) {
  tree <- pandoc(text, dialect, "json")
  patterns <- c(
    raw = '"t":"Raw',
    image = '"t":"Image"',
    div = '"t":"(Div|Span)"',
    metadata = '"meta":\\{"',
    attribute = '\\[\\["onclick",',
    link = '\\],\\["(?!https?:|#)[^"]+","[^"]*"\\]\\]\\}'
  )
  names(Filter(\(pattern) grepl(pattern, tree, perl = TRUE), patterns))
}

hostile <- c(
  "<script>a</script>",
  "`a\nb` <script> `c`",
  "^<script>^ ~<script>~",
  "Table: a\n\n```\n-\n<script>\n\n```",
  "\u00a0: a\n\n```\n-\n<script>\n\n```",
  "[a][b](https://example.org)<script>",
  "$`$ <script> `",
  "$a$1 `$<script>`",
  "\\text{`}<script>`",
  "\\input{secret.tex}",
  "[a](https://example.org/`) <script> `",
  "https://example.org/\\<script>",
  "https://example.org/`a <script>`",
  "javascript:alert(1)",
  "[a]\n\n[a]: javascript:b",
  "[a](javascript:b) <javascript:b>",
  "![a](https://example.org/a.png)",
  "[a](https://example.org){onclick=b} `c`{onclick=d}",
  "`<b>`{=html}",
  "# a {onclick=b}",
  "::: a\nb\n:::",
  "> ---\n> title: a\n> ---",
  "- ```{=html}\n  <script>\n  ```",
  "> ~~~{=html}\n> <script>\n> ~~~",
  "    ```\n\n<script>\n\n    ```",
  "[a\n\n```\n\n](https://example.org) <script>\n```"
)

test_that("a block has its info, fence and lines, wherever it is", {
  blocks <- fenced_blocks("1. Run:\n   ````{r}\n   a\n\n   ````\n> ~~~\n> b")
  expect_equal(
    lapply(blocks, `[`, c("info", "fence", "lines", "first_line", "last_line", "closed")),
    list(
      list(
        info = "{r}",
        fence = "````",
        lines = c("a", ""),
        first_line = 2,
        last_line = 5,
        closed = TRUE
      ),
      list(info = "", fence = "~~~", lines = "b", first_line = 6, last_line = 7, closed = FALSE)
    )
  )
  expect_length(fenced_blocks("```a``` is a code span"), 0)
})

test_that("what would act on a page becomes text", {
  for (reply in hostile) {
    expect_equal(active_parts(markdown_safe(reply), dialects[[2]]), character(), label = reply)
  }
  expect_equal(
    active_parts(markdown_safe(paste(hostile, collapse = "\n\n")), "markdown"),
    character()
  )
  # The check does notice each kind in a reply that was not made safe.
  expect_setequal(
    unlist(lapply(hostile, active_parts, dialects[[2]])),
    c("raw", "image", "div", "metadata", "attribute", "link")
  )
})

test_that("no mix of Markdown's marks acts on a page", {
  pieces <- c(
    strsplit("`*_$\\[]()!^{}|:@#>-<\t", "")[[1]],
    rep(c("\n", "\n\n", " ", "a", "`", "<script>"), 3),
    c("\n```\n", "```", "~~~", "\n- ", "\n10. ", "\na. ", "\n> ", "\n    ", "\n  ", "$$", "1"),
    c("\n---\n", "\n::: a\n", "\n|a|b|\n|-|-|\n", "<!--", "-->", "&#10;", "\\text{", "\\)"),
    c("https://example.org/", "](https://example.org)", "](javascript:a)", "{onclick=a}", "{=html}")
  )
  withr::local_seed(1)
  replies <- replicate(2000, paste(sample(pieces, 25, replace = TRUE), collapse = ""))
  page <- paste(vapply(replies, markdown_safe, ""), collapse = "\n\nNext.\n\n")
  for (dialect in dialects) {
    expect_equal(active_parts(page, dialect), character())
  }
})

test_that("ordinary text keeps its meaning", {
  expected <- c(
    "# A *b*\n**Note:** x_1 < 2 & y ~ a * b, {c}" = "<h1 id=\"a-b\">A <em>b</em></h1><p><strong>Note:</strong> x_1 &lt; 2 &amp; y ~ a * b, {c}</p>",
    "`a <-\nb[[1]]` ``c`d``" = "<p><code>a &lt;- b[[1]]</code> <code>c`d</code></p>",
    "[a][1]\n\n[1]: https://example.org/b_(c)" = "<p><a href=\"https://example.org/b_%28c%29\">a</a></p>",
    "Two:\n- a\n  - b\n- c" = "<p>Two:</p><ul><li>a<ul><li>b</li></ul></li><li>c</li></ul>",
    "> ```r\n> a<b\n> ```" = "<blockquote><pre class=\"r\"><code>a&lt;b</code></pre></blockquote>",
    "1. a\n   ```\n   <b>\n   ```\n2. c" = "<ol type=\"1\"><li><p>a</p><pre><code>&lt;b&gt;</code></pre></li><li><p>c</p></li></ol>",
    "Costs $5 or $6" = "<p>Costs $5 or $6</p>"
  )
  expect_equal(vapply(names(expected), as_html, ""), expected)
  expect_match(
    as_html("Fit:\n| a | b |\n|--|--:|\n| `x\\|y` | -1 |"),
    "<code>x\\|y</code>.*right;\">-1<"
  )
  expect_match(as_html("$\\beta_1<x$ and $$y^{n=2}$$"), "<math.*inline.*<math.*block")
})

test_that("Quarto expands no shortcode, however it is spelled", {
  skip_without_program("quarto")
  withr::local_dir(withr::local_tempdir())
  replies <- c(
    "{{< env PLACE >}} `{{< env PLACE >}}` {{&lt; env PLACE &gt;}} {{\\< env PLACE >}}",
    "[a](https://example.org/{{&lt;&#32;env&#32;PLACE&#32;&gt;}})",
    "[a](https://example.org/%7B%7B%3C%20env%20PLACE%20%3E%7D%7D)",
    "```\n{{< env PLACE >}}\n```"
  )
  writeLines(
    c(paste0(vapply(replies, markdown_safe, ""), "\n"), "Author: {{< env PLACE >}}"),
    "a.qmd"
  )
  processx::run("quarto", c("render", "a.qmd"), env = c("current", PLACE = "Oslo"), timeout = 200)
  expect_equal(grep("Oslo", readLines("a.html", warn = FALSE), value = TRUE), "<p>Author: Oslo</p>")
})

test_that("a reply that is nested too deeply is shown as code", {
  for (mark in c(">", "- ", "1. ")) {
    reply <- paste0(strrep(mark, 1e5), "<b>")
    expect_equal(markdown_safe(reply), fenced(reply))
  }
})
