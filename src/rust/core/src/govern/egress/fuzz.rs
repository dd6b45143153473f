//! The scanner, and the files that it learns secrets from.

use std::{fs, sync::Arc};

use super::{Scanner, Secrets};
use crate::fuzz::{Fuzz, halves};

const SECRET: &str = "vK3x9Qm2Lr8Tz5Wb7";

thread_local! {
    static KNOWING: Arc<Scanner> = {
        let mut secrets = Secrets::default();
        secrets.learn("DB_PASSWORD", SECRET);
        secrets.learn("PGPASSWORD", "summer");
        secrets.learn("TOKEN", "\u{e9}t\u{e9}-\u{1f511}-9x7q2");
        secrets.scanner()
    };
}

impl Fuzz {
    /// A known value is masked between any two texts, and no cut of them lets a part of it out.
    pub fn scanner(bytes: &[u8]) {
        let (before, after) = halves(bytes);
        let (scanner, text) = (KNOWING.with(Arc::clone), format!("{before}{SECRET}{after}"));
        let findings = scanner.find(&text, &before);
        assert!(findings.is_sorted_by(|one, next| one.secret.start <= next.secret.start));
        assert!(!scanner.mask(&text).contains(&SECRET[2..14]));
        assert!(scanner.head(&text, before.len() + 8).len() <= before.len());
        assert!(scanner.tail(&text, after.len() + 8).len() <= after.len());
    }

    /// The first line chooses the kind of file. A secret after any other lines is still learned.
    pub fn secret_files(bytes: &[u8]) {
        let (kind, text) = halves(bytes);
        let files =
            [(".Renviron", "DB_PASSWORD="), (".netrc", "password "), (".pgpass", "h:1:d:u:")];
        let (name, label) = files[kind.len() % files.len()];
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        fs::write(&path, format!("{text}\n{label}{SECRET}\n")).unwrap();
        let mut secrets = Secrets::default();
        secrets.learn_file(&path);
        secrets.scanner().mask(&text);
        assert!(!secrets.scanner().mask(SECRET).contains(SECRET));
    }
}
