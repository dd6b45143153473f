//! Why a request failed, and what is worth doing about it.

use std::time::{Duration, SystemTime};

use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use super::wire::Fault;
use crate::{Error, govern::egress::Scanner, net::Target};

/// A server that asks for a longer wait is out of quota rather than busy.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// Vendors agree on no code for these, so their wording is all there is to go by.
const CONTEXT_FULL: [&str; 10] = [
    "prompt token count",
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input token count",
    "request_too_large",
    "too many tokens",
];
const NO_IMAGES: [&str; 4] = ["image", "vision", "multimodal", "multi-modal"];

#[derive(Debug, thiserror::Error)]
#[error("request failed")]
pub(super) enum Failure {
    Connect(String),
    Silent,
    /// An error from the server: its HTTP status, or one reported in the stream.
    Refused(ServerError),
    /// The connection or the stream broke; another attempt may work.
    Broken(String),
    Unusable(String),
    /// The host could not do its part.
    Host(#[from] Error),
}

#[derive(Debug)]
pub(super) struct ServerError {
    status: Option<u16>,
    message: String,
    /// The whole error in lower case, codes included.
    text: String,
    retry: bool,
    wait: Option<Duration>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Remedy {
    Wait(Duration),
    DropImages,
    Shorten,
    None,
}

impl Failure {
    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let seconds = |text: &str, unit: f64| {
            Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok()
        };
        let until = |text| {
            let time = httpdate::parse_http_date(text).ok()?;
            Some(time.duration_since(SystemTime::now()).unwrap_or_default())
        };
        let wait = header("retry-after-ms").and_then(|text| seconds(text, 1e-3));
        let wait = wait.or_else(|| {
            header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| until(text)))
        });
        let temporary = matches!(status.as_u16(), 408 | 409 | 429 | 500..);
        let message = serde_json::from_str(body).ok().and_then(|json| message_in(&json));
        let message = message.unwrap_or_else(|| match body.trim() {
            "" => status.canonical_reason().unwrap_or("no message").into(),
            body => body.into(),
        });
        Self::Refused(ServerError {
            status: Some(status.as_u16()),
            text: body.to_lowercase(),
            retry: header("x-should-retry").map_or(temporary, |advice| advice == "true"),
            message,
            wait,
        })
    }

    /// `images` is whether the request had any, and `takes_images` whether the model has accepted
    /// one before.
    pub fn remedy(&self, images: bool, takes_images: bool, retries: u32) -> Remedy {
        let jitter = 1.0 - fastrand::f64() / 4.0;
        let back_off =
            Duration::from_secs_f64(0.5 * 2f64.powi(retries.min(5).cast_signed()) * jitter);
        let refusal = match self {
            Self::Refused(refusal) => refusal,
            Self::Broken(_) => return Remedy::Wait(back_off),
            Self::Connect(cause) if retries == 0 && !is_certificate(cause) => {
                return Remedy::Wait(back_off);
            }
            _ => return Remedy::None,
        };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| refusal.text.contains(phrase));
        let about_content = !matches!(refusal.status, Some(401 | 403 | 429));
        if about_content && (says_context_full(&refusal.text) || refusal.status == Some(413)) {
            Remedy::Shorten
        } else if about_content
            && images
            && !takes_images
            && (says(&NO_IMAGES) || matches!(refusal.status, Some(400 | 415 | 422)))
        {
            Remedy::DropImages
        } else if refusal.retry
            && !says(&["insufficient_quota"])
            && refusal.wait.is_none_or(|wait| wait <= MAX_WAIT)
        {
            Remedy::Wait(refusal.wait.unwrap_or(back_off))
        } else {
            Remedy::None
        }
    }

    pub fn is_throttle(&self) -> bool {
        matches!(self, Self::Refused(ServerError { status: Some(429), .. }))
    }

    /// Servers quote the request in their errors, key included, so their words are masked.
    pub fn into_error(self, target: &Target, scanner: &Scanner) -> Error {
        let origin = target.origin.clone();
        let quote = |text: &str| scanner.mask(text).chars().take(1000).collect::<String>();
        match self {
            Self::Host(error) => error,
            Self::Connect(cause) if is_certificate(&cause) => {
                Error::Certificate { origin, cause: quote(&cause) }
            }
            Self::Connect(cause) => Error::Connect { origin, cause: quote(&cause) },
            Self::Silent => Error::Silent { origin, seconds: target.idle_timeout.as_secs_f64() },
            Self::Refused(ServerError { status: Some(status), message, wait, .. }) => {
                let wait = wait.filter(|wait| *wait > MAX_WAIT);
                let wait =
                    wait.map(|wait| format!(" (It asks for a wait of {} s.)", wait.as_secs()));
                Error::Status {
                    origin,
                    status,
                    message: quote(&message) + &wait.unwrap_or_default(),
                }
            }
            Self::Refused(ServerError { message: cause, .. })
            | Self::Broken(cause)
            | Self::Unusable(cause) => Error::Reply { origin, cause: quote(&cause) },
        }
    }
}

pub(crate) fn says_context_full(message: &str) -> bool {
    let message = message.to_lowercase();
    CONTEXT_FULL.iter().any(|phrase| message.contains(phrase))
}

fn is_certificate(cause: &str) -> bool {
    cause.contains("certificate")
}

/// The message of an error body: `{"error": {"message": …}}`, or one of its common variants.
fn message_in(json: &Value) -> Option<String> {
    match json {
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => message_in(items.first()?),
        _ => ["error", "message", "detail"].iter().find_map(|key| message_in(json.get(key)?)),
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() { Self::Connect(cause(error)) } else { Self::Broken(cause(error)) }
    }
}

/// The error at the root of this one.
pub(super) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

impl From<sse_stream::Error> for Failure {
    fn from(error: sse_stream::Error) -> Self {
        match error {
            sse_stream::Error::Body(inner) => inner
                .downcast()
                .map_or_else(|other| Self::Broken(other.to_string()), |failure| *failure),
            other => Self::Broken(other.to_string()),
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let last = matches!(fault, Fault::Final(_));
        match fault {
            Fault::Malformed(error) => Self::Broken(format!("it is malformed ({error})")),
            Fault::Reported(error) | Fault::Final(error) => {
                let text = error.to_string().to_lowercase();
                Self::Refused(ServerError {
                    status: None,
                    message: message_in(&error).unwrap_or_else(|| error.to_string()),
                    retry: !last && !text.contains("invalid_request_error"),
                    wait: None,
                    text,
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(status: u16, headers: &[(&'static str, &str)], body: &str) -> Failure {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        Failure::from_response(StatusCode::from_u16(status).unwrap(), &headers, body)
    }

    #[test]
    fn retry_after_is_read_in_each_of_its_forms() {
        let wait = |headers| refused(429, headers, "").remedy(false, false, 0);
        assert_eq!(wait(&[("retry-after", "2")]), Remedy::Wait(Duration::from_secs(2)));
        assert_eq!(
            wait(&[("retry-after", "2"), ("retry-after-ms", "250")]),
            Remedy::Wait(Duration::from_millis(250))
        );
        assert_eq!(
            wait(&[("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT")]),
            Remedy::Wait(Duration::ZERO)
        );
        assert_eq!(wait(&[("retry-after", "3600")]), Remedy::None);
        assert!(
            matches!(wait(&[("retry-after", "-1")]), Remedy::Wait(wait) if wait <= Duration::from_millis(500))
        );
    }

    #[test]
    fn only_passing_failures_are_retried() {
        let retried = |failure: Failure| matches!(failure.remedy(false, false, 0), Remedy::Wait(_));
        assert!([408, 409, 429, 500, 503, 529].into_iter().all(|status| retried(refused(
            status,
            &[],
            ""
        ))));
        assert!(![301, 400, 401, 402, 403, 404].into_iter().any(|status| retried(refused(
            status,
            &[],
            ""
        ))));
        assert!(!retried(refused(429, &[], r#"{"error":{"code":"insufficient_quota"}}"#)));
        assert!(!retried(refused(500, &[("x-should-retry", "false")], "")));
    }

    #[test]
    fn a_rate_limit_that_mentions_tokens_is_no_full_context() {
        assert!(matches!(
            refused(429, &[], "Too many tokens this minute").remedy(false, false, 0),
            Remedy::Wait(_)
        ));
        assert_eq!(refused(400, &[], "prompt is too long").remedy(true, false, 0), Remedy::Shorten);
    }

    #[test]
    fn messages_are_found_in_each_vendors_shape() {
        for body in [
            r#"{"error":{"message":"no"}}"#,
            r#"[{"error":{"message":"no"}}]"#,
            r#"{"error":"no"}"#,
            r#"{"detail":"no"}"#,
        ] {
            assert_eq!(message_in(&serde_json::from_str(body).unwrap()).as_deref(), Some("no"));
        }
    }
}
