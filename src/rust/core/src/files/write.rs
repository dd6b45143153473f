//! Writes files so that a failure part-way loses nothing.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Seek},
    path::Path,
};

use tempfile::NamedTempFile;

use super::{InUse, real_path, with_reader};
use crate::{
    Error,
    platform::files::{take_owner, use_usual_mode},
};

/// Gives the file at `path`, which is no link, new contents. It keeps its mode, owner and other
/// names, and after an error it has its old contents. The file must not be in use.
pub(crate) fn replace(path: &Path, contents: &mut dyn Read) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let old = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        other => Some(other?),
    };
    fs::create_dir_all(dir)?;
    let mut draft = sibling(dir, old.is_none())?;
    io::copy(contents, &mut draft)?;
    if let Some(old) = old {
        draft.as_file().sync_data()?;
        if !take_owner(draft.as_file(), &old) {
            return overwrite(path, dir, draft.as_file_mut());
        }
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(path)?;
    Ok(())
}

/// Like [`replace`], but fails if the file is in use.
pub(crate) fn replace_if_closed(path: &Path, mut contents: &[u8]) -> io::Result<()> {
    if path.exists() && with_reader(|reader| InUse::quick().contains(reader, path)) {
        let cause = "it is open in R or another program, so close it first";
        return Err(io::Error::new(io::ErrorKind::ResourceBusy, cause));
    }
    replace(path, &mut contents)
}

/// Like [`replace_if_closed`], for a path as the user gave it, which may be relative or a link.
pub fn replace_text(path: &Path, text: &str) -> Result<(), Error> {
    let full = std::path::absolute(path).map_err(Error::file(path))?;
    replace_if_closed(&real_path(&full), text.as_bytes()).map_err(Error::file(path))
}

/// A temporary file in `dir`. For a `new` file it gets the usual mode. Otherwise only the user can
/// read it until it is given the old file's mode.
fn sibling(dir: &Path, new: bool) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    if new {
        use_usual_mode(&mut builder);
    }
    builder.prefix(".hal-").tempfile_in(dir)
}

/// Writes in place, with a copy of the old contents beside the file until that has worked.
fn overwrite(path: &Path, dir: &Path, new: &mut File) -> io::Result<()> {
    let mut file = OpenOptions::new().read(true).write(true).open(path)?;
    let mut backup = sibling(dir, false)?;
    io::copy(&mut file, &mut backup)?;
    backup.as_file().sync_data()?;
    let mut fill = |source: &mut File| {
        source.rewind()?;
        file.rewind()?;
        let length = io::copy(source, &mut file)?;
        file.set_len(length)?;
        file.sync_data()
    };
    let Err(error) = fill(new) else { return Ok(()) };
    if fill(backup.as_file_mut()).is_ok() {
        return Err(error);
    }
    let (_, kept) = backup.keep()?;
    Err(io::Error::other(format!("{error}; the old contents are in {}", kept.display())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::files::{mode, set_mode};

    struct FullDisk;

    impl Read for FullDisk {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::StorageFull.into())
        }
    }

    #[test]
    fn a_failure_part_way_leaves_the_old_file_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a.R");
        fs::write(&path, "old").unwrap();
        assert!(replace(&path, &mut b"new".chain(FullDisk)).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }

    #[test]
    fn the_mode_and_other_names_survive() {
        let dir = tempfile::tempdir().unwrap();
        let (path, twin) = (dir.path().join("a.R"), dir.path().join("twin.R"));
        fs::write(&path, "the old text").unwrap();
        set_mode(&path, 0o750).unwrap();
        let before = mode(&path.metadata().unwrap());
        replace(&path, &mut &b"longer than the old text"[..]).unwrap();
        fs::hard_link(&path, &twin).unwrap();
        replace(&path, &mut &b"new"[..]).unwrap();
        assert_eq!(fs::read(&twin).unwrap(), b"new");
        assert_eq!(mode(&path.metadata().unwrap()), before);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    }
}
