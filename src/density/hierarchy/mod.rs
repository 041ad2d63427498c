//! The methods that stand on the spanning tree of mutual reachability.

mod auto;
mod basins;
mod condensed;
mod hdbscan;
#[cfg(test)]
mod tests;
mod tree_summary;

use rayon::prelude::*;

pub(crate) use auto::AutoCluster;
pub(crate) use hdbscan::{Hdbscan, Selection};
pub(crate) use tree_summary::Branch;

use super::NOISE;
use super::ranking::Ranking;
use crate::control::{Control, Note, Result, STRETCH, Setting, note};
use crate::neighbors::{Index, Neighbors, Upcoming, split_ranks};
use crate::points::ExactSum;

/// Memory for each row, besides the index, if a branch has at least this many.
pub(crate) fn tree_row_bytes(least_rows: usize) -> usize {
    260 + 400 / least_rows.max(2)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Link {
    pub(crate) height_squared: f64,
    pub(crate) rows: [u32; 2],
}

/// All that the neighbour searches found. Cutting it into states needs no more of them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hierarchy {
    /// A row's core is its distance to its k-th nearest other row.
    pub(crate) k: usize,
    /// The data's own, which turns a ratio of cores into one of densities.
    pub(crate) dimension: f64,
    /// By row.
    pub(crate) cores_squared: Vec<f64>,
    /// Rising.
    pub(crate) links: Vec<Link>,
    /// For `auto` only. By row: the nearest row with a smaller core, or `NONE`.
    pub(crate) denser: Vec<u32>,
}

impl Hierarchy {
    /// Also gives the rows in the order of their cores, and their lists of nearest rows if those were kept.
    fn find(
        index: &Index,
        k: usize,
        control: &Control,
    ) -> Result<(Self, Ranking, Option<Neighbors>)> {
        index.ensure_self_query()?;
        index.precompile(&[Upcoming::Reach]);
        let (rows, columns) = (index.points().rows(), index.points().columns());
        // The one more shows whether a row off the list is as near as the k-th.
        let (lists, halfway) = (index.lists_to_keep(k + 1, control)?, k.div_ceil(2));
        let distances_at = |found: &Neighbors, places: [usize; 2]| -> (Vec<f64>, Vec<f64>) {
            let pair = |row| places.map(|place| found.distances_squared(row)[place]).into();
            (0..rows).into_par_iter().with_min_len(STRETCH).map(pair).unzip::<f64, f64, _, _>()
        };
        let (inner, mut cores_squared) = match &lists {
            Some(lists) => distances_at(lists, [halfway - 1, k - 1]),
            None => distances_at(&index.ranked_distances(halfway, k, control)?, [0, 1]),
        };
        let (dimension, ranking) =
            (dimension(inner, &cores_squared, k, columns), Ranking::of(&cores_squared));
        let start = std::time::Instant::now();
        let by_row = (&mut cores_squared, &ranking.ranks[..]);
        let edges = index.reachability_tree(by_row, lists.as_ref(), control)?;
        let link = |[height, ranks]: [u64; 2]| {
            let [a, b] = split_ranks(ranks).map(|rank| ranking.rows[rank as usize]);
            Link { height_squared: f64::from_bits(height), rows: [a.min(b), a.max(b)] }
        };
        let links = edges.into_par_iter().with_min_len(STRETCH).map(link).collect();
        log::debug!("the whole tree: {:.4} s", start.elapsed().as_secs_f64());
        Ok((Self { k, dimension, cores_squared, links, denser: Vec::new() }, ranking, lists))
    }

    /// In kT, from a squared height: 0 up to the lowest that is positive.
    pub(crate) fn free_energy(&self) -> impl Fn(f64) -> f64 + Sync + use<> {
        let heights = self.links.par_iter().map(|link| link.height_squared);
        let positive =
            heights.chain(self.cores_squared.par_iter().copied()).filter(|&height| height > 0.0);
        let (lowest, half) = (positive.reduce_with(f64::min).unwrap_or(1.0), self.dimension / 2.0);
        move |height| half * log_ratio(height.max(lowest), lowest)
    }

    /// By state, with [`NOISE`] first: the highest squared link within it.
    pub(super) fn reaches(&self, states: &[u32]) -> Vec<f64> {
        let mut reaches = vec![0.0; states.iter().copied().max().unwrap_or(NOISE) as usize + 1];
        for Link { height_squared, rows } in &self.links {
            let [a, b] = rows.map(|row| states[row as usize]);
            if a == b {
                reaches[a as usize] = *height_squared;
            }
        }
        reaches
    }

    /// `setting` gives the number of neighbours.
    fn repeats(&self, setting: Setting) -> Option<Note> {
        let (k, count) =
            (self.k, self.cores_squared.par_iter().filter(|&&core| core == 0.0).count());
        (k > 0 && count > 0).then(|| note!(
            Repeats: "{count} rows have {k} or more exact copies, so repeats decide where the densest peaks are",
            "\n  If they are artefacts, remove them, or run anew with a higher ", setting
        ))
    }
}

/// The quotient itself may overflow.
fn log_ratio(above: f64, below: f64) -> f64 {
    let ratio = above / below;
    if ratio.is_finite() { libm::log(ratio) } else { libm::log(above) - libm::log(below) }
}

/// From how fast the distances grow between the `inner` neighbour, halfway, and the k-th.
fn dimension(inner: Vec<f64>, cores: &[f64], k: usize, columns: usize) -> f64 {
    let log_of =
        |row: usize| if inner[row] > 0.0 { log_ratio(cores[row], inner[row]) } else { 0.0 };
    let count = inner.par_iter().filter(|&&inner| inner > 0.0).count();
    let growth = ExactSum::over(inner.len(), log_of) / count.max(1) as f64 / 2.0;
    let expected: f64 = (k.div_ceil(2)..k).map(|rank| 1.0 / rank as f64).sum();
    if growth * columns as f64 <= expected { columns as f64 } else { (expected / growth).max(1.0) }
}
