//! Skills in the Agent Skills format: folders of instructions that a model loads when a task needs
//! them. Until then it is sent only their names and descriptions.
//!
//! A skill is text. Whatever it tells the model to do goes to the gate like any other call.

mod find;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod header;

use std::path::Path;

use serde::Deserialize;

use self::find::{MAIN_FILE, Skill, find};
use super::{Failure, Output, Plan, Toolbox, call::Call, output::BUDGET, walk::is_code};
use crate::{
    files::with_reader,
    govern::{egress::Scanner, gate::Claim, workspace::Workspace},
    platform::blocking,
};

pub use find::skills;

pub(crate) const TOOL: &str = "skill";
/// How a result starts if it holds a skill's instructions.
pub(crate) const LOADED: &str = "[Instructions of the skill ";
/// The most that the list of skills adds to a prompt.
const MAX_LIST: usize = 8000;
/// A description that is shorter than this says too little, so skills are left out instead.
const MIN_LINE: usize = 120;
/// The most that the names of a skill's other files add to its instructions.
const MAX_FILE_NAMES: usize = 1200;
/// Leaves room for the names of the skill's other files.
const PART: usize = BUDGET - 1500;

#[derive(Deserialize)]
struct Args {
    name: String,
    file: Option<String>,
    part: Option<usize>,
}

/// What there is to say about the skills, other than hal's own, which the tool's description names.
#[derive(Default)]
pub(crate) struct Listing {
    /// For the model.
    pub list: Option<String>,
    /// For the user.
    pub problems: Vec<String>,
}

impl Toolbox {
    pub fn list_skills(&self) -> Listing {
        if self.catalog.find(TOOL).is_none() {
            return Listing::default();
        }
        let skills = find(&self.workspace, false);
        let skipped = |skill: &Skill| {
            let folder = self.workspace.short_name(&skill.folder);
            Some(format!("Skipped the skill in {folder}, because {}.", skill.problem.as_ref()?))
        };
        let mut problems: Vec<_> = skills.iter().filter_map(skipped).collect();
        let wanted = skills.iter().filter(|skill| skill.problem.is_none() && !skill.on_request);
        let mut lines: Vec<_> =
            wanted.map(|skill| format!("- {}: {}", skill.name, skill.description)).collect();
        let left_out = fit(&mut lines, &self.egress.scanner());
        if left_out > 0 {
            problems.push(format!(
                "There are too many skills to tell the model of, so the last {left_out} in hal_skills() were left out. It can still load one that you name."
            ));
        }
        let list = (!lines.is_empty())
            .then(|| format!("[Skills, to load with the skill tool]\n{}", lines.join("\n")));
        Listing { list, problems }
    }
}

/// Shortens the longest lines until all fit in the list, and returns how many had to go.
fn fit(lines: &mut Vec<String>, scanner: &Scanner) -> usize {
    let size = |line: &String, width: usize| line.len().min(width) + 1;
    let fits =
        |width: &usize| lines.iter().map(|line| size(line, *width)).sum::<usize>() <= MAX_LIST;
    let width = (MIN_LINE..=MAX_LIST).rev().step_by(20).find(fits).unwrap_or(MIN_LINE);
    let (count, mut total) = (lines.len(), 0);
    lines.retain_mut(|line| {
        total += size(line, width);
        *line = scanner.head(line, width).into();
        total <= MAX_LIST
    });
    count - lines.len()
}

pub(super) async fn plan(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let (tools, args) = (call.tools, call.arguments::<Args>()?);
    let title = Vec::from_iter([&args.name].into_iter().chain(&args.file).cloned()).join("/");
    let (workspace, egress) = (tools.workspace.clone(), tools.egress.clone());
    let run = blocking(move || {
        let mut skills = find(&workspace, true);
        skills.retain(|skill| skill.problem.is_none());
        let Some(skill) = skills.iter().find(|skill| skill.name == args.name) else {
            let names = skills.iter().filter(|skill| !skill.on_request).map(|skill| &*skill.name);
            let names = Vec::from_iter(names).join(", ");
            return Err(
                format!("There is no skill named \"{}\". There are: {names}.", args.name).into()
            );
        };
        let file = args.file.as_deref().filter(|file| !file.is_empty()).unwrap_or(MAIN_FILE);
        let text = with_reader(|reader| skill.read(reader, &workspace, file))
            .map_err(|why| format!("Can't read {file}, because {why}."))?;
        egress.learn_file(&skill.folder.join(file));
        let (scanner, number) = (egress.scanner(), args.part.unwrap_or(1).max(1));
        if file == MAIN_FILE {
            let body = header::parse(&text, &skill.name)?.1;
            let others = if number == 1 { other_files(&workspace, skill) } else { String::new() };
            let body = part(&scanner, body, number)?;
            return Ok(Output::without_data(format!("{LOADED}{}]\n{body}{others}", skill.name)));
        }
        let text = part(&scanner, &text, number)?;
        // A skill may come with data, which `share_data` applies to.
        let is_prose = file.ends_with(".md") || is_code(Path::new(file));
        Ok(Output { outline: is_prose.then(|| text.clone()), text, ..Output::default() })
    });
    Ok(Plan::reading(title, Claim::harmless(), run))
}

/// The part with this number of a text that may be too long for one result.
fn part(scanner: &Scanner, mut rest: &str, number: usize) -> Result<String, String> {
    for count in 1.. {
        let head = scanner.head(rest, PART);
        let lines = head.rfind('\n').filter(|_| head.len() < rest.len()).map(|end| &head[..=end]);
        let head = lines.unwrap_or(head);
        rest = &rest[head.len()..];
        match (count == number, rest.is_empty()) {
            (true, true) => return Ok(head.into()),
            (true, false) => return Ok(format!("{head}[More follows: read part {}.]", count + 1)),
            (false, true) => break,
            (false, false) if head.is_empty() => break,
            (false, false) => {}
        }
    }
    Err(format!("There is no part {number}."))
}

fn other_files(workspace: &Workspace, skill: &Skill) -> String {
    let mut walk = ignore::WalkBuilder::new(&skill.folder);
    walk.standard_filters(false).hidden(true).max_depth(Some(3)).sort_by_file_name(Ord::cmp);
    let files = walk.build().flatten().map(ignore::DirEntry::into_path);
    let names = files.filter(|path| path.is_file() && !workspace.is_private(path, false));
    let names =
        names.filter_map(|path| Some(path.strip_prefix(&skill.folder).ok()?.to_str()?.to_owned()));
    let mut list = String::new();
    for name in names.filter(|name| name != MAIN_FILE) {
        if list.len() + name.len() > MAX_FILE_NAMES {
            list += " and more";
            break;
        }
        list += if list.is_empty() { "" } else { ", " };
        list += &name;
    }
    if list.is_empty() {
        return list;
    }
    let folder = workspace.short_name(&skill.folder);
    format!("\n[Its files are in {folder}. Read one with `file`: {list}]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_is_too_long_loses_the_ends_of_descriptions_and_then_skills() {
        let fitted = |count| {
            let mut lines = vec!["é".repeat(250); count];
            let left_out = fit(&mut lines, &Scanner::default());
            assert!(lines.join("\n").len() <= MAX_LIST);
            (lines[0].len(), left_out)
        };
        assert_eq!([fitted(3), fitted(40), fitted(100)], [(500, 0), (180, 0), (120, 34)]);
    }

    #[test]
    fn the_parts_of_a_long_text_add_up_to_it() {
        let text = "Une ligne accentuée.\n".repeat(1500);
        let parts = (1..).map_while(|number| part(&Scanner::default(), &text, number).ok());
        let parts: Vec<_> =
            parts.map(|part| part.split("[More").next().unwrap().to_owned()).collect();
        assert_eq!((parts.len(), parts.concat()), (3, text));
    }
}
