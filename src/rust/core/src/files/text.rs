//! Turns the bytes of a text that a person saved into a string.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

/// The text with Unix line ends, or `None` if the bytes are not text. A byte order mark decides the
/// encoding, or else `named` does. With neither it is UTF-8 if it can be, and else Windows-1252.
pub(crate) fn decode_text(bytes: &[u8], named: Option<&'static Encoding>) -> Option<String> {
    let guess = || if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, ..) = named.unwrap_or_else(guess).decode(bytes);
    (!text.contains('\0')).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}
