//! Cuts a stream of text into chunks of whole lines, in UTF-8, each line ending in a line feed.

use std::collections::VecDeque;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use memchr::{memchr, memchr_iter, memrchr};

use super::syntax::{Dialect, LineKind, count_lines, lines};
use crate::control::memory;
use crate::table::input::{Bytes, DAMAGED, Input};

/// Tests and fuzzers use small inputs, and must still meet the borders between chunks.
const CHUNK_BYTES: usize = if cfg!(any(test, fuzzing)) { 200 } else { 1 << 19 };
pub(super) const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Chunk {
    pub(super) bytes: Vec<u8>,
    /// The number of bytes that have been consumed.
    pub(super) start: usize,
    /// True if the input ended without a line feed, so that one was added.
    pub(super) unterminated: bool,
}

impl Chunk {
    pub(super) fn text(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub(super) fn append(&mut self, next: &Self) {
        self.bytes.extend_from_slice(next.text());
        self.unterminated = next.unterminated;
    }
}

#[derive(Default)]
pub(super) struct Chunks {
    /// The stream of text, or `None` once it has ended.
    source: Option<Bytes>,
    /// The start of a line whose end has not been read yet.
    rest: Vec<u8>,
    /// The chunks that were read ahead, and are not handed out yet.
    ahead: VecDeque<Result<Chunk>>,
    spare: Vec<Vec<u8>>,
    /// True if a carriage return alone ends a line. The first line end in the text settles this.
    lone_returns: Option<bool>,
    longest_line: usize,
    /// The number of lines still to skip. They are emptied, not removed, so that the others keep
    /// their numbers.
    skip: usize,
    /// The number of rows still to come, if the table is known to end before the file does.
    rows_due: Option<usize>,
}

impl Chunks {
    pub(super) fn new(input: Input, longest_line: usize) -> Self {
        let is_utf16 = matches!(input.head[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        let bytes =
            if is_utf16 { Box::new(DecodeReaderBytes::new(input.bytes)) } else { input.bytes };
        Self { source: Some(bytes), longest_line, ..Self::default() }
    }

    /// Skips the first `skip` lines, and ends after `count` further lines that are not blank.
    pub(super) fn window(self, skip: usize, count: Option<usize>) -> Self {
        Self { skip, rows_due: count, ..self }
    }

    /// The first lines, at least `count` of them or `bytes` in all if the text has that many. They
    /// are still handed out afterwards, and so is any read error.
    pub(super) fn peek(
        &mut self,
        count: usize,
        bytes: usize,
    ) -> impl Iterator<Item = &[u8]> + Clone {
        let size = |chunk: &Chunk| (count_lines(&chunk.bytes), chunk.bytes.len());
        let add = |a: (usize, usize), b: (usize, usize)| (a.0 + b.0, a.1 + b.1);
        let mut held = self.ahead.iter().flatten().map(size).fold((0, 0), add);
        while held.0 < count && held.1 < bytes && self.ahead.back().is_none_or(Result::is_ok) {
            let fits = memory::ensure_fits(2 * held.1 as u64, "the text up to here");
            let next = fits.map_err(Into::into).and_then(|()| self.read());
            let Some(next) = next.transpose() else { break };
            held = next.iter().map(size).fold(held, add);
            self.ahead.push_back(next);
        }
        self.ahead.iter().flatten().flat_map(|chunk| lines(&chunk.bytes)).take(count)
    }

    /// The number of lines between the end of the window and the next line that is neither blank
    /// nor a comment, if there is one. The first `apart_from` lines are not candidates.
    pub(super) fn next_content(&mut self, apart_from: usize) -> Option<usize> {
        let mut rest = self.peek(usize::MAX, CHUNK_BYTES).skip(apart_from);
        rest.position(|line| Dialect::Plain.classify(line) == LineKind::Content)
            .map(|at| at + apart_from)
    }

    /// Takes back a chunk's memory, whose pages need not be faulted in again.
    pub(super) fn recycle(&mut self, chunk: Chunk) {
        if chunk.bytes.capacity() <= 4 * CHUNK_BYTES {
            self.spare.push(chunk.bytes);
        }
    }

    pub(super) fn next(&mut self) -> Result<Option<Chunk>> {
        let read = match self.rows_due {
            Some(0) => None,
            _ => self.ahead.pop_front().map_or_else(|| self.read(), |chunk| chunk.map(Some))?,
        };
        let Some(mut chunk) = read else {
            let rows_due = self.rows_due.unwrap_or(0);
            ensure!(
                rows_due == 0,
                "its header promises {rows_due} more rows: the file is cut short"
            );
            return Ok(None);
        };
        let skipped = lines(&chunk.bytes).take(self.skip);
        let (count, bytes) =
            skipped.fold((0, 0), |(count, bytes), line| (count + 1, bytes + line.len()));
        chunk.bytes.splice(..bytes, std::iter::repeat_n(b'\n', count));
        self.skip -= count;
        if let Some(rows_due) = &mut self.rows_due {
            let is_due = |line: &&[u8]| {
                *rows_due > 0 && {
                    *rows_due -= usize::from(!line.trim_ascii().is_empty());
                    true
                }
            };
            let bytes = lines(&chunk.bytes).take_while(is_due).map(<[u8]>::len).sum();
            chunk.unterminated &= bytes == chunk.bytes.len();
            if bytes < chunk.bytes.len() {
                self.ahead.push_front(Ok(Chunk {
                    bytes: chunk.bytes.split_off(bytes),
                    ..Chunk::default()
                }));
            }
        }
        Ok(Some(chunk))
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        let mut bytes = self.spare.pop().unwrap_or_default();
        bytes.clear();
        bytes.append(&mut self.rest);
        while let Some(source) = &mut self.source {
            // The search starts one byte back, since a carriage return at the very end could not be
            // judged without the byte after it.
            let fresh = bytes.len().saturating_sub(1);
            bytes.reserve(CHUNK_BYTES);
            let count = source.take(CHUNK_BYTES as u64).read_to_end(&mut bytes).context(DAMAGED)?;
            self.source.take_if(|_| count < CHUNK_BYTES);
            self.convert_returns(&mut bytes[fresh..]);
            if let Some(last) = memrchr(b'\n', &bytes[fresh..]).filter(|_| self.source.is_some()) {
                self.rest.extend(bytes.drain(fresh + last + 1..));
                return Ok(Some(Chunk { bytes, start: 0, unterminated: false }));
            }
            ensure!(
                bytes.len() <= self.longest_line,
                "the line is longer than the limit of {} MiB\n  Put each row on a line of its own",
                self.longest_line >> 20
            );
        }
        let Some(&last) = bytes.last() else { return Ok(None) };
        if last != b'\n' {
            bytes.push(b'\n');
        }
        Ok(Some(Chunk { bytes, start: 0, unterminated: !b"\r\n".contains(&last) }))
    }

    fn convert_returns(&mut self, bytes: &mut [u8]) {
        // Python's csv module ends lines with two returns and a line feed on Windows.
        let is_lone =
            |bytes: &[u8], at: usize| bytes.get(at + 1).is_some_and(|b| !b"\r\n".contains(b));
        if self.lone_returns.is_none() {
            let found = memchr_iter(b'\r', bytes).any(|at| is_lone(bytes, at));
            self.lone_returns = (found || memchr(b'\n', bytes).is_some()).then_some(found);
        }
        if self.lone_returns == Some(true) {
            for at in 0..bytes.len() {
                if bytes[at] == b'\r' && bytes.get(at + 1).is_some_and(|&next| next != b'\n') {
                    bytes[at] = b'\n';
                }
            }
        }
    }
}
