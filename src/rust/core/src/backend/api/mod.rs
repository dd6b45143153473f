//! The direct and editor backends: hal runs the loop and sends the whole history with each request.

pub(super) mod anthropic;
mod body;
mod bridge;
mod custom;
mod embed;
mod failure;
pub mod fetch;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod openai;
mod stream;
mod wire;

use std::{collections::HashMap, sync::Arc};

use futures_util::future::OptionFuture;

use self::{
    body::Body,
    failure::Remedy,
    wire::{Decoded, Outgoing, Wire},
};
use super::{
    Backend, Work,
    compact::{self, Cause},
};
use crate::{
    Error, Settings,
    context::Context,
    govern::egress::Scanned,
    history::Reasoning,
    net::Target,
    platform::Environment,
    protocol::{Notice, Question, Stop},
    settings::{Endpoint, WireFormat},
    tool::Request,
};

pub(super) use failure::says_context_full;

const MAX_RETRIES: u32 = 3;
/// How often a row tries again after HTTP 429. The waits add up to a minute, which is the window of
/// most rate limits.
const MAX_ROW_THROTTLES: u32 = 8;

#[derive(Default)]
pub(super) struct Api {
    target: Option<Arc<Target>>,
    body: Body,
    /// Whether each model takes images, for those that have shown it.
    takes_images: HashMap<String, bool>,
}

impl Backend for Api {
    fn configure(&mut self, settings: &Settings, environment: &Environment) -> Result<(), Error> {
        let Endpoint { url, headers, .. } = &settings.endpoint;
        self.target =
            Some(Target::new(url, headers, settings.idle_timeout(false), environment)?.into());
        Ok(())
    }

    fn run_turn<'a>(&'a mut self, context: &'a Context) -> Work<'a, Stop> {
        Box::pin(self.steps(context))
    }

    fn fresh(&self) -> Box<dyn Backend> {
        Box::new(Self { target: self.target.clone(), ..Self::default() })
    }

    fn embed<'a>(
        &'a mut self,
        context: &'a Context,
        texts: &'a [String],
    ) -> Work<'a, Vec<Vec<f64>>> {
        Box::pin(async { embed::embed(&*self.target()?, context, texts).await })
    }
}

impl Api {
    fn target(&self) -> Result<Arc<Target>, Error> {
        self.target.clone().ok_or_else(|| Error::Internal("backend not configured".into()))
    }

    async fn steps(&mut self, context: &Context) -> Result<Stop, Error> {
        let target = self.target()?;
        let system = context.egress.pass(context.system.clone(), "the system prompt")?;
        self.body.begin_turn(&context.history());
        let steps = context.settings.max_steps;
        for step in 0..steps + u32::from(context.settings.conclude) {
            let last = step == steps;
            if compact::is_due(context) {
                compact::shorten(context, self.fresh(), Cause::Due).await?;
            }
            let mut reply = context
                .tools
                .recorder
                .while_idle(self.request(context, &target, &system, last))
                .await?;
            if context.settings.endpoint.priced {
                let price: Option<f64> =
                    context.host.ask(Question::Price { usage: reply.usage }).await?;
                reply.usage.cost = price.unwrap_or(f64::NAN);
            }
            let stop = reply.stop;
            let requests = self.record(context, reply);
            if requests.is_empty() {
                return Ok(stop);
            }
            if last {
                break;
            }
            if context.is_over_cost() {
                return Ok(Stop::MaxCost);
            }
            context.run_calls(requests).await?;
            context.history().close_calls();
            if stop != Stop::EndTurn {
                return Ok(stop);
            }
        }
        Ok(Stop::MaxSteps)
    }

    /// Gets one whole reply, with as many attempts as are worth making.
    async fn request(
        &mut self,
        context: &Context,
        target: &Target,
        system: &Scanned,
        last: bool,
    ) -> Result<Decoded, Error> {
        let endpoint = &context.settings.endpoint;
        let wire: &dyn Wire = match endpoint.wire {
            WireFormat::OpenAi => &openai::OpenAi,
            WireFormat::Anthropic => &anthropic::Anthropic,
            WireFormat::Bridge => &bridge::Bridge,
            WireFormat::Custom => &custom::Custom,
        };
        let known = self.takes_images.get(&endpoint.id).copied();
        let mut vision = known != Some(false);
        let (mut retries, mut throttles) = (0, 0);
        let pace = context.row.as_ref().map(|row| &row.pace);
        let successes = pace.map(|pace| pace.successes());
        loop {
            let permit = OptionFuture::from(pace.map(|pace| pace.acquire())).await;
            let bytes = self.body.build(wire, target, context, system, vision, last)?;
            let images = vision && context.history().has_images();

            let failure = match wire.exchange(Outgoing { target, body: bytes, context }).await {
                Ok(reply) => {
                    permit.into_iter().for_each(|permit| permit.succeeded());
                    vision &= !reply.dropped_images;
                    if images || !vision {
                        self.takes_images.insert(endpoint.id.clone(), vision);
                    }
                    if !vision && known != Some(false) {
                        let message = format!(
                            "{} does not take images, so it is told that it can't see plots.",
                            endpoint.id
                        );
                        context.notice(Notice::NoVision, message);
                    }
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            context.discard_reply();
            let throttled =
                permit.filter(|_| failure.is_throttle()).map(|permit| permit.throttled()).is_some();
            let remedy = failure.remedy(images, known == Some(true), retries + throttles);
            let error = failure.into_error(target, &context.egress.scanner());
            match remedy {
                Remedy::DropImages => vision = false,
                Remedy::Shorten => {
                    if !compact::shorten(context, self.fresh(), Cause::Overflow).await? {
                        return Err(Error::Context(error.to_string()));
                    }
                }
                Remedy::Wait(delay) if throttled && throttles < MAX_ROW_THROTTLES => {
                    throttles += 1;
                    tokio::time::sleep(delay).await;
                }
                // Other rows got through meanwhile, so the fault is this one's.
                Remedy::Wait(_) if throttled && pace.map(|pace| pace.successes()) != successes => {
                    return Err(Error::Reply {
                        origin: target.origin.clone(),
                        cause: "it kept answering with HTTP 429".into(),
                    });
                }
                Remedy::Wait(delay) if !throttled && retries < MAX_RETRIES => {
                    retries += 1;
                    let seconds = delay.as_secs_f64();
                    let next =
                        format!("Trying again in {seconds:.1} s ({retries} of {MAX_RETRIES}).");
                    context.notice(Notice::Retry, format!("{error}\n{next}"));
                    tokio::time::sleep(delay).await;
                }
                Remedy::Wait(_) | Remedy::None => return Err(error),
            }
        }
    }

    /// Adds a reply to the history, and returns the calls to run.
    fn record(&self, context: &Context, reply: Decoded) -> Vec<Request> {
        let history = context.history();
        let mut requests: Vec<Request> = Vec::new();
        for call in reply.calls {
            let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
            let usable = (1..=40).contains(&call.id.len())
                && call.id.bytes().all(plain)
                && !history.has_call(&call.id)
                && requests.iter().all(|other| other.id != call.id);
            let input = call.input(reply.stop);
            let id = if usable { call.id } else { Request::new_id() };
            requests.push(Request { id, name: call.name, input });
        }
        drop(history);
        let reasoning = reply.reasoning.and_then(|data| context.egress.untouched(data));
        let reasoning = reasoning.map(|data| Reasoning { origin: self.body.origin(), data });
        context.record_reply(&requests, reasoning);
        context.history().tokens = reply.usage.input_tokens;
        context.spent().usage += reply.usage;
        requests
    }
}
