//! Random trajectories for the property tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{State, Trajectories};

pub(super) const STATES: State = 7;

pub(super) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// One to three trajectories of short visits to a few states.
pub(super) fn any_trajectories() -> impl Strategy<Value = (Vec<State>, Trajectories)> {
    let visit = (0..STATES, 1..7usize).prop_map(|(state, frames)| vec![state; frames]);
    let trajectory = prop::collection::vec(visit, 1..14).prop_map(|visits| visits.concat());
    prop::collection::vec(trajectory, 1..4).prop_map(|trajectories| {
        (trajectories.concat(), Trajectories::new(trajectories.iter().map(Vec::len)))
    })
}
