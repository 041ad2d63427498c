//! Louvain's method (Blondel and others, 2008): nodes move to the neighbouring cluster that raises
//! the modularity most, the clusters become nodes, and so on. A higher resolution gives smaller clusters.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::weighted::{Graph, Partition, Tally, Weight};
use crate::control::{Control, Result};

const MOST_PASSES: usize = 5;
/// In a graph with so many links, the nodes move in batches, on all threads.
const MANY_LINKS: usize = if cfg!(test) { 1 << 13 } else { 1 << 21 };
/// Such a graph is only gathered into pieces or refined, and later passes would change little.
const MOST_BATCHED_PASSES: usize = 3;
/// With so many batches, two linked nodes seldom move at once.
const BATCHES: usize = 128;

pub(super) struct Louvain<'a> {
    pub(super) resolution: f64,
    random: fastrand::Rng,
    control: &'a Control,
}

impl<'a> Louvain<'a> {
    /// The seed decides the order in which the nodes move.
    pub(super) fn new(resolution: f64, seed: u64, control: &'a Control) -> Self {
        Self { resolution, random: fastrand::Rng::with_seed(seed), control }
    }

    pub(super) fn partition<W: Weight>(&mut self, graph: &Graph<W>) -> Result<Partition> {
        let fine = self.improved(graph, Partition::singletons(graph.nodes()))?;
        if fine.count == graph.nodes() {
            return Ok(fine);
        }
        let coarse = self.partition(&graph.contracted(&fine))?;
        if coarse.count == fine.count { Ok(fine) } else { self.improved(graph, fine.then(&coarse)) }
    }

    /// Moves single nodes while that raises the modularity. After the first pass, only those nodes
    /// are tried whose neighbours have moved.
    pub(super) fn improved<W: Weight>(
        &mut self,
        graph: &Graph<W>,
        start: Partition,
    ) -> Result<Partition> {
        let mut volumes = start.totals(&graph.volumes);
        let price = self.resolution / volumes.iter().sum::<u64>() as f64;
        let Partition { mut labels, count } = start;
        let mut order = Vec::from_iter(0..graph.nodes() as u32);
        self.random.shuffle(&mut order);
        let is_large = graph.link_count() >= MANY_LINKS;
        let (batch_size, passes) = if is_large {
            (order.len().div_ceil(BATCHES), MOST_BATCHED_PASSES)
        } else {
            (1, MOST_PASSES)
        };
        let is_due = Vec::from_iter(order.iter().map(|_| AtomicBool::new(true)));
        let mut tally = Tally::default();
        let mut moves = Vec::new();
        for _ in 0..passes {
            self.control.check()?;
            for batch in order.chunks(batch_size) {
                // Gives a node that is due and should move, with its new label.
                let choose = |tally: &mut Tally, &node: &u32| {
                    let node = node as usize;
                    is_due[node].load(Relaxed).then(|| is_due[node].store(false, Relaxed))?;
                    tally.clear(graph.links(node).len().min(count));
                    graph.links(node).for_each(|(other, weight)| tally.add(labels[other], weight));
                    let label =
                        best_label(tally, labels[node], graph.volumes[node], &volumes, price);
                    (label != labels[node]).then_some((node, label))
                };
                moves.clear();
                match batch {
                    [only] => moves.extend(choose(&mut tally, only)),
                    _ => moves.par_extend(
                        batch
                            .par_iter()
                            .with_min_len(8)
                            .map_init(Tally::default, choose)
                            .flatten_iter(),
                    ),
                }
                for &(node, label) in &moves {
                    volumes[labels[node] as usize] -= graph.volumes[node];
                    volumes[label as usize] += graph.volumes[node];
                    labels[node] = label;
                }
                let wake = |&(node, label): &(usize, u32)| {
                    let others = graph.links(node).filter(|&(other, _)| {
                        !is_due[other].load(Relaxed) && labels[other] != label
                    });
                    others.for_each(|(other, _)| is_due[other].store(true, Relaxed));
                };
                match &moves[..] {
                    [] | [_] => moves.iter().for_each(wake),
                    many => many.par_iter().with_min_len(8).for_each(wake),
                }
            }
            if !is_due.iter().any(|own| own.load(Relaxed)) {
                break;
            }
        }
        Ok(Partition::new(labels))
    }
}

/// The label that gains most from a node, whose links to each label are in `tally`.
fn best_label(tally: &Tally, own: u32, volume: u64, volumes: &[u64], price: f64) -> u32 {
    let price = price * volume as f64;
    let mut staying = -price * (volumes[own as usize] - volume) as f64;
    let mut best = (f64::NEG_INFINITY, own);
    for (label, pull) in tally.sums() {
        let gain = pull as f64 - price * volumes[label as usize] as f64;
        if label == own {
            staying += pull as f64;
        } else if gain > best.0 || (gain == best.0 && label < best.1) {
            best = (gain, label);
        }
    }
    if best.0 > staying { best.1 } else { own }
}
