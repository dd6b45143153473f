# Runs `code` in a new R, where a collection follows each allocation inside a call into Rust.
# Returns its `value`, the `bindings` that it used, and `all` that there are.
with_torture <- function(on, code) {
  in_shell('exec "$@"', {
    used <- new.env()
    tortured <- function(symbol, ...) {
      used[[symbol$name]] <- TRUE
      list(...)
      gctorture(!!on)
      on.exit(gctorture(FALSE))
      .Call(symbol, ...)
    }
    hal <- asNamespace("hal")
    for (name in lsf.str(hal)) {
      if (".Call" %in% all.names(body(hal[[name]]))) {
        fun <- hal[[name]]
        body(fun) <- do.call(substitute, list(body(fun), list(.Call = tortured)))
        utils::assignInNamespace(name, fun, hal)
      }
    }
    value <- eval(quote(!!rlang::enexpr(code)), new.env(parent = hal))
    list(value = value, bindings = names(used), all = names(getDLLRegisteredRoutines("hal")$.Call))
  })
}

test_that("every call into Rust gives the same under gctorture()", {
  change <- calls(
    tool_call("eval_r", code = "x <- 2"),
    tool_call("create", path = "a", file_text = "b")
  )
  local_model(says("Done.", on = "[changed"), c(change, on = "Go"), list(on = "", body = "[1]"))
  write_workbook(Data = list(A1 = "x", B1 = "y", A2 = 1, B2 = fx("A2*2", 2)))
  json <- '{"a": [1, null], "b": ["\u00e9", null], "c": [true], "d": [{"e": []}, 9007199254740993]}'
  pipeline <- 'tool T : R("nchar")\nagent A [openai/m]\n  equips T\npipeline Go(x: Any):\n  x |> A.query("?")'
  server <- c(node, real_part("tests/cli/mcp-server.mjs"))
  build <- function(on) {
    with_torture(on, {
      x <- 1
      shared <- list(1)
      url <- Sys.getenv("OPENAI_BASE_URL")
      program <- program_parse(charToRaw(!!pipeline))
      store <- store_new(NULL)
      vectors <- embed_words(c("a", "b"))
      client <- mcp_open((!!server)[[1]], (!!server)[[2]])
      folder <- list(root = getwd(), homes = homes(), working_dir = getwd())
      folder <- c(folder, list(private = list(), max_rows = 9, seconds = 600))
      gate <- gate_new(list(permission_policy = "ask", homes = homes()))
      case <- list(tool = "T.a", effect = "write", text = "1", written = TRUE, allowed = FALSE)
      options(hal.prompt_timeout = 600, hal.eval_timeout = 600)
      list(
        json = list(
          json_parse(!!json),
          json_parse(!!json, NULL, "list"),
          json_text(json_read(!!json))
        ),
        typed = json_parse("[1]", list(items = list(type = "integer")), "marked"),
        big = json_parse(paste0("[", paste0('{"k', 1:40, '": ', !!json, "}", collapse = ","), "]")),
        # These allocate while they are read.
        lazy = json_text(list(
          as.character(1:30 / 7),
          1:30,
          iconv(rep("\u00e9", 9), "UTF-8", "latin1")
        )),
        objects = lists_same(shared, shared, 1L),
        same = c(is_reference(shared, shared), obj_address(shared) == obj_address(list())),
        rows = list(rows_first(list(c("a", "b", "a")), 3), strings_not_utf8(c("a", "\xe9"))),
        missing = missing_count(c(1, NA)),
        weak = identical(weak_key(weak_new(globalenv())), globalenv()),
        reach = local({
          e <- list2env(list(a = list(data.frame(b = 1)), pwd = c("z9z8z7z6", as.character(1:2))))
          code <- expression(set(e$a), x <- "f", e$b)
          frames <- user_frames(environment())
          list(
            code_parts(code, frames),
            reach_find(code, frames, "g", 5)[c("tables", "setters")],
            secrets_search(peek_all("e", frames), FALSE, NULL),
            env_state(e, "a"),
            is_followable(e)
          )
        }),
        bytes = list_bytes(list(c(1, 2), list(1:30))),
        text = list(
          markdown_push(markdown_new(list(colours = 8)), "**a**", TRUE),
          look_progress(list(colours = 8), "a"),
          look_clock(list(colours = 8), 1),
          look_notice(list(width = 20), "a", "quiet"),
          is.list(input_waiting()),
          fenced_blocks("```r\na\n```"),
          markdown_safe("<b>"),
          text_visible("\a")
        ),
        secrets = list(secret_learn("KEY", "x9x8x7x6"), text_mask(c("a x9x8x7x6", NA))),
        env = list(env_value_learn("E", "y9y8y7y6"), env_values_any(), env_values_mask("y9y8y7y6")),
        predicted = gate_predict("guarded", "read", FALSE, FALSE),
        direct = list(gate_check(gate, case), gate_answer(gate, case, list(answer = "no"))),
        tools = list(builtin_tool_names(), client_id(client)),
        error = tryCatch(conversation_resume("none.json", NULL), hal_error = conditionMessage),
        web = list(http_request(url)$body, fetch_json(url, seconds = 600)),
        sheet = excel_read("book.xlsx", 1, NULL),
        turn = list(hal("Go"), conversation_process(the$session$conversation, FALSE)),
        undo = list(
          checkpoint_files_diffs(journal_latest()$files$dir),
          hal_undo(2),
          audit_entries()[[1]]$tool
        ),
        shown = list(
          streams_divert(NULL),
          output_so_far("none.txt"),
          output_recent(1)$text,
          table_notes("a", list(list2env(list(a = data.frame(x = NA, f = factor(c(0.5, 2))))))),
          object_stories(
            "a",
            expression(a <- a[1, ]),
            list(list2env(list(a = cars))),
            list(a = iris)
          )
        ),
        watch = list(
          bindings_swap(
            list(new_environment(list(a = shared))),
            list(quote(a)),
            list(shared),
            list(2)
          ),
          watchdog_pause(FALSE),
          rlang::try_fetch(watch_observe(NULL, list(kind = "program")), hal_error = class),
          rlang::try_fetch(watch_answer(NULL, list(answer = "yes")), hal_error = class),
          checkpoint_disown(journal_latest()$files$dir, "none")$changes[[1]]$cause
        ),
        saved = list(hal_save("../a.json"), hal_resume("../a.json"), hal_history(format = "text")),
        kept = list(
          rlang::with_interactive(conversation_keep(settings_read())),
          kept_extras(hal_conversations()$path)$script,
          kept_remove(hal_conversations()$path, NULL)
        ),
        pane = list(
          is.null(board <- board_open(list(page = ".", uploads = "."))),
          names(board_address(board)),
          board_allow_proxy(board, url),
          board_show(board, the$session$conversation),
          board_set(board, "a", list(b = 1)),
          board_add(board, list(type = "widget", number = 1)),
          board_add_plot(board, "book.xlsx"),
          board_take(board, 1),
          board_leave(board),
          board_close(board)
        ),
        mcp = list(
          mcp_tools(client)[[1]],
          mcp_call(client, "photo", "{}"),
          client_status(client)
        ),
        served = list(names(served_start(NULL)), served_waiting(0), served_refuse(), served_stop()),
        program = list(
          program_outline(program),
          program_validate(program, as_object(NULL)),
          program_steps(program, "Go"),
          program_plan(program, "Go", NULL),
          program_offers(program, "A", "T", list(T = list(list(name = "nchar"))))
        ),
        names = list(
          patterns_match("T.*", "T", "a"),
          system_names(),
          function_method("a.b"),
          did_you_mean("ab", "abc")
        ),
        urls = list(
          url_escape("a b"),
          url_under(url, "a", "b", "c") > "",
          postgres_settings("postgres://a/b")
        ),
        files = list(file_replace("../b", "c"), folder_call(folder, list(list = list(glob = "*")))),
        store = list(
          is_one_query("select 1"),
          store_add(store, "n", list(c("1", "2"), c("a", "b"), c("{}", "{}")), vectors, 9),
          store_search(store, "n", vectors[1, ], 2),
          store_delete(store, "n", "1"),
          store_count(store, "n")
        ),
        lists = list(
          hal_skills(),
          hal_jobs(remove = TRUE),
          hal_permissions(),
          permissions_remove(places(), getwd(), list(list(kind = "host", what = "a")), NULL)
        ),
        end = list(mcp_close(client), threads_stop(), linux_features_use(TRUE))
      )
    })
  }
  tortured <- build(TRUE)
  expect_equal(tortured$value, build(FALSE)$value)
  expect_equal(tortured$value$undo[[2]]$result, c("restored", "restored"))
  # extendr adds functions that describe the others.
  expect_setequal(
    tortured$bindings,
    grep("_(metadata|wrappers)$", tortured$all, value = TRUE, invert = TRUE)
  )
})
