//! Bins the rows on pairs of columns, so that the size of the page does not grow with them.
//!
//! Pairs among the first few columns are binned here, from every row. There are too many other
//! pairs for that, so the page bins those itself, from a sample.

use rayon::prelude::*;
use serde::Serialize;

use super::listed;
use crate::points::{Heading, Points, Weights, round_to_digits};
use crate::tiles::gathered;

const FULLY_BINNED_COLUMNS: usize = 10;
const SAMPLE_VALUES: usize = 1_500_000;
const FEWEST_SAMPLE_ROWS: usize = 200;
/// More would only make the page larger.
const WEIGHT_DIGITS: usize = 3;
/// The bin of a value outside its axis.
const OUTSIDE: u8 = u8::MAX;

#[derive(Serialize)]
pub(super) struct Maps {
    bins: usize,
    columns: Vec<Column>,
    /// `maps[b][a]`, for `a <= b`, lists the occupied bins of columns `a` and `b`.
    maps: Vec<Vec<Vec<Cell>>>,
    sample: Sample,
}

#[derive(Serialize)]
struct Column {
    name: String,
    range: (f64, f64),
    /// The bin of each state's representative row.
    representatives: Vec<u8>,
}

/// The two bins, the rows in them, the commonest state of those, and their weight if they have any.
#[derive(Debug, PartialEq, Serialize)]
struct Cell(u8, u8, u32, u32, #[serde(skip_serializing_if = "Option::is_none")] Option<f64>);

#[derive(Serialize)]
struct Sample {
    states: Vec<u32>,
    weights: Option<Vec<f64>>,
    /// Per column, per row.
    bins: Vec<Vec<u8>>,
}

impl Maps {
    pub(super) fn new(
        points: &Points,
        headings: &[Heading],
        weights: Option<&Weights>,
        states: &[u32],
        representatives: &[usize],
    ) -> Self {
        let (rows, columns) = (states.len(), headings.len());
        let bins = (rows.isqrt() / 2).clamp(24, 160);
        let axes: Vec<Axis> =
            (0..columns).into_par_iter().map(|column| Axis::new(points, column, bins)).collect();

        let mut by_state: Vec<u32> = (0..rows as u32).collect();
        by_state.par_sort_by_key(|&row| listed(states[row as usize]));
        let state_of = |row: &u32| listed(states[*row as usize]);
        let groups: Vec<(u32, usize)> = by_state
            .chunk_by(|a, b| state_of(a) == state_of(b))
            .map(|group| (state_of(&group[0]), group.len()))
            .collect();
        let binned: Vec<Vec<u8>> = axes[..columns.min(FULLY_BINNED_COLUMNS)]
            .par_iter()
            .map(|axis| axis.bins_of(by_state.iter().map(|&row| row as usize)))
            .collect();
        let sorted_weights = weights.map(|weights| gathered(weights.values(), &by_state));
        let maps_with = |b: usize| {
            binned[..=b]
                .par_iter()
                .map(|across| map(across, &binned[b], &groups, sorted_weights.as_deref()))
                .collect()
        };

        let sample_size = (SAMPLE_VALUES / columns).max(FEWEST_SAMPLE_ROWS);
        let sampled = if columns > binned.len() { sample(rows, sample_size) } else { Vec::new() };
        let column = |(axis, name): (&Axis, &String)| Column {
            name: name.clone(),
            range: (axis.low, axis.high),
            representatives: axis.bins_of(representatives.iter().copied()),
        };
        Self {
            bins,
            columns: axes
                .iter()
                .zip(&Vec::from_iter(headings.iter().map(Heading::label)))
                .map(column)
                .collect(),
            maps: (0..binned.len()).map(maps_with).collect(),
            sample: Sample {
                states: sampled.iter().map(|&row| listed(states[row])).collect(),
                weights: weights.map(|all| {
                    sampled
                        .iter()
                        .map(|&row| round_to_digits(all.values()[row], WEIGHT_DIGITS))
                        .collect()
                }),
                bins: axes.iter().map(|axis| axis.bins_of(sampled.iter().copied())).collect(),
            },
        }
    }
}

/// The rows are sorted by state, and `groups` gives each state with its number of rows.
fn map(across: &[u8], up: &[u8], groups: &[(u32, usize)], weights: Option<&[f64]>) -> Vec<Cell> {
    #[derive(Clone, Copy, Default)]
    struct Tally {
        rows: u32,
        weight: f64,
        present: (u32, u32),
        commonest: (u32, u32),
    }
    let mut tallies = vec![Tally::default(); 1 << 16];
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
            Cell(
                i,
                j,
                tally.rows,
                tally.commonest.0,
                weights.map(|_| round_to_digits(tally.weight, WEIGHT_DIGITS)),
            )
        })
        .collect()
}

/// One row at random from each of `size` equal stretches; a fixed stride could beat with the data.
fn sample(rows: usize, size: usize) -> Vec<usize> {
    let (size, mut random) = (size.min(rows), fastrand::Rng::with_seed(0));
    (0..size).map(|part| random.usize(part * rows / size..(part + 1) * rows / size)).collect()
}

struct Axis<'a> {
    points: &'a Points<'a>,
    column: usize,
    /// Where the period starts, if the values spread over more than one and must be wrapped.
    wrapped_from: Option<f64>,
    low: f64,
    high: f64,
    bins: usize,
}

impl<'a> Axis<'a> {
    fn new(points: &'a Points<'a>, column: usize, bins: usize) -> Self {
        let (rows, period) = (points.rows(), points.metric.periods[column]);
        let at = |row| points.value(row, column);
        let (mut low, mut high) = (0..rows)
            .map(at)
            .fold((f64::MAX, f64::MIN), |(low, high), value| (value.min(low), value.max(high)));
        let mut wrapped_from = None;
        if period > 0.0 && high - low > period {
            low = if low < 0.0 { -period / 2.0 } else { 0.0 };
            (high, wrapped_from) = (low + period, Some(low));
        } else {
            // A few far outliers must not squeeze all other rows into one bin.
            let mut values: Vec<f64> = sample(rows, 20_000).into_iter().map(at).collect();
            values.sort_by(f64::total_cmp);
            let tail = (values.len() / 200).max(usize::from(values.len() > 20));
            let (bulk_low, bulk_high) = (values[tail], values[values.len() - 1 - tail]);
            let margin = bulk_high - bulk_low;
            if margin > 0.0 && high - low > 4.0 * margin {
                (low, high) =
                    (low.max(bulk_low - margin / 2.0), high.min(bulk_high + margin / 2.0));
            }
        }
        if low == high {
            let margin = (low.abs() / 2.0).max(0.5);
            (low, high) = (low - margin, high + margin);
        }
        Self { points, column, wrapped_from, low, high, bins }
    }

    fn bins_of(&self, rows: impl Iterator<Item = usize>) -> Vec<u8> {
        let width = self.high - self.low;
        let bin = |row| {
            let value = self.points.value(row, self.column);
            let offset = match self.wrapped_from {
                Some(start) => (value - start).rem_euclid(width),
                None if (self.low..=self.high).contains(&value) => value - self.low,
                None => return OUTSIDE,
            };
            ((offset / width * self.bins as f64) as usize).min(self.bins - 1) as u8
        };
        rows.map(bin).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::BTreeMap;

    use ndarray::Array2;

    use super::*;

    fn points(values: &Array2<f64>, period: f64) -> Points<'static> {
        Points::checked(values.iter().copied().collect(), vec![period; values.ncols()])
    }

    #[test]
    fn each_bin_has_its_count_and_its_commonest_state() {
        let mut random = fastrand::Rng::with_seed(1);
        // With 24 bins from 0 to 23, a whole number is its own bin.
        let values = Array2::from_shape_fn((2000, 12), |_| f64::from(random.u8(0..24)));
        let states: Vec<u32> = (0..2000).map(|_| random.u32(1..4)).collect();
        let headings = Vec::from_iter((1..=12).map(Heading::unnamed));
        let landscape = Maps::new(&points(&values, 0.0), &headings, None, &states, &[7]);

        let mut members: BTreeMap<(u8, u8), Vec<u32>> = BTreeMap::new();
        for (row, &state) in values.rows().into_iter().zip(&states) {
            members.entry((row[2] as u8, row[5] as u8)).or_default().push(state);
        }
        let cell = |((i, j), states): ((u8, u8), Vec<u32>)| {
            let count = |state: &u32| states.iter().filter(|other| *other == state).count();
            Cell(i, j, states.len() as u32, (1..4).min_by_key(|s| Reverse(count(s))).unwrap(), None)
        };
        assert_eq!(landscape.maps[5][2], members.into_iter().map(cell).collect::<Vec<_>>());
        assert_eq!(landscape.sample.bins[11], values.column(11).mapv(|v| v as u8).to_vec());
        assert_eq!(landscape.columns[3].representatives, [values[[7, 3]] as u8]);
    }

    #[test]
    fn an_axis_leaves_out_far_outliers_and_wraps_angles() {
        let column =
            |value: fn(usize) -> f64| Array2::from_shape_fn((100, 1), |(row, _)| value(row));
        let outlier = points(&column(|row| if row == 50 { 1e9 } else { row as f64 }), 0.0);
        let axis = Axis::new(&outlier, 0, 24);
        assert!(axis.low == 0.0 && axis.high < 200.0);
        assert_eq!(axis.bins_of([0, 50].into_iter()), [0, OUTSIDE]);

        let angles = points(&column(|row| 10.0 * row as f64 - 5.0), 360.0);
        let axis = Axis::new(&angles, 0, 24);
        assert_eq!((axis.low, axis.high), (-180.0, 180.0));
        assert_eq!(axis.bins_of([1, 37, 73].into_iter()), [12; 3]);
    }
}
