//! Puts a query's program together, with parameters chosen from what the device reports.

use log::debug;

use super::Form;
use crate::control::Work;
use crate::device::{
    Buffer, CONTRACT, Device, Fault, Info, Kernel, Kind, Program, Session, Tuning, pass_directions,
};
use crate::neighbors::query::{Habit, KernelSource};
use crate::neighbors::space::Space;
use crate::points::Points;
use crate::tiles::{BLOCK, Frame, LEAF, Margins};

const FILTER: &str = concat!(
    include_str!("../../../kernels/side.cl"),
    include_str!("../../../kernels/filter/layout.cl"),
    include_str!("../../../kernels/filter/margins.cl"),
    include_str!("../../../kernels/filter/group.cl"),
    include_str!("../../../kernels/filter/vote.cl"),
    include_str!("../../../kernels/filter/exact.cl"),
);
const TILE: &str = include_str!("../../../kernels/filter/tile.cl");
const NARROW: &str = include_str!("../../../kernels/filter/narrow.cl");
const WIDE: &str = include_str!("../../../kernels/filter/wide.cl");
const HALVES: &str = include_str!("../../../kernels/filter/halves.cl");
const SPLIT: &str = include_str!("../../../kernels/filter/split.cl");
const TENSOR: &str = concat!(
    include_str!("../../../kernels/filter/pack.cl"),
    include_str!("../../../kernels/filter/products.cl"),
    include_str!("../../../kernels/filter/screen.cl"),
    include_str!("../../../kernels/filter/tensor.cl"),
);
const WALK: &str = include_str!("../../../kernels/walk.cl");

/// The first generation of NVIDIA's that has the instructions of `products.cl`, and the local memory for it.
const TENSOR_GENERATION: u32 = 8;
const TENSOR_LOCAL_BYTES: usize = 40 << 10;
/// The halves of more columns would take a third product, and more registers than there are.
const MOST_SPLIT_COLUMNS: usize = 10;
/// Left alone it takes a few more, and a quarter fewer warps fit.
const SPLIT_REGISTERS: &str = "-cl-nv-maxrregcount=128";

/// How a program does its work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::neighbors) struct Plan {
    pub(super) form: Form,
    pub(super) group_size: usize,
    /// The work-groups among which a block's rows are dealt.
    pub(super) shares: usize,
    /// Whether tensor cores measure narrow rows.
    splits: bool,
}

/// A kernel, with the last three of its arguments.
pub(super) struct Loaded {
    pub(super) kernel: Kernel,
    pub(super) program: Program,
    pub(super) plan: Plan,
    /// For halves.
    pub(super) packer: Option<Packer>,
    pub(super) floats: Buffer<f32>,
    pub(super) doubles: Buffer<f64>,
    pub(super) work: Buffer<u32>,
}

/// The kernels of `pack.cl`, and the frame that they take.
pub(super) struct Packer {
    pub(super) rows: Kernel,
    pub(super) queries: Kernel,
    pub(super) frame: Buffer<f64>,
}

impl Loaded {
    pub(super) fn work(self, session: &Session) -> Result<Work, Fault> {
        let words: Vec<u32> = session.download(&self.work, 4)?;
        let [tiles, exact_checks] =
            [0, 2].map(|at| u64::from(words[at + 1]) << 32 | u64::from(words[at]));
        let pairs = tiles * (LEAF * BLOCK / self.plan.shares) as u64;
        Ok(Work { pairs, exact_checks, ..Work::default() })
    }
}

/// All that is needed to build, and nothing borrowed: another thread may do it.
#[derive(Clone)]
pub(in crate::neighbors) struct Recipe {
    kernel: KernelSource,
    pub(super) tuning: Tuning,
    margins: Margins,
    columns: usize,
    data_defines: String,
    is_narrow: bool,
    may_wrap: bool,
    /// Those of the columns, if the rows are to be halves wherever a device can do that.
    centres: Option<Vec<f64>>,
}

impl Recipe {
    pub(in crate::neighbors) fn new(space: &Space, kernel: KernelSource, tuning: Tuning) -> Self {
        let frame = &space.frame;
        let ends = [kernel.radii_squared.first(), kernel.radii_squared.last()];
        let pays = |centres: &[f64]| {
            ends.iter().all(|end| space.suits_halves(centres, *end.unwrap_or(&0.0)))
        };
        let centres =
            frame.plain_centres().filter(|centres| tuning.tensor.unwrap_or_else(|| pays(centres)));
        Self {
            kernel,
            tuning,
            margins: frame.margins,
            columns: frame.columns(),
            data_defines: data_defines(space.rows.points, space.queries().points, frame),
            is_narrow: frame.is_narrow(),
            may_wrap: frame.may_wrap,
            centres,
        }
    }

    fn has_tensor_cores(&self, device: &Info) -> bool {
        device.ptx_generation >= Some(TENSOR_GENERATION)
            && device.local_memory >= TENSOR_LOCAL_BYTES
            && !self.tuning.no_ptx
    }

    /// Unless its program then fails to build.
    pub(in crate::neighbors) fn form(&self, device: &Info) -> Form {
        self.plan_for_tensor_cores(device).map_or(Form::Singles, |plan| plan.form)
    }

    fn plan_for_tensor_cores(&self, device: &Info) -> Option<Plan> {
        let plain = self.plain_plan(device);
        let tuning = self.tuning;
        let splits = self.columns <= MOST_SPLIT_COLUMNS
            && self.kernel.habit == Habit::Counting
            && self.kernel.radii_squared.len() == 1
            && plain.group_size == LEAF
            && !(self.may_wrap || tuning.no_culling);
        let is_halved = self.centres.is_some() && device.largest_group() >= BLOCK;
        let (form, group_size) =
            if is_halved { (Form::Halves, BLOCK) } else { (Form::Singles, plain.group_size) };
        let is_wanted = tuning.tensor.unwrap_or(self.has_tensor_cores(device));
        (is_wanted && (splits || is_halved)).then_some(Plan { form, group_size, splits, ..plain })
    }

    fn margins(&self, form: Form) -> Margins {
        if form == Form::Halves { self.margins.for_halves(self.columns) } else { self.margins }
    }

    /// One NVIDIA warp votes in one instruction. Else 64 items need half the registers each, which
    /// wide rows are short of, and which 32 would spill on other GPUs.
    fn plain_plan(&self, device: &Info) -> Plan {
        let takes_32 = device.kind == Kind::Cpu || (self.is_narrow && is_ptx_warp(device, 32));
        let is_divergent = self.kernel.habit == Habit::Seeking && self.is_narrow;
        let usual = match (takes_32, is_divergent) {
            (true, _) => 32,
            (false, false) => 64,
            (false, true) => BLOCK,
        };
        let most = 1 << device.largest_group().max(1).ilog2();
        let wanted = self.tuning.group_size.unwrap_or(usual);
        let group_size = wanted.next_power_of_two().min(most).clamp(LEAF, BLOCK);
        let shares = if is_divergent && group_size == LEAF { BLOCK / LEAF } else { 1 };
        Plan { form: Form::Singles, group_size, shares, splits: false }
    }

    pub(in crate::neighbors) fn build(&self, device: &Device) -> Result<(Program, Plan), Fault> {
        if let Some(plan) = self.plan_for_tensor_cores(&device.info) {
            match self.build_for(device, plan) {
                Ok(program) => return Ok((program, plan)),
                Err(fault) if self.tuning.tensor.is_some() => return Err(fault),
                Err(fault) => debug!("{}: doing without tensor cores: {fault:?}", device.info),
            }
        }
        let plan = self.plain_plan(&device.info);
        Ok((self.build_for(device, plan)?, plan))
    }

    fn build_for(&self, device: &Device, plan: Plan) -> Result<Program, Fault> {
        let Plan { form, group_size, shares, splits } = plan;
        // Wide rows and further radii reuse a whole tile's sums; else fewer registers are worth more.
        let keeps_whole_tile = !self.is_narrow || self.kernel.radii_squared.len() > 1;
        let span = if keeps_whole_tile { 32 } else { self.tuning.span.unwrap_or(8) };
        let [ptx, cull, tensor, emulated, screened, split] = [
            is_ptx_warp(&device.info, group_size) && !self.tuning.no_ptx,
            !self.tuning.no_culling,
            form == Form::Halves,
            !self.has_tensor_cores(&device.info),
            form.is_screened(self.columns),
            splits,
        ]
        .map(u8::from);
        let data = &self.data_defines;
        let own = &self.kernel.defines;
        let limit = if splits && emulated == 0 { SPLIT_REGISTERS } else { "" };
        let options = format!(
            "{data} {own} -DGROUP_SIZE={group_size} -DSHARES={shares} -DSPAN={span} -DPTX={ptx} -DCULL={cull} \
             -DTENSOR={tensor} -DSCREENED={screened} -DSPLIT={split} -DEMULATED={emulated} {limit}"
        );
        let measuring = match form {
            Form::Halves => [HALVES, TENSOR].concat(),
            Form::Singles if splits => [TILE, NARROW, HALVES, SPLIT].concat(),
            Form::Singles => [TILE, if self.is_narrow { NARROW } else { WIDE }].concat(),
        };
        let margins = self.margins(form).defines();
        device.program(
            &[CONTRACT, &margins, FILTER, &measuring, WALK, self.kernel.source].concat(),
            &options,
        )
    }

    pub(super) fn load(&self, session: &Session, space: &Space) -> Result<Loaded, Fault> {
        if space.rows.points.are_directions() {
            pass_directions(session)?;
        }
        let (program, plan @ Plan { form, .. }) = self.build(session.device)?;
        let margins = self.margins(form);
        let squares = &self.kernel.radii_squared[..];
        let radii = Vec::from_iter(squares.iter().map(|&squared| margins.radius(squared)));
        let periods = &space.rows.points.periods;
        let packer = match self.centres.as_deref().filter(|_| form == Form::Halves) {
            Some(centres) => Some(Packer {
                rows: program.kernel("pack_rows")?,
                queries: program.kernel("pack_queries")?,
                frame: session.upload(&[&[margins.scale], centres].concat())?,
            }),
            None => {
                // Its headers need all columns.
                (!self.is_narrow).then(|| space.unfold());
                None
            }
        };
        Ok(Loaded {
            kernel: program.kernel(self.kernel.name)?,
            program,
            plan,
            packer,
            floats: session
                .upload(&[&[margins.floor][..], &space.frame.periods, &radii].concat())?,
            doubles: session.upload(&[&[margins.scale][..], periods, squares].concat())?,
            work: session.upload(&[0; 4])?,
        })
    }
}

pub(super) fn data_defines(rows: &Points, queries: &Points, frame: &Frame) -> String {
    let [periodic, directions] = [frame.may_wrap, rows.are_directions()].map(u8::from);
    let [rows, queries] =
        [rows, queries].map(|points| if points.is_single() { "float" } else { "double" });
    let (columns, boxed) = (frame.columns(), frame.boxed());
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

    fn recipe(columns: usize, spread: f64) -> Recipe {
        let mut random = fastrand::Rng::with_seed(1);
        let rows = (0..500 * columns).map(|at| (at / columns % 2) as f64 + spread * random.f64());
        let points = Points::checked(rows.collect(), vec![0.0; columns]);
        let space = Space::new(&points, None, None, fearless_simd::Level::new());
        Recipe::new(&space, KernelSource::default(), Tuning::default())
    }

    #[test]
    fn only_a_ptx_warp_or_a_cpu_gets_groups_of_32() {
        let recipe = recipe(3, 1.0);
        let (rdna, nvidia) = (Info::gpu(None), Info::gpu(Some(9)));
        assert_eq!([rdna, nvidia].map(|device| recipe.plain_plan(&device).group_size), [64, 32]);
    }

    #[test]
    fn narrow_rows_are_split_only_on_tensor_cores_and_for_plain_counts_at_one_radius() {
        for (columns, generation, habit, radii, splits) in [
            (10, Some(8), Habit::Counting, 1, true),
            (10, Some(7), Habit::Counting, 1, false),
            (11, Some(9), Habit::Counting, 1, false),
            (3, Some(9), Habit::Counting, 2, false),
            (3, Some(9), Habit::WeightSource, 1, false),
        ] {
            let device = Info::gpu(generation);
            let mut recipe = recipe(columns, 1.0);
            recipe.kernel.habit = habit;
            recipe.kernel.radii_squared = vec![1.0; radii];
            assert_eq!(
                recipe.plan_for_tensor_cores(&device).is_some_and(|plan| plan.splits),
                splits
            );
        }
    }

    #[test]
    fn halves_need_tensor_cores_and_wide_rows_that_they_can_tell_apart() {
        for (columns, spread, generation, form) in [
            (40, 1.0, Some(8), Form::Halves),
            (40, 1.0, Some(7), Form::Singles),
            (40, 1.0, None, Form::Singles),
            (16, 1.0, Some(9), Form::Singles),
            (40, 1e-3, Some(9), Form::Singles),
        ] {
            assert_eq!(recipe(columns, spread).form(&Info::gpu(generation)), form);
        }
    }
}
