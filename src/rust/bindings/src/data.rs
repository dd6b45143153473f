//! The functions that R calls to read and write JSON, workbooks and text files.

use std::path::PathBuf;

use hal_core::excel;
use serde_json::Value;

use crate::convert::{Arrays, from_json, from_r, to_r};

bindings! {
    mod data;

    fn json_parse(text: String, schema: Value, arrays: Arrays) {
        Ok(from_json(&text.parse().unwrap_or_default(), &schema, arrays))
    }

    fn json_text(value: Value, pretty: bool) {
        to_r(&if pretty { format!("{value:#}") } else { value.to_string() })
    }

    fn excel_read(path: PathBuf, sheet: crate::define::Raw) {
        to_r(&excel::read(&path, &from_r(&sheet.0)?)?)
    }

    fn file_replace(path: PathBuf, text: String) {
        to_r(&hal_core::replace_text(&path, &text)?)
    }
}
