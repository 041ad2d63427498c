//! The condensed tree: the components that hold enough rows, and where they meet.
//!
//! All links of one level merge at once, so the order of the rows cannot matter.

use rayon::prelude::*;

use super::Link;
use crate::control::{Control, Result};
use crate::points::{ExactSum, NONE};

#[derive(Debug)]
pub(super) struct Branch {
    /// The level at which it, or its deepest part, first held enough rows.
    pub(super) floor: f64,
    /// Where it meets others; infinite for the root.
    pub(super) end: f64,
    /// What it becomes a part of, or [`NONE`]. Unless it is absorbed, that is a later branch.
    pub(super) parent: u32,
    /// Deepest first. There are none, or at least two.
    pub(super) children: Vec<u32>,
    /// Each level at which rows joined it, rising, and their number.
    pub(super) joins: Vec<(f64, u32)>,
    pub(super) size: u32,
    /// Whether it was too shallow to count. Its rows then joined its parent as loose ones.
    pub(super) is_absorbed: bool,
}

impl Branch {
    /// The sum over its rows of the density at which they joined, less that at its end.
    pub(super) fn excess_mass(&self, density: impl Fn(f64) -> f64) -> f64 {
        let (mut total, at_end) = (ExactSum::default(), density(self.end));
        self.joins
            .iter()
            .for_each(|&(level, rows)| total.add(f64::from(rows) * (density(level) - at_end)));
        total.rounded()
    }
}

pub(super) struct Condensed {
    /// Children come before their parents.
    pub(super) branches: Vec<Branch>,
    /// [`NONE`] if no component ever holds enough rows.
    pub(super) root: u32,
    /// By row: the first branch that holds it, and the level from which it does.
    pub(super) row_branches: Vec<u32>,
    pub(super) row_levels: Vec<f64>,
    absorbed: Vec<u32>,
}

/// Links whose rows are fetched from memory at once.
const LOOK_AHEAD: usize = 64;

/// A row's way to its component's root, and there what is known of the component. It is one record,
/// not a union-find and some arrays, since the rows come in no order and each costs a cache miss.
#[derive(Clone, Copy)]
struct Part {
    parent: u32,
    size: u32,
    branch: u32,
    /// While it is no branch, the rows of a component form a ring.
    next: u32,
}

fn root_of(parts: &mut [Part], mut row: u32) -> u32 {
    while parts[row as usize].parent != row {
        parts[row as usize].parent = parts[parts[row as usize].parent as usize].parent;
        row = parts[row as usize].parent;
    }
    row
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
        let (rows, start) = (links.len() + 1, std::time::Instant::now());
        let (row_branches, row_levels) = (vec![NONE; rows], vec![0.0; rows]);
        let mut tree = Self {
            branches: Vec::new(),
            root: NONE,
            row_branches,
            row_levels,
            absorbed: Vec::new(),
        };
        let mut parts = Vec::from_iter((0..rows as u32).map(|row| Part {
            parent: row,
            size: 1,
            branch: NONE,
            next: row,
        }));
        let levels: Vec<f64> =
            links.par_iter().with_min_len(1 << 12).map(|link| level(link.height_squared)).collect();
        let (mut meeting, mut done, mut fetched) = (Vec::new(), 0, 0);
        for tied in levels.chunk_by(|a, b| a == b) {
            if done >= fetched {
                control.check()?;
                fetched = links.len().min(done + LOOK_AHEAD);
                let rows = links[done..fetched].iter().flat_map(|link| link.rows);
                let above = |row: u32| parts[parts[row as usize].parent as usize].parent;
                std::hint::black_box(rows.map(above).fold(0, u32::wrapping_add));
            }
            meeting.clear();
            for link in &links[done..done + tied.len()] {
                meeting.extend(link.rows.map(|row| [NONE, root_of(&mut parts, row)]));
            }
            done += tied.len();
            for ends in meeting.as_chunks::<2>().0 {
                let [a, b] = ends.map(|end| root_of(&mut parts, end[1]) as usize);
                let (small, large) = if parts[a].size < parts[b].size { (a, b) } else { (b, a) };
                parts[small].parent = large as u32;
            }
            meeting.iter_mut().for_each(|[top, part]| *top = root_of(&mut parts, *part));
            meeting.sort_unstable();
            meeting.dedup();
            for group in meeting.chunk_by(|a, b| a[0] == b[0]) {
                tree.merge(group, &mut parts, tied[0], least_rows, chance);
            }
        }
        let root = root_of(&mut parts, 0);
        tree.root = parts[root as usize].branch;
        log::debug!("condensing: {:.4} s", start.elapsed().as_secs_f64());
        Ok(tree)
    }

    /// Each of `group` is the new root and an old one.
    fn merge(
        &mut self,
        group: &[[u32; 2]],
        parts: &mut [Part],
        level: f64,
        least_rows: usize,
        chance: f64,
    ) {
        let (top, members) = (group[0][0] as usize, group.iter().map(|pair| pair[1] as usize));
        let size: u32 = members.clone().map(|part| parts[part].size).sum();
        let mut peaks =
            members.clone().map(|part| parts[part].branch).filter(|&branch| branch != NONE);
        let branch = match (peaks.next(), peaks.next()) {
            (None, _) if (size as usize) < least_rows => {
                for part in members.filter(|&part| part != top) {
                    (parts[top].next, parts[part].next) = (parts[part].next, parts[top].next);
                }
                return parts[top].size = size;
            }
            (None, _) => self.add(level, Vec::new()),
            (Some(only), None) => only,
            (Some(first), Some(second)) => {
                self.meet([first, second].into_iter().chain(peaks).collect(), level, chance)
            }
        };
        for start in members.filter(|&part| parts[part].branch == NONE) {
            let mut row = start;
            for _ in 0..parts[start].size {
                (self.row_branches[row], self.row_levels[row]) = (branch, level);
                row = parts[row].next as usize;
            }
        }
        let own = &mut self.branches[branch as usize];
        own.joins.push((level, size - own.size));
        (own.size, parts[top].size, parts[top].branch) = (size, size, branch);
    }

    fn add(&mut self, floor: f64, children: Vec<u32>) -> u32 {
        let (end, joins) = (f64::INFINITY, Vec::new());
        self.branches.push(Branch {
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

    /// Gives the branch that goes on.
    fn meet(&mut self, mut peaks: Vec<u32>, level: f64, chance: f64) -> u32 {
        let depth = |peak: &u32| {
            let Branch { floor, size, joins, .. } = &self.branches[*peak as usize];
            (floor, std::cmp::Reverse(size), joins)
        };
        peaks.sort_by(|a, b| depth(a).partial_cmp(&depth(b)).expect("levels are numbers"));
        let standing = peaks.partition_point(|peak| level - depth(peak).0 >= chance).max(1);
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

    /// By row: the topmost chosen branch that holds it, or [`NONE`].
    pub(super) fn owners(&self, is_chosen: &[bool]) -> Vec<u32> {
        let mut owners = vec![NONE; self.branches.len()];
        let kept = (0..owners.len()).rev().filter(|&branch| !self.branches[branch].is_absorbed);
        for branch in kept.chain(self.absorbed.iter().rev().map(|&branch| branch as usize)) {
            let Branch { parent, is_absorbed, .. } = self.branches[branch];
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
            self.branches.par_iter().map(|branch| branch.excess_mass(&density)).collect();
        let mark = |(place, branch): (usize, &Branch)| {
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
