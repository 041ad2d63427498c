//! The rows that the page draws one by one.

use rayon::prelude::*;

use crate::methods::{LISTED_STATES, NOISE, StateSummary};

const MOST_ROWS: usize = 40_000;
/// A small state gets up to so many rows, however large the others are.
const AMPLE: usize = 50;

/// Starts with the representative row of each state, as far as there is room. Any longer start of
/// the list is a smaller sample of the same kind.
pub(super) fn sampled_rows(states: &[u32], summaries: &[StateSummary]) -> Vec<u32> {
    let first =
        Vec::from_iter(summaries.iter().take(MOST_ROWS / 2).map(|own| own.representative as u32));
    let listed = &summaries[..summaries.len().min(LISTED_STATES)];
    let least = (MOST_ROWS / 2 / listed.len().max(1)).min(AMPLE) as f64;
    let usual = (MOST_ROWS as f64 / states.len() as f64).min(1.0);
    let chance = |state: u32| {
        let own = listed.get((state as usize).wrapping_sub(1));
        own.map_or(usual, |own| usual.max(least / own.size as f64))
    };
    let turn = |row: usize| {
        let state = states[row];
        let is_first = state != NOISE && first.get(state as usize - 1) == Some(&(row as u32));
        let turn = fastrand::Rng::with_seed(row as u64).f64() / chance(state);
        (turn < 1.0 && !is_first).then_some((turn.to_bits(), row as u32))
    };
    let mut others: Vec<_> = (0..states.len()).into_par_iter().filter_map(turn).collect();
    others.par_sort_unstable();
    first.into_iter().chain(others.into_iter().map(|own| own.1)).take(MOST_ROWS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_states_stay_in_a_sample_of_many_rows() {
        let states =
            Vec::from_iter((0..1_000_000).map(|row| if row < 3000 { 2 + row / 30 } else { 1 }));
        let summary =
            |size, representative| StateSummary { size, representative, lowest_free_energy: 0.0 };
        let small = (0..100).map(|at| summary(30, 30 * at));
        let summaries = Vec::from_iter([summary(997_000, 5000)].into_iter().chain(small));
        let mut rows = sampled_rows(&states, &summaries);
        assert_eq!((rows.len(), &rows[..3]), (MOST_ROWS, &[5000, 0, 30][..]));
        rows.sort_unstable();
        rows.dedup();
        assert_eq!((rows.len(), rows.partition_point(|&row| row < 3000)), (MOST_ROWS, 3000));
    }
}
