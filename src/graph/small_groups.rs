//! In a large graph, modularity lumps small groups however plain their borders are (its resolution
//! limit). Where the data consists of such groups, they are parted again.

use super::Communities;
use super::communities::{absorption, excess, wideness};
use super::weighted::Partition;
use crate::control::Result;

/// Limits of [`wideness`]. Chance borders lie above the first, and those between separate groups
/// below the second. A continuum has many between the two.
const AJAR: f64 = -1.2;
const SHUT: f64 = -1.5;
/// A cluster is plain if this share of its groups at the first limit is left at the second.
const LASTING_SHARE: f64 = 2.0 / 3.0;
/// The data consists of separate groups if it has so many, and this share of them lies in plain clusters.
const FEWEST_GROUPS: usize = 32;
const PLAIN_SHARE: f64 = 0.9;

impl Communities<'_> {
    /// Parts each of the `clusters` that is a lump of separate groups.
    pub(super) fn with_small_groups(
        &self,
        clusters: Partition,
        least_rows: usize,
    ) -> Result<Partition> {
        let finest = &self.candidates[0];
        if self.ensemble.partition(finest).count < FEWEST_GROUPS {
            return Ok(clusters);
        }
        let start = std::time::Instant::now();
        let (fine, owners) = self.refined(finest)?.within(&clusters);
        let mut merger = self.merger(&fine);
        merger.keep_apart(&owners);
        merger.join_in_sweeps(|a, b, links| absorption(a, b, links, least_rows));
        let [before, after] = [AJAR, SHUT].map(|limit| {
            merger.join_in_sweeps(|a, b, links| excess(wideness(a, b, links)?, limit));
            let mut counts = vec![0; clusters.count];
            let large = merger.sizes().zip(&owners).filter(|own| own.0 >= least_rows.max(1));
            large.for_each(|(_, &owner)| counts[owner as usize] += 1);
            counts
        });
        let is_plain = |owner: usize| after[owner] as f64 >= LASTING_SHARE * before[owner] as f64;
        let plain: usize =
            (0..clusters.count).filter(|&own| is_plain(own)).map(|own| after[own]).sum();
        let all: usize = after.iter().sum();
        let seconds = start.elapsed().as_secs_f64();
        log::debug!("{plain} of {all} groups lie in plain clusters: {seconds:.4} s");
        if plain < FEWEST_GROUPS || (plain as f64) < PLAIN_SHARE * all as f64 {
            return Ok(clusters);
        }

        // What is not parted goes with the largest group of its cluster.
        let groups = merger.into_partition();
        let sizes = fine.then(&groups).totals(&self.layout.graph.sizes);
        let mut largest = vec![(0, 0); clusters.count];
        for (&group, &owner) in groups.labels.iter().zip(&owners) {
            largest[owner as usize] = largest[owner as usize].max((sizes[group as usize], group));
        }
        let label = |(&group, &owner): (&u32, &u32)| {
            let owner = owner as usize;
            let is_large = sizes[group as usize] as usize >= least_rows;
            if is_plain(owner) && is_large { group } else { largest[owner].1 }
        };
        Ok(fine.then(&Partition::new(groups.labels.iter().zip(&owners).map(label).collect())))
    }
}
