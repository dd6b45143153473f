//! The host's handle on a running turn.

use std::{
    mem::ManuallyDrop,
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Event, Host, event::Envelope};
use crate::{Error, undo::Recorder};

const SOON: Duration = Duration::from_micros(500);

/// Dropping a turn cancels it.
pub struct Turn {
    pid: u32,
    line: ManuallyDrop<Line>,
}

struct Line {
    host: Arc<Host>,
    events: Receiver<Envelope>,
    cancel: CancellationToken,
    /// The event that ended a run of text.
    held: Option<Envelope>,
    recorder: Recorder,
    in_step: bool,
}

impl Turn {
    pub(super) fn new(
        host: Arc<Host>,
        events: Receiver<Envelope>,
        cancel: CancellationToken,
        recorder: Recorder,
    ) -> Self {
        let line = Line { host, events, cancel, recorder, held: None, in_step: true };
        Self { pid: std::process::id(), line: ManuallyDrop::new(line) }
    }

    /// For a turn that this one's call starts. In a forked child this turn is not running.
    pub(super) fn recorder(&self) -> Option<&Recorder> {
        (self.pid == std::process::id()).then_some(&self.line.recorder)
    }

    /// Waits at most `wait` for the next event. Pieces of text that are ready come as one, so a
    /// host that is slow to show them never falls behind.
    pub fn next(&mut self, wait: Duration) -> Result<Option<Envelope>, Error> {
        let line = &mut *self.line;
        let in_step = std::mem::take(&mut line.in_step);
        let Envelope { conversation, mut event } =
            match line.held.take().map_or_else(|| receive(&line.events, wait, in_step), Ok) {
                Ok(event) => event,
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(error) => return Err(Error::Internal(error.to_string())),
            };
        while matches!(event, Event::Text { .. } | Event::Thought { .. }) {
            match (&mut event, line.events.try_recv().ok()) {
                (
                    Event::Text { text },
                    Some(Envelope { event: Event::Text { text: more }, .. }),
                )
                | (
                    Event::Thought { text },
                    Some(Envelope { event: Event::Thought { text: more }, .. }),
                ) => text.push_str(&more),
                (_, other) => {
                    line.held = other;
                    break;
                }
            }
        }
        line.in_step = matches!(
            event,
            Event::Question { .. } | Event::CallStarted { .. } | Event::CallEnded { .. }
        );
        Ok(Some(Envelope { conversation, event }))
    }

    pub fn answer(&self, id: u32, value: Value) {
        self.line.host.answer(id, value);
    }

    /// Asks the turn to stop. It repairs the history and then sends [`Event::Done`].
    pub fn cancel(&self) {
        self.line.cancel.cancel();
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

impl Drop for Turn {
    fn drop(&mut self) {
        // In a forked child the turn's threads are gone and its locks may be held.
        if self.pid == std::process::id() {
            self.cancel();
            // SAFETY: `line` is not used again.
            unsafe { ManuallyDrop::drop(&mut self.line) };
        }
    }
}
