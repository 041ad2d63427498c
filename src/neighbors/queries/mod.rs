//! One file for each query: its method of the index, its walk on the CPU, and its kernel's state.

pub(super) mod count;
pub(super) mod knn;
pub(super) mod search;
mod shortlist;
