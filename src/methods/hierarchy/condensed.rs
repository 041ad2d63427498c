//! The condensed tree: the components that hold enough rows, and where they meet.
//!
//! All links of one level merge at once, so the order of the rows cannot matter.

use rayon::prelude::*;

use super::Link;
use super::basins::{Basins, Step};
use crate::control::{Control, Result, STRETCH};
use crate::points::{ExactSum, NONE};

#[derive(Debug)]
pub(super) struct CondensedBranch {
    /// The level at which the branch, or its deepest part, first held enough rows.
    pub(super) floor: f64,
    /// The level at which the branch meets others; infinite for the root.
    pub(super) end: f64,
    /// The branch that this one joins, or [`NONE`]. It is a later one, unless this one is absorbed.
    pub(super) parent: u32,
    /// The children, deepest first. There are none, or at least two.
    pub(super) children: Vec<u32>,
    /// For each level at which rows joined the branch: its first link, and the number of rows.
    pub(super) joins: Vec<(u32, u32)>,
    pub(super) size: u32,
    /// Whether the branch was too shallow to count, so that its rows joined its parent.
    pub(super) is_absorbed: bool,
}

pub(super) struct Condensed {
    /// Children come before their parents.
    pub(super) branches: Vec<CondensedBranch>,
    /// The last branch, or [`NONE`] if no component ever holds enough rows.
    pub(super) root: u32,
    /// By row: the first branch that holds it, and a link of the level from which it does.
    pub(super) row_branches: Vec<u32>,
    row_links: Vec<u32>,
    /// The level of each link.
    levels: Vec<f64>,
    absorbed: Vec<u32>,
}

/// Links whose basins are fetched from memory at once.
const LOOK_AHEAD: usize = 64;

/// A basin's way to its component's root, and there what is known of the component. It is one record,
/// not a union-find and some arrays, since the basins come in no order and each costs a cache miss.
#[derive(Clone, Copy)]
struct BasinNode {
    parent: u32,
    /// The component's number of rows.
    size: u32,
    branch: u32,
    /// The next basin in a ring of the component's basins, until that is a branch.
    next: u32,
}

/// The branches, while the links are being added.
struct CondensedBuilder {
    branches: Vec<CondensedBranch>,
    absorbed: Vec<u32>,
    /// One node for each basin.
    nodes: Vec<BasinNode>,
    /// By basin: the first branch that holds it, and a link of the level from which it does.
    arrivals: Vec<(u32, u32)>,
    /// The first link of the present level.
    link: u32,
    least_rows: usize,
    chance: f64,
}

fn root_of(nodes: &mut [BasinNode], mut basin: u32) -> u32 {
    while nodes[basin as usize].parent != basin {
        nodes[basin as usize].parent = nodes[nodes[basin as usize].parent as usize].parent;
        basin = nodes[basin as usize].parent;
    }
    basin
}

impl Condensed {
    /// `level` rises with the squared height. A branch less than `chance` deep is absorbed where it
    /// meets a deeper one.
    pub(super) fn grow(
        links: &[Link],
        level: impl Fn(f64) -> f64 + Sync,
        least_rows: usize,
        chance: f64,
        control: &Control,
    ) -> Result<Self> {
        let start = std::time::Instant::now();
        let Basins { count, first_links: mut row_links, steps } = Basins::of(links);
        let nodes = Vec::from_iter((0..count as u32).map(|own| BasinNode {
            parent: own,
            size: 0,
            branch: NONE,
            next: own,
        }));
        let (branches, absorbed) = Default::default();
        let mut builder = CondensedBuilder {
            branches,
            absorbed,
            nodes,
            arrivals: vec![(NONE, NONE); count],
            link: 0,
            least_rows,
            chance,
        };
        let levels: Vec<f64> =
            links.par_iter().with_min_len(STRETCH).map(|link| level(link.height_squared)).collect();
        // By link: the branch that holds it at its own level, if any does.
        let mut holders = Vec::with_capacity(links.len());
        let mut meeting = Vec::new();
        let mut fetched = 0;
        for tied in levels.chunk_by(|a, b| a == b) {
            let done = holders.len();
            let nodes = &builder.nodes;
            if done >= fetched {
                control.check()?;
                fetched = links.len().min(done + LOOK_AHEAD);
                let above = |step: &Step| nodes[nodes[step.basin as usize].parent as usize].parent;
                std::hint::black_box(
                    steps[done..fetched].iter().map(above).fold(0, u32::wrapping_add),
                );
            }
            builder.link = done as u32;
            builder.add_level(&steps[done..done + tied.len()], tied[0], &mut meeting, &mut holders);
        }
        let root = if links.is_empty() { NONE } else { builder.branch_of(0) };
        let CondensedBuilder { branches, absorbed, arrivals, nodes, .. } = builder;
        drop(nodes);
        let branch_of = |link: &mut u32| {
            let mut branch = holders.get(*link as usize).copied();
            if branch == Some(NONE) {
                let arrival = arrivals[steps[*link as usize].basin as usize];
                (branch, *link) = (Some(arrival.0), arrival.1);
            }
            branch.unwrap_or(NONE)
        };
        let row_branches = row_links.par_iter_mut().with_min_len(STRETCH).map(branch_of).collect();
        log::debug!("condensing: {:.4} s", start.elapsed().as_secs_f64());
        Ok(Self { branches, root, row_branches, row_links, levels, absorbed })
    }

    /// Frees the arrays that have an entry for each row or link.
    pub(super) fn into_branches(self) -> Vec<CondensedBranch> {
        self.branches
    }

    /// By row: the level from which a branch holds it.
    pub(super) fn row_levels(&self) -> impl IndexedParallelIterator<Item = f64> {
        self.row_links
            .par_iter()
            .map(|&link| self.levels.get(link as usize).map_or(0.0, |own| *own))
    }

    /// Where a branch begins: at its floor, or where its children meet.
    pub(super) fn first_level(&self, branch: u32) -> f64 {
        self.levels[self.branches[branch as usize].joins[0].0 as usize]
    }

    /// The sum over its rows of the density at which they joined, less that at its end.
    fn excess_mass(&self, branch: &CondensedBranch, density: impl Fn(f64) -> f64 + Sync) -> f64 {
        let at_end = density(branch.end);
        ExactSum::over(branch.joins.len(), |at| {
            let (link, rows) = branch.joins[at];
            f64::from(rows) * (density(self.levels[link as usize]) - at_end)
        })
    }

    /// By row: the topmost chosen branch that holds it, or [`NONE`].
    pub(super) fn owners(&self, is_chosen: &[bool]) -> Vec<u32> {
        let mut owners = vec![NONE; self.branches.len()];
        let kept = (0..owners.len()).rev().filter(|&branch| !self.branches[branch].is_absorbed);
        for branch in kept.chain(self.absorbed.iter().rev().map(|&branch| branch as usize)) {
            let CondensedBranch { parent, is_absorbed, .. } = self.branches[branch];
            owners[branch] = match owners.get(parent as usize) {
                None | Some(&NONE) if is_chosen[branch] && !is_absorbed => branch as u32,
                above => above.copied().unwrap_or(NONE),
            };
        }
        let owner = |&branch: &u32| owners.get(branch as usize).copied().unwrap_or(NONE);
        self.row_branches.par_iter().with_min_len(1 << 14).map(owner).collect()
    }

    /// From the leaves up, marks each branch that `stays_whole`, given its place, its own mass and
    /// that of the marked ones beneath it.
    pub(super) fn choose(
        &self,
        density: impl Fn(f64) -> f64 + Sync,
        stays_whole: impl Fn(usize, f64, f64) -> bool,
    ) -> Vec<bool> {
        let mut masses: Vec<f64> =
            self.branches.par_iter().map(|branch| self.excess_mass(branch, &density)).collect();
        let mark = |(place, branch): (usize, &CondensedBranch)| {
            let below = Vec::from_iter(branch.children.iter().map(|&child| masses[child as usize]));
            let below = ExactSum::of(&below).rounded();
            let is_whole = stays_whole(place, masses[place], below);
            if !is_whole {
                masses[place] = below;
            }
            is_whole
        };
        self.branches.iter().enumerate().map(mark).collect()
    }
}

impl CondensedBuilder {
    fn branch_of(&mut self, basin: u32) -> u32 {
        let root = root_of(&mut self.nodes, basin);
        self.nodes[root as usize].branch
    }

    /// Adds the links of one level, and their branches to the `holders`. `meeting` is room to work in.
    fn add_level(
        &mut self,
        steps: &[Step],
        level: f64,
        meeting: &mut Vec<[u32; 2]>,
        holders: &mut Vec<u32>,
    ) {
        let nodes = &mut self.nodes;
        // Most levels only add rows to branches.
        let is_plain = |step: &Step| {
            let root = root_of(nodes, step.basin) as usize;
            step.other_basin().is_none() && nodes[root].branch != NONE
        };
        if steps.iter().all(is_plain) {
            return holders.extend(steps.iter().map(|&step| self.extend_branch(step)));
        }
        meeting.clear();
        for step in steps {
            let root = root_of(nodes, step.basin);
            nodes[root as usize].size += step.new_rows();
            meeting.push([root; 2]);
            meeting.extend(step.other_basin().map(|other| [root_of(nodes, other); 2]));
        }
        if meeting.len() > steps.len() {
            for (basin, other) in
                steps.iter().filter_map(|step| Some((step.basin, step.other_basin()?)))
            {
                let [a, b] = [basin, other].map(|end| root_of(nodes, end) as usize);
                let (small, large) = if nodes[a].size < nodes[b].size { (a, b) } else { (b, a) };
                nodes[small].parent = large as u32;
            }
            meeting.iter_mut().for_each(|[top, part]| *top = root_of(nodes, *part));
        }
        if meeting.len() > 1 {
            meeting.sort_unstable();
            meeting.dedup();
        }
        meeting.chunk_by(|a, b| a[0] == b[0]).for_each(|group| self.merge(group, level));
        holders.extend(steps.iter().map(|step| self.branch_of(step.basin)));
    }

    /// Adds a link's rows to the branch of its basin, and gives that branch.
    fn extend_branch(&mut self, step: Step) -> u32 {
        let root = root_of(&mut self.nodes, step.basin);
        let part = &mut self.nodes[root as usize];
        let rows = step.new_rows();
        let branch = &mut self.branches[part.branch as usize];
        part.size += rows;
        branch.size += rows;
        match branch.joins.last_mut() {
            Some((last, joined)) if *last == self.link => *joined += rows,
            _ => branch.joins.push((self.link, rows)),
        }
        part.branch
    }

    /// Merges components. Each pair in `group` is the new root and an old one.
    fn merge(&mut self, group: &[[u32; 2]], level: f64) {
        let top = group[0][0] as usize;
        let members = group.iter().map(|pair| pair[1] as usize);
        let nodes = &mut self.nodes;
        let size: u32 = members.clone().map(|part| nodes[part].size).sum();
        let mut peaks =
            members.clone().map(|part| nodes[part].branch).filter(|&branch| branch != NONE);
        let branch = match (peaks.next(), peaks.next()) {
            (None, _) if (size as usize) < self.least_rows => {
                for part in members.filter(|&part| part != top) {
                    (nodes[top].next, nodes[part].next) = (nodes[part].next, nodes[top].next);
                }
                return nodes[top].size = size;
            }
            (None, _) => self.add(level, Vec::new()),
            (Some(only), None) => only,
            (Some(first), Some(second)) => {
                let peaks = [first, second].into_iter().chain(peaks).collect();
                self.meet(peaks, level)
            }
        };
        let nodes = &mut self.nodes;
        for start in members.filter(|&part| nodes[part].branch == NONE) {
            let next =
                |&basin: &usize| Some(nodes[basin].next as usize).filter(|&next| next != start);
            std::iter::successors(Some(start), next)
                .for_each(|basin| self.arrivals[basin] = (branch, self.link));
        }
        let own = &mut self.branches[branch as usize];
        own.joins.push((self.link, size - own.size));
        (own.size, nodes[top].size, nodes[top].branch) = (size, size, branch);
    }

    fn add(&mut self, floor: f64, children: Vec<u32>) -> u32 {
        let end = f64::INFINITY;
        let joins = Vec::new();
        self.branches.push(CondensedBranch {
            floor,
            end,
            parent: NONE,
            children,
            joins,
            size: 0,
            is_absorbed: false,
        });
        self.branches.len() as u32 - 1
    }

    /// Joins branches at a level, and gives the branch that goes on.
    fn meet(&mut self, mut peaks: Vec<u32>, level: f64) -> u32 {
        let depth = |peak: &u32| {
            let CondensedBranch { floor, size, joins, .. } = &self.branches[*peak as usize];
            (floor, std::cmp::Reverse(size), joins)
        };
        peaks.sort_by(|a, b| depth(a).partial_cmp(&depth(b)).expect("levels are numbers"));
        let standing = peaks.partition_point(|peak| level - depth(peak).0 >= self.chance).max(1);
        let floor = self.branches[peaks[0] as usize].floor;
        let next =
            if standing > 1 { self.add(floor, peaks[..standing].to_vec()) } else { peaks[0] };
        for (place, &peak) in peaks.iter().enumerate().filter(|&(_, &peak)| peak != next) {
            let branch = &mut self.branches[peak as usize];
            (branch.end, branch.parent, branch.is_absorbed) = (level, next, place >= standing);
        }
        self.absorbed.extend(&peaks[standing..]);
        next
    }
}
