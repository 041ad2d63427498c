//! Reads enough of a text to find its layout.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::chunks::{Chunk, Chunks, MAX_LINE_BYTES};
use super::layout::{Layout, comment_lines};
use super::sample::{MIN_SAMPLE_ROWS, SAMPLE_BYTES, SAMPLE_ROWS};
use super::syntax::{Dialect, LineKind, count_lines, lines};
use super::{dialects, sets};
use crate::control::memory;
use crate::points::MAX_COLUMNS;
use crate::table::FormatOptions;

/// The estimated memory that finding the layout takes, per cell of a row.
const CELL_BYTES: u64 = 512;

/// The largest number of lines that are tried as the start or the end of a table.
const MAX_TRIALS: usize = 64;

/// Returns the layout, and the text read so far. Errors start with "line N: ".
pub(super) fn open(
    chunks: &mut Chunks,
    path: Option<&Path>,
    options: &FormatOptions,
    most_rows: usize,
) -> Result<(Layout, Chunk)> {
    let mut head = read_head(
        chunks,
        if options.comments == Some(false) { Dialect::Bare } else { Dialect::Xvg },
    )?;
    // The first rows are split in several ways, however long they are.
    let is_separator = |byte: &&u8| b" \t,;|".contains(byte);
    let cells =
        lines(&head.bytes).take(SAMPLE_ROWS).map(|line| line.iter().filter(is_separator).count());
    memory::ensure_fits(
        cells.max().unwrap_or(0).min(MAX_COLUMNS) as u64 * CELL_BYTES,
        "line 1: reading rows this long",
    )?;
    let is_xvg = dialects::recognise(lines(&head.bytes)) == Dialect::Xvg
        || path.is_some_and(|path| path.extension().is_some_and(|extension| extension == "xvg"));
    // A pipe cannot be searched first and read afterwards.
    let may_have_sets = sets::has_set_end(&head.bytes)
        || is_xvg && path.map_or(Ok(true), sets::file_has_set_end)?;
    if !may_have_sets || options.comments == Some(false) {
        return Ok((layout_of_first(most_rows, sample_of(&head), options)?, head));
    }

    while extend(&mut head, chunks)? > 0 {}
    let sets = sets::split(&head.bytes);
    let count = sets.len();
    let graphs = sets::graphs(&head.bytes, &sets);
    let paste = |parts: &[&[u8]], what| Some((sets::paste(parts)?, parts.len(), what));
    // Legends name curves. Without them, the sets of a graph are one run after another.
    let mut ways = [(&graphs, "graphs"), (&sets, "sets")];
    ways.rotate_left(usize::from(memchr::memmem::find(&head.bytes, b" legend \"").is_some()));
    let Some((pasted, count, what)) = ways.iter().find_map(|&(parts, what)| paste(parts, what))
    else {
        let mut layout = Layout::find(sample_of(&head), options, count > 1)?;
        let note = format!("line {}: stacking its {count} sets as separate inputs", layout.line);
        layout.notes.extend((count > 1).then(|| note.into()));
        return Ok((layout, head));
    };
    let mut layout = Layout::find(&pasted, options, false)?;
    if layout.syntax.dialect == Dialect::Xvg {
        let comments = comment_lines(&head.bytes, Dialect::Xvg);
        layout.columns = dialects::xvg_columns(&comments, layout.columns.len(), false);
    }
    let line = layout.line;
    let note = format!("line {line}: its {count} {what} share their x values, so they are columns");
    layout.notes.push(note.into());
    Ok((layout, Chunk { bytes: pasted, start: 0, unterminated: false }))
}

/// Finds the layout when only the first `rows` rows are wanted. Later lines count only if the
/// wanted rows fit the layout that they give.
fn layout_of_first(rows: usize, head: &[u8], options: &FormatOptions) -> Result<Layout> {
    let whole = Layout::find(head, options, false)?;
    let fits = whole.regular_rows >= rows || (whole.is_regular() && whole.sampled_rows > 0);
    if !(1..SAMPLE_ROWS).contains(&rows) || (fits && !whole.has_title) {
        return Ok(whole);
    }
    // A long footer can pass for the table, and the rows for its title.
    let is_earlier = |layout: &Layout| {
        layout.line < whole.top_line && !layout.columns.iter().any(|column| column.holds_text)
    };
    let shorter = content_ends(head).skip(rows - 1).take(MAX_TRIALS);
    let mut layouts = shorter.flat_map(|end| Layout::find(&head[..end], options, false));
    let found = layouts.find(|layout| layout.regular_rows >= rows && (!fits || is_earlier(layout)));
    Ok(found.unwrap_or(whole))
}

/// The number of lines to skip so that a regular table starts, if there is such a number.
pub(super) fn lines_above_table(head: &[u8], options: &FormatOptions) -> Option<usize> {
    content_ends(head).take(MAX_TRIALS).find_map(|end| {
        let layout = Layout::find(&head[end..], options, false).ok()?;
        let is_table = layout.regular_rows >= layout.sampled_rows.clamp(2, 2 * MIN_SAMPLE_ROWS);
        is_table.then(|| count_lines(&head[..end]) + layout.top_line - 1)
    })
}

/// The end offsets of the lines that are neither blank nor comments.
fn content_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    let ends = lines(text).scan(0, |end, line| {
        *end += line.len();
        Some((*end, Dialect::Plain.classify(line)))
    });
    ends.filter(|&(_, kind)| kind == LineKind::Content).map(|(end, _)| end)
}

/// Reads enough rows for a sample. Lines that are comments in the dialect `widest` do not count.
fn read_head(chunks: &mut Chunks, widest: Dialect) -> Result<Chunk> {
    let mut head = Chunk::default();
    let mut rows = 0;
    let mut row_bytes = 0;
    while rows < SAMPLE_ROWS && (rows < MIN_SAMPLE_ROWS || row_bytes < SAMPLE_BYTES) {
        if head.bytes.len() > MAX_LINE_BYTES {
            let line = count_lines(&head.bytes);
            ensure!(rows > 0, "line {line}: the first {} MiB hold no row", MAX_LINE_BYTES >> 20);
            break;
        }
        let fresh = head.bytes.len();
        if extend(&mut head, chunks)? == 0 {
            break;
        }
        let is_row = |line: &&[u8]| widest.classify(line) == LineKind::Content;
        for row in lines(&head.bytes[fresh..]).filter(is_row).take(SAMPLE_ROWS) {
            rows += 1;
            row_bytes += row.len();
        }
    }
    Ok(head)
}

/// Appends the next chunk to `head`, and returns the number of bytes added.
fn extend(head: &mut Chunk, chunks: &mut Chunks) -> Result<usize> {
    let fits = memory::ensure_fits(2 * head.bytes.len() as u64, "the text up to here");
    let next = fits.map_err(Into::into).and_then(|()| chunks.next());
    let next = next.with_context(|| format!("line {}", count_lines(&head.bytes) + 1))?;
    let Some(chunk) = next else { return Ok(0) };
    head.append(&chunk);
    let length = chunk.bytes.len();
    chunks.recycle(chunk);
    Ok(length)
}

/// The text to find the layout from. An unfinished last line would mislead, so it is left out
/// unless there is little else.
fn sample_of(head: &Chunk) -> &[u8] {
    let whole = head.bytes.as_slice();
    let body = &whole[..whole.len().saturating_sub(1)];
    let complete = &whole[..memchr::memrchr(b'\n', body).map_or(0, |end| end + 1)];
    let is_numeric =
        |line: &&[u8]| line.trim_ascii().first().is_some_and(|b| b"0123456789+-.".contains(b));
    let has_rows = || lines(complete).filter(is_numeric).nth(1).is_some();
    if head.unterminated && has_rows() { complete } else { whole }
}
