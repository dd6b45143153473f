//! Finds the `{{path}}`s in a string.

use super::lexer::{is_name, is_name_char};

#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Hole { path: &'a str, written: &'a str },
}

/// Braces around anything but a path are text.
pub(super) fn split(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut done, mut from) = (Vec::new(), 0, 0);
    while let Some(start) = text[from..].find("{{").map(|found| from + found) {
        from = start + 1;
        let inside = text[start + 2..].trim_start_matches(' ');
        let after = inside.trim_start_matches(|char| is_name_char(char) || char == '.');
        let path = &inside[..inside.len() - after.len()];
        let Some(rest) = after.trim_start_matches(' ').strip_prefix("}}") else { continue };
        let mut segments = path.split('.');
        if !segments.next().is_some_and(is_name) || segments.any(str::is_empty) {
            continue;
        }
        from = text.len() - rest.len();
        pieces.extend((done < start).then(|| Piece::Text(&text[done..start])));
        pieces.push(Piece::Hole { path, written: &text[start..from] });
        done = from;
    }
    pieces.extend((done < text.len()).then(|| Piece::Text(&text[done..])));
    pieces
}
