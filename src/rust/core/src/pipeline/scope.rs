//! The names that a stage can see, and what its values mean there.

use std::collections::HashMap;

use super::{
    diagnostic::{Code, Position, Report, did_you_mean},
    steps::{Expression, Root},
    syntax::{Kind, Value},
    template::{self, Piece},
};

pub(super) struct Scope<'a> {
    parameters: Vec<&'a str>,
    /// The names in `context.data`, and whether each holds a filled template.
    data: HashMap<&'a str, bool>,
    /// Whether the flowing value is a filled template.
    pub current_is_filled: bool,
}

impl<'a> Scope<'a> {
    pub fn new(parameters: &[&'a str]) -> Self {
        let data = parameters.iter().map(|name| (*name, false)).collect();
        Self { parameters: parameters.into(), data, current_is_filled: false }
    }

    /// Stores the flowing value under a name.
    pub fn bind(&mut self, name: &'a str) {
        self.data.insert(name, self.current_is_filled);
    }

    /// Whether this is text that a template of the file has put values into.
    pub fn is_filled(&self, expression: &Expression) -> bool {
        match expression {
            Expression::Path { root: Root::Current, .. } => self.current_is_filled,
            Expression::Path { root: Root::Data, fields, .. } => {
                fields.first().is_some_and(|name| self.data.get(name) == Some(&true))
            }
            other => other.has_template(),
        }
    }

    pub fn expression(&self, value: &'a Value, report: &mut Report) -> Expression<'a> {
        value.expression(&mut |word, quoted, at| {
            if quoted {
                return self.template(word, at, report);
            }
            self.path(word).unwrap_or_else(|| {
                if is_env(word) {
                    report_env(at, report);
                } else {
                    report.add(Code::UnboundName, at, || self.unbound(word));
                }
                Expression::literal(())
            })
        })
    }

    fn template(&self, text: &'a str, at: Position, report: &mut Report) -> Expression<'a> {
        let items = template::split(text).into_iter().map(|piece| match piece {
            Piece::Text(text) => Expression::Text { value: text },
            Piece::Hole { path, written } => self.path(path).unwrap_or_else(|| {
                report.add(Code::UnknownTemplate, at, || {
                    let why = if is_env(path) { NO_ENV.into() } else { self.unbound(path) };
                    format!("`{written}` stays as it is written. {why}")
                });
                Expression::Text { value: written }
            }),
        });
        let items: Vec<_> = items.collect();
        if items.iter().any(|item| matches!(item, Expression::Path { .. })) {
            Expression::Template { items }
        } else {
            Expression::Text { value: text }
        }
    }

    fn path(&self, text: &'a str) -> Option<Expression<'a>> {
        let (root, fields) = rooted(text)?;
        let bound = fields.first().is_none_or(|name| match root {
            Root::Current => true,
            Root::Data => self.data.contains_key(name),
            Root::Input => self.parameters.contains(name),
        });
        bound.then_some(Expression::Path { root, fields, text })
    }

    fn unbound(&self, text: &str) -> String {
        match rooted(text).and_then(|(root, fields)| Some((root, *fields.first()?))) {
            Some((Root::Input, name)) => {
                format!(
                    "The pipeline has no parameter `{name}`.{}",
                    did_you_mean(name, &self.parameters)
                )
            }
            Some((_, name)) => {
                let others = ["current", "context", "true", "false", "null"];
                let near = did_you_mean(name, self.data.keys().chain(&others));
                format!("No parameter or earlier stage sets `{name}`.{near}")
            }
            None => {
                let part = text.split('.').nth(1).unwrap_or_default();
                let near = did_you_mean(part, ["data", "input", "current"]);
                format!("`context` has `data`, `input` and `current`.{near}")
            }
        }
    }
}

impl Value {
    /// `word` says what a string or a path means, given whether it is in quotes and where.
    pub fn expression<'a>(
        &'a self,
        word: &mut impl FnMut(&'a str, bool, Position) -> Expression<'a>,
    ) -> Expression<'a> {
        match &self.kind {
            Kind::Text(text) => word(text, true, self.at),
            Kind::Path(path) => word(path, false, self.at),
            Kind::Number(number) => Expression::literal(*number),
            Kind::Flag(flag) => Expression::literal(*flag),
            Kind::Null => Expression::literal(()),
            Kind::List(items) => {
                Expression::List { items: items.iter().map(|item| item.expression(word)).collect() }
            }
        }
    }
}

fn rooted(path: &str) -> Option<(Root, Vec<&str>)> {
    let segments: Vec<&str> = path.split('.').collect();
    let (root, fields) = match &segments[..] {
        ["context", "data", fields @ ..] => (Root::Data, fields),
        ["context", "input", fields @ ..] => (Root::Input, fields),
        ["context", "current", fields @ ..] | ["current", fields @ ..] => (Root::Current, fields),
        ["context" | "Env", ..] => return None,
        fields => (Root::Data, fields),
    };
    Some((root, fields.into()))
}

const NO_ENV: &str = "`Env` is read only as a whole argument of a tool's declaration.";

pub(super) fn is_env(path: &str) -> bool {
    path.split('.').next() == Some("Env")
}

pub(super) fn report_env(at: Position, report: &mut Report) {
    report.add(Code::EnvOutsideTool, at, || {
        format!("{NO_ENV} Its provider gets it from `call$config()`.")
    });
}
