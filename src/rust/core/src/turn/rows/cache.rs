//! Finished rows, kept in a folder as they come.
//!
//! Each run appends to a JSON Lines file of its own, so workers can share a folder without a lock
//! and a killed process loses at most the line that it was writing. A file's name starts with the
//! hash of all but the prompts, so a run reads only what could be its own.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{Error, platform::lock};

const VERSION: u64 = 1;

pub(crate) struct Cache {
    folder: PathBuf,
    job: String,
    known: HashMap<u128, Box<RawValue>>,
    file: Mutex<Option<File>>,
}

#[derive(Deserialize)]
struct Line {
    version: u64,
    prompt: Option<String>,
    answer: Option<Box<RawValue>>,
}

fn hash(text: &str) -> u128 {
    digest(&SHA256, text.as_bytes())
        .as_ref()
        .first_chunk()
        .map_or(0, |start| u128::from_be_bytes(*start))
}

impl Cache {
    /// `job` is all that an answer depends on, other than its prompt.
    pub fn open(folder: &Path, job: &Value) -> Result<Self, Error> {
        let (job, mut known) = (format!("{:032x}-", hash(&job.to_string())), HashMap::new());
        fs::create_dir_all(folder).map_err(Error::file(folder))?;
        for entry in fs::read_dir(folder).map_err(Error::file(folder))?.flatten() {
            if !entry.file_name().to_string_lossy().starts_with(&job) {
                continue;
            }
            let path = entry.path();
            for line in BufReader::new(File::open(&path).map_err(Error::file(&path))?).split(b'\n')
            {
                let line = line.map_err(Error::file(&path))?;
                let Ok(Line { version, prompt, answer }) = serde_json::from_slice(&line) else {
                    continue;
                };
                if version > VERSION {
                    return Err(Error::Format { path, version });
                }
                let key = prompt.and_then(|hex| u128::from_str_radix(&hex, 16).ok());
                known.extend(key.map(|key| (key, answer.unwrap_or_default())));
            }
        }
        Ok(Self { folder: folder.into(), job, known, file: Mutex::default() })
    }

    pub fn get(&self, prompt: &str) -> Option<Value> {
        serde_json::from_str(self.known.get(&hash(prompt))?.get()).ok()
    }

    /// Makes this run's file, so that a folder that can't be written costs no request.
    pub fn prepare(&self) -> Result<(), Error> {
        let mut file = lock(&self.file);
        if file.is_none() {
            let mut builder = tempfile::Builder::new();
            builder.prefix(&self.job).suffix(".jsonl").disable_cleanup(true);
            let made = builder.make_in(&self.folder, |path| File::create_new(path));
            *file = Some(made.map_err(Error::file(&self.folder))?.into_file());
        }
        Ok(())
    }

    pub fn put(&self, prompt: &str, answer: &Value) -> Result<(), Error> {
        let line = json!({"version": VERSION, "prompt": format!("{:032x}", hash(prompt)), "answer": answer});
        let written =
            lock(&self.file).as_mut().map(|file| file.write_all(format!("{line}\n").as_bytes()));
        written.unwrap_or(Ok(())).map_err(Error::file(&self.folder))
    }
}
