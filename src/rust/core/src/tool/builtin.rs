//! The table of hal's own tools. To add one, write its `plan` function and give it an entry in
//! [`tools`]. Every request carries the descriptions, so keep them short.

use serde_json::{Map, Value, json};

use super::{
    Planner,
    catalog::{self, Tool},
    edit, fetch, glob, grep, host, look, shell, skill, view,
};
use crate::protocol::Effect;

/// Each argument is a name, a type and perhaps a description. A `?` marks it as optional.
fn tool(
    name: &str,
    plan: Planner,
    effect: Effect,
    description: &str,
    arguments: &[(&str, &str, &str)],
) -> Tool {
    let mut properties = Map::new();
    for (name, kind, about) in arguments {
        let schema = if about.is_empty() {
            json!({"type": kind})
        } else {
            json!({"type": kind, "description": about})
        };
        properties.insert(name.trim_end_matches('?').into(), schema);
    }
    let required: Value =
        arguments.iter().map(|(name, ..)| *name).filter(|name| !name.ends_with('?')).collect();
    let parameters = json!({"type": "object", "properties": properties, "required": required});
    Tool::new(name, plan, effect, description, parameters)
}

pub fn builtin_tool_names() -> Vec<String> {
    tools("").into_iter().map(|tool| tool.name).collect()
}

pub(super) fn tools(shell_description: &str) -> Vec<Tool> {
    use Effect::{External, Read, Write};
    let eval_r = "Run R code in the user's live session, as at the console. Assignments stay. Returns output, errors, plots and what became of objects. It can't read the keyboard.";
    vec![
        tool(
            "eval_r",
            |call| Box::pin(host::plan_code(call)),
            Write,
            eval_r,
            &[("code", "string", "")],
        ),
        tool(
            "view",
            |call| Box::pin(view::plan(call)),
            Read,
            "Read a text file, with line numbers, see an image, or list a folder.",
            &[
                ("path", "string", ""),
                ("offset?", "integer", "First line, from 1"),
                ("limit?", "integer", "Number of lines"),
            ],
        ),
        tool(
            "look",
            |call| Box::pin(look::plan(call)),
            Read,
            "See what the user means by \"this\" or \"that\": their plot, console (last commands, warnings, error), editor (open file, cursor) or objects.",
            &[("what", "string", "plot, console, editor or objects")],
        ),
        tool(
            "grep",
            |call| Box::pin(grep::plan(call)),
            Read,
            "Search files for a regex (Rust syntax). Skips git-ignored files unless `path` names them or their folder.",
            &[
                ("pattern", "string", ""),
                ("path?", "string", ""),
                ("glob?", "string", "Only these files, e.g. *.R"),
                ("ignore_case?", "boolean", ""),
                ("context?", "integer", "Lines around each match"),
            ],
        ),
        tool(
            "glob",
            |call| Box::pin(glob::plan(call)),
            Read,
            "Find files by name, e.g. *.csv (at any depth) or R/**/*.R. Skips files as grep does.",
            &[("pattern", "string", ""), ("path?", "string", "")],
        ),
        tool(
            "r_help",
            |call| Box::pin(host::plan_help(call)),
            Read,
            "Read the help of the installed version of a package.",
            &[
                (
                    "topic",
                    "string",
                    "A function or topic, package:NAME for an index, or vignette:NAME",
                ),
                ("package?", "string", ""),
            ],
        ),
        tool(
            "edit",
            |call| Box::pin(edit::plan_edit(call)),
            Write,
            "Replace exact text in a file. old_str must occur once, unless replace_all.",
            &[
                ("path", "string", ""),
                ("old_str", "string", ""),
                ("new_str", "string", ""),
                ("replace_all?", "boolean", ""),
            ],
        ),
        tool(
            "create",
            |call| Box::pin(edit::plan_create(call)),
            Write,
            "Write a whole file, making its folders.",
            &[("path", "string", ""), ("file_text", "string", "")],
        ),
        tool(
            "bash",
            |call| Box::pin(shell::plan(call)),
            External,
            shell_description,
            &[
                ("command", "string", ""),
                ("timeout?", "number", "Seconds; default 600"),
                ("unconfined?", "boolean", ""),
            ],
        ),
        tool(
            "job",
            |call| Box::pin(shell::job::plan(call)),
            External,
            "Start a shell command in the background (an app, a long script), or by id read its new output or stop it. It needs unconfined to serve or write.",
            &[
                ("command?", "string", ""),
                ("unconfined?", "boolean", ""),
                ("id?", "integer", ""),
                ("wait?", "number", "Most seconds to wait for it"),
                ("stop?", "boolean", ""),
            ],
        ),
        tool(
            fetch::TOOL,
            |call| Box::pin(fetch::plan(call)),
            External,
            "Read a web page or text file as Markdown.",
            &[("url", "string", "")],
        ),
        tool(
            skill::TOOL,
            |call| Box::pin(skill::plan(call)),
            Read,
            "Load instructions before a task that a skill covers: r-package, quarto-report, shiny-app, or one that a prompt lists.",
            &[("name", "string", ""), ("file?", "string", ""), ("part?", "integer", "")],
        ),
    ]
}

pub(super) fn find_tools(sources: &str) -> Tool {
    let description = format!(
        "More tools exist: {sources}. Search them by name or keywords; those found become callable."
    );
    tool(
        "find_tools",
        |call| Box::pin(catalog::plan_search(call)),
        Effect::Read,
        &description,
        &[("query", "string", "")],
    )
}
