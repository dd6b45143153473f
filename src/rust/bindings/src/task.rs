//! The functions that start work in the background, and wait for it.

use std::time::Duration;

use extendr_api::prelude::{Robj, extendr, extendr_module, list};
use hal_core::{Done, Message, Task, fetch};

use crate::{
    convert::{from_r, to_r},
    handle, respond, with,
};

#[extendr]
fn fetch_start(url: Robj, headers: Robj, key: Robj, seconds: Robj) -> Robj {
    respond(|| {
        handle(fetch::json(
            &from_r::<String>(&url)?,
            &from_r(&headers)?,
            from_r::<Option<String>>(&key)?.as_deref(),
            from_r(&seconds)?,
        )?)
    })
}

#[extendr]
fn request_start(request: Robj, body: Robj) -> Robj {
    respond(|| handle(fetch::request(from_r(&request)?, body.as_raw_slice().map(Into::into))?))
}

#[extendr]
fn task_next(task: Robj, milliseconds: Robj) -> Robj {
    with(task, |task: &mut Task| {
        Ok(match task.wait(Duration::from_millis(from_r(&milliseconds)?))? {
            None => ().into(),
            Some(Message::Progress(text)) => list!(progress = to_r(&text)?).into(),
            Some(Message::Done(Done { value, bytes })) => {
                list!(value = to_r(&value)?, bytes = Robj::from(bytes)).into()
            }
        })
    })
}

#[extendr]
fn task_cancel(task: Robj) -> Robj {
    with(task, |task: &mut Task| {
        task.cancel();
        to_r(&())
    })
}

extendr_module! {
    mod task;
    fn fetch_start;
    fn request_start;
    fn task_next;
    fn task_cancel;
}
