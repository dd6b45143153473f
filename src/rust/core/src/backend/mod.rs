//! The ways to reach a model.

mod api;

use futures_util::future::BoxFuture;

pub(crate) use api::Clients;

use crate::{
    Error, Settings,
    conversation::{Context, Stop},
    process::Environment,
};

/// A backend lives as long as its conversation, or until another one takes over.
pub(crate) trait Backend: Send {
    /// Takes up this turn's settings. It runs on the host's thread, so it may read the
    /// environment, and must not block.
    fn configure(&mut self, settings: &Settings, environment: &Environment) -> Result<(), Error>;

    /// Answers the prompt at the end of the history. The future may be dropped at any point.
    fn run_turn<'a>(&'a mut self, context: &'a Context) -> BoxFuture<'a, Result<Stop, Error>>;
}

pub(crate) fn prepare(
    last: Option<Box<dyn Backend>>,
    settings: &Settings,
    environment: &Environment,
) -> Result<Box<dyn Backend>, Error> {
    let mut backend = last.unwrap_or_else(|| Box::new(api::Api::default()));
    backend.configure(settings, environment)?;
    Ok(backend)
}
