//! The methods that stand on the spanning tree of mutual reachability.

mod auto;
mod basins;
mod condensed;
mod figures;
mod hdbscan;
#[cfg(test)]
mod tests;

use anyhow::ensure;
use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

pub(super) use auto::AUTO;
pub use auto::AutoCluster;
pub(super) use hdbscan::HDBSCAN;
pub use hdbscan::{ClusterSelection, Hdbscan};

use super::ranking::Ranking;
use super::states::summarize;
use super::{ColumnValues, Density, NOISE, Parameters, PartReader, PartWriter, StateSummary};
use crate::control::{Control, Note, Result, STRETCH, Setting, note};
use crate::neighbors::{Index, Neighbors, split_ranks};
use crate::points::{ExactSum, MAX_COLUMNS, Metric, NONE};

const CORES: &str = "squared_core_distances.npy";
const LINKS: &str = "spanning_tree.npy";

/// Estimated bytes per row, besides the index, if a branch has at least `least_rows`.
fn tree_row_bytes(least_rows: usize) -> usize {
    260 + 400 / least_rows.max(2)
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Link {
    height_squared: f64,
    rows: [u32; 2],
}

/// All that the neighbour searches found. Cutting it into states needs no more of them.
#[derive(Clone, Debug, PartialEq)]
struct Hierarchy {
    /// A row's core distance is the distance to its k-th nearest other row.
    k: usize,
    /// The intrinsic dimension, which turns a ratio of core distances into one of densities.
    dimension: f64,
    /// Each row's squared core distance.
    cores_squared: Vec<f64>,
    /// The edges of the spanning tree, by rising height.
    links: Vec<Link>,
}

impl Hierarchy {
    /// Searches the index. Also gives the rows by core distance, and their neighbour lists if those were kept.
    fn find(
        index: &Index,
        k: usize,
        control: &Control,
    ) -> Result<(Self, Ranking, Option<Neighbors>)> {
        let rows = index.points().rows();
        let columns = index.points().columns();
        // One more neighbour shows whether a row off the list is as near as the k-th.
        let lists = index.lists_to_keep(k + 1, control)?;
        let halfway = k.div_ceil(2);
        let distances_at = |found: &Neighbors, places: [usize; 2]| -> (Vec<f64>, Vec<f64>) {
            let pair = |row| places.map(|place| found.distances_squared(row)[place]).into();
            (0..rows).into_par_iter().with_min_len(STRETCH).map(pair).unzip::<f64, f64, _, _>()
        };
        let (inner, mut cores_squared) = match &lists {
            Some(lists) => distances_at(lists, [halfway - 1, k - 1]),
            None => distances_at(&index.ranked_distances(halfway, k, control)?, [0, 1]),
        };
        let dimension = dimension(inner, &cores_squared, k, columns);
        let ranking = Ranking::of(&cores_squared);
        let start = std::time::Instant::now();
        let by_row = (&mut cores_squared, &ranking.ranks[..]);
        let edges = index.reachability_tree(by_row, lists.as_ref(), control)?;
        let link = |[height, ranks]: [u64; 2]| {
            let [a, b] = split_ranks(ranks).map(|rank| ranking.rows[rank as usize]);
            Link { height_squared: f64::from_bits(height), rows: [a.min(b), a.max(b)] }
        };
        let links = edges.into_par_iter().with_min_len(STRETCH).map(link).collect();
        log::debug!("the whole tree: {:.4} s", start.elapsed().as_secs_f64());
        Ok((Self { k, dimension, cores_squared, links }, ranking, lists))
    }

    /// The free energy of a squared height, in kT. Identical rows are not treated as a density peak.
    fn free_energy(&self) -> impl Fn(f64) -> f64 + Sync + use<> {
        let heights = self.links.par_iter().map(|link| link.height_squared);
        let positive =
            heights.chain(self.cores_squared.par_iter().copied()).filter(|&height| height > 0.0);
        let lowest = positive.reduce_with(f64::min).unwrap_or(1.0);
        let half = self.dimension / 2.0;
        move |height| half * log_ratio(height.max(lowest), lowest)
    }

    /// By state, with [`NOISE`] first: the highest squared link within it.
    fn reaches(&self, states: &[u32]) -> Vec<f64> {
        let mut reaches = vec![0.0; states.iter().copied().max().unwrap_or(NOISE) as usize + 1];
        for Link { height_squared, rows } in &self.links {
            let [a, b] = rows.map(|row| states[row as usize]);
            if a == b {
                reaches[a as usize] = *height_squared;
            }
        }
        reaches
    }

    fn estimates(&self) -> Parameters {
        Parameters::from([("dimension".into(), self.dimension.into())])
    }

    fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        files.floats(CORES, &self.cores_squared)?;
        let cells = |link: &Link| {
            let [a, b] = link.rows.map(|row| files.row_map.number(row as usize) as f64);
            [a, b, link.height_squared]
        };
        files.array(LINKS, &[self.links.len(), 3], self.links.iter().flat_map(cells))
    }

    /// `k` is the number of neighbours that the record gives, if it gives one.
    fn load(files: &PartReader, k: Option<usize>) -> anyhow::Result<Self> {
        let rows = files.row_map.rows();
        let (k, dimension) = files.recorded(|record: Parameters| {
            let dimension = record.get("dimension")?.as_f64();
            k.filter(|&k| k < rows)
                .zip(dimension.filter(|own| (1.0..=MAX_COLUMNS as f64).contains(own)))
        })?;
        let cores = files.floats(CORES, f64::MAX)?;
        let cells = files.array(LINKS, [rows - 1, 3])?;
        let mut sets = UnionFind::<u32>::new(rows);
        let mut last = 0.0;
        let link = |(place, &[a, b, height_squared]): (usize, &[f64; 3])| {
            let rows = [a, b].map(|row| files.row(row).unwrap_or(NONE));
            let is_below =
                |row: u32| cores.get(row as usize).is_some_and(|&core| core <= height_squared);
            let rises = std::mem::replace(&mut last, height_squared) <= height_squared;
            ensure!(
                rises
                    && height_squared.is_finite()
                    && rows.into_iter().all(is_below)
                    && sets.union(rows[0], rows[1]),
                "row {place} is not a link of this tree"
            );
            Ok(Link { height_squared, rows })
        };
        let links =
            files.file(LINKS, |_| cells.as_chunks().0.iter().enumerate().map(link).collect())?;
        Ok(Self { k, dimension, cores_squared: cores, links })
    }

    /// The warning on identical rows. `setting` is the number of neighbours.
    fn repeats(&self, setting: Setting) -> Option<Note> {
        let k = self.k;
        let count = self.cores_squared.par_iter().filter(|&&core| core == 0.0).count();
        (k > 0 && count > 0).then(|| note!(
            Repeats: "{count} rows have {k} or more exact copies, so repeats decide where the densest peaks are",
            "\n  If they are artefacts, remove them, or run anew with a higher ", setting
        ))
    }
}

impl Density for Hierarchy {
    fn free_energies(&self) -> Vec<f64> {
        self.cores_squared
            .par_iter()
            .copied()
            .with_min_len(STRETCH)
            .map(self.free_energy())
            .collect()
    }

    fn summaries(&self, states: &[u32]) -> Vec<StateSummary> {
        let energy = self.free_energy();
        summarize(states, |row| self.cores_squared[row], |row, _| energy(self.cores_squared[row]))
    }

    fn column(&self, name: &str, metric: Metric) -> Option<ColumnValues> {
        let cores = &self.cores_squared;
        let energy = self.free_energy();
        match name {
            "density" => {
                Some(ColumnValues::floats(cores.len(), |row| libm::exp(-energy(cores[row]))))
            }
            "core_distance" => {
                Some(ColumnValues::floats(cores.len(), |row| metric.shown(cores[row])))
            }
            _ => None,
        }
    }
}

/// The logarithm of a quotient that may itself overflow.
fn log_ratio(above: f64, below: f64) -> f64 {
    let ratio = above / below;
    if ratio.is_finite() { libm::log(ratio) } else { libm::log(above) - libm::log(below) }
}

/// The intrinsic dimension, from how fast the distances grow between the `inner` neighbour, halfway, and the k-th.
fn dimension(inner: Vec<f64>, cores: &[f64], k: usize, columns: usize) -> f64 {
    let log_of =
        |row: usize| if inner[row] > 0.0 { log_ratio(cores[row], inner[row]) } else { 0.0 };
    let count = inner.par_iter().filter(|&&inner| inner > 0.0).count();
    let growth = ExactSum::over(inner.len(), log_of) / count.max(1) as f64 / 2.0;
    let expected: f64 = (k.div_ceil(2)..k).map(|rank| 1.0 / rank as f64).sum();
    if growth * columns as f64 <= expected { columns as f64 } else { (expected / growth).max(1.0) }
}
