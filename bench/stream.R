# A reply of 5,000 chunks, shown as it comes.
source("bench/helpers.R")

model <- use_model(list(says("a word ", repeats = 5000)))
handle <- json_handle()
attended <- function() {
  rlang::local_options(rlang_interactive = TRUE, cli.num_colors = 256)
  take_turn()
}
times <- race(21, hal = take_turn, styled = attended, floor = \() {
  replay(model, handle, list(charToRaw("{}")))
})
ellmer <- without_jit(race(2, \() ellmer_chat(model, FALSE)$chat("Go", echo = "output")))
slower <- max(times[c("hal", "styled")])
report("A reply of 5,000 chunks: hal, plain", times[["hal"]] * 1000, "ms")
report("A reply of 5,000 chunks: hal, wrapped and in colour", times[["styled"]] * 1000, "ms")
report("A reply of 5,000 chunks: hal / floor", slower / times[["floor"]], "times")
report("A reply of 5,000 chunks: ellmer / hal", ellmer / slower, "times", "100")
