//! Cuts the neighbour graph of wide rows. Where no link leads, distances decide.

use rayon::prelude::*;

use super::gaps::Gaps;
use super::sample::Sample;
use super::{AutoCluster, Cut, Search, noise};
use crate::control::{Control, Result};
use crate::graph::{Communities, Layout, NeighborLists, Rows};
use crate::methods::cores::Cores;
use crate::methods::{Density, PartReader, PartWriter};
use crate::neighbors::shuffled_rows;
use crate::points::Points;
use crate::tiles::{gathered, inverse, order_of};

pub(super) const NEIGHBORS: &str = "neighbors.npy";
pub(super) const LINK_WEIGHTS: &str = "link_weights.npy";
pub(super) const HUBS: &str = "hubs.npy";
/// The work on a row grows with the square of its links, and further ones weigh next to nothing.
const MOST_LINKS: usize = 100;
/// Below this intrinsic dimension few links cross any cut, and the density tells more.
const FLAT: f64 = 3.5;

/// All that the neighbour search found, by member.
#[derive(Clone)]
pub(super) struct NeighborGraph {
    pub(super) cores: Cores,
    lists: NeighborLists,
    /// The members that the others' lists leave out, rising.
    pub(super) hubs: Vec<u32>,
}

impl NeighborGraph {
    /// Also says whether the rows are flat: they lie on a curve, a sheet or a solid within their columns.
    pub(super) fn find(
        rows: Rows,
        search: Option<Search>,
        k: usize,
        control: &Control,
    ) -> Result<(Self, bool)> {
        let is_approximate = search == Some(Search::Approximate);
        let (found, hubs) =
            rows.neighbors(&shuffled_rows(rows.points), k, is_approximate, control)?;
        let (found, columns) = (&found, rows.points.columns());
        let nearest = |row| (found.rows(row), found.distances_squared(row));
        let lists = NeighborLists::new(found.len(), k.min(MOST_LINKS), nearest);
        let cores = Cores::of_lists(found, k, columns);
        // Tight groups of fewer than `k` rows seem flat too, but not among their nearer neighbours.
        let is_flat = cores.dimension < FLAT
            && Cores::of_lists(found, k.div_ceil(2), columns).dimension < FLAT;
        Ok((Self { cores, lists, hubs }, is_flat))
    }

    /// `points` has all rows, of which the `sample` is in the graph.
    pub(super) fn cut(
        &mut self,
        method: AutoCluster,
        least_rows: usize,
        (points, sample): (&Points, &Sample),
        control: &Control,
    ) -> Result<Cut> {
        // The search goes through the members in an order that their values give, not their places.
        let members = (0..self.lists.rows()).into_par_iter().with_min_len(256);
        let keys: Vec<_> = members.map(|own| points.fingerprint(sample.row_of(own))).collect();
        // The layout holds the lists meanwhile, which spares their memory.
        let layout = Layout::new(std::mem::take(&mut self.lists), order_of(&keys), control)?;
        drop(keys);
        let order = &layout.order;
        let places = inverse(order);
        let communities =
            Communities::new(&layout, &gathered(&self.cores.free_energies(), order), control)?;
        let gaps = |labels: &[u32]| Gaps::new(labels, &self.cores, (points, sample), control);
        let mut labels = gathered(&communities.best(least_rows)?, &places);
        let mut between = gaps(&labels)?;
        if let Some(least) = method.min_population {
            between.join_small(&mut labels, least.of(points.rows()));
            between = gaps(&labels)?;
        }
        let best = between.sizes.len();
        let mut alternatives = vec![best];
        if best > 1 {
            alternatives.extend(between.family_count());
            alternatives.extend(communities.peak_counts(least_rows));
        }
        if let Some(wanted) = method.clusters.filter(|&wanted| wanted != best) {
            let least_rows = method.min_population.map_or(1, |_| least_rows);
            labels = gathered(
                &communities.exactly(wanted, gathered(&labels, order), least_rows)?,
                &places,
            );
            gaps(&labels)?.join(&mut labels, |_, count| count > wanted);
        }
        let in_order = gathered(&labels, order);
        let mut stabilities = vec![f64::NAN; labels.len()];
        in_order
            .iter()
            .zip(communities.stabilities(&in_order))
            .for_each(|(&label, own)| stabilities[label as usize] = own);
        let probabilities = gathered(&communities.memberships(&in_order), &places);
        drop(communities);
        self.lists = layout.lists();
        if method.noise {
            let square = |a, b| points.distance_squared(sample.row_of(a), points, sample.row_of(b));
            noise::mark_in_graph(
                &mut labels,
                &probabilities,
                (&self.lists, &self.hubs),
                &self.cores,
                square,
            );
        }
        Ok(Cut { labels, probabilities, barriers: Vec::new(), stabilities, alternatives })
    }

    pub(super) fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        let NeighborLists { width, others, weights } = &self.lists;
        let shape = [self.lists.rows(), *width];
        self.cores.save(files)?;
        if !self.hubs.is_empty() {
            files.array(HUBS, &[self.hubs.len()], self.hubs.iter().copied())?;
        }
        files.array(NEIGHBORS, &shape, others.iter().copied())?;
        files.array(LINK_WEIGHTS, &shape, weights.iter().copied())
    }

    pub(super) fn load(files: &PartReader, k: Option<usize>, hubs: usize) -> anyhow::Result<Self> {
        let cores = Cores::load(files, k.filter(|&k| k > 0))?;
        let rows = cores.squared.len();
        let width = cores.k.min(MOST_LINKS);
        let is_other =
            |at: usize, other: u32| (other as usize) < rows && other as usize != at / width;
        let others = files.whole_numbers(NEIGHBORS, [rows, width], is_other)?;
        let weights =
            files.whole_numbers(LINK_WEIGHTS, [rows, width], |_, weight: u16| weight > 0)?;
        let hubs = match hubs {
            0 => Vec::new(),
            _ => files
                .whole_numbers(HUBS, [hubs.min(rows), 1], |_, hub: u32| (hub as usize) < rows)?,
        };
        files.file(HUBS, |_| {
            anyhow::ensure!(hubs.is_sorted_by(|a, b| a < b), "its rows must rise");
            Ok(())
        })?;
        Ok(Self { cores, lists: NeighborLists { width, others, weights }, hubs })
    }
}
