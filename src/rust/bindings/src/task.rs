//! The functions that start work in the background, and wait for it.

use std::{collections::BTreeMap, time::Duration};

use extendr_api::prelude::list;
use hal_core::{Done, Task, fetch};

use crate::{Handle, convert::to_r, define::Raw, handle};

bindings! {
    mod task;

    fn fetch_start(url: String, headers: BTreeMap<String, String>, key: Option<String>, secs: f64) {
        handle(fetch::json(&url, &headers, key.as_deref(), secs)?)
    }

    fn request_start(request: fetch::Request, body: Raw) {
        handle(fetch::request(request, body.0.as_raw_slice().map(Into::into))?)
    }

    fn task_next(task: Handle<Task>, milliseconds: u64) {
        Ok(match task.0.wait(Duration::from_millis(milliseconds))? {
            None => ().into(),
            Some(Done { value, bytes }) => {
                list!(value = to_r(&value)?, bytes = Robj::from(bytes)).into()
            }
        })
    }

    fn task_cancel(task: Handle<Task>) {
        to_r(&task.0.cancel())
    }
}
