//! Macrostates from the tree of most probable paths (Nagel, Sartore and Stock, JCTC 2023).

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{DiscreteTrajectory, MppLumping, State, TransitionMatrix};
use crate::control::{Control, Result, Setting, note, require};

/// A microstate's place in the tree, and its macrostate.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Assignment {
    pub(crate) name: State,
    pub(crate) frames: usize,
    /// The microstate whose branch this one joins in the tree, and the metastability at which it
    /// does.
    pub(crate) joins: Option<(State, f64)>,
    /// An id that all microstates of one macrostate share, or `None` for noise.
    pub(crate) group: Option<usize>,
}

/// Assigns each of the trajectory's states to a macrostate.
pub(crate) fn macrostates(
    trajectory: &DiscreteTrajectory,
    lag: usize,
    [min_share, min_metastability]: [f64; 2],
    control: &Control,
) -> Result<Vec<Assignment>> {
    let counts = trajectory.counts(lag, control)?;
    let names = trajectory.names();
    let mut sizes = vec![0; names.len()];
    trajectory.positions().flatten().for_each(|position| sizes[position] += 1);
    let tree = merges(&counts, &sizes, control)?;
    let cores = cut(&tree, &sizes, min_share, min_metastability);
    require!(
        !cores.is_empty(),
        "no connected group of states holds more than {min_share} of the frames\n  Lower ",
        Setting::MinShare
    );
    if cores.len() == 1 && names.len() > 1 {
        control.note(note!(
            SingleState: "no two large groups of states last a lag of {lag}, so there is one macrostate\n  Lower ",
            Setting::Lag, ", ", Setting::MinMetastability, " or ", Setting::MinShare
        ));
    }
    let groups = GroupCounts::new(&cores, &counts, names.len()).assign_strays();
    let assignment = |at: usize| Assignment {
        name: names[at],
        frames: sizes[at],
        joins: None,
        group: groups[at],
    };
    let mut assignments = Vec::from_iter((0..names.len()).map(assignment));
    tree.iter().for_each(|&(branch, other, q)| assignments[branch].joins = Some((names[other], q)));
    let lost = Vec::from_iter(assignments.iter().filter(|assignment| assignment.group.is_none()));
    if let Some(Assignment { name, .. }) = lost.first() {
        let count = lost.len();
        let frames = lost.iter().map(|assignment| assignment.frames).sum::<usize>();
        control.note(note!(
            Kinetics: "{count} microstates, such as {name}, are never seen to leave for a macrostate; their {frames} frames are noise (-1)"
        ));
    }
    Ok(assignments)
}

/// A branch that vanishes, the branch that it joins, and the metastability.
type Merge = (usize, usize, f64);

/// Builds the merge tree. The more populous of two microstates counts as the deeper.
fn merges(counts: &TransitionMatrix, sizes: &[usize], control: &Control) -> Result<Vec<Merge>> {
    let mut order = Vec::from_iter(0..sizes.len());
    order.sort_by_key(|&state| Reverse(sizes[state]));
    let mut depths = vec![0.0; sizes.len()];
    order.into_iter().enumerate().for_each(|(rank, state)| depths[state] = rank as f64);
    let lumps = (0..sizes.len()).map(|state| (state as State, sizes[state], depths[state]));
    let mut lumping = MppLumping::of(lumps, counts.clone().normalised());
    let mut tree = Vec::new();
    for q in (1..=100).map(|percent| f64::from(percent) / 100.0) {
        control.check()?;
        tree.extend(lumping.merge_below(q).into_iter().map(|(a, b)| (a as usize, b as usize, q)));
    }
    Ok(tree)
}

/// The microstates at the core of each macrostate. All others are strays.
fn cut(tree: &[Merge], sizes: &[usize], min_share: f64, min_metastability: f64) -> Vec<Vec<usize>> {
    type Subtree = (usize, Vec<usize>);
    let total = sizes.iter().sum::<usize>() as f64;
    let is_large = |(frames, _): &Subtree| *frames as f64 / total > min_share;
    // A branch that has forked is no longer listed.
    let mut unforked =
        Vec::from_iter((0..sizes.len()).map(|state| Some((sizes[state], vec![state]))));
    let mut ended = Vec::new();
    for &(branch, other, q) in tree {
        match [unforked[branch].take(), unforked[other].take()] {
            [Some(a), Some(b)] if !(q > min_metastability && is_large(&a) && is_large(&b)) => {
                let (mut long, short) = if a.1.len() > b.1.len() { (a.1, b.1) } else { (b.1, a.1) };
                long.extend(short);
                unforked[other] = Some((a.0 + b.0, long));
            }
            sides => ended.extend(sides),
        }
    }
    ended.extend(unforked);
    ended.into_iter().flatten().filter(is_large).map(|(_, members)| members).collect()
}

/// The transition counts between groups of microstates. A group is named by one of its members.
struct GroupCounts {
    /// For each microstate, the group that it has joined, or itself, or `None` if it is noise.
    joined: Vec<Option<usize>>,
    leaving: Vec<BTreeMap<usize, u64>>,
    /// For each group, the groups that have counts to it.
    sources: Vec<BTreeSet<usize>>,
    totals: Vec<u64>,
    /// The strays yet to be assigned, ordered by the bits of their metastability.
    queue: BTreeSet<(u64, usize)>,
}

impl GroupCounts {
    fn new(cores: &[Vec<usize>], counts: &TransitionMatrix, states: usize) -> Self {
        let mut names = Vec::from_iter(0..states);
        let mut is_stray = vec![true; states];
        for core in cores {
            let lowest = core.iter().copied().min().unwrap_or(0);
            core.iter().for_each(|&state| (names[state], is_stray[state]) = (lowest, false));
        }
        let mut groups = Self {
            joined: names.iter().copied().map(Some).collect(),
            leaving: vec![BTreeMap::new(); states],
            sources: vec![BTreeSet::new(); states],
            totals: vec![0; states],
            queue: BTreeSet::new(),
        };
        counts
            .entries()
            .for_each(|(from, to, count)| groups.add(names[from], names[to], count as u64));
        groups.queue =
            (0..states).filter(|&state| is_stray[state]).map(|state| groups.key(state)).collect();
        groups
    }

    fn key(&self, group: usize) -> (u64, usize) {
        let staying = self.leaving[group].get(&group).copied().unwrap_or(0);
        ((staying as f64 / self.totals[group].max(1) as f64).to_bits(), group)
    }

    /// Edits a group's counts, and moves the group to its new place in the queue.
    fn change(&mut self, group: usize, edit: impl FnOnce(&mut Self)) {
        let is_queued = self.queue.remove(&self.key(group));
        edit(self);
        if is_queued {
            self.queue.insert(self.key(group));
        }
    }

    fn add(&mut self, from: usize, to: usize, count: u64) {
        self.change(from, |all| {
            *all.leaving[from].entry(to).or_default() += count;
            all.totals[from] += count;
            all.sources[to].insert(from);
        });
    }

    /// Merges each stray into the group that it most often leaves for. Returns each microstate's
    /// macrostate.
    fn assign_strays(mut self) -> Vec<Option<usize>> {
        let mut order = Vec::new();
        while let Some((_, stray)) = self.queue.pop_first() {
            let leaving = std::mem::take(&mut self.leaving[stray]);
            let away = leaving.iter().filter(|(to, _)| **to != stray);
            let target = away.min_by_key(|&(_, count)| Reverse(count)).map(|(&to, _)| to);
            for from in std::mem::take(&mut self.sources[stray]) {
                let Some(&count) = self.leaving[from].get(&stray) else { continue };
                self.change(from, |all| {
                    all.leaving[from].remove(&stray);
                    all.totals[from] -= count;
                });
                target.into_iter().for_each(|target| self.add(from, target, count));
            }
            for (target, (to, count)) in target.into_iter().cycle().zip(leaving) {
                self.add(target, if to == stray { target } else { to }, count);
            }
            self.joined[stray] = target;
            order.push(stray);
        }
        for stray in order.into_iter().rev() {
            self.joined[stray] = self.joined[stray].and_then(|target| self.joined[target]);
        }
        self.joined
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reference, which sums all counts anew at each step.
    fn plain_assignment(cores: &[Vec<usize>], counts: &[Vec<u64>]) -> Vec<Option<usize>> {
        let all = || 0..counts.len();
        let core_of = |state: usize| cores.iter().find(|core| core.contains(&state));
        let mut groups =
            Vec::from_iter(all().map(|state| {
                core_of(state).map_or(Some(state), |core| core.iter().copied().min())
            }));
        let mut strays = Vec::from_iter(all().filter(|&state| core_of(state).is_none()));
        while !strays.is_empty() {
            let flow = |from: usize, to: usize| -> u64 {
                let pairs = all().flat_map(|a| all().map(move |b| (a, b)));
                pairs
                    .filter(|&(a, b)| (groups[a], groups[b]) == (Some(from), Some(to)))
                    .map(|(a, b)| counts[a][b])
                    .sum()
            };
            let staying = |own: usize| {
                flow(own, own) as f64 / all().map(|to| flow(own, to)).sum::<u64>().max(1) as f64
            };
            let stray =
                strays.iter().copied().min_by(|&a, &b| staying(a).total_cmp(&staying(b))).unwrap();
            let target = all()
                .rev()
                .filter(|&to| to != stray && flow(stray, to) > 0)
                .max_by_key(|&to| flow(stray, to));
            groups
                .iter_mut()
                .filter(|group| **group == Some(stray))
                .for_each(|group| *group = target);
            strays.retain(|&other| other != stray);
        }
        groups
    }

    #[test]
    fn strays_go_where_summing_anew_puts_them() {
        for seed in 0..400 {
            let mut random = fastrand::Rng::with_seed(seed);
            let states = random.usize(3..11);
            let zeros = random.u64(..20);
            let mut row = |_| {
                Vec::from_iter((0..states).map(|_| random.u64(..4 + zeros).saturating_sub(zeros)))
            };
            let counts = Vec::from_iter((0..states).map(&mut row));
            let cores = [vec![states - 1, 1], vec![0]];
            let entries = (0..states * states)
                .map(|at| (at / states, at % states, counts[at / states][at % states] as f64));
            let found =
                GroupCounts::new(&cores, &TransitionMatrix::from_entries(states, entries), states)
                    .assign_strays();
            assert_eq!(found, plain_assignment(&cores, &counts), "seed {seed}");
        }
    }

    #[test]
    fn only_large_branches_that_last_are_forks() {
        let tree = [(1, 0, 0.3), (2, 0, 0.6), (3, 0, 0.7), (4, 0, 0.8)];
        let mut cores = cut(&tree, &[40, 30, 1, 25, 2, 2, 20], 0.1, 0.5);
        cores.iter_mut().for_each(|core| core.sort_unstable());
        assert_eq!(cores, [vec![3], vec![0, 1, 2], vec![6]]);
    }
}
