//! Nearly all of each row's nearest rows, in far less time than all pairs take. `docs/design.md` gives the steps.
//!
//! The rows are numbered by a hash of their values, and measured as whole numbers. So the answer
//! depends on the data alone, and not on its order, the threads or the device.

mod cells;
mod descent;
mod far_groups;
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
use crate::tiles::{gathered, inverse, order_of};
use cells::{Cells, meet_all};
use far_groups::FarGroups;
use lists::{Link, Lists};
use meetings::{Finder, among_all};
use quantized::Quantizer;

const STEP: &str = "finding neighbours";
/// Up to so many rows, all pairs take a second or two at the most.
const FEW_ROWS: usize = if cfg!(test) { 500 } else { 30_000 };
/// A cell has about a quarter of the root of all rows, but no fewer.
const LEAST_CELL: usize = if cfg!(test) { 16 } else { 128 };
/// The rows whose neighbours are found among all, to measure the recall.
const CHECKED: usize = 256;
/// The rounds end at this recall, or with one that gains less than so much.
const ENOUGH_RECALL: f64 = 0.93;
const LEAST_GAIN: f64 = 0.01;
const MOST_ROUNDS: usize = 8;
/// So few rows find their nearest among all sooner than all rows find most of theirs.
const FEW_ASKERS: usize = FEW_ROWS / 8;

/// Whether [`Indexer::near_rows`] is much faster than an exact search.
pub(crate) fn approximating_pays(rows: usize, columns: usize, k: usize) -> bool {
    rows > FEW_ROWS && suits(rows, columns, k)
}

/// Boxes cull the pairs of few columns, and long lists are slow to keep.
fn suits(rows: usize, columns: usize, k: usize) -> bool {
    columns > crate::tiles::MOST_BOXED && 16 * k * k < rows
}

/// The rows in a random order that depends on their values alone.
pub(crate) fn shuffled_rows(points: &Points) -> Vec<u32> {
    order_of(&points.fingerprints())
}

impl Indexer {
    /// For each row, `k` others, most of which are its nearest. There must be more rows than that.
    pub(crate) fn near_rows(
        &self,
        points: &Points,
        shuffled: &[u32],
        k: usize,
        control: &Control,
    ) -> Result<Neighbors> {
        let start = Instant::now();
        control.progress(STEP, 0.0);
        let found = self.near_rows_of(points, shuffled, &|_| true, k, control)?;
        control.progress(STEP, 1.0);
        debug!("{STEP}: {:.4} s", start.elapsed().as_secs_f64());
        Ok(found)
    }

    /// Only a row that `asks` is sure to get a proper list.
    fn near_rows_of(
        &self,
        points: &Points,
        shuffled: &[u32],
        asks: &(dyn Fn(usize) -> bool + Sync),
        k: usize,
        control: &Control,
    ) -> Result<Neighbors> {
        let count = points.rows();
        let row_bytes = 2 * points.columns().next_multiple_of(32) + 20 * k + 200;
        self.reserve(count, row_bytes, "clustering")?;
        let Some(FarGroups { groups, margins }) = FarGroups::find(points, shuffled) else {
            return self.on_one_scale(points, shuffled, asks, k, control);
        };
        debug!("{} far groups", groups.len());
        let mut found = Neighbors::new(inverse(shuffled), k, |_, own, _| own.fill(f64::INFINITY));
        for group in groups.iter().filter(|group| group.len() > k) {
            self.search_among((points, group), asks, true, &mut found, control)?;
        }
        let reaches_out =
            |row: usize| asks(row) && found.distances_squared(row)[k - 1].sqrt() > margins[row];
        let reach_out: Vec<bool> = (0..count).into_par_iter().map(reaches_out).collect();
        self.search_among((points, shuffled), &|row| reach_out[row], false, &mut found, control)?;
        Ok(found)
    }

    fn on_one_scale(
        &self,
        points: &Points,
        shuffled: &[u32],
        asks: &(dyn Fn(usize) -> bool + Sync),
        k: usize,
        control: &Control,
    ) -> Result<Neighbors> {
        let start = Instant::now();
        let count = points.rows();
        let quantizer = Quantizer::fit(points, shuffled, self.simd());
        let rows = quantizer.quantized(shuffled);
        debug!("rounding to whole numbers: {:.4} s", start.elapsed().as_secs_f64());
        let size = (count.isqrt() / 4).max(LEAST_CELL).max(2 * k);
        let (cells, places) = Cells::new(&mut Finder::new(&rows, self, control), size)?;
        drop(rows);
        debug!("{} cells: {:.4} s", cells.len(), start.elapsed().as_secs_f64());

        // From here on the rows are numbered cell by cell, so that near ones are near in memory.
        let order = gathered(shuffled, &places);
        let rows = quantizer.quantized(&order);
        // The first rows have placed the centres, and so have better lists than others.
        let first_checked = count.saturating_sub(CHECKED);
        let checked = inverse(&places).split_off(first_checked);
        let checked_rows = quantizer.quantized(&shuffled[first_checked..]);
        drop(places);
        let mut finder = Finder::new(&rows, self, control);
        // The checked rows are among all, and find themselves.
        let nearest =
            among_all(&checked_rows, &rows, k + 1, |meetings, lists| finder.hold(meetings, lists))?;
        let recall = |lists: &Lists| {
            let found = |at: usize| {
                let is_near = |link: &&Link| link.square() <= nearest.of(at)[k].square();
                lists.of(checked[at] as usize)[..k].iter().filter(is_near).count()
            };
            (0..checked.len()).map(found).sum::<usize>() as f64 / (k * checked.len()) as f64
        };
        let lists = search(&mut finder, cells, k, recall)?;
        let are_far: Vec<bool> =
            rows.norms.par_iter().map(|&norm| quantizer.is_far(norm)).collect();
        drop(finder);
        drop(rows);

        let positions = inverse(&order);
        let misfit = |(row, &position): (usize, &u32)| {
            let list = &lists.of(position as usize)[..k];
            let is_near = |link: &Link| are_far.get(link.row() as usize) == Some(&false);
            let is_far = are_far[position as usize] || !list.iter().all(is_near);
            let is_close = !quantizer.resolves(list[k - 1].square());
            is_far
                .then_some(Misfit::Far)
                .or(is_close.then_some(Misfit::Close))
                .filter(|_| asks(row))
        };
        let misfits: Vec<_> =
            positions.par_iter().enumerate().with_min_len(256).map(misfit).collect();
        let unit = 1.0 / (quantizer.scale * quantizer.scale);
        let mut found = Neighbors::new(positions, k, |position, squares, others| {
            for ((other, square), link) in others.iter_mut().zip(squares).zip(lists.of(position)) {
                *other = order.get(link.row() as usize).copied().unwrap_or(NONE);
                *square = f64::from(link.square()) * unit;
            }
        });
        drop(lists);
        for kind in [Misfit::Far, Misfit::Close].map(Some) {
            if misfits.contains(&kind) {
                self.search_again(
                    (points, &order),
                    &|row| misfits[row] == kind,
                    &mut found,
                    control,
                )?;
            }
        }
        Ok(found)
    }

    /// Each row that `asks` searches again, among its like and the rows that those have found. They get a
    /// scale of their own.
    fn search_again(
        &self,
        (points, order): (&Points, &[u32]),
        asks: &(dyn Fn(usize) -> bool + Sync),
        found: &mut Neighbors,
        control: &Control,
    ) -> Result<()> {
        let mut are_taken = Vec::from_iter((0..points.rows()).map(asks));
        let near = (0..points.rows()).filter(|&row| asks(row)).flat_map(|row| found.rows(row));
        let others = near.chain(&order[..=found.width()]).filter(|&&row| row != NONE);
        others.for_each(|&row| are_taken[row as usize] = true);
        let taken = Vec::from_iter(order.iter().copied().filter(|&row| are_taken[row as usize]));
        // Nearly the same rows would get the same scale.
        let is_smaller = 10 * taken.len() < 9 * points.rows();
        self.search_among((points, &taken), asks, is_smaller, found, control)
    }

    /// Replaces the list of each of some `rows` that `asks` by its neighbours among those.
    fn search_among(
        &self,
        (points, rows): (&Points, &[u32]),
        asks: &(dyn Fn(usize) -> bool + Sync),
        may_approximate: bool,
        found: &mut Neighbors,
        control: &Control,
    ) -> Result<()> {
        let k = found.width();
        let asks = &|place: usize| asks(rows[place] as usize);
        let askers = (0..rows.len()).filter(|&place| asks(place)).count();
        if askers == 0 {
            return Ok(());
        }
        debug!("{askers} rows search among {}", rows.len());
        let some = points.subset(rows);
        let indexer = self.with(&some);
        let pays = askers > FEW_ASKERS && suits(rows.len(), points.columns(), k);
        let among = match may_approximate && pays {
            true => indexer.near_rows_of(&some, &shuffled_rows(&some), asks, k, control)?,
            false => indexer.index(&some, control)?.knn_of(asks, k, control)?,
        };
        found.adopt(&among, rows, rows, asks);
        Ok(())
    }
}

/// Why whole numbers do not tell a row's neighbours.
#[derive(Clone, Copy, PartialEq)]
enum Misfit {
    /// It or one of them lies too far out.
    Far,
    /// They lie too close to it.
    Close,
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
    /// The limits of [`lost_rows`] for a new choice of cells, which one in so many rows may get, and for meeting all rows.
    const ASTRAY: f32 = 1.5;
    const ONE_IN: usize = 32;
    const FAR_ASTRAY: f32 = 4.0;
    let start = Instant::now();
    let control = finder.control;
    let report = |what: &str, done: f64, lists: &Lists| {
        control.progress(STEP, done);
        let seconds = start.elapsed().as_secs_f64();
        debug!("{what}: recall {:.3} of the rounded rows after {seconds:.4} s", recall(lists));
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
    let lost = lost_rows(&lists, k, ASTRAY, finder.rows.len() / ONE_IN);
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
    let lost = lost_rows(&lists, k, FAR_ASTRAY, CHECKED);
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
