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
    tool::{Toolbox, watch::Watch},
    undo::Recorder,
};

/// One event is often close behind another, and waking from a sleep would add to each wait.
const STAY_AWAKE: Duration = Duration::from_micros(800);

/// Dropping a turn cancels it. In a forked child it is not running, and can't be used.
pub struct Turn(ProcessBound<Running>);

struct Running {
    host: Host,
    events: Receiver<Envelope>,
    cancel: DropGuard,
    /// An event that was read while pieces of text were being joined, and comes next.
    held: Option<Envelope>,
    /// Whether the last wait for an event got one.
    is_busy: bool,
    recorder: Recorder,
    watch: Watch,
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
            watch: tools.watch.clone(),
            held: None,
            is_busy: false,
        }))
    }

    /// For a turn that one of this turn's calls starts.
    pub(super) fn recorder(&self) -> Option<&Recorder> {
        Some(&self.0.get()?.recorder)
    }

    /// The watch on the R code that the host is running for this turn.
    pub fn watch(&self) -> Result<&Watch, Error> {
        Ok(&self.0.get().ok_or(Error::Detached)?.watch)
    }

    /// Waits at most `wait` for the next event. Pieces of text that are ready come as one, so a
    /// host that is slow to show them never falls behind.
    pub fn next(&mut self, wait: Duration) -> Result<Option<Envelope>, Error> {
        use Event::{Text, Thought};
        let turn = self.0.get_mut().ok_or(Error::Detached)?;
        let (start, was_busy) = (Instant::now(), std::mem::take(&mut turn.is_busy));
        while was_busy && turn.held.is_none() && start.elapsed() < STAY_AWAKE.min(wait) {
            std::thread::yield_now();
            turn.held = turn.events.try_recv().ok();
        }
        let Envelope { conversation, mut event } =
            match turn.held.take().map_or_else(|| turn.events.recv_timeout(wait), Ok) {
                Ok(event) => event,
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(error) => return Err(Error::Internal(error.to_string())),
            };
        turn.is_busy = true;
        while matches!(event, Text { .. } | Thought { .. }) {
            turn.held = turn.events.try_recv().ok();
            match (&mut event, turn.held.as_ref().map(|next| &next.event)) {
                (Text { text }, Some(Text { text: more }))
                | (Thought { text }, Some(Thought { text: more })) => text.push_str(more),
                _ => break,
            }
        }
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
