//! Holds the crate's modules to one order, so that they form no circle.

use std::{collections::BTreeSet, fs, path::Path};

use regex::Regex;

/// The top-level modules, one layer to a line. A module may use only those that come before it.
const LAYERS: [&[&str]; 7] = [
    &["error", "hash", "markdown", "json", "console", "fuzz", "protocol", "settings"],
    &["platform", "host", "task", "watchdog", "net", "loopback", "files", "image"],
    &["govern"],
    &["undo", "mcp", "tool"],
    &["attachment", "history", "context", "backend"],
    &["turn"],
    &["pipeline", "excel", "table", "pane"],
];

/// What is wrong with the source of a file in `module`, if anything. The file's own module is
/// `depth` levels below the crate's root.
fn faults(module: &str, depth: usize, source: &str) -> Vec<String> {
    let order = LAYERS.concat();
    let place = |name: &str| order.iter().position(|known| *known == name);
    let Some(own) = place(module) else { return vec![format!("{module} is in no layer")] };
    let later = modules_used(source, depth).into_iter().filter(|used| place(used) > Some(own));
    later.map(|used| format!("{module} uses {used}")).collect()
}

/// The top-level modules that paths from the crate's root lead into.
fn modules_used(source: &str, depth: usize) -> BTreeSet<String> {
    let code = Regex::new("//.*").unwrap().replace_all(source, "");
    // An indented `super` may be in an inline module, where it leads one level less far.
    let root = Regex::new(&format!(r"(?m)\bcrate::|^(pub\S* )?use (super::){{{depth}}}")).unwrap();
    let names = root.find_iter(&code).flat_map(|found| first_names(&code[found.end()..]));
    names.map(home_of).collect()
}

/// The first name of each path in `a::b` or `{a::{b, c}, d}`, at the start of `text`.
fn first_names(text: &str) -> Vec<&str> {
    let mut starts = vec![0];
    let mut depth = 0;
    for (at, char) in text.char_indices() {
        depth += i32::from(char == '{') - i32::from(char == '}');
        match (depth, char) {
            (0, _) => break,
            (1, '{' | ',') => starts.push(at + 1),
            _ => {}
        }
    }
    let ends_name = |char: char| !char.is_alphanumeric() && char != '_';
    let names = starts.iter().filter_map(|at| text[*at..].trim_start().split(ends_name).next());
    names.filter(|name| !name.is_empty()).collect()
}

/// The module that `lib.rs` re-exports this name from, or else the name itself.
fn home_of(name: &str) -> String {
    let export = |line: &'static str| line.strip_prefix("pub use ")?.split_once("::");
    let mut exports = include_str!("lib.rs").lines().filter_map(export);
    let found = exports
        .find(|(_, names)| names.split([':', '{', '}', ',', ' ', ';']).any(|one| one == name));
    found.map_or(name, |(module, _)| module).into()
}

#[test]
fn each_module_uses_only_those_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for entry in ignore::Walk::new(&root).flatten().filter(|entry| entry.path().is_file()) {
        let path = entry.path().strip_prefix(&root).unwrap().with_extension("");
        let module = path.iter().next().unwrap().to_str().unwrap();
        if entry.path().extension().is_some_and(|ending| ending == "rs")
            && !["lib", "layers"].contains(&module)
        {
            let depth = path.iter().filter(|part| *part != "mod").count();
            found.extend(faults(module, depth, &fs::read_to_string(entry.path()).unwrap()));
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_use_of_a_later_module_is_found_however_it_is_written() {
    for source in [
        "use crate::turn::Job;",
        "use crate::{\n    files::{Reader, write},\n    turn::Job,\n};",
        "use crate::{Conversation, Error};",
        "fn stop() { crate::serve::stop() }",
        "use super::super::turn;",
    ] {
        assert_eq!(faults("govern", 2, source), ["govern uses turn"], "{source}");
    }
    assert_eq!(faults("new", 1, ""), ["new is in no layer"]);
    assert_eq!(faults("govern", 2, "use crate::{files::turn, Error}; // crate::turn"), [""; 0]);
}
