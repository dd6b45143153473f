//! The tools of an MCP server. A call goes straight to the server, and the host only sees events.

use std::time::{Duration, Instant};

use super::{Call, Failure, Output, Plan, host, output::without_escapes};
use crate::{
    image::Image,
    mcp::Client,
    protocol::{Effect, Event},
    settings::ServerTool,
};

const REPORT_EVERY: Duration = Duration::from_secs(1);
const MAX_REPORT_BYTES: usize = 2000;

/// The gate sees such a call as it sees a call to any of the host's functions.
pub(super) async fn plan(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let mut plan = host::plan_function(call).await?;
    if let Some(server) = &call.tool.server {
        plan.run = Box::pin(async move { Ok(run(call, server).await) });
    }
    Ok(plan)
}

async fn run(call: Call<'_>, server: &ServerTool) -> Output {
    let Call { tools, tool, input, .. } = call;
    if tool.effect == Effect::External {
        tools.cannot_undo("tool", tool.name.clone());
    }
    let seconds = tools.settings.eval_timeout.filter(|seconds| *seconds > 0.0).unwrap_or(f64::MAX);
    let limit = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let (name, on_progress) = (server.name.clone(), progress_reporter(call));
    let work = async { Client::find(server.client)?.call(name, input.clone(), on_progress).await };
    let mut output = Output { failed: true, ..Output::default() };
    let mut outline = "The result stays local.".to_owned();
    match tokio::time::timeout(limit, work).await {
        Ok(Ok(result)) => {
            (output.text, output.failed) = (without_escapes(&result.text).into(), result.failed);
            if !result.image.is_empty() && tools.settings.plot_vision == Some(true) {
                match tokio::task::block_in_place(|| Image::new(result.image)) {
                    Ok(image) => output.images.push(image),
                    Err(error) => {
                        output.text += &format!("\n[The plot could not be attached: {error}]")
                    }
                }
            }
        }
        Ok(Err(error)) => {
            output.text = without_escapes(&format!("Error: {error}")).into();
            outline += "\nError: of class hal_error_mcp; its message stays local.";
        }
        Err(_) => {
            output.text = format!(
                "Error: The code timed out after {seconds} s and was stopped. It may have had effects."
            );
            output.timed_out = true;
            outline = format!("{outline}\n{}", output.text);
        }
    }
    // The server may have written a secret to a file, and then returned it.
    tools.egress.refresh();
    Output { outline: Some(outline), ..output }
}

/// A function that passes a server's progress reports on to the host, but not too often.
fn progress_reporter(Call { tools, id, .. }: Call) -> impl FnMut(String) + use<> {
    let (host, scanner, id) = (tools.host.clone(), tools.egress.scanner(), id.to_owned());
    let mut next = Instant::now();
    move |text| {
        if Instant::now() >= next {
            next = Instant::now() + REPORT_EVERY;
            let text = scanner.mask(scanner.head(&text, MAX_REPORT_BYTES));
            host.emit(Event::Output { call: id.clone(), text });
        }
    }
}
