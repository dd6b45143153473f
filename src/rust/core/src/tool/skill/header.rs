//! Reads the YAML header of a `SKILL.md`, as leniently as the agents that skills are written for.

use std::collections::HashMap;

use yaml_rust2::{
    ScanError,
    parser::{Event, Parser},
};

/// The format's limits.
const MAX_NAME: usize = 64;
const MAX_DESCRIPTION: usize = 1024;

#[derive(Debug, PartialEq)]
pub(super) struct Header {
    pub name: String,
    /// On one line.
    pub description: String,
    /// Its author wants it used only when the user asks for it by name.
    pub on_request: bool,
}

/// The header and the instructions after it. A skill with no name of its own has its folder's. An
/// error completes "The skill was skipped, because …".
pub(super) fn parse<'a>(text: &'a str, folder: &str) -> Result<(Header, &'a str), String> {
    let (yaml, body) =
        split(text).ok_or("it does not start with a header between two --- lines")?;
    let fields = fields(yaml)
        .or_else(|error| fields(&quoted(yaml)).map_err(|_| error))
        .map_err(|error| format!("its header is not valid YAML ({error})"))?;
    let one_line = |name| {
        Vec::from_iter(fields.get(name).iter().flat_map(|text| text.split_whitespace())).join(" ")
    };
    let name = Some(one_line("name")).filter(|name| !name.is_empty()).unwrap_or(folder.into());
    let description: String = one_line("description").chars().take(MAX_DESCRIPTION).collect();
    if description.is_empty() {
        return Err("it has no description".into());
    }
    if name.chars().count() > MAX_NAME {
        return Err(format!("its name is over {MAX_NAME} characters long"));
    }
    let on_request = one_line("disable-model-invocation").eq_ignore_ascii_case("true");
    Ok((Header { name, description, on_request }, body.trim()))
}

fn split(text: &str) -> Option<(&str, &str)> {
    let (first, rest) = text.trim_start().split_once('\n')?;
    let lines = rest.split_inclusive('\n');
    let length = lines.take_while(|line| line.trim_end() != "---").map(str::len).sum();
    let (yaml, rest) = rest.split_at(length);
    rest.strip_prefix("---").filter(|_| first.trim_end() == "---").map(|body| (yaml, body))
}

/// The top-level fields whose values are text. It builds no tree, so neither deep nesting nor an
/// alias costs anything.
fn fields(yaml: &str) -> Result<HashMap<String, String>, ScanError> {
    let mut parser = Parser::new_from_str(yaml);
    let (mut depth, mut items) = (0, Vec::new());
    loop {
        let event = parser.next_token()?.0;
        let change = match event {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => 1,
            Event::MappingEnd | Event::SequenceEnd => -1,
            _ => 0,
        };
        if depth == 1 && change >= 0 {
            items.push(if let Event::Scalar(text, ..) = event { text } else { String::new() });
        }
        depth += change;
    }
    Ok(items.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect())
}

/// Makes the value on each top-level line a block of text. Many published skills have a colon or a
/// bracket there that YAML does not allow unquoted.
fn quoted(yaml: &str) -> String {
    let line = |line: &str| match line.split_once(": ") {
        Some((name, value))
            if name.starts_with(char::is_alphabetic)
                && !value.trim().is_empty()
                && !value.trim_start().starts_with(['"', '\'', '|', '>']) =>
        {
            format!("{name}: >-\n {}\n", value.trim())
        }
        _ => format!("{line}\n"),
    };
    yaml.lines().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn description(yaml: &str) -> Result<String, String> {
        parse(&format!("---\n{yaml}\n---\nBody"), "folder").map(|(header, _)| header.description)
    }

    #[test]
    fn every_way_to_write_a_description_gives_one_line() {
        for yaml in [
            "description: Use when: a plot fails",
            "description: 'Use when: a plot fails' # note",
            "description: >\n  Use when: a\n  plot fails\nlicense: MIT",
            "description: |-\r\n  Use when:\r\n  a plot fails\r",
            "metadata:\n  description: other\ntags: [a, b]\ndescription: \"Use when: a plot fails\"",
            "argument-hint: [file] [mode]\ndescription: Use when: a\n  plot fails",
        ] {
            assert_eq!(description(yaml).unwrap(), "Use when: a plot fails", "{yaml}");
        }
    }

    #[test]
    fn the_folder_names_a_skill_that_has_no_name() {
        let (header, body) = parse("\n--- \ndescription: d\n---\n\nA\n---\nB\n", "folder").unwrap();
        assert_eq!((&*header.name, header.on_request, body), ("folder", false, "A\n---\nB"));
    }

    #[test]
    fn a_broken_header_says_what_is_wrong() {
        assert!(parse("# Title", "a").unwrap_err().contains("header"));
        assert!(parse("---\ndescription: never closed", "a").unwrap_err().contains("header"));
        assert!(description("name: a").unwrap_err().contains("no description"));
        assert!(description("description: [a, b]").unwrap_err().contains("no description"));
        assert!(description("description: \"open").unwrap_err().contains("not valid YAML"));
        assert!(description(&format!("a:\n  b: {}", "[".repeat(100_000))).is_err());
    }
}
