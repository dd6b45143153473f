//! The secret values that this process has come across. None is ever forgotten: unsetting a
//! variable does not make its value safe to send.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use super::{
    labels::is_stand_in,
    scanner::{Reach, Scanner},
    shapes::url_password,
};
use crate::{files::read_text, platform::Environment};

/// Looked for in the home folder, the project and the working directory.
const USUAL_FILES: [&str; 8] = [
    ".Renviron",
    ".env",
    ".env.local",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".git-credentials",
    ".aws/credentials",
];
const FILE_VARS: [&str; 4] = ["R_ENVIRON_USER", "R_ENVIRON", "PGPASSFILE", "NETRC"];
/// Anything shorter would turn up by chance.
const MIN_WHOLE: usize = 8;
const MAX_FILE_BYTES: u64 = 256 << 10;

/// A variable looks secret if the last part of its name ends in one of these,
const ENDINGS: [&str; 10] = [
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "SECRET",
    "TOKEN",
    "APIKEY",
    "CREDENTIALS",
    "CREDENTIAL",
    "PWD",
    "KEY_ID",
];
/// or is one of these.
const LAST_PARTS: [&str; 4] = ["KEY", "PASS", "PAT", "PW"];

#[derive(Default)]
pub(crate) struct Secrets {
    /// Each value, how it is recognised, and the name that it was found under.
    known: BTreeMap<String, (Reach, String)>,
    scanner: Option<Arc<Scanner>>,
    /// How often that has changed.
    generation: u64,
    environment: Option<Arc<Environment>>,
    files: HashMap<PathBuf, (u64, Option<SystemTime>)>,
}

impl Secrets {
    pub fn scanner(&mut self) -> Arc<Scanner> {
        let known =
            self.known.iter().map(|(value, (reach, name))| (value.as_str(), *reach, name.as_str()));
        self.scanner.get_or_insert_with(|| Arc::new(Scanner::new(known))).clone()
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn refresh(&mut self, environment: &Arc<Environment>, folders: &[PathBuf]) {
        if self.environment.as_ref() != Some(environment) {
            for (name, value) in &environment.vars {
                self.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
            }
            self.environment = Some(environment.clone());
        }
        for path in folders.iter().flat_map(|folder| USUAL_FILES.map(|name| folder.join(name))) {
            self.learn_file(&path);
        }
        for name in FILE_VARS {
            if let Some(path) = environment.get(name) {
                self.learn_from(Path::new(path), name);
            }
        }
    }

    /// Reads a file of secrets, or the private keys in any other small file. A part of a file can
    /// lack what would mark it as secret, such as a key's first line.
    pub fn learn_file(&mut self, path: &Path) {
        self.learn_from(path, &path.file_name().unwrap_or_default().to_string_lossy());
    }

    fn learn_from(&mut self, path: &Path, format: &str) {
        let Some(meta) =
            fs::metadata(path).ok().filter(|meta| meta.is_file() && meta.len() <= MAX_FILE_BYTES)
        else {
            return;
        };
        let version = (meta.len(), meta.modified().ok());
        if self.files.insert(path.into(), version) == Some(version) {
            return;
        }
        let Ok(text) = read_text(path) else { return };
        let format = format.to_lowercase();
        if format.contains("netrc") {
            let words: Vec<&str> = text.split_whitespace().collect();
            words
                .windows(2)
                .filter(|pair| pair[0] == "password")
                .for_each(|pair| self.learn("password", pair[1].trim_matches('"')));
        } else if format.contains("pgpass") {
            let passwords = text
                .lines()
                .filter(|line| !line.starts_with('#'))
                .filter_map(|line| line.splitn(5, ':').nth(4));
            passwords.for_each(|password| {
                self.learn_variants(
                    ".pgpass",
                    password,
                    &password.replace("\\:", ":").replace("\\\\", "\\"),
                )
            });
        } else if format.contains("environ")
            || format.ends_with("credentials")
            || format.split('.').skip(1).any(|part| part == "env")
        {
            text.lines().for_each(|line| self.learn_line(line));
        }
        self.learn_key_blocks(&text);
    }

    fn learn_line(&mut self, line: &str) {
        // A secret that is commented out is still a secret.
        let line = line.trim().trim_start_matches(['#', ' ']);
        let (name, value) =
            line.strip_prefix("export ").unwrap_or(line).split_once('=').unwrap_or(("", line));
        let value = value.trim();
        let value = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                value[1..].rsplit_once(quote).map_or(&value[1..], |(inside, _)| inside)
            }
            _ => value.split(" #").next().unwrap_or(value).trim_end(),
        };
        self.learn_variable(name.trim(), value);
    }

    fn learn_variable(&mut self, name: &str, value: &str) {
        let password = value.find("://").and_then(|at| url_password(value.as_bytes(), at));
        if let Some(found) = password {
            self.learn(name, &value[found.secret]);
        }
        if name == "DATABASE_URL"
            || name.ends_with("WEBHOOK_URL")
            || name.ends_with("CONNECTION_STRING")
        {
            self.insert(name, value, Reach::Whole);
        } else if is_secret_name(name) {
            self.learn(name, value);
        }
    }

    /// Learns a value that is known to be secret.
    pub fn learn(&mut self, name: &str, value: &str) {
        // As R prints it, too.
        self.learn_variants(name, value, &value.replace('\\', "\\\\").replace('"', "\\\""));
    }

    /// The same for a value that the user has named as secret, even if it is an ordinary word.
    pub fn learn_named(&mut self, name: &str, value: &str) {
        self.learn(name, value);
        if let Some((reach @ Reach::Labelled, _)) =
            self.known.get_mut(value).filter(|_| value.len() >= MIN_WHOLE)
        {
            (*reach, self.scanner) = (Reach::Whole, None);
            self.generation += 1;
        }
    }

    fn learn_variants(&mut self, name: &str, value: &str, variant: &str) {
        let value = value.trim();
        if value.contains("PRIVATE KEY-----") {
            return self.learn_key_blocks(value);
        }
        let place = value.contains("://")
            || (value.starts_with(['/', '~'])
                && (value.contains('.') || Path::new(value).exists()));
        let reach = if place {
            Reach::Whole
        } else if is_common_word(value) {
            Reach::Labelled
        } else {
            Reach::Runs
        };
        self.insert(name, value, reach);
        self.insert(name, variant.trim(), reach);
    }

    fn learn_key_blocks(&mut self, text: &str) {
        for block in text.split("-----BEGIN ").skip(1) {
            let Some((_, body)) =
                block.split_once("-----").filter(|(title, _)| title.contains("PRIVATE KEY"))
            else {
                continue;
            };
            let body =
                body.split_once("-----END").map_or("", |(body, _)| body).replace("\\n", "\n");
            let lines =
                body.split(|char: char| !char.is_ascii_alphanumeric() && !"+/=".contains(char));
            // Runs would also match the padding that all keys and certificates share.
            for piece in lines
                .flat_map(|line| line.as_bytes().chunks(16))
                .filter(|piece| piece.len() == 16 && !piece.starts_with(b"AAAAAAAA"))
            {
                self.insert("a private key", &String::from_utf8_lossy(piece), Reach::Whole);
            }
        }
    }

    fn insert(&mut self, name: &str, value: &str, reach: Reach) {
        if !is_stand_in(value.as_bytes())
            && !self.known.contains_key(value)
            && (reach != Reach::Whole || value.len() >= MIN_WHOLE)
        {
            self.known.insert(value.into(), (reach, name.into()));
            self.scanner = None;
            self.generation += 1;
        }
    }
}

pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase().replace(['.', '-'], "_");
    let name = name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '_');
    let parts: Vec<&str> = name.split('_').collect();
    let last = parts[parts.len() - 1];
    let about = [
        "FILE", "PATH", "DIR", "URL", "URI", "NAME", "ID", "ARN", "TYPE", "ENV", "HOST", "PASSENV",
    ]
    .contains(&last);
    // As in `GITHUB_PAT_GITHUB_COM` and `DB_PASSWORD_PROD`.
    let inside = !about
        && (parts.iter().any(|part| ["PASSWORD", "SECRET", "PAT", "TOKEN"].contains(part))
            || name.contains("API_KEY"));
    !matches!(name, "PWD" | "OLDPWD")
        && !name.contains("PUBLIC")
        && (inside || LAST_PARTS.contains(&last) || ENDINGS.iter().any(|end| name.ends_with(end)))
}

/// Whether a value could well turn up in ordinary text: it is very short, a small number, or a
/// short word that can be said aloud.
fn is_common_word(value: &str) -> bool {
    let bytes = value.as_bytes();
    let letters = bytes
        .iter()
        .enumerate()
        .all(|(at, byte)| byte.is_ascii_lowercase() || (at == 0 && byte.is_ascii_uppercase()));
    let sayable = !bytes
        .windows(5)
        .any(|run| run.iter().all(|byte| !b"aeiouy".contains(&byte.to_ascii_lowercase())));
    bytes.len() < 6
        || (bytes.len() < 8 && bytes.iter().all(u8::is_ascii_digit))
        || (letters && sayable && bytes.len() <= 10)
}
