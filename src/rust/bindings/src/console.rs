//! The functions that read Markdown, and prepare text for R's console or for a page.

use extendr_api::prelude::{Robj, extendr, extendr_module};
use hal_core::{console, markdown};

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
fn markdown_blocks(text: Robj) -> Robj {
    respond(|| to_r(&markdown::fenced_blocks(&from_r::<String>(&text)?)))
}

#[extendr]
fn markdown_for_page(text: Robj) -> Robj {
    respond(|| to_r(&markdown::safe_for_page(&from_r::<String>(&text)?)))
}

#[extendr]
fn text_visible(text: Robj) -> Robj {
    respond(|| to_r(&console::visible(&from_r::<String>(&text)?)))
}

extendr_module! {
    mod console;
    fn markdown_new;
    fn markdown_push;
    fn markdown_blocks;
    fn markdown_for_page;
    fn text_visible;
}
