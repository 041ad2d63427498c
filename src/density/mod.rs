//! The methods: each takes an index and options, and gives a [`Clustering`].

mod cluster;
mod clustering;
mod dbscan;
mod forest;
mod grid;
mod hierarchy;
mod lump;
mod lumping;
mod merge_tree;
mod ranking;
mod state_counts;
mod states;
#[cfg(test)]
mod tests;

pub use cluster::DensityCluster;
pub(crate) use cluster::{GivenRadius, Landscape, MinPopulation};
pub use clustering::Clustering;
pub(crate) use clustering::Method;
pub use dbscan::Dbscan;
pub(crate) use grid::{Decimal, Grid};
pub(crate) use hierarchy::{
    AutoCluster, Branch, Hdbscan, Hierarchy, Link, Selection, tree_row_bytes,
};
pub(crate) use lump::{Lump, Lumped};
pub(crate) use lumping::Lumping;
pub(crate) use merge_tree::{MergeTree, Node};
pub(crate) use ranking::{Descent, free_energies, free_energy};
pub(crate) use state_counts::state_count_steps;
pub(crate) use states::{NOISE, Share, StateSummary, microstates, signed};
