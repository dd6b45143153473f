//! The default embedding. It is lexical: texts are near if they share words, whatever those mean.

pub const DIMENSIONS: usize = 512;

/// A vector of length one, or of zeros if there is no word. Stored vectors depend on every detail.
pub fn embed(text: &str) -> [f64; DIMENSIONS] {
    let mut vector = [0.0; DIMENSIONS];
    let lower = text.to_lowercase();
    // Chinese and Japanese put no spaces between words, so each character counts as one.
    let alone = |char: char| ('\u{3040}'..='\u{9fff}').contains(&char);
    let words = lower.split(|char: char| !char.is_alphanumeric() || alone(char));
    for word in words.filter(|word| !word.is_empty()).chain(lower.matches(alone)) {
        let hash = fnv(word);
        // With a sign, words that share a place cancel out on average.
        vector[(hash ^ (hash >> 32)) as usize % DIMENSIONS] +=
            if hash >> 63 == 0 { 1.0 } else { -1.0 };
    }
    let length = vector.iter().map(|value| value * value).sum::<f64>().sqrt();
    vector.map(|value| if length > 0.0 { value / length } else { 0.0 })
}

/// FNV-1a. The standard library's hash may change between releases.
fn fnv(word: &str) -> u64 {
    word.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_order_and_punctuation_make_no_difference() {
        assert_eq!(embed("Café, crème!"), embed("CRÈME café"));
        assert_ne!(embed("café"), embed("crème"));
        assert_eq!(embed("数据"), embed("据 数"));
        assert_eq!(embed("?!"), [0.0; DIMENSIONS]);
    }

    #[test]
    fn the_hash_is_the_published_one() {
        assert_eq!(fnv("a"), 0xaf63_dc4c_8601_ec8c);
    }
}
