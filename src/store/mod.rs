//! The directory that holds a finished clustering (`docs/method.md` lists the files).
//!
//! Every later release must open what this one writes: a change of layout needs a new [`FORMAT`],
//! and a reader for the old one.

mod read;
mod write;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use write::OutDir;

use crate::density::{Clustering, Method};
use crate::table::{Coordinates, Source};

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

fn own_files() -> impl Iterator<Item = &'static str> {
    [RECORD].into_iter().chain(COMMON_FILES).chain(LANDSCAPE_FILES)
}

/// The saved directory that this file is a part of, if any.
pub(crate) fn directory_of(file: &Path) -> Option<PathBuf> {
    let file = file.canonicalize().ok()?;
    let directory = file.parent().filter(|_| own_files().any(|name| file.ends_with(name)))?;
    read::record(directory).is_ok().then(|| directory.to_owned())
}

pub(crate) fn holds_coordinates(file: &Path) -> bool {
    file.ends_with(COORDINATES)
}

pub(crate) fn holds_states(file: &Path) -> bool {
    file.ends_with(STATES)
}

pub(crate) struct Saved {
    /// Of the program.
    pub(crate) version: String,
    /// Its arguments, from the subcommand on.
    pub(crate) command: Vec<String>,
    pub(crate) coordinates: Coordinates,
    pub(crate) clustering: Clustering,
}

impl Saved {
    pub(crate) fn new(
        command: Vec<String>,
        coordinates: Coordinates,
        clustering: Clustering,
    ) -> Self {
        Self { version: env!("CARGO_PKG_VERSION").to_owned(), command, coordinates, clustering }
    }
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    version: String,
    command: Vec<String>,
    #[serde(flatten)]
    method: Method,
    rows: usize,
    columns: Vec<Column>,
    inputs: Vec<Source>,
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
