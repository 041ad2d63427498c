//! Puts a query's program together, with parameters chosen from what the device reports.

use log::debug;

use super::Precision;
use crate::control::{Control, Work};
use crate::device::{
    CONTRACT, Device, DeviceBuffer, DeviceResult, Info, Kernel, Kind, Program, Session, Tuning,
    check_directions, check_products,
};
use crate::neighbors::query::{KernelKind, KernelSource};
use crate::neighbors::space::Space;
use crate::points::Points;
use crate::tiles::{BLOCK, LEAF, Margins, Normalization};

const FILTER: &str = concat!(
    include_str!("../../../kernels/extent.cl"),
    include_str!("../../../kernels/filter/layout.cl"),
    include_str!("../../../kernels/filter/margins.cl"),
    include_str!("../../../kernels/filter/group.cl"),
    include_str!("../../../kernels/filter/vote.cl"),
    include_str!("../../../kernels/filter/exact.cl"),
);
const TILE: &str = include_str!("../../../kernels/filter/tile.cl");
const NARROW: &str = include_str!("../../../kernels/filter/narrow.cl");
const WIDE: &str = include_str!("../../../kernels/filter/wide.cl");
const FP16: &str = include_str!("../../../kernels/filter/fp16.cl");
const SPLIT: &str = include_str!("../../../kernels/filter/split.cl");
const TENSOR: &str = concat!(
    include_str!("../../../kernels/filter/pack.cl"),
    include_str!("../../../kernels/filter/products.cl"),
    include_str!("../../../kernels/filter/int8.cl"),
    include_str!("../../../kernels/filter/tensor.cl"),
);
const WALK: &str = include_str!("../../../kernels/walk.cl");

const TENSOR_LOCAL_BYTES: usize = 40 << 10;
/// Splitting more columns would take a third product, and more registers than there are.
const MOST_SPLIT_COLUMNS: usize = 10;
/// Without this limit the split kernel takes a few more registers, and a quarter fewer warps fit.
const SPLIT_REGISTERS: &str = "-cl-nv-maxrregcount=128";

/// How a program does its work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::neighbors) struct KernelPlan {
    pub(super) precision: Precision,
    pub(super) group_size: usize,
    /// The number of work-groups that divide a block's rows among them.
    pub(super) shares: usize,
    /// Whether tensor cores measure narrow rows.
    splits: bool,
}

/// A built kernel, with its last three arguments: `floats`, `doubles` and `work`.
pub(super) struct LoadedProgram {
    pub(super) kernel: Kernel,
    pub(super) program: Program,
    pub(super) plan: KernelPlan,
    /// Present for fp16 only.
    pub(super) packer: Option<Packer>,
    pub(super) floats: DeviceBuffer<f32>,
    pub(super) doubles: DeviceBuffer<f64>,
    pub(super) work: DeviceBuffer<u32>,
}

/// The kernels of `pack.cl`, and the scale and centres that they take.
pub(super) struct Packer {
    pub(super) rows: Kernel,
    pub(super) queries: Kernel,
    pub(super) normalization: DeviceBuffer<f64>,
}

impl LoadedProgram {
    pub(super) fn work(self, session: &Session) -> DeviceResult<Work> {
        let words: Vec<u32> = session.download(&self.work, 6)?;
        let [tiles, exact_checks, settled] =
            [0, 2, 4].map(|at| u64::from(words[at + 1]) << 32 | u64::from(words[at]));
        let [pairs, screened] =
            [tiles, settled].map(|own| own * (LEAF * BLOCK / self.plan.shares) as u64);
        Ok(Work { pairs, screened, exact_checks, ..Work::default() })
    }
}

/// All that a build needs. Nothing is borrowed, so that another thread can build.
#[derive(Clone)]
pub(in crate::neighbors) struct ProgramSpec {
    kernel: KernelSource,
    pub(super) tuning: Tuning,
    margins: Margins,
    columns: usize,
    data_defines: String,
    is_narrow: bool,
    may_wrap: bool,
    /// The centre of each column, if the rows are to be fp16 on devices with tensor cores.
    centres: Option<Vec<f64>>,
}

impl ProgramSpec {
    pub(in crate::neighbors) fn new(space: &Space, kernel: KernelSource, tuning: Tuning) -> Self {
        let normalization = &space.normalization;
        let ends = [kernel.radii_squared.first(), kernel.radii_squared.last()];
        let pays = |centres: &[f64]| {
            ends.iter().all(|end| space.suits_fp16(centres, *end.unwrap_or(&0.0)))
        };
        let centres = normalization
            .plain_centres()
            .filter(|centres| tuning.tensor.unwrap_or_else(|| pays(centres)));
        Self {
            kernel,
            tuning,
            margins: normalization.margins,
            columns: normalization.columns(),
            data_defines: data_defines(space.rows.points, space.queries().points, normalization),
            is_narrow: normalization.is_narrow(),
            may_wrap: normalization.may_wrap,
            centres,
        }
    }

    fn has_tensor_cores(&self, device: &Info) -> bool {
        device.has_tensor_cores()
            && device.local_memory >= TENSOR_LOCAL_BYTES
            && !self.tuning.no_ptx
    }

    /// The precision that the device will use, unless its fp16 program fails to build.
    pub(in crate::neighbors) fn precision(&self, device: &Info) -> Precision {
        self.plan_for_tensor_cores(device).map_or(Precision::Fp32, |plan| plan.precision)
    }

    fn plan_for_tensor_cores(&self, device: &Info) -> Option<KernelPlan> {
        let plain = self.plain_plan(device);
        let tuning = self.tuning;
        let splits = self.columns <= MOST_SPLIT_COLUMNS
            && self.kernel.kind == KernelKind::Count
            && self.kernel.radii_squared.len() == 1
            && plain.group_size == LEAF
            && !(self.may_wrap || tuning.no_culling);
        let is_fp16 = self.centres.is_some() && device.largest_group() >= BLOCK;
        let (precision, group_size) =
            if is_fp16 { (Precision::Fp16, BLOCK) } else { (Precision::Fp32, plain.group_size) };
        let is_wanted = tuning.tensor.unwrap_or(self.has_tensor_cores(device));
        let plan = KernelPlan { precision, group_size, splits, ..plain };
        (is_wanted && (splits || is_fp16)).then_some(plan)
    }

    fn margins(&self, precision: Precision) -> Margins {
        match precision {
            Precision::Fp32 => self.margins,
            Precision::Fp16 => self.margins.for_fp16(self.columns),
        }
    }

    /// Groups of 32 suit NVIDIA, whose warps vote in one instruction. Groups of 64 need half the
    /// registers per item, which wide rows are short of, and which other GPUs would spill at 32.
    fn plain_plan(&self, device: &Info) -> KernelPlan {
        let takes_32 = device.kind == Kind::Cpu || (self.is_narrow && is_ptx_warp(device, 32));
        let is_divergent = self.kernel.kind == KernelKind::Search && self.is_narrow;
        let usual = match (takes_32, is_divergent) {
            (true, _) => 32,
            (false, false) => 64,
            (false, true) => BLOCK,
        };
        let most = 1 << device.largest_group().max(1).ilog2();
        let wanted = self.tuning.group_size.unwrap_or(usual);
        let group_size = wanted.next_power_of_two().min(most).clamp(LEAF, BLOCK);
        let shares = if is_divergent && group_size == LEAF { BLOCK / LEAF } else { 1 };
        KernelPlan { precision: Precision::Fp32, group_size, shares, splits: false }
    }

    pub(in crate::neighbors) fn build(
        &self,
        device: &Device,
        control: &Control,
    ) -> DeviceResult<(Program, KernelPlan)> {
        if let Some(plan) = self.plan_for_tensor_cores(&device.info) {
            match self.build_for(device, plan, control) {
                Ok(program) => return Ok((program, plan)),
                Err(fault) if self.tuning.tensor.is_some() => return Err(fault),
                Err(fault) => debug!("{}: doing without tensor cores: {fault:?}", device.info),
            }
        }
        let plan = self.plain_plan(&device.info);
        Ok((self.build_for(device, plan, control)?, plan))
    }

    fn build_for(
        &self,
        device: &Device,
        plan: KernelPlan,
        control: &Control,
    ) -> DeviceResult<Program> {
        let KernelPlan { precision, group_size, shares, splits } = plan;
        // Wide rows and further radii reuse a whole tile's sums. Otherwise saving registers wins.
        let keeps_whole_tile = !self.is_narrow || self.kernel.radii_squared.len() > 1;
        let span = if keeps_whole_tile { 32 } else { self.tuning.span.unwrap_or(8) };
        let [ptx, cull, tensor, emulated, int8, split] = [
            is_ptx_warp(&device.info, group_size) && !self.tuning.no_ptx,
            !self.tuning.no_culling,
            precision == Precision::Fp16,
            !self.has_tensor_cores(&device.info),
            precision.has_int8(self.columns),
            splits,
        ]
        .map(u8::from);
        let data = &self.data_defines;
        let own = &self.kernel.defines;
        let limit = if splits && emulated == 0 { SPLIT_REGISTERS } else { "" };
        let options = format!(
            "{data} {own} -DGROUP_SIZE={group_size} -DSHARES={shares} -DSPAN={span} -DPTX={ptx} -DCULL={cull} \
             -DTENSOR={tensor} -DINT8={int8} -DSPLIT={split} -DEMULATED={emulated} {limit}"
        );
        let measuring = match precision {
            Precision::Fp16 => [FP16, TENSOR].concat(),
            Precision::Fp32 if splits => [TILE, NARROW, FP16, SPLIT].concat(),
            Precision::Fp32 => [TILE, if self.is_narrow { NARROW } else { WIDE }].concat(),
        };
        let margins = self.margins(precision).defines();
        device.program(
            &[CONTRACT, &margins, FILTER, &measuring, WALK, self.kernel.source].concat(),
            &options,
            control,
        )
    }

    pub(super) fn load(&self, session: &Session, space: &Space) -> DeviceResult<LoadedProgram> {
        if space.rows.points.are_directions() {
            check_directions(session)?;
        }
        let (program, plan @ KernelPlan { precision, .. }) =
            self.build(session.device, session.control())?;
        if self.has_tensor_cores(&session.device.info)
            && (precision == Precision::Fp16 || plan.splits)
        {
            check_products(session)?;
        }
        let margins = self.margins(precision);
        let squares = &self.kernel.radii_squared[..];
        let radii = Vec::from_iter(squares.iter().map(|&squared| margins.radius(squared)));
        let periods = &space.rows.points.periods;
        let packer = match self.centres.as_deref().filter(|_| precision == Precision::Fp16) {
            Some(centres) => Some(Packer {
                rows: program.kernel("pack_rows")?,
                queries: program.kernel("pack_queries")?,
                normalization: session.upload(&[&[margins.scale], centres].concat())?,
            }),
            None => {
                // In fp32, the block headers need the centres of all columns.
                (!self.is_narrow).then(|| space.lay_out());
                None
            }
        };
        Ok(LoadedProgram {
            kernel: program.kernel(self.kernel.name)?,
            program,
            plan,
            packer,
            floats: session
                .upload(&[&[margins.floor][..], &space.normalization.periods, &radii].concat())?,
            doubles: session.upload(&[&[margins.scale][..], periods, squares].concat())?,
            work: session.upload(&[0; 6])?,
        })
    }
}

pub(super) fn data_defines(
    rows: &Points,
    queries: &Points,
    normalization: &Normalization,
) -> String {
    let [periodic, directions] = [normalization.may_wrap, rows.are_directions()].map(u8::from);
    let [rows, queries] =
        [rows, queries].map(|points| if points.is_single() { "float" } else { "double" });
    let (columns, boxed) = (normalization.columns(), normalization.boxed());
    format!(
        "-DLEAF={LEAF} -DBLOCK={BLOCK} -DCOLUMNS={columns} -DBOXED={boxed} -DROW_REAL={rows} \
         -DQUERY_REAL={queries} -DPERIODIC={periodic} -DDIRECTIONS={directions}"
    )
}

fn is_ptx_warp(device: &Info, group_size: usize) -> bool {
    device.ptx_generation >= Some(5) && device.wavefront == Some(group_size)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(columns: usize, spread: f64) -> ProgramSpec {
        let mut random = fastrand::Rng::with_seed(1);
        let rows = (0..500 * columns).map(|at| (at / columns % 2) as f64 + spread * random.f64());
        let points = Points::checked(rows.collect(), vec![0.0; columns]);
        let space = Space::new(&points, None, None, fearless_simd::Level::new());
        ProgramSpec::new(&space, KernelSource::default(), Tuning::default())
    }

    #[test]
    fn only_a_ptx_warp_or_a_cpu_gets_groups_of_32() {
        let spec = spec(3, 1.0);
        let (rdna, nvidia) = (Info::gpu(None), Info::gpu(Some(9)));
        assert_eq!([rdna, nvidia].map(|device| spec.plain_plan(&device).group_size), [64, 32]);
    }

    #[test]
    fn narrow_rows_are_split_only_on_tensor_cores_and_for_counts_at_one_radius() {
        for (columns, generation, kind, radii, splits) in [
            (10, Some(8), KernelKind::Count, 1, true),
            (10, Some(7), KernelKind::Count, 1, false),
            (11, Some(9), KernelKind::Count, 1, false),
            (3, Some(9), KernelKind::Count, 2, false),
            (3, Some(9), KernelKind::Search, 1, false),
        ] {
            let device = Info::gpu(generation);
            let mut spec = spec(columns, 1.0);
            spec.kernel.kind = kind;
            spec.kernel.radii_squared = vec![1.0; radii];
            assert_eq!(spec.plan_for_tensor_cores(&device).is_some_and(|plan| plan.splits), splits);
        }
    }

    #[test]
    fn fp16_needs_tensor_cores_and_wide_rows_that_it_can_tell_apart() {
        for (columns, spread, generation, precision) in [
            (40, 1.0, Some(8), Precision::Fp16),
            (40, 1.0, Some(7), Precision::Fp32),
            (40, 1.0, None, Precision::Fp32),
            (16, 1.0, Some(9), Precision::Fp32),
            (40, 1e-3, Some(9), Precision::Fp32),
        ] {
            assert_eq!(spec(columns, spread).precision(&Info::gpu(generation)), precision);
        }
    }
}
