//! Points the process's standard output and error at a file, so that a program that R starts
//! writes there too. On Windows they are left as they are.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    sync::Mutex,
};

use super::{PerProcess, lock};

/// While the streams are diverted, the console's own output and error.
static CONSOLE: PerProcess<Mutex<Option<[File; 2]>>> = PerProcess::new();

/// Diverts both streams to the end of this file, or with `None` puts them back.
pub fn divert_streams(path: Option<&Path>) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::fd::{AsFd, AsRawFd};
        let point = |files: [&File; 2]| {
            for (file, stream) in files.into_iter().zip([1, 2]) {
                // SAFETY: `dup2` takes no pointers, and the standard streams stay open.
                unsafe { libc::dup2(file.as_raw_fd(), stream) };
            }
        };
        let mut console = lock(CONSOLE.get());
        console.take().inspect(|saved| point(saved.each_ref()));
        if let Some(path) = path {
            let file = File::options().append(true).open(path)?;
            let output = io::stdout().as_fd().try_clone_to_owned()?;
            *console = Some([output.into(), io::stderr().as_fd().try_clone_to_owned()?.into()]);
            point([&file, &file]);
        }
    }
    #[cfg(not(unix))]
    let _ = path;
    Ok(())
}

/// Writes to the console's standard error, even while that is diverted.
pub(crate) fn write_to_console(text: &str) {
    let _ = match &mut *lock(CONSOLE.get()) {
        Some([_, error]) => error.write_all(text.as_bytes()),
        None => io::stderr().write_all(text.as_bytes()),
    };
}
