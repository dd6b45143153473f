//! Secrets that can be told by their form alone.

use std::ops::Range;

use memchr::memmem;

use super::{
    names::Class,
    scanner::Finding,
    text::{Quoted, count_ahead, count_back, is_one_of, starts_word},
    values::{is_placeholder, looks_like_password, looks_random},
};

/// Room for a 16,384-bit key with a line number before each line.
pub(super) const MAX_KEY_BLOCK: usize = 24 << 10;
/// How much of a key's body is looked at to tell it from a word.
const SAMPLE: usize = 48;

#[derive(Debug, PartialEq)]
pub(super) struct Shape {
    /// At least three bytes.
    pub prefix: &'static str,
    kind: &'static str,
    body: Body,
}

/// What follows a prefix.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Body {
    /// At least this many characters that are not words. That is fewer than a whole key has, since
    /// printing cuts strings.
    Key(usize),
    /// At least this many that look random. It is for a prefix that ordinary text has too.
    Random(usize),
    /// As `Key`, but the prefix is no part of the secret.
    AfterPrefix(usize),
    /// Exactly 16 capitals and digits.
    AwsId,
    Jwt,
    /// The part after the colon of a Telegram bot's number.
    BotToken,
    KeyBlock,
    /// The rest of `scheme://user:password@host`.
    Url,
    /// A user, this sign, and the password.
    UserAndPassword(u8),
    QuotedPassword,
    /// A word that looks like a password, as after mysql's `-p`.
    BarePassword,
    /// A whole string of random letters in both cases, and digits. Hashes have only one case.
    AssignedKey,
}

const fn shape(prefix: &'static str, kind: &'static str, body: Body) -> Shape {
    Shape { prefix, kind, body }
}

pub(super) static SHAPES: &[Shape] = &[
    shape("ghp_", "a GitHub token", Body::Key(8)),
    shape("gho_", "a GitHub token", Body::Key(8)),
    shape("ghs_", "a GitHub token", Body::Key(8)),
    shape("ghr_", "a GitHub token", Body::Key(8)),
    shape("ghu_", "a GitHub token", Body::Key(8)),
    shape("github_pat_", "a GitHub token", Body::Key(8)),
    shape("glpat-", "a GitLab token", Body::Key(8)),
    shape("sk-ant-", "an Anthropic key", Body::Key(12)),
    shape("sk-", "an API key", Body::Key(16)),
    shape("sk_live_", "a Stripe key", Body::Key(8)),
    shape("rk_live_", "a Stripe key", Body::Key(8)),
    shape("gsk_", "a Groq key", Body::Key(20)),
    shape("hf_", "a Hugging Face token", Body::Key(30)),
    shape("AKIA", "an AWS key id", Body::AwsId),
    shape("ASIA", "an AWS key id", Body::AwsId),
    shape("AIza", "a Google key", Body::Key(20)),
    shape("ya29.", "a Google token", Body::Key(20)),
    shape("GOCSPX-", "a Google client secret", Body::Key(12)),
    shape("xoxb-", "a Slack token", Body::Key(10)),
    shape("xoxp-", "a Slack token", Body::Key(10)),
    shape("xoxa-", "a Slack token", Body::Key(10)),
    shape("xoxr-", "a Slack token", Body::Key(10)),
    shape("xoxs-", "a Slack token", Body::Key(10)),
    shape("xoxe-", "a Slack token", Body::Key(10)),
    shape("hooks.slack.com/services/", "a Slack webhook", Body::AfterPrefix(20)),
    shape("xapp-", "a Slack token", Body::Key(20)),
    shape("sk_test_", "a Stripe key", Body::Key(16)),
    shape("whsec_", "a Stripe key", Body::Key(16)),
    shape("dapi", "a Databricks token", Body::Random(16)),
    shape("dose", "a Databricks secret", Body::Random(32)),
    shape("1//0", "a Google token", Body::Random(30)),
    shape("glrt-", "a GitLab token", Body::Key(16)),
    shape("npm_", "an npm token", Body::Random(30)),
    shape("pypi-", "a PyPI token", Body::Random(40)),
    shape("dckr_pat_", "a Docker token", Body::Key(16)),
    shape("dop_v1_", "a DigitalOcean token", Body::Key(16)),
    shape("hvs.", "a Vault token", Body::Random(20)),
    shape("SG.", "a SendGrid key", Body::Random(40)),
    shape("sl.", "a Dropbox token", Body::Random(40)),
    shape("sk.eyJ", "a Mapbox token", Body::Random(20)),
    shape("pk.eyJ", "a Mapbox token", Body::Random(20)),
    shape("ntn_", "a Notion token", Body::Random(30)),
    shape("ATATT", "an Atlassian token", Body::Random(40)),
    shape("shpat_", "a Shopify token", Body::Key(16)),
    shape("sbp_", "a Supabase token", Body::Random(30)),
    shape("xai-", "an xAI key", Body::Random(30)),
    shape("pplx-", "a Perplexity key", Body::Random(30)),
    shape("nvapi-", "an NVIDIA key", Body::Random(30)),
    shape("r8_", "a Replicate token", Body::Random(30)),
    shape("AGE-SECRET-KEY-", "a private key", Body::Key(20)),
    shape(":AA", "a Telegram token", Body::BotToken),
    shape("/api/webhooks/", "a webhook", Body::AfterPrefix(30)),
    shape("/IncomingWebhook/", "a webhook", Body::AfterPrefix(30)),
    shape("://", "a password in a URL", Body::Url),
    shape("oracle:thin:", "a password in a URL", Body::UserAndPassword(b'/')),
    shape(" -u ", "a password", Body::UserAndPassword(b':')),
    shape("--user ", "a password", Body::UserAndPassword(b':')),
    shape("IDENTIFIED BY ", "a password", Body::QuotedPassword),
    shape(" -p", "a password", Body::BarePassword),
    shape("<- \"", "a key", Body::AssignedKey),
    shape("<- '", "a key", Body::AssignedKey),
    shape("Bearer ", "a bearer token", Body::AfterPrefix(16)),
    shape("eyJ", "a JSON web token", Body::Jwt),
    shape("BEGIN ", "a private key", Body::KeyBlock),
];

fn is_key_char(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

impl Shape {
    pub fn find(&self, bytes: &[u8], at: usize) -> Option<Finding> {
        let is_word = self.prefix.starts_with(|first: char| first.is_ascii_alphanumeric());
        if !bytes[at..].starts_with(self.prefix.as_bytes()) || (is_word && !starts_word(bytes, at))
        {
            return None;
        }
        let body = at + self.prefix.len();
        // The end of the body, if it has at least `least` bytes and its start passes `judge`.
        let body_end = |least: usize, in_body: fn(u8) -> bool, judge: fn(&[u8]) -> bool| {
            let sample = &bytes[body..body + count_ahead(bytes, body, SAMPLE, in_body)];
            (sample.len() >= least && judge(sample)).then(|| {
                let end = body + count_ahead(bytes, body, usize::MAX, in_body);
                // A full stop at the end belongs to the sentence.
                end - count_back(bytes, end, 3, |byte| byte == b'.')
            })
        };
        let secret = match self.body {
            Body::Key(least) => at..body_end(least, is_key_char, is_not_words)?,
            Body::Random(least) => {
                // In base64, such a prefix turns up by chance.
                let in_base64 = matches!(bytes[..at], [.., b'+' | b'/']);
                at..body_end(least, |byte| is_key_char(byte) || byte == b'.', looks_random)
                    .filter(|_| !in_base64)?
            }
            Body::AfterPrefix(least) => {
                body..body_end(
                    least,
                    |byte| is_key_char(byte) || b"./+=~%|".contains(&byte),
                    is_not_words,
                )?
            }
            Body::BotToken => {
                let has_number = count_back(bytes, at, 8, |byte| byte.is_ascii_digit()) == 8;
                at + 1..body_end(30, is_key_char, looks_random).filter(|_| has_number)?
            }
            Body::QuotedPassword => {
                Quoted::contents_if(bytes, body, |value| Class::Password.accepts(value))?
            }
            Body::BarePassword => {
                let in_word = |byte: u8| !byte.is_ascii_whitespace() && !b"\"'`\\".contains(&byte);
                body..body_end(8, in_word, |word| {
                    looks_like_password(word) && !word.contains(&b'-')
                })?
            }
            Body::AssignedKey => {
                let key = &bytes[body..body
                    + count_ahead(bytes, body, 64, |byte| byte.is_ascii_alphanumeric())];
                let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
                let is_key = key.len() >= 20
                    && bytes.get(body + key.len()) == Some(&bytes[body - 1])
                    && kinds.iter().all(|kind| key.iter().any(kind))
                    && looks_random(key);
                is_key.then(|| body..body + key.len())?
            }
            Body::Url => url_password(bytes, at)?,
            Body::UserAndPassword(sign) => password_after_user(bytes, body, sign)?,
            Body::AwsId => {
                let id = &bytes[body..body
                    + count_ahead(bytes, body, 17, |byte| byte.is_ascii_alphanumeric())];
                // Without a digit, a protein's sequence could pass for one.
                let fits = id.len() == 16
                    && !id.iter().any(u8::is_ascii_lowercase)
                    && (self.prefix == "AKIA" || id.iter().any(u8::is_ascii_digit));
                at..fits.then_some(body + 16)?
            }
            Body::Jwt => {
                let header =
                    body + count_ahead(bytes, body, 512, |byte| is_key_char(byte) && byte != b'-');
                bytes[header..].starts_with(b".eyJ").then(|| {
                    at..header
                        + count_ahead(bytes, header, usize::MAX, |byte| {
                            is_key_char(byte) || byte == b'.'
                        })
                })?
            }
            Body::KeyBlock => key_block(bytes, at)?,
        };
        Some(Finding::shaped(at.min(secret.start), secret, self.kind))
    }
}

/// Whether text is more like a key than like words joined by dashes.
fn is_not_words(text: &[u8]) -> bool {
    let mut pieces = text.split(|byte| !byte.is_ascii_alphanumeric());
    pieces.any(|piece| {
        let has = |test: fn(&u8) -> bool| piece.iter().any(test);
        let capitals =
            piece.iter().skip(1).any(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
        piece.len() >= 16 || (piece.len() >= 6 && (has(u8::is_ascii_digit) || capitals))
    })
}

/// A PEM private key, up to its `END` line. If that was cut off, up to the end of its base64.
fn key_block(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let title = count_ahead(bytes, at, 48, |byte| byte.is_ascii_uppercase() || byte == b' ');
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
                + count_ahead(bytes, next + 5, 48, |byte| {
                    byte.is_ascii_uppercase() || byte == b' '
                });
            let has_short_body = bytes[at + 40.min(next - at)..next]
                .split(|byte| !is_base64(*byte))
                .any(|word| word.len() >= 8);
            return (end.is_some() || has_short_body)
                .then(|| at - 5..title + count_ahead(bytes, title, 5, |byte| byte == b'-'));
        }
        let length = count_ahead(bytes, next, usize::MAX, is_base64);
        next += length.max(1);
        if length >= 20 {
            end = Some(next);
        }
    }
    Some(at - 5..end?)
}

/// The password in `scheme://user:password@host`, or a key in the user's place. `at` is at the `://`.
pub(super) fn url_password(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let user = at + 3;
    let length = count_ahead(bytes, user, 512, |byte| {
        !byte.is_ascii_whitespace() && !b"/\"'`<>".contains(&byte)
    });
    let account = &bytes[user..user + memchr::memrchr(b'@', &bytes[user..user + length])?];
    let Some(colon) = memchr::memchr(b':', account) else {
        return looks_random(account).then(|| user..user + account.len());
    };
    let in_query = account[..colon].contains(&b'?');
    (!in_query && !is_example(&account[colon + 1..]))
        .then(|| user + colon + 1..user + account.len())
}

/// The password in curl's `-u user:password`, or in Oracle's `user/password@host`.
fn password_after_user(bytes: &[u8], at: usize, sign: u8) -> Option<Range<usize>> {
    let user = at + count_ahead(bytes, at, 1, |byte| b"\"'".contains(&byte));
    let length = count_ahead(bytes, user, 64, |byte| {
        is_key_char(byte) || byte == b'.' || (byte == b'@' && sign == b':')
    });
    let start = user + length + 1;
    if length == 0 || bytes.get(start - 1) != Some(&sign) {
        return None;
    }
    let length = count_ahead(bytes, start, 256, |byte| {
        !byte.is_ascii_whitespace() && !b"\"'`\\".contains(&byte)
    });
    let rest = &bytes[start..start + length];
    let password = if sign == b'/' { &rest[..memchr::memrchr(b'@', rest)?] } else { rest };
    // Docker's `-u 1000:1000` is a user and a group.
    let is_other = password.starts_with(b"//") || password.iter().all(u8::is_ascii_digit);
    (!is_other && !is_example(password)).then(|| start..start + password.len())
}

fn is_example(password: &[u8]) -> bool {
    is_placeholder(password) || is_one_of(password, &["password", "pass", "passwd", "pwd"])
}
