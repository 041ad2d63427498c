//! Takes frames in small, isolated clusters out of the states that geometry gave them.

use std::collections::HashMap;

use super::{Cleaned, State, Trajectories, visits};

/// Per frame, whether its cluster has fewer than `min_frames`.
pub(crate) fn in_small_clusters(clusters: &[State], min_frames: usize) -> Vec<bool> {
    let mut sizes: HashMap<State, usize> = HashMap::new();
    for visit in visits(clusters) {
        *sizes.entry(visit.state).or_default() += visit.frames;
    }
    visits(clusters)
        .flat_map(|visit| std::iter::repeat_n(sizes[&visit.state] < min_frames, visit.frames))
        .collect()
}

/// Gives a noise frame the state of the latest frame that is not noise, or else of the first one.
/// A piece that is all noise keeps its states.
pub(crate) fn reassign_noise(
    states: &[State],
    is_noise: &[bool],
    pieces: &Trajectories,
) -> Cleaned {
    let mut reassigned = Vec::with_capacity(states.len());
    for (states, is_noise) in pieces.split(states).zip(pieces.split(is_noise)) {
        let mut latest = is_noise.iter().position(|&noise| !noise).map(|frame| states[frame]);
        for (&state, &noise) in states.iter().zip(is_noise) {
            if !noise {
                latest = Some(state);
            }
            reassigned.push(latest.unwrap_or(state));
        }
    }
    Cleaned { states: reassigned, is_core: is_noise.iter().map(|noise| !noise).collect() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::strategies::{seeded, trajectories};
    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn equals_the_frame_by_frame_rule(
            (states, pieces) in trajectories(), seed: u64, min_frames in 0..30usize,
        ) {
            let mut random = fastrand::Rng::with_seed(seed);
            let clusters: Vec<State> = states.iter().map(|_| random.u32(0..6) / 2).collect();
            let is_kept = |&frame: &usize| {
                clusters.iter().filter(|&&cluster| cluster == clusters[frame]).count() >= min_frames
            };
            let is_noise = in_small_clusters(&clusters, min_frames);
            let cleaned = reassign_noise(&states, &is_noise, &pieces);
            for piece in pieces.ranges() {
                for frame in piece.clone() {
                    let source = (piece.start..=frame).rfind(is_kept).or(piece.clone().find(is_kept));
                    prop_assert_eq!(cleaned.states[frame], states[source.unwrap_or(frame)]);
                    prop_assert_eq!(cleaned.is_core[frame], is_kept(&frame));
                }
            }
        }
    }
}
