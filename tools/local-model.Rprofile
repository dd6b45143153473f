options(
  hal.tools = "eval_r",
  hal.system_prompt = "You answer questions about the objects in an R session by calling eval_r with R code.",
  hal.plot_vision = FALSE,
  hal.max_steps = 5
)
