//! The `knn` query: the nearest rows of each query row, or only its distances at two ranks.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::shortlist::{ListEntry, Shortlists};
use crate::control::{Control, Result, STRETCH, Setting, Work, lock, require};
use crate::neighbors::index::Index;
use crate::neighbors::native::{QueryGroup, Tile, seek};
use crate::neighbors::query::{KernelKind, KernelSource, Query};
use crate::neighbors::row_filter::{Criteria, FOREIGN, RowFilter, double_at};
use crate::neighbors::space::Space;
use crate::points::NONE;
use crate::tiles::{BLOCK, ROOT, TreeShape, inverse};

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
    /// The lists of each block of positions. Whoever finds them allocates them, so nobody clears all that memory first.
    blocks: Vec<BlockLists>,
}

/// The lists of a block, end to end. A query for two ranks has two distances for each, and no `rows`.
#[derive(Debug, Default)]
struct BlockLists {
    distances_squared: Vec<f64>,
    rows: Vec<u32>,
}

impl BlockLists {
    fn blank(wanted: KnnSpec) -> Self {
        let length = BLOCK * wanted.width;
        let rows = vec![0; if wanted.rank.is_none() { length } else { 0 }];
        Self { distances_squared: vec![0.0; length], rows }
    }
}

impl Neighbors {
    /// `positions` says where each row has its list, and `write` fills in the list at a position.
    pub(crate) fn new(
        positions: Vec<u32>,
        width: usize,
        write: impl Fn(usize, &mut [f64], &mut [u32]) + Sync,
    ) -> Self {
        let block = |first: usize| {
            let mut own = BlockLists::blank(KnnSpec { count: width, rank: None, width });
            let lists = own.distances_squared.chunks_mut(width).zip(own.rows.chunks_mut(width));
            for (position, (distances, rows)) in (first..positions.len()).zip(lists) {
                write(position, distances, rows);
            }
            own
        };
        let blocks = (0..positions.len()).into_par_iter().step_by(BLOCK).map(block).collect();
        Self { width, positions, blocks }
    }

    /// Takes over the lists that some `askers` have `found` among some `rows`, for each place of an asker that `is_taken`.
    pub(crate) fn adopt(
        &mut self,
        found: &Self,
        askers: &[u32],
        rows: &[u32],
        is_taken: impl Fn(usize) -> bool,
    ) {
        for place in (0..askers.len()).filter(|&place| is_taken(place)) {
            let others = found.rows(place).iter().map(|&other| rows[other as usize]);
            self.set(askers[place] as usize, found.distances_squared(place), others);
        }
    }

    fn set(&mut self, row: usize, distances_squared: &[f64], rows: impl Iterator<Item = u32>) {
        let (block, span) = self.place(row);
        let own = &mut self.blocks[block];
        own.distances_squared[span.clone()].copy_from_slice(distances_squared);
        span.zip(rows).for_each(|(at, row)| own.rows[at] = row);
    }

    /// Memory for each query row that keeps `width` neighbours.
    pub(crate) fn row_bytes(width: usize) -> usize {
        12 * width.min(MOST_NEIGHBORS) + 48
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn len(&self) -> usize {
        self.positions.len()
    }

    #[inline]
    fn place(&self, row: usize) -> (usize, std::ops::Range<usize>) {
        let position = self.positions[row] as usize;
        let start = position % BLOCK * self.width;
        (position / BLOCK, start..start + self.width)
    }

    /// The squared distances of a query row's neighbours. Panics if there is no such row.
    pub fn distances_squared(&self, row: usize) -> &[f64] {
        let (block, span) = self.place(row);
        &self.blocks[block].distances_squared[span]
    }

    /// The row numbers of a query row's neighbours, from 0. Panics if there is no such row.
    pub fn rows(&self, row: usize) -> &[u32] {
        let (block, span) = self.place(row);
        &self.blocks[block].rows[span]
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
        self.knn_of(&|_| true, k, control)
    }

    /// Only the list of a row that `asks` may be read.
    pub(crate) fn knn_of(
        &self,
        asks: &(dyn Fn(usize) -> bool + Sync),
        k: usize,
        control: &Control,
    ) -> Result<Neighbors> {
        require!(k > 0, "no neighbours were asked for\n  Raise ", Setting::K);
        self.ensure_neighbors(k, Setting::K)?;
        let count = k + usize::from(self.space.is_self_query());
        self.neighbors(KnnSpec { count, rank: None, width: k }, asks, control)
    }

    /// Each row's distances to its `inner`-th and its `k`-th nearest other row; the 0-th is itself.
    pub(crate) fn ranked_distances(
        &self,
        inner: usize,
        k: usize,
        control: &Control,
    ) -> Result<Neighbors> {
        assert!(self.space.is_self_query() && inner <= k && k <= MOST_NEIGHBORS);
        self.neighbors(
            KnnSpec { count: k + 1, rank: Some(inner + 1), width: 2 },
            &|_| true,
            control,
        )
    }

    /// Fails unless each query row has `k` neighbours, which the user asked for with `setting`.
    pub(crate) fn ensure_neighbors(&self, k: usize, setting: Setting) -> Result<()> {
        ensure_neighbors(self.points().rows(), self.space.is_self_query(), k, setting)
    }

    fn neighbors(
        &self,
        wanted: KnnSpec,
        asks: &(dyn Fn(usize) -> bool + Sync),
        control: &Control,
    ) -> Result<Neighbors> {
        let closed = self.compress_gaps(None, control)?;
        let Some((near, horizon)) =
            closed.as_ref().and_then(|near| Some((near, near.space.normalization.horizon?)))
        else {
            return self.neighbors_within(wanted, f64::INFINITY, asks, 1, control);
        };
        let mut found = near.neighbors_within(wanted, horizon * horizon, asks, 1, control)?;
        drop(closed);
        let is_short =
            |row| asks(row) && found.distances_squared(row)[wanted.width - 1].is_infinite();
        let are_short = Vec::from_iter((0..found.len()).map(is_short));
        if are_short.contains(&true) {
            let far =
                self.neighbors_within(wanted, f64::INFINITY, &|row| are_short[row], 2, control)?;
            for row in (0..found.len()).filter(|&row| are_short[row]) {
                let rows = if wanted.rank.is_none() { far.rows(row) } else { &[] };
                found.set(row, far.distances_squared(row), rows.iter().copied());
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
        let row_filter = RowFilter::new(space, &|at| [0, space.rows.order[at]], Some(wanted.count));
        let start = |block: usize| {
            let any_asks =
                queries.order[queries.block_span(block)].iter().any(|&row| asks(row as usize));
            (any_asks && self.engine().rank().holds(block)).then(Mutex::default)
        };
        let blocks =
            (0..queries.shape.blocks()).into_par_iter().with_min_len(256).map(start).collect();
        let is_streamed = AtomicBool::new(false);
        let all_ask = (0..queries.shape.rows).into_par_iter().with_min_len(STRETCH).all(asks);
        let knn = KnnQuery { space, wanted, bound, asks, all_ask, row_filter, blocks, is_streamed };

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
        let found = |block: &Option<Mutex<KnnBlock>>| {
            block.as_ref().map(|own| std::mem::take(&mut lock(own).found)).unwrap_or_default()
        };
        let mut blocks = Vec::from_iter(knn.blocks.iter().map(found));
        drop(knn);
        if self.engine().communicator.is_some() {
            blocks.chunks_mut(usual).for_each(|some| self.merge_lists(some, wanted));
        }
        Ok(Neighbors { width, positions: inverse(&queries.order), blocks })
    }

    /// Gives each rank the lists of all. Those that another rank has found count as zeros, so that they can be added.
    fn merge_lists(&self, blocks: &mut [BlockLists], wanted: KnnSpec) {
        let missing = blocks.iter_mut().filter(|own| own.distances_squared.is_empty());
        missing.for_each(|own| *own = BlockLists::blank(wanted));
        let mut parts: Vec<&mut [u32]> = Vec::new();
        for BlockLists { distances_squared, rows } in blocks {
            parts.extend([bytemuck::cast_slice_mut(distances_squared), &mut rows[..]]);
        }
        let mut words = Vec::from_iter(parts.iter().flat_map(|part| part.iter().copied()));
        self.merge(&mut words);
        parts.into_iter().flatten().zip(words).for_each(|(own, word)| *own = word);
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

#[derive(Default)]
struct KnnBlock {
    /// `[row][place]`: the nearest rows in the chunks so far, if there are several chunks.
    waiting: Vec<ListEntry>,
    /// The squared distance of each row's farthest among those.
    farthest: Vec<f64>,
    /// This is empty until the block is done.
    found: BlockLists,
}

struct KnnQuery<'a> {
    space: &'a Space<'a>,
    wanted: KnnSpec,
    /// The greatest squared distance that is wanted.
    bound: f64,
    asks: &'a (dyn Fn(usize) -> bool + Sync),
    all_ask: bool,
    row_filter: RowFilter,
    blocks: Vec<Option<Mutex<KnnBlock>>>,
    is_streamed: AtomicBool,
}

impl KnnQuery<'_> {
    fn block(&self, block: usize) -> std::sync::MutexGuard<'_, KnnBlock> {
        lock(self.blocks[block].as_ref().expect("only blocks that seek are scheduled"))
    }

    fn criteria(&self, block: usize, own: &KnnBlock) -> Criteria {
        let queries = self.space.queries();
        let criterion = |at: usize| [u32::from((self.asks)(queries.order[at] as usize)), FOREIGN];
        let mut criteria = Criteria::new(queries.block_span(block), &criterion, self.bound)
            .expect("a row of the block asks");
        criteria
            .bounds
            .iter_mut()
            .zip(&own.farthest)
            .for_each(|(bound, own)| *bound = own.min(*bound));
        criteria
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
        if node == ROOT {
            own.found = BlockLists::blank(self.wanted);
        } else {
            self.is_streamed.store(true, Relaxed);
            own.waiting.resize(BLOCK * count, NOBODY);
            own.farthest.resize(BLOCK, f64::INFINITY);
        }
        for (row, position) in self.space.queries().block_span(block).enumerate() {
            entries.clear();
            list(row, &mut entries);
            entries.extend(own.waiting.chunks(count).nth(row).unwrap_or_default());
            entries.resize(entries.len().max(count), NOBODY);
            if node == ROOT {
                self.answer(own, row, position, &mut entries);
            } else {
                own.farthest[row] = entries.select_nth_unstable(count - 1).1.distance_squared();
                own.waiting[row * count..][..count].copy_from_slice(&entries[..count]);
            }
        }
    }

    fn answer(&self, own: &mut KnnBlock, row: usize, position: usize, entries: &mut [ListEntry]) {
        let KnnSpec { count, rank, width } = self.wanted;
        if let Some(rank) = rank {
            let distances = &mut own.found.distances_squared[row * width..][..width];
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
        let BlockLists { distances_squared, rows } = &mut own.found;
        let places =
            distances_squared[row * width..][..width].iter_mut().zip(&mut rows[row * width..]);
        for ((distance, number), entry) in places.zip(others) {
            (*distance, *number) = (entry.distance_squared(), entry.row());
        }
    }

    /// Writes the answers of a block that waited for the last chunk.
    fn finish(&self, block: usize) {
        if let Some(mut own) = self.blocks[block].as_ref().map(lock)
            && own.found.distances_squared.is_empty()
        {
            self.take(block, &mut own, ROOT, |_, _| {});
            (own.waiting, own.farthest) = Default::default();
        }
    }
}

impl Query for KnnQuery<'_> {
    fn space(&self) -> &Space<'_> {
        self.space
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        self.criteria(block, &self.block(block)).may_want(self.space, &self.row_filter, block, node)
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

    fn shares_seed(&self, node: usize) -> bool {
        self.all_ask && node == ROOT
    }

    fn scratch_words(&self, node: usize) -> usize {
        self.rank_for(node).map_or(0, |_| 2 * self.wanted.count * BLOCK)
    }

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        let rank = self.rank_for(node).unwrap_or(0);
        let sizes = usize::from(self.shares_seed(node)) << 31 | rank << 16 | self.wanted.count;
        [self.space.home_under(block, node), sizes as u32]
    }

    fn merge_block(&self, block: usize, node: usize, state: &[u32]) {
        let own = &mut *self.block(block);
        let count = self.wanted.count;
        let entry = |at: usize| ListEntry::new(double_at(state, at), state[2 * count * BLOCK + at]);
        let list = |row: usize| (0..count).map(move |place| entry(place * BLOCK + row));
        if node != ROOT {
            return self.take(block, own, node, |row, entries| entries.extend(list(row)));
        }
        own.found = BlockLists::blank(self.wanted);
        if self.wanted.rank.is_some() {
            for (at, distance) in own.found.distances_squared.iter_mut().enumerate() {
                *distance = double_at(state, at % 2 * BLOCK + at / 2);
            }
            return;
        }
        // Most rows are their own nearest. Their lists are copied place by place, which is several times as fast.
        let width = self.wanted.width;
        let (doubles, labels) = state.split_at(2 * count * BLOCK);
        let places = doubles.as_chunks::<2>().0.chunks(BLOCK).zip(labels.chunks(BLOCK));
        for (at, (doubles, labels)) in places.skip(count - width).enumerate() {
            let distances = own.found.distances_squared.chunks_exact_mut(width);
            distances.zip(doubles).for_each(|(list, &double)| list[at] = bytemuck::cast(double));
            let rows = own.found.rows.chunks_exact_mut(width);
            rows.zip(labels).for_each(|(list, &label)| list[at] = label);
        }
        for (row, position) in self.space.queries().block_span(block).enumerate() {
            if count > width && labels[row] != self.space.rows.order[position] {
                self.write_list(own, row, position, list(row));
            }
        }
    }

    fn write_seed(&self, block: usize, seed: &mut [u32]) {
        self.criteria(block, &self.block(block)).write(seed);
    }

    fn walker(&self) -> Box<dyn FnMut(usize, usize) -> Work + '_> {
        let columns = self.space.normalization.columns();
        let mut scratch = (QueryGroup::new(columns), Tile::new(columns));
        let mut lists = Shortlists::new(self.space, self.wanted.count);
        Box::new(move |block, node| {
            let own = &mut *self.block(block);
            lists.start(block, &self.criteria(block, own));
            seek(self.space, &self.row_filter, (block, node), &mut scratch, &mut lists);
            self.take(block, own, node, |row, entries| lists.drain(row, entries));
            Work {
                exact_checks: std::mem::take(&mut lists.exact_checks),
                ..std::mem::take(&mut scratch.1.work)
            }
        })
    }
}
