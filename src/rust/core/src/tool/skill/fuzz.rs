//! The headers of skills.

use super::header;
use crate::fuzz::Fuzz;

impl Fuzz {
    /// Whatever a header holds, a skill takes one line of the list.
    pub fn skill_header(bytes: &[u8]) {
        if let Ok((header, _)) = header::parse(&String::from_utf8_lossy(bytes), "folder") {
            assert!(
                [header.name, header.description]
                    .iter()
                    .all(|text| !text.is_empty() && !text.contains('\n'))
            );
        }
    }
}
