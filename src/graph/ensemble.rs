//! Several runs of Louvain's method at each of many resolutions. Structure is what they agree on.

use rayon::prelude::*;

use super::layout::{COARSEST_SEEDS, Layout};
use super::louvain::Louvain;
use super::weighted::{Graph, Groups, Partition, Tally};
use crate::control::{Control, Result};

/// Each level's resolution is that of the one before over √2, down to this.
const LOWEST_RESOLUTION: f64 = 1.0 / 256.0;
const RUNS: u64 = 16;
/// A partition is compared with those of three other runs, from two levels finer to five coarser.
const COMPARED_RUNS: usize = 3;
const COMPARED_LEVELS: std::ops::RangeInclusive<isize> = -2..=5;
/// The share of all weight that must stay within the clusters of a candidate, and within the pieces.
const LEAST_COVERAGE: f64 = 0.7;
const LEAST_PIECE_COVERAGE: f64 = 0.4;
/// With more links between the pieces, the runs would take longer than the neighbour search.
const MOST_PIECE_LINKS: usize = 1 << 20;
/// The adjacent levels over which a cluster must come back to be stable.
const BAND: usize = 5;

/// The partition of one run at one level.
pub(super) struct Candidate {
    pub(super) level: usize,
    pub(super) run: usize,
    /// How well the partition comes back in other runs, and how few links it cuts.
    pub(super) score: f64,
    /// The first of those alone, as a mean adjusted Rand index.
    pub(super) agreement: f64,
}

pub(super) struct Ensemble {
    /// The rows in small groups, which all runs keep whole.
    pub(super) pieces: Partition,
    pub(super) graph: Graph<u64>,
    /// The resolution of each level, falling.
    pub(super) resolutions: Vec<f64>,
    /// For each run, a partition of the pieces at each level.
    pub(super) runs: Vec<Vec<Partition>>,
}

impl Ensemble {
    pub(super) fn new(layout: &Layout, control: &Control) -> Result<Self> {
        let start = std::time::Instant::now();
        let mut louvain = Louvain::new(layout.resolution, 0, control);
        louvain.may_hurry = layout.seeds.is_some();
        let mut pieces = match &layout.seeds {
            Some(seeds) => louvain.improved(&layout.graph, seeds.clone())?,
            None => louvain.partition(&layout.graph)?,
        };
        let mut graph = layout.graph.contracted(&pieces);
        // Pieces that keep few of their links are far finer than any cluster, and would only cost time.
        let is_too_fine = |graph: &Graph<u64>, resolution: f64| {
            let coverage = graph.coverage(&Partition::singletons(graph.nodes()));
            let is_costly = graph.link_count() > MOST_PIECE_LINKS
                && (resolution > COARSEST_SEEDS || coverage < LEAST_COVERAGE);
            resolution > 16.0 && (is_costly || coverage < LEAST_PIECE_COVERAGE)
        };
        while is_too_fine(&graph, louvain.resolution) {
            louvain.resolution /= 2.0;
            let groups;
            (groups, graph) = louvain.coarsened(&graph)?;
            pieces = pieces.then(&groups);
        }
        log::debug!(
            "{} pieces with {} links: {:.4} s",
            pieces.count,
            graph.link_count(),
            start.elapsed().as_secs_f64()
        );
        let next = |&resolution: &f64| Some(resolution * std::f64::consts::FRAC_1_SQRT_2);
        let resolutions = std::iter::successors(Some(louvain.resolution / 2.0), next);
        let resolutions = Vec::from_iter(resolutions.take_while(|&own| own >= LOWEST_RESOLUTION));
        // Where no groups hold their links together, too many are left. Each run then takes its own sample.
        let most = MOST_PIECE_LINKS.max(pieces.labels.len());
        let share = (graph.link_count() > 2 * most).then(|| graph.sampling_share(most));
        let seeded = |seed: u64| {
            let sample = share.map(|share| graph.sampled(share, seed));
            let mut own = Louvain::new(0.0, seed, control);
            own.may_hurry = louvain.may_hurry;
            run(sample.as_ref().unwrap_or(&graph), &resolutions, own)
        };
        let runs = (0..RUNS).into_par_iter().map(seeded).collect::<Result<_>>()?;
        Ok(Self { pieces, graph, resolutions, runs })
    }

    pub(super) fn partition(&self, candidate: &Candidate) -> &Partition {
        &self.runs[candidate.run][candidate.level]
    }

    /// How many of a candidate's clusters have at least `least_rows`.
    pub(super) fn cluster_count(&self, candidate: &Candidate, least_rows: usize) -> usize {
        let sizes = self.partition(candidate).totals(&self.graph.sizes);
        sizes.into_iter().filter(|&size| size as usize >= least_rows).count()
    }

    /// Every partition with its score, level by level.
    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let runs = self.runs.len();
        let candidate = |tally: &mut Tally, at: usize| {
            let level = at / runs;
            let run = at % runs;
            let [score, agreement] = self.score(level, run, tally);
            Candidate { level, run, score, agreement }
        };
        let all = (0..runs * self.resolutions.len()).into_par_iter();
        all.map_init(Tally::default, candidate).collect()
    }

    /// A partition's score, and its agreement with others.
    fn score(&self, level: usize, run: usize, tally: &mut Tally) -> [f64; 2] {
        let own = &self.runs[run][level];
        let coverage = self.graph.coverage(own);
        if own.count == 1 || coverage < LEAST_COVERAGE {
            return [0.0; 2];
        }
        let volumes = own.totals(&self.graph.volumes);
        let total = volumes.iter().sum::<u64>() as f64;
        let by_chance: f64 = volumes.iter().map(|&volume| (volume as f64 / total).powi(2)).sum();
        let groups = own.groups();
        let mut agreements = Vec::new();
        for other in (1..=COMPARED_RUNS).map(|step| &self.runs[(run + step) % self.runs.len()]) {
            for step in COMPARED_LEVELS {
                let near = level.saturating_add_signed(step).min(other.len() - 1);
                agreements.push(self.agreement(&groups, &other[near], tally));
            }
        }
        let stability = agreements.iter().sum::<f64>() / agreements.len() as f64;
        let modularity = coverage - by_chance;
        [stability.max(0.0) * modularity.max(0.0) * (coverage * coverage * coverage), stability]
    }

    /// The adjusted Rand index of two partitions of the pieces, counted in rows.
    pub(super) fn agreement(&self, first: &Groups, second: &Partition, tally: &mut Tally) -> f64 {
        let pairs = |rows: u64| rows * rows.saturating_sub(1);
        let sizes = &self.graph.sizes;
        let mut in_both = 0;
        let mut in_first = 0;
        for label in 0..first.count() {
            tally.clear(first.of(label).len().min(second.count));
            first.of(label).for_each(|piece| tally.add(second.labels[piece], sizes[piece].into()));
            in_both += tally.sums().map(|(_, rows)| pairs(rows)).sum::<u64>();
            in_first += pairs(tally.sums().map(|(_, rows)| rows).sum());
        }
        let in_second: u64 = second.totals(sizes).into_iter().map(|rows| pairs(rows.into())).sum();
        let by_chance =
            in_first as f64 * in_second as f64 / pairs(self.pieces.labels.len() as u64) as f64;
        let most = (in_first as f64 + in_second as f64) / 2.0;
        if most > by_chance { (in_both as f64 - by_chance) / (most - by_chance) } else { 1.0 }
    }

    /// The place of the candidate that agrees best with the high-scoring ones. The best score alone would be at
    /// the mercy of one lucky run.
    pub(super) fn consensus(&self, candidates: &[Candidate]) -> usize {
        const MOST_VOTERS: usize = 48;
        // If nothing scores, the coarsest is taken.
        let mut voters = Vec::from_iter(candidates.iter().enumerate().rev());
        voters.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        voters.truncate(MOST_VOTERS);
        let support = |tally: &mut Tally, (_, candidate): &(usize, &Candidate)| {
            let groups = self.partition(candidate).groups();
            let vote = |(_, voter): &(usize, &Candidate)| {
                libm::pow(voter.score, 8.0) * self.agreement(&groups, self.partition(voter), tally)
            };
            voters.iter().map(vote).sum::<f64>()
        };
        let supports: Vec<f64> = voters.par_iter().map_init(Tally::default, support).collect();
        let best = (0..voters.len()).rev().max_by(|&a, &b| supports[a].total_cmp(&supports[b]));
        voters[best.expect("there is a level")].0
    }

    /// How well each cluster of the rows comes back: its Jaccard index with its best match in a run,
    /// as a mean over the runs and over the few adjacent levels where that is highest.
    pub(super) fn stabilities(&self, clusters: &Partition) -> Vec<f64> {
        let groups = clusters.groups();
        let contents = |tally: &mut Tally, cluster: usize| {
            tally.clear(groups.of(cluster).len().min(self.pieces.count));
            groups.of(cluster).for_each(|row| tally.add(self.pieces.labels[row], 1));
            Vec::from_iter(tally.sums())
        };
        let contents: Vec<_> =
            (0..clusters.count).into_par_iter().map_init(Tally::default, contents).collect();
        self.stabilities_of(&contents)
    }

    /// `contents` lists each cluster's pieces, and the rows that it has of each.
    pub(super) fn stabilities_of(&self, contents: &[Vec<(u32, u64)>]) -> Vec<f64> {
        let at_level = |tally: &mut Tally, level: usize| {
            let mut sums = vec![0.0; contents.len()];
            for partition in self.runs.iter().map(|run| &run[level]) {
                let sizes = partition.totals(&self.graph.sizes);
                for (sum, pieces) in sums.iter_mut().zip(contents) {
                    tally.clear(pieces.len().min(partition.count));
                    pieces.iter().for_each(|&(piece, rows)| {
                        tally.add(partition.labels[piece as usize], rows)
                    });
                    let size: u64 = pieces.iter().map(|&(_, rows)| rows).sum();
                    let jaccard = |(label, shared): (u32, u64)| {
                        shared as f64 / (size + u64::from(sizes[label as usize]) - shared) as f64
                    };
                    *sum += tally.sums().map(jaccard).fold(0.0, f64::max);
                }
            }
            sums
        };
        let levels = (0..self.resolutions.len()).into_par_iter();
        let levels: Vec<_> = levels.map_init(Tally::default, at_level).collect();
        let band = BAND.min(levels.len());
        let best_band = |cluster: usize| {
            let sums =
                levels.windows(band).map(|band| band.iter().map(|level| level[cluster]).sum());
            sums.fold(0.0, f64::max) / (band * self.runs.len()) as f64
        };
        (0..contents.len()).map(best_band).collect()
    }
}

/// One partition for each resolution. On the way the graph is contracted, always at a resolution
/// far above the present one, so that the coarse levels cost little.
fn run(graph: &Graph<u64>, resolutions: &[f64], mut louvain: Louvain) -> Result<Vec<Partition>> {
    let mut nodes = Partition::singletons(graph.nodes());
    let mut contracted = None;
    let mut levels = Vec::new();
    for (level, &resolution) in resolutions.iter().enumerate() {
        if level >= 6 && level % 2 == 0 {
            let base = contracted.as_ref().unwrap_or(graph);
            louvain.resolution = 8.0 * resolution;
            let (groups, coarser) = louvain.coarsened(base)?;
            nodes = nodes.then(&groups);
            contracted = Some(coarser);
        }
        let base = contracted.as_ref().unwrap_or(graph);
        louvain.resolution = resolution;
        levels.push(nodes.then(&louvain.partition(base)?));
    }
    Ok(levels)
}
