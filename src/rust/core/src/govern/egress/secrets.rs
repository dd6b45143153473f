//! The secret values that this process has come across.
//!
//! A value that the user stored as a secret is never forgotten: unsetting a variable does not make
//! its value safe to send. A value that hal only saw, in a text or an object, may be a false alarm.
//! So it is matched more narrowly, and it can be dropped when there are too many.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use super::{
    known::Reach,
    names::{Class, is_secret_name},
    scanner::{Finding, Scanner, WINDOW},
    secret_files::{self, Stored},
    shapes::url_password,
    text::floor_boundary,
    values::{could_be_code_or_prose, is_common_word, is_placeholder, looks_random, looks_secret},
};
use crate::{files::read_text, platform::Environment};

/// A part of a path or a URL that is any shorter would turn up by chance.
const MIN_WHOLE: usize = 8;
const MAX_FILE_BYTES: u64 = 256 << 10;
/// Of a longer value, only this much is learned.
const MAX_VALUE_BYTES: usize = 4 << 10;
/// The room for the values of each origin. Stored values that do not fit count as seen.
const MAX_STORED_BYTES: usize = 128 << 10;
pub(super) const MAX_SEEN_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Stored,
    Seen,
}

struct Learned {
    value: String,
    reach: Reach,
    /// The name that it was found under.
    name: String,
}

/// Values in the order in which they were learned.
#[derive(Default)]
struct Pool {
    values: Vec<Learned>,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct Secrets {
    stored: Pool,
    seen: Pool,
    scanner: Option<Arc<Scanner>>,
    /// How often a value has been learned.
    generation: u64,
    /// The environment that was last read.
    environment: Option<Arc<Environment>>,
    /// The size and time of each file when it was last read.
    files: HashMap<PathBuf, (u64, Option<SystemTime>)>,
    /// Each value, with its name if that matters, and the widest reach that it has been given.
    reaches: HashMap<(String, Option<String>), (Reach, Origin)>,
}

impl Secrets {
    pub fn scanner(&mut self) -> Arc<Scanner> {
        let build = || {
            let mut scanner = Scanner::default();
            for Learned { value, reach, name } in self.stored.values.iter().chain(&self.seen.values)
            {
                scanner.know(value, *reach, name);
            }
            Arc::new(scanner)
        };
        self.scanner.get_or_insert_with(build).clone()
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Learns what the environment, and the usual files in `folders`, hold now.
    pub fn refresh(&mut self, environment: &Arc<Environment>, folders: &[PathBuf]) {
        if self.environment.as_ref() != Some(environment) {
            for (name, value) in &environment.vars {
                self.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
            }
            self.environment = Some(environment.clone());
        }
        for path in
            folders.iter().flat_map(|folder| secret_files::USUAL.map(|name| folder.join(name)))
        {
            self.learn_file(&path);
        }
        // This is where Windows has what is `~/.pgpass` elsewhere.
        if let Some(folder) = environment.get("APPDATA") {
            self.learn_file(&Path::new(folder).join("postgresql/pgpass.conf"));
        }
        for (variable, usual_name) in secret_files::NAMED_BY_VARIABLES {
            if let Some(path) = environment.get(variable) {
                self.learn_file_as(Path::new(path), Path::new(usual_name));
            }
        }
    }

    /// Learns the secrets of a small file. A part of it, shown later, can lack what marks it as
    /// secret, such as a key's first line or a table's header.
    pub fn learn_file(&mut self, path: &Path) {
        self.learn_file_as(path, path);
    }

    /// The same, with the file's format told by the name `like`.
    fn learn_file_as(&mut self, path: &Path, like: &Path) {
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
        for stored in secret_files::read(like, &text) {
            match stored {
                Stored::Variable { name, value } => self.learn_variable(name, value),
                Stored::Secret { name, value } => self.learn(name, &value),
            }
        }
        self.learn_key_blocks(&text, Origin::Stored);
        self.learn_text(&text);
    }

    fn learn_variable(&mut self, name: &str, value: &str) {
        if let Some(password) = value.find("://").and_then(|at| url_password(value.as_bytes(), at))
        {
            self.learn(name, &value[password]);
        }
        let is_secret_address = name == "DATABASE_URL"
            || name.ends_with("WEBHOOK_URL")
            || name.ends_with("CONNECTION_STRING");
        let is_accepted = || {
            Class::of(name.as_bytes())
                .is_some_and(|class| class == Class::MaybeKey && class.accepts(value.as_bytes()))
        };
        if is_secret_address {
            self.insert(name, value, Reach::Whole, Origin::Stored);
        } else if is_secret_name(name) || is_accepted() {
            self.learn(name, value);
        }
    }

    /// Learns a value that is known to be secret.
    pub fn learn(&mut self, name: &str, value: &str) {
        let value = value.trim();
        let is_location = value.contains("://")
            || (value.starts_with(['/', '~'])
                && (value.contains('.') || Path::new(value).exists()));
        let reach = if is_location {
            Reach::Whole
        } else if is_common_word(value.as_bytes()) {
            Reach::Labelled
        } else {
            Reach::Runs
        };
        self.insert_as_printed(name, value, reach, Origin::Stored);
    }

    /// Learns a value that the user gave as a secret. Even an ordinary word is then redacted.
    pub fn learn_named(&mut self, name: &str, value: &str) {
        if is_common_word(value.trim().as_bytes()) {
            self.insert_as_printed(name, value.trim(), Reach::Word, Origin::Stored);
        } else {
            self.learn(name, value);
        }
    }

    /// Learns those `values` of a field that its name makes secret. With `any_name`, it also learns
    /// those that look like secrets.
    pub fn learn_field(&mut self, name: &str, values: &[String], any_name: bool) {
        let class = Class::of(name.as_bytes());
        let class = if values.len() > 1 { class.and_then(Class::for_column) } else { class };
        for value in values.iter().map(|value| value.trim()) {
            let bytes = value.as_bytes();
            if class.is_some_and(|class| class.accepts(bytes)) || (any_name && looks_secret(bytes))
            {
                self.insert_as_printed(name, value, reach_of_seen(bytes), Origin::Seen);
            } else if class.is_some() {
                self.learn_key_blocks(value, Origin::Seen);
            }
        }
    }

    /// Learns whatever the scanner finds in a text.
    pub fn learn_text(&mut self, text: &str) {
        let findings = self.scanner().find(text, "");
        self.learn_findings(text, &findings);
    }

    /// Learns what was found in `text`, and says whether any of it was new.
    pub fn learn_findings(&mut self, text: &str, findings: &[Finding]) -> bool {
        let before = self.generation;
        // One long text must not push out all else, or take long to learn.
        let mut room = MAX_SEEN_BYTES / 4;
        for found in findings.iter().filter(|found| !found.is_known) {
            let value = &text[found.secret.clone()];
            let name = text.get(found.name.clone()).filter(|name| {
                name.len() <= 40 && !name.is_empty() && !looks_random(name.as_bytes())
            });
            let reach =
                if could_be_code_or_prose(value.as_bytes()) && !looks_random(value.as_bytes()) {
                    Reach::Labelled
                } else {
                    reach_of_seen(value.as_bytes())
                };
            self.insert_as_printed(name.unwrap_or(&found.kind), value, reach, Origin::Seen);
            room = room.saturating_sub(value.len().min(MAX_VALUE_BYTES));
            if room == 0 {
                break;
            }
        }
        self.generation > before
    }

    /// Adds a value as it is, and with the backslashes that R prints it with.
    fn insert_as_printed(&mut self, name: &str, value: &str, reach: Reach, origin: Origin) {
        if value.contains("PRIVATE KEY-----") {
            return self.learn_key_blocks(value, origin);
        }
        self.insert(name, value, reach, origin);
        if value.contains(['\\', '"']) {
            self.insert(name, &value.replace('\\', "\\\\").replace('"', "\\\""), reach, origin);
        }
    }

    fn learn_key_blocks(&mut self, text: &str, origin: Origin) {
        for piece in secret_files::private_key_pieces(text) {
            self.insert("a private key", &piece, Reach::Whole, origin);
        }
    }

    fn insert(&mut self, name: &str, value: &str, reach: Reach, origin: Origin) {
        let value = &value[..floor_boundary(value, MAX_VALUE_BYTES)];
        let least = if reach == Reach::Whole { MIN_WHOLE } else { WINDOW };
        if value.len() < least || is_placeholder(value.as_bytes()) {
            return;
        }
        let origin = if self.stored.bytes < MAX_STORED_BYTES { origin } else { Origin::Seen };
        let learned = Learned { value: value.into(), reach, name: name.into() };
        let is_covered = |&(known, kept_as): &(Reach, Origin)| {
            known >= reach && (kept_as == Origin::Stored || origin == Origin::Seen)
        };
        if self.reaches.get(&learned.key()).is_some_and(is_covered) {
            return;
        }
        self.reaches.insert(learned.key(), (reach, origin));
        self.generation += 1;
        if let Some(scanner) = &mut self.scanner {
            Arc::make_mut(scanner).know(value, reach, name);
        }
        let pool = if origin == Origin::Stored { &mut self.stored } else { &mut self.seen };
        pool.bytes += value.len();
        pool.values.push(learned);
        if self.seen.bytes > MAX_SEEN_BYTES {
            self.make_room();
        }
    }

    /// Drops a quarter of what was seen. A flood of values comes under one name, such as a
    /// column's, so the oldest values of the names that have the most go first.
    fn make_room(&mut self) {
        let mut counts: HashMap<String, usize> = HashMap::new();
        let mut ranked = Vec::new();
        // Each value's rank is how many newer ones have its name.
        for (age, learned) in std::mem::take(&mut self.seen.values).into_iter().rev().enumerate() {
            let newer = counts.entry(learned.name.clone()).or_default();
            ranked.push((*newer, age, learned));
            *newer += 1;
        }
        ranked.sort_by_key(|(rank, age, _)| (*rank, *age));
        while self.seen.bytes > MAX_SEEN_BYTES / 4 * 3 {
            let Some((.., dropped)) = ranked.pop() else { break };
            self.seen.bytes -= dropped.value.len();
            if self.reaches.get(&dropped.key()).is_some_and(|(_, origin)| *origin == Origin::Seen) {
                self.reaches.remove(&dropped.key());
            }
        }
        ranked.sort_by_key(|(_, age, _)| std::cmp::Reverse(*age));
        self.seen.values = ranked.into_iter().map(|(.., learned)| learned).collect();
        self.scanner = None;
    }
}

impl Learned {
    /// An ordinary word is learned once for each name, and any other value only once.
    fn key(&self) -> (String, Option<String>) {
        (self.value.clone(), (self.reach == Reach::Labelled).then(|| self.name.clone()))
    }
}

/// Parts of a value that is not random may be ordinary text, so only all of it counts.
fn reach_of_seen(value: &[u8]) -> Reach {
    if looks_random(value) {
        Reach::Runs
    } else if is_common_word(value) {
        Reach::Labelled
    } else {
        Reach::Word
    }
}
