//! The loop, and the history that it leaves.

use serde_json::json;

use super::{
    FakeHost,
    model::{
        Reply::{self, Breaks, Calls, Fails, Says},
        calls,
    },
};

fn looks_up_help() -> Reply {
    calls("r_help", json!({"topic": "lm"}))
}

#[test]
fn a_result_goes_back_to_the_model_and_the_next_turn_has_it_all() {
    let host = FakeHost::new([looks_up_help(), Says("It fits lines."), Says("Bye.")]);
    let events = host.ask("What is lm?", &[json!({"Ok": "Linear models"})]);
    assert_eq!(
        Vec::from_iter(events.0.iter().map(|event| &event["type"])),
        ["call_started", "question", "call_ended", "reply_started", "text", "done"]
    );
    assert_eq!(events.outcome()["text"], "It fits lines.");
    host.ask("Thanks", &[]);
    assert_eq!(
        host.model.last_messages(),
        [
            "user: What is lm?",
            "assistant: 1 calls",
            "tool: Linear models",
            "assistant: It fits lines.",
            "user: Thanks"
        ]
    );
}

#[test]
fn a_broken_stream_is_discarded_and_the_same_request_is_sent_again() {
    let host = FakeHost::new([Breaks("The answer is 4"), Says("It is 42.")]);
    let events = host.ask("Go", &[]);
    assert_eq!(
        Vec::from_iter(events.0.iter().map(|event| &event["type"])),
        ["reply_started", "text", "discard", "notice", "text", "done"]
    );
    assert_eq!(events.outcome()["text"], "It is 42.");
    let requests = host.model.requests();
    assert_eq!(requests[0], requests[1]);
}

#[test]
fn a_prompt_that_keeps_failing_is_left_out_of_the_history() {
    let host = FakeHost::new((0..4).map(|_| Fails(503, "Busy")).chain([Says("Hello.")]));
    let events = host.ask("First", &[]);
    assert_eq!(events.each("notice", "kind"), ["retry"; 3]);
    assert_eq!(events.outcome()["error"]["class"], "http");
    assert_eq!(events.outcome()["answered"], false);
    host.ask("Second", &[]);
    assert_eq!(host.model.last_messages(), ["user: Second"]);
}

#[test]
fn a_stop_in_the_middle_of_a_call_gives_every_call_a_true_result() {
    let host = FakeHost::new([]);
    let create = |name| ("create", json!({"path": host.project.join(name), "file_text": "1"}));
    let help = ("r_help", json!({"topic": "lm"}));
    host.model.add([Calls(vec![create("a.R"), help, create("b.R")]), Says("Fine.")]);
    assert_eq!(host.stop_at("question").outcome()["stop_reason"], "interrupted");
    assert!(host.project.join("a.R").exists() && !host.project.join("b.R").exists());

    host.ask("And now?", &[]);
    assert_eq!(
        host.model.last_messages(),
        [
            "user: Go",
            "assistant: 3 calls",
            "tool: Created the file.",
            "tool: This call was interrupted while it ran. It may have had effects.",
            "tool: This call did not run: the turn was stopped first.",
            "user: And now?",
        ]
    );
    let messages = &host.model.requests()[1]["messages"];
    for index in 0..3 {
        assert_eq!(messages[2]["tool_calls"][index]["id"], messages[3 + index]["tool_call_id"]);
    }
}

#[test]
fn max_steps_ends_the_turn_or_asks_once_more_with_the_tools_off() {
    let mut host = FakeHost::new([looks_up_help(), looks_up_help()]);
    let page = json!({"Ok": "Linear models"});
    host.settings["max_steps"] = 2.into();
    assert_eq!(host.ask("Go", &[page.clone(), page.clone()]).outcome()["stop_reason"], "max_steps");
    assert_eq!(host.model.requests().len(), 2);

    (host.settings["max_steps"], host.settings["conclude"]) = (1.into(), true.into());
    host.model.add([looks_up_help(), Says("In short: lines.")]);
    assert_eq!(host.ask("Go on", &[page]).outcome()["stop_reason"], "end_turn");
    let choices = host.model.requests().into_iter().map(|request| request["tool_choice"].clone());
    assert_eq!(Vec::from_iter(choices.skip(2)), [json!(null), json!("none")]);
}

#[test]
fn a_bad_call_is_explained_to_the_model_and_the_turn_goes_on() {
    let host =
        FakeHost::new([Calls(vec![("fly", json!({})), ("view", json!({}))]), Says("Sorry.")]);
    let events = host.ask("Go", &[]);
    assert_eq!(events.each("call_ended", "status"), ["failed"; 2]);
    assert_eq!(events.outcome()["stop_reason"], "end_turn");
    let messages = host.model.last_messages();
    let advice = "To use an R function, call the tool eval_r with R code.";
    assert_eq!(messages[2], format!("tool: Error: There is no tool named \"fly\". {advice}"));
    assert!(messages[3].contains("path"), "{}", messages[3]);
}
