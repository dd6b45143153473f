//! One request and its streamed reply.

use std::{
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use reqwest::{RequestBuilder, Response, Url, header::CONTENT_TYPE};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::timeout;

use super::{
    failure::Failure,
    wire::{Decoded, Decoder, Delta, Outgoing},
};
use crate::{backend::check_written, json, net::Target, protocol::Stop};

/// The longest replies are 128,000 tokens, in events of some 300 bytes each.
const MAX_REPLY_BYTES: usize = 128 << 20;
const MAX_ERROR_BYTES: usize = 1 << 20;
pub(super) const MAX_CALLS: usize = 256;

pub(super) async fn exchange(
    Outgoing { target, url, headers, body, context, only_start, .. }: Outgoing<'_>,
    mut decoder: Box<dyn Decoder>,
) -> Result<Decoded, Failure> {
    let request = target.client.post(url).headers(headers).body(body);
    let response = send(request, target.idle_timeout).await?;

    let written = AtomicUsize::new(0);
    let fits = |text: &str| {
        check_written(written.fetch_add(text.len(), Ordering::Relaxed) + text.len())
            .map_err(Failure::Unusable)
    };
    let mut emit = |delta| match delta {
        Delta::Text(text) if !text.is_empty() && fits(&text).is_ok() => context.stream_text(text),
        Delta::Thought(text) if !text.is_empty() && fits(&text).is_ok() => {
            context.stream_thought(text)
        }
        _ => {}
    };
    let kind = response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes());
    let [whole, by_line] = ["application/json", "application/x-ndjson"]
        .map(|name| kind.is_some_and(|kind| kind.starts_with(name.as_bytes())));
    let chunks = chunks(response, target.idle_timeout, MAX_REPLY_BYTES);
    if whole {
        decoder.whole(checked(&read_all(chunks).await?)?, &mut emit)?;
        fits("")?;
    } else {
        let mut events = if by_line { lines(chunks) } else { server_sent_events(chunks) };
        while let Some(data) = events.try_next().await? {
            if !data.is_empty() {
                decoder.event(checked(&data)?, &mut emit)?;
                fits("")?;
            }
            if only_start && written.load(Ordering::Relaxed) > 0 {
                return Ok(Decoded::new(Stop::Interrupted));
            }
            if decoder.ended() {
                // Only a connection whose body was read to its end is used again.
                tokio::spawn(timeout(Duration::from_secs(1), events.count()));
                break;
            }
        }
    }
    within_limits(
        decoder.finish().ok_or_else(|| Failure::Broken("it stopped before its end".into()))?,
    )
}

type Events = BoxStream<'static, Result<String, Failure>>;

/// The data of each event.
fn server_sent_events(
    chunks: impl Stream<Item = Result<Bytes, Failure>> + Send + 'static,
) -> Events {
    // A blank line at the end completes a last event that the server left open.
    let closing = stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
    SseByteStream::new(chunks.chain(closing))
        .map(|event| Ok(event?.data.unwrap_or_default()))
        .boxed()
}

fn lines(chunks: impl Stream<Item = Result<Bytes, Failure>> + Send + 'static) -> Events {
    let mut unfinished = Vec::new();
    let split = move |chunk: Bytes| {
        let end = memchr::memrchr(b'\n', &chunk).map_or(0, |at| unfinished.len() + at + 1);
        unfinished.extend_from_slice(&chunk);
        let text = String::from_utf8_lossy(unfinished.drain(..end).as_slice()).into_owned();
        stream::iter(Vec::from_iter(text.lines().map(|line| Ok(line.to_owned()))))
    };
    chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n"))])).map_ok(split).try_flatten().boxed()
}

fn checked(text: &str) -> Result<&str, Failure> {
    json::check(text.as_bytes()).map(|()| text).map_err(Failure::Unusable)
}

pub(super) fn within_limits(reply: Decoded) -> Result<Decoded, Failure> {
    let arguments = reply.calls.iter().map(|call| call.arguments.len());
    check_written(arguments.sum()).map_err(Failure::Unusable)?;
    if reply.calls.len() > MAX_CALLS {
        return Err(Failure::Unusable(format!("it has over {MAX_CALLS} tool calls")));
    }
    Ok(reply)
}

/// A POST of `body`, or else a GET, whose reply is one piece of JSON.
pub(super) async fn json(target: &Target, body: Option<Vec<u8>>) -> Result<Value, Failure> {
    json_at(target, target.url.clone(), body).await
}

/// Like [`json`], at another address of the same server.
pub(super) async fn json_at(
    target: &Target,
    url: Url,
    body: Option<Vec<u8>>,
) -> Result<Value, Failure> {
    let request = match body {
        Some(body) => target.client.post(url).body(body),
        None => target.client.get(url),
    };
    let response = send(request.headers(target.headers.clone()), target.idle_timeout).await?;
    let text = read_all(chunks(response, target.idle_timeout, MAX_REPLY_BYTES)).await?;
    serde_json::from_str(checked(&text)?).map_err(|_| Failure::Unusable("it is not JSON".into()))
}

async fn send(request: RequestBuilder, idle_timeout: Duration) -> Result<Response, Failure> {
    let response = timeout(idle_timeout, request.send()).await.map_err(|_| Failure::Silent)??;
    if response.status().is_success() {
        return Ok(response);
    }
    let (status, headers) = (response.status(), response.headers().clone());
    let body = read_all(chunks(response, idle_timeout, MAX_ERROR_BYTES)).await.unwrap_or_default();
    Err(Failure::from_response(status, &headers, &body))
}

/// The body, failing once the server has been silent too long or has sent too much.
fn chunks(
    response: Response,
    idle_timeout: Duration,
    limit: usize,
) -> impl Stream<Item = Result<Bytes, Failure>> {
    stream::try_unfold((response, 0), move |(mut response, read)| async move {
        match timeout(idle_timeout, response.chunk()).await.map_err(|_| Failure::Silent)?? {
            Some(chunk) if read + chunk.len() > limit => {
                Err(Failure::Unusable(format!("it is over {} MiB", limit >> 20)))
            }
            Some(chunk) => {
                let read = read + chunk.len();
                Ok(Some((chunk, (response, read))))
            }
            None => Ok(None),
        }
    })
}

async fn read_all(chunks: impl Stream<Item = Result<Bytes, Failure>>) -> Result<String, Failure> {
    let mut chunks = pin!(chunks);
    let mut body = Vec::new();
    while let Some(chunk) = chunks.next().await {
        body.extend_from_slice(&chunk?);
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}
