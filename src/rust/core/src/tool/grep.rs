//! `grep`: the lines that match a regular expression, by file, in the order of the files' names.

use std::{
    collections::BTreeMap,
    fmt::Write,
    io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::DirEntry;
use serde::Deserialize;

use super::{
    Failure, Output, Plan,
    call::Call,
    output::{self, BUDGET},
    walk::{Stoppable, Walk, is_code},
};
use crate::{
    files::{Reader, with_reader},
    govern::egress::{Egress, Scanner},
    platform::{blocking, lock},
    settings::ShareData,
};

const MAX_LINE: usize = 400;
const MAX_CONTEXT: usize = 50;
/// The longest line that is searched.
const MAX_HEAP: usize = 32 << 20;

#[derive(Deserialize)]
struct Args {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    context: usize,
}

pub(super) async fn plan(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let (tools, args) = (call.tools, call.arguments::<Args>()?);
    let walk = Walk::new(tools, args.path.as_deref(), args.glob.as_deref())?;
    let matcher = matcher(&args.pattern, args.ignore_case)?;
    let title = args
        .path
        .iter()
        .chain(&args.glob)
        .fold(args.pattern.clone(), |title, place| format!("{title} in {place}"));
    let claim = walk.start.read_claim(&tools.workspace);
    let (egress, code_only) =
        (tools.egress.clone(), tools.settings.share_data == ShareData::Schema);
    let run = blocking(move || {
        let text =
            with_reader(|reader| search(reader, &walk, &matcher, &args, &egress, code_only))?;
        let outline = code_only.then(|| text.clone());
        Ok(Output { text, outline, ..Output::default() })
    });
    Ok(Plan::reading(title, claim, run))
}

pub(super) fn matcher(pattern: &str, ignore_case: bool) -> Result<RegexMatcher, String> {
    let mut builder = RegexMatcherBuilder::new();
    builder
        .case_insensitive(ignore_case)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .size_limit(10 << 20);
    builder.build(pattern).map_err(|error| format!("Bad pattern: {error}"))
}

/// A searcher that gives this many lines around each match.
pub(super) fn searcher(around: usize) -> Searcher {
    SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_HEAP))
        .before_context(around)
        .after_context(around)
        .build()
}

/// The first files that matched, as many as can be shown.
#[derive(Default)]
struct Found {
    files: BTreeMap<String, (PathBuf, String)>,
    bytes: usize,
    count: usize,
}

impl Found {
    fn add(&mut self, name: String, path: PathBuf, lines: String) {
        self.count += 1;
        self.bytes += name.len() + lines.len();
        self.files.insert(name, (path, lines));
        while let Some(last) = self.files.last_entry() {
            let size = last.key().len() + last.get().1.len();
            if self.bytes - size <= BUDGET {
                break;
            }
            self.bytes -= size;
            last.remove();
        }
    }
}

fn search(
    reader: &Reader,
    walk: &Walk,
    matcher: &RegexMatcher,
    args: &Args,
    egress: &Egress,
    code_only: bool,
) -> Result<String, String> {
    let (found, scanner) = (Mutex::new(Found::default()), egress.scanner());
    walk.run(|| {
        let (mut searcher, matcher, found, scanner) =
            (searcher(args.context.min(MAX_CONTEXT)), matcher.clone(), &found, &scanner);
        move |entry: &DirEntry| {
            let path = entry.path();
            if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                return walk.skip(path, "a link or special file");
            }
            if code_only && !is_code(path) {
                return walk.skip(path, "the user shares only code");
            }
            let mut sink = Lines { scanner, matcher: &matcher, text: String::new(), binary: false };
            match reader.open(path).and_then(|file| {
                searcher.search_reader(&matcher, Stoppable(file, &walk.cancel), &mut sink)
            }) {
                Err(error) => walk.skip(path, &error.to_string()),
                Ok(()) if sink.binary => walk.skip(path, "binary"),
                Ok(()) if sink.text.is_empty() => {}
                Ok(()) => lock(found).add(walk.show(path), path.into(), sink.text),
            }
        }
    })?;

    let found = lock(&found);
    let mut text = String::new();
    for (name, (path, lines)) in &found.files {
        egress.learn_file(path);
        let rows = as_table(&scanner, reader, path, lines);
        let _ = write!(text, "{name}\n{}", rows.as_ref().unwrap_or(lines));
    }
    if text.len() > BUDGET {
        let head = scanner.head(&text, BUDGET);
        let whole = head.rsplit_once('\n').map_or(head, |(whole, _)| whole);
        text = format!("{whole}\n[Output cut; {} files match. Narrow the search.]", found.count);
    } else if text.is_empty() {
        text = "No line matches.".into();
    }
    if !args.pattern.is_ascii() {
        text = format!(
            "{}\n[Files in encodings other than UTF-8, such as Latin-1, can't match this pattern.]",
            text.trim_end()
        );
    }
    Ok(format!("{}{}", text.trim_end_matches('\n'), walk.skip_note()))
}

/// The rows that were found in a file that holds a table, under its header and numbered as `view`
/// numbers them. In that form the scanner can tell their columns.
fn as_table(scanner: &Scanner, reader: &Reader, path: &Path, lines: &str) -> Option<String> {
    let rows = lines.lines().filter_map(|line| line.split_once([':', '-']));
    let rows = rows.filter(|(number, _)| *number != "1");
    let rows: String = rows.map(|(number, row)| format!("{number}\t{row}\n")).collect();
    let header = (!rows.is_empty()).then(|| output::table_header(scanner, reader, path))??;
    Some(format!("1\t{header}\n{rows}"))
}

struct Lines<'a> {
    scanner: &'a Scanner,
    matcher: &'a RegexMatcher,
    text: String,
    binary: bool,
}

impl Lines<'_> {
    fn push(&mut self, number: Option<u64>, mark: char, line: &str) -> io::Result<bool> {
        let _ = writeln!(self.text, "{}{mark}{line}", number.unwrap_or(0));
        Ok(self.text.len() <= BUDGET)
    }
}

impl Sink for Lines<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let bytes = found.bytes();
        let mut line = output::line(self.scanner, bytes, MAX_LINE);
        if bytes.len() > MAX_LINE
            && let Ok(Some(at)) = self.matcher.find(bytes)
            && at.end() > MAX_LINE
        {
            let _ = write!(line, " [the match is at byte {}]", at.start() + 1);
        }
        self.push(found.line_number(), ':', &line)
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        self.push(near.line_number(), '-', &output::line(self.scanner, near.bytes(), MAX_LINE))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}
