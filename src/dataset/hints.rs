//! Refuses coordinates that are plainly time or distances, and points out those that may be ids or
//! angles, or that drown out the others.

use std::f64::consts::TAU;

use super::places::is_named_axis;
use super::provenance::Locator;
use super::{Distance, ReadOptions, Schema};
use crate::control::{Result, Setting, message, note, refuse, require};
use crate::points::{FIRST_SPARSE_WHOLE, Metric, Points, bare_name, format_period, words_of};
use crate::table::columns::{Column, choice_of, list, overridden_by};

/// Hints look at a sample, so that they cost nothing on a large input.
const SAMPLE_ROWS: usize = 2048;
const SAMPLE_VALUES: usize = 1 << 16;
const FEWEST_ROWS: usize = 8;
/// From so many rows on, equal steps are no accident.
const LONG: usize = 50;

pub(super) fn give(
    points: &Points,
    input: Locator,
    is_scaled: bool,
    options: &ReadOptions,
) -> Result<()> {
    let metric = options.schema.metric();
    let selected = input.columns;
    if metric.unit().is_some() {
        return Ok(());
    }
    let first = &input.row_map.sources()[0];
    let file = &first.name;
    let sample = (SAMPLE_VALUES / points.columns()).clamp(FEWEST_ROWS, SAMPLE_ROWS);
    let describe = |column: usize| input.column(column);

    let rows = SAMPLE_ROWS.min(first.rows).min(sample.max(LONG));
    let (rising, others): (Vec<_>, Vec<_>) =
        (0..points.columns()).partition(|&column| rises_evenly(points, column, rows));
    let (ids, others): (Vec<_>, Vec<_>) = others
        .into_iter()
        .partition(|&column| holds_ids(points, column, rows, &selected[column].1));
    let is_open = options.columns.is_none()
        && !options.takes_every_column
        && !matches!(options.schema, Schema::Like(_));
    if is_open && !others.is_empty() {
        let is_position = |&column: &usize| {
            selected[column]
                .1
                .name
                .as_deref()
                .is_some_and(|name| ["x", "y", "z"].contains(&bare_name(name).as_str()))
        };
        let indices = |columns: &mut dyn Iterator<Item = usize>| {
            choice_of(&Vec::from_iter(columns.map(|column| selected[column].0)))
        };
        require!(
            rows < LONG
                || input.files.is_none()
                || rising
                    .iter()
                    .all(|column| is_position(column) || is_named_axis(&selected[*column].1)),
            "{file}: equal steps in ",
            list(rising.iter().copied().map(describe)),
            ", so that may be time or an id\n  To leave it out, pass ",
            indices(
                &mut (0..points.columns()).filter(|column| rising.binary_search(column).is_err())
            ),
            "; to use it, ",
            indices(&mut (0..points.columns()))
        );
        let rest = choice_of(&others.iter().map(|&column| selected[column].0).collect::<Vec<_>>());
        let rest = input.files.map(|_| message!(" with ", rest)).unwrap_or_default();
        let kinds = [
            (rising, "nearly equal steps", "time or an id"),
            (ids, "whole numbers that never repeat", "an id"),
        ];
        for (columns, sign, guess) in kinds.into_iter().filter(|kind| !kind.0.is_empty()) {
            let columns = list(columns.into_iter().map(describe));
            options.control.note(note!(Reading: "{file}: {sign} in {columns}: if that is {guess}, leave it out", rest.clone()));
        }
    }
    if is_open && holds_distances(points) {
        let all = choice_of(&Vec::from_iter(selected.iter().map(|own| own.0)));
        refuse!(
            "{file} is square and symmetric, with a diagonal of zeros, as distances are\n  Give the coordinates that they were \
             computed from; to take each row for a point, ",
            input.files.map_or(message!("add a column of zeros"), |_| message!("pass ", all))
        );
    }

    if let Schema::Fit(Distance { metric: Metric::Euclidean, .. }) = options.schema
        && !is_scaled
        && let Some((column, share)) = widest(points, sample).filter(|own| others.contains(&own.0))
    {
        options.control.note(note!(
            Reading: "{file}: ", describe(column), " carries {share}% of the spread, so the others hardly count; if their units differ, pass ",
            Setting::Scale.to("standard")
        ));
    }

    if options.schema.given_periods().is_none() && metric == Metric::Euclidean {
        let open = others.into_iter().filter(|&column| points.periods[column] == 0.0);
        let angles: Vec<_> =
            open.filter_map(|column| Some((column, turn(points, column, sample)?))).collect();
        if let Some((_, turn)) = angles.first() {
            let columns = list(angles.iter().map(|&(column, _)| describe(column)));
            options.control.note(note!(
                Reading: "{file}: values in {columns} look like angles that wrap round; if so, pass ",
                Setting::Period.to(format_period(*turn)), " (or one period per column, 0 for none)"
            ));
        }
    }
    Ok(())
}

/// Gives its period to each column that fills just a full turn, up to both its ends.
pub(super) fn adopt_turns(points: &mut Points, input: Locator, options: &ReadOptions) {
    let sample = (SAMPLE_VALUES / points.columns()).clamp(LONG, SAMPLE_ROWS);
    let open = (0..points.columns())
        .filter(|&column| points.periods[column] == 0.0 && points.rows() >= LONG);
    let mut turns =
        Vec::from_iter(open.filter_map(|column| Some((column, turn(points, column, sample)?))));
    // Days, or pixels, may run from 0 to 360 as well.
    const ANGLES: [&str; 16] = [
        "phi",
        "psi",
        "chi",
        "omega",
        "theta",
        "angle",
        "dihedral",
        "torsion",
        "phase",
        "azimuth",
        "heading",
        "bearing",
        "direction",
        "hue",
        "deg",
        "degrees",
    ];
    turns.retain(|&(column, period)| {
        let own = &input.columns[column].1;
        let is_angle = |word: &String| ANGLES.contains(&word.trim_end_matches(char::is_numeric));
        period == TAU
            || (0..points.rows()).any(|row| points.value(row, column) < -90.0)
            || is_named_axis(own)
            || own
                .heading(input.columns[column].0)
                .name
                .is_none_or(|name| words_of(&name).iter().any(is_angle))
    });
    let described = list(turns.iter().map(|&(column, period)| {
        format!("{} for {}", format_period(period), input.column(column))
    }));
    turns.iter().for_each(|&(column, period)| points.periods[column] = period);
    if !turns.is_empty() {
        let file = input.first_input();
        options.control.note(note!(Reading: "{file}: taking the period {described}, as the values are angles that wrap round", overridden_by(Setting::Period)));
    }
}

/// The column that has nearly all of the variance, and its share in per cent, if others have some.
fn widest(points: &Points, sample: usize) -> Option<(usize, f64)> {
    const NEARLY_ALL: f64 = 0.98;
    let rows = (0..points.rows()).step_by(points.rows().div_ceil(sample));
    let variance = |column: usize| {
        let values = rows.clone().map(|row| points.value(row, column));
        let mean = values.clone().sum::<f64>() / rows.len() as f64;
        let plain = values.map(|value| (value - mean).powi(2)).sum::<f64>() / rows.len() as f64;
        match points.periods[column] {
            0.0 => plain,
            period => plain.min(period * period / 12.0),
        }
    };
    let variances = Vec::from_iter((0..points.columns()).map(variance));
    let column = (0..variances.len()).max_by(|&a, &b| variances[a].total_cmp(&variances[b]))?;
    let share = variances[column] / variances.iter().sum::<f64>();
    let has_rivals = variances.iter().filter(|&&variance| variance > 0.0).count() > 1;
    (rows.len() >= FEWEST_ROWS && has_rivals && share >= NEARLY_ALL)
        .then(|| (column, (1000.0 * share).floor().min(999.0) / 10.0))
}

/// Whether a column rises in nearly equal steps, but for a few restarts. Times with few decimals are
/// not spaced exactly.
fn rises_evenly(points: &Points, column: usize, rows: usize) -> bool {
    if rows < FEWEST_ROWS {
        return false;
    }
    let mut steps = Vec::from_iter(
        (1..rows).map(|row| points.value(row, column) - points.value(row - 1, column)),
    );
    let usual = *steps.select_nth_unstable_by(rows / 2, f64::total_cmp).1;
    usual > 0.0
        && steps.iter().filter(|&step| (step - usual).abs() > 0.1 * usual).count() <= rows / 100
}

/// Whether a column holds distinct whole numbers that are named as ids, sorted, or too dense for chance.
fn holds_ids(points: &Points, column: usize, rows: usize, heading: &Column) -> bool {
    let mut values = Vec::from_iter((0..rows).map(|row| points.value(row, column)));
    if values.iter().any(|value| value.fract() != 0.0) {
        return false;
    }
    let is_in_order = values.is_sorted() || values.iter().rev().is_sorted();
    values.sort_by(f64::total_cmp);
    let is_named = heading.name.as_ref().is_some_and(|name| {
        words_of(name)
            .last()
            .is_some_and(|last| ["id", "index", "idx", "number"].contains(&last.as_str()))
            || name.ends_with("ID")
    });
    // Doubles cannot tell long ids apart.
    let may_differ = |two: &[f64]| two[0] < two[1] || (is_named && two[0] >= FIRST_SPARSE_WHOLE);
    let is_dense = values[rows - 1] - values[0] < (rows * rows / 8).max(rows) as f64;
    values.windows(2).all(may_differ)
        && (is_named || rows >= FEWEST_ROWS && (is_in_order || is_dense))
}

fn holds_distances(points: &Points) -> bool {
    let size = points.columns();
    let is_mirrored = |row: usize, column: usize| {
        let value = points.value(row, column);
        let mirrored = points.value(column, row);
        value >= 0.0 && (value - mirrored).abs() <= 1e-6 * value
    };
    size > 2
        && points.rows() == size
        && (0..size).all(|row| points.value(row, row) == 0.0)
        && (0..size).all(|row| (0..row).all(|column| is_mirrored(row, column)))
        && (1..size).any(|row| points.value(row, 0) > 0.0)
}

/// The full turn that the column stays within while coming close to both its ends.
fn turn(points: &Points, column: usize, sample: usize) -> Option<f64> {
    let rows = (0..points.rows()).step_by(points.rows().div_ceil(sample));
    let values: Vec<f64> = rows.map(|row| points.value(row, column)).collect();
    let fills = |period: f64, start: f64| {
        let fractions = || values.iter().map(move |value| value / period - start);
        // The tails of a bell curve may reach both ends too, but thinly.
        let near_ends = fractions().filter(|fraction| !(0.05..=0.95).contains(fraction)).count();
        fractions().all(|fraction| (-0.001..=1.001).contains(&fraction))
            && fractions().any(|fraction| fraction < 0.02)
            && fractions().any(|fraction| fraction > 0.98)
            && 25 * near_ends >= values.len()
    };
    let period =
        [TAU, 360.0].into_iter().find(|&period| fills(period, -0.5) || fills(period, 0.0))?;
    (values.len() >= FEWEST_ROWS).then_some(period)
}
