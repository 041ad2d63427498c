//! The way in for the fuzz targets.

use std::io::Cursor;
use std::sync::Once;

use super::input::Input;
use super::multi_reader::MultiReader;
use super::options::Purpose;
use super::{DecimalMark, Delimiter, Keep, ReadOptions};

/// Reads `bytes` with the options that `flags` encodes, and panics if a promise is broken.
pub fn fuzz_reader(bytes: &[u8], flags: u8) {
    /// A few bytes of Parquet can rightly hold more rows than there is time for.
    const MOST_VALUES: usize = 1 << 18;
    static HOOK: Once = Once::new();
    HOOK.call_once(super::hush_caught_panics);
    let choice = |shift: u8| usize::from(flags >> shift & 3);
    let options = ReadOptions {
        columns: [None, None, Some("2-"), Some("b,a")][choice(0)].and_then(|s| s.parse().ok()),
        delimiter: [None, None, Some(Delimiter::Blanks), Some(Delimiter::Byte(b','))][choice(2)],
        decimal: [None, None, Some(DecimalMark::Point), Some(DecimalMark::Comma)][choice(4)],
        header: [None, None, Some(true), Some(false)][choice(6)],
        keep: (choice(2) == 1).then_some(Keep::All),
        skips_missing: choice(4) == 1,
        rows: if choice(6) == 1 { ":3" } else { ":" }.parse().expect("a range"),
        ..ReadOptions::default()
    };
    for purpose in [Purpose::Coordinates, Purpose::Values] {
        let mut reader = MultiReader::new(&options, purpose);
        let Ok(input) = Input::new(Box::new(Cursor::new(bytes.to_vec()))) else { return };
        let Ok(mut table) = reader.admit(input, "input", reader.span(0, true)) else { continue };
        let (mut rows, kept) = (0, reader.kept().names.len());
        while rows * reader.selected().len() < MOST_VALUES
            && let Ok(Some(block)) = table.next_block()
        {
            rows += block.rows();
            assert_eq!(block.values.len(), block.rows() * reader.selected().len());
            assert_eq!(block.cells.len(), block.rows() * kept);
            assert!(block.place(block.rows() - 1).starts_with("input"));
            assert!(rows as u64 <= options.rows.stop());
        }
    }
}
