//! The condensed tree: the components that hold enough rows, and where they meet.
//!
//! All links of one level merge at once, so the order of the rows cannot matter.

use rayon::prelude::*;

use super::Link;
use super::basins::{Basins, Step};
use crate::control::{Control, Result, STRETCH};
use crate::points::{ExactSum, NONE};

#[derive(Debug)]
pub(in crate::methods) struct CondensedBranch {
    /// The level at which the branch, or its deepest part, first held enough rows.
    pub(in crate::methods) floor: f64,
    /// The level at which the branch meets others; infinite for the root.
    pub(in crate::methods) end: f64,
    /// The branch that this one joins, or [`NONE`]. It is a later one, unless this one is absorbed.
    pub(in crate::methods) parent: u32,
    /// The children, deepest first. There are none, or at least two.
    pub(in crate::methods) children: Vec<u32>,
    /// For each level at which rows joined the branch: its first link, and the number of rows.
    pub(in crate::methods) joins: Vec<(u32, u32)>,
    pub(in crate::methods) size: u32,
    /// Whether the branch was too shallow to count, so that its rows joined its parent.
    pub(in crate::methods) is_absorbed: bool,
}

pub(in crate::methods) struct Condensed {
    /// Children come before their parents.
    pub(in crate::methods) branches: Vec<CondensedBranch>,
    /// The last branch, or [`NONE`] if no component ever holds enough rows.
    pub(in crate::methods) root: u32,
    /// By row: the first branch that holds it, and a link of the level from which it does.
    pub(in crate::methods) row_branches: Vec<u32>,
    row_links: Vec<u32>,
    /// The level of each link.
    levels: Vec<f64>,
    absorbed: Vec<u32>,
}

/// Which components count as branches.
#[derive(Clone, Copy)]
pub(in crate::methods) struct Pruning {
    pub(in crate::methods) least_rows: usize,
    /// A smaller component counts too, once the level has risen by so much since it first held so many rows.
    pub(in crate::methods) far: Option<(usize, f64)>,
    /// A branch that is less deep is absorbed where it meets a deeper one.
    pub(in crate::methods) chance: f64,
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
    /// A link of the level at which the component first held enough rows to be a far one, or [`NONE`].
    since: u32,
}

/// The branches, while the links are being added.
struct CondensedBuilder<'a> {
    branches: Vec<CondensedBranch>,
    absorbed: Vec<u32>,
    /// One node for each basin.
    nodes: Vec<BasinNode>,
    /// By basin: the first branch that holds it, and a link of the level from which it does.
    arrivals: Vec<(u32, u32)>,
    /// The first link of the present level.
    link: u32,
    levels: &'a [f64],
    pruning: Pruning,
}

fn root_of(nodes: &mut [BasinNode], mut basin: u32) -> u32 {
    while nodes[basin as usize].parent != basin {
        nodes[basin as usize].parent = nodes[nodes[basin as usize].parent as usize].parent;
        basin = nodes[basin as usize].parent;
    }
    basin
}

impl Condensed {
    /// `level` rises with the squared height.
    pub(in crate::methods) fn grow(
        links: &[Link],
        level: impl Fn(f64) -> f64 + Sync,
        pruning: Pruning,
        control: &Control,
    ) -> Result<Self> {
        let start = std::time::Instant::now();
        let Basins { count, first_links: mut row_links, steps } = Basins::of(links);
        let nodes = Vec::from_iter((0..count as u32).map(|own| BasinNode {
            parent: own,
            size: 0,
            branch: NONE,
            next: own,
            since: NONE,
        }));
        let levels: Vec<f64> =
            links.par_iter().with_min_len(STRETCH).map(|link| level(link.height_squared)).collect();
        let mut builder = CondensedBuilder {
            branches: Vec::new(),
            absorbed: Vec::new(),
            nodes,
            arrivals: vec![(NONE, NONE); count],
            link: 0,
            levels: &levels,
            pruning,
        };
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

    /// By row: the level from which a branch holds it.
    pub(in crate::methods) fn row_levels(&self) -> impl IndexedParallelIterator<Item = f64> {
        self.row_links
            .par_iter()
            .map(|&link| self.levels.get(link as usize).map_or(0.0, |own| *own))
    }

    /// Where a branch begins: at its floor, or where its children meet.
    pub(in crate::methods) fn first_level(&self, branch: u32) -> f64 {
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
    pub(in crate::methods) fn owners(&self, is_chosen: &[bool]) -> Vec<u32> {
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
    pub(in crate::methods) fn choose(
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

impl CondensedBuilder<'_> {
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
        for basin in steps.iter().flat_map(|step| [Some(step.basin), step.other_basin()]).flatten()
        {
            self.admit_if_far(basin, level);
        }
        let nodes = &mut self.nodes;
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

    /// Makes a branch of a basin's component, if that is too small for one but lies far below the level.
    fn admit_if_far(&mut self, basin: u32, level: f64) {
        let Some((_, rise)) = self.pruning.far else { return };
        let root = root_of(&mut self.nodes, basin) as usize;
        let BasinNode { size, branch, since, .. } = self.nodes[root];
        if let Some(&floor) = self.levels.get(since as usize)
            && branch == NONE
            && level - floor >= rise
        {
            let branch = self.add(floor, Vec::new());
            self.arrive(root, (branch, since));
            self.nodes[root].branch = branch;
            self.branches[branch as usize].size = size;
            self.branches[branch as usize].joins.push((since, size));
        }
    }

    /// Records the first branch of a component's basins, and a link of the level from which it holds them.
    fn arrive(&mut self, root: usize, arrival: (u32, u32)) {
        let next =
            |&basin: &usize| Some(self.nodes[basin].next as usize).filter(|&next| next != root);
        std::iter::successors(Some(root), next).for_each(|basin| self.arrivals[basin] = arrival);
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
            (None, _) if (size as usize) < self.pruning.least_rows => {
                let is_enough = self.pruning.far.is_some_and(|(rows, _)| size as usize >= rows);
                let earlier = members.clone().map(|part| nodes[part].since);
                nodes[top].since = earlier.fold(if is_enough { self.link } else { NONE }, u32::min);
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
        for part in members {
            if self.nodes[part].branch == NONE {
                self.arrive(part, (branch, self.link));
            }
        }
        let nodes = &mut self.nodes;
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
        let standing =
            peaks.partition_point(|peak| level - depth(peak).0 >= self.pruning.chance).max(1);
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
