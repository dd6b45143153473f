//! The forms that a request can take, and the search for one that a server accepts.
//!
//! Servers that follow a vendor's format each refuse some part of it, in words of their own. So
//! after a refusal hal makes one change at a time, first those that the refusal names and then the
//! others, and at last all of them together. A refused request costs nothing.

use std::collections::BTreeSet;

use super::failure::Failure;
use crate::{attachment::Media, settings::WireFormat};

/// The fields that a request can do without, as JSON pointers. Each that comes from a setting of the
/// user's has that setting's name.
pub(super) const OPTIONAL: [(&str, Option<&str>); 12] = [
    ("/temperature", Some("temperature")),
    ("/top_p", Some("top_p")),
    ("/reasoning_effort", Some("effort")),
    ("/reasoning/effort", Some("effort")),
    ("/output_config/effort", Some("effort")),
    ("/think", Some("effort")),
    ("/reasoning/summary", None),
    ("/thinking", None),
    ("/include", None),
    ("/stream_options", None),
    ("/cache_control", None),
    ("/tool_choice", None),
];

#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct Form {
    pub wire: WireFormat,
    pub media: Media,
    /// The [`OPTIONAL`] fields that are not sent.
    pub left_out: BTreeSet<&'static str>,
    /// Keeps to the strictest rules that a server is known to have for the ids of calls and the
    /// order of messages.
    pub strict: bool,
    /// How often the server has refused its own reasoning. Each time, the reasoning so far is
    /// forgotten.
    pub reasoning_refusals: u8,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Change {
    ForgetReasoning,
    LeaveOut(&'static str),
    Strict,
    NoImages,
    NoPdfs,
    Wire(WireFormat),
}

/// A change that would make the request different.
pub(super) struct Candidate {
    pub change: Change,
    /// The server has accepted what this takes away, so it is tried only if a refusal names it.
    pub accepted: bool,
}

impl Form {
    pub fn new(wire: WireFormat, media: Media) -> Self {
        Self { wire, media, left_out: BTreeSet::new(), strict: false, reasoning_refusals: 0 }
    }

    /// One refusal may be of reasoning that has gone stale. After a second, the server is taken to
    /// refuse all of it.
    pub fn sends_reasoning(&self) -> bool {
        self.reasoning_refusals < 2
    }

    fn with(&self, change: Change) -> Self {
        let mut form = self.clone();
        match change {
            Change::ForgetReasoning => form.reasoning_refusals += 1,
            Change::LeaveOut(field) => drop(form.left_out.insert(field)),
            Change::Strict => form.strict = true,
            Change::NoImages => form.media.images = false,
            Change::NoPdfs => form.media.pdfs = false,
            Change::Wire(wire) => form.wire = wire,
        }
        form
    }
}

impl Change {
    pub fn is_named_by(self, failure: &Failure) -> bool {
        let blames = |phrases: &[&str]| failure.blames_request() && failure.says(phrases);
        match self {
            Self::ForgetReasoning => blames(&["signature", "encrypted", "reasoning", "thinking"]),
            Self::LeaveOut(field) => blames(&[field.rsplit('/').next().unwrap_or(field)]),
            Self::Strict => failure.says(&["call id", "call_id", "unexpected role", "alternate"]),
            Self::NoImages => failure.says(&["image", "vision", "multimodal", "multi-modal"]),
            Self::NoPdfs => failure.says(&["pdf"]),
            Self::Wire(WireFormat::Responses) => failure.says(&["/responses", "responses api"]),
            Self::Wire(_) => matches!(failure.status(), Some(404 | 405 | 501)),
        }
    }

    /// Whether it is worth trying after a failure that does not name it.
    fn may_mend(self, failure: &Failure) -> bool {
        // A server that lacks the Responses API may answer that address with anything.
        failure.blames_request() || (self == Self::Wire(WireFormat::OpenAi) && failure.is_garbled())
    }
}

pub(super) struct Search {
    /// The form to send next.
    pub form: Form,
    /// The form that changes are made to, and why it failed.
    base: Form,
    cause: Option<Failure>,
    /// The change that `form` has made to `base`, if `cause` named it.
    named: Option<Change>,
    tried: Vec<Form>,
}

impl Search {
    pub fn new(form: Form) -> Self {
        Self { base: form.clone(), form, cause: None, named: None, tried: Vec::new() }
    }

    /// Whether `failure` names a change that has not been tried.
    pub fn has_named_change(&self, failure: &Failure, candidates: &[Candidate]) -> bool {
        self.cause.is_none()
            && candidates.iter().any(|Candidate { change, .. }| {
                change.is_named_by(failure) && !self.tried.contains(&self.base.with(*change))
            })
    }

    /// Moves on from a form that has failed. If none is left, it goes back to the form that it began
    /// with, and returns the failure of that one.
    pub fn advance(
        &mut self,
        failure: Failure,
        candidates: impl FnOnce(&Form) -> Vec<Candidate>,
    ) -> Result<(), Failure> {
        self.tried.push(self.form.clone());
        // The server has moved on to another complaint, so the change stays.
        let helped = self.named.take().is_some_and(|change| {
            matches!(change, Change::LeaveOut(_) | Change::Wire(_))
                && failure.blames_request()
                && !change.is_named_by(&failure)
        });
        let cause = match self.cause.take() {
            Some(cause) if !helped => cause,
            _ => {
                self.base = self.form.clone();
                failure
            }
        };

        let (named, unnamed): (Vec<_>, Vec<_>) =
            candidates(&self.base).into_iter().partition(|it| it.change.is_named_by(&cause));
        let guesses = unnamed.iter().filter(|it| !it.accepted && it.change.may_mend(&cause));
        let changes: Vec<Change> = named.iter().chain(guesses).map(|it| it.change).collect();
        let within_wire = changes.iter().filter(|change| !matches!(change, Change::Wire(_)));
        let together = within_wire.fold(self.base.clone(), |form, change| form.with(*change));
        let forms = changes.iter().map(|change| self.base.with(*change)).chain([together]);
        let Some((place, form)) = forms.enumerate().find(|(_, form)| !self.tried.contains(form))
        else {
            self.form = self.base.clone();
            return Err(cause);
        };
        (self.form, self.cause) = (form, Some(cause));
        self.named = named.get(place).map(|candidate| candidate.change);
        Ok(())
    }
}
