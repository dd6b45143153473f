//! The functions that R calls. They convert values and errors, and `session` reads R's objects.
//!
//! Each takes plain `Robj`s and returns an error as data: extendr would use an error's text as a
//! printf format, and raise it by jumping over Rust frames.

#[macro_use]
mod define;

mod console;
mod convert;
mod data;
mod govern;
mod interrupt;
mod lists;
mod mcp;
mod pane;
mod pipeline;
mod session;
mod system;
mod task;
mod turn;
mod undo;
mod watch;

use std::panic::{AssertUnwindSafe, catch_unwind};

use extendr_api::prelude::{Attributes, ExternalPtr, Robj, extendr_module};
use hal_core::Error;

use convert::to_r;
use define::{Argument, Handle};

/// Runs a binding, and turns its error or panic into a list of class `hal_failure`.
fn respond(work: impl FnOnce() -> Result<Robj, Error>) -> Robj {
    let result = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
    result.unwrap_or_else(|error| {
        let mut failure = to_r(&error).unwrap_or_default();
        let _ = failure.set_class(["hal_failure"]);
        failure
    })
}

/// Gives R a Rust value to keep. R drops it when it collects the pointer.
fn handle<T: 'static>(value: T) -> Result<Robj, Error> {
    Ok(ExternalPtr::new(value).into())
}

extendr_module! {
    mod hal;
    use console;
    use data;
    use govern;
    use system;
    use turn;
    use undo;
    use watch;
    use lists;
    use mcp;
    use pane;
    use pipeline;
    use session;
    use task;
}
