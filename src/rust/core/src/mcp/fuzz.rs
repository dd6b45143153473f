//! What an MCP server sends: a tool, and then results, which also serve as its arguments.

use super::content::{describe_tool, read_result, with_arrays};
use crate::fuzz::{Fuzz, values};

impl Fuzz {
    pub fn mcp_content(bytes: &[u8]) {
        let mut values = values(bytes);
        let Some(tool) = values.next() else { return };
        let schema = &describe_tool(&tool)["parameters"];
        for value in values {
            let result = serde_json::json!(read_result(&value));
            assert!(result["text"].is_string() && result["failed"].is_boolean());
            let once = with_arrays(value, schema);
            assert_eq!(with_arrays(once.clone(), schema), once);
        }
    }
}
