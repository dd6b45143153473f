//! The words of shell commands.

use super::words;
use crate::fuzz::Fuzz;

impl Fuzz {
    /// Only single quotes let a script that is read as literal words hold a substitution.
    pub fn shell_words(bytes: &[u8]) {
        let script = String::from_utf8_lossy(bytes);
        if let Some(commands) = words::commands(&script) {
            assert!(commands.iter().all(|words| !words.is_empty()));
            assert!(script.contains('\'') || !script.contains(['$', '`']));
        }
    }
}
