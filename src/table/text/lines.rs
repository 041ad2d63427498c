//! The lines of a text that hold data, for files that are not tables: lists, and frames to be
//! copied.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::chunks::{Chunk, Chunks};
use super::number::Marks;
use super::syntax::{BYTE_ORDER_MARK, Dialect, LineKind, first_line, trim};
use crate::table::input::{Input, display_name};
use crate::table::unsupported::refuse_binary;

pub(crate) struct Lines {
    chunks: Chunks,
    chunk: Chunk,
    line: Range<usize>,
    pub(super) name: String,
    /// The number of the present line, from 1.
    pub(super) number: usize,
}

impl Lines {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::new(Input::open(path).with_context(|| display_name(path))?, display_name(path))
    }

    pub(crate) fn new(input: Input, name: String) -> Result<Self> {
        refuse_binary(&input.head).with_context(|| name.clone())?;
        // A list may have all its numbers on one line.
        let chunks = Chunks::new(input, 1 << 30);
        Ok(Self { chunks, chunk: Chunk::default(), line: 0..0, name, number: 0 })
    }

    /// Moves to the next line that is not empty, a comment, or a directive of `.xvg` or ARFF.
    pub(crate) fn advance(&mut self, mut on_comment: impl FnMut(&[u8])) -> Result<bool> {
        loop {
            self.number += 1;
            if self.chunk.text().is_empty() {
                self.line = 0..0;
                let Some(next) = self.chunks.next().with_context(|| self.place())? else {
                    return Ok(false);
                };
                self.chunks.recycle(std::mem::replace(&mut self.chunk, next));
            }
            let line = first_line(self.chunk.text());
            let start = self.chunk.start;
            let mark = if line.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
            self.line = start + mark..start + line.len();
            self.chunk.start = self.line.end;
            match Dialect::Xvg.classify(self.text()) {
                LineKind::Content if !trim(self.text()).starts_with(b"&") => return Ok(true),
                _ => on_comment(trim(self.text())),
            }
        }
    }

    /// Appends the values of the next lines for as long as each is just a few digits, as nearly all
    /// states are. Returns the number of lines. Any other line is left for [`Self::advance`].
    pub(super) fn take_digit_lines(&mut self, values: &mut Vec<f64>) -> usize {
        let mut lines = 0;
        let mut start = 0;
        let mut number = 0;
        for (at, &byte) in self.chunk.text().iter().enumerate() {
            if byte.is_ascii_digit() && at - start < 9 {
                number = number * 10 + u32::from(byte - b'0');
            } else if byte == b'\n' && at > start {
                values.push(number.into());
                lines += 1;
                start = at + 1;
                number = 0;
            } else {
                break;
            }
        }
        self.chunk.start += start;
        self.number += lines;
        lines
    }

    /// The present line as it stands in the file, with its line end.
    pub(crate) fn text(&self) -> &[u8] {
        &self.chunk.bytes[self.line.clone()]
    }

    /// The words of the present line, up to any comment.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        let data = self.text().split(|&byte| byte == b'#').next().unwrap_or_default();
        data.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
    }

    pub(crate) fn number_in(field: &[u8]) -> Option<f64> {
        Marks::POINT.read(field).filter(|value| !value.is_nan())
    }

    pub(crate) fn place(&self) -> String {
        format!("{}, line {}", self.name, self.number)
    }
}
