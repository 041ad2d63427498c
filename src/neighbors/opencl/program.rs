//! Puts a query's program together, with parameters chosen from what the device reports.

use super::buffers::{download, upload};
use crate::control::Work;
use crate::device::{Buffer, Device, Fault, Info, Kernel, Kind, Program, Session, Tuning};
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
        let (columns, boxed, periodic) =
            (frame.columns(), frame.boxed(), u8::from(frame.is_periodic));
        let data_defines = format!(
            "-DLEAF={LEAF} -DBLOCK={BLOCK} -DCOLUMNS={columns} -DBOXED={boxed} -DROW_REAL={rows} \
             -DQUERY_REAL={queries} -DPERIODIC={periodic}"
        );
        let (kernel, margins) = (query.source(), frame.margins.defines());
        Self { kernel, tuning, margins, data_defines, is_narrow: columns == boxed }
    }

    /// One wavefront, so that none is half empty and barriers cost next to nothing. But 64 items need
    /// half the registers each, which wide rows are short of, and suit every GPU
    /// whose driver does not tell.
    pub(super) fn group_size(&self, device: &Info) -> usize {
        let is_gpu = device.kind != Kind::Cpu;
        let prefers_64 = device.wavefront.map_or(is_gpu, |items| items > 32 || !self.is_narrow);
        let usual = if prefers_64 && device.largest_group >= 64 { 64 } else { 32 };
        self.tuning.group_size.unwrap_or(usual).clamp(LEAF, BLOCK).next_power_of_two()
    }

    pub(in crate::neighbors) fn build(&self, device: &Device) -> Result<Program, Fault> {
        let group_size = self.group_size(&device.info);
        // Wide rows and further radii reuse a whole tile's sums; else fewer registers are worth more.
        let keeps_whole_tile = !self.is_narrow || self.kernel.radii_squared.len() > 1;
        let span = if keeps_whole_tile { 32 } else { self.tuning.span.unwrap_or(8) };
        let is_one_warp =
            device.info.ptx_generation >= Some(5) && device.info.wavefront == Some(group_size);
        let [ptx, cull] =
            [is_one_warp && !self.tuning.no_ptx, !self.tuning.no_culling].map(u8::from);
        let (data, own) = (&self.data_defines, &self.kernel.defines);
        let options = format!(
            "{data} {own} -DGROUP_SIZE={group_size} -DSPAN={span} -DPTX={ptx} -DCULL={cull}"
        );
        let measure = if self.is_narrow { NARROW } else { WIDE };
        device
            .program(&[&self.margins, FILTER, measure, WALK, self.kernel.source].concat(), &options)
    }

    pub(super) fn load(&self, session: &Session, space: &Space) -> Result<Loaded, Fault> {
        let (margins, squares) = (space.frame.margins, &self.kernel.radii_squared[..]);
        let radii = Vec::from_iter(squares.iter().map(|&squared| margins.radius(squared)));
        let periods = &space.rows.points.metric.periods;
        Ok(Loaded {
            kernel: self.build(session.device)?.kernel(self.kernel.name)?,
            floats: upload(
                session,
                &[&[margins.floor][..], &space.frame.periods, &radii].concat(),
            )?,
            doubles: upload(session, &[&[margins.scale][..], periods, squares].concat())?,
            work: upload(session, &[0; 4])?,
        })
    }
}
