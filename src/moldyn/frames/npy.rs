//! The frames of a NumPy array: its slices along the first axis, in their own type and shape.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Axis};
use npyz::{NpyHeader, Order};

use super::{Frames, read_more};
use crate::table::memory;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const DAMAGED: &str = "its .npy header is damaged, or is not that of a plain array of numbers";

pub(super) struct Rows {
    bytes: Box<dyn BufRead>,
    name: String,
    header: NpyHeader,
    row_bytes: u64,
    /// An array in Fortran order cannot be streamed. The last axis is an element's bytes.
    whole: Option<ArrayD<u8>>,
    row: Vec<u8>,
    number: u64,
}

impl Rows {
    pub(super) fn new(mut bytes: Box<dyn BufRead>, name: String) -> Result<Self> {
        let header = read_header(&mut bytes).context(DAMAGED)?;
        let element_bytes = header.dtype().num_bytes().context(DAMAGED)? as u64;
        let (&rows, row_shape) = header.shape().split_first().context("it is a single number")?;
        let row_bytes = row_shape.iter().fold(element_bytes, |size, &n| size.saturating_mul(n));
        ensure!(row_bytes > 0, "its rows are empty");
        let mut whole = None;
        if header.order() == Order::Fortran {
            let (size, mut stored) = (rows.saturating_mul(row_bytes), Vec::new());
            memory::ensure_fits(size.saturating_mul(2), "an array in Fortran order")?;
            read_more(&mut bytes, size, &mut stored)?;
            let reversed = header.shape().iter().rev().chain([&element_bytes]);
            let shape: Vec<usize> = reversed.map(|&length| length as usize).collect();
            let axes: Vec<usize> = (0..=row_shape.len()).rev().chain([shape.len() - 1]).collect();
            whole = Some(ArrayD::from_shape_vec(shape, stored)?.permuted_axes(axes));
        }
        Ok(Self { bytes, name, header, row_bytes, whole, row: Vec::new(), number: 0 })
    }
}

/// The parser sees only a short header without nesting, since it trusts lengths and recurses.
fn read_header(bytes: &mut dyn BufRead) -> Option<NpyHeader> {
    let mut header = Vec::new();
    read_more(bytes, 8, &mut header).ok()?;
    read_more(bytes, if header[6] == 1 { 2 } else { 4 }, &mut header).ok()?;
    let text_start = header.len();
    let length = header[8..].iter().rev().fold(0, |length, &byte| length << 8 | u64::from(byte));
    read_more(bytes, length.min(1 << 16), &mut header).ok()?;
    let brackets = header[text_start..].iter().filter(|byte| b"{[(".contains(byte)).count();
    let is_plain = brackets == 2 && length < 1 << 16;
    is_plain.then(|| NpyHeader::from_reader(header.as_slice()).ok())?
}

impl Frames for Rows {
    fn next(&mut self) -> Result<Option<&[u8]>> {
        if self.number == self.header.shape()[0] {
            return Ok(None);
        }
        self.row.clear();
        match &self.whole {
            Some(whole) => self.row.extend(whole.index_axis(Axis(0), self.number as usize)),
            None => read_more(&mut self.bytes, self.row_bytes, &mut self.row)
                .with_context(|| format!("{}, row {}", self.name, self.number))?,
        }
        self.number += 1;
        Ok(Some(&self.row))
    }

    fn preamble(&self, frames: usize) -> Vec<u8> {
        let row_shape: String = self.header.shape()[1..].iter().map(|n| format!(" {n},")).collect();
        let description = self.header.dtype().descr();
        let text = format!(
            "{{'descr': {description}, 'fortran_order': False, 'shape': ({frames},{row_shape}), }}"
        );
        // With the ten bytes before it, the text ends in a line end at a multiple of 64.
        let length = (text.len() + 11).next_multiple_of(64) - 10;
        let text = format!("{text:<0$}\n", length - 1);
        [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes()].concat()
    }
}
