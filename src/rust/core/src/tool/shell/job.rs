//! `job`: starts a command in the background, reads what it has printed, waits for it or stops it.

use std::{sync::Arc, time::Duration};

use reqwest::{StatusCode, Url};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{
    DRAIN, confines,
    jobs::{self, Ending, Job, MAX_RUNNING},
    script::{self, Rights, Script},
};
use crate::{
    govern::gate::{Claim, Risk},
    platform::{blocking, lock},
    protocol::{Notice, Preview},
    tool::{Failure, Output, Plan, Toolbox, call::Call, fetch},
};

/// Long enough for an app to start, or to fail as it does.
const FIRST_WAIT: f64 = 15.0;
const MAX_WAIT: f64 = 3600.0;
const POLL: Duration = Duration::from_millis(25);
/// How long a job's page may take to answer.
const PAGE_LIMIT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Args {
    command: Option<String>,
    id: Option<u32>,
    wait: Option<f64>,
    #[serde(default)]
    stop: bool,
    #[serde(default)]
    unconfined: bool,
}

pub(in crate::tool) async fn plan(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let (tools, args) = (call.tools, call.arguments::<Args>()?);
    let command = args.command.filter(|command| !command.is_empty());
    let seconds = args.wait.unwrap_or(if command.is_some() { FIRST_WAIT } else { 0.0 });
    if !(0.0..=MAX_WAIT).contains(&seconds) {
        return Err(format!("wait must be from 0 to {MAX_WAIT} seconds.").into());
    }
    let wait = Duration::from_secs_f64(seconds);
    match (command, args.id.filter(|id| *id > 0)) {
        (Some(command), None) if !args.stop => plan_start(tools, command, args.unconfined, wait),
        (None, Some(id)) if args.stop => Ok(plan_stop(tools, find(id)?)),
        (None, Some(id)) => {
            let job = find(id)?;
            let run = async move { Ok(report(tools, &job, wait).await) };
            // As a call that may write, it has undo look for what the job changes meanwhile.
            let writes = tools.settings.plan_file.is_none().then(Vec::new);
            Ok(Plan { writes, ..Plan::reading(format!("read {id}"), Claim::harmless(), run) })
        }
        _ => {
            Err(format!("Give command to start a job, or else the id of one. {}", running()).into())
        }
    }
}

fn running() -> String {
    let ids = Vec::from_iter(
        jobs::all().iter().filter(|job| job.is_running()).map(|job| job.id.to_string()),
    );
    if ids.is_empty() {
        "No job is running.".into()
    } else {
        format!("Running: {}.", ids.join(", "))
    }
}

fn find(id: u32) -> Result<Arc<Job>, String> {
    let job = jobs::all().into_iter().find(|job| job.id == id);
    job.ok_or_else(|| format!("There is no job {id}. {}", running()))
}

fn plan_start(
    tools: &Toolbox,
    command: String,
    unconfined: bool,
    wait: Duration,
) -> Result<Plan<'_>, Failure> {
    if jobs::all().iter().filter(|job| job.is_running()).count() >= MAX_RUNNING {
        return Err(
            format!("At most {MAX_RUNNING} jobs run at once, so stop one. {}", running()).into()
        );
    }
    // What a job writes after its turn can't be undone, so it may write the project only if asked.
    let rights =
        if !unconfined && confines(&tools.settings) { Rights::Reading } else { Rights::Unconfined };
    let mut script = Script::new(tools, command, rights)?;
    let (preview, claim) =
        (Preview::code(&script.text), script.claim(tools, "starts a background job"));
    let run = async move {
        let failed = |error| format!("Can't start the job: {error}.");
        let command = script.prepare(tools).await.map_err(failed)?;
        let background = tools.recorder.start_background(script.reach(tools));
        let job = jobs::start(command, script.text.clone(), script.is_confined(), background)
            .map_err(failed)?;
        let _reminder = Reminder(tools, &job);
        Ok(report(tools, &job, wait).await)
    };
    Ok(Plan { preview, claim, writes: Some(Vec::new()), run: Box::pin(run) })
}

/// Tells the user of a job that runs on when its call ends, also if they interrupt that call.
struct Reminder<'a>(&'a Toolbox, &'a Job);

impl Drop for Reminder<'_> {
    fn drop(&mut self) {
        let Self(tools, job) = self;
        if job.is_running() && !lock(&job.state).has_answered {
            let message = format!(
                "Job {0} goes on in the background. hal_jobs(remove = {0}) stops it.",
                job.id
            );
            tools.host.notice(Notice::Job, message);
        }
    }
}

fn plan_stop(tools: &Toolbox, job: Arc<Job>) -> Plan<'_> {
    let preview = Preview::titled(format!("stop {}", job.id));
    let claim = Claim::new(Risk::Undoable, "stops a background job", "stopping background jobs");
    let run = async move {
        let stopping = job.clone();
        blocking(move || stopping.stop()).await;
        Ok(report(tools, &job, Duration::ZERO).await)
    };
    Plan { preview, claim, writes: Some(Vec::new()), run: Box::pin(run) }
}

/// The job's new output and how it stands, once it ends, its page first answers or the time is up.
async fn report(tools: &Toolbox, job: &Job, wait: Duration) -> Output {
    let deadline = Instant::now() + wait;
    let mut page = None;
    while job.is_running() {
        let is_last = Instant::now() >= deadline;
        if is_last || !lock(&job.state).has_answered {
            page = visit(tools, job).await;
        }
        if is_last || page.is_some() {
            break;
        }
        sleep(POLL).await;
    }
    let (unread, ending) = {
        let state = &mut *lock(&job.state);
        (std::mem::take(&mut state.unread), state.ending.clone())
    };
    let stands = match (&ending, page) {
        (None, None) => "is running".into(),
        (None, Some((address, status))) => {
            format!("is running, and {address} answers with HTTP {status}")
        }
        (Some(Ending::Done), _) => "is done".into(),
        (Some(Ending::Failed(status)), _) => format!("failed, with {status}"),
        (Some(Ending::Stopped), _) => "was stopped".into(),
    };
    let output =
        script::output(tools, unread, &format!("[Job {} {stands}.]", job.id), job.confined);
    Output { failed: matches!(ending, Some(Ending::Failed(_))), ..output }
}

/// Asks the job for its front page, if it serves one. The user is told the first time that works.
async fn visit(tools: &Toolbox, job: &Job) -> Option<(String, StatusCode)> {
    let address = lock(&job.state).address.clone()?;
    let response =
        fetch::get(&Url::parse(&address).ok()?, &tools.host.environment(), PAGE_LIMIT).await;
    let status = response.ok()?.status();
    // An app that fails to make its page says why in its output.
    sleep(DRAIN).await;
    if !std::mem::replace(&mut lock(&job.state).has_answered, true) {
        let message = format!("Job {0} is at {address}. hal_jobs(remove = {0}) stops it.", job.id);
        tools.host.notice(Notice::Job, message);
    }
    Some((address, status))
}
