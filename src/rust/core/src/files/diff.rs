//! Shows how two versions of a file differ.

use std::time::Duration;

pub(crate) fn unified_diff(old: &[u8], new: &[u8]) -> String {
    if memchr::memchr(0, old).is_some() || memchr::memchr(0, new).is_some() {
        return "(binary contents)".into();
    }
    let [old, new] = [old, new].map(|bytes| {
        String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
    });
    let diff =
        similar::TextDiff::configure().timeout(Duration::from_millis(50)).diff_lines(&old, &new);
    diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string()
}
