//! Boruvka's rounds on one device that has room for all rows. Their components and edges stay there.

use std::sync::Mutex;
use std::time::Duration;

use super::Precision;
use super::budget::Budget;
use super::buffers::{DeviceChunk, TaskBuffers, headers};
use super::pace::{Pace, busy_groups};
use super::program::{LoadedProgram, ProgramSpec};
use crate::control::{Control, lock};
use crate::device::{DeviceBuffer, DeviceJob, DeviceResult, Event, KernelArg, Session};
use crate::neighbors::query::Query;
use crate::neighbors::schedule::{RUN, Task, shuffled};
use crate::neighbors::spanning::{Edge, Joins};
use crate::tiles::ROOT;

/// Adjacent blocks run together, since tensor cores outrun the memory unless blocks share rows.
const FP16_RUN: usize = 256;
/// Bytes per row: a rank, a position, an edge's other end, a height, a ceiling, a choice, an edge.
const ROW_BYTES: usize = 44;

/// The graph, as `kernels/rounds.cl` takes it.
#[derive(Clone, Copy)]
pub(in crate::neighbors) struct GraphSpec<'a> {
    /// The search for edges. Its labels are the components.
    pub(crate) search: &'a dyn Query,
    pub(crate) ranks: &'a [u32],
    pub(crate) horizon_squared: f64,
    pub(crate) count: usize,
}

pub(in crate::neighbors) struct BoruvkaJob<'a> {
    pub(crate) graph: GraphSpec<'a>,
    pub(crate) spec: &'a ProgramSpec,
    pub(crate) chunk: &'a mut Option<DeviceChunk>,
    pub(crate) control: &'a Control,
    /// The edges and each position's component. `None` if the device is too small.
    pub(crate) outcome: &'a mut Option<(Joins, Vec<u32>)>,
    pub(crate) progress: &'a Mutex<f64>,
    pub(crate) planned_bytes: Option<u64>,
    pub(crate) attempt: Option<BoruvkaAttempt>,
}

pub(in crate::neighbors) struct BoruvkaAttempt {
    program: LoadedProgram,
    state: RoundArguments,
    all_headers: DeviceBuffer<u32>,
    edges: DeviceBuffer<Edge>,
    buffers: TaskBuffers,
    task_blocks: usize,
    /// The blocks of this round that are finished; `in_flight` counts those that are running.
    done: usize,
    in_flight: usize,
    pace: Pace,
    joins: Joins,
    round: i32,
}

/// The arguments that every kernel of a round takes.
struct RoundArguments {
    tags: DeviceBuffer<u32>,
    rows: u32,
    leaves: u32,
    ranks: DeviceBuffer<u32>,
    positions: DeviceBuffer<u32>,
    others: DeviceBuffer<u32>,
    heights: DeviceBuffer<u64>,
    ceilings: DeviceBuffer<u32>,
    least: DeviceBuffer<u32>,
    horizon: u64,
}

impl BoruvkaAttempt {
    fn step(
        &self,
        session: &Session,
        name: &str,
        items: usize,
        own: &[&dyn KernelArg],
    ) -> DeviceResult<Event> {
        let RoundArguments {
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
        let shared: [&dyn KernelArg; 10] =
            [tags, rows, leaves, ranks, positions, others, heights, ceilings, least, horizon];
        let kernel = self.program.program.kernel(name)?;
        let size = self.program.plan.group_size;
        session.compute.launch(&kernel, &[&shared, own].concat(), items.div_ceil(size), size)
    }

    fn open_round(&self, session: &Session, chunk: &DeviceChunk) -> DeviceResult<Vec<Event>> {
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

    /// Returns whether another round follows.
    fn close_round(&mut self, session: &Session) -> DeviceResult<bool> {
        let count = self.joins.count;
        self.step(session, "choose", self.state.rows as usize, &[])?.wait()?;
        self.step(session, "report", count, &[&(count as u32), &self.edges])?.wait()?;
        let choices = session.download(&self.state.least, count)?;
        let numbers = self.joins.add(&choices, session.download(&self.edges, count)?);
        session.transfer.write(&mut self.state.least, &numbers)?;
        self.done = 0;
        self.pace = Pace::default();
        self.round += 1;
        Ok((2..count).contains(&self.joins.count))
    }

    fn components(&self, session: &Session) -> DeviceResult<Vec<u32>> {
        let rows = self.state.rows as usize;
        self.step(session, "renumber", rows, &[&0_u32])?.wait()?;
        self.step(session, "list_components", rows, &[&self.state.least])?.wait()?;
        session.download(&self.state.least, rows)
    }
}

impl BoruvkaJob<'_> {
    fn start(&mut self, session: &Session) -> DeviceResult<Option<BoruvkaAttempt>> {
        let GraphSpec { search, ranks, horizon_squared, count } = self.graph;
        let space = search.space();
        let device = session.device;
        let shape = space.rows.shape;
        let program = self.spec.load(session, space)?;
        let precision = program.plan.precision;
        let budget = Budget::new(search, program.plan.precision, session);
        let [header_words, ..] = TaskBuffers::lengths(search, precision, ROOT);
        let bytes = shape.rows * ROW_BYTES + 4 * header_words * shape.blocks();
        if !budget.fits(ROOT) || !budget.has_to_spare(ROOT, 1, bytes as u64) {
            return Ok(None);
        }
        self.planned_bytes = Some(budget.chunk_bytes(ROOT) + bytes as u64);
        let spare = self.chunk.take().filter(|chunk| chunk.can_hold(ROOT, precision));
        *self.chunk = Some(DeviceChunk::upload(session, space, &program, ROOT, spare)?);
        let mut tags = device.buffer(search.chunk_words(shape))?;
        session.transfer.write_parts(&mut tags, &search.chunk_state(ROOT).unwrap_or_default())?;
        let run = if precision == Precision::Fp16 { FP16_RUN } else { RUN };
        let blocks = shuffled(&Vec::from_iter(0..shape.blocks() as u32), run);
        let all = Task { node: ROOT, blocks, is_home: true, share: 1.0 };
        let task_blocks = budget.task_blocks(ROOT);
        Ok(Some(BoruvkaAttempt {
            program,
            state: RoundArguments {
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
            all_headers: session.upload(&headers(search, precision, &all))?,
            edges: device.buffer(count)?,
            buffers: TaskBuffers::new(device, search, precision, ROOT, task_blocks)?,
            task_blocks,
            done: 0,
            in_flight: 0,
            pace: Pace::default(),
            joins: Joins::new(count),
            round: 0,
        }))
    }
}

impl DeviceJob for BoruvkaJob<'_> {
    /// Only one task runs at a time, since each lowers the ceilings for the next.
    fn launch(&mut self, session: &Session, is_idle: bool) -> DeviceResult<Option<Vec<Event>>> {
        if !is_idle || self.outcome.is_some() {
            return Ok(None);
        }
        if self.attempt.is_none() {
            self.attempt = self.start(session)?;
        }
        let (Some(attempt), Some(chunk)) = (&mut self.attempt, &*self.chunk) else {
            return Ok(None);
        };
        let space = self.graph.search.space();
        let info = &session.device.info;
        let paced =
            attempt.pace.most_blocks(info, space, ROOT).max(busy_groups(info, &attempt.program));
        let left = space.rows.shape.blocks() - attempt.done;
        attempt.in_flight =
            self.spec.tuning.launch.unwrap_or(paced).clamp(1, left.min(attempt.task_blocks));

        let BoruvkaAttempt { program, state, all_headers, buffers, done, in_flight, .. } =
            &*attempt;
        let mut events = if *done == 0 { attempt.open_round(session, chunk)? } else { Vec::new() };
        let items = in_flight * program.plan.group_size;
        let TaskBuffers { headers, seeds, states, .. } = buffers;
        let first = *done as u32;
        events.extend([
            attempt.step(session, "write_seeds", items, &[all_headers, &first, headers, seeds])?,
            buffers.launch(session, program, (chunk, &state.tags), space, (*in_flight, 1), true)?,
            attempt.step(session, "read_results", items, &[headers, seeds, states])?,
        ]);
        Ok(Some(events))
    }

    fn collect(&mut self, session: &Session, time: Duration) -> DeviceResult<()> {
        let attempt = self.attempt.as_mut().expect("it was launched");
        let blocks = self.graph.search.space().rows.shape.blocks();
        attempt.done += attempt.in_flight;
        attempt.pace = Pace::after(attempt.in_flight, time);
        // The number of rounds is unknown, but each tends to cost less than the last.
        let left = 0.5_f64.powi(attempt.round) * (1.0 - 0.5 * attempt.done as f64 / blocks as f64);
        *lock(self.progress) = 1.0 - left;
        if attempt.done < blocks {
            return Ok(());
        }
        self.control.work().rounds += 1;
        if !attempt.close_round(session)? {
            let components = attempt.components(session)?;
            let BoruvkaAttempt { program, joins, .. } =
                self.attempt.take().expect("it was launched");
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
