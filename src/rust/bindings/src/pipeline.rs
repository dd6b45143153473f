//! The functions that R calls for pipelines.

use std::path::PathBuf;

use extendr_api::prelude::{Attributes, List, Robj, RobjItertools, extendr, extendr_module};
use hal_core::{
    Error,
    pipeline::{self, Entry, Folder, Methods, Program, Store},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    convert::{from_r, to_r},
    handle, respond, with,
};

fn text(object: &Robj) -> Result<String, Error> {
    from_r(object)
}

fn texts(object: &Robj) -> Result<Vec<String>, Error> {
    from_r(object)
}

fn wrong_type() -> Error {
    Error::Internal("an argument has the wrong type".into())
}

/// The program, or the list that says why there is none.
#[extendr]
fn program_parse(bytes: Robj) -> Robj {
    respond(|| match pipeline::parse(bytes.as_raw_slice().ok_or_else(wrong_type)?) {
        Ok(program) => handle(program),
        Err(fault) => to_r(&fault),
    })
}

#[extendr]
fn program_outline(program: Robj) -> Robj {
    with(program, |program: &mut Program| to_r(&program.outline()))
}

#[extendr]
fn program_validate(program: Robj, known: Robj) -> Robj {
    with(program, |program: &mut Program| to_r(&program.validate(&from_r(&known)?)))
}

#[extendr]
fn program_steps(program: Robj, name: Robj) -> Robj {
    with(program, |program: &mut Program| to_r(&program.steps(&text(&name)?)))
}

#[extendr]
fn program_plan(program: Robj, name: Robj, methods: Robj) -> Robj {
    with(program, |program: &mut Program| to_r(&program.plan(&text(&name)?, &from_r(&methods)?)))
}

#[extendr]
fn program_offers(program: Robj, agent: Robj, tools: Robj, methods: Robj) -> Robj {
    with(program, |program: &mut Program| {
        let (tools, methods) = (texts(&tools)?, from_r::<Methods>(&methods)?);
        let tools: Vec<&str> = tools.iter().map(String::as_str).collect();
        to_r(&program.offers(&text(&agent)?, &tools, &methods))
    })
}

#[extendr]
fn patterns_match(patterns: Robj, tool: Robj, method: Robj) -> Robj {
    respond(|| {
        let (tool, method) = (text(&tool)?, text(&method)?);
        to_r(&texts(&patterns)?.iter().any(|one| pipeline::pattern_matches(one, &tool, &method)))
    })
}

#[extendr]
fn system_names() -> Robj {
    respond(|| to_r(&pipeline::system_names().collect::<Vec<_>>()))
}

#[extendr]
fn function_method(name: Robj) -> Robj {
    respond(|| to_r(&pipeline::function_method(&text(&name)?)))
}

#[extendr]
fn did_you_mean(name: Robj, names: Robj) -> Robj {
    respond(|| to_r(&pipeline::did_you_mean(&text(&name)?, texts(&names)?)))
}

/// A list of the value, or `NULL` if the text is not JSON.
#[extendr]
fn json_read(json: Robj) -> Robj {
    respond(|| match pipeline::read_json(&text(&json)?)? {
        Some(value) => Ok(List::from_values([with_arrays(&value)?]).into()),
        None => to_r(&()),
    })
}

/// As `to_r`, with an array of one scalar in `I()`, so that it is sent on as an array.
fn with_arrays(value: &Value) -> Result<Robj, Error> {
    let list =
        |items: Result<Vec<Robj>, Error>| items.map(|items| Robj::from(List::from_values(items)));
    let failed = |error: extendr_api::Error| Error::Internal(error.to_string());
    let mut object;
    match value {
        Value::Object(fields) => {
            object = list(fields.values().map(with_arrays).collect())?;
            let names = fields.keys().map(|name| name.replace('\0', "\u{fffd}")).collect_robj();
            object.set_attrib("names", names).map_err(failed)?;
        }
        Value::Array(items) if items.iter().any(|item| item.is_array() || item.is_object()) => {
            object = list(items.iter().map(with_arrays).collect())?;
        }
        Value::Array(items) if items.len() == 1 => {
            object = to_r(value)?;
            object.set_class(["AsIs"]).map_err(failed)?;
        }
        _ => object = to_r(value)?,
    }
    Ok(object)
}

#[extendr]
fn url_escape(value: Robj) -> Robj {
    respond(|| to_r(&pipeline::url_escape(&text(&value)?)))
}

#[extendr]
fn url_under(base: Robj, path: Robj, keys: Robj, values: Robj) -> Robj {
    respond(|| {
        let query: Vec<_> = texts(&keys)?.into_iter().zip(texts(&values)?).collect();
        to_r(&pipeline::url_under(&text(&base)?, &text(&path)?, &query)?)
    })
}

#[extendr]
fn postgres_settings(url: Robj) -> Robj {
    respond(|| to_r(&pipeline::postgres_settings(&text(&url)?)?))
}

#[extendr]
fn is_one_query(sql: Robj) -> Robj {
    respond(|| to_r(&pipeline::is_one_query(&text(&sql)?)))
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum FileCall {
    Read { path: String },
    List { glob: String },
    Search { pattern: String },
    Write { path: String, text: String },
    Edit { path: String, old: String, new: String },
}

#[extendr]
fn folder_call(settings: Robj, call: Robj) -> Robj {
    respond(|| {
        let folder = Folder::open(&from_r(&settings)?)?;
        match from_r(&call)? {
            FileCall::Read { path } => to_r(&folder.read(&path)?),
            FileCall::List { glob } => to_r(&folder.list(&glob)?),
            FileCall::Search { pattern } => to_r(&folder.search(&pattern)?),
            FileCall::Write { path, text } => to_r(&folder.write(&path, &text).map(|()| path)?),
            FileCall::Edit { path, old, new } => {
                to_r(&folder.edit(&path, &old, &new).map(|()| path)?)
            }
        }
    })
}

/// A matrix with a column for each string.
#[extendr]
fn embed_words(strings: Robj) -> Robj {
    respond(|| {
        let strings = texts(&strings)?;
        let values: Vec<f64> = strings.iter().flat_map(|one| pipeline::embed(one)).collect();
        let mut matrix = Robj::from(values);
        matrix
            .set_attrib("dim", to_r(&[pipeline::DIMENSIONS, strings.len()])?)
            .map_err(|_| wrong_type())?;
        Ok(matrix)
    })
}

fn floats(numbers: &Robj) -> Result<Vec<f32>, Error> {
    Ok(numbers
        .as_real_slice()
        .ok_or_else(wrong_type)?
        .iter()
        .map(|number| *number as f32)
        .collect())
}

#[extendr]
fn store_new(path: Robj) -> Robj {
    respond(|| handle(Store::new(from_r::<Option<PathBuf>>(&path)?.as_deref())))
}

/// `rows` has the columns id, text and metadata. `vectors` has a column for each row.
#[extendr]
fn store_add(store: Robj, namespace: Robj, rows: Robj, vectors: Robj, most: Robj) -> Robj {
    with(store, |store: &mut Store| {
        let (namespace, vectors) = (text(&namespace)?, floats(&vectors)?);
        let [ids, bodies, metadata]: [Vec<String>; 3] = from_r(&rows)?;
        let vectors = vectors.chunks(vectors.len().checked_div(ids.len()).unwrap_or(1));
        let rows = ids.into_iter().zip(bodies).zip(metadata).zip(vectors);
        let entries = rows.map(|(((id, text), metadata), vector)| Entry {
            namespace: namespace.clone(),
            id,
            text,
            metadata,
            vector: vector.into(),
        });
        to_r(&store.add(entries.collect(), from_r(&most)?)?)
    })
}

/// The columns id, text, score and metadata.
#[extendr]
fn store_search(store: Robj, namespace: Robj, vector: Robj, count: Robj) -> Robj {
    with(store, |store: &mut Store| {
        let found = store.search(&text(&namespace)?, &floats(&vector)?, from_r(&count)?)?;
        let rows =
            found.iter().map(|(score, entry)| (&entry.id, &entry.text, score, &entry.metadata));
        to_r(&rows.collect::<(Vec<_>, Vec<_>, Vec<&f64>, Vec<_>)>())
    })
}

#[extendr]
fn store_delete(store: Robj, namespace: Robj, ids: Robj) -> Robj {
    with(store, |store: &mut Store| to_r(&store.delete(&text(&namespace)?, &texts(&ids)?)?))
}

#[extendr]
fn store_count(store: Robj, namespace: Robj) -> Robj {
    with(store, |store: &mut Store| to_r(&store.count(&text(&namespace)?)?))
}

extendr_module! {
    mod pipeline;
    fn program_parse;
    fn program_outline;
    fn program_validate;
    fn program_steps;
    fn program_plan;
    fn program_offers;
    fn patterns_match;
    fn system_names;
    fn function_method;
    fn did_you_mean;
    fn json_read;
    fn url_escape;
    fn url_under;
    fn postgres_settings;
    fn is_one_query;
    fn folder_call;
    fn embed_words;
    fn store_new;
    fn store_add;
    fn store_search;
    fn store_delete;
    fn store_count;
}
