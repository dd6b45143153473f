//! Tools' schemas, and what their calls print.

use std::sync::LazyLock;

use super::{
    fold,
    output::{Capture, MAX_OUTPUT, for_record},
    schema,
};
use crate::{
    fuzz::{Fuzz, halves, values},
    govern::egress::Scanner,
};

impl Fuzz {
    /// A schema, and then arguments. Any schema becomes one that vendors take.
    pub fn schema(bytes: &[u8]) {
        let mut values = values(bytes);
        let Some(given) = values.next() else { return };
        let wire = schema::for_wire(&given);
        let properties = wire["properties"].as_object().unwrap();
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        assert!(
            properties.keys().all(|name| (1..=64).contains(&name.len()) && name.bytes().all(plain))
        );
        assert_eq!(properties.len(), given["properties"].as_object().map_or(0, |all| all.len()));
        for input in values {
            assert!(schema::arguments(&given, &input).ok().is_none_or(|input| input.is_object()));
        }
    }

    /// The first line's length says how often the rest is printed. The result is within the limit.
    pub fn capture(bytes: &[u8]) {
        static SCANNER: LazyLock<Scanner> = LazyLock::new(Scanner::default);
        let (trailer, _) = halves(bytes);
        let mut capture = Capture::default();
        let times = (1 << (trailer.len() % 12)).min(400_000 / bytes.len().max(1));
        (0..times).for_each(|_| capture.push(bytes));
        let whole = capture.finish(&SCANNER, &trailer);
        for folded in [fold::runs(&whole), fold::alike(&whole, MAX_OUTPUT)].into_iter().flatten() {
            assert!(folded.len() < whole.len());
        }
        let text = for_record(&SCANNER, &whole);
        assert!(text.len() <= MAX_OUTPUT && !text.contains('\0'));
    }
}
