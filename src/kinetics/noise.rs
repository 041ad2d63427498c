//! Takes frames in small, isolated clusters out of the states that geometry gave them.

use std::collections::HashMap;

use super::{Reassignment, State, Trajectories, visits};

/// Marks each frame whose cluster has fewer than `min_frames`.
pub(crate) fn in_small_clusters(clusters: &[State], min_frames: usize) -> Vec<bool> {
    let mut sizes: HashMap<State, usize> = HashMap::new();
    for visit in visits(clusters) {
        *sizes.entry(visit.state).or_default() += visit.frames;
    }
    visits(clusters)
        .flat_map(|visit| std::iter::repeat_n(sizes[&visit.state] < min_frames, visit.frames))
        .collect()
}

/// Gives a noise frame the state of the latest frame that is not noise, or else of the first one. A
/// trajectory that is all noise keeps its states.
pub(crate) fn reassign_noise(
    states: &[State],
    is_noise: &[bool],
    trajectories: &Trajectories,
) -> Reassignment {
    let mut reassigned = Vec::with_capacity(states.len());
    for (states, is_noise) in trajectories.split(states).zip(trajectories.split(is_noise)) {
        let mut latest = is_noise.iter().position(|&noise| !noise).map(|frame| states[frame]);
        for (&state, &noise) in states.iter().zip(is_noise) {
            if !noise {
                latest = Some(state);
            }
            reassigned.push(latest.unwrap_or(state));
        }
    }
    Reassignment { states: reassigned, is_core: is_noise.iter().map(|noise| !noise).collect() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::strategies::{any_trajectories, seeded};
    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn equals_the_frame_by_frame_rule(
            (states, trajectories) in any_trajectories(), seed: u64, min_frames in 0..30usize,
        ) {
            let mut random = fastrand::Rng::with_seed(seed);
            let clusters: Vec<State> = states.iter().map(|_| random.u32(0..6) / 2).collect();
            let is_kept = |&frame: &usize| {
                clusters.iter().filter(|&&cluster| cluster == clusters[frame]).count() >= min_frames
            };
            let is_noise = in_small_clusters(&clusters, min_frames);
            let result = reassign_noise(&states, &is_noise, &trajectories);
            for trajectory in trajectories.ranges() {
                for frame in trajectory.clone() {
                    let source = (trajectory.start..=frame).rfind(is_kept).or(trajectory.clone().find(is_kept));
                    prop_assert_eq!(result.states[frame], states[source.unwrap_or(frame)]);
                    prop_assert_eq!(result.is_core[frame], is_kept(&frame));
                }
            }
        }
    }
}
