//! The tools of an MCP server, which a turn calls without asking its host.

use std::{
    sync::mpsc::{Receiver, channel},
    time::Instant,
};

use serde_json::{Value, json};

use super::{
    Events, FakeHost, NEVER,
    model::{
        Reply::{Calls, Says},
        calls,
    },
    prompt,
};
use crate::{
    govern::egress,
    mcp::{Client, HttpServer, Incoming, notification},
    platform::runtime,
};

/// A server on loopback, and a client of it. The test answers the server's calls.
struct Server {
    calls: Receiver<Incoming>,
    client: Client,
    _http: HttpServer,
}

impl Server {
    /// Starts a server, and gives `host` its one tool as `db__query`.
    fn start(host: &mut FakeHost, effect: &str) -> Self {
        let runtime = runtime().unwrap();
        let _inside = runtime.enter();
        let (sender, mut requests) = tokio::sync::mpsc::unbounded_channel::<Incoming>();
        let (http, (forward, calls)) = (HttpServer::start(sender).unwrap(), channel());
        runtime.spawn(async move {
            while let Some(request) = requests.recv().await {
                match request.method() {
                    "tools/call" => drop(forward.send(request)),
                    _ => request.answer(|| json!([])),
                }
            }
        });
        let url = format!("{}/{}", http.url(), http.token());
        let address = json!({"url": url, "args": [], "env": {}, "headers": {}});
        let client = Client::default();
        client.open(serde_json::from_value(address).unwrap()).unwrap().wait(NEVER).unwrap();
        host.settings["host_tools"] = json!([{
            "name": "db__query",
            "description": "Queries.",
            "parameters": {"type": "object"},
            "effect": effect,
            "source": "server",
            "server": {"client": client.id().unwrap(), "name": "query"},
        }]);
        Self { calls, client, _http: http }
    }

    fn next_call(&self) -> Incoming {
        self.calls.recv_timeout(NEVER).unwrap()
    }

    /// Runs a turn in which the model calls the tool and the server gives `result`.
    fn answer_with(&self, host: &FakeHost, result: Value) -> Events {
        host.model.add([calls("db__query", json!({"n": 1})), Says("Done.")]);
        host.run(prompt("Go"), |_, event| {
            assert_ne!(event["type"], "question");
            if event["type"] == "call_started" {
                let call = self.next_call();
                assert_eq!(call.message["params"]["name"], "query");
                assert_eq!(call.arguments(), json!({"n": 1}));
                call.respond("result", result.clone());
            }
        })
    }
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn last_message(host: &FakeHost) -> String {
    host.model.last_messages().pop().unwrap()
}

fn wait_until_cancelled(call: &Incoming) {
    let cancelled = async { tokio::time::timeout(NEVER, call.withdrawn.cancelled()).await };
    runtime().unwrap().block_on(cancelled).unwrap();
}

#[test]
fn text_and_failures_reach_the_model_unless_only_the_schema_is_shared() {
    let mut host = FakeHost::new([]);
    let server = Server::start(&mut host, "read");
    assert_eq!(
        server.answer_with(&host, text("\x1b[1m7 rows")).each("call_ended", "status"),
        ["completed"]
    );
    assert_eq!(last_message(&host), "tool: 7 rows");

    let mut failure = text("No such table");
    failure["isError"] = true.into();
    assert_eq!(server.answer_with(&host, failure).each("call_ended", "status"), ["failed"]);
    assert_eq!(last_message(&host), "tool: No such table");

    host.settings["share_data"] = "schema".into();
    assert_eq!(server.answer_with(&host, text("7 rows")).each("call_ended", "output"), ["7 rows"]);
    assert_eq!(last_message(&host), "tool: The result stays local.");
}

#[test]
fn an_image_goes_to_the_model_only_with_plot_vision() {
    let mut host = FakeHost::new([]);
    let server = Server::start(&mut host, "read");
    let photo =
        json!({"content": [{"type": "image", "mimeType": "image/jpeg", "data": "/9j/4AAQ"}]});
    server.answer_with(&host, photo.clone());
    assert_eq!(last_message(&host), "tool: [An image]");
    host.settings["plot_vision"] = true.into();
    server.answer_with(&host, photo);
    assert!(last_message(&host).contains("data:image/jpeg;base64,/9j/4AAQ"));
}

#[test]
fn a_call_with_effects_passes_the_gate_and_is_listed_as_irreversible() {
    let mut host = FakeHost::new([calls("db__query", json!({})), Says("Fine.")]);
    let server = Server::start(&mut host, "external");
    assert_eq!(host.ask("Go", &[json!({"answer": "no"})]).each("call_ended", "status"), ["denied"]);
    assert!(server.calls.try_recv().is_err());

    host.settings["permission_policy"] = "auto-allow".into();
    let events = server.answer_with(&host, text("Dropped"));
    assert_eq!(events.outcome()["irreversible"], json!([{"kind": "tool", "name": "db__query"}]));
}

#[test]
fn progress_is_masked_thinned_and_given_to_the_call_that_it_is_about() {
    let query = |n| ("db__query", json!({"n": n}));
    let mut host = FakeHost::new([Calls(vec![query(0), query(1)]), Says("Done.")]);
    let server = Server::start(&mut host, "read");
    let secret = "pr0gr3ss-k9j8h7g6f5";
    egress::learn("PROGRESS_KEY", secret);
    let (mut ids, mut running, started) = (Vec::new(), Vec::new(), Instant::now());
    let events = host.run(prompt("Go"), |_, event| {
        if event["type"] == "call_started" {
            ids.push(event["call"].clone());
            running.push(server.next_call());
        }
        if event["type"] == "call_started" && running.len() == 2 {
            let second = running.iter().find(|call| call.arguments()["n"] == 1).unwrap();
            let token = &second.message["params"]["_meta"]["progressToken"];
            for step in 0..20 {
                let report = json!({"progressToken": token, "progress": step, "message": secret});
                (second.send)(notification("notifications/progress", report));
            }
        } else if event["type"] == "output" {
            running.drain(..).for_each(|call| call.respond("result", text("ok")));
        }
    });
    let reported = events.each("output", "call");
    assert!((1..=1 + started.elapsed().as_secs()).contains(&(reported.len() as u64)));
    assert!(reported.iter().all(|call| *call == ids[1]));
    let shown = events.each("output", "text")[0].to_string();
    assert!(shown.contains(egress::PLACEHOLDER) && !shown.contains(secret), "{shown}");
}

#[test]
fn a_stop_cancels_the_call_at_the_server() {
    let mut host = FakeHost::new([calls("db__query", json!({}))]);
    let server = Server::start(&mut host, "read");
    let events = host.run(prompt("Go"), |turn, event| {
        if event["type"] == "call_started" {
            let call = server.next_call();
            turn.cancel();
            wait_until_cancelled(&call);
        }
    });
    assert_eq!(events.outcome()["stop_reason"], "interrupted");
}

#[test]
fn a_call_that_is_not_answered_in_time_or_has_no_server_fails_and_the_turn_goes_on() {
    let script = || [calls("db__query", json!({})), Says("Done.")];
    let mut host = FakeHost::new(script());
    let server = Server::start(&mut host, "read");
    host.settings["eval_timeout"] = 0.01.into();
    assert_eq!(host.ask("Go", &[]).outcome()["text"], "Done.");
    assert!(last_message(&host).contains("timed out after 0.01 s"));

    server.client.close().unwrap().wait(NEVER).unwrap();
    host.settings["eval_timeout"] = 0.into();
    host.model.add(script());
    assert_eq!(host.ask("Again", &[]).each("call_ended", "status"), ["failed"]);
    assert_eq!(last_message(&host), "tool: Error: The MCP server has stopped.");
}
