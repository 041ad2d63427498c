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
const MANY_SINGLES: usize = 500;
/// The distinct rows in which levels are looked for, and those whose neighbours are measured.
const SAMPLED_ROWS: usize = 1 << 15;
const MEASURED_ROWS: usize = 32;
/// Rows fill their grid if the nearest is within so many steps, which is a diagonal across three columns.
const DENSE: f64 = 1.8;
/// In steps: from which the way to the next sheet is a diagonal, and the most of it that is blurred.
const DIAGONAL: f64 = 1.15;
const MOST_BLUR: f64 = 2.5;

/// The values that a rounded column takes.
struct Levels {
    /// The values, rising. Arithmetic may have moved a row's value up by the `tolerance`.
    values: Vec<f64>,
    tolerance: f64,
    /// The median gap between two values.
    step: f64,
    /// The distance between sheets that would outlast the spreading, or 0. Values are blurred by half of it.
    blur: f64,
}

pub(super) struct Rounding {
    /// The levels of each column that is to be spread.
    columns: Vec<Option<Levels>>,
    /// Whether the rows fill their grid, so that equal ones are no repeats but a measure of density.
    pub(super) is_dense: bool,
}

impl Rounding {
    /// `distinct` are rows without their copies, of which `copies` has the number by row. `varying` are
    /// the columns that are not constant.
    /// The steps of a column count only if they are not small beside the distance to `k` neighbours.
    pub(super) fn find(
        points: &Points,
        (distinct, copies): (&[u32], &[u32]),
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
            let mut values =
                Vec::from_iter(sampled.iter().map(|&row| (points.value(row, column), copies[row])));
            values.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            values
        };
        let values: Vec<_> = varying.par_iter().map(sorted_values).collect();
        let mut columns = Vec::from_iter((0..points.columns()).map(|_| None));
        for (at, &column) in varying.iter().enumerate() {
            // A few values that lie far apart beside the other columns do part the rows.
            let others = values.iter().enumerate().filter(|own| own.0 != at);
            let widest = others.map(|(_, values)| middle_range(values)).fold(0.0, f64::max);
            columns[column] = Levels::of(&values[at], is_alone, k).filter(|levels| {
                let is_near = is_alone || levels.step <= 1.5 * widest;
                let count = levels.values.len();
                count >= 2 * SCALE_LEVELS
                    || (is_near && (count >= SCALE_LEVELS || distinct.len() > FEW_ROWS))
            });
        }
        let widest_step = columns.iter().flatten().map(|levels| levels.step).reduce(f64::max)?;
        let measured = sampled[..sampled.len().min(MEASURED_ROWS)].par_iter();
        let around: Vec<_> =
            measured.map(|&row| Surroundings::new(points, row, distinct, &columns, k)).collect();
        let median = |value: &dyn Fn(&Surroundings) -> f64| {
            let mut squares = Vec::from_iter(around.iter().map(value));
            squares.select_nth_unstable_by(around.len() / 2, f64::total_cmp).1.sqrt()
        };
        let core = median(&|own| own.core);
        let nearest = median(&|own| own.nearest);
        let is_tight = nearest < DENSE * widest_step;
        let is_grid = columns.iter().flatten().count() == varying.len();
        for (column, levels) in columns.iter_mut().enumerate() {
            // Where rounded columns change together, as a total does with its parts, the intervals
            // of two sheets touch only at their corners.
            let distance = median(&|own| own.next_sheets[column].whole);
            let on_grid = median(&|own| own.next_sheets[column].on_grid);
            if let Some(levels) = levels.as_mut().filter(|own| on_grid > DIAGONAL * own.step)
                && levels.values.len() >= SCALE_LEVELS
                && ((is_grid && is_tight) || distance > core.min(2.0 * nearest))
            {
                levels.blur = levels.blur.max(on_grid.min(MOST_BLUR * levels.step));
            }
        }
        // The density tree of narrow rows is the more sensitive to a grid.
        let steps = if varying.len() < super::WIDE { 8.0 } else { 2.0 };
        let is_fine = |levels: &mut Levels| steps * levels.step.max(levels.blur) < core;
        columns.iter_mut().for_each(|own| drop(own.take_if(is_fine)));
        let count = columns.iter().flatten().count();
        let is_dense = count == varying.len() && is_tight;
        (count > 0).then_some(Self { columns, is_dense })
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
                let Some(levels) = levels else { continue };
                let Some([low, high]) = levels.interval(*value) else { continue };
                *value = low + (high - low) * random.f64();
                if levels.blur > 0.0 {
                    *value += levels.blur * (random.f64() + random.f64() + random.f64() - 1.5);
                }
            }
        });
        Points::checked(values.into(), points.periods.clone())
    }
}

impl Levels {
    /// `sorted` has the values of distinct rows, and their copies. A column is rounded if most of them share their value
    /// with another, or if some do and the gaps between those repeat. Where it `is_alone`, none can, and all count.
    fn of(sorted: &[(f64, u32)], is_alone: bool, k: usize) -> Option<Self> {
        let tolerance = 1e-6 * middle_range(sorted);
        let mut runs = Vec::new();
        let mut rest = sorted;
        while let Some(&(first, _)) = rest.first() {
            let equal = rest.iter().take_while(|own| own.0 <= first + tolerance).count();
            runs.push(rest.split_off(..equal)?);
        }
        // Among many values that are not rounded, two are equal by chance.
        let singles = runs.iter().filter(|run| run.len() == 1).count();
        runs.retain(|run| is_alone || run.len() > 1 + usize::from(singles > MANY_SINGLES));
        let sharing: usize = runs.iter().map(|run| run.len()).sum();
        let values = Vec::from_iter(runs.iter().map(|run| run[0].0));
        let (step, is_regular) = median_gap(&values)?;
        let counts =
            runs.iter().map(|run| (run[0].0, run.iter().map(|own| f64::from(own.1)).sum()));
        let blur = heap_gap(&Vec::from_iter(counts)).unwrap_or(0.0);
        let least_share = match is_regular || blur > 0.0 {
            // A sheet needs more rows than a core before it stands out from those that are not rounded.
            true if is_alone || runs.iter().any(|run| run.len() > 2 * k) => 0.1,
            false if is_alone => return None,
            // A few values among many that are not rounded are real sheets.
            false if values.len() < SCALE_LEVELS => 0.9,
            _ => 0.5,
        };
        (sharing as f64 > least_share * sorted.len() as f64).then_some(Self {
            values,
            tolerance,
            step,
            blur,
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

/// If only some values are rounded coarsely, they form heaps at even gaps among the others. Gives the
/// widest such gap. `levels` are rising values and their counts.
fn heap_gap(levels: &[(f64, f64)]) -> Option<f64> {
    let is_heap = |three: &&[(f64, f64)]| {
        three[1].1 > 1.5 * three[0].1.max(three[2].1) + 3.0 * three[1].1.sqrt()
    };
    let heaps = Vec::from_iter(levels.windows(3).filter(is_heap).map(|three| three[1]));
    let (gap, is_regular) = median_gap(&Vec::from_iter(heaps.iter().map(|heap| heap.0)))?;
    // The rows between heaps reach the middle, but those of narrow clusters do not.
    let mut between = [0.0; 2];
    for &(value, count) in levels {
        let Some(&(below, _)) = heaps[..heaps.partition_point(|heap| heap.0 <= value)].last()
        else {
            continue;
        };
        let way = (value - below) / gap;
        if 0.0 < way && way < 0.99 {
            between[usize::from((way - 0.5).abs() < 0.24)] += count;
        }
    }
    let [outer, middle] = between;
    (is_regular && 4.0 * middle > outer).then(|| heap_gap(&heaps).unwrap_or(gap))
}

/// The median gap between rising values, and whether the gaps repeat.
fn median_gap(values: &[f64]) -> Option<(f64, bool)> {
    let mut gaps = Vec::from_iter(values.windows(2).map(|two| two[1] - two[0]));
    let repeats = gaps.windows(2).filter(|two| (two[0] - two[1]).abs() < 0.05 * two[0]).count();
    let is_regular = repeats >= 2 && 4 * repeats > gaps.len();
    let middle = gaps.len().checked_sub(1)? / 2;
    Some((*gaps.select_nth_unstable_by(middle, f64::total_cmp).1, is_regular))
}

/// The range of sorted values without the outer twentieths, or of all if those between are equal.
fn middle_range(sorted: &[(f64, u32)]) -> f64 {
    let range = |outer: usize| sorted[sorted.len() - 1 - outer].0 - sorted[outer].0;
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

/// Squared distances from one row to the distinct ones.
struct Surroundings {
    nearest: f64,
    core: f64,
    /// By column: to the nearest row on another level.
    next_sheets: Vec<Way>,
}

/// A squared distance, in all columns and in the rounded ones alone.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Way {
    whole: f64,
    on_grid: f64,
}

impl Surroundings {
    /// One pass over the `others` is cheaper, for a few rows, than an index of them.
    fn new(
        points: &Points,
        row: usize,
        others: &[u32],
        columns: &[Option<Levels>],
        k: usize,
    ) -> Self {
        let rounded =
            || (0..).zip(columns).filter_map(|(column, own)| Some((column, own.as_ref()?)));
        let mut least = std::collections::BinaryHeap::from(vec![u64::MAX; k.min(others.len() - 1)]);
        let mut next_sheets = vec![Way { whole: f64::INFINITY, on_grid: 0.0 }; columns.len()];
        let mut farthest_sheet = f64::INFINITY;
        for other in others.iter().map(|&other| other as usize).filter(|&other| other != row) {
            let square = points.distance_squared(row, points, other);
            if let Some(mut farthest) = least.peek_mut().filter(|own| square.to_bits() < **own) {
                *farthest = square.to_bits();
            }
            if square > farthest_sheet {
                continue;
            }
            let gap = |column| (points.value(row, column) - points.value(other, column)).abs();
            let way = Way {
                whole: square,
                on_grid: rounded().map(|(column, _)| gap(column) * gap(column)).sum(),
            };
            for (column, _) in rounded().filter(|(column, levels)| gap(*column) > levels.tolerance)
            {
                if way < next_sheets[column] {
                    next_sheets[column] = way;
                }
            }
            farthest_sheet =
                rounded().map(|(column, _)| next_sheets[column].whole).fold(0.0, f64::max);
        }
        let least = least.into_sorted_vec();
        let [nearest, core] = [least[0], least[least.len() - 1]].map(f64::from_bits);
        Self { nearest, core, next_sheets }
    }
}
