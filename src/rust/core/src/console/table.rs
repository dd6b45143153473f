//! Lines up the columns of a Markdown table.

use super::{
    block::fold,
    inline::Inline,
    look::{Look, Style, unstyled, width_of},
};

const GAP: &str = "  ";
/// A table that is too wide has its widest columns narrowed, down to this.
const MIN_COLUMN: usize = 8;

/// The table as it is shown, or `None` if these lines are not one.
pub(super) fn aligned(look: &Look, lines: &str) -> Option<String> {
    let mut rows = Vec::from_iter(lines.lines().map(cells));
    let is_rule =
        |cell: &String| cell.contains('-') && cell.chars().all(|char| ":-".contains(char));
    rows.get(1).filter(|rule| rule.iter().all(is_rule))?;
    let rule = rows.remove(1);
    let count = rows.iter().map(Vec::len).max()?;
    for row in &mut rows {
        row.resize(count, String::new());
        row.iter_mut().for_each(|cell| *cell = Inline::whole(look, cell));
    }
    let column = |at: usize| rows.iter().map(move |row| &row[at]);
    let mut widths = Vec::from_iter(
        (0..count).map(|at| column(at).map(|cell| width_of(cell)).fold(1, usize::max)),
    );
    if let Some(room) = look.width.map(|width| width.saturating_sub(GAP.len() * (count - 1))) {
        let fits = |most: &usize| widths.iter().map(|width| width.min(most)).sum::<usize>() <= room;
        let most = (MIN_COLUMN..=room).rev().find(fits).unwrap_or(MIN_COLUMN);
        widths.iter_mut().for_each(|width| *width = most.min(*width));
    }
    let is_right = Vec::from_iter((0..count).map(|at| match rule.get(at) {
        Some(marks) if marks.contains(':') => !marks.starts_with(':'),
        _ => column(at).skip(1).all(|cell| is_number(&unstyled(cell))),
    }));

    let mut out = String::new();
    for (number, row) in rows.iter().enumerate() {
        // A cell that is broken loses its styles, which would run on into its neighbours.
        let pieces = Vec::from_iter(row.iter().zip(&widths).map(|(cell, width)| {
            if width_of(cell) <= *width {
                return vec![cell.clone()];
            }
            fold(&unstyled(cell), Some(*width))
                .iter()
                .map(|piece| piece.trim_end().into())
                .collect()
        }));
        for depth in 0..pieces.iter().map(Vec::len).max()? {
            let padded = (0..count).map(|at| {
                let text = pieces[at].get(depth).map_or("", String::as_str);
                let space = " ".repeat(widths[at].saturating_sub(width_of(text)));
                let text = look.paint(if number == 0 { Style::Bold } else { Style::Plain }, text);
                if is_right[at] { space + &text } else { text + &space }
            });
            out += Vec::from_iter(padded).join(GAP).trim_end();
            out.push('\n');
        }
        if number == 0 {
            let dashes =
                Vec::from_iter(widths.iter().map(|width| look.mark("─", "-").repeat(*width)));
            out += &(look.paint(Style::Grey, &dashes.join(GAP)) + "\n");
        }
    }
    Some(out)
}

fn cells(line: &str) -> Vec<String> {
    // The text has no control characters, so one can stand in for an escaped bar.
    let line = line.trim().replace("\\|", "\0");
    let line = line.strip_prefix('|').unwrap_or(&line);
    let line = line.strip_suffix('|').unwrap_or(line);
    line.split('|').map(|cell| cell.trim().replace('\0', "|")).collect()
}

/// As in `-1,234.5`, `< 0.001`, `12%` and `$3`. A gap in a column of numbers counts too.
fn is_number(cell: &str) -> bool {
    cell == "NA" || !cell.trim_matches('*').chars().any(|char| char.is_alphabetic() && char != 'e')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_set_left_and_numbers_right() {
        let table = "| cyl | name | mpg |\n|:--|---|---|\n| 4 | 日本 a\\|b | 26.7 |\n| 12 | b |\n";
        let lines = ["cyl  name       mpg", "---  --------  ----", "4    日本 a|b  26.7", "12   b"];
        assert_eq!(aligned(&Look::default(), table), Some(lines.join("\n") + "\n"));
        assert_eq!(aligned(&Look::default(), "| a |\n| b |\n"), None);
    }

    #[test]
    fn the_widest_column_is_broken_to_fit() {
        let look = Look { width: Some(14), ..Look::default() };
        let shown = aligned(&look, "|a|b|\n|-|-|\n|x|one two three four|\n");
        assert_eq!(shown.unwrap(), "a  b\n-  -----------\nx  one two\n   three four\n");
    }
}
