//! Windows.

pub(crate) mod files;
pub(super) mod open;
pub(super) mod process;

use std::{ffi::OsStr, net::UdpSocket, os::windows::io::AsRawSocket};

pub(crate) fn socket_number(socket: &UdpSocket) -> u64 {
    socket.as_raw_socket()
}

pub(super) fn is_same_variable(name: &OsStr, other: &str) -> bool {
    name.eq_ignore_ascii_case(other)
}

/// Windows has no signals to keep off a thread.
pub(crate) mod signals {
    pub fn blocked<T>(spawn: impl FnOnce() -> T) -> T {
        spawn()
    }
}

/// R for Windows does not reach its console through the standard streams, so they are left alone.
pub(super) mod streams {
    use std::{
        io::{self, Write},
        path::Path,
    };

    pub fn divert_streams(_: Option<&Path>) -> io::Result<()> {
        Ok(())
    }

    pub fn take_waiting_input() -> Option<String> {
        None
    }

    pub(crate) fn write_to_console(text: &str) {
        let _ = io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush());
    }
}
