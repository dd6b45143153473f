//! Follows a pipeline stage by stage. One pass both checks it and makes its [`Steps`].

use std::collections::{BTreeMap, HashSet};

use super::{
    agent::setting_name,
    diagnostic::{Code, Report, did_you_mean},
    scope::Scope,
    steps::{Expression, Request, Step, StepKind, Steps},
    syntax::{Agent, Argument, Body, Declaration, Kind, Name, Pipeline, Stage},
    validate::Checker,
};

const METHODS: [&str; 5] = ["Print", "Log", "Sleep", "Fail", "Value"];
const EVENTS: [&str; 5] = ["Publish", "Distribute", "ResolveIncident", "TriggerWebhook", "Notify"];

/// The names under `System` that hal itself supplies.
pub fn system_names() -> impl Iterator<Item = &'static str> {
    METHODS.into_iter().chain(EVENTS)
}

impl<'a> Checker<'a, '_> {
    pub(super) fn pipeline(
        &mut self,
        declaration: &Declaration,
        pipeline: &'a Pipeline,
    ) -> Steps<'a> {
        let callees = pipeline.stages.iter().map(|stage| stage.callee.text.as_str()).collect();
        let mut parameters = Vec::new();
        for name in &pipeline.parameters {
            self.data_name(name, &callees);
            if parameters.contains(&name.text.as_str()) {
                self.report.add(Code::DuplicateName, name.at, || {
                    format!("There are two parameters named `{}`.", name.text)
                });
            }
            parameters.push(&name.text);
        }
        let mut scope = Scope::new(&parameters);
        let opening =
            pipeline.opening.as_ref().map(|value| scope.expression(value, &mut self.report));
        scope.current_is_filled = opening.as_ref().is_some_and(Expression::has_template);
        let mut stages = Vec::with_capacity(pipeline.stages.len());
        for stage in &pipeline.stages {
            let step = self.stage(stage, &scope);
            scope.current_is_filled = match (step.callee, step.method) {
                ("System", "Value") => step
                    .positional
                    .iter()
                    .chain(step.named.iter().map(|(_, value)| value))
                    .any(|value| scope.is_filled(value)),
                ("System", method) => {
                    scope.current_is_filled && system_names().any(|name| name == method)
                }
                _ => false,
            };
            scope.bind(step.callee);
            if let Some(name) = &stage.binding {
                self.data_name(name, &callees);
                scope.bind(&name.text);
            }
            stages.push(step);
        }
        let (at, timeout) = (declaration.name.at, declaration.timeout);
        Steps { at, timeout, parameters, opening, stages, tools: BTreeMap::new() }
    }

    /// A callee's results are kept in `context.data` under its name.
    fn data_name(&mut self, name: &Name, callees: &HashSet<&str>) {
        if !self.reserved(name) && callees.contains(name.text.as_str()) {
            self.report.add(Code::DuplicateName, name.at, || {
                format!(
                    "`context.data.{0}` holds the results of calls to `{0}`. Choose another name.",
                    name.text
                )
            });
        }
    }

    fn stage(&mut self, stage: &'a Stage, scope: &Scope<'a>) -> Step<'a> {
        let Stage { callee, method, arguments, binding } = stage;
        let mut step = Step {
            at: callee.at,
            kind: StepKind::Tool,
            callee: &callee.text,
            method: &method.text,
            binding: binding.as_ref().map(|name| name.text.as_str()),
            positional: Vec::new(),
            named: Vec::new(),
            request: None,
        };
        let mut tool = None;
        if step.callee == "System" {
            step.kind = self.system(method);
        } else if let Some(found) = self.declared(step.callee, step.at, &["tool", "agent"]) {
            if let Body::Agent(agent) = &found.body {
                let request = self.request(agent, arguments, scope, &mut step);
                request.tool.inspect(|tool| self.tool_call(tool, method, &step, scope));
                let request = Some(Request { timeout: found.timeout, ..request });
                return Step { kind: StepKind::Model, request, ..step };
            }
            tool = Some(step.callee);
        }
        self.distinct_keys(arguments, |key| key);
        arguments.iter().for_each(|argument| step.push(argument, scope, &mut self.report));
        tool.inspect(|tool| self.tool_call(tool, method, &step, scope));
        step
    }

    fn system(&mut self, method: &Name) -> StepKind {
        let (name, known) = (method.text.as_str(), &self.known.systems);
        if EVENTS.contains(&name) {
            return StepKind::Event;
        }
        if !METHODS.contains(&name) && !known.contains(name) {
            self.report.add(Code::UnknownSystem, method.at, || {
                let near =
                    did_you_mean(name, known.iter().cloned().chain(system_names().map(Into::into)));
                format!("No System method `{name}` is registered.{near}")
            });
        }
        StepKind::System
    }

    fn request(
        &mut self,
        agent: &'a Agent,
        arguments: &'a [Argument],
        scope: &Scope<'a>,
        step: &mut Step<'a>,
    ) -> Request<'a> {
        let mut request = self.requests.get(step.callee).cloned().unwrap_or_else(|| {
            // The declaration's own faults are reported there, once.
            let report = std::mem::replace(&mut self.report, Report::closed());
            let request = self.defaults(agent);
            self.report = report;
            self.requests.insert(step.callee, request.clone());
            request
        });
        self.distinct_keys(arguments, setting_name);
        for argument in arguments {
            if argument.key.is_none() && matches!(argument.value.kind, Kind::Text(_)) {
                request.instructions.push(scope.expression(&argument.value, &mut self.report));
            } else if !self.setting(agent, argument, Some(scope), &mut request) {
                step.push(argument, scope, &mut self.report);
            }
        }
        let mut texts =
            request.instructions.iter().chain(step.named.iter().map(|(_, value)| value));
        if step.positional.is_empty() && !texts.any(Expression::has_template) {
            step.positional.push(Expression::CURRENT);
            request.piped = true;
        }
        request
    }

    fn tool_call(&mut self, name: &str, method: &Name, step: &Step, scope: &Scope) {
        let Some(Body::Tool(tool)) = self.program.body(name) else { return };
        let Some(provider) = self.known.providers.get(&tool.provider.text) else { return };
        if let Some(methods) = provider.methods_of(tool).filter(|all| !all.contains(&method.text)) {
            self.report.add(Code::UnknownMethod, method.at, || {
                let hint = if provider.writing.contains(&method.text) {
                    " Add `write: true` to its declaration.".into()
                } else {
                    did_you_mean(&method.text, &methods)
                };
                format!("`{name}` has no method `{}`.{hint}", method.text)
            });
        }
        let named = step.named.iter().find(|(key, _)| *key == "sql").map(|(_, value)| value);
        let statement = named.or(step.positional.first()).unwrap_or(const { &Expression::CURRENT });
        if provider.takes_sql.contains(&method.text) && scope.is_filled(statement) {
            self.report.add(Code::BadArgument, method.at, || {
                "A template in `sql` would let a value change the statement. Write `?` there, and give the value in `params`.".into()
            });
        }
    }
}

impl<'a> Step<'a> {
    fn push(&mut self, argument: &'a Argument, scope: &Scope<'a>, report: &mut Report) {
        let value = scope.expression(&argument.value, report);
        match argument.key() {
            Some(key) => self.named.push((key, value)),
            None => self.positional.push(value),
        }
    }

    /// The tools that it may call.
    pub(super) fn tools(&self) -> impl Iterator<Item = &'a str> {
        let through =
            self.request.iter().flat_map(|one| one.tool.iter().chain(one.tools.iter().flatten()));
        (self.kind == StepKind::Tool).then_some(self.callee).into_iter().chain(through.copied())
    }
}
