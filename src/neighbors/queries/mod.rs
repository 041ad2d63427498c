//! One file for each query: its method of the index, its walk on the CPU, and its kernel's state.

pub(super) mod count;
pub(super) mod knn;
mod lists;
pub(super) mod search;
mod shortlist;

use super::index::Index;
use super::opencl::ProgramSpec;
use super::query::KernelSource;
use crate::control::{Control, Result};
use crate::points::Radius;

/// A query whose program can be built before it is asked.
#[derive(Clone, Copy)]
pub enum Upcoming {
    /// A count of the rows themselves, at one radius.
    Count,
    /// The same count with weights.
    Weigh,
    Nearest,
    Link,
    Reach,
}

impl Upcoming {
    pub(super) fn source(self) -> KernelSource {
        match self {
            Self::Count => count::source(vec![0.0], count::Summand::MirroredRows),
            Self::Weigh => count::source(vec![0.0], count::Summand::Weights),
            Self::Nearest => search::source("NEAREST"),
            Self::Link => search::source("LOWEST_KEY"),
            Self::Reach => search::source("REACHABLE"),
        }
    }
}

impl Index<'_> {
    /// Runs `ask`, whose `queries` all stay within `radius`. They share the work that depends on it.
    pub(crate) fn within<T>(
        &self,
        radius: Radius,
        queries: &[Upcoming],
        control: &Control,
        ask: impl FnOnce(&Index) -> Result<T>,
    ) -> Result<T> {
        let closed = self.compress_gaps(Some(radius), control)?;
        let index = closed.as_ref().unwrap_or(self);
        index.precompile(queries);
        ask(index)
    }

    /// Has the GPUs build the programs of later queries meanwhile, if they are in use.
    pub(crate) fn precompile(&self, queries: &[Upcoming]) {
        for query in queries.iter().filter(|_| self.engine().has_begun()) {
            let spec = ProgramSpec::new(&self.space, query.source(), self.engine().tuning);
            // A failed build is ignored here; the workers will meet it again.
            drop(self.engine().prepare(move |device| {
                if device.builds_ahead() {
                    drop(spec.build(device, &Control::new()));
                }
            }));
        }
    }
}
