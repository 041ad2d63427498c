//! Dynamical coring: a change of state counts only once the new state has lasted for a window.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::num::NonZeroUsize;

use super::{Reassignment, State, Trajectories, Visit, visits};

/// The number of frames that a visit must last, for each state.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CoringWindows {
    pub(crate) by_state: BTreeMap<State, NonZeroUsize>,
    pub(crate) others: NonZeroUsize,
}

impl CoringWindows {
    pub(crate) fn uniform(frames: NonZeroUsize) -> Self {
        Self { by_state: BTreeMap::new(), others: frames }
    }

    fn of(&self, state: State) -> usize {
        self.by_state.get(&state).unwrap_or(&self.others).get()
    }
}

/// Gives each frame the state of the latest core frame: one that starts a full window in its state.
///
/// Frames before the first core frame take that one's state, and a trajectory without any takes the
/// state of its last frame. States keep their numbers, and may vanish.
pub(crate) fn coring(
    states: &[State],
    windows: &CoringWindows,
    trajectories: &Trajectories,
) -> Reassignment {
    last_pass(trajectories.split(states).map(|trajectory| visits(trajectory).collect()), windows)
}

/// Cores with windows of at most 2, 3, ... frames, each time on the previous result.
pub(crate) fn iterative_coring(
    states: &[State],
    windows: &CoringWindows,
    trajectories: &Trajectories,
) -> Reassignment {
    let widest = visits(states).map(|visit| windows.of(visit.state)).max().unwrap_or(1);
    let narrower_passes = |trajectory| {
        let mut visits: Vec<Visit> = visits(trajectory).collect();
        // A pass that finds no visit too short changes nothing, so go to the next that finds one.
        while visits.len() > 1 {
            let too_short = visits.iter().filter(|visit| visit.frames < windows.of(visit.state));
            match too_short.map(|visit| visit.frames + 1).min() {
                Some(cap) if cap < widest => {
                    visits = absorb_short_visits(&visits, |state| windows.of(state).min(cap));
                }
                _ => break,
            }
        }
        visits
    };
    last_pass(trajectories.split(states).map(narrower_passes), windows)
}

fn last_pass(
    trajectories: impl Iterator<Item = Vec<Visit>>,
    windows: &CoringWindows,
) -> Reassignment {
    let mut result = Reassignment { states: Vec::new(), is_core: Vec::new() };
    for visits in trajectories {
        for visit in &visits {
            let cores = visit.frames.saturating_sub(windows.of(visit.state) - 1);
            result.is_core.extend(repeat_n(true, cores));
            result.is_core.extend(repeat_n(false, visit.frames - cores));
        }
        for visit in absorb_short_visits(&visits, |state| windows.of(state)) {
            result.states.extend(repeat_n(visit.state, visit.frames));
        }
    }
    result
}

fn absorb_short_visits(visits: &[Visit], window: impl Fn(State) -> usize) -> Vec<Visit> {
    let lasts = |visit: &Visit| visit.frames >= window(visit.state);
    let Some(first) = visits.iter().find(|visit| lasts(visit)).or(visits.last()) else {
        return Vec::new();
    };
    let mut finished = Vec::new();
    let mut present = Visit { state: first.state, frames: 0 };
    for visit in visits {
        if visit.state != present.state && lasts(visit) {
            finished.push(std::mem::replace(&mut present, *visit));
        } else {
            present.frames += visit.frames;
        }
    }
    finished.push(present);
    finished
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::strategies::{STATES, any_trajectories, seeded};
    use super::*;

    fn plain_coring(
        states: &[State],
        window: impl Fn(State) -> usize,
        trajectories: &Trajectories,
    ) -> Reassignment {
        let mut result = Reassignment { states: vec![], is_core: vec![] };
        for trajectory in trajectories.split(states) {
            let is_core = |&frame: &usize| {
                let ahead = trajectory.get(frame..frame + window(trajectory[frame]));
                ahead.is_some_and(|ahead| ahead.iter().all(|&state| state == trajectory[frame]))
            };
            for frame in 0..trajectory.len() {
                let source = (0..=frame).rfind(is_core).or((frame..trajectory.len()).find(is_core));
                result.states.push(trajectory[source.unwrap_or(trajectory.len() - 1)]);
                result.is_core.push(is_core(&frame));
            }
        }
        result
    }

    fn any_windows() -> impl Strategy<Value = CoringWindows> {
        let window = || (1..9usize).prop_map(|frames| NonZeroUsize::new(frames).unwrap());
        (prop::collection::btree_map(0..STATES, window(), 0..4), window())
            .prop_map(|(by_state, others)| CoringWindows { by_state, others })
    }

    proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn equals_the_frame_by_frame_rule((states, trajectories) in any_trajectories(), windows in any_windows()) {
        let expected = plain_coring(&states, |state| windows.of(state), &trajectories);
        prop_assert_eq!(coring(&states, &windows, &trajectories), expected);
    }

    #[test]
    fn skipping_idle_passes_changes_nothing((states, trajectories) in any_trajectories(), windows in any_windows()) {
        let mut expected = plain_coring(&states, |_| 1, &trajectories);
        for cap in 2..=states.iter().map(|&state| windows.of(state)).max().unwrap() {
            let capped = |state| windows.of(state).min(cap);
            expected = plain_coring(&expected.states, capped, &trajectories);
        }
        prop_assert_eq!(iterative_coring(&states, &windows, &trajectories), expected);
    }

    }

    #[test]
    fn an_enormous_window_takes_no_more_passes() {
        let windows = CoringWindows::uniform(NonZeroUsize::MAX);
        let cored = iterative_coring(&[1, 1, 1, 2, 3, 3], &windows, &Trajectories::new([6]));
        assert_eq!(cored.states, [1; 6]);
    }
}
