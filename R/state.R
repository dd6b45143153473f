# All of the package's global state. It is in the environment `the`, to which nothing can be added.

state_new <- function() {
  list(
    # The agent behind `hal()`.
    session = NULL,
    # The turns that are open, oldest first.
    turns = list(),
    # The watch on the innermost call that is running.
    watch = NULL,
    # What undo and redo can do.
    journal = journal_new(),
    # The counts of turns and tokens for each model.
    usage = list(),
    # The user's adapters, newest first.
    adapters = list(),
    # The `HAL_*` variables that this process has set for its children.
    exported = list(),
    # What the backend last reported: its `quota`, and a `failure` of its set-up.
    backend = list(),
    # What is said only once: the verbs' `destination`.
    said = list(),
    # The `last` error that R reported, and the one that a `model`'s own code left in its place.
    errors = list(),
    # The graphics devices that a model's code opened and left open.
    own_devices = integer(),
    # The pane of `hal_pane()`.
    pane = NULL,
    # The MCP servers that hal is connected to, by name.
    servers = list(),
    # The server of `hal_mcp_serve()`.
    served = NULL,
    # The answers of the latest `hal_map()`.
    answers = NULL,
    # What the user and tool packages have registered for pipelines.
    registry = list(
      providers = list(),
      systems = list(),
      handlers = list(),
      packages = list(),
      adapters = list()
    ),
    # The innermost run of a pipeline that is under way.
    run = NULL,
    # The seconds that pipelines have `paused` for questions, and the running code's `deadline`.
    clock = list(paused = 0, deadline = no_deadline),
    # The database `connections` and vector `stores` of pipelines, each by where it leads.
    services = list(connections = list(), stores = list()),
    # What takes time to read or build, and can be made again.
    cache = list()
  )
}

the <- new_environment(state_new())
lockEnvironment(the)
