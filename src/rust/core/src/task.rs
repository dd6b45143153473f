//! Background work that is not a turn. The host waits for it a moment at a time, so that the user
//! can interrupt.

use std::{sync::mpsc, time::Duration};

use serde_json::Value;
use tokio::task::AbortHandle;

use crate::{Error, platform::runtime};

pub struct Task {
    messages: mpsc::Receiver<Result<Message, Error>>,
    work: AbortHandle,
}

pub enum Message {
    Progress(String),
    Done(Done),
}

/// A task's result.
#[derive(Default)]
pub struct Done {
    pub value: Value,
    /// What can't be put in JSON, such as an image or the body of a response.
    pub bytes: Vec<u8>,
}

/// Lets a task report its progress to the host.
pub(crate) struct Reporter(mpsc::Sender<Result<Message, Error>>);

impl Reporter {
    pub fn progress(&self, text: String) {
        let _ = self.0.send(Ok(Message::Progress(text)));
    }
}

impl Task {
    pub(crate) fn start<F>(work: impl FnOnce(Reporter) -> F) -> Result<Self, Error>
    where
        F: Future<Output = Result<Done, Error>> + Send + 'static,
    {
        let (sender, messages) = mpsc::channel();
        let work = work(Reporter(sender.clone()));
        let running = runtime()?.spawn(async move {
            let _ = sender.send(work.await.map(Message::Done));
        });
        Ok(Self { messages, work: running.abort_handle() })
    }

    pub fn wait(&self, wait: Duration) -> Result<Option<Message>, Error> {
        match self.messages.recv_timeout(wait) {
            Ok(message) => message.map(Some),
            Err(mpsc::RecvTimeoutError::Timeout) => Ok(None),
            Err(error) => Err(Error::Internal(error.to_string())),
        }
    }

    pub fn cancel(&self) {
        self.work.abort();
    }
}
