//! Texts with their vectors, searched by exact cosine.
//!
//! A store's file is a header and then a line of JSON for each text. Adding appends, so its cost
//! does not grow with the store; a later line replaces an earlier one of the same id. Deleting
//! writes the file anew, so that the text is really gone.

use std::{
    collections::BTreeMap,
    fs::{self, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{
    Error,
    files::{real_path, write},
};

const FORMAT: &str = "hal-vectors";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub namespace: String,
    pub id: String,
    pub text: String,
    /// As JSON.
    pub metadata: String,
    #[serde(serialize_with = "encode", deserialize_with = "decode")]
    pub vector: Vec<f32>,
}

#[derive(Default)]
pub struct Store {
    path: Option<PathBuf>,
    /// By namespace, then by id.
    entries: BTreeMap<String, BTreeMap<String, Entry>>,
    /// The file as it was last seen. Another process may write it too.
    stamp: Option<(u64, SystemTime)>,
    /// How many entries the file has, replaced ones included. `None` if it can't be appended to.
    lines: Option<usize>,
}

impl Store {
    /// A store in memory, or in the file at this absolute path.
    pub fn new(path: Option<&Path>) -> Self {
        Self { path: path.map(real_path), ..Self::default() }
    }

    pub fn count(&mut self, namespace: &str) -> Result<usize, Error> {
        self.refresh()?;
        Ok(self.entries.get(namespace).map_or(0, BTreeMap::len))
    }

    /// Adds or replaces entries of one namespace and dimension, which may then hold up to `most`.
    pub fn add(&mut self, added: Vec<Entry>, most: usize) -> Result<(), Error> {
        let Some(first) = added.first() else { return Ok(()) };
        self.check_dimension(&first.namespace, first.vector.len())?;
        let held = self.entries.entry(first.namespace.clone()).or_default();
        let new: std::collections::HashSet<_> =
            added.iter().map(|entry| &entry.id).filter(|id| !held.contains_key(*id)).collect();
        if held.len() + new.len() > most {
            return Err(Error::Limit {
                what: "The number of texts in the store",
                limit: "`options(hal.max_rows)`",
            });
        }
        let appended = self.path.as_ref().map(|_| lines(added.iter())).transpose()?;
        let total = self.lines.map(|lines| lines + added.len());
        held.extend(added.into_iter().map(|entry| (entry.id.clone(), entry)));
        let live: usize = self.entries.values().map(BTreeMap::len).sum();
        match (appended, total) {
            (Some(appended), Some(total)) if total <= 2 * live => self.save(total, |path| {
                OpenOptions::new().append(true).open(path)?.write_all(&appended)
            }),
            _ => self.rewrite(),
        }
    }

    /// Deletes the entries with these ids, and returns how many there were.
    pub fn delete(&mut self, namespace: &str, ids: &[String]) -> Result<usize, Error> {
        self.refresh()?;
        let Some(held) = self.entries.get_mut(namespace) else { return Ok(0) };
        let count = ids.iter().filter_map(|id| held.remove(id)).count();
        if count > 0 {
            self.rewrite()?;
        }
        Ok(count)
    }

    /// The `count` nearest entries with their scores, best first and then by id.
    pub fn search(
        &mut self,
        namespace: &str,
        query: &[f32],
        count: usize,
    ) -> Result<Vec<(f64, &Entry)>, Error> {
        self.check_dimension(namespace, query.len())?;
        let held = self.entries.get(namespace).into_iter().flat_map(BTreeMap::values);
        let mut scored: Vec<_> = held.map(|entry| (cosine(query, &entry.vector), entry)).collect();
        scored.sort_by(|first, second| second.0.total_cmp(&first.0));
        scored.truncate(count);
        Ok(scored)
    }

    fn check_dimension(&mut self, namespace: &str, given: usize) -> Result<(), Error> {
        self.refresh()?;
        match self.entries.get(namespace).and_then(|held| held.values().next()) {
            Some(entry) if entry.vector.len() != given => Err(Error::Setting(format!(
                "The store \"{namespace}\" has vectors of {} dimensions, and this embedding has {given}. Use the same embedding, or another namespace.",
                entry.vector.len()
            ))),
            _ => Ok(()),
        }
    }

    fn refresh(&mut self) -> Result<(), Error> {
        let Some(path) = self.path.clone() else { return Ok(()) };
        let stamp = stamp(&path);
        if stamp == self.stamp {
            return Ok(());
        }
        let bytes =
            if stamp.is_some() { fs::read(&path).map_err(Error::file(&path))? } else { Vec::new() };
        let fault =
            |what: &str| Error::Setting(format!("{} {what}. Give another `path`.", path.display()));
        let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
        if let Some(line) = lines.next() {
            match serde_json::from_slice::<Header>(line)
                .ok()
                .filter(|header| header.format == FORMAT)
            {
                None => return Err(fault("is not a vector store")),
                Some(Header { version: VERSION, .. }) => {}
                Some(_) => return Err(fault("is a vector store of a newer version of hal")),
            }
        }
        let mut fresh = Self { path: Some(path.clone()), stamp, ..Self::default() };
        let mut count = 0;
        for line in lines {
            let entry: Entry = match serde_json::from_slice(line) {
                Ok(entry) => entry,
                // A write that was cut short.
                Err(_) if !line.ends_with(b"\n") => break,
                Err(_) => return Err(fault(&format!("is damaged at line {}", count + 2))),
            };
            fresh
                .entries
                .entry(entry.namespace.clone())
                .or_default()
                .insert(entry.id.clone(), entry);
            count += 1;
        }
        fresh.lines = bytes.ends_with(b"\n").then_some(count);
        *self = fresh;
        Ok(())
    }

    fn rewrite(&mut self) -> Result<(), Error> {
        if self.path.is_none() {
            return Ok(());
        }
        let all = || self.entries.values().flat_map(BTreeMap::values);
        let header = lines([Header { format: FORMAT.into(), version: VERSION }].iter())?;
        let (count, body) = (all().count(), lines(all())?);
        self.save(count, |path| write::replace(path, &mut io::Read::chain(&header[..], &body[..])))
    }

    /// After a failure the store is read from its file again.
    fn save(
        &mut self,
        lines: usize,
        write: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<(), Error> {
        let Some(path) = self.path.clone() else { return Ok(()) };
        if let Err(error) = write(&path) {
            *self = Self::new(Some(&path));
            return Err(Error::file(path)(error));
        }
        (self.stamp, self.lines) = (stamp(&path), Some(lines));
        Ok(())
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let meta = fs::metadata(path).ok()?;
    Some((meta.len(), meta.modified().ok()?))
}

fn lines(items: impl Iterator<Item = impl Serialize>) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    for item in items {
        serde_json::to_writer(&mut bytes, &item)
            .map_err(|error| Error::Internal(error.to_string()))?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

fn cosine(first: &[f32], second: &[f32]) -> f64 {
    let (mut product, mut firsts, mut seconds) = (0.0, 0.0, 0.0);
    for (a, b) in first.iter().zip(second) {
        let (a, b) = (f64::from(*a), f64::from(*b));
        (product, firsts, seconds) = (product + a * b, firsts + a * a, seconds + b * b);
    }
    if product == 0.0 { 0.0 } else { product / (firsts * seconds).sqrt() }
}

fn encode<S: Serializer>(vector: &[f32], serializer: S) -> Result<S::Ok, S::Error> {
    let bytes: Vec<u8> = vector.iter().flat_map(|value| value.to_le_bytes()).collect();
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn decode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
    let bytes =
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
    Ok(bytes.as_chunks().0.iter().map(|chunk| f32::from_le_bytes(*chunk)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(id: &str, vector: &[f32]) -> Entry {
        let (namespace, text) = ("n".into(), format!("text of {id}"));
        Entry { namespace, id: id.into(), text, metadata: "null".into(), vector: vector.into() }
    }

    fn nearest(store: &mut Store) -> Vec<(f64, String)> {
        let found = store.search("n", &[3.0, 4.0], 9).unwrap();
        found.into_iter().map(|(score, entry)| (score, entry.id.clone())).collect()
    }

    #[test]
    fn two_stores_on_one_file_agree_after_any_changes() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("v");
        let (mut memory, mut rng) = (Store::default(), fastrand::Rng::with_seed(2));
        let mut file = Store::new(Some(&path));
        for _ in 0..200 {
            let (id, vector, deletes) =
                (rng.u8(..8).to_string(), [rng.f32(), rng.f32()], rng.u8(..4) == 0);
            for store in [&mut memory, &mut file] {
                if deletes {
                    store.delete("n", std::slice::from_ref(&id)).unwrap();
                } else {
                    store.add(vec![entry(&id, &vector)], 8).unwrap();
                }
            }
            assert_eq!(nearest(&mut Store::new(Some(&path))), nearest(&mut memory));
        }
        assert!(fs::read_to_string(&path).unwrap().lines().count() <= 17);
    }

    #[test]
    fn a_write_that_was_cut_short_loses_only_itself() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Store::new(Some(file.path())).add(vec![entry("a", &[1.0, 0.0])], 9).unwrap();
        OpenOptions::new().append(true).open(file.path()).unwrap().write_all(b"{\"name").unwrap();
        Store::new(Some(file.path())).add(vec![entry("b", &[0.0, 1.0])], 9).unwrap();
        assert_eq!(
            nearest(&mut Store::new(Some(file.path()))),
            [(0.8, "b".into()), (0.6, "a".into())]
        );
    }

    #[test]
    fn a_store_of_format_version_1_still_opens() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = [
            r#"{"format":"hal-vectors","version":1}"#,
            r#"{"namespace":"n","id":"a","text":"t","metadata":"null","vector":"AACAPwAAAAA="}"#,
        ];
        fs::write(&file, lines.join("\n") + "\n").unwrap();
        assert_eq!(nearest(&mut Store::new(Some(file.path()))), [(0.6, "a".into())]);
    }

    #[test]
    fn another_kind_of_file_is_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in ["a,b\n1,2\n", "{\"format\":\"hal-vectors\",\"version\":2}\n"] {
            fs::write(&file, text).unwrap();
            assert!(Store::new(Some(file.path())).add(vec![entry("a", &[1.0])], 9).is_err());
            assert_eq!(fs::read_to_string(&file).unwrap(), text);
        }
    }
}
