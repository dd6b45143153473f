//! Secrets that can be told by their form alone.

use memchr::memmem;

use super::{
    labels::is_stand_in,
    scanner::{Finding, run, starts},
};

/// Room for a 16,384-bit key with a line number before each line.
pub(super) const MAX_KEY_BLOCK: usize = 24 << 10;
/// How much of a key's body is looked at to tell it from a word.
const SAMPLE: usize = 48;

#[derive(Debug)]
pub(super) struct Shape {
    prefix: &'static str,
    kind: &'static str,
    body: Body,
}

#[derive(Debug, Clone, Copy)]
enum Body {
    /// At least this many key characters that look random. It is less than a whole key has, since
    /// printing cuts strings.
    Random(usize),
    /// The same, of which the prefix is only the label.
    Labelled(usize),
    /// Exactly 16 capitals and digits.
    AwsId,
    Jwt,
    KeyBlock,
}

const fn shape(prefix: &'static str, kind: &'static str, body: Body) -> Shape {
    Shape { prefix, kind, body }
}

pub(super) static SHAPES: [Shape; 28] = [
    shape("ghp_", "a GitHub token", Body::Random(8)),
    shape("gho_", "a GitHub token", Body::Random(8)),
    shape("ghs_", "a GitHub token", Body::Random(8)),
    shape("ghr_", "a GitHub token", Body::Random(8)),
    shape("ghu_", "a GitHub token", Body::Random(8)),
    shape("github_pat_", "a GitHub token", Body::Random(8)),
    shape("glpat-", "a GitLab token", Body::Random(8)),
    shape("sk-ant-", "an Anthropic key", Body::Random(12)),
    shape("sk-", "an API key", Body::Random(16)),
    shape("sk_live_", "a Stripe key", Body::Random(8)),
    shape("rk_live_", "a Stripe key", Body::Random(8)),
    shape("gsk_", "a Groq key", Body::Random(20)),
    shape("hf_", "a Hugging Face token", Body::Random(30)),
    shape("AKIA", "an AWS key id", Body::AwsId),
    shape("ASIA", "an AWS key id", Body::AwsId),
    shape("AIza", "a Google key", Body::Random(20)),
    shape("ya29.", "a Google token", Body::Random(20)),
    shape("GOCSPX-", "a Google client secret", Body::Random(12)),
    shape("xoxb-", "a Slack token", Body::Random(10)),
    shape("xoxp-", "a Slack token", Body::Random(10)),
    shape("xoxa-", "a Slack token", Body::Random(10)),
    shape("xoxr-", "a Slack token", Body::Random(10)),
    shape("xoxs-", "a Slack token", Body::Random(10)),
    shape("xoxe-", "a Slack token", Body::Random(10)),
    shape("hooks.slack.com/services/", "a Slack webhook", Body::Labelled(20)),
    shape("Bearer ", "a bearer token", Body::Labelled(16)),
    shape("eyJ", "a JSON web token", Body::Jwt),
    shape("BEGIN ", "a private key", Body::KeyBlock),
];

fn is_key_char(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

impl Shape {
    pub fn starts(&self) -> Vec<Vec<u8>> {
        starts(self.prefix, &(0..128).filter(|byte| is_key_char(*byte)).collect::<Vec<_>>())
    }

    pub fn find(&self, bytes: &[u8], at: usize) -> Option<Finding> {
        if !bytes[at..].starts_with(self.prefix.as_bytes()) || !starts_word(bytes, at) {
            return None;
        }
        let body = at + self.prefix.len();
        let take = |least: usize, test: fn(u8) -> bool| {
            let sample = &bytes[body..body + run(bytes, body, SAMPLE, test)];
            (sample.len() >= least && looks_random(sample))
                .then(|| body + run(bytes, body, usize::MAX, test))
        };
        let secret = match self.body {
            Body::Random(least) => at..take(least, is_key_char)?,
            Body::Labelled(least) => {
                body..take(least, |byte| is_key_char(byte) || b"./+=~".contains(&byte))?
            }
            Body::AwsId => {
                let id =
                    &bytes[body..body + run(bytes, body, 17, |byte| byte.is_ascii_alphanumeric())];
                // Without a digit, a protein's sequence could pass for one.
                let fits = id.len() == 16
                    && !id.iter().any(u8::is_ascii_lowercase)
                    && (self.prefix == "AKIA" || id.iter().any(u8::is_ascii_digit));
                at..fits.then_some(body + 16)?
            }
            Body::Jwt => {
                let header = body + run(bytes, body, 512, |byte| is_key_char(byte) && byte != b'-');
                bytes[header..].starts_with(b".eyJ").then(|| {
                    at..header
                        + run(bytes, header, usize::MAX, |byte| is_key_char(byte) || byte == b'.')
                })?
            }
            Body::KeyBlock => key_block(bytes, at)?,
        };
        Some(Finding { from: at.min(secret.start), secret, kind: self.kind.into() })
    }
}

/// An escape such as `\n` or `%3D` in printed text ends the word before it.
pub(super) fn starts_word(bytes: &[u8], at: usize) -> bool {
    !matches!(&bytes[..at], [.., last] if last.is_ascii_alphanumeric())
        || matches!(&bytes[..at], [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _])
}

/// Whether text is more like a key than like words joined by dashes.
fn looks_random(text: &[u8]) -> bool {
    let mut pieces = text.split(|byte| !byte.is_ascii_alphanumeric());
    pieces.any(|piece| {
        let has = |test: fn(&u8) -> bool| piece.iter().any(test);
        let capitals =
            piece.iter().skip(1).any(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
        piece.len() >= 16 || (piece.len() >= 6 && (has(u8::is_ascii_digit) || capitals))
    })
}

/// A PEM private key, to its last line or, if that was cut off, to the end of its base64.
fn key_block(bytes: &[u8], at: usize) -> Option<std::ops::Range<usize>> {
    let title = run(bytes, at, 48, |byte| byte.is_ascii_uppercase() || byte == b' ');
    if !bytes[..at].ends_with(b"-----")
        || memmem::find(&bytes[at..at + title], b"PRIVATE KEY").is_none()
    {
        return None;
    }
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let (mut next, mut end) = (at + title, None);
    // Between its lines may stand quotes, line numbers and the headers of an encrypted key.
    while next < bytes.len() && next - end.unwrap_or(at) < 160 {
        if bytes[next..].starts_with(b"-----END") {
            let title = next
                + 5
                + run(bytes, next + 5, 48, |byte| byte.is_ascii_uppercase() || byte == b' ');
            let short = bytes[at + 40.min(next - at)..next]
                .split(|byte| !is_base64(*byte))
                .any(|word| word.len() >= 8);
            return (end.is_some() || short)
                .then(|| at - 5..title + run(bytes, title, 5, |byte| byte == b'-'));
        }
        let length = run(bytes, next, usize::MAX, is_base64);
        next += length.max(1);
        if length >= 20 {
            end = Some(next);
        }
    }
    Some(at - 5..end?)
}

/// The password in `scheme://user:password@host`. `at` is at the `://`.
pub(super) fn url_password(bytes: &[u8], at: usize) -> Option<Finding> {
    if !bytes[at..].starts_with(b"://") {
        return None;
    }
    let user = at + 3;
    let length =
        run(bytes, user, 512, |byte| !byte.is_ascii_whitespace() && !b"/\"'`<>".contains(&byte));
    let authority = &bytes[user..user + length];
    let (colon, end) = (memchr::memchr(b':', authority)?, memchr::memrchr(b'@', authority)?);
    let password = authority.get(colon + 1..end)?;
    let in_query = authority[..colon].contains(&b'?');
    let template = [&b"password"[..], b"pass", b"passwd", b"pwd"]
        .iter()
        .any(|word| password.eq_ignore_ascii_case(word));
    (!in_query && !template && !is_stand_in(password)).then(|| Finding {
        from: at,
        secret: user + colon + 1..user + end,
        kind: "a password in a URL".into(),
    })
}
