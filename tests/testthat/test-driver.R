# Starts a turn of a new conversation with this model, and returns where its outcome will be.
start_later <- function(id, prompt, env, loop, ...) {
  model <- start_model(list(..., says("Done.")))
  withr::defer(model$process$kill(), parent.frame())
  hal_register_adapter(hal_adapter_openai(id, paste0(id, "/"), model$url))
  route <- route_for(paste0(id, "/scripted"), NULL, NULL)
  seen <- new_environment(list(results = character()))
  presenter <- presenter_with(
    silent_presenter,
    result = \(call) seen$results <- c(seen$results, call$output),
    done = \(outcome) seen$outcome <- outcome
  )
  request <- request_new(prompt_job(prompt), settings_read(), route, env)
  turn <- seen$turn <- turn_open(agent_new(), request, presenter, parent = NULL)
  step <- function() {
    if (is.null(turn_running())) {
      drive_step(turn, \() turn_is_over(turn) || turn_step(turn, 1))
    }
    if (!is.null(turn$agent$turn)) later::later(step, 0, loop)
  }
  later::later(step, 0, loop)
  seen
}

local_loop <- function(.env = parent.frame()) {
  loop <- later::create_loop(parent = NULL)
  withr::defer(later::destroy_loop(loop), .env)
  loop
}

test_that("two turns take their steps in between each other's, and each has its own undo", {
  local_session()
  loop <- local_loop()
  frame <- list2env(list(a = 0, b = 0, mine = 0), parent = globalenv())
  write_files(a.txt = "old", b.txt = "old", mine.txt = "old")
  steps <- function(name) {
    list(
      runs(sprintf("%1$s <- %1$s + 1; cat('one', file = '%1$s.txt')", name)),
      uses("create", path = paste0("new-", name, ".txt"), file_text = "two"),
      runs(sprintf("%1$s <- %1$s + 1", name))
    )
  }
  first <- do.call(start_later, c(list("first", "Change a", frame, loop), steps("a")))
  second <- do.call(start_later, c(list("second", "Change b", frame, loop), steps("b")))
  expect_error(hal_undo(), class = "hal_error_busy")

  both_midway <- FALSE
  wait_until(function() {
    later::run_now(0.02, all = FALSE, loop = loop)
    # The user's own code, between any two steps.
    frame$mine <- frame$mine + 1
    if (!both_midway && frame$a == 1 && frame$b == 1) {
      both_midway <<- TRUE
      write_files(mine.txt = "mine")
    }
    !is.null(first$outcome) && !is.null(second$outcome)
  })
  expect_true(both_midway)
  expect_equal(c(first$outcome$text, second$outcome$text), c("Done.", "Done."))
  checkpoints <- hal_checkpoints()
  expect_equal(
    checkpoints$changes[order(checkpoints$prompt)],
    c("created new-a.txt; changed a, a.txt", "created new-b.txt; changed b, b.txt")
  )

  mine <- frame$mine
  state <- \(name) {
    list(
      frame[[name]],
      read_file(paste0(name, ".txt")),
      length(Sys.glob(paste0("new-", name, "*")))
    )
  }
  order <- rev(sub("Change ", "", checkpoints$prompt))
  hush(hal_undo())
  expect_equal(lapply(order, state), list(list(0, "old", 0), list(2, "one", 1)))
  hush(hal_undo())
  expect_equal(lapply(order, state), list(list(0, "old", 0), list(0, "old", 0)))
  expect_equal(state("mine"), list(mine, "mine", 0))
})

test_that("a turn takes no step inside another turn's call", {
  local_session()
  loop <- local_loop()
  waiting <- start_later("waiting", "Go", environment(), loop, runs("x <- 1"))
  expect_match(
    r_result("for (i in 1:20) later::run_now(0.01, loop = loop); exists('x', inherits = FALSE)"),
    "FALSE"
  )
  wait_until(\() !later::run_now(0.02, loop = loop) && !is.null(waiting$outcome))
  expect_equal(x, 1)
})

test_that("a turn that is stopped between steps ends with a checkpoint", {
  local_session()
  loop <- local_loop()
  seen <- start_later("slow", "Go", environment(), loop, runs("x <- 1"), says("Late", delay = 600))
  wait_until(\() later::run_now(0.02, loop = loop) && length(seen$results) > 0)
  turn_stop(seen$turn)
  wait_until(\() !later::run_now(0.02, loop = loop) && !is.null(seen$outcome))
  expect_equal(seen$outcome$stop_reason, "interrupted")
  expect_equal(hush(hal_undo())$name, "x")
})

test_that("an event that R does not know is an error", {
  expect_error(turn_handle(NULL, list(type = "novelty")), "novelty", class = "hal_error_internal")
})
