//! Cuts a neighbour graph into a given number of clusters.

use std::collections::BTreeMap;

use super::communities::{Communities, absorption};
use super::ensemble::{Candidate, Ensemble};
use super::weighted::Partition;
use crate::control::Result;

/// Clusters are of even size if their effective number is at least this share of their number.
const EVEN: f64 = 0.6;

impl Communities<'_> {
    /// The `wanted` number of clusters, or more if the graph is in more parts. `best` are the labels
    /// that [`Self::best`] gave.
    ///
    /// Too many are joined. If there are too few and their sizes are even, all are cut more finely.
    /// If their sizes are uneven, the missing ones are likely to be small, and are split off.
    pub(crate) fn exactly(
        &self,
        wanted: usize,
        best: Vec<u32>,
        least_rows: usize,
    ) -> Result<Vec<u32>> {
        let best = Partition::new(best);
        let rows = self.layout.graph.nodes();
        let shares = best
            .totals(&self.layout.graph.sizes)
            .into_iter()
            .map(|size| f64::from(size) / rows as f64);
        let is_even =
            1.0 / shares.map(|share| share * share).sum::<f64>() >= EVEN * best.count as f64;
        let kept = match best.count {
            count if count >= wanted => Some(best),
            _ if is_even => None,
            _ => self.with_split_off(&best, wanted, least_rows),
        };
        let tiny = least_rows.max(rows / wanted / 10);
        let (start, least_rows) = match kept {
            Some(kept) => (kept, least_rows),
            None => (self.fine_enough(wanted, tiny)?, tiny),
        };
        let mut merger = self.merger(&start);
        merger.join(wanted, |a, b, links| absorption(a, b, links, least_rows));
        merger.join(wanted, |a, b, links| {
            Some(links.weight as f64 / (a.volume as f64 * b.volume as f64))
        });
        Ok(start.then(&merger.into_partition()).labels)
    }

    /// At least the `wanted` clusters, if possible from the coarsest levels that have so many of `least_rows`.
    fn fine_enough(&self, wanted: usize, least_rows: usize) -> Result<Partition> {
        let has_enough = |own: &&Candidate| self.ensemble.cluster_count(own, least_rows) >= wanted;
        let enough = Vec::from_iter(self.candidates.iter().filter(has_enough));
        let coarsest = enough.last().map_or(0, |last| last.level);
        let near = enough.into_iter().filter(|own| own.level + 1 >= coarsest);
        let best = near.max_by(|a, b| a.score.total_cmp(&b.score));
        let mut found = best.map(|own| self.refined(own)).transpose()?;
        let mut resolution = self.ensemble.resolutions[0];
        loop {
            if let Some(found) = found.filter(|own| own.count >= wanted) {
                return Ok(found);
            }
            resolution *= 2.0;
            found = Some(self.at_resolution(resolution)?);
        }
    }

    /// Splits groups off the `best` clusters until there are the `wanted` ones, if there are enough.
    fn with_split_off(
        &self,
        best: &Partition,
        wanted: usize,
        least_rows: usize,
    ) -> Option<Partition> {
        let Ensemble { graph, pieces, .. } = &self.ensemble;
        let groups = pieces.groups();
        let median_label = |piece: usize| {
            let mut labels = Vec::from_iter(groups.of(piece).map(|row| best.labels[row]));
            *labels.select_nth_unstable(groups.of(piece).len() / 2).1
        };
        let mut owners =
            Partition { labels: (0..pieces.count).map(median_label).collect(), count: best.count };
        let mut sizes = owners.totals(&graph.sizes);
        for group in self.groups_to_split_off() {
            let mut held = BTreeMap::<u32, u32>::new();
            group.iter().for_each(|&(piece, rows)| {
                *held.entry(owners.labels[piece as usize]).or_default() += rows as u32
            });
            let (&parent, &rows) = held.iter().max_by_key(|own| own.1)?;
            let share_of = |whole: u32| f64::from(rows) / f64::from(whole);
            let rest = sizes[parent as usize] - rows;
            // The group must lie mostly within one cluster, and not be most of it.
            if share_of(held.values().sum()) < 0.8
                || share_of(rows + rest) > 0.6
                || (rows.min(rest) as usize) < least_rows
            {
                continue;
            }
            for &(piece, _) in &group {
                let owner = &mut owners.labels[piece as usize];
                *owner = if *owner == parent { sizes.len() as u32 } else { *owner };
            }
            sizes[parent as usize] = rest;
            sizes.push(rows);
            if sizes.len() == wanted {
                let label = |(&piece, &old): (&u32, &u32)| {
                    Some(owners.labels[piece as usize])
                        .filter(|&new| new as usize >= best.count)
                        .unwrap_or(old)
                };
                let found =
                    Partition::new(pieces.labels.iter().zip(&best.labels).map(label).collect());
                return (found.count == wanted).then_some(found);
            }
        }
        None
    }

    /// The clusters of one run at all levels, as their pieces and those pieces' rows. Those come first
    /// that are stable, keep their links, and are small.
    fn groups_to_split_off(&self) -> impl Iterator<Item = Vec<(u32, u64)>> {
        let Ensemble { graph, runs, .. } = &self.ensemble;
        let mut contents = Vec::new();
        let mut merits = Vec::new();
        for partition in runs[0].iter().step_by(2) {
            let groups = partition.groups();
            for pieces in (0..partition.count).map(|label| groups.of(label)) {
                let sum =
                    |value: &dyn Fn(usize) -> u64| pieces.clone().map(value).sum::<u64>() as f64;
                let crossing = sum(&|piece| graph.crossing(piece, &partition.labels));
                let coverage = 1.0 - crossing / sum(&|piece| graph.volumes[piece]);
                merits.push(
                    libm::pow(coverage, 4.0)
                        / sum(&|piece| graph.sizes[piece].into()).sqrt().sqrt(),
                );
                contents.push(Vec::from_iter(
                    pieces.map(|piece| (piece as u32, graph.sizes[piece].into())),
                ));
            }
        }
        let stabilities = self.ensemble.stabilities_of(&contents);
        let merits =
            merits.into_iter().zip(stabilities).map(|(merit, stability)| merit * stability);
        let mut groups = Vec::from_iter(merits.zip(contents));
        groups.sort_by(|a, b| b.0.total_cmp(&a.0));
        groups.into_iter().map(|(_, pieces)| pieces)
    }
}
