//! Hubs are rows that are near to very many others, such as a row of zeros among embeddings. Links to
//! them would tie all clusters together.

use rayon::prelude::*;

use crate::control::STRETCH;
use crate::neighbors::Neighbors;

/// A hub is on the lists of one in so many rows.
const ONE_IN: usize = 16;
/// Among few rows chance does that. There it is on half the lists, but on no fewer and no more than so many times `k`.
const TIMES_USUAL: [usize; 2] = [8, 32];
/// The lists of about so many rows tell enough.
const SAMPLE: usize = 1 << 14;

/// The hubs among rows with lists of `k`, rising. More than `k` other rows are left. `shuffled` has the
/// rows in a random order.
pub(super) fn find(found: &Neighbors, k: usize, shuffled: &[u32]) -> Vec<u32> {
    let count = found.len();
    let rows = || (0..count).into_par_iter().with_min_len(STRETCH);
    let sample = Vec::from_iter(shuffled.iter().take(SAMPLE).map(|&row| row as usize));
    let core = |row: usize| found.distances_squared(row)[k - 1];
    let mut cores = Vec::from_iter(sample.iter().map(|&row| core(row)));
    let usual = *cores.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1;
    let is_dense = |row: usize| 4.0 * core(row) < usual;
    // A dense row's links stay among its like, and make nothing a hub.
    let links = sample.par_iter().filter(|&&row| !is_dense(row));
    let mut listed: Vec<u32> = links.flat_map_iter(|&row| found.rows(row)).copied().collect();
    listed.par_sort_unstable();
    let [least, most] = TIMES_USUAL.map(|times| times * k);
    let many = (count / ONE_IN).max((count / 2).clamp(least, most)) * sample.len() / count;
    let listings = listed.chunk_by(|a, b| a == b);
    let mut hubs = Vec::from_iter(listings.filter(|own| own.len() >= many).map(|own| own[0]));
    // Many dense rows share the links, so together they are hubs if they take most of them.
    if 2 * listed.par_iter().filter(|&&row| is_dense(row as usize)).count() > listed.len() {
        hubs.par_extend(rows().filter(|&row| is_dense(row)).map(|row| row as u32));
        hubs.sort_unstable();
        hubs.dedup();
    }
    if count - hubs.len() > k { hubs } else { Vec::new() }
}
