//! Lays chunks and tasks out on a device, as `kernels/filter/layout.cl` describes.

use bytemuck::Pod;
use rayon::prelude::*;

use super::Precision;
use super::program::{LoadedProgram, Packer};
use crate::device::{Device, DeviceBuffer, DeviceResult, Event, KernelArg, Session};
use crate::neighbors::query::Query;
use crate::neighbors::schedule::Task;
use crate::neighbors::space::Space;
use crate::points::Points;
use crate::tiles::{BLOCK, Extent, LEAF, Normalization, ROOT, TreeShape, zeros};

/// A subtree of the reference rows. It stays on the device from one query to the next.
pub(in crate::neighbors) struct DeviceChunk {
    pub(super) node: usize,
    pub(super) precision: Precision,
    pub(super) tiles: DeviceBuffer<f32>,
    pub(super) originals: DeviceBuffer<u8>,
    /// The input row at each position. Only the root has these, as its originals are not sorted.
    pub(super) row_numbers: DeviceBuffer<u32>,
    pub(super) boxes: DeviceBuffer<Extent>,
    /// `None` until a program has packed the rows.
    pub(super) fp16_rows: Option<DeviceBuffer<u32>>,
}

/// The shape that a node's buffers have room for. Below the root it is a full subtree, so that the
/// next chunk can reuse them: allocating costs more than the transfer.
pub(super) fn capacity(space: &Space, node: usize) -> TreeShape {
    let chunk = space.rows.shape.subtree(node);
    if node == ROOT { chunk } else { TreeShape { rows: chunk.leaves * LEAF, ..chunk } }
}

impl DeviceChunk {
    /// The lengths of the five buffers.
    pub(super) fn lengths(space: &Space, precision: Precision, node: usize) -> [usize; 5] {
        let room = capacity(space, node);
        [
            room.padded() * precision.tile_columns(&space.normalization),
            room.rows * space.rows.points.row_bytes(),
            if node == ROOT { room.rows } else { 0 },
            room.nodes() * space.normalization.boxed(),
            room.blocks() * precision.record_words(&space.normalization),
        ]
    }

    /// Whether this chunk's buffers can be reused for the node.
    pub(super) fn can_hold(&self, node: usize, precision: Precision) -> bool {
        self.node.ilog2() == node.ilog2() && self.precision == precision
    }

    /// Reuses the buffers of `spare`, which must fit. If it holds this node, nothing is sent.
    pub(super) fn upload(
        session: &Session,
        space: &Space,
        program: &LoadedProgram,
        node: usize,
        spare: Option<Self>,
    ) -> DeviceResult<Self> {
        let Session { device, transfer: queue, .. } = session;
        let rows = &space.rows;
        let precision = program.plan.precision;
        let columns = precision.tile_columns(&space.normalization);
        let mut chunk = match spare {
            Some(spare) if spare.node == node && spare.fp16_rows.is_some() => return Ok(spare),
            Some(spare) if spare.node == node => return spare.packed(session, space, program),
            Some(spare) => Self { node, ..spare },
            None => {
                let [tiles, originals, row_numbers, boxes, _] =
                    Self::lengths(space, precision, node);
                Self {
                    node,
                    precision,
                    fp16_rows: None,
                    tiles: device.buffer(tiles)?,
                    originals: device.buffer(originals)?,
                    row_numbers: device.buffer(row_numbers)?,
                    boxes: device.buffer(boxes)?,
                }
            }
        };
        let span = rows.shape.span(node);
        let padded = rows.shape.subtree(node).padded();
        queue.write(
            &mut chunk.tiles,
            &space.values(rows, columns)[span.start * columns..][..padded * columns],
        )?;
        if node == ROOT {
            queue.write(&mut chunk.originals, rows.points.bytes())?;
            queue.write(&mut chunk.row_numbers, &rows.order)?;
            queue.write(&mut chunk.boxes, &rows.boxes)?;
        } else {
            let mut sorted = zeros(span.len() * rows.points.row_bytes());
            let pieces = sorted
                .par_chunks_mut(BLOCK * rows.points.row_bytes())
                .zip(rows.order[span.clone()].par_chunks(BLOCK));
            pieces
                .with_min_len(16)
                .for_each(|(sorted, numbers)| gather(rows.points, numbers, sorted));
            queue.write(&mut chunk.originals, &sorted)?;
            queue.write(
                &mut chunk.boxes,
                &rows.shape.extract(node, &rows.boxes, space.normalization.boxed()),
            )?;
        }
        chunk.packed(session, space, program)
    }

    fn packed(
        mut self,
        session: &Session,
        space: &Space,
        program: &LoadedProgram,
    ) -> DeviceResult<Self> {
        let [.., length] = Self::lengths(space, self.precision, self.node);
        let fp16_rows = self.fp16_rows.take().map_or_else(|| session.device.buffer(length), Ok)?;
        if let Some(Packer { rows, normalization, .. }) = &program.packer {
            let shape = space.rows.shape.subtree(self.node);
            let flags = u32::from(self.node == ROOT);
            let count = shape.rows as u32;
            let arguments: [&dyn KernelArg; 6] =
                [&self.originals, &self.row_numbers, &flags, &count, normalization, &fp16_rows];
            session.transfer.launch(rows, &arguments, shape.blocks(), BLOCK)?.wait()?;
        }
        Ok(Self { fp16_rows: Some(fp16_rows), ..self })
    }
}

fn gather(points: &Points, numbers: &[u32], sorted: &mut [u8]) {
    for (row, &number) in sorted.chunks_exact_mut(points.row_bytes()).zip(numbers) {
        row.copy_from_slice(points.stored_row(number as usize));
    }
}

fn header_length(normalization: &Normalization, precision: Precision) -> usize {
    4 + 2 * normalization.boxed() + precision.tile_columns(normalization)
}

/// Resident query rows are rows of the chunk, and need no transfer.
pub(super) fn is_resident(space: &Space, task: &Task) -> bool {
    task.is_home && space.is_self_query()
}

/// Whether all tasks on this node are resident.
pub(super) fn needs_no_stream(space: &Space, node: usize) -> bool {
    node == ROOT && space.is_self_query()
}

/// The buffers of one launch. They are reused, since freeing one makes some drivers wait for all
/// running kernels.
pub(super) struct TaskBuffers {
    pub(super) headers: DeviceBuffer<u32>,
    pub(super) seeds: DeviceBuffer<u32>,
    pub(super) states: DeviceBuffer<u32>,
    pub(super) tiles: DeviceBuffer<f32>,
    pub(super) originals: DeviceBuffer<u8>,
    pub(super) fp16_rows: DeviceBuffer<u32>,
}

impl TaskBuffers {
    /// The lengths of the six buffers, for one block of any task on this node.
    pub(super) fn lengths(query: &dyn Query, precision: Precision, node: usize) -> [usize; 6] {
        let space = query.space();
        let is_resident = needs_no_stream(query.space(), node);
        let streamed_rows = if is_resident { 0 } else { BLOCK };
        [
            header_length(&space.normalization, precision),
            query.seed_words(),
            query.block_words(node, is_resident) + query.scratch_words(node),
            streamed_rows * precision.tile_columns(&space.normalization),
            streamed_rows * space.queries().points.row_bytes(),
            streamed_rows / BLOCK * precision.record_words(&space.normalization),
        ]
    }

    pub(super) fn new(
        device: &Device,
        query: &dyn Query,
        precision: Precision,
        node: usize,
        blocks: usize,
    ) -> DeviceResult<Self> {
        let [headers, seeds, states, tiles, originals, fp16_rows] =
            Self::lengths(query, precision, node).map(|length| length * blocks);
        Ok(Self {
            headers: device.buffer(headers)?,
            seeds: device.buffer(seeds)?,
            states: device.buffer(states)?,
            tiles: device.buffer(tiles)?,
            originals: device.buffer(originals)?,
            fp16_rows: device.buffer(fp16_rows)?,
        })
    }

    /// Starts the query's kernel on the first `blocks` blocks, each split into `parts`.
    pub(super) fn launch(
        &self,
        session: &Session,
        program: &LoadedProgram,
        (chunk, state): (&DeviceChunk, &DeviceBuffer<u32>),
        space: &Space,
        (blocks, parts): (usize, usize),
        is_resident: bool,
    ) -> DeviceResult<Event> {
        let flags = u32::from(chunk.node == ROOT) | u32::from(is_resident) << 1;
        let shape = space.rows.shape.subtree(chunk.node);
        let [rows, leaves, sharers] = [shape.rows, shape.leaves, parts].map(|number| number as u32);
        let chunk_fp16 = chunk.fp16_rows.as_ref().expect("it was uploaded");
        let (tiles, originals, fp16_rows) = match is_resident {
            true => (&chunk.tiles, &chunk.originals, chunk_fp16),
            false => (&self.tiles, &self.originals, &self.fp16_rows),
        };
        let arguments: [&[&dyn KernelArg]; 5] = [
            &[&chunk.tiles, &chunk.originals, &chunk.row_numbers, &chunk.boxes],
            &[state, &rows, &leaves],
            &[tiles, originals, chunk_fp16, fp16_rows],
            &[&self.headers, &self.seeds, &self.states, &sharers, &flags],
            &[&program.floats, &program.doubles, &program.work],
        ];
        session.compute.launch(
            &program.kernel,
            &arguments.concat(),
            blocks * parts * program.plan.shares,
            program.plan.group_size,
        )
    }

    pub(super) fn fill(
        &mut self,
        session: &Session,
        program: &LoadedProgram,
        query: &dyn Query,
        task: &Task,
    ) -> DeviceResult<()> {
        let to = &session.transfer;
        let precision = program.plan.precision;
        let space = query.space();
        let queries = query.space().queries();
        let is_resident = is_resident(space, task);
        let columns = precision.tile_columns(&space.normalization);
        to.write(&mut self.headers, &headers(query, precision, task))?;

        if query.shares_seed(task.node) {
            // The last block may lack rows.
            let first = *task.blocks.iter().min().expect("a task has blocks");
            let mut seed = vec![0; query.seed_words()];
            query.write_seed(first as usize, &mut seed);
            to.write(&mut self.seeds, &seed)?;
        } else if query.prunes() {
            let seeds =
                per_block(task, query.seed_words(), |_, block, seed| query.write_seed(block, seed));
            to.write(&mut self.seeds, &seeds)?;
        } else {
            to.clear(
                &mut self.states,
                task.blocks.len() * query.block_words(task.node, is_resident),
            )?;
        }
        if !is_resident {
            let length = BLOCK * columns;
            let values = space.values(queries, columns);
            let tiles = per_block(task, length, |_, block, tiles| {
                tiles.copy_from_slice(&values[block * length..][..length])
            });
            to.write(&mut self.tiles, &tiles)?;
            let originals =
                per_block(task, BLOCK * queries.points.row_bytes(), |_, block, sorted| {
                    gather(queries.points, &queries.order[queries.block_span(block)], sorted);
                });
            to.write(&mut self.originals, &originals)?;
            if let Some(Packer { queries, normalization, .. }) = &program.packer {
                let count = (task.blocks.len() * BLOCK) as u32;
                let arguments: [&dyn KernelArg; 6] = [
                    &self.originals,
                    &self.headers,
                    &0_u32,
                    &count,
                    normalization,
                    &self.fp16_rows,
                ];
                to.launch(queries, &arguments, task.blocks.len(), BLOCK)?.wait()?;
            }
        }
        Ok(())
    }
}

pub(super) fn headers(query: &dyn Query, precision: Precision, task: &Task) -> Vec<u32> {
    let space = query.space();
    let queries = query.space().queries();
    let is_resident = is_resident(space, task);
    let columns = precision.tile_columns(&space.normalization);
    let chunk_start = space.rows.shape.span(task.node).start;
    per_block(task, header_length(&space.normalization, precision), |turn, block, header| {
        let first = if is_resident { block * BLOCK - chunk_start } else { turn * BLOCK };
        let numbers = [first as u32, queries.block_span(block).len() as u32];
        let floats = queries
            .block_extents(block)
            .as_flattened()
            .iter()
            .copied()
            .chain(queries.block_centre(block, columns));
        let words = numbers
            .into_iter()
            .chain(query.header_words(block, task.node))
            .chain(floats.map(f32::to_bits));
        header.iter_mut().zip(words).for_each(|(slot, word)| *slot = word);
    })
}

/// `length` values for each block of a task, from `write(index in task, block, values)`.
fn per_block<T: Pod + Send>(
    task: &Task,
    length: usize,
    write: impl Fn(usize, usize, &mut [T]) + Sync,
) -> Vec<T> {
    let mut values = zeros(task.blocks.len() * length);
    let blocks = values.par_chunks_mut(length).zip(&task.blocks).enumerate().with_min_len(32);
    blocks.for_each(|(turn, (values, &block))| write(turn, block as usize, values));
    values
}
