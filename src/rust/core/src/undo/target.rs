//! What one write may touch.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    /// The path alone.
    #[default]
    File,
    /// Also the files beside it that have its name and another ending, as a shapefile has.
    Stem,
    /// The files whose names start as its name does before a `%`, as the pages of a device do.
    Pages,
    /// Also all that is in it, if it is a folder.
    Tree,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub path: PathBuf,
    pub extent: Extent,
}

/// The sorted names in each folder that has been listed. A loop that writes many files in one folder
/// would otherwise list it for each of them.
#[derive(Default)]
pub(super) struct Listings(HashMap<PathBuf, Vec<OsString>>);

impl Target {
    pub fn file(path: PathBuf) -> Self {
        Self { path, extent: Extent::File }
    }

    /// The path, the folders that would have to be made for it, and what else there is in its extent.
    pub(super) fn paths(&self, listings: &mut Listings) -> Vec<PathBuf> {
        let missing = self.path.ancestors().skip(1).take_while(|dir| !dir.exists());
        let mut paths: Vec<PathBuf> = missing.chain([&*self.path]).map(Into::into).collect();
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let prefix = match self.extent {
            Extent::File => None,
            Extent::Stem => name.rsplit_once('.').map(|(stem, _)| format!("{stem}.")),
            Extent::Pages => name.split_once('%').map(|(start, _)| start.into()),
            Extent::Tree => {
                paths.extend(contents(&self.path));
                None
            }
        };
        if let (Some(prefix), Some(dir)) = (prefix, self.path.parent()) {
            let same_kind = |path: &PathBuf| {
                self.extent == Extent::Stem || path.extension() == self.path.extension()
            };
            paths.extend(listings.starting_with(dir, &prefix).filter(same_kind));
        }
        paths
    }
}

/// All that is in a folder, at any depth. No link is followed.
fn contents(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_dir = dir.symlink_metadata().is_ok_and(|meta| meta.is_dir());
    let walk = is_dir.then(|| ignore::WalkBuilder::new(dir).standard_filters(false).build());
    walk.into_iter().flatten().flatten().skip(1).map(ignore::DirEntry::into_path)
}

impl Listings {
    fn starting_with(&mut self, dir: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> {
        let names = self.0.entry(dir.into()).or_insert_with(|| {
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
            names.sort();
            names
        });
        let first = names.partition_point(|name| name.as_encoded_bytes() < prefix.as_bytes());
        let matches = |name: &&OsString| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        names[first..].iter().take_while(matches).map(move |name| dir.join(name))
    }
}
