//! The neighbour graph, its communities and its map.
//!
//! Weights are whole numbers, ties go to the lower label, random orders have fixed seeds, and a
//! parallel step reads only the state before it. So no result depends on the threads.

mod communities;
mod ensemble;
mod exactly;
mod hubs;
mod layout;
mod lists;
mod louvain;
mod map;
mod merging;
mod search;
mod small_groups;
#[cfg(test)]
mod tests;
mod weighted;

pub(crate) use communities::Communities;
pub(crate) use layout::Layout;
pub(crate) use lists::{NeighborLists, link_weights};
pub(crate) use map::{draw, place_among};
pub(crate) use search::Rows;
