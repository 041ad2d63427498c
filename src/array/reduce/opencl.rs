//! Shapes the launches of `kernels/reduce.cl`, and decodes what it leaves.

use super::shape::SeriesShape;
use super::summary::{Extreme, Needs, Product, Squares, Summary};
use crate::array::spread::Spread;
use crate::array::task::{Launcher, group_size};
use crate::device::{DeviceResult, Info, KernelArg, Kind, Tuning};
use crate::points::ExactSum;

pub(super) const SOURCE: &str = include_str!("../../../kernels/reduce.cl");
pub(super) const KERNELS: &[&str] = &["reduce_values", "reduce_partials"];

/// A lane is worth having if it gets about this many values or partials.
const LANE_LOAD: usize = 8;

/// Each switch of the kernel, and the words that it adds to a `Partial`.
fn switches(needs: Needs) -> [(&'static str, bool, usize); 6] {
    [
        ("SUM", needs.sum, 3),
        ("MAGNITUDES", needs.magnitudes, 3),
        ("EXTREMES", needs.extremes, 4),
        ("SPREAD", needs.spread, 3),
        ("PRODUCT", needs.product, 2),
        ("SQUARES", needs.squares, 1),
    ]
}

pub(super) fn partial_words(needs: Needs) -> usize {
    2 + switches(needs).iter().map(|&(_, on, words)| usize::from(on) * words).sum::<usize>()
}

/// The parameters of the kernel on one device.
pub(super) struct ReducePlan {
    needs: Needs,
    group_size: usize,
    groups: usize,
    vector_width: usize,
    contiguous: bool,
}

/// One launch, which leaves `parts` partials of each series.
#[derive(Clone, Copy)]
struct ReducePass {
    length: usize,
    across: usize,
    parts: usize,
}

impl ReducePlan {
    pub(super) fn new(needs: Needs, tuning: &Tuning, device: &Info) -> Self {
        let is_cpu = device.kind == Kind::Cpu;
        // Drivers keep a little local memory for themselves.
        let room =
            device.local_memory.saturating_sub(1024) / (partial_words(needs) * size_of::<f64>());
        // PoCL 5 compiles the kernel so that it loses the values of all lanes but the first.
        let has_one_lane =
            device.platform == "Portable Computing Language" && device.driver.starts_with("5.");
        let room = if has_one_lane { 1 } else { room };
        Self {
            needs,
            group_size: group_size(tuning, device).min(1 << room.max(1).ilog2()),
            // More groups than a GPU runs at once leave it half idle in their last wave.
            groups: tuning
                .groups
                .unwrap_or(device.compute_units.max(1) * if is_cpu { 2 } else { 4 }),
            vector_width: tuning.vector_width.unwrap_or(2),
            contiguous: tuning.contiguous.unwrap_or(is_cpu),
        }
    }

    pub(super) fn options(&self) -> String {
        let switches = switches(self.needs).map(|(name, on, _)| (name, usize::from(on)));
        let sizes = [
            ("GROUP_SIZE", self.group_size),
            ("WIDTH", self.vector_width),
            ("CONTIGUOUS", usize::from(self.contiguous)),
        ];
        switches.iter().chain(&sizes).map(|(name, value)| format!("-D{name}={value} ")).collect()
    }

    fn passes(&self, shape: SeriesShape) -> Vec<ReducePass> {
        let mut passes = vec![self.pass(shape.series(), shape.length, shape.inner)];
        while let Some(&ReducePass { parts: parts @ 2.., .. }) = passes.last() {
            passes.push(self.pass(shape.series(), parts, 1));
        }
        passes
    }

    /// `neighbours` series lie next to each other in memory, and are best read together.
    fn pass(&self, series: usize, length: usize, neighbours: usize) -> ReducePass {
        let useful_lanes = length.div_ceil(LANE_LOAD);
        let across =
            (self.group_size / useful_lanes).max(neighbours).min(self.group_size).min(series);
        let parts =
            (useful_lanes / (self.group_size / across)).min(self.groups / series.div_ceil(across));
        ReducePass { length, across, parts: parts.max(1) }
    }

    /// The result, then the partials of each pass before the last.
    pub(super) fn buffers(&self, shape: SeriesShape) -> Vec<usize> {
        let words = shape.series() * partial_words(self.needs);
        self.passes(shape).iter().rev().map(|pass| pass.parts * words).collect()
    }

    pub(super) fn launch(
        &self,
        launcher: &mut Launcher,
        shape: SeriesShape,
        (cells_per_row, first_row, row_step): (u32, f64, f64),
    ) -> DeviceResult<()> {
        let passes = self.passes(shape);
        let (series, inner) = (shape.series() as u32, shape.inner as u32);
        let buffers = launcher.buffers;
        let mut from = &buffers[0];
        for (index, pass) in passes.iter().enumerate() {
            let to = &buffers[passes.len() - index];
            let groups = shape.series().div_ceil(pass.across) * pass.parts;
            let [length, across, parts] = [pass.length, pass.across, pass.parts].map(|n| n as u32);
            let arguments: &[&[&dyn KernelArg]] = match index {
                0 => &[
                    &[from, &cells_per_row, &first_row, &row_step],
                    &[&series, &length, &inner, &across, &parts, to],
                ],
                _ => &[&[from, &series, &length, &across, &parts, to]],
            };
            launcher.launch(index.min(1), &arguments.concat(), groups, self.group_size)?;
            from = to;
        }
        Ok(())
    }
}

/// Reads the `Partial` of a series of `length` values, unless it is flagged.
pub(super) fn decode(words: &[f64], length: usize, needs: Needs) -> Option<Summary> {
    let mut words = Words(words);
    let [count, flagged] = words.take().map(f64::to_bits);
    if flagged != 0 {
        return None;
    }
    let mut summary = Summary { count, missing: length as u64 - count, ..Summary::default() };
    if needs.sum {
        summary.sum = words.expansion();
    }
    if needs.magnitudes {
        summary.magnitudes = words.expansion();
    }
    if needs.extremes {
        (summary.least, summary.most) = (words.extreme(), words.extreme());
    }
    if needs.spread {
        let [pivot, offset, squares] = words.take();
        summary.spread = Spread { pivot, offset, squares };
    }
    if needs.product {
        let [fraction, exponent] = words.take();
        summary.product = Product { fraction, exponent: exponent.to_bits() as i64 };
    }
    if needs.squares {
        let [medium] = words.take();
        summary.squares = Squares::of_medium(medium);
    }
    Some(summary)
}

struct Words<'a>(&'a [f64]);

impl Words<'_> {
    fn take<const N: usize>(&mut self) -> [f64; N] {
        let (taken, rest) = self.0.split_first_chunk().expect("`switches` counts every word");
        self.0 = rest;
        *taken
    }

    fn expansion(&mut self) -> ExactSum {
        ExactSum::of(&self.take::<3>())
    }

    fn extreme(&mut self) -> Extreme {
        let [value, at] = self.take();
        Extreme { value, at: at.to_bits() }
    }
}
