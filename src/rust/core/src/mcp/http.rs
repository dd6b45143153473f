//! MCP's streamable HTTP transport, on loopback, for the one client that has its token.

use std::{
    convert::Infallible,
    io,
    sync::{Arc, Mutex},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, Empty, Limited, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Method, Request, Response, StatusCode,
    body::{self, Frame},
    header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue, ORIGIN},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use ring::{
    digest::{SHA256, digest},
    rand,
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Incoming;
use crate::process::lock;

const MAX_BODY_BYTES: usize = 32 << 20;

type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Dropping it closes the port and its connections.
pub(crate) struct HttpServer {
    state: Arc<State>,
    _running: DropGuard,
}

struct State {
    address: String,
    authorization: String,
    requests: mpsc::UnboundedSender<Incoming>,
    /// The stream that the client holds open for notifications.
    listener: Mutex<Option<mpsc::UnboundedSender<Value>>>,
}

impl HttpServer {
    pub async fn start(requests: mpsc::UnboundedSender<Incoming>) -> io::Result<Self> {
        let socket = TcpListener::bind(std::net::SocketAddr::from(([127, 0, 0, 1], 0))).await?;
        let token: [u8; 32] = rand::generate(&rand::SystemRandom::new())
            .map_err(|_| io::Error::other("no randomness"))?
            .expose();
        let state = Arc::new(State {
            address: socket.local_addr()?.to_string(),
            authorization: format!("Bearer {}", URL_SAFE_NO_PAD.encode(token)),
            requests,
            listener: Mutex::default(),
        });
        let running = CancellationToken::new();
        tokio::spawn(running.clone().run_until_cancelled_owned(accept(
            socket,
            state.clone(),
            running.clone(),
        )));
        Ok(Self { state, _running: running.drop_guard() })
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.state.address)
    }

    /// The value of the header that each request needs.
    pub fn authorization(&self) -> &str {
        &self.state.authorization
    }

    pub fn notify(&self, message: Value) {
        if let Some(listener) = &*lock(&self.state.listener) {
            let _ = listener.send(message);
        }
    }
}

async fn accept(socket: TcpListener, state: Arc<State>, running: CancellationToken) {
    while let Ok((connection, _)) = socket.accept().await {
        let _ = connection.set_nodelay(true);
        let state = state.clone();
        let service = service_fn(move |request| {
            let state = state.clone();
            async move { Ok::<_, Infallible>(state.handle(request).await.unwrap_or_else(empty)) }
        });
        tokio::spawn(running.clone().run_until_cancelled_owned(
            http1::Builder::new().serve_connection(TokioIo::new(connection), service),
        ));
    }
}

impl State {
    async fn handle(&self, request: Request<body::Incoming>) -> Result<Reply, StatusCode> {
        let header = |name| request.headers().get(name).map_or(&[][..], HeaderValue::as_bytes);
        // A web page can reach loopback, but not without naming its origin or its own host.
        if request.headers().contains_key(ORIGIN) || header(HOST) != self.address.as_bytes() {
            return Err(StatusCode::FORBIDDEN);
        }
        // Hashes are compared, so that the time taken says nothing of the token.
        if digest(&SHA256, header(AUTHORIZATION)).as_ref()
            != digest(&SHA256, self.authorization.as_bytes()).as_ref()
        {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let (sender, messages) = mpsc::unbounded_channel();
        match *request.method() {
            Method::GET => *lock(&self.listener) = Some(sender),
            Method::POST => {
                let body = Limited::new(request.into_body(), MAX_BODY_BYTES)
                    .collect()
                    .await
                    .map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
                let message: Value = serde_json::from_slice(&body.to_bytes())
                    .ok()
                    .filter(Value::is_object)
                    .ok_or(StatusCode::BAD_REQUEST)?;
                if message["id"].is_null() || message["method"].is_null() {
                    return Ok(empty(StatusCode::ACCEPTED));
                }
                let incoming = Incoming::new(message, move |message| drop(sender.send(message)));
                self.requests.send(incoming).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
            }
            _ => return Err(StatusCode::METHOD_NOT_ALLOWED),
        }
        Ok(events(messages))
    }
}

fn empty(status: StatusCode) -> Reply {
    let mut response = Response::new(Empty::new().boxed_unsync());
    *response.status_mut() = status;
    response
}

fn events(mut messages: mpsc::UnboundedReceiver<Value>) -> Reply {
    let frame = |message: Value| Ok(Frame::data(Bytes::from(format!("data: {message}\n\n"))));
    let frames =
        stream::poll_fn(move |waker| messages.poll_recv(waker).map(|message| message.map(frame)));
    let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    // Without a session Copilot opens no stream for notifications. The token is what identifies it.
    response.headers_mut().insert("mcp-session-id", HeaderValue::from_static("hal"));
    response
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn only_a_program_with_the_token_gets_in() {
        let (sender, mut requests) = mpsc::unbounded_channel();
        let server = HttpServer::start(sender).await.unwrap();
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
            format!("Authorization: {}\r\n", server.authorization()),
        );
        assert_eq!(status(host.clone()), "401");
        assert_eq!(status(format!("{host}Authorization: Bearer wrong\r\n")), "401");
        assert_eq!(status(format!("{host}{token}Origin: http://{address}\r\n")), "403");
        assert_eq!(status(format!("Host: page.test\r\n{token}")), "403");
        assert!(requests.try_recv().is_err());
        assert_eq!(status(format!("{host}{token}")), "200");
        assert_eq!(requests.try_recv().unwrap().method(), "ping");
    }
}
