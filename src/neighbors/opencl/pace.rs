//! How many blocks a launch gets.

use std::time::Duration;

use super::program::LoadedProgram;
use crate::device::Info;
use crate::neighbors::space::Space;
use crate::tiles::BLOCK;

/// Short enough for a desktop driver's watchdog and for a live progress bar.
const LAUNCH_SECONDS: f64 = 0.1;
/// Multiply-adds that any compute unit does well within a second. Sizes the first launch.
const SAFE_WORK_PER_UNIT: f64 = 1e10;
/// Work-items per compute unit that keep it busy.
const BUSY_ITEMS: usize = 1024;

/// Blocks that take about [`LAUNCH_SECONDS`], once a launch has been timed.
#[derive(Default)]
pub(super) struct Pace(Option<f64>);

impl Pace {
    pub(super) fn after(blocks: usize, time: Duration) -> Self {
        Self(Some(blocks as f64 * (LAUNCH_SECONDS / time.as_secs_f64()).min(64.0)))
    }

    pub(super) fn most_blocks(&self, device: &Info, space: &Space, node: usize) -> usize {
        let worst_block =
            BLOCK * space.rows.shape.span(node).len() * (space.normalization.columns() + 3);
        let safe = SAFE_WORK_PER_UNIT * device.compute_units as f64 / worst_block as f64;
        self.0.unwrap_or(safe) as usize
    }
}

/// The work-groups that keep the device busy. Groups that share a block's rows count as one.
pub(super) fn busy_groups(device: &Info, program: &LoadedProgram) -> usize {
    device.compute_units * BUSY_ITEMS / (program.plan.group_size * program.plan.shares)
}
