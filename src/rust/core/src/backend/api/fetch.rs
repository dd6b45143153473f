//! A GET of a little JSON, such as a list of models, that the host can wait for in short naps.

use std::{collections::BTreeMap, sync::mpsc, time::Duration};

use serde_json::Value;

use super::{client::Target, failure::Failure, stream};
use crate::{
    Error,
    process::{Environment, lock, shared},
};

pub struct Fetch(mpsc::Receiver<Result<Value, Error>>);

impl Fetch {
    /// Call it on the host's thread.
    pub fn start(
        url: &str,
        headers: &BTreeMap<String, String>,
        key: Option<&str>,
        seconds: f64,
    ) -> Result<Self, Error> {
        let target =
            Target::new(url, headers, Duration::from_secs_f64(seconds), &Environment::capture())?;
        let mut secrets = lock(&shared().secrets);
        key.into_iter().for_each(|key| secrets.learn("the API key", key));
        let scanner = secrets.scanner();
        let (sender, receiver) = mpsc::channel();
        shared().runtime()?.spawn(async move {
            let body = tokio::time::timeout(target.patience, stream::get(&target))
                .await
                .unwrap_or(Err(Failure::Silent));
            let json = body.and_then(|body| {
                serde_json::from_str(&body).map_err(|_| Failure::Unusable("it is not JSON".into()))
            });
            let _ = sender.send(json.map_err(|failure| failure.into_error(&target, &scanner)));
        });
        Ok(Self(receiver))
    }

    /// The answer as a list of one, or nothing yet.
    pub fn wait(&self, wait: Duration) -> Result<Option<[Value; 1]>, Error> {
        match self.0.recv_timeout(wait) {
            Ok(answer) => Ok(Some([answer?])),
            Err(mpsc::RecvTimeoutError::Timeout) => Ok(None),
            Err(error) => Err(Error::Internal(error.to_string())),
        }
    }
}
