//! A finished clustering, and the directory that holds it (`docs/method.md` lists the files).
//!
//! Every later release must open what this one writes: a change of layout needs a new [`FORMAT`],
//! and a reader for the old one.

mod arrays;
mod read;
mod write;

use serde::{Deserialize, Serialize};

pub(crate) use write::OutDir;

use super::{Decimal, Landscape};
use crate::neighbors::Radius;
use crate::table::Coordinates;

const FORMAT: u32 = 1;

const RECORD: &str = "record.json";
const COORDINATES: &str = "coordinates.npy";
const STATES: &str = "states.npy";
const POPULATIONS: &str = "populations.npy";
const SUMMARY: &str = "states.csv";
const ENERGIES: &str = "free_energies.npy";
const DENSER: &str = "nearest_denser.npy";
const ROW_NODES: &str = "tree_nodes.npy";
const TREE: &str = "tree.csv";
const COMMON_FILES: [&str; 4] = [COORDINATES, STATES, POPULATIONS, SUMMARY];
/// What `cluster` writes and `dbscan` does not.
const LANDSCAPE_FILES: [&str; 4] = [ENERGIES, DENSER, ROW_NODES, TREE];

pub(crate) struct Saved {
    pub(crate) record: Record,
    pub(crate) coordinates: Coordinates,
    /// By row, from 1 by falling size, or [`super::NOISE`].
    pub(crate) states: Vec<u32>,
    pub(crate) populations: Vec<u32>,
    /// After `cluster` only.
    pub(crate) landscape: Option<Landscape>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    format: u32,
    /// Of the program.
    pub(crate) version: String,
    /// Its arguments, from the subcommand on.
    pub(crate) command: Vec<String>,
    #[serde(flatten)]
    pub(crate) method: Method,
    pub(crate) rows: usize,
    pub(crate) columns: Vec<Column>,
    pub(crate) inputs: Vec<Input>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "lowercase")]
pub(crate) enum Method {
    Cluster {
        radius: Radius,
        link_radius: Radius,
        step: Decimal,
        min_population: usize,
        /// The coring window in frames, if the states were cored.
        core: Option<std::num::NonZeroUsize>,
    },
    Dbscan {
        radius: Radius,
        min_points: u32,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// In the first input, from 1.
    pub(crate) position: usize,
    /// 0 is none.
    pub(crate) period: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) name: String,
    pub(crate) rows: usize,
}

impl Record {
    pub(crate) fn new(command: Vec<String>, method: Method, coordinates: &Coordinates) -> Self {
        let Coordinates { matrix, names, positions, periods, sources } = coordinates;
        let column = |index: usize| Column {
            name: names[index].clone(),
            position: positions[index],
            period: periods[index],
        };
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            command,
            method,
            rows: matrix.rows(),
            columns: (0..names.len()).map(column).collect(),
            inputs: sources
                .iter()
                .map(|source| Input { name: source.name.clone(), rows: source.rows })
                .collect(),
        }
    }

    /// The input that a row came from, and the row's number within it.
    pub(crate) fn origin_of(&self, mut row: usize) -> (&str, usize) {
        for input in &self.inputs {
            if row < input.rows {
                return (&input.name, row);
            }
            row -= input.rows;
        }
        unreachable!("the inputs' rows add up to all rows")
    }
}
