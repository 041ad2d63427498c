//! The graph of the rows, numbered so that their order in the file does not matter, and so that a
//! large one is fast to work on.

use rayon::prelude::*;

use super::NeighborLists;
use super::louvain::{Louvain, MANY_LINKS};
use super::weighted::{Graph, Partition};
use crate::control::{Control, Result};
use crate::tiles::{follow_to_ends, gathered, inverse, number_ends, zeros};

/// The links of each row by which a large graph is first gathered. They hold more than half its weight.
const FIRST_LINKS: usize = 5;
/// Seeds are not made coarser than this resolution, just to have fewer links between them.
pub(super) const COARSEST_SEEDS: f64 = 256.0;
/// The resolution of the groups that are kept together, so that most links stay within the cache.
const REGIONS: f64 = 32.0;

pub(crate) struct Layout {
    /// The row that has each number.
    pub(crate) order: Vec<u32>,
    pub(super) graph: Graph<u16>,
    /// The links on each row's own list.
    pub(super) width: usize,
    /// The resolution at which the rows are first gathered, and in a large graph the groups to start from.
    pub(super) resolution: f64,
    pub(super) seeds: Option<Partition>,
}

impl Layout {
    /// `shuffled` has the rows in a random order.
    pub(crate) fn new(lists: NeighborLists, shuffled: Vec<u32>, control: &Control) -> Result<Self> {
        let rows = lists.rows() as f64;
        let finest = (rows / 32.0).clamp(384.0, 1024.0).min(rows / 8.0).max(1.0);
        let mut louvain = Louvain::new(finest, 0, control);
        let (order, seeds) = if 2 * lists.others.len() < MANY_LINKS {
            (shuffled, None)
        } else {
            let (places, seeds) = seeds(lists.reordered(&shuffled, FIRST_LINKS), &mut louvain)?;
            (gathered(&shuffled, &places), Some(seeds))
        };
        let width = lists.width;
        let reordered = lists.reordered(&order, width);
        drop(lists);
        let graph = Graph::of_rows(&reordered);
        Ok(Self { order, graph, width, resolution: louvain.resolution, seeds })
    }

    /// The lists that this was made from.
    pub(crate) fn lists(&self) -> NeighborLists {
        NeighborLists::renumbered(&inverse(&self.order), &self.order, self.width, |row| {
            self.list(row)
        })
    }

    /// The rows on a row's own list, and the weights of those links.
    #[inline]
    pub(super) fn list(&self, row: usize) -> (&[u32], &[u16]) {
        self.graph.first_links(row, self.width)
    }

    /// For each link on the lists, how many rows its two ends have in common. Each end counts as its own neighbour.
    pub(super) fn overlaps(&self) -> Vec<u8> {
        let rows = self.graph.nodes();
        let mut overlaps = zeros(rows * self.width);
        let lists = overlaps.par_chunks_mut(self.width).enumerate().with_min_len(1 << 12);
        let bits = || vec![0_u64; rows.div_ceil(64)];
        lists.for_each_init(bits, |marks, (row, overlaps)| {
            let own = || self.list(row).0.iter().copied().chain([row as u32]);
            own().for_each(|near| marks[near as usize / 64] |= 1 << (near % 64));
            let is_marked = |&near: &u32| (marks[near as usize / 64] >> (near % 64) & 1) as u8;
            for (overlap, &other) in overlaps.iter_mut().zip(self.list(row).0) {
                *overlap = 1 + self.list(other as usize).0.iter().map(is_marked).sum::<u8>();
            }
            own().for_each(|near| marks[near as usize / 64] = 0);
        });
        overlaps
    }
}

/// An order of the rows in which linked ones lie close together, and small groups of rows in that order.
fn seeds(lists: NeighborLists, louvain: &mut Louvain) -> Result<(Vec<u32>, Partition)> {
    let start = std::time::Instant::now();
    let mut seeds = with_nearest(&lists);
    let mut graph = Graph::of_rows(&lists).contracted(&seeds);
    drop(lists);
    // No other run shares the threads here.
    louvain.batched_from = MANY_LINKS / 8;
    loop {
        let groups;
        (groups, graph) = louvain.gathered(&graph)?;
        seeds = seeds.then(&groups);
        if graph.link_count() <= MANY_LINKS / 8 || louvain.resolution <= COARSEST_SEEDS {
            break;
        }
        louvain.resolution /= 2.0;
    }
    let resolution = std::mem::replace(&mut louvain.resolution, REGIONS);
    let regions = louvain.gathered(&graph)?.0;
    louvain.resolution = resolution;
    let numbers = inverse(&regions.groups().into_nodes());
    let places =
        seeds.then(&Partition { labels: numbers, count: seeds.count }).groups().into_nodes();
    log::debug!(
        "{} groups by the first links: {:.4} s",
        seeds.count,
        start.elapsed().as_secs_f64()
    );
    let seeds = Partition::new(gathered(&seeds.labels, &places));
    Ok((places, seeds))
}

/// The groups in which about half the rows have joined their nearest.
fn with_nearest(lists: &NeighborLists) -> Partition {
    let nearest = |row: usize| lists.others_of(row)[0] as usize;
    // A row follows only one that ranks lower, so that there is no circle. Mutual pairs rank lowest.
    let rank = |row: usize| (nearest(nearest(row)) != row, row);
    let next = |row: usize| if rank(nearest(row)) < rank(row) { nearest(row) } else { row } as u32;
    let mut labels = follow_to_ends(lists.rows(), next);
    let count = number_ends(&mut labels);
    Partition { labels, count }
}
