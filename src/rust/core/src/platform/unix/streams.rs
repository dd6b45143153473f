//! The process's standard streams. Output and error can be pointed at a file, so that a program that
//! R starts writes there too.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    os::fd::{AsFd, AsRawFd},
    path::Path,
    sync::Mutex,
};

use crate::platform::{PerProcess, lock};

/// While the streams are diverted, the console's own output and error.
static CONSOLE: PerProcess<Mutex<Option<[File; 2]>>> = PerProcess::new();

/// Diverts both streams to the end of this file, or with `None` puts them back.
pub fn divert_streams(path: Option<&Path>) -> io::Result<()> {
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
    Ok(())
}

/// Takes the lines that wait to be read from the terminal. `None` if the input is not a Unix terminal.
pub fn take_waiting_input() -> Option<String> {
    if !io::stdin().is_terminal() {
        return None;
    }
    let (mut bytes, mut buffer) = (Vec::new(), [0_u8; 4096]);
    let mut input = libc::pollfd { fd: 0, events: libc::POLLIN, revents: 0 };
    // A terminal passes a long paste on in pieces.
    let wait = |bytes: &[u8]| if bytes.is_empty() { 0 } else { 20 };
    // SAFETY: both calls are given memory that is theirs to fill, with its size.
    while unsafe { libc::poll(&raw mut input, 1, wait(&bytes)) } > 0
        && let count @ 1.. = unsafe { libc::read(0, buffer.as_mut_ptr().cast(), buffer.len()) }
    {
        bytes.extend(&buffer[..count.cast_unsigned()]);
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Writes to the console's standard output, even while that is diverted.
pub(crate) fn write_to_console(text: &str) {
    let _ = match &mut *lock(CONSOLE.get()) {
        Some([output, _]) => output.write_all(text.as_bytes()),
        None => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
    };
}
