//! The way in for the fuzz targets.

use std::io::Cursor;

use super::input::Input;
use super::options::Purpose;
use super::stack::Stack;
use super::{DecimalMark, Delimiter, ReadOptions};
use crate::points::MAX_MAGNITUDE;

/// Reads `bytes` with the options that `flags` encodes, and panics if a promise is broken.
pub fn fuzz_reader(bytes: &[u8], flags: u8) {
    let choice = |shift: u8| usize::from(flags >> shift & 3);
    let options = ReadOptions {
        columns: [None, None, Some("2-"), Some("b,a")][choice(0)].and_then(|s| s.parse().ok()),
        delimiter: [None, None, Some(Delimiter::Blanks), Some(Delimiter::Byte(b','))][choice(2)],
        decimal: [None, None, Some(DecimalMark::Point), Some(DecimalMark::Comma)][choice(4)],
        header: [None, None, Some(true), Some(false)][choice(6)],
        ..ReadOptions::default()
    };
    for purpose in [Purpose::Coordinates, Purpose::Values] {
        let mut stack = Stack::new(&options, purpose);
        let Ok(input) = Input::new(Box::new(Cursor::new(bytes.to_vec()))) else { return };
        let Ok(mut table) = stack.admit(input, "input") else { continue };
        while let Ok(Some(block)) = table.next_block() {
            assert_eq!(block.values.len(), block.rows() * stack.selected().len());
            assert!(block.place(block.rows() - 1).starts_with("input, "));
            let is_fit = |value: &f64| purpose == Purpose::Values || value.abs() <= MAX_MAGNITUDE;
            assert!(block.values.iter().all(is_fit));
        }
    }
}
