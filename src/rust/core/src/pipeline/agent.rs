//! An agent's settings, in its brackets or on a call.

use std::{collections::HashSet, ops::RangeInclusive};

use super::{
    diagnostic::{Code, Position, did_you_mean},
    scope::{Scope, is_env, report_env},
    steps::{Expression, Request},
    syntax::{Agent, Argument, Body, Kind, Value},
    validate::Checker,
};

const MOST: f64 = i32::MAX as f64;

/// Each numeric setting, its range, and whether it is whole.
const NUMBERS: [(&str, RangeInclusive<f64>, bool); 5] = [
    ("temperature", 0.0..=2.0, false),
    ("top_p", 0.0..=1.0, false),
    ("max_tokens", 1.0..=MOST, true),
    ("max_steps", 1.0..=100.0, true),
    ("tool_result_chars", 1.0..=MOST, true),
];

/// A setting's name, with its short form spelled out.
pub(super) fn setting_name(key: &str) -> &str {
    if key == "temp" { "temperature" } else { key }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn agent(&mut self, agent: &'a Agent) {
        let model = &agent.model;
        if self.known.unknown_models.contains(&model.text) {
            let prefix = model.text.split_inclusive('/').next().unwrap_or_default();
            self.report.add(Code::UnknownModel, model.at, || {
                let near = did_you_mean(prefix, &self.known.prefixes);
                format!("No adapter handles the model `{}`.{near}", model.text)
            });
        }
        self.defaults(agent);
        for (names, kind) in [(&agent.equips, "tool"), (&agent.requires, "policy")] {
            for name in names {
                self.declared(&name.text, name.at, &[kind]);
            }
        }
    }

    /// What the agent's declaration sets.
    pub(super) fn defaults(&mut self, agent: &'a Agent) -> Request<'a> {
        let mut request = Request { model: &agent.model.text, ..Request::default() };
        self.distinct_keys(&agent.settings, setting_name);
        for argument in &agent.settings {
            if let (false, Some(key)) =
                (self.setting(agent, argument, None, &mut request), &argument.key)
            {
                self.report.add(Code::BadArgument, key.at, || {
                    let names = NUMBERS.map(|(name, ..)| name);
                    let near =
                        did_you_mean(&key.text, names.iter().chain(&["temp", "system", "tools"]));
                    format!("An agent has no setting `{}`.{near}", key.text)
                });
            }
        }
        request
    }

    /// Applies the argument if it is a setting, and says whether it was one. `scope` is given for
    /// the arguments of a call, and not for those of a declaration.
    pub(super) fn setting(
        &mut self,
        agent: &'a Agent,
        argument: &'a Argument,
        scope: Option<&Scope<'a>>,
        request: &mut Request<'a>,
    ) -> bool {
        let (key, value) = (setting_name(argument.key().unwrap_or_default()), &argument.value);
        match (key, &value.kind, scope) {
            ("tools", ..) => request.tools = self.offered(agent, value),
            ("tool", _, Some(_)) => request.tool = self.equipped(agent, value),
            ("system", Kind::Text(_) | Kind::Path(_), Some(scope)) => {
                request.system = Some(scope.expression(value, &mut self.report));
            }
            ("system", Kind::Text(text), None) => {
                request.system = Some(Expression::Text { value: text });
            }
            ("system", ..) => self.wrong(value, || "`system` must be a string.".into()),
            _ => {
                let Some((name, range, whole)) = NUMBERS.into_iter().find(|one| one.0 == key)
                else {
                    return false;
                };
                match value.kind {
                    Kind::Number(number)
                        if range.contains(&number) && !(whole && number.fract() != 0.0) =>
                    {
                        request.numbers.insert(name, number);
                    }
                    _ => self.wrong(value, || {
                        let kind = if whole { "a whole number" } else { "a number" };
                        format!(
                            "`{name}` must be {kind} from {} to {}.",
                            range.start(),
                            range.end()
                        )
                    }),
                }
            }
        }
        true
    }

    fn wrong(&mut self, value: &Value, message: impl FnOnce() -> String) {
        match &value.kind {
            Kind::Path(path) if is_env(path) => report_env(value.at, &mut self.report),
            _ => self.report.add(Code::BadArgument, value.at, message),
        }
    }

    fn offered(&mut self, agent: &'a Agent, value: &'a Value) -> Option<Vec<&'a str>> {
        let mut named = |item: &'a Value| Some((self.equipped(agent, item)?, item.at));
        let tools: Vec<(&str, Position)> = match (&value.kind, value.word()) {
            (_, Some("none")) => return None,
            (Kind::List(items), _) if items.is_empty() => return None,
            (_, Some("auto")) => {
                agent.equips.iter().map(|name| (name.text.as_str(), value.at)).collect()
            }
            (Kind::List(items), _) => items.iter().filter_map(named).collect(),
            _ => named(value).into_iter().collect(),
        };
        let mut seen = HashSet::new();
        let tools = tools.into_iter().filter(|(name, _)| seen.insert(*name));
        Some(tools.map(|(name, at)| self.described(name, at)).collect())
    }

    /// Warns of a tool that a model could be told nothing about.
    fn described(&mut self, name: &'a str, at: Position) -> &'a str {
        if let Some(Body::Tool(tool)) = self.program.body(name)
            && self.known.providers.get(&tool.provider.text).is_some_and(|one| one.undescribed)
        {
            self.report.add(Code::NoMethods, at, || {
                format!(
                    "`{name}` can't be offered to a model: the provider `{}` was registered without `methods`.",
                    tool.provider.text
                )
            });
        }
        name
    }

    fn equipped(&mut self, agent: &'a Agent, value: &'a Value) -> Option<&'a str> {
        let Some(name) = value.word().filter(|word| !is_env(word)) else {
            self.wrong(value, || {
                "Expected a tool's name. `tools` also takes a list of them, `auto` or `none`."
                    .into()
            });
            return None;
        };
        self.declared(name, value.at, &["tool"])?;
        if !agent.equips.iter().any(|equipped| equipped.text == name) {
            self.report.add(Code::NotEquipped, value.at, || {
                format!(
                    "The agent does not equip `{name}`. Add `equips {name}` to its declaration."
                )
            });
        }
        Some(name)
    }
}
