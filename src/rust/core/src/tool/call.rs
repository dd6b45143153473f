//! The path that every call takes: plan, gate, checkpoint, run, egress.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Failure, Output, Plan, Request, Toolbox, catalog::Tool, kept, output::for_record};
use crate::{
    Error,
    govern::{
        egress::Scanned,
        gate::{Case, Claim, Risk, Verdict},
    },
    image::Image,
    protocol::{
        CallRecord, CallStatus, Effect, Event, Notice, Preview, Question, Refusal, RefusedBy,
    },
    settings::ShareData,
    undo::NotKept,
};

/// What a model is told after a refusal.
const ADVICE: &str = "Do not try to get round this; tell the user if you need it.";

/// A call to a known tool, with arguments that fit the tool's schema.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub tools: &'a Toolbox,
    pub tool: &'a Tool,
    pub id: &'a str,
    pub input: &'a Value,
}

/// A call that has ended, and whose result has not yet passed egress.
pub(crate) struct Ended {
    pub record: CallRecord,
    pub refusal: Option<Refusal>,
    output: Output,
    preview: Preview,
}

impl Toolbox {
    /// Takes a call up to egress, and tells the host when it starts and ends. `on_run` is called at
    /// the moment from which the call may have effects. An error ends the turn.
    pub async fn call(&self, request: &Request, on_run: impl FnOnce()) -> Result<Ended, Error> {
        let tool = self.catalog.find(&request.name);
        let name = tool.map_or(&request.name, |tool| &tool.name);
        let effect = tool.map_or(Effect::Read, |tool| tool.effect);
        let checked = match (tool, &request.input) {
            (None, _) => {
                Err(format!("There is no tool named \"{name}\".{}", self.advice_on_tools()))
            }
            (_, Err(fault)) => Err(fault.clone()),
            (Some(tool), Ok(input)) => tool.arguments(input).map(|input| (tool, input)),
        };
        // The host is shown the arguments even if they do not fit the schema.
        let given = request.input.as_ref().ok().filter(|_| tool.is_some());
        let input =
            checked.as_ref().ok().map(|(_, input)| input).or(given).cloned().unwrap_or_default();
        let planned = async {
            let call = Call { tools: self, tool: checked?.0, id: &request.id, input: &input };
            Ok((call, (call.tool.plan)(call).await?))
        };
        let planned: Result<_, Failure> = planned.await;
        let preview = planned.as_ref().map(|(_, plan)| plan.preview.clone()).unwrap_or_default();
        self.host.emit(Event::CallStarted {
            call: request.id.clone(),
            tool: name.clone(),
            effect,
            input: input.to_string(),
            preview: preview.clone(),
        });

        let ran = match planned {
            Ok((call, plan)) => call.execute(plan, on_run).await,
            Err(failure) => Err(failure),
        };
        let (status, output, refusal) = match ran {
            Ok(mut output) if output.refusal.is_some() => {
                let refusal = output.refusal.take();
                let message = refusal.as_ref().map_or("", |refusal| &refusal.message);
                for text in output.outline.iter_mut().chain([&mut output.text]) {
                    text.insert_str(0, &format!("{message} {ADVICE}\n"));
                }
                (CallStatus::Denied, output, refusal)
            }
            Ok(output) if output.failed => (CallStatus::Failed, output, None),
            Ok(output) => (CallStatus::Completed, output, None),
            Err(Failure::Call(message)) => {
                (CallStatus::Failed, Output::without_data(format!("Error: {message}")), None)
            }
            Err(Failure::Denied(refusal)) => {
                let text = format!("{} Nothing ran. {ADVICE}", refusal.message);
                (CallStatus::Denied, Output::without_data(text), Some(refusal))
            }
            Err(Failure::Turn(error)) => return Err(error),
        };
        self.workspace.check_rules()?;
        kept::remember(&output.text);
        let record = CallRecord {
            call: request.id.clone(),
            tool: name.clone(),
            title: preview.title.clone(),
            effect,
            input: input.clone(),
            status,
            output: for_record(&self.egress.scanner(), &output.text),
        };
        let (call, shown) = (request.id.clone(), record.output.clone());
        self.host.emit(Event::CallEnded { call, status, output: shown, refusal: refusal.clone() });
        Ok(Ended { record, refusal, output, preview })
    }

    /// For a model that has called a tool that it lacks. Small ones take R's functions for tools.
    pub fn advice_on_tools(&self) -> &'static str {
        match self.catalog.find("eval_r") {
            Some(_) => " To use an R function, call the tool eval_r with R code.",
            None => "",
        }
    }

    /// The text and images of a result that may go to the model.
    pub async fn release(
        &self,
        request: &Request,
        ended: Ended,
    ) -> Result<(Scanned, Vec<Image>), Error> {
        let Output { mut text, mut images, outline, is_printed, .. } = ended.output;
        if self.settings.share_data == ShareData::Schema {
            text = outline.unwrap_or_else(|| "The user keeps this result local.".into());
            images.clear();
        }
        if text.trim().is_empty() {
            text = "(no output)".into();
        }
        let source = format!("the result of `{}`", request.name);
        let text = match self.egress.pass_answer(text, &source, &ended.preview.summary()) {
            Ok(text) => self.shorten(text, is_printed),
            Err(blocked) => {
                self.host.notice(Notice::Secret, blocked.to_string());
                return Ok((self.egress.echo(format!("Error: {blocked}")), Vec::new()));
            }
        };
        if self.settings.share_data == ShareData::Review {
            let question = Question::Review {
                call: request.id.clone(),
                tool: request.name.clone(),
                text: text.to_string(),
                image: !images.is_empty(),
            };
            if !self.host.ask::<bool>(question).await? {
                return Ok((Scanned::fixed("The user withheld this result."), Vec::new()));
            }
        }
        // An image that `view` has read is no plot, and `look` has a notice of its own.
        if !images.is_empty() && !["view", "look"].contains(&request.name.as_str()) {
            self.host.emit(Event::Plot);
        }
        Ok((text, images))
    }
}

impl Ended {
    /// The whole output, for a result that goes to no model.
    pub fn into_text(self) -> String {
        self.output.text
    }
}

impl Call<'_> {
    pub fn arguments<T: DeserializeOwned>(self) -> Result<T, String> {
        T::deserialize(self.input).map_err(|error| format!("Bad arguments: {error}."))
    }

    /// Puts a claim to the gate, and asks the host if the gate says to. A tool that finds more at
    /// stake while it runs can call this again.
    pub async fn permit(
        self,
        preview: &Preview,
        claim: &Claim,
        writes: Option<&[PathBuf]>,
    ) -> Result<(), Failure> {
        let Self { tools: Toolbox { gate, host, egress, .. }, tool, id, input } = self;
        let case =
            Case { call: id, tool: &tool.name, effect: tool.effect, input, preview, claim, writes };
        let mut verdict = gate.check(&case)?;
        if let Verdict::Ask { question } = verdict {
            verdict = gate.answer(&case, host.ask(question).await?)?;
        }
        let Verdict::Refuse { refusal } = verdict else { return Ok(()) };
        if refusal.by == RefusedBy::Nobody {
            host.notice(Notice::Refused, egress.mask(&gate.advice(&case)));
        }
        Err(Failure::Denied(refusal))
    }

    async fn execute(self, plan: Plan<'_>, on_run: impl FnOnce()) -> Result<Output, Failure> {
        let Toolbox { settings, host, recorder, .. } = self.tools;
        let Plan { preview, mut claim, writes, run } = plan;
        if claim.risk == Risk::Undoable
            && let Some(path) = writes.as_ref().and_then(|paths| recorder.too_large(paths))
        {
            let path = path.display();
            let reason = format!("may change {path}, which is too large to keep for undo");
            claim = Claim::new(Risk::Lasting, reason, format!("calls that may change {path}"));
        }
        if let Some([path]) = writes.as_deref().filter(|_| settings.editor && preview.diff) {
            let path = path.to_string_lossy().into();
            if host.ask(Question::Unsaved { call: self.id.into(), path }).await? {
                return Err("The user has unsaved changes to this file in their editor, so it was left alone. Ask them to save it.".to_owned().into());
            }
        }
        self.permit(&preview, &claim, writes.as_deref()).await?;

        let Some(paths) = writes else {
            on_run();
            return run.await;
        };
        recorder.start_call(paths).await.map_err(|NotKept { path, why }| {
            format!("Nothing ran, because {} {why}.", path.display())
        })?;
        on_run();
        let mut output = run.await;
        let timed_out = output.as_ref().is_ok_and(|output| output.timed_out);
        let changed = recorder.end_call().await;
        if let Ok(output) = &mut output {
            if let Some(message) = timed_out.then(|| recorder.half_written(&changed)).flatten() {
                host.notice(Notice::HalfWritten, &message);
                output.add_line(&message);
            } else if output.is_printed {
                recorder.describe(&changed).iter().for_each(|line| output.add_line(line));
            }
        }
        output
    }
}
