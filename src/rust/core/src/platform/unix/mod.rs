//! Linux and macOS.

pub(crate) mod files;
pub(super) mod open;
pub(super) mod process;
pub(crate) mod signals;
pub(super) mod streams;

use std::{ffi::OsStr, net::UdpSocket, os::fd::AsRawFd};

pub(crate) fn socket_number(socket: &UdpSocket) -> u64 {
    socket.as_raw_fd() as u64
}

pub(super) fn is_same_variable(name: &OsStr, other: &str) -> bool {
    name == other
}
