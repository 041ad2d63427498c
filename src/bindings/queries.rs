//! The calls that keep nothing.

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use super::call::{in_radians, parse_truth};
use super::{Call, Failure, Rows, Table, process};
use crate::control::Setting;
use crate::control::parse::parse_count;
use crate::device::{Info, discover};
use crate::neighbors::{COUNT_BYTES, Index, Neighbors, Populations, forecast};
use crate::points::{Points, Radius};
use crate::table::{Dataset, ReadOptions, parse_decimal, parse_delimiter, read_dataset};
use crate::tiles::zeros;

/// Populations for the caller.
pub enum Sums {
    Counts(Vec<i64>),
    Weights(Vec<f64>),
}

impl From<&Populations> for Sums {
    fn from(populations: &Populations) -> Self {
        match populations {
            Populations::Counted(counts) => Self::Counts(
                counts.par_iter().with_min_len(1 << 16).map(|&count| count.into()).collect(),
            ),
            Populations::Weighted(_) => Self::Weights(populations.values().collect()),
        }
    }
}

impl Call {
    /// Query row by query row, with a count for each radius.
    pub fn pops(&self, rows: &Rows, queries: Option<&Rows>) -> Result<Sums, Failure> {
        self.with_rows(rows, queries, |rows, queries| {
            let metric = rows.transform.metric;
            let parse = |list: &str| list.split(',').map(|one| in_radians(metric, one)).collect();
            let radii: Vec<Radius> = self.need(Setting::Radius, parse)?;
            radii.iter().try_for_each(|&radius| metric.check(radius))?;
            let seconds = forecast::counting(&rows.points, queries.unwrap_or(&rows.points), &radii);
            self.with_index(&rows.points, queries, seconds, |index| {
                index.reserve((COUNT_BYTES + 8) * radii.len(), "counting around")?;
                Ok((&index.populations(&radii, rows.weights.as_ref(), None, &self.control)?).into())
            })
        })
    }

    /// Query row by query row: the distances, and the rows.
    pub fn knn(
        &self,
        rows: &Rows,
        queries: Option<&Rows>,
    ) -> Result<(Vec<f64>, Vec<i64>), Failure> {
        self.with_rows(rows, queries, |rows, queries| {
            let k = self.need(Setting::Neighbors, parse_count)?.get();
            let asking = queries.unwrap_or(&rows.points);
            self.with_index(&rows.points, queries, forecast::listing(asking, k), |index| {
                index.ensure_neighbors(k, Setting::Neighbors)?;
                index.reserve(Neighbors::row_bytes(k) + 16 * k, "listing the neighbours of")?;
                let (found, metric) = (index.knn(k, &self.control)?, index.metric());
                let (mut distances, mut others) =
                    (zeros(asking.rows() * k), zeros(asking.rows() * k));
                let lists = distances.par_chunks_mut(k).zip(others.par_chunks_mut(k));
                lists.enumerate().with_min_len(1 << 10).for_each(|(row, (distances, others))| {
                    for rank in 0..k {
                        distances[rank] = metric.shown(found.distances_squared(row)[rank]);
                        others[rank] = i64::from(found.rows(row)[rank]);
                    }
                });
                Ok((distances, others))
            })
        })
    }

    fn with_rows<T: Send>(
        &self,
        rows: &Rows,
        queries: Option<&Rows>,
        work: impl FnOnce(&Dataset, Option<&Points>) -> Result<T> + Send,
    ) -> Result<T, Failure> {
        self.perform(rows.bytes() + queries.map_or(0, Rows::bytes), || {
            let rows = rows.shaped(self)?;
            let queries = queries.map(|queries| queries.like(&rows)).transpose()?;
            work(&rows, queries.as_ref().map(|queries| &queries.points))
        })
    }

    /// `thread_seconds` are for the work itself.
    pub(super) fn with_index<T>(
        &self,
        rows: &Points,
        queries: Option<&Points>,
        thread_seconds: f64,
        work: impl FnOnce(&Index) -> Result<T>,
    ) -> Result<T> {
        let engine = self.engine(thread_seconds + forecast::sorting(rows))?;
        let index = Index::new(rows, &engine, &self.control)?;
        let around = queries.map(|queries| index.around(queries, &self.control)).transpose()?;
        work(around.as_ref().unwrap_or(&index))
    }

    pub fn read(&self, paths: &[PathBuf]) -> Result<Table, Failure> {
        self.perform(0, || {
            let skips = |what: &str| match what {
                "error" | "skip" => Ok(what == "skip"),
                _ => Err("give error or skip"),
            };
            let options = ReadOptions {
                columns: self.get(Setting::Columns, str::parse)?,
                drop: self.get(Setting::Drop, str::parse)?,
                rows: self.get(Setting::Rows, str::parse)?.unwrap_or_default(),
                skips_missing: self.get(Setting::Missing, skips)?.unwrap_or_default(),
                delimiter: self.get(Setting::Delimiter, parse_delimiter)?,
                decimal: self.get(Setting::Decimal, parse_decimal)?,
                header: self.get(Setting::Header, parse_truth)?,
                no_comments: self.get(Setting::Comments, parse_truth)? == Some(false),
                skip: self.get(Setting::Skip, str::parse)?.unwrap_or_default(),
                array: self.get(Setting::Array, str::parse)?,
                control: self.control.clone(),
                ..ReadOptions::default()
            };
            Ok(Table::of(read_dataset(paths, &options)?))
        })
    }

    /// As JSON.
    pub fn devices(&self) -> Result<String, Failure> {
        self.perform(0, || {
            process::ensure_drivers_work()?;
            Ok(serde_json::Value::from_iter(discover().iter().map(Info::as_json)).to_string())
        })
    }
}
