//! Formulas, and sheets made of them.

use std::{collections::HashMap, io::Write};

use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{SheetRef, formula, read};
use crate::fuzz::Fuzz;

const BOOK: &str = r#"<workbook xmlns:r="r"><sheets><sheet name="A" sheetId="1" r:id="r1"/></sheets><definedNames><definedName name="rate">A!$F$1</definedName></definedNames></workbook>"#;

impl Fuzz {
    pub fn formula(bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        formula::shape(&text, 7, &mut String::new());
        assert_eq!(formula::without_names(&text, &HashMap::new()), text);
        assert!(formula::areas(&text).iter().all(|area| text.contains(&area.text)));
    }

    /// Each line is a cell: its address, a space, and a number, a text or `=` and a formula. The
    /// XML is always well formed, since reading that is calamine's job.
    pub fn sheet(bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes).replace(['<', '&', '\0'], "");
        let cell = |line: &str| {
            let (place, value) = line.split_once(' ')?;
            let digits = place.trim_start_matches(|char: char| char.is_ascii_uppercase());
            digits
                .parse::<u32>()
                .ok()
                .filter(|_| (1..=3).contains(&(place.len() - digits.len())) && digits.len() < 9)?;
            Some(match value.strip_prefix('=') {
                Some(formula) => format!(r#"<c r="{place}"><f>{formula}</f><v>1</v></c>"#),
                None if value.parse::<f64>().is_ok() => {
                    format!(r#"<c r="{place}"><v>{value}</v></c>"#)
                }
                None => format!(r#"<c r="{place}" t="str"><v>{value}</v></c>"#),
            })
        };
        let cells: String = text.lines().filter_map(cell).collect();
        let link = |kind: &str, target: &str| {
            format!(
                r#"<Relationships><Relationship Id="r1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}" Target="{target}"/></Relationships>"#
            )
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut zip = ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (name, contents) in [
            ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
            ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/a.xml")),
            ("xl/workbook.xml", BOOK.into()),
            (
                "xl/worksheets/a.xml",
                format!("<worksheet><sheetData><row>{cells}</row></sheetData></worksheet>"),
            ),
        ] {
            let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            zip.start_file(name, stored).unwrap();
            zip.write_all(contents.as_bytes()).unwrap();
        }
        std::fs::write(&file, zip.finish().unwrap().into_inner()).unwrap();
        match read(file.path(), &SheetRef::Place(1)) {
            Ok(table) => {
                assert!(table.rows.is_sorted() && table.columns.iter().any(Option::is_some))
            }
            Err(error) => {
                assert!(!text.starts_with("A1 name\nA2 1\n") || text.lines().count() > 2, "{error}")
            }
        }
    }
}
