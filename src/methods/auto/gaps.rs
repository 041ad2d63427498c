//! Joins clusters by the distances between them, where no valley or link says which belong together.

use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use super::sample::Sample;
use crate::control::{Control, Result};
use crate::device::{Devices, Engine};
use crate::methods::cores::Cores;
use crate::methods::hierarchy::{Hierarchy, Link};
use crate::neighbors::Index;
use crate::points::{NONE, Points};
use crate::tiles::gathered;

/// The shortest links that join all clusters, measured between their densest rows.
pub(super) struct Gaps {
    /// Each cluster's label, and its rows.
    labels: Vec<u32>,
    pub(super) sizes: Vec<usize>,
    links: Vec<Link>,
}

impl Gaps {
    /// `labels` are by member, and not all [`NONE`].
    pub(super) fn new(
        labels: &[u32],
        cores: &Cores,
        (points, sample): (&Points, &Sample),
        control: &Control,
    ) -> Result<Self> {
        let count = labels
            .iter()
            .filter(|&&label| label != NONE)
            .max()
            .map_or(0, |&highest| highest as usize + 1);
        let mut clusters = vec![(0, f64::INFINITY, NONE); count];
        for (member, (&label, rows)) in
            labels.iter().zip(sample.row_counts(labels.len())).enumerate()
        {
            let Some((size, lowest, densest)) = clusters.get_mut(label as usize) else { continue };
            *size += rows;
            if cores.squared[member] < *lowest {
                (*lowest, *densest) = (cores.squared[member], sample.row_of(member) as u32);
            }
        }
        let labels =
            Vec::from_iter((0..count as u32).filter(|&label| clusters[label as usize].2 != NONE));
        let clusters = gathered(&clusters, &labels);
        let densest = points.subset(&Vec::from_iter(clusters.iter().map(|own| own.2)));
        // So few rows would not repay a program for the GPU.
        let index = Index::new(&densest, &Engine::new(Devices::Cpu), control)?;
        let links = Hierarchy::find(&index, 0, control)?.0.links;
        Ok(Self { labels, sizes: clusters.iter().map(|own| own.0).collect(), links })
    }

    /// Joins two groups of clusters, the nearest first, wherever `joins` says so. That gets their sizes
    /// and the number of groups.
    pub(super) fn join(&self, labels: &mut [u32], joins: impl Fn([usize; 2], usize) -> bool) {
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
        labels
            .par_iter_mut()
            .filter(|label| **label != NONE)
            .for_each(|label| *label = self.labels[roots[cluster_of(*label)]]);
    }

    /// Joins each cluster of fewer than `least_rows` to its nearest.
    pub(super) fn join_small(&self, labels: &mut [u32], least_rows: usize) {
        self.join(labels, |sizes, _| sizes.iter().any(|&size| size < least_rows));
    }

    /// The number of groups of clusters, if the gaps between some are plainly wider than all within.
    pub(super) fn family_count(&self) -> Option<usize> {
        let is_jump = |two: &[Link]| two[1].height_squared > 2.0 * two[0].height_squared;
        let narrow = 1 + self.links.windows(2).rposition(is_jump)?;
        Some(self.labels.len() - narrow).filter(|&count| 2 * count <= self.labels.len())
    }
}
