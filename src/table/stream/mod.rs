//! Streams rows for the array commands, from files that are stacked or stand side by side.

mod feed;
mod shards;
mod side_by_side;
mod spool;

use std::path::PathBuf;

use anyhow::Result;

use super::{ReadOptions, RowReader};
use crate::array::{Columns, Expressions, Source};
use feed::{Cells, ReaderFeed};
use side_by_side::SideBySide;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    Stacked,
    /// One column: the diagonal that lies this far above the main one, of the stacked inputs.
    Diagonal(i64),
    Pasted,
    /// Equally shaped files, cell on cell.
    Layered,
    /// The same, and if any file is a shard they must be a whole set.
    Shards,
}

pub(crate) struct Request {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) options: ReadOptions,
    pub(crate) layout: Layout,
    pub(crate) expressions: Option<Expressions>,
    pub(crate) refuse_missing: bool,
}

impl Request {
    /// Also says whether the files are a whole set of shards.
    pub(crate) fn open(&self) -> Result<(Source, bool)> {
        match self.layout {
            Layout::Stacked | Layout::Diagonal(_) => Ok((self.stacked()?, false)),
            Layout::Pasted | Layout::Layered | Layout::Shards => self.side_by_side(),
        }
    }

    fn stacked(&self) -> Result<Source> {
        let mut reader = RowReader::open(&self.paths, &self.options)?;
        let (mut names, mut positions) = (reader.labels(), reader.positions());
        let (mut numbers, mut cells) = (self.options.rows, Cells::All);
        if let Layout::Diagonal(offset) = self.layout {
            let first_column = offset.clamp(0, names.len() as i64) as usize;
            numbers =
                numbers.part(offset.min(0).unsigned_abs(), (names.len() - first_column) as u64);
            cells = Cells::Diagonal { first_column };
            (names, positions) = (vec!["diagonal".into()], vec![1]);
        }
        let mut width = names.len();
        let mut columns = Columns::new(self.expressions.as_ref(), names, positions, 1)?;
        if let Some(used) = columns.narrow() {
            width = used.len();
            reader.keep(used);
        }
        let feed = ReaderFeed::new(reader, numbers, cells, self);
        Ok(Source::new(columns, feed, width, numbers))
    }

    fn side_by_side(&self) -> Result<(Source, bool)> {
        let files = SideBySide::open(self)?;
        let (members, width) = (&files.members, files.width());
        let marks = members.iter().map(|file| (file.name.as_str(), file.first_comment.as_deref()));
        let is_shards = self.layout == Layout::Shards && shards::check(marks)?;
        let columns = if self.layout == Layout::Pasted {
            let names = members.iter().flat_map(|file| file.columns.clone()).collect();
            Columns::new(self.expressions.as_ref(), names, (1..=width).collect(), 1)?
        } else {
            files.ensure_equal_widths()?;
            let (names, positions) = (members[0].columns.clone(), members[0].positions.clone());
            Columns::new(self.expressions.as_ref(), names, positions, members.len())?
        };
        Ok((Source::new(columns, files, width, self.options.rows), is_shards))
    }
}
