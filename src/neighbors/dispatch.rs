//! Runs a query: decides between the CPU and the devices, and replaces devices that fail.
//!
//! Under `auto` the cost need not be guessed. The CPU starts at once, its first blocks show how
//! long it would need, and the GPUs take over if that is worth starting their drivers.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use log::debug;

use super::forecast;
use super::opencl::{
    BoruvkaJob, DeviceChunk, GraphSpec, Precision, ProgramSpec, QueryJob, SortJob, ensure_room,
};
use super::schedule::{Pool, RUN, Task};
use super::space::Space;
use super::spanning::Joins;
use crate::control::{Control, Result, Work, lock, memory};
use crate::device::{
    self, DRIVER_SECONDS, DeviceJob, DeviceState, Devices, Engine, ExitGuard, Kind,
};
use crate::points::Points;
use crate::tiles::{Normalization, Tiles};

/// Starting drivers is wasted if the CPU finishes first, so a late start needs a clear gain.
const LATE_START_SECONDS: f64 = 1.2 * DRIVER_SECONDS;
/// The CPU's measured pace is trusted after this long.
const WARM_UP: Duration = Duration::from_millis(20);
/// A starting driver that has to fight for a core takes nearly twice as long.
const CORES_FOR_DRIVER: usize = 3;
/// What a sort on a device costs at the least: its launches, and loading its program.
const SORT_SECONDS: f64 = 0.008;
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// What is carried from one query on an index to the next.
#[derive(Default)]
pub(super) struct Dispatcher {
    /// Each device, with the rows that it holds.
    device_states: Vec<(DeviceState, Option<DeviceChunk>)>,
    /// The serial number of the tiles that those rows are from.
    held: u64,
    native_time: Duration,
}

/// One query on its way.
pub(super) struct QueryRun<'a> {
    pub(super) step: &'a str,
    pub(super) pool: &'a Pool<'a>,
    pub(super) engine: &'a Engine,
    pub(super) control: &'a Control,
    pub(super) spec: ProgramSpec,
}

impl Dispatcher {
    /// Has the first device sort the rows, if that pays and it can.
    pub(super) fn sort<'a>(
        &mut self,
        points: &'a Points<'a>,
        normalization: &Normalization,
        engine: &Engine,
        control: &Control,
    ) -> Result<Option<Tiles<'a>>> {
        let host_seconds = forecast::sorting(points) / rayon::current_num_threads() as f64;
        // While a driver starts, the host has time for a short sort. A long one slows that start.
        let is_ready = engine.is_ready() || engine.is_lasting;
        let pays = host_seconds > if is_ready { SORT_SECONDS } else { DRIVER_SECONDS / 4.0 };
        // Ranks must agree on the order, and devices may round the rotation differently.
        let is_wanted = engine.tuning.device_sort.unwrap_or(pays) && engine.communicator.is_none();
        if !is_wanted || !engine.has_begun() {
            return Ok(None);
        }
        self.open_devices(engine, control)?;
        let is_able = |state: &DeviceState| {
            state.device.info.kind == Kind::Gpu || engine.tuning.device_sort.is_some()
        };
        let mut outcome = None;
        self.device_states.iter_mut().for_each(|(_, chunk)| *chunk = None);
        let first = self.device_states.iter_mut().find(|(state, _)| is_able(state));
        let Some(((state, held), job)) =
            first.zip(SortJob::new(points, normalization, &mut outcome))
        else {
            return Ok(None);
        };
        supervise(vec![(state, job)], control, || {});
        control.check()?;
        let Some((sorted, chunk)) = outcome else { return Ok(None) };
        let tiles = Tiles::new(points, normalization, sorted);
        *held = Some(chunk);
        self.held = tiles.serial;
        Ok(Some(tiles))
    }

    /// Has one device do all of Boruvka's rounds, if that pays and it can.
    pub(super) fn span(
        &mut self,
        step: &str,
        graph: GraphSpec,
        engine: &Engine,
        control: &Control,
    ) -> Result<Option<(Joins, Vec<u32>)>> {
        let space = graph.search.space();
        self.switch_to(space);
        self.open_devices(engine, control)?;
        let mut able = self.device_states.iter_mut().filter(|(state, _)| !state.is_lost);
        // Only for wide rows do several devices repay a trip through the host in each round.
        let is_narrow = space.normalization.is_narrow();
        let Some((state, chunk)) = able.next().filter(|_| is_narrow || able.next().is_none())
        else {
            return Ok(None);
        };
        let spec = &ProgramSpec::new(space, graph.search.source(), engine.tuning);
        let mut found = None;
        let progress = &Mutex::new(0.0);
        let rounds = BoruvkaJob {
            graph,
            spec,
            chunk,
            control,
            outcome: &mut found,
            progress,
            planned_bytes: None,
            attempt: None,
        };
        supervise(vec![(state, rounds)], control, || show(control, step, *lock(progress)));
        control.check().map(|()| found)
    }

    /// Runs a job that needs no index, unless there is no device or it is lost.
    pub(super) fn on_first_device(
        &mut self,
        job: impl DeviceJob,
        engine: &Engine,
        control: &Control,
    ) -> Result<()> {
        self.open_devices(engine, control)?;
        let Some((state, chunk)) = self.device_states.first_mut() else { return Ok(()) };
        if !state.is_lost {
            *chunk = None;
            supervise(vec![(&mut *state, job)], control, || {});
        }
        control.check()?;
        if state.is_lost { engine.ensure_fallback() } else { Ok(()) }
    }

    /// Drops the devices' rows unless they belong to this space.
    fn switch_to(&mut self, space: &Space) {
        if std::mem::replace(&mut self.held, space.rows.serial) != space.rows.serial {
            self.device_states.iter_mut().for_each(|(_, chunk)| *chunk = None);
        }
    }

    fn open_devices(&mut self, engine: &Engine, control: &Control) -> Result<()> {
        if self.device_states.is_empty() {
            self.device_states
                .extend(engine.device_states(control)?.into_iter().map(|new| (new, None)));
        }
        Ok(())
    }

    pub(super) fn run(&mut self, run: &QueryRun) -> Result<()> {
        let QueryRun { pool, engine, control, .. } = *run;
        self.switch_to(pool.query.space());
        run.show(0.0);
        let is_auto = engine.is(Devices::Auto);
        // A pool thread cannot supervise the race, so there only a forecast starts the drivers.
        if is_auto && !engine.is_ready() && rayon::current_thread_index().is_none() {
            self.native_time += run.race(self.native_time);
        }
        control.check()?;
        if engine.has_begun() && !(is_auto && pool.is_empty()) {
            self.open_devices(engine, control)?;
            run.on_devices(&mut self.device_states)?;
        }
        self.native_time += run.natively(|| false);
        control.check()
    }
}

impl QueryRun<'_> {
    fn show(&self, done: f64) {
        show(self.control, self.step, done);
    }

    /// Works on the CPU until the query is done or the devices are open, then waits for the build.
    fn race(&self, earlier: Duration) -> Duration {
        let engine = self.engine;
        let start = Instant::now();
        let mut preparation = None;
        let time = self.natively(|| {
            let elapsed = start.elapsed();
            let done = self.pool.done();
            // The first blocks are a small and slow sample, so let them finish before judging.
            let is_reliable = elapsed > 3 * WARM_UP || (elapsed > WARM_UP && done > 0.002);
            let left = elapsed.as_secs_f64() * (1.0 - done) / done;
            if is_reliable && earlier.as_secs_f64() + left > LATE_START_SECONDS {
                engine.begin();
            }
            if engine.has_begun() && preparation.is_none() {
                let spec = self.spec.clone();
                // A failed build is ignored here; the workers will meet it again.
                preparation =
                    Some(engine.prepare(move |device| drop(spec.build(device, &Control::new()))));
            }
            engine.is_ready()
        });
        // A first build must finish to reach the cache, and busy cores would slow it down.
        if let Some(preparation) = preparation.filter(|_| engine.is_ready()) {
            // The caller sees for itself if it is cancelled.
            drop(self.control.wait_for(&preparation));
        }
        time
    }

    fn natively(&self, mut should_stop: impl FnMut() -> bool) -> Duration {
        let Self { pool, engine, control, .. } = *self;
        if pool.is_empty() {
            return Duration::ZERO;
        }
        let space = pool.query.space();
        space.lay_out();
        let start = Instant::now();
        let has_room = || space.screen_bytes() < memory::spare() / 2;
        let least_pairs = space.pairs_for_screens().filter(|_| engine.tuning.screen != Some(false));
        if let Some(least_pairs) = least_pairs {
            // The first blocks show how much there is to do. A GPU that is on its way would make screens a waste.
            let pays = |pairs: u64| {
                pairs.saturating_mul(space.queries().shape.blocks() as u64) > least_pairs
                    && (engine.is_ready()
                        || !engine.is(Devices::Auto)
                        || rayon::current_thread_index().is_some())
            };
            let is_wanted =
                engine.tuning.screen.is_some() || self.work_until(&mut should_stop, pays);
            if is_wanted && !control.is_cancelled() && has_room() {
                space.lay_out_screens();
            }
        }
        if !should_stop() {
            self.work_until(should_stop, |_| false);
        }
        start.elapsed()
    }

    /// Works on all threads, until it `should_stop` or a block has had `too_many` pairs. Returns whether it was the latter.
    fn work_until(
        &self,
        mut should_stop: impl FnMut() -> bool,
        too_many: impl Fn(u64) -> bool + Sync,
    ) -> bool {
        let Self { pool, engine, control, .. } = *self;
        let is_heavy = AtomicBool::new(false);
        let done_before = pool.done();
        let threads = rayon::current_num_threads();
        let stop = AtomicBool::new(false);
        let running = AtomicUsize::new(threads);
        let supervisor = thread::current();
        let is_stopped = || stop.load(Relaxed) || is_heavy.load(Relaxed) || control.is_cancelled();
        let work = &|thread: usize, watch: &dyn Fn(f64)| {
            let _guard = ExitGuard(&running, &supervisor);
            let makes_way = thread < CORES_FOR_DRIVER.min(threads / 4);
            let mut walker = None;
            let mut work = Work::default();
            let size = |task: &Task| (task.blocks.len() / (16 * threads)).min(RUN);
            while !is_stopped()
                && let Some(mut task) = pool.take(None, |_| true, size)
            {
                let walk = walker.get_or_insert_with(|| pool.query.walker());
                let share = task.share / task.blocks.len() as f64;
                while let Some(block) = task.blocks.pop_if(|_| !is_stopped()) {
                    let done = walk(block as usize, task.node);
                    if too_many(done.pairs) {
                        is_heavy.store(true, Relaxed);
                    }
                    work.add(done);
                    watch(pool.advance(share));
                    task.share -= share;
                }
                if !task.blocks.is_empty() {
                    pool.give_back([task]);
                }
                while makes_way
                    && engine.has_begun()
                    && !engine.is_ready()
                    && !pool.is_empty()
                    && !is_stopped()
                {
                    thread::sleep(POLL_INTERVAL);
                }
            }
            control.work().add(work);
        };
        rayon::in_place_scope(|scope| {
            // A caller that is itself a pool thread must work rather than supervise.
            let is_worker = rayon::current_thread_index().is_some();
            (usize::from(is_worker)..threads)
                .for_each(|thread| scope.spawn(move |_| work(thread, &drop)));
            if is_worker {
                return work(0, &|done| self.show(done));
            }
            while running.load(Relaxed) > 0 {
                stop.fetch_or(should_stop(), Relaxed);
                self.show(pool.done());
                thread::park_timeout(POLL_INTERVAL);
            }
        });
        debug!("CPU ({threads} threads): {:.1}% of the work", 100.0 * (pool.done() - done_before));
        is_heavy.into_inner()
    }

    /// Ends when the pool is empty or every device is lost.
    fn on_devices(&self, device_states: &mut [(DeviceState, Option<DeviceChunk>)]) -> Result<()> {
        let Self { pool, spec, control, .. } = self;
        // A device may fail after the others have gone, and so leave work for another round.
        while !self.pool.is_empty() {
            let able: Vec<_> =
                device_states.iter_mut().filter(|(state, _)| !state.is_lost).collect();
            let devices = able.len();
            let mut workers = Vec::new();
            if able.is_empty() {
                return self.engine.ensure_fallback();
            }
            for (state, chunk) in able {
                let precision = spec.precision(&state.device.info);
                ensure_room(self.pool.query, precision, state)?;
                if precision == Precision::Fp32 && chunk.is_none() {
                    pool.query.space().lay_out();
                }
                let attempt = Default::default();
                workers.push((state, QueryJob { pool, spec, control, devices, chunk, attempt }));
            }
            supervise(workers, self.control, || self.show(self.pool.done()));
            self.control.check()?;
        }
        Ok(())
    }
}

fn show(control: &Control, step: &str, done: f64) {
    control.progress(step, done.clamp(0.0, 1_f64.next_down()));
}

/// Runs the jobs to their ends, and calls `poll` now and then.
fn supervise(workers: Vec<(&mut DeviceState, impl DeviceJob)>, control: &Control, poll: impl Fn()) {
    device::work(workers, control, |is_running| {
        while is_running() {
            poll();
            // The workers need the thread pool, which may have no thread but this one.
            match rayon::yield_now() {
                Some(rayon::Yield::Executed) => {}
                Some(rayon::Yield::Idle) => thread::park_timeout(POLL_INTERVAL),
                None => thread::park_timeout(25 * POLL_INTERVAL),
            }
        }
    });
}
