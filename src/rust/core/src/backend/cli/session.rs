//! One running CLI: starting it, hearing from it, and saying what went wrong with it.

use std::{collections::VecDeque, process::Command, time::Duration};

use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout, timeout_at},
};

use super::{
    claude::Claude,
    copilot::Copilot,
    dialect::{CliError, Dialect, Launch, Profile, Signal},
};
use crate::{
    Error,
    context::Context,
    govern::egress::Scanned,
    mcp::{self, HttpServer, Incoming},
    platform::json_process::JsonProcess,
    settings::{CliKind, CliSettings},
};

/// After a line that is not JSON, how long a proper one may take. A stray warning is no failure.
const WAIT_AFTER_BAD_LINE: Duration = Duration::from_secs(10);
/// How long the CLI may take to ask for hal's tools.
const WAIT_FOR_LISTING: Duration = Duration::from_secs(20);
/// Copilot asks for a changed list of tools only before its next request, so hal waits just long
/// enough for it to notice the change.
const WAIT_AFTER_CHANGE: Duration = Duration::from_millis(100);
const SIGNED_OUT: [&str; 4] =
    ["not logged in", "authentication required", "/login", "authentication_error"];

pub(super) struct Session {
    pub dialect: Box<dyn Dialect>,
    pub process: JsonProcess,
    pub idle_timeout: Duration,
    requests: mpsc::UnboundedReceiver<Incoming>,
    server: Option<HttpServer>,
    /// The [stamp](crate::tool::Toolbox::stamp) of the tools that it has been given.
    listed: Option<u64>,
    /// What the CLI said while hal waited for it to ask for the tools.
    held: VecDeque<Signal>,
}

impl Session {
    pub async fn open(
        context: &Context,
        cli: &CliSettings,
        system: &Scanned,
        idle_timeout: Duration,
    ) -> Result<Self, Error> {
        let mut dialect: Box<dyn Dialect> = match cli.kind {
            CliKind::Claude => Box::<Claude>::default(),
            CliKind::Copilot => Box::<Copilot>::default(),
        };
        let (profile, environment) = (dialect.profile(), context.host.environment());
        let failed = |source| Error::CliStart { cli: profile.name, source };
        let (sender, requests) = mpsc::unbounded_channel();
        let server =
            if profile.http { Some(HttpServer::start(sender).map_err(failed)?) } else { None };
        let folder = tempfile::Builder::new()
            .prefix("hal-cli-")
            .tempdir_in(&context.tools.workspace.places.temp)
            .map_err(failed)?;
        let path = folder.path().to_owned();
        let model =
            Some(context.settings.endpoint.model.as_str()).filter(|model| !model.is_empty());
        let launch = Launch {
            environment: &environment,
            folder: &path,
            home: &cli.home,
            system,
            model,
            server: server.as_ref(),
        };

        // In a project's folder it would find that project's hooks and instructions.
        let empty = path.join("empty");
        std::fs::create_dir(&empty).map_err(failed)?;
        let mut command = Command::new(&cli.program);
        command
            .current_dir(&empty)
            .env_clear()
            .envs(&environment.vars)
            .env("PWD", &empty)
            .env("GIT_CEILING_DIRECTORIES", &path);
        dialect.prepare(&mut command, &launch).map_err(failed)?;
        let process = JsonProcess::start(command, Some(folder)).map_err(failed)?;

        let mut session = Self {
            dialect,
            process,
            idle_timeout,
            requests,
            server: None,
            listed: None,
            held: VecDeque::new(),
        };
        let mut result = None;
        loop {
            let next = session.dialect.handshake(result.as_ref(), &launch);
            let version = session.dialect.about().version.clone();
            if let Some(found) = version.filter(|found| is_older(found, profile.oldest)) {
                return Err(Error::CliTooOld { cli: profile.name, found, needed: profile.oldest });
            }
            let Some(request) = next else { break };
            result = Some(session.request(context, request).await?);
        }
        session.server = server;
        Ok(session)
    }

    pub async fn request(&mut self, context: &Context, request: Value) -> Result<Value, Error> {
        self.process.writer.send(request);
        loop {
            match self.next(context).await? {
                Signal::Response(result) => {
                    return result.map_err(|refusal| self.error_from(context, refusal));
                }
                Signal::Done(Err(refusal), _) => return Err(self.error_from(context, refusal)),
                _ => {}
            }
        }
    }

    /// Makes sure that the CLI has the tools as they are now.
    pub async fn share_tools(&mut self, context: &Context) -> Result<(), Error> {
        let wanted = Some(context.tools.stamp());
        if self.listed == wanted || (self.listed.is_none() && context.tools.catalog.is_empty()) {
            return Ok(());
        }
        let first = self.listed.is_none();
        if !first {
            let changed = mcp::notification("notifications/tools/list_changed", json!({}));
            if let Some(message) = self.dialect.wrap(&changed) {
                self.process.writer.send(message);
            }
            self.server.iter().for_each(|server| server.notify(&changed));
        }
        let lazy = !first && self.server.is_some();
        let deadline = Instant::now()
            + if lazy { WAIT_AFTER_CHANGE } else { WAIT_FOR_LISTING.min(self.idle_timeout / 2) };
        while self.listed != wanted {
            match timeout_at(deadline, self.next(context)).await {
                Ok(signal) => self.held.push_back(signal?),
                Err(_) if lazy => break,
                Err(_) => return Err(Error::NoTools(self.dialect.profile().name)),
            }
        }
        Ok(())
    }

    /// The next thing that the CLI says in a turn, starting with any that were held.
    pub async fn listen(&mut self, context: &Context) -> Result<Signal, Error> {
        match self.held.pop_front() {
            Some(signal) => Ok(signal),
            None => self.next(context).await,
        }
    }

    /// Reads the CLI's next message. MCP requests other than calls are answered here.
    async fn next(&mut self, context: &Context) -> Result<Signal, Error> {
        let (mut deadline, mut bad_line) = (Instant::now() + self.idle_timeout, false);
        let signal = loop {
            let line = tokio::select! {
                biased;
                line = self.process.lines.recv(), if Instant::now() < deadline => line,
                Some(request) = self.requests.recv() => break Signal::Mcp(request),
                () = tokio::time::sleep_until(deadline) => {
                    let cause = if bad_line { "printed what is not its protocol".into() } else { format!("sent nothing for {} seconds (`prompt_timeout`)", self.idle_timeout.as_secs_f64()) };
                    return Err(self.failed(context, &cause));
                }
            };
            match line {
                Some(Some(message)) => break self.dialect.read(message, &self.process.writer),
                Some(None) => {
                    (deadline, bad_line) =
                        (deadline.min(Instant::now() + WAIT_AFTER_BAD_LINE), true)
                }
                None => {
                    // Its last output may still be in the pipe.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    let how = self
                        .process
                        .exit_status()
                        .map(|how| format!(" ({how})"))
                        .unwrap_or_default();
                    let cause =
                        self.process.broken_limit().unwrap_or(format!("ended unexpectedly{how}"));
                    return Err(self.failed(context, &cause));
                }
            }
        };
        match signal {
            Signal::Mcp(request) => {
                Ok(self.serve(context, request)?.map_or(Signal::Nothing, Signal::Mcp))
            }
            Signal::OwnTool(tool) => Err(Error::OwnTool {
                cli: self.dialect.profile().name,
                tool: context.egress.mask(&tool),
            }),
            signal => Ok(signal),
        }
    }

    /// Takes the calls that have come over HTTP, without waiting.
    pub fn collect_calls(
        &mut self,
        context: &Context,
        calls: &mut Vec<Incoming>,
    ) -> Result<(), Error> {
        while let Ok(request) = self.requests.try_recv() {
            calls.extend(self.serve(context, request)?);
        }
        Ok(())
    }

    /// Answers an MCP request, or gives it back if it is a call.
    fn serve(&mut self, context: &Context, request: Incoming) -> Result<Option<Incoming>, Error> {
        let mut tools = Value::Null;
        match request.method() {
            "tools/call" => return Ok(Some(request)),
            "tools/list" => {
                (self.listed, tools) = (Some(context.tools.stamp()), context.mcp_tools()?)
            }
            _ => {}
        }
        request.answer(|| tools);
        Ok(None)
    }

    /// Tells the CLI to stop its turn. If it does so soon, the session is returned for the next
    /// turn. Otherwise the process is ended.
    pub async fn stop_turn(mut self) -> Option<Self> {
        let cancel = self.dialect.cancel();
        self.process.writer.send(cancel);
        let stopped = async {
            while !matches!(
                self.dialect.read(self.process.lines.recv().await??, &self.process.writer),
                Signal::Done(..)
            ) {}
            Some(())
        };
        timeout(Duration::from_secs(2), stopped).await.ok()??;
        // Calls that it made before it stopped must not run in the next turn.
        while self.requests.try_recv().is_ok() {}
        self.held.clear();
        Some(self)
    }

    pub fn failed(&self, context: &Context, cause: &str) -> Error {
        let (Profile { name: cli, oldest, .. }, output) =
            (self.dialect.profile(), self.process.last_output());
        let bad_option =
            output.contains("unknown option") || output.contains("unexpected argument");
        if bad_option && self.dialect.about().version.is_none() {
            return Error::CliTooOld { cli, found: String::new(), needed: oldest };
        }
        let quote = mcp::quote_output(&context.egress.scanner(), &output);
        Error::Cli { cli, cause: format!("{cause}.{quote}") }
    }

    pub fn error_from(&self, context: &Context, CliError { message, status }: CliError) -> Error {
        let cli = self.dialect.profile().name;
        let message: String = context.egress.mask(&message).chars().take(1000).collect();
        let signed_out = SIGNED_OUT.iter().any(|words| message.to_lowercase().contains(words));
        match status {
            _ if signed_out || status == Some(401) => Error::SignIn { cli, message },
            Some(status) => Error::Status { origin: cli.into(), status, message },
            None => Error::Cli { cli, cause: format!("reported: {message}") },
        }
    }
}

fn is_older(version: &str, than: &str) -> bool {
    let numbers = |text: &str| {
        text.split(['.', '-', ' ']).map_while(|part| part.parse().ok()).collect::<Vec<u64>>()
    };
    numbers(version) < numbers(than)
}
