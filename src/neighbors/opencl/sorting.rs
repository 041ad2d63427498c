//! Builds the tree on a device that has room for all rows, which then stay there.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use log::debug;

use super::Precision;
use super::buffers::DeviceChunk;
use super::program::data_defines;
use crate::device::{
    CONTRACT, DeviceBuffer, DeviceFault, DeviceJob, DeviceResult, Event, KernelArg, Program,
    Session, check_directions,
};
use crate::points::Points;
use crate::tiles::{BLOCK, LEAF, Normalization, ROOT, Sorted, TreeShape};

const SOURCE: &str = concat!(
    include_str!("../../../kernels/extent.cl"),
    include_str!("../../../kernels/tree/project.cl"),
    include_str!("../../../kernels/tree/split.cl"),
    include_str!("../../../kernels/tree/boxes.cl"),
);
const ITEMS: usize = 256;
const TILE: usize = 4 * ITEMS;
/// Each node has a `Plan` of this many words, and a histogram of `BINS` counts.
const PLAN_WORDS: usize = 3;
const BINS: usize = 256;

pub(in crate::neighbors) struct SortJob<'a> {
    points: &'a Points<'a>,
    normalization: &'a Normalization,
    constants: Vec<f64>,
    /// The outcome stays `None` if the device is too small, or cannot build the program.
    outcome: &'a mut Option<(Sorted, DeviceChunk)>,
}

impl<'a> SortJob<'a> {
    /// `None` if only the host can apply this normalization.
    pub(in crate::neighbors) fn new(
        points: &'a Points<'a>,
        normalization: &'a Normalization,
        outcome: &'a mut Option<(Sorted, DeviceChunk)>,
    ) -> Option<Self> {
        Some(Self { points, normalization, constants: normalization.device_constants()?, outcome })
    }

    /// The length of a column of keys, with padding.
    fn length(&self) -> usize {
        self.points.rows().next_multiple_of(TILE)
    }

    fn key_bytes(&self) -> usize {
        4 * self.length() * self.normalization.boxed()
    }

    /// The keys and row numbers are held twice. Boxes and the rest take less than a third copy.
    fn bytes(&self) -> u64 {
        (self.points.bytes().len() + 3 * (self.key_bytes() + 4 * self.length())) as u64
    }

    fn fits(&self, session: &Session) -> bool {
        let info = &session.device.info;
        let largest = self.points.bytes().len().max(self.key_bytes());
        self.bytes() <= session.budget
            && largest as u64 <= info.largest_buffer
            && info.largest_group() >= ITEMS
            && self.length() <= 1 << 31
    }

    fn build(&self, session: &Session) -> DeviceResult<Program> {
        let data = data_defines(self.points, self.points, self.normalization);
        let source = [CONTRACT, &self.normalization.margins.defines(), SOURCE].concat();
        let options = format!("{data} -DITEMS={ITEMS} -DTILE={TILE}");
        session.device.program(&source, &options, session.control())
    }

    fn sort(&self, session: &Session, program: &Program) -> DeviceResult<(Sorted, DeviceChunk)> {
        let Self { points, normalization, .. } = *self;
        if points.are_directions() {
            check_directions(session)?;
        }
        let device = session.device;
        let shape = TreeShape::of(points.rows());
        let boxed = normalization.boxed();
        let start = Instant::now();
        let originals = session.upload(points.bytes())?;
        let constants = session.upload(&self.constants)?;
        let uploaded = start.elapsed();
        let mut events = Vec::new();
        // Kernels are reused, since creating one takes about as long as running it.
        let mut kernels = HashMap::new();
        let mut launch = |name, arguments: &[&dyn KernelArg], groups, items| {
            if !kernels.contains_key(name) {
                kernels.insert(name, program.kernel(name)?);
            }
            events.push(session.compute.launch(&kernels[name], arguments, groups, items)?);
            Ok::<_, DeviceFault>(())
        };

        let [rows, length] = &[shape.rows, self.length()].map(|count| count as u32);
        let key_buffers = || -> DeviceResult<(DeviceBuffer<f32>, DeviceBuffer<u32>)> {
            Ok((device.buffer(self.length() * boxed)?, device.buffer(self.length())?))
        };
        let (mut from, mut to) = (key_buffers()?, key_buffers()?);
        let tiles = self.length() / TILE;
        let plans = &device.buffer::<u32>(tiles.div_ceil(2) * PLAN_WORDS)?;
        let bins = &device.buffer::<u32>(tiles.div_ceil(2) * BINS)?;
        let weights = &device.buffer::<u64>(tiles)?;
        launch(
            "project",
            &[&originals, rows, length, &constants, &from.0, &from.1],
            4 * tiles,
            ITEMS,
        )?;
        for shift in (TILE.ilog2() + 1..=self.length().next_power_of_two().ilog2()).rev() {
            let keys = &from.0;
            let nodes = self.length().div_ceil(1 << shift);
            let shift = &shift;
            launch("plan", &[keys, length, shift, plans, bins, rows], nodes, LEAF)?;
            for low in &[24_u32, 16, 8, 0] {
                launch("tally", &[keys, length, shift, plans, bins, low], tiles, ITEMS)?;
                launch("narrow", &[plans, bins, low], nodes, LEAF)?;
            }
            launch("weigh", &[keys, length, shift, plans, weights], tiles, ITEMS)?;
            launch("accumulate", &[length, shift, weights], nodes, ITEMS)?;
            launch(
                "divide",
                &[keys, length, shift, plans, weights, &from.1, &to.0, &to.1],
                tiles,
                ITEMS,
            )?;
            std::mem::swap(&mut from, &mut to);
        }
        launch("sort_tiles", &[&from.0, length, rows, &from.1, &to.0, &to.1], tiles, ITEMS)?;

        let (keys, row_numbers) = to;
        let tiles = from.0;
        let lengths = [shape.nodes() * boxed, shape.blocks() * boxed, shape.padded() / LEAF];
        let boxes = device.buffer(lengths[0])?;
        let centres = device.buffer(lengths[1])?;
        let copy_masks = device.buffer(lengths[2])?;
        let blocks = shape.leaves * LEAF / BLOCK;
        launch(
            "lay_out",
            &[&keys, length, rows, &tiles, &boxes, &centres, &copy_masks],
            blocks,
            BLOCK,
        )?;
        for nodes in (0..shape.leaves.ilog2()).rev().map(|depth| 1_u32 << depth) {
            launch(
                "join_boxes",
                &[&boxes, &nodes],
                (nodes as usize * boxed).div_ceil(BLOCK),
                BLOCK,
            )?;
        }
        let time = events.iter().map(Event::wait).sum::<Result<Duration, _>>()?;
        let [uploaded, time, built] =
            [uploaded, time, start.elapsed()].map(|time| time.as_secs_f64());
        debug!(
            "{}: the tree after {built:.4} s, of which {uploaded:.4} sending and {time:.4} computing",
            device.info
        );

        let sorted = Sorted {
            order: session.download(&row_numbers, shape.rows)?,
            boxes: session.download(&boxes, lengths[0])?,
            centres: session.download(&centres, lengths[1])?,
            copy_masks: session.download(&copy_masks, lengths[2])?,
        };
        let precision = if normalization.is_narrow() { Precision::Fp32 } else { Precision::Fp16 };
        let chunk = DeviceChunk {
            node: ROOT,
            precision,
            tiles,
            originals,
            row_numbers,
            boxes,
            fp16_rows: None,
        };
        Ok((sorted, chunk))
    }
}

impl DeviceJob for SortJob<'_> {
    fn launch(&mut self, session: &Session, _: bool) -> DeviceResult<Option<Vec<Event>>> {
        if self.fits(session) {
            match self.build(session) {
                Ok(program) => *self.outcome = Some(self.sort(session, &program)?),
                // The device is kept, since the programs of the queries may still build.
                Err(fault) => {
                    debug!("{}: leaving the tree to the host: {fault:?}", session.device.info)
                }
            }
        }
        Ok(None)
    }

    fn collect(&mut self, _: &Session, _: Duration) -> DeviceResult<()> {
        unreachable!("it leaves nothing in flight")
    }

    fn abandon(&mut self) -> Option<u64> {
        Some(self.bytes())
    }
}
