//! `bash`: a shell command, confined where the system can do that.

#[cfg_attr(target_os = "linux", path = "confine_linux.rs")]
#[cfg_attr(target_os = "macos", path = "confine_macos.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "confine_none.rs")]
mod confine;
mod grants;

use std::{
    env,
    io::{self, Read},
    process::{Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::Deserialize;
use tokio::{sync::oneshot, time::timeout};

use self::grants::Grants;
use super::{
    Failure, Output, Plan, Toolbox, call::Call, host::refuse_placeholder, output::Capture,
};
use crate::{
    Settings,
    console::progress::{Progress, QUIET_TIME},
    govern::{
        egress::is_secret_name,
        gate::{Claim, Risk},
    },
    platform::{self, Environment, lock},
    protocol::{Event, Preview},
    settings::Policy,
};

const DEFAULT_SECONDS: f64 = 600.0;
const MAX_SECONDS: f64 = 86_400.0;
/// How long the last output may take to arrive once the shell has ended.
const DRAIN: Duration = Duration::from_millis(100);

/// What a command prints when confinement has stopped it.
const DENIALS: [&str; 7] = [
    "permission denied",
    "operation not permitted",
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "cannot open",
    "unable to access",
];

#[derive(Deserialize)]
struct Args {
    command: String,
    timeout: Option<f64>,
    #[serde(default)]
    unconfined: bool,
}

fn confines(settings: &Settings) -> bool {
    settings.permission_policy != Policy::AutoAllow && confine::is_available()
}

pub(super) fn description(settings: &Settings, environment: &Environment) -> String {
    let base = format!(
        "Run a command in {}, with no input. Background jobs end with it.",
        platform::shell(environment).name
    );
    if !confines(settings) {
        return base;
    }
    format!(
        "{base} It is confined: no network, reads only the system and the project, writes only to tests/, src/ and $TMPDIR. Set unconfined to ask the user for more."
    )
}

pub(super) async fn plan(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let (tools, args) = (call.tools, call.arguments::<Args>()?);
    let seconds = args.timeout.unwrap_or(DEFAULT_SECONDS);
    if !(seconds > 0.0 && seconds <= MAX_SECONDS) {
        return Err(format!("timeout must be above 0 and at most {MAX_SECONDS} seconds.").into());
    }
    if args.command.trim().is_empty() {
        return Err("command is empty.".to_owned().into());
    }
    refuse_placeholder(tools, &args.command)?;
    let grants = (!args.unconfined && confines(&tools.settings))
        .then(|| Grants::new(&tools.workspace, &tools.host.environment()));
    // "Always" covers this very command and no other: a longer one can do anything.
    let kind = format!(
        "the {} command `{}`",
        if grants.is_some() { "confined" } else { "unconfined" },
        args.command.trim()
    );
    let claim = if tokio::task::block_in_place(|| tools.workspace.any_private()) {
        let how = if grants.is_some() { "" } else { " unconfined" };
        Claim::new(
            Risk::Private,
            format!("runs a shell command{how}, which could read private files"),
            kind,
        )
    } else if grants.is_some() {
        Claim::new(Risk::Undoable, "runs a confined shell command", kind)
    } else {
        Claim::new(Risk::Lasting, "runs a shell command unconfined", kind)
    };
    let writes =
        Some(grants.as_ref().map(|grants| grants.project_writes.clone()).unwrap_or_default());
    Ok(Plan {
        preview: Preview::code(&args.command),
        claim,
        writes,
        run: Box::pin(run(tools, call.id, args.command, seconds, grants)),
    })
}

async fn run(
    tools: &Toolbox,
    id: &str,
    script: String,
    seconds: f64,
    grants: Option<Grants>,
) -> Result<Output, Failure> {
    let failed = |error| format!("Can't run the command: {error}.");
    let environment = tools.host.environment();
    // Learn the secrets of the files that the command names. It may print only a part of a key
    // file, which the scanner would not recognise.
    for word in script
        .split(|char: char| char.is_whitespace() || "\"'<>|;&()=".contains(char))
        .filter(|word| !word.is_empty())
        .take(64)
    {
        tools.egress.learn_file(&tools.workspace.expand(word, &environment.working_dir));
    }
    let command = command(tools, &environment, &script, grants.as_ref()).map_err(failed)?;
    let recorder = tools.recorder.clone();
    let reach = grants
        .as_ref()
        .map_or(vec![tools.workspace.root().into()], |grants| grants.project_writes.clone());
    while !reach.is_empty() {
        // In slices, so that the turn can be stopped while a large project is being copied.
        let (recorder, reach) = (recorder.clone(), reach.clone());
        if platform::blocking(move || recorder.prepare_program(&reach, DRAIN)).await {
            break;
        }
    }
    if grants.is_none() {
        tools.cannot_undo("command", script);
    }
    let show = |text| tools.host.emit(Event::Output { call: id.into(), text });
    let (capture, status) =
        supervise(command, Duration::from_secs_f64(seconds), show).await.map_err(failed)?;
    let ending = match status {
        None => format!("[The command timed out after {seconds} s and was ended.]"),
        Some(status) if status.success() => String::new(),
        Some(status) => format!("[{status}]"),
    };
    tools.egress.refresh();
    let mut text = capture.finish(&tools.egress.scanner(), &ending);
    let lower = text.to_lowercase();
    let denied = grants.is_some() && DENIALS.iter().any(|phrase| lower.contains(phrase));
    let hint = if denied {
        "\n[The command ran confined, which may be why it lacked a right. If it needs one, call again with unconfined.]"
    } else {
        ""
    };
    let outline = format!(
        "The command printed {} lines, which the user keeps local. {ending}{hint}",
        text.lines().count()
    );
    text += hint;
    Ok(Output {
        text,
        is_printed: true,
        failed: !ending.is_empty(),
        timed_out: status.is_none(),
        images: Vec::new(),
        refusal: None,

        outline: Some(outline),
    })
}

fn command(
    tools: &Toolbox,
    environment: &Environment,
    script: &str,
    grants: Option<&Grants>,
) -> io::Result<Command> {
    let (shell, places) = (platform::shell(environment), &tools.workspace.places);
    let mut command = match grants {
        Some(grants) => {
            crate::files::write::private_dir(&grants.scratch)?;
            confine::command(&shell.program, grants)?
        }
        None => Command::new(&shell.program),
    };
    let is_secret = |name: &std::ffi::OsStr, value: &std::ffi::OsStr| {
        is_secret_name(&name.to_string_lossy())
            || !tools.egress.scanner().find(&value.to_string_lossy(), "").is_empty()
    };
    let inherited =
        environment.vars.iter().filter(|(name, value)| grants.is_none() || !is_secret(name, value));
    let path = [places.r_bin.clone()]
        .into_iter()
        .chain(env::split_paths(environment.get("PATH").unwrap_or_default()));
    command
        .args(shell.options)
        .arg(script)
        .current_dir(&environment.working_dir)
        .env_clear()
        .envs(inherited)
        .env("PATH", env::join_paths(path).map_err(io::Error::other)?)
        .env("R_LIBS", env::join_paths(&places.libraries).map_err(io::Error::other)?)
        .envs([
            ("NO_COLOR", "1"),
            ("PAGER", "cat"),
            ("GIT_PAGER", "cat"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ])
        .env_remove("R_TESTS");
    if let Some(grants) = grants {
        grants.redirect(&mut command);
    }
    Ok(command)
}

/// Runs the command until it ends or its time is up. Everything that it started is ended with it,
/// and also if this future is dropped. Meanwhile `show` gets its latest lines.
async fn supervise(
    mut command: Command,
    limit: Duration,
    show: impl Fn(String),
) -> io::Result<(Capture, Option<ExitStatus>)> {
    let (mut reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let (mut child, tree) = platform::spawn(command)?;
    let exit = tokio::task::spawn_blocking(move || child.wait());

    let capture = Arc::new(Mutex::new(Capture::default()));
    let (open, mut closed) = oneshot::channel::<()>();
    let progress = Arc::new(Mutex::new(Progress::default()));
    let (sink, latest) = (capture.clone(), progress.clone());
    std::thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = reader.read(&mut buffer) {
            lock(&sink).push(&buffer[..count]);
            lock(&latest).push(&buffer[..count]);
        }
        drop(open);
    })?;

    let watch = async {
        let mut exit = exit;
        loop {
            if let Ok(status) = timeout(QUIET_TIME, &mut exit).await {
                break status;
            }
            let lines = lock(&progress).take_lines();
            (!lines.is_empty()).then(|| show(lines.join("\n")));
        }
    };
    let status = timeout(limit, watch).await.ok().transpose()?.transpose()?;
    let drained = status.is_some() && timeout(DRAIN, &mut closed).await.is_ok();
    drop(tree);
    if !drained {
        let _ = timeout(10 * DRAIN, closed).await;
    }
    let capture = std::mem::take(&mut *lock(&capture));
    Ok((capture, status))
}
