//! Boruvka's rounds on one device that has room for all rows. Their components and edges stay there.

use std::sync::Mutex;
use std::time::Duration;

use super::Form;
use super::budget::Budget;
use super::buffers::{Chunk, JobBuffers, headers};
use super::pace::{Pace, busy_groups};
use super::program::{Loaded, Recipe};
use crate::control::{Control, lock};
use crate::device::{Argument, Buffer, Event, Fault, Session, Shift};
use crate::neighbors::query::Query;
use crate::neighbors::schedule::{RUN, Task, shuffled};
use crate::neighbors::spanning::{Edge, Joins};
use crate::tiles::ROOT;

/// Tensor cores outrun the memory, unless the blocks at work read the same rows.
const RUN_OF_HALVES: usize = 256;
/// Of a row: its rank, a position, the other end of its edge, a height, a ceiling, a choice and an edge.
const ROW_BYTES: usize = 44;

/// The graph, as `kernels/rounds.cl` takes it.
#[derive(Clone, Copy)]
pub(in crate::neighbors) struct Sketch<'a> {
    /// Its labels are the components.
    pub(crate) search: &'a dyn Query,
    pub(crate) ranks: &'a [u32],
    pub(crate) horizon_squared: f64,
    pub(crate) count: usize,
}

pub(in crate::neighbors) struct Rounds<'a> {
    pub(crate) sketch: Sketch<'a>,
    pub(crate) recipe: &'a Recipe,
    pub(crate) chunk: &'a mut Option<Chunk>,
    pub(crate) control: &'a Control,
    /// With each position's component. It stays empty if the device is too small.
    pub(crate) outcome: &'a mut Option<(Joins, Vec<u32>)>,
    pub(crate) progress: &'a Mutex<f64>,
    pub(crate) planned_bytes: Option<u64>,
    pub(crate) attempt: Option<Attempt>,
}

pub(in crate::neighbors) struct Attempt {
    program: Loaded,
    state: State,
    all_headers: Buffer<u32>,
    edges: Buffer<Edge>,
    job: JobBuffers,
    job_blocks: usize,
    /// Of the blocks in this round: how many have landed, and how many are flying.
    done: usize,
    flying: usize,
    pace: Pace,
    joins: Joins,
    round: i32,
}

/// What every step of a round takes.
struct State {
    tags: Buffer<u32>,
    rows: u32,
    leaves: u32,
    ranks: Buffer<u32>,
    positions: Buffer<u32>,
    others: Buffer<u32>,
    heights: Buffer<u64>,
    ceilings: Buffer<u32>,
    least: Buffer<u32>,
    horizon: u64,
}

impl Attempt {
    fn step(
        &self,
        session: &Session,
        name: &str,
        items: usize,
        own: &[&dyn Argument],
    ) -> Result<Event, Fault> {
        let State {
            tags,
            rows,
            leaves,
            ranks,
            positions,
            others,
            heights,
            ceilings,
            least,
            horizon,
        } = &self.state;
        let shared: [&dyn Argument; 10] =
            [tags, rows, leaves, ranks, positions, others, heights, ceilings, least, horizon];
        let kernel = self.program.program.kernel(name)?;
        let size = self.program.plan.group_size;
        session.compute.launch(&kernel, &[&shared, own].concat(), items.div_ceil(size), size)
    }

    fn open_round(&self, session: &Session, chunk: &Chunk) -> Result<Vec<Event>, Fault> {
        let rows = self.state.rows as usize;
        let doubles = &self.program.doubles;
        let mut events = vec![
            self.step(session, "renumber", rows, &[&u32::from(self.round == 0)])?,
            self.step(session, "reopen", rows, &[&chunk.originals, &chunk.row_numbers, doubles])?,
        ];
        for first in (0..=self.state.leaves.ilog2()).rev().map(|depth| 1_u32 << depth) {
            events.push(self.step(session, "sum_up", first as usize, &[&first])?);
        }
        Ok(events)
    }

    /// Gives whether another round follows.
    fn close_round(&mut self, session: &Session) -> Result<bool, Fault> {
        let count = self.joins.count;
        self.step(session, "choose", self.state.rows as usize, &[])?.wait()?;
        self.step(session, "report", count, &[&(count as u32), &self.edges])?.wait()?;
        let choices = session.download(&self.state.least, count)?;
        let numbers = self.joins.add(&choices, session.download(&self.edges, count)?);
        session.transfer.write(&mut self.state.least, &numbers)?;
        self.done = 0;
        self.pace = Pace::default();
        self.round = self.round + 1;
        Ok((2..count).contains(&self.joins.count))
    }

    fn components(&self, session: &Session) -> Result<Vec<u32>, Fault> {
        let rows = self.state.rows as usize;
        self.step(session, "renumber", rows, &[&0_u32])?.wait()?;
        self.step(session, "list_components", rows, &[&self.state.least])?.wait()?;
        session.download(&self.state.least, rows)
    }
}

impl Rounds<'_> {
    fn start(&mut self, session: &Session) -> Result<Option<Attempt>, Fault> {
        let Sketch { search, ranks, horizon_squared, count } = self.sketch;
        let space = search.space();
        let device = session.device;
        let shape = space.rows.shape;
        let program = self.recipe.load(session, space)?;
        let form = program.plan.form;
        let budget = Budget::new(search, program.plan.form, session);
        let [header_words, ..] = JobBuffers::lengths(search, form, ROOT);
        let bytes = shape.rows * ROW_BYTES + 4 * header_words * shape.blocks();
        if !budget.fits(ROOT) || !budget.has_to_spare(ROOT, 1, bytes as u64) {
            return Ok(None);
        }
        self.planned_bytes = Some(budget.chunk_bytes(ROOT) + bytes as u64);
        let spare = self.chunk.take().filter(|chunk| chunk.can_hold(ROOT, form));
        *self.chunk = Some(Chunk::upload(session, space, &program, ROOT, spare)?);
        let mut tags = device.buffer(search.chunk_words(shape))?;
        session.transfer.write_parts(&mut tags, &search.chunk_state(ROOT).unwrap_or_default())?;
        let run = if form == Form::Halves { RUN_OF_HALVES } else { RUN };
        let blocks = shuffled(&Vec::from_iter(0..shape.blocks() as u32), run);
        let all = Task { node: ROOT, blocks, is_home: true, share: 1.0 };
        let job_blocks = budget.job_blocks(ROOT);
        Ok(Some(Attempt {
            program,
            state: State {
                tags,
                rows: shape.rows as u32,
                leaves: shape.leaves as u32,
                ranks: session.upload(ranks)?,
                positions: device.buffer(shape.rows)?,
                others: device.buffer(shape.rows)?,
                heights: device.buffer(shape.rows)?,
                ceilings: device.buffer(shape.rows)?,
                least: device.buffer(shape.rows)?,
                horizon: horizon_squared.to_bits(),
            },
            all_headers: session.upload(&headers(search, form, &all))?,
            edges: device.buffer(count)?,
            job: JobBuffers::new(device, search, form, ROOT, job_blocks)?,
            job_blocks,
            done: 0,
            flying: 0,
            pace: Pace::default(),
            joins: Joins::new(count),
            round: 0,
        }))
    }
}

impl Shift for Rounds<'_> {
    /// One job at a time: each lowers the ceilings for the next.
    fn launch(&mut self, session: &Session, is_idle: bool) -> Result<Option<Vec<Event>>, Fault> {
        if !is_idle || self.outcome.is_some() {
            return Ok(None);
        }
        if self.attempt.is_none() {
            self.attempt = self.start(session)?;
        }
        let (Some(attempt), Some(chunk)) = (&mut self.attempt, &*self.chunk) else {
            return Ok(None);
        };
        let space = self.sketch.search.space();
        let info = &session.device.info;
        let paced =
            attempt.pace.most_blocks(info, space, ROOT).max(busy_groups(info, &attempt.program));
        let left = space.rows.shape.blocks() - attempt.done;
        attempt.flying =
            self.recipe.tuning.launch.unwrap_or(paced).clamp(1, left.min(attempt.job_blocks));

        let Attempt { program, state, all_headers, job, done, flying, .. } = &*attempt;
        let mut events = if *done == 0 { attempt.open_round(session, chunk)? } else { Vec::new() };
        let items = flying * program.plan.group_size;
        let JobBuffers { headers, seeds, states, .. } = job;
        events.extend([
            attempt.step(session, "sow", items, &[all_headers, &(*done as u32), headers, seeds])?,
            job.launch(session, program, (chunk, &state.tags), space, (*flying, 1), true)?,
            attempt.step(session, "reap", items, &[headers, seeds, states])?,
        ]);
        Ok(Some(events))
    }

    fn land(&mut self, session: &Session, time: Duration) -> Result<(), Fault> {
        let attempt = self.attempt.as_mut().expect("it was launched");
        let blocks = self.sketch.search.space().rows.shape.blocks();
        attempt.done = attempt.done + attempt.flying;
        attempt.pace = Pace::after(attempt.flying, time);
        // Nobody knows how many rounds are to come, but each tends to cost less than the last.
        let left = 0.5_f64.powi(attempt.round) * (1.0 - 0.5 * attempt.done as f64 / blocks as f64);
        *lock(self.progress) = 1.0 - left;
        if attempt.done < blocks {
            return Ok(());
        }
        self.control.work().rounds += 1;
        if !attempt.close_round(session)? {
            let components = attempt.components(session)?;
            let Attempt { program, joins, .. } = self.attempt.take().expect("it was launched");
            self.control.work().add(program.work(session)?);
            *self.outcome = Some((joins, components));
        }
        Ok(())
    }

    fn abandon(&mut self) -> Option<u64> {
        *self.chunk = None;
        self.attempt = None;
        self.planned_bytes
    }
}
