//! Lists the names and strings in R code, and how much of each object the code asks for.

use std::collections::HashSet;

use extendr_ffi::SEXPTYPE;

use super::object::Object;

/// These only describe an object, unless its class has a method for them.
const DESCRIBERS: [&str; 10] =
    ["length", "nrow", "ncol", "NROW", "NCOL", "dim", "names", "colnames", "class", "is.null"];
/// Code that goes deeper than this into an object counts as using all of it.
const MAX_KEYS: usize = 32;
/// Code that is sent to a worker has data in it. Only so many strings of each vector are read.
const MAX_STRINGS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Whole,
    /// Only what the function of this name says of it.
    Description(Object),
    /// The value is replaced, or tested for, and never read.
    Nothing,
}

pub struct Use {
    /// A variable and the keys that follow it, as in `e$a[["b"]]`.
    pub path: Vec<Object>,
    pub need: Need,
}

#[derive(Default)]
pub struct Code {
    /// Each once. The keys of a path are left out.
    pub symbols: Vec<Object>,
    pub strings: Vec<Object>,
    pub assigned: Vec<Object>,
    pub uses: Vec<Use>,
    /// The symbols and lists that have been met.
    seen: HashSet<Object>,
    /// What is still to be read, each with whether it is the target of an assignment. Code can be
    /// nested to any depth, so it is not read by recursion.
    waiting: Vec<(Object, bool)>,
}

impl Code {
    pub fn read(code: Object) -> Self {
        let mut read = Self { waiting: vec![(code, false)], ..Self::default() };
        while let Some((node, is_target)) = read.waiting.pop() {
            let first = read.waiting.len();
            match node.kind() {
                SEXPTYPE::SYMSXP if node.is_symbol() => read.add(vec![node], Need::Whole),
                SEXPTYPE::STRSXP => read.strings.extend(node.elements().take(MAX_STRINGS)),
                SEXPTYPE::LANGSXP => read.call(node, is_target),
                SEXPTYPE::LISTSXP => read.wait(node.cells().map(|(_, part)| part)),
                SEXPTYPE::EXPRSXP | SEXPTYPE::VECSXP if read.seen.insert(node) => {
                    read.wait(node.elements());
                }
                SEXPTYPE::CLOSXP if !node.is_package_function() => {
                    read.wait(node.closure().into_iter().flatten())
                }
                _ => {}
            }
            read.waiting[first..].reverse();
        }
        read
    }

    /// The variables whose values are read.
    pub fn used(&self) -> Vec<Object> {
        let reads = |used: &&Use| used.need != Need::Nothing || used.path.len() > 1;
        self.uses.iter().filter(reads).map(|used| used.path[0]).collect()
    }

    /// Those of them of which more is needed than a description.
    pub fn opened(&self) -> Vec<Object> {
        self.uses.iter().filter(|used| used.need == Need::Whole).map(|used| used.path[0]).collect()
    }

    fn wait(&mut self, nodes: impl IntoIterator<Item = Object>) {
        self.waiting.extend(nodes.into_iter().map(|node| (node, false)));
    }

    fn note(&mut self, symbol: Object) {
        if self.seen.insert(symbol) {
            self.symbols.push(symbol);
        }
    }

    fn add(&mut self, path: Vec<Object>, need: Need) {
        self.note(path[0]);
        self.uses.push(Use { path, need });
    }

    fn call(&mut self, call: Object, is_target: bool) {
        if let Some(path) = path_of(call) {
            return self.add(path, Need::Whole);
        }
        let (tags, parts): (Vec<_>, Vec<_>) = call.cells().unzip();
        let head = parts[0];
        if head.is_symbol() && !is_target && self.looks_at_one_thing(&tags, &parts).is_some() {
            return self.note(head);
        }
        if is_target {
            // `f(x) <- value` calls `f<-`.
            let setter = head.is_symbol().then(|| [head.bytes(), b"<-"].concat());
            self.wait(setter.and_then(|name| Object::symbol(&name)));
        }
        match parts[..] {
            [_, target, value] if head.is_named(&["<-", "=", "<<-", "%<>%"]) => {
                self.wait([head, value]);
                self.assigned.extend(variable_of(target));
                match name_of(target).filter(|_| !head.is_named(&["%<>%"])) {
                    Some(name) => self.add(vec![name], Need::Nothing),
                    None => self.waiting.push((target, true)),
                }
            }
            [_, first, ..] if is_target => {
                self.waiting.push((first, true));
                self.wait([head].into_iter().chain(parts.into_iter().skip(2)));
            }
            [_, variable, _, _] if head.is_named(&["for"]) => {
                self.assigned.extend(name_of(variable));
                self.wait(parts);
            }
            _ => self.wait(parts),
        }
    }

    /// Takes a call that needs only a description of an object, or one key of an environment.
    fn looks_at_one_thing(&mut self, tags: &[Object], parts: &[Object]) -> Option<()> {
        let head = parts[0];
        if head.is_named(&DESCRIBERS) && parts.len() == 2 {
            self.add(path_of(parts[1])?, Need::Description(head));
            return Some(());
        }
        let is_get = head.is_named(&["get", "get0"]);
        if !is_get && !head.is_named(&["exists", "assign"]) {
            return None;
        }
        let key = parts.get(1).filter(|_| tags[1].is_null()).and_then(|part| key_of(*part))?;
        let at = if head.is_named(&["assign"]) { 3 } else { 2 };
        let named = tags.iter().position(|tag| tag.is_named(&["envir"]));
        let at = named.or(tags.get(at).filter(|tag| tag.is_null()).map(|_| at));
        if let Some(at) = at {
            let path = [path_of(parts[at])?, vec![key]].concat();
            self.add(path, if is_get { Need::Whole } else { Need::Nothing });
        } else if parts.len() > 2 {
            return None;
        }
        if is_get {
            // An environment that lacks the key passes the search on to the session.
            self.add(vec![key], Need::Whole);
        }
        self.wait((1..parts.len()).filter(|other| Some(*other) != at).map(|other| parts[other]));
        Some(())
    }
}

/// A name that is written as a symbol or as a string.
fn name_of(node: Object) -> Option<Object> {
    if node.is_symbol() { Some(node) } else { node.is_text().then(|| node.symbols().next())? }
}

/// A string that spells the same name in every encoding.
fn key_of(node: Object) -> Option<Object> {
    let string = (node.is_text() && node.len() == 1).then(|| node.element(0))??;
    string.bytes().is_ascii().then(|| Object::symbol(string.bytes()))?
}

/// The `x` of `names(x$a)[1]`.
fn variable_of(mut target: Object) -> Option<Object> {
    while let Some((_, first)) = target.cells().nth(1) {
        target = first;
    }
    name_of(target)
}

fn path_of(mut node: Object) -> Option<Vec<Object>> {
    let mut path = Vec::new();
    while !node.is_symbol() {
        let parts = Vec::from_iter(node.cells().map(|(_, part)| part).take(4));
        let [head, holder, key] = parts[..] else { return None };
        let is_field = head.is_named(&["$"]) && key.is_symbol();
        if !head.is_named(&["$", "[["]) || path.len() == MAX_KEYS {
            return None;
        }
        path.push(if is_field { key } else { key_of(key)? });
        node = holder;
    }
    path.push(node);
    path.reverse();
    Some(path)
}
