//! Walks the tree of boxes for one block. The walk knows nothing of the query.

use crate::neighbors::space::Space;
use crate::tiles::separation;

pub(crate) trait Visitor {
    /// `apart` is the least and the greatest squared distance between the node's box and the block's.
    fn enters(&mut self, node: usize, apart: (f32, f32)) -> bool;

    /// Called just after the leaf's node was entered.
    fn visit(&mut self, leaf: usize);
}

/// Takes the leaves under `root` in the order of their index XOR `home`: outwards from that leaf.
#[inline(always)]
pub(crate) fn walk(
    space: &Space,
    block: usize,
    root: usize,
    home: usize,
    visitor: &mut impl Visitor,
) {
    let shape = space.rows.shape;
    let own = space.queries().block_extents(block);
    let periods = &space.normalization.periods;
    let mut stack = [root; 33];
    let mut depth = 1;
    while depth > 0 {
        depth -= 1;
        let node = stack[depth];
        if shape.span(node).is_empty()
            || !visitor.enters(node, separation(own, space.rows.extents(node), periods))
        {
            continue;
        }
        if node >= shape.leaves {
            visitor.visit(node - shape.leaves);
        } else {
            let nearer = 2 * node + usize::from(home & (shape.leaves_under(node) / 2) != 0);
            stack[depth..depth + 2].copy_from_slice(&[nearer ^ 1, nearer]);
            depth += 2;
        }
    }
}
