//! Runs the scanner on ways in which R users hold a key or a password.
//!
//! The cases are model-written, and all their secrets are made up. A case starts with a line
//! `== what it shows`, which ends in ` @ name` if the text is that of a file. A secret stands in
//! `«»`. Its random parts, such as `{hex:32}`, are drawn at run time, so that no other scanner takes
//! them for real keys. A `¶` marks the end of a line that ends in spaces.

use std::fs;

use regex::{Captures, Regex};

use super::{PLACEHOLDER, Secrets};

/// How often each case is run, with other random parts each time.
const DRAWS: u64 = 20;

fn draw(kind: &str, length: usize, rng: &mut fastrand::Rng) -> String {
    let mut pick = || match kind {
        "hex" => rng.digit(16),
        "HEX" => rng.digit(16).to_ascii_uppercase(),
        "digits" => rng.digit(10),
        "small" => rng.lowercase(),
        "caps" => rng.digit(36).to_ascii_uppercase(),
        "base64" if rng.u8(..32) == 0 => ['+', '/'][rng.usize(..2)],
        "base64" | "mixed" => rng.alphanumeric(),
        _ => panic!("no such kind of random part: {kind}"),
    };
    (0..length).map(|_| pick()).collect()
}

/// The titles of the cases that did not come out with just their secrets replaced, each with how
/// often, whether a secret was left, and an example.
fn failures(corpus: &str, expected_cases: usize) -> Vec<String> {
    let (random, secret) =
        (Regex::new(r"\{(\w+):(\d+)\}").unwrap(), Regex::new("«([^»]*)»").unwrap());
    let corpus = corpus.replace("\r\n", "\n").replace('¶', "");
    let cases: Vec<&str> = corpus.strip_prefix("== ").unwrap().split("\n== ").collect();
    assert_eq!(cases.len(), expected_cases);
    let failure = |case: &&str| {
        let (title, body) = case.split_once('\n').unwrap();
        let wrong: Vec<(bool, String)> = (0..DRAWS)
            .filter_map(|seed| {
                let mut rng = fastrand::Rng::with_seed(seed);
                let marked = random.replace_all(body, |part: &Captures| {
                    draw(&part[1], part[2].parse().unwrap(), &mut rng)
                });
                assert!(secret.is_match(&marked), "{title} has no secret");
                let sent = scan(
                    title.split_once(" @ ").map(|(_, name)| name),
                    &secret.replace_all(&marked, "$1"),
                );
                let is_left = secret.captures_iter(&marked).any(|found| {
                    found[1]
                        .as_bytes()
                        .windows(found[1].len().min(8))
                        .any(|run| memchr::memmem::find(sent.as_bytes(), run).is_some())
                });
                (sent != secret.replace_all(&marked, PLACEHOLDER)).then_some((is_left, sent))
            })
            .collect();
        let leaks = wrong.iter().filter(|(is_left, _)| *is_left).count();
        let (_, example) = wrong.first()?;
        Some(format!("{title}: {} wrong, {leaks} with a secret left:\n{example}", wrong.len()))
    };
    cases.iter().filter_map(failure).collect()
}

/// What a model would get of `text`, which a tool read from a file if it has a `name`.
fn scan(name: Option<&str>, text: &str) -> String {
    let mut secrets = Secrets::default();
    if let Some(name) = name {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        secrets.learn_file(&path);
    }
    secrets.learn_text(text);
    let findings = secrets.scanner().find(text, name.unwrap_or_default());
    super::scanner::redact(text, &findings)
}

#[test]
fn the_ways_that_the_rules_were_tuned_on_lose_their_secrets_and_nothing_else() {
    let failures = failures(include_str!("corpus/tuned.txt"), 100);
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n\n"));
}

#[test]
fn the_ways_that_were_written_afterwards_do_too_except_those_known_to_be_missed() {
    let failures = failures(include_str!("corpus/held-out.txt"), 30);
    let titles: Vec<_> = failures.iter().filter_map(|failure| failure.split(':').next()).collect();
    assert_eq!(titles, ["blastula", "FIRMS", "RSelenium"], "{}", failures.join("\n\n"));
}
