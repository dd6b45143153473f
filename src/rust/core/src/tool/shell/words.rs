//! Reads a shell command closely enough to say how wide a permission for it can be.
//!
//! Most programs can be made to do anything by their arguments, so a permission is for one exact
//! command. It is for a prefix only where that is known to be safe, and where nothing in the command
//! can hide what will run.

use std::path::Path;

use crate::{
    files::real_path,
    govern::{permission::Permission, workspace::Workspace},
};

/// No argument that stays in the project makes these lose work, or run a program that it names.
const WITH_ANY_OPTIONS: [&str; 21] = [
    "git add",
    "git commit",
    "git status",
    "git diff",
    "git log",
    "git show",
    "gh issue list",
    "gh issue view",
    "gh pr list",
    "gh pr view",
    "gh pr diff",
    "gh pr checks",
    "gh run list",
    "gh run view",
    "quarto render",
    "quarto preview",
    "R CMD build",
    "R CMD check",
    "air format",
    "mkdir",
    "ls",
];
/// The same holds for these while their arguments are plain names or [`PLAIN_OPTIONS`].
const WITH_PLAIN_WORDS: [&str; 8] = [
    "git init",
    "git branch",
    "git switch",
    "git tag",
    "git mv",
    "git fetch",
    "git pull",
    "git push",
];
const PLAIN_OPTIONS: [&str; 5] = ["-b", "-c", "-q", "-u", "--quiet"];
/// These read only what their arguments name, and write nothing unless they are given `--output`.
const READERS: [&str; 12] = [
    "git status",
    "git diff",
    "git log",
    "git show",
    "git blame",
    "git ls-files",
    "ls",
    "cat",
    "head",
    "tail",
    "wc",
    "pwd",
];

/// The commands of a POSIX shell's script, each as its words. `None` unless the script is only
/// literal words and wildcards, joined by `&&`, `||`, `;`, `|` or new lines.
pub(super) fn commands(script: &str) -> Option<Vec<Vec<String>>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), None::<String>);
    let mut rest = script;
    while let Some(char) = rest.chars().next() {
        if let Some(after) = rest
            .strip_prefix(" 2>&1")
            .filter(|after| after.is_empty() || after.starts_with([' ', '\n', ';']))
        {
            rest = after;
            continue;
        }
        rest = &rest[char.len_utf8()..];
        match char {
            '\'' | '"' => {
                let (quoted, after) = rest.split_once(char)?;
                if char == '"' && quoted.contains(['$', '`', '\\']) {
                    return None;
                }
                word.get_or_insert_default().push_str(quoted);
                rest = after;
            }
            ' ' | '\t' => words.extend(word.take()),
            ';' | '\n' | '|' | '&' => {
                rest = if char == '&' { rest.strip_prefix('&')? } else { rest };
                words.extend(word.take());
                commands.push(std::mem::take(&mut words));
            }
            _ if char.is_alphanumeric() || "-_./=:,+@%*".contains(char) => {
                word.get_or_insert_default().push(char)
            }
            _ => return None,
        }
    }
    words.extend(word);
    commands.push(words);
    commands.retain(|words| !words.is_empty());
    Some(commands)
}

/// The prefixes that together cover this script, if there are such.
pub(super) fn prefixes(
    script: &str,
    workspace: &Workspace,
    working_dir: &Path,
) -> Option<Vec<Permission>> {
    let mut found = Vec::new();
    for words in commands_in_project(script, workspace, working_dir)? {
        let permission = Permission::Prefix(prefix_of(&words)?.into());
        if !found.contains(&permission) {
            found.push(permission);
        }
    }
    (!found.is_empty()).then_some(found)
}

/// Whether the script's words show that it only reads, and only in the project. Such a script needs
/// no question on a system that can't confine it.
pub(super) fn only_reads(script: &str, workspace: &Workspace, working_dir: &Path) -> bool {
    let reads = |words: &Vec<String>| {
        // git takes any unambiguous start of an option's name.
        READERS.iter().any(|reader| starts_with(words, reader))
            && !words.iter().any(|word| word.starts_with("--ou"))
    };
    commands_in_project(script, workspace, working_dir).is_some_and(|all| all.iter().all(reads))
}

/// The script's [`commands`], if no word of them can name a place outside the project.
fn commands_in_project(
    script: &str,
    workspace: &Workspace,
    working_dir: &Path,
) -> Option<Vec<Vec<String>>> {
    let stays_in_project = |text: &str| {
        let written = workspace.expand(text, working_dir);
        // A wildcard that starts with a dot can match `..`.
        let may_climb = text.split('/').any(|part| part.starts_with('.') && part.contains('*'));
        !may_climb && workspace.write_risk(&written, &real_path(&written)).is_none()
    };
    commands(script).filter(|all| {
        // An option's value may be joined to it, as in `--output=x` and `-ox`.
        let mut values = all.iter().flatten().flat_map(|word| {
            let joined = word.starts_with('-').then(|| word.get(2..)).flatten();
            word.split('=').chain(joined)
        });
        values.all(stays_in_project)
    })
}

fn starts_with(words: &[String], prefix: &str) -> bool {
    prefix.split(' ').eq(words.iter().take(prefix.split(' ').count()))
}

fn prefix_of(words: &[String]) -> Option<&'static str> {
    let is_start = |prefix: &&str| starts_with(words, prefix);
    let is_plain = |word: &String| {
        let is_name = word.chars().all(|char| char.is_alphanumeric() || "-_./".contains(char));
        PLAIN_OPTIONS.contains(&word.as_str()) || (is_name && !word.starts_with('-'))
    };
    let with_plain_words =
        || WITH_PLAIN_WORDS.into_iter().find(is_start).filter(|_| words.iter().all(is_plain));
    WITH_ANY_OPTIONS.into_iter().find(is_start).or_else(with_plain_words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::govern::workspace::tests::workspace;

    fn covered_by(script: &str) -> Option<String> {
        let (_dir, space) = workspace(&[], &[]);
        let found = prefixes(script, &space, space.root())?;
        Some(Vec::from_iter(found.iter().map(ToString::to_string)).join(" "))
    }

    #[test]
    fn literal_commands_are_covered_by_their_prefixes() {
        for (script, expected) in [
            ("git add R/*.R 'a b.csv' 2>&1", "`git add ...`"),
            (
                "git add -A && git commit -m \"Fix f(); rm x\n\nIt's #1 & more\"\ngit add .",
                "`git add ...` `git commit ...`",
            ),
            ("git push -u origin main", "`git push ...`"),
            ("quarto render rapport-été.qmd --to=html", "`quarto render ...`"),
        ] {
            assert_eq!(covered_by(script).as_deref(), Some(expected), "{script}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_script_that_is_read_has_the_words_that_the_shell_gives_it() {
        let pieces = [
            "a", "é", " ", " ", "'", "'", "\"", "\"", ";p ", "\np ", " && p ", "\\", "$x", "#",
            "&", "=", "\t",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut script = || {
            (0..random.usize(..9))
                .fold("p ".to_owned(), |text, _| text + pieces[random.usize(..pieces.len())])
        };
        let read =
            std::iter::repeat_with(&mut script).filter_map(|text| Some((commands(&text)?, text)));
        for (commands, text) in
            read.filter(|(all, _)| all.iter().all(|words| words[0] == "p")).take(300)
        {
            let script = format!("p() {{ printf '<%s>' p \"$@\"; echo; }}\n{text}");
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            let lines = commands.iter().map(|words| format!("<{}>\n", words.join("><")));
            assert_eq!(
                String::from_utf8_lossy(&output.stdout),
                lines.collect::<String>(),
                "{text}"
            );
        }
    }

    #[test]
    fn only_a_known_reader_of_the_project_only_reads() {
        let (_dir, space) = workspace(&[], &[]);
        let reads = |script| only_reads(script, &space, space.root());
        for script in ["git status && git diff --stat", "cat R/*.R | wc -l", "git log --oneline -5"]
        {
            assert!(reads(script), "{script}");
        }
        for script in [
            "git diff --outp=a.R",
            "cat a > b",
            "cat ../notes.txt",
            "cat ~/.ssh/key",
            "cat /c/Users/key",
            "cat .Renviron",
            "ls; rm a",
            "git add a",
        ] {
            assert!(!reads(script), "{script}");
        }
        assert!(!only_reads("ls", &space, &space.places.homes.r));
    }

    #[test]
    fn anything_that_could_do_more_has_no_prefix() {
        for script in [
            "git add x; rm -r data",
            "git add x\nrm -r data",
            "git add x & rm -r data",
            "git add x | sh",
            "git add $(rm -r data)",
            "git add \"`rm -r data`\"",
            "git add x > data.csv",
            "git add x 2>&1.csv",
            "git add \\'; rm -r data; \\'",
            "git add x # '\nrm -r data #'",
            "git add 'x",
            "git addition",
            "'git add' x",
            "git",
            "git -c core.pager=sh log",
            "GIT_DIR=x git add .",
            "cd .. && git add .",
            "git push --force",
            "git push origin +main",
            "git push origin :main",
            "git push https://other.test/repo",
            "git diff --output=.Rprofile",
            "git commit -F/etc/hosts",
            "quarto render ../other.qmd",
            "mkdir .*/x",
            "Rscript -e 1",
            "python x.py",
            "sh -c 'git add x'",
            " ",
        ] {
            assert_eq!(covered_by(script), None, "{script}");
        }
    }
}
