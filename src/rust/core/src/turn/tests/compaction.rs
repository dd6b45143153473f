//! Shortening a history that has grown too long.

use serde_json::json;

use super::{
    FakeHost,
    model::{
        Reply::{CutOff, Fails, Says},
        calls,
    },
};
use crate::Job;

/// A conversation of three turns, of which the second has a long prompt.
fn long_conversation() -> FakeHost {
    let host = FakeHost::new([Says("One."), Says("Two."), Says("Three.")]);
    for text in ["First", &"word ".repeat(1000), "Third"] {
        host.ask(text, &[]);
    }
    host
}

#[test]
fn a_summary_replaces_all_but_the_first_prompt() {
    let host = long_conversation();
    host.model.add([Says("We counted."), Says("Four.")]);
    host.run(Job::Compact, |_, _| ());
    host.ask("Fourth", &[]);
    assert_eq!(
        host.model.last_messages(),
        [
            "user: First",
            "assistant: [A summary of our conversation so far]\nWe counted.",
            "user: Fourth"
        ]
    );
}

#[test]
fn a_summary_that_is_cut_off_is_asked_for_again_and_never_used() {
    let host = long_conversation();
    host.model.add([CutOff("We cou"), CutOff("We co"), Says("Four.")]);
    assert_eq!(host.run(Job::Compact, |_, _| ()).outcome()["error"]["class"], "context");
    host.ask("Fourth", &[]);
    assert_eq!(host.model.last_messages().len(), 7);

    host.model.add([CutOff("We cou"), Says("All of it."), Says("Five.")]);
    host.run(Job::Compact, |_, _| ());
    host.ask("Fifth", &[]);
    assert!(host.model.last_messages()[1].ends_with("]\nAll of it."));
}

#[test]
fn when_the_context_overflows_old_output_goes_before_anything_is_summarised() {
    let host = FakeHost::new([calls("r_help", json!({"topic": "lm"})), Says("Read.")]);
    host.ask("First", &[json!({"Ok": "word ".repeat(1000)})]);
    host.model.add([Fails(400, "prompt is too long"), Says("Two.")]);
    let events = host.ask("Second", &[]);
    assert_eq!(events.each("notice", "kind"), ["shortened"]);
    assert_eq!(events.outcome()["text"], "Two.");
    let messages = host.model.last_messages();
    assert!(
        messages.len() == 5 && messages[2].starts_with("tool: [Output dropped"),
        "{messages:?}"
    );
}
