//! The [`Index`] and its queries, each on both back ends.
//!
//! Every back end, device count, chunk size and tuning gives the same answer: that of the plain
//! double-precision loop. Callers see input row numbers only.

mod approximate;
mod bridges;
mod digest;
mod dispatch;
pub mod forecast;
mod index;
mod linking;
mod native;
mod opencl;
mod queries;
mod query;
mod reachability;
mod row_filter;
mod schedule;
mod space;
mod spanning;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

pub(crate) use approximate::{approximating_pays, shuffled_rows};
pub use index::Index;
pub(crate) use index::{Indexer, index_bytes};
pub(crate) use queries::Upcoming;
pub(crate) use queries::count::{COUNT_BYTES, Populations};
pub use queries::knn::Neighbors;
pub(crate) use queries::knn::ensure_neighbors;
pub(crate) use queries::search::{Nearest, SEARCH_BYTES};
pub(crate) use spanning::split_ranks;
