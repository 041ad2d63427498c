//! Gets a query done: decides between the CPU and the devices, and replaces those that fail.
//!
//! Under `auto` nobody has to guess a job's cost. The CPU starts at once, its first blocks show how
//! long it would need, and the GPUs take over if that is worth their start.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use log::debug;

use super::knobs::Knobs;
use super::opencl::{self, Recipe, Station};
use super::query::Query;
use super::schedule::{Pool, RUN, Task};
use super::startup::Startup;
use crate::device::Selection;

/// About what starting and stopping a GPU driver costs.
pub(super) const DRIVER_SECONDS: f64 = 0.35;
/// A start that the CPU outruns is pure loss, so a late one needs a clear gain.
const LATE_START_SECONDS: f64 = 1.2 * DRIVER_SECONDS;
/// The CPU's pace is believed after this long.
const TRIAL: Duration = Duration::from_millis(20);
/// A starting driver that has to fight for a core takes nearly twice as long.
const CORES_FOR_DRIVER: usize = 3;
const GLANCE: Duration = Duration::from_millis(2);

/// What is carried from one query on an index to the next.
#[derive(Default)]
pub(super) struct Dispatcher {
    stations: Vec<Station>,
    native_time: Duration,
}

/// Told the share of a query that is done.
pub(super) type Watcher<'a> = &'a dyn Fn(f64);

impl Dispatcher {
    pub(super) fn run<Q: Query>(
        &mut self,
        pool: &Pool<Q>,
        startup: &Arc<Startup>,
        knobs: Knobs,
        watch: Watcher,
    ) -> Result<()> {
        let selection = &startup.settings.selection;
        let recipe = Recipe::new(pool.query, knobs);
        // A thread of the pool cannot watch a race, so there only a forecast starts the drivers.
        if *selection == Selection::Auto
            && !startup.is_over()
            && rayon::current_thread_index().is_none()
        {
            self.race(pool, startup, &recipe, watch);
        }
        let uses_devices = match selection {
            Selection::Cpu => false,
            Selection::Auto => !pool.is_empty() && startup.has_begun(),
            _ => true,
        };
        if uses_devices {
            self.run_devices(pool, startup, &recipe, watch)?;
            ensure!(
                pool.is_empty() || (knobs.falls_back && !selection.needs_gpu()),
                "no GPU is left to finish the work\n  To compute without one, pass --device cpu"
            );
        }
        self.run_native(pool, startup, watch, || false);
        Ok(())
    }

    /// Works on the CPU until the job is done or the devices are ready.
    fn race<Q: Query>(
        &mut self,
        pool: &Pool<Q>,
        startup: &Arc<Startup>,
        recipe: &Recipe,
        watch: Watcher,
    ) {
        let (start, earlier) = (Instant::now(), self.native_time.as_secs_f64());
        let mut preparation = None;
        self.run_native(pool, startup, watch, || {
            let (elapsed, done) = (start.elapsed(), pool.done());
            // The first blocks are a small and slow sample, so let them finish before judging.
            let is_telling = elapsed > 3 * TRIAL || (elapsed > TRIAL && done > 0.002);
            if is_telling
                && earlier + elapsed.as_secs_f64() * (1.0 - done) / done > LATE_START_SECONDS
            {
                startup.begin();
            }
            startup.has_begun()
                && preparation.get_or_insert_with(|| startup.prepare(recipe.clone())).is_finished()
        });
        // A first build is worth waiting for, or it would never reach the cache.
        if let Some(preparation) = preparation.filter(|_| startup.is_over()) {
            let _ = preparation.join();
        }
    }

    fn run_native<Q: Query>(
        &mut self,
        pool: &Pool<Q>,
        startup: &Startup,
        watch: Watcher,
        mut should_stop: impl FnMut() -> bool,
    ) {
        if pool.is_empty() {
            return;
        }
        let (start, done_before) = (Instant::now(), pool.done());
        let threads = rayon::current_num_threads();
        let (stop, running, overseer) =
            (AtomicBool::new(false), AtomicUsize::new(threads), thread::current());
        let work = |thread: usize| {
            let _leaving = Leaving(&running, &overseer);
            let makes_way = thread < CORES_FOR_DRIVER.min(threads / 4);
            let mut scratch = None;
            let size = |task: &Task| (task.blocks.len() / (16 * threads)).min(RUN);
            while let Some(mut job) = pool.take(None, |_| true, size) {
                let share = job.share / job.blocks.len() as f64;
                while let Some(block) = job.blocks.pop_if(|_| !stop.load(Relaxed)) {
                    pool.query.run_native(
                        block as usize,
                        job.node,
                        scratch.get_or_insert_with(|| pool.query.scratch()),
                    );
                    pool.advance(share);
                    job.share -= share;
                }
                if stop.load(Relaxed) {
                    return pool.give_back([job]);
                }
                while makes_way && startup.has_begun() && !startup.is_over() && !pool.is_empty() {
                    thread::sleep(GLANCE);
                }
            }
        };
        let work = &work;
        if rayon::current_thread_index().is_some() {
            // The caller is one of the threads, so it cannot stand by.
            rayon::scope(|scope| {
                (0..threads).for_each(|thread| scope.spawn(move |_| work(thread)))
            });
        } else {
            rayon::in_place_scope(|scope| {
                (0..threads).for_each(|thread| scope.spawn(move |_| work(thread)));
                while running.load(Relaxed) > 0 {
                    stop.fetch_or(should_stop(), Relaxed);
                    watch(pool.done());
                    thread::park_timeout(GLANCE);
                }
            });
        }
        self.native_time += start.elapsed();
        debug!("CPU ({threads} threads): {:.1}% of the work", 100.0 * (pool.done() - done_before));
    }

    /// Ends when the pool is empty or every device is lost.
    fn run_devices<Q: Query>(
        &mut self,
        pool: &Pool<Q>,
        startup: &Startup,
        recipe: &Recipe,
        watch: Watcher,
    ) -> Result<()> {
        let devices = startup.devices()?;
        for device in &devices[self.stations.len()..] {
            self.stations.push(Station::new(startup.settings.budget(&device.info)));
        }
        // A device may fail after the others have gone, and so leave work for another round.
        while !pool.is_empty() && self.stations.iter().any(|station| !station.is_lost) {
            let able: Vec<_> = devices
                .iter()
                .zip(&mut self.stations)
                .filter(|(_, station)| !station.is_lost)
                .collect();
            let (count, overseer) = (able.len(), thread::current());
            let running = AtomicUsize::new(count);
            thread::scope(|scope| {
                let (running, overseer) = (&running, &overseer);
                let start = |(device, station)| {
                    scope.spawn(move || {
                        let _leaving = Leaving(running, overseer);
                        opencl::work(device, station, pool, recipe, count)
                    })
                };
                let workers: Vec<_> = able.into_iter().map(start).collect();
                while running.load(Relaxed) > 0 {
                    watch(pool.done());
                    // The workers need the thread pool, which may have no thread but this one.
                    match rayon::yield_now() {
                        Some(rayon::Yield::Executed) => {}
                        Some(rayon::Yield::Idle) => thread::park_timeout(GLANCE),
                        None => thread::park_timeout(25 * GLANCE),
                    }
                }
                workers.into_iter().try_for_each(|worker| {
                    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
            })?;
        }
        Ok(())
    }
}

/// Tells the overseer that a worker has gone, even by a panic.
struct Leaving<'a>(&'a AtomicUsize, &'a thread::Thread);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
        self.1.unpark();
    }
}
