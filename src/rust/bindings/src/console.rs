//! The functions that prepare text for R's console.

use extendr_api::prelude::{Robj, extendr, extendr_module};
use hal_core::console;

use crate::{
    convert::{from_r, to_r},
    handle, respond, with,
};

#[extendr]
fn markdown_new(look: Robj) -> Robj {
    respond(|| handle(console::Markdown::new(from_r(&look)?)))
}

#[extendr]
fn markdown_push(markdown: Robj, text: Robj, last: Robj) -> Robj {
    with(markdown, |markdown: &mut console::Markdown| {
        to_r(&markdown.push(&from_r::<String>(&text)?, from_r(&last)?))
    })
}

#[extendr]
fn text_visible(text: Robj) -> Robj {
    respond(|| to_r(&console::visible(&from_r::<String>(&text)?)))
}

extendr_module! {
    mod console;
    fn markdown_new;
    fn markdown_push;
    fn text_visible;
}
