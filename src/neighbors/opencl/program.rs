//! Puts a query's program together, with parameters chosen from what the device reports.

use log::debug;

use super::Form;
use super::buffers::download;
use crate::control::Work;
use crate::device::{
    Buffer, CONTRACT, Device, Fault, Info, Kernel, Kind, Program, Session, Tuning, pass_directions,
};
use crate::neighbors::query::KernelSource;
use crate::neighbors::space::Space;
use crate::points::Points;
use crate::tiles::{BLOCK, Frame, LEAF, Margins};

const FILTER: &str = concat!(
    include_str!("../../../kernels/filter/layout.cl"),
    include_str!("../../../kernels/filter/margins.cl"),
    include_str!("../../../kernels/filter/group.cl"),
    include_str!("../../../kernels/filter/vote.cl"),
    include_str!("../../../kernels/filter/exact.cl"),
);
const TILE: &str = include_str!("../../../kernels/filter/tile.cl");
const NARROW: &str = include_str!("../../../kernels/filter/narrow.cl");
const WIDE: &str = include_str!("../../../kernels/filter/wide.cl");
const PACK: &str = include_str!("../../../kernels/filter/pack.cl");
const TENSOR: &str = include_str!("../../../kernels/filter/tensor.cl");
const WALK: &str = include_str!("../../../kernels/walk.cl");

/// The first generation of NVIDIA's that has the instructions of `tensor.cl`, and the local memory for it.
const TENSOR_GENERATION: u32 = 8;
const TENSOR_LOCAL_BYTES: usize = 40 << 10;

/// A kernel, with the last three of its arguments.
pub(super) struct Loaded {
    pub(super) kernel: Kernel,
    pub(super) program: Program,
    pub(super) group_size: usize,
    pub(super) form: Form,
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
        let words: Vec<u32> = download(session, &self.work, 4)?;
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
    margins: Margins,
    columns: usize,
    data_defines: String,
    is_narrow: bool,
    /// Those of the columns, if the rows are to be halves wherever a device can do that.
    centres: Option<Vec<f64>>,
}

impl Recipe {
    pub(in crate::neighbors) fn new(space: &Space, kernel: KernelSource, tuning: Tuning) -> Self {
        let frame = &space.frame;
        let (columns, boxed) = (frame.columns(), frame.boxed());
        let data_defines = data_defines(space.rows.points, space.queries().points, frame);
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
            columns,
            data_defines,
            is_narrow: columns == boxed,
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
        let is_able = self.has_tensor_cores(device) || self.tuning.tensor.is_some();
        if self.centres.is_some() && is_able && device.largest_group() >= BLOCK {
            Form::Halves
        } else {
            Form::Singles
        }
    }

    fn margins(&self, form: Form) -> Margins {
        if form == Form::Halves { self.margins.for_halves(self.columns) } else { self.margins }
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

    /// Also gives the form that it takes, and the size of its work-groups.
    pub(in crate::neighbors) fn build(
        &self,
        device: &Device,
    ) -> Result<(Program, Form, usize), Fault> {
        if self.form(&device.info) == Form::Halves {
            match self.build_for(device, Form::Halves, BLOCK) {
                Ok(program) => return Ok((program, Form::Halves, BLOCK)),
                Err(fault) if self.tuning.tensor.is_some() => return Err(fault),
                Err(fault) => debug!("{}: doing without tensor cores: {fault:?}", device.info),
            }
        }
        let group_size = self.group_size(&device.info);
        Ok((self.build_for(device, Form::Singles, group_size)?, Form::Singles, group_size))
    }

    fn build_for(&self, device: &Device, form: Form, group_size: usize) -> Result<Program, Fault> {
        // Wide rows and further radii reuse a whole tile's sums; else fewer registers are worth more.
        let keeps_whole_tile = !self.is_narrow || self.kernel.radii_squared.len() > 1;
        let span = if keeps_whole_tile { 32 } else { self.tuning.span.unwrap_or(8) };
        let [ptx, cull, tensor, emulated] = [
            is_ptx_warp(&device.info, group_size) && !self.tuning.no_ptx,
            !self.tuning.no_culling,
            form == Form::Halves,
            !self.has_tensor_cores(&device.info),
        ]
        .map(u8::from);
        let (data, own) = (&self.data_defines, &self.kernel.defines);
        let options = format!(
            "{data} {own} -DGROUP_SIZE={group_size} -DSPAN={span} -DPTX={ptx} -DCULL={cull} \
             -DTENSOR={tensor} -DEMULATED={emulated}"
        );
        let [first, second] = match form {
            Form::Halves => [PACK, TENSOR],
            Form::Singles => [TILE, if self.is_narrow { NARROW } else { WIDE }],
        };
        let margins = self.margins(form).defines();
        device.program(
            &[CONTRACT, &margins, FILTER, first, second, WALK, self.kernel.source].concat(),
            &options,
        )
    }

    pub(super) fn load(&self, session: &Session, space: &Space) -> Result<Loaded, Fault> {
        if space.rows.points.are_directions() {
            pass_directions(session)?;
        }
        let (program, form, group_size) = self.build(session.device)?;
        let (margins, squares) = (self.margins(form), &self.kernel.radii_squared[..]);
        let radii = Vec::from_iter(squares.iter().map(|&squared| margins.radius(squared)));
        let periods = &space.rows.points.metric.periods;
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
            group_size,
            form,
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

    fn recipe(columns: usize, spread: f64, tuning: Tuning) -> Recipe {
        let mut random = fastrand::Rng::with_seed(1);
        let rows = (0..500 * columns).map(|at| (at / columns % 2) as f64 + spread * random.f64());
        let points = Points::checked(rows.collect(), vec![0.0; columns]);
        let (name, source, defines, is_divergent, radii_squared) = Default::default();
        let kernel = KernelSource { name, source, defines, is_divergent, radii_squared };
        Recipe::new(&Space::new(&points, None, None, fearless_simd::Level::new()), kernel, tuning)
    }

    #[test]
    fn only_a_ptx_warp_or_a_cpu_gets_groups_of_32() {
        let recipe = recipe(3, 1.0, Tuning::default());
        let (rdna, nvidia) = (Info::gpu(None), Info::gpu(Some(9)));
        assert_eq!([recipe.group_size(&rdna), recipe.group_size(&nvidia)], [64, 32]);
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
            let mut device = Info::gpu(generation);
            device.local_memory = 48 << 10;
            assert_eq!(recipe(columns, spread, Tuning::default()).form(&device), form);
        }
    }
}
