//! The ways to reach a model.

mod api;
mod cli;
pub(crate) mod compact;

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::{
    Error, Settings,
    context::Context,
    platform::{Environment, ProcessBound},
    protocol::Stop,
    settings::{Sampling, WireFormat},
};

pub use api::fetch;

/// The most text that is accepted in one reply. It is many times what any model can write.
const MAX_WRITTEN_BYTES: usize = 8 << 20;

fn check_written(bytes: usize) -> Result<(), String> {
    if bytes > MAX_WRITTEN_BYTES {
        return Err(format!("it has over {} MiB of text", MAX_WRITTEN_BYTES >> 20));
    }
    Ok(())
}

/// The error for a model that has no such setting as `effort`.
fn no_effort(cause: &str) -> Error {
    Error::Setting(format!("{cause} Unset it with `options(hal.effort = NULL)`."))
}

/// Work that a backend has begun.
pub(crate) type Work<'a, T> = BoxFuture<'a, Result<T, Error>>;

pub struct ProcessStatus {
    pub alive: bool,
    /// What the process has written to its standard error.
    pub errors: String,
}

pub(crate) trait Backend: Send {
    /// Takes up this turn's settings. It runs on the host's thread, so it may read the
    /// environment, and must not block.
    fn configure(&mut self, settings: &Settings, environment: &Environment) -> Result<(), Error>;

    /// Answers the prompt at the end of the history. The future may be dropped at any point.
    fn run_turn<'a>(&'a mut self, context: &'a Context) -> Work<'a, Stop>;

    /// A new backend with the same settings, for another conversation in this turn.
    fn fresh(&self) -> Box<dyn Backend>;

    /// Starts the backend's process, if it has one, ahead of the first prompt.
    fn start<'a>(&'a mut self, _: &'a Context) -> Work<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// See [`Conversation::process`](crate::Conversation::process).
    fn process(&mut self, _read: bool) -> Option<ProcessStatus> {
        None
    }

    /// Called however a turn ended, once the history is in order.
    fn end_turn(&mut self, _: &Context, _: Stop) {}

    fn embed<'a>(&'a mut self, _: &'a Context, _: &'a [String]) -> Work<'a, Vec<Vec<f64>>> {
        Box::pin(async { Err(Error::Setting("This backend has no embeddings.".into())) })
    }

    /// The models that only a running backend can name.
    fn list_models<'a>(&'a mut self, _: &'a Context) -> Work<'a, Vec<Value>> {
        Box::pin(async { Ok(Vec::new()) })
    }
}

/// Holds a conversation's backend between turns, so that a CLI's process can be used again.
#[derive(Default)]
pub(crate) struct Slot {
    backend: Option<ProcessBound<Box<dyn Backend>>>,
    is_cli: bool,
}

impl Slot {
    pub fn prepare(&mut self, settings: &Settings, environment: &Environment) -> Result<(), Error> {
        let is_cli = settings.cli.is_some();
        if (is_cli || settings.endpoint.wire == WireFormat::Bridge)
            && settings.sampling != Sampling::default()
        {
            return Err(Error::Sampling(format!("The backend of \"{}\"", settings.endpoint.id)));
        }
        if settings.endpoint.wire == WireFormat::Bridge && settings.effort.is_some() {
            return Err(no_effort("An editor has no way to pass on `effort`."));
        }
        if self.get().is_none() || self.is_cli != is_cli {
            let backend: Box<dyn Backend> =
                if is_cli { Box::<cli::Cli>::default() } else { Box::<api::Api>::default() };
            *self = Self { backend: Some(ProcessBound::new(backend)), is_cli };
        }
        self.get().map_or(Ok(()), |backend| backend.configure(settings, environment))
    }

    pub fn get(&mut self) -> Option<&mut dyn Backend> {
        Some(&mut **self.backend.as_mut()?.get_mut()?)
    }
}
