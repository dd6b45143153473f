//! The part of hal that needs no R.
//!
//! A [`Conversation`] holds a history. [`Conversation::start`] runs one [`Turn`] of it on
//! background threads, and the *host* (R's main thread) pulls its [`Event`]s. What only the host
//! can do, such as running R code or asking the user, comes as a question that it answers.
//! Nothing here ever calls the host.
//!
//! - `backend` talks to models.
//! - `tool` runs what a model asks for, and [`mcp`] serves the same tools to other agents.
//! - [`govern`] decides what may run (the gate) and what may leave (egress).
//! - [`undo`] keeps the old contents of the files that a turn changes.

mod backend;
pub mod console;
mod conversation;
mod error;
pub mod excel;
mod files;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
pub mod govern;
mod json;
mod link;
pub mod mcp;
pub mod pipeline;
mod platform;
mod plot;
mod process;
mod settings;
mod signals;
mod task;
mod tool;
pub mod undo;
pub mod watchdog;

pub use backend::fetch;
pub use conversation::{Conversation, Event, Job, Turn};
pub use error::Error;
pub use files::write::replace_text;
pub use platform::use_linux_features;
pub use process::shutdown;
pub use settings::Settings;
pub use task::{Message, Task};
pub use tool::Effect;
