//! The coordinates that the single-precision filter sees: centred, scaled, wrapped and rotated.
//!
//! The map preserves distances, apart from its scale and an error that [`Margins`] bounds. With
//! closed gaps, that holds only up to the horizon. The map depends on the values alone, not on
//! their type, the machine or the thread count.

use rayon::prelude::*;

use super::gaps::Islands;
use super::margins::{CLAMP, Margins};
use super::rotation::Rotation;
use super::{LEAF, MOST_BOXED};
use crate::points::Points;

const SAMPLE_ROWS: usize = 512;
/// The data's spread becomes about 2 to this power, which leaves room for outliers and huge radii.
const SPREAD_EXPONENT: i32 = -10;
/// Values count towards the scale up to this many times the typical size.
const WIDEST_TAIL: f64 = (1 << 24) as f64;
/// Stands in for the period of a column that has none: no difference comes near half of it.
pub(crate) const NO_PERIOD: f32 = (1_u64 << 60) as f32;

/// How one input column becomes a column of the filter.
#[derive(Clone, PartialEq)]
struct ColumnMap {
    column: usize,
    centre: f64,
    islands: Islands,
    /// 0 for none, and also if the values span at most half a period, so that nothing wraps.
    period: f64,
    /// For a periodic column with closed gaps: the middle of its islands, and the shortened period.
    closed: Option<(f64, f64)>,
}

impl ColumnMap {
    fn new(
        column: usize,
        centre: f64,
        period: f64,
        values: impl Iterator<Item = f64>,
        gap: Option<f64>,
    ) -> Self {
        let mut axis =
            Self { column, centre, islands: Islands::whole(centre), period, closed: None };
        match gap {
            Some(gap) if period > 0.0 => {
                let (mut low, mut high) = (0_f64, 0_f64);
                let wrapped = values.map(|value| axis.wrapped(value));
                let islands = Islands::find(
                    wrapped.inspect(|&x| (low, high) = (low.min(x), high.max(x))),
                    0.0,
                    gap,
                );
                let (first, last) = (islands.place(low), islands.place(high));
                let left = (last - first) + (period - (high - low)).clamp(0.0, gap);
                axis.closed = Some(((first + last) / 2.0, left));
                axis.islands = islands;
            }
            Some(gap) => axis.islands = Islands::find(values, centre, gap),
            None => {}
        }
        axis
    }

    #[inline(always)]
    fn wrapped(&self, value: f64) -> f64 {
        let Self { centre, period, .. } = *self;
        let shifted = value - centre;
        // Where the quotient is huge or infinite, the margins allow for an error as large.
        (shifted - period * (shifted / period).round_ties_even())
            .max(-period / 2.0)
            .min(period / 2.0)
    }

    /// The period as the filter sees it, before scaling.
    fn seen_period(&self) -> f64 {
        self.closed.map_or(self.period, |(_, period)| period)
    }
}

pub(crate) struct Normalization {
    axes: Vec<ColumnMap>,
    rotation: Option<Rotation>,
    /// The scaled period of each filter column, or [`NO_PERIOD`].
    pub(crate) periods: Vec<f32>,
    /// Whether to use the periodic code, which can measure by differences. Closed gaps need it too,
    /// since a block that spans several islands is too wide for dot products.
    pub(crate) may_wrap: bool,
    pub(crate) margins: Margins,
    /// If gaps are closed: the distance, in input units, up to which that changes nothing.
    pub(crate) horizon: Option<f64>,
}

impl Normalization {
    /// A normalization that suits `rows`, and is valid for `queries` too.
    pub(crate) fn fit(rows: &Points, queries: Option<&Points>, horizon: Option<f64>) -> Self {
        let columns = rows.columns();
        let periods = &rows.periods;
        let sample = sample_of(rows.rows());
        let ranges = periodic_ranges(rows, queries);
        let describe = |column: usize| {
            let mut values: Vec<f64> = sample.iter().map(|&row| rows.value(row, column)).collect();
            let centre = quantile(&mut values, 0.5);
            let all = [rows]
                .into_iter()
                .chain(queries)
                .flat_map(|points| (0..points.rows()).map(move |row| points.value(row, column)));
            let (low, high) = ranges[column];
            let period = if high - low > periods[column] / 2.0 { periods[column] } else { 0.0 };
            let axis =
                ColumnMap::new(column, centre, period, all, horizon.map(|horizon| 2.0 * horizon));
            values.iter_mut().for_each(|value| *value = axis.islands.place(*value).abs());
            let spread =
                if period > 0.0 { axis.seen_period() / 2.0 } else { quantile(&mut values, 0.98) };
            let typical = quantile(&mut values, 0.75).min(spread);
            (axis, spread, typical)
        };
        let mut described: Vec<_> = (0..columns)
            .into_par_iter()
            .with_min_len(if horizon.is_some() { 1 } else { 8 })
            .map(describe)
            .collect();
        if columns > MOST_BOXED {
            described.sort_by(|a, b| b.2.total_cmp(&a.2));
        }
        let widest = |(most, usual): (f64, f64),
                      (axis, spread, typical): &(ColumnMap, f64, f64)| {
            (most.max(*spread), usual.max(if axis.period > 0.0 { *spread } else { *typical }))
        };
        let (spread, typical) = described.iter().fold((0.0, 0.0), widest);
        // Clamping huge fill values is better than letting all other rows underflow.
        let scale =
            scale_for(if typical > 0.0 { spread.min(typical * WIDEST_TAIL) } else { spread });
        let axes: Vec<ColumnMap> = described.into_iter().map(|(axis, ..)| axis).collect();

        let wrapped = axes.iter().filter(|axis| axis.period > 0.0).map(|axis| {
            let (low, high) = ranges[axis.column];
            (
                axis.seen_period(),
                low.abs().max(high.abs()) + axis.closed.map_or(0.0, |_| axis.period),
            )
        });
        let is_periodic = wrapped.clone().next().is_some();
        let scaled = |axis: &ColumnMap| {
            if axis.period > 0.0 { (axis.seen_period() * scale) as f32 } else { NO_PERIOD }
        };
        let rotation = (columns > MOST_BOXED && !is_periodic).then(|| {
            let centred = |&row: &usize| {
                let shift =
                    |axis: &ColumnMap| axis.islands.place(rows.value(row, axis.column)) * scale;
                axes.iter().map(|axis| shift(axis).clamp(-CLAMP, CLAMP)).collect()
            };
            Rotation::fit(sample.iter().map(centred).collect(), columns, MOST_BOXED)
        });
        let periods = axes.iter().map(scaled).collect();
        let margins = Margins::new(columns, scale, wrapped);
        let may_wrap = is_periodic || (horizon.is_some() && columns <= MOST_BOXED);
        Self { axes, rotation, periods, may_wrap, margins, horizon }
    }

    /// Whether both give the same rows the same tiles. The margins may still differ.
    pub(crate) fn maps_like(&self, other: &Self) -> bool {
        self.horizon.or(other.horizon).is_none() && self.axes == other.axes
    }

    pub(crate) fn columns(&self) -> usize {
        self.axes.len()
    }

    /// How many leading columns are sorted and have boxes.
    pub(crate) fn boxed(&self) -> usize {
        self.columns().min(MOST_BOXED)
    }

    /// Whether the boxes cover all columns.
    pub(crate) fn is_narrow(&self) -> bool {
        self.columns() <= MOST_BOXED
    }

    /// Each input column's centre, if the rows are wide and only shifted, scaled and rotated.
    pub(crate) fn plain_centres(&self) -> Option<Vec<f64>> {
        self.rotation.as_ref().filter(|_| self.horizon.is_none())?;
        let mut centres = vec![0.0; self.columns()];
        self.axes.iter().for_each(|axis| centres[axis.column] = axis.centre);
        Some(centres)
    }

    /// The map as `kernels/tree/project.cl` takes it, unless it closes gaps or wraps wide rows.
    pub(crate) fn device_constants(&self) -> Option<Vec<f64>> {
        let (columns, boxed) = (self.columns(), self.boxed());
        if self.horizon.is_some() || (columns > boxed && self.rotation.is_none()) {
            return None;
        }
        let mut centres = vec![0.0; columns];
        let width = if columns > boxed { boxed } else { 1 };
        let mut rest = vec![0.0; columns * width];
        let source =
            |axis| self.rotation.as_ref().map(|rotation| rotation.source_of(axis, columns));
        let sources: Vec<_> = (0..boxed).filter_map(source).collect();
        for (place, axis) in self.axes.iter().enumerate() {
            centres[axis.column] = axis.centre;
            rest[axis.column * width] = axis.period;
            let shares = rest[axis.column * width..].iter_mut().zip(&sources);
            shares.for_each(|(share, source)| *share = source[place]);
        }
        Some([&[self.margins.scale], &centres[..], &rest].concat())
    }

    /// Room for [`Self::project`] to work in.
    pub(super) fn workspace(&self) -> Vec<[f64; LEAF]> {
        vec![[0.0; LEAF]; 2 * self.columns()]
    }

    /// The filter coordinates of up to a leaf of rows, as `[column][lane]`, still in double precision.
    #[inline(always)]
    pub(super) fn project<'w>(
        &self,
        points: &Points,
        rows: &[u32],
        workspace: &'w mut [[f64; LEAF]],
    ) -> &'w [[f64; LEAF]] {
        let (given, projected) = workspace.split_at_mut(self.columns());
        points.transpose(rows, given);
        let scale = self.margins.scale;
        for (axis, lanes) in self.axes.iter().zip(projected.iter_mut()) {
            let ColumnMap { column, centre, period, ref islands, closed } = *axis;
            if let Some((middle, _)) = closed {
                for (lane, &value) in lanes.iter_mut().zip(&given[column]) {
                    *lane = ((islands.place(axis.wrapped(value)) - middle) * scale)
                        .clamp(-CLAMP, CLAMP);
                }
            } else if period > 0.0 {
                for (lane, &value) in lanes.iter_mut().zip(&given[column]) {
                    *lane = axis.wrapped(value) * scale;
                }
            } else if islands.are_several() {
                for (lane, &value) in lanes.iter_mut().zip(&given[column]) {
                    *lane = (islands.place(value) * scale).clamp(-CLAMP, CLAMP);
                }
            } else {
                for (lane, value) in lanes.iter_mut().zip(&given[column]) {
                    *lane = ((value - centre) * scale).clamp(-CLAMP, CLAMP);
                }
            }
        }
        if let Some(rotation) = &self.rotation {
            rotation.apply(projected);
        }
        projected
    }
}

/// Samples rows by the golden ratio, since a fixed stride could match a pattern in the file.
fn sample_of(rows: usize) -> Vec<usize> {
    if rows <= SAMPLE_ROWS {
        return (0..rows).collect();
    }
    let place = |draw: u32| (u64::from(draw.wrapping_mul(0x9E37_79B9)) * rows as u64) >> 32;
    (0..SAMPLE_ROWS as u32).map(|draw| place(draw) as usize).collect()
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    let place = (values.len() as f64 * share) as usize;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}

/// The scale is a power of two, so that scaling is exact.
fn scale_for(spread: f64) -> f64 {
    let exponent = if spread > 0.0 { libm::ilogb(spread) } else { 0 };
    libm::scalbn(1.0, (SPREAD_EXPONENT - exponent).min(500))
}

/// The least and greatest value of each column, if any column is periodic.
fn periodic_ranges(rows: &Points, queries: Option<&Points>) -> Vec<(f64, f64)> {
    const STRETCH: usize = 4096;
    let periods = &rows.periods;
    let empty = || vec![(f64::INFINITY, f64::NEG_INFINITY); periods.len()];
    if periods.iter().all(|&period| period == 0.0) {
        return empty();
    }
    let widen = |mut ranges: Vec<(f64, f64)>, others: Vec<(f64, f64)>| {
        for (range, other) in ranges.iter_mut().zip(others) {
            *range = (range.0.min(other.0), range.1.max(other.1));
        }
        ranges
    };
    let of = |points: &Points| {
        let of_stretch = |stretch: usize| {
            let mut ranges = empty();
            for row in stretch * STRETCH..points.rows().min((stretch + 1) * STRETCH) {
                for (column, range) in ranges.iter_mut().enumerate() {
                    let value = points.value(row, column);
                    *range = (range.0.min(value), range.1.max(value));
                }
            }
            ranges
        };
        (0..points.rows().div_ceil(STRETCH)).into_par_iter().map(of_stretch).reduce(empty, widen)
    };
    widen(of(rows), queries.map_or_else(empty, of))
}
