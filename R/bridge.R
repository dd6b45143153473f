bridge_version <- "0.2.1"

#' The editor extension behind the vscode backend
#'
#' The hal-bridge extension lets hal use the language models of Positron or VS
#' Code, such as Copilot's. It comes with hal, and needs no Node.
#'
#' Positron offers extensions only the models of Copilot Chat, and only while you are signed in to
#' that. The models of Posit Assistant are not among them. In a Positron that runs this extension,
#' `"vscode"` is the default backend.
#'
#' With several windows open, hal uses the one that started this R, else the one
#' whose workspace holds the working directory, else the newest.
#'
#' @param local_path A `.vsix` file to install in place of the bundled one.
#' @param force Install it even if that version is installed.
#' @returns `hal_install_bridge()`: the path of the `.vsix` file.
#'   `hal_bridge_status()`: whether the extension responds. Both invisibly.
#' @export
#' @examples
#' \dontrun{
#' hal_install_bridge()
#' hal_bridge_status()
#' }
hal_install_bridge <- function(local_path = NULL, force = FALSE) {
  check_text(local_path, null = TRUE)
  check_flag(force)
  vsix <- local_path %||% system.file("bridge", "hal-bridge.vsix", package = "hal")
  if (!utils::file_test("-f", vsix)) {
    stop_argument(vsix, "local_path", "the path of a .vsix file", environment())
  }
  editor <- editor_find()
  if (is.null(editor)) {
    hal_stop(
      c(
        "Can't find the `positron` or `code` command.",
        i = "Set POSITRON_BIN to it, or choose \"Extensions: Install from VSIX\" in the editor and give it:",
        " " = vsix
      ),
      "setup"
    )
  }
  if (!in_positron() && !in_vscode()) {
    hal_warn(
      sprintf("This R is not running in Positron or VS Code. Installing with %s.", editor),
      "setup"
    )
  }
  ran <- program_run(
    editor,
    c("--install-extension", normalizePath(vsix), if (force) "--force"),
    120
  )
  if (!ran$ok) {
    hal_stop(
      c("The editor could not install the extension.", x = ran$output, i = "Try `force = TRUE`."),
      "setup"
    )
  }
  hal_inform(
    "Installed hal-bridge. Reload the window and restart R, then check with hal_bridge_status()."
  )
  invisible(vsix)
}

#' @rdname hal_install_bridge
#' @export
hal_bridge_status <- function() {
  bridge <- bridge_find()
  hal_inform(
    if (is.null(bridge)) {
      paste(backend_missing("vscode"), "See `?hal_install_bridge`.")
    } else {
      bridge_detail(bridge)
    }
  )
  invisible(!is.null(bridge))
}

bridge_detail <- function(bridge) {
  other <- if (bridge$version != bridge_version) {
    sprintf(" hal comes with %s: update with `hal_install_bridge(force = TRUE)`.", bridge_version)
  }
  paste0("hal-bridge ", bridge$version, " responds at ", bridge$url, ".", other)
}

in_positron <- function() {
  nzchar(Sys.getenv("POSITRON_VERSION"))
}

# Positron may offer no model at all, so it is the default only for those who have set it up.
positron_has_bridge <- function() {
  in_positron() && length(bridges_running()) > 0
}

in_vscode <- function() {
  !in_positron() && identical(Sys.getenv("TERM_PROGRAM"), "vscode")
}

editor_find <- function() {
  chosen <- Sys.getenv("POSITRON_BIN")
  if (utils::file_test("-f", chosen)) {
    return(chosen)
  }
  names <- if (in_positron()) {
    "positron"
  } else if (in_vscode()) {
    c("code", "code-server")
  } else {
    c("positron", "code")
  }
  unlist(lapply(names, program_find))[1]
}

bridge_route <- function(call) {
  bridge <- bridge_find()
  if (!is.null(bridge)) {
    if (bridge_lacks_models(bridge)) {
      stop_model_config(no_editor_model, choices("vscode", editor_sign_in), call = call)
    }
    endpoint <- list(
      wire = "bridge",
      url = paste0(bridge$url, "/chat"),
      headers = bridge$headers,
      key = bridge$token
    )
    list(endpoint = endpoint, destination = "the editor")
  }
}

no_editor_model <- "The editor offers no language model."
editor_sign_in <- "Sign in to Copilot Chat in the editor."

bridge_lacks_models <- function(bridge) {
  tryCatch(
    !length(fetch_json(paste0(bridge$url, "/models"), bridge$headers)),
    hal_error = \(error) FALSE
  )
}

# The editor windows that have left a file, and whose process has not ended.
bridges_running <- function() {
  files <- unique(c(
    Sys.getenv("HAL_BRIDGE_FILE"),
    list.files(file.path(runtime_folder(), "hal-bridge"), "^[0-9]+\\.json$", full.names = TRUE)
  ))
  Filter(length, lapply(files[utils::file_test("-f", files)], bridge_read))
}

# Finds the best editor window whose extension answers. Each is checked, since a window that crashed
# leaves its file behind.
bridge_find <- function() {
  bridges <- bridges_running()
  own <- Sys.getenv("HAL_BRIDGE_FILE")
  field <- function(name, type) vapply(bridges, `[[`, type, name)
  for (bridge in bridges[order(
    field("file", "") == own,
    field("depth", 0),
    field("started", ""),
    decreasing = TRUE
  )]) {
    answer <- try_json(paste0(bridge$url, "/version"), seconds = 2)
    if (is.list(answer) && is_text(answer$version)) {
      bridge$version <- answer$version
      return(bridge)
    }
  }
}

bridge_read <- function(file) {
  found <- tryCatch(
    json_parse(paste(readLines(file, warn = FALSE, encoding = "UTF-8"), collapse = "")),
    condition = \(problem) NULL
  )
  if (
    !is.list(found) ||
      !is_number(found$port, 1, whole = TRUE) ||
      !is_text(found$token) ||
      !is_number(found$pid, 1, whole = TRUE)
  ) {
    return(NULL)
  }
  # If the window's process has ended, another program may have its port by now.
  if (!process_exists(found$pid)) {
    return(NULL)
  }
  folders <- paste0(
    normalizePath(as.character(found$workspaces), "/", mustWork = FALSE),
    "/",
    recycle0 = TRUE
  )
  list(
    file = file,
    url = sprintf("http://127.0.0.1:%d", found$port),
    token = found$token,
    headers = list(Authorization = paste("Bearer", found$token)),
    started = toString(found$started),
    depth = max(0, nchar(folders[startsWith(paste0(normalizePath(getwd(), "/"), "/"), folders)]))
  )
}
