//! One device's share of a query: chunk after chunk, and on each the tasks that reach it.
//!
//! Sums are merged only once all of a chunk's results are back. Until then their tasks are held,
//! and after a fault they return to the pool, so nothing is lost and nothing is counted twice.

use std::collections::VecDeque;
use std::time::Duration;

use log::debug;
use rayon::prelude::*;

use super::budget::Budget;
use super::buffers::{DeviceChunk, TaskBuffers, capacity, is_resident};
use super::pace::{Pace, busy_groups};
use super::program::{LoadedProgram, ProgramSpec};
use crate::control::{Control, for_each_record};
use crate::device::{DeviceBuffer, DeviceJob, DeviceResult, Event, KernelArg, Session};
use crate::neighbors::query::Query;
use crate::neighbors::schedule::{Pool, Task};
use crate::tiles::ROOT;

/// With this many work-items per compute unit, a launch has only a short idle tail.
const AMPLE_ITEMS: usize = 1 << 15;
const MOST_PARTS: usize = 64;

pub(in crate::neighbors) struct QueryJob<'a> {
    pub(crate) pool: &'a Pool<'a>,
    pub(crate) spec: &'a ProgramSpec,
    /// The number of devices that share the pool.
    pub(crate) devices: usize,
    pub(crate) chunk: &'a mut Option<DeviceChunk>,
    pub(crate) control: &'a Control,
    pub(crate) attempt: QueryAttempt,
}

/// The state that is dropped after a fault.
#[derive(Default)]
pub(crate) struct QueryAttempt {
    program: Option<LoadedProgram>,
    /// The node that is being worked on, and the bytes that it takes.
    open: Option<(usize, u64)>,
    chunk_state: Option<DeviceBuffer<u32>>,
    in_flight: VecDeque<Task>,
    /// The buffers of the tasks in flight, followed by the spare ones.
    buffers: VecDeque<TaskBuffers>,
    /// Finished tasks of a count, with their blocks' states, until the chunk is done.
    held: Vec<(Task, Vec<u32>)>,
    pace: Pace,
}

impl DeviceJob for QueryJob<'_> {
    fn launch(&mut self, session: &Session, is_idle: bool) -> DeviceResult<Option<Vec<Event>>> {
        if self.attempt.program.is_none() {
            self.attempt.program = Some(self.spec.load(session, self.pool.query.space())?);
        }
        let budget = Budget::new(self.pool.query, self.program().plan.precision, session);
        let open = self.attempt.open.map(|(node, _)| node);
        if open.is_none() || self.take(session, &budget, open).is_none() {
            if !is_idle {
                return Ok(None);
            }
            self.close_chunk(session, &budget)?;
            let Some(node) = self.take(session, &budget, None) else {
                self.control
                    .work()
                    .add(self.attempt.program.take().expect("loaded").work(session)?);
                return Ok(None);
            };
            self.attempt.open = Some((node, budget.chunk_bytes(node)));
            self.open_chunk(session, node)?;
        }
        self.start_newest(session, &budget).map(|event| Some(vec![event]))
    }

    fn collect(&mut self, session: &Session, time: Duration) -> DeviceResult<()> {
        let query = self.pool.query;
        let QueryAttempt { in_flight, buffers, held, pace, .. } = &mut self.attempt;
        let Task { blocks, node, .. } = &in_flight[0];
        let words = query.block_words(*node, is_resident(query.space(), &in_flight[0]));
        // A search of all rows gives final answers, so it does no harm to merge some twice after a fault.
        let states = if query.prunes() && *node == ROOT {
            let merge =
                |at: usize, state: &[u32]| query.merge_block(blocks[at] as usize, ROOT, state);
            session.download_each(&buffers[0].states, [blocks.len(), words], merge)?;
            None
        } else {
            Some(session.download(&buffers[0].states, blocks.len() * words)?)
        };
        *pace = Pace::after(blocks.len(), time);
        let task = in_flight.pop_front().expect("it was launched");
        buffers.rotate_left(1);
        self.pool.advance(task.share);
        match states {
            Some(states) if query.prunes() => merge_blocks(query, &task, &states),
            Some(states) => held.push((task, states)),
            None => {}
        }
        Ok(())
    }

    fn abandon(&mut self) -> Option<u64> {
        *self.chunk = None;
        let QueryAttempt { open, in_flight, held, .. } = std::mem::take(&mut self.attempt);
        self.pool.advance(-held.iter().map(|(task, _)| task.share).sum::<f64>());
        self.pool.give_back(held.into_iter().map(|(task, _)| task).chain(in_flight));
        open.map(|(_, bytes)| bytes)
    }
}

impl QueryJob<'_> {
    fn program(&self) -> &LoadedProgram {
        self.attempt.program.as_ref().expect("loaded")
    }

    /// Moves a task from the pool to those in flight, and returns its node.
    fn take(&mut self, session: &Session, budget: &Budget, only: Option<usize>) -> Option<usize> {
        let size = |task: &Task| self.task_size(session, task).min(budget.task_blocks(task.node));
        let mut task = self.pool.take(only, |node| budget.fits(node), size)?;
        // Costly blocks go first, so that cheap ones fill the launch's tail. In a search, large
        // boxes cost most. In a mirrored count early blocks do, and adjacent ones share rows.
        let queries = self.pool.query.space().queries();
        let smallness = |&block: &u32| {
            let widths = queries.block_extents(block as usize).iter().map(|extent| extent[1]);
            !widths.sum::<f32>().to_bits() >> 21
        };
        match self.pool.query.prunes() {
            true => task.blocks.par_sort_by_cached_key(smallness),
            false => task.blocks.sort_unstable(),
        }
        Some(self.attempt.in_flight.push_back_mut(task).node)
    }

    fn most_parts(&self, node: usize) -> usize {
        let subtrees = self.pool.query.space().rows.shape.span(node).len()
            / (32 * self.program().plan.precision.stride());
        if self.pool.query.prunes() { 1 } else { subtrees.clamp(1, MOST_PARTS) }
    }

    fn task_size(&self, session: &Session, task: &Task) -> usize {
        let info = &session.device.info;
        let mut blocks = self.attempt.pace.most_blocks(info, self.pool.query.space(), task.node);
        if self.devices > 1 {
            blocks = blocks.min(task.blocks.len() / (2 * self.devices));
        }
        let busy = busy_groups(info, self.program()).div_ceil(self.most_parts(task.node));
        self.spec.tuning.launch.unwrap_or(blocks.max(busy))
    }

    fn open_chunk(&mut self, session: &Session, node: usize) -> DeviceResult<()> {
        let query = self.pool.query;
        let attempt = &mut self.attempt;
        // Buffers of another size must be freed before the new ones are allocated.
        let program = attempt.program.as_ref().expect("loaded");
        let spare = self.chunk.take().filter(|chunk| chunk.can_hold(node, program.plan.precision));
        if spare.is_none() {
            attempt.chunk_state = None;
            attempt.buffers.clear();
        }
        *self.chunk = Some(DeviceChunk::upload(session, query.space(), program, node, spare)?);
        let words = query.chunk_words(capacity(query.space(), node));
        let state = attempt.chunk_state.take().map_or_else(|| session.device.buffer(words), Ok)?;
        let state = attempt.chunk_state.insert(state);
        debug!(
            "{}: chunk of sorted rows {:?}",
            session.device.info,
            query.space().rows.shape.span(node)
        );
        match query.chunk_state(node) {
            Some(parts) => session.transfer.write_parts(state, &parts),
            None => session.transfer.clear(state, words),
        }
    }

    fn close_chunk(&mut self, session: &Session, budget: &Budget) -> DeviceResult<()> {
        let QueryAttempt { open, chunk_state, held, program, .. } = &mut self.attempt;
        let query = self.pool.query;
        if let (Some(credits), Some((node, _)), Some(state), Some(chunk), Some(loaded)) =
            (query.credits(), *open, chunk_state, &self.chunk, program)
        {
            let shape = query.space().rows.shape.subtree(node);
            let by_row = credits.row_words() * shape.rows;
            if node == ROOT && budget.has_to_spare(node, 2, 4 * by_row as u64) {
                let kernel = loaded.program.kernel("to_rows")?;
                let sums = session.device.buffer(by_row)?;
                let [rows, leaves] = [shape.rows, shape.leaves].map(|number| number as u32);
                let arguments: [&dyn KernelArg; 5] =
                    [state, &chunk.row_numbers, &rows, &leaves, &sums];
                let items = loaded.plan.group_size;
                let queue = &session.transfer;
                queue.launch(&kernel, &arguments, shape.rows.div_ceil(items), items)?.wait()?;
                credits.merge_rows(session.download(&sums, by_row)?);
            } else {
                credits.merge_chunk(node, &session.download(state, query.chunk_words(shape))?);
            }
        }
        held.drain(..).for_each(|(task, states)| merge_blocks(query, &task, &states));
        *open = None;
        Ok(())
    }

    fn start_newest(&mut self, session: &Session, budget: &Budget) -> DeviceResult<Event> {
        let query = self.pool.query;
        let place = self.attempt.in_flight.len() - 1;
        let node = self.attempt.in_flight[place].node;
        let info = &session.device.info;
        let most_parts = self.most_parts(node);
        let QueryAttempt {
            program: Some(program),
            chunk_state: Some(state),
            in_flight,
            buffers,
            ..
        } = &mut self.attempt
        else {
            unreachable!("a chunk is open")
        };
        if buffers.len() == place {
            let blocks = budget.task_blocks(node);
            buffers.push_back(TaskBuffers::new(
                session.device,
                query,
                program.plan.precision,
                node,
                blocks,
            )?);
        }
        let task = &in_flight[place];
        let buffers = &mut buffers[place];
        let chunk = self.chunk.as_ref().expect("open");
        buffers.fill(session, program, query, task)?;

        let blocks = task.blocks.len();
        let is_resident = is_resident(query.space(), task);
        let ample = (info.compute_units * AMPLE_ITEMS).div_ceil(blocks * program.plan.group_size);
        let parts = self.spec.tuning.parts.unwrap_or(ample).min(most_parts);
        buffers.launch(
            session,
            program,
            (chunk, state),
            query.space(),
            (blocks, parts),
            is_resident,
        )
    }
}

fn merge_blocks(query: &dyn Query, task: &Task, states: &[u32]) {
    if !states.is_empty() {
        let merge = |at: usize, state: &[u32]| {
            query.merge_block(task.blocks[at] as usize, task.node, state)
        };
        for_each_record(states, states.len() / task.blocks.len(), merge);
    }
}
