//! `fetch`: a web page or a text file.
//!
//! An address can carry data out as well as any request to a model can. So it is scanned, and unless
//! the user wrote it, they are asked about its host.

#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod page;

use std::{collections::BTreeMap, error::Error, time::Duration};

use percent_encoding::percent_decode_str;
use reqwest::{
    Response, Url,
    header::{ACCEPT, CONTENT_TYPE, LOCATION},
};
use serde::Deserialize;
use tokio::time::timeout;

use super::{Failure, Output, Plan, Toolbox, call::Call, host::refuse_placeholder};
use crate::{
    govern::gate::{Claim, Risk},
    net::Target,
    platform::{Environment, blocking},
    protocol::Preview,
};

pub(super) const TOOL: &str = "fetch";
const MAX_URL: usize = 8192;
const MAX_BYTES: usize = 5 << 20;
const MAX_REDIRECTS: usize = 10;
/// For each request, with its whole answer.
const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Args {
    url: String,
}

pub(super) async fn plan(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let (tools, Args { url: given }) = (call.tools, call.arguments()?);
    refuse_placeholder(tools, &given)?;
    let url = web_address(Url::parse(given.trim()).ok())?;
    for text in [given.clone(), percent_decode_str(url.as_str()).decode_utf8_lossy().into()] {
        if !tools.egress.pass(text.clone(), "an address").is_ok_and(|passed| *passed == text) {
            return Err("The address holds a secret, so it was not fetched.".to_owned().into());
        }
    }
    Ok(Plan::reading(url.to_string(), claim(tools, &url), follow(call, url)))
}

fn web_address(url: Option<Url>) -> Result<Url, String> {
    url.filter(|url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL)
        .ok_or_else(|| {
            format!(
                "Only an http:// or https:// address of at most {MAX_URL} bytes can be fetched."
            )
        })
}

fn claim(tools: &Toolbox, url: &Url) -> Claim {
    let claim = Claim::of_host(url.host_str().unwrap_or_default());
    if tools.gate.was_typed(url.as_str()) { Claim { risk: Risk::Written, ..claim } } else { claim }
}

async fn follow(call: Call<'_>, mut url: Url) -> Result<Output, Failure> {
    let first = url.clone();
    for _ in 0..=MAX_REDIRECTS {
        let mut response = get(&url, &call.tools.host.environment(), TIME_LIMIT).await?;
        let location = header(&response, LOCATION.as_str());
        if response.status().is_redirection() && !location.is_empty() {
            let next = web_address(url.join(&location).ok())?;
            // A site that redirects to itself learns nothing that it was not just sent.
            let to_https = next.scheme() == "https" && next.port().or(url.port()).is_none();
            if next.origin() != url.origin() && !(to_https && next.host() == url.host()) {
                let preview = Preview::titled(format!("{url} leads to {next}"));
                call.permit(&preview, &claim(call.tools, &next), None).await?;
            }
            url = next;
            continue;
        }
        let (status, content_type) =
            (response.status(), header(&response, CONTENT_TYPE.as_str()).to_lowercase());
        let bytes = body(&mut response, &content_type).await?;
        let converted =
            timeout(TIME_LIMIT, blocking(move || page::text(&content_type, &bytes))).await;
        let converted = converted.unwrap_or_else(|_| Err("took too long to read".into()));
        let mut text = converted.map_err(|why| format!("The page {why}."))?;
        if text.trim().is_empty() {
            text = "The page has no text. Its content may come from scripts, which are not run."
                .into();
        }
        let failed = !status.is_success();
        if failed {
            text.insert_str(0, &format!("[HTTP {status}]\n"));
        }
        if url != first {
            text.insert_str(0, &format!("[Redirected to {url}]\n"));
        }
        return Ok(Output { text, failed, ..Output::default() });
    }
    Err(format!("The address redirects more than {MAX_REDIRECTS} times.").into())
}

/// Sends one request, with no key or cookie, and follows no redirect.
pub(super) async fn get(
    url: &Url,
    environment: &Environment,
    limit: Duration,
) -> Result<Response, String> {
    let target = Target::new(url.as_str(), &BTreeMap::new(), limit, environment);
    let request = target.map_err(|error| error.to_string())?.client.get(url.clone());
    let request =
        request.header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8").timeout(limit);
    request.send().await.map_err(failure)
}

fn header(response: &Response, name: &str) -> String {
    let value = response.headers().get(name);
    value.map(|value| String::from_utf8_lossy(value.as_bytes()).into()).unwrap_or_default()
}

async fn body(response: &mut Response, content_type: &str) -> Result<Vec<u8>, String> {
    const WITH_R: &str = "Download it with R if you need it.";
    let is_media =
        ["image/", "audio/", "video/", "font/"].iter().any(|kind| content_type.starts_with(kind));
    if is_media || content_type.contains("/pdf") {
        return Err(format!("The page is {content_type}, which is not text. {WITH_R}"));
    }
    let mut bytes = Vec::new();
    let announced = response.content_length().unwrap_or(0);
    while announced <= MAX_BYTES as u64 && bytes.len() <= MAX_BYTES {
        match response.chunk().await.map_err(failure)? {
            Some(chunk) => bytes.extend_from_slice(&chunk),
            None => return Ok(bytes),
        }
    }
    Err(format!("The page is over the limit of {} MiB. {WITH_R}", MAX_BYTES >> 20))
}

fn failure(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("The page did not come within {} seconds.", TIME_LIMIT.as_secs());
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    format!("Can't fetch the page: {}.", causes.last().unwrap_or(&error))
}
