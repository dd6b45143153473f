//! Tool rules: which methods a model may pick, and on what terms.

use serde::Serialize;

use super::{
    diagnostic::{Code, Report, did_you_mean},
    lexer::is_name_char,
    scope::report_env,
    syntax::{Agent, Body, Kind, Program, Rule, Value},
    validate::Known,
};
use crate::protocol::Effect;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum RuleKind {
    AllowTools,
    AllowEffects,
    DenyTools,
    DenyArgs,
    ApproveTools,
    ApproveEffects,
}

pub(super) const RULES: [(&str, RuleKind); 6] = [
    ("AllowTools", RuleKind::AllowTools),
    ("AllowEffects", RuleKind::AllowEffects),
    ("DenyTools", RuleKind::DenyTools),
    ("DenyArgs", RuleKind::DenyArgs),
    ("ApproveTools", RuleKind::ApproveTools),
    ("ApproveEffects", RuleKind::ApproveEffects),
];

const EFFECTS: [(&str, Effect); 3] =
    [("read", Effect::Read), ("write", Effect::Write), ("external", Effect::External)];

impl RuleKind {
    pub fn named(name: &str) -> Option<Self> {
        RULES.iter().find(|(known, _)| *known == name).map(|(_, kind)| *kind)
    }
}

/// The terms on which a model may call a method.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Terms<'a> {
    pub approve: bool,
    pub refusals: Vec<Refusal<'a>>,
}

/// A call is refused if this matches. The host runs it, since it is PCRE.
#[derive(Debug, PartialEq, Serialize)]
pub struct Refusal<'a> {
    /// `None` for every argument.
    pub argument: Option<&'a str>,
    pub regex: &'a str,
}

/// Whether `Tool`, `Tool.method` or either with `*` names this method.
pub fn pattern_matches(pattern: &str, tool: &str, method: &str) -> bool {
    let (tools, methods) = halves(pattern);
    wildcard(tools, tool) && wildcard(methods, method)
}

fn halves(pattern: &str) -> (&str, &str) {
    pattern.split_once('.').unwrap_or((pattern, "*"))
}

fn wildcard(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = parts.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| rest.split_once(part).map(|(_, after)| after));
    rest.is_some_and(|rest| rest.ends_with(last))
}

impl Program {
    /// `None` if the agent's rules hide the method. With no `method`, the answer is for a tool
    /// whose methods are not known yet: it is hidden only if all of them would be.
    pub(super) fn terms(
        &self,
        agent: &Agent,
        tool: &str,
        method: Option<(&str, Effect)>,
    ) -> Option<Terms<'_>> {
        let (name, effect) = method.unwrap_or(("*", Effect::External));
        let covers = |pattern: &str| pattern_matches(pattern, tool, name);
        let may_cover = |pattern: &str| {
            covers(pattern) || (method.is_none() && wildcard(halves(pattern).0, tool))
        };
        let is_effect = |word: &str| EFFECTS.contains(&(word, effect));
        let policies = agent.requires.iter().filter_map(|policy| match self.body(&policy.text) {
            Some(Body::Policy(rules)) => Some(rules),
            _ => None,
        });
        let mut terms = Terms::default();
        for rule in policies.flatten() {
            let mut words = rule.arguments.iter().filter_map(|argument| argument.value.word());
            match rule.kind {
                RuleKind::AllowTools => words.any(may_cover).then_some(())?,
                RuleKind::AllowEffects => {
                    (method.is_none() || words.any(is_effect)).then_some(())?
                }
                RuleKind::DenyTools => (!words.any(covers)).then_some(())?,
                RuleKind::ApproveTools => terms.approve |= words.any(covers),
                RuleKind::ApproveEffects => terms.approve |= words.any(is_effect),
                RuleKind::DenyArgs => {
                    if let (true, Some(regex)) =
                        (words.next().is_some_and(covers), words.next_back())
                    {
                        terms.refusals.push(Refusal { argument: words.next(), regex });
                    }
                }
            }
        }
        Some(terms)
    }
}

impl Rule {
    pub fn regex(&self) -> Option<&Value> {
        let last = self.arguments.get(1..)?.last()?;
        (self.kind == RuleKind::DenyArgs).then_some(&last.value)
    }

    pub fn check(&self, program: &Program, known: &Known, report: &mut Report) {
        let (name, count) = (&self.name.text, self.arguments.len());
        let by_effect = matches!(self.kind, RuleKind::AllowEffects | RuleKind::ApproveEffects);
        let (counts, usage) = match self.kind {
            RuleKind::DenyArgs => (2..=3, "a pattern, perhaps an argument's name, and a regex"),
            _ if by_effect => (1..=usize::MAX, "one or more effects"),
            _ => (1..=usize::MAX, "one or more patterns"),
        };
        let plain =
            self.arguments.iter().all(|one| one.key.is_none() && one.value.word().is_some());
        if !counts.contains(&count) || !plain {
            return report.add(Code::BadRule, self.name.at, || {
                format!("`{name}` takes {usage}, as strings with no keys.")
            });
        }
        for (place, argument) in self.arguments.iter().enumerate() {
            let word = argument.value.word().unwrap_or_default();
            if report.is_full() {
                return;
            } else if word.starts_with("Env.") && !matches!(argument.value.kind, Kind::Text(_)) {
                report_env(argument.value.at, report);
                continue;
            }
            let fault = match self.kind {
                _ if by_effect => effect_fault(word),
                RuleKind::DenyArgs if place + 1 == count => known
                    .bad_regexes
                    .get(word)
                    .map(|cause| format!("This is not a valid regex: {cause}.")),
                RuleKind::DenyArgs if place > 0 => None,
                _ => pattern_fault(word, program),
            };
            if let Some(fault) = fault {
                report.add(Code::BadRule, argument.value.at, || fault);
            }
        }
    }
}

fn effect_fault(word: &str) -> Option<String> {
    let names = EFFECTS.map(|(name, _)| name);
    (!names.contains(&word)).then(|| {
        format!("An effect is `read`, `write` or `external`.{}", did_you_mean(word, names))
    })
}

fn pattern_fault(pattern: &str, program: &Program) -> Option<String> {
    let (tools, methods) = halves(pattern);
    let is_part = |part: &str| {
        !part.is_empty() && part.chars().all(|char| is_name_char(char) || "*-".contains(char))
    };
    if !is_part(tools) || !is_part(methods) {
        return Some("A pattern is `Tool` or `Tool.method`, where `*` stands for any text.".into());
    }
    let matched = matches!(program.body(tools), Some(Body::Tool(_)))
        || program.names(&["tool"]).any(|tool| wildcard(tools, tool));
    (!matched).then(|| {
        let near = did_you_mean(tools, program.names(&["tool"]));
        format!("The pattern `{pattern}` matches no declared tool.{near}")
    })
}
