//! Finds what a call could change in place: the environments and tables that it can get to from the
//! names in its code, through lists, attributes, environments and the code of functions, to any depth.

use std::collections::{HashMap, HashSet, VecDeque};

use extendr_api::prelude::{List, Robj, list};
use extendr_ffi::SEXPTYPE;

use super::{
    binding::Binding,
    code::{Code, Need, Use},
    environment::look_up,
    object::{Object, named_list_of, names_of},
};

/// With one of these, code can get to objects that it does not name.
const INDIRECT: [&str; 20] = [
    "get",
    "get0",
    "mget",
    "dynGet",
    "eval",
    "evalq",
    "eval_tidy",
    "eval_bare",
    "source",
    "sys.source",
    "knit",
    "render",
    "globalenv",
    ".GlobalEnv",
    "global_env",
    "environment",
    "parent.frame",
    "parent.env",
    "sys.frame",
    "as.environment",
];

/// data.table's means to change an object in place.
const SETTERS: [&str; 15] = [
    ":=",
    "let",
    "set",
    "setDT",
    "setDF",
    "setattr",
    "setnames",
    "setkey",
    "setkeyv",
    "setorder",
    "setorderv",
    "setcolorder",
    "setnafill",
    "setdroplevels",
    "setlevels",
];

/// Describing an object of these classes runs none of the user's code.
const PLAIN_CLASSES: [&str; 4] = ["data.table", "data.frame", "tbl_df", "tbl"];

/// ggplot2 changes its own objects as it draws, a chat's state is hal's, and the rest define classes
/// and generics, which fill their caches as they are used.
const UNFOLLOWED_CLASSES: [&str; 10] = [
    "ggproto",
    "HalChat",
    "HalClient",
    "R6ClassGenerator",
    "refObjectGenerator",
    "refClassRepresentation",
    "standardGeneric",
    "nonstandardGenericFunction",
    "S7_class",
    "S7_generic",
];

pub fn is_followable(env: Object) -> bool {
    !env.has_class(&UNFOLLOWED_CLASSES) && env.stored_environment().is_users()
}

/// `code` is a model's expressions or a tool's function, and runs in `frames`. `symbols` are more
/// names that it holds, as in the files that it sources. The result has:
/// - `environments`: each an `env`, a `label`, and the `keys` that matter or `NULL` for all.
/// - `tables`: named by their labels. A data frame counts only if it is a data.table or the code
///   has a means to change it in place.
/// - `symbols`: the names in all the code that was met, and which of them are such `setters`.
/// - `beyond`: the labels of objects that have more environments than can be followed.
///
/// A label is the name of the variable through which a thing was found.
pub fn find(
    code: Object,
    frames: Vec<Object>,
    symbols: impl Iterator<Item = Object>,
    max_environments: usize,
) -> Robj {
    let mut reach = Reach { roots: frames, max_environments, ..Reach::default() };
    reach.symbols.extend(symbols);
    reach.start(code);
    loop {
        if let Some(found) = reach.queue.pop_front() {
            reach.visit(found);
        } else if let Some((code, env, label)) = reach.promises.pop() {
            reach.code_in(&Code::read(code).symbols, env, label);
        } else {
            break;
        }
    }
    let Reach { symbols, mut tables, environments, beyond, .. } = reach;
    let setters = Vec::from_iter(symbols.iter().copied().filter(|name| name.is_named(&SETTERS)));
    // rlang has a `:=` too, and data.table's own works on nothing but a data.table.
    let sets_any = setters.iter().any(|name| !name.is_named(&[":=", "let"]));
    tables.retain(|(_, table)| sets_any || table.has_class(&["data.table"]));
    let environments = environments.into_iter().map(|Followed { env, label, keys }| {
        let keys = keys.map_or_else(Robj::default, names_of);
        list!(env = env.to_robj(), label = names_of(vec![label]), keys = keys)
    });
    list!(
        environments = List::from_values(environments),
        tables = named_list_of(tables),
        symbols = names_of(symbols.into_iter().collect()),
        setters = names_of(setters),
        beyond = names_of(beyond)
    )
    .into()
}

struct Followed {
    env: Object,
    label: Object,
    keys: Option<Vec<Object>>,
}

struct Found {
    object: Object,
    label: Object,
    in_attribute: bool,
}

#[derive(Default)]
struct Reach {
    /// The frames that the code runs in. The snapshot follows them in any case.
    roots: Vec<Object>,
    max_environments: usize,
    queue: VecDeque<Found>,
    /// The code, environment and label of each promise that is still to be followed.
    promises: Vec<(Object, Object, Object)>,
    met: HashSet<Object>,
    /// Each environment with a name that has been looked up there, or `None` once all have been.
    looked_up: HashSet<(Object, Option<Object>)>,
    classes: HashSet<Object>,
    /// The names in the roots that could be those of S3 methods, once they are needed.
    method_names: Option<Vec<Object>>,
    symbols: HashSet<Object>,
    environments: Vec<Followed>,
    /// Where each is in `environments`.
    places: HashMap<Object, usize>,
    tables: Vec<(Object, Object)>,
    beyond: Vec<Object>,
}

impl Reach {
    fn start(&mut self, code: Object) {
        let (roots, global) = (self.roots.clone(), Object::global());
        if code.kind() != SEXPTYPE::EXPRSXP {
            return self.names(&outside_names(code), &roots, global);
        }
        let Code { symbols, strings, assigned, uses, .. } = Code::read(code);
        self.symbols.extend(symbols);
        let is_redefined = |name| assigned.contains(&name) || look_up(name, &roots).exists();
        let mut whole = Vec::new();
        for Use { path, mut need } in uses {
            if let Need::Description(describer) = need
                && is_redefined(describer)
            {
                need = Need::Whole;
                whole.push(describer);
            }
            if need == Need::Whole && path.len() == 1 {
                whole.push(path[0]);
            } else {
                roots.iter().for_each(|frame| self.path(*frame, &path, need));
            }
        }
        self.names(&whole, &roots, global);
        // A string may be a function's name, as in `do.call()`.
        let short = strings.iter().filter(|string| string.bytes().len() < 256);
        short
            .filter_map(|string| Object::symbol(string.bytes()))
            .for_each(|name| self.function(name));
    }

    /// Follows only what lies along a path, for as long as no method or promise is involved.
    fn path(&mut self, mut value: Object, path: &[Object], need: Need) {
        let label = path[0];
        for (depth, &key) in path.iter().enumerate() {
            let is_plain = depth == 0 || !value.is_object();
            // For a list, `$` may match a part of a name.
            let place = || value.names().elements().position(|name| name.bytes() == key.bytes());
            if is_plain && value.is_users() {
                let bound = value.binding(key);
                let is_deferred = bound.exists() && bound.value().is_none();
                self.environment(value, label, (!is_deferred).then_some(key));
                let Some(next) = bound.value() else { return self.binding(bound, label) };
                value = next;
            } else if is_plain
                && value.kind() == SEXPTYPE::VECSXP
                && let Some(next) = place().and_then(|at| value.element(at))
            {
                value = next;
            } else {
                return self.add(value, label, false);
            }
        }
        let is_plain = || value.classes().all(|class| class.is_named(&PLAIN_CLASSES));
        if need == Need::Whole || (need != Need::Nothing && !is_plain()) {
            self.add(value, label, false);
        }
    }

    /// Looks up the names in a piece of code that runs in `frames`.
    fn names(&mut self, names: &[Object], frames: &[Object], label: Object) {
        self.symbols.extend(names);
        for &frame in frames {
            for &name in names {
                let bound = frame.binding(name);
                if bound.exists() && self.looked_up.insert((frame, Some(name))) {
                    self.binding(bound, if self.roots.contains(&frame) { name } else { label });
                }
            }
        }
        if names.iter().any(|name| name.is_named(&INDIRECT)) {
            // A closure that looks round its own environment is not taken to look round the session.
            let count = if self.roots.contains(&frames[0]) { frames.len() } else { 1 };
            frames[..count].iter().for_each(|frame| self.all_bindings(*frame, label));
        }
    }

    /// Follows this name if it is that of a function of the user's.
    fn function(&mut self, name: Object) {
        let function = look_up(name, &self.roots).value();
        if let Some(function) = function.filter(|value| value.kind() == SEXPTYPE::CLOSXP) {
            self.add(function, name, false);
        }
    }

    fn all_bindings(&mut self, env: Object, label: Object) {
        if !self.looked_up.insert((env, None)) {
            return;
        }
        let (bindings, is_root) = (env.state(), self.roots.contains(&env));
        // R6's own `clone()` changes nothing, and has much code.
        let is_r6 = bindings.iter().any(|(name, _)| name.is_named(&[".__enclos_env__"]));
        for (name, bound) in bindings {
            if !(is_r6 && name.is_named(&["clone"])) {
                self.binding(bound, if is_root { name } else { label });
            }
        }
    }

    fn binding(&mut self, bound: Binding, label: Object) {
        match bound {
            Binding::Absent => {}
            Binding::Value(value) | Binding::Active(value) => self.add(value, label, false),
            Binding::Lazy { code, .. }
                if !matches!(code.kind(), SEXPTYPE::LANGSXP | SEXPTYPE::SYMSXP) =>
            {
                self.add(code, label, false);
            }
            Binding::Lazy { code, env } => self.promises.push((code, env, label)),
        }
    }

    /// Follows code that runs in `env`, and so may assign to it and to the environments round it.
    fn code_in(&mut self, names: &[Object], env: Object, label: Object) {
        if env.is_users() {
            let frames = env.frames();
            for &frame in &frames {
                self.environment(frame, label, None);
            }
            self.names(names, &frames, label);
        }
    }

    fn add(&mut self, object: Object, label: Object, in_attribute: bool) {
        let may_lead_on = object.is_s4()
            || matches!(object.kind(), SEXPTYPE::VECSXP | SEXPTYPE::ENVSXP | SEXPTYPE::CLOSXP);
        // A plot keeps the frame that it was made in, and changes nothing there.
        if may_lead_on && !(in_attribute && self.roots.contains(&object)) && self.met.insert(object)
        {
            self.queue.push_back(Found { object, label, in_attribute });
        }
    }

    fn visit(&mut self, Found { object, label, in_attribute }: Found) {
        if object.has_class(&UNFOLLOWED_CLASSES) {
            return;
        }
        object.classes().for_each(|class| self.methods(class));
        if object.kind() == SEXPTYPE::VECSXP {
            object.elements().for_each(|element| self.add(element, label, in_attribute));
        }
        if let Some([.., env]) = object.closure() {
            self.code_in(&outside_names(object), env, label);
        } else if object.kind() == SEXPTYPE::ENVSXP {
            if object.is_users() && self.environment(object, label, None) {
                self.all_bindings(object, label);
            }
        } else if object.kind() == SEXPTYPE::VECSXP && object.has_class(&["data.frame"]) {
            self.tables.push((label, object));
        } else if object.is_object() || object.is_s4() {
            let attributes = object.attributes();
            // An object with a pointer among its attributes, such as a connection to a database,
            // stands for something outside R. To put back only R's half of it would break it.
            if attributes.iter().all(|(_, value)| value.kind() != SEXPTYPE::EXTPTRSXP) {
                attributes.into_iter().for_each(|(_, value)| self.add(value, label, true));
            }
        }
    }

    /// The user's own S3 methods are called without being named.
    fn methods(&mut self, class: Object) {
        if !self.classes.insert(class) {
            return;
        }
        let names = self.method_names.get_or_insert_with(|| {
            let all = self.roots.iter().flat_map(|frame| frame.bound_names());
            all.filter(|name| name.bytes().contains(&b'.')).collect()
        });
        let ending = [b".", class.bytes()].concat();
        let own =
            Vec::from_iter(names.iter().copied().filter(|name| name.bytes().ends_with(&ending)));
        own.into_iter().for_each(|name| self.function(name));
    }

    /// Notes that this key of `env` may change, or with `None` any. Says whether there was room.
    fn environment(&mut self, env: Object, label: Object, key: Option<Object>) -> bool {
        if self.roots.contains(&env) {
            return true;
        }
        let count = self.environments.len();
        if count >= self.max_environments && !self.places.contains_key(&env) {
            if !self.beyond.contains(&label) {
                self.beyond.push(label);
            }
            return false;
        }
        let at = *self.places.entry(env).or_insert(count);
        if at == count {
            self.environments.push(Followed { env, label, keys: Some(Vec::new()) });
        }
        let keys = &mut self.environments[at].keys;
        match keys.as_mut().zip(key) {
            Some((keys, key)) => keys.extend((!keys.contains(&key)).then_some(key)),
            None => *keys = None,
        }
        true
    }
}

/// The names that a function of the user's takes from outside itself, and some of its own.
fn outside_names(function: Object) -> Vec<Object> {
    let Some([arguments, ..]) = function.closure().filter(|_| !function.is_package_function())
    else {
        return Vec::new();
    };
    let mut names = Code::read(function).symbols;
    if !names.iter().any(|name| name.is_named(&["<<-"])) {
        names.retain(|name| arguments.cells().all(|(argument, _)| argument != *name));
    }
    names
}
