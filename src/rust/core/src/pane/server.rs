//! The pane's HTTP side.
//!
//! | Request | Gives |
//! |---|---|
//! | `GET /`, `GET /NAME.js`, `GET /NAME.css` | The page, which holds nothing of the user's |
//! | `GET /changes/VERSION` | What is newer than that version of the board, once anything is |
//! | `GET /blob/NUMBER` | An output or a plot |
//! | `POST /command` | Takes a [`Command`] |
//! | `POST /upload/NAME` | Takes a file, and gives the name that a prompt can attach it by |
//!
//! All but the page need the token, in a header. The page has it from the fragment of its address,
//! which a browser sends to no server, so it is in no proxy's log. The page waits with a request
//! and not a stream, because proxies hold streams back.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Method, Response, StatusCode,
    header::{self, HeaderValue},
};
use percent_encoding::percent_decode_str;

use super::{Command, Shared};
use crate::{
    loopback::{Reply, Request, body_of},
    platform::{blocking, files::private_dir, lock},
};

const TOKEN: &str = "x-hal-token";
/// A request with no news is answered after this long, before a proxy would give up on it.
const MAX_WAIT: Duration = Duration::from_secs(25);
const MAX_BODY_BYTES: usize = 16 << 20;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'";

pub(super) async fn handle(shared: Arc<Shared>, request: Request) -> Result<Reply, StatusCode> {
    let path = request.uri().path().to_owned();
    let (name, rest) = path.trim_start_matches('/').split_once('/').unwrap_or((&path, ""));
    let number = || rest.parse::<u64>().map_err(|_| StatusCode::NOT_FOUND);
    if request.method() == Method::GET && rest.is_empty() {
        return page_file(&shared.setup.page, name.trim_start_matches('/'));
    }
    admit(&shared, request.headers())?;
    match (request.method().clone(), name) {
        (Method::GET, "changes") => {
            let (known, mut version) = (number()?, shared.version.subscribe());
            let news = async { version.wait_for(|version| *version != known).await.is_ok() };
            let _ = tokio::time::timeout(MAX_WAIT, news).await;
            Ok(reply("application/json", lock(&shared.state).board.since(known).to_string()))
        }
        (Method::GET, "blob") => {
            let blob = lock(&shared.state).board.blob(number()? as usize);
            Ok(reply("application/octet-stream", blob.ok_or(StatusCode::NOT_FOUND)?))
        }
        (Method::POST, "/command") => {
            let body = body_of(request, MAX_BODY_BYTES).await?;
            let mut command = serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
            if let Command::Prompt { files, .. } = &mut command {
                for file in files {
                    if !lock(&shared.state).uploads.contains(file) {
                        return Err(StatusCode::BAD_REQUEST);
                    }
                    *file = shared.setup.uploads.join(&file);
                }
            }
            let is_taken = shared.command(command);
            is_taken.then(|| reply("text/plain", "")).ok_or(StatusCode::TOO_MANY_REQUESTS)
        }
        (Method::POST, "upload") => {
            let body = body_of(request, MAX_BODY_BYTES).await?;
            let name = format!("{:08x}/{}", fastrand::u32(..), file_name(rest));
            let path = shared.setup.uploads.join(&name);
            let write =
                move || path.parent().map_or(Ok(()), private_dir).and(fs::write(path, body));
            blocking(write).await.map_err(|_| StatusCode::INSUFFICIENT_STORAGE)?;
            lock(&shared.state).uploads.push(PathBuf::from(&name));
            Ok(reply("text/plain", name))
        }
        _ => Err(StatusCode::NOT_FOUND),
    }
}

fn admit(shared: &Shared, headers: &HeaderMap) -> Result<(), StatusCode> {
    let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_ours = |origin: &str| {
        let host = origin.split_once("://").map(|(_, host)| host);
        (host.is_some() && [header("host"), header("x-forwarded-host")].contains(&host))
            || lock(&shared.state).proxy.as_deref() == Some(origin)
    };
    // Over HTTPS and on loopback the browser itself compares the origins, whatever a proxy rewrites.
    let is_same = match header("sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => header("origin").is_none_or(is_ours),
    };
    if !is_same {
        return Err(StatusCode::FORBIDDEN);
    }
    header(TOKEN).filter(|given| shared.token.is(given)).map(drop).ok_or(StatusCode::UNAUTHORIZED)
}

fn page_file(folder: &Path, name: &str) -> Result<Reply, StatusCode> {
    let name = if name.is_empty() { "index.html" } else { name };
    let is_plain = |stem: &str| stem.bytes().all(|byte| byte.is_ascii_lowercase());
    let kind = match name.split_once('.').filter(|(stem, _)| is_plain(stem)) {
        Some((_, "html")) => "text/html; charset=utf-8",
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        _ => return Err(StatusCode::NOT_FOUND),
    };
    Ok(reply(kind, fs::read(folder.join(name)).map_err(|_| StatusCode::NOT_FOUND)?))
}

/// The end of an upload's name, with only characters that are safe in a file's name.
fn file_name(encoded: &str) -> String {
    let safe = |char: char| if char.is_alphanumeric() || " .-".contains(char) { char } else { '_' };
    let name = Vec::from_iter(percent_decode_str(encoded).decode_utf8_lossy().chars().map(safe));
    let name = String::from_iter(&name[name.len().saturating_sub(60)..]);
    Some(name.trim_end_matches(['.', ' '])).filter(|name| !name.is_empty()).unwrap_or("file").into()
}

fn reply(kind: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut response = Response::new(Full::new(body.into()).boxed_unsync());
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_stays_in_its_folder_whatever_its_name() {
        assert_eq!(file_name("caf%C3%A9%20sales.csv"), "café sales.csv");
        assert_eq!(file_name("..%2F..%5Cx"), ".._.._x");
        assert_eq!(file_name(".."), "file");
    }
}
