//! Reads and writes matrices of numbers: the one reader and the one writer of every subcommand.
//!
//! Reading recognises formats and compression by content, and stacks several inputs as rows. No
//! paths, or `-`, means standard input.
//!
//! - [`read_dataset`] loads a whole matrix of finite values, without time and bookkeeping.
//! - [`RowReader`] streams [`Block`]s of every column in constant memory, missing values as NaN.
//! - [`Series`] loads a single column, such as states or weights.
//! - [`Lines`] and [`Input`] give the lines or the bytes of a file that is no table.
//!
//! Writing replaces a file whole or not at all.
//!
//! - [`Output`] writes rows of numbers in the format that the extension names.
//! - [`Answer`] gives it a result for each row of [`Dataset`], after the kept columns.
//! - [`AtomicFile`] takes raw bytes, and [`AtomicDir`] whole directories.
//! - [`remove_temporaries`] clears away unfinished ones when a signal ends the process.

mod answer;
mod block;
mod cells;
mod choice;
mod columns;
mod coordinates;
mod drop_missing;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod hints;
mod input;
mod matching;
mod matrix;
mod multi_reader;
mod npy;
mod options;
mod output;
mod parquet;
mod places;
mod rows;
mod selection;
mod series;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod weight_source;

pub(crate) use answer::Answer;
pub(crate) use block::Block;
pub(crate) use coordinates::{Dataset, read_dataset};
pub(crate) use input::{Input, display_name};
pub(crate) use multi_reader::paths_or_stdin;
pub(crate) use npy::{Archive, ArrayHeader, is_archive, is_array};
pub(crate) use options::{
    DecimalMark, Delimiter, Keep, ReadOptions, Role, Schema, parse_decimal, parse_delimiter,
    parse_period,
};
pub(crate) use output::{
    AtomicDir, AtomicFile, Field, FinishedFile, Number, Output, as_cell_text, commit_all, distinct,
    remove_temporaries,
};
pub(crate) use parquet::{hush_caught_panics, is_named as is_named_parquet, parts_of};
pub(crate) use rows::RowReader;
pub(crate) use selection::ColumnList;
pub(crate) use series::Series;
pub(crate) use stream::{Layout, Request, Shards};
pub(crate) use text::Lines;
pub(crate) use weight_source::WeightSource;
