//! Each turn as the user saw it, for showing later. Models are sent the history, never this.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallStatus, Stop};
use crate::tool::Effect;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TurnRecord {
    pub prompt: String,
    pub text: String,
    pub stop_reason: Stop,
    pub thoughts: Vec<String>,
    pub calls: Vec<CallRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CallRecord {
    pub call: String,
    pub tool: String,
    pub title: String,
    pub effect: Effect,
    pub input: Value,
    pub status: CallStatus,
    pub output: String,
}
