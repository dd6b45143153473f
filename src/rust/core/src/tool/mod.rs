//! Runs the calls that a model makes. Every call takes the same path: plan, gate, checkpoint, run,
//! egress.

mod builtin;
mod catalog;
mod edit;
pub(crate) mod files;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod glob;
mod grep;
mod host;
mod output;
mod schema;
mod shell;
mod view;
mod walk;

use std::path::PathBuf;

use futures_util::future::{BoxFuture, try_join_all};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

pub(crate) use catalog::{Catalog, HostTool, Offer, wire_name};
pub(crate) use output::{clip, unified_diff};
pub(crate) use schema::conform;

use self::catalog::{Runner, Tool};
use crate::{
    Error,
    conversation::{CallRecord, CallStatus, Context, Event, Notice, Question, Refusal, RefusedBy},
    govern::{
        egress::Scanned,
        gate::{self, Claim, Risk, Subject},
        workspace::real_path,
    },
    plot::Image,
    settings::ShareData,
};

/// A call as the model made it.
pub(crate) struct Request {
    pub id: String,
    pub name: String,
    /// An object, or what is wrong with the arguments.
    pub input: Result<Value, String>,
}

impl Request {
    /// Nine letters and digits, which is the one form that every vendor takes.
    pub fn new_id() -> String {
        std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Read,
    Write,
    External,
}

/// A call as the user sees it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Preview {
    title: String,
    /// The whole code, command or diff.
    body: String,
    diff: bool,
}

impl Preview {
    fn titled(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    fn code(body: impl Into<String>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// A diff is left out: it holds the file's own text, which the model may never have seen.
    pub(crate) fn summary(&self) -> String {
        if self.diff {
            self.title.clone()
        } else {
            format!("{} {}", self.title, self.body).trim().into()
        }
    }
}

/// A call that has been checked and has not run.
struct Plan<'a> {
    preview: Preview,
    claim: Claim,
    /// The files that it is known to write, or may. `None` if it changes nothing.
    writes: Option<Vec<PathBuf>>,
    run: BoxFuture<'a, Result<Output, Failure>>,
}

#[derive(Default)]
struct Output {
    text: String,
    failed: bool,
    refusal: Option<Refusal>,
    /// It was stopped part-way, so files may be half written.
    timed_out: bool,
    image: Option<Image>,
    /// What is sent in place of `text` when only code, names, types and sizes may leave. With
    /// none, nothing is.
    outline: Option<String>,
}

impl Output {
    /// For text that holds only code, names, types, sizes and hal's own words.
    fn without_data(text: String) -> Self {
        Self { outline: Some(text.clone()), text, ..Self::default() }
    }
}

enum Failure {
    /// The model is told, and the turn goes on.
    Call(String),
    Denied(Refusal),
    Turn(Error),
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Call(message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Turn(error)
    }
}

/// Runs the calls of the last reply in order, and those that only read at the same time as their
/// neighbours that do. Each result goes into the history as it comes.
pub(crate) async fn run_all(context: &Context, requests: Vec<Request>) -> Result<(), Error> {
    let reads = |request: &Request| {
        context.catalog.find(&request.name).is_some_and(|tool| tool.effect == Effect::Read)
    };
    let mut _floor = None;
    if let Some(row) = &context.row {
        _floor = Some(row.crew.host.lock().await);
    }
    for batch in requests.chunk_by(|first, second| reads(first) && reads(second)) {
        try_join_all(batch.iter().map(|request| run_one(context, request))).await?;
    }
    Ok(())
}

/// Runs code that a model wrote in a reply. Only a failure is reported back to it.
pub(crate) async fn run_code(context: &Context, code: &str) -> Result<(), Error> {
    let request = Request {
        id: Request::new_id(),
        name: "eval_r".into(),
        input: Ok(serde_json::json!({"code": code})),
    };
    let (status, output, preview) = perform(context, &request).await?;
    context.progress().refusal.clone_from(&output.refusal);
    let text = if status == CallStatus::Failed {
        release(context, &request, &preview, output).await?.0.to_string()
    } else {
        output.text
    };
    let mut progress = context.progress();
    (progress.status, progress.replies) = (Some(status), vec![text]);
    Ok(())
}

/// Runs a call whose result goes to no model.
pub(crate) async fn run_call(context: &Context, name: &str, input: &Value) -> Result<(), Error> {
    let request = Request { id: Request::new_id(), name: name.into(), input: Ok(input.clone()) };
    let (status, output, _) = perform(context, &request).await?;
    let mut progress = context.progress();
    (progress.status, progress.replies) = (Some(status), vec![output.text]);
    Ok(())
}

async fn run_one(context: &Context, request: &Request) -> Result<(), Error> {
    let (status, output, preview) = perform(context, request).await?;
    let set_result = |text, image| {
        if let Some(result) = context.history().open_result(&request.id) {
            (result.text, result.image, result.failed) =
                (text, image, status != CallStatus::Completed);
        }
    };
    set_result(
        Scanned::fixed("This call ended, but the turn was stopped before its result was sent."),
        None,
    );
    let (text, image) = release(context, request, &preview, output).await?;
    set_result(text, image);
    Ok(())
}

async fn perform(
    context: &Context,
    request: &Request,
) -> Result<(CallStatus, Output, Preview), Error> {
    let tool = context.catalog.find(&request.name);
    let name = tool.map_or(&request.name, |tool| &tool.name);
    let effect = tool.map_or(Effect::Read, |tool| tool.effect);
    let (input, plan) = match (tool, &request.input) {
        (None, _) => (Value::Null, Err(format!("There is no tool named \"{name}\".").into())),
        (_, Err(fault)) => (Value::Null, Err(fault.clone().into())),
        (Some(tool), Ok(input)) => match tool.arguments(input) {
            Ok(input) => (input.clone(), plan(context, tool, &request.id, input).await),
            Err(fault) => (input.clone(), Err(fault.into())),
        },
    };
    let preview = plan.as_ref().map_or_else(|_| Preview::default(), |plan| plan.preview.clone());
    context.emit(Event::CallStarted {
        call: request.id.clone(),
        tool: name.clone(),
        effect,
        input: input.clone(),
        preview: preview.clone(),
    });

    let subject =
        Subject { call: &request.id, tool: name, effect, input: &input, preview: &preview };
    let ran = async { execute(context, &request.id, subject, plan?).await }.await;
    let (status, output) = match ran {
        Ok(output) => {
            (if output.failed { CallStatus::Failed } else { CallStatus::Completed }, output)
        }
        Err(Failure::Call(message)) => {
            (CallStatus::Failed, Output::without_data(format!("Error: {message}")))
        }
        Err(Failure::Denied(refusal)) => {
            let text = format!(
                "{} Do not try to get round this; tell the user if you need it.",
                refusal.message
            );
            (CallStatus::Denied, Output { refusal: Some(refusal), ..Output::without_data(text) })
        }
        Err(Failure::Turn(error)) => return Err(error),
    };
    context.workspace.check_rules()?;
    let (call, shown) = (
        request.id.clone(),
        clip(&context.egress.scanner(), output.text.clone(), output::MAX_OUTPUT),
    );
    let refusal = output.refusal.clone();
    context.emit(Event::CallEnded { call: call.clone(), status, output: shown.clone(), refusal });
    context.progress().calls.push(CallRecord {
        call,
        tool: name.clone(),
        title: preview.title.clone(),
        effect,
        input,
        status,
        output: shown,
    });
    Ok((status, output, preview))
}

async fn plan<'a>(
    context: &'a Context,
    tool: &'a Tool,
    call: &'a str,
    input: Value,
) -> Result<Plan<'a>, Failure> {
    match tool.runner {
        Runner::View => view::plan(context, parse(input)?),
        Runner::Grep => grep::plan(context, parse(input)?),
        Runner::Glob => glob::plan(context, parse(input)?),
        Runner::Edit => edit::plan_edit(context, parse(input)?),
        Runner::Create => edit::plan_create(context, parse(input)?),
        Runner::Bash => shell::plan(context, parse(input)?),
        Runner::FindTools => Ok(catalog::plan_search(context, parse(input)?)),
        Runner::Code => host::plan_code(context, tool, call, input).await,
        Runner::Function => host::plan_function(context, tool, call, input).await,
        Runner::Help => Ok(host::plan_help(context, call, input)),
    }
}

fn parse<T: DeserializeOwned>(input: Value) -> Result<T, String> {
    serde_json::from_value(input).map_err(|error| format!("Bad arguments: {error}."))
}

async fn execute(
    context: &Context,
    id: &str,
    subject: Subject<'_>,
    plan: Plan<'_>,
) -> Result<Output, Failure> {
    let Plan { mut claim, writes, run, .. } = plan;
    if claim.risk == Risk::Undoable
        && let Some(path) = writes.as_ref().and_then(|paths| context.recorder.too_large(paths))
    {
        let path = path.display();
        claim = Claim::new(
            Risk::Lasting,
            format!("may change {path}, which is too large to keep for undo"),
            format!("calls that may change {path}"),
        );
    }
    if let Some(plan) = &context.settings.plan_file
        && let Some(paths) = &writes
    {
        let is_plan = subject.preview.diff && paths[..] == [real_path(plan)];
        claim = if is_plan {
            Claim::harmless()
        } else {
            Claim::new(Risk::Forbidden, "may change things, and this is plan mode", "")
        };
    }
    if let (true, Some([path])) =
        (context.settings.editor && subject.preview.diff, writes.as_deref())
        && context
            .ask(Question::Unsaved { call: id.into(), path: path.to_string_lossy().into() })
            .await?
    {
        return Err("The user has unsaved changes to this file in their editor, so it was left alone. Ask them to save it.".to_owned().into());
    }
    gate::check(context, subject, &claim).await?.map_err(Failure::Denied)?;

    let call = match writes {
        Some(paths) => Some(context.recorder.before_call(paths).await.map_err(|error| format!("Nothing ran, because the old contents of a file could not be kept for undo. {error}"))?),
        None => None,
    };
    if let Some(result) = context.history().open_result(id) {
        result.text =
            Scanned::fixed("This call was interrupted while it ran. It may have had effects.");
    }
    let mut output = run.await;
    if let Some(call) = call {
        let timed_out = output.as_ref().is_ok_and(|output| output.timed_out);
        if let (Some(message), Ok(output)) = (call.end(timed_out).await, &mut output) {
            context.host.notice(Notice::HalfWritten, &message);
            output
                .outline
                .iter_mut()
                .chain([&mut output.text])
                .for_each(|text| *text += &format!("\n{message}"));
        }
    }
    output
}

/// What of an output may go to the model.
async fn release(
    context: &Context,
    Request { id, name: tool, .. }: &Request,
    preview: &Preview,
    output: Output,
) -> Result<(Scanned, Option<Image>), Error> {
    let Output { text, mut image, outline, .. } = output;
    let schema = context.settings.share_data == ShareData::Schema;
    image = image.filter(|_| !schema);
    let withheld = || "The user keeps this result local.".into();
    let text = if schema { outline.unwrap_or_else(withheld) } else { text };
    let text = clip(
        &context.egress.scanner(),
        if text.trim().is_empty() { "(no output)".into() } else { text },
        context.settings.result_limit.unwrap_or(output::MAX_OUTPUT),
    );
    let text = match context.egress.pass_answer(
        text,
        &format!("the result of `{tool}`"),
        &preview.summary(),
    ) {
        Ok(text) => text,
        Err(blocked) => {
            context.host.notice(Notice::Secret, blocked.to_string());
            return Ok((context.egress.echo(format!("Error: {blocked}")), None));
        }
    };
    if context.settings.share_data == ShareData::Review {
        let question = Question::Review {
            call: id.clone(),
            tool: tool.into(),
            text: text.to_string(),
            image: image.is_some(),
        };
        if !context.ask::<bool>(question).await? {
            return Ok((Scanned::fixed("The user withheld this result."), None));
        }
    }
    if image.is_some() {
        context.host.notice(Notice::Plot, "Captured the plot for the model.");
    }
    Ok((text, image))
}

/// A path that a file tool was given.
struct Located {
    /// As the model wrote it.
    given: String,
    written: PathBuf,
    real: PathBuf,
}

impl Located {
    fn new(context: &Context, given: &str) -> Result<Self, Failure> {
        let written = context.workspace.expand(given, &context.host.environment().working_dir);
        let real = real_path(&written);
        if context.workspace.hides(&written, &real) {
            let message = format!("Permission denied: the user has made {given} private.");
            return Err(Failure::Denied(Refusal { by: RefusedBy::Rules, message }));
        }
        Ok(Self { given: given.into(), written, real })
    }

    fn read_claim(&self, context: &Context) -> Claim {
        if context.workspace.may_read(&self.real) {
            return Claim::harmless();
        }
        let reads = format!("{}, which is outside the project", self.real.display());
        Claim::new(
            Risk::Lasting,
            format!("reads {reads}"),
            format!("reading {}", self.real.display()),
        )
    }
}
