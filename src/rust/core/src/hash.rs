//! A quick hash, for telling whether something has changed. It may differ between releases of
//! Rust, so it is never stored.

use std::hash::{DefaultHasher, Hash, Hasher};

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
