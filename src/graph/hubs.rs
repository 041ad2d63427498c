//! Hubs are rows that are near to very many others, such as a row of zeros among embeddings. Links to
//! them would tie all clusters together.

use rayon::prelude::*;

use crate::control::STRETCH;
use crate::neighbors::Neighbors;

/// A hub is on the lists of one in so many rows.
const ONE_IN: usize = 16;
/// Among few rows chance does that. There it is on half the lists, but on no fewer and no more than so many times `k`.
const TIMES_USUAL: [usize; 2] = [8, 32];
/// The lists of so many rows tell enough.
const SAMPLE: usize = 1 << 14;

/// Both kinds are rising, and no row is of both.
#[derive(Default)]
pub(super) struct Hubs {
    /// A dense group in the midst of the other rows, which share their links among it.
    pub(super) grouped: Vec<u32>,
    pub(super) single: Vec<u32>,
}

impl Hubs {
    /// For lists of `k`. More than `k` other rows are left. `shuffled` has the rows in a random order.
    pub(super) fn find(found: &Neighbors, k: usize, shuffled: &[u32]) -> Self {
        let count = found.len();
        let sample = &shuffled[..count.min(SAMPLE)];
        let grouped = dense_group(found, k, sample);
        let is_plain = |row: &u32| grouped.binary_search(row).is_err();
        let links = sample.par_iter().flat_map_iter(|&row| found.rows(row as usize));
        let mut listed: Vec<u32> = links.copied().filter(is_plain).collect();
        listed.par_sort_unstable();
        let [least, most] = TIMES_USUAL.map(|times| times * k);
        let many = (count / ONE_IN).max((count / 2).clamp(least, most)) * sample.len() / count;
        let listings = listed.chunk_by(|a, b| a == b);
        let single = Vec::from_iter(listings.filter(|own| own.len() >= many).map(|own| own[0]));
        if grouped.len() + single.len() + k < count {
            Self { grouped, single }
        } else {
            Self::default()
        }
    }
}

/// The rows with far smaller cores than is usual, if most links of the sparser rows lead to them, and
/// few rows have a core in between.
fn dense_group(found: &Neighbors, k: usize, sample: &[u32]) -> Vec<u32> {
    let core = |&row: &u32| found.distances_squared(row as usize)[k - 1];
    let median = |mut cores: Vec<f64>| {
        let middle = cores.len() / 2;
        *cores.select_nth_unstable_by(middle, f64::total_cmp).1
    };
    let usual = median(sample.iter().map(core).collect());
    let sparser = sample.par_iter().filter(|row| core(row) >= usual);
    let reached =
        median(sparser.flat_map_iter(|&row| found.rows(row as usize)).map(core).collect());
    if 2.0 * reached >= usual {
        return Vec::new();
    }
    // The way from the one to the other has three steps, of which the second must be nearly empty.
    let step = libm::cbrt((usual / reached).min(64.0));
    let below = |most: f64| {
        let rows = (0..found.len() as u32).into_par_iter().with_min_len(STRETCH);
        rows.filter(move |row| core(row) < most)
    };
    let [inner, outer] = [usual / (step * step), usual / step].map(|most| below(most).count());
    let lowest = below(reached / step).count();
    let is_apart = 4 * (outer - inner) < inner - lowest;
    if is_apart { below(usual / step).collect() } else { Vec::new() }
}
