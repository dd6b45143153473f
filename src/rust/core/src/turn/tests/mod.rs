//! Whole turns, run against a scripted model and a fake host.

mod calls;
mod compaction;
mod model;
mod server_tools;
mod shell;
mod steps;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::PathBuf,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use serde_json::{Value, from_value, json};

use self::model::{Model, Reply};
use super::{Conversation, Job, Turn, run};
use crate::{
    files::real_path,
    platform::{Environment, lock},
};

/// Only a test that hangs waits this long.
const NEVER: Duration = Duration::from_secs(120);

/// A conversation in a project of its own, with the part that R would play.
struct FakeHost {
    conversation: Conversation,
    model: Model,
    settings: Value,
    project: PathBuf,
    /// The environment variables, of which there are none at first.
    variables: BTreeMap<OsString, OsString>,
    _folder: tempfile::TempDir,
    /// A process has one mirror for undo, which follows one project at a time.
    _alone: MutexGuard<'static, ()>,
}

/// The events of one turn, in the form that R gets them.
struct Events(Vec<Value>);

impl FakeHost {
    fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        let folder = tempfile::tempdir().unwrap();
        let place = |name| {
            fs::create_dir_all(folder.path().join(name)).unwrap();
            real_path(&folder.path().join(name))
        };
        let model = Model::start();
        model.add(script);
        let settings = json!({
            "endpoint": {"id": "openai/scripted", "model": "scripted", "url": model.url},
            "system_prompt": "Help.",
            "host_tools": [],
            "max_steps": 10,
            "conclude": false,
            "sampling": {},
            "editor": false,
            "context_tokens": 100_000,
            "prompt_timeout": NEVER.as_secs(),
            "prompt_timeout_cold": NEVER.as_secs(),
            "permission_policy": "guarded",
            "credential_action": "redact",
            "share_data": "all",
            "private": [],
            "places": {"homes": {"r": place("home"), "system": place("profile")}, "temp": place("temp"), "r_home": place("R"), "r_bin": place("R/bin"), "libraries": []},
            "undo": {"store": place("store"), "limit": 1 << 20},
        });
        let (conversation, project) = (Conversation::default(), place("home/project"));
        let variables = BTreeMap::new();
        Self {
            conversation,
            model,
            settings,
            project,
            variables,
            _folder: folder,
            _alone: lock(&ALONE),
        }
    }

    /// Runs a turn to its end. `on_event` may answer its questions or stop it.
    fn run(&self, job: Job, mut on_event: impl FnMut(&Turn, &Value)) -> Events {
        let environment =
            Environment { working_dir: self.project.clone(), vars: self.variables.clone() };
        let settings = from_value(self.settings.clone()).unwrap();
        let mut turn = run::start(&self.conversation, job, settings, None, environment).unwrap();
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|last| last["type"] != "done") {
            let event = json!(turn.next(NEVER).unwrap().expect("the turn hangs"));
            if event["question"]["type"] == "edited" {
                // It has nothing to say of an edited R file.
                turn.answer(from_value(event["id"].clone()).unwrap(), json!([]));
                continue;
            }
            on_event(&turn, &event);
            events.push(event);
        }
        Events(events)
    }

    /// Sends a prompt, and gives these answers to its questions. All of them must be needed.
    fn ask(&self, text: &str, answers: &[Value]) -> Events {
        let mut answers = answers.iter();
        let events = self.run(prompt(text), |turn, event| {
            if event["type"] == "question" {
                let answer = answers.next().unwrap_or_else(|| panic!("not expected: {event}"));
                turn.answer(from_value(event["id"].clone()).unwrap(), answer.clone());
            }
        });
        assert_eq!(answers.next(), None, "an expected question was not asked");
        events
    }

    /// Sends a prompt, and stops the turn at the first event of this type.
    fn stop_at(&self, kind: &str) -> Events {
        self.run(prompt("Go"), |turn, event| {
            if event["type"] == kind {
                turn.cancel()
            }
        })
    }
}

fn prompt(text: &str) -> Job {
    Job::Prompt { text: text.into(), context: None, attach: Vec::new() }
}

impl Events {
    fn outcome(&self) -> &Value {
        self.0.last().unwrap()
    }

    /// One field of each event of this type.
    fn each(&self, kind: &str, field: &str) -> Vec<Value> {
        let of_kind = self.0.iter().filter(|event| event["type"] == kind);
        of_kind.map(|event| event[field].clone()).collect()
    }
}
