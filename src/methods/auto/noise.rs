//! Which rows are noise, where the valleys between clusters do not tell.

use rayon::prelude::*;

use crate::graph::NeighborLists;
use crate::methods::cores::Cores;
use crate::points::NONE;

/// The free energy that parts a cluster from an even background, if there is one.
///
/// The rows of a background all have about the same free energy. So just below theirs is a band with
/// far fewer rows than either the band above it, or all the denser ones. A single peak has no such band.
pub(super) fn background_level(energies: &[f64], k: usize) -> Option<f64> {
    const STEPS: usize = 4;
    // The estimate of a free energy errs by 1 / √k.
    let step = 3.0 / (k.max(1) as f64).sqrt() / STEPS as f64;
    let bin = |energy: f64| (energy / step) as usize;
    let mut below = vec![0_usize; bin(energies.iter().copied().fold(0.0, f64::max)) + 2];
    energies.iter().for_each(|&energy| below[bin(energy) + 1] += 1);
    (1..below.len()).for_each(|at| below[at] += below[at - 1]);
    let count_below = |at: usize| below[at.min(below.len() - 1)] as f64;
    let contrast = |(start, width): (usize, usize)| {
        let [denser, to_band, to_above] = [0, 1, 2].map(|bands| count_below(start + bands * width));
        let band = to_band - denser;
        let lesser = denser.min(to_above - to_band);
        let excess = (lesser - 2.0 * band) / (lesser + 4.0 * band).sqrt();
        (denser > k as f64 && excess > 2.0).then_some((excess, (start + width / 2) as f64 * step))
    };
    let bands = [1, 2, 4, 8]
        .into_iter()
        .flat_map(|wide| (1..below.len()).map(move |start| (start, wide * STEPS)));
    bands.filter_map(contrast).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, level)| level)
}

/// Takes the noise out of the clusters of a graph: rows with most of their links to other clusters,
/// rows that are much sparser than their neighbours, and any background. `square` is the squared
/// distance between two rows.
pub(super) fn mark_in_graph(
    labels: &mut [u32],
    memberships: &[f64],
    (lists, hubs): (&NeighborLists, &[u32]),
    cores: &Cores,
    square: impl Fn(usize, usize) -> f64 + Sync,
) {
    let is_far_from =
        |row: usize, other: u32| cores.squared[row] > 4.0 * cores.squared[other as usize];
    let mut order: Vec<u32> = (0..labels.len() as u32).collect();
    order.par_sort_by_key(|&row| labels[row as usize]);
    let clusters = || order.par_chunk_by(|&a, &b| labels[a as usize] == labels[b as usize]);
    let is_hub = |row: &u32| hubs.binary_search(row).is_ok();
    let is_plain = |rows: &[u32]| 2 * rows.iter().filter(|row| is_hub(row)).count() < rows.len();
    // Around a group of hubs, rows that have no groups of their own are a background.
    let surrounds_hubs =
        clusters().count() > 1 && clusters().filter(|own| is_plain(own)).count() == 1;
    let noise_of = |rows: &[u32]| {
        let label = labels[rows[0] as usize];
        let surrounds_hubs = surrounds_hubs && is_plain(rows);
        let rows = || rows.iter().map(|&row| row as usize);
        let energies = Vec::from_iter(rows().map(|row| cores.free_energy(cores.squared[row])));
        let level = background_level(&energies, cores.k).unwrap_or(f64::INFINITY);
        // A background may be a cluster of its own, with a far denser one in its midst.
        let median_square = |from: usize| {
            let mut squares = Vec::from_iter(rows().map(|row| square(from, row)));
            *squares.select_nth_unstable_by(energies.len() / 2, f64::total_cmp).1
        };
        let by_core = |&a: &usize, &b: &usize| cores.squared[a].total_cmp(&cores.squared[b]);
        let typical = *Vec::from_iter(rows()).select_nth_unstable_by(energies.len() / 2, by_core).1;
        let reached = rows().flat_map(|row| lists.others_of(row)).map(|&other| other as usize);
        let is_background =
            reached.filter(|&other| labels[other] != label).min_by(by_core).is_some_and(|dense| {
                9.0 * cores.squared[dense] < cores.squared[typical]
                    && median_square(dense) < 1.25 * median_square(typical)
            });
        let is_noise = |&(row, energy): &(usize, f64)| {
            let far = lists.others_of(row).iter().filter(|&&other| is_far_from(row, other));
            is_background
                || surrounds_hubs
                || energy > level
                || memberships[row] < 0.5
                || 2 * far.count() > lists.width
        };
        Vec::from_iter(rows().zip(energies.iter().copied()).filter(is_noise).map(|(row, _)| row))
    };
    let noise: Vec<usize> = clusters().flat_map_iter(noise_of).collect();
    noise.into_iter().for_each(|row| labels[row] = NONE);
}
