# Applies `share_data` to the user's values that go to a model in a prompt. Rust does the same for
# the results of calls.

# Whether `text` may leave. `what` names it for the user.
may_share <- function(text, what, settings) {
  switch(
    settings$share_data,
    all = TRUE,
    review = console_presenter(settings, "none")$question(list(
      type = "review",
      tool = what,
      text = text_mask(text),
      image = FALSE
    )),
    FALSE
  )
}

# `text` if it may leave, else its `outline`.
shared_text <- function(text, outline, what, settings) {
  if (may_share(text, what, settings)) text else outline
}

check_shareable <- function(texts, what, settings, call) {
  if (!may_share(paste(texts, collapse = "\n\n"), what, settings)) {
    hal_stop(
      c(
        sprintf("Did not send %s, because `share_data` is \"%s\".", what, settings$share_data),
        i = "To send values, use `hal_configure(share_data = \"all\")`."
      ),
      "withheld",
      call = call
    )
  }
}
