//! Shell commands, in the system's real shell. On Windows that is the bash of Rtools or Git.

use std::fs;

use serde_json::{Value, json};

use super::{
    FakeHost,
    model::{Reply::Says, calls},
};

fn host_with_a_shell() -> FakeHost {
    let mut host = FakeHost::new([]);
    let needed = ["PATH", "SYSTEMROOT", "ProgramFiles", "RTOOLS45_HOME"];
    host.variables =
        needed.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))).collect();
    host
}

/// The status and the output of one call.
fn run(host: &FakeHost, input: Value) -> (Value, String) {
    host.model.add([calls("bash", input), Says("Done.")]);
    let events = host.ask("Run it", &[]);
    let output = events.each("call_ended", "output")[0].as_str().unwrap().into();
    (events.each("call_ended", "status").remove(0), output)
}

fn run_unconfined(host: &mut FakeHost, command: &str, seconds: f64) -> (Value, String) {
    host.settings["permission_policy"] = "auto-allow".into();
    run(host, json!({"command": command, "timeout": seconds}))
}

#[test]
fn a_script_reaches_the_shell_as_it_was_written() {
    let mut host = host_with_a_shell();
    let text = r#"café \\. \" "a  b" *.R %PATH% C:\dir\"#;
    let (status, output) = run_unconfined(
        &mut host,
        &format!("printf %s '{text}' > é.txt\necho '{text}'; exit 3"),
        60.0,
    );
    assert!(output.contains(text) && output.contains(": 3]"), "{output}");
    assert_eq!(fs::read_to_string(host.project.join("é.txt")).unwrap(), text);
    assert_eq!(status, "failed");
}

#[test]
fn a_command_has_the_home_in_which_git_keeps_its_settings() {
    let mut host = host_with_a_shell();
    run_unconfined(&mut host, "echo found > ~/mark", 60.0);
    assert!(host.project.join("../../profile/mark").exists());
}

#[test]
fn a_command_that_runs_too_long_is_ended() {
    let mut host = host_with_a_shell();
    let (_, output) = run_unconfined(&mut host, "while :; do :; done", 1.0);
    assert!(output.contains("timed out after 1 s"), "{output}");
}

#[test]
fn a_command_that_only_reads_asks_nothing_even_in_plan_mode() {
    let mut host = host_with_a_shell();
    for plan_file in [Value::Null, json!(host.project.join("plan.md"))] {
        host.settings["plan_file"] = plan_file;
        let (status, output) = run(&host, json!({"command": "pwd"}));
        assert!(status == "completed" && output.contains("home/project"), "{output}");
    }
}

#[cfg(unix)]
#[test]
fn the_systems_own_tools_work_in_a_confined_command() {
    let host = host_with_a_shell();
    let input = json!({"command": "echo a > $(mktemp) && git --version && make --version"});
    let (status, output) = run(&host, input);
    assert_eq!(status, "completed", "{output}");
}

#[test]
fn a_key_in_the_systems_home_is_learned() {
    let host = FakeHost::new([Says("Done.")]);
    let folder = host.project.join("../../profile/.aws");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("credentials"), "aws_secret_access_key = plum-otter-4471\r\n").unwrap();
    host.ask("Is plum-otter-4471 right?", &[]);
    assert_eq!(host.model.last_messages(), ["user: Is [REDACTED] right?"]);
}
