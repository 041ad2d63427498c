//! The map: a neighbour embedding, in which rows that are near each other stay so.

use rayon::prelude::*;

use super::leading::{leading_components, sample_size};
use crate::control::{Control, Result, Setting, require};
use crate::device::Engine;
use crate::graph::{self, NeighborLists, Rows, link_weights};
use crate::neighbors::{Index, Indexer, approximating_pays, shuffled_rows};
use crate::points::Points;
use crate::tiles::{gathered, later_copies, scattered};

const NEIGHBORS: usize = 15;
/// Estimated bytes per row: the lists, the graph of both their directions, and the places.
pub(crate) const MAP_BYTES: usize = 160 + 52 * NEIGHBORS;

/// The dimensions of a map, if the user asks for `dims`.
pub(crate) fn map_dimensions(dims: Option<usize>) -> Result<usize> {
    let dims = dims.unwrap_or(2);
    require!(matches!(dims, 2 | 3), Setting::Dims.to(dims), ": a map has 2 or 3 dimensions");
    Ok(dims)
}

/// The place of each row, in so many `dimensions`. Equal rows get the same.
pub(crate) fn draw_map(
    all: &Points,
    dimensions: usize,
    engine: &Engine,
    control: &Control,
) -> Result<Vec<f64>> {
    let copies = later_copies(all);
    let mut firsts = Vec::from_iter(0..all.rows() as u32);
    copies.iter().for_each(|&[row, first]| firsts[row as usize] = first);
    let distinct =
        Vec::from_iter((0..all.rows() as u32).filter(|&row| firsts[row as usize] == row));
    if distinct.len() == 1 {
        return Ok(vec![0.0; all.rows() * dimensions]);
    }
    let subset = (!copies.is_empty()).then(|| all.subset(&distinct));
    let points = subset.as_ref().unwrap_or(all);
    let numbers = gathered(&scattered(all.rows(), &distinct, |at| at as u32), &firsts);
    match dimensions {
        2 => draw::<2>(points, &numbers, engine, control),
        _ => draw::<3>(points, &numbers, engine, control),
    }
}

/// The places of the rows that have these `numbers`.
fn draw<const D: usize>(
    points: &Points,
    numbers: &[u32],
    engine: &Engine,
    control: &Control,
) -> Result<Vec<f64>> {
    let (rows, indexer) = (points.rows(), &Indexer::new(points, engine));
    indexer.reserve(rows, MAP_BYTES, "mapping")?;
    let k = NEIGHBORS.min(rows - 1);
    let shuffled = shuffled_rows(points);
    let pays = approximating_pays(rows, points.columns(), k);
    let found = Rows { points, indexer, index: None }.neighbors(&shuffled, k, pays, control)?.0;
    let lists = NeighborLists::new(rows, k, |row| (found.rows(row), found.distances_squared(row)));
    drop(found);
    let start = start::<D>(points, &shuffled);
    let places = gathered(&graph::draw(lists, shuffled, &start, control)?, numbers);
    Ok(places.par_iter().flat_map_iter(|place| place.map(|value| rounded(value.into()))).collect())
}

/// Further digits would be noise, and make the text long.
fn rounded(value: f64) -> f64 {
    (value * 1e5).round() / 1e5 + 0.0
}

/// The principal components, which give the map its layout as a whole. Far rows are drawn in, and
/// a little noise keeps rows from starting on one spot or line.
fn start<const D: usize>(points: &Points, shuffled: &[u32]) -> Vec<[f32; D]> {
    let sample = Vec::from_iter(shuffled[..sample_size(points)].iter().map(|&row| row as usize));
    let components = leading_components(points, &sample, D);
    let components = components.as_chunks::<D>().0;
    let median = |value: &dyn Fn(usize) -> f64| {
        let mut values = Vec::from_iter(sample.iter().map(|&row| value(row)));
        *values.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1
    };
    let centre: [f64; D] = std::array::from_fn(|axis| median(&|row| components[row][axis]));
    let offset = |row: usize, axis: usize| components[row][axis] - centre[axis];
    let spread = median(&|row| (0..D).map(|axis| offset(row, axis).abs()).fold(0.0, f64::max));
    let mut start = vec![[0.0; D]; points.rows()];
    let mut random = fastrand::Rng::with_seed(0);
    for &row in shuffled {
        for (axis, value) in start[row as usize].iter_mut().enumerate() {
            let scaled = (offset(row as usize, axis) / spread.max(1e-300)).clamp(-1e3, 1e3);
            *value = (6.0 * libm::asinh(scaled / 2.0) + 0.02 * (random.f64() - 0.5)) as f32;
        }
    }
    start
}

/// The places of `new` rows on the map of the `known` ones. Each depends on its own row alone, and
/// one that equals a known row gets that one's place.
pub(crate) fn place_on_map(
    (known, places): (&Points, &[f64]),
    new: &Points,
    engine: &Engine,
    control: &Control,
) -> Result<Vec<f64>> {
    let dimensions = places.len() / known.rows();
    let index = Index::new(known, engine, control)?;
    let found = index.around(new, control)?.knn(NEIGHBORS.min(known.rows()), control)?;
    let mut placed = vec![0.0; new.rows() * dimensions];
    placed.par_chunks_mut(dimensions).enumerate().with_min_len(256).for_each(|(row, place)| {
        let squares = found.distances_squared(row);
        let others = found.rows(row).iter().take(if squares[0] == 0.0 { 1 } else { NEIGHBORS });
        let others = others.map(|&other| &places[other as usize * dimensions..][..dimensions]);
        graph::place_among(&Vec::from_iter(others.zip(link_weights(squares, 1.0))), place);
        place.iter_mut().for_each(|value| *value = rounded(*value));
    });
    Ok(placed)
}
