//! Lays chunks and jobs out on a device, as `kernels/filter/layout.cl` describes.

use bytemuck::Pod;
use rayon::prelude::*;

use super::Form;
use super::program::Loaded;
use crate::device::{Argument, Buffer, Device, Event, Fault, Session};
use crate::neighbors::query::Query;
use crate::neighbors::schedule::Task;
use crate::neighbors::space::Space;
use crate::points::Points;
use crate::tiles::{BLOCK, Frame, LEAF, ROOT, Shape, Side, zeros};

/// A subtree of the reference rows. It stays on the device from one query to the next.
pub(in crate::neighbors) struct Chunk {
    pub(super) node: usize,
    pub(super) form: Form,
    pub(super) tiles: Buffer<f32>,
    pub(super) originals: Buffer<u8>,
    /// Empty unless this is the root, whose originals go up as they are instead of being sorted first.
    pub(super) row_numbers: Buffer<u32>,
    pub(super) boxes: Buffer<Side>,
    /// `None` until a program packs them.
    pub(super) halves: Option<Buffer<u32>>,
}

/// What a node's buffers have room for. Below the root that is a full subtree, so that the next chunk
/// can take them over: allocating costs more than the transfer.
pub(super) fn capacity(space: &Space, node: usize) -> Shape {
    let chunk = space.rows.shape.subtree(node);
    if node == ROOT { chunk } else { Shape { rows: chunk.leaves * LEAF, ..chunk } }
}

impl Chunk {
    /// The lengths of the five buffers.
    pub(super) fn lengths(space: &Space, form: Form, node: usize) -> [usize; 5] {
        let room = capacity(space, node);
        [
            room.padded() * form.tile_columns(&space.frame),
            room.rows * space.rows.points.row_bytes(),
            if node == ROOT { room.rows } else { 0 },
            room.nodes() * space.frame.boxed(),
            room.blocks() * form.record_words(&space.frame),
        ]
    }

    /// Whether its buffers would serve for this node.
    pub(super) fn can_hold(&self, node: usize, form: Form) -> bool {
        self.node.ilog2() == node.ilog2() && self.form == form
    }

    /// `spare` can hold the node. If it does so already, nothing is sent.
    pub(super) fn upload(
        session: &Session,
        space: &Space,
        program: &Loaded,
        node: usize,
        spare: Option<Self>,
    ) -> Result<Self, Fault> {
        let Session { device, transfer: queue, .. } = session;
        let rows = &space.rows;
        let form = program.plan.form;
        let columns = form.tile_columns(&space.frame);
        let mut chunk = match spare {
            Some(spare) if spare.node == node && spare.halves.is_some() => return Ok(spare),
            Some(spare) if spare.node == node => return spare.packed(session, space, program),
            Some(spare) => Self { node, ..spare },
            None => {
                let [tiles, originals, row_numbers, boxes, _] = Self::lengths(space, form, node);
                Self {
                    node,
                    form,
                    halves: None,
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
                &rows.shape.extract(node, &rows.boxes, space.frame.boxed()),
            )?;
        }
        chunk.packed(session, space, program)
    }

    fn packed(mut self, session: &Session, space: &Space, program: &Loaded) -> Result<Self, Fault> {
        let [.., length] = Self::lengths(space, self.form, self.node);
        let halves = self.halves.take().map_or_else(|| session.device.buffer(length), Ok)?;
        if let Some(packer) = &program.packer {
            let shape = space.rows.shape.subtree(self.node);
            let flags = u32::from(self.node == ROOT);
            let count = shape.rows as u32;
            let arguments: [&dyn Argument; 6] =
                [&self.originals, &self.row_numbers, &flags, &count, &packer.frame, &halves];
            session.transfer.launch(&packer.rows, &arguments, shape.blocks(), BLOCK)?.wait()?;
        }
        Ok(Self { halves: Some(halves), ..self })
    }
}

fn gather(points: &Points, numbers: &[u32], sorted: &mut [u8]) {
    for (row, &number) in sorted.chunks_exact_mut(points.row_bytes()).zip(numbers) {
        row.copy_from_slice(points.stored_row(number as usize));
    }
}

fn header_length(frame: &Frame, form: Form) -> usize {
    4 + 2 * frame.boxed() + form.tile_columns(frame)
}

/// Resident query rows are rows of the chunk, and need no transfer.
pub(super) fn is_resident(space: &Space, task: &Task) -> bool {
    task.is_home && space.is_self_query()
}

/// Whether all of a chunk's jobs are resident.
pub(super) fn needs_no_stream(space: &Space, node: usize) -> bool {
    node == ROOT && space.is_self_query()
}

/// The buffers of one launch. They are reused, since freeing one makes some drivers wait for all
/// running kernels.
pub(super) struct JobBuffers {
    pub(super) headers: Buffer<u32>,
    pub(super) seeds: Buffer<u32>,
    pub(super) states: Buffer<u32>,
    pub(super) tiles: Buffer<f32>,
    pub(super) originals: Buffer<u8>,
    pub(super) halves: Buffer<u32>,
}

impl JobBuffers {
    /// The lengths of the six buffers, for one block of any job on this node.
    pub(super) fn lengths(query: &dyn Query, form: Form, node: usize) -> [usize; 6] {
        let space = query.space();
        let is_resident = needs_no_stream(query.space(), node);
        let streamed_rows = if is_resident { 0 } else { BLOCK };
        [
            header_length(&space.frame, form),
            query.seed_words(),
            query.block_words(node, is_resident) + query.scratch_words(node),
            streamed_rows * form.tile_columns(&space.frame),
            streamed_rows * space.queries().points.row_bytes(),
            streamed_rows / BLOCK * form.record_words(&space.frame),
        ]
    }

    pub(super) fn new(
        device: &Device,
        query: &dyn Query,
        form: Form,
        node: usize,
        blocks: usize,
    ) -> Result<Self, Fault> {
        let [headers, seeds, states, tiles, originals, halves] =
            Self::lengths(query, form, node).map(|length| length * blocks);
        Ok(Self {
            headers: device.buffer(headers)?,
            seeds: device.buffer(seeds)?,
            states: device.buffer(states)?,
            tiles: device.buffer(tiles)?,
            originals: device.buffer(originals)?,
            halves: device.buffer(halves)?,
        })
    }

    /// Starts the query's kernel on so many of these blocks, each in so many parts.
    pub(super) fn launch(
        &self,
        session: &Session,
        program: &Loaded,
        (chunk, state): (&Chunk, &Buffer<u32>),
        space: &Space,
        (blocks, parts): (usize, usize),
        is_resident: bool,
    ) -> Result<Event, Fault> {
        let flags = u32::from(chunk.node == ROOT) | u32::from(is_resident) << 1;
        let shape = space.rows.shape.subtree(chunk.node);
        let [rows, leaves, sharers] = [shape.rows, shape.leaves, parts].map(|number| number as u32);
        let chunk_halves = chunk.halves.as_ref().expect("it was uploaded");
        let (tiles, originals, halves) = match is_resident {
            true => (&chunk.tiles, &chunk.originals, chunk_halves),
            false => (&self.tiles, &self.originals, &self.halves),
        };
        let arguments: [&[&dyn Argument]; 5] = [
            &[&chunk.tiles, &chunk.originals, &chunk.row_numbers, &chunk.boxes],
            &[state, &rows, &leaves],
            &[tiles, originals, chunk_halves, halves],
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
        program: &Loaded,
        query: &dyn Query,
        job: &Task,
    ) -> Result<(), Fault> {
        let to = &session.transfer;
        let form = program.plan.form;
        let space = query.space();
        let queries = query.space().queries();
        let is_resident = is_resident(space, job);
        let columns = form.tile_columns(&space.frame);
        to.write(&mut self.headers, &headers(query, form, job))?;

        if query.prunes() {
            let seeds =
                per_block(job, query.seed_words(), |_, block, seed| query.write_seed(block, seed));
            to.write(&mut self.seeds, &seeds)?;
        } else {
            to.clear(
                &mut self.states,
                job.blocks.len() * query.block_words(job.node, is_resident),
            )?;
        }
        if !is_resident {
            let length = BLOCK * columns;
            let values = space.values(queries, columns);
            let tiles = per_block(job, length, |_, block, tiles| {
                tiles.copy_from_slice(&values[block * length..][..length])
            });
            to.write(&mut self.tiles, &tiles)?;
            let originals =
                per_block(job, BLOCK * queries.points.row_bytes(), |_, block, sorted| {
                    gather(queries.points, &queries.order[queries.block_span(block)], sorted);
                });
            to.write(&mut self.originals, &originals)?;
            if let Some(packer) = &program.packer {
                let count = (job.blocks.len() * BLOCK) as u32;
                let arguments: [&dyn Argument; 6] =
                    [&self.originals, &self.headers, &0_u32, &count, &packer.frame, &self.halves];
                to.launch(&packer.queries, &arguments, job.blocks.len(), BLOCK)?.wait()?;
            }
        }
        Ok(())
    }
}

pub(super) fn headers(query: &dyn Query, form: Form, job: &Task) -> Vec<u32> {
    let space = query.space();
    let queries = query.space().queries();
    let is_resident = is_resident(space, job);
    let columns = form.tile_columns(&space.frame);
    let chunk_start = space.rows.shape.span(job.node).start;
    per_block(job, header_length(&space.frame, form), |turn, block, header| {
        let first = if is_resident { block * BLOCK - chunk_start } else { turn * BLOCK };
        let numbers = [first as u32, queries.block_span(block).len() as u32];
        let floats = queries
            .block_sides(block)
            .as_flattened()
            .iter()
            .copied()
            .chain(queries.block_centre(block, columns));
        let words = numbers
            .into_iter()
            .chain(query.header_words(block, job.node))
            .chain(floats.map(f32::to_bits));
        header.iter_mut().zip(words).for_each(|(slot, word)| *slot = word);
    })
}

/// `length` values for each block of a job, from `write(turn, block, values)`.
fn per_block<T: Pod + Send>(
    job: &Task,
    length: usize,
    write: impl Fn(usize, usize, &mut [T]) + Sync,
) -> Vec<T> {
    let mut values = zeros(job.blocks.len() * length);
    let blocks = values.par_chunks_mut(length).zip(&job.blocks).enumerate().with_min_len(32);
    blocks.for_each(|(turn, (values, &block))| write(turn, block as usize, values));
    values
}
