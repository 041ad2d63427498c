//! The way in: an engine makes an index of some rows, and the index answers queries.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use log::debug;
use ndarray::{Array2, Axis, s};

use super::count::{Count, MOST_RADII};
use super::dispatch::{DRIVER_SECONDS, Dispatcher};
use super::knobs::Knobs;
use super::query::Query;
use super::schedule::Pool;
use super::search::{Best, FOREIGN, Search};
use super::space::Space;
use super::startup::Startup;
use super::{NONE, Nearest, Radius, Shard, Team, shard};
use crate::device::{Selection, Settings};
use crate::table::{Coordinates, Matrix, memory};
use crate::tiles::{MOST_BOXED, Points};

/// A count is held in sorted order, and then in input order.
const COUNT_BYTES: usize = 8;

/// Shows how far a query has come.
pub(crate) trait Progress: Send + Sync {
    fn update(&self, task: &str, done: f64);
    fn clear(&self);
}

pub(crate) struct Engine {
    startup: Arc<Startup>,
    knobs: Knobs,
    team: Option<&'static dyn Team>,
    progress: Option<Box<dyn Progress>>,
}

impl Engine {
    /// Devices that were asked for start in the background, so call this before reading.
    pub(crate) fn new(
        settings: &Settings,
        team: Option<&'static dyn Team>,
        progress: Option<Box<dyn Progress>>,
    ) -> Result<Self> {
        let knobs = Knobs::read(&settings.tuning)?;
        let startup = Startup::new(settings.clone(), team.map_or(Shard::WHOLE, Team::local_rank));
        if !matches!(settings.selection, Selection::Auto | Selection::Cpu) {
            startup.begin();
        }
        Ok(Self { startup, knobs, team, progress })
    }

    /// If the CPU would need this long, `auto` starts the drivers now, not once it has proved slow.
    pub(crate) fn expect(&self, thread_seconds: impl FnOnce() -> f64) {
        let is_open =
            self.startup.settings.selection == Selection::Auto && !self.startup.has_begun();
        let threads = rayon::current_num_threads() * self.rank().count;
        if is_open && thread_seconds() > DRIVER_SECONDS * threads as f64 {
            self.startup.begin();
        }
    }

    fn rank(&self) -> Shard {
        self.team.map_or(Shard::WHOLE, Team::rank)
    }

    /// For queries from the rows among themselves.
    pub(crate) fn index<'a>(&'a self, rows: &'a Coordinates) -> Result<Index<'a>> {
        self.index_points((&rows.matrix).into(), None, &rows.periods)
    }

    /// For queries from other rows, which have the same columns.
    pub(crate) fn index_for<'a>(
        &'a self,
        rows: &'a Coordinates,
        queries: &'a Matrix,
    ) -> Result<Index<'a>> {
        self.index_points((&rows.matrix).into(), Some(queries.into()), &rows.periods)
    }

    pub(super) fn index_points<'a>(
        &'a self,
        rows: Points<'a>,
        queries: Option<Points<'a>>,
        periods: &[f64],
    ) -> Result<Index<'a>> {
        let columns = rows.columns();
        let query_columns = queries.map_or(columns, |queries| queries.columns());
        ensure!(
            query_columns == columns,
            "the query rows have {query_columns} columns, but the others have {columns}"
        );
        let row_bytes = rows.row_bytes() + 4 * columns + 5 * columns.min(MOST_BOXED) + 8;
        let total_rows = rows.rows() + queries.map_or(0, |queries| queries.rows());
        let bytes = total_rows * row_bytes;
        memory::ensure_fits(
            (bytes + COUNT_BYTES * total_rows) as u64,
            &format!("working on {total_rows} rows"),
        )?;
        let start = Instant::now();
        let space = Space::new(rows, queries, periods, self.knobs.simd);
        debug!("sorting: {:.4} s", start.elapsed().as_secs_f64());
        if let Some(team) = self.team {
            shard::ensure_same_rows(team, &space)?;
        }
        Ok(Index { engine: self, space, bytes, dispatcher: RefCell::default() })
    }
}

impl<'a> From<&'a Matrix> for Points<'a> {
    fn from(matrix: &'a Matrix) -> Self {
        match matrix {
            Matrix::F32(values) => values.view().into(),
            Matrix::F64(values) => values.view().into(),
        }
    }
}

/// Answers come per query row, in input order.
pub(crate) struct Index<'a> {
    engine: &'a Engine,
    space: Space<'a>,
    /// Host memory that the rows and their tiles take.
    bytes: usize,
    dispatcher: RefCell<Dispatcher>,
}

impl Index<'_> {
    pub(crate) fn rows(&self) -> usize {
        self.space.rows.shape.rows
    }

    /// The rows within each radius: one column per radius, of which there is at least one.
    pub(crate) fn count(&self, radii: &[Radius]) -> Result<Array2<u32>> {
        let is_mirrored = self.space.is_self_query() && self.engine.knobs.mirror;
        let mut counts = self.count_in(self.engine.rank(), radii, is_mirrored)?;
        self.merge(counts.as_slice_mut().expect("counts are in standard layout"));
        Ok(counts)
    }

    /// As [`Self::count`] for the query rows of one shard; the others get 0.
    pub(crate) fn count_shard(&self, shard: Shard, radii: &[Radius]) -> Result<Array2<u32>> {
        self.count_in(shard, radii, false)
    }

    /// Equal for shards that fit together.
    pub(crate) fn digest(&self, radii: &[Radius]) -> String {
        shard::digest(&self.space, radii)
    }

    fn count_in(&self, shard: Shard, radii: &[Radius], is_mirrored: bool) -> Result<Array2<u32>> {
        let given: Vec<f64> = radii.iter().map(|radius| radius.squared()).collect();
        let mut rising = given.clone();
        rising.sort_by(f64::total_cmp);
        rising.dedup();
        let rows = self.space.queries().shape.rows;
        let bytes = self.bytes + COUNT_BYTES * rows * given.len();
        memory::ensure_fits(bytes as u64, &format!("counting at {} radii", given.len()))?;
        let pass = |radii_squared: &[f64]| -> Result<Array2<u32>> {
            let count = Count::new(&self.space, radii_squared, is_mirrored, self.engine.knobs.cull);
            self.run("counting", &count, |block| shard.holds(block))?;
            Ok(Array2::from_shape_vec((rows, radii_squared.len()), count.finish())?)
        };
        if rising == given && given.len() <= MOST_RADII {
            return pass(&given);
        }
        let mut counts = Array2::zeros((rows, given.len()));
        for radii_squared in rising.chunks(MOST_RADII) {
            for (found, radius_squared) in
                pass(radii_squared)?.axis_iter(Axis(1)).zip(radii_squared)
            {
                for column in (0..given.len()).filter(|&column| given[column] == *radius_squared) {
                    counts.slice_mut(s![.., column]).assign(&found);
                }
            }
        }
        Ok(counts)
    }

    /// The nearest other row whose `key` is below the query row's `limit`, within a radius if one is
    /// given. Of equally near rows the lowest wins.
    pub(crate) fn nearest(
        &self,
        within: Option<Radius>,
        key: impl Fn(usize) -> u32 + Sync,
        limit: impl Fn(usize) -> u32 + Sync,
    ) -> Result<Nearest> {
        let is_self_query = self.space.is_self_query();
        let tag = |row| [key(row), row as u32];
        let seeker = |row| [limit(row), if is_self_query { row as u32 } else { FOREIGN }];
        let bound = within.map_or(f64::INFINITY, Radius::squared);
        let search = Search::new(&self.space, Best::Nearest, bound, &tag, &seeker);
        Ok(Nearest::from_words(&self.search("finding nearest rows", search, Nearest::WORDS)?))
    }

    /// For each row that `asks`: the lowest rank among the rows within the radius that have another
    /// label, or [`NONE`]. Rows of rank `NONE` are never found.
    pub(crate) fn link(
        &self,
        radius: Radius,
        ranks: &[u32],
        labels: &[u32],
        asks: impl Fn(usize) -> bool + Sync,
    ) -> Result<Vec<u32>> {
        let tag = |row: usize| [ranks[row], labels[row]];
        let seeker = |row| if asks(row) { [NONE, labels[row]] } else { [0; 2] };
        self.search(
            "linking",
            Search::new(&self.space, Best::LowestKey, radius.squared(), &tag, &seeker),
            1,
        )
    }

    fn search(&self, task: &str, search: Search, width: usize) -> Result<Vec<u32>> {
        let rank = self.engine.rank();
        self.run(task, &search, |block| rank.holds(block) && search.seeks_in(block))?;
        let mut words = search.finish(width, |block| rank.holds(block));
        self.merge(&mut words);
        Ok(words)
    }

    fn run(&self, task: &str, query: &impl Query, takes: impl Fn(usize) -> bool) -> Result<()> {
        let (engine, start) = (self.engine, Instant::now());
        let blocks: Vec<u32> = (0..self.space.queries().shape.blocks() as u32)
            .filter(|&block| takes(block as usize))
            .collect();
        let watch = |done| engine.progress.iter().for_each(|progress| progress.update(task, done));
        let outcome = self.dispatcher.borrow_mut().run(
            &Pool::new(query, &blocks),
            &engine.startup,
            engine.knobs,
            &watch,
        );
        engine.progress.iter().for_each(|progress| progress.clear());
        debug!("{task}: {:.4} s", start.elapsed().as_secs_f64());
        outcome
    }

    fn merge(&self, words: &mut [u32]) {
        if let Some(team) = self.engine.team {
            let start = Instant::now();
            team.sum(words);
            debug!("merging the ranks: {:.4} s", start.elapsed().as_secs_f64());
        }
    }
}
