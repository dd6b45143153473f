//! Child processes. The test program starts itself, so that these run alike on every system.

use std::{
    env, fs,
    io::{Read, stdin},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::{Value, json};

use super::{json_process::JsonProcess, spawn};

const CHILD: [&str; 4] = ["--exact", "platform::tests::child", "--ignored", "--nocapture"];

/// Not a test: it is the program that the tests start. `ROLE` says what it does.
#[test]
#[ignore = "other tests run it"]
fn child() {
    match env::var("ROLE").as_deref() {
        Ok("parent") => drop(this_program("holder").status()),
        // It holds a connection until it is ended, or the test hangs up.
        Ok("holder") => {
            drop(TcpStream::connect(env::var("ADDRESS").unwrap()).unwrap().read(&mut [0]))
        }
        Ok("echo") => {
            let line: Value =
                serde_json::from_str(&stdin().lines().next().unwrap().unwrap()).unwrap();
            println!(
                "\n{}",
                json!({"line": line, "arguments": Vec::from_iter(env::args().skip(5))})
            );
        }
        _ => {}
    }
}

fn this_program(role: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(CHILD).env("ROLE", role);
    command
}

/// A script that passes its arguments on to this program, as npm installs one for a CLI.
fn shim(folder: &Path, role: &str) -> Command {
    let (program, child) = (env::current_exe().unwrap(), CHILD.join(" "));
    let (name, text) = if cfg!(windows) {
        ("cli.cmd", format!("@ECHO off\r\n\"{}\" {child} %*\r\n", program.display()))
    } else {
        ("cli", format!("#!/bin/sh\n'{}' {child} \"$@\"\n", program.display()))
    };
    let path = folder.join("a folder").join(name);
    fs::create_dir(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    // Linux may refuse to run a script that was written a moment ago, but lets a shell read it.
    let mut command = Command::new(if cfg!(windows) { &path } else { Path::new("/bin/sh") });
    command.args(cfg!(unix).then_some(&path)).env("ROLE", role);
    command
}

#[test]
fn dropping_a_tree_ends_the_children_of_a_shims_children() {
    let folder = tempfile::tempdir().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = shim(folder.path(), "parent");
    command.env("ADDRESS", listener.local_addr().unwrap().to_string()).stdout(Stdio::null());
    let (mut child, tree) = spawn(command).unwrap();
    let (mut held, _) = listener.accept().unwrap();
    let mut is_held = |wait| {
        held.set_read_timeout(Some(wait)).unwrap();
        held.read(&mut [0]).is_err_and(|error| error.kind() != std::io::ErrorKind::ConnectionReset)
    };
    assert!(is_held(Duration::from_millis(50)));
    drop(tree);
    assert!(!is_held(Duration::from_secs(60)));
    child.wait().unwrap();
}

#[test]
fn a_shim_passes_on_arguments_and_lines() {
    let folder = tempfile::tempdir().unwrap();
    let arguments = ["--", "--tools=", "a=\"b\"", r"C:\my files\mcp.json", "a&b"];
    let mut command = shim(folder.path(), "echo");
    command.args(arguments);
    let mut process = JsonProcess::start(command, None).unwrap();
    process.writer.send(json!({"text": "café"}));
    let answer = std::iter::from_fn(|| process.lines.blocking_recv()).flatten().next();
    assert_eq!(
        answer,
        Some(json!({"line": {"text": "café"}, "arguments": arguments})),
        "{}",
        process.last_output()
    );
}
