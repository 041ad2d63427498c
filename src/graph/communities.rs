//! Chooses the clusters of a neighbour graph. `docs/method.md` gives the steps.

use rayon::prelude::*;

use super::ensemble::{Candidate, Ensemble};
use super::louvain::Louvain;
use super::merging::{Cluster, Links, Merger};
use super::weighted::{Graph, Partition};
use super::{NeighborLists, knob};
use crate::control::{Control, Result};

/// A graph that is ready to be cut. Labels go in and out by row, and are less than the number of rows.
pub(crate) struct Communities<'a> {
    lists: &'a NeighborLists,
    overlaps: Vec<u8>,
    graph: Graph<u16>,
    ensemble: Ensemble,
    candidates: Vec<Candidate>,
    control: &'a Control,
}

impl<'a> Communities<'a> {
    pub(crate) fn new(lists: &'a NeighborLists, control: &'a Control) -> Result<Self> {
        let start = std::time::Instant::now();
        let graph = Graph::of_rows(lists);
        log::debug!("linking: {:.4} s", start.elapsed().as_secs_f64());
        let ensemble = Ensemble::new(&graph, control)?;
        log::debug!("ensemble: {:.4} s {}", start.elapsed().as_secs_f64(), ensemble.pieces.count);
        let candidates = ensemble.candidates();
        log::debug!("scores: {:.4} s", start.elapsed().as_secs_f64());
        let overlaps = lists.overlaps();
        log::debug!("communities: {:.4} s", start.elapsed().as_secs_f64());
        Ok(Self { lists, overlaps, graph, ensemble, candidates, control })
    }

    /// The clusters that the graph supports best. One that `is_small`, by its rows and the share of
    /// its links that stay inside it, joins another if it has links to any.
    pub(crate) fn best(&self, is_small: &dyn Fn(usize, f64) -> bool) -> Result<Vec<u32>> {
        let chosen = self.refined(self.ensemble.consensus(&self.candidates))?;
        let stabilities = self.ensemble.stabilities(&chosen);
        let mut merger = Merger::new(self.lists, &self.overlaps, chosen, &stabilities);
        merger.join(1, |a, b, links| absorption(a, b, links, is_small));
        let limit = knob("OPEN", -0.9);
        let [cross, floor, stable, top] = [knob("CROSS", 0.1), knob("FLOOR", 0.01), knob("STABLE", 0.5), knob("TOP", 0.0)];
        merger.join(1, |a, b, links| {
            let [first, second] = [a, b].map(|own| own.inside.mean_overlap());
            let inside = (first * second).sqrt().powf(1.0 - top) * first.max(second).powf(top);
            let crossing = links.weight as f64 / a.volume.min(b.volume) as f64;
            let openness = libm::log(links.mean_overlap() / inside) + cross * libm::log(crossing.max(floor))
                - stable * (a.stability + b.stability) / 2.0;
            (openness > limit && crossing > knob("TRACE", 0.0005)).then_some(openness - limit)
        });
        Ok(merger.into_partition().labels)
    }

    /// A candidate's clusters, with their borders settled row by row.
    fn refined(&self, candidate: &Candidate) -> Result<Partition> {
        let start = self.ensemble.pieces.then(self.ensemble.partition(candidate));
        self.louvain(self.ensemble.resolutions[candidate.level], &mut fastrand::Rng::with_seed(0)).improved(&self.graph, start)
    }

    fn louvain<'b>(&'b self, resolution: f64, random: &'b mut fastrand::Rng) -> Louvain<'b> {
        Louvain { resolution, random, control: self.control }
    }

    /// The `wanted` number of clusters, or more if the graph is in more parts. `best` are the labels
    /// that [`Self::best`] gave.
    pub(crate) fn exactly(&self, wanted: usize, best: Vec<u32>, is_small: &dyn Fn(usize, f64) -> bool) -> Result<Vec<u32>> {
        let best = Partition::new(best);
        let rows = self.graph.nodes();
        let tiny = (rows as f64 / wanted as f64 / knob("TINY", 10.0)) as usize;
        let mode = knob("MODE", 0.0);
        let mut start = None;
        if mode == 1.0 {
            start = if best.count >= wanted { Some(best) } else { self.split(&best, wanted) };
        }
        let is_free = start.is_some();
        let mut enough = self.candidates.iter().rev().filter(|candidate| {
            let sizes = self.ensemble.partition(candidate).totals(&self.ensemble.graph.sizes);
            sizes.into_iter().filter(|&size| size as usize >= tiny).count() >= wanted
        });
        if start.is_none() && let Some(first) = enough.next() {
            let near = enough.take_while(|other| other.level + knob("NEAR", 1.0) as usize >= first.level);
            let chosen = near.chain([first]).max_by(|a, b| a.score.total_cmp(&b.score)).unwrap();
            start = Some(self.refined(chosen)?);
        }
        let mut resolution = self.ensemble.resolutions[0];
        let start = loop {
            match start {
                Some(start) if start.count >= wanted => break start,
                _ => resolution *= 2.0,
            }
            start = Some(self.louvain(resolution, &mut fastrand::Rng::with_seed(0)).partition(&self.graph)?);
        };
        let stabilities = self.ensemble.stabilities(&start);
        let mut merger = Merger::new(self.lists, &self.overlaps, start, &stabilities);
        merger.join(wanted, |a, b, links| absorption(a, b, links, &|size, coverage| is_small(size, coverage) || (!is_free && size < tiny && coverage < knob("TINYCOV", 2.0))));
        let [power, over] = [knob("VOL", 1.0), knob("OVER", 0.0)];
        merger.join(wanted, |a, b, links| Some(links.weight as f64 / (a.volume as f64 * b.volume as f64).powf(power) * (links.mean_overlap() / (a.inside.mean_overlap() * b.inside.mean_overlap()).sqrt().max(1.0)).powf(over)));
        Ok(merger.into_partition().labels)
    }

    fn split(&self, best: &Partition, wanted: usize) -> Option<Partition> {
        let Ensemble { graph, pieces, runs, .. } = &self.ensemble;
        let mut parents = vec![0; pieces.count];
        let groups = pieces.groups();
        for piece in 0..pieces.count {
            let mut labels = Vec::from_iter(groups.of(piece).map(|row| best.labels[row]));
            labels.sort_unstable();
            parents[piece] = labels[labels.len() / 2];
        }
        let mut contents = Vec::new();
        let mut coverages = Vec::new();
        for partition in runs[0].iter().step_by(2) {
            let groups = partition.groups();
            for label in 0..partition.count {
                contents.push(Vec::from_iter(groups.of(label).map(|piece| (piece as u32, u64::from(graph.sizes[piece])))));
                let crossing: u64 = groups.of(label).map(|piece| graph.crossing(piece, &partition.labels)).sum();
                coverages.push(1.0 - crossing as f64 / groups.of(label).map(|piece| graph.volumes[piece]).sum::<u64>() as f64);
            }
        }
        let stabilities = self.ensemble.stabilities_of(&contents);
        let size = |at: usize| contents[at].iter().map(|own| own.1).sum::<u64>();
        let [power, cov] = [knob("SIZE", 0.0), knob("SCOV", 4.0)];
        let values = Vec::from_iter((0..contents.len()).map(|at| stabilities[at] * coverages[at].powf(cov) * (size(at) as f64).powf(power)));
        let mut order = Vec::from_iter(0..contents.len());
        order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        let mut sizes = vec![0; best.count];
        (0..pieces.count).for_each(|piece| sizes[parents[piece] as usize] += u64::from(graph.sizes[piece]));
        for at in order {
            if sizes.len() == wanted {
                break;
            }
            let mut held = std::collections::BTreeMap::<u32, u64>::new();
            contents[at].iter().for_each(|&(piece, rows)| *held.entry(parents[piece as usize]).or_default() += rows);
            let (&parent, &rows) = held.iter().max_by_key(|own| own.1).unwrap();
            if (rows as f64) < 0.8 * size(at) as f64 || rows as f64 > knob("HALF", 0.6) * sizes[parent as usize] as f64 {
                continue;
            }
            for &(piece, _) in &contents[at] {
                if parents[piece as usize] == parent {
                    parents[piece as usize] = sizes.len() as u32;
                }
            }
            sizes[parent as usize] -= rows;
            sizes.push(rows);
        }
        let labels = (0..best.labels.len()).map(|row| Some(parents[pieces.labels[row] as usize]).filter(|&own| own as usize >= best.count).unwrap_or(best.labels[row]));
        Some(Partition::new(labels.collect())).filter(|own| own.count == wanted)
    }

    /// For each row, how well its cluster comes back in the runs, from 0 to 1.
    pub(crate) fn stabilities(&self, labels: &[u32]) -> Vec<f64> {
        let clusters = Partition::new(labels.to_vec());
        crate::tiles::gathered(&self.ensemble.stabilities(&clusters), &clusters.labels)
    }

    /// For each row, the share of its links' weight that stays within its cluster.
    pub(crate) fn memberships(&self, labels: &[u32]) -> Vec<f64> {
        let share = |row| 1.0 - self.graph.crossing(row, labels) as f64 / self.graph.volumes[row] as f64;
        (0..labels.len()).into_par_iter().with_min_len(1 << 10).map(share).collect()
    }

    /// The numbers of clusters at the levels that score higher than those around them, the best first.
    pub(crate) fn peak_counts(&self, least_rows: usize) -> Vec<usize> {
        let levels = Vec::from_iter(self.candidates.chunk_by(|a, b| a.level == b.level));
        let scores = Vec::from_iter(levels.iter().map(|runs| runs.iter().map(|own| own.score).sum::<f64>()));
        let highest = scores.iter().copied().fold(0.0, f64::max);
        let is_peak = |&level: &usize| {
            let mut around = scores[level.saturating_sub(1)..].iter().take(3);
            scores[level] > 0.7 * highest && around.all(|&other| other <= scores[level])
        };
        let mut peaks = Vec::from_iter((0..levels.len()).filter(is_peak));
        peaks.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let count = |level: usize| {
            let sizes = self.ensemble.partition(self.ensemble.consensus(levels[level])).totals(&self.ensemble.graph.sizes);
            sizes.into_iter().filter(|&size| size as usize >= least_rows).count()
        };
        peaks.into_iter().map(count).collect()
    }
}

/// The share of a small cluster's links that lead to the other one, if either is small.
fn absorption(a: &Cluster, b: &Cluster, links: Links, is_small: &dyn Fn(usize, f64) -> bool) -> Option<f64> {
    let small = [a, b].into_iter().filter(|own| is_small(own.size, own.coverage()));
    small.map(|own| links.weight as f64 / own.volume as f64).reduce(f64::max)
}
