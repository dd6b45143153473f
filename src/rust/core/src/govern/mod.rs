//! What may run and what may leave. These are guardrails against accidents, not a boundary.

pub mod audit;
pub mod direct;
pub mod egress;
pub mod gate;
pub(crate) mod inspection;
pub mod permission;
mod private;
mod typed;
pub(crate) mod workspace;
