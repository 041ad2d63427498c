//! The way in: rows that are sorted once, for any number of queries.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use log::debug;

use super::digest::ensure_same_rows;
use super::dispatch::{Dispatcher, Run};
use super::opencl::Recipe;
use super::query::Question;
use super::schedule::Pool;
use super::space::Space;
use crate::control::{Control, Result, lock, memory, require};
use crate::device::Engine;
use crate::points::Points;
use crate::tiles::MOST_BOXED;

/// A count is held in sorted order, and then in input order.
pub(super) const COUNT_BYTES: usize = 8;

/// Rows that are ready for any number of queries, and stay on the devices between them.
///
/// Threads may share it. Answers come per query row, in input order; the query rows are the rows
/// themselves, unless the index comes from [`Self::around`].
pub struct Index<'a> {
    pub(super) engine: Engine,
    pub(super) space: Space<'a>,
    /// Host memory that the rows and their tiles take.
    pub(super) bytes: usize,
    /// A query takes one out, so that those of other threads need not wait for it.
    idle: Arc<Mutex<Vec<Dispatcher>>>,
}

impl<'a> Index<'a> {
    /// Sorts the rows.
    ///
    /// Fails if there are none, or they and their sorted copy cannot fit in memory.
    pub fn new(points: &'a Points<'a>, engine: &Engine, control: &Control) -> Result<Self> {
        let space = sort(points, 0, engine, control, || Space::new(points, engine.tuning.simd))?;
        Ok(Self { engine: engine.clone(), space, bytes: bytes_for(points), idle: Arc::default() })
    }

    /// The same rows, to be asked about from other rows. The periods are those of this index.
    ///
    /// Fails as [`Self::new`], and if the two differ in their number of columns.
    pub fn around<'b>(&'b self, queries: &'b Points<'b>, control: &Control) -> Result<Index<'b>> {
        let (theirs, ours) = (queries.columns(), self.points().columns());
        require!(
            theirs == ours,
            "the query rows have {theirs} columns, but the others have {ours}"
        );
        let space =
            sort(queries, self.bytes, &self.engine, control, || self.space.around(queries))?;
        let shares_rows = Arc::ptr_eq(&space.rows, &self.space.rows);
        let idle = if shares_rows { self.idle.clone() } else { Arc::default() };
        let bytes = self.bytes + bytes_for(queries);
        Ok(Index { engine: self.engine.clone(), space, bytes, idle })
    }

    pub(crate) fn points(&self) -> &Points<'_> {
        self.space.rows.points
    }

    pub(crate) fn ensure_self_query(&self) -> Result<()> {
        require!(self.space.is_self_query(), "only an index of the rows alone can be clustered");
        Ok(())
    }

    /// Answers a question for the blocks that it `takes`.
    pub(super) fn run(
        &self,
        step: &str,
        question: Question,
        takes: impl Fn(usize) -> bool,
        control: &Control,
    ) -> Result<()> {
        let (start, blocks) = (Instant::now(), 0..self.space.queries().shape.blocks() as u32);
        let blocks: Vec<u32> = blocks.filter(|&block| takes(block as usize)).collect();
        let (pool, engine) = (&Pool::new(question, &blocks), &self.engine);
        let recipe = Recipe::new(pool.query, engine.tuning);
        let mut dispatcher = lock(&self.idle).pop().unwrap_or_default();
        let outcome = dispatcher.run(&Run { step, pool, engine, control, recipe });
        lock(&self.idle).push(dispatcher);
        outcome?;
        control.progress(step, 1.0);
        debug!("{step}: {:.4} s", start.elapsed().as_secs_f64());
        Ok(())
    }

    /// Adds up the ranks' answers.
    pub(super) fn merge(&self, words: &mut [u32]) {
        if let Some(team) = self.engine.team {
            let start = Instant::now();
            team.sum(words);
            debug!("merging the ranks: {:.4} s", start.elapsed().as_secs_f64());
        }
    }
}

fn bytes_for(points: &Points) -> usize {
    let columns = points.columns();
    points.rows() * (points.row_bytes() + 4 * columns + 5 * columns.min(MOST_BOXED) + 8)
}

/// Runs `build`, which sorts `points`, if there is room for that beside `held` bytes.
fn sort<'a>(
    points: &Points,
    held: usize,
    engine: &Engine,
    control: &Control,
    build: impl FnOnce() -> Space<'a>,
) -> Result<Space<'a>> {
    let (rows, start) = (points.rows(), Instant::now());
    require!(rows > 0, "there are no rows");
    let bytes = held + bytes_for(points) + COUNT_BYTES * rows;
    memory::ensure_fits(bytes as u64, &format!("working on {rows} rows"))?;
    control.progress("sorting", 0.0);
    control.check()?;
    let space = build();
    control.progress("sorting", 1.0);
    debug!("sorting: {:.4} s", start.elapsed().as_secs_f64());
    engine.team.map_or(Ok(()), |team| ensure_same_rows(team, &space))?;
    Ok(space)
}
