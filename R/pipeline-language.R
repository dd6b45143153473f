#' The pipeline language
#'
#' A file for [hal_pipelines()] has four kinds of declaration, in any order. It
#' has no conditions or loops: logic belongs in R.
#'
#' ```
#' policy Careful : DenyTools("*.delete") & ApproveEffects(external)
#' tool Board : Jira(Env.JIRA_TOKEN, site: "lab.example.com")
#'
#' agent Triage [openai/gpt-4o-mini, temperature: 0]
#'   equips Board
#'   requires Careful
#'   system "You triage failures of R CMD check."
#'
#' pipeline ReportFailure(log: String) -> Result:
#'   log
#'     |> Triage.headline("Sum up this failure in one line.") as headline
#'     |> Board.create_issue(project: "PKG", title: headline)
#' ```
#'
#' Comments are `//` and `/* */`. Layout and trailing commas make no difference,
#' and types are only labels. Declarations share one namespace, in which `System`,
#' `Env`, `context` and `current` are taken. The model `default` is the one that
#' [hal()] would use.
#'
#' @section Values:
#' | Written | In R |
#' |---|---|
#' | `"text"` or `'text'` | A string |
#' | `"""raw, over several lines"""` | A string |
#' | `-1.5`, `true`, `false`, `null` | A double, a logical, `NULL` |
#' | `500ms`, `30s`, `2m`, `1h`, `1d` | Seconds |
#' | `[1, "a"]` | An unnamed list |
#' | `current` or `context.current` | The flowing value |
#' | `name` or `context.data.name` | An argument, or a result stored with `as name` |
#' | `context.data.Board.create_issue` | The last result of that call |
#' | `context.input.name` | An argument as it was given |
#'
#' In a quoted string a backslash escapes a quote, itself, `n` or `t`.
#'
#' The flowing value starts as the pipeline's opening value, or else its first
#' argument. Each stage's result replaces it, and can be any R object.
#'
#' A path such as `issue.fields.title` steps by exact name into lists, data frames
#' and environments. It reads a string as JSON, ignoring a code fence, so it can
#' step into an agent's answer. An array of scalars is a vector, in [I()] if it has
#' one element. A missing field raises `PATH`.
#'
#' `{{path}}` in a stage's string is filled once. There and in a prompt, a string is
#' itself, vectors, lists and data frames (by row) are JSON, and anything else is
#' its printed form.
#'
#' `Env.NAME` is an environment variable, and is allowed only as a whole argument
#' of a tool's declaration. It is read when the provider asks for it. A value of 8
#' or more characters is then masked in hal's messages and records, and is a secret
#' to the scanner. In a declaration any other bare word is a string.
#'
#' @section Stages:
#' | Stage | What happens |
#' |---|---|
#' | `Board.create_issue(...)` | Calls the provider. With no positional argument, it gets the flowing value. |
#' | `Triage.headline("...", x, k: v)` | One request in a new conversation. The answer is a trimmed string. |
#' | `Triage.create_issue(tool: Board)` | Calls `Board.create_issue`, and then asks the model about the result. |
#' | `Triage.plan(tools: [Board])` | The model picks its calls. `auto` offers all that it equips, `none` nothing. |
#' | `System.Name(...)` | A System method or an event: see [hal_register_system()]. |
#'
#' For an agent the method's name is the task, strings are instructions, other
#' positional values are inputs, and named ones are parameters. With no input and no
#' template, the flowing value is the input. `tool:` passes on the inputs and
#' parameters. hal's own tools are never offered. Under `share_data = "review"` you
#' see a prompt that holds values first, and under `"schema"` it is refused.
#'
#' These settings go in an agent's brackets or on a call: `temperature` (or `temp`),
#' `top_p`, `max_tokens`, `system`, `tools`, `max_steps` (10, at most 100; then one
#' last request has no tools) and `tool_result_chars` (16,000). The first three are
#' an error on the claude and copilot backends.
#'
#' @section Permissions and rules:
#' A call whose effect is `read` always runs. The others go to `permission_policy`
#' (see [hal_configure()]). By default a call that the file wrote runs, and an
#' external one that a model picks asks first.
#'
#' An agent's policies govern the calls that its model picks. A pattern is `Tool` or
#' `Tool.method`, where `*` stands for any text but a dot.
#'
#' | Rule | Does |
#' |---|---|
#' | `AllowTools(patterns)`, `AllowEffects(effects)` | Hides what does not match. Every such rule must match. |
#' | `DenyTools(patterns)` | Hides what matches |
#' | `DenyArgs(pattern, regex)` | Refuses a call if any scalar in its arguments matches (PCRE, ignoring case) |
#' | `DenyArgs(pattern, "arg", regex)` | The same for one argument, which is `""` if missing |
#' | `ApproveTools(patterns)`, `ApproveEffects(effects)` | Asks, even under `"auto-allow"` |
#'
#' Refusals, bad arguments and a provider's errors go back to the model. A question
#' that nobody can answer ends the run with `APPROVAL_NEEDED`.
#'
#' @section Time and size:
#' `@timeout(2m)` before a declaration bounds a pipeline's run, or each call of an agent or a tool
#' (120 s if not given). The earliest deadline wins, and time at an approval prompt
#' is not counted. A tool's own time-out in a picked call goes back to the model, and
#' any other ends the run.
#'
#' Past any of these, hal raises `LIMIT`:
#'
#' | What | Limit |
#' |---|---|
#' | A file | 1 MiB and 1,000 declarations; the first 100 diagnostics are listed |
#' | Stages in a pipeline; arguments in a call | 500; 64 |
#' | Tools, or policies, of an agent | 1,000 |
#' | Levels of lists, types or paths; of JSON | 32; 64 |
#' | Methods offered to a model | 128, each `Tool__method` in 64 characters |
#' | Nested runs, which inherit the deadline | 8 |
#' | A response | `options(hal.max_fetch_bytes)`, 32 MiB |
#' | A prompt | `options(hal.max_input_bytes)`, 1 MiB |
#' | Rows of a query, search or store | `options(hal.max_rows)`, 100,000 |
#'
#' The syntax is a subset of the Halo language. Its other constructs, such as
#' `store`, `schema`, `|?` and `|*`, raise `UNSUPPORTED` with the way to do the job
#' in R.
#'
#' @name hal_language
#' @examples
#' hal_pipelines(text = "pipeline Echo(word: String): wrod |> System.Print()")$validate()
NULL
