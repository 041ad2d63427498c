//! Most probable path lumping (Jain and Stock, JCTC 2012): a state that is less metastable than
//! `q` joins the state that its likeliest transitions lead to.

use std::cmp::Reverse;

use super::{Microstates, State, TransitionMatrix};

/// Probabilities within this relative distance are equal, so that rounding decides no tie.
const TIE_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy)]
struct LumpedState {
    name: State,
    frames: usize,
    /// The lowest free energy among its frames.
    depth: f64,
}

/// The states that are left, as `q` rises.
pub(crate) struct MppLumping {
    /// The remaining states, sorted by name.
    lumps: Vec<LumpedState>,
    matrix: TransitionMatrix,
    lump_of_microstate: Vec<usize>,
}

impl MppLumping {
    pub(crate) fn new(
        microstates: &Microstates,
        free_energies: &[f64],
        matrix: TransitionMatrix,
    ) -> Self {
        let mut lumps =
            Vec::from_iter(microstates.names.iter().map(|&name| (name, 0, f64::INFINITY)));
        for (&position, &energy) in microstates.positions.iter().zip(free_energies) {
            let (_, frames, depth) = &mut lumps[position as usize];
            *frames += 1;
            *depth = depth.min(energy + 0.0); // Adding 0 drops the sign of a zero.
        }
        Self::of(lumps.into_iter(), matrix)
    }

    /// Starts from the name, the frame count and the depth of each microstate.
    pub(super) fn of(
        lumps: impl Iterator<Item = (State, usize, f64)>,
        matrix: TransitionMatrix,
    ) -> Self {
        let lumps =
            Vec::from_iter(lumps.map(|(name, frames, depth)| LumpedState { name, frames, depth }));
        Self { lump_of_microstate: (0..lumps.len()).collect(), lumps, matrix }
    }

    /// Merges states until no more merge at `q`. Returns each vanished state, and the one it
    /// joined.
    pub(crate) fn merge_below(&mut self, q: f64) -> Vec<(State, State)> {
        let mut joined = Vec::new();
        loop {
            let sinks = self.sinks(q);
            let known = joined.len();
            let moves = sinks.iter().enumerate().filter(|&(lump, &sink)| lump != sink);
            joined
                .extend(moves.map(|(lump, &sink)| (self.lumps[lump].name, self.lumps[sink].name)));
            if joined.len() == known {
                return joined;
            }
            self.join(&sinks);
        }
    }

    /// Each present state and its number of frames, by rising state.
    pub(crate) fn populations(&self) -> impl Iterator<Item = (State, usize)> {
        self.lumps.iter().map(|lump| (lump.name, lump.frames))
    }

    /// The present state of each of the microstates.
    pub(crate) fn assignment(&self) -> Vec<State> {
        self.lump_of_microstate.iter().map(|&lump| self.lumps[lump].name).collect()
    }

    /// The states that are unstable at `q`, and stay only because they are never seen to leave.
    pub(crate) fn dead_ends(&self, q: f64) -> impl Iterator<Item = State> {
        (0..self.lumps.len())
            .filter(move |&lump| !self.is_stable(lump, q) && self.successor(lump, q) == lump)
            .map(|lump| self.lumps[lump].name)
    }

    fn is_stable(&self, lump: usize, q: f64) -> bool {
        let stay = self.matrix.row(lump).iter().find(|&&(to, _)| to == lump);
        stay.map_or(0.0, |&(_, p)| p) >= q * (1.0 - TIE_TOLERANCE)
    }

    fn successor(&self, lump: usize, q: f64) -> usize {
        if self.is_stable(lump, q) {
            return lump;
        }
        let away = || self.matrix.row(lump).iter().filter(|&&(to, _)| to != lump);
        let greatest = away().fold(0.0, |greatest, &(_, p)| p.max(greatest));
        let likeliest =
            away().filter(|&&(_, p)| p >= greatest * (1.0 - TIE_TOLERANCE)).map(|&(to, _)| to);
        // The columns are sorted, so the lowest state wins among equal depths.
        likeliest
            .min_by(|&a, &b| self.lumps[a].depth.total_cmp(&self.lumps[b].depth))
            .unwrap_or(lump)
    }

    /// The sink of each lump: the end of its path of successors, or the deepest lump of the path if
    /// it runs into a cycle.
    fn sinks(&self, q: f64) -> Vec<usize> {
        let count = self.lumps.len();
        let successor: Vec<usize> = (0..count).map(|lump| self.successor(lump, q)).collect();
        let mut sinks = vec![None; count];
        let mut seen = vec![false; count];
        for start in 0..count {
            let mut path = Vec::new();
            let mut end = start;
            while !std::mem::replace(&mut seen[end], true) {
                path.push(end);
                end = successor[end];
            }
            let mut sink = sinks[end].unwrap_or_else(|| {
                let cycle = path.iter().copied().skip_while(|&lump| lump != end);
                cycle.fold(end, |a, b| self.deeper(a, b))
            });
            for &lump in path.iter().rev() {
                if successor[sink] != sink {
                    sink = self.deeper(sink, lump);
                }
                sinks[lump] = Some(sink);
            }
        }
        sinks.into_iter().flatten().collect()
    }

    fn deeper(&self, a: usize, b: usize) -> usize {
        let order = |lump: usize| (self.lumps[lump].depth, Reverse(self.lumps[lump].frames), lump);
        if order(b) < order(a) { b } else { a }
    }

    fn join(&mut self, sinks: &[usize]) {
        let kept: Vec<usize> = (0..sinks.len()).filter(|&lump| sinks[lump] == lump).collect();
        let group: Vec<usize> =
            sinks.iter().map(|sink| kept.partition_point(|k| k < sink)).collect();
        let mut joined: Vec<LumpedState> =
            kept.iter().map(|&k| LumpedState { frames: 0, ..self.lumps[k] }).collect();
        let members = || self.lumps.iter().zip(&group);
        for (lump, &group) in members() {
            joined[group].frames += lump.frames;
            joined[group].depth = joined[group].depth.min(lump.depth);
        }
        let share: Vec<f64> = members()
            .map(|(lump, &group)| lump.frames as f64 / joined[group].frames as f64)
            .collect();
        self.matrix = self.matrix.lumped(joined.len(), &group, &share);
        self.lump_of_microstate.iter_mut().for_each(|lump| *lump = group[*lump]);
        self.lumps = joined;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::Trajectories;
    use super::super::strategies::{STATES, any_trajectories, seeded};
    use super::*;

    const N: usize = STATES as usize;

    /// The method on a dense matrix indexed by state, relabelling every frame in every round.
    struct DenseReference {
        states: Vec<usize>,
        energies: Vec<f64>,
        matrix: [[f64; N]; N],
    }

    fn normalised(matrix: [[f64; N]; N]) -> [[f64; N]; N] {
        matrix.map(|row| row.map(|p| if p > 0.0 { p / row.iter().sum::<f64>() } else { 0.0 }))
    }

    impl DenseReference {
        fn frames(&self, state: usize) -> usize {
            self.states.iter().filter(|&&other| other == state).count()
        }

        fn depth(&self, state: usize) -> i64 {
            let frames = self.states.iter().zip(&self.energies).filter(|(s, _)| **s == state);
            frames.map(|(_, &energy)| energy as i64).min().unwrap_or(i64::MAX)
        }

        fn sink(&self, state: usize, q: f64) -> usize {
            let successor = |from: usize| {
                let row = self.matrix[from];
                let away = || (0..N).filter(|&to| to != from && row[to] > 0.0);
                let likeliest = away().filter(|&a| away().all(|b| row[a] >= row[b] * (1.0 - 1e-9)));
                let next = likeliest.min_by_key(|&to| (self.depth(to), to));
                next.filter(|_| row[from] < q * (1.0 - 1e-9)).unwrap_or(from)
            };
            let mut path = vec![state];
            let mut last = state;
            while !path.contains(&successor(last)) {
                last = successor(last);
                path.push(last);
            }
            let deepest =
                path.into_iter().min_by_key(|&s| (self.depth(s), Reverse(self.frames(s)), s));
            if successor(last) == last { last } else { deepest.unwrap() }
        }

        fn merge_below(&mut self, q: f64) -> Vec<(State, State)> {
            let sinks: Vec<usize> = (0..N).map(|state| self.sink(state, q)).collect();
            let moved = (0..N).filter(|&state| sinks[state] != state);
            let joined: Vec<_> =
                moved.map(|state| (state as State, sinks[state] as State)).collect();
            if joined.is_empty() {
                return joined;
            }
            let mut flows = [[0.0; N]; N];
            for (a, b) in (0..N).flat_map(|a| (0..N).map(move |b| (a, b))) {
                flows[sinks[a]][sinks[b]] += self.frames(a) as f64 * self.matrix[a][b];
            }
            self.matrix = normalised(flows);
            self.states.iter_mut().for_each(|state| *state = sinks[*state]);
            [joined, self.merge_below(q)].concat()
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test] // Few frames and few values of the energy, so that ties and dead ends are common.
        fn equals_the_dense_method((states, trajectories) in any_trajectories(), lag in 1..6usize, seed: u64) {
            let mut random = fastrand::Rng::with_seed(seed);
            let energies: Vec<f64> = states.iter().map(|_| f64::from(random.u8(0..12))).collect();
            let mut counts = [[0.0; N]; N];
            for pair in trajectories.split(&states).flat_map(|trajectory| trajectory.windows(lag + 1)) {
                counts[pair[0] as usize][pair[lag] as usize] += 1.0;
            }
            let microstates = Microstates::new(&states);
            let matrix = TransitionMatrix::count(&microstates, lag, &trajectories).normalised();
            let mut lumping = MppLumping::new(&microstates, &energies, matrix);
            let states = states.iter().map(|&state| state as usize).collect();
            let mut plain = DenseReference { states, energies, matrix: normalised(counts) };
            for q in [0.1, 0.25, 0.5, 0.6, 0.75, 1.0] {
                prop_assert_eq!(lumping.merge_below(q), plain.merge_below(q));
                let assignment = lumping.assignment();
                let lumped = microstates.positions.iter().map(|&p| assignment[p as usize] as usize);
                prop_assert_eq!(&lumped.collect::<Vec<_>>(), &plain.states);
                for (state, frames) in lumping.populations() {
                    prop_assert_eq!(frames, plain.frames(state as usize));
                }
            }
        }
    }

    #[test]
    fn a_state_seen_only_at_the_end_stays() {
        let microstates = Microstates::new(&[1, 1, 1, 1, 9]);
        let matrix = TransitionMatrix::count(&microstates, 1, &Trajectories::new([5])).normalised();
        let mut lumping = MppLumping::new(&microstates, &[0.0; 5], matrix);
        assert_eq!(lumping.merge_below(0.75), []);
        assert_eq!(lumping.dead_ends(0.75).collect::<Vec<_>>(), [9]);
    }
}
