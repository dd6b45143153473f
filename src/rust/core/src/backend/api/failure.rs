//! Why a request failed, and what is worth doing about it.

use std::time::{Duration, SystemTime};

use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use super::wire::Fault;
use crate::{Error, govern::egress::Scanner, net::Target};

/// A server that asks for a longer wait is out of quota rather than busy.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// Vendors agree on no code for a full context. These words save finding it out by trial.
const CONTEXT_FULL: [&str; 11] = [
    "input is too long",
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
/// OpenAI answers 429 to a request that is over a whole minute's limit, so no wait would help.
const NEVER_FITS: &str = "request too large";
/// Gemini answers a wrong key with 400.
const BAD_KEY: [&str; 3] = ["api_key_invalid", "api key not valid", "valid api key"];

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
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let wait = wait.or_else(|| seconds(retry_delay(&json)?.strip_suffix('s')?, 1.0));
        let temporary = matches!(status.as_u16(), 408 | 409 | 429 | 500..);
        let message = message_in(&json).unwrap_or_else(|| match body.trim() {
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

    pub fn remedy(&self, retries: u32) -> Remedy {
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
        if self.says(&CONTEXT_FULL)
            || refusal.status == Some(413)
            || refusal.text.contains(NEVER_FITS)
        {
            Remedy::Shorten
        } else if refusal.retry
            && !refusal.text.contains("insufficient_quota")
            && refusal.wait.is_none_or(|wait| wait <= MAX_WAIT)
        {
            Remedy::Wait(refusal.wait.unwrap_or(back_off))
        } else {
            Remedy::None
        }
    }

    pub fn status(&self) -> Option<u16> {
        if let Self::Refused(refusal) = self { refusal.status } else { None }
    }

    /// The Responses API may report a rate limit in the stream.
    pub fn is_throttle(&self) -> bool {
        self.status().map_or_else(|| self.says(&["rate_limit_exceeded"]), |status| status == 429)
    }

    /// Whether the server has any of these phrases in an error that may be about the request's
    /// contents.
    pub fn says(&self, phrases: &[&str]) -> bool {
        let Self::Refused(ServerError { status, text, .. }) = self else { return false };
        !matches!(status, Some(401 | 403 | 429)) && phrases.iter().any(|it| text.contains(it))
    }

    /// Whether the server refuses this request, where it might accept another.
    pub fn blames_request(&self) -> bool {
        let Self::Refused(ServerError { status, retry, .. }) = self else { return false };
        !retry && matches!(status, None | Some(400 | 403 | 415 | 422)) && !self.says(&BAD_KEY)
    }

    /// Whether the server failed, or answered with something that is no reply.
    pub fn is_garbled(&self) -> bool {
        matches!(self, Self::Broken(_)) || self.status().is_some_and(|status| status >= 500)
    }

    pub fn into_error(self, target: &Target, scanner: &Scanner) -> Error {
        if let Self::Host(error) = self { error } else { self.to_error(target, scanner) }
    }

    /// Servers quote the request in their errors, key included, so their words are masked.
    pub fn to_error(&self, target: &Target, scanner: &Scanner) -> Error {
        let origin = target.origin.clone();
        let quote = |text: &str| scanner.mask(text).chars().take(1000).collect::<String>();
        match self {
            Self::Host(error) => Error::Internal(error.to_string()),
            Self::Connect(cause) if is_certificate(cause) => {
                Error::Certificate { origin, cause: quote(cause) }
            }
            Self::Connect(cause) => Error::Connect { origin, cause: quote(cause) },
            Self::Refused(ServerError { message, .. }) if self.says(&BAD_KEY) => {
                Error::Key { origin, message: quote(message) }
            }
            Self::Silent => Error::Silent { origin, seconds: target.idle_timeout.as_secs_f64() },
            Self::Refused(ServerError { status: Some(status), message, wait, .. }) => {
                let wait = wait.filter(|wait| *wait > MAX_WAIT);
                let wait =
                    wait.map(|wait| format!(" (It asks for a wait of {} s.)", wait.as_secs()));
                Error::Status {
                    origin,
                    status: *status,
                    message: quote(message) + &wait.unwrap_or_default(),
                }
            }
            Self::Refused(ServerError { message: cause, .. })
            | Self::Broken(cause)
            | Self::Unusable(cause) => Error::Reply { origin, cause: quote(cause) },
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
        _ => {
            let keys = ["error", "message", "detail"];
            let message = keys.iter().find_map(|key| message_in(json.get(key)?))?;
            // OpenRouter passes on what the model's own vendor said.
            let Some(raw) = json["metadata"]["raw"].as_str() else { return Some(message) };
            let cause = serde_json::from_str(raw).ok().and_then(|raw| message_in(&raw));
            Some(format!("{message}: {}", cause.as_deref().unwrap_or(raw)))
        }
    }
}

/// The wait that Gemini asks for, such as "34s".
fn retry_delay(json: &Value) -> Option<&str> {
    let details = json.get(0).unwrap_or(json)["error"]["details"].as_array()?;
    details.iter().find_map(|detail| detail["retryDelay"].as_str())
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
                    retry: !last && !text.contains("\"invalid_"),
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
        let wait = |headers| refused(429, headers, "").remedy(0);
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
        let retried = |failure: Failure| matches!(failure.remedy(0), Remedy::Wait(_));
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
            refused(429, &[], "Too many tokens this minute").remedy(0),
            Remedy::Wait(_)
        ));
        assert_eq!(refused(400, &[], "prompt is too long").remedy(0), Remedy::Shorten);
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
