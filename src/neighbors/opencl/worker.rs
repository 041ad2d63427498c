//! Feeds one device: while a job runs, the one before is read back and the next is sent.
//!
//! Sums count only once all of a chunk's results are back. Until then the worker keeps its jobs, and
//! after a fault they return to the pool, so nothing is lost and nothing is counted twice.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::BinaryBytes;
use log::{debug, warn};
use rayon::prelude::*;

use super::budget::Budget;
use super::buffers::{Chunk, JobBuffers, Link, capacity, is_resident};
use super::program::Recipe;
use crate::device::{Argument, Buffer, Device, Event, Fault, Kernel, Queue};
use crate::neighbors::query::Query;
use crate::neighbors::schedule::{Pool, Task};
use crate::tiles::{BLOCK, ROOT};

/// Short enough for a desktop driver's watchdog and for a live progress bar.
const LAUNCH_SECONDS: f64 = 0.1;
/// Multiply-adds that any compute unit does well within a second. Sizes the first launch.
const SAFE_WORK_PER_UNIT: f64 = 1e10;
/// Work-groups per compute unit that keep it busy, and that leave a launch only a short tail.
const BUSY_GROUPS: usize = 32;
const AMPLE_GROUPS: usize = 256;
const MOST_PARTS: usize = 64;
/// Drivers also report other faults as a lack of memory.
const MOST_RETRIES: u32 = 12;

/// What is known of a device from one query to the next.
pub(in crate::neighbors) struct Station {
    allowed: u64,
    /// Less than allowed once memory has run out.
    budget: u64,
    chunk: Option<Chunk>,
    pub(in crate::neighbors) is_lost: bool,
}

impl Station {
    pub(in crate::neighbors) fn new(allowed: u64) -> Self {
        Self { allowed, budget: allowed, chunk: None, is_lost: false }
    }
}

/// Works until the pool is empty or the device is lost.
pub(in crate::neighbors) fn work<Q: Query>(
    device: &Device,
    station: &mut Station,
    pool: &Pool<Q>,
    recipe: &Recipe,
    devices: usize,
) -> Result<()> {
    let info = &device.info;
    let least = Budget::new(pool.query, 0, 0).least();
    ensure!(
        station.allowed >= least,
        "{info} may use {}, but rows this long need {}\n  Pass --device-memory {}K or more, or --device cpu",
        BinaryBytes(station.allowed),
        BinaryBytes(least),
        least.div_ceil(1024),
    );
    let mut ledger = Ledger::default();
    for retries in 0.. {
        let budget = Budget::new(pool.query, station.budget.max(least), info.largest_buffer);
        let mut attempt = || {
            let queues = [device.queue()?, device.queue()?];
            Worker::new(device, &queues, pool, recipe, &budget, devices, &mut ledger)?
                .run(&mut station.chunk)
        };
        let Err(fault) = attempt() else { break };
        station.chunk = None;
        let in_use = ledger.jobs.first().map_or(station.budget, |job| budget.chunk_bytes(job.node));
        pool.advance(-std::mem::take(&mut ledger.unconfirmed_share));
        pool.give_back(ledger.jobs.drain(..));
        if matches!(fault, Fault::OutOfMemory(_)) && retries < MOST_RETRIES {
            // The next chunk that fits is half the size of this one.
            station.budget = in_use.min(station.budget);
            debug!("{info}: {fault}; trying again within {}", BinaryBytes(station.budget));
        } else {
            warn!("{info} failed, and its work goes elsewhere: {fault}");
            station.is_lost = true;
            break;
        }
    }
    let Ledger { share, launches, chunks, kernel_time, .. } = ledger;
    debug!(
        "{info}: {:.1}% of the work, {chunks} chunks, {launches} launches, kernels {:.4} s",
        100.0 * share,
        kernel_time.as_secs_f64()
    );
    Ok(())
}

#[derive(Default)]
struct Ledger {
    /// Taken for the present chunk, and their share that the progress shows already.
    jobs: Vec<Task>,
    unconfirmed_share: f64,
    share: f64,
    chunks: usize,
    launches: usize,
    kernel_time: Duration,
}

struct Flight {
    /// Its place in the ledger.
    job: usize,
    buffers: JobBuffers,
    event: Event,
}

struct Worker<'a, Q> {
    link: Link<'a>,
    compute: &'a Queue,
    pool: &'a Pool<'a, Q>,
    recipe: &'a Recipe,
    budget: &'a Budget<'a, Q>,
    devices: usize,
    ledger: &'a mut Ledger,
    kernel: Kernel,
    floats: Buffer<f32>,
    doubles: Buffer<f64>,
    spares: Vec<JobBuffers>,
    /// Blocks that take about [`LAUNCH_SECONDS`], once a launch has been timed.
    pace: Option<f64>,
}

impl<'a, Q: Query> Worker<'a, Q> {
    fn new(
        device: &'a Device,
        [transfer, compute]: &'a [Queue; 2],
        pool: &'a Pool<'a, Q>,
        recipe: &'a Recipe,
        budget: &'a Budget<'a, Q>,
        devices: usize,
        ledger: &'a mut Ledger,
    ) -> Result<Self, Fault> {
        let link = Link { device, queue: transfer };
        let (frame, radii_squared) = (&pool.query.space().frame, &recipe.kernel.radii_squared);
        let radii: Vec<_> =
            radii_squared.iter().map(|&squared| frame.margins.radius(squared)).collect();
        let kernel = recipe.build(device)?.kernel(recipe.kernel.name)?;
        let floats = link.upload(&[&[frame.margins.floor][..], &frame.periods, &radii].concat())?;
        let doubles = link
            .upload(&[&[frame.margins.scale][..], &frame.exact_periods, radii_squared].concat())?;
        Ok(Self {
            link,
            compute,
            pool,
            recipe,
            budget,
            devices,
            ledger,
            kernel,
            floats,
            doubles,
            spares: Vec::new(),
            pace: None,
        })
    }

    fn run(mut self, loaded: &mut Option<Chunk>) -> Result<(), Fault> {
        let mut state = None;
        while let Some(node) = self.take(None) {
            // Buffers of another size must go before the new ones come.
            let spare = loaded.take().filter(|chunk| chunk.node.ilog2() == node.ilog2());
            if spare.is_none() {
                (state, self.spares) = (None, Vec::new());
            }
            let query = self.pool.query;
            let chunk = loaded.insert(Chunk::upload(self.link, query.space(), node, spare)?);
            let words = query.chunk_words(capacity(query.space(), node));
            let buffer = state.take().map_or_else(|| self.link.device.buffer(words), Ok)?;
            self.run_chunk(chunk, state.insert(buffer))?;
        }
        Ok(())
    }

    /// Moves a job from the pool to the ledger, and gives its node.
    fn take(&mut self, only: Option<usize>) -> Option<usize> {
        let mut job =
            self.pool.take(only, |node| self.budget.fits(node), |task| self.job_size(task))?;
        // Small boxes are dense and so dear. They go first, so that cheap blocks fill the launch's tail.
        let queries = self.pool.query.space().queries();
        let girth = |&block: &u32| {
            queries.block_sides(block as usize).iter().map(|side| side[1]).sum::<f32>().to_bits()
        };
        job.blocks.par_sort_by_cached_key(
            |block| if Q::IS_MINIMUM { !girth(block) } else { girth(block) } >> 21,
        );
        let node = job.node;
        self.ledger.jobs.push(job);
        Some(node)
    }

    fn most_parts(&self, node: usize) -> usize {
        let subtrees = self.pool.query.space().rows.shape.span(node).len() / 1024;
        if Q::IS_MINIMUM { 1 } else { subtrees.clamp(1, MOST_PARTS) }
    }

    fn job_size(&self, task: &Task) -> usize {
        let (space, units) = (self.pool.query.space(), self.link.device.info.compute_units);
        let worst_block =
            BLOCK * space.rows.shape.span(task.node).len() * (space.frame.columns() + 3);
        let mut blocks =
            self.pace.unwrap_or(SAFE_WORK_PER_UNIT * units as f64 / worst_block as f64) as usize;
        if self.devices > 1 {
            blocks = blocks.min(task.blocks.len() / (2 * self.devices));
        }
        let blocks = blocks.max((units * BUSY_GROUPS).div_ceil(self.most_parts(task.node)));
        self.recipe.knobs.launch.unwrap_or(blocks).min(self.budget.job_blocks(task.node))
    }

    fn run_chunk(&mut self, chunk: &Chunk, state: &mut Buffer<u32>) -> Result<(), Fault> {
        let query = self.pool.query;
        let words = query.chunk_words(query.space().rows.shape.subtree(chunk.node));
        match query.chunk_state(chunk.node) {
            Some(start) => self.link.queue.write(state, 0, &start)?,
            None => self.link.queue.clear(state, words)?,
        }
        let (mut flights, mut sums) = (VecDeque::from([self.launch(chunk, state)?]), Vec::new());
        loop {
            if self.take(Some(chunk.node)).is_some() {
                flights.push_back(self.launch(chunk, state)?);
            }
            let Some(flight) = flights.pop_front() else { break };
            let states = self.land(&flight)?;
            if Q::IS_MINIMUM {
                merge_blocks(query, &self.ledger.jobs[flight.job], &states);
            } else {
                sums.push(states);
            }
            self.spares.push(flight.buffers);
        }
        if !Q::IS_MINIMUM && words > 0 {
            query.merge_chunk(chunk.node, &self.link.download(state, words)?);
        }
        self.ledger
            .jobs
            .iter()
            .zip(&sums)
            .for_each(|(job, states)| merge_blocks(query, job, states));
        let blocks: usize = self.ledger.jobs.drain(..).map(|job| job.blocks.len()).sum();
        self.ledger.share += std::mem::take(&mut self.ledger.unconfirmed_share);
        self.ledger.chunks += 1;
        let span = query.space().rows.shape.span(chunk.node);
        debug!("{}: chunk of sorted rows {span:?} met {blocks} blocks", self.link.device.info);
        Ok(())
    }

    /// Starts the ledger's newest job.
    fn launch(&mut self, chunk: &Chunk, state: &Buffer<u32>) -> Result<Flight, Fault> {
        let (query, place) = (self.pool.query, self.ledger.jobs.len() - 1);
        let (space, job, device) = (query.space(), &self.ledger.jobs[place], self.link.device);
        let (blocks, is_resident) = (job.blocks.len(), is_resident(space, job));
        let allocate =
            || JobBuffers::new(device, query, job.node, self.budget.job_blocks(job.node));
        let mut buffers = self.spares.pop().map_or_else(allocate, Ok)?;
        buffers.fill(self.link.queue, query, job)?;

        let ample = (device.info.compute_units * AMPLE_GROUPS).div_ceil(blocks);
        let parts = self.recipe.knobs.parts.unwrap_or(ample).min(self.most_parts(job.node));
        let flags = u32::from(chunk.node == ROOT) | u32::from(is_resident) << 1;
        let shape = space.rows.shape.subtree(chunk.node);
        let (tiles, originals) = if is_resident {
            (&chunk.tiles, &chunk.originals)
        } else {
            (&buffers.tiles, &buffers.originals)
        };
        let arguments: [&dyn Argument; 15] = [
            &chunk.tiles,
            &chunk.originals,
            &chunk.row_numbers,
            &chunk.boxes,
            state,
            &(shape.rows as u32),
            &(shape.leaves as u32),
            tiles,
            originals,
            &buffers.headers,
            &buffers.states,
            &(parts as u32),
            &flags,
            &self.floats,
            &self.doubles,
        ];
        let event = self.compute.launch(
            &self.kernel,
            &arguments,
            blocks * parts,
            self.recipe.group_size(&device.info),
        )?;
        Ok(Flight { job: place, buffers, event })
    }

    /// Waits for a job, and gives its blocks' states.
    fn land(&mut self, flight: &Flight) -> Result<Vec<u32>, Fault> {
        let time = flight.event.wait()?;
        let (query, job) = (self.pool.query, &self.ledger.jobs[flight.job]);
        self.pace = Some(job.blocks.len() as f64 * (LAUNCH_SECONDS / time.as_secs_f64()).min(64.0));
        self.ledger.kernel_time += time;
        self.ledger.launches += 1;
        self.ledger.unconfirmed_share += job.share;
        self.pool.advance(job.share);
        let words = job.blocks.len() * query.block_words(is_resident(query.space(), job));
        self.link.download(&flight.buffers.states, words)
    }
}

fn merge_blocks(query: &impl Query, job: &Task, states: &[u32]) {
    if !states.is_empty() {
        let blocks =
            states.par_chunks(states.len() / job.blocks.len()).zip(&job.blocks).with_min_len(128);
        blocks.for_each(|(state, &block)| query.merge_block(block as usize, state));
    }
}
