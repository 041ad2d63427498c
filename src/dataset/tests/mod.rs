//! The reader and the writer as their callers see them. In tests, text is cut into tiny chunks.

mod arrays;
mod dialects;
mod plain_text;
mod writing;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::*;
use crate::control::Error;
use crate::points::{Heading, MAX_COLUMNS, Points, format_float, parse_period};
use crate::table::*;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn choosing(columns: &str) -> ReadOptions {
    ReadOptions { columns: Some(columns.parse().unwrap()), ..ReadOptions::default() }
}

fn in_format(format: FormatOptions) -> ReadOptions {
    ReadOptions { format, ..ReadOptions::default() }
}

fn with_files<T>(contents: &[&[u8]], read: impl FnOnce(&[PathBuf]) -> T) -> T {
    let directory = TempDir::new().unwrap();
    let paths: Vec<_> =
        (0..contents.len()).map(|n| directory.path().join(format!("in{n}"))).collect();
    paths.iter().zip(contents).for_each(|(path, content)| fs::write(path, content).unwrap());
    read(&paths)
}

fn load(content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Dataset<'static>> {
    with_files(&[content.as_ref()], |paths| Dataset::read(paths, options))
}

impl Dataset<'_> {
    fn labels(&self) -> Vec<String> {
        self.headings.iter().map(Heading::label).collect()
    }

    fn positions(&self) -> Vec<usize> {
        self.headings.iter().map(|heading| heading.position).collect()
    }
}

fn rows_of(coordinates: &Dataset) -> Vec<Vec<f64>> {
    let points = &coordinates.points;
    let row = |row| (0..points.columns()).map(|column| points.value(row, column)).collect();
    (0..points.rows()).map(row).collect()
}

fn stream(paths: &[PathBuf], options: &ReadOptions) -> Result<Vec<Vec<f64>>> {
    let mut reader = RowReader::open(paths, options)?;
    let mut rows = Vec::new();
    while let Some(block) = reader.next_block()? {
        rows.extend(block.values.chunks(block.columns).map(<[f64]>::to_vec));
    }
    Ok(rows)
}

#[track_caller]
fn assert_reads<const N: usize>(
    content: &str,
    options: &ReadOptions,
    rows: &[[f64; N]],
) -> Dataset<'static> {
    let coordinates =
        load(content, options).unwrap_or_else(|error| panic!("{content:?}: {error:#}"));
    assert_eq!(rows_of(&coordinates), rows, "from {content:?}");
    coordinates
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, parts: &[&str]) {
    let error = Error::from(outcome.expect_err(&format!("expected {parts:?}")));
    let message = error.message.worded(crate::cli::messages::flag);
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "{parts:?} are not all in:\n{message}"
    );
}
