//! The `nearest` and `link` queries, which are one search with two ideas of the best.
//!
//! Each query row seeks the best reference row within its bound whose key is below its limit and
//! whose label is not its own. Each node knows its least key, and its label if its rows share one.

use std::collections::HashMap;
use std::sync::Mutex;

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use crate::control::{Control, Result, Work, lock};
use crate::neighbors::index::Index;
use crate::neighbors::native::*;
use crate::neighbors::query::{Kernel, KernelSource, Minimum, Native, Question, Reach};
use crate::neighbors::space::Space;
use crate::points::{NONE, Radius};
use crate::tiles::{BLOCK, LEAF, Shape};

/// For each row: its tag, what it seeks, and the answer twice.
pub(crate) const SEARCH_BYTES: usize = 96;
/// Query rows that the CPU measures at once.
const BATCH: usize = 2;
/// The label of query rows that are not among the reference rows.
const FOREIGN: u32 = NONE - 1;

/// Per query row; [`NONE`] and infinity where there is none.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Nearest {
    pub(crate) rows: Vec<u32>,
    pub(crate) distances_squared: Vec<f64>,
}

impl Index<'_> {
    /// The nearest other row whose `key` is below the query row's `limit`, within a radius if one is
    /// given. Of equally near rows the lowest wins.
    pub(crate) fn nearest(
        &self,
        within: Option<Radius>,
        key: impl Fn(usize) -> u32 + Sync,
        limit: impl Fn(usize) -> u32 + Sync,
        control: &Control,
    ) -> Result<Nearest> {
        self.reserve(SEARCH_BYTES, "searching around")?;
        let closed = self.close_up(within, control)?;
        let horizon = closed.as_ref().and_then(|closed| closed.space.frame.horizon);
        let bound = within.map(|radius| self.space.untied(radius)).or(horizon.map(|h| h * h));
        let mut found =
            closed.as_ref().unwrap_or(self).nearest_within(bound, &key, &limit, control)?;
        if within.is_some() || closed.is_none() {
            return Ok(found);
        }
        drop(closed);
        // The others look across the gaps, where many rows may tie. So one asks for all its copies.
        let (queries, mut asks) = (self.space.queries().points, vec![false; found.rows.len()]);
        let (mut spokesmen, mut lonely) = (HashMap::new(), Vec::new());
        for row in (0..asks.len()).filter(|&row| found.rows[row] == NONE && limit(row) > 0) {
            let first = *spokesmen.entry((queries.fingerprint(row), limit(row))).or_insert(row);
            let spokesman = if queries.are_equal(row, first) { first } else { row };
            asks[spokesman] = true;
            lonely.push((row, spokesman));
        }
        let far =
            self.nearest_within(None, &key, &|row| limit(row) * u32::from(asks[row]), control)?;
        for (row, spokesman) in lonely {
            found.rows[row] = far.rows[spokesman];
            found.distances_squared[row] = far.distances_squared[spokesman];
        }
        Ok(found)
    }

    fn nearest_within(
        &self,
        radius_squared: Option<f64>,
        key: &(dyn Fn(usize) -> u32 + Sync),
        limit: &(dyn Fn(usize) -> u32 + Sync),
        control: &Control,
    ) -> Result<Nearest> {
        let is_self_query = self.space.is_self_query();
        let tag = |row| [key(row), row as u32];
        let seeker = |row| [limit(row), if is_self_query { row as u32 } else { FOREIGN }];
        let bound = radius_squared.unwrap_or(f64::INFINITY);
        let search = Search::new(&self.space, Best::Nearest, bound, &tag, &seeker);
        let words = self.search("finding nearest rows", search, 3, control)?;
        let unpack = |&[row, low, high]: &[u32; 3]| match row {
            NONE => (NONE, f64::INFINITY),
            _ => (row, f64::from_bits(u64::from(high) << 32 | u64::from(low))),
        };
        let (rows, distances_squared) =
            words.as_chunks().0.par_iter().with_min_len(1 << 14).map(unpack).unzip();
        Ok(Nearest { rows, distances_squared })
    }

    /// For each row that `asks`: the lowest rank among the rows within the radius that have another
    /// label, or [`NONE`]. Rows of rank `NONE` are never found.
    pub(crate) fn link(
        &self,
        radius: Radius,
        ranks: &[u32],
        labels: &[u32],
        asks: &[bool],
        control: &Control,
    ) -> Result<Vec<u32>> {
        let tag = |row: usize| [ranks[row], labels[row]];
        let seeker = |row: usize| if asks[row] { [NONE, labels[row]] } else { [0; 2] };
        let search =
            Search::new(&self.space, Best::LowestKey, self.space.untied(radius), &tag, &seeker);
        self.search("linking", search, 1, control)
    }

    fn search(
        &self,
        step: &str,
        search: Search,
        width: usize,
        control: &Control,
    ) -> Result<Vec<u32>> {
        let rank = self.engine.rank();
        let takes = |block| rank.holds(block) && search.blocks[block].is_some();
        self.run(step, Question::Minimum(&search), takes, control)?;
        let mut words = search.finish(width, |block| rank.holds(block));
        self.merge(&mut words);
        Ok(words)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Best {
    /// The nearest, then the lowest label. The label is found.
    Nearest,
    /// The lowest key, which is found.
    LowestKey,
}

/// A key and a label.
type Tag = [u32; 2];

/// What the rows of a block seek, and have found so far. A limit of 0 seeks nothing.
struct Seekers {
    limits: [u32; BLOCK],
    labels: [u32; BLOCK],
    found: [u32; BLOCK],
    /// Squared distances.
    bounds: [f64; BLOCK],
}

impl Seekers {
    const WORDS: usize = 5 * BLOCK;

    /// Keeps the better of what a row has and a candidate. Gives whether that is the candidate.
    fn offer(&mut self, best: Best, row: usize, found: u32, distance_squared: f64) -> bool {
        let is_better = match best {
            Best::Nearest => (distance_squared, found) < (self.bounds[row], self.found[row]),
            Best::LowestKey => distance_squared <= self.bounds[row] && found < self.limits[row],
        };
        if is_better {
            self.found[row] = found;
            match best {
                Best::Nearest => self.bounds[row] = distance_squared,
                Best::LowestKey => self.limits[row] = found,
            }
        }
        is_better
    }
}

struct Search<'a> {
    space: &'a Space<'a>,
    best: Best,
    /// By position.
    tags: Vec<Tag>,
    node_tags: Vec<Tag>,
    /// By block; `None` where no row seeks anything.
    blocks: Vec<Option<Box<Mutex<Seekers>>>>,
}

impl<'a> Search<'a> {
    /// `tag` is asked for each reference row, and `seeker`, for a limit and a label, for each query row.
    fn new(
        space: &'a Space<'a>,
        best: Best,
        radius_squared: f64,
        tag: &(dyn Fn(usize) -> Tag + Sync),
        seeker: &(dyn Fn(usize) -> Tag + Sync),
    ) -> Self {
        let mut tags: Vec<Tag> =
            space.rows.order.par_iter().with_min_len(4096).map(|&row| tag(row as usize)).collect();
        if best == Best::Nearest {
            hide_surplus_copies(space, &mut tags);
        }
        let shape = space.rows.shape;
        let mut node_tags = vec![[NONE; 2]; shape.nodes()];
        let leaves = node_tags[shape.leaves..].par_iter_mut().zip(tags.par_chunks(LEAF));
        leaves
            .with_min_len(256)
            .for_each(|(node, tags)| *node = tags.iter().copied().fold([NONE; 2], join));
        shape.fold_upwards(&mut node_tags, 1, join);

        let start_block = |rows: &[u32]| {
            let (mut limits, mut labels) = ([0; BLOCK], [0; BLOCK]);
            for (index, &row) in rows.iter().enumerate() {
                [limits[index], labels[index]] = seeker(row as usize);
            }
            let seekers =
                Seekers { limits, labels, found: [NONE; BLOCK], bounds: [radius_squared; BLOCK] };
            (limits != [0; BLOCK]).then(|| Box::new(Mutex::new(seekers)))
        };
        let blocks =
            space.queries().order.par_chunks(BLOCK).with_min_len(32).map(start_block).collect();
        Self { space, best, tags, node_tags, blocks }
    }

    fn seekers(&self, block: usize) -> std::sync::MutexGuard<'_, Seekers> {
        lock(self.blocks[block].as_ref().expect("only blocks that seek are scheduled"))
    }

    /// Per query row, in input order, the first `width` of: what was found, and the two halves of its
    /// squared distance. Zeros for blocks that are not `own`, so that the shards' words add up.
    fn finish(self, width: usize, own: impl Fn(usize) -> bool + Sync) -> Vec<u32> {
        let is_own: Vec<_> = (0..self.blocks.len()).map(own).collect();
        let blocks: Vec<_> =
            self.blocks.iter().map(|seekers| seekers.as_deref().map(lock)).collect();
        self.space.queries().to_input_order(width, |position, word| {
            let (block, row) = (position / BLOCK, position % BLOCK);
            match (&blocks[block], word) {
                _ if !is_own[block] => 0,
                (None, _) => NONE,
                (Some(seekers), 0) => seekers.found[row],
                (Some(seekers), half) => {
                    (seekers.bounds[row].to_bits() >> (32 * (half - 1))) as u32
                }
            }
        })
    }
}

/// Rows that are never found have no say in a node's label.
fn join(a: Tag, b: Tag) -> Tag {
    match (a, b) {
        ([NONE, _], other) | (other, [NONE, _]) => other,
        _ => [a[0].min(b[0]), if a[1] == b[1] { a[1] } else { NONE }],
    }
}

/// A copy cannot win if two earlier ones have no higher a key, as at least one of them is not the
/// seeker itself.
fn hide_surplus_copies(space: &Space, tags: &mut [Tag]) {
    for copies in space.rows.copies() {
        let mut least_keys = [NONE; 2];
        for &[_, position] in copies {
            let [key, _] = &mut tags[position as usize];
            if *key < least_keys[1] {
                least_keys = [least_keys[0].min(*key), least_keys[0].max(*key)];
            } else {
                *key = NONE;
            }
        }
    }
}

impl Reach for Search<'_> {
    fn space(&self) -> &Space<'_> {
        self.space
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        let (seekers, [key, label]) = (self.seekers(block), self.node_tags[node]);
        let eligible =
            (0..BLOCK).filter(|&row| key < seekers.limits[row] && label != seekers.labels[row]);
        let bound = eligible.map(|row| seekers.bounds[row]).reduce(f64::max);
        bound.is_some_and(|bound| self.space.is_in_reach(block, node, bound))
    }
}

impl Kernel for Search<'_> {
    fn source(&self) -> KernelSource {
        KernelSource {
            name: "search",
            source: include_str!("../../../kernels/search.cl"),
            defines: format!("-DBY_KEY={}", u8::from(self.best == Best::LowestKey)),
            radii_squared: Vec::new(),
        }
    }

    fn chunk_words(&self, chunk: Shape) -> usize {
        2 * (chunk.rows + chunk.nodes())
    }

    fn block_words(&self, _is_resident: bool) -> usize {
        Seekers::WORDS
    }

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        let span = self.space.rows.shape.span(node);
        let home = (self.space.home(block) * LEAF).clamp(span.start, span.end - 1);
        [((home - span.start) / LEAF) as u32, 0]
    }

    fn merge_block(&self, block: usize, state: &[u32]) {
        let mut seekers = self.seekers(block);
        let bounds =
            state[3 * BLOCK..].as_chunks::<2>().0.iter().map(|&halves| bytemuck::cast(halves));
        for (row, (&found, bound)) in state[2 * BLOCK..].iter().zip(bounds).enumerate() {
            seekers.offer(self.best, row, found, bound);
        }
    }
}

impl Minimum for Search<'_> {
    fn chunk_state(&self, node: usize) -> Vec<u32> {
        let shape = self.space.rows.shape;
        let nodes = shape.extract(node, &self.node_tags, 1);
        [self.tags[shape.span(node)].as_flattened(), nodes.as_flattened()].concat()
    }

    fn write_block_state(&self, block: usize, state: &mut [u32]) {
        let seekers = self.seekers(block);
        let (numbers, bounds) = state.split_at_mut(3 * BLOCK);
        numbers.copy_from_slice([seekers.limits, seekers.labels, seekers.found].as_flattened());
        bounds.copy_from_slice(bytemuck::cast_slice(&seekers.bounds));
    }
}

impl Native for Search<'_> {
    fn walker(&self) -> Box<dyn FnMut(usize, usize) -> Work + '_> {
        let (search, space) = (self, self.space);
        let mut scratch = (Group::new(space.frame.columns()), Tile::new(space.frame.columns()));
        Box::new(move |block, node| {
            let ((group, tile), seekers) = (&mut scratch, &mut *search.seekers(block));
            dispatch!(space.simd, simd => {
                group.load(simd, space, block);
                let (reaches, reach, node_wanted_by, tile_wanted_by) = ([0.0; BLOCK], 0.0, 0, 0);
                let mut searcher = Searcher {
                    simd, search, group, tile, seekers, reaches, reach, node_wanted_by, tile_wanted_by,
                };
                (0..BLOCK).for_each(|row| searcher.set_reach(row));
                searcher.set_block_reach();
                walk(space, block, node, space.home(block), &mut searcher);
                if searcher.tile.rows() > 0 {
                    searcher.search_tile();
                }
            });
            std::mem::take(&mut scratch.1.work)
        })
    }
}

/// A node is entered only if some single row wants it, so an outlier or a density peak does not drag
/// its block over the whole data.
struct Searcher<'a, S> {
    simd: S,
    search: &'a Search<'a>,
    group: &'a mut Group,
    tile: &'a mut Tile,
    seekers: &'a mut Seekers,
    /// The squared bounds as the filter sees them, and the greatest.
    reaches: [f32; BLOCK],
    reach: f32,
    /// A bit per query row.
    node_wanted_by: u128,
    tile_wanted_by: u128,
}

impl<S: Simd> Searcher<'_, S> {
    fn set_reach(&mut self, row: usize) {
        let margins = self.search.space.frame.margins;
        let reach = margins.outer(margins.radius(self.seekers.bounds[row]), self.group.slacks[row]);
        self.reaches[row] = if self.seekers.limits[row] > 0 { reach } else { 0.0 };
    }

    #[inline(always)]
    fn set_block_reach(&mut self) {
        // Floats that are not negative sort as their bits do, and that compiles to vector code.
        self.reach =
            f32::from_bits(self.reaches.iter().fold(0, |most, reach| reach.to_bits().max(most)));
    }

    #[inline(always)]
    fn search_tile(&mut self) {
        self.simd.vectorize(
            #[inline(always)]
            || self.search_tile_inlined(),
        );
    }

    #[inline(always)]
    fn search_tile_inlined(&mut self) {
        let (simd, space, lanes) = (self.simd, self.search.space, S::f32s::LEN);
        self.group.choose_form(space, self.reach);
        let sides = self.tile.seal(simd, space, self.group);
        let near = self.group.rows_near(simd, space, &sides[..space.frame.boxed()], &self.reaches);
        let (mut keys, mut labels) = (Line::default(), Line::default());
        for (slot, &position) in self.tile.positions.0[..self.tile.rows()].iter().enumerate() {
            [keys.0[slot], labels.0[slot]] = self.search.tags[position as usize];
        }
        let mut list = [0; BLOCK];
        for batch in list_rows::<BATCH>(near & self.tile_wanted_by, &mut list) {
            self.tile.work.pairs += (BATCH * self.tile.rows()) as u64;
            for first in (0..self.tile.rows()).step_by(STRIP * lanes) {
                let sums = self.tile.measure(simd, space, self.group, batch, first);
                for (sums, &row) in
                    sums.iter().zip(batch).filter(|&(_, &row)| usize::from(row) != NOBODY)
                {
                    let row = usize::from(row);
                    let (threshold, mut candidates) = (self.threshold(row), 0);
                    for (vector, sum) in sums.iter().enumerate() {
                        let slots = first + vector * lanes..first + (vector + 1) * lanes;
                        let is_candidate = sum.simd_le(threshold)
                            & S::u32s::from_slice(simd, &keys.0[slots.clone()])
                                .simd_lt(self.seekers.limits[row])
                            & S::u32s::from_slice(simd, &labels.0[slots])
                                .simd_ne(self.seekers.labels[row]);
                        candidates |= is_candidate.to_bitmask() << (vector * lanes);
                    }
                    if candidates != 0 {
                        let mut measured = [0.0; TILE];
                        sums.iter()
                            .zip(measured.chunks_exact_mut(lanes))
                            .for_each(|(sum, slots)| sum.store_slice(slots));
                        self.consider(row, candidates, first, &measured);
                    }
                }
            }
        }
        self.set_block_reach();
        self.tile.advance();
        self.tile_wanted_by = if self.tile.rows() > 0 { self.node_wanted_by } else { 0 };
    }

    /// What a tile may measure for a row that is within the bound.
    #[inline(always)]
    fn threshold(&self, row: usize) -> f32 {
        self.reaches[row] + self.group.cancellation(self.search.space, row)
            - self.group.omitted(row)
    }

    /// Lets doubles judge the candidates of a strip, the likeliest first: it rules out most others.
    #[inline(never)]
    fn consider(
        &mut self,
        row: usize,
        mut candidates: u64,
        first_slot: usize,
        measured: &[f32; TILE],
    ) {
        let (search, query) = (self.search, self.group.block * BLOCK + row);
        loop {
            let (threshold, mut likeliest, mut unseen) = (self.threshold(row), None, candidates);
            while unseen != 0 {
                let lane = unseen.trailing_zeros() as usize;
                unseen &= unseen - 1;
                let position = self.tile.positions.0[first_slot + lane] as usize;
                let (promise, is_open) = match search.best {
                    Best::Nearest => (f64::from(measured[lane]), measured[lane] <= threshold),
                    Best::LowestKey => {
                        let key = search.tags[position][0];
                        (key.into(), key < self.seekers.limits[row])
                    }
                };
                candidates &= !(u64::from(!is_open) << lane);
                if is_open && likeliest.is_none_or(|(best, _, _)| promise < best) {
                    likeliest = Some((promise, lane, position));
                }
            }
            let Some((_, lane, position)) = likeliest else { return };
            candidates ^= 1 << lane;
            self.tile.work.exact_checks += 1;
            let [key, label] = search.tags[position];
            let found = if search.best == Best::Nearest { label } else { key };
            if self.seekers.offer(
                search.best,
                row,
                found,
                search.space.distance_squared(query, position),
            ) {
                self.set_reach(row);
            }
        }
    }
}

impl<S: Simd> Visitor for Searcher<'_, S> {
    #[inline(always)]
    fn enters(&mut self, node: usize, (least, _): (f32, f32)) -> bool {
        if least > self.reach {
            return false;
        }
        let (simd, space, lanes) = (self.simd, self.search.space, S::u32s::LEN);
        let [key, label] = self.search.node_tags[node];
        let mut eligible = 0;
        for first in (0..BLOCK).step_by(lanes) {
            let is_eligible = S::u32s::from_slice(simd, &self.seekers.limits[first..][..lanes])
                .simd_gt(key)
                & S::u32s::from_slice(simd, &self.seekers.labels[first..][..lanes]).simd_ne(label);
            eligible |= u128::from(is_eligible.to_bitmask()) << first;
        }
        if eligible != 0 {
            eligible &= self.group.rows_near(simd, space, space.rows.sides(node), &self.reaches);
        }
        self.node_wanted_by = eligible;
        eligible != 0
    }

    #[inline(always)]
    fn visit(&mut self, leaf: usize) {
        self.tile.sieve(self.simd, self.search.space, self.group.block, leaf, self.reach);
        self.tile_wanted_by |= self.node_wanted_by;
        if self.tile.rows() == TILE {
            self.search_tile();
        }
    }
}
