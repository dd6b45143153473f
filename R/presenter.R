# A presenter shows a turn to someone: on the console, in a document or through callbacks. It is a
# list of these functions, and holds none of the turn's logic.
#
# | Function                | Is called when                                                     |
# |-------------------------|--------------------------------------------------------------------|
# | `start()`               | a reply starts                                                     |
# | `text(text)`            | a piece of the reply comes                                         |
# | `thought(text)`         | a piece of the model's reasoning comes                             |
# | `discard()`             | the reply so far turns out not to be the reply                     |
# | `call(call)`            | a call starts: its id `call`, `tool`, `effect`, `input`, `preview` |
# | `output(text)`          | a running call reports on its progress                             |
# | `result(call)`          | it ends: the same, with `status`, `output` and any `refusal`       |
# | `plot()`                | a plot goes to the model                                           |
# | `table(table)`          | a document's code prints a table or a widget                       |
# | `notice(kind, message)` | hal has something to say                                           |
# | `question(question)`    | the user must decide. It returns their answer.                     |
# | `wait()`                | nothing has happened for a moment                                  |
# | `done(outcome)`         | the turn has ended, in whatever way                                |
#
# A call's `input` is JSON text.
#
# A presenter that can show images has `picture(file)`, which gets each plot that a call draws. One
# that is in the IDE's Viewer has `viewer(url, ...)`, which gets what a call would have shown there.
#
# `runs_user_code` says that these may change the session, and `look` describes the console, if
# there is one on which running R code can show its output and a clock.

silent_presenter <- local({
  ignore <- function(...) NULL
  list(
    start = ignore,
    text = ignore,
    thought = ignore,
    discard = ignore,
    call = ignore,
    output = ignore,
    result = ignore,
    plot = ignore,
    table = ignore,
    notice = ignore,
    question = \(question) if (question$type == "permit") list(answer = "nobody") else FALSE,
    wait = ignore,
    done = ignore,
    runs_user_code = FALSE
  )
})

# A presenter like this one, with some of its functions replaced.
presenter_with <- function(presenter, ...) {
  replace(presenter, ...names(), list(...))
}

# The same, with these functions called after its own.
presenter_and <- function(presenter, ...) {
  both <- function(first, second) {
    function(...) {
      first(...)
      second(...)
    }
  }
  replace(presenter, ...names(), Map(both, presenter[...names()], list(...)))
}
