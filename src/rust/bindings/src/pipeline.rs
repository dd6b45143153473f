//! The functions that R calls for pipelines.

use std::path::PathBuf;

use extendr_api::prelude::{Attributes, List};
use hal_core::Error;
use hal_core::pipeline::{self, Entry, Folder, FolderSettings, Known, Methods, Program, Store};
use serde::Deserialize;
use serde_json::Value;

use crate::convert::{Arrays, from_json, to_r};
use crate::{Handle, define::Raw, handle};

bindings! {
    mod pipeline;

    /// The program, or the list that says why there is none.
    fn program_parse(bytes: Raw) {
        match pipeline::parse(bytes.0.as_raw_slice().ok_or_else(wrong_type)?) {
            Ok(program) => handle(program),
            Err(fault) => to_r(&fault),
        }
    }

    fn program_outline(program: Handle<Program>) {
        to_r(&program.0.outline())
    }

    fn program_validate(program: Handle<Program>, known: Known) {
        to_r(&program.0.validate(&known))
    }

    fn program_steps(program: Handle<Program>, name: String) {
        to_r(&program.0.steps(&name))
    }

    fn program_plan(program: Handle<Program>, name: String, methods: Methods) {
        to_r(&program.0.plan(&name, &methods))
    }

    fn program_offers(program: Handle<Program>, agent: String, tools: Vec<String>, known: Methods) {
        let tools: Vec<&str> = tools.iter().map(String::as_str).collect();
        to_r(&program.0.offers(&agent, &tools, &known))
    }

    fn patterns_match(patterns: Vec<String>, tool: String, method: String) {
        to_r(&patterns.iter().any(|one| pipeline::pattern_matches(one, &tool, &method)))
    }

    fn system_names() {
        to_r(&pipeline::system_names().collect::<Vec<_>>())
    }

    fn function_method(name: String) {
        to_r(&pipeline::function_method(&name))
    }

    fn did_you_mean(name: String, names: Vec<String>) {
        to_r(&pipeline::did_you_mean(&name, names))
    }

    /// A list of the value, or `NULL` if the text is not JSON.
    fn json_read(json: String) {
        match pipeline::read_json(&json)? {
            Some(value) => Ok(List::from_values([from_json(&value, &Value::Null, Arrays::Marked)]).into()),
            None => to_r(&()),
        }
    }

    fn url_escape(value: String) {
        to_r(&pipeline::url_escape(&value))
    }

    fn url_under(base: String, path: String, keys: Vec<String>, values: Vec<String>) {
        to_r(&pipeline::url_under(&base, &path, &Vec::from_iter(keys.into_iter().zip(values)))?)
    }

    fn postgres_settings(url: String) {
        to_r(&pipeline::postgres_settings(&url)?)
    }

    fn is_one_query(sql: String) {
        to_r(&pipeline::is_one_query(&sql))
    }

    fn folder_call(settings: FolderSettings, call: FileCall) {
        let folder = Folder::open(&settings)?;
        match call {
            FileCall::Read { path } => to_r(&folder.read(&path)?),
            FileCall::List { glob } => to_r(&folder.list(&glob)?),
            FileCall::Search { pattern } => to_r(&folder.search(&pattern)?),
            FileCall::Write { path, text } => folder.write(&path, &text).and(to_r(&path)),
            FileCall::Edit { path, old, new } => folder.edit(&path, &old, &new).and(to_r(&path)),
        }
    }

    /// A matrix with a column for each string.
    fn embed_words(strings: Vec<String>) {
        let values: Vec<f64> = strings.iter().flat_map(|one| pipeline::embed(one)).collect();
        let (mut matrix, size) = (Robj::from(values), [pipeline::DIMENSIONS, strings.len()]);
        matrix.set_attrib("dim", to_r(&size)?).map_err(|_| wrong_type())?;
        Ok(matrix)
    }

    fn store_new(path: Option<PathBuf>) {
        handle(Store::new(path.as_deref()))
    }

    /// `rows` has the columns id, text and metadata. `vectors` has a column for each row.
    fn store_add(
        store: Handle<Store>, namespace: String, rows: [Vec<String>; 3], vectors: Raw, most: usize
    ) {
        let ([ids, bodies, metadata], vectors) = (rows, floats(&vectors.0)?);
        let vectors = vectors.chunks(vectors.len().checked_div(ids.len()).unwrap_or(1));
        let rows = ids.into_iter().zip(bodies).zip(metadata).zip(vectors);
        let entries = rows.map(|(((id, text), metadata), vector)| {
            Entry { namespace: namespace.clone(), id, text, metadata, vector: vector.into() }
        });
        to_r(&store.0.add(entries.collect(), most)?)
    }

    /// The columns id, text, score and metadata.
    fn store_search(store: Handle<Store>, namespace: String, vector: Raw, count: usize) {
        let found = store.0.search(&namespace, &floats(&vector.0)?, count)?;
        let rows = found.iter().map(|(score, row)| (&row.id, &row.text, score, &row.metadata));
        to_r(&rows.collect::<(Vec<_>, Vec<_>, Vec<&f64>, Vec<_>)>())
    }

    fn store_delete(store: Handle<Store>, namespace: String, ids: Vec<String>) {
        to_r(&store.0.delete(&namespace, &ids)?)
    }

    fn store_count(store: Handle<Store>, namespace: String) {
        to_r(&store.0.count(&namespace)?)
    }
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

fn floats(numbers: &Robj) -> Result<Vec<f32>, Error> {
    let numbers = numbers.as_real_slice().ok_or_else(wrong_type)?;
    Ok(numbers.iter().map(|number| *number as f32).collect())
}

fn wrong_type() -> Error {
    Error::Internal("an argument has the wrong type".into())
}
