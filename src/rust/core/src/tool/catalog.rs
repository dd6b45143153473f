//! The tools of one turn, and the names that they go by on the wire.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Failure, Output, Plan, Planner, builtin, call::Call, fetch, host, schema, server, shell,
};
use crate::{
    Error, Settings,
    govern::{
        egress::{Egress, Scanned, ScannedJson},
        gate::Claim,
    },
    hash::hash,
    platform::{Environment, lock},
    protocol::Effect,
    settings::{ServerTool, ShareData, Source},
};

/// When there are more tools than this, they are left out of requests until the model looks them up
/// with `find_tools`. A request then never lists 128 tools, the most that OpenAI takes.
const MAX_PACKAGE_TOOLS: usize = 16;
const MAX_FUNCTION_TOOLS: usize = 64;
const MAX_LOADED: usize = 32;
const MAX_FOUND: usize = 8;

pub(super) struct Tool {
    pub name: String,
    pub plan: Planner,
    pub effect: Effect,
    /// Its place among the host's tools, from 1.
    pub index: Option<usize>,
    pub source: Source,
    pub server: Option<ServerTool>,
    wire: String,
    description: String,
    parameters: Value,
    deferred: bool,
}

/// A tool as a request lists it.
pub(crate) struct Offer {
    pub name: Scanned,
    pub description: Scanned,
    pub parameters: ScannedJson,
    pub effect: Effect,
}

#[derive(Default)]
pub(crate) struct Catalog {
    tools: Vec<Tool>,
    digest: u64,
}

impl Tool {
    pub fn new(
        name: &str,
        plan: Planner,
        effect: Effect,
        description: &str,
        parameters: Value,
    ) -> Self {
        Self {
            name: name.into(),
            plan,
            effect,
            index: None,
            source: Source::Session,
            server: None,
            wire: name.into(),
            description: description.into(),
            parameters,
            deferred: false,
        }
    }

    /// The model's arguments under their real names, checked against the schema.
    pub fn arguments(&self, input: &Value) -> Result<Value, String> {
        match self.source {
            Source::Session => schema::arguments(&self.parameters, input),
            Source::Server | Source::Provider => {
                schema::conform(&self.parameters, input, "argument")
            }
        }
    }
}

impl Catalog {
    pub fn new(settings: &Settings, environment: &Environment) -> Self {
        if settings.tools.as_ref().is_some_and(Vec::is_empty) {
            return Self::default();
        }
        let mut tools = builtin::tools(&shell::description(settings, environment));
        let mut taken: HashSet<String> =
            tools.iter().map(|tool| tool.wire.clone()).chain(["find_tools".into()]).collect();
        let wanted =
            |name: &String| settings.tools.as_ref().is_none_or(|names| names.contains(name));
        // An address could carry out the values that the user keeps local.
        let may_fetch = settings.share_data == ShareData::All;
        tools.retain(|tool| wanted(&tool.name) && (may_fetch || tool.name != fetch::TOOL));

        let offered = settings.host_tools.iter().filter(|tool| wanted(&tool.name));
        let from_packages = offered.filter(|tool| tool.package.is_some()).count();
        let mut functions = 0;
        let mut deferred: BTreeMap<&str, usize> = BTreeMap::new();
        // Names are given in the order of registration, so a later tool never takes an earlier one's.
        for (index, host) in (1..).zip(&settings.host_tools) {
            let wire = schema::unique(wire_name(&host.name), &mut taken);
            if !wanted(&host.name) {
                continue;
            }
            functions += usize::from(host.package.is_none());
            let plan: Planner = match (&host.package, &host.server) {
                (Some(_), _) => |call| Box::pin(host::plan_code(call)),
                (_, Some(_)) => |call| Box::pin(server::plan(call)),
                _ => |call| Box::pin(host::plan_function(call)),
            };
            let defer = match host.package {
                Some(_) => from_packages > MAX_PACKAGE_TOOLS,
                None => functions > MAX_FUNCTION_TOOLS && host.source != Source::Provider,
            };
            if defer {
                *deferred.entry(host.package.as_deref().unwrap_or("the user")).or_default() += 1;
            }
            let name = host.label.as_ref().unwrap_or(&host.name);
            let tool =
                Tool::new(name, plan, host.effect, &host.description, host.parameters.clone());
            let (index, source, server) = (Some(index), host.source, host.server.clone());
            tools.push(Tool { wire, index, source, server, deferred: defer, ..tool });
        }
        if !deferred.is_empty() {
            let sources: Vec<_> =
                deferred.iter().map(|(source, count)| format!("{count} from {source}")).collect();
            tools.push(builtin::find_tools(&sources.join(", ")));
        }

        let parts = tools
            .iter()
            .map(|tool| (&tool.wire, &tool.description, &tool.parameters, tool.deferred));
        Self { digest: hash(Vec::from_iter(parts)), tools }
    }

    pub fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    /// Whether any tool may change files that undo should keep.
    pub fn may_write(&self) -> bool {
        self.tools.iter().any(|tool| tool.effect != Effect::Read && tool.source != Source::Provider)
    }

    /// Changes whenever the tools do.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Whether a call to this tool can run beside others: it only reads, and is not the user's R
    /// code. R runs one thing at a time, and collects what each prints in the same place.
    pub fn only_reads(&self, name: &str) -> bool {
        let in_r = |tool: &Tool| tool.index.is_some() && tool.source != Source::Server;
        self.find(name).is_some_and(|tool| tool.effect == Effect::Read && !in_r(tool))
    }

    pub(super) fn find(&self, name: &str) -> Option<&Tool> {
        self.tools
            .iter()
            .find(|tool| tool.wire == name)
            .or_else(|| self.tools.iter().find(|tool| tool.name == name))
    }

    pub fn offers(&self, loaded: &[String], egress: &Egress) -> Result<Vec<Offer>, Error> {
        let looked_up =
            loaded.iter().filter_map(|name| self.find(name)).filter(|tool| tool.deferred);
        let offer = |tool: &Tool| {
            Ok(Offer {
                name: egress.echo(tool.wire.clone()),
                description: egress.pass(
                    tool.description.clone(),
                    &format!("the description of `{}`", tool.name),
                )?,
                parameters: egress.echo_json(schema::for_wire(&tool.parameters)),
                effect: tool.effect,
            })
        };
        self.tools.iter().filter(|tool| !tool.deferred).chain(looked_up).map(offer).collect()
    }
}

/// A name that every vendor takes for a tool.
pub(crate) fn wire_name(name: &str) -> String {
    schema::plain_name(name, |char| char.is_ascii_alphanumeric() || char == '-')
}

#[derive(Deserialize)]
struct Search {
    query: String,
}

pub(super) async fn plan_search(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let (tools, Search { query }) = (call.tools, call.arguments()?);
    let title = query.clone();
    let run = async move {
        let query = query.to_lowercase();
        let words = query.split([' ', ',', '(', ')', ':']).filter(|word| !word.is_empty());
        let words: Vec<&str> = words.take(32).collect();
        let score = |tool: &Tool| {
            let (name, description) = (tool.name.to_lowercase(), tool.description.to_lowercase());
            let one = |word: &&str| {
                20 * usize::from(name == *word)
                    + 3 * usize::from(name.contains(word))
                    + usize::from(description.contains(word))
            };
            words.iter().map(one).sum::<usize>()
        };
        let deferred = tools.catalog.tools.iter().filter(|tool| tool.deferred);
        let mut found: Vec<_> = deferred.map(|tool| (score(tool), tool)).collect();
        found.retain(|(score, _)| *score > 0);
        found.sort_by_key(|(score, tool)| (std::cmp::Reverse(*score), tool.name.len()));
        found.truncate(MAX_FOUND);

        let mut loaded = lock(&tools.loaded);
        if loaded.len() + found.len() > MAX_LOADED {
            loaded.clear();
        }
        let mut lines = Map::new();
        for (_, tool) in found {
            if !loaded.contains(&tool.wire) {
                loaded.push(tool.wire.clone());
            }
            lines.insert(tool.wire.clone(), json!(tool.description.lines().next()));
        }
        Ok(Output::without_data(if lines.is_empty() {
            "No tool matches.".to_owned()
        } else {
            format!("Now callable: {}", Value::from(lines))
        }))
    };
    Ok(Plan::reading(title, Claim::harmless(), run))
}
