//! The flags of the commands that answer for each row of the input, or of another file.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueHint;

use super::{PointArgs, outputs, reading};
use crate::cli::messages::CONTROL;
use crate::device::Engine;
use crate::neighbors::Index;
use crate::points::Points;

#[derive(clap::Args)]
pub(crate) struct QueryArgs {
    /// Answer for each row of this file instead; it is read with the same flags
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    query: Option<PathBuf>,
    #[command(flatten)]
    points: PointArgs,
}

impl QueryArgs {
    pub(crate) fn ensure_spared_by(&self, output: Option<&Path>) -> Result<()> {
        outputs::ensure_harmless(output, &self.points.input.paths())?;
        self.query.iter().try_for_each(|_| outputs::ensure_harmless(output, self.query.as_slice()))
    }

    /// For work that takes `row_bytes` for each query row, and that one CPU thread would need
    /// `seconds` for, given the rows and the queries.
    ///
    /// It is never dropped: freeing device memory takes longer than leaving it to the system.
    pub(crate) fn index(
        &self,
        engine: &Engine,
        row_bytes: usize,
        seconds: impl FnOnce(&Points, &Points) -> f64,
    ) -> Result<&'static Index<'static>> {
        let (paths, query_paths) = (self.points.input.paths(), self.query.as_slice());
        ensure!(
            self.query.is_none()
                || !reading::is_standard_input(query_paths)
                || !reading::is_standard_input(&paths),
            "the input and --query cannot both be standard input\n  Pass one of them as a file"
        );
        let rows = leak(self.points.read(
            engine,
            None,
            if self.query.is_some() { 0 } else { row_bytes },
        )?);
        let read_queries = |_| self.points.read(engine, Some(query_paths), row_bytes).map(leak);
        let queries = self.query.as_ref().map(read_queries).transpose()?;
        queries.iter().try_for_each(|queries| queries.ensure_columns_of(rows, &CONTROL))?;
        engine.expect(|| seconds(&rows.points, &queries.unwrap_or(rows).points));
        let index = leak(Index::new(&rows.points, engine, &CONTROL)?);
        Ok(queries
            .map_or(Ok(index), |queries| index.around(&queries.points, &CONTROL).map(leak))?)
    }
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
