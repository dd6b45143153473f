//! HTTP requests that are not a turn's: lists of models, and those of a pipeline's providers.

use std::{collections::BTreeMap, time::Duration};

use reqwest::{
    Method, Response,
    header::{CONTENT_TYPE, LOCATION},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{failure::Failure, stream};
use crate::{Error, Task, govern::egress::secrets, net::Target, platform::Environment, task::Done};

/// A GET of a little JSON. Call it on the host's thread.
pub fn json(
    url: &str,
    headers: &BTreeMap<String, String>,
    key: Option<&str>,
    seconds: f64,
) -> Result<Task, Error> {
    let idle_timeout = Duration::from_secs_f64(seconds);
    let target = Target::new(url, headers, idle_timeout, &Environment::capture())?;
    let mut secrets = secrets();
    key.into_iter().for_each(|key| secrets.learn("the API key", key));
    let scanner = secrets.scanner();
    Task::start(async move {
        tokio::time::timeout(idle_timeout, stream::json(&target, None))
            .await
            .unwrap_or(Err(Failure::Silent))
            .map(|value| Done { value, bytes: Vec::new() })
            .map_err(|failure| failure.into_error(&target, &scanner))
    })
}

#[derive(Deserialize)]
pub struct Request {
    url: String,
    method: String,
    headers: BTreeMap<String, String>,
    /// The most bytes that the response may have.
    limit: f64,
}

/// One request, whatever its status. A redirect is the host's to follow, since only its thread may
/// set up the client for another place.
pub fn request(request: Request, body: Option<Vec<u8>>) -> Result<Task, Error> {
    let Request { url, method, headers, limit } = request;
    let mut target = Target::new(&url, &headers, Duration::MAX, &Environment::capture())?;
    if !headers.keys().any(|name| name.eq_ignore_ascii_case("content-type")) {
        target.headers.remove(CONTENT_TYPE);
    }
    let method = Method::try_from(method.as_str())
        .map_err(|_| Error::Setting("That is not an HTTP method.".into()))?;
    let scanner = secrets().scanner();
    Task::start(async move {
        let failed = |error: reqwest::Error| Error::Connect {
            origin: target.origin.clone(),
            cause: scanner.mask(&super::failure::cause(error)),
        };
        let request =
            target.client.request(method, target.url.clone()).headers(target.headers.clone());
        let request = match body {
            Some(body) => request.body(body),
            None => request,
        };
        let mut response = request.send().await.map_err(failed)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if (bytes.len() + chunk.len()) as f64 > limit {
                return Err(Error::Limit { what: "The response", limit: "`hal.max_fetch_bytes`" });
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Done { value: describe(&response), bytes })
    })
}

fn describe(response: &Response) -> Value {
    let values = |name| {
        let all = response.headers().get_all(name).iter();
        all.map(|value| String::from_utf8_lossy(value.as_bytes())).collect::<Vec<_>>().join(", ")
    };
    let headers: Map<_, _> =
        response.headers().keys().map(|name| (name.to_string(), values(name).into())).collect();
    let redirects = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    let location = response.headers().get(LOCATION).filter(|_| redirects);
    let next = location.and_then(|location| response.url().join(location.to_str().ok()?).ok());
    json!({
        "status": response.status().as_u16(),
        "headers": headers,
        "redirect": next.as_ref().map(reqwest::Url::as_str),
        "same_origin": next.as_ref().is_some_and(|next| next.origin() == response.url().origin()),
    })
}
