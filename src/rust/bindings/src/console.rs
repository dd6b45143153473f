//! The functions that read Markdown, and prepare text for R's console or for a page.

use hal_core::console::{self, Look, Markdown};
use hal_core::markdown;

use crate::{Handle, convert::to_r, handle};

bindings! {
    mod console;

    fn markdown_new(look: Look) {
        handle(Markdown::new(look))
    }

    fn markdown_push(markdown: Handle<Markdown>, text: String, last: bool) {
        to_r(&markdown.0.push(&text, last))
    }

    fn markdown_blocks(text: String) {
        to_r(&markdown::fenced_blocks(&text))
    }

    fn markdown_for_page(text: String) {
        to_r(&markdown::safe_for_page(&text))
    }

    fn text_visible(text: String) {
        to_r(&console::visible(&text))
    }
}
