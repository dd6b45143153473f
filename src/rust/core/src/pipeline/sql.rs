//! Tells a single query from other SQL, without knowing the dialect.

/// Whether `sql` is one statement that starts with SELECT or WITH.
pub fn is_one_query(sql: &str) -> bool {
    let sql = sql
        .trim_start_matches('\u{feff}')
        .trim_end_matches(|char: char| char == ';' || char.is_whitespace());
    let (mut code, mut rest) = (String::new(), sql);
    // When the text holds one of these, dialects disagree on where a string or comment ends.
    let mut unsure = sql.contains('\\') || sql.replace("\r\n", "").contains('\r');
    while let Some(first) = rest.chars().next() {
        let skipped = [("--", "\n"), ("/*", "*/"), ("'", "'"), ("\"", "\"")]
            .into_iter()
            .find_map(|(open, close)| Some((rest.strip_prefix(open)?, close)));
        if let Some((inside, close)) = skipped {
            let (inside, after) = inside.split_once(close).unwrap_or((inside, ""));
            unsure |= close == "*/" && inside.contains("/*");
            code.push(' ');
            rest = after;
        } else {
            rest = &rest[first.len_utf8()..];
            let numbered = rest.starts_with(|next: char| next.is_ascii_digit());
            unsure |= "[`#".contains(first) || (first == '$' && !numbered);
            code.push(first);
        }
    }
    let code = code.trim_end().trim_end_matches(';');
    let start = code.trim_start_matches(|char: char| char == '(' || char.is_whitespace());
    let keyword = start.split(|char: char| !char.is_alphanumeric()).next().unwrap_or_default();
    ["select", "with"].iter().any(|wanted| keyword.eq_ignore_ascii_case(wanted))
        && !(if unsure { sql } else { code }).contains(';')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_select_or_with_is_a_query() {
        for sql in [
            "select 1",
            "-- it's a note; really\r\n/* x */ (SELECT 1) ;\n",
            "WITH a AS (SELECT 'x;y' AS \"b;\", $1) SELECT * FROM a; -- done",
            "SELECT [a], `b` FROM t;",
        ] {
            assert!(is_one_query(sql), "{sql}");
        }
    }

    #[test]
    fn a_second_statement_is_seen_in_any_dialect() {
        for sql in [
            "",
            "DELETE FROM t",
            "selection",
            "SELECT 1; DROP TABLE t",
            "SELECT $$'$$; COMMIT; SELECT '",
            "SELECT E'\\''; COMMIT; --'",
            "SELECT 1 /* /* */ ' */; COMMIT; --'",
            "SELECT 1 --\r; COMMIT",
        ] {
            assert!(!is_one_query(sql), "{sql}");
        }
    }
}
