//! The tools that a model can call. `builtin` lists hal's own, `catalog` adds the host's, and `call`
//! takes each call along the same path: plan, gate, checkpoint, run, egress.

mod builtin;
mod call;
mod catalog;
mod edit;
mod fetch;
mod fold;
pub(crate) mod folder;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod glob;
mod grep;
mod host;
mod kept;
mod located;
mod look;
mod nearest;
mod output;
mod schema;
mod server;
mod shell;
pub(crate) mod skill;
mod view;
mod walk;
pub mod watch;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use self::call::Call;
use crate::{
    Error, Settings,
    govern::{
        egress::Egress,
        gate::{Claim, Gate},
        workspace::Workspace,
    },
    hash::hash,
    host::Host,
    image::Image,
    platform::lock,
    protocol::{Irreversible, Preview, Refusal},
    undo::Recorder,
};

pub use builtin::builtin_tool_names;
pub(crate) use catalog::{Catalog, Offer, wire_name};
pub use kept::recent_output;
pub(crate) use output::clip;
pub use output::output_so_far;
pub(crate) use schema::conform;
pub use shell::jobs::{jobs, remove_jobs};
pub use skill::skills;
pub(crate) use walk::is_code;

/// The tools of one conversation, and all that they may use.
#[derive(Clone)]
pub(crate) struct Toolbox {
    pub catalog: Arc<Catalog>,
    /// The names of the tools that the model has looked up with `find_tools`, oldest first.
    pub loaded: Arc<Mutex<Vec<String>>>,
    pub settings: Arc<Settings>,
    pub host: Host,
    pub workspace: Arc<Workspace>,
    pub gate: Gate,
    pub egress: Arc<Egress>,
    pub recorder: Recorder,
    pub watch: watch::Watch,
    pub cancel: CancellationToken,
    pub irreversible: Arc<Mutex<Vec<Irreversible>>>,
}

impl Toolbox {
    /// The tools that the next request lists.
    pub fn offers(&self) -> Result<Vec<Offer>, Error> {
        self.catalog.offers(&lock(&self.loaded), &self.egress)
    }

    /// Changes whenever [`Self::offers`] does.
    pub fn stamp(&self) -> u64 {
        hash((self.catalog.digest(), &*lock(&self.loaded)))
    }

    fn cannot_undo(&self, kind: &'static str, name: String) {
        lock(&self.irreversible).push(Irreversible { kind, name });
    }
}

/// A call as the model made it.
pub(crate) struct Request {
    pub id: String,
    pub name: String,
    /// An object, or what is wrong with the arguments.
    pub input: Result<Value, String>,
}

impl Request {
    /// Nine letters and digits, which is the one form that every vendor takes.
    pub fn new_id() -> String {
        std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
    }
}

/// Checks a call's arguments and says what the call would do, without doing any of it.
type Planner = for<'a> fn(Call<'a>) -> BoxFuture<'a, Result<Plan<'a>, Failure>>;

/// A call that has been checked and has not run.
struct Plan<'a> {
    preview: Preview,
    claim: Claim,
    /// The files that it is known to write, or may. `None` if it changes nothing.
    writes: Option<Vec<PathBuf>>,
    run: BoxFuture<'a, Result<Output, Failure>>,
}

impl<'a> Plan<'a> {
    /// The plan of a call that changes nothing.
    fn reading(
        title: impl Into<String>,
        claim: Claim,
        run: impl Future<Output = Result<Output, Failure>> + Send + 'a,
    ) -> Self {
        Self { preview: Preview::titled(title), claim, writes: None, run: Box::pin(run) }
    }
}

#[derive(Default)]
struct Output {
    text: String,
    /// The text is what a program or R code printed, so its repeats may be folded.
    is_printed: bool,
    failed: bool,
    /// Why the gate stopped it part-way, if it did.
    refusal: Option<Refusal>,

    /// The call was stopped part-way, so files may be half written.
    timed_out: bool,
    images: Vec<Image>,
    /// What the model is sent in place of `text` under `share_data = "schema"`. With `None` it is
    /// told only that the result stays local.
    outline: Option<String>,
}

impl Output {
    /// Adds words of hal's own, which go to the model whatever `share_data` is.
    fn add_line(&mut self, line: &str) {
        for text in self.outline.iter_mut().chain([&mut self.text]) {
            *text += if text.is_empty() { "" } else { "\n" };
            *text += line;
        }
    }

    /// Attaches the images in these temporary files, and deletes the files.
    fn attach_plots(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            match tokio::task::block_in_place(|| Image::read(&path)) {
                Ok(image) => self.images.push(image),
                Err(error) => self.add_line(&format!("[The plot could not be attached: {error}]")),
            }
            let _ = std::fs::remove_file(path);
        }
    }

    /// For text that holds only code, names, types, sizes and hal's own words.
    fn without_data(text: String) -> Self {
        Self { outline: Some(text.clone()), text, ..Self::default() }
    }
}

enum Failure {
    /// The model is told, and the turn goes on.
    Call(String),
    Denied(Refusal),
    Turn(Error),
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Call(message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Turn(error)
    }
}
