//! `bash` and `job`: shell commands, confined where the system can do that.

#[cfg_attr(target_os = "linux", path = "confine_linux.rs")]
#[cfg_attr(target_os = "macos", path = "confine_macos.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "confine_none.rs")]
mod confine;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod git;
mod grants;
pub(super) mod job;
pub(super) mod jobs;
mod script;
mod words;

use std::{
    io::{self, Read},
    process::{Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::Deserialize;
use tokio::{sync::oneshot, time::timeout};

use self::script::{Rights, Script};
use super::{Failure, Output, Plan, call::Call, output::Capture};
use crate::{
    Settings,
    console::progress::{Progress, QUIET_TIME},
    platform::{self, Environment, lock},
    protocol::{Event, Preview},
    settings::Policy,
};

const DEFAULT_SECONDS: f64 = 600.0;
const MAX_SECONDS: f64 = 86_400.0;
/// How long the last output may take to arrive once the shell has ended.
const DRAIN: Duration = Duration::from_millis(100);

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
        "Run a command in {}, with no input. All that it starts ends with it.",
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
    // Plan mode runs a command only where it can be kept from changing the project.
    let is_planning = tools.settings.plan_file.is_some() && confine::is_available();
    let rights = match args.unconfined {
        false if is_planning => Rights::Reading,
        false if confines(&tools.settings) => Rights::Confined,
        _ => Rights::Unconfined,
    };
    let script = Script::new(tools, args.command, rights)?;
    Ok(Plan {
        preview: Preview::code(&script.text),
        claim: script.claim(tools, "runs a shell command"),
        writes: (!script.only_reads).then(|| script.known_writes()),
        run: Box::pin(run(call, script, seconds)),
    })
}

async fn run(
    Call { tools, id, .. }: Call<'_>,
    mut script: Script,
    seconds: f64,
) -> Result<Output, Failure> {
    let failed = |error| format!("Can't run the command: {error}.");
    let command = script.prepare(tools).await.map_err(failed)?;
    let show = |text| tools.host.emit(Event::Output { call: id.into(), text });
    let (capture, status) =
        supervise(command, Duration::from_secs_f64(seconds), show).await.map_err(failed)?;
    let ending = match status {
        None => format!("[The command timed out after {seconds} s and was ended.]"),
        Some(status) if status.success() => String::new(),
        Some(status) => format!("[{status}]"),
    };
    let output = script::output(tools, capture, &ending, script.is_confined());
    Ok(Output { failed: !ending.is_empty(), timed_out: status.is_none(), ..output })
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
