//! The two ways to reach an MCP server: its pipes, and streamable HTTP.

use std::{collections::BTreeMap, convert::Infallible, path::PathBuf, process::Command, sync::Arc};

use reqwest::header::CONTENT_TYPE;
use rmcp::{
    RoleClient,
    service::{RxJsonRpcMessage, TxJsonRpcMessage},
    transport::{
        StreamableHttpClientTransport, Transport, common::client_side_sse::FixedInterval,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    Error,
    net::{self, Target},
    platform::{
        Environment,
        json_process::{JsonProcess, Writer},
    },
};

/// What a program needs to run at all. A server gets these, those that lead through the
/// network, and those that it is given.
const INHERITED: [&str; 24] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "TMPDIR",
    "APPDATA",
    "LOCALAPPDATA",
    "USERPROFILE",
    "USERNAME",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "PROGRAMFILES",
    "COMSPEC",
    "PATHEXT",
    "TEMP",
    "TMP",
    "WINDIR",
    "PROGRAMDATA",
];
/// Room for the largest image that vendors take. rmcp parses a message before hal can count its values.
const MAX_HTTP_MESSAGE_BYTES: usize = 8 << 20;

/// Either a `command` or a `url`.
#[derive(Deserialize)]
pub struct Address {
    command: Option<PathBuf>,
    args: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) url: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
}

pub(super) fn over_http(target: &Target) -> StreamableHttpClientTransport<reqwest::Client> {
    let headers = target.headers.iter().filter(|(name, _)| *name != CONTENT_TYPE);
    let headers = headers.map(|(name, value)| (name.clone(), value.clone()));
    let mut config = StreamableHttpClientTransportConfig::with_uri(target.url.as_str())
        .custom_headers(headers.collect());
    // By default a broken stream is tried for ever, and its call never ends.
    let mut retries = FixedInterval::default();
    retries.max_times = Some(2);
    config.max_json_response_size = MAX_HTTP_MESSAGE_BYTES;
    config.max_sse_event_size = MAX_HTTP_MESSAGE_BYTES;
    config.retry_config = Arc::new(retries);
    StreamableHttpClientTransport::with_client(target.client.clone(), config)
}

pub(super) fn over_pipes(
    address: &Address,
    environment: &Environment,
) -> Result<(JsonProcess, Pipes), Error> {
    let inherited = INHERITED.iter().filter_map(|name| Some((name, environment.get(name)?)));
    let mut command = Command::new(address.command.clone().unwrap_or_default());
    command.args(&address.args).env_clear().envs(inherited);
    command.envs(net::variables(environment)).envs(&address.env);
    let mut process = JsonProcess::start(command, None)
        .map_err(|error| Error::Mcp(format!("could not be started: {error}.")))?;
    let (writer, lines) = process.take_pipes();
    Ok((process, Pipes { writer, lines }))
}

/// rmcp's own transport for a child would take the SIGCHLD handler, which R's packages need.
pub(super) struct Pipes {
    writer: Writer,
    lines: mpsc::Receiver<Option<Value>>,
}

impl Transport<RoleClient> for Pipes {
    type Error = Infallible;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        self.writer.send(json!(message));
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            let Some(line) = self.lines.recv().await? else { continue };
            // Without some answer, the request would wait for ever.
            let error = json!({"code": -32603, "message": "The server's answer is not valid MCP."});
            let stand_in = line["method"]
                .is_null()
                .then(|| json!({"jsonrpc": "2.0", "id": line["id"], "error": error}))
                .filter(|answer| !answer["id"].is_null());
            let mut readings = [line].into_iter().chain(stand_in);
            if let Some(message) = readings.find_map(|json| serde_json::from_value(json).ok()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
