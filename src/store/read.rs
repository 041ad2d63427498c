//! Reads a directory, and checks all that later steps rely on.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use petgraph::unionfind::UnionFind;

use super::*;
use crate::control::{Control, Setting, memory, refuse};
use crate::density::{Decimal, Hierarchy, Landscape, Link, MergeTree, NOISE, Node, free_energies};
use crate::points::{Heading, MAX_COLUMNS, MAX_MAGNITUDE, NONE, Points};
use crate::table::{ReadOptions, RowReader, read_coordinates};

/// Memory for the results of each row, and for drawing them. Those of format 2 take twice that.
const ROW_BYTES: usize = 100;

pub(super) fn record(directory: &Path) -> Result<Record> {
    #[derive(Deserialize)]
    struct Versions {
        format: u32,
        version: String,
    }
    let path = directory.join(RECORD);
    let text = match std::fs::read(&path) {
        Ok(text) => text,
        Err(why) => refuse!(
            format!("cannot read {}: {why}", path.display()),
            "\n  Give a directory that ",
            Setting::OutDir,
            " wrote"
        ),
    };
    let Versions { format, version } = in_file(&path, || Ok(serde_json::from_slice(&text)?))?;
    ensure!(
        format <= FORMAT,
        "{} is from a newer version of clustering ({}, format {format}); this one reads up to format {FORMAT}\n  Upgrade clustering",
        directory.display(),
        version.escape_debug(),
    );
    in_file(&path, || {
        let record: Record = serde_json::from_slice(&text)?;
        let add =
            |rows: usize, input: &Source| rows.checked_add(input.rows).filter(|_| input.rows > 0);
        let rows = record.inputs.iter().try_fold(0, add);
        ensure!(rows == Some(record.rows), "the inputs' rows do not add up to {}", record.rows);
        ensure!(record.rows > 0 && !record.columns.is_empty(), "it has no rows or no columns");
        let is_period = |column: &Column| (0.0..=MAX_MAGNITUDE).contains(&column.period);
        ensure!(record.columns.iter().all(is_period), "a period is out of range");
        Ok(record)
    })
}

fn in_file<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    read().map_err(|why| {
        // The reader's own cure is for a user's table.
        let (why, name) = (format!("{why:#}"), path.display().to_string());
        let why = why.lines().next().unwrap_or_default().trim_start_matches(&name).trim_start_matches([':', ',', ' ']);
        anyhow::anyhow!(
            "{name} is missing, damaged or from another run: {why}\n  Write the results again, to a new directory"
        )
    })
}

impl Saved {
    pub(crate) fn read(directory: &Path) -> Result<Self> {
        let record = record(directory)?;
        let bytes = record
            .rows
            .saturating_mul(8 * record.columns.len() + ROW_BYTES * record.format.max(1) as usize);
        memory::ensure_fits(bytes as u64, &format!("working on {}", directory.display()))?;
        let files = Files { directory, rows: record.rows };
        let heading = |column: &Column| Heading::read(Some(&column.name), column.position);
        let periods = Vec::from_iter(record.columns.iter().map(|column| column.period));
        let coordinates = Coordinates {
            points: files.array(COORDINATES, periods.len())?.with_periods(&periods)?,
            headings: record.columns.iter().map(heading).collect(),
            // Format 1 holds this only in the text of the command.
            are_chosen: record.command.iter().any(|word| word.starts_with("--columns")),
            sources: record.inputs,
        };
        let counts = 1..=record.rows as u32;
        let has_noise = record.method.has_noise();
        let mut states = files
            .numbers(STATES, |_, state| counts.contains(&state) || (has_noise && state == NONE))?;
        states.iter_mut().filter(|state| **state == NONE).for_each(|state| *state = NOISE);
        in_file(&directory.join(STATES), || {
            let mut is_used = vec![false; states.iter().copied().max().unwrap_or(0) as usize + 1];
            states.iter().for_each(|&state| is_used[state as usize] = true);
            ensure!(!is_used[1..].contains(&false), "its states are not numbered 1, 2, 3, ...");
            Ok(())
        })?;
        let mut clustering = Clustering::new(record.method, states, Vec::new());
        let populations =
            || files.numbers(POPULATIONS, |_, population| counts.contains(&population));
        match record.method {
            Method::Cluster { step, .. } => {
                clustering.populations = populations()?;
                clustering.landscape = Some(files.landscape(&clustering.populations, step)?);
            }
            Method::Dbscan { .. } => clustering.populations = populations()?,
            Method::Hdbscan(method) => {
                let k = method.min_samples.and_then(|samples| samples.checked_sub(1));
                clustering.hierarchy = Some(files.hierarchy(k, record.dimension, false)?);
            }
            Method::Auto { k, .. } => {
                clustering.hierarchy = Some(files.hierarchy(Some(k), record.dimension, true)?)
            }
        }
        Ok(Self { version: record.version, command: record.command, coordinates, clustering })
    }
}

struct Files<'a> {
    directory: &'a Path,
    rows: usize,
}

impl Files<'_> {
    fn array(&self, name: &str, columns: usize) -> Result<Points<'static>> {
        let paths = [self.directory.join(name)];
        in_file(&paths[0], || {
            let points =
                read_coordinates(&paths, &ReadOptions::every_column(&Control::new()))?.points;
            let (found, expected) = ([points.rows(), points.columns()], [self.rows, columns]);
            ensure!(found == expected, "its shape is {found:?}, not {expected:?}");
            Ok(points)
        })
    }

    /// One per row, with -1 as [`NONE`].
    fn numbers(&self, name: &str, is_valid: impl Fn(usize, u32) -> bool) -> Result<Vec<u32>> {
        let values = self.array(name, 1)?;
        let narrow = |row: usize| match narrowed(values.value(row, 0)) {
            Some(number) if is_valid(row, number) => Ok(number),
            _ => bail!("row {row} cannot be {}", values.value(row, 0)),
        };
        in_file(&self.directory.join(name), || (0..self.rows).map(narrow).collect())
    }

    /// Squares, which may be larger than any coordinate.
    fn squares(&self, name: &str, [rows, columns]: [usize; 2]) -> Result<Vec<f64>> {
        let paths = [self.directory.join(name)];
        in_file(&paths[0], || {
            let mut reader = RowReader::open(&paths, &ReadOptions::default())?;
            let mut values = Vec::with_capacity(rows * columns);
            while let Some(block) = reader.next_block()?.filter(|_| values.len() <= rows * columns)
            {
                ensure!(
                    block.columns == columns,
                    "it has {} columns, not {columns}",
                    block.columns
                );
                values.extend(block.values);
            }
            ensure!(values.len() == rows * columns, "it does not have {rows} rows");
            ensure!(
                values.iter().all(|value| (0.0..=f64::MAX).contains(value)),
                "a value is out of range"
            );
            Ok(values)
        })
    }

    fn hierarchy(
        &self,
        k: Option<usize>,
        dimension: Option<f64>,
        has_denser: bool,
    ) -> Result<Hierarchy> {
        let (k, dimension) = in_file(&self.directory.join(RECORD), || {
            let dimension =
                dimension.filter(|dimension| (1.0..=MAX_COLUMNS as f64).contains(dimension));
            k.filter(|&k| k < self.rows)
                .zip(dimension)
                .context("its neighbours or its dimension are out of range")
        })?;
        let (cores, cells) =
            (self.squares(CORES, [self.rows, 1])?, self.squares(LINKS, [self.rows - 1, 3])?);
        let links = in_file(&self.directory.join(LINKS), || {
            let (mut sets, mut last) = (UnionFind::<u32>::new(self.rows), 0.0);
            let link = |(place, &[a, b, height_squared]): (usize, &[f64; 3])| {
                let rows = [a, b].map(|row| narrowed(row).unwrap_or(NONE));
                let is_below =
                    |row: u32| cores.get(row as usize).is_some_and(|&core| core <= height_squared);
                let rises = std::mem::replace(&mut last, height_squared) <= height_squared;
                ensure!(
                    rises && rows.into_iter().all(is_below) && sets.union(rows[0], rows[1]),
                    "row {place} is not a link of this tree"
                );
                Ok(Link { height_squared, rows })
            };
            cells.as_chunks().0.iter().enumerate().map(link).collect()
        })?;
        let is_denser = |row: usize, other: u32| {
            other == NONE || cores.get(other as usize).is_some_and(|&core| core < cores[row])
        };
        let denser = if has_denser { self.numbers(DENSER, is_denser)? } else { Vec::new() };
        Ok(Hierarchy { k, dimension, cores_squared: cores, links, denser })
    }

    fn landscape(&self, populations: &[u32], step: Decimal) -> Result<Landscape> {
        let energies = free_energies(populations);
        let grid = in_file(&self.directory.join(RECORD), || Ok(Landscape::grid(&energies, step)?))?;
        let is_denser = |row: usize, other: u32| {
            other == NONE || populations.get(other as usize) > Some(&populations[row])
        };
        let denser = self.numbers(DENSER, is_denser)?;
        let path = self.directory.join(TREE);
        let nodes = in_file(&path, || {
            let mut nodes = Vec::new();
            for line in csv::Reader::from_path(&path)?.into_deserialize() {
                let (number, parent, threshold, population, peak): (usize, f64, f64, u32, u32) =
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

fn narrowed(value: f64) -> Option<u32> {
    if value == -1.0 { Some(NONE) } else { Some(value as u32).filter(|&n| f64::from(n) == value) }
}
