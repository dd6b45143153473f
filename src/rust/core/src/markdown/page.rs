//! Makes a model's Markdown safe to put into a page that pandoc or Quarto will render.
//!
//! pandoc's Markdown is not CommonMark, so what is code to our parser could be HTML to pandoc. The
//! text is therefore not passed on with the dangerous parts taken out. It is parsed and written
//! again, in a plain form that both read alike, and all else that pandoc might act on is escaped.

use std::ops::Range;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use pulldown_cmark::{CodeBlockKind::Fenced, Event, Tag};

use super::{HIDDEN_ANGLE, parse};

/// Each level is copied into the one around it, so the work grows with the depth.
const MAX_DEPTH: usize = 32;
/// The characters that could end a link's address early, or start something else in it.
const NOT_IN_URL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'(').add(b')').add(b'\\').add(b'`').add(b'|').add(b'{').add(b'$');

/// Keeps headings, emphasis, lists, quotes, tables, formulas, code and links to the web. HTML,
/// images, other links, attributes, divs, metadata and TeX commands become plain text.
///
/// Quarto's shortcodes act even in code, so the caller must have broken them up already.
pub fn safe_for_page(text: &str) -> String {
    // Until the end, "\r" stands for a line break within a paragraph, which needs no indentation.
    let mut page = String::new();
    // The elements that have started and not ended, each with where its content starts in `page`.
    let mut open: Vec<(Tag, usize)> = Vec::new();
    let has_backslash = text.contains('\\');
    for (event, range) in parse(text) {
        let in_code = matches!(open.last(), Some((Tag::CodeBlock(_), _)));
        match event {
            _ if open.len() > MAX_DEPTH => return code_block(text, "").trim_end().into(),
            Event::Start(tag) => {
                // A list item's text has no paragraph to end it if the list has no empty lines.
                page += match tag {
                    Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. } => "",
                    Tag::Item | Tag::TableHead | Tag::TableRow | Tag::TableCell => "",
                    _ if page.ends_with("\n\n") => "",
                    _ if page.ends_with('\n') => "\n",
                    Tag::List(_) => "\n",
                    _ => "\n\n",
                };
                open.push((tag, page.len()));
            }
            Event::End(_) => {
                let Some((tag, start)) = open.pop() else { continue };
                let content = page.split_off(start);
                match element(&tag, &content, &text[range.clone()], &page) {
                    Some(written) => page += &written,
                    None => escape(text, has_backslash, range, &mut page),
                }
            }
            Event::Text(code) if in_code => page += &code,
            Event::Code(code) if !code.trim().is_empty() => {
                let (ticks, space) = (ticks(&code, 1), if code.contains('`') { " " } else { "" });
                page += &format!("{ticks}{space}{code}{space}{ticks}");
            }
            // pandoc sees no formula before a digit, and may take one with `@` for an address.
            Event::InlineMath(math) | Event::DisplayMath(math)
                if !math.contains(['`', '$', '@'])
                    && !math.trim_end().is_empty()
                    && !math.trim_end().ends_with('\\')
                    && !text[range.end..].starts_with(char::is_numeric) =>
            {
                let mark = if text[range.clone()].ends_with("$$") { "$$" } else { "$" };
                page += &format!("{mark}{}{mark}", math.trim().replace('\n', " "));
            }
            Event::SoftBreak => page += "\r",
            Event::HardBreak => page += "  \r",
            // Three dashes could open a block of metadata.
            Event::Rule => page += "\n\n***\n\n",
            _ => escape(text, has_backslash, range, &mut page),
        }
    }
    page.trim_ascii().replace('\r', "\n").replace(HIDDEN_ANGLE, "<")
}

/// Puts an element's marks around its safe `content`. Returns `None` if the element is not allowed.
fn element(tag: &Tag, content: &str, source: &str, page: &str) -> Option<String> {
    let trimmed = content.trim_ascii();
    Some(match tag {
        Tag::Paragraph => format!("{trimmed}\n\n"),
        Tag::List(_) => content.into(),
        Tag::Heading { level, .. } => {
            format!("{} {}\n\n", "#".repeat(*level as usize), trimmed.replace('\r', " "))
        }
        Tag::BlockQuote(_) => format!("> {}\n\n", trimmed.replace('\n', "\n> ")),
        Tag::CodeBlock(Fenced(info)) => code_block(content, info),
        Tag::CodeBlock(_) => code_block(content, ""),
        Tag::Item => {
            let number = leading(source.trim_start(), |char| char.is_ascii_digit());
            let mark = if number.is_empty() { "- ".into() } else { format!("{number}. ") };
            // pandoc loses track of the indentation of a fence that is in an item's first lines.
            let needs_text = ["```", ">"].iter().any(|start| trimmed.starts_with(start));
            let filler = if needs_text || trimmed.is_empty() { "&nbsp;\n\n" } else { "" };
            let end = if content.ends_with("\n\n") { "\n\n" } else { "\n" };
            let indent = format!("\n{}", " ".repeat(mark.len()));
            format!("{mark}{filler}{trimmed}").replace('\n', &indent) + end
        }
        Tag::Table(columns) => {
            // These are in the order of pulldown-cmark's `Alignment`.
            let rules = columns.iter().map(|side| ["---|", ":--|", ":-:|", "--:|"][*side as usize]);
            content.replacen('\n', &format!("\n|{}\n", String::from_iter(rules)), 1) + "\n"
        }
        Tag::TableHead | Tag::TableRow => format!("{content}|\n"),
        Tag::TableCell => format!("| {content} "),
        Tag::Emphasis => format!("*{content}*"),
        Tag::Strong => format!("**{content}**"),
        Tag::Link { dest_url: url, .. } if is_web(url) && !content.contains(']') => {
            // Straight after one of these, the link would be an image or a reference's label.
            let space = if page.ends_with(['!', ']']) { " " } else { "" };
            format!("{space}[{content}]({})", utf8_percent_encode(url, NOT_IN_URL))
        }
        _ => return None,
    })
}

/// A fenced block that keeps only the name of its language, since pandoc acts on other `info`.
fn code_block(code: &str, info: &str) -> String {
    let name = |char: char| char.is_ascii_alphanumeric() || "+-".contains(char);
    let (language, fence) = (leading(info.trim_start_matches('{'), name), ticks(code, 3));
    format!("{fence}{language}\n{}\n{fence}\n\n", code.strip_suffix('\n').unwrap_or(code))
}

/// A run of backticks that is longer than any in `code`.
fn ticks(code: &str, at_least: usize) -> String {
    "`".repeat(code.split(|char| char != '`').map(|run| run.len() + 1).fold(at_least, usize::max))
}

/// Writes a part of `text` so that pandoc reads it as plain text. A character that is common in
/// prose is left as it is where it can have no meaning.
fn escape(text: &str, has_backslash: bool, range: Range<usize>, page: &mut String) {
    for (at, char) in text[range.clone()].char_indices() {
        let after = &text[range.start + at + char.len_utf8()..];
        let before = page.chars().next_back().unwrap_or('\n');
        let has_meaning = match char {
            '"' | '\'' | '&' | '!' => false,
            _ if "\n\r".contains(before) => char.is_ascii_punctuation(),
            // Between two `^` or `~`, pandoc takes the escapes off and reads the text again.
            '\\' | '`' | '*' | '$' | '|' | '^' | '~' => true,
            '_' => !before.is_alphanumeric() && before != '/',
            '@' => !" [".contains(before),
            '<' => !after.starts_with([' ', '-', '=']),
            '{' => !after.starts_with(" <") && !after.starts_with("{ <"),
            // A bracket that is left open could be closed from within a later block of code.
            '[' => before == '!' || !after.trim_start_matches(is_plain).starts_with(']'),
            '(' => before == ']',
            // After the caption `Table:`, pandoc may read a block of code as a table.
            ':' if page.ends_with("able") => true,
            // R Markdown makes a link of any `scheme:word`, and takes backslashes into it.
            ':' if page.ends_with("http") || page.ends_with("https") => {
                plain_word(after).is_empty()
            }
            ':' => before == ']' || before.is_alphanumeric() && !ends_word(after),
            '.' | ')' => ends_word(after) && ends_in_list_number(page),
            _ => false,
        };
        match char {
            // To R Markdown, `\(` and `\[` open a formula, which a later backslash could close.
            '(' | '[' if has_meaning && has_backslash => *page += &format!("&#{};", char as u8),
            _ if has_meaning => page.extend(['\\', char]),
            _ => page.push(if char.is_control() { ' ' } else { char }),
        }
    }
}

/// Whether the last line is only what pandoc may take for a list's number, such as `2`, `b` or `iv`.
fn ends_in_list_number(page: &str) -> bool {
    let word = page.rsplit(|char: char| !char.is_ascii_alphanumeric()).next().unwrap_or_default();
    let is_number =
        word.len() == 1 || word.chars().all(|char| "0123456789ivxlcdmIVXLCDM".contains(char));
    is_number && page[..page.len() - word.len()].chars().next_back().is_none_or(char::is_control)
}

/// Whether `url` leads to the web or to a place in the page.
fn is_web(url: &str) -> bool {
    ["http://", "https://", "#"].iter().any(|start| url.starts_with(start))
}

/// The first word of `text`, or nothing if a character in it may need escaping.
fn plain_word(text: &str) -> &str {
    let word = leading(text, |char| !" @".contains(char) && (is_plain(char) || char == ')'));
    if ends_word(&text[word.len()..]) { word } else { "" }
}

/// Whether a word ends where the text `after` it starts.
fn ends_word(after: &str) -> bool {
    after.is_empty() || after.starts_with([' ', '\t', '\n'])
}

fn is_plain(char: char) -> bool {
    char.is_alphanumeric() || " /.,;-+_?=&%#@".contains(char)
}

fn leading(text: &str, keep: impl Fn(char) -> bool) -> &str {
    text.split(|char| !keep(char)).next().unwrap_or_default()
}
