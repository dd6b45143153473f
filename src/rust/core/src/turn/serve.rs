//! Serves the live session to an outside agent.
//!
//! The handshake and the list of tools are answered at once, however busy the host is. Calls wait
//! in a queue, and a byte on a socket wakes the host to run each as a turn of its own.

use std::{
    collections::VecDeque,
    io,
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
    loopback::Waker,
    mcp::{HttpServer, Incoming, PROGRESS, notification},
    platform::{PerProcess, lock, runtime},
    tool::Request,
};

const MAX_WAITING: usize = 256;
const NOT_RUN: &str =
    "R could not take this call, so it did not run. The user's console may say why.";

static SERVED: PerProcess<Mutex<Option<Arc<Served>>>> = PerProcess::new();

struct Served {
    http: HttpServer,
    tools: Mutex<Value>,
    calls: Mutex<VecDeque<PendingCall>>,
    waker: Waker,
}

/// A call that has had no answer. Dropping it sends `failure`, or its client would wait for ever.
struct PendingCall {
    call: Option<Arc<Incoming>>,
    failure: &'static str,
}

impl Drop for PendingCall {
    fn drop(&mut self) {
        let result = json!({"content": [{"type": "text", "text": self.failure}], "isError": true});
        self.call.take().into_iter().for_each(|call| call.respond("result", result.clone()));
    }
}

/// Starts the server. Returns its `url`, token included, and as `wake_socket` the number of the socket
/// that becomes readable when a call is waiting.
pub fn start() -> Result<Value, Error> {
    let runtime = runtime()?;
    let _inside = runtime.enter();
    let (sender, requests) = mpsc::unbounded_channel();
    let open = || {
        let (http, tools) = (HttpServer::start(sender)?, Mutex::new(json!([])));
        io::Result::Ok(Arc::new(Served {
            http,
            tools,
            calls: Mutex::default(),
            waker: Waker::new()?,
        }))
    };
    let served = open().map_err(|error| Error::Mcp(format!("could not be started: {error}.")))?;
    let http = &served.http;
    egress::learn("the token of hal_mcp_serve()", http.token());
    let url = format!("{}/{}", http.url(), http.token());
    let about = json!({"url": url, "wake_socket": served.waker.socket()});
    runtime.spawn(receive(Arc::downgrade(&served), requests));
    *lock(SERVED.get()) = Some(served);
    Ok(about)
}

pub fn stop() {
    lock(SERVED.get()).take();
}

/// Whether a call is waiting, after at most `wait`. This empties the socket that wakes the host.
pub fn waiting(wait: Duration) -> bool {
    let Some(served) = lock(SERVED.get()).clone() else { return false };
    let any = || !lock(&served.calls).is_empty();
    served.waker.wait(if any() { Duration::ZERO } else { wait });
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
        let pending = PendingCall { call: Some(call), failure: NOT_RUN };
        let mut calls = lock(&served.calls);
        if calls.len() < MAX_WAITING {
            calls.push_back(pending);
            served.waker.wake();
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
    let Some(mut pending) = next else { return Ok(()) };
    let Some(call) = pending.call.clone().filter(|call| !call.withdrawn.is_cancelled()) else {
        pending.call = None;
        return Ok(());
    };
    pending.failure = "This call was stopped in R. It may have had effects.";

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
    pending.call = None;
    Ok(())
}
