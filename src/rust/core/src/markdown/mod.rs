//! Reads Markdown, as CommonMark defines it: where its fenced code is, and what of it may go into a
//! page. No other module uses the parser, pulldown-cmark.

mod page;
mod tokens;

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind::Fenced, Event, Options, Parser, Tag};

pub use page::safe_for_page;
pub(crate) use tokens::tokens;

/// The parser is given this in place of `<`. It has the same length, so offsets stay true.
const HIDDEN_ANGLE: &str = "\u{1}";

/// A block of code between fences.
#[derive(Default, serde::Serialize)]
pub struct Block {
    /// What follows the opening fence, such as `r` or `{r, echo = FALSE}`.
    pub info: String,
    /// The backticks or tildes that open the block.
    pub fence: String,
    /// The code, without the indentation or `>` of a list or quote that it is in.
    pub code: String,
    /// The lines that the block takes up, with its fences. The text's first line is 1.
    pub first_line: usize,
    pub last_line: usize,
    /// A block with no closing fence runs to the end of the text, or of its list item or quote.
    pub closed: bool,
}

/// The fenced blocks of `text`, in order.
pub fn fenced_blocks(text: &str) -> Vec<Block> {
    let breaks: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let line_at = |offset| breaks.partition_point(|at| *at < offset) + 1;
    let (mut blocks, mut events) = (Vec::new(), parse(text).into_iter());
    while let Some((event, range)) = events.next() {
        let Event::Start(Tag::CodeBlock(Fenced(info))) = event else { continue };
        let mut code = String::new();
        while let Some((Event::Text(piece), at)) = events.next() {
            // What is left of a tab, once indentation is taken off, is spaces that have no source.
            code += if at.is_empty() { &piece } else { &text[at] };
        }
        let (first_line, last_line) = (line_at(range.start), line_at(range.end - 1));
        let mark = char::from(text.as_bytes()[range.start]);
        let closed =
            last_line - first_line > code.lines().count() && text[..range.end].ends_with(mark);
        let fence = text[range].chars().take_while(|char| *char == mark).collect();
        let info = info.replace(HIDDEN_ANGLE, "<");
        blocks.push(Block { info, fence, code, first_line, last_line, closed });
    }
    blocks
}

/// The parser's events, each with its place in `text`.
///
/// HTML is read as plain text, since CommonMark would see no Markdown in the lines after a tag such
/// as `<answer>`. The parser has no option for that, so each `<` is hidden from it, unless it opens
/// a link such as `<https://example.org>`.
fn parse(text: &str) -> Vec<(Event<'static>, Range<usize>)> {
    let text = text.replace('<', HIDDEN_ANGLE);
    let text = text.replace("\u{1}http:", "<http:").replace("\u{1}https:", "<https:");
    let parser = Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_MATH);
    parser.into_offset_iter().map(|(event, range)| (event.into_static(), range)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(text: &str) -> Vec<String> {
        fenced_blocks(text).into_iter().map(|block| block.code).collect()
    }

    #[test]
    fn a_block_has_its_info_its_fence_and_its_lines() {
        let blocks = fenced_blocks("é\r\n~~~~ {r, eval = a < b}\r\nx <- 1\r\n~~~\r\n~~~~\r\nDone");
        let [block] = &blocks[..] else { panic!("there is one block") };
        assert_eq!((&*block.info, &*block.fence), ("{r, eval = a < b}", "~~~~"));
        assert_eq!((&*block.code, block.first_line, block.last_line), ("x <- 1\n~~~\n", 2, 5));
    }

    #[test]
    fn only_its_own_fence_closes_a_block() {
        for text in ["```\n```", "```\n\n```\n", "- ```\n  a\n  ```", "> ```\n>\n> ````"] {
            assert!(fenced_blocks(text)[0].closed, "{text}");
        }
        for text in
            ["```", "```\n", "```\n\n", "````\n```", "```\n``` r", "> ```\n> a\nb", "> ```\n>"]
        {
            assert!(!fenced_blocks(text)[0].closed, "{text}");
        }
    }

    #[test]
    fn blocks_are_found_in_lists_and_quotes_and_after_tags() {
        assert_eq!(codes("1. ```r\n   a\n     b\n   ```\n> ```\n> c\n> ```"), ["a\n  b\n", "c\n"]);
        assert_eq!(codes("<answer>\n```\n<b>\u{1}\n```\n</answer>"), ["<b>\u{1}\n"]);
        assert_eq!(codes("  ```\n\ta\n  ```"), ["  a\n"]);
    }

    #[test]
    fn a_code_span_and_indented_code_are_not_fenced_blocks() {
        assert!(codes("```a``` b\n\n    ```\n    c\n    ```").is_empty());
    }
}
