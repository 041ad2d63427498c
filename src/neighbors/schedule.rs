//! The pool of work that devices and threads pull from.
//!
//! It starts as one task: every block of query rows against the root. Whoever cannot hold a task's
//! node splits it, and blocks that cannot reach a half are dropped from that half. So devices of
//! different sizes, and one that has just run out of memory, share one pool.

use std::sync::Mutex;

use super::query::Query;
use crate::control::lock;
use crate::tiles::ROOT;

/// Neighbouring blocks are kept together in runs of this many, for the sake of caches.
pub(super) const RUN: usize = 8;

pub(super) struct Task {
    pub(super) node: usize,
    pub(super) blocks: Vec<u32>,
    /// Whether the blocks lie in the node, or for foreign queries, whether their home leaves do.
    pub(super) is_home: bool,
    /// The task's share of the whole query, for the progress bar.
    pub(super) share: f64,
}

pub(super) struct Pool<'a> {
    pub(super) query: &'a dyn Query,
    tasks: Mutex<Vec<Task>>,
    done: Mutex<f64>,
}

impl<'a> Pool<'a> {
    pub(super) fn new(query: &'a dyn Query, blocks: &[u32]) -> Self {
        let pool = Self { query, tasks: Mutex::default(), done: Mutex::default() };
        let blocks = shuffled(blocks, RUN);
        pool.give_back([Task { node: ROOT, blocks, is_home: true, share: 1.0 }]);
        pool
    }

    pub(super) fn give_back(&self, tasks: impl IntoIterator<Item = Task>) {
        let mut pool = lock(&self.tasks);
        tasks
            .into_iter()
            .filter(|task| !task.blocks.is_empty())
            .for_each(|task| add(&mut pool, task));
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.tasks).is_empty()
    }

    /// Adds to the progress. The share is negative if a device loses its results.
    pub(super) fn advance(&self, share: f64) -> f64 {
        let mut done = lock(&self.done);
        *done += share;
        *done
    }

    pub(super) fn done(&self) -> f64 {
        *lock(&self.done)
    }

    /// Takes at most `size(task)` blocks, on the node `only` if given, else on any that `fits`. A
    /// node of one block must fit.
    pub(super) fn take(
        &self,
        only: Option<usize>,
        fits: impl Fn(usize) -> bool,
        size: impl Fn(&Task) -> usize,
    ) -> Option<Task> {
        let mut tasks = lock(&self.tasks);
        let prunes = self.query.prunes();
        loop {
            // A search takes its own node first, since what it finds there prunes most others.
            let home_first = prunes && tasks.iter().any(|task| task.is_home);
            let is_due = |task: &Task| {
                (task.is_home || !home_first) && only.is_none_or(|node| node == task.node)
            };
            let place = tasks.iter().rposition(is_due)?;
            if !fits(tasks[place].node) {
                // All tasks on the node are split at once, so that each half is loaded once. A
                // search splits those away from home later, when it can prune more.
                let Task { node, is_home, .. } = tasks[place];
                let goes_along =
                    |task: &mut Task| task.node == node && (!prunes || task.is_home == is_home);
                let whole: Vec<_> = tasks.extract_if(.., goes_along).collect();
                for part in whole.into_iter().flat_map(|task| self.split(task)) {
                    add(&mut tasks, part);
                }
                continue;
            }
            let task = &mut tasks[place];
            let count = size(task).clamp(1, task.blocks.len());
            let share = task.share * count as f64 / task.blocks.len() as f64;
            let mut taken =
                Task { blocks: task.blocks.split_off(task.blocks.len() - count), share, ..*task };
            task.share -= share;
            if task.blocks.is_empty() {
                tasks.remove(place);
            }
            if prunes && !taken.is_home {
                taken.blocks.retain(|&block| self.query.reaches(block as usize, taken.node));
            }
            if !taken.blocks.is_empty() {
                return Some(taken);
            }
            self.advance(share);
        }
    }

    fn split(&self, task: Task) -> Vec<Task> {
        let space = self.query.space();
        let shape = space.rows.shape;
        let mut parts = Vec::new();
        for node in [2 * task.node, 2 * task.node + 1] {
            if shape.span(node).is_empty() {
                continue;
            }
            let lies_in = |&block: &u32| {
                task.is_home
                    && (shape.leaves + space.home(block as usize)) / shape.leaves_under(node)
                        == node
            };
            let near =
                task.blocks.iter().filter(|&&block| self.query.reaches(block as usize, node));
            let (home, away) = near.copied().partition(lies_in);
            for (blocks, is_home) in [(home, true), (away, false)] {
                parts.push(Task { node, blocks, is_home, share: 0.0 });
            }
        }
        parts.retain(|part| !part.blocks.is_empty());
        let total: usize = parts.iter().map(|part| part.blocks.len()).sum();
        for part in &mut parts {
            part.share = task.share * part.blocks.len() as f64 / total as f64;
        }
        if parts.is_empty() {
            self.advance(task.share);
        }
        parts
    }
}

/// Shuffles runs of blocks, so that any task is a fair sample and its time predicts the rest.
pub(super) fn shuffled(blocks: &[u32], run: usize) -> Vec<u32> {
    let mut runs: Vec<_> = blocks.chunks(run).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut runs);
    runs.concat()
}

/// Joins the task to one of its kind, since a few large launches beat many small ones.
fn add(tasks: &mut Vec<Task>, task: Task) {
    match tasks.iter_mut().rfind(|other| (other.node, other.is_home) == (task.node, task.is_home)) {
        Some(other) => {
            other.blocks.extend(task.blocks);
            other.share += task.share;
        }
        None => tasks.push(task),
    }
}
