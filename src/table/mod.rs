//! Reads and writes matrices of numbers: the one reader and the one writer of every subcommand.
//!
//! Reading recognises formats and compression by content, and stacks several inputs as rows. No
//! paths, or `-`, means standard input.
//!
//! - [`read_coordinates`] loads a whole matrix of finite values, without time and bookkeeping.
//! - [`RowReader`] streams [`Block`]s of every column in constant memory, missing values as NaN.
//! - [`open_decompressed`] gives the bytes of a file, for callers with a format of their own.
//!
//! Writing replaces a file whole or not at all.
//!
//! - [`Output`] writes rows of numbers in the format that the extension names.
//! - [`AtomicFile`] takes raw bytes, and [`AtomicDir`] whole directories.
//! - [`remove_temporaries`] clears away unfinished ones when a signal ends the process.

mod block;
mod columns;
mod coordinates;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod hints;
mod input;
pub(crate) mod memory;
mod npy;
mod options;
mod output;
mod rows;
mod selection;
mod stack;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use block::Block;
pub(crate) use columns::is_short_for;
pub(crate) use coordinates::{Coordinates, Matrix, Source, read_coordinates};
pub(crate) use input::{display_name, open_decompressed};
pub(crate) use options::{Decimal, Delimiter, ReadOptions, parse_period};
pub(crate) use output::{
    AtomicDir, AtomicFile, FinishedFile, Number, Output, as_cell_text, commit_all, format_float,
    push_float, remove_temporaries,
};
pub(crate) use rows::RowReader;
pub(crate) use selection::ColumnList;

/// Row numbers are `u32`, with room left for markers, and for the tree's nodes beside them.
pub(crate) const MAX_ROWS: usize = 4_000_000_000;
pub(crate) const MAX_COLUMNS: usize = 1 << 20;
/// The square of a larger coordinate or radius may overflow.
pub(crate) const MAX_MAGNITUDE: f64 = 1e150;
