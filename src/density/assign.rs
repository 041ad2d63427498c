//! Labels new rows from a saved clustering.

use anyhow::Result;

use super::{Method, NOISE, Saved};
use crate::neighbors::Engine;
use crate::table::Matrix;

/// The state of each new row's nearest clustered row. After DBSCAN, only core rows in reach count.
pub(crate) fn assign(engine: &Engine, saved: &Saved, rows: &Matrix) -> Result<Vec<u32>> {
    let index = engine.index_for(&saved.coordinates, rows)?;
    let nearest = match saved.record.method {
        Method::Cluster { .. } => index.nearest(None, |_| 0, |_| 1)?,
        Method::Dbscan { radius, min_points } => index.nearest(
            Some(radius),
            |row| u32::from(saved.populations[row] < min_points),
            |_| 1,
        )?,
    };
    Ok(nearest
        .rows
        .iter()
        .map(|&row| saved.states.get(row as usize).copied().unwrap_or(NOISE))
        .collect())
}
