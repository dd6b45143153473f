//! The direct and editor backends: hal runs the loop and sends the whole history with each request.

pub(super) mod anthropic;
mod body;
mod bridge;
mod custom;
mod ellmer;
mod embed;
mod failure;
pub mod fetch;
mod form;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod ollama;
mod openai;
mod request;
mod responses;
mod stream;
mod wire;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use self::{
    body::Body,
    failure::Failure,
    request::{Learned, Step},
    wire::{Decoded, DecodedCall},
};
use super::{
    Backend, Work,
    compact::{self, Cause},
};
use crate::{
    Error, Settings,
    context::Context,
    hash::hash,
    history::Reasoning,
    net::Target,
    platform::{Environment, lock},
    protocol::{Question, Stop},
    settings::{Endpoint, Facts, WireFormat},
    tool::Request,
};

pub(super) use failure::says_context_full;

const LOST_CALL: &str = "Your reply did not reach me. If it was a call, it must be valid JSON and name a tool from your list.";
/// An empty reply of fewer tokens than this was meant to be empty.
const MIN_CALL_TOKENS: u64 = 10;

#[derive(Default)]
pub(super) struct Api {
    target: Option<Arc<Target>>,
    body: Body,
    /// By [`model_key`]. The rows and summaries of a conversation share it.
    learned: Arc<Mutex<HashMap<u64, Learned>>>,
}

/// A model may refuse one `effort` and take another, so each is learned anew.
fn model_key(Settings { endpoint, effort, .. }: &Settings) -> u64 {
    hash((&endpoint.id, &endpoint.url, endpoint.wire, effort))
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
        Box::new(Self {
            target: self.target.clone(),
            learned: self.learned.clone(),
            ..Self::default()
        })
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

    /// Reads or changes what is known of this turn's model, once [`Self::facts`] has been called.
    fn learned<T>(
        &self,
        context: &Context,
        with: impl FnOnce(&mut Learned) -> T,
    ) -> Result<T, Error> {
        let mut all = lock(&self.learned);
        let learned = all.get_mut(&model_key(&context.settings));
        learned.map(with).ok_or_else(|| Error::Internal("nothing is known of the model".into()))
    }

    /// The facts about this turn's model. Ollama is asked for them, once.
    async fn facts(&self, context: &Context, target: &Target) -> Result<Facts, Error> {
        let (endpoint, key) = (&context.settings.endpoint, model_key(&context.settings));
        if !lock(&self.learned).contains_key(&key) {
            let failed = |failure: Failure| failure.into_error(target, &context.egress.scanner());
            let facts = match endpoint.wire {
                WireFormat::Ollama => {
                    ollama::facts(target, &endpoint.model).await.map_err(failed)?
                }
                _ => endpoint.facts.clone(),
            };
            let learned = Learned::new(endpoint.wire, facts);
            lock(&self.learned).entry(key).or_insert(learned);
        }
        self.learned(context, |learned| learned.facts.clone())
    }

    async fn steps(&mut self, context: &Context) -> Result<Stop, Error> {
        let (target, endpoint) = (&self.target()?, &context.settings.endpoint);
        let facts = &self.facts(context, target).await?;
        let takes = self.learned(context, |learned| learned.form.media)?;
        context.history().check_attachments(&endpoint.id, takes)?;
        let system = &context.egress.pass(context.system.clone(), "the system prompt")?;
        self.body.begin_turn(&context.history());
        let steps = context.settings.max_steps;
        let mut was_lost = false;
        for number in 0..steps + u32::from(context.settings.conclude) {
            let last = number == steps;
            if compact::is_due_for(context, facts) {
                compact::shorten(context, self.fresh(), Cause::Due).await?;
            }
            if !last && !facts.reliable_calls {
                context.hold_written_calls();
            }
            let step = Step { context, target, system, facts, last };
            let mut reply = context.tools.recorder.while_idle(self.request(step)).await?;
            if reply.calls.is_empty() {
                reply = add_written_calls(context, reply)
                    .map_err(|failure| failure.into_error(target, &context.egress.scanner()))?;
            }
            if endpoint.priced {
                let price: Option<f64> =
                    context.host.ask(Question::Price { usage: reply.usage }).await?;
                reply.usage.cost = price.unwrap_or(f64::NAN);
            } else if reply.usage.cost.is_nan() {
                reply.usage.cost = facts.cost(reply.usage, reply.cache_writes).unwrap_or(f64::NAN);
            }
            let stop = reply.stop;
            let is_lost = !last && !facts.reliable_calls && has_lost_call(context, &reply);
            let requests = self.record(context, reply);
            if !std::mem::replace(&mut was_lost, is_lost) && is_lost {
                let advice = context.tools.advice_on_tools();
                context
                    .history()
                    .push_prompt(context.egress.echo(format!("[{LOST_CALL}{advice}]")));
                continue;
            }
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

/// Whether the model wrote something of which nothing came. Ollama drops a call that it can't read,
/// or that is to a tool that is not on offer.
fn has_lost_call(context: &Context, reply: &Decoded) -> bool {
    reply.calls.is_empty()
        && reply.stop == Stop::EndTurn
        && reply.usage.output_tokens >= MIN_CALL_TOKENS
        && !context.tools.catalog.is_empty()
        && context.progress().partial.trim().is_empty()
}

fn add_written_calls(context: &Context, mut reply: Decoded) -> Result<Decoded, Failure> {
    for (name, arguments) in context.take_written_calls() {
        reply.calls.push(DecodedCall { id: String::new(), name, arguments });
        // What the vendor wants back may hold the call as text.
        reply.reasoning = None;
    }
    stream::within_limits(reply)
}
