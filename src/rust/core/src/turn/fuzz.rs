//! Typed answers, and the files that conversations and rows are kept in.

use std::{fs, sync::LazyLock};

use serde_json::json;

use super::{Conversation, answer, rows::cache::Cache};
use crate::{
    fuzz::{Fuzz, halves},
    govern::egress::Scanner,
};

impl Fuzz {
    /// A schema, and then a reply. An answer that is accepted is accepted again.
    pub fn answer(bytes: &[u8]) {
        let (schema, reply) = halves(bytes);
        let Ok(schema) = serde_json::from_str(&schema) else { return };
        if let Ok(value) = answer::read(&schema, &reply) {
            let again = answer::read(&schema, &value.to_string());
            // A value is tidied after it is looked up among the choices.
            assert!(again.is_ok() || schema.to_string().contains("enum"), "{again:?}");
        }
    }

    /// What is resumed can be saved and resumed again, with the same turns.
    pub fn saved(bytes: &[u8]) {
        static SCANNER: LazyLock<Scanner> = LazyLock::new(Scanner::default);
        let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        fs::write(&file, bytes).unwrap();
        let Ok(first) = Conversation::resume(&file, &SCANNER) else { return };
        // With no file there, saving does not wait for the disk.
        fs::remove_file(&file).unwrap();
        first.save(&file, &SCANNER).unwrap();
        assert_eq!(Conversation::resume(&file, &SCANNER).unwrap().turns(), first.turns());
    }

    /// Whatever else a cache's file holds, its whole rows are found.
    pub fn row_cache(bytes: &[u8]) {
        let (folder, job) = (tempfile::tempdir().unwrap(), json!("job"));
        let cache = Cache::open(folder.path(), &job).unwrap();
        cache.prepare().unwrap();
        cache.put("prompt", &json!(42)).unwrap();
        let path = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        fs::write(&path, [bytes, b"\n", &fs::read(&path).unwrap()].concat()).unwrap();
        match Cache::open(folder.path(), &job) {
            Ok(cache) => assert_eq!(cache.get("prompt"), Some(json!(42))),
            Err(error) => assert!(matches!(error, crate::Error::Format { .. })),
        }
    }
}
