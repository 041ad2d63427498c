//! The merge tree as the page draws it: one branch for each stretch between two mergers.

use std::collections::HashMap;

use serde::Serialize;

use crate::methods::{LISTED_STATES, TreeNode};

/// This many points make a smooth outline, however fine the thresholds are.
const MOST_OUTLINE_POINTS: usize = 48;
/// The limit on the points of all branches together, so that the page stays small.
const MOST_POINTS: usize = 50_000;

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct DrawnBranch {
    /// The parent's position in the list, which is later than this branch's.
    parent: Option<usize>,
    state: u32,
    /// Pairs of a threshold and a population, in ascending order.
    outline: Vec<(f64, usize)>,
}

/// Joins clusters into branches. Children must come before their parents. Clusters that lead to no
/// listed state are left out.
pub(super) fn branches(clusters: impl IntoIterator<Item = TreeNode>) -> Vec<DrawnBranch> {
    let mut branches: Vec<DrawnBranch> = Vec::new();
    let mut arriving: HashMap<usize, Vec<usize>> = HashMap::new();
    for cluster in clusters {
        let state = if cluster.state as usize <= LISTED_STATES { cluster.state } else { 0 };
        let branch = match arriving.remove(&cluster.id).unwrap_or_default().as_slice() {
            [] if state == 0 => continue,
            &[only] => only,
            children => {
                let new = branches.len();
                children.iter().for_each(|&child| branches[child].parent = Some(new));
                branches.push(DrawnBranch { parent: None, state, outline: Vec::new() });
                new
            }
        };
        branches[branch].outline.push((cluster.threshold, cluster.population));
        if let Some(parent) = cluster.parent {
            arriving.entry(parent).or_default().push(branch);
        }
    }
    let most = (MOST_POINTS / branches.len().max(1)).clamp(4, MOST_OUTLINE_POINTS);
    for DrawnBranch { outline, .. } in &mut branches {
        let last = outline.len() - 1;
        let points = outline.len().min(most);
        *outline = (0..points).map(|point| outline[point * last / (points - 1).max(1)]).collect();
    }
    branches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_runs_from_merger_to_merger() {
        let clusters = [(1, 3, 0.1, 5, 2), (2, 4, 0.1, 6, 1), (3, 5, 0.2, 7, 0), (4, 5, 0.2, 9, 0)]
            .into_iter()
            .chain([(6, 5, 0.2, 1, u32::MAX), (5, 0, 0.3, 20, 0)])
            .map(|(id, parent, threshold, population, state)| TreeNode {
                id,
                parent: (parent > 0).then_some(parent),
                threshold,
                population,
                state,
            });
        let expected = [
            DrawnBranch { parent: Some(2), state: 2, outline: vec![(0.1, 5), (0.2, 7)] },
            DrawnBranch { parent: Some(2), state: 1, outline: vec![(0.1, 6), (0.2, 9)] },
            DrawnBranch { parent: None, state: 0, outline: vec![(0.3, 20)] },
        ];
        assert_eq!(branches(clusters), expected);
    }
}
