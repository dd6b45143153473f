//! A turn's connection to its host: it sends events, and waits for the answers to its questions.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU32, Ordering},
        mpsc,
    },
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{
    Error,
    platform::{Environment, lock},
    protocol::{Envelope, Event, Notice, Question},
};

/// Follows a conversation's prompts and their events as they happen, however busy the host is.
pub(crate) trait Listener: Send + Sync {
    /// Cancelling `cancel` stops the turn.
    fn begin(&self, prompt: &str, files: &[String], cancel: CancellationToken);
    /// Called before the host can have the event.
    fn hear(&self, event: &Event);
    /// Called once the host can take a question, or the turn's end.
    fn host_is_needed(&self);
}

#[derive(Clone)]
pub(crate) struct Host {
    events: mpsc::Sender<Envelope>,
    /// The number that goes with each event. See [`Envelope::conversation`].
    conversation: usize,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    next_id: AtomicU32,
    listener: OnceLock<Arc<dyn Listener>>,
    waiting: Mutex<HashMap<u32, oneshot::Sender<Value>>>,
    environment: Mutex<Arc<Environment>>,
}

impl Host {
    pub fn new(environment: Environment) -> (Self, mpsc::Receiver<Envelope>) {
        let (events, receiver) = mpsc::channel();
        let shared = Shared { environment: Mutex::new(environment.into()), ..Shared::default() };
        (Self { events, conversation: 0, shared: shared.into() }, receiver)
    }

    /// The same connection, for the events of another conversation in this turn.
    pub fn for_conversation(&self, conversation: usize) -> Self {
        Self { conversation, ..self.clone() }
    }

    pub fn listen(&self, listener: Arc<dyn Listener>) {
        let _ = self.shared.listener.set(listener);
    }

    pub fn emit(&self, event: Event) {
        let listener = self.shared.listener.get().inspect(|listener| listener.hear(&event));
        let needs_host = matches!(event, Event::Question { .. } | Event::Done(_));
        // A host that has stopped listening has also cancelled the turn.
        let _ = self.events.send(Envelope { conversation: self.conversation, event });
        listener.filter(|_| needs_host).inspect(|listener| listener.host_is_needed());
    }

    pub fn notice(&self, kind: Notice, message: impl Into<String>) {
        self.emit(Event::Notice { kind, message: message.into() });
    }

    pub async fn ask<T: DeserializeOwned>(&self, question: Question) -> Result<T, Error> {
        let id = self.shared.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();

        lock(&self.shared.waiting).insert(id, sender);
        self.emit(Event::Question { id, question });
        let answer = answer.await.map_err(|error| Error::Internal(error.to_string()))?;
        serde_json::from_value(answer)
            .map_err(|error| Error::Internal(format!("bad answer: {error}")))
    }

    /// Call this on the host's thread, since it reads the environment, which the host's code may have
    /// changed.
    pub fn answer(&self, id: u32, value: Value) {
        let Some(sender) = lock(&self.shared.waiting).remove(&id) else { return };
        let now = Environment::capture();
        if now != *self.environment() {
            *lock(&self.shared.environment) = Arc::new(now);
        }
        let _ = sender.send(value);
    }

    /// The environment as it was when the host last answered.
    pub fn environment(&self) -> Arc<Environment> {
        lock(&self.shared.environment).clone()
    }
}
