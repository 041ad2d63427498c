//! The `count` query: how many rows lie within each radius.
//!
//! Where the rows are their own queries it is *mirrored*: a block looks only at itself and at later
//! positions, and credits each pair to both rows. That halves the work.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array2, s};
use rayon::prelude::*;

use crate::control::{Control, Result, Work, lock};
use crate::device::Shard;
use crate::neighbors::index::Index;
use crate::neighbors::native::*;
use crate::neighbors::query::{Kernel, KernelSource, Native, Question, Reach, Sum};
use crate::neighbors::space::Space;
use crate::points::Radius;
use crate::tiles::{BLOCK, LEAF, Shape, atomics, plain};

/// For each row and radius: a count in sorted order, in input order, and in the order of the radii.
pub(crate) const COUNT_BYTES: usize = 13;
/// Further radii take another pass: each needs registers and local memory.
const MOST_RADII: usize = 16;
/// Positions whose counts share a lock.
const PAGE: usize = 2 * BLOCK;

impl Index<'_> {
    /// For each query row and each radius, the rows within it. A row is its own neighbour.
    ///
    /// Fails if a radius is negative or beyond 1e150, or the devices that were asked for are missing.
    pub fn count(&self, radii: &[f64], control: &Control) -> Result<Array2<u32>> {
        let radii: Vec<_> = radii.iter().map(|&radius| radius.try_into()).collect::<Result<_>>()?;
        self.count_at(&radii, None, control)
    }

    /// With a `shard`, the query rows outside it get 0.
    pub(crate) fn count_at(
        &self,
        radii: &[Radius],
        shard: Option<Shard>,
        control: &Control,
    ) -> Result<Array2<u32>> {
        self.reserve(COUNT_BYTES * radii.len(), "counting around")?;
        if let Some(closed) = self.close_up(Some(Radius::largest(radii)), control)? {
            return closed.count_at(radii, shard, control);
        }
        let given: Vec<f64> = radii.iter().map(|&radius| self.space.untied(radius)).collect();
        let mut rising = given.clone();
        rising.sort_by(f64::total_cmp);
        rising.dedup();
        let (rows, tuning) = (self.space.queries().shape.rows, self.engine.tuning);
        let is_mirrored = self.space.is_self_query()
            && shard.is_none()
            && !(tuning.no_mirror || tuning.no_culling);
        let own = shard.unwrap_or(self.engine.rank());
        let pass = |radii_squared: &[f64]| -> Result<Array2<u32>> {
            let count = Count::new(&self.space, radii_squared, is_mirrored, !tuning.no_culling);
            self.run("counting", Question::Sum(&count), |block| own.holds(block), control)?;
            let mut counts = count.finish();
            self.merge(&mut counts);
            Ok(Array2::from_shape_vec((rows, radii_squared.len()), counts).expect("one for each"))
        };
        if rising == given && (1..=MOST_RADII).contains(&given.len()) {
            return pass(&given);
        }
        let mut counts = Array2::zeros((rows, given.len()));
        for radii_squared in rising.chunks(MOST_RADII) {
            for (found, squared) in pass(radii_squared)?.columns().into_iter().zip(radii_squared) {
                for column in (0..given.len()).filter(|&column| given[column] == *squared) {
                    counts.slice_mut(s![.., column]).assign(&found);
                }
            }
        }
        Ok(counts)
    }
}

struct Count<'a> {
    space: &'a Space<'a>,
    /// In rising order.
    radii_squared: Vec<f64>,
    is_mirrored: bool,
    culls: bool,
    /// `[row][radius]`, from devices that have put their sums in input order.
    by_row: Mutex<Option<Vec<u32>>>,
    /// `[radius][position]` for each page of query rows; empty while that is all zeros.
    pages: Vec<Mutex<Vec<u32>>>,
    /// `[radius][node]`: owed to all rows beneath the node, at this radius and all larger ones.
    node_credits: Vec<AtomicU32>,
}

impl<'a> Count<'a> {
    fn new(space: &'a Space<'a>, radii_squared: &[f64], is_mirrored: bool, culls: bool) -> Self {
        let (shape, radii) = (space.queries().shape, radii_squared.len());
        let pages = (0..shape.rows.div_ceil(PAGE)).map(|_| Mutex::default()).collect();
        let (node_credits, by_row) = (atomics(radii * shape.nodes(), 0), Mutex::default());
        let radii_squared = radii_squared.into();
        Self { space, radii_squared, is_mirrored, culls, by_row, pages, node_credits }
    }

    /// The first position that a block looks at, and the first that it credits.
    fn range_of(&self, block: usize) -> [usize; 2] {
        if self.is_mirrored { [block * BLOCK, (block + 1) * BLOCK] } else { [0, usize::MAX] }
    }

    /// Adds a line of counts per radius, from position `first` on and within its page.
    #[inline(always)]
    fn add<'c>(&self, first: usize, lines: impl Iterator<Item = &'c [u32]>) {
        let mut page = lock(&self.pages[first / PAGE]);
        page.resize(self.radii_squared.len() * PAGE, 0);
        for (totals, line) in page.chunks_exact_mut(PAGE).zip(lines) {
            totals[first % PAGE..].iter_mut().zip(line).for_each(|(total, count)| *total += count);
        }
    }

    fn credit_node(&self, radius: usize, node: usize, count: u32) {
        self.node_credits[radius * self.space.rows.shape.nodes() + node].fetch_add(count, Relaxed);
    }

    /// `[row][radius]`, in input order.
    fn finish(mut self) -> Vec<u32> {
        let (queries, radii) = (self.space.queries(), self.radii_squared.len());
        let (nodes, leaves) = (queries.shape.nodes(), queries.shape.leaves);
        let pages: Vec<_> = self.pages.iter().map(lock).collect();
        // Whoever credits a node also adds to a page.
        if lock(&self.by_row).is_none() || pages.iter().any(|page| !page.is_empty()) {
            let mut credits = plain(std::mem::take(&mut self.node_credits));
            for index in nodes..credits.len() {
                credits[index] += credits[index - nodes];
            }
            for credits in credits.chunks_mut(nodes) {
                (2..nodes).for_each(|node| credits[node] += credits[node / 2]);
            }
            self.merge_rows(queries.to_input_order(radii, |position, radius| {
                pages[position / PAGE].get(radius * PAGE + position % PAGE).unwrap_or(&0)
                    + credits[radius * nodes + leaves + position / LEAF]
            }));
        }
        lock(&self.by_row).take().expect("something was merged")
    }
}

impl Reach for Count<'_> {
    fn space(&self) -> &Space<'_> {
        self.space
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        let largest = self.radii_squared[self.radii_squared.len() - 1];
        self.space.rows.shape.span(node).end > self.range_of(block)[0]
            && (!self.culls || self.space.is_in_reach(block, node, largest))
    }
}

pub(super) fn source(radii_squared: Vec<f64>, is_mirrored: bool) -> KernelSource {
    KernelSource {
        name: "count_rows",
        is_divergent: false,
        source: include_str!("../../../kernels/count.cl"),
        defines: format!("-DRADII={} -DMIRRORED={}", radii_squared.len(), u8::from(is_mirrored)),
        radii_squared,
    }
}

impl Kernel for Count<'_> {
    fn source(&self) -> KernelSource {
        source(self.radii_squared.clone(), self.is_mirrored)
    }

    fn chunk_words(&self, chunk: Shape) -> usize {
        if self.is_mirrored {
            self.radii_squared.len() * (chunk.padded() + chunk.nodes())
        } else {
            0
        }
    }

    fn block_words(&self, _node: usize, is_resident: bool) -> usize {
        if self.is_mirrored && is_resident { 0 } else { self.radii_squared.len() * BLOCK }
    }

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        let first = self.space.rows.shape.span(node).start;
        self.range_of(block)
            .map(|position| position.saturating_sub(first).try_into().unwrap_or(u32::MAX))
    }

    fn merge_block(&self, block: usize, _node: usize, state: &[u32]) {
        self.add(block * BLOCK, state.chunks(BLOCK));
    }
}

impl Sum for Count<'_> {
    fn row_words(&self) -> usize {
        self.radii_squared.len()
    }

    fn merge_rows(&self, mut sums: Vec<u32>) {
        let mut by_row = lock(&self.by_row);
        if let Some(earlier) = by_row.take() {
            sums.iter_mut().zip(earlier).for_each(|(sum, earlier)| *sum += earlier);
        }
        *by_row = Some(sums);
    }

    fn merge_chunk(&self, node: usize, state: &[u32]) {
        let shape = self.space.rows.shape;
        let (chunk, first) = (shape.subtree(node), shape.span(node).start);
        let lines = || state.chunks(chunk.padded() + chunk.nodes());
        (0..chunk.blocks()).into_par_iter().with_min_len(256).for_each(|block| {
            self.add(first + block * BLOCK, lines().map(|line| &line[block * BLOCK..][..BLOCK]));
        });
        for (radius, line) in lines().enumerate() {
            for (nodes, first_in_chunk) in shape.levels(node) {
                let credits = nodes.zip(&line[chunk.padded() + first_in_chunk..]);
                credits
                    .filter(|(_, count)| **count > 0)
                    .for_each(|(node, &count)| self.credit_node(radius, node, count));
            }
        }
    }
}

/// One query row's partial counts, a lane each.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([u32; 16]);

/// All that belongs to one radius.
#[derive(Clone)]
struct Ring {
    /// The block's loosest margins, for boxes.
    inner: f32,
    outer: f32,
    /// Per query row. After the shift, a distance is negative if surely inside, and from 0 to the
    /// width if too close to call. As unsigned integers, those are the least of all floats.
    shifts: [f32; BLOCK + 1],
    widths: [u32; BLOCK + 1],
    counts: [Lanes; BLOCK + 1],
    /// Rows of boxes that lie within this radius but outside all smaller ones.
    settled: u32,
    tile_credits: Line<u32>,
    page_credits: [u32; PAGE],
}

impl Native for Count<'_> {
    fn walker(&self) -> Box<dyn FnMut(usize, usize) -> Work + '_> {
        let columns = self.space.frame.columns();
        let ring = Ring {
            inner: 0.0,
            outer: 0.0,
            shifts: [0.0; BLOCK + 1],
            widths: [0; BLOCK + 1],
            counts: [Lanes::default(); BLOCK + 1],
            settled: 0,
            tile_credits: Line::default(),
            page_credits: [0; PAGE],
        };
        let mut scratch =
            (Group::new(columns), Tile::new(columns), vec![ring; self.radii_squared.len()]);
        Box::new(move |block, node| {
            dispatch!(self.space.simd, simd => {
                let mut counter = Counter::start(simd, self, block, &mut scratch);
                walk(self.space, block, node, 0, &mut counter);
                counter.finish();
            });
            std::mem::take(&mut scratch.1.work)
        })
    }
}

type Scratch = (Group, Tile, Vec<Ring>);

struct Counter<'a, S> {
    simd: S,
    count: &'a Count<'a>,
    group: &'a Group,
    tile: &'a mut Tile,
    rings: &'a mut [Ring],
    /// Squared, at the largest radius: the block's, and each row's.
    reach: f32,
    reaches: [f32; BLOCK],
    first_seen: usize,
    first_credited: usize,
    /// The page that the rings hold credits for. Positions only rise, so one at a time will do.
    page: Option<usize>,
}

impl<'a, S: Simd> Counter<'a, S> {
    #[inline(always)]
    fn start(simd: S, count: &'a Count<'a>, block: usize, scratch: &'a mut Scratch) -> Self {
        let (group, tile, rings) = scratch;
        let (space, margins) = (count.space, count.space.frame.margins);
        group.load(simd, space, block);
        let slack = group.slacks.iter().copied().fold(0.0, f32::max);
        let largest = margins.radius(count.radii_squared[rings.len() - 1]);
        let reach = margins.outer(largest, slack);
        group.choose_form(space, reach);
        for (ring, &radius_squared) in rings.iter_mut().zip(&count.radii_squared) {
            let radius = margins.radius(radius_squared);
            (ring.inner, ring.outer) = (margins.inner(radius, slack), margins.outer(radius, slack));
            for row in 0..BLOCK {
                let low = margins.inner(radius, group.slacks[row]) - group.cancellation(space, row);
                let high =
                    margins.outer(radius, group.slacks[row]) + group.cancellation(space, row);
                (ring.shifts[row], ring.widths[row]) =
                    (group.omitted(row) - low, (high - low).to_bits());
            }
            ring.shifts[NOBODY] = group.omitted(NOBODY);
        }
        let mut reaches = group.slacks;
        reaches.iter_mut().for_each(|reach| *reach = margins.outer(largest, *reach));
        let [first_seen, first_credited] = count.range_of(block);
        let page = None;
        Self { simd, count, group, tile, rings, reach, reaches, first_seen, first_credited, page }
    }

    #[inline(always)]
    fn count_tile(&mut self) {
        // AVX-512 has the registers for twice as many sums.
        self.simd.vectorize(
            #[inline(always)]
            || {
                if S::f32s::LEN == 16 {
                    self.count_tile_by::<4>()
                } else {
                    self.count_tile_by::<2>()
                }
            },
        );
    }

    #[inline(always)]
    fn count_tile_by<const BATCH: usize>(&mut self) {
        let (simd, space, group) = (self.simd, self.count.space, self.group);
        let sides = self.tile.seal(simd, space, group);
        let near = group.rows_near(simd, space, &sides[..space.frame.boxed()], &self.reaches);
        let mut list = [0; BLOCK];
        let batches = list_rows::<BATCH>(near, &mut list);
        self.tile.work.pairs += (batches.len() * BATCH * self.tile.rows()) as u64;
        let (tile, rings, mut exact_checks) = (&*self.tile, &mut *self.rings, 0);
        for slot in (0..tile.rows()).step_by(STRIP * S::f32s::LEN) {
            for batch in batches {
                let sums = tile.measure(simd, space, group, batch, slot);
                for (radius, ring) in rings.iter_mut().enumerate().rev() {
                    let (has_pairs, has_doubts) = ring.tally(simd, &sums, batch, slot);
                    if has_doubts {
                        let doubts = ring.doubts::<S, BATCH>(&sums, batch);
                        exact_checks +=
                            doubts.iter().map(|bits| u64::from(bits.count_ones())).sum::<u64>();
                        ring.settle(self.count, radius, group.block, tile, (batch, &doubts), slot);
                    } else if radius == 0 || !has_pairs.simd_ne(0).any_true() {
                        break;
                    }
                }
            }
        }
        self.tile.work.exact_checks += exact_checks;
        self.credit_tile();
        self.tile.advance();
    }

    /// Moves the tile's credits to its rows' pages.
    #[inline(always)]
    fn credit_tile(&mut self) {
        let positions = self.tile.positions;
        let positions = &positions.0[..self.tile.rows()];
        let mut slot = if positions[0] as usize >= self.first_credited {
            0
        } else {
            positions.partition_point(|&position| (position as usize) < self.first_credited)
        };
        while slot < positions.len() {
            let page = positions[slot] as usize / PAGE;
            if self.page != Some(page) {
                self.hand_in_page();
                self.page = Some(page);
            }
            let run = positions[slot..]
                .iter()
                .filter(|&&position| position as usize / PAGE == page)
                .count();
            for ring in self.rings.iter_mut() {
                for (&position, credit) in
                    positions[slot..slot + run].iter().zip(&ring.tile_credits.0[slot..])
                {
                    ring.page_credits[position as usize % PAGE] = *credit;
                }
            }
            slot += run;
        }
        self.rings.iter_mut().for_each(|ring| ring.tile_credits.0[..TILE].fill(0));
    }

    #[inline(always)]
    fn hand_in_page(&mut self) {
        if let Some(page) = self.page {
            self.count.add(page * PAGE, self.rings.iter().map(|ring| &ring.page_credits[..]));
            self.rings.iter_mut().for_each(|ring| ring.page_credits.fill(0));
        }
    }

    #[inline(always)]
    fn finish(mut self) {
        if self.tile.rows() > 0 {
            self.count_tile();
        }
        self.hand_in_page();
        let mut settled = 0;
        for ring in self.rings.iter_mut() {
            settled += std::mem::take(&mut ring.settled);
            for (total, lanes) in ring.page_credits.iter_mut().zip(&mut ring.counts[..BLOCK]) {
                *total = settled + std::mem::take(lanes).0[..S::u32s::LEN].iter().sum::<u32>();
            }
        }
        self.count.add(
            self.group.block * BLOCK,
            self.rings.iter().map(|ring| &ring.page_credits[..BLOCK]),
        );
        self.rings.iter_mut().for_each(|ring| ring.page_credits.fill(0));
    }
}

impl<S: Simd> Visitor for Counter<'_, S> {
    #[inline(always)]
    fn enters(&mut self, node: usize, (least, greatest): (f32, f32)) -> bool {
        let space = self.count.space;
        let span = space.rows.shape.span(node);
        if least > self.reach || span.end <= self.first_seen {
            return false;
        }
        let radius = self.rings.iter().take_while(|ring| least > ring.outer).count();
        let is_inside = greatest <= self.rings[radius].inner
            && space.frame.boxed() == space.frame.columns()
            && !(self.count.is_mirrored && span.start < self.first_credited);
        if is_inside {
            self.rings[radius].settled += span.len() as u32;
            if self.count.is_mirrored {
                self.count.credit_node(radius, node, self.group.rows as u32);
            }
        }
        !is_inside
    }

    #[inline(always)]
    fn visit(&mut self, leaf: usize) {
        self.tile.sieve(self.simd, self.count.space, self.group.block, leaf, self.reach);
        if self.tile.rows() == TILE {
            self.count_tile();
        }
    }
}

impl Ring {
    /// Counts the pairs that are surely inside. Gives a vector that is 0 only if there are none, and
    /// whether any pair is too close to call.
    #[inline(always)]
    fn tally<S: Simd, const BATCH: usize>(
        &mut self,
        simd: S,
        sums: &[[S::f32s; STRIP]; BATCH],
        batch: &[u8; BATCH],
        slot: usize,
    ) -> (S::u32s, bool) {
        let (lanes, zero) = (S::u32s::LEN, S::u32s::splat(simd, 0));
        let (mut credits, mut in_doubt) = ([zero; STRIP], S::mask32s::splat(simd, false));
        for (sums, &row) in sums.iter().zip(batch) {
            let row = usize::from(row).min(NOBODY);
            let (mut inside, mut least) = (zero, S::u32s::splat(simd, u32::MAX));
            for (&sum, credit) in sums.iter().zip(&mut credits) {
                let bits = (sum + self.shifts[row]).to_bits();
                least = least.min(bits);
                inside += bits >> 31;
                *credit += bits >> 31;
            }
            in_doubt |= least.simd_le(self.widths[row]);
            let counts = &mut self.counts[row].0[..lanes];
            (S::u32s::from_slice(simd, counts) + inside).store_slice(counts);
        }
        let strip = &mut self.tile_credits.0[slot & (TILE - STRIP * lanes)..][..STRIP * lanes];
        for (totals, &credit) in strip.chunks_exact_mut(lanes).zip(&credits) {
            (S::u32s::from_slice(simd, totals) + credit).store_slice(totals);
        }
        (credits[0] | credits[1] | credits[2] | credits[3], in_doubt.any_true())
    }

    /// For each query row, a bit for each row of the strip that is too close to call.
    #[inline(always)]
    fn doubts<S: Simd, const BATCH: usize>(
        &self,
        sums: &[[S::f32s; STRIP]; BATCH],
        batch: &[u8; BATCH],
    ) -> [u64; BATCH] {
        let mut doubts = [0; BATCH];
        for ((doubts, sums), &row) in doubts.iter_mut().zip(sums).zip(batch) {
            let (shift, width) = (self.shifts[usize::from(row)], self.widths[usize::from(row)]);
            for (vector, &sum) in sums.iter().enumerate() {
                *doubts |=
                    (sum + shift).to_bits().simd_le(width).to_bitmask() << (vector * S::f32s::LEN);
            }
        }
        doubts
    }

    /// Lets doubles decide the pairs in doubt.
    #[cold]
    fn settle(
        &mut self,
        count: &Count,
        radius: usize,
        block: usize,
        tile: &Tile,
        (batch, doubts): (&[u8], &[u64]),
        first_slot: usize,
    ) {
        for (&row, &(mut doubts)) in batch.iter().zip(doubts) {
            while doubts != 0 {
                let slot = first_slot + doubts.trailing_zeros() as usize;
                let (query, reference) =
                    (block * BLOCK + usize::from(row), tile.positions.0[slot] as usize);
                if count.space.distance_squared(query, reference) <= count.radii_squared[radius] {
                    self.counts[usize::from(row)].0[0] += 1;
                    self.tile_credits.0[slot] += 1;
                }
                doubts &= doubts - 1;
            }
        }
    }
}
