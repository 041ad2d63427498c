//! A column is time, an id or the number of a trajectory only if its name and its values both say so.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::points::{FIRST_SPARSE_WHOLE, without_unit, words_of};
use crate::table::columns::{Column, ColumnRole};
use crate::table::{TRAJECTORY, Table};

/// The roles that were settled for earlier inputs, by name. Later inputs follow them.
#[derive(Default)]
pub(super) struct Roles(HashMap<String, ColumnRole>);

impl Roles {
    pub(super) fn settle(&mut self, table: &mut Table) -> Result<()> {
        let columns = table.columns();
        let claims = (0..columns.len()).filter_map(|at| Some((at, claimed_role(columns, at)?)));
        let (indices, claims): (Vec<_>, Vec<_>) = claims.unzip();
        let Some((sample, columns)) = table.sample(&indices)? else { return Ok(()) };
        for (slot, (&index, claim)) in indices.iter().zip(claims).enumerate() {
            let column = &mut columns[index];
            let name = column.name.clone().unwrap_or_default();
            let values = sample.iter().skip(slot).step_by(indices.len());
            let values = Vec::from_iter(values.copied().filter(|value| !value.is_nan()));
            let holds = match claim {
                // `# time series` over two coordinates must not make the first of them a time.
                ColumnRole::Time
                    if column.name_is_guess
                        && values.is_sorted_by(|a, b| a > b)
                        && values.len() > 1 =>
                {
                    false
                }
                ColumnRole::Time => is_time(&name, &values),
                ColumnRole::Id => column.holds_text || are_ids(&name, &values),
                _ => !column.holds_text && are_whole(&values) && values.is_sorted(),
            };
            column.role =
                *self.0.entry(name).or_insert(if holds { claim } else { ColumnRole::Data });
        }
        Ok(())
    }
}

fn claimed_role(columns: &[Column], index: usize) -> Option<ColumnRole> {
    let column = &columns[index];
    let name = column.name.as_ref()?;
    let words = words_of(name);
    match column.role {
        ColumnRole::Time if !column.holds_text && column.tick.is_none() => Some(ColumnRole::Time),
        ColumnRole::Data if index > 0 && [TRAJECTORY, "trajectory_2"].contains(&name.as_str()) => {
            Some(ColumnRole::Trajectory)
        }
        ColumnRole::Data => {
            let last = words.last()?.as_str();
            (["id", "index", "idx"].contains(&last) || name.ends_with("ID"))
                .then_some(ColumnRole::Id)
        }
        _ => None,
    }
}

fn are_whole(values: &[f64]) -> bool {
    values.iter().all(|value| value.fract() == 0.0)
}

/// Doubles cannot tell long ids apart.
fn are_distinct(values: &[f64]) -> bool {
    let mut seen = HashSet::new();
    values.iter().all(|value| *value >= FIRST_SPARSE_WHOLE || seen.insert(value.to_bits()))
}

/// An `id` may repeat. A word such as LIPID, or an `index`, may as well be measured.
fn are_ids(name: &str, values: &[f64]) -> bool {
    are_whole(values)
        && match words_of(name).last().map(String::as_str) {
            Some("id") => true,
            Some("index" | "idx") => are_distinct(values) && values.is_sorted(),
            _ => are_distinct(values),
        }
}

/// Time mostly runs one way, or is a date in seconds. Frames may be shuffled, but do not repeat.
fn is_time(name: &str, values: &[f64]) -> bool {
    const EPOCH: f64 = 1e9;
    let name = without_unit(name).trim_start_matches('#').to_lowercase();
    let mut steps = Vec::from_iter(values.windows(2).map(|two| two[1] - two[0]));
    steps.sort_by(f64::total_cmp);
    let Some(&usual) = steps.get(steps.len() / 2) else { return true };
    let is_mostly = |test: &dyn Fn(f64) -> bool| {
        3 * steps.iter().filter(|&&step| test(step)).count() >= 2 * steps.len()
    };
    if ["steps", "frames"].contains(&name.as_str()) {
        return usual > 0.0 && is_mostly(&|step| step == usual);
    }
    is_mostly(&|step| step > 0.0)
        || values.is_sorted()
        || values.iter().rev().is_sorted()
        || 10 * steps.partition_point(|&step| step < 0.0) < steps.len()
        || values.iter().all(|&value| value >= EPOCH)
        || (["frame", "step", "timestep"].contains(&name.as_str())
            && are_whole(values)
            && are_distinct(values))
}
