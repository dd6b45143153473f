//! One running CLI: starting it, hearing from it, and saying what went wrong with it.

use std::{collections::VecDeque, process::Command, time::Duration};

use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout, timeout_at},
};

use super::{
    claude::Claude,
    codex::Codex,
    copilot::Copilot,
    dialect::{CliError, Dialect, Launch, Profile, Signal, Tools},
};
use crate::{
    Error,
    attachment::Attachment,
    backend::no_effort,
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
/// The last output of a process that has ended may still be in the pipe.
const WAIT_FOR_OUTPUT: Duration = Duration::from_millis(50);
const UNKNOWN_OPTION: [&str; 3] =
    ["unknown option", "unexpected argument", "unrecognized subcommand"];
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
    first_model: String,
    /// What the CLI said while hal waited for it to ask for the tools.
    held: VecDeque<Signal>,
}

pub(super) fn dialect_of(kind: CliKind) -> Box<dyn Dialect> {
    match kind {
        CliKind::Claude => Box::<Claude>::default(),
        CliKind::Codex => Box::<Codex>::default(),
        CliKind::Copilot => Box::<Copilot>::default(),
    }
}

impl Session {
    pub async fn open(
        context: &Context,
        cli: &CliSettings,
        system: &Scanned,
        idle_timeout: Duration,
    ) -> Result<Self, Error> {
        let mut dialect = dialect_of(cli.kind);
        let (profile, environment) = (dialect.profile(), context.host.environment());
        let failed = |source| Error::CliStart { cli: profile.name, source };
        let (sender, requests) = mpsc::unbounded_channel();
        let server = (profile.tools == Tools::McpOverHttp).then(|| HttpServer::start(sender));
        let server = server.transpose().map_err(failed)?;
        let folder = tempfile::Builder::new()
            .prefix("hal-cli-")
            .tempdir_in(&context.tools.workspace.places.temp)
            .map_err(failed)?;
        let path = folder.path().to_owned();

        // In a project's folder it would find that project's hooks and instructions.
        let empty = path.join("empty");
        std::fs::create_dir(&empty).map_err(failed)?;
        let new_command = || {
            let mut command = Command::new(&cli.program);
            command.current_dir(&empty).env_clear().envs(&environment.vars);
            command.env("PWD", &empty).env("GIT_CEILING_DIRECTORIES", &path);
            command
        };
        let catalogue = read_catalogue(context, profile, new_command(), idle_timeout).await?;
        let fixed = profile.tools == Tools::Fixed;
        let tools = if fixed { context.mcp_tools()? } else { Value::Null };
        let launch = Launch {
            environment: &environment,
            folder: &path,
            home: &cli.home,
            system,
            model: Some(context.settings.endpoint.model.as_str()).filter(|model| !model.is_empty()),
            effort: context.settings.effort,
            server: server.as_ref(),
            tools: &tools,
            catalogue: &catalogue,
        };
        let mut command = new_command();
        dialect.prepare(&mut command, &launch).map_err(failed)?;
        let mut process = JsonProcess::start(command, Some(folder)).map_err(failed)?;
        process.may_finish = profile.renews_sign_in;

        let mut session = Self {
            dialect,
            process,
            idle_timeout,
            requests,
            server: None,
            listed: fixed.then(|| context.tools.stamp()),
            first_model: context.settings.endpoint.model.clone(),
            held: VecDeque::new(),
        };
        let mut result = None;
        loop {
            let next = session.dialect.handshake(result.as_ref(), &launch);
            let next = next.map_err(|refusal| session.error_from(context, refusal))?;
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

    /// From now until its turn ends, the process is killed at once if it is dropped, so that it
    /// sends the model nothing more.
    pub fn prompt(&mut self, text: &Scanned, attachments: &[Attachment]) {
        self.process.may_finish = false;
        self.process.writer.send(self.dialect.prompt(text, attachments));
    }

    fn read(&mut self, message: Value) -> Signal {
        let signal = self.dialect.read(message, &self.process.writer);
        if let Signal::Done(..) = signal {
            self.process.may_finish = self.dialect.profile().renews_sign_in;
        }
        signal
    }

    /// Whether it is running, and has this turn's tools and model or can be given them.
    pub fn can_serve(&mut self, context: &Context) -> bool {
        let same =
            self.has_current_tools(context) && self.first_model == context.settings.endpoint.model;
        (same || self.dialect.profile().tools != Tools::Fixed)
            && self.process.exit_status().is_none()
    }

    fn has_current_tools(&self, context: &Context) -> bool {
        self.listed == Some(context.tools.stamp())
    }

    /// Makes sure that the CLI has the tools as they are now.
    pub async fn share_tools(&mut self, context: &Context) -> Result<(), Error> {
        if self.has_current_tools(context)
            || (self.listed.is_none() && context.tools.catalog.is_empty())
        {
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
        while !self.has_current_tools(context) {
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
                Some(Some(message)) => break self.read(message),
                Some(None) => {
                    (deadline, bad_line) =
                        (deadline.min(Instant::now() + WAIT_AFTER_BAD_LINE), true)
                }
                None => {
                    tokio::time::sleep(WAIT_FOR_OUTPUT).await;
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
            loop {
                let message = self.process.lines.recv().await??;
                match self.read(message) {
                    Signal::Done(..) => return Some(()),
                    Signal::OwnTool(_) => return None,
                    _ => {}
                }
            }
        };
        timeout(Duration::from_secs(2), stopped).await.ok()??;
        // Calls that it made before it stopped must not run in the next turn.
        while self.requests.try_recv().is_ok() {}
        self.held.clear();
        Some(self)
    }

    pub fn failed(&self, context: &Context, cause: &str) -> Error {
        let started = self.dialect.about().version.is_some();
        failure(context, self.dialect.profile(), &self.process, started, cause)
    }

    pub fn error_from(&self, context: &Context, CliError { message, status }: CliError) -> Error {
        let cli = self.dialect.profile().name;
        let message: String = context.egress.mask(&message).chars().take(1000).collect();
        let signed_out = SIGNED_OUT.iter().any(|words| message.to_lowercase().contains(words));
        match status {
            _ if signed_out || status == Some(401) => Error::SignIn { cli, message },
            None if message.contains("Reasoning effort") => no_effort(&message),
            Some(status) => Error::Status { origin: cli.into(), status, message },
            None => Error::Cli { cli, cause: format!("reported: {message}") },
        }
    }
}

/// The error for a process that broke down. `started` is whether it got as far as its handshake.
fn failure(
    context: &Context,
    &Profile { name: cli, oldest, .. }: &Profile,
    process: &JsonProcess,
    started: bool,
    cause: &str,
) -> Error {
    let output = process.last_output();
    if !started && UNKNOWN_OPTION.iter().any(|words| output.contains(words)) {
        return Error::CliTooOld { cli, found: String::new(), needed: oldest };
    }
    let quote = mcp::quote_output(&context.egress.scanner(), &output);
    Error::Cli { cli, cause: format!("{cause}.{quote}") }
}

/// Runs the CLI once for its [`Profile::catalogue`]. Null if it has none.
async fn read_catalogue(
    context: &Context,
    profile: &Profile,
    mut command: Command,
    wait: Duration,
) -> Result<Value, Error> {
    if profile.catalogue.is_empty() {
        return Ok(Value::Null);
    }
    command.args(profile.catalogue);
    let mut process = JsonProcess::start(command, None)
        .map_err(|source| Error::CliStart { cli: profile.name, source })?;
    if let Ok(Some(Some(catalogue))) = timeout(wait, process.lines.recv()).await {
        return Ok(catalogue);
    }
    tokio::time::sleep(WAIT_FOR_OUTPUT).await;
    Err(failure(context, profile, &process, false, "did not list its models"))
}

fn is_older(version: &str, than: &str) -> bool {
    let numbers = |text: &str| {
        text.split(['.', '-', ' ']).map_while(|part| part.parse().ok()).collect::<Vec<u64>>()
    };
    numbers(version) < numbers(than)
}
