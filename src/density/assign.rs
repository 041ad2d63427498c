//! Labels new rows from a saved clustering.

use anyhow::Result;
use ndarray::Array2;

use super::{Method, NOISE, Saved};
use crate::neighbors::Engine;
use crate::table::{Coordinates, Matrix};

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

/// Cuts `rows` down to the columns that were clustered, in their order, if it is plain which those
/// are: by their names, or in files without names by the positions that `--columns` chose.
pub(crate) fn take_saved_columns(mut rows: Coordinates, saved: &Saved) -> Coordinates {
    let known = &saved.coordinates;
    let was_chosen = !known.positions.iter().copied().eq(1..=known.positions.len())
        || saved.record.command.iter().any(|word| word.starts_with("--columns"));
    let places = match (has_names(known), has_names(&rows)) {
        (true, true) => places_of(&known.names, &rows.names),
        (false, false) if was_chosen => places_of(&known.positions, &rows.positions),
        _ => None,
    };
    let Some(places) = places.filter(|places| !places.iter().copied().eq(0..rows.names.len()))
    else {
        return rows;
    };
    let shape = (rows.matrix.rows(), places.len());
    rows.matrix = match &rows.matrix {
        Matrix::F32(all) => Matrix::F32(Array2::from_shape_fn(shape, |(i, k)| all[[i, places[k]]])),
        Matrix::F64(all) => Matrix::F64(Array2::from_shape_fn(shape, |(i, k)| all[[i, places[k]]])),
    };
    rows.names = places.iter().map(|&place| rows.names[place].clone()).collect();
    rows.positions = places.iter().map(|&place| rows.positions[place]).collect();
    rows.periods = places.iter().map(|&place| rows.periods[place]).collect();
    log::info!(
        "{}: taking columns {}, to match the clustering (--columns overrides this)",
        rows.sources[0].name,
        Vec::from_iter(rows.positions.iter().map(usize::to_string)).join(","),
    );
    rows
}

fn has_names(rows: &Coordinates) -> bool {
    let mut columns = rows.names.iter().zip(&rows.positions);
    columns.any(|(name, position)| *name != format!("column {position}"))
}

/// Where each of `wanted` stands in `all`, if each is there exactly once.
fn places_of<T: PartialEq>(wanted: &[T], all: &[T]) -> Option<Vec<usize>> {
    let place = |item: &T| {
        let mut found = (0..all.len()).filter(|&place| all[place] == *item);
        found.next().filter(|_| found.next().is_none())
    };
    wanted.iter().map(place).collect()
}
