//! The `knn` query: the nearest rows of each query row, or only its distances at two ranks.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::shortlist::{ListEntry, Shortlists};
use crate::control::{Control, Result, Setting, Work, lock, require};
use crate::neighbors::index::Index;
use crate::neighbors::native::{QueryGroup, Tile, seek};
use crate::neighbors::query::{KernelKind, KernelSource, Query};
use crate::neighbors::row_filter::{Criteria, FOREIGN, RowFilter, double_at};
use crate::neighbors::space::Space;
use crate::points::NONE;
use crate::tiles::{BLOCK, ROOT, TreeShape, inverse, zeros};

pub(crate) const MOST_NEIGHBORS: usize = 1 << 14;
/// The most memory for lists that wait on the host for a further chunk's answers.
const WAITING_BYTES: usize = if cfg!(test) { 1 << 16 } else { 128 << 20 };
/// Lists of up to 16 neighbours may stay in local memory, and share one program.
const SHORT_LIST: usize = 17;
const NOBODY: ListEntry = ListEntry::new(f64::INFINITY, NONE);

/// For each query row, its nearest rows: by distance, then by row.
#[derive(Debug)]
pub struct Neighbors {
    width: usize,
    /// The position of each query row.
    positions: Vec<u32>,
    /// `width` distances for each position. A query for two ranks has two, and no `rows`.
    distances_squared: Vec<f64>,
    rows: Vec<u32>,
}

impl Neighbors {
    /// Lists of equal length, of which `positions` says where each row has its own.
    pub(crate) fn new(positions: Vec<u32>, distances_squared: Vec<f64>, rows: Vec<u32>) -> Self {
        Self { width: rows.len() / positions.len(), positions, distances_squared, rows }
    }

    /// Replaces the list of a row.
    pub(crate) fn set(&mut self, row: usize, distances_squared: &[f64], rows: &[u32]) {
        let span = self.span(row);
        self.distances_squared[span.clone()].copy_from_slice(distances_squared);
        self.rows[span].copy_from_slice(rows);
    }

    /// Memory for each query row that keeps `width` neighbours.
    pub(crate) fn row_bytes(width: usize) -> usize {
        12 * width.min(MOST_NEIGHBORS) + 48
    }

    pub(crate) fn len(&self) -> usize {
        self.positions.len()
    }

    fn span(&self, row: usize) -> std::ops::Range<usize> {
        let start = self.positions[row] as usize * self.width;
        start..start + self.width
    }

    /// The squared distances of a query row's neighbours. Panics if there is no such row.
    pub fn distances_squared(&self, row: usize) -> &[f64] {
        &self.distances_squared[self.span(row)]
    }

    /// The row numbers of a query row's neighbours, from 0. Panics if there is no such row.
    pub fn rows(&self, row: usize) -> &[u32] {
        &self.rows[self.span(row)]
    }
}

/// What to find. Where the rows are their own queries, `count` and `rank` include the row itself.
#[derive(Clone, Copy)]
struct KnnSpec {
    count: usize,
    /// If this rank (from 1) is given, only its distance and the last one are kept.
    rank: Option<usize>,
    width: usize,
}

impl Index<'_> {
    /// Each query row's `k` nearest rows, itself left out.
    ///
    /// Fails if there are fewer, or `k` is 0 or above 16,384.
    pub fn knn(&self, k: usize, control: &Control) -> Result<Neighbors> {
        require!(k > 0, "no neighbours were asked for\n  Raise ", Setting::K);
        self.ensure_neighbors(k, Setting::K)?;
        let count = k + usize::from(self.space.is_self_query());
        self.neighbors(KnnSpec { count, rank: None, width: k }, control)
    }

    /// Each row's distances to its `inner`-th and its `k`-th nearest other row; the 0-th is itself.
    pub(crate) fn ranked_distances(
        &self,
        inner: usize,
        k: usize,
        control: &Control,
    ) -> Result<Neighbors> {
        assert!(self.space.is_self_query() && inner <= k && k <= MOST_NEIGHBORS);
        self.neighbors(KnnSpec { count: k + 1, rank: Some(inner + 1), width: 2 }, control)
    }

    /// Fails unless each query row has `k` neighbours, which the user asked for with `setting`.
    pub(crate) fn ensure_neighbors(&self, k: usize, setting: Setting) -> Result<()> {
        ensure_neighbors(self.points().rows(), self.space.is_self_query(), k, setting)
    }

    fn neighbors(&self, wanted: KnnSpec, control: &Control) -> Result<Neighbors> {
        let closed = self.compress_gaps(None, control)?;
        let Some((near, horizon)) =
            closed.as_ref().and_then(|near| Some((near, near.space.normalization.horizon?)))
        else {
            return self.neighbors_within(wanted, f64::INFINITY, &|_| true, 1, control);
        };
        let mut found = near.neighbors_within(wanted, horizon * horizon, &|_| true, 1, control)?;
        drop(closed);
        let is_short = |row: usize| found.distances_squared(row)[wanted.width - 1].is_infinite();
        let short: Vec<usize> = (0..found.positions.len()).filter(|&row| is_short(row)).collect();
        if !short.is_empty() {
            let far = self.neighbors_within(wanted, f64::INFINITY, &is_short, 2, control)?;
            for row in short {
                let span = found.span(row);
                found.distances_squared[span.clone()].copy_from_slice(far.distances_squared(row));
                if wanted.rank.is_none() {
                    found.rows[span].copy_from_slice(far.rows(row));
                }
            }
        }
        Ok(found)
    }

    /// Memory for each query row, while `held` answers of this `width` come from lists of `count`.
    pub(super) fn listing_bytes(&self, width: usize, count: usize, held: usize) -> usize {
        let shape = self.space.queries().shape;
        let lists = rayon::current_num_threads().min(shape.blocks()) * Shortlists::bytes(count);
        held * Neighbors::row_bytes(width) + lists / shape.rows
    }

    /// `held` is how many such answers are then in memory.
    fn neighbors_within(
        &self,
        wanted: KnnSpec,
        bound: f64,
        asks: &(dyn Fn(usize) -> bool + Sync),
        held: usize,
        control: &Control,
    ) -> Result<Neighbors> {
        let space = &self.space;
        let queries = self.space.queries();
        let width = wanted.width;
        self.reserve(self.listing_bytes(width, wanted.count, held), "listing the neighbours of")?;
        let row_width = if wanted.rank.is_none() { width } else { 0 };
        // Rows that another rank answers stay zero, so that the ranks' answers can be added.
        let mut distances_squared = zeros(queries.shape.rows * width);
        let mut rows = zeros(queries.shape.rows * row_width);
        let row_parts =
            rows.chunks_mut(BLOCK * width).chain(std::iter::repeat_with(Default::default));
        let parts = Vec::from_iter(distances_squared.chunks_mut(BLOCK * width).zip(row_parts));
        let criterion = |at: usize| [u32::from(asks(queries.order[at] as usize)), FOREIGN];
        let start = |(block, (distances, rows))| {
            let criteria = Criteria::new(queries.block_span(block), &criterion, bound)
                .filter(|_| self.engine().rank().holds(block))?;
            Some(Mutex::new(KnnBlock {
                criteria,
                waiting: Vec::new(),
                is_done: false,
                distances,
                rows,
            }))
        };
        let blocks = parts.into_par_iter().enumerate();
        let blocks = blocks.with_min_len(32).map(start).collect();
        let row_filter = RowFilter::new(space, &|at| [0, space.rows.order[at]], Some(wanted.count));
        let knn =
            KnnQuery { space, wanted, row_filter, blocks, is_streamed: AtomicBool::new(false) };

        // Few lists wait unless the rows are streamed, so until then the batches grow fast.
        let mut first = 0;
        let usual = (WAITING_BYTES / (BLOCK * wanted.count * size_of::<ListEntry>())).max(1);
        while first < knn.blocks.len() {
            let size = if knn.is_streamed.load(Relaxed) { usual } else { usual.max(7 * first) };
            let batch = first..knn.blocks.len().min(first + size);
            let takes = |block| batch.contains(&block) && knn.blocks[block].is_some();
            self.run("finding neighbours", &knn, takes, control)?;
            batch.clone().into_par_iter().with_min_len(8).for_each(|block| knn.finish(block));
            first = batch.end;
        }
        drop(knn);
        self.merge(bytemuck::cast_slice_mut(&mut distances_squared));
        self.merge(&mut rows);
        let positions = inverse(&queries.order);
        Ok(Neighbors { width, positions, distances_squared, rows })
    }
}

/// Fails unless so many `rows` hold `k` neighbours of a row, which may be `among` them.
pub(crate) fn ensure_neighbors(rows: usize, among: bool, k: usize, setting: Setting) -> Result<()> {
    require!(rows > 0, "there are no rows");
    let others = rows - usize::from(among);
    require!(
        others > 0 || k == 0,
        "there is only 1 row, which has no neighbours\n  Give more rows"
    );
    require!(
        k <= others,
        "there are only {rows} rows, too few for so many neighbours\n  Lower ",
        setting
    );
    require!(
        k <= MOST_NEIGHBORS,
        "{k} neighbours are more than the limit of {MOST_NEIGHBORS}\n  Lower ",
        setting
    );
    Ok(())
}

struct KnnBlock<'a> {
    criteria: Criteria,
    /// `[row][place]`: the nearest rows in the chunks so far, if there are several chunks.
    waiting: Vec<ListEntry>,
    is_done: bool,
    /// The block's part of the answer.
    distances: &'a mut [f64],
    rows: &'a mut [u32],
}

struct KnnQuery<'a> {
    space: &'a Space<'a>,
    wanted: KnnSpec,
    row_filter: RowFilter,
    blocks: Vec<Option<Mutex<KnnBlock<'a>>>>,
    is_streamed: AtomicBool,
}

impl<'a> KnnQuery<'a> {
    fn block(&self, block: usize) -> std::sync::MutexGuard<'_, KnnBlock<'a>> {
        lock(self.blocks[block].as_ref().expect("only blocks that seek are scheduled"))
    }

    /// The wanted rank, if a device sees all rows at once and so need not send its lists back.
    fn rank_for(&self, node: usize) -> Option<usize> {
        self.wanted.rank.filter(|_| node == ROOT)
    }

    /// Merges what a block has found under a node. `list` appends a row's entries, in any order.
    fn take(
        &self,
        block: usize,
        own: &mut KnnBlock,
        node: usize,
        mut list: impl FnMut(usize, &mut Vec<ListEntry>),
    ) {
        let count = self.wanted.count;
        let mut entries = Vec::new();
        if node != ROOT {
            self.is_streamed.store(true, Relaxed);
            own.waiting.resize(BLOCK * count, NOBODY);
        }
        for (row, position) in self.space.queries().block_span(block).enumerate() {
            entries.clear();
            list(row, &mut entries);
            entries.extend(own.waiting.chunks(count).nth(row).unwrap_or_default());
            entries.resize(entries.len().max(count), NOBODY);
            if node == ROOT {
                self.answer(own, row, position, &mut entries);
            } else {
                let farthest = entries.select_nth_unstable(count - 1).1.distance_squared();
                own.criteria.bounds[row] = own.criteria.bounds[row].min(farthest);
                own.waiting[row * count..][..count].copy_from_slice(&entries[..count]);
            }
        }
        own.is_done = node == ROOT;
    }

    fn answer(&self, own: &mut KnnBlock, row: usize, position: usize, entries: &mut [ListEntry]) {
        let KnnSpec { count, rank, width } = self.wanted;
        if let Some(rank) = rank {
            let distances = &mut own.distances[row * width..][..width];
            distances[1] = entries.select_nth_unstable(count - 1).1.distance_squared();
            distances[0] = entries[..count].select_nth_unstable(rank - 1).1.distance_squared();
            return;
        }
        entries.sort_unstable();
        self.write_list(own, row, position, entries.iter().copied());
    }

    /// Writes a row's answer from entries in rising order.
    fn write_list(
        &self,
        own: &mut KnnBlock,
        row: usize,
        position: usize,
        entries: impl Iterator<Item = ListEntry>,
    ) {
        let KnnSpec { count, width, .. } = self.wanted;
        // A row with enough earlier copies is not in its own list; then the last entry drops out.
        let itself = (count > width).then(|| self.space.rows.order[position]);
        let others = entries.filter(|entry| Some(entry.row()) != itself);
        let places =
            own.distances[row * width..][..width].iter_mut().zip(&mut own.rows[row * width..]);
        for ((distance, number), entry) in places.zip(others) {
            (*distance, *number) = (entry.distance_squared(), entry.row());
        }
    }

    /// Writes the answers of a block that waited for the last chunk.
    fn finish(&self, block: usize) {
        if let Some(mut own) = self.blocks[block].as_ref().map(lock).filter(|own| !own.is_done) {
            self.take(block, &mut own, ROOT, |_, _| {});
            own.waiting = Vec::new();
        }
    }
}

impl Query for KnnQuery<'_> {
    fn space(&self) -> &Space<'_> {
        self.space
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        self.block(block).criteria.may_want(self.space, &self.row_filter, block, node)
    }

    fn source(&self) -> KernelSource {
        let is_short = self.wanted.rank.is_none() && self.wanted.count <= SHORT_LIST;
        KernelSource {
            name: "knn",
            kind: KernelKind::Search,
            source: concat!(
                include_str!("../../../kernels/seek.cl"),
                include_str!("../../../kernels/knn.cl")
            ),
            defines: format!("-DPLACES={}", if is_short { SHORT_LIST } else { 0 }),
            radii_squared: Vec::new(),
        }
    }

    fn chunk_words(&self, chunk: TreeShape) -> usize {
        RowFilter::chunk_words(chunk)
    }

    fn chunk_state(&self, node: usize) -> Option<Vec<&[u32]>> {
        Some(self.row_filter.chunk_state(self.space.rows.shape, node, &[]))
    }

    fn block_words(&self, node: usize, _is_resident: bool) -> usize {
        self.rank_for(node).map_or(3 * self.wanted.count, |_| 4) * BLOCK
    }

    fn seed_words(&self) -> usize {
        Criteria::WORDS
    }

    fn scratch_words(&self, node: usize) -> usize {
        self.rank_for(node).map_or(0, |_| 2 * self.wanted.count * BLOCK)
    }

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        let sizes = self.rank_for(node).unwrap_or(0) << 16 | self.wanted.count;
        [self.space.home_under(block, node), sizes as u32]
    }

    fn merge_block(&self, block: usize, node: usize, state: &[u32]) {
        let own = &mut *self.block(block);
        let count = self.wanted.count;
        if self.rank_for(node).is_some() {
            for (at, distance) in own.distances.iter_mut().enumerate() {
                *distance = double_at(state, at % 2 * BLOCK + at / 2);
            }
            return own.is_done = true;
        }
        let entry = |at: usize| ListEntry::new(double_at(state, at), state[2 * count * BLOCK + at]);
        let list = |row: usize| (0..count).map(move |place| entry(place * BLOCK + row));
        if node != ROOT {
            return self.take(block, own, node, |row, entries| entries.extend(list(row)));
        }
        for (row, position) in self.space.queries().block_span(block).enumerate() {
            self.write_list(own, row, position, list(row));
        }
        own.is_done = true;
    }

    fn write_seed(&self, block: usize, seed: &mut [u32]) {
        self.block(block).criteria.write(seed);
    }

    fn walker(&self) -> Box<dyn FnMut(usize, usize) -> Work + '_> {
        let columns = self.space.normalization.columns();
        let mut scratch = (QueryGroup::new(columns), Tile::new(columns));
        let mut lists = Shortlists::new(self.space, self.wanted.count);
        Box::new(move |block, node| {
            let own = &mut *self.block(block);
            lists.start(block, &own.criteria);
            seek(self.space, &self.row_filter, (block, node), &mut scratch, &mut lists);
            self.take(block, own, node, |row, entries| lists.drain(row, entries));
            Work {
                exact_checks: std::mem::take(&mut lists.exact_checks),
                ..std::mem::take(&mut scratch.1.work)
            }
        })
    }
}
