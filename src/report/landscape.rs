//! Bins the rows on pairs of columns, so that the size of the page does not grow with them.
//!
//! Pairs among the first few columns are binned here, from every row. There are too many other
//! pairs for that, so the page bins those itself, from a sample.

use rayon::prelude::*;
use serde::Serialize;

use super::axes::{MapAxis, OUTSIDE, axis_tables};
use super::{LISTED_STATES, listed};
use crate::dataset::Dataset;
use crate::points::{round_to_digits, sample_rows};
use crate::tiles::gathered;

const FULLY_BINNED_COLUMNS: usize = 10;
const SAMPLE_VALUES: usize = 1_500_000;
const FEWEST_SAMPLE_ROWS: usize = 200;
/// Weights are rounded, as more digits would only make the page larger.
const WEIGHT_DIGITS: usize = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Maps {
    /// True if the columns are a longitude and a latitude.
    are_places: bool,
    bins: usize,
    columns: Vec<MapColumn>,
    /// `maps[b][a]`, for `a <= b`, lists the occupied bins of columns `a` and `b`.
    maps: Vec<Vec<Vec<OccupiedBin>>>,
    sample: RowSample,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MapColumn {
    name: String,
    range: [f64; 2],
    is_across_date_line: bool,
    far_states: Vec<u32>,
    states_beyond: Vec<u32>,
    /// The bin of each state's representative row.
    representatives: Vec<u8>,
}

/// The bin on each axis, the row count, the commonest state, and the total weight if rows have
/// weights.
#[derive(Debug, PartialEq, Serialize)]
struct OccupiedBin(u8, u8, u32, u32, #[serde(skip_serializing_if = "Option::is_none")] Option<f64>);

#[derive(Serialize)]
struct RowSample {
    states: Vec<u32>,
    weights: Option<Vec<f64>>,
    /// The bin of each sampled row, for each column.
    bins: Vec<Vec<u8>>,
}

impl Maps {
    /// `representatives` has a row of each state.
    pub(super) fn new(coordinates: &Dataset, states: &[u32], representatives: &[usize]) -> Self {
        let tables = axis_tables(coordinates);
        let weights = coordinates.points.weights.as_ref();
        let rows = states.len();
        let all = tables.iter().flat_map(|(points, names)| {
            names.iter().enumerate().map(move |(at, name)| (points, at, name))
        });
        let all = Vec::from_iter(all);
        let bins = (rows.isqrt() / 2).clamp(24, 160);
        let axes: Vec<MapAxis> = all
            .par_iter()
            .map(|&(points, at, _)| MapAxis::new(points, at, bins, representatives))
            .collect();
        let columns = axes.len();
        let are_places = coordinates.points.metric.unit().is_some();

        let mut by_state: Vec<u32> = (0..rows as u32).collect();
        by_state.par_sort_by_key(|&row| listed(states[row as usize]));
        let state_of = |row: &u32| listed(states[*row as usize]);
        let groups: Vec<(u32, usize)> = by_state
            .chunk_by(|a, b| state_of(a) == state_of(b))
            .map(|group| (state_of(&group[0]), group.len()))
            .collect();
        let binned: Vec<Vec<u8>> = axes[..columns.min(FULLY_BINNED_COLUMNS)]
            .par_iter()
            .map(|axis| axis.bins_of(by_state.iter().map(|&row| row as usize), states))
            .collect();
        let sorted_weights = weights.map(|weights| gathered(weights.values(), &by_state));
        let maps_with = |b: usize| {
            binned[..=b]
                .par_iter()
                .map(|across| map(across, &binned[b], &groups, sorted_weights.as_deref()))
                .collect()
        };

        let sample_size = (SAMPLE_VALUES / columns).max(FEWEST_SAMPLE_ROWS);
        let sampled =
            if columns > binned.len() { sample_rows(rows, sample_size) } else { Vec::new() };
        let shown = &representatives[..representatives.len().min(LISTED_STATES)];
        let first_few = |states: &[u32]| {
            let listed = states.partition_point(|&state| state as usize <= LISTED_STATES);
            states[..listed.min(100)].to_vec()
        };
        let has_west = are_places
            && (0..rows)
                .any(|row| coordinates.original.iter().any(|given| given.value(row, 1) < 0.0));
        let column = |(axis, own): (&MapAxis, &(_, _, &String))| MapColumn {
            name: own.2.clone(),
            range: axis.range,
            is_across_date_line: has_west && axis.range[1] > 180.0,
            far_states: first_few(&axis.far_states),
            states_beyond: first_few(&axis.states_beyond),
            representatives: axis.bins_of(shown.iter().copied(), states),
        };
        Self {
            are_places,
            bins,
            columns: axes.iter().zip(&all).map(column).collect(),
            maps: (0..binned.len()).map(maps_with).collect(),
            sample: RowSample {
                states: sampled.iter().map(|&row| listed(states[row])).collect(),
                weights: weights.map(|all| {
                    sampled
                        .iter()
                        .map(|&row| round_to_digits(all.values()[row], WEIGHT_DIGITS))
                        .collect()
                }),
                bins: axes
                    .iter()
                    .map(|axis| axis.bins_of(sampled.iter().copied(), states))
                    .collect(),
            },
        }
    }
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
    use crate::points::{Heading, Points, RowMap};

    #[test]
    fn each_bin_has_its_count_and_its_commonest_state() {
        let mut random = fastrand::Rng::with_seed(1);
        // With 24 bins from 0 to 23, a whole number is its own bin.
        let values = Array2::from_shape_fn((2000, 12), |_| f64::from(random.u8(0..24)));
        let states: Vec<u32> = (0..2000).map(|_| random.u32(1..4)).collect();
        let mut rows = Dataset::without_columns(RowMap::default());
        rows.points = Points::checked(values.iter().copied().collect(), vec![0.0; 12]);
        rows.headings = (1..=12).map(Heading::unnamed).collect();
        // Three principal components come first.
        let landscape = Maps::new(&rows, &states, &[7]);

        let mut members: BTreeMap<(u8, u8), Vec<u32>> = BTreeMap::new();
        for (row, &state) in values.rows().into_iter().zip(&states) {
            members.entry((row[2] as u8, row[5] as u8)).or_default().push(state);
        }
        let cell = |((i, j), states): ((u8, u8), Vec<u32>)| {
            let count = |state: &u32| states.iter().filter(|other| *other == state).count();
            let commonest = (1..4).min_by_key(|state| Reverse(count(state))).unwrap();
            OccupiedBin(i, j, states.len() as u32, commonest, None)
        };
        assert_eq!(landscape.maps[8][5], members.into_iter().map(cell).collect::<Vec<_>>());
        assert_eq!(landscape.sample.bins[14], values.column(11).mapv(|v| v as u8).to_vec());
        assert_eq!(landscape.columns[6].representatives, [values[[7, 3]] as u8]);
    }
}
