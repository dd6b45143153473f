//! A pipeline as the host runs it, with every name looked up and every argument sorted.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::diagnostic::Position;

#[derive(Debug, Serialize)]
pub struct Steps<'a> {
    #[serde(flatten)]
    pub at: Position,
    pub timeout: Option<f64>,
    pub parameters: Vec<&'a str>,
    pub opening: Option<Expression<'a>>,
    pub stages: Vec<Step<'a>>,
    /// The tools that it may call.
    pub tools: BTreeMap<&'a str, ToolUse<'a>>,
}

#[derive(Debug, Serialize)]
pub struct ToolUse<'a> {
    #[serde(flatten)]
    pub at: Position,
    pub provider: &'a str,
    pub timeout: Option<f64>,
    /// The key of each argument, or `""`.
    pub keys: Vec<&'a str>,
    /// A variable is the string `Env.NAME`.
    pub values: Vec<Expression<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    Model,
    Tool,
    System,
    Event,
}

#[derive(Debug, Serialize)]
pub struct Step<'a> {
    #[serde(flatten)]
    pub at: Position,
    pub kind: StepKind,
    pub callee: &'a str,
    pub method: &'a str,
    pub binding: Option<&'a str>,
    /// For an agent, its inputs.
    pub positional: Vec<Expression<'a>>,
    #[serde(serialize_with = "as_object")]
    pub named: Vec<(&'a str, Expression<'a>)>,
    pub request: Option<Request<'a>>,
}

/// The fields that only an agent's stage has.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Request<'a> {
    pub model: &'a str,
    pub timeout: Option<f64>,
    pub instructions: Vec<Expression<'a>>,
    /// The one input is the flowing value, which the stage did not name.
    pub piped: bool,
    pub system: Option<Expression<'a>>,
    pub numbers: BTreeMap<&'static str, f64>,
    /// The tool that is called first.
    pub tool: Option<&'a str>,
    /// The tools that the model may pick from, unless that is off.
    pub tools: Option<Vec<&'a str>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Expression<'a> {
    Literal {
        value: serde_json::Value,
    },
    /// Borrowed, since every stage of an agent has its `system`.
    #[serde(rename = "literal")]
    Text {
        value: &'a str,
    },
    List {
        items: Vec<Self>,
    },
    Template {
        items: Vec<Self>,
    },
    Path {
        root: Root,
        fields: Vec<&'a str>,
        text: &'a str,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Root {
    Current,
    Data,
    Input,
}

impl Expression<'_> {
    pub(super) const CURRENT: Self =
        Self::Path { root: Root::Current, fields: Vec::new(), text: "current" };

    pub(super) fn literal(value: impl Into<serde_json::Value>) -> Self {
        Self::Literal { value: value.into() }
    }

    pub(super) fn has_template(&self) -> bool {
        match self {
            Self::Template { .. } => true,
            Self::List { items } => items.iter().any(Self::has_template),
            _ => false,
        }
    }
}

fn as_object<S: Serializer>(
    pairs: &[(&str, Expression)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}
