//! The `nearest`, `link` and `reach` queries: one search with three definitions of the best row.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use rayon::prelude::*;

use super::Upcoming;
use crate::control::{Control, Result, Work, lock};
use crate::device::Devices;
use crate::neighbors::index::Index;
use crate::neighbors::native::{Candidates, QueryGroup, ResultSet, Tile, seek};
use crate::neighbors::opencl::GraphSpec;
use crate::neighbors::query::{KernelKind, KernelSource, Query};
use crate::neighbors::row_filter::{Criteria, FOREIGN, RowFilter, Tag, double_at};
use crate::neighbors::space::Space;
use crate::neighbors::spanning::Joins;
use crate::points::{NONE, Radius};
use crate::tiles::{BLOCK, TreeShape, inverse};

/// Bytes for each row: its tag, its criteria, and the answer twice.
pub(crate) const SEARCH_BYTES: usize = 96;

const LINKING: &str = "linking";
const SPANNING: &str = "spanning";

/// Each query row's nearest row and squared distance, or [`NONE`] and infinity.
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
        let closed = self.compress_gaps(within, control)?;
        let horizon = closed.as_ref().and_then(|closed| closed.space.normalization.horizon);
        let bound =
            within.map(|radius| self.space.untied_squared(radius)).or(horizon.map(|h| h * h));
        let mut found =
            closed.as_ref().unwrap_or(self).nearest_within(bound, &key, &limit, control)?;
        if within.is_some() || closed.is_none() {
            return Ok(found);
        }
        drop(closed);
        // Rows with no answer search across the gaps. Ties abound there, so copies share a search.
        let queries = self.space.queries().points;
        let mut asks = vec![false; found.rows.len()];
        let mut representatives = HashMap::new();
        let mut unanswered = Vec::new();
        for row in (0..asks.len()).filter(|&row| found.rows[row] == NONE && limit(row) > 0) {
            let first =
                *representatives.entry((queries.fingerprint(row), limit(row))).or_insert(row);
            let representative = if queries.are_equal(row, first) { first } else { row };
            asks[representative] = true;
            unanswered.push((row, representative));
        }
        let far =
            self.nearest_within(None, &key, &|row| limit(row) * u32::from(asks[row]), control)?;
        for (row, representative) in unanswered {
            found.rows[row] = far.rows[representative];
            found.distances_squared[row] = far.distances_squared[representative];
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
        let rows = &self.space.rows.order;
        let queries = &self.space.queries().order;
        let tag = |at: usize| [key(rows[at] as usize), rows[at]];
        let criterion = |at: usize| {
            [limit(queries[at] as usize), if is_self_query { queries[at] } else { FOREIGN }]
        };
        let bound = radius_squared.unwrap_or(f64::INFINITY);
        let start = SearchResults::start(&self.space, bound, &criterion);
        let found = self.search("finding nearest rows", Best::Nearest, &tag, start, control)?;
        let answer = |at: u32| match found.at(at as usize) {
            (NONE, _) => (NONE, f64::INFINITY),
            answer => answer,
        };
        let (rows, distances_squared) =
            inverse(queries).into_par_iter().with_min_len(1 << 14).map(answer).unzip();
        Ok(Nearest { rows, distances_squared })
    }

    /// For each position that `asks`: the lowest key within the radius that has another label. Rows
    /// whose key is [`NONE`] are never found. All slices are indexed by position.
    pub(in crate::neighbors) fn link(
        &self,
        radius: Radius,
        keys: &[u32],
        labels: &[u32],
        asks: &(dyn Fn(usize) -> bool + Sync),
        control: &Control,
    ) -> Result<SearchResults> {
        let start =
            SearchResults::across(&self.space, self.space.untied_squared(radius), labels, asks);
        self.search(LINKING, Best::LowestKey, &|at| [keys[at], labels[at]], start, control)
    }

    /// For each position that `asks`: the key of its most reachable row in another component, and
    /// that edge's squared height. If there is none: [`NONE`], and a height that all its edges
    /// exceed. All slices are indexed by position.
    ///
    /// Of equal rows only two can be found. So the copies after the one with the lowest key must
    /// share a component, or each be a component of its own.
    pub(in crate::neighbors) fn reach(
        &self,
        reachability: Reachability,
        keys: &[u32],
        components: &[u32],
        asks: &(dyn Fn(usize) -> bool + Sync),
        control: &Control,
    ) -> Result<SearchResults> {
        let start = SearchResults::across(&self.space, f64::INFINITY, components, asks);
        let tag = |at: usize| [keys[at], components[at]];
        self.search(SPANNING, Best::Reachable(reachability), &tag, start, control)
    }

    /// Runs all rounds of [`Self::link`], or with `cores` of [`Self::reach`], on one device if it
    /// can, and then updates `components`.
    pub(in crate::neighbors) fn span_at_once(
        &self,
        (ranks, cores): (&[u32], Option<&[f64]>),
        horizon_squared: f64,
        (components, count): (&mut Vec<u32>, usize),
        control: &Control,
    ) -> Result<Option<Joins>> {
        let engine = self.engine();
        let is_starting = engine.is(Devices::Auto) && !engine.is_ready();
        if count < 2 || !engine.has_begun() || is_starting || engine.communicator.is_some() {
            return Ok(None);
        }
        let (step, best) = match cores {
            Some(cores) => (SPANNING, Best::Reachable(Reachability { cores, ceilings: &[] })),
            None => (LINKING, Best::LowestKey),
        };
        let mut idle = SearchResults::across(&self.space, horizon_squared, components, &|_| false);
        let search =
            &SearchQuery::new(&self.space, best, &|at| [ranks[at], components[at]], &mut idle);
        let graph = GraphSpec { search, ranks, horizon_squared, count };
        let found = self.span_on_device(step, graph, control)?;
        Ok(found.map(|(joins, joined)| {
            *components = joined;
            joins
        }))
    }

    fn search(
        &self,
        step: &str,
        best: Best,
        tag: &(dyn Fn(usize) -> Tag + Sync),
        mut found: SearchResults,
        control: &Control,
    ) -> Result<SearchResults> {
        let rank = self.engine().rank();
        let search = SearchQuery::new(&self.space, best, tag, &mut found);
        let takes = |block| rank.holds(block) && search.blocks[block].is_some();
        self.run(step, &search, takes, control)?;
        drop(search);
        if self.engine().communicator.is_some() {
            self.merge_results(best, &mut found);
        }
        Ok(found)
    }

    /// All ranks have the same active blocks, so they can add up results with zeros for the
    /// others'.
    fn merge_results(&self, best: Best, SearchResults { places, results }: &mut SearchResults) {
        let mut found = Vec::new();
        let mut bounds = Vec::new();
        let has_own_bounds = !matches!(best, Best::LowestKey);
        for (block, &place) in places.iter().enumerate() {
            let Some(results) = results.get(place as usize) else { continue };
            let is_own = self.engine().rank().holds(block);
            found.push(if is_own { results.found } else { [0; BLOCK] });
            if has_own_bounds {
                bounds.push(if is_own { results.criteria.bounds } else { [0.0; BLOCK] });
            }
        }
        self.merge(found.as_flattened_mut());
        self.merge(bytemuck::cast_slice_mut(bounds.as_flattened_mut()));
        results.iter_mut().zip(found).for_each(|(results, all)| results.found = all);
        results.iter_mut().zip(bounds).for_each(|(results, all)| results.criteria.bounds = all);
    }
}

/// The criteria of the query rows, and the best row that each has found so far.
pub(in crate::neighbors) struct SearchResults {
    /// Each block's index in `results`, or [`NONE`] if none of its rows searches.
    places: Vec<u32>,
    /// The results are one array, as the allocator is slow to free many small pieces.
    results: Vec<BlockResults>,
}

impl SearchResults {
    /// Starts with nothing found. `criterion` gives the limit and the label for a query row's
    /// position. It is called twice, and must give the same answer.
    fn start(
        space: &Space,
        radius_squared: f64,
        criterion: &(dyn Fn(usize) -> Tag + Sync),
    ) -> Self {
        let queries = space.queries();
        let count = space.queries().shape.blocks();
        let seeks = |&block: &usize| queries.block_span(block).any(|at| criterion(at)[0] > 0);
        let blocks: Vec<_> = (0..count).into_par_iter().with_min_len(32).filter(seeks).collect();
        let mut places = vec![NONE; count];
        blocks.iter().zip(0..).for_each(|(&block, place)| places[block] = place);
        let start_block = |block: usize| {
            let criteria = Criteria::new(queries.block_span(block), criterion, radius_squared);
            BlockResults { criteria: criteria.expect("a row of it seeks"), found: [NONE; BLOCK] }
        };
        Self { places, results: blocks.into_par_iter().with_min_len(32).map(start_block).collect() }
    }

    /// Each row that `asks` seeks rows with another label.
    fn across(
        space: &Space,
        radius_squared: f64,
        labels: &[u32],
        asks: &(dyn Fn(usize) -> bool + Sync),
    ) -> Self {
        Self::start(space, radius_squared, &|at| if asks(at) { [NONE, labels[at]] } else { [0; 2] })
    }

    /// What a position has found, or [`NONE`], and its squared bound.
    pub(in crate::neighbors) fn at(&self, position: usize) -> (u32, f64) {
        let (place, row) = (self.places[position / BLOCK], position % BLOCK);
        let results = self.results.get(place as usize);
        results.map_or((NONE, 0.0), |results| (results.found[row], results.criteria.bounds[row]))
    }
}

#[derive(Clone, Copy)]
pub(in crate::neighbors) struct Reachability<'a> {
    /// Squared core distances, by position. Keys rise with them.
    pub(in crate::neighbors) cores: &'a [f64],
    /// For each component, the bits of a squared height that its least edge does not exceed. Blocks
    /// share these, so how far a row looks depends on timing, but the least edge does not.
    pub(in crate::neighbors) ceilings: &'a [AtomicU64],
}

#[derive(Clone, Copy)]
enum Best<'a> {
    /// The nearest row, then the lowest label. The result is the label.
    Nearest,
    /// The row with the lowest key. The result is the key.
    LowestKey,
    /// The least maximum of the distance and both cores, then the lowest key, which is the result.
    Reachable(Reachability<'a>),
}

/// A block's criteria, and what its rows have found so far.
struct BlockResults {
    criteria: Criteria,
    found: [u32; BLOCK],
}

impl BlockResults {
    fn improves(&self, row: usize, height: f64, found: u32) -> bool {
        (height, found) < (self.criteria.bounds[row], self.found[row])
    }

    /// Keeps a candidate if it beats what the row has, and returns whether it did.
    fn offer(&mut self, best: Best, row: usize, found: u32, height: f64) -> bool {
        let is_better = match best {
            Best::LowestKey => {
                height <= self.criteria.bounds[row] && found < self.criteria.limits[row]
            }
            _ => self.improves(row, height, found),
        };
        if is_better {
            self.found[row] = found;
            match best {
                Best::LowestKey => self.criteria.limits[row] = found,
                _ => self.criteria.bounds[row] = height,
            }
        }
        is_better
    }
}

struct SearchQuery<'a> {
    space: &'a Space<'a>,
    best: Best<'a>,
    row_filter: RowFilter,
    /// Each block's results, or `None` if none of its rows searches.
    blocks: Vec<Option<Mutex<&'a mut BlockResults>>>,
}

impl<'a> SearchQuery<'a> {
    /// `tag` takes the position of a reference row.
    fn new(
        space: &'a Space<'a>,
        best: Best<'a>,
        tag: &(dyn Fn(usize) -> Tag + Sync),
        SearchResults { places, results }: &'a mut SearchResults,
    ) -> Self {
        // Two copies stay visible, since one of them may be the query row itself.
        let row_filter =
            RowFilter::new(space, tag, (!matches!(best, Best::LowestKey)).then_some(2));
        let mut results = results.iter_mut().map(Mutex::new);
        let blocks = places.iter().map(|&place| if place == NONE { None } else { results.next() });
        Self { space, best, row_filter, blocks: blocks.collect() }
    }

    fn results(&self, block: usize) -> MutexGuard<'_, &'a mut BlockResults> {
        lock(self.blocks[block].as_ref().expect("only blocks that seek are scheduled"))
    }

    /// Lets the rows of a block look no further than their components need.
    fn lower_bounds(&self, block: usize, BlockResults { criteria, found }: &mut BlockResults) {
        let Best::Reachable(Reachability { cores, ceilings }) = self.best else { return };
        for (row, core) in cores[self.space.rows.block_span(block)].iter().enumerate() {
            if criteria.limits[row] > 0 {
                let ceiling = f64::from_bits(ceilings[criteria.labels[row] as usize].load(Relaxed));
                if ceiling < criteria.bounds[row] {
                    (criteria.bounds[row], found[row]) = (ceiling, NONE);
                }
                criteria.limits[row] *= u32::from(*core <= criteria.bounds[row]);
            }
        }
    }

    fn lower_ceilings(&self, BlockResults { criteria, found }: &BlockResults) {
        let Best::Reachable(Reachability { ceilings, .. }) = self.best else { return };
        for row in (0..BLOCK).filter(|&row| found[row] != NONE) {
            lower(&ceilings[criteria.labels[row] as usize], criteria.bounds[row]);
        }
    }

    /// The cores at these positions as words, or nothing if the search has no cores.
    fn cores(&self, span: std::ops::Range<usize>) -> &[u32] {
        let Best::Reachable(Reachability { cores, .. }) = self.best else { return &[] };
        bytemuck::cast_slice(&cores[span])
    }

    fn core_words(&self) -> usize {
        if matches!(self.best, Best::Reachable(_)) { 2 } else { 0 }
    }
}

/// Lowers a ceiling. Doubles from 0 on sort as their bits do. Most calls only need to read.
pub(in crate::neighbors) fn lower(ceiling: &AtomicU64, height: f64) {
    if height.to_bits() < ceiling.load(Relaxed) {
        ceiling.fetch_min(height.to_bits(), Relaxed);
    }
}

pub(super) fn source(best: &str) -> KernelSource {
    const SOURCE: &str = concat!(
        include_str!("../../../kernels/seek.cl"),
        include_str!("../../../kernels/search.cl"),
        include_str!("../../../kernels/rounds.cl")
    );
    KernelSource {
        name: "search",
        kind: KernelKind::Search,
        source: SOURCE,
        defines: format!("-DBEST={best}"),
        radii_squared: Vec::new(),
    }
}

impl Query for SearchQuery<'_> {
    fn space(&self) -> &Space<'_> {
        self.space
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        let results = &mut *self.results(block);
        self.lower_bounds(block, results);
        results.criteria.may_want(self.space, &self.row_filter, block, node)
    }

    fn source(&self) -> KernelSource {
        match self.best {
            Best::Nearest => Upcoming::Nearest,
            Best::LowestKey => Upcoming::Link,
            Best::Reachable(_) => Upcoming::Reach,
        }
        .source()
    }

    fn chunk_words(&self, chunk: TreeShape) -> usize {
        RowFilter::chunk_words(chunk) + self.core_words() * chunk.rows
    }

    fn chunk_state(&self, node: usize) -> Option<Vec<&[u32]>> {
        let shape = self.space.rows.shape;
        Some(self.row_filter.chunk_state(shape, node, self.cores(shape.span(node))))
    }

    fn block_words(&self, _node: usize, _is_resident: bool) -> usize {
        4 * BLOCK
    }

    fn seed_words(&self) -> usize {
        Criteria::WORDS + (1 + self.core_words()) * BLOCK
    }

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        [self.space.home_under(block, node), 0]
    }

    fn merge_block(&self, block: usize, _node: usize, state: &[u32]) {
        let results = &mut *self.results(block);
        for row in 0..BLOCK {
            if results.offer(self.best, row, state[BLOCK + row], double_at(state, BLOCK + row)) {
                results.criteria.limits[row] = results.criteria.limits[row].min(state[row]);
            }
        }
        self.lower_ceilings(results);
    }

    fn write_seed(&self, block: usize, seed: &mut [u32]) {
        let results = &mut *self.results(block);
        self.lower_bounds(block, results);
        let (found, room) = results.criteria.write(seed).split_at_mut(BLOCK);
        found.copy_from_slice(&results.found);
        let cores = self.cores(self.space.queries().block_span(block));
        room[..cores.len()].copy_from_slice(cores);
    }

    fn walker(&self) -> Box<dyn FnMut(usize, usize) -> Work + '_> {
        let columns = self.space.normalization.columns();
        let mut scratch = (QueryGroup::new(columns), Tile::new(columns));
        Box::new(move |block, node| {
            let results = &mut *self.results(block);
            self.lower_bounds(block, results);
            let mut result_set = BestResultSet { search: self, results, block, exact_checks: 0 };
            seek(self.space, &self.row_filter, (block, node), &mut scratch, &mut result_set);
            self.lower_ceilings(result_set.results);
            Work { exact_checks: result_set.exact_checks, ..std::mem::take(&mut scratch.1.work) }
        })
    }
}

struct BestResultSet<'a, 'space> {
    search: &'a SearchQuery<'space>,
    results: &'a mut BlockResults,
    block: usize,
    exact_checks: u64,
}

impl ResultSet for BestResultSet<'_, '_> {
    fn criteria(&self) -> &Criteria {
        &self.results.criteria
    }

    /// Checks the most promising candidate first, since its exact distance rules out most others.
    fn consider(&mut self, candidates: Candidates) -> Option<f32> {
        let Candidates { row, mut lanes, positions, measured, error_bounds } = candidates;
        let SearchQuery { space, best, row_filter, .. } = self.search;
        let results = &mut *self.results;
        let query = self.block * BLOCK + row;
        let mut radius = None;
        let least_height = |position: usize| match best {
            Best::Reachable(Reachability { cores, .. }) => cores[query].max(cores[position]),
            _ => 0.0,
        };
        loop {
            let threshold = radius
                .map_or(f32::INFINITY, |radius| error_bounds.most(radius) - error_bounds.omitted);
            let mut likeliest = None;
            let mut unseen = lanes;
            while unseen != 0 {
                let lane = unseen.trailing_zeros() as usize;
                unseen &= unseen - 1;
                let position = positions[lane] as usize;
                let [key, _] = row_filter.rows[position];
                let mut is_open = measured[lane] <= threshold && key < results.criteria.limits[row];
                let promise = match best {
                    Best::Nearest => (f64::from(measured[lane]), 0),
                    Best::LowestKey => (0.0, key),
                    Best::Reachable(_) => {
                        let least = least_height(position);
                        let scale = error_bounds.margins.scale;
                        is_open &= results.improves(row, least, key);
                        (
                            f64::from(measured[lane] + error_bounds.omitted)
                                .max(least * scale * scale),
                            key,
                        )
                    }
                };
                lanes &= !(u64::from(!is_open) << lane);
                if is_open && likeliest.is_none_or(|(best, _, _)| promise < best) {
                    likeliest = Some((promise, lane, position));
                }
            }
            let Some((_, lane, position)) = likeliest else { return radius };
            lanes ^= 1 << lane;
            self.exact_checks += 1;
            let [key, label] = row_filter.rows[position];
            let found = if matches!(best, Best::Nearest) { label } else { key };
            let exact = space.distance_squared(query, position);
            let least = least_height(position);
            if results.offer(*best, row, found, exact.max(least)) {
                // Where a core sets the height, no higher key can beat it.
                if matches!(best, Best::Reachable(_)) && exact <= least {
                    results.criteria.limits[row] = key;
                }
                radius = Some(error_bounds.margins.radius(results.criteria.bounds[row]));
            }
        }
    }
}
