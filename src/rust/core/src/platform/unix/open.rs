//! Which files are open or locked, on Unix.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

use crate::platform::has_linux_features;

/// Makes it safe for this thread to close any file without dropping the process's locks on it, and
/// says whether that worked. It works on Linux 5.9 and later.
pub(crate) fn protect_locks() -> bool {
    // The thread leaves the shared table with only the three standard streams. If it kept copies
    // of R's pipes, they would not end when R closed them.
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointers, and closes descriptors only in the new table.
    return has_linux_features()
        && unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_UNSHARE) }
            == 0;
    #[cfg(not(target_os = "linux"))]
    false
}

/// The files that this process has open, by device and inode.
pub(crate) struct OwnFiles(HashSet<(u64, u64)>);

impl OwnFiles {
    pub fn list() -> Self {
        let descriptors = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
        Self(descriptors.filter_map(|entry| identify(&entry)).collect())
    }

    pub fn contains(&self, path: &Path) -> bool {
        let is_open =
            |meta: fs::Metadata| meta.is_file() && self.0.contains(&(meta.dev(), meta.ino()));
        fs::metadata(path).is_ok_and(is_open)
    }
}

/// Here `/dev/fd` shows the main thread's descriptors, even to a thread that has its own.
#[cfg(target_os = "linux")]
fn identify(descriptor: &fs::DirEntry) -> Option<(u64, u64)> {
    let meta = fs::metadata(descriptor.path()).ok()?;
    Some((meta.dev(), meta.ino()))
}

#[cfg(not(target_os = "linux"))]
fn identify(descriptor: &fs::DirEntry) -> Option<(u64, u64)> {
    let number = descriptor.file_name().to_str()?.parse().ok()?;
    // SAFETY: all zeros is a valid `stat`, and `fstat` only fails on a descriptor that has closed.
    let mut stat: libc::stat = unsafe { std::mem::zeroed() };
    (unsafe { libc::fstat(number, &mut stat) } == 0).then_some((stat.st_dev as u64, stat.st_ino))
}

/// The files that the user's other processes have open for writing. Only Linux can tell.
pub(crate) fn written_by_others() -> HashSet<PathBuf> {
    let processes = has_linux_features().then(|| fs::read_dir("/proc").ok()).flatten();
    let descriptors = processes
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|process| fs::read_dir(process.path().join("fd")).ok())
        .flatten()
        .flatten();
    // The mode of a descriptor's link shows how the file was opened.
    descriptors
        .filter(|link| link.metadata().is_ok_and(|meta| meta.mode() & 0o200 != 0))
        .filter_map(|link| fs::read_link(link.path()).ok())
        .collect()
}

/// Whether another process has locked any part of the file.
pub(crate) fn is_locked(_: &Path, open: impl FnOnce() -> io::Result<File>) -> bool {
    let Ok(file) = open() else { return false };
    // SAFETY: all zeros is a valid `flock`, and stands for the whole file.
    let mut probe: libc::flock = unsafe { std::mem::zeroed() };
    probe.l_type = libc::F_WRLCK as _;
    // SAFETY: the descriptor is open, and the pointer is to a `flock`.
    let answered = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut probe) } == 0;
    answered && probe.l_type != libc::F_UNLCK as libc::c_short
}

/// The bytes that the user may still write to this folder's disk, or 0 if that is not known.
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
pub(crate) fn free_bytes(dir: &Path) -> u64 {
    let Ok(path) = std::ffi::CString::new(dir.as_os_str().as_encoded_bytes()) else { return 0 };
    // SAFETY: all zeros is a valid `statvfs`, which a failed call leaves as it is.
    let mut disk: libc::statvfs = unsafe { std::mem::zeroed() };
    unsafe { libc::statvfs(path.as_ptr(), &mut disk) };
    (disk.f_bavail as u64).saturating_mul(disk.f_frsize as u64)
}
