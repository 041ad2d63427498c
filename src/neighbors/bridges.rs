//! Joins the few components that lie beyond each other's horizon.
//!
//! From that far, the filter cannot tell the rows of a cluster apart, and even doubles may not. So
//! this search has boxes of doubles. Rounding is monotonic, which makes the exact distance loop on
//! the gaps between two boxes a true bound, and lets a tie end the search.

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::control::{Control, Result, Work};
use crate::points::NONE;
use crate::tiles::{LEAF, ROOT, Tiles};

pub(super) struct Bridges<'a> {
    tiles: &'a Tiles<'a>,
    /// Squared core distances, by position.
    cores: &'a [f64],
    /// `[node][column]`: low and high. One more column holds the cores.
    boxes: Vec<[f64; 2]>,
}

#[derive(Clone, Copy)]
enum NodeOrRow {
    Node(usize),
    /// A row, by its position.
    Row(usize),
}

/// The search for one component's least edge.
struct BridgeSearch<'a> {
    bridges: &'a Bridges<'a>,
    /// The component at each position, and at each node whose rows share one.
    components: [&'a [u32]; 2],
    own: u32,
    best: (f64, [u32; 2]),
    work: Work,
}

impl<'a> Bridges<'a> {
    pub(super) fn new(tiles: &'a Tiles<'a>, cores: &'a [f64]) -> Self {
        let shape = tiles.shape;
        let width = tiles.points.columns() + 1;
        let mut bridges = Self { tiles, cores, boxes: Vec::new() };
        let mut boxes = vec![[f64::INFINITY, f64::NEG_INFINITY]; shape.nodes() * width];
        let join = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
        boxes[shape.leaves * width..].par_chunks_mut(width).enumerate().for_each(
            |(leaf, ranges)| {
                for (column, range) in ranges.iter_mut().enumerate() {
                    let rows = shape.span(shape.leaves + leaf).map(NodeOrRow::Row);
                    *range = rows.map(|row| bridges.range(row, column)).fold(*range, join);
                }
            },
        );
        shape.fold_upwards(&mut boxes, width, join);
        bridges.boxes = boxes;
        bridges
    }

    fn range(&self, part: NodeOrRow, column: usize) -> [f64; 2] {
        let points = self.tiles.points;
        let columns = self.tiles.points.columns();
        match part {
            NodeOrRow::Node(node) => self.boxes[node * (columns + 1) + column],
            NodeOrRow::Row(at) if column == columns => [self.cores[at]; 2],
            NodeOrRow::Row(at) => [points.value(self.tiles.order[at] as usize, column); 2],
        }
    }

    /// A lower bound on the squared height of any edge between the two. For two rows it is exact.
    fn least_height(&self, a: NodeOrRow, b: NodeOrRow) -> f64 {
        let points = self.tiles.points;
        let columns = self.tiles.points.columns();
        let gap = |column: usize| {
            let (a, b) = (self.range(a, column), self.range(b, column));
            let (least, most) =
                ((a[0] - b[1]).max(b[0] - a[1]).max(0.0), (a[1] - b[0]).max(b[1] - a[0]));
            match points.periods[column] {
                0.0 => least,
                // Between two multiples of the period, the step is least at an end of the range.
                period if most - least < period / 2.0 && least % period <= most % period => {
                    (least % period).min(period - most % period)
                }
                _ => 0.0,
            }
        };
        crate::points::distance_squared(&points.periods, gap)
            .max(self.range(a, columns)[0])
            .max(self.range(b, columns)[0])
    }

    fn pieces(&self, node: usize) -> impl Iterator<Item = NodeOrRow> + use<> {
        let shape = self.tiles.shape;
        let is_leaf = node >= self.tiles.shape.leaves;
        let children = (2 * node..2 * node + 2)
            .filter(move |&child| !is_leaf && !shape.span(child).is_empty());
        children
            .map(NodeOrRow::Node)
            .chain(shape.span(node).take(usize::from(is_leaf) * LEAF).map(NodeOrRow::Row))
    }

    /// Each component's least outgoing edge: its squared height, and its two positions with the
    /// component's own first. `rows` has the component at each position.
    pub(super) fn least(&self, rows: &[u32], control: &Control) -> Result<Vec<(f64, [u32; 2])>> {
        let shape = self.tiles.shape;

        let shared = |node: usize| {
            let (first, rest) = rows[shape.span(node)].split_first()?;
            rest.iter().all(|other| other == first).then_some(*first)
        };
        let nodes: Vec<u32> = (0..shape.nodes())
            .into_par_iter()
            .map(|node| shared(node.max(ROOT)).unwrap_or(NONE))
            .collect();
        let mut parts_of = BTreeMap::<u32, Vec<NodeOrRow>>::new();
        let mut mixed = vec![NodeOrRow::Node(ROOT)];
        while let Some(part) = mixed.pop() {
            match part {
                NodeOrRow::Node(node) if nodes[node] == NONE => mixed.extend(self.pieces(node)),
                NodeOrRow::Node(node) => parts_of.entry(nodes[node]).or_default().push(part),
                NodeOrRow::Row(at) => parts_of.entry(rows[at]).or_default().push(part),
            }
        }
        let cross = |(own, parts): (u32, Vec<NodeOrRow>)| {
            let mut search = BridgeSearch {
                bridges: self,
                components: [rows, &nodes],
                own,
                best: (f64::INFINITY, [NONE; 2]),
                work: Work::default(),
            };
            for part in parts.into_iter().take_while(|_| !control.is_cancelled()) {
                search.search(part, NodeOrRow::Node(ROOT), 0.0);
            }
            control.work().add(search.work);
            Some(search.best).filter(|best| best.0.is_finite())
        };
        let found = parts_of.into_par_iter().filter_map(cross).collect();
        control.check().map(|()| found)
    }
}

impl BridgeSearch<'_> {
    fn search(&mut self, own: NodeOrRow, other: NodeOrRow, least_height: f64) {
        let bridges = self.bridges;
        let [rows, nodes] = self.components;
        let component = match other {
            NodeOrRow::Node(node) => nodes[node],
            NodeOrRow::Row(at) => rows[at],
        };
        if least_height >= self.best.0 || component == self.own {
            return;
        }
        // The larger side is split. Deeper nodes have higher numbers.
        let pairs: Vec<_> = match (own, other) {
            (NodeOrRow::Row(a), NodeOrRow::Row(b)) => {
                return self.best = (least_height, [a, b].map(|at| at as u32));
            }
            (NodeOrRow::Node(a), NodeOrRow::Node(b)) if a < b && component != NONE => {
                bridges.pieces(a).map(|piece| (piece, other)).collect()
            }
            (NodeOrRow::Node(a), NodeOrRow::Row(_)) => {
                bridges.pieces(a).map(|piece| (piece, other)).collect()
            }
            (_, NodeOrRow::Node(b)) => bridges.pieces(b).map(|piece| (own, piece)).collect(),
        };
        let mut pairs =
            Vec::from_iter(pairs.into_iter().map(|(a, b)| (a, b, bridges.least_height(a, b))));
        self.work.exact_checks += pairs.len() as u64;
        pairs.sort_by(|a, b| a.2.total_cmp(&b.2));
        pairs
            .into_iter()
            .for_each(|(own, other, least_height)| self.search(own, other, least_height));
    }
}
