//! Rows as the user gave them.

use std::borrow::Cow;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{MAX_COLUMNS, MAX_MAGNITUDE, MAX_ROWS, Metric, RowMap, Weights, distance_squared};
use crate::control::{Result, refuse, require};

/// The coordinates, row by row.
#[derive(Clone, Debug, PartialEq)]
pub enum Values<'a> {
    Single(Cow<'a, [f32]>),
    Double(Cow<'a, [f64]>),
}

/// `f32` or `f64`, and no other type.
pub trait Float: Real {}
impl Float for f32 {}
impl Float for f64 {}

/// The operations behind [`Float`]. This trait is not exported, so that it can change.
pub trait Real: bytemuck::Pod + Into<f64> + Send + Sync {
    fn wrap(values: Cow<[Self]>) -> Values;

    /// Converts from a double. This is exact for a value that was stored in this type.
    fn narrow(value: f64) -> Self;

    fn is_coordinate(self) -> bool;
}

macro_rules! real {
    ($real:ty, $variant:path, $largest:expr) => {
        impl Real for $real {
            fn wrap(values: Cow<[Self]>) -> Values {
                $variant(values)
            }

            fn narrow(value: f64) -> Self {
                value as Self
            }

            fn is_coordinate(self) -> bool {
                self.abs() <= $largest
            }
        }
    };
}
real!(f32, Values::Single, f32::MAX);
real!(f64, Values::Double, MAX_MAGNITUDE);

/// Rows of finite numbers, and the periods of their columns. The points of a
/// [`Dataset`](crate::Dataset) also have its metric, weights and trajectories.
#[derive(Clone, Debug, PartialEq)]
pub struct Points<'a> {
    pub(crate) values: Values<'a>,
    /// The period of each column, or 0 for none.
    pub(crate) periods: Vec<f64>,
    /// What the Euclidean distance between two rows stands for.
    pub(crate) metric: Metric,
    /// If the rows are directions, the length by which each row's stored values are divided.
    lengths: Vec<f64>,
    pub(crate) weights: Option<Weights>,
    pub(crate) row_map: Arc<RowMap>,
    /// Whether the input has a column of time beside the coordinates.
    pub(crate) is_time_series: bool,
}

impl<'a> Points<'a> {
    /// Borrows rows of `f32` or `f64`. They are copied only if they do not lie in C order.
    ///
    /// Fails if a value is not finite or beyond 1e150, or there are no columns.
    pub fn new<T: Float>(rows: ArrayView2<'a, T>) -> Result<Self> {
        Self::with_places(rows, |row, column| format!("rows[{row}, {column}]"))
    }

    /// Like [`Self::new`], with `place` to name a row and a column in an error.
    pub(crate) fn with_places<T: Real>(
        rows: ArrayView2<'a, T>,
        place: impl Fn(usize, usize) -> String,
    ) -> Result<Self> {
        let columns = rows.ncols();
        require!(
            (1..=MAX_COLUMNS).contains(&columns),
            "rows must have from 1 to {MAX_COLUMNS} columns"
        );
        require!(rows.nrows() <= MAX_ROWS, "there may be at most {MAX_ROWS} rows");
        let values = rows.to_slice().map_or_else(|| rows.iter().copied().collect(), Cow::Borrowed);
        if let Some(at) = first_invalid(&values) {
            let value = values[at].into();
            refuse!(
                place(at / columns, at % columns),
                " is {value:e}, not a number within ±1e150\n  Remove such rows"
            );
        }
        Ok(Self::checked(values, vec![0.0; columns]))
    }

    /// Gives each column a period; 0 is none.
    ///
    /// Fails if there is not one for each column, or one is negative or beyond 1e150.
    pub fn with_periods(self, periods: &[f64]) -> Result<Self> {
        let (given, columns) = (periods.len(), self.columns());
        require!(given == columns, "{given} periods for {columns} columns");
        let is_period = |period| (0.0..=MAX_MAGNITUDE).contains(period);
        require!(periods.iter().all(is_period), "a period is a number from 0 to 1e150");
        Ok(Self { periods: periods.to_vec(), ..self })
    }

    /// Wraps values that are known to be valid coordinates, with a period for each column.
    pub(crate) fn checked<T: Real>(values: Cow<'a, [T]>, periods: Vec<f64>) -> Self {
        let row_map = RowMap::whole("rows", values.len() / periods.len()).into();
        let values = T::wrap(values);
        let metric = Metric::Euclidean;
        Self {
            values,
            periods,
            metric,
            lengths: Vec::new(),
            weights: None,
            row_map,
            is_time_series: false,
        }
    }

    /// Makes the rows directions: each is divided by its length as it is used, and has no periods.
    /// `kernels/contract.cl` finds the same lengths. Fails with the first row of zeros.
    pub(super) fn into_directions(mut self) -> std::result::Result<Self, usize> {
        /// Shorter rows are scaled up first, as squares that matter to their length could
        /// underflow.
        const TINY: f64 = 1e-120;
        fn length<T: Real>(row: &[T]) -> f64 {
            row.iter().fold(0.0, |total: f64, &value| total + value.into() * value.into()).sqrt()
        }
        let columns = self.columns();
        let mut lengths: Vec<f64> = match &self.values {
            Values::Single(all) => all.par_chunks(columns).with_min_len(256).map(length).collect(),
            Values::Double(all) => all.par_chunks(columns).with_min_len(256).map(length).collect(),
        };
        for (row, own) in lengths.iter_mut().enumerate().filter(|(_, own)| **own < TINY) {
            let Values::Double(all) = &mut self.values else { return Err(row) };
            let values = &mut all.to_mut()[row * columns..][..columns];
            values.iter_mut().for_each(|value| *value = libm::scalbn(*value, 700));
            *own = Some(length(values)).filter(|&length| length > 0.0).ok_or(row)?;
        }
        self.periods.fill(0.0);
        Ok(Self { lengths, ..self })
    }

    /// A copy of some rows, to be measured against these.
    pub(crate) fn subset(&self, rows: &[u32]) -> Points<'static> {
        fn copy<T: Real>(values: &[T], rows: &[u32], periods: &[f64]) -> Points<'static> {
            let columns = periods.len();
            let mut some = vec![T::zeroed(); rows.len() * columns];
            let lines = some.par_chunks_mut(columns).zip(rows).with_min_len(256);
            lines.for_each(|(line, &row)| {
                line.copy_from_slice(&values[row as usize * columns..][..columns])
            });
            Points::checked(some.into(), periods.to_vec())
        }
        let some = match &self.values {
            Values::Single(values) => copy(values, rows, &self.periods),
            Values::Double(values) => copy(values, rows, &self.periods),
        };
        let lengths =
            rows.iter().filter_map(|&row| self.lengths.get(row as usize).copied()).collect();
        Points { lengths, metric: self.metric, ..some }
    }

    pub(crate) fn are_directions(&self) -> bool {
        !self.lengths.is_empty()
    }

    /// The values as they are stored.
    pub(crate) fn stored(&self) -> Points<'_> {
        let periods = self.periods.clone();
        match &self.values {
            Values::Single(all) => Points::checked(Cow::Borrowed(&all[..]), periods),
            Values::Double(all) => Points::checked(Cow::Borrowed(&all[..]), periods),
        }
    }

    #[inline(always)]
    pub(crate) fn columns(&self) -> usize {
        self.periods.len()
    }

    pub(crate) fn rows(&self) -> usize {
        self.bytes().len() / self.row_bytes()
    }

    pub(crate) fn is_single(&self) -> bool {
        matches!(self.values, Values::Single(_))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.values {
            Values::Single(values) => bytemuck::cast_slice(values),
            Values::Double(values) => bytemuck::cast_slice(values),
        }
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.columns() * if self.is_single() { 4 } else { 8 }
    }

    pub(crate) fn stored_row(&self, row: usize) -> &[u8] {
        &self.bytes()[row * self.row_bytes()..][..self.row_bytes()]
    }

    #[inline(always)]
    pub(crate) fn value(&self, row: usize, column: usize) -> f64 {
        let stored = match &self.values {
            Values::Single(values) => values[row * self.columns() + column].into(),
            Values::Double(values) => values[row * self.columns() + column],
        };
        self.lengths.get(row).map_or(stored, |length| stored / length)
    }

    /// Writes the values of a row to the start of a line.
    #[inline(always)]
    pub(crate) fn copy_row(&self, row: usize, line: &mut [f64]) {
        let line = &mut line[..self.columns()];
        let span = row * line.len()..(row + 1) * line.len();
        match &self.values {
            Values::Single(all) => {
                line.iter_mut().zip(&all[span]).for_each(|(slot, &value)| *slot = value.into());
            }
            Values::Double(all) => line.copy_from_slice(&all[span]),
        }
        if let Some(length) = self.lengths.get(row) {
            line.iter_mut().for_each(|value| *value /= length);
        }
    }

    /// Compares two rows as numbers, so that 0 equals -0.
    pub(crate) fn are_equal(&self, row: usize, other: usize) -> bool {
        (0..self.columns()).all(|column| self.value(row, column) == self.value(other, column))
    }

    /// A hash that is the same for rows that [`Self::are_equal`], and seldom for others.
    pub(crate) fn fingerprint(&self, row: usize) -> u64 {
        const LANES: usize = 32;
        if self.columns() <= LANES {
            return (0..self.columns()).fold(0, |hash, column| mix(hash, self.value(row, column)));
        }
        // Each step of a hash waits for the last, so wide rows are hashed in lanes.
        #[inline(always)]
        fn in_lanes<T: Real>(values: &[T], length: Option<&f64>) -> u64 {
            let mut hashes = [0; LANES];
            for values in values.chunks(LANES) {
                let lanes = hashes.iter_mut().zip(values.iter().map(|&value| value.into()));
                match length {
                    Some(length) => {
                        lanes.for_each(|(hash, value)| *hash = mix(*hash, value / length))
                    }
                    None => lanes.for_each(|(hash, value)| *hash = mix(*hash, value)),
                }
            }
            hashes.iter().fold(0, |whole, &hash| mix_bits(whole, hash))
        }
        let span = row * self.columns()..(row + 1) * self.columns();
        dispatch!(Level::new(), _ => match &self.values {
            Values::Single(all) => in_lanes(&all[span], self.lengths.get(row)),
            Values::Double(all) => in_lanes(&all[span], self.lengths.get(row)),
        })
    }

    pub(crate) fn fingerprints(&self) -> Vec<u64> {
        (0..self.rows())
            .into_par_iter()
            .with_min_len(256)
            .map(|row| self.fingerprint(row))
            .collect()
    }

    /// Returns true if all values and periods are whole numbers once multiplied by this power of
    /// two.
    pub(crate) fn are_whole_times(&self, factor: f64) -> bool {
        fn all<T: Real>(values: &[T], factor: f64) -> bool {
            let is_whole = |x: f64| x as i64 as f64 == x || x.abs() > i64::MAX as f64;
            let are_whole = |part: &[T]| part.iter().all(|&value| is_whole(value.into() * factor));
            let (first, rest) = values.split_at(values.len().min(64));
            are_whole(first) && rest.par_chunks(1 << 16).all(are_whole)
        }
        !self.are_directions()
            && all(&self.periods, factor)
            && match &self.values {
                Values::Single(values) => all(values, factor),
                Values::Double(values) => all(values, factor),
            }
    }

    /// Writes up to `LANES` rows as `lanes[column][lane]`.
    #[inline(always)]
    pub(crate) fn transpose<const LANES: usize>(&self, rows: &[u32], lanes: &mut [[f64; LANES]]) {
        #[inline(always)]
        fn copy<T: Real, const N: usize>(values: &[T], rows: &[u32], lanes: &mut [[f64; N]]) {
            let columns = lanes.len();
            for (lane, &row) in (0..N).zip(rows) {
                let row = &values[row as usize * columns..][..columns];
                lanes.iter_mut().zip(row).for_each(|(column, &value)| column[lane] = value.into());
            }
        }
        match &self.values {
            Values::Single(values) => copy(values, rows, lanes),
            Values::Double(values) => copy(values, rows, lanes),
        }
        if self.are_directions() {
            let lengths: [f64; LANES] = std::array::from_fn(|lane| {
                rows.get(lane).map_or(1.0, |&row| self.lengths[row as usize])
            });
            for column in lanes {
                column.iter_mut().zip(&lengths).for_each(|(value, length)| *value /= length);
            }
        }
    }

    /// The squared distance from one of these rows to one of `others`, with the periods of these
    /// rows.
    pub(crate) fn distance_squared(&self, row: usize, others: &Points, other: usize) -> f64 {
        #[inline(always)]
        fn between<A: Real, B: Real>(
            periods: &[f64],
            (a, b): (&[A], &[B]),
            [row, other]: [usize; 2],
            lengths: Option<(&f64, &f64)>,
        ) -> f64 {
            let columns = periods.len();
            let (a, b) = (&a[row * columns..][..columns], &b[other * columns..][..columns]);
            match lengths {
                None => distance_squared(periods, |column| a[column].into() - b[column].into()),
                Some((m, n)) => distance_squared(periods, |at| a[at].into() / m - b[at].into() / n),
            }
        }
        let periods = &self.periods;
        let rows = [row, other];
        let lengths = self.lengths.get(row).zip(others.lengths.get(other));
        match (&self.values, &others.values) {
            (Values::Single(a), Values::Single(b)) => between(periods, (a, b), rows, lengths),
            (Values::Single(a), Values::Double(b)) => between(periods, (a, b), rows, lengths),
            (Values::Double(a), Values::Single(b)) => between(periods, (a, b), rows, lengths),
            (Values::Double(a), Values::Double(b)) => between(periods, (a, b), rows, lengths),
        }
    }
}

#[inline(always)]
fn mix(hash: u64, value: f64) -> u64 {
    mix_bits(hash, (value + 0.0).to_bits())
}

#[inline(always)]
fn mix_bits(hash: u64, bits: u64) -> u64 {
    let product = (hash ^ bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 29
}

/// One row at random from each of `size` equal stretches; a fixed stride could beat with the data.
pub(crate) fn sample_rows(rows: usize, size: usize) -> Vec<usize> {
    let size = size.min(rows);
    let mut random = fastrand::Rng::with_seed(0);
    (0..size).map(|part| random.usize(part * rows / size..(part + 1) * rows / size)).collect()
}

/// The index of the first value that is not a valid coordinate.
pub(crate) fn first_invalid<T: Real>(values: &[T]) -> Option<usize> {
    // Without an early exit, this loop is vectorised.
    let are_valid =
        |part: &[T]| part.iter().fold(true, |valid, value| valid & value.is_coordinate());
    let are_valid = values.par_chunks(1 << 20).all(are_valid);
    if are_valid { None } else { values.iter().position(|value| !value.is_coordinate()) }
}
