//! Opens the user's files without dropping R's locks on them.
//!
//! SQLite and DuckDB guard their files with `fcntl` locks. On Unix such a lock belongs to the
//! process's table of descriptors, and closing *any* descriptor of the file drops it. So merely
//! reading an open database would let a second program in, and one of the two would lose its writes.
//!
//! On Linux a thread can have a table of its own, and then it can read anything. On other Unix
//! systems the files that R has open are not read at all.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Mutex,
    time::{Duration, Instant},
};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::platform::{self, OwnFiles, lock, signals};

/// R may open a file while a long walk is under way, so the list is made again this often.
const LIST_LIFETIME: Duration = Duration::from_millis(2);

/// The only way to open a file that R may have open too. Get one from [`with_reader`].
pub(crate) struct Reader {
    /// The files that must not be opened, and when they were listed. `None` if all are safe.
    unsafe_files: Option<Mutex<(OwnFiles, Instant)>>,
}

/// Runs `work` on a thread of its own, and waits for it.
///
/// That thread and those that it starts may have their own table of descriptors. So `work` must
/// use no file or socket from outside, must return none, and must not wake an async task.
pub(crate) fn with_reader<T: Send>(work: impl FnOnce(&Reader) -> T + Send) -> T {
    let on_own_thread = || {
        let listed = || Mutex::new((OwnFiles::list(), Instant::now()));
        work(&Reader { unsafe_files: (!platform::protect_locks()).then(listed) })
    };
    std::thread::scope(|scope| signals::blocked(|| scope.spawn(on_own_thread)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Reader {
    /// If so, a file that this has open looks to other readers as if R had it open.
    pub fn shares_descriptors(&self) -> bool {
        self.unsafe_files.is_some()
    }

    pub fn open(&self, path: &Path) -> io::Result<File> {
        if let Some(unsafe_files) = &self.unsafe_files {
            let (files, listed) = &mut *lock(unsafe_files);
            // A file on the list may have been closed since, by R or by hal.
            if listed.elapsed() > LIST_LIFETIME || files.contains(path) {
                (*files, *listed) = (OwnFiles::list(), Instant::now());
            }
            if files.contains(path) {
                return Err(io::Error::new(io::ErrorKind::ResourceBusy, "it is open in R"));
            }
        }
        File::open(path)
    }

    /// Takes off a byte order mark, and turns UTF-16 that has one into UTF-8.
    pub fn open_text(&self, path: &Path) -> io::Result<DecodeReaderBytes<File, Vec<u8>>> {
        let file = self.open(path)?;
        Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        read_all(self.open(path)?)
    }

    /// The bytes of a file as [`Self::open_text`] gives them. They may not be valid UTF-8.
    pub fn read_text(&self, path: &Path) -> io::Result<Vec<u8>> {
        read_all(self.open_text(path)?)
    }
}

/// A whole text file, with a replacement character for each byte that is not valid.
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let bytes = with_reader(|reader| reader.read_text(path))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn read_all(mut source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    Ok(bytes)
}
