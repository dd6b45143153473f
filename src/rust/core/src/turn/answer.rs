//! Typed answers. A reply that is not of the asked shape goes back to the model.

use jiff::{Timestamp, civil};
use serde_json::Value;

use crate::{Error, backend::Backend, context::Context, protocol::Stop, tool::conform};

const MAX_CORRECTIONS: usize = 2;

/// Answers the prompt at the end of the history. If the settings ask for a shape, the turn's value
/// has it. Each correction is one more prompt, which `may_correct` can forbid.
pub(super) async fn converse(
    context: &Context,
    backend: &mut dyn Backend,
    may_correct: &(dyn Fn() -> bool + Sync),
) -> Result<Stop, Error> {
    let mut corrections = 0;
    loop {
        let stop = backend.run_turn(context).await?;
        context.spent().prompts += 1;
        let Some(schema) = context.settings.answer.as_ref().filter(|_| stop == Stop::EndTurn)
        else {
            return Ok(stop);
        };
        let reply = context.progress().last_reply.clone();
        let fault = match read(schema, reply.trim()) {
            Ok(value) => {
                context.progress().value = value;
                return Ok(stop);
            }
            Err(fault) => context.egress.mask(&fault),
        };
        corrections += 1;
        if corrections > MAX_CORRECTIONS || context.is_over_cost() || !may_correct() {
            return Err(Error::Answer(fault));
        }
        backend.end_turn(context, stop);
        let correction = format!("[{fault} Reply again, with only JSON that fits the schema.]");
        context.history().push_prompt(context.egress.echo(correction));
    }
}

/// The value in a reply, or what is wrong with the reply.
pub(super) fn read(schema: &Value, reply: &str) -> Result<Value, String> {
    crate::json::check(reply.as_bytes())
        .map_err(|cause| format!("The reply is refused: {cause}."))?;
    let json = crate::json::read_answer(reply).map_err(|error| error.to_string())?;
    let check = |value: Value| for_r(schema, conform(schema, &value, "field")?);
    let checked = json.map_or(Err("The reply is not JSON.".into()), check);
    // A level or a date can't be mistaken for prose, so it needs no quotes.
    let exact = !schema["enum"].is_null() || !schema["format"].is_null();
    checked.or_else(|fault| exact.then(|| check(reply.into()).ok()).flatten().ok_or(fault))
}

/// Checks what R asks of a value beyond its JSON type, and writes times in one form.
fn for_r(schema: &Value, value: Value) -> Result<Value, String> {
    let is = |kind: &str| schema["type"] == kind || schema["type"][0] == kind;
    match (value, schema["format"].as_str()) {
        (Value::Array(items), _) => {
            items.into_iter().map(|item| for_r(&schema["items"], item)).collect()
        }
        (Value::Object(fields), _) => fields
            .into_iter()
            .map(|(name, value)| {
                for_r(&schema["properties"][&name], value).map(|value| (name, value))
            })
            .collect(),
        (Value::Number(number), _)
            if is("integer")
                && number.as_i64().is_none_or(|whole| whole.unsigned_abs() > i32::MAX as u64) =>
        {
            Err(format!("{number} is too large for an integer."))
        }
        (Value::String(text), Some("date")) => match text.parse::<civil::Date>() {
            Ok(date) if date.to_string() == text => Ok(text.into()),
            _ => Err(format!("{text:?} is no date of the form YYYY-MM-DD.")),
        },
        (Value::String(text), Some("date-time")) => {
            let local = || text.parse::<civil::DateTime>().ok().filter(|_| text.contains(':'));
            let time = text.parse::<Timestamp>().ok().map(|time| time.to_string());
            let time = time.or_else(|| Some(local()?.to_string()));
            time.map(Into::into).ok_or_else(|| format!("{text:?} is no time in ISO 8601."))
        }
        (value, _) => Ok(value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_is_coerced() {
        let of = |kind| json!({"type": [kind, "null"]});
        let date = json!({"type": "string", "format": "date"});
        let wrong = [
            (of("number"), "\"12\""),
            (of("number"), "About 12"),
            (of("number"), "[12]"),
            (of("integer"), "1.5"),
            (of("integer"), "-2147483648"),
            (of("boolean"), "1"),
            (of("string"), "12"),
            (of("string"), "The answer is mpg"),
            (of("number"), "```json\n1\n``` or ```json\n2\n```"),
            (date.clone(), "2023-02-29"),
            (date.clone(), "2024-02-29T10:00"),
            (date, "20240229"),
            (json!({"type": "string", "enum": ["pos"]}), "Pos"),
        ];
        for (schema, reply) in wrong {
            assert!(read(&schema, reply).is_err(), "{reply}");
        }
    }

    #[test]
    fn a_fence_and_a_bare_level_are_read() {
        assert_eq!(read(&json!({"type": "integer"}), "Here:\n```json\n3.0\n```"), Ok(json!(3)));
        assert_eq!(read(&json!({"type": "string", "enum": ["1", "2"]}), "2"), Ok(json!("2")));
        assert_eq!(
            read(&json!({"type": "string"}), "```json\n\"a ``` b\"\n```"),
            Ok(json!("a ``` b"))
        );
        let time = json!({"type": "string", "format": "date-time"});
        assert_eq!(read(&time, "2024-03-01T01:00:00+02:00"), Ok(json!("2024-02-29T23:00:00Z")));
        assert_eq!(read(&time, "2024-03-01 01:00"), Ok(json!("2024-03-01T01:00:00")));
    }
}
