//! The sets of an `.xvg` file: one under another, each closed by `&`.
//!
//! Sets that share their x values are columns of one table. That is only known at the end of the
//! file, so a file with several sets is held in memory.

use std::path::Path;

use anyhow::Result;
use memchr::memchr;

use super::chunks::{Chunks, MAX_LINE_BYTES};
use super::syntax::{Dialect, LineKind, lines, trim};
use crate::table::input::Input;

pub(super) fn has_set_end(text: &[u8]) -> bool {
    memchr::memchr2(b'&', b'@', text).is_some()
        && lines(text).any(|line| Dialect::Xvg.classify(line) == LineKind::SetEnd)
}

/// Searches a file for the end of a set, without keeping it in memory. Any error is left for the
/// real reading to report.
pub(super) fn file_has_set_end(path: &Path) -> Result<bool> {
    let mut chunks = Chunks::new(Input::open(path)?, MAX_LINE_BYTES);
    while let Ok(Some(chunk)) = chunks.next() {
        if has_set_end(chunk.text()) {
            return Ok(true);
        }
        chunks.recycle(chunk);
    }
    Ok(false)
}

/// The text of each set that has rows.
pub(super) fn split(text: &[u8]) -> Vec<&[u8]> {
    let mut sets = Vec::new();
    let mut start = 0;
    let mut end = 0;
    let mut has_rows = false;
    for line in lines(text) {
        end += line.len();
        let kind = Dialect::Xvg.classify(line);
        has_rows |= kind == LineKind::Content;
        if has_rows && (kind == LineKind::SetEnd || end == text.len()) {
            sets.push(&text[start..end]);
            start = end;
            has_rows = false;
        }
    }
    sets
}

/// The text of each graph: the sets from one `@ with g0`, `@ with g1`, ... to the next.
pub(super) fn graphs<'a>(text: &'a [u8], sets: &[&[u8]]) -> Vec<&'a [u8]> {
    let opens_graph = |line: &[u8]| {
        trim(line).strip_prefix(b"@").is_some_and(|command| trim(command).starts_with(b"with g"))
    };
    let mut rest = text;
    let graphs = sets.chunk_by(|_, next| !lines(next).any(opens_graph));
    graphs.flat_map(|sets| rest.split_off(..sets.iter().map(|set| set.len()).sum())).collect()
}

/// The x value of a row, and the rest.
fn split_row(line: &[u8]) -> (&[u8], &[u8]) {
    let row = trim(&line[..memchr(b'#', line).unwrap_or(line.len())]);
    row.split_at(row.iter().position(u8::is_ascii_whitespace).unwrap_or(row.len()))
}

/// The sets side by side on the lines of the first, if there are several and they share their x
/// values.
pub(super) fn paste(sets: &[&[u8]]) -> Option<Vec<u8>> {
    let is_row = |line: &&[u8]| Dialect::Xvg.classify(line) == LineKind::Content;
    let later = sets.get(1..).filter(|later| !later.is_empty())?;
    let mut others: Vec<_> = later.iter().map(|set| lines(set).filter(is_row)).collect();
    let mut pasted = Vec::new();
    for line in lines(sets[0]) {
        if !is_row(&line) {
            pasted.extend_from_slice(line);
            continue;
        }
        let (x, ys) = split_row(line);
        pasted.extend_from_slice(x);
        pasted.extend_from_slice(ys);
        for other in &mut others {
            let row = split_row(other.next()?);
            pasted.extend_from_slice(Some(row.1).filter(|ys| row.0 == x && !ys.is_empty())?);
        }
        pasted.push(b'\n');
    }
    others.iter_mut().all(|other| other.next().is_none()).then_some(pasted)
}
