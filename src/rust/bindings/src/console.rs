//! The functions that read Markdown, and prepare text for R's console or for a page.

use hal_core::console::{self, Call, Look, Markdown, Outcome};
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

    fn look_call(look: Look, call: Call) {
        to_r(&serde_json::json!({ "text": look.call(&call), "is_whole": call.is_whole() }))
    }

    fn look_result(look: Look, outcome: Outcome) {
        to_r(&look.result(&outcome))
    }

    fn look_progress(look: Look, text: String) {
        to_r(&String::from_iter(text.lines().map(|line| look.progress(line))))
    }

    /// Draws over the last clock, or with no `seconds` rubs it out.
    fn look_clock(look: Look, seconds: Option<f64>) {
        let clock = look.clock(seconds.unwrap_or(99_999.0), "");
        to_r(&if seconds.is_some() { format!("\r{clock}") } else { Look::rub_out(&clock) })
    }

    /// The lines that have been typed or pasted and not yet read, or `NULL` if there is no terminal.
    fn input_waiting() {
        to_r(&hal_core::take_waiting_input())
    }

    fn look_notice(look: Look, text: String, style: String) {
        to_r(&look.notice(&text, &style))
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
