//! The tools that the host runs: R code and the user's functions.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Failure, Output, Plan, Toolbox,
    call::Call,
    output::{Capture, without_escapes},
    watch::{Scrutiny, Watch, Watching},
};
use crate::{
    govern::{
        egress::PLACEHOLDER,
        gate::{Claim, Risk},
        inspection::{Inspection, private_claim},
    },
    protocol::{Effect, Preview, Question},
    settings::Source,
};

/// The host's answer to [`Question::Run`].
#[derive(Deserialize)]
struct Ran {
    /// The file that holds what was printed.
    printed: Option<PathBuf>,
    /// What follows that.
    text: Option<String>,
    /// A function's result, if it is not text.
    value: Option<Value>,
    /// The names, types and sizes alone.
    outline: Option<String>,
    failed: bool,
    timed_out: bool,
    /// Temporary files with the plots that it drew.
    #[serde(default)]
    plots: Vec<PathBuf>,
}

pub(super) async fn plan_code(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let Call { tools, tool, id, input } = call;
    let question =
        Question::Inspect { call: id.into(), index: tool.index, input: input.to_string() };
    let inspection: Inspection = tools.host.ask(question).await?;
    refuse_placeholder(tools, &inspection.code)?;
    let preview = Preview::code(&inspection.code);
    if let Some(error) = inspection.error {
        return Ok(Plan {
            preview,
            claim: Claim::harmless(),
            writes: None,
            run: Box::pin(async { Err(error.into()) }),
        });
    }
    let (paths, private) =
        inspection.paths(&tools.workspace, &tools.host.environment().working_dir);
    let private = || private.as_ref().map(|path| private_claim(&tools.workspace, path));
    let (claim, allowed) = (inspection.judge(None, private()), private());
    let scrutiny = if inspection.unchecked { Scrutiny::PrivateOnly } else { Scrutiny::All };
    let shown = preview.clone();
    let run = async move {
        allowed.into_iter().for_each(|claim| tools.watch.allow(claim.kind));
        paths.into_iter().for_each(|path| tools.recorder.name(path));
        inspection.lasting.iter().for_each(|name| tools.cannot_undo("command", name.clone()));
        run(call, Some(Watch::start(call, shown, scrutiny, inspection.lasting))).await
    };
    Ok(Plan { preview, claim, writes: Some(Vec::new()), run: Box::pin(run) })
}

/// The host's answer to [`Question::CheckRules`].
#[derive(Default, Deserialize)]
struct Verdict {
    refusal: Option<String>,
    approve: bool,
    allow: bool,
}

pub(super) async fn plan_function(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let Call { tools, tool, id, input } = call;
    let verdict = match tool.source {
        Source::Provider => {
            let question = Question::CheckRules {
                call: id.into(),
                index: tool.index,
                input: input.to_string(),
            };
            tools.host.ask(question).await?
        }
        Source::Session | Source::Server => Verdict::default(),
    };
    let consent = verdict.allow.then_some(Risk::AllowedTool);
    let claim = match verdict.refusal {
        Some(refusal) => Claim::new(Risk::Forbidden, format!("breaks a rule ({refusal})"), ""),
        None => Claim::of_function(&tool.name, tool.effect, verdict.approve, consent),
    };
    let arguments: Vec<_> = input
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| format!("{name} = {value}"))
        .collect();
    let preview = Preview::titled(arguments.join(", "));
    if tool.effect != Effect::Read {
        refuse_placeholder(tools, &preview.title)?;
    }
    let undoable = tool.effect != Effect::Read && tool.source != Source::Provider;
    let shown = preview.clone();
    let run = async move {
        if undoable && tool.effect == Effect::External {
            tools.cannot_undo("tool", tool.name.clone());
        }
        run(call, undoable.then(|| Watch::start(call, shown, Scrutiny::None, Vec::new()))).await
    };
    Ok(Plan { preview, claim, writes: undoable.then(Vec::new), run: Box::pin(run) })
}

pub(super) async fn plan_help(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let names = ["package", "topic"].iter().filter_map(|name| call.input[name].as_str());
    let run = async move {
        let question = Question::Help { call: call.id.into(), input: call.input.clone() };
        let page: Result<String, String> = call.tools.host.ask(question).await?;
        Ok(Output::without_data(page?))
    };
    Ok(Plan::reading(Vec::from_iter(names).join("::"), Claim::harmless(), run))
}

/// Code that holds the placeholder would put it where the real value belongs.
pub(super) fn refuse_placeholder(tools: &Toolbox, code: &str) -> Result<(), String> {
    if code.contains(PLACEHOLDER) && tools.egress.has_redacted() {
        return Err(format!(
            "{PLACEHOLDER} stands for a secret that you can't see, so nothing ran. Refer to the secret by its variable."
        ));
    }
    Ok(())
}

async fn run(
    Call { tools, tool, id, input }: Call<'_>,
    watching: Option<Watching<'_>>,
) -> Result<Output, Failure> {
    let question = Question::Run { call: id.into(), index: tool.index, input: input.to_string() };
    let ran: Ran = tools.host.ask(question).await?;
    let refusal = watching.and_then(Watching::finish);
    let trailer = ran
        .value
        .map(|value| value.to_string())
        .into_iter()
        .chain(ran.text)
        .collect::<Vec<_>>()
        .join("\n");
    let is_printed = ran.printed.is_some();
    let printed = ran.printed.map(|path| Capture::drain(&path)).transpose();
    let printed =
        printed.map_err(|error| format!("The code ran, but its output was lost: {error}."))?;
    // The code may have set or written a secret, and then printed it.
    tools.egress.refresh();
    let trailer = trailer.trim_start_matches('\n');
    let text = match printed {
        Some(printed) => printed.finish(&tools.egress.scanner(), trailer),
        None => without_escapes(trailer).into_owned(),
    };
    let Ran { failed, timed_out, outline, .. } = ran;
    let mut output =
        Output { text, is_printed, refusal, failed, timed_out, outline, ..Output::default() };
    output.attach_plots(ran.plots);
    Ok(output)
}
