//! Sparse matrices of transition probabilities, over the states that occur.

use std::collections::{BTreeSet, HashMap};
use std::iter::{repeat_n, zip};

use super::{State, Trajectories, visits};

/// A trajectory whose states are numbered 0, 1, ... so that they can index arrays.
pub(crate) struct Microstates {
    /// The states that occur, in ascending order.
    pub(crate) names: Vec<State>,
    /// The position of each frame's state in `names`.
    pub(crate) positions: Vec<u32>,
}

impl Microstates {
    pub(crate) fn new(states: &[State]) -> Self {
        let mut occurring = BTreeSet::new();
        occurring.extend(visits(states).map(|visit| visit.state));
        let names = Vec::from_iter(occurring);
        let position = |state| names.partition_point(|&name| name < state) as u32;
        let positions = visits(states)
            .flat_map(|visit| repeat_n(position(visit.state), visit.frames))
            .collect();
        Self { names, positions }
    }

    pub(crate) fn position(&self, state: State) -> Option<usize> {
        self.names.binary_search(&state).ok()
    }
}

/// A sparse matrix whose rows and columns are positions in a list of states. Only positive entries
/// are kept.
#[derive(Clone)]
pub(crate) struct TransitionMatrix {
    rows: Vec<Vec<(usize, f64)>>,
}

impl TransitionMatrix {
    /// Builds the matrix from `(from, to, weight)` in any order. Repeated pairs are added; nothing
    /// is normalised.
    pub(crate) fn from_entries(
        states: usize,
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Self {
        let mut rows = vec![Vec::new(); states];
        for (from, to, weight) in entries.into_iter().filter(|entry| entry.2 > 0.0) {
            rows[from].push((to, weight));
        }
        for row in &mut rows {
            row.sort_by_key(|&(to, _)| to);
            let runs = row.chunk_by(|a, b| a.0 == b.0);
            *row = runs.map(|run| (run[0].0, run.iter().map(|entry| entry.1).sum())).collect();
        }
        Self { rows }
    }

    /// Counts the transitions between frames `lag` apart. Noise, which has no name, is left out.
    pub(crate) fn count(
        microstates: &Microstates,
        lag: usize,
        trajectories: &Trajectories,
    ) -> Self {
        let mut counts = HashMap::<(u32, u32), u64>::new();
        let states = microstates.names.len();
        for trajectory in trajectories.split(&microstates.positions) {
            for (&from, &to) in zip(trajectory, trajectory.get(lag..).unwrap_or_default()) {
                *counts.entry((from, to)).or_default() += 1;
            }
        }
        let entries = counts.iter().map(|(&(from, to), &n)| (from as usize, to as usize, n as f64));
        Self::from_entries(states, entries.filter(|&(from, to, _)| from.max(to) < states))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let rows = self.rows.iter().enumerate();
        rows.flat_map(|(from, row)| row.iter().map(move |&(to, value)| (from, to, value)))
    }

    /// The matrix over `groups` groups of states, where each state has a `share` of its group.
    pub(super) fn lumped(&self, groups: usize, group: &[usize], share: &[f64]) -> Self {
        let entries = self.entries().map(|(from, to, p)| (group[from], group[to], share[from] * p));
        Self::from_entries(groups, entries).normalised()
    }

    pub(super) fn row(&self, from: usize) -> &[(usize, f64)] {
        &self.rows[from]
    }

    pub(crate) fn normalised(mut self) -> Self {
        for row in &mut self.rows {
            let sum: f64 = row.iter().map(|&(_, weight)| weight).sum();
            row.iter_mut().for_each(|(_, weight)| *weight /= sum);
        }
        self
    }
}
