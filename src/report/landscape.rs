//! Bins the rows on pairs of axes, so that the size of the page does not grow with them.

use rayon::prelude::*;
use serde::Serialize;

use super::axes::{MapAxis, OUTSIDE};
use super::listed;
use crate::points::round_to_digits;
use crate::tiles::gathered;

/// Weights are rounded, as more digits would only make the page larger.
pub(super) const WEIGHT_DIGITS: usize = 3;

/// The bin on each axis, the row count, the commonest state, and the total weight if rows have
/// weights.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct OccupiedBin(
    u8,
    u8,
    u32,
    u32,
    #[serde(skip_serializing_if = "Option::is_none")] Option<f64>,
);

impl OccupiedBin {
    pub(super) fn rows(&self) -> usize {
        self.2 as usize
    }
}

/// At `[b][a]`, for `a <= b`, the occupied bins of axes `a` and `b`.
pub(super) fn binned(
    axes: &[MapAxis],
    states: &[u32],
    weights: Option<&[f64]>,
) -> Vec<Vec<Vec<OccupiedBin>>> {
    let state_of = |row: &u32| listed(states[*row as usize]);
    let mut by_state: Vec<u32> = (0..states.len() as u32).collect();
    by_state.par_sort_by_key(state_of);
    let groups: Vec<(u32, usize)> = by_state
        .chunk_by(|a, b| state_of(a) == state_of(b))
        .map(|group| (state_of(&group[0]), group.len()))
        .collect();
    let rows = || by_state.iter().map(|&row| row as usize);
    let binned: Vec<Vec<u8>> = axes.par_iter().map(|axis| axis.bins_of(rows(), states)).collect();
    let weights = weights.map(|weights| gathered(weights, &by_state));
    let maps_with = |b: usize| {
        let across = binned[..=b].par_iter();
        across.map(|across| map(across, &binned[b], &groups, weights.as_deref())).collect()
    };
    (0..binned.len()).map(maps_with).collect()
}

/// Lists the occupied bins of two columns. The rows are sorted by state, and `groups` gives each
/// state with its number of rows.
fn map(
    across: &[u8],
    up: &[u8],
    groups: &[(u32, usize)],
    weights: Option<&[f64]>,
) -> Vec<OccupiedBin> {
    #[derive(Clone, Copy, Default)]
    struct BinCounts {
        rows: u32,
        weight: f64,
        present: (u32, u32),
        commonest: (u32, u32),
    }
    let mut tallies = vec![BinCounts::default(); 1 << 16];
    let mut places = across.iter().zip(up).map(|(&i, &j)| u16::from_be_bytes([i, j])).enumerate();
    for &(state, rows) in groups {
        for (row, place) in places.by_ref().take(rows) {
            let tally = &mut tallies[usize::from(place)];
            tally.rows += 1;
            tally.weight += weights.map_or(0.0, |weights| weights[row]);
            tally.present = (state, if tally.present.0 == state { tally.present.1 + 1 } else { 1 });
            if tally.present.1 > tally.commonest.1 {
                tally.commonest = tally.present;
            }
        }
    }
    let cells = (0..=u16::MAX).map(u16::to_be_bytes).zip(tallies);
    cells
        .filter(|(place, tally)| tally.rows > 0 && !place.contains(&OUTSIDE))
        .map(|([i, j], tally)| {
            let weight = weights.map(|_| round_to_digits(tally.weight, WEIGHT_DIGITS));
            OccupiedBin(i, j, tally.rows, tally.commonest.0, weight)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::BTreeMap;

    use ndarray::Array2;

    use super::*;
    use crate::points::Points;

    #[test]
    fn each_bin_has_its_count_and_its_commonest_state() {
        let mut random = fastrand::Rng::with_seed(1);
        // With 24 bins from 0 to 23, a whole number is its own bin.
        let values = Array2::from_shape_fn((2000, 12), |_| f64::from(random.u8(0..24)));
        let states: Vec<u32> = (0..2000).map(|_| random.u32(1..4)).collect();
        let points = Points::checked(values.iter().copied().collect(), vec![0.0; 12]);
        let axes = [2, 5].map(|column| MapAxis::new(&points, column, 24, &[7]));

        let mut members: BTreeMap<(u8, u8), Vec<u32>> = BTreeMap::new();
        for (row, &state) in values.rows().into_iter().zip(&states) {
            members.entry((row[2] as u8, row[5] as u8)).or_default().push(state);
        }
        let cell = |((i, j), states): ((u8, u8), Vec<u32>)| {
            let count = |state: &u32| states.iter().filter(|other| *other == state).count();
            let commonest = (1..4).min_by_key(|state| Reverse(count(state))).unwrap();
            OccupiedBin(i, j, states.len() as u32, commonest, None)
        };
        let expected = Vec::from_iter(members.into_iter().map(cell));
        assert_eq!(binned(&axes, &states, None)[1][0], expected);
    }
}
