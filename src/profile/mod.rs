//! Says what each cluster is: the columns that set it apart, what the kept columns hold, and some
//! typical members. `describe` and the report show the same profiles.

mod kept;
mod statistics;
mod table;
mod text;
mod wording;

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

pub(crate) use statistics::Statistics;
pub(crate) use table::ProfileTable;
pub(crate) use text::as_text;
pub(crate) use wording::{number, shortened};

use crate::control::{Control, Result};
use crate::dataset::Dataset;
use crate::points::{Metric, Points};
use crate::store::Results;
use crate::tiles::gathered;
use kept::KeptColumn;
use statistics::Sample;

const SHOWN_COLUMNS: usize = 6;
const SHOWN_KEPT: usize = 12;
const SHOWN_MEMBERS: usize = 5;
/// The kept cells that are shown of a member.
const SHOWN_CELLS: usize = 3;
const LONGEST_CELL: usize = 160;
/// A column sets a cluster apart from this effect on.
const LEAST_EFFECT: f64 = 0.3;
/// What fewer rows have in common would give those rows away.
pub(crate) const FEWEST_UNNAMED: usize = 5;

/// The rows of each state.
pub(crate) struct Members<'a> {
    /// All rows, state by state, with the noise first.
    order: Vec<u32>,
    ends: Vec<usize>,
    /// By row, with a largest of 1.
    weights: Option<Vec<f64>>,
    results: &'a Results<'a>,
}

/// What is said of one column, in a cluster and in all rows.
#[derive(Serialize)]
pub(crate) struct Line {
    pub(crate) name: String,
    pub(crate) own: String,
    pub(crate) all: String,
    /// The same in a word or three.
    pub(crate) gist: String,
    /// How much the cluster differs from all rows, up to about 1.
    pub(crate) strength: f64,
}

#[derive(Serialize)]
pub(crate) struct Member {
    /// Its number in the input.
    pub(crate) row: u64,
    pub(crate) cells: Vec<String>,
}

#[derive(Default, Serialize)]
pub(crate) struct Profile {
    /// The most telling first.
    pub(crate) columns: Vec<Line>,
    pub(crate) kept: Vec<Line>,
    pub(crate) members: Vec<Member>,
    /// Why there are no columns.
    pub(crate) remark: Option<&'static str>,
}

/// One column's statistics in some states, and in all rows.
pub(crate) struct ColumnStatistics {
    pub(crate) by_state: Vec<Statistics>,
    pub(crate) all: Statistics,
    pub(crate) is_periodic: bool,
}

pub(crate) struct Profiles {
    /// Both have the states in the order in which they were asked for.
    pub(crate) by_state: Vec<Profile>,
    /// It is empty for an embedding, whose columns mean nothing.
    pub(crate) columns: Vec<ColumnStatistics>,
}

impl<'a> Members<'a> {
    pub(crate) fn new(results: &'a Results<'a>) -> Self {
        let states = &results.clustering.states;
        let mut order = Vec::from_iter(0..states.len() as u32);
        order.par_sort_by_key(|&row| states[row as usize]);
        let end =
            |state: usize| order.partition_point(|&row| states[row as usize] as usize <= state);
        let ends = (0..=results.clustering.state_count()).map(end).collect();
        let weights = results.dataset.points.weights.as_ref().map(|own| {
            let largest = own.values().iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            own.values().iter().map(|weight| weight / largest).collect()
        });
        Self { order, ends, weights, results }
    }

    fn span(&self, state: u32) -> Range<usize> {
        self.ends[state as usize - 1]..self.ends[state as usize]
    }

    fn of(&self, state: u32) -> &[u32] {
        &self.order[self.span(state)]
    }

    fn weight(&self, row: u32) -> f64 {
        self.weights.as_ref().map_or(1.0, |all| all[row as usize])
    }

    fn total(&self, rows: &[u32]) -> f64 {
        rows.iter().map(|&row| self.weight(row)).sum()
    }

    /// How many rows of equal weight a state's are worth.
    fn effective_size(&self, state: u32) -> f64 {
        let total = self.total(self.of(state)).max(f64::MIN_POSITIVE);
        let squares: f64 =
            self.of(state).iter().map(|&row| (self.weight(row) / total).powi(2)).sum();
        if squares > 0.0 { (1.0 / squares).round() } else { 0.0 }
    }

    /// The statistics of each column in these states, in the units of the input.
    fn statistics(&self, states: &[u32], control: &Control) -> Result<Vec<ColumnStatistics>> {
        let dataset = &self.results.dataset;
        let given = dataset.given();
        let weights = self.weights.as_ref().map(|all| gathered(all, &self.order));
        let of_column = |column: usize| {
            control.check()?;
            let values =
                Vec::from_iter(self.order.iter().map(|&row| given.value(row as usize, column)));
            let is_longitude = column == 1 && dataset.points.metric.unit().is_some();
            let wraps = is_longitude && values.iter().any(|own| (own - values[0]).abs() > 90.0);
            let period = if wraps { 360.0 } else { given.periods[column] };
            let sample = Sample { values: &values, weights: weights.as_deref() };
            let (by_state, all) = sample.compared(states.iter().map(|&own| self.span(own)), period);
            Ok(ColumnStatistics { by_state, all, is_periodic: period > 0.0 })
        };
        (0..dataset.headings.len()).into_par_iter().map(of_column).collect()
    }

    /// The profiles of these states. Unless they `name_rows`, they tell nothing of a single row.
    pub(crate) fn profiles(
        &self,
        states: &[u32],
        name_rows: bool,
        control: &Control,
    ) -> Result<Profiles> {
        let dataset = &self.results.dataset;
        let mut by_state = Vec::from_iter(states.iter().map(|_| Profile::default()));
        let kept = &dataset.kept_columns();
        let least_rows = if name_rows { 2 } else { FEWEST_UNNAMED };
        let mut has_prose = false;
        for column in 0..kept.names.len().min(SHOWN_KEPT) {
            control.check()?;
            let own = KeptColumn { columns: kept, column, members: self, least_rows };
            let (lines, is_prose) = own.lines(states);
            has_prose |= is_prose;
            by_state.iter_mut().zip(lines).for_each(|(profile, line)| profile.kept.extend(line));
        }
        let mut columns = match is_embedding(dataset, has_prose) {
            true => Vec::new(),
            false => self.statistics(states, control)?,
        };
        for (at, &state) in states.iter().enumerate() {
            if !name_rows && self.effective_size(state) < FEWEST_UNNAMED as f64 {
                columns.iter_mut().for_each(|column| column.by_state[at] = Statistics::NONE);
                let remark = Some(
                    "too few rows, or too few of any weight, to describe without giving one away",
                );
                by_state[at] = Profile { remark, ..Profile::default() };
            } else if self.total(self.of(state)) == 0.0 {
                by_state[at].remark = Some("its rows have no weight");
            }
        }
        by_state.par_iter_mut().enumerate().for_each(|(at, profile)| {
            let is_alone = self.of(states[at]).len() == self.order.len();
            profile.columns = telling_lines(dataset, &columns, at, is_alone);
            let has_none = profile.columns.is_empty() && !columns.is_empty();
            profile.remark =
                profile.remark.or(has_none.then_some("no single column sets it apart"));
        });
        if name_rows && !dataset.headings.is_empty() {
            self.add_members(states, &mut by_state);
        }
        Ok(Profiles { by_state, columns })
    }

    fn add_members(&self, states: &[u32], profiles: &mut [Profile]) {
        let Results { dataset, clustering, names, .. } = self.results;
        let (kept, given) = (dataset.kept_columns(), dataset.given());
        let energies = clustering.model.density().free_energies();
        let summaries = clustering.summaries();
        profiles.par_iter_mut().zip(states).for_each(|(profile, &state)| {
            let first = summaries[state as usize - 1].representative;
            let member = |row: usize| {
                // Directories up to format 4 have only the cells of the representative rows.
                let recorded = names.by_state.get(state as usize - 1).filter(|_| row == first);
                let cells = match kept.names.len() {
                    0 => recorded.cloned().unwrap_or_default(),
                    count => (0..count.min(SHOWN_CELLS)).map(|at| kept.cell(row, at)).collect(),
                };
                let cells = cells.iter().map(|cell| shortened(cell, LONGEST_CELL)).collect();
                Member { row: dataset.row_map().number(row), cells }
            };
            let rows = typical_rows(self.of(state), first, &energies, &given);
            profile.members = rows.into_iter().map(member).collect();
        });
    }
}

/// The `first` row, and others from all through the densest quarter: the very densest would be much alike.
fn typical_rows(rows: &[u32], first: usize, energies: &[f64], given: &Points) -> Vec<usize> {
    let mut rows = Vec::from_iter(rows.iter().map(|&row| row as usize));
    let step = (rows.len() / (4 * SHOWN_MEMBERS)).max(1);
    let mut chosen = vec![first];
    for rank in (0..rows.len()).step_by(step).skip(usize::from(step > 1)).take(2 * SHOWN_MEMBERS) {
        let by_density =
            |a: &usize, b: &usize| energies[*a].total_cmp(&energies[*b]).then(a.cmp(b));
        let row = *rows.select_nth_unstable_by(rank, by_density).1;
        if chosen.len() < SHOWN_MEMBERS && !chosen.iter().any(|&own| given.are_equal(own, row)) {
            chosen.push(row);
        }
    }
    chosen
}

/// Whether the columns are merely numbered, and so many or so used that one alone means nothing.
fn is_embedding(dataset: &Dataset, has_prose: bool) -> bool {
    let fewest = match dataset.points.metric {
        Metric::Cosine => 16,
        _ if has_prose => 64,
        _ => 100,
    };
    dataset.headings.len() >= fewest
        && dataset.given().periods.iter().all(|&period| period == 0.0)
        && dataset.headings.array_windows().all(|[a, b]| b.is_numbered_after(a))
}

/// The columns by their falling effect on the state at this place.
fn by_effect(columns: &[ColumnStatistics], at: usize) -> Vec<usize> {
    let size = |column: usize| columns[column].by_state[at].effect.abs().max(0.0);
    let mut order = Vec::from_iter(0..columns.len());
    order.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
    order
}

/// A cluster that `is_alone` has no rows to differ from, and so gets its first columns. Places get both.
fn telling_lines(
    dataset: &Dataset,
    columns: &[ColumnStatistics],
    at: usize,
    is_alone: bool,
) -> Vec<Line> {
    let are_places = dataset.points.metric.unit().is_some();
    let line = |column: usize| {
        let ColumnStatistics { by_state, all, is_periodic } = &columns[column];
        let own = &by_state[at];
        let ([low, middle, high], [from, median, to]) = (all.quartiles, own.quartiles);
        let is_central = low < from && to < high && (median - middle).abs() < 0.1 * all.spread;
        let (is_narrow, strength) = (own.std < 0.5 * all.std, own.effect.abs());
        let gist = match own.effect {
            _ if own.mean.is_nan() => return None,
            _ if is_alone || are_places => "",
            effect if *is_periodic && effect.abs() >= LEAST_EFFECT => "apart",
            // In a skewed column, the rows in the middle lie far from the mean.
            _ if is_narrow && is_central && !is_periodic => "middling",
            LEAST_EFFECT.. => "high",
            effect if effect <= -LEAST_EFFECT => "low",
            _ if is_narrow => "middling",
            _ => return None,
        };
        let [own, all] = wording::side_by_side(own, all, gist);
        Some(Line {
            name: shortened(&dataset.headings[column].label(), 60),
            own,
            all,
            gist: gist.into(),
            strength,
        })
    };
    let order = if are_places { vec![0, 1] } else { by_effect(columns, at) };
    order.into_iter().filter_map(line).take(SHOWN_COLUMNS).collect()
}
