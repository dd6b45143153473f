//! Any bytes are refused, or can be validated and planned.

#![no_main]

use std::sync::LazyLock;

use hal_core::pipeline::{Known, Methods, parse};
use serde_json::{from_value, json};

static HOST: LazyLock<(Known, Methods)> = LazyLock::new(|| {
    let known = json!({
        "providers": {
            "Jira": {"undescribed": true},
            "R": {"functions": true},
            "SQL": {"methods": ["query", "execute"], "writing": ["execute"], "takes_sql": ["query"]},
        },
        "systems": ["Slugify"],
        "prefixes": ["openai/"],
        "unknown_models": ["opnai/x"],
        "bad_regexes": {"(": "no closing parenthesis"},
    });
    let methods = json!({"Db": [{"name": "query", "effect": "read"}, {"name": "execute"}]});
    (from_value(known).unwrap(), from_value(methods).unwrap())
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(program) = parse(bytes) else { return };
    let (known, methods) = &*HOST;
    let diagnostics = program.validate(known);
    assert!(diagnostics.len() <= 100 && diagnostics.is_sorted_by_key(|one| one.at));
    for name in program.outline().names {
        program.plan(name, methods);
    }
});
