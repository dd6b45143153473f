//! Searches the user's objects for secret-named fields, so that the scanner knows their values when
//! they are printed with no label.

use std::collections::{HashSet, VecDeque};

use extendr_ffi::SEXPTYPE;
use hal_core::govern::egress::{learn_field, may_name_secret};

use super::object::Object;

/// The limits on the search of one object, which keep it short however large that is.
const MAX_CONTAINERS: usize = 500;
const MAX_PARTS: usize = 5000;
const MAX_STRINGS: usize = 50;
/// However little room is left, this many parts of each container are looked at.
const MIN_PARTS: usize = 20;

/// Searches each element of a list. With `any_name`, a value that looks like a secret is one
/// whatever its name. Even counting a large environment's bindings is slow, so those that are known
/// to be `large` are passed over, and those that turn out to be are returned.
pub fn search(values: Object, any_name: bool, large: Vec<Object>) -> Vec<Object> {
    let known = large.len();
    let mut search = Search { large, ..Search::default() };
    let names = values.names().first_texts(values.len());
    for (at, value) in values.elements().enumerate() {
        search.met.clear();
        search.part(name_at(&names, at), value, any_name);
        let mut room = MAX_PARTS;
        while let Some((container, any_name)) = search.queue.pop_front() {
            // One long list leaves room for the containers that wait behind it.
            let limit = MIN_PARTS.max(room / (search.queue.len() + 2));
            room = room.saturating_sub(search.container(container, limit, any_name));
        }
    }
    search.large.split_off(known)
}

#[derive(Default)]
struct Search {
    /// Each container with whether it holds secrets, going by its name.
    queue: VecDeque<(Object, bool)>,
    met: HashSet<Object>,
    large: Vec<Object>,
}

impl Search {
    fn part(&mut self, name: &str, part: Object, any_name: bool) {
        let is_container = matches!(part.kind(), SEXPTYPE::VECSXP | SEXPTYPE::ENVSXP);
        let is_secret = any_name || ((is_container || part.is_text()) && may_name_secret(name));
        if is_secret && part.is_text() {
            learn(name, part.first_texts(MAX_STRINGS), any_name);
        }
        let is_code = matches!(part.kind(), SEXPTYPE::CLOSXP | SEXPTYPE::LANGSXP);
        let has_parts =
            || is_container || part.kind() == SEXPTYPE::LISTSXP || !part.attributes().is_empty();
        if self.met.len() < MAX_CONTAINERS && !is_code && has_parts() && self.met.insert(part) {
            self.queue.push_back((part, is_secret));
        }
    }

    /// Looks at its attributes, and at up to `limit` of its elements. Returns how many that was.
    fn container(&mut self, container: Object, limit: usize, any_name: bool) -> usize {
        let names = container.names().first_texts(limit);
        let mut count = names.len();
        if container.is_text() {
            let is_secret = |at: &usize| any_name || may_name_secret(name_at(&names, *at));
            let places = Vec::from_iter((0..names.len()).filter(is_secret));
            let mut texts = container.first_texts(places.last().map_or(0, |last| last + 1));
            for at in places {
                learn(
                    name_at(&names, at),
                    Vec::from_iter(texts.get_mut(at).map(Option::take)),
                    any_name,
                );
            }
        } else {
            for (at, element) in container.elements().take(limit).enumerate() {
                self.part(name_at(&names, at), element, any_name);
                count = at + 1;
            }
        }
        let structure = ["names", "class", "row.names", "dim", "dimnames"];
        let mut named = container.attributes();
        named.retain(|(name, _)| !name.is_named(&structure));
        named.extend(container.cells().take(limit).chain(self.bindings(container)));
        named.iter().for_each(|(name, part)| self.part(&name.name(), *part, any_name));
        count + named.len()
    }

    /// The workspace and packages are no part of any object.
    fn bindings(&mut self, env: Object) -> Vec<(Object, Object)> {
        if !env.is_users() || env == Object::global() || self.large.contains(&env) {
            return Vec::new();
        } else if env.len() > MAX_PARTS {
            self.large.push(env);
            return Vec::new();
        }
        env.state().into_iter().filter_map(|(name, bound)| Some((name, bound.value()?))).collect()
    }
}

fn name_at(names: &[Option<String>], at: usize) -> &str {
    names.get(at).and_then(Option::as_deref).unwrap_or_default()
}

fn learn(name: &str, texts: Vec<Option<String>>, any_name: bool) {
    let texts = Vec::from_iter(texts.into_iter().flatten());
    learn_field(if name.is_empty() { "a setting" } else { name }, &texts, any_name);
}
