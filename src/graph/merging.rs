//! Joins linked clusters, the best pair first.

use std::collections::{BTreeMap, BinaryHeap};

use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use super::Layout;
use super::weighted::{Partition, Tally};

/// Free energies are summed as whole numbers, with so many to a kT.
pub(super) const ENERGY_UNITS: f64 = 16.0;

/// Some links: those between two clusters, or within one.
#[derive(Clone, Copy, Default)]
pub(super) struct Links {
    pub(super) weight: u64,
    /// The sum of each link's weight times the neighbours that its ends share.
    overlap: u64,
    /// The same sum for the free energy halfway along it, in whole units.
    energy: u64,
}

impl Links {
    pub(super) fn mean_overlap(self) -> f64 {
        self.overlap as f64 / self.weight.max(1) as f64
    }

    /// The mean free energy along the links, in kT.
    pub(super) fn mean_energy(self) -> f64 {
        self.energy as f64 / self.weight.max(1) as f64 / ENERGY_UNITS
    }

    fn add(&mut self, other: Self) {
        self.weight += other.weight;
        self.overlap += other.overlap;
        self.energy += other.energy;
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cluster {
    pub(super) size: usize,
    /// The weight of its rows' links, from both ends.
    pub(super) volume: u64,
    pub(super) inside: Links,
    /// The mean over its rows of the stabilities of the clusters that it was made of.
    pub(super) stability: f64,
}

impl Cluster {
    /// The share of its volume that stays inside it.
    pub(super) fn coverage(&self) -> f64 {
        2.0 * self.inside.weight as f64 / self.volume as f64
    }
}

#[derive(Clone)]
pub(super) struct Merger {
    clusters: Vec<Cluster>,
    /// For each cluster, the links to each other one. A cluster that was merged away has none.
    borders: Vec<BTreeMap<usize, Links>>,
    sets: UnionFind<usize>,
    count: usize,
}

impl Merger {
    pub(super) fn new(
        layout: &Layout,
        (overlaps, energies): (&[u8], &[u16]),
        start: &Partition,
        stabilities: &[f64],
    ) -> Self {
        let groups = start.groups();
        let outgoing = |tallies: &mut [Tally; 3], label: usize| {
            let most = (groups.of(label).len() * layout.width).min(start.count);
            tallies.iter_mut().for_each(|tally| tally.clear(most));
            for row in groups.of(label) {
                let (others, weights) = layout.list(row);
                let overlaps = &overlaps[row * layout.width..][..layout.width];
                let labels = || others.iter().map(|&other| start.labels[other as usize]);
                let weights = || weights.iter().map(|&weight| u64::from(weight));
                let halfway = |&other: &u32| {
                    (u64::from(energies[row]) + u64::from(energies[other as usize])) / 2
                };
                let times_overlap =
                    weights().zip(overlaps).map(|(weight, &own)| weight * u64::from(own));
                let times_energy =
                    weights().zip(others).map(|(weight, other)| weight * halfway(other));
                tallies[0].extend(labels().zip(weights()));
                tallies[1].extend(labels().zip(times_overlap));
                tallies[2].extend(labels().zip(times_energy));
            }
            let [weights, overlaps, energies] = tallies.each_ref().map(Tally::sums);
            let links = weights.zip(overlaps).zip(energies).map(
                |(((other, weight), (_, overlap)), (_, energy))| {
                    (other as usize, Links { weight, overlap, energy })
                },
            );
            Vec::from_iter(links)
        };
        let outgoing: Vec<_> =
            (0..start.count).into_par_iter().map_init(Default::default, outgoing).collect();
        let mut clusters = vec![Cluster::default(); start.count];
        let mut borders = vec![BTreeMap::<_, Links>::new(); start.count];
        for (own, outgoing) in outgoing.into_iter().enumerate() {
            clusters[own].size = groups.of(own).len();
            clusters[own].stability = stabilities[own];
            for (other, links) in outgoing {
                clusters[own].volume += links.weight;
                clusters[other].volume += links.weight;
                if own == other {
                    clusters[own].inside = links;
                } else {
                    borders[own].entry(other).or_default().add(links);
                    borders[other].entry(own).or_default().add(links);
                }
            }
        }
        Self { sets: UnionFind::new(start.count), count: start.count, clusters, borders }
    }

    /// Forgets the links between clusters of different `owners`, so that those are never joined.
    pub(super) fn keep_apart(&mut self, owners: &[u32]) {
        for (borders, owner) in self.borders.iter_mut().zip(owners) {
            borders.retain(|&other, _| owners[other] == *owner);
        }
    }

    /// The rows of each cluster that this began with. One that was merged away has none.
    pub(super) fn sizes(&self) -> impl Iterator<Item = usize> {
        self.clusters.iter().map(|own| own.size)
    }

    /// Joins the linked pair with the highest `merit`, which is never negative, until none has any or
    /// the `fewest` clusters are left.
    pub(super) fn join(
        &mut self,
        fewest: usize,
        merit: impl Fn(&Cluster, &Cluster, Links) -> Option<f64>,
    ) {
        // An entry holds the sizes that its clusters had, and is stale once one has grown.
        let entry = |all: &Self, a: usize, b: usize, links: Links| {
            let pair = [a.min(b), a.max(b)];
            let [first, second] = pair.map(|own| &all.clusters[own]);
            Some((merit(first, second, links)?.to_bits(), pair, [first.size, second.size]))
        };
        let mut queue = BinaryHeap::new();
        for (own, borders) in self.borders.iter().enumerate() {
            queue.extend(
                borders.range(..own).filter_map(|(&other, &links)| entry(self, own, other, links)),
            );
        }
        while self.count > fewest
            && let Some((_, pair, sizes)) = queue.pop()
        {
            if pair.map(|own| self.clusters[own].size) == sizes {
                let [own, other] = pair;
                self.absorb(own, other);
                let borders = self.borders[own].iter();
                queue.extend(borders.filter_map(|(&other, &links)| entry(self, own, other, links)));
            }
        }
    }

    /// Like [`Self::join`], but it ranks the pairs only once for each sweep through them. So a
    /// cluster with thousands of borders grows without a look at all of them after each step.
    pub(super) fn join_in_sweeps(
        &mut self,
        merit: impl Fn(&Cluster, &Cluster, Links) -> Option<f64>,
    ) {
        let merit_of = |all: &Self, [a, b]: [usize; 2]| {
            merit(&all.clusters[a], &all.clusters[b], *all.borders[a].get(&b)?)
        };
        loop {
            let mut ranked = Vec::new();
            for (own, borders) in self.borders.iter().enumerate() {
                let pairs = borders.range(..own).map(|(&other, _)| [other, own]);
                ranked
                    .extend(pairs.filter_map(|pair| Some((merit_of(self, pair)?.to_bits(), pair))));
            }
            if ranked.is_empty() {
                return;
            }
            ranked.sort_unstable();
            let mut heirs = Vec::from_iter(0..self.clusters.len());
            for (_, pair) in ranked.into_iter().rev() {
                let heir = |mut own: usize| {
                    while heirs[own] != own {
                        own = heirs[own];
                    }
                    own
                };
                let mut pair = pair.map(heir);
                if merit_of(self, pair).is_some() {
                    pair.sort_by_key(|&own| self.clusters[own].size);
                    self.absorb(pair[1], pair[0]);
                    heirs[pair[0]] = pair[1];
                }
            }
        }
    }

    fn absorb(&mut self, own: usize, other: usize) {
        let gone = std::mem::take(&mut self.clusters[other]);
        let cluster = &mut self.clusters[own];
        let stable_rows =
            cluster.stability * cluster.size as f64 + gone.stability * gone.size as f64;
        cluster.size += gone.size;
        cluster.stability = stable_rows / cluster.size as f64;
        cluster.volume += gone.volume;
        cluster.inside.add(gone.inside);
        for (third, links) in std::mem::take(&mut self.borders[other]) {
            self.borders[third].remove(&other);
            if third == own {
                cluster.inside.add(links);
            } else {
                self.borders[own].entry(third).or_default().add(links);
                self.borders[third].entry(own).or_default().add(links);
            }
        }
        self.sets.union(own, other);
        self.count -= 1;
    }

    /// Joins the clusters as in `other`, which has gone on from this one, but only where that gave a
    /// cluster that `is_taken`.
    pub(super) fn follow(&mut self, other: &Self, is_taken: impl Fn(&Cluster) -> bool) {
        let mut heirs = vec![None; self.clusters.len()];
        for heir in (0..heirs.len()).filter(|&heir| other.clusters[heir].size > 0) {
            heirs[other.sets.find(heir)] = is_taken(&other.clusters[heir]).then_some(heir);
        }
        for own in 0..heirs.len() {
            if let Some(heir) = heirs[other.sets.find(own)]
                .filter(|&heir| heir != own && self.clusters[own].size > 0)
            {
                self.absorb(heir, own);
            }
        }
    }

    /// The merged cluster of each that this began with.
    pub(super) fn into_partition(self) -> Partition {
        Partition::new(self.sets.into_labeling().into_iter().map(|root| root as u32).collect())
    }
}
