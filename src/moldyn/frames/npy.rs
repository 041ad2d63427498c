//! The frames of a NumPy array: its slices along the first axis, in their own type and shape.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Axis};
use npyz::TypeStr;

use super::{Frames, read_more};
use crate::control::memory;
use crate::table::ArrayHeader;

pub(super) struct Rows {
    bytes: Box<dyn BufRead>,
    name: String,
    header: ArrayHeader,
    row_bytes: u64,
    /// An array in Fortran order cannot be streamed. The last axis is an element's bytes.
    whole: Option<ArrayD<u8>>,
    row: Vec<u8>,
    number: usize,
}

impl Rows {
    pub(super) fn new(mut bytes: Box<dyn BufRead>, name: String) -> Result<Self> {
        let header = ArrayHeader::read(&mut bytes)?;
        let element =
            header.description.parse::<TypeStr>().ok().and_then(|element| element.num_bytes());
        let element_bytes = element.context("it is not a plain array of numbers")?;
        let row_bytes = (header.columns as u64).saturating_mul(element_bytes as u64);
        ensure!(row_bytes > 0, "its rows are empty");
        let mut whole = None;
        if header.fortran_order {
            let (size, mut stored) = (row_bytes.saturating_mul(header.rows as u64), Vec::new());
            memory::ensure_fits(size.saturating_mul(2), "an array in Fortran order")?;
            read_more(&mut bytes, size, &mut stored)?;
            let reversed = header.row_shape.iter().rev().copied();
            let shape: Vec<usize> = reversed.chain([header.rows, element_bytes]).collect();
            let axes: Vec<usize> = (0..shape.len() - 1).rev().chain([shape.len() - 1]).collect();
            whole = Some(ArrayD::from_shape_vec(shape, stored)?.permuted_axes(axes));
        }
        Ok(Self { bytes, name, header, row_bytes, whole, row: Vec::new(), number: 0 })
    }
}

impl Frames for Rows {
    fn kind(&self) -> &'static str {
        "npy"
    }

    fn next(&mut self) -> Result<Option<&[u8]>> {
        if self.number == self.header.rows {
            return Ok(None);
        }
        self.row.clear();
        match &self.whole {
            Some(whole) => self.row.extend(whole.index_axis(Axis(0), self.number)),
            None => read_more(&mut self.bytes, self.row_bytes, &mut self.row)
                .with_context(|| format!("{}, row {}", self.name, self.number))?,
        }
        self.number += 1;
        Ok(Some(&self.row))
    }

    fn preamble(&self, frames: usize) -> Vec<u8> {
        let row_shape: String = self.header.row_shape.iter().map(|n| format!(" {n},")).collect();
        ArrayHeader::encode(&self.header.description, &format!("{frames},{row_shape}"))
    }
}
