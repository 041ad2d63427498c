//! How often, and for how long, each state is visited.

use std::collections::BTreeMap;

use super::{State, Trajectories, visits};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct StateStats {
    pub(crate) frames: usize,
    /// The number of visits, including those that touch an end of their trajectory.
    pub(crate) visits: usize,
    pub(crate) entered: usize,
    pub(crate) left: usize,
}

impl StateStats {
    /// The mean length of a visit, in frames.
    pub(crate) fn mean_lifetime(&self) -> f64 {
        self.frames as f64 / self.visits as f64
    }
}

pub(crate) fn state_stats(
    states: &[State],
    trajectories: &Trajectories,
) -> BTreeMap<State, StateStats> {
    let mut table: BTreeMap<State, StateStats> = BTreeMap::new();
    for trajectory in trajectories.split(states) {
        let mut elapsed = 0;
        for visit in visits(trajectory) {
            let stats = table.entry(visit.state).or_default();
            stats.frames += visit.frames;
            stats.visits += 1;
            stats.entered += usize::from(elapsed > 0);
            elapsed += visit.frames;
            stats.left += usize::from(elapsed < trajectory.len());
        }
    }
    table
}

/// Each state's waiting times: entry `k` is the share of its visits that last at least `k` frames.
pub(crate) fn waiting_times(
    states: &[State],
    trajectories: &Trajectories,
) -> BTreeMap<State, Vec<f64>> {
    let mut by_length: BTreeMap<State, Vec<f64>> = BTreeMap::new();
    for visit in trajectories.split(states).flat_map(visits) {
        let counts = by_length.entry(visit.state).or_default();
        counts.resize(counts.len().max(visit.frames + 1), 0.0);
        counts[visit.frames] += 1.0;
    }
    for counts in by_length.values_mut() {
        let total: f64 = counts.iter().sum();
        let mut at_least = 0.0;
        for count in counts.iter_mut().rev() {
            at_least += *count;
            *count = at_least / total;
        }
    }
    by_length
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::strategies::{any_trajectories, seeded};
    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn changes_are_counted_within_trajectories_only((states, trajectories) in any_trajectories()) {
            let steps: Vec<_> = trajectories.split(&states).flat_map(|trajectory| trajectory.windows(2)).collect();
            let table = state_stats(&states, &trajectories);
            prop_assert_eq!(table.values().map(|stats| stats.frames).sum::<usize>(), states.len());
            for (state, stats) in table {
                let entered = steps.iter().filter(|s| s[0] != state && s[1] == state).count();
                let left = steps.iter().filter(|s| s[0] == state && s[1] != state).count();
                let starts = trajectories.split(&states).filter(|trajectory| trajectory[0] == state).count();
                let frames = states.iter().filter(|&&other| other == state).count();
                prop_assert_eq!(stats, StateStats { frames, visits: starts + entered, entered, left });
            }
        }

        #[test]
        fn the_shares_add_up_to_the_mean_lifetime((states, trajectories) in any_trajectories()) {
            let table = state_stats(&states, &trajectories);
            for (state, shares) in waiting_times(&states, &trajectories) {
                prop_assert_eq!(&shares[..2], [1.0, 1.0]);
                prop_assert!(shares.is_sorted_by(|a, b| a >= b) && shares[shares.len() - 1] > 0.0);
                let sum: f64 = shares[1..].iter().sum();
                prop_assert!((sum - table[&state].mean_lifetime()).abs() < 1e-9);
            }
        }
    }

    #[test]
    fn a_border_ends_a_visit() {
        let shares = waiting_times(&[7, 7, 7], &Trajectories::new([1, 2]));
        assert_eq!(shares[&7], [1.0, 1.0, 0.5]);
    }
}
