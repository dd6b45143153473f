//! Reads the user's objects, and the code that is about to run on them.
//!
//! R can't do this quickly, nor without calling an object's methods or raising its reference count,
//! which would make the user's next write to it a copy. Nothing here forces a promise or calls an
//! active binding. A list that is returned does count as a reference, until `list_release()`.

mod binding;
mod code;
mod environment;
mod lists;
mod object;
mod reach;
mod results;
mod secrets;
mod tables;

use extendr_api::prelude::{Integers, list};
use hal_core::{Error, table};

use crate::{convert::to_r, define::Raw};
use code::Code;
use object::{Object, list_of, named_list_of, names_of, strings_of};

bindings! {
    mod session;

    /// `env` and the environments round it, as far as the global one, less those of packages.
    fn user_frames(env: Raw) {
        Ok(list_of(env.object().frames()))
    }

    fn is_followable(env: Raw) {
        to_r(&reach::is_followable(env.object()))
    }

    /// The values that these names have in these frames, less any that only running code could give.
    fn peek_all(names: Raw, frames: Raw) {
        let frames = Vec::from_iter(frames.object().elements());
        let found = |name: Object| Some((name, environment::look_up(name, &frames).value()?));
        Ok(named_list_of(names.object().symbols().filter_map(found).collect()))
    }

    /// The `names` that are bound in `env`, and the `values` of those that have one. With `keys`,
    /// it looks at no others.
    fn env_state(env: Raw, keys: Raw) {
        let (env, keys) = (env.object(), keys.object());
        let bindings = if keys.is_null() { env.state() } else { env.bindings(keys.symbols()) };
        let values = bindings.iter().filter_map(|(name, bound)| Some((*name, bound.value()?)));
        Ok(list!(
            names = names_of(bindings.iter().map(|(name, _)| *name).collect()),
            values = named_list_of(values.collect())
        )
        .into())
    }

    /// The `symbols` and `strings` in code, the names that it has `assigned`, `used` and `opened`, and those
    /// that in these frames are `texts` or `aliases` of a package's functions.
    fn code_parts(exprs: Raw, frames: Raw) {
        let (code, frames) = (Code::read(exprs.object()), Vec::from_iter(frames.object().elements()));
        let holding = |test: fn(Object) -> bool| {
            let holds = |name: &Object| environment::look_up(*name, &frames).value().is_some_and(test);
            names_of(code.symbols.iter().copied().filter(holds).collect())
        };
        Ok(list!(
            symbols = names_of(code.symbols.clone()),
            strings = strings_of(code.strings.clone()),
            assigned = names_of(code.assigned.clone()),
            used = names_of(code.used()),
            opened = names_of(code.opened()),
            texts = holding(Object::is_text),
            aliases = holding(Object::is_package_function)
        )
        .into())
    }

    /// See [`reach::find`].
    fn reach_find(code: Raw, frames: Raw, symbols: Raw, max_environments: usize) {
        let frames = frames.object().elements().collect();
        Ok(reach::find(code.object(), frames, symbols.object().symbols(), max_environments))
    }

    /// Learns the secrets in each element of a list. `large` has weak references to environments
    /// that are too large to search, and the result has any more that were met.
    fn secrets_search(values: Raw, any_name: bool, large: Raw) {
        let large = large.object().elements().map(Object::weak_key).collect();
        Ok(list_of(secrets::search(values.object(), any_name, large)))
    }

    /// The data notes on the table that has this name in these frames.
    fn table_notes(name: Raw, frames: Raw) {
        let frames = Vec::from_iter(frames.object().elements());
        let value = |name| environment::look_up(name, &frames).value();
        let table = name.object().symbols().find_map(|name| tables::lend(String::new(), value(name)?));
        to_r(&table.filter(|table| !table.is_vector()).map(|table| table::notes(&table)))
    }

    /// For each of `count` rows, the first row that has the same in each vector of the list `columns`.
    fn rows_first(columns: Raw, count: usize) {
        let lend = |column| tables::lend(String::new(), column).filter(|lent| lent.rows == count);
        let values = columns.object().elements().map(|column| Some(lend(column)?.columns[0].values));
        let values: Option<Vec<_>> = values.collect();
        let values = values.ok_or_else(|| Error::Internal("expected plain vectors".into()))?;
        let first = table::first_rows(&values, count);
        Ok(Integers::from_values(first.iter().map(|row| *row as i32 + 1)).into())
    }

    /// How many values of a vector are missing. `NULL` if it is of a kind that is not read here.
    fn missing_count(vector: Raw) {
        let lent = tables::lend(String::new(), vector.object()).filter(table::Table::is_vector);
        to_r(&lent.map(|lent| lent.columns[0].values.count_missing()))
    }

    /// The places of the strings that are not UTF-8.
    fn strings_not_utf8(strings: Raw) {
        let all = (1..).zip(strings.object().elements());
        let places = all.filter(|(_, string)| str::from_utf8(string.bytes()).is_err());
        Ok(Vec::<f64>::from_iter(places.map(|(place, _)| f64::from(place))).into())
    }

    /// See [`results::stories`].
    fn object_stories(names: Raw, exprs: Raw, frames: Raw, old: Raw) {
        let frames = Vec::from_iter(frames.object().elements());
        to_r(&results::stories(names.object(), exprs.object(), &frames, old.object()))
    }

    /// Where the object is in memory. No two objects that exist at one time have the same address.
    fn obj_address(x: Raw) {
        Ok(format!("{:p}", x.object().0).into())
    }

    /// Whether the two are one object, and not only alike.
    fn is_reference(x: Raw, y: Raw) {
        Ok((x.object() == y.object()).into())
    }

    /// A reference to an environment that does not keep it from being collected.
    fn weak_new(env: Raw) {
        Ok(env.object().weak().to_robj())
    }

    /// That environment, or `NULL` once it has been collected.
    fn weak_key(weak: Raw) {
        Ok(weak.object().weak_key().to_robj())
    }

    fn lists_same(first: Raw, second: Raw, places: Raw) {
        lists::same(first.object(), second.object(), &places.0)
    }

    fn list_bytes(list: Raw) {
        Ok(lists::bytes(list.object()))
    }

    fn list_release(list: Raw) {
        list.object().release();
        to_r(&())
    }
}
