//! The back end for CPUs: one block of query rows at a time per thread, in SIMD code that is chosen
//! at run time. It filters as the kernels do, but here the reference rows fill the lanes, so query
//! rows that are far from a tile can be passed over one by one.

mod group;
mod screened;
mod seek;
mod tile;
mod walk;

pub(super) use group::{NOBODY, QueryGroup, list_rows};
pub(super) use screened::ScreenedGroup;
pub(super) use seek::{Candidates, ErrorBounds, ResultSet, seek};
pub(super) use tile::{STRIP, TILE, Tile, TileLine};
pub(super) use walk::{Visitor, walk};
