//! A scripted model, served on loopback in OpenAI's format.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use crate::platform::lock;

pub enum Reply {
    Says(&'static str),
    /// Calls to tools, each with its name and arguments.
    Calls(Vec<(&'static str, Value)>),
    /// Text that reaches the model's limit on tokens.
    CutOff(&'static str),
    /// Text after which the connection is lost.
    Breaks(&'static str),
    /// An HTTP error with this status and message.
    Fails(u16, &'static str),
}

pub fn calls(tool: &'static str, input: Value) -> Reply {
    Reply::Calls(vec![(tool, input)])
}

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    requests: Vec<Value>,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/chat", listener.local_addr().unwrap());
        let model = Self { url, state: Arc::default() };
        let state = model.state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                // A turn that is stopped hangs up part-way.
                let _ = serve(&socket, &state);
            }
        });
        model
    }

    pub fn add(&self, replies: impl IntoIterator<Item = Reply>) {
        lock(&self.state).script.extend(replies);
    }

    pub fn requests(&self) -> Vec<Value> {
        lock(&self.state).requests.clone()
    }

    /// The messages of the last request after the system prompt, each as "role: text".
    pub fn last_messages(&self) -> Vec<String> {
        let request = self.requests().pop().unwrap();
        let line = |message: &Value| {
            let calls = message["tool_calls"].as_array().map(|all| format!("{} calls", all.len()));
            let text = calls.unwrap_or_else(|| match &message["content"] {
                Value::String(text) => text.clone(),
                parts => parts.to_string(),
            });
            format!("{}: {text}", message["role"].as_str().unwrap())
        };
        request["messages"].as_array().unwrap()[1..].iter().map(line).collect()
    }
}

fn serve(mut socket: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    let headers = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length =
        headers.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).max();
    let request = serde_json::from_reader(reader.take(length.unwrap_or(0)))?;
    let mut state = lock(state);
    state.requests.push(request);

    let event = |delta: Value, end: Option<&str>| {
        format!("data: {}\n\n", json!({"choices": [{"delta": delta, "finish_reason": end}]}))
    };
    let (status, body) = match state.script.pop_front() {
        Some(Reply::Says(text)) => (200, event(json!({"content": text}), Some("stop"))),
        Some(Reply::CutOff(text)) => (200, event(json!({"content": text}), Some("length"))),
        Some(Reply::Breaks(text)) => (200, event(json!({"content": text}), None)),
        Some(Reply::Calls(calls)) => {
            let calls = calls.iter().zip(0..).map(|((name, input), index)| {
                json!({"index": index, "function": {"name": name, "arguments": input.to_string()}})
            });
            (200, event(json!({"tool_calls": Value::from_iter(calls)}), Some("tool_calls")))
        }
        Some(Reply::Fails(status, message)) => (status, message.into()),
        None => (400, "The script has run out.".into()),
    };
    write!(socket, "HTTP/1.1 {status} -\r\nconnection: close\r\nretry-after: 0\r\n\r\n{body}")
}
