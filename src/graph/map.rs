//! Draws a graph in two or three dimensions. Linked rows attract each other and all rows repel, with
//! the forces of t-SNE. As in UMAP, the repulsion has a fixed strength and is measured on a few random rows.
//!
//! Each step reads only the places before it, and sums in a fixed order, so no bit depends on the
//! threads or the instruction set.

use std::array::from_fn;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::{Layout, NeighborLists};
use crate::control::{Control, Result};
use crate::tiles::{gathered, inverse};

/// The steps for few and for many rows, and the rows times the steps in between.
const STEPS: [usize; 2] = [250, 500];
const ROW_STEPS: usize = 20_000_000;
/// The repulsion starts low, so that groups gather before they spread. It rises over this share
/// of the steps, and then the steps shrink to nothing.
const REPULSION: [f32; 2] = [2.0, 30.0];
const RISING: f32 = 0.4;
const STEP_LENGTH: f32 = 0.5;
const MOMENTUM: f32 = 0.9;
/// A row is repelled by a run of so many random rows, from a pool that fits in the cache.
const REPELLING: usize = 64;
const POOL: usize = 1 << 14;
const LANES: usize = 16;
/// A link repels below a squared length of this over the number of rows, so that dots do not cover each other.
const ROOM: f32 = 100.0;
/// The rows that are moved as one task.
const BLOCK: usize = 512;

/// The links of a block of rows. The weights of each row sum to 1.
struct Block {
    ends: Vec<usize>,
    links: Vec<(u32, f32)>,
    /// The mean weight of a row over each one's own. A row with few links is repelled further.
    lightness: Vec<f32>,
}

/// What all rows share in one step.
struct Step<'a, const D: usize> {
    places: &'a [[f32; D]],
    /// Random rows, axis by axis.
    pool: [Vec<f32>; D],
    repulsion: f32,
    length: f32,
    room: f32,
}

/// The place of each row, from a `start` with a spread of about 3. `shuffled` has the rows in a random order.
pub(crate) fn draw<const D: usize>(
    lists: NeighborLists,
    shuffled: Vec<u32>,
    start: &[[f32; D]],
    control: &Control,
) -> Result<Vec<[f32; D]>> {
    const STEP: &str = "drawing the map";
    let clock = std::time::Instant::now();
    let layout = Layout::new(lists, shuffled, control)?;
    let blocks = blocks(&layout);
    let Layout { order, .. } = layout;
    let rows = order.len();
    let mut places = gathered(start, &order);
    let [mut next, mut speeds] = [(); 2].map(|()| vec![[0.0; D]; rows]);
    let mut random = fastrand::Rng::with_seed(0);
    let steps = (ROW_STEPS / rows).clamp(STEPS[0], STEPS[1]);
    for number in 0..steps {
        let done = number as f32 / steps as f32;
        control.check()?;
        control.progress(STEP, done.into());
        let size = rows.clamp(4 * REPELLING, POOL) + REPELLING;
        let pool = Vec::from_iter((0..size).map(|_| places[random.u32(..rows as u32) as usize]));
        let [low, high] = REPULSION;
        let step = Step {
            places: &places,
            pool: from_fn(|axis| pool.iter().map(|place| place[axis]).collect()),
            repulsion: low * libm::powf(high / low, (done / RISING).min(1.0)) / REPELLING as f32,
            length: STEP_LENGTH * ((1.0 - done) / (1.0 - RISING)).min(1.0),
            room: (ROOM / rows as f32).min(1.0),
        };
        let seed = random.u64(..);
        let tasks = next.par_chunks_mut(BLOCK).zip(speeds.par_chunks_mut(BLOCK)).zip(&blocks);
        tasks.enumerate().for_each(|(at, ((next, speeds), block))| {
            let random = fastrand::Rng::with_seed(seed ^ at as u64);
            dispatch!(Level::new(), _ => step.advance(at * BLOCK, block, random, next, speeds));
        });
        std::mem::swap(&mut places, &mut next);
    }
    control.progress(STEP, 1.0);
    log::debug!("{STEP}: {:.4} s", clock.elapsed().as_secs_f64());
    Ok(gathered(&places, &inverse(&order)))
}

fn blocks(Layout { graph, .. }: &Layout) -> Vec<Block> {
    let rows = graph.nodes();
    let mean = graph.volumes.iter().sum::<u64>() as f32 / rows as f32;
    let block = |number: usize| {
        let mut block = Block { ends: Vec::new(), links: Vec::new(), lightness: Vec::new() };
        let mut own = Vec::new();
        for row in number * BLOCK..rows.min((number + 1) * BLOCK) {
            // The graph has a row's links in no fixed order, and a mutual one twice.
            own.clear();
            own.extend(graph.links(row));
            own.sort_unstable();
            let volume = graph.volumes[row] as f32;
            let weight = |same: &[(usize, u64)]| same.iter().map(|link| link.1).sum::<u64>() as f32;
            let links = own.chunk_by(|a, b| a.0 == b.0);
            block.links.extend(links.map(|same| (same[0].0 as u32, weight(same) / volume)));
            block.ends.push(block.links.len());
            // An outlier has next to no weight, and would fly off.
            block.lightness.push((mean / volume).min(2.0));
        }
        block
    };
    (0..rows.div_ceil(BLOCK)).into_par_iter().map(block).collect()
}

#[inline(always)]
fn square<const D: usize>(way: [f32; D]) -> f32 {
    way[1..].iter().fold(way[0] * way[0], |sum, own| sum + own * own)
}

impl<const D: usize> Step<'_, D> {
    #[inline(always)]
    fn advance(
        &self,
        first: usize,
        block: &Block,
        mut random: fastrand::Rng,
        next: &mut [[f32; D]],
        speeds: &mut [[f32; D]],
    ) {
        let mut start = 0;
        for (at, (next, speed)) in next.iter_mut().zip(speeds).enumerate() {
            let place = self.places[first + at];
            let pull = self.pull(place, &block.links[start..block.ends[at]]);
            start = block.ends[at];
            let push = self.push(place, random.u32(..(self.pool[0].len() - REPELLING) as u32));
            for axis in 0..D {
                let force = pull[axis] + self.repulsion * block.lightness[at] * push[axis];
                speed[axis] = MOMENTUM * speed[axis] + self.length * force;
                next[axis] = place[axis] + speed[axis];
            }
        }
    }

    #[inline(always)]
    fn pull(&self, place: [f32; D], links: &[(u32, f32)]) -> [f32; D] {
        let mut sum = [0.0; D];
        for &(other, weight) in links {
            let other = self.places[other as usize];
            let way = from_fn(|axis| other[axis] - place[axis]);
            let square = square::<D>(way);
            let strength = weight * (square - self.room) / ((1.0 + square) * (square + self.room));
            (0..D).for_each(|axis| sum[axis] += strength * way[axis]);
        }
        sum
    }

    #[inline(always)]
    fn push(&self, place: [f32; D], first: u32) -> [f32; D] {
        let runs: [&[[f32; LANES]]; D] =
            from_fn(|axis| self.pool[axis][first as usize..][..REPELLING].as_chunks().0);
        let mut sums = [[0.0; LANES]; D];
        for part in 0..REPELLING / LANES {
            let others = runs.map(|run| &run[part]);
            for lane in 0..LANES {
                let way = from_fn(|axis| place[axis] - others[axis][lane]);
                let nearness = 1.0 / (1.0 + square::<D>(way));
                (0..D).for_each(|axis| sums[axis][lane] += nearness * nearness * way[axis]);
            }
        }
        sums.map(|lanes| lanes.iter().sum())
    }
}

/// Where the links of a new row pull it, on a map that stays as it is. It starts at the first of its
/// `neighbors`, which have their weights, so it joins one group and does not end between two.
pub(crate) fn place_among(neighbors: &[(&[f64], f64)], place: &mut [f64]) {
    const ROUNDS: usize = 10;
    place.copy_from_slice(neighbors[0].0);
    for _ in 0..ROUNDS {
        let (mut sums, mut total) = ([0.0; 3], 0.0);
        for &(other, weight) in neighbors {
            let square: f64 = other.iter().zip(&*place).map(|(a, b)| (a - b) * (a - b)).sum();
            let strength = weight / (1.0 + square);
            sums.iter_mut().zip(other).for_each(|(sum, value)| *sum += strength * value);
            total += strength;
        }
        place.iter_mut().zip(sums).for_each(|(value, sum)| *value = sum / total);
    }
}
