//! Nearly all of each row's nearest rows, in far less time than all pairs take. `docs/design.md` gives the steps.
//!
//! The rows are numbered by a hash of their values, and measured as whole numbers. So the answer
//! depends on the data alone, and not on its order, the threads or the device.

mod cells;
mod descent;
mod lists;
mod meetings;
mod native;
mod opencl;
mod panel;
mod quantized;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::time::Instant;

use log::debug;
use rayon::prelude::*;

use super::Neighbors;
use super::index::Indexer;
use crate::control::{Control, Result, STRETCH};
use crate::points::{NONE, Points};
use crate::tiles::{gathered, inverse, order_of, zeros};
use cells::{Cells, meet_all};
use lists::{Link, Lists};
use meetings::{Finder, among_all};
use quantized::Quantizer;

const STEP: &str = "finding neighbours";
/// Up to so many rows, all pairs take about as long.
const FEW_ROWS: usize = if cfg!(test) { 500 } else { 30_000 };
/// A cell has about a quarter of the root of all rows, but no fewer.
const LEAST_CELL: usize = if cfg!(test) { 16 } else { 128 };
/// The rows whose neighbours are found among all, to measure the recall.
const SAMPLE: usize = 256;
/// The rounds end at this recall, or with one that gains less than so much.
const ENOUGH_RECALL: f64 = 0.93;
const LEAST_GAIN: f64 = 0.01;
const MOST_ROUNDS: usize = 8;

/// Whether [`Indexer::near_rows`] is much faster than an exact search.
pub(crate) fn approximating_pays(rows: usize, columns: usize, k: usize) -> bool {
    // Boxes cull the pairs of few columns, and long lists are slow to keep.
    rows > FEW_ROWS && columns > crate::tiles::MOST_BOXED && 16 * k * k < rows
}

impl Indexer {
    /// For each row, `k` others, most of which are its nearest. There must be more rows than that.
    pub(crate) fn near_rows(
        &self,
        points: &Points,
        k: usize,
        control: &Control,
    ) -> Result<Neighbors> {
        let start = Instant::now();
        control.progress(STEP, 0.0);
        let count = points.rows();
        self.reserve(
            count,
            2 * points.columns().next_multiple_of(32) + 20 * k + 200,
            "clustering",
        )?;
        let shuffled = order_of(&points.fingerprints());
        let quantizer = Quantizer::fit(points, &shuffled, self.simd());
        let rows = quantizer.quantized(&shuffled);
        debug!("rounding to whole numbers: {:.4} s", start.elapsed().as_secs_f64());
        let size = (count.isqrt() / 4).max(LEAST_CELL).max(2 * k);
        let (cells, places) = Cells::new(&mut Finder::new(&rows, self.engine(), control), size)?;
        drop(rows);
        debug!("{} cells: {:.4} s", cells.len(), start.elapsed().as_secs_f64());

        // From here on the rows are numbered cell by cell, so that near ones are near in memory.
        let order = gathered(&shuffled, &places);
        let rows = quantizer.quantized(&order);
        let sampled = gathered(&inverse(&places), &Vec::from_iter(0..count.min(SAMPLE) as u32));
        let sample = quantizer.quantized(&shuffled[..sampled.len()]);
        drop((shuffled, places));
        let mut finder = Finder::new(&rows, self.engine(), control);
        // The sampled rows are among all, and find themselves.
        let nearest =
            among_all(&sample, &rows, k + 1, |meetings, lists| finder.hold(meetings, lists))?;
        let recall = |lists: &Lists| {
            let found = |row: usize| {
                let is_near = |link: &&Link| link.square() <= nearest.of(row)[k].square();
                lists.of(sampled[row] as usize)[..k].iter().filter(is_near).count()
            };
            (0..sample.len()).map(found).sum::<usize>() as f64 / (k * sample.len()) as f64
        };
        let lists = search(&mut finder, cells, k, recall)?;
        let are_far: Vec<bool> =
            rows.norms.par_iter().map(|&norm| quantizer.is_far(norm)).collect();
        drop(finder);
        drop(rows);

        let unit = 1.0 / (quantizer.scale * quantizer.scale);
        let mut others = zeros(count * k);
        let mut squares = zeros(count * k);
        let copy = |(row, (others, squares)): (usize, (&mut [u32], &mut [f64]))| {
            let list = &lists.of(row)[..k];
            let mut is_sure = !are_far[row] && quantizer.resolves(list[k - 1].square());
            for ((other, square), link) in others.iter_mut().zip(squares).zip(list) {
                is_sure &= are_far.get(link.row() as usize) == Some(&false);
                *other = order.get(link.row() as usize).copied().unwrap_or(NONE);
                *square = f64::from(link.square()) * unit;
            }
            (!is_sure).then_some(order[row])
        };
        let parts = others.par_chunks_mut(k).zip(squares.par_chunks_mut(k)).enumerate();
        let unsure: Vec<u32> = parts.with_min_len(STRETCH / k + 1).filter_map(copy).collect();
        drop(lists);
        let mut found = Neighbors::new(inverse(&order), squares, others);
        if !unsure.is_empty() {
            self.search_again(points, (&unsure, &order), &mut found, control)?;
        }
        control.progress(STEP, 1.0);
        debug!("{STEP}: {:.4} s", start.elapsed().as_secs_f64());
        Ok(found)
    }

    /// Rows that lie too close together or too far out for the whole numbers are `unsure`. They search
    /// again among each other and the rows that they have found, on a scale of their own.
    fn search_again(
        &self,
        points: &Points,
        (unsure, order): (&[u32], &[u32]),
        found: &mut Neighbors,
        control: &Control,
    ) -> Result<()> {
        let k = found.rows(0).len();
        let mut are_taken = vec![false; points.rows()];
        let near = unsure.iter().flat_map(|&row| found.rows(row as usize));
        let taken = unsure.iter().chain(near).chain(&order[..=k]).filter(|&&row| row != NONE);
        taken.for_each(|&row| are_taken[row as usize] = true);
        let taken = Vec::from_iter(order.iter().copied().filter(|&row| are_taken[row as usize]));
        debug!("{} rows search again, among {}", unsure.len(), taken.len());
        let some = points.subset(&taken);
        let indexer = self.with(&some);
        let is_smaller = 10 * taken.len() < 9 * points.rows();
        let again = match is_smaller && approximating_pays(taken.len(), points.columns(), k) {
            true => indexer.near_rows(&some, k, control)?,
            false => indexer.index(&some, control)?.knn(k, control)?,
        };
        let places = crate::tiles::scattered(points.rows(), &taken, |place| place as u32);
        for &row in unsure {
            let place = places[row as usize] as usize;
            found.set(
                row as usize,
                again.distances_squared(place),
                &gathered(&taken, again.rows(place)),
            );
        }
        Ok(())
    }
}

/// The lists of all rows, as good by their `recall` as pays.
fn search(
    finder: &mut Finder,
    mut cells: Cells,
    k: usize,
    recall: impl Fn(&Lists) -> f64,
) -> Result<Lists> {
    /// A row stays open while a step gives it more new links than this.
    const FEW_LINKS: usize = 1;
    let start = Instant::now();
    let control = finder.control;
    let report = |what: &str, done: f64, lists: &Lists| {
        control.progress(STEP, done);
        debug!("{what}: recall {:.3} after {:.4} s", recall(lists), start.elapsed().as_secs_f64());
    };
    let mut lists = Lists::new(finder.rows.len(), k.max(16));
    cells.stay(finder, &mut lists)?;
    report("own cells", 0.2, &lists);
    lists.each().for_each(|list| list.iter_mut().for_each(|link| link.set_new(false)));
    let is_open = |list: &[Link]| list.iter().filter(|link| link.is_new()).count() > FEW_LINKS;
    let first = Cells::VISITS / 2;
    cells.visit(|_| 0..first, finder, &mut lists)?;
    report("the nearest cells", 0.4, &lists);

    // Each row's first further choice, if it has any left.
    let mut nexts = Vec::new();
    nexts.par_extend(lists.each().map(|list| {
        let next = if is_open(list) { first } else { Cells::VISITS };
        list.iter_mut().for_each(|link| link.set_new(false));
        next as u8
    }));
    let lost = lost_rows(&lists, k, 1.5, finder.rows.len() / 32);
    cells.choose_among_all(&lost, finder)?;
    lost.iter().for_each(|&row| nexts[row as usize] = 0);
    cells.visit(|row| nexts[row].into()..Cells::VISITS, finder, &mut lists)?;
    report("further cells", 0.6, &lists);
    // The rounds follow all links of the rows that are still open.
    lists.each().zip(nexts).for_each(|(list, next)| {
        let is_open = next == 0 || is_open(list);
        list.iter_mut().for_each(|link| link.set_new(is_open));
    });
    drop(cells);
    // The first round is for small groups, which the cells scatter, and which are too few to lower the recall much.
    for round in 1..=MOST_ROUNDS {
        let before = recall(&lists);
        descent::round(finder, &mut lists)?;
        report("neighbours' neighbours", 1.0 - 0.4 / (round + 1) as f64, &lists);
        if recall(&lists) >= ENOUGH_RECALL || recall(&lists) < before + LEAST_GAIN {
            break;
        }
    }
    // The links of a row that is still lost could join two small groups.
    let lost = lost_rows(&lists, k, 4.0, SAMPLE);
    meet_all(finder, &lost, finder.rows, &mut lists)?;
    Ok(lists)
}

/// Up to the `most` rows whose last square is furthest above that of their last neighbour, and at least
/// so many `times` that. They may have missed their group.
fn lost_rows(lists: &Lists, k: usize, times: f32, most: usize) -> Vec<u32> {
    let last_of = |row: u32| lists.of(row as usize)[k - 1];
    let excess = |row: u32| {
        let last = last_of(row);
        let usual = if last.row() == NONE { 0 } else { last_of(last.row()).square() };
        let ratio = last.square() as f32 / (usual + 1) as f32;
        (ratio > times).then_some((Reverse(ratio.to_bits()), row))
    };
    let rows = (0..(lists.links.len() / lists.width) as u32).into_par_iter();
    let mut lost: Vec<_> = rows.with_min_len(STRETCH).filter_map(excess).collect();
    lost.par_sort_unstable();
    let mut lost = Vec::from_iter(lost.into_iter().map(|(_, row)| row).take(most));
    lost.sort_unstable();
    lost
}
