//! Runs a conversation's calls, and keeps its history true at each stage of them.
//!
//! A turn can be stopped at any `await`. So the result of each call in the history always says
//! what the model should be told if the turn ended there.

use futures_util::future::{OptionFuture, try_join_all};
use serde_json::Value;

use super::Context;
use crate::{Error, govern::egress::Scanned, protocol::CallStatus, tool::Request};

const INTERRUPTED: &str = "This call was interrupted while it ran. It may have had effects.";
const UNSENT: &str = "This call ended, but the turn was stopped before its result was sent.";

impl Context {
    /// Runs the calls of the last reply in order. Neighbours that only read run at the same time.
    pub async fn run_calls(&self, requests: Vec<Request>) -> Result<(), Error> {
        let reads = |request: &Request| self.tools.catalog.only_reads(&request.name);
        let _lock = OptionFuture::from(self.row.as_ref().map(|row| row.calls_lock.lock())).await;
        for batch in requests.chunk_by(|first, second| reads(first) && reads(second)) {
            try_join_all(batch.iter().map(|request| self.run_call(request))).await?;
        }
        Ok(())
    }

    async fn run_call(&self, request: &Request) -> Result<(), Error> {
        let set_result = |text, images, failed| {
            if let Some(result) = self.history().open_result(&request.id) {
                (result.text, result.images, result.failed) = (text, images, failed);
            }
        };
        let on_run = || set_result(Scanned::fixed(INTERRUPTED), Vec::new(), true);
        let ended = self.tools.call(request, on_run).await?;
        self.progress().calls.push(ended.record.clone());
        let failed = ended.record.status != CallStatus::Completed;
        set_result(Scanned::fixed(UNSENT), Vec::new(), failed);
        let (text, images) = self.tools.release(request, ended).await?;
        set_result(text, images, failed);
        Ok(())
    }

    /// Runs a call that is in no history, and makes its output the turn's text. With
    /// `report_failure` the host may send a failure to a model, so that output passes egress.
    pub async fn run_alone(
        &self,
        name: &str,
        input: Value,
        report_failure: bool,
    ) -> Result<(), Error> {
        let request = Request { id: Request::new_id(), name: name.into(), input: Ok(input) };
        let ended = self.tools.call(&request, || ()).await?;
        let status = ended.record.status;
        self.progress().refusal.clone_from(&ended.refusal);
        let text = if report_failure && status == CallStatus::Failed {
            self.tools.release(&request, ended).await?.0.to_string()
        } else {
            ended.into_text()
        };
        let mut progress = self.progress();
        (progress.status, progress.replies) = (Some(status), vec![text]);
        Ok(())
    }
}
