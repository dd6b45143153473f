//! Follows a CLI through one turn: passes on what it says, and runs its calls.

use std::{pin::pin, time::Duration};

use tokio::time::{Instant, interval_at, timeout};

use super::{
    calls::Calls,
    dialect::{Profile, Signal, Tools},
    session::Session,
};
use crate::{
    Error,
    backend::check_written,
    context::Context,
    mcp::{Incoming, PROGRESS},
    platform::json_process::over_limit,
    protocol::{Event, Notice, Stop},
};

/// How long a call waits for one that was announced before it.
const LATE_CALL_WAIT: Duration = Duration::from_secs(2);
const LAST_STEP: &str = "\n[No more calls will run. Answer now.]";
const UNSURE_PLOT: &str =
    "\n[If no image is attached, you can't see this plot: say so, and work from the numbers.]";

/// What is kept from one process to the next.
#[derive(Default)]
pub(super) struct Follower {
    /// How many requests this turn has made.
    pub steps: u32,
    warned_of_images: bool,
}

pub(super) enum Ended {
    ByCli(Stop),
    OutOfSteps,
    /// A call changed the tools on offer, and only a new process can take the new ones.
    NewTools,
}

impl Follower {
    pub async fn follow(
        &mut self,
        context: &Context,
        session: &mut Session,
    ) -> Result<Ended, Error> {
        let profile = session.dialect.profile();
        let (mut calls, mut written) = (Calls::default(), 0);
        loop {
            let mut call = if profile.announces_calls {
                calls.next_in_order()
            } else {
                calls.next_available()
            };
            let signal = match (&call, calls.waiting.is_empty()) {
                (Some(_), _) => Signal::Nothing,
                (None, true) => context.tools.recorder.while_idle(session.listen(context)).await?,
                (None, false) => {
                    timeout(LATE_CALL_WAIT, session.listen(context)).await.unwrap_or_else(|_| {
                        call = calls.next_available();
                        Ok(Signal::Nothing)
                    })?
                }
            };
            if let Signal::Text(text) | Signal::Thought(text) = &signal {
                written += text.len();
                check_written(written)
                    .map_err(|cause| session.failed(context, &over_limit(&cause)))?;
            }
            match signal {
                Signal::Text(text) if !text.is_empty() => context.stream_text(text),
                Signal::Thought(text) if !text.is_empty() => context.stream_thought(text),
                Signal::Step => self.steps += 1,
                Signal::Used(usage) => context.spent().usage += usage,
                Signal::Retry(cause) => {
                    context.discard_reply();
                    let message = format!("{} is trying again: {cause}", profile.name);
                    context.notice(Notice::Retry, context.egress.mask(&message));
                }
                Signal::Quota(report) => context.host.emit(Event::Quota { report }),
                Signal::Mcp(request) => calls.waiting.push(request),
                Signal::Announced(id, input) => calls.announce(id, input),
                Signal::CallOver(id) => calls.forget(&id),
                Signal::Done(ended, usage) => {
                    context.spent().usage += usage;
                    return ended
                        .map(Ended::ByCli)
                        .map_err(|refusal| session.error_from(context, refusal));
                }
                _ => {}
            }
            if let Some(call) = call {
                written = 0;
                let tools = context.tools.stamp();
                if self.steps > context.settings.max_steps {
                    return Ok(Ended::OutOfSteps);
                }
                run_call(context, session, &call, &mut calls.waiting).await?;
                if self.steps == context.settings.max_steps {
                    // Answering sets off one more request.
                    if !context.settings.conclude {
                        return Ok(Ended::OutOfSteps);
                    }
                    if let Some(result) = context.history().last_open_result() {
                        result.text.append(LAST_STEP);
                    }
                }
                if context.tools.stamp() != tools {
                    if profile.tools == Tools::Fixed {
                        return Ok(Ended::NewTools);
                    }
                    session.share_tools(context).await?;
                }
                self.answer_call(context, profile, call)?;
            }
        }
    }

    fn answer_call(
        &mut self,
        context: &Context,
        profile: &Profile,
        call: Incoming,
    ) -> Result<(), Error> {
        if let Some(result) = context.history().last_open_result()
            && !result.images.is_empty()
            && !profile.passes_images
        {
            result.text.append(UNSURE_PLOT);
            if !std::mem::replace(&mut self.warned_of_images, true) {
                context.host.notice(Notice::NoVision, format!("{} shows plots only to the models that it knows to take images; any other can't see this one.", profile.name));
            }
        }
        context.answer_mcp_call(&call, profile.name)
    }
}

/// The calls that wait for this one need progress reports too, or Copilot gives up on them.
async fn run_call(
    context: &Context,
    session: &mut Session,
    call: &Incoming,
    others: &mut Vec<Incoming>,
) -> Result<(), Error> {
    let requests = vec![call.into()];
    context.record_reply(&requests, None);
    let started = Instant::now();
    let (mut running, mut ticks) =
        (pin!(context.run_calls(requests)), interval_at(started + PROGRESS, PROGRESS));
    loop {
        tokio::select! {
            ran = &mut running => return ran,
            _ = ticks.tick() => {
                session.collect_calls(context, others)?;
                others.iter().chain([call]).for_each(Incoming::report_progress);
            }
        }
    }
}
