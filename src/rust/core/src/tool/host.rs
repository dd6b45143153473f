//! The tools that the host runs: R code and the user's functions.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Effect, Failure, Output, Plan, Preview,
    catalog::{Source, Tool},
    output::{Capture, without_escapes},
};
use crate::{
    conversation::{Context, Question},
    govern::{
        egress::PLACEHOLDER,
        gate::{Claim, Risk},
        inspection::Inspection,
    },
    plot::Image,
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
    plot: Option<PathBuf>,
}

pub(super) async fn plan_code<'a>(
    context: &'a Context,
    tool: &'a Tool,
    call: &'a str,
    input: Value,
) -> Result<Plan<'a>, Failure> {
    let question = Question::Inspect { call: call.into(), index: tool.index, input: input.clone() };
    let inspection: Inspection = context.ask(question).await?;
    refuse_placeholder(context, &inspection.code)?;
    inspection
        .variables
        .iter()
        .for_each(|(name, value)| context.egress.learn_labelled(name, value));
    let preview = Preview::code(&inspection.code);
    if let Some(error) = inspection.error {
        return Ok(Plan {
            preview,
            claim: Claim::harmless(),
            writes: None,
            run: Box::pin(async { Err(error.into()) }),
        });
    }
    let (claim, named) =
        inspection.judge(&context.workspace, &context.host.environment().working_dir);
    let writes = Some(named.may_write.clone());
    let run = async move {
        named.may_write.iter().chain(&named.read).for_each(|path| context.egress.learn_file(path));
        inspection.lasting.into_iter().for_each(|name| context.cannot_undo("command", name));
        run(context, tool, call, input).await
    };
    Ok(Plan { preview, claim, writes, run: Box::pin(run) })
}

/// The host's answer to [`Question::Vet`].
#[derive(Default, Deserialize)]
struct Verdict {
    refusal: Option<String>,
    approve: bool,
    allow: bool,
}

pub(super) async fn plan_function<'a>(
    context: &'a Context,
    tool: &'a Tool,
    call: &'a str,
    input: Value,
) -> Result<Plan<'a>, Failure> {
    let verdict = match tool.source {
        Source::Provider => {
            context
                .ask(Question::Vet { call: call.into(), index: tool.index, input: input.clone() })
                .await?
        }
        Source::Session | Source::Server => Verdict::default(),
    };
    let reason = match tool.effect {
        _ if verdict.approve => "needs approval",
        Effect::Read => "only reads",
        Effect::Write => "may change things in the session",
        Effect::External => "acts outside the session",
    };
    let kind = format!("the tool {}", tool.name);
    let claim = match verdict.refusal {
        Some(refusal) => Claim::new(Risk::Forbidden, format!("breaks a rule ({refusal})"), kind),
        None => Claim::new(Risk::of(tool.effect, verdict.allow, verdict.approve), reason, kind),
    };
    let arguments: Vec<_> = input
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| format!("{name} = {value}"))
        .collect();
    let preview = Preview::titled(arguments.join(", "));
    if tool.effect != Effect::Read {
        refuse_placeholder(context, &preview.title)?;
    }
    let run = async move {
        if tool.effect == Effect::External && tool.source != Source::Provider {
            context.cannot_undo("tool", tool.name.clone());
        }
        run(context, tool, call, input).await
    };
    Ok(Plan {
        preview,
        claim,
        writes: (tool.effect != Effect::Read && tool.source != Source::Provider).then(Vec::new),
        run: Box::pin(run),
    })
}

pub(super) fn plan_help<'a>(context: &'a Context, call: &'a str, input: Value) -> Plan<'a> {
    let names = ["package", "topic"].iter().filter_map(|name| input[name].as_str());
    let preview = Preview::titled(names.collect::<Vec<_>>().join("::"));
    let run = async move {
        let page: Result<String, String> =
            context.ask(Question::Help { call: call.into(), input }).await?;
        Ok(Output::without_data(page?))
    };
    Plan { preview, claim: Claim::harmless(), writes: None, run: Box::pin(run) }
}

/// Code that holds the placeholder would put it where the real value belongs.
pub(super) fn refuse_placeholder(context: &Context, code: &str) -> Result<(), String> {
    if code.contains(PLACEHOLDER) && context.state.has_redacted() {
        return Err(format!(
            "{PLACEHOLDER} stands for a secret that you can't see, so nothing ran. Refer to the secret by its variable."
        ));
    }
    Ok(())
}

async fn run(context: &Context, tool: &Tool, call: &str, input: Value) -> Result<Output, Failure> {
    let json = (tool.source != Source::Session).then(|| input.to_string());
    let ran: Ran = context
        .host
        .ask(Question::Run { call: call.into(), index: tool.index, input, json })
        .await?;
    let mut trailer = ran
        .value
        .map(|value| value.to_string())
        .into_iter()
        .chain(ran.text)
        .collect::<Vec<_>>()
        .join("\n");
    let image = ran.plot.and_then(|path| {
        let image = tokio::task::block_in_place(|| Image::read(&path));
        let _ = std::fs::remove_file(path);
        image
            .inspect_err(|error| trailer += &format!("\n[The plot could not be attached: {error}]"))
            .ok()
    });
    let printed = ran.printed.map(|path| Capture::drain(&path)).transpose();
    let printed =
        printed.map_err(|error| format!("The code ran, but its output was lost: {error}."))?;
    // The code may have set or written a secret, and then printed it.
    context.egress.refresh();
    let trailer = trailer.trim_start_matches('\n');
    let text = match printed {
        Some(printed) => printed.finish(&context.egress.scanner(), trailer),
        None => without_escapes(trailer).into_owned(),
    };
    Ok(Output {
        text,
        failed: ran.failed,
        timed_out: ran.timed_out,
        image,
        outline: ran.outline,
        refusal: None,
    })
}
