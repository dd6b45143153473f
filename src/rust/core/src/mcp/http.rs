//! MCP's streamable HTTP transport, on loopback, for the clients that have its token.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    Method, Response, StatusCode,
    body::Frame,
    header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue, ORIGIN},
};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Incoming;
use crate::{
    loopback::{Port, Reply, Request, Token, body_of, empty},
    platform::lock,
};

const MAX_BODY_BYTES: usize = 32 << 20;
/// How long the stream of a dropped call stays open. Copilot takes its end for a failed call and
/// asks its model again, so it must first have been told to stop.
const UNANSWERED: std::time::Duration = std::time::Duration::from_secs(3);
const SESSION: &str = "mcp-session-id";

/// Dropping it closes the port and its connections.
pub(crate) struct HttpServer {
    state: Arc<State>,
    _running: DropGuard,
}

struct State {
    address: String,
    token: Token,
    requests: mpsc::UnboundedSender<Incoming>,
    /// The streams that clients hold open for notifications.
    listeners: Mutex<Vec<mpsc::UnboundedSender<Value>>>,
    /// The requests that a client may yet cancel, by its session and their id.
    open: Mutex<HashMap<(HeaderValue, String), CancellationToken>>,
}

impl HttpServer {
    pub fn start(requests: mpsc::UnboundedSender<Incoming>) -> io::Result<Self> {
        let port = Port::open()?;
        let state = Arc::new(State {
            address: port.address.to_string(),
            token: Token::new()?,
            requests,
            listeners: Mutex::default(),
            open: Mutex::default(),
        });
        let served = state.clone();
        Ok(Self { state, _running: port.serve(move |request| served.clone().handle(request)) })
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.state.address)
    }

    /// Each request needs it, as a bearer token or after a `/` at the end of the URL.
    pub fn token(&self) -> &str {
        self.state.token.text()
    }

    pub fn notify(&self, message: &Value) {
        lock(&self.state.listeners).retain(|listener| listener.send(message.clone()).is_ok());
    }
}

impl State {
    async fn handle(self: Arc<Self>, request: Request) -> Result<Reply, StatusCode> {
        self.admit(&request)?;
        // Without a session Copilot opens no stream for notifications.
        let session =
            request.headers().get(SESSION).cloned().unwrap_or_else(|| fastrand::u64(..).into());
        let (sender, messages) = mpsc::unbounded_channel();
        let mut withdrawn = CancellationToken::new();
        match *request.method() {
            Method::GET => {
                let mut listeners = lock(&self.listeners);
                listeners.retain(|listener| !listener.is_closed());
                listeners.push(sender);
            }
            Method::POST => {
                let body = body_of(request, MAX_BODY_BYTES).await?;
                crate::json::check(&body).map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
                let message: Value = serde_json::from_slice(&body)
                    .ok()
                    .filter(Value::is_object)
                    .ok_or(StatusCode::BAD_REQUEST)?;
                let mut open = lock(&self.open);
                if message["method"] == "notifications/cancelled" {
                    let key = (session.clone(), message["params"]["requestId"].to_string());
                    open.get(&key).into_iter().for_each(CancellationToken::cancel);
                }
                if message["id"].is_null() || message["method"].is_null() {
                    return Ok(empty(StatusCode::ACCEPTED));
                }
                let incoming = Incoming::new(message, move |message| drop(sender.send(message)));
                withdrawn = incoming.withdrawn.clone();
                open.retain(|_, request| !request.is_cancelled());
                open.insert(
                    (session.clone(), incoming.message["id"].to_string()),
                    withdrawn.clone(),
                );
                self.requests.send(incoming).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
            }
            _ => return Err(StatusCode::METHOD_NOT_ALLOWED),
        }
        let mut response = events(messages, withdrawn);
        response.headers_mut().insert(SESSION, session);
        Ok(response)
    }

    fn admit(&self, request: &Request) -> Result<(), StatusCode> {
        let header =
            |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let ours = |host: &str| host.replacen("localhost", "127.0.0.1", 1) == self.address;
        // A web page can reach loopback, but not without naming its origin or its own host.
        let foreign =
            header(ORIGIN).is_some_and(|origin| !origin.strip_prefix("http://").is_some_and(ours));
        if foreign || !header(HOST).is_some_and(ours) {
            return Err(StatusCode::FORBIDDEN);
        }
        let given = [
            header(AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")),
            request.uri().path().strip_prefix("/mcp/"),
        ];
        let right = given.into_iter().flatten().any(|token| self.token.is(token));
        if right { Ok(()) } else { Err(StatusCode::UNAUTHORIZED) }
    }
}

/// A stream of server-sent events. Cancelling `ended` closes the stream, and closing the stream
/// cancels `ended`.
fn events(messages: mpsc::UnboundedReceiver<Value>, ended: CancellationToken) -> Reply {
    let guard = ended.clone().drop_guard();
    let next = |messages: Option<mpsc::UnboundedReceiver<Value>>| async {
        let mut messages = messages?;
        let Some(message) = messages.recv().await else {
            tokio::time::sleep(UNANSWERED).await;
            return None;
        };
        let more = message.get("method").map(|_| messages);
        Some((message, more))
    };
    let frames = stream::unfold(Some(messages), next).take_until(ended.cancelled_owned()).map(
        move |message| {
            let _held = &guard;
            Ok(Frame::data(Bytes::from(format!("data: {message}\n\n"))))
        },
    );
    let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    response
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn only_a_program_with_the_token_gets_in() {
        let (sender, mut requests) = mpsc::unbounded_channel();
        let server = HttpServer::start(sender).unwrap();
        let address = &server.state.address;
        let status = |headers: String| {
            let mut socket = std::net::TcpStream::connect(address).unwrap();
            let body = r#"{"id":1,"method":"ping"}"#;
            write!(
                socket,
                "POST /mcp HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
            let mut line = [0; 12];
            socket.read_exact(&mut line).unwrap();
            String::from_utf8_lossy(&line[9..]).into_owned()
        };
        let (host, token) = (
            format!("Host: {address}\r\n"),
            format!("Authorization: Bearer {}\r\n", server.token()),
        );
        assert_eq!(status(host.clone()), "401");
        assert_eq!(status(format!("{host}Authorization: Bearer wrong\r\n")), "401");
        assert_eq!(status(format!("{host}{token}Origin: http://127.0.0.1:1\r\n")), "403");
        assert_eq!(status(format!("Host: page.test\r\n{token}")), "403");
        assert!(requests.try_recv().is_err());
        assert_eq!(status(format!("{host}{token}")), "200");
        assert_eq!(requests.try_recv().unwrap().method(), "ping");
    }
}
