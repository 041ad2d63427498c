//! Cuts the neighbour graph of wide rows. Where no link leads, distances decide.

use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use super::sample::Sample;
use super::{AutoCluster, Cut, noise};
use crate::control::{Control, Result};
use crate::device::Engine;
use crate::graph::{Communities, NeighborLists};
use crate::methods::cores::Cores;
use crate::methods::hierarchy::{Hierarchy, Link};
use crate::methods::{Density, PartReader, PartWriter};
use crate::neighbors::Index;
use crate::points::{NONE, Points};
use crate::tiles::{gathered, inverse, sorted_pairs};

pub(super) const NEIGHBORS: &str = "neighbors.npy";
pub(super) const LINK_WEIGHTS: &str = "link_weights.npy";
/// The work on a row grows with the square of its links, and further ones weigh next to nothing.
const MOST_LINKS: usize = 100;

/// All that the neighbour search found, by member.
#[derive(Clone)]
pub(super) struct NeighborGraph {
    pub(super) cores: Cores,
    lists: NeighborLists,
}

impl NeighborGraph {
    pub(super) fn find(index: &Index, k: usize, control: &Control) -> Result<Self> {
        let points = index.points();
        let found = index.knn(k, control)?;
        let nearest = |row| (found.rows(row), found.distances_squared(row));
        let lists = NeighborLists::new(points.rows(), k.min(MOST_LINKS), nearest);
        Ok(Self { cores: Cores::of_lists(&found, k, points.columns()), lists })
    }

    /// `points` has all rows, of which the `sample` is in the graph.
    pub(super) fn cut(
        &self,
        method: AutoCluster,
        least_rows: usize,
        (points, sample): (&Points, &Sample),
        control: &Control,
    ) -> Result<Cut> {
        // The search goes through the members in an order that their values give, not their places.
        let key = |member: usize| [points.fingerprint(sample.row_of(member)), member as u64];
        let order: Vec<u32> =
            sorted_pairs(self.lists.rows(), key).par_iter().map(|pair| pair[1] as u32).collect();
        let places = inverse(&order);
        let lists = self.lists.reordered(&order);
        let communities =
            Communities::new(&lists, &gathered(&self.cores.free_energies(), &order), control)?;
        let gaps = |labels: &[u32]| {
            let core_and_row = |place: usize| {
                (self.cores.squared[order[place] as usize], sample.row_of(order[place] as usize))
            };
            Gaps::new(labels, core_and_row, points, control)
        };
        let mut labels = communities.best(least_rows)?;
        let mut between = gaps(&labels)?;
        if method.min_population.is_some() && between.sizes.iter().any(|&size| size < least_rows) {
            between.join(&mut labels, |sizes, _| sizes.iter().any(|&size| size < least_rows));
            between = gaps(&labels)?;
        }
        let best = between.sizes.len();
        let mut alternatives = vec![best];
        if best > 1 {
            alternatives.extend(between.family_count());
            alternatives.extend(communities.peak_counts(least_rows));
        }
        if let Some(wanted) = method.clusters.filter(|&wanted| wanted != best) {
            labels = communities.exactly(
                wanted,
                labels,
                method.min_population.map_or(1, |_| least_rows),
            )?;
            gaps(&labels)?.join(&mut labels, |_, count| count > wanted);
        }
        let mut stabilities = vec![f64::NAN; labels.len()];
        labels
            .iter()
            .zip(communities.stabilities(&labels))
            .for_each(|(&label, own)| stabilities[label as usize] = own);
        let probabilities = gathered(&communities.memberships(&labels), &places);
        let mut labels = gathered(&labels, &places);
        if method.noise {
            noise::mark_in_graph(&mut labels, &probabilities, &self.lists, &self.cores);
        }
        Ok(Cut { labels, probabilities, barriers: Vec::new(), stabilities, alternatives })
    }

    pub(super) fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        let NeighborLists { width, others, weights } = &self.lists;
        let shape = [self.lists.rows(), *width];
        self.cores.save(files)?;
        files.array(NEIGHBORS, &shape, others.iter().copied())?;
        files.array(LINK_WEIGHTS, &shape, weights.iter().copied())
    }

    pub(super) fn load(files: &PartReader, k: Option<usize>) -> anyhow::Result<Self> {
        let cores = Cores::load(files, k.filter(|&k| k > 0))?;
        let rows = cores.squared.len();
        let width = cores.k.min(MOST_LINKS);
        let is_other =
            |at: usize, other: u32| (other as usize) < rows && other as usize != at / width;
        let others = files.whole_numbers(NEIGHBORS, [rows, width], is_other)?;
        let weights =
            files.whole_numbers(LINK_WEIGHTS, [rows, width], |_, weight: u16| weight > 0)?;
        Ok(Self { cores, lists: NeighborLists { width, others, weights } })
    }
}

/// The shortest links that join all clusters, measured between their densest rows.
struct Gaps {
    /// Each cluster's label and size.
    labels: Vec<u32>,
    sizes: Vec<usize>,
    links: Vec<Link>,
}

impl Gaps {
    /// `core_and_row` gives those of a place in `labels`.
    fn new(
        labels: &[u32],
        core_and_row: impl Fn(usize) -> (f64, usize),
        points: &Points,
        control: &Control,
    ) -> Result<Self> {
        let count = labels.iter().max().map_or(0, |&highest| highest as usize + 1);
        let mut clusters = vec![(0, f64::INFINITY, NONE); count];
        for (place, &label) in labels.iter().enumerate() {
            let (size, lowest, densest) = &mut clusters[label as usize];
            let (core, row) = core_and_row(place);
            *size += 1;
            if core < *lowest {
                (*lowest, *densest) = (core, row as u32);
            }
        }
        let labels =
            Vec::from_iter((0..count as u32).filter(|&label| clusters[label as usize].0 > 0));
        let clusters = gathered(&clusters, &labels);
        let densest = points.subset(&Vec::from_iter(clusters.iter().map(|own| own.2)));
        // So few rows would not repay a program for the GPU.
        let index = Index::new(&densest, &Engine::new(crate::device::Devices::Cpu), control)?;
        let links = Hierarchy::find(&index, 0, control)?.0.links;
        Ok(Self { labels, sizes: clusters.iter().map(|own| own.0).collect(), links })
    }

    /// Joins two groups of clusters, the nearest first, wherever `joins` says so. That gets their sizes
    /// and the number of groups.
    fn join(&self, labels: &mut [u32], joins: impl Fn([usize; 2], usize) -> bool) {
        let mut sets = UnionFind::new(self.labels.len());
        let mut sizes = self.sizes.clone();
        let mut count = sizes.len();
        for link in &self.links {
            let [a, b] = link.rows.map(|cluster| sets.find_mut(cluster as usize));
            if joins([sizes[a], sizes[b]], count) {
                sets.union(a, b);
                sizes[sets.find_mut(a)] = sizes[a] + sizes[b];
                count -= 1;
            }
        }
        let roots = sets.into_labeling();
        let cluster_of = |label: u32| self.labels.partition_point(|&own| own < label);
        labels.par_iter_mut().for_each(|label| *label = self.labels[roots[cluster_of(*label)]]);
    }

    /// The number of groups of clusters, if the gaps between some are plainly wider than all within.
    fn family_count(&self) -> Option<usize> {
        let is_jump = |two: &[Link]| two[1].height_squared > 2.0 * two[0].height_squared;
        let narrow = 1 + self.links.windows(2).rposition(is_jump)?;
        Some(self.labels.len() - narrow).filter(|&count| 2 * count <= self.labels.len())
    }
}
