//! Reads tables of text: the layout from the first lines, then the rest in chunks on all cores.

mod chunks;
mod complaint;
mod dialects;
mod header;
mod layout;
mod number;
mod opening;
mod parser;
mod sample;
mod sets;
mod syntax;

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use memchr::{memchr, memrchr};

use chunks::{Chunk, Chunks, MAX_LINE_BYTES, first_line, lines};
use layout::Layout;
use number::Marks;
use parser::{Fault, Parsed, Parser, Stop};
use syntax::{Dialect, Line, trim};

use super::block::{Block, Places};
use super::columns::{Column, Role, quote};
use super::input::Input;
use super::stack::Purpose;
use super::{ColumnList, Decimal, ReadOptions};

/// Bounds the memory, whatever the number of cores: a chunk's values take up to 2 MiB.
const MAX_BATCH_CHUNKS: usize = 32;
const MAX_BATCH_BYTES: usize = 16 << 20;

pub(super) struct TextTable {
    name: Arc<str>,
    layout: Layout,
    chosen: Option<ColumnList>,
    picked: Vec<usize>,
    purpose: Purpose,
    chunks: Chunks,
    /// Read but not parsed. `line` is the number of the first line of the first.
    unparsed: VecDeque<Chunk>,
    line: usize,
    /// Held back until the lines before it are counted.
    read_error: Option<Error>,
    /// Falls to 1 after a stop, which wastes the rest of its batch, and then doubles.
    batch_chunks: usize,
    blocks: VecDeque<Block>,
    set: usize,
    set_has_rows: bool,
    last_row: Vec<u8>,
    last_row_line: usize,
    /// The first field before a PLUMED restart, until the first after it is seen.
    time_before_restart: Option<f64>,
    empty_rows: usize,
}

impl TextTable {
    pub(super) fn open(input: Input, name: Arc<str>, options: &ReadOptions) -> Result<Self> {
        let path = input.path.clone();
        let mut chunks = Chunks::new(input);
        let (layout, mut head) = opening::open(&mut chunks, path.as_deref(), options)
            .map_err(|error| anyhow!("{name}, {error:#}"))?;
        for note in &layout.notes {
            log::info!("{name}, {note}");
        }
        head.start = layout.start;
        Ok(Self {
            name,
            line: layout.line,
            layout,
            chosen: options.columns.clone(),
            picked: Vec::new(),
            purpose: Purpose::Values,
            chunks,
            unparsed: [head].into(),
            read_error: None,
            batch_chunks: MAX_BATCH_CHUNKS,
            blocks: VecDeque::new(),
            set: 0,
            set_has_rows: false,
            last_row: Vec::new(),
            last_row_line: 0,
            time_before_restart: None,
            empty_rows: 0,
        })
    }

    pub(super) fn columns(&self) -> &[Column] {
        &self.layout.columns
    }

    pub(super) fn comments(&self) -> &[String] {
        &self.layout.comments
    }

    pub(super) fn select(&mut self, picked: Vec<usize>, purpose: Purpose) {
        (self.picked, self.purpose) = (picked, purpose);
    }

    pub(super) fn next_block(&mut self) -> Result<Option<Block>> {
        while self.blocks.is_empty() && !self.picked.is_empty() {
            if !self.has_text()? {
                self.remark_on_the_end();
                break;
            }
            self.parse_batch()?;
        }
        Ok(self.blocks.pop_front())
    }

    fn error(&self, message: impl std::fmt::Display) -> Error {
        anyhow!("{}, line {}: {message:#}", self.name, self.line)
    }

    fn read_ahead(&mut self, chunks: usize) {
        let mut bytes = 0;
        while self.unparsed.len() < chunks && bytes < MAX_BATCH_BYTES && self.read_error.is_none() {
            match self.chunks.next() {
                Ok(Some(chunk)) => {
                    bytes += chunk.bytes.len();
                    self.unparsed.push_back(chunk);
                }
                Ok(None) => break,
                Err(error) => self.read_error = Some(error),
            }
        }
    }

    /// Makes sure that the first unparsed chunk has a line, unless the input has ended.
    fn has_text(&mut self) -> Result<bool> {
        self.unparsed.retain(|chunk| !chunk.text().is_empty());
        self.read_ahead(1);
        match self.read_error.take_if(|_| self.unparsed.is_empty()) {
            Some(error) => Err(self.error(error)),
            None => Ok(!self.unparsed.is_empty()),
        }
    }

    /// Parses one batch of chunks on all cores, while this thread reads the next.
    fn parse_batch(&mut self) -> Result<()> {
        let Layout { syntax, header, columns, .. } = &self.layout;
        let parser =
            Parser::new(*syntax, header.clone(), columns.len(), &self.picked, self.purpose);
        let count = self.batch_chunks.min(self.unparsed.len());
        let batch: Vec<Chunk> = self.unparsed.drain(..count).collect();
        let mut results: Vec<Parsed> = batch.iter().map(|_| Parsed::default()).collect();
        self.batch_chunks = (2 * count).min(MAX_BATCH_CHUNKS).min(8 * rayon::current_num_threads());
        if let [chunk] = batch.as_slice() {
            // A small file never starts the threads.
            results[0] = parser.parse(chunk.text());
            self.read_ahead(self.batch_chunks);
        } else {
            rayon::in_place_scope(|scope| {
                for (chunk, result) in batch.iter().zip(&mut results) {
                    scope.spawn(|_| *result = parser.parse(chunk.text()));
                }
                self.read_ahead(self.batch_chunks);
            });
        }

        let mut outcomes = batch.into_iter().zip(results);
        while let Some((mut chunk, mut parsed)) = outcomes.next() {
            let stop = parsed.stop.take();
            self.accept(&mut chunk, parsed);
            let Some(stop) = stop else {
                self.chunks.recycle(chunk);
                continue;
            };
            outcomes.rev().for_each(|(later, _)| self.unparsed.push_front(later));
            self.unparsed.push_front(chunk);
            self.batch_chunks = 1;
            return self.resume(stop);
        }
        Ok(())
    }

    fn accept(&mut self, chunk: &mut Chunk, mut parsed: Parsed) {
        let text = chunk.text();
        let columns = self.picked.len();
        let last_row = &text[parsed.last_row.clone()];
        if chunk.unterminated
            && parsed.last_row.end == text.len()
            && self.lacks_digits(text, &parsed)
        {
            parsed.values.truncate(parsed.values.len() - columns);
            self.warn_of_half_line(self.line + parsed.lines - 1);
        }
        if !self.layout.marks_are_known && memchr(b'.', &text[..parsed.bytes]).is_some() {
            self.layout.marks_are_known = true;
        }
        if let Some(&(run_row, run_line)) = parsed.runs.last().filter(|_| !parsed.values.is_empty())
        {
            self.check_time_after_restart(text, self.line + parsed.runs[0].1);
            self.last_row = last_row.to_vec();
            self.last_row_line = self.line + run_line + parsed.values.len() / columns - run_row - 1;
            self.set_has_rows = true;
            parsed.runs.iter_mut().for_each(|run| run.1 += self.line);
            self.blocks.push_back(Block {
                values: parsed.values,
                columns,
                input: 0,
                set: self.set,
                file: self.name.clone(),
                places: Places::Lines(parsed.runs),
            });
        }
        self.empty_rows += parsed.empty_rows;
        self.line += parsed.lines;
        chunk.start += parsed.bytes;
    }

    /// Simulations write fixed fields, so their last row shows a cut even inside its last number.
    fn lacks_digits(&self, text: &[u8], parsed: &Parsed) -> bool {
        let before = &text[..parsed.last_row.start.saturating_sub(1)];
        let previous = match parsed.last_row.start {
            0 => &self.last_row,
            _ => &before[memrchr(b'\n', before).map_or(0, |end| end + 1)..],
        };
        let decimals =
            |row: &[u8]| number::decimals(trim(row).rsplit(|&byte| byte == b' ').next()?);
        self.layout.syntax.dialect != Dialect::Plain
            && self
                .layout
                .syntax
                .fixed_decimals
                .is_some_and(|fixed| decimals(previous) == Some(fixed))
            && decimals(&text[parsed.last_row.clone()]) < decimals(previous)
    }

    /// Deals with the line that stopped the parser, which is the first unparsed one.
    fn resume(&mut self, stop: Stop) -> Result<()> {
        let chunk = &self.unparsed[0];
        let is_unterminated = chunk.unterminated && first_line(chunk.text()) == chunk.text();
        match stop {
            Stop::SetEnd => {
                self.set += usize::from(std::mem::take(&mut self.set_has_rows));
                self.skip_line();
            }
            _ if is_unterminated && !self.last_row.is_empty() && self.is_cut_short(&stop) => {
                self.warn_of_half_line(self.line);
                self.skip_line();
            }
            Stop::Fields => self.restart()?,
            Stop::OpenQuote => self.join_next_chunk()?,
            Stop::Fault(Fault::Text { text, .. }) if self.shows_decimal_comma(&text) => {
                (self.layout.syntax.marks, self.layout.marks_are_known) = (Marks::COMMA, true);
                if let Some(note) =
                    layout::note_decimal_commas(self.layout.syntax.delimiter, self.line)
                {
                    log::info!("{}, {note}", self.name);
                }
            }
            Stop::Fault(fault) => {
                return Err(self.error(complaint::describe(
                    &fault,
                    &self.layout,
                    &self.picked,
                    self.line,
                )));
            }
        }
        Ok(())
    }

    fn skip_line(&mut self) {
        let chunk = &mut self.unparsed[0];
        chunk.start += first_line(chunk.text()).len();
        self.line += 1;
    }

    /// Whether more bytes on the line could have made it right.
    fn is_cut_short(&self, stop: &Stop) -> bool {
        let last = self.layout.columns.len() - 1;
        let mut cells = Vec::new();
        self.layout.syntax.split(self.unparsed[0].text(), &mut cells);
        match stop {
            Stop::Fault(Fault::Width(found)) => *found <= last,
            Stop::Fault(Fault::Text { column, text }) => {
                *column == last && self.layout.syntax.marks.reads(&[text, &b"1"[..]].concat())
            }
            Stop::Fault(Fault::NoCoordinate { column, .. }) => {
                *column == last && cells[last].is_void()
            }
            Stop::Fields | Stop::OpenQuote | Stop::SetEnd => true,
        }
    }

    fn warn_of_half_line(&self, line: usize) {
        log::warn!(
            "{}, line {line}: dropping this last line, which is cut short; \
             the file may still be being written",
            self.name
        );
    }

    /// For a file whose first rows hold only whole numbers.
    fn shows_decimal_comma(&self, cell: &[u8]) -> bool {
        let marks = sample::infer_marks([cell].into_iter(), self.layout.syntax.delimiter, None);
        !self.layout.marks_are_known && marks.is_some_and(|marks| marks.decimal == Decimal::Comma)
    }

    /// Lets a quoted cell with line feeds in it go on into the following text.
    fn join_next_chunk(&mut self) -> Result<()> {
        let open = self.unparsed.pop_front().unwrap_or_default();
        let mut joined = Chunk::default();
        joined.append(&open);
        // Doubling keeps a quote that never closes from costing quadratic time.
        while joined.bytes.len() < 2 * open.text().len() && self.has_text()? {
            joined.append(&self.unparsed.pop_front().unwrap_or_default());
        }
        if joined.bytes.len() == open.text().len() || open.text().len() > MAX_LINE_BYTES {
            return Err(self.error("a quote opens here and is never closed\n  Mend the line"));
        }
        self.unparsed.push_front(joined);
        Ok(())
    }

    /// PLUMED writes its header again on a restart, and the fields may have changed.
    fn restart(&mut self) -> Result<()> {
        let fields = layout::comment_lines(first_line(self.unparsed[0].text()), Dialect::Plumed);
        let columns = dialects::plumed_columns(&fields);
        let old = &self.layout.columns;
        if old[0].role == Role::Time {
            self.time_before_restart = first_number(&self.last_row);
        }
        if !columns.iter().map(|c| &c.name).eq(old.iter().map(|c| &c.name)) {
            let picked = match self.chosen.as_ref().filter(|chosen| chosen.is_by_name()) {
                Some(chosen) => chosen.resolve(&columns).map_err(|error| self.error(error))?,
                None => Vec::new(),
            };
            if picked.len() != self.picked.len() {
                let names: std::collections::HashSet<_> = columns.iter().map(|c| &c.name).collect();
                let shared = self.picked.iter().map(|&index| &old[index].name);
                let shared = shared.filter(|name| names.contains(name)).flatten().cloned();
                let shared = shared.collect::<Vec<_>>().join(",");
                return Err(self.error(format!(
                    "the fields change here\n  To follow columns by name, pass --columns {}",
                    if shared.is_empty() {
                        "NAMES".into()
                    } else {
                        shared.escape_debug().to_string()
                    }
                )));
            }
            (self.layout.columns, self.picked) = (columns, picked);
        }
        self.skip_line();
        Ok(())
    }

    fn check_time_after_restart(&mut self, text: &[u8], line: usize) {
        if let Some(before) = self.time_before_restart.take()
            && let Some(row) =
                lines(text).find(|row| Dialect::Plumed.classify(row) == Line::Content)
            && let Some(after) = first_number(row).filter(|&after| after < before)
        {
            log::warn!(
                "{}, line {line}: time goes back from {before} to {after} after a restart; \
                 every row is kept, so some times appear twice",
                self.name
            );
        }
    }

    fn remark_on_the_end(&mut self) {
        if let count @ 1.. = std::mem::take(&mut self.empty_rows) {
            log::info!("{}: rows of nothing but delimiters were skipped: {count}", self.name);
        }
        let mut cells = Vec::new();
        let last_row = std::mem::take(&mut self.last_row);
        self.layout.syntax.split(&last_row, &mut cells);
        let label = cells.iter().find(|cell| !cell.is_void()).map(|cell| cell.to_text());
        let is_total = |label: &String| {
            ["total", "totals", "grand total", "sum"]
                .contains(&label.trim_end_matches(':').to_lowercase().as_str())
        };
        if let Some(label) = label.filter(is_total) {
            let (name, line, label) = (&self.name, self.last_row_line, quote(&label));
            log::warn!(
                "{name}, line {line}: the last row is labelled {label}, and is read like any other"
            );
        }
    }
}

fn first_number(row: &[u8]) -> Option<f64> {
    fast_float2::parse_partial(trim(row)).ok().map(|(value, _)| value)
}
