//! Web pages.

use super::page;
use crate::fuzz::Fuzz;

impl Fuzz {
    /// Any page is read or refused, and the converter never panics.
    pub fn web_page(bytes: &[u8]) {
        assert!(!page::text("text/html", bytes).is_err_and(|why| why.contains("converter")));
    }
}
