//! Background work that is not a turn. The host waits for it a moment at a time, so that the user
//! can interrupt.

use std::{sync::mpsc, time::Duration};

use serde_json::Value;
use tokio::task::AbortHandle;

use crate::{Error, platform::runtime};

pub struct Task {
    result: mpsc::Receiver<Result<Done, Error>>,
    work: AbortHandle,
}

/// A task's result.
#[derive(Default)]
pub struct Done {
    pub value: Value,
    /// What can't be put in JSON, such as the body of a response.
    pub bytes: Vec<u8>,
}

impl Task {
    pub(crate) fn start(
        work: impl Future<Output = Result<Done, Error>> + Send + 'static,
    ) -> Result<Self, Error> {
        let (sender, result) = mpsc::channel();
        let running = runtime()?.spawn(async move {
            let _ = sender.send(work.await);
        });
        Ok(Self { result, work: running.abort_handle() })
    }

    pub fn wait(&self, wait: Duration) -> Result<Option<Done>, Error> {
        match self.result.recv_timeout(wait) {
            Ok(result) => result.map(Some),
            Err(mpsc::RecvTimeoutError::Timeout) => Ok(None),
            Err(error) => Err(Error::Internal(error.to_string())),
        }
    }

    pub fn cancel(&self) {
        self.work.abort();
    }
}
