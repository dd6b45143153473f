//! Reads the files that people keep secrets in. A file's name tells its format.

use std::path::Path;

use super::{
    names::{Class, parts},
    text::is_one_of,
    values::{looks_random, looks_secret},
};

/// These are looked for in the home folders, the project and the working directory. Any other file
/// is read when a tool or the model's code names it.
pub(super) const USUAL: [&str; 10] = [
    ".Renviron",
    ".Rprofile",
    ".env",
    ".env.local",
    "config.yml",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".git-credentials",
    ".aws/credentials",
];

/// Variables that give the path of such a file, each with the name that the file usually has.
pub(super) const NAMED_BY_VARIABLES: [(&str, &str); 5] = [
    ("R_ENVIRON_USER", ".Renviron"),
    ("R_ENVIRON", ".Renviron"),
    ("R_CONFIG_FILE", "config.yml"),
    ("PGPASSFILE", ".pgpass"),
    ("NETRC", ".netrc"),
];

/// A file that holds only secrets has few lines.
const MAX_BARE_LINES: usize = 20;

pub(super) enum Stored<'a> {
    /// An environment variable, which is secret if its name says so.
    Variable {
        name: &'a str,
        value: &'a str,
    },
    Secret {
        name: &'a str,
        value: String,
    },
}

fn secret<'a>(name: &'a str, value: &str) -> Stored<'a> {
    Stored::Secret { name, value: value.into() }
}

pub(super) fn read<'a>(path: &'a Path, text: &'a str) -> Vec<Stored<'a>> {
    let file = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let lower = file.to_lowercase();
    let (stem, extension) = file.trim_start_matches('.').rsplit_once('.').unwrap_or((file, ""));
    let has_extension = |list: &[&str]| is_one_of(extension.as_bytes(), list);
    if lower.contains("netrc") {
        return netrc(text);
    }
    if lower.contains("pgpass") {
        return pgpass(text);
    }
    if lower.contains("renviron")
        || lower.ends_with("credentials")
        || lower.split('.').skip(1).any(|part| part == "env")
    {
        let variables = text
            .lines()
            .map(|line| setting(line, &['=']))
            .map(|(name, value)| Stored::Variable { name, value });
        return variables.chain(settings(file, text)).collect();
    }

    let folder =
        path.parent().and_then(Path::file_name).and_then(|name| name.to_str()).unwrap_or_default();
    let in_secret_folder =
        is_one_of(folder.trim_start_matches('.').as_bytes(), &["secrets", "credentials"]);
    let class = Class::of(stem.as_bytes())
        .or(Class::of(extension.as_bytes()))
        .or(in_secret_folder.then_some(Class::Secret));
    let is_plain = has_extension(&["", "txt"]) || Class::of(extension.as_bytes()).is_some();
    let is_structured = has_extension(&["yml", "yaml", "json", "toml", "dcf"]);
    let names_settings = parts(stem.as_bytes())
        .iter()
        .any(|part| is_one_of(part, &["config", "settings", "connections"]));
    let is_short = text.lines().nth(MAX_BARE_LINES).is_none();
    let is_settings = has_extension(&["ini", "cfg", "cnf", "conf", "properties"])
        || (lower.starts_with('.') && (lower.ends_with("rc") || lower.ends_with("cfg")))
        || (names_settings && (is_structured || is_plain))
        || (class.is_some() && (is_structured || is_plain) && is_short);

    let mut found = if is_settings { settings(file, text) } else { Vec::new() };
    if let Some(class) = class.filter(|_| is_plain && is_short) {
        let is_bare = |line: &&str| {
            !line.starts_with('#')
                && !line.contains(": ")
                && !line.trim_end_matches('=').contains('=')
        };
        let lines = text.lines().map(|line| unquoted(line.trim())).filter(is_bare);
        found.extend(
            lines.filter(|line| class.accepts(line.as_bytes())).map(|line| secret(file, line)),
        );
    }
    found
}

fn netrc(text: &str) -> Vec<Stored<'_>> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let pairs = words.windows(2).filter(|pair| pair[0] == "password");
    pairs.map(|pair| secret("password", pair[1].trim_matches('"'))).collect()
}

/// Each password, both with and without the backslashes that the format needs.
fn pgpass(text: &str) -> Vec<Stored<'_>> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines
        .filter_map(|line| line.splitn(5, ':').nth(4))
        .flat_map(|written| [written.into(), written.replace("\\:", ":").replace("\\\\", "\\")])
        .map(|value| Stored::Secret { name: ".pgpass", value })
        .collect()
}

/// The values that look secret, whatever their names.
fn settings<'a>(file: &'a str, text: &'a str) -> Vec<Stored<'a>> {
    let mut found = Vec::new();
    for line in text.lines() {
        let (name, value) = setting(line, &['=', ':']);
        // The user is told the name, so it must not be a secret itself.
        let name = if name.is_empty() || looks_secret(name.as_bytes()) { file } else { name };
        if looks_secret(value.as_bytes()) {
            found.push(secret(name, value));
        } else {
            // A line may hold several values, as in JSON or in a list.
            let words = line.split(|char: char| char.is_whitespace() || "\"',;[]{}".contains(char));
            let random = words.filter(|word| {
                !word.trim_end_matches('=').contains('=') && looks_random(word.as_bytes())
            });
            found.extend(random.map(|word| secret(file, word)));
        }
    }
    found
}

/// The name and value of a line. A secret that is commented out is still a secret.
fn setting<'a>(line: &'a str, signs: &[char]) -> (&'a str, &'a str) {
    let line = line.trim().trim_start_matches(['#', '-', ' ']);
    let (name, value) =
        line.strip_prefix("export ").unwrap_or(line).split_once(signs).unwrap_or(("", line));
    (unquoted(name.trim()), unquoted(value.trim()))
}

/// A value without its quotes, or without the comment after it.
fn unquoted(value: &str) -> &str {
    match value.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            value[1..].rsplit_once(quote).map_or(&value[1..], |(inside, _)| inside)
        }
        _ => value.split(" #").next().unwrap_or(value).trim_end(),
    }
}

/// The base64 of each PEM private key in `text`, in pieces of 16 characters. Shorter runs would
/// also match the padding that all keys and certificates share.
pub(super) fn private_key_pieces(text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    for block in text.split("-----BEGIN ").skip(1) {
        let Some((_, rest)) =
            block.split_once("-----").filter(|(title, _)| title.contains("PRIVATE KEY"))
        else {
            continue;
        };
        let body = rest.split_once("-----END").map_or("", |(body, _)| body).replace("\\n", "\n");
        let lines = body.split(|char: char| !char.is_ascii_alphanumeric() && !"+/=".contains(char));
        pieces.extend(
            lines
                .flat_map(|line| line.as_bytes().chunks_exact(16))
                .filter(|piece| !piece.starts_with(b"AAAAAAAA"))
                .map(|piece| String::from_utf8_lossy(piece).into_owned()),
        );
    }
    pieces
}
