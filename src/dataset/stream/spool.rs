//! Keeps the rows of many inputs in one temporary file, so that few are open at a time.
//!
//! Each input becomes a run of small compressed frames, each after its length. Shards are mostly
//! zeros, so the file stays far smaller than they are.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::array::Feed;

/// Frames are small because each spooled input holds one in memory while it is read.
const FRAME_VALUES: usize = 2048;
const SPOOL_ERROR: &str = "cannot keep the inputs in a temporary file (TMPDIR says where it goes)";

pub(super) struct Spool(Rc<File>);

impl Spool {
    pub(super) fn new() -> Result<Self> {
        Ok(Self(Rc::new(tempfile::tempfile().context(SPOOL_ERROR)?)))
    }

    /// Reads `feed` to its end. Store every input before reading any back, as they share a file
    /// position.
    pub(super) fn store(&self, feed: &mut dyn Feed, width: usize) -> Result<SpooledRows> {
        let mut file = BufWriter::new(&*self.0);
        let start = file.stream_position()?;
        let mut compressor = zstd::bulk::Compressor::new(1)?;
        let mut values = Vec::new();
        while feed.read(FRAME_VALUES.div_ceil(width.max(1)), &mut values)? > 0 {
            let frame = compressor.compress(bytemuck::cast_slice(&values))?;
            file.write_all(&(frame.len() as u32).to_le_bytes()).context(SPOOL_ERROR)?;
            file.write_all(&frame).context(SPOOL_ERROR)?;
            values.clear();
        }
        let bytes = start..file.stream_position().context(SPOOL_ERROR)?;
        Ok(SpooledRows { file: self.0.clone(), bytes, width, frame: Vec::new(), used: 0 })
    }
}

#[derive(Clone)]
pub(super) struct SpooledRows {
    file: Rc<File>,
    /// The part of the file that is yet to be read.
    bytes: Range<u64>,
    width: usize,
    frame: Vec<f64>,
    used: usize,
}

impl SpooledRows {
    fn next_frame(&mut self) -> io::Result<()> {
        let mut file = &*self.file;
        let mut length = [0; 4];
        file.seek(SeekFrom::Start(self.bytes.start))?;
        file.read_exact(&mut length)?;
        let mut packed = vec![0; u32::from_le_bytes(length) as usize];
        file.read_exact(&mut packed)?;
        self.bytes.start += (length.len() + packed.len()) as u64;

        self.frame.resize(FRAME_VALUES.next_multiple_of(self.width), 0.0);
        let room = bytemuck::cast_slice_mut(&mut self.frame);
        let bytes = zstd::bulk::decompress_to_buffer(&packed, room)?;
        self.frame.truncate(bytes / size_of::<f64>());
        self.used = 0;
        Ok(())
    }
}

impl Feed for SpooledRows {
    fn read(&mut self, rows: usize, values: &mut Vec<f64>) -> Result<usize> {
        let mut given = 0;
        while given < rows && (self.used < self.frame.len() || !self.bytes.is_empty()) {
            if self.used == self.frame.len() {
                self.next_frame().context(SPOOL_ERROR)?;
            }
            let count = (rows - given).min((self.frame.len() - self.used) / self.width);
            values.extend_from_slice(&self.frame[self.used..][..count * self.width]);
            self.used += count * self.width;
            given += count;
        }
        Ok(given)
    }
}
