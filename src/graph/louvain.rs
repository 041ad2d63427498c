//! Louvain's method (Blondel and others, 2008): nodes move to the neighbouring cluster that raises
//! the modularity most, the clusters become nodes, and so on. A higher resolution gives smaller clusters.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::weighted::{Graph, Partition, Tally, Weight};
use crate::control::{Control, Result};

const MOST_PASSES: usize = 5;
/// A graph with so many links is large.
pub(super) const MANY_LINKS: usize = if cfg!(test) { 1 << 13 } else { 1 << 21 };
/// A graph whose nodes move in batches is only gathered into pieces or refined, and later passes would change little.
const MOST_BATCHED_PASSES: usize = 3;
/// With so many batches, two linked nodes seldom move at once.
const BATCHES: usize = 64;
const SIDE_BY_SIDE: usize = 8;

pub(super) struct Louvain<'a> {
    pub(super) resolution: f64,
    /// Whether to spare the steps that change little, wherever they are costly.
    pub(super) may_hurry: bool,
    /// From so many links on, the nodes move in batches, on all threads.
    pub(super) batched_from: usize,
    random: fastrand::Rng,
    control: &'a Control,
    /// One for each part of a batch.
    tallies: Vec<Tally>,
}

impl<'a> Louvain<'a> {
    /// The seed decides the order in which the nodes move.
    pub(super) fn new(resolution: f64, seed: u64, control: &'a Control) -> Self {
        let tallies = (0..2 * rayon::current_num_threads()).map(|_| Tally::default()).collect();
        Self {
            resolution,
            may_hurry: false,
            batched_from: MANY_LINKS,
            random: fastrand::Rng::with_seed(seed),
            control,
            tallies,
        }
    }

    fn is_hasty<W: Weight>(&self, graph: &Graph<W>) -> bool {
        self.may_hurry && graph.link_count() > MANY_LINKS / 32
    }

    pub(super) fn partition<W: Weight>(&mut self, graph: &Graph<W>) -> Result<Partition> {
        let fine = self.improved(graph, Partition::singletons(graph.nodes()))?;
        if fine.count == graph.nodes() || (self.is_hasty(graph) && 2 * fine.count > graph.nodes()) {
            return Ok(fine);
        }
        let coarse = self.partition(&graph.contracted(&fine))?;
        if coarse.count == fine.count { Ok(fine) } else { self.improved(graph, fine.then(&coarse)) }
    }

    /// A partition, and the graph of its groups.
    pub(super) fn coarsened(&mut self, graph: &Graph<u64>) -> Result<(Partition, Graph<u64>)> {
        if self.is_hasty(graph) {
            return self.gathered(graph);
        }
        let groups = self.partition(graph)?;
        let contracted = graph.contracted(&groups);
        Ok((groups, contracted))
    }

    /// Like [`Self::partition`], but it does not go back to move the nodes of finer graphs, and stops
    /// once fewer than half the nodes join. Also gives the graph of the groups.
    pub(super) fn gathered<W: Weight>(
        &mut self,
        graph: &Graph<W>,
    ) -> Result<(Partition, Graph<u64>)> {
        let fine = self.improved(graph, Partition::singletons(graph.nodes()))?;
        let contracted = graph.contracted(&fine);
        if 2 * fine.count > graph.nodes() {
            return Ok((fine, contracted));
        }
        let (coarse, contracted) = self.gathered(&contracted)?;
        Ok((fine.then(&coarse), contracted))
    }

    /// Moves single nodes while that raises the modularity. After the first pass, only those nodes
    /// are tried whose neighbours have moved.
    pub(super) fn improved<W: Weight>(
        &mut self,
        graph: &Graph<W>,
        start: Partition,
    ) -> Result<Partition> {
        let mut moving = Moving::new(graph, start, self.resolution);
        let mut order = Vec::from_iter(0..graph.nodes() as u32);
        let is_large = graph.link_count() >= self.batched_from;
        if is_large {
            // Nodes that lie side by side are read much faster.
            self.random.shuffle(order.as_chunks_mut::<SIDE_BY_SIDE>().0);
        } else {
            self.random.shuffle(&mut order);
        }
        for pass in 0..if is_large { MOST_BATCHED_PASSES } else { MOST_PASSES } {
            self.control.check()?;
            let has_moved = match is_large {
                true => moving.in_batches(&order, pass, &mut self.tallies),
                false => moving.one_by_one(&order, &mut self.tallies[0]),
            };
            if !has_moved {
                break;
            }
        }
        Ok(Partition::new(moving.labels))
    }
}

/// A partition while its nodes move.
struct Moving<'a, W> {
    graph: &'a Graph<W>,
    labels: Vec<u32>,
    /// The volume of each label, and what the modularity loses by a unit of the product of two volumes.
    volumes: Vec<u64>,
    price: f64,
    /// Whether each node is to be tried.
    are_due: Vec<AtomicBool>,
}

impl<'a, W: Weight> Moving<'a, W> {
    fn new(graph: &'a Graph<W>, start: Partition, resolution: f64) -> Self {
        let volumes = start.totals(&graph.volumes);
        let price = resolution / volumes.iter().sum::<u64>() as f64;
        let are_due = start.labels.iter().map(|_| AtomicBool::new(true)).collect();
        Self { graph, labels: start.labels, volumes, price, are_due }
    }

    /// Returns whether any node has moved.
    fn one_by_one(&mut self, order: &[u32], tally: &mut Tally) -> bool {
        let mut has_moved = false;
        for &node in order {
            if let Some(step) = self.choose(node, tally) {
                self.take(step);
                self.wake(step);
                has_moved = true;
            }
        }
        has_moved
    }

    /// Each batch decides from the state before it. Returns whether any node has moved.
    fn in_batches(&mut self, order: &[u32], pass: usize, tallies: &mut [Tally]) -> bool {
        // Where each node starts alone, nearly all move, and so all are tried again.
        let wakes_all = pass == 0 && self.volumes.len() == self.labels.len();
        let mut has_moved = false;
        for batch in order.chunks(order.len().div_ceil(BATCHES)) {
            let parts = batch.par_chunks(batch.len().div_ceil(tallies.len())).zip(&mut *tallies);
            let choose = |(nodes, tally): (&[u32], &mut Tally)| {
                Vec::from_iter(nodes.iter().filter_map(|&node| self.choose(node, tally)))
            };
            let steps: Vec<_> = parts.map(choose).collect();
            steps.iter().flatten().for_each(|&step| self.take(step));
            let count: usize = steps.iter().map(Vec::len).sum();
            has_moved |= count > 0;
            if !wakes_all && pass + 1 < MOST_BATCHED_PASSES {
                let parts = steps.par_iter().with_min_len(if count < 64 { usize::MAX } else { 1 });
                parts.flatten_iter().for_each(|&step| self.wake(step));
            }
        }
        if wakes_all {
            self.are_due.iter_mut().for_each(|is_due| *is_due.get_mut() = true);
        }
        has_moved
    }

    /// Gives a node that is due and should move, with its new label.
    #[inline]
    fn choose(&self, node: u32, tally: &mut Tally) -> Option<[u32; 2]> {
        let Self { graph, labels, volumes, price, are_due } = self;
        let at = node as usize;
        are_due[at].load(Relaxed).then(|| are_due[at].store(false, Relaxed))?;
        tally.clear(graph.links(at).len().min(volumes.len()));
        tally.extend(graph.links(at).map(|(other, weight)| (labels[other], weight)));
        let label = best_label(tally, labels[at], graph.volumes[at], volumes, *price);
        (label != labels[at]).then_some([node, label])
    }

    fn take(&mut self, [node, label]: [u32; 2]) {
        let volume = self.graph.volumes[node as usize];
        self.volumes[self.labels[node as usize] as usize] -= volume;
        self.volumes[label as usize] += volume;
        self.labels[node as usize] = label;
    }

    fn wake(&self, [node, label]: [u32; 2]) {
        for (other, _) in self.graph.links(node as usize) {
            if !self.are_due[other].load(Relaxed) & (self.labels[other] != label) {
                self.are_due[other].store(true, Relaxed);
            }
        }
    }
}

/// The label that gains most from a node, whose links to each label are in `tally`.
fn best_label(tally: &Tally, own: u32, volume: u64, volumes: &[u64], price: f64) -> u32 {
    let price = price * volume as f64;
    let mut staying = -price * (volumes[own as usize] - volume) as f64;
    let mut best = (f64::NEG_INFINITY, own);
    // Signed numbers convert to doubles in one instruction.
    for (label, pull) in tally.sums() {
        let gain = pull as i64 as f64 - price * volumes[label as usize] as i64 as f64;
        if label == own {
            staying += pull as f64;
        } else if gain > best.0 || (gain == best.0 && label < best.1) {
            best = (gain, label);
        }
    }
    if best.0 > staying { best.1 } else { own }
}
