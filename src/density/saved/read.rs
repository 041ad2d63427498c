//! Reads a directory, and checks all that later steps rely on.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ndarray::Array2;

use super::*;
use crate::density::{MergeTree, NOISE, Node, free_energies};
use crate::neighbors::NONE;
use crate::table::{MAX_MAGNITUDE, Matrix, Source};

pub(super) fn record(directory: &Path) -> Result<Record> {
    #[derive(Deserialize)]
    struct Versions {
        format: u32,
        version: String,
    }
    let path = directory.join(RECORD);
    let text = std::fs::read(&path).map_err(|why| {
        anyhow::anyhow!(
            "cannot read {}: {why}\n  Give a directory that --out-dir wrote",
            path.display()
        )
    })?;
    let Versions { format, version } = in_file(&path, || Ok(serde_json::from_slice(&text)?))?;
    ensure!(
        format <= FORMAT,
        "{} is from a newer version of clustering ({}, format {format}); this one reads format {FORMAT}\n  Upgrade clustering",
        directory.display(),
        version.escape_debug(),
    );
    in_file(&path, || {
        let record: Record = serde_json::from_slice(&text)?;
        let rows =
            record.inputs.iter().try_fold(0_usize, |rows, input| rows.checked_add(input.rows));
        ensure!(rows == Some(record.rows), "the inputs' rows do not add up to {}", record.rows);
        ensure!(record.rows > 0 && !record.columns.is_empty(), "it has no rows or no columns");
        let is_period = |column: &Column| (0.0..=MAX_MAGNITUDE).contains(&column.period);
        ensure!(record.columns.iter().all(is_period), "a period is out of range");
        Ok(record)
    })
}

fn in_file<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    read().map_err(|why| {
        anyhow::anyhow!(
            "{} is missing, damaged or from another run: {why:#}\n  Write the results again, to a new directory",
            path.display()
        )
    })
}

impl Saved {
    pub(crate) fn read(directory: &Path) -> Result<Self> {
        let record = record(directory)?;
        let files = Files { directory, rows: record.rows };
        let coordinates = Coordinates {
            matrix: files.matrix(record.columns.len())?,
            names: record.columns.iter().map(|column| column.name.clone()).collect(),
            positions: record.columns.iter().map(|column| column.position).collect(),
            periods: record.columns.iter().map(|column| column.period).collect(),
            sources: record
                .inputs
                .iter()
                .map(|input| Source { name: input.name.clone(), rows: input.rows })
                .collect(),
        };
        let counts = 1..=record.rows as u32;
        let populations =
            files.numbers(POPULATIONS, |_, population| counts.contains(&population))?;
        let has_noise = matches!(record.method, Method::Dbscan { .. });
        let mut states = files
            .numbers(STATES, |_, state| counts.contains(&state) || (has_noise && state == NONE))?;
        states.iter_mut().filter(|state| **state == NONE).for_each(|state| *state = NOISE);
        in_file(&directory.join(STATES), || {
            let mut is_used = vec![false; states.iter().copied().max().unwrap_or(0) as usize + 1];
            states.iter().for_each(|&state| is_used[state as usize] = true);
            ensure!(!is_used[1..].contains(&false), "its states are not numbered 1, 2, 3, ...");
            Ok(())
        })?;
        let landscape = match record.method {
            Method::Cluster { step, .. } => Some(files.landscape(&populations, step)?),
            Method::Dbscan { .. } => None,
        };
        Ok(Self { record, coordinates, states, populations, landscape })
    }
}

struct Files<'a> {
    directory: &'a Path,
    rows: usize,
}

impl Files<'_> {
    fn matrix(&self, columns: usize) -> Result<Matrix> {
        let (path, shape) = (self.directory.join(COORDINATES), [self.rows, columns]);
        in_file(&path, || {
            let is_valid = |value: f64| value.abs() <= MAX_MAGNITUDE;
            if let Some(values) = arrays::read::<f32>(&path, &shape)?
                .filter(|values| values.iter().all(|&x| is_valid(x.into())))
            {
                return Ok(Matrix::F32(Array2::from_shape_vec(shape, values)?));
            }
            let values = arrays::read::<f64>(&path, &shape)?
                .filter(|values| values.iter().all(|&x| is_valid(x)));
            Ok(Matrix::F64(Array2::from_shape_vec(
                shape,
                values.context("it holds more than finite floats")?,
            )?))
        })
    }

    /// One per row, with -1 as [`NONE`].
    fn numbers(&self, name: &str, is_valid: impl Fn(usize, u32) -> bool) -> Result<Vec<u32>> {
        let path = self.directory.join(name);
        in_file(&path, || {
            let values = arrays::read::<i64>(&path, &[self.rows])?
                .context("it does not hold 64-bit integers")?;
            let narrow = |(row, value): (usize, i64)| match narrowed(value) {
                Some(number) if is_valid(row, number) => Ok(number),
                _ => bail!("row {row} cannot be {value}"),
            };
            values.into_iter().enumerate().map(narrow).collect()
        })
    }

    fn landscape(&self, populations: &[u32], step: Decimal) -> Result<Landscape> {
        let energies = free_energies(populations);
        let grid = in_file(&self.directory.join(RECORD), || Landscape::grid(&energies, step))?;
        let is_denser = |row: usize, other: u32| {
            other == NONE || populations.get(other as usize) > Some(&populations[row])
        };
        let denser = self.numbers(DENSER, is_denser)?;
        let path = self.directory.join(TREE);
        let nodes = in_file(&path, || {
            let mut nodes = Vec::new();
            for line in csv::Reader::from_path(&path)?.into_deserialize() {
                let (number, parent, threshold, population, peak): (usize, i64, f64, u32, u32) =
                    line?;
                let (parent, level) = (narrowed(parent).unwrap_or(0), grid.level_of(threshold));
                let is_valid = number == nodes.len()
                    && parent as usize > number
                    && (peak as usize) < self.rows
                    && level < grid.levels();
                ensure!(is_valid, "line {} is not a node of this tree", nodes.len() + 2);
                nodes.push(Node { level, parent, population, peak });
            }
            ensure!(
                nodes
                    .iter()
                    .all(|node| node.parent == NONE || (node.parent as usize) < nodes.len()),
                "it is cut short"
            );
            let total: usize = nodes
                .iter()
                .filter(|node| node.parent == NONE)
                .map(|node| node.population as usize)
                .sum();
            ensure!(total == self.rows, "it holds {total} rows, not {}", self.rows);
            Ok(nodes)
        })?;
        let is_its_node = |row: usize, node: u32| {
            nodes.get(node as usize).is_some_and(|node| node.level == grid.level_of(energies[row]))
        };
        let row_nodes = self.numbers(ROW_NODES, is_its_node)?;
        Ok(Landscape { energies, denser, tree: MergeTree { grid, nodes, row_nodes } })
    }
}

fn narrowed(value: i64) -> Option<u32> {
    if value == -1 { Some(NONE) } else { value.try_into().ok() }
}
