//! The [`Index`]: rows that are sorted once, for any number of queries.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use fearless_simd::Level;
use log::debug;

use super::digest::{self, ensure_same_rows};
use super::dispatch::{Dispatcher, QueryRun};
use super::opencl::{GraphSpec, ProgramSpec};
use super::query::Query;
use super::schedule::Pool;
use super::space::Space;
use super::spanning::Joins;
use crate::control::{Control, Result, lock, memory, require};
use crate::device::Engine;
use crate::points::{Metric, Points, Radius};
use crate::tiles::{self, BLOCK, MOST_BOXED, Normalization};

/// Rows that are ready for any number of queries, and stay on the devices between them.
///
/// Threads may share it. Answers come per query row, in input order; the query rows are the rows
/// themselves, unless the index comes from [`Self::around`].
pub struct Index<'a> {
    indexer: Indexer,
    pub(super) space: Space<'a>,
}

/// What the indexes of one piece of work share: the devices, and the count of host memory.
pub(crate) struct Indexer {
    pub(super) engine: Engine,
    /// Host memory that the rows and their tiles take.
    bytes: usize,
    /// The most host memory that any query has needed besides.
    reserved: AtomicUsize,
    /// Each query takes a dispatcher out, so that queries on other threads need not wait.
    idle: Arc<Mutex<Vec<Dispatcher>>>,
}

impl Indexer {
    /// For work on these rows.
    pub(crate) fn new(points: &Points, engine: &Engine) -> Self {
        let bytes = points.bytes().len();
        Self { engine: engine.clone(), bytes, reserved: AtomicUsize::new(0), idle: Arc::default() }
    }

    /// An index of the rows that the work is on.
    pub(crate) fn index<'a>(&self, points: &'a Points<'a>, control: &Control) -> Result<Index<'a>> {
        self.sort(points, index_bytes(points.rows(), points.columns()), control, || {
            let normalization = Normalization::fit(points, None, None);
            let sorted =
                self.dispatch(|own| own.sort(points, &normalization, &self.engine, control))?;
            let sorted = sorted.map(Arc::new);
            Ok(Space::with_normalization(normalization, points, sorted, None, self.simd()))
        })
    }

    /// For work on further rows, such as a sample, while the first stay in memory.
    pub(crate) fn with(&self, points: &Points) -> Self {
        self.with_more_bytes(points.bytes().len())
    }

    fn with_more_bytes(&self, bytes: usize) -> Self {
        Self {
            engine: self.engine.clone(),
            bytes: self.bytes + bytes,
            reserved: self.reserved.load(Relaxed).into(),
            idle: self.idle.clone(),
        }
    }

    /// Runs `build`, which sorts `points`, if there is room for `more_bytes`.
    fn sort<'a>(
        &self,
        points: &Points,
        more_bytes: usize,
        control: &Control,
        build: impl FnOnce() -> Result<Space<'a>>,
    ) -> Result<Index<'a>> {
        let indexer = self.with_more_bytes(more_bytes);
        let rows = points.rows();
        let start = Instant::now();
        require!(rows > 0, "there are no rows");
        let bytes = indexer.bytes + indexer.reserved.load(Relaxed);
        memory::ensure_fits(bytes as u64, &format!("sorting {rows} rows"))?;
        control.progress("sorting", 0.0);
        control.check()?;
        let space = build()?;
        control.progress("sorting", 1.0);
        debug!("sorting: {:.4} s", start.elapsed().as_secs_f64());
        self.engine.communicator.map_or(Ok(()), |ranks| ensure_same_rows(ranks, &space))?;
        Ok(Index { indexer, space })
    }

    /// Fails unless there is room for work that takes this many bytes for each of so many rows.
    pub(crate) fn reserve(&self, rows: usize, row_bytes: usize, work: &str) -> Result<()> {
        self.reserved.fetch_max(rows * row_bytes, Relaxed);
        memory::ensure_fits((self.bytes + rows * row_bytes) as u64, &format!("{work} {rows} rows"))
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(super) fn simd(&self) -> Level {
        self.engine.tuning.simd.unwrap_or_else(Level::new)
    }

    pub(super) fn dispatch<T>(&self, work: impl FnOnce(&mut Dispatcher) -> T) -> T {
        let mut dispatcher = lock(&self.idle).pop().unwrap_or_default();
        let outcome = work(&mut dispatcher);
        lock(&self.idle).push(dispatcher);
        outcome
    }
}

impl std::fmt::Debug for Index<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Index").field("rows", &self.points().rows()).finish_non_exhaustive()
    }
}

impl<'a> Index<'a> {
    /// Sorts the rows.
    ///
    /// Fails if there are none, or they and their sorted copy cannot fit in memory.
    pub fn new(points: &'a Points<'a>, engine: &Engine, control: &Control) -> Result<Self> {
        Indexer::new(points, engine).index(points, control)
    }

    /// The same rows, to be asked about from other rows. The periods are those of this index.
    ///
    /// Fails as [`Self::new`], and if the two differ in their metric or their number of columns.
    pub fn around<'b>(&'b self, queries: &'b Points<'b>, control: &Control) -> Result<Index<'b>> {
        let [theirs, ours] = [queries.metric, self.metric()].map(Metric::name);
        require!(
            theirs == ours,
            "the query rows have the metric {theirs}, but the others have {ours}"
        );
        let (theirs, ours) = (queries.columns(), self.points().columns());
        require!(
            theirs == ours,
            "the query rows have {theirs} columns, but the others have {ours}"
        );
        let bytes = queries.bytes().len() + index_bytes(queries.rows(), ours);
        self.indexer.sort(queries, bytes, control, || Ok(self.space.around(queries)))
    }

    /// An index of the same rows with their wide gaps closed, if the filter needs that within
    /// `radius`, or for nearest rows. It is valid up to its horizon, which covers the radius.
    pub(super) fn compress_gaps(
        &self,
        radius: Option<Radius>,
        control: &Control,
    ) -> Result<Option<Index<'_>>> {
        let space = &self.space;
        let radius = radius.map(|radius| self.space.untied_squared(radius).sqrt());
        if let Some(horizon) = space.normalization.horizon {
            assert!(radius.is_some_and(|radius| radius <= horizon), "asked beyond the horizon");
            return Ok(None);
        }
        let (rows, queries) = (space.rows.points, space.queries().points);
        let Some(horizon) = tiles::horizon(rows, radius) else { return Ok(None) };
        debug!("closing the gaps beyond {horizon}");
        let foreign = (!space.is_self_query()).then_some(queries);
        let bytes = index_bytes(rows.rows() + foreign.map_or(0, Points::rows), rows.columns());
        let build = || Ok(Space::new(rows, foreign, Some(horizon), space.simd));
        self.indexer.sort(queries, bytes, control, build).map(Some)
    }

    /// Fails unless there is room for work that takes this many bytes for each query row.
    pub(crate) fn reserve(&self, row_bytes: usize, work: &str) -> Result<()> {
        self.indexer.reserve(self.space.queries().shape.rows, row_bytes, work)
    }

    /// Whether `row_bytes` per row fit besides all reservations and an index with closed gaps.
    pub(super) fn has_room_for_more(&self, row_bytes: usize) -> bool {
        let (rows, columns) = (self.points().rows(), self.points().columns());
        let more = rows * row_bytes + index_bytes(rows, columns);
        let Indexer { bytes, reserved, .. } = &self.indexer;
        memory::fits((bytes + reserved.load(Relaxed) + more) as u64)
    }

    pub(crate) fn points(&self) -> &Points<'_> {
        self.space.rows.points
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.indexer.engine
    }

    pub(crate) fn indexer(&self) -> &Indexer {
        &self.indexer
    }

    pub(crate) fn metric(&self) -> Metric {
        self.points().metric
    }

    pub(crate) fn ensure_self_query(&self) -> Result<()> {
        require!(self.space.is_self_query(), "only an index of the rows alone can be clustered");
        Ok(())
    }

    /// Answers the query for the blocks that `takes` selects.
    pub(super) fn run(
        &self,
        step: &str,
        query: &dyn Query,
        takes: impl Fn(usize) -> bool,
        control: &Control,
    ) -> Result<()> {
        let start = Instant::now();
        let blocks = 0..self.space.queries().shape.blocks() as u32;
        let blocks: Vec<u32> = blocks.filter(|&block| takes(block as usize)).collect();
        let pool = &Pool::new(query, &blocks);
        let engine = self.engine();
        let spec = ProgramSpec::new(&self.space, query.source(), engine.tuning);
        self.indexer.dispatch(|own| own.run(&QueryRun { step, pool, engine, control, spec }))?;
        control.progress(step, 1.0);
        debug!("{step}: {:.4} s", start.elapsed().as_secs_f64());
        Ok(())
    }

    /// Runs Boruvka's rounds on a device, if one can. Returns the edges and each row's component.
    pub(super) fn span_on_device(
        &self,
        step: &str,
        graph: GraphSpec,
        control: &Control,
    ) -> Result<Option<(Joins, Vec<u32>)>> {
        let start = Instant::now();
        let outcome = self.indexer.dispatch(|own| own.span(step, graph, self.engine(), control));
        if let Ok(Some(_)) = outcome {
            control.progress(step, 1.0);
            debug!("{step}: {:.4} s", start.elapsed().as_secs_f64());
        }
        outcome
    }

    /// A hash that is equal for shards of the same count.
    pub(crate) fn digest(&self, radii: &[Radius], control: &Control) -> Result<String> {
        let weights = self.points().weights.as_ref();
        let closed = self.compress_gaps(Some(Radius::largest(radii)), control)?;
        Ok(digest::of_count(&closed.as_ref().unwrap_or(self).space, radii, weights))
    }

    /// Adds up the ranks' answers.
    pub(super) fn merge(&self, words: &mut [u32]) {
        if let Some(communicator) = self.engine().communicator {
            let start = Instant::now();
            communicator.sum(words);
            debug!("merging the ranks: {:.4} s", start.elapsed().as_secs_f64());
        }
    }
}

/// What an index takes while it is sorted and walked, besides the rows themselves.
pub(crate) fn index_bytes(rows: usize, columns: usize) -> usize {
    let tiles = rows.next_multiple_of(BLOCK) * (4 * columns + 5 * columns.min(MOST_BOXED) + 8);
    // The normalization and its sample, and each thread's block and tile, grow with the columns.
    let walkers = rayon::current_num_threads().min(rows.div_ceil(BLOCK) + 1);
    tiles + columns * (1024 + 8 * rows.min(512) + 1536 * walkers)
}
