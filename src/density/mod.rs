//! Density clustering: from populations to free energies, the merge tree and states.
//!
//! [`cluster`] runs the whole method of Sittel and Stock (JCTC 2016). Its steps, in order:
//! [`nearest_rows`] and [`lumping_radius`]; `Index::count` and [`free_energies`]; a [`Ranking`] and
//! its [`Ranking::nearest_denser`]; the [`MergeTree`]; its [`MergeTree::seeds`]; [`microstates`].

mod assign;
mod dbscan;
mod forest;
mod grid;
mod landscape;
mod lumping;
mod merge_tree;
mod ranking;
mod saved;
mod state_counts;
mod states;
#[cfg(test)]
mod tests;

pub(crate) use assign::{assign, take_saved_columns};
pub(crate) use dbscan::dbscan;
pub(crate) use grid::{Decimal, Grid};
pub(crate) use landscape::{Landscape, LinkRadius, MinPopulation, Radii, cluster};
pub(crate) use lumping::{lumping_radius, nearest_rows, warn_of_outliers};
pub(crate) use merge_tree::{MergeTree, Node};
pub(crate) use ranking::{Ranking, free_energies};
pub(crate) use saved::{Method, OutDir, Record, Saved};
pub(crate) use state_counts::state_count_steps;
pub(crate) use states::{NOISE, StateSummary, by_falling_size, microstates, signed, summarize};
