//! Works out where each object that a call assigned came from, and has the core compare the two.

use hal_core::table::{self, Fact, Table};
use serde::Serialize;

use super::{Object, code::Code, environment::look_up, tables};

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Origin {
    /// A table that the code made from no other, as by reading a file.
    Read,
    /// A table that it made from others.
    Derived,
    /// A table that it made from its own earlier form, or changed in place.
    Updated,
    NoTable,
}

#[derive(Serialize)]
pub struct Story {
    origin: Origin,
    /// Whether the facts compare it with the table that had its name before.
    is_compared: bool,
    facts: Vec<String>,
    /// The facts that have only names, types and sizes.
    outline: Vec<String>,
}

/// What became of each of `names`, once the statements `exprs` have run in `frames`. `old` is a named list
/// with the earlier values of the names that they assign.
pub fn stories(names: Object, exprs: Object, frames: &[Object], old: Object) -> Vec<Story> {
    let steps = assignments(exprs);
    let old_value = |name: Object| {
        let mut values = old.names().symbols().zip(old.elements());
        values.find(|(its, _)| *its == name).map(|(_, value)| value)
    };
    let story = |name: Object| {
        let own = Vec::from_iter(steps.iter().filter(|step| step.assigned.contains(&name)));
        let mut inputs = Vec::from_iter(own.iter().flat_map(|step| step.used()));
        let is_update = inputs.contains(&name) || own.is_empty();
        let mut seen = std::collections::HashSet::from([name]);
        inputs.retain(|input| seen.insert(*input));

        // An input that a later statement replaced was still its old self when it was used.
        let last = steps.iter().rposition(|step| step.assigned.contains(&name)).unwrap_or(0);
        let value_of = |input: Object| {
            let is_replaced = steps[last..].iter().any(|step| step.assigned.contains(&input));
            let value = if is_replaced { old_value(input) } else { look_up(input, frames).value() };
            value.filter(|value| value.has_class(&["data.frame", "factor"]))
        };
        let sources = inputs
            .into_iter()
            .filter_map(|input| tables::lend(input.name().into(), value_of(input)?));
        let new =
            look_up(name, frames).value().and_then(|value| tables::lend(String::new(), value));
        let old = old_value(name).and_then(|value| tables::lend(String::new(), value));
        tell(new, old, &Vec::from_iter(sources), is_update)
    };
    names.symbols().map(story).collect()
}

fn tell(new: Option<Table>, old: Option<Table>, sources: &[Table], is_update: bool) -> Story {
    let is_table = |table: &Table| !table.is_vector();
    let origin = match &new {
        Some(new) if is_table(new) && is_update => Origin::Updated,
        Some(new) if is_table(new) && sources.iter().any(is_table) => Origin::Derived,
        Some(new) if is_table(new) => Origin::Read,
        _ => Origin::NoTable,
    };
    let old = old.filter(|old| is_table(old) && matches!(origin, Origin::Updated));
    let has_basis = old.is_some() || matches!(origin, Origin::Derived | Origin::NoTable);
    let compare = |new: Table| table::compare(&new, old.as_ref(), sources);
    let facts: Vec<Fact> = new.filter(|_| has_basis).map(compare).unwrap_or_default();
    Story {
        origin,
        is_compared: old.is_some(),
        outline: facts.iter().filter(|fact| !fact.is_data).map(|fact| fact.text.clone()).collect(),
        facts: facts.into_iter().map(|fact| fact.text).collect(),
    }
}

/// The statements that assign something, in order, with those in blocks, branches and loops.
fn assignments(exprs: Object) -> Vec<Code> {
    let (mut found, mut waiting) = (Vec::new(), Vec::from_iter(exprs.elements().rev()));
    while let Some(node) = waiting.pop() {
        let parts = Vec::from_iter(node.cells().map(|(_, part)| part));
        match parts.split_first() {
            Some((head, rest)) if head.is_named(&["{", "(", "if", "for", "while", "repeat"]) => {
                waiting.extend(rest.iter().rev());
            }
            Some((head, _)) if head.is_named(&["<-", "=", "<<-", "%<>%"]) => {
                let mut code = Code::read(node);
                // What is assigned inside the value, as in a function's body, is local to it.
                code.assigned.truncate(1);
                found.push(code);
            }
            _ => {}
        }
    }
    found
}
