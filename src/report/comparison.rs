//! The columns that tell the states apart best, side by side.

use serde::Serialize;

use crate::points::Heading;
use crate::profile::{ColumnStatistics, Statistics, number};

const MOST_COLUMNS: usize = 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ComparedColumn {
    name: String,
    /// By listed state: the effect in hundredths, and the median.
    effects: Vec<Option<i32>>,
    medians: Vec<String>,
    overall: String,
    is_periodic: bool,
}

/// The columns, from the most telling on. The larger states have more say.
pub(super) fn by_telling(columns: &[ColumnStatistics]) -> Vec<usize> {
    let score = |column: &ColumnStatistics| {
        let effects = (1..).zip(&column.by_state).filter(|own| !own.1.effect.is_nan());
        effects.map(|(state, own)| own.effect.abs().min(3.0) / f64::from(state).sqrt()).sum::<f64>()
    };
    let scores = Vec::from_iter(columns.iter().map(score));
    let mut order = Vec::from_iter(0..columns.len());
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

pub(super) fn compared(
    columns: &[ColumnStatistics],
    telling: &[usize],
    headings: &[Heading],
) -> Vec<ComparedColumn> {
    let median = |own: &Statistics| match own.mean.is_nan() {
        true => String::new(),
        false => number(own.quartiles[1], own.spread),
    };
    let compare = |&column: &usize| {
        let ColumnStatistics { by_state, all, is_periodic } = &columns[column];
        let effect = |effect: f64| (!effect.is_nan()).then(|| (100.0 * effect).round() as i32);
        ComparedColumn {
            name: headings[column].label(),
            effects: by_state.iter().map(|own| effect(own.effect)).collect(),
            medians: by_state.iter().map(median).collect(),
            overall: median(all),
            is_periodic: *is_periodic,
        }
    };
    let tells =
        |column: &&usize| columns[**column].by_state.iter().any(|own| own.effect.abs() > 0.0);
    telling.iter().filter(tells).take(MOST_COLUMNS).map(compare).collect()
}
