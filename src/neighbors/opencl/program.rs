//! Puts a query's program together, with parameters chosen from what the device reports.

use crate::device::{Device, Fault, Info, Kind, Program};
use crate::neighbors::knobs::Knobs;
use crate::neighbors::query::{KernelSource, Query};
use crate::tiles::Points;

const SHARED_SOURCE: &str =
    concat!(include_str!("../../../kernels/filter.cl"), include_str!("../../../kernels/walk.cl"));

/// All that is needed to build, and nothing borrowed: another thread may do it.
#[derive(Clone)]
pub(in crate::neighbors) struct Recipe {
    pub(super) kernel: KernelSource,
    pub(super) knobs: Knobs,
    data_defines: String,
    is_narrow: bool,
}

impl Recipe {
    pub(in crate::neighbors) fn new(query: &impl Query, knobs: Knobs) -> Self {
        let (space, frame) = (query.space(), &query.space().frame);
        let real = |points: Points| if points.is_single() { "float" } else { "double" };
        let data_defines = format!(
            "-DCOLUMNS={} -DBOXED={} -DROW_REAL={} -DQUERY_REAL={} -DPERIODIC={}",
            frame.columns(),
            frame.boxed(),
            real(space.rows.points),
            real(space.queries().points),
            u8::from(frame.is_periodic),
        );
        Self {
            kernel: query.kernel(),
            knobs,
            data_defines,
            is_narrow: frame.columns() == frame.boxed(),
        }
    }

    /// One wavefront, so that none is half empty and barriers cost next to nothing. But 64 items need
    /// half the registers each, which wide rows are short of, and suit every GPU
    /// whose driver does not tell.
    pub(super) fn group_size(&self, device: &Info) -> usize {
        let is_gpu = device.kind != Kind::Cpu;
        let prefers_64 = device.wavefront.map_or(is_gpu, |items| items > 32 || !self.is_narrow);
        self.knobs.group_size.unwrap_or(if prefers_64 && device.largest_group >= 64 {
            64
        } else {
            32
        })
    }

    pub(in crate::neighbors) fn build(&self, device: &Device) -> Result<Program, Fault> {
        let group_size = self.group_size(&device.info);
        // Wide rows and further radii reuse a whole tile's sums; else fewer registers are worth more.
        let keeps_whole_tile = !self.is_narrow || self.kernel.radii_squared.len() > 1;
        let span = if keeps_whole_tile { 32 } else { self.knobs.span.unwrap_or(8) };
        let is_one_warp =
            device.info.ptx_generation >= Some(5) && device.info.wavefront == Some(group_size);
        let options = format!(
            "{} {} -DGROUP_SIZE={group_size} -DSPAN={span} -DPTX={} -DCULL={}",
            self.data_defines,
            self.kernel.defines,
            u8::from(self.knobs.ptx && is_one_warp),
            u8::from(self.knobs.cull),
        );
        device.program(&[SHARED_SOURCE, self.kernel.source].concat(), &options)
    }
}
