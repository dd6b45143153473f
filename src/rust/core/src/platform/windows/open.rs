//! Which files are open or locked, on Windows. It keeps no list, but refuses to open a file for
//! one program's sole use while any other handle to it is open.

use std::{
    collections::HashSet,
    fs::File,
    io,
    os::windows::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

const ERROR_SHARING_VIOLATION: i32 = 32;

/// A lock belongs to its handle, so closing another handle is always safe.
pub(crate) fn protect_locks() -> bool {
    true
}

pub(crate) struct OwnFiles;

impl OwnFiles {
    pub fn list() -> Self {
        Self
    }

    /// This is also true of the files that other programs have open.
    pub fn contains(&self, path: &Path) -> bool {
        let alone = File::options().read(true).share_mode(0).open(path);
        alone.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION))
    }
}

pub(crate) fn written_by_others() -> HashSet<PathBuf> {
    HashSet::new()
}

pub(crate) fn is_locked(path: &Path, _: impl FnOnce() -> io::Result<File>) -> bool {
    OwnFiles.contains(path)
}

/// The bytes that the user may still write to this folder's disk, or 0 if that is not known.
pub(crate) fn free_bytes(dir: &Path) -> u64 {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetDiskFreeSpaceExW(
            dir: *const u16,
            own: *mut u64,
            all: *mut u64,
            free: *mut u64,
        ) -> i32;
    }
    let wide: Vec<u16> =
        std::os::windows::ffi::OsStrExt::encode_wide(dir.as_os_str()).chain([0]).collect();
    let (mut own, unwanted) = (0, std::ptr::null_mut());
    // SAFETY: the name ends in a NUL, and the counts that are not wanted may be null.
    unsafe { GetDiskFreeSpaceExW(wide.as_ptr(), &mut own, unwanted, unwanted) };
    own
}
