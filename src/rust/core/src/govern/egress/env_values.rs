//! The values that pipelines have read with `Env.*`.
//!
//! The scanner knows each of them as it knows any secret. They are listed here as well, because a
//! run's results lose only these, and are otherwise left whole.

use std::cell::RefCell;

use super::scanner::mask_exact;

thread_local! {
    /// Only the host's thread uses these. A forked child keeps them, as it keeps the run's results.
    static VALUES: RefCell<Vec<String>> = RefCell::default();
}

pub fn learn(name: &str, value: String) {
    super::learn(name, &value);
    VALUES.with_borrow_mut(|values| values.extend((!values.contains(&value)).then_some(value)));
}

pub fn any() -> bool {
    VALUES.with_borrow(|values| !values.is_empty())
}

/// The text with each of the values replaced, or `None` if it has none of them.
pub fn mask(text: &str) -> Option<String> {
    VALUES.with_borrow(|values| mask_exact(text, values))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_values_are_masked_even_where_they_overlap() {
        assert!(!any());
        learn("ENV_FIRST", "lantern-quay".into());
        learn("ENV_SECOND", "quay-marmot".into());
        assert!(any());
        assert_eq!(mask("at lantern-quay-marmot.").as_deref(), Some("at [REDACTED]."));
        assert_eq!(mask("Lantern-Quay, lantern-qua, password = 'x7k2m9p4q1'"), None);
    }
}
