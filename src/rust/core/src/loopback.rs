//! What hal's servers share: HTTP on a free port of loopback, a token, and a way to wake the host.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited, combinators::UnsyncBoxBody};
use hyper::{Response, StatusCode, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use ring::{
    digest::{SHA256, digest},
    rand,
};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

pub(crate) type Request = hyper::Request<hyper::body::Incoming>;
pub(crate) type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// A port that is open and not yet served. Use it inside the runtime.
pub(crate) struct Port {
    pub address: SocketAddr,
    socket: TcpListener,
}

impl Port {
    pub fn open() -> io::Result<Self> {
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        Ok(Self { address: socket.local_addr()?, socket: TcpListener::from_std(socket)? })
    }

    /// Answers each request with `handle`. Dropping the result closes the port and its connections.
    pub fn serve<F>(self, handle: impl Fn(Request) -> F + Clone + Send + 'static) -> DropGuard
    where
        F: Future<Output = Result<Reply, StatusCode>> + Send + 'static,
    {
        let running = CancellationToken::new();
        let guard = running.clone().drop_guard();
        tokio::spawn(running.clone().run_until_cancelled_owned(async move {
            loop {
                let Ok((connection, _)) = self.socket.accept().await else {
                    // As when the process is out of descriptors for a moment.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let _ = connection.set_nodelay(true);
                let handle = handle.clone();
                let service = service_fn(move |request| {
                    let reply = handle(request);
                    async move { Ok::<_, Infallible>(reply.await.unwrap_or_else(empty)) }
                });
                tokio::spawn(running.clone().run_until_cancelled_owned(
                    http1::Builder::new().serve_connection(TokioIo::new(connection), service),
                ));
            }
        }));
        guard
    }
}

pub(crate) fn empty(status: StatusCode) -> Reply {
    let mut response = Response::new(Empty::new().boxed_unsync());
    *response.status_mut() = status;
    response
}

pub(crate) async fn body_of(request: Request, most: usize) -> Result<Bytes, StatusCode> {
    let body = Limited::new(request.into_body(), most).collect().await;
    Ok(body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?.to_bytes())
}

pub(crate) struct Token(String);

impl Token {
    pub fn new() -> io::Result<Self> {
        let random = rand::generate(&rand::SystemRandom::new());
        let bytes: [u8; 32] = random.map_err(|_| io::Error::other("no randomness"))?.expose();
        Ok(Self(URL_SAFE_NO_PAD.encode(bytes)))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// Hashes are compared, so that the time taken says nothing of the token.
    pub fn is(&self, given: &str) -> bool {
        let hash = |token: &str| digest(&SHA256, token.as_bytes());
        hash(given).as_ref() == hash(&self.0).as_ref()
    }
}

/// Wakes a host that is idle, by making a socket readable. Every system can wait on a socket.
pub(crate) struct Waker {
    sender: UdpSocket,
    receiver: UdpSocket,
}

impl Waker {
    pub fn new() -> io::Result<Self> {
        let bind = || UdpSocket::bind((Ipv4Addr::LOCALHOST, 0));
        let (sender, receiver) = (bind()?, bind()?);
        sender.connect(receiver.local_addr()?)?;
        receiver.connect(sender.local_addr()?)?;
        Ok(Self { sender, receiver })
    }

    /// The number of the socket that the host waits on.
    pub fn socket(&self) -> u64 {
        crate::platform::socket_number(&self.receiver)
    }

    pub fn wake(&self) {
        let _ = self.sender.send(&[0]);
    }

    /// Waits at most so long to be woken, and then empties the socket.
    pub fn wait(&self, wait: Duration) {
        let socket = &self.receiver;
        let blocks = || socket.set_nonblocking(false).and(socket.set_read_timeout(Some(wait)));
        if !wait.is_zero() && blocks().is_ok() {
            let _ = socket.recv(&mut [0]);
        }
        while socket.set_nonblocking(true).is_ok() && socket.recv(&mut [0]).is_ok() {}
    }
}
