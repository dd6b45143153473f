//! The gate and undo, as a model's calls meet them.

use std::{fs, path::Path};

use serde_json::json;

use super::{
    FakeHost,
    model::{
        Reply::{self, Says},
        calls,
    },
};
use crate::undo::swap;

fn creates(path: &Path) -> Reply {
    calls("create", json!({"path": path, "file_text": "new"}))
}

#[test]
fn a_write_outside_the_project_waits_for_a_yes_and_always_lasts_for_the_conversation() {
    let host = FakeHost::new([]);
    let outside = host.project.with_file_name("outside.R");
    let ask = |answers: &[_]| {
        host.model.add([creates(&outside), Says("Done.")]);
        host.ask("Write it", answers)
    };
    let events = ask(&[json!({"answer": "no", "reason": "not there"})]);
    assert_eq!(events.each("call_ended", "refusal")[0]["by"], "user");
    assert!(host.model.last_messages()[2].contains("the user said no (\"not there\")"));
    assert_eq!(ask(&[json!({"answer": "nobody"})]).each("notice", "kind"), ["refused"]);
    assert!(!outside.exists());

    ask(&[json!({"answer": "always"})]);
    fs::remove_file(&outside).unwrap();
    ask(&[]);
    assert_eq!(fs::read_to_string(&outside).unwrap(), "new");
}

#[test]
fn plan_mode_writes_only_the_plan_whatever_the_policy() {
    let mut host = FakeHost::new([]);
    let (plan, script) = (host.project.join("plan.md"), host.project.join("a.R"));
    host.settings["plan_file"] = json!(plan);
    for policy in ["auto-allow", "auto-deny"] {
        host.settings["permission_policy"] = policy.into();
        host.model.add([creates(&script), creates(&plan), Says("Planned.")]);
        let events = host.ask("Plan", &[]);
        assert_eq!(events.each("call_ended", "status"), ["denied", "completed"]);
        assert!(events.each("call_ended", "output")[0].to_string().contains("this is plan mode"));
    }
    assert!(plan.exists() && !script.exists());
}

#[test]
fn an_edit_is_undone_and_redone() {
    let host = FakeHost::new([]);
    let (edited, created) = (host.project.join("a.R"), host.project.join("b.R"));
    fs::write(&edited, "x <- 1").unwrap();
    let edit = calls("edit", json!({"path": edited, "old_str": "1", "new_str": "22"}));
    host.model.add([edit, creates(&created), Says("Done.")]);
    let events = host.ask("Change it", &[]);
    let checkpoint = Path::new(events.outcome()["files"]["dir"].as_str().unwrap());
    let state = || (fs::read_to_string(&edited).unwrap(), created.exists());
    assert_eq!(state(), ("x <- 22".into(), true));

    swap(checkpoint, true, false, &[]).unwrap();
    assert_eq!(state(), ("x <- 1".into(), false));
    swap(checkpoint, false, false, &[]).unwrap();
    assert_eq!(state(), ("x <- 22".into(), true));

    fs::write(&edited, "x <- 'my own'").unwrap();
    swap(checkpoint, true, false, &[]).unwrap();
    assert_eq!(state(), ("x <- 'my own'".into(), false));
}
