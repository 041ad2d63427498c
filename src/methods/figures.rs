//! What a model gives the report to draw, besides the states themselves.

use serde_json::Value;

/// This many states are told apart in a report. More would be slow, and no use to the eye.
pub(crate) const LISTED_STATES: usize = 2000;

#[derive(Default)]
pub(crate) struct Figures {
    /// Children come before their parents.
    pub(crate) tree: Option<Vec<TreeNode>>,
    /// The barrier of each listed state, in kT. A state that meets no other has none.
    pub(crate) barriers: Vec<Option<f64>>,
    /// The curve by which to judge the main parameter: its key in the page's data, and its points.
    pub(crate) curve: Option<(&'static str, Value)>,
}

impl Figures {
    pub(super) fn curve(key: &'static str, points: Value) -> Self {
        Self { curve: Some((key, points)), ..Self::default() }
    }
}

/// A cluster at one threshold.
pub(crate) struct TreeNode {
    pub(crate) id: usize,
    /// The id of the cluster that this one next grows into, or merges into.
    pub(crate) parent: Option<usize>,
    pub(crate) threshold: f64,
    pub(crate) population: usize,
    /// The state that holds this cluster, or 0.
    pub(crate) state: u32,
}
