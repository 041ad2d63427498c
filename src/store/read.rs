//! Reads a directory, and checks all that later steps rely on.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use petgraph::unionfind::UnionFind;

use super::*;
use crate::control::{Control, Setting, memory, note, refuse};
use crate::density::{
    Decimal, Hierarchy, Landscape, Link, Lumped, MergeTree, NOISE, Node, free_energies,
};
use crate::neighbors::Populations;
use crate::points::{MAX_COLUMNS, Metric, NONE, RowMap, RowRange, Transform, Transformed, Weights};
use crate::table::{ReadOptions, RowReader, read_dataset};

/// Memory for the results of each row, and for drawing them. Those with a spanning tree take twice that.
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
        let is_subset = record.chosen_rows.is_some() && rows >= Some(record.rows);
        ensure!(
            rows == Some(record.rows) || is_subset,
            "the inputs' rows do not add up to {}",
            record.rows
        );
        let may_lack_columns = matches!(record.method, Method::Lump(_));
        ensure!(
            record.rows > 0 && (may_lack_columns || !record.columns.is_empty()),
            "it has no rows or no columns"
        );
        ensure!(record.columns.iter().all(Column::has_a_fit_period), "a period is out of range");
        record.range()?;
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

/// The states of a directory, for those who need nothing else of it.
pub(crate) struct SavedStates {
    pub(crate) directory: PathBuf,
    pub(crate) path: PathBuf,
    /// With a row for each line of the file.
    trajectories: Vec<Source>,
    is_weighted: bool,
}

impl SavedStates {
    /// If the path is a saved directory, or the file of states in one.
    pub(crate) fn find(path: &Path) -> Result<Option<Self>> {
        let is_within = holds_states(path) && directory_of(path).is_some();
        let directory = if is_within { path.parent().unwrap_or(path) } else { path };
        if !directory.join(RECORD).exists() {
            return Ok(None);
        }
        let record = record(directory)?;
        let trajectories =
            RowMap::new(record.inputs.clone(), record.range()?, Vec::new()).sources();
        let (path, directory) = (directory.join(STATES), directory.to_owned());
        Ok(Some(Self { directory, path, trajectories, is_weighted: record.weighted }))
    }

    /// That of the trajectories, from that which was `read` of the file.
    pub(crate) fn row_map(&self, read: &RowMap, control: &Control) -> Result<RowMap> {
        let row_map = RowMap::new(self.trajectories.clone(), read.range(), Vec::new());
        in_file(&self.path, || ensure_shape([read.lines(), 1], [row_map.lines(), 1]))?;
        if self.is_weighted {
            control.note(note!(
                Kinetics: self.path.display().to_string(), " is from a run with weights, but frames and transitions count as they were sampled"
            ));
        }
        Ok(row_map)
    }
}

impl Saved<'static> {
    pub(crate) fn read(directory: &Path) -> Result<Self> {
        let record = record(directory)?;
        let copies = 1 + usize::from(record.scale.is_some());
        let row_bytes = 8 * copies * record.columns.len()
            + ROW_BYTES * (1 + usize::from(record.dimension.is_some()));
        memory::ensure_fits(
            record.rows.saturating_mul(row_bytes) as u64,
            &format!("working on {}", directory.display()),
        )?;
        let mut coordinates = coordinates(directory, &record)?;
        let files = Files { directory, rows: record.rows, row_map: &coordinates.row_map };
        if record.weighted {
            let values = files.by_row(WEIGHTS, |_, weight| Some(weight))?;
            let weights = || Ok(Weights::new(values, |row| format!("row {row}"))?);
            coordinates.weights = Some(in_file(&directory.join(WEIGHTS), weights)?);
        }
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
        let is_sum = |sum: &f64| (0.0..=f64::MAX).contains(sum);
        let populations = || match record.weighted {
            true => files
                .by_row(POPULATIONS, |_, sum| Some(sum).filter(is_sum))
                .map(Populations::Weighted),
            false => files
                .numbers(POPULATIONS, |_, count| counts.contains(&count))
                .map(Populations::Counted),
        };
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
            Method::Lump(_) => {
                let microstates = files.numbers(MICROSTATES, |_, _| true)?;
                let energies =
                    files.by_row(ENERGIES, |_, energy| (energy >= 0.0).then_some(energy))?;
                clustering.lumped = Some(Lumped { microstates, energies, assignments: Vec::new() });
            }
        }
        let Record { version, command, kept: names, .. } = record;
        Ok(Self { version, command, coordinates, clustering, names })
    }

    /// Adds what no later step needs: the scores of `hdbscan`, and the barriers of `auto`.
    pub(crate) fn read_scores(&mut self, directory: &Path) -> Result<()> {
        let found = &mut self.clustering;
        let files =
            Files { directory, rows: found.states.len(), row_map: &self.coordinates.row_map };
        let shares = |name| files.by_row(name, |_, own| (0.0..=1.0).contains(&own).then_some(own));
        match found.method {
            Method::Hdbscan(_) => {
                found.probabilities = shares(PROBABILITIES)?;
                found.outlier_scores = shares(OUTLIER_SCORES)?;
            }
            Method::Auto { .. } => found.barriers = files.barriers(found.state_count())?,
            _ => {}
        }
        Ok(())
    }
}

impl Record {
    fn range(&self) -> Result<RowRange> {
        self.chosen_rows.as_deref().map_or(Ok(RowRange::default()), str::parse)
    }

    fn transform(&self) -> Result<Transform> {
        let metric = self.metric.as_deref().map_or(Some(Metric::Euclidean), Metric::named);
        let (metric, columns) = (metric.context("its metric is unknown")?, self.columns.len());
        let fits = |scale: &Scale| {
            [&scale.centres, &scale.spreads].map(Vec::len) == [columns; 2]
                && scale.spreads.iter().all(|&spread| spread > 0.0)
        };
        ensure!(self.scale.iter().all(fits), "its scale does not fit its columns");
        ensure!(metric.unit().is_none() || columns == 2, "its places do not have two columns");
        Ok(Transform { metric, scale: self.scale.clone() })
    }
}

fn coordinates(directory: &Path, record: &Record) -> Result<Dataset<'static>> {
    let (range, path) = (record.range()?, directory.join(RECORD));
    if record.columns.is_empty() {
        let row_map = RowMap::new(record.inputs.clone(), range, Vec::new());
        in_file(&path, || ensure_shape([row_map.lines(), 1], [record.rows, 1]))?;
        return Ok(Dataset::unknown(row_map));
    }
    let transform = in_file(&path, || record.transform())?;
    let paths = [directory.join(COORDINATES)];
    in_file(&paths[0], || {
        let skips_missing = record.chosen_rows.is_some();
        let options = ReadOptions { skips_missing, ..ReadOptions::every_column(&Control::new()) };
        let Dataset { points, row_map: stored, kept, .. } = read_dataset(&paths, &options)?;
        let row_map = RowMap::new(record.inputs.clone(), range, stored.skipped_rows().collect());
        ensure_shape([stored.lines(), points.columns()], [row_map.lines(), record.columns.len()])?;
        ensure!(
            points.rows() == record.rows,
            "it has {} whole rows, not {}",
            points.rows(),
            record.rows
        );
        let periods = Vec::from_iter(record.columns.iter().map(|column| column.period));
        let transformed = transform.apply(points.with_periods(&periods)?);
        let Transformed { points, given: original } =
            transformed.ok().context("a row does not fit the metric")?;
        let headings = record.columns.iter().map(Column::heading).collect();
        // The first release holds this only in the text of the command.
        let are_chosen = record.columns_are_chosen
            || record.command.iter().any(|word| word.starts_with("--columns"));
        Ok(Dataset {
            points,
            original,
            transform,
            headings,
            are_chosen,
            row_map,
            kept,
            weights: None,
        })
    })
}

fn ensure_shape(found: [usize; 2], expected: [usize; 2]) -> Result<()> {
    ensure!(found == expected, "its shape is {found:?}, not {expected:?}");
    Ok(())
}

struct Files<'a> {
    directory: &'a Path,
    rows: usize,
    row_map: &'a RowMap,
}

impl Files<'_> {
    /// Row by row. Squares may be larger than any coordinate.
    fn values(&self, name: &str, [lines, columns]: [usize; 2]) -> Result<Vec<f64>> {
        let paths = [self.directory.join(name)];
        in_file(&paths[0], || {
            let mut reader = RowReader::open(&paths, &ReadOptions::default())?;
            let (mut values, width) =
                (Vec::with_capacity(lines * columns), reader.positions().len());
            while let Some(block) = reader.next_block()?.filter(|_| values.len() <= lines * columns)
            {
                values.extend(block.values);
            }
            ensure_shape([values.len() / width.max(1), width], [lines, columns]).map(|()| values)
        })
    }

    /// What `read` makes of each row's value, which is nothing if it is out of place.
    fn by_row<T>(&self, name: &str, read: impl Fn(usize, f64) -> Option<T>) -> Result<Vec<T>> {
        let values = self.values(name, [self.row_map.lines(), 1])?;
        let of_row = |row: usize| {
            let line = self.row_map.line_of(row);
            read(row, values[line])
                .with_context(|| format!("row {line} cannot be {}", values[line]))
        };
        in_file(&self.directory.join(name), || (0..self.rows).map(of_row).collect())
    }

    /// With -1 as [`NONE`].
    fn numbers(&self, name: &str, is_valid: impl Fn(usize, u32) -> bool) -> Result<Vec<u32>> {
        self.by_row(name, |row, value| narrowed(value).filter(|&number| is_valid(row, number)))
    }

    /// The row that has this number in the input.
    fn row(&self, number: f64) -> Option<u32> {
        let whole = Some(number as u64).filter(|&whole| whole as f64 == number)?;
        self.row_map.row_numbered(whole).map(|row| row as u32)
    }

    fn denser(&self, is_denser: impl Fn(usize, usize) -> bool) -> Result<Vec<u32>> {
        self.by_row(DENSER, |row, value| match value {
            -1.0 => Some(NONE),
            _ => self.row(value).filter(|&other| is_denser(other as usize, row)),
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
        let cores =
            self.by_row(CORES, |_, core| (0.0..=f64::MAX).contains(&core).then_some(core))?;
        let cells = self.values(LINKS, [self.rows - 1, 3])?;
        let links = in_file(&self.directory.join(LINKS), || {
            let (mut sets, mut last) = (UnionFind::<u32>::new(self.rows), 0.0);
            let link = |(place, &[a, b, height_squared]): (usize, &[f64; 3])| {
                let rows = [a, b].map(|row| self.row(row).unwrap_or(NONE));
                let is_below =
                    |row: u32| cores.get(row as usize).is_some_and(|&core| core <= height_squared);
                let rises = std::mem::replace(&mut last, height_squared) <= height_squared;
                ensure!(
                    rises
                        && height_squared.is_finite()
                        && rows.into_iter().all(is_below)
                        && sets.union(rows[0], rows[1]),
                    "row {place} is not a link of this tree"
                );
                Ok(Link { height_squared, rows })
            };
            cells.as_chunks().0.iter().enumerate().map(link).collect()
        })?;
        let denser = if has_denser {
            self.denser(|other, row| cores[other] < cores[row])?
        } else {
            Vec::new()
        };
        Ok(Hierarchy { k, dimension, cores_squared: cores, links, denser })
    }

    fn barriers(&self, states: usize) -> Result<Vec<Option<f64>>> {
        #[derive(Deserialize)]
        struct State {
            barrier: Option<f64>,
        }
        let path = self.directory.join(SUMMARY);
        in_file(&path, || {
            let lines = csv::Reader::from_path(&path)?.into_deserialize::<State>();
            let barriers: Vec<_> = lines.map(|line| Ok(line?.barrier)).collect::<Result<_>>()?;
            ensure_shape([barriers.len(), 1], [states, 1]).map(|()| barriers)
        })
    }

    fn landscape(&self, populations: &Populations, step: Decimal) -> Result<Landscape> {
        let energies = free_energies(populations);
        let grid = in_file(&self.directory.join(RECORD), || Ok(Landscape::grid(&energies, step)?))?;
        let denser = self.denser(|other, row| populations.get(other) > populations.get(row))?;
        let path = self.directory.join(TREE);
        let nodes = in_file(&path, || {
            let mut nodes = Vec::new();
            for line in csv::Reader::from_path(&path)?.into_deserialize() {
                let (number, parent, threshold, population, peak): (usize, f64, f64, u32, f64) =
                    line?;
                let peak = self.row(peak).unwrap_or(NONE);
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
            let rows = energies.iter().filter(|energy| energy.is_finite()).count();
            ensure!(total == rows, "it holds {total} rows, not {rows}");
            Ok(nodes)
        })?;
        let is_its_node = |row: usize, node: u32| {
            let level = energies[row].is_finite().then(|| grid.level_of(energies[row]));
            nodes.get(node as usize).map(|node| node.level) == level
                && (level.is_some() || node == NONE)
        };
        let row_nodes = self.numbers(ROW_NODES, is_its_node)?;
        Ok(Landscape { energies, denser, tree: MergeTree { grid, nodes, row_nodes } })
    }
}

fn narrowed(value: f64) -> Option<u32> {
    if value == -1.0 { Some(NONE) } else { Some(value as u32).filter(|&n| f64::from(n) == value) }
}
