//! The directory that holds a finished clustering (`docs/method.md` lists the files).
//!
//! Every later release must open what this one writes: a change of layout needs a new [`FORMAT`],
//! and a reader for the old one.

mod projection;
mod read;
mod write;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use projection::{read_projection, write_projection};
pub(crate) use read::SavedStates;
pub(crate) use write::OutDir;

use crate::density::{Clustering, Method};
use crate::points::{Heading, MAX_MAGNITUDE, Scale, Source};
use crate::table::Dataset;

/// The newest. A directory carries the oldest that can hold it, so that earlier releases open it.
const FORMAT: u32 = 4;

const RECORD: &str = "record.json";
const COORDINATES: &str = "coordinates.npy";
pub(crate) const STATES: &str = "states.npy";
const POPULATIONS: &str = "populations.npy";
const SUMMARY: &str = "states.csv";
const ENERGIES: &str = "free_energies.npy";
const DENSER: &str = "nearest_denser.npy";
const ROW_NODES: &str = "tree_nodes.npy";
const TREE: &str = "tree.csv";
const CORES: &str = "squared_core_distances.npy";
const LINKS: &str = "spanning_tree.npy";
const PROBABILITIES: &str = "probabilities.npy";
const OUTLIER_SCORES: &str = "outlier_scores.npy";
const WEIGHTS: &str = "row_weights.npy";
const MICROSTATES: &str = "microstates.npy";
const MICROSTATE_TABLE: &str = "microstates.csv";

/// Those that the method of this name writes, besides the record and the weights.
fn files_of(method: &str) -> impl Iterator<Item = &'static str> {
    let own: &[&str] = match method {
        "cluster" => &[POPULATIONS, ENERGIES, DENSER, ROW_NODES, TREE],
        "dbscan" => &[POPULATIONS],
        "hdbscan" => &[CORES, LINKS, PROBABILITIES, OUTLIER_SCORES],
        "lump" => &[MICROSTATES, ENERGIES, MICROSTATE_TABLE],
        _ => &[CORES, LINKS, DENSER],
    };
    [COORDINATES, STATES, SUMMARY].into_iter().chain(own.iter().copied())
}

/// The saved directory that this file is a part of, if any.
pub(crate) fn directory_of(file: &Path) -> Option<PathBuf> {
    let file = file.canonicalize().ok()?;
    let directory = file.parent()?;
    let mut names = read::record(directory).ok()?.files().chain([RECORD]);
    names.any(|name| file.ends_with(name)).then(|| directory.to_owned())
}

pub(crate) fn is_saved(directory: &Path) -> bool {
    read::record(directory).is_ok()
}

pub(crate) fn holds_coordinates(file: &Path) -> bool {
    file.ends_with(COORDINATES)
}

pub(crate) fn holds_states(file: &Path) -> bool {
    file.ends_with(STATES)
}

pub(crate) struct Saved<'a> {
    /// Of the program.
    pub(crate) version: String,
    /// Its arguments, from the subcommand on; or the one call in Python.
    pub(crate) command: Vec<String>,
    pub(crate) coordinates: Dataset<'a>,
    pub(crate) clustering: Clustering,
    pub(crate) names: Names,
}

/// This many states are told apart in a report. More would be slow, and no use to the eye.
pub(crate) const NAMED_STATES: usize = 2000;

/// What the first few kept columns say of the largest states' representative rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Names {
    pub(crate) columns: Vec<String>,
    pub(crate) by_state: Vec<Vec<String>>,
}

impl Names {
    fn of(rows: &Dataset, found: &Clustering) -> Self {
        const MOST_COLUMNS: usize = 2;
        const MOST_CHARACTERS: usize = 120;
        let is_coordinate =
            |name: &String| rows.headings.iter().any(|heading| heading.label() == *name);
        let others = rows.kept.names.iter().enumerate().filter(|own| !is_coordinate(own.1));
        let (places, columns): (Vec<_>, Vec<String>) =
            others.take(MOST_COLUMNS).map(|(at, name)| (at, name.clone())).unzip();
        if columns.is_empty() {
            return Self::default();
        }
        let text = |line, at| {
            String::from_utf8_lossy(rows.kept.cell(line, at).text)
                .chars()
                .take(MOST_CHARACTERS)
                .collect()
        };
        let lines = found
            .summaries()
            .into_iter()
            .take(NAMED_STATES)
            .map(|own| rows.row_map.line_of(own.representative));
        Self {
            columns,
            by_state: lines.map(|line| places.iter().map(|&at| text(line, at)).collect()).collect(),
        }
    }

    fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }
}

impl<'a> Saved<'a> {
    pub(crate) fn new(
        command: Vec<String>,
        coordinates: Dataset<'a>,
        clustering: Clustering,
    ) -> Self {
        let (version, names) =
            (env!("CARGO_PKG_VERSION").to_owned(), Names::of(&coordinates, &clustering));
        Self { version, command, coordinates, clustering, names }
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    version: String,
    command: Vec<String>,
    #[serde(flatten)]
    method: Method,
    /// Of the data, for the methods that estimate it.
    #[serde(skip_serializing_if = "Option::is_none")]
    dimension: Option<f64>,
    /// Those that were clustered.
    rows: usize,
    /// None if states were lumped without their coordinates.
    columns: Vec<Column>,
    /// With all the rows that were read.
    inputs: Vec<Source>,
    /// Whether the user picked the columns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    columns_are_chosen: bool,
    /// These three need format 3. With the last, each array has a line for each of these rows,
    /// clustered or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    metric: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<Scale>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chosen_rows: Option<String>,
    /// This needs format 4, as `lump` does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    weighted: bool,
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    kept: Names,
}

impl Record {
    /// Those of its directory, besides itself.
    fn files(&self) -> impl Iterator<Item = &'static str> + use<> {
        let has_columns = !self.columns.is_empty();
        let own =
            files_of(self.method.name()).filter(move |&name| has_columns || name != COORDINATES);
        own.chain(self.weighted.then_some(WEIGHTS))
    }
}

#[derive(Serialize, Deserialize)]
struct Column {
    /// Its label, if it has no name.
    name: String,
    /// In the first input, from 1.
    position: usize,
    /// 0 is none.
    period: f64,
}

impl Column {
    fn list(headings: &[Heading], periods: &[f64]) -> Vec<Self> {
        let pairs = headings.iter().zip(periods);
        pairs
            .map(|(own, &period)| Self { name: own.label(), position: own.position, period })
            .collect()
    }

    fn heading(&self) -> Heading {
        Heading::read(Some(&self.name), self.position)
    }

    fn has_a_fit_period(&self) -> bool {
        (0.0..=MAX_MAGNITUDE).contains(&self.period)
    }
}
