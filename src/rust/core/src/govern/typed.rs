//! The web addresses that the user has written in their prompts.

use std::collections::HashSet;

use reqwest::Url;

/// Longer than any address that a server takes.
const MAX_BYTES: usize = 8192;
/// What may follow an address in a sentence, or be its end.
const CLOSERS: [char; 10] = ['.', ',', ';', ':', '!', '?', ')', ']', '*', '\''];
const MAX_CLOSERS: usize = 4;

#[derive(Default)]
pub(crate) struct TypedAddresses(HashSet<Url>);

impl TypedAddresses {
    pub fn learn(&mut self, prompt: &str) {
        if !prompt.contains("://") {
            return;
        }
        let words = prompt.split(|char: char| char.is_whitespace() || "\"`<>".contains(char));
        for word in words.flat_map(|word| word.split("](")).filter(|word| word.len() <= MAX_BYTES) {
            let Some(colon) = word.find("://") else { continue };
            let start = word[..colon].trim_end_matches(|char: char| char.is_ascii_alphabetic());
            let whole = &word[start.len()..];
            let readings = std::iter::successors(Some(whole), |text| text.strip_suffix(CLOSERS));
            self.0.extend(readings.take(MAX_CLOSERS + 1).filter_map(as_sent));
        }
    }

    pub fn contains(&self, address: &str) -> bool {
        as_sent(address).is_some_and(|url| self.0.contains(&url))
    }
}

/// A server never sees the part after `#`.
fn as_sent(address: &str) -> Option<Url> {
    let mut url = Url::parse(address).ok()?;
    url.set_fragment(None);
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_found_in_a_sentence_and_covers_only_itself() {
        let mut typed = TypedAddresses::default();
        typed.learn(
            "See https://a.test/x?y=1, ('http://b.test'), [é](https://c.test/R_(lang)#top).",
        );
        for same in ["https://a.test/x?y=1", "http://B.test/", "https://c.test/R_(lang)"] {
            assert!(typed.contains(same), "{same}");
        }
        for other in ["https://a.test/x", "https://a.test/x?y=12", "https://b.test/", "c.test"] {
            assert!(!typed.contains(other), "{other}");
        }
    }
}
