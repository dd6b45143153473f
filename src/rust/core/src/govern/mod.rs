//! What may run and what may leave. These are guardrails against accidents, not a boundary.

pub mod audit;
pub mod direct;
pub mod egress;
pub mod gate;
pub(crate) mod inspection;
mod private;
pub(crate) mod workspace;
