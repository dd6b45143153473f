//! Prepares text for a console: replies as they stream, calls, results and notices.

mod block;
mod excerpt;
mod highlight;
mod inline;
mod look;
pub(crate) mod progress;
mod reply;
mod table;
mod wrap;

use std::fmt::Write;

pub use block::{Call, Outcome};
pub use look::Look;
pub use reply::Markdown;

/// Writes out the characters that could move the cursor, or hide or reorder text, so that what the
/// user reads is what is there.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for char in text.chars() {
        let hidden = matches!(char, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}');
        if hidden || (char.is_control() && char != '\n' && char != '\t') {
            let _ = write!(shown, "<U+{:04X}>", u32::from(char));
        } else {
            shown.push(char);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_characters_are_written_out() {
        assert_eq!(
            super::visible("rm x\r\x1b[2Kls\u{202e}\n\té"),
            "rm x<U+000D><U+001B>[2Kls<U+202E>\n\té"
        );
    }
}
