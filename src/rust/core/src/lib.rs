//! The part of hal that needs no R.
//!
//! A [`Conversation`] holds a history. [`Conversation::start`] runs one [`Turn`] of it on
//! background threads, and the *host* (R's main thread) pulls its [events](protocol::Event). What only the host
//! can do, such as running R code or asking the user, comes as a question that it answers.
//! Nothing here ever calls the host.
//!
//! The modules are in layers, and each uses only those before it. `layers.rs` lists them in order,
//! and holds the sources to that.

mod attachment;
mod backend;
pub mod console;
mod context;
mod error;
pub mod excel;
mod files;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
pub mod govern;
mod hash;
mod history;
mod host;
mod image;
mod json;
#[cfg(test)]
mod layers;
mod loopback;
pub mod markdown;
pub mod mcp;
mod net;
pub mod pane;
pub mod pipeline;
mod platform;
pub mod protocol;
mod settings;
pub mod table;
mod task;
mod tool;
mod turn;
pub mod undo;
pub mod watchdog;

pub use backend::fetch;
pub use error::Error;
pub use files::write::replace_text;
pub use platform::{divert_streams, take_waiting_input, use_linux_features};
pub use turn::{Conversation, Job, Turn, kept, serve};

pub use settings::{Homes, Places, Policy, Settings};
pub use task::{Done, Task};
pub use tool::{builtin_tool_names, output_so_far, recent_output, watch};
pub use tool::{jobs, remove_jobs, skills};

/// Ends hal's threads and connections. A later turn starts them again.
pub fn shutdown() {
    serve::stop();
    remove_jobs(None);
    net::close_connections();
    platform::stop_runtime();
}
