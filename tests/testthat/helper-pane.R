# A real Chromium. `$run(code)` runs JavaScript in pane/test/browser.mjs, and gives what that returns.
start_browser <- function() {
  chromium <- Sys.which("chromium")
  driver <- file.path(dirname(dirname(real_part("pane/node_modules/playwright-core"))), "test")
  if (!nzchar(chromium)) {
    stop("Missing: chromium. Run the tests with tools/test.")
  }
  process <- processx::process$new(
    "node",
    c(file.path(driver, "browser.mjs"), chromium),
    stdin = "|",
    stdout = "|",
    stderr = "",
    cleanup_tree = TRUE
  )
  run <- function(...) {
    process$write_input(paste0(jsonlite::toJSON(paste0(...), auto_unbox = TRUE), "\n"))
    line <- character()
    while (!length(line) && process$is_alive()) {
      process$poll_io(1000)
      line <- process$read_output_lines(1)
    }
    answer <- jsonlite::fromJSON(line)
    if (!is.null(answer$error)) {
      stop(answer$error, call. = FALSE)
    }
    invisible(answer$value)
  }
  # Calls one of the driver's functions with these strings.
  call <- \(name, ..., then = "") run("return ", name, "(", quoted(c(...)), ")", then)
  quoted <- \(text) paste(encodeString(text, quote = "\""), collapse = ", ")
  list(
    process = process,
    run = run,
    open = function(url) {
      run("await page.goto('about:blank'); requests.length = faults.length = 0")
      call("page.goto", url, then = ".then(() => {})")
    },
    ask = \(text) call("ask", text),
    see = \(text) call("see", text),
    click = \(name) call("button", name, then = ".click()"),
    text = \(selector) call("page.locator", selector, then = ".allInnerTexts()"),
    wait_for = \(selector) call("page.locator", selector, then = ".last().waitFor()"),
    # With the variable HAL_PANE_PICTURES, this also saves pictures of the page in that folder.
    audit = function(name) {
      folder <- Sys.getenv("HAL_PANE_PICTURES")
      as.character(call("audit", if (nzchar(folder)) file.path(folder, name) else ""))
    }
  )
}

# Opens the pane of a real console, and returns its address.
pane_address <- function(console) {
  screen <- console$enter("hal_pane('nowhere')")
  regmatches(screen, regexpr("http://[^\"]+", screen))
}

# nginx, with the pane at `url` under a path of its own, as RStudio Server has it.
local_proxy <- function(url, .env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = .env)
  port <- free_port()
  temporary <- c("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
  writeLines(
    con = file.path(folder, "nginx.conf"),
    c(
      if (Sys.info()[["user"]] == "root") "user root root;",
      "daemon off; master_process off; pid pid; events {} http { access_log access.log;",
      sprintf("%s_temp_path temp;", temporary),
      sprintf("server { listen 127.0.0.1:%s; location /p/5f3a/ {", port),
      sprintf("proxy_pass %s; proxy_set_header X-Forwarded-Host $http_host;", sub("#.*", "", url)),
      # A browser sends this header only over HTTPS and to loopback.
      "proxy_set_header Sec-Fetch-Site ''; } } }"
    )
  )
  arguments <- c("-p", folder, "-c", "nginx.conf", "-e", "stderr")
  process <- processx::process$new(real_part(".tools/nginx/bin/nginx"), arguments, stderr = "")
  withr::defer(process$kill(), .env)
  wait_until(\() file.exists(file.path(folder, "pid")))
  list(
    url = sprintf("http://127.0.0.1:%s/p/5f3a/#%s", port, sub(".*#", "", url)),
    log = \() read_file(file.path(folder, "access.log"))
  )
}
