//! An undirected graph with whole weights, whose nodes are rows or groups of rows.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering::Relaxed};

use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use super::NeighborLists;
use crate::points::NONE;
use crate::tiles::{append, atomics, plain};

pub(super) trait Weight: Copy + Into<u64> + Send + Sync {}
impl Weight for u16 {}
impl Weight for u64 {}

/// Whether links of this `weight` are next to nothing beside a `volume`.
pub(super) fn is_trace(weight: u64, volume: u64) -> bool {
    2000 * weight <= volume
}

/// A node's links come in no fixed order, and two may lead to the same node. None leads back to it.
pub(super) struct Graph<W> {
    starts: Vec<usize>,
    others: Vec<u32>,
    weights: Vec<W>,
    /// For each node, the weight of all its rows' links, those within the node included.
    pub(super) volumes: Vec<u64>,
    /// The rows of each node.
    pub(super) sizes: Vec<u32>,
}

/// A label for each node. The labels are 0 to `count - 1`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Partition {
    pub(super) labels: Vec<u32>,
    pub(super) count: usize,
}

impl Partition {
    /// Renumbers labels in the order of their first nodes. They must be less than their number.
    pub(super) fn new(mut labels: Vec<u32>) -> Self {
        let mut numbers = vec![NONE; labels.len()];
        let mut count = 0;
        for label in &mut labels {
            let number = &mut numbers[*label as usize];
            if *number == NONE {
                *number = count;
                count += 1;
            }
            *label = *number;
        }
        Self { labels, count: count as usize }
    }

    pub(super) fn singletons(count: usize) -> Self {
        Self { labels: (0..count as u32).collect(), count }
    }

    /// The coarser partition in which `groups` gathers the labels of this one.
    pub(super) fn then(&self, groups: &Self) -> Self {
        Self { labels: crate::tiles::gathered(&groups.labels, &self.labels), count: groups.count }
    }

    /// Cuts this partition along the borders of `other`. Also gives each new label's label in `other`.
    pub(super) fn within(mut self, other: &Self) -> (Self, Vec<u32>) {
        // Most nodes of a label agree with its first one, which spares them the map.
        let mut owners = vec![NONE; self.count];
        let mut further = HashMap::new();
        for (label, &owner) in self.labels.iter_mut().zip(&other.labels) {
            if owners[*label as usize] == NONE {
                owners[*label as usize] = owner;
            } else if owners[*label as usize] != owner {
                *label = *further.entry([*label, owner]).or_insert_with(|| {
                    owners.push(owner);
                    owners.len() as u32 - 1
                });
            }
        }
        (Self { labels: self.labels, count: owners.len() }, owners)
    }

    /// Sums a value of each node by label.
    pub(super) fn totals<T: Copy + Default + std::ops::AddAssign>(&self, values: &[T]) -> Vec<T> {
        let mut totals = vec![T::default(); self.count];
        self.labels.iter().zip(values).for_each(|(&label, &own)| totals[label as usize] += own);
        totals
    }

    pub(super) fn groups(&self) -> Groups {
        let mut ends = vec![0; self.count + 1];
        self.labels.iter().for_each(|&label| ends[label as usize + 1] += 1);
        (1..ends.len()).for_each(|label| ends[label] += ends[label - 1]);
        let mut next = ends.clone();
        let mut nodes = vec![0; self.labels.len()];
        for (node, &label) in (0..).zip(&self.labels) {
            nodes[next[label as usize]] = node;
            next[label as usize] += 1;
        }
        Groups { ends, nodes }
    }
}

/// The nodes of each label of a partition.
pub(super) struct Groups {
    ends: Vec<usize>,
    nodes: Vec<u32>,
}

impl Groups {
    pub(super) fn count(&self) -> usize {
        self.ends.len() - 1
    }

    /// All nodes, label by label.
    pub(super) fn into_nodes(self) -> Vec<u32> {
        self.nodes
    }

    pub(super) fn of(&self, label: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.nodes[self.ends[label]..self.ends[label + 1]].iter().map(|&node| node as usize)
    }
}

/// Sums weights by label. It is the inner loop of every step, so it keeps its memory and hashes nothing.
#[derive(Default)]
pub(super) struct Tally {
    slots: Vec<(u32, u64)>,
    /// The first `count` are the slots that hold a label.
    used: Vec<u32>,
    count: usize,
    mask: usize,
}

impl Tally {
    /// Starts afresh, with room for so many labels.
    pub(super) fn clear(&mut self, labels: usize) {
        /// So many slots stay in the fastest cache, and a few labels seldom meet in one.
        const ROOMY: usize = 1 << 11;
        self.used[..self.count].iter().for_each(|&slot| self.slots[slot as usize] = (NONE, 0));
        self.count = 0;
        self.mask = (2 * labels).max(ROOMY.min(32 * labels)).next_power_of_two() - 1;
        if self.slots.len() <= self.mask {
            self.slots.resize(self.mask + 1, (NONE, 0));
            self.used.resize(self.mask + 1, 0);
        }
    }

    #[inline]
    pub(super) fn add(&mut self, label: u32, weight: u64) {
        self.extend([(label, weight)]);
    }

    /// Whether a label is new cannot be predicted, so there is no branch on that.
    #[inline]
    pub(super) fn extend(&mut self, weights: impl IntoIterator<Item = (u32, u64)>) {
        let mask = self.mask;
        let (slots, used) = (&mut self.slots[..=mask], &mut self.used[..=mask]);
        let mut count = self.count;
        for (label, weight) in weights {
            let mut slot = label as usize & mask;
            while (slots[slot].0 ^ label).min(!slots[slot].0) != 0 {
                slot = (slot + 1) & mask;
            }
            used[count & mask] = slot as u32;
            count += usize::from(slots[slot].0 == NONE);
            slots[slot] = (label, slots[slot].1 + weight);
        }
        self.count = count;
    }

    /// The labels and their sums, in the order of their first weights.
    pub(super) fn sums(&self) -> impl ExactSizeIterator<Item = (u32, u64)> {
        self.used[..self.count].iter().map(|&slot| self.slots[slot as usize])
    }
}

impl Graph<u16> {
    /// The ends and the weights of a row's first links. Those of its own list come first.
    #[inline]
    pub(super) fn first_links(&self, row: usize, count: usize) -> (&[u32], &[u16]) {
        let start = self.starts[row];
        (&self.others[start..][..count], &self.weights[start..][..count])
    }

    /// Each link of the lists, from both its ends.
    pub(super) fn of_rows(lists: &NeighborLists) -> Self {
        let rows = || (0..lists.rows()).into_par_iter().with_min_len(1 << 10);
        let degrees = atomics(lists.rows(), lists.width as u32);
        lists.others.par_iter().with_min_len(1 << 14).for_each(|&other| {
            degrees[other as usize].fetch_add(1, Relaxed);
        });
        let mut starts = vec![0];
        for degree in &degrees {
            starts.push(starts[starts.len() - 1] + degree.load(Relaxed) as usize);
        }
        let others: Vec<AtomicU32> = atomics(2 * lists.others.len(), 0);
        let weights: Vec<_> = rayon::iter::repeat_n(0, others.len()).map(AtomicU16::new).collect();
        let store = |slot: usize, other: u32, weight: u16| {
            others[slot].store(other, Relaxed);
            weights[slot].store(weight, Relaxed);
        };
        // A row's own links come first. Those to it fill its span from the end.
        rows().for_each(|row| {
            let links = lists.others_of(row).iter().zip(lists.weights_of(row));
            for (rank, (&other, &weight)) in links.enumerate() {
                store(starts[row] + rank, other, weight);
                let place = degrees[other as usize].fetch_sub(1, Relaxed) as usize - 1;
                store(starts[other as usize] + place, row as u32, weight);
            }
        });
        let weights = Vec::from_iter(weights.into_iter().map(AtomicU16::into_inner));
        let volume = |row: usize| {
            weights[starts[row]..starts[row + 1]].iter().map(|&own| u64::from(own)).sum()
        };
        let volumes = rows().map(volume).collect();
        Self { starts, others: plain(others), weights, volumes, sizes: vec![1; lists.rows()] }
    }
}

impl Graph<u64> {
    /// Gives a label of its own to each group that only a trace of links ties to the rest of its label. At
    /// a low resolution the modularity gains by any link between two small groups.
    pub(super) fn parted_at_traces(&self, partition: &Partition) -> Partition {
        let inner_links = |node: usize| {
            self.links(node).filter(move |link| partition.labels[link.0] == partition.labels[node])
        };
        let mut sets = UnionFind::<usize>::new(self.nodes());
        for node in 0..self.nodes() {
            for (other, weight) in inner_links(node) {
                if !is_trace(weight, self.volumes[node].max(self.volumes[other])) {
                    sets.union(node, other);
                }
            }
        }
        let roots = sets.into_labeling();
        let (mut volumes, mut ties) = (vec![0; roots.len()], vec![0; roots.len()]);
        for (node, &root) in roots.iter().enumerate() {
            volumes[root] += self.volumes[node];
            let to_others = inner_links(node).filter(|link| roots[link.0] != root);
            ties[root] += to_others.map(|link| link.1).sum::<u64>();
        }
        // The rest of each label goes by its first root.
        let mut rests = vec![None; partition.count];
        let label = |(&root, &label): (&usize, &u32)| match is_trace(ties[root], volumes[root]) {
            true => root as u32,
            false => *rests[label as usize].get_or_insert(root as u32),
        };
        Partition::new(roots.iter().zip(&partition.labels).map(label).collect())
    }

    /// The share of the lighter end's volume below which links must be [`Self::sampled`], so that about `links` are left.
    pub(super) fn sampling_share(&self, links: usize) -> f64 {
        let step = self.link_count().div_ceil(1 << 16);
        let shares_of = |node: usize| {
            let some = self.links(node).skip(node % step).step_by(step);
            some.map(move |(other, weight)| {
                weight as f64 / self.volumes[node].min(self.volumes[other]) as f64
            })
        };
        let shares = Vec::from_iter((0..self.nodes()).flat_map(shares_of));
        let left = |least: f64| {
            shares.iter().map(|share| (share / least).min(1.0)).sum::<f64>() * step as f64
        };
        let tried = (0..).map(|halvings| libm::exp2(-30.0 + f64::from(halvings) / 4.0));
        let tried = Vec::from_iter(tried.take_while(|&least| least <= 1.0));
        tried[tried.partition_point(|&least| left(least) > links as f64).min(tried.len() - 1)]
    }

    /// Drops light links at random, and makes the others so much heavier that each keeps its weight on average.
    pub(super) fn sampled(&self, share: f64, seed: u64) -> Self {
        let (mut starts, mut others, mut weights) = (vec![0], Vec::new(), Vec::new());
        for node in 0..self.nodes() {
            for (other, weight) in self.links(node) {
                let least = (share * self.volumes[node].min(self.volumes[other]) as f64) as u64;
                // Both ends make the same draw.
                let pair = (node.min(other) as u64) << 32 | node.max(other) as u64;
                let draw = fastrand::Rng::with_seed(pair ^ seed.reverse_bits()).u64(..);
                if (u128::from(draw) * u128::from(least)) >> 64 < weight.into() {
                    others.push(other as u32);
                    weights.push(weight.max(least));
                }
            }
            starts.push(others.len());
        }
        Self { starts, others, weights, volumes: self.volumes.clone(), sizes: self.sizes.clone() }
    }
}

impl<W: Weight> Graph<W> {
    pub(super) fn nodes(&self) -> usize {
        self.sizes.len()
    }

    /// The number of links, from both their ends.
    pub(super) fn link_count(&self) -> usize {
        self.others.len()
    }

    #[inline]
    pub(super) fn links(&self, node: usize) -> impl ExactSizeIterator<Item = (usize, u64)> {
        let span = self.starts[node]..self.starts[node + 1];
        let links = self.others[span.clone()].iter().zip(&self.weights[span]);
        links.map(|(&other, &weight)| (other as usize, weight.into()))
    }

    /// The weight of a node's links to nodes with other labels.
    pub(super) fn crossing(&self, node: usize, labels: &[u32]) -> u64 {
        self.links(node)
            .map(|(other, weight)| weight * u64::from(labels[other] != labels[node]))
            .sum()
    }

    /// The share of all weight that stays within the labels.
    pub(super) fn coverage(&self, partition: &Partition) -> f64 {
        let crossing: u64 = (0..self.nodes())
            .into_par_iter()
            .with_min_len(1 << 12)
            .map(|node| self.crossing(node, &partition.labels))
            .sum();
        1.0 - crossing as f64 / self.volumes.iter().sum::<u64>() as f64
    }

    /// The graph with one node for each label.
    pub(super) fn contracted(&self, partition: &Partition) -> Graph<u64> {
        const WAVES: usize = 6;
        let groups = partition.groups();
        // Some labels at a time: how many links each has, and those links.
        let size = (partition.count * (1 << 16)).div_ceil(self.link_count().max(1));
        let links_from = |tally: &mut Tally, first: usize| {
            let (mut counts, mut others, mut weights) = (Vec::new(), Vec::new(), Vec::new());
            for label in first..partition.count.min(first + size) {
                let links: usize = groups.of(label).map(|node| self.links(node).len()).sum();
                tally.clear(links.min(partition.count));
                for node in groups.of(label) {
                    tally.extend(
                        self.links(node).map(|(other, weight)| (partition.labels[other], weight)),
                    );
                }
                let before = others.len();
                for (other, weight) in tally.sums().filter(|&(other, _)| other as usize != label) {
                    others.push(other);
                    weights.push(weight);
                }
                counts.push(others.len() - before);
            }
            (counts, (others, weights))
        };
        // The parts come in waves, so that the links are not held twice.
        let firsts = Vec::from_iter((0..partition.count).step_by(size));
        let (mut starts, mut others, mut weights) = (vec![0], Vec::new(), Vec::new());
        for wave in
            firsts.chunks(firsts.len().div_ceil(WAVES).max(8 * rayon::current_num_threads()))
        {
            let parts = wave.par_iter().copied().map_init(Tally::default, links_from);
            let (counts, (new_others, new_weights)): (Vec<_>, (Vec<_>, Vec<_>)) = parts.unzip();
            counts.iter().flatten().for_each(|count| starts.push(starts[starts.len() - 1] + count));
            // The first wave tells how many links there will be.
            if others.is_empty() && wave.len() < firsts.len() {
                let expected = starts[starts.len() - 1] * firsts.len() / wave.len();
                others.reserve(2 * expected);
                weights.reserve(2 * expected);
            }
            append(&mut others, new_others);
            append(&mut weights, new_weights);
        }
        let volumes = partition.totals(&self.volumes);
        Graph { starts, others, weights, volumes, sizes: partition.totals(&self.sizes) }
    }
}
