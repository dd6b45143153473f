//! The floor for bench/cli.R: `direct claude|copilot PROGRAM TURNS` drives a CLI with no hal, answers
//! each tool call at once, and prints the seconds that each turn takes.

use std::{
    error::Error,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
    thread,
    time::Instant,
};

use serde_json::{Value, json};

type Fallible<T> = Result<T, Box<dyn Error>>;

const CLAUDE: &str = r#"-p --input-format=stream-json --output-format=stream-json --verbose --include-partial-messages --tools= --strict-mcp-config --permission-mode dontAsk --allowedTools mcp__r --safe-mode --setting-sources=user --disable-slash-commands --no-session-persistence --mcp-config {"mcpServers":{"r":{"type":"sdk","name":"r"}}}"#;
const COPILOT: &str = "--acp --no-auto-update --available-tools r --allow-tool r --disable-builtin-mcps --no-remote-export";

fn main() -> Fallible<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [kind, program, turns] = &args[..] else {
        return Err("usage: direct KIND PROGRAM TURNS".into());
    };
    let claude = kind == "claude";
    let mut child = Command::new(program)
        .args(if claude { CLAUDE } else { COPILOT }.split(' '))
        .env("ENABLE_TOOL_SEARCH", "false")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (mut input, output) =
        (child.stdin.take().ok_or("no input")?, child.stdout.take().ok_or("no output")?);
    let mut lines = BufReader::new(output).lines();
    let mut exchange = |message: Value| -> Fallible<Value> {
        input.write_all(format!("{message}\n").as_bytes())?;
        loop {
            let line: Value = serde_json::from_str(&lines.next().ok_or("the CLI ended")??)?;
            if line["request"]["subtype"] == "mcp_message" {
                let response = json!({"subtype": "success", "request_id": line["request_id"], "response": {"mcp_response": mcp(&line["request"]["message"])}});
                input.write_all(
                    format!("{}\n", json!({"type": "control_response", "response": response}))
                        .as_bytes(),
                )?;
            } else if line["type"] == "result"
                || line["type"] == "control_response"
                || (!claude && line["method"].is_null())
            {
                return Ok(line);
            }
        }
    };

    let rpc = |method: &str, params: Value| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let text = json!([{"type": "text", "text": "Go"}]);
    let prompt = if claude {
        exchange(
            json!({"type": "control_request", "request_id": "1", "request": {"subtype": "initialize", "sdkMcpServers": ["r"], "systemPrompt": ["Help."]}}),
        )?;
        json!({"type": "user", "client_composed": true, "message": {"role": "user", "content": text}})
    } else {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = json!({"type": "http", "name": "r", "url": format!("http://{}/mcp", listener.local_addr()?), "headers": []});
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|socket| drop(thread::spawn(|| drop(serve(socket)))))
        });
        exchange(rpc("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})))?;
        let session = exchange(rpc(
            "session/new",
            json!({"cwd": std::env::current_dir()?, "mcpServers": [server]}),
        ))?;
        rpc("session/prompt", json!({"sessionId": session["result"]["sessionId"], "prompt": text}))
    };
    for _ in 0..turns.parse()? {
        let start = Instant::now();
        exchange(prompt.clone())?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    drop(input);
    child.wait()?;
    Ok(())
}

fn mcp(request: &Value) -> Value {
    let id = request.get("id").cloned().unwrap_or(0.into());
    let result = match request["method"].as_str().unwrap_or_default() {
        "initialize" => {
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "r", "version": "0"}})
        }
        "tools/list" => {
            json!({"tools": [{"name": "eval_r", "inputSchema": {"type": "object", "properties": {"code": {"type": "string"}}}}]})
        }
        "tools/call" => json!({"content": [{"type": "text", "text": "[1] 2"}]}),
        "server/discover" => {
            return json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "unknown"}});
        }
        _ => json!({}),
    };
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn serve(socket: TcpStream) -> Fallible<()> {
    socket.set_nodelay(true)?;
    let mut socket = BufReader::new(socket);
    loop {
        let head: Vec<String> = socket
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head
            .iter()
            .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.ok_or("no body")?];
        socket.read_exact(&mut body)?;
        let request: Value = serde_json::from_slice(&body)?;
        let (status, body) = if request["id"].is_null() {
            (202, String::new())
        } else {
            (200, mcp(&request).to_string())
        };
        let response = format!(
            "HTTP/1.1 {status} X\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.get_mut().write_all(response.as_bytes())?;
    }
}
