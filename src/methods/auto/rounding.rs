//! A rounded column puts the rows on sheets with empty space between them, and each sheet would be
//! a cluster. So its values are spread again over the intervals that they were rounded from.

use rayon::prelude::*;

use crate::control::STRETCH;
use crate::points::Points;

/// Among more columns, a row's neighbours differ from it by more than a step in any case.
const MOST_COLUMNS: usize = 32;
/// So few distinct rows are stacks of copies, unless they lie on a scale of several values.
pub(super) const FEW_ROWS: usize = 16;
const SCALE_LEVELS: usize = 4;
/// The distinct rows in which levels are looked for, and those whose neighbours are measured.
const SAMPLED_ROWS: usize = 1 << 15;
const MEASURED_ROWS: usize = 32;

/// The values that a rounded column takes.
struct Levels {
    /// The values, rising. Arithmetic may have moved a row's value up by the `tolerance`.
    values: Vec<f64>,
    tolerance: f64,
    /// The median gap between two values.
    step: f64,
}

pub(super) struct Rounding {
    /// The levels of each column that is to be spread.
    columns: Vec<Option<Levels>>,
    /// Whether the rows fill their grid, so that equal ones are no repeats but a measure of density.
    pub(super) is_dense: bool,
}

impl Rounding {
    /// `distinct` are rows without their copies, and `varying` the columns that are not constant.
    /// The steps of a column count only if they are not small beside the distance to `k` neighbours.
    pub(super) fn find(
        points: &Points,
        distinct: &[u32],
        varying: &[usize],
        k: usize,
    ) -> Option<Self> {
        if points.are_directions() || varying.len() > MOST_COLUMNS || distinct.len() < SCALE_LEVELS
        {
            return None;
        }
        let is_alone = varying.len() == 1;
        let sampled =
            lowest_fingerprints(points, distinct, if is_alone { usize::MAX } else { SAMPLED_ROWS });
        let sorted_values = |&column: &usize| {
            let mut values = Vec::from_iter(sampled.iter().map(|&row| points.value(row, column)));
            values.par_sort_unstable_by(f64::total_cmp);
            values
        };
        let values: Vec<_> = varying.par_iter().map(sorted_values).collect();
        let mut columns = Vec::from_iter((0..points.columns()).map(|_| None));
        for (at, &column) in varying.iter().enumerate() {
            // Two or three values that lie far apart beside the other columns do part the rows.
            let others = values.iter().enumerate().filter(|own| own.0 != at);
            let widest = others.map(|(_, values)| middle_range(values)).fold(0.0, f64::max);
            columns[column] = Levels::of(&values[at], is_alone).filter(|levels| {
                levels.values.len() >= SCALE_LEVELS
                    || (distinct.len() > FEW_ROWS && levels.step <= 1.5 * widest)
            });
        }
        let widest_step = columns.iter().flatten().map(|levels| levels.step).reduce(f64::max)?;
        let measured = &sampled[..sampled.len().min(MEASURED_ROWS)];
        let [nearest, core] = median_distances(points, measured, distinct, k);
        // The density tree of narrow rows is the more sensitive to a grid.
        let steps = if varying.len() < super::WIDE { 8.0 } else { 2.0 };
        columns.iter_mut().for_each(|own| drop(own.take_if(|levels| steps * levels.step < core)));
        let count = columns.iter().flatten().count();
        (count > 0).then_some(Self {
            columns,
            is_dense: count == varying.len() && nearest < 1.5 * widest_step,
        })
    }

    pub(super) fn count(&self) -> usize {
        self.columns.iter().flatten().count()
    }

    /// The spread values of some rows, each of which comes with its number among its copies. They
    /// follow from the row's own values, so that the order of the rows does not matter.
    pub(super) fn spread(
        &self,
        points: &Points,
        rows: &[u32],
        ordinals: &[u32],
    ) -> Points<'static> {
        let mut values = vec![0.0; rows.len() * points.columns()];
        let lines = values.par_chunks_mut(points.columns()).zip(rows).zip(ordinals);
        lines.with_min_len(1 << 10).for_each(|((values, &row), &ordinal)| {
            let seed =
                fastrand::Rng::with_seed(ordinal.into()).u64(..) ^ points.fingerprint(row as usize);
            let mut random = fastrand::Rng::with_seed(seed);
            for (column, (value, levels)) in values.iter_mut().zip(&self.columns).enumerate() {
                *value = points.value(row as usize, column);
                if let Some([low, high]) =
                    levels.as_ref().and_then(|levels| levels.interval(*value))
                {
                    *value = low + (high - low) * random.f64();
                }
            }
        });
        Points::checked(values.into(), points.periods.clone())
    }
}

impl Levels {
    /// `sorted` has the values of distinct rows. A column is rounded if most of them share their value
    /// with another. Where it `is_alone`, none can, and it is rounded if its gaps repeat.
    fn of(sorted: &[f64], is_alone: bool) -> Option<Self> {
        let tolerance = 1e-6 * middle_range(sorted);
        let mut values = Vec::new();
        let mut sharing = 0;
        let mut rest = sorted;
        while let Some(&first) = rest.first() {
            let equal = rest.iter().take_while(|&&value| value <= first + tolerance).count();
            if equal > 1 || is_alone {
                values.push(first);
                sharing += equal;
            }
            rest = &rest[equal..];
        }
        let mut gaps = Vec::from_iter(values.windows(2).map(|two| two[1] - two[0]));
        let repeats = gaps.windows(2).filter(|two| (two[0] - two[1]).abs() < 0.05 * two[0]).count();
        let is_rounded = if is_alone {
            repeats >= 2 && 4 * repeats > gaps.len()
        } else {
            2 * sharing > sorted.len()
        };
        let middle = gaps.len().checked_sub(1).filter(|_| is_rounded)? / 2;
        Some(Self {
            values,
            tolerance,
            step: *gaps.select_nth_unstable_by(middle, f64::total_cmp).1,
        })
    }

    /// The interval that a value was rounded from, if it is a level. It reaches halfway to the next
    /// levels, but not across a gap that is much wider than those beside it.
    fn interval(&self, value: f64) -> Option<[f64; 2]> {
        let at =
            self.values.partition_point(|&level| level <= value + self.tolerance).checked_sub(1)?;
        let level = self.values[at];
        let gap =
            |first: usize| Some(self.values.get(first.checked_add(1)?)? - self.values.get(first)?);
        let bridged = |first: usize| {
            let beside = [first.wrapping_sub(1), first.wrapping_add(1)].into_iter().filter_map(gap);
            gap(first).map(|own| beside.fold(own, |least, other| least.min(2.0 * other)))
        };
        let [below, above] = [at.wrapping_sub(1), at].map(bridged);
        let interval = [level - below.or(above)? / 2.0, level + above.or(below)? / 2.0];
        (value <= level + self.tolerance).then_some(interval)
    }
}

/// The range of sorted values without the outer twentieths, or of all if those between are equal.
fn middle_range(sorted: &[f64]) -> f64 {
    let range = |outer: usize| sorted[sorted.len() - 1 - outer] - sorted[outer];
    Some(range(sorted.len() / 20)).filter(|&range| range > 0.0).unwrap_or(range(0))
}

/// About `count` of the rows, chosen and ordered by their values alone.
fn lowest_fingerprints(points: &Points, rows: &[u32], count: usize) -> Vec<usize> {
    let highest = (u64::MAX / rows.len() as u64).saturating_mul(count as u64);
    let entries =
        rows.par_iter().with_min_len(STRETCH).map(|&row| (points.fingerprint(row as usize), row));
    let mut entries: Vec<_> =
        entries.filter(|entry| entry.0 <= highest || count >= rows.len()).collect();
    entries.par_sort_unstable();
    entries.into_iter().map(|(_, row)| row as usize).collect()
}

/// Over the `measured` rows: the median distances to the nearest of the `others`, and to the k-th.
fn median_distances(points: &Points, measured: &[usize], others: &[u32], k: usize) -> [f64; 2] {
    let distances = |&row: &usize| {
        let mut least = std::collections::BinaryHeap::from(vec![u64::MAX; k.min(others.len() - 1)]);
        for &other in others.iter().filter(|&&other| other as usize != row) {
            let square = points.distance_squared(row, points, other as usize).to_bits();
            if let Some(mut farthest) = least.peek_mut().filter(|farthest| square < **farthest) {
                *farthest = square;
            }
        }
        let least = least.into_sorted_vec();
        [least[0], least[least.len() - 1]]
    };
    let mut all: Vec<_> = measured.par_iter().map(distances).collect();
    [0, 1].map(|at| {
        f64::from_bits(all.select_nth_unstable_by_key(measured.len() / 2, |own| own[at]).1[at])
            .sqrt()
    })
}
