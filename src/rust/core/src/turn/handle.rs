//! The host's handle on a running turn.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio_util::sync::DropGuard;

use crate::{
    Error,
    host::Host,
    platform::ProcessBound,
    protocol::{Envelope, Event},
    tool::Toolbox,
    undo::Recorder,
};

const SOON: Duration = Duration::from_micros(500);

/// Dropping a turn cancels it. In a forked child it is not running, and can't be used.
pub struct Turn(ProcessBound<Running>);

struct Running {
    host: Host,
    events: Receiver<Envelope>,
    cancel: DropGuard,
    /// The event that ended a run of text.
    held: Option<Envelope>,
    recorder: Recorder,
    in_step: bool,
}

impl Turn {
    pub(super) fn new(tools: &Toolbox, events: Receiver<Envelope>) -> Self {
        let (host, recorder) = (tools.host.clone(), tools.recorder.clone());
        let cancel = tools.cancel.clone().drop_guard();
        Self(ProcessBound::new(Running {
            host,
            events,
            cancel,
            recorder,
            held: None,
            in_step: true,
        }))
    }

    /// For a turn that one of this turn's calls starts.
    pub(super) fn recorder(&self) -> Option<&Recorder> {
        Some(&self.0.get()?.recorder)
    }

    /// Waits at most `wait` for the next event. Pieces of text that are ready come as one, so a
    /// host that is slow to show them never falls behind.
    pub fn next(&mut self, wait: Duration) -> Result<Option<Envelope>, Error> {
        let turn = self.0.get_mut().ok_or(Error::Detached)?;
        let in_step = std::mem::take(&mut turn.in_step);
        let Envelope { conversation, mut event } =
            match turn.held.take().map_or_else(|| receive(&turn.events, wait, in_step), Ok) {
                Ok(event) => event,
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(error) => return Err(Error::Internal(error.to_string())),
            };
        while matches!(event, Event::Text { .. } | Event::Thought { .. }) {
            match (&mut event, turn.events.try_recv().ok()) {
                (
                    Event::Text { text },
                    Some(Envelope { event: Event::Text { text: more }, .. }),
                )
                | (
                    Event::Thought { text },
                    Some(Envelope { event: Event::Thought { text: more }, .. }),
                ) => text.push_str(&more),
                (_, other) => {
                    turn.held = other;
                    break;
                }
            }
        }
        turn.in_step = matches!(
            event,
            Event::Question { .. } | Event::CallStarted { .. } | Event::CallEnded { .. }
        );
        Ok(Some(Envelope { conversation, event }))
    }

    pub fn answer(&self, id: u32, value: Value) {
        if let Some(turn) = self.0.get() {
            turn.host.answer(id, value);
        }
    }

    /// Asks the turn to stop. It repairs the history and then sends [`Event::Done`].
    pub fn cancel(&self) {
        if let Some(turn) = self.0.get() {
            turn.cancel.token().cancel();
        }
    }
}

/// Within a step the next event is often moments away, and waking a thread takes longer than that.
fn receive(
    events: &Receiver<Envelope>,
    wait: Duration,
    in_step: bool,
) -> Result<Envelope, RecvTimeoutError> {
    let start = Instant::now();
    while in_step && start.elapsed() < SOON {
        if let Ok(event) = events.try_recv() {
            return Ok(event);
        }
        std::thread::yield_now();
    }
    events.recv_timeout(wait)
}
