//! `view`: a part of a text file, an image, or a folder's entries. It reads no more than it has to.

use std::{
    fmt::Write,
    fs,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use serde::Deserialize;

use super::{
    Failure, Output, Plan,
    call::Call,
    located::Located,
    output::{self, BUDGET},
    walk::{Stoppable, is_code},
};
use crate::{
    files::with_reader,
    govern::{egress::Scanner, workspace::Workspace},
    image::Image,
    platform::blocking,
};

const MAX_LINE: usize = 2000;
const READ_AHEAD: usize = 64 << 10;
const MAX_IMAGE_FILE_BYTES: u64 = 50 << 20;

#[derive(Deserialize)]
struct Args {
    path: String,
    offset: Option<u64>,
    limit: Option<u64>,
}

pub(super) async fn plan(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let (tools, args) = (call.tools, call.arguments::<Args>()?);
    let file = Located::new(tools, &args.path)?;
    let (title, claim) = (args.path.clone(), file.read_claim(&tools.workspace));
    let (workspace, egress, cancel) =
        (tools.workspace.clone(), tools.egress.clone(), tools.cancel.clone());
    let sends_images = tools.settings.plot_vision == Some(true);
    let run = blocking(move || {
        let failed = |error| format!("Can't read {}: {error}.", file.given);
        let meta = fs::metadata(&file.real).map_err(failed)?;
        if meta.is_dir() {
            return Ok(Output::without_data(list(&workspace, &file.real).map_err(failed)?));
        }
        if !meta.is_file() {
            return Err(format!("{} is not a regular file.", file.given).into());
        }
        if let Some(bytes) = read_if_image(&file.real).map_err(failed)? {
            if !sends_images {
                return Err(
                    format!("{} is an image, and the user sends you none.", file.given).into()
                );
            }
            let image = Image::new(bytes).map_err(|error| failed(io::Error::other(error)))?;
            let text = format!("[The image {}.]", file.given);
            return Ok(Output { text, images: vec![image], ..Output::default() });
        }
        egress.learn_file(&file.real);
        let first = args.offset.unwrap_or(1).max(1);
        let (scanner, limit) = (egress.scanner(), args.limit.unwrap_or(u64::MAX));
        let text = with_reader(|reader| {
            let header = (first > 1).then(|| output::table_header(&scanner, reader, &file.real));
            let header = header.flatten().map_or(String::new(), |header| format!("1\t{header}\n"));
            read(&scanner, Stoppable(reader.open_text(&file.real)?, &cancel), first, limit)
                .map(|text| header + &text)
        });
        let text = text.map_err(failed)?;
        if is_code(&file.real) {
            return Ok(Output::without_data(text));
        }
        let outline = format!(
            "The file has {} bytes. The user shares only code, names, types and sizes.",
            meta.len()
        );
        Ok(Output { text, outline: Some(outline), ..Output::default() })
    });
    Ok(Plan::reading(title, claim, run))
}

fn read_if_image(path: &Path) -> io::Result<Option<Vec<u8>>> {
    with_reader(|reader| {
        let (mut file, mut bytes) = (reader.open(path)?, Vec::new());
        (&mut file).take(12).read_to_end(&mut bytes)?;
        if !Image::is_one(&bytes) {
            return Ok(None);
        } else if file.metadata()?.len() > MAX_IMAGE_FILE_BYTES {
            return Err(io::Error::other("it is an image of over 50 MiB"));
        }
        file.read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    })
}

fn list(workspace: &Workspace, dir: &Path) -> io::Result<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(dir)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        let is_dir = path.is_dir();
        if !workspace.is_private(&path, is_dir) {
            names.push(format!("{}{}", name.to_string_lossy(), if is_dir { "/" } else { "" }));
        }
    }
    names.sort();
    Ok(if names.is_empty() { "The folder is empty.".into() } else { names.join("\n") })
}

fn read(scanner: &Scanner, file: impl Read, first: u64, limit: u64) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(READ_AHEAD, file);
    let (mut text, mut bytes) = (String::new(), Vec::new());
    let mut number = 0;
    while number + 1 < first && reader.skip_until(b'\n')? > 0 {
        number += 1;
    }
    let (mut not_utf8, mut bare_returns) = (false, false);
    while !reader.fill_buf()?.is_empty() {
        bytes.clear();
        (&mut reader).take(READ_AHEAD as u64).read_until(b'\n', &mut bytes)?;
        if bytes.contains(&0) {
            return Err(io::Error::other(
                "it is binary, or UTF-16 with no byte order mark; read it with R",
            ));
        }
        let line = output::line(scanner, &bytes, MAX_LINE);
        if number + 1 - first >= limit || text.len() + line.len() > BUDGET {
            let _ = writeln!(text, "[More follows: use offset {}.]", number + 1);
            break;
        }
        number += 1;
        not_utf8 |= str::from_utf8(&bytes).is_err_and(|error| error.error_len().is_some());
        bare_returns |= line.contains('\r');
        let _ = writeln!(text, "{number}\t{line}");
        if bytes.last() != Some(&b'\n') {
            reader.skip_until(b'\n')?;
        }
    }
    if text.is_empty() {
        text = if number == 0 {
            "The file is empty.".into()
        } else {
            format!("The file has only {number} lines.")
        };
    }
    if bare_returns {
        text.push_str("[Some lines end in a bare carriage return, which does not count as a new line here.]\n");
    }
    if not_utf8 {
        text.push_str("[The file is not UTF-8; it may be Latin-1. Bytes that are not valid show as \u{fffd}.]");
    }
    Ok(text.trim_end_matches('\n').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(bytes: &[u8], first: u64, limit: u64) -> io::Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        with_reader(|reader| {
            read(&Scanner::default(), reader.open_text(file.path())?, first, limit)
        })
    }

    #[test]
    fn line_endings_and_byte_order_marks_make_no_difference() {
        let utf16: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["é\nb\n".as_bytes(), "\u{feff}é\r\nb\r\n".as_bytes(), &utf16] {
            assert_eq!(view(bytes, 1, 9).unwrap(), "1\té\n2\tb");
        }
    }

    #[test]
    fn a_part_says_how_to_go_on() {
        assert_eq!(view(b"a\nb\nc\n", 2, 1).unwrap(), "2\tb\n[More follows: use offset 3.]");
        assert_eq!(view(b"a\nb\nc", 3, 1).unwrap(), "3\tc");
        assert_eq!(view(b"a\nb\nc", 9, 1).unwrap(), "The file has only 3 lines.");
    }

    #[test]
    fn a_very_long_line_is_cut_and_the_next_is_whole() {
        let text = view(format!("{}\nnext", "é".repeat(100_000)).as_bytes(), 1, 9).unwrap();
        assert_eq!(text, format!("1\t{} [... line cut]\n2\tnext", "é".repeat(1000)));
    }

    #[test]
    fn other_encodings_and_binary_files_are_named() {
        assert!(view(b"a\rb\r", 1, 9).unwrap().contains("carriage return"));
        assert!(view(b"caf\xe9\n", 1, 9).unwrap().contains("not UTF-8"));
        assert!(view(b"RDX3\n\0\0", 1, 9).unwrap_err().to_string().contains("binary"));
    }
}
