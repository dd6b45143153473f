# Real RStudio Desktop on a screen of its own, in the test's project and with the test's model.

# The variables of an IDE's R. Nothing else of this process's reaches it.
ide_variables <- function(...) {
  c(
    Sys.getenv(c("HOME", "R_USER_DATA_DIR", "OPENAI_BASE_URL", "OPENAI_API_KEY")),
    HAL_MODEL = getOption("hal.default_model"),
    LANG = "C.UTF-8",
    ...
  )
}

# A program that takes a line of JSON and answers with one. Returns the function that asks it.
local_json_peer <- function(command, args, env = NULL, .env = parent.frame()) {
  peer <- processx::process$new(command, args, stdin = "|", stdout = "|", stderr = "", env = env)
  withr::defer(peer$kill_tree(), .env)
  function(request) {
    peer$write_input(paste0(jsonlite::toJSON(request, auto_unbox = TRUE, null = "null"), "\n"))
    peer$poll_io(50)
    line <- character()
    wait_until(\() length(line <<- peer$read_output_lines(1)) > 0, 60)
    jsonlite::parse_json(line, simplifyVector = TRUE, simplifyDataFrame = FALSE)
  }
}

addin_keys <- list(
  `hal::addin_ask` = "Ctrl+Alt+1",
  `hal::addin_rewrite` = "Ctrl+Alt+2",
  `hal::addin_explain` = "Ctrl+Alt+3",
  `hal::hal_undo` = "Ctrl+Alt+4"
)

# `...` is RStudio's preferences.
local_rstudio <- function(..., .env = parent.frame()) {
  prefix <- Sys.getenv("HAL_RSTUDIO")
  preferences <- list(check_for_updates = FALSE, save_workspace = "never", ...)
  write_files(
    project.Rproj = "Version: 1.0\n",
    `~/.config/rstudio/rstudio-prefs.json` = jsonlite::toJSON(preferences, auto_unbox = TRUE),
    `~/.config/rstudio/keybindings/addins.json` = jsonlite::toJSON(addin_keys, auto_unbox = TRUE)
  )
  screen <- processx::process$new(
    "Xvfb",
    c(
      "-displayfd",
      "1",
      "-noreset",
      "-nolisten",
      "tcp",
      "-screen",
      "0",
      "1200x900x24"
    ),
    stdout = "|"
  )
  withr::defer(screen$signal(tools::SIGTERM), .env)
  number <- NULL
  wait_until(\() length(number <<- screen$read_output_lines(1)) > 0)
  display <- c(DISPLAY = paste0(":", number))
  port <- sample(20000:30000, 1)
  process <- processx::process$new(
    file.path(prefix, "bin", "rstudio"),
    normalizePath("project.Rproj"),
    env = ide_variables(
      display,
      PATH = paste0(prefix, "/bin:/usr/bin:/bin"),
      R_LIBS = Sys.getenv("HAL_RSTUDIO_LIBRARY"),
      RSTUDIO_WHICH_R = file.path(prefix, "bin", "R"),
      RSTUDIO_CHROMIUM_ARGUMENTS = "--disable-gpu",
      QTWEBENGINE_DISABLE_SANDBOX = "1",
      QTWEBENGINE_REMOTE_DEBUGGING = paste0("127.0.0.1:", port)
    )
  )
  withr::defer(process$kill_tree(), .env)
  page <- local_json_peer("node", c(file.path(ide_folder, "devtools.mjs"), port), .env = .env)
  on_screen <- \(program, ...) processx::run(program, c(...), env = c("current", display))$stdout

  console <- \() page("document.querySelector('#rstudio_console_output').innerText") %||% ""
  keys <- function(...) {
    # There is no window manager to give the window the focus.
    window <- on_screen("xdotool", "search", "--onlyvisible", "--name", "project - RStudio")
    on_screen("xdotool", "windowfocus", strsplit(window, "\n")[[1]][[1]], "key", ...)
  }
  picture <- \(path) on_screen("import", "-window", "root", path)
  # If it gives up, it leaves a picture of the screen.
  wait <- function(condition, seconds = 40) {
    patiently <- \() is.null(Sys.sleep(0.1)) && condition()
    withCallingHandlers(wait_until(patiently, seconds), error = function(error) {
      file <- tempfile("rstudio-", dirname(tempdir()), ".png")
      picture(file)
      message(
        "The screen is in ",
        file,
        ". The console ends in:\n",
        join_lines(utils::tail(text_lines(console()), 20))
      )
    })
  }
  # Returns all that the console shows, once that matches.
  wait_for <- function(pattern) {
    shown <- ""
    wait(\() grepl(pattern, shown <<- console(), perl = TRUE))
    shown
  }
  # Typing would pair the quotes.
  type <- function(code) {
    page(sprintf(
      "(editor => { editor.setValue(%s, 1); editor.focus() })(rstudio_console_input.env.editor)",
      jsonlite::toJSON(code, auto_unbox = TRUE)
    ))
    keys("Return")
  }
  # Evaluates JavaScript with the `editor` of the active tab.
  editor <- function(code) {
    tabs <- "[...document.querySelectorAll('#rstudio_source_text_editor, .rstudio_source_panel .ace_editor')]"
    page(sprintf("(editor => %s)(%s.find(tab => tab.offsetParent).env.editor)", code, tabs))
  }
  count <- 0
  # Runs code to its end, and returns what it showed.
  enter <- function(code) {
    # A stop or a restart that is under way would drop the code.
    buttons <- "[...document.querySelectorAll('[id*=interruptr]')]"
    wait(\() isTRUE(page(paste0(buttons, ".every(button => !button.offsetParent)"))))
    count <<- count + 1
    before <- nchar(console())
    type(sprintf("%s\ncat('end', %d, '\\n')", code, count))
    sub("> cat\\('end'.*", "", substring(wait_for(sprintf("end %d ", count)), before + 1))
  }
  # Waits for the dialog with this title, which is a window of its own.
  dialog <- function(title) {
    find <- \() or_else(on_screen("xdotool", "search", "--onlyvisible", "--name", title), "")
    wait(\() nzchar(find()))
    trimws(find())
  }
  # The debugger hangs if it is attached while the page loads.
  dialog("project - RStudio")
  wait_for("Type 'q\\(\\)' to quit R")
  enter("library(hal)")
  list(
    page = page,
    keys = keys,
    type = type,
    enter = enter,
    console = console,
    wait_for = wait_for,
    dialog = dialog,
    answer = function(reply, title = "^hal$") {
      on_screen("xdotool", "windowfocus", "--sync", dialog(title), "key", "ctrl+a", "type", reply)
      on_screen("xdotool", "key", "Return")
    },
    open = function(path) {
      enter(sprintf("invisible(rstudioapi::navigateToFile('%s'))", path))
      wait(\() isTRUE(editor("editor.getValue().length > 0")))
    },
    editor = editor,
    shows_plot = function() {
      frame <- "document.querySelector('#rstudio_plot_image_frame')"
      is_drawn <- "frame?.offsetParent && frame.contentDocument.images[0]?.naturalWidth"
      isTRUE(page(sprintf("(frame => !!(%s))(%s)", is_drawn, frame)))
    },
    wait = wait,
    picture = picture
  )
}
