//! Each step against plain loops over a matrix of weights, on seeded graphs.

use std::collections::HashSet;

use ndarray::Array2;

use super::ensemble::Ensemble;
use super::louvain::Louvain;
use super::merging::Merger;
use super::weighted::{Graph, Partition, Tally};
use super::*;
use crate::control::Control;
use crate::tiles::{gathered, inverse};

/// Rows in `groups`, of whose links one in `1 / mixing` goes anywhere. Some lead to the hub, row 0.
fn planted(rows: usize, groups: usize, mixing: f64, seed: u64) -> NeighborLists {
    const WIDTH: usize = 6;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut others = Vec::new();
    for row in 0..rows {
        let mut near = Vec::new();
        while near.len() < WIDTH {
            let other = match random.f64() {
                draw if draw < mixing / 4.0 => 0,
                draw if draw < mixing => random.usize(..rows),
                _ => row % groups + groups * random.usize(..rows / groups),
            };
            near.extend((other != row && !near.contains(&(other as u32))).then_some(other as u32));
        }
        others.extend(near);
    }
    let weights = Vec::from_iter(others.iter().map(|_| random.u16(1..4096)));
    NeighborLists { width: WIDTH, others, weights }
}

fn laid_out(lists: &NeighborLists) -> Layout {
    Layout::new(lists.clone(), (0..lists.rows() as u32).collect(), &Control::new()).unwrap()
}

fn random_partition(nodes: usize, labels: u32, seed: u64) -> Partition {
    let mut random = fastrand::Rng::with_seed(seed);
    Partition::new((0..nodes).map(|_| random.u32(..labels)).collect())
}

/// The weight between each two labels, from both ends.
fn plain_weights(lists: &NeighborLists, partition: &Partition) -> Array2<u64> {
    let mut weights = Array2::zeros([partition.count; 2]);
    for (link, (&other, &weight)) in lists.others.iter().zip(&lists.weights).enumerate() {
        let [a, b] = [link / lists.width, other as usize].map(|row| partition.labels[row] as usize);
        weights[[a, b]] += u64::from(weight);
        weights[[b, a]] += u64::from(weight);
    }
    weights
}

fn plain_modularity(lists: &NeighborLists, partition: &Partition, resolution: f64) -> f64 {
    let weights = plain_weights(lists, partition).mapv(|weight| weight as f64);
    let total = weights.sum();
    let term = |label| {
        weights[[label, label]] / total - resolution * (weights.row(label).sum() / total).powi(2)
    };
    (0..partition.count).map(term).sum()
}

#[test]
fn a_contracted_graph_has_the_sums_of_the_links() {
    for seed in 0..20 {
        let lists = planted(120, 3, 0.3, seed);
        let partition = random_partition(120, 1 + 5 * seed as u32, seed);
        let graph = Graph::of_rows(&lists).contracted(&partition);
        let mut found = Array2::<u64>::zeros([partition.count; 2]);
        for node in 0..graph.nodes() {
            graph.links(node).for_each(|(other, weight)| found[[node, other]] += weight);
            found[[node, node]] = graph.volumes[node] - found.row(node).sum();
        }
        assert_eq!(found, plain_weights(&lists, &partition));
    }
}

#[test]
fn a_sample_of_the_links_is_the_same_from_both_ends_and_keeps_the_weight_of_a_cut() {
    let lists = planted(3000, 3, 0.5, 1);
    let graph = Graph::of_rows(&lists).contracted(&random_partition(3000, 300, 1));
    let share = graph.sampling_share(graph.link_count() / 4);
    let halves = random_partition(300, 2, 1);
    for seed in 0..4 {
        let sample = graph.sampled(share, seed);
        assert!((0.2..0.3).contains(&(sample.link_count() as f64 / graph.link_count() as f64)));
        assert!((sample.coverage(&halves) - graph.coverage(&halves)).abs() < 0.03);
        let links_of =
            |node: usize| sample.links(node).map(move |(other, weight)| (node, other, weight));
        let links = HashSet::<_>::from_iter((0..300).flat_map(links_of));
        assert!(links.iter().all(|&(node, other, weight)| links.contains(&(other, node, weight))));
    }
}

#[test]
fn overlaps_count_the_shared_neighbours() {
    let lists = planted(90, 6, 0.2, 1);
    let with_self = |row: usize| {
        HashSet::<u32>::from_iter(lists.others_of(row).iter().copied().chain([row as u32]))
    };
    for (link, overlap) in laid_out(&lists).overlaps().into_iter().enumerate() {
        let [own, other] = [link / lists.width, lists.others[link] as usize].map(with_self);
        assert_eq!(usize::from(overlap), own.intersection(&other).count());
    }
}

#[test]
fn moves_raise_the_modularity() {
    let control = Control::new();
    for (seed, rows) in (0..8).zip([60, 300, 900, 3000].into_iter().cycle()) {
        let lists = planted(rows, 6, 0.2, seed);
        let resolution = 0.5 + seed as f64 / 4.0;
        let start = random_partition(rows, 12, seed);
        let moved = Louvain::new(resolution, seed, &control)
            .improved(&Graph::of_rows(&lists), start.clone());
        let [before, after] =
            [start, moved.unwrap()].map(|own| plain_modularity(&lists, &own, resolution));
        assert!(after > before + 0.1, "{before} became {after}");
    }
}

#[test]
fn the_agreement_is_the_adjusted_rand_index_of_the_rows() {
    let lists = planted(200, 4, 0.1, 1);
    let ensemble = Ensemble::new(&laid_out(&lists), &Control::new()).unwrap();
    let second = &ensemble.runs[1][3];
    for first in &ensemble.runs[0] {
        let [a, b] = [first, second].map(|own| ensemble.pieces.then(own).labels);
        let share = |holds: &dyn Fn(usize, usize) -> bool| {
            (0..200).map(|row| (0..row).filter(|&other| holds(row, other)).count()).sum::<usize>()
                as f64
                / 19900.0
        };
        let [in_a, in_b] = [&a, &b].map(|labels| share(&|i, j| labels[i] == labels[j]));
        let expected = (share(&|i, j| a[i] == a[j] && b[i] == b[j]) - in_a * in_b)
            / ((in_a + in_b) / 2.0 - in_a * in_b);
        let found = ensemble.agreement(&first.groups(), second, &mut Tally::default());
        assert!((found - expected).abs() < 1e-9, "{found}, not {expected}");
    }
}

#[test]
fn the_best_pair_is_joined_first() {
    for seed in 0..10 {
        let lists = planted(150, 5, 0.2, seed);
        let start = random_partition(150, 25, seed);
        let layout = laid_out(&lists);
        let mut merger = Merger::new(&layout, (&layout.overlaps(), &[0; 150]), &start, &[0.0; 25]);
        merger.join(4, |a, b, links| Some(links.weight as f64 / (a.volume * b.volume) as f64));
        let mut expected = start.clone();
        while expected.count > 4 {
            let weights = plain_weights(&lists, &expected);
            let merit = |&(a, b): &(usize, usize)| {
                weights[[a, b]] as f64 / (weights.row(a).sum() * weights.row(b).sum()) as f64
            };
            let pairs = (0..expected.count).flat_map(|a| (0..a).map(move |b| (a, b)));
            let (a, b) = pairs.max_by(|one, other| merit(one).total_cmp(&merit(other))).unwrap();
            expected = Partition::new(
                expected
                    .labels
                    .iter()
                    .map(|&own| if own == a as u32 { b as u32 } else { own })
                    .collect(),
            );
        }
        assert_eq!(start.then(&merger.into_partition()), expected);
    }
}

#[test]
fn planted_groups_and_any_other_number_come_out_alike_on_any_threads() {
    let lists = planted(2400, 8, 0.02, 1);
    let cuts = |threads| {
        let control = Control::new();
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let layout = laid_out(&lists);
            assert!(layout.seeds.is_some());
            let communities = Communities::new(&layout, &[0.0; 2400], &control).unwrap();
            let best = communities.best(3).unwrap();
            let counts = [1, 3, 8, 9, 50, 2000];
            let cuts = counts.map(|wanted| communities.exactly(wanted, best.clone(), 1).unwrap());
            assert_eq!(cuts.each_ref().map(|labels| Partition::new(labels.clone()).count), counts);
            (communities.stabilities(&best), gathered(&best, &inverse(&layout.order)), cuts)
        })
    };
    let (stabilities, best, _) = &cuts(1);
    assert!(cuts(1) == cuts(5));
    let misplaced = (8..2400).filter(|&row| best[row] != best[8 + row % 8]).count();
    assert!(
        misplaced < 10 && stabilities.iter().all(|&own| own > 0.9),
        "{misplaced} are misplaced"
    );
}
