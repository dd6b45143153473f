//! Lists the calls that a pipeline may make, and the methods that a model is offered.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{
    rules::Terms,
    steps::{Step, StepKind},
    syntax::{Body, Program},
};
use crate::protocol::Effect;

/// The methods of each tool whose methods are known.
pub type Methods = HashMap<String, Vec<Method>>;

#[derive(Debug, Deserialize)]
pub struct Method {
    pub name: String,
    pub effect: Option<Effect>,
}

/// A method that a model may pick.
#[derive(Debug, Serialize)]
pub struct Offer<'a> {
    pub tool: &'a str,
    /// `*` if the tool's methods are not known.
    pub method: &'a str,
    pub effect: Option<Effect>,
    #[serde(flatten)]
    pub terms: Terms<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    Direct,
    Agent,
    Chosen,
}

/// A call that may be made.
#[derive(Debug, Serialize)]
pub struct Row<'a> {
    pub stage: usize,
    pub line: u32,
    pub kind: StepKind,
    pub target: String,
    pub via: Via,
    pub agent: Option<&'a str>,
    pub model: Option<&'a str>,
    pub effect: Option<Effect>,
    /// A rule asks for approval.
    pub approve: bool,
}

impl Program {
    /// The methods of these tools that the agent's rules do not hide.
    pub fn offers<'a>(
        &'a self,
        agent: &str,
        tools: &[&'a str],
        methods: &'a Methods,
    ) -> Vec<Offer<'a>> {
        let Some(Body::Agent(agent)) = self.body(agent) else { return Vec::new() };
        let offer = |tool: &'a str, method: Option<&'a Method>| {
            let judged =
                method.map(|one| (one.name.as_str(), one.effect.unwrap_or(Effect::External)));
            Some(Offer {
                tool,
                method: method.map_or("*", |one| &one.name),
                effect: method.and_then(|one| one.effect),
                terms: self.terms(agent, tool, judged)?,
            })
        };
        let mut offers = Vec::new();
        for tool in tools {
            match methods.get(*tool) {
                Some(methods) => {
                    offers.extend(methods.iter().filter_map(|one| offer(tool, Some(one))))
                }
                None => offers.extend(offer(tool, None)),
            }
        }
        offers
    }

    /// Every call that the pipeline may make, in order.
    pub fn plan<'a>(&'a self, pipeline: &str, methods: &Methods) -> Vec<Row<'a>> {
        let stages = self.steps(pipeline).map(|steps| steps.stages).unwrap_or_default();
        (1..).zip(&stages).flat_map(|(stage, step)| self.rows(stage, step, methods)).collect()
    }

    fn rows<'a>(&self, stage: usize, step: &Step<'a>, methods: &Methods) -> Vec<Row<'a>> {
        let row = |kind, callee: &str, method: &str, via, effect| Row {
            stage,
            line: step.at.line,
            kind,
            target: format!("{callee}.{method}"),
            via,
            agent: step.request.as_ref().map(|_| step.callee),
            model: step.request.as_ref().map(|request| request.model),
            effect,
            approve: false,
        };
        let effect_of =
            |tool: &str| methods.get(tool)?.iter().find(|one| one.name == step.method)?.effect;
        let effect = match step.kind {
            StepKind::Tool => effect_of(step.callee),
            StepKind::Event => Some(Effect::External),
            StepKind::Model | StepKind::System => None,
        };
        let own = row(step.kind, step.callee, step.method, Via::Direct, effect);
        let Some(request) = &step.request else { return vec![own] };
        let first = request
            .tool
            .map(|tool| row(StepKind::Tool, tool, step.method, Via::Agent, effect_of(tool)));
        let offers =
            self.offers(step.callee, request.tools.as_deref().unwrap_or_default(), methods);
        let picked = offers.iter().map(|offer| Row {
            approve: offer.terms.approve,
            ..row(StepKind::Tool, offer.tool, offer.method, Via::Chosen, offer.effect)
        });
        first.into_iter().chain([own]).chain(picked).collect()
    }
}
