//! The syntax tree of a pipeline file.

use std::collections::HashMap;

use super::{diagnostic::Position, rules::RuleKind};

#[derive(Debug)]
pub struct Program {
    pub(super) declarations: Vec<Declaration>,
    /// The first declaration of each name.
    index: HashMap<String, usize>,
}

#[derive(Debug)]
pub(super) struct Declaration {
    pub name: Name,
    /// In seconds.
    pub timeout: Option<f64>,
    pub body: Body,
}

#[derive(Debug)]
pub(super) enum Body {
    Tool(Tool),
    Policy(Vec<Rule>),
    Agent(Agent),
    Pipeline(Pipeline),
}

#[derive(Debug, Clone)]
pub(super) struct Name {
    pub text: String,
    pub at: Position,
}

#[derive(Debug)]
pub(super) struct Tool {
    pub provider: Name,
    pub arguments: Vec<Argument>,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub kind: RuleKind,
    pub name: Name,
    pub arguments: Vec<Argument>,
}

#[derive(Debug)]
pub(super) struct Agent {
    pub model: Name,
    /// A `system` clause is stored as one of these arguments.
    pub settings: Vec<Argument>,
    pub equips: Vec<Name>,
    pub requires: Vec<Name>,
}

#[derive(Debug)]
pub(super) struct Pipeline {
    pub parameters: Vec<Name>,
    pub opening: Option<Value>,
    pub stages: Vec<Stage>,
}

#[derive(Debug)]
pub(super) struct Stage {
    pub callee: Name,
    pub method: Name,
    pub arguments: Vec<Argument>,
    pub binding: Option<Name>,
}

#[derive(Debug)]
pub(super) struct Argument {
    pub key: Option<Name>,
    pub value: Value,
}

#[derive(Debug)]
pub(super) struct Value {
    pub at: Position,
    pub kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    Text(String),
    /// A duration is stored as a number of seconds.
    Number(f64),
    Flag(bool),
    Null,
    List(Vec<Value>),
    /// A name, including any dots in it.
    Path(String),
}

impl Program {
    pub(super) fn new(declarations: Vec<Declaration>) -> Self {
        let names = declarations.iter().map(|declaration| declaration.name.text.clone());
        let index = names.enumerate().rev().map(|(place, name)| (name, place)).collect();
        Self { declarations, index }
    }

    pub(super) fn find(&self, name: &str) -> Option<&Declaration> {
        self.index.get(name).map(|place| &self.declarations[*place])
    }

    pub(super) fn body(&self, name: &str) -> Option<&Body> {
        self.find(name).map(|declaration| &declaration.body)
    }

    /// The names of the declarations of these kinds.
    pub(super) fn names(&self, kinds: &[&str]) -> impl Iterator<Item = &str> {
        let wanted = self.declarations.iter().filter(|one| kinds.contains(&one.body.kind()));
        wanted.map(|declaration| declaration.name.text.as_str())
    }
}

impl Body {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Tool(_) => "tool",
            Self::Policy(_) => "policy",
            Self::Agent(_) => "agent",
            Self::Pipeline(_) => "pipeline",
        }
    }
}

impl Argument {
    pub fn key(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.text.as_str())
    }
}

impl Value {
    /// A word, whether or not it is in quotes.
    pub fn word(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(word) | Kind::Path(word) => Some(word),
            _ => None,
        }
    }
}
