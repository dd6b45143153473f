//! Serves the live session to an outside agent.
//!
//! The handshake and the list of tools are answered at once, however busy the host is. Calls wait in
//! a queue, and a bell tells the host to run each as a turn of its own.

use std::{
    collections::VecDeque,
    net::{Ipv4Addr, UdpSocket},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    Error,
    context::Context,
    govern::egress,
    history::History,
    mcp::{HttpServer, Incoming, PROGRESS, notification},
    platform::{PerProcess, lock, runtime},
    tool::Request,
};

const MAX_WAITING: usize = 256;

static SERVED: PerProcess<Mutex<Option<Arc<Served>>>> = PerProcess::new();

struct Served {
    http: HttpServer,
    tools: Mutex<Value>,
    calls: Mutex<VecDeque<Owed>>,
    /// A pair of sockets, which every system can wait on: the end to ring, and the end to listen at.
    bell: [UdpSocket; 2],
}

/// A call that has had no answer. If it is dropped it gets one, or its client would wait for ever.
struct Owed(Option<Arc<Incoming>>, &'static str);

impl Drop for Owed {
    fn drop(&mut self) {
        if let Some(call) = &self.0 {
            call.respond(
                "result",
                json!({"content": [{"type": "text", "text": self.1}], "isError": true}),
            );
        }
    }
}

/// Starts the server. Gives its `url`, token included, and the number of the `bell`'s socket.
pub fn start() -> Result<Value, Error> {
    let runtime = runtime()?;
    let _inside = runtime.enter();
    let (sender, requests) = mpsc::unbounded_channel();
    let open = || {
        let bell = [
            UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?,
            UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?,
        ];
        bell[0].connect(bell[1].local_addr()?)?;
        bell[1].connect(bell[0].local_addr()?)?;
        Ok((HttpServer::start(sender)?, bell))
    };
    let (http, bell) = open()
        .map_err(|error: std::io::Error| Error::Mcp(format!("could not be started: {error}.")))?;
    egress::learn("the token of hal_mcp_serve()", http.token());
    #[cfg(unix)]
    let number = std::os::fd::AsRawFd::as_raw_fd(&bell[1]);
    #[cfg(windows)]
    let number = std::os::windows::io::AsRawSocket::as_raw_socket(&bell[1]);
    let about = json!({"url": format!("{}/{}", http.url(), http.token()), "bell": number});
    let served =
        Arc::new(Served { http, tools: Mutex::new(json!([])), calls: Mutex::default(), bell });
    runtime.spawn(receive(Arc::downgrade(&served), requests));
    *lock(SERVED.get()) = Some(served);
    Ok(about)
}

pub fn stop() {
    lock(SERVED.get()).take();
}

/// Whether a call is waiting, after at most `wait`. It silences the bell.
pub fn waiting(wait: Duration) -> bool {
    let Some(served) = lock(SERVED.get()).clone() else { return false };
    let (bell, any) = (&served.bell[1], || !lock(&served.calls).is_empty());
    if !any() && bell.set_nonblocking(false).and(bell.set_read_timeout(Some(wait))).is_ok() {
        let _ = bell.recv(&mut [0]);
    }
    while bell.set_nonblocking(true).is_ok() && bell.recv(&mut [0]).is_ok() {}
    any()
}

/// Answers the waiting calls without running them.
pub fn refuse_waiting() {
    lock(SERVED.get()).iter().for_each(|served| lock(&served.calls).clear());
}

async fn receive(served: Weak<Served>, mut requests: mpsc::UnboundedReceiver<Incoming>) {
    while let (Some(request), Some(served)) = (requests.recv().await, served.upgrade()) {
        if request.method() != "tools/call" {
            request.answer(|| lock(&served.tools).clone());
            continue;
        }
        let call = Arc::new(request);
        tokio::spawn(keep_alive(Arc::downgrade(&call)));
        let owed = Owed(
            Some(call),
            "R could not take this call, so it did not run. The user's console may say why.",
        );
        let mut calls = lock(&served.calls);
        if calls.len() < MAX_WAITING {
            calls.push_back(owed);
            let _ = served.bell[0].send(&[0]);
        }
    }
}

async fn keep_alive(call: Weak<Incoming>) {
    loop {
        tokio::time::sleep(PROGRESS).await;
        let Some(call) = call.upgrade() else { return };
        call.report_progress();
    }
}

/// Offers this turn's tools, and runs the call that has waited longest, if there is one.
pub(super) async fn serve_next(context: &Context) -> Result<(), Error> {
    let Some(served) = lock(SERVED.get()).clone() else { return Ok(()) };
    let tools = context.mcp_tools()?;
    if std::mem::replace(&mut *lock(&served.tools), tools.clone()) != tools {
        served.http.notify(&notification("notifications/tools/list_changed", json!({})));
    }
    let next = lock(&served.calls).pop_front();
    let Some(mut owed) = next else { return Ok(()) };
    let Some(call) = owed.0.clone().filter(|call| !call.withdrawn.is_cancelled()) else {
        owed.0 = None;
        return Ok(());
    };
    owed.1 = "This call was stopped in R. It may have had effects.";

    // The client keeps the history.
    *context.history() = History::default();
    let requests = vec![Request::from(&*call)];
    context.record_reply(&requests, None);
    context.run_calls(requests).await?;
    let notes = std::mem::take(&mut *lock(&context.state.notes));
    if let Some(result) = context.history().last_open_result().filter(|_| !notes.is_empty()) {
        result.text = context.egress.echo(format!("{}\n{}", notes.join("\n"), result.text));
    }
    context.answer_mcp_call(&call, "an MCP client")?;
    owed.0 = None;
    Ok(())
}
