//! Puts a query's program together, with parameters chosen from what the device reports.

use super::buffers::download;
use crate::control::Work;
use crate::device::{
    Buffer, CONTRACT, Device, Fault, Info, Kernel, Kind, Program, Session, Tuning, pass_directions,
};
use crate::neighbors::query::{KernelSource, Query};
use crate::neighbors::space::Space;
use crate::points::Points;
use crate::tiles::{BLOCK, LEAF};

const FILTER: &str = concat!(
    include_str!("../../../kernels/filter/layout.cl"),
    include_str!("../../../kernels/filter/margins.cl"),
    include_str!("../../../kernels/filter/group.cl"),
    include_str!("../../../kernels/filter/vote.cl"),
    include_str!("../../../kernels/filter/exact.cl"),
    include_str!("../../../kernels/filter/tile.cl"),
);
const NARROW: &str = include_str!("../../../kernels/filter/narrow.cl");
const WIDE: &str = include_str!("../../../kernels/filter/wide.cl");
const WALK: &str = include_str!("../../../kernels/walk.cl");

/// A kernel, with the last three of its arguments.
pub(super) struct Loaded {
    pub(super) kernel: Kernel,
    pub(super) group_size: usize,
    pub(super) floats: Buffer<f32>,
    pub(super) doubles: Buffer<f64>,
    pub(super) work: Buffer<u32>,
}

impl Loaded {
    pub(super) fn work(self, session: &Session) -> Result<Work, Fault> {
        let words = download(session, &self.work, 4)?;
        let [tiles, exact_checks] =
            [0, 2].map(|at| u64::from(words[at + 1]) << 32 | u64::from(words[at]));
        Ok(Work { pairs: tiles * (LEAF * BLOCK) as u64, exact_checks, ..Work::default() })
    }
}

/// All that is needed to build, and nothing borrowed: another thread may do it.
#[derive(Clone)]
pub(in crate::neighbors) struct Recipe {
    kernel: KernelSource,
    pub(super) tuning: Tuning,
    margins: String,
    data_defines: String,
    is_narrow: bool,
}

impl Recipe {
    pub(in crate::neighbors) fn new(query: &dyn Query, tuning: Tuning) -> Self {
        let (space, frame) = (query.space(), &query.space().frame);
        let real = |points: &Points| if points.is_single() { "float" } else { "double" };
        let [rows, queries] = [space.rows.points, space.queries().points].map(real);
        let (columns, boxed, periodic) = (frame.columns(), frame.boxed(), u8::from(frame.may_wrap));
        let directions = u8::from(space.rows.points.are_directions());
        let data_defines = format!(
            "-DLEAF={LEAF} -DBLOCK={BLOCK} -DCOLUMNS={columns} -DBOXED={boxed} -DROW_REAL={rows} \
             -DQUERY_REAL={queries} -DPERIODIC={periodic} -DDIRECTIONS={directions}"
        );
        let (kernel, margins) = (query.source(), frame.margins.defines());
        Self { kernel, tuning, margins, data_defines, is_narrow: columns == boxed }
    }

    /// One NVIDIA warp votes in one instruction. Else 64 items need half the registers each, which
    /// wide rows are short of, and which 32 would spill on other GPUs.
    fn group_size(&self, device: &Info) -> usize {
        let takes_32 = device.kind == Kind::Cpu || (self.is_narrow && is_ptx_warp(device, 32));
        let is_crowded = self.kernel.is_divergent && self.is_narrow && device.kind != Kind::Cpu;
        let wanted = self.tuning.group_size.unwrap_or(if is_crowded {
            BLOCK
        } else if takes_32 {
            32
        } else {
            64
        });
        let most = 1 << device.largest_group().max(1).ilog2();
        wanted.next_power_of_two().min(most).clamp(LEAF, BLOCK)
    }

    /// Also gives the size of its work-groups.
    pub(in crate::neighbors) fn build(&self, device: &Device) -> Result<(Program, usize), Fault> {
        let group_size = self.group_size(&device.info);
        // Wide rows and further radii reuse a whole tile's sums; else fewer registers are worth more.
        let keeps_whole_tile = !self.is_narrow || self.kernel.radii_squared.len() > 1;
        let span = if keeps_whole_tile { 32 } else { self.tuning.span.unwrap_or(8) };
        let is_one_warp = is_ptx_warp(&device.info, group_size);
        let [ptx, cull] =
            [is_one_warp && !self.tuning.no_ptx, !self.tuning.no_culling].map(u8::from);
        let (data, own) = (&self.data_defines, &self.kernel.defines);
        let options = format!(
            "{data} {own} -DGROUP_SIZE={group_size} -DSPAN={span} -DPTX={ptx} -DCULL={cull}"
        );
        let measure = if self.is_narrow { NARROW } else { WIDE };
        device
            .program(
                &[CONTRACT, &self.margins, FILTER, measure, WALK, self.kernel.source].concat(),
                &options,
            )
            .map(|program| (program, group_size))
    }

    pub(super) fn load(&self, session: &Session, space: &Space) -> Result<Loaded, Fault> {
        let (margins, squares) = (space.frame.margins, &self.kernel.radii_squared[..]);
        let radii = Vec::from_iter(squares.iter().map(|&squared| margins.radius(squared)));
        let periods = &space.rows.points.metric.periods;
        if space.rows.points.are_directions() {
            pass_directions(session)?;
        }
        let (program, group_size) = self.build(session.device)?;
        Ok(Loaded {
            kernel: program.kernel(self.kernel.name)?,
            group_size,
            floats: session
                .upload(&[&[margins.floor][..], &space.frame.periods, &radii].concat())?,
            doubles: session.upload(&[&[margins.scale][..], periods, squares].concat())?,
            work: session.upload(&[0; 4])?,
        })
    }
}

fn is_ptx_warp(device: &Info, group_size: usize) -> bool {
    device.ptx_generation >= Some(5) && device.wavefront == Some(group_size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_ptx_warp_or_a_cpu_gets_groups_of_32() {
        let kernel = KernelSource {
            name: "",
            source: "",
            defines: String::new(),
            is_divergent: false,
            radii_squared: vec![],
        };
        let (tuning, margins, data_defines) = Default::default();
        let recipe = Recipe { kernel, tuning, margins, data_defines, is_narrow: true };
        let (rdna, nvidia) = (Info::gpu(None), Info::gpu(Some(9)));
        assert_eq!([recipe.group_size(&rdna), recipe.group_size(&nvidia)], [64, 32]);
    }
}
