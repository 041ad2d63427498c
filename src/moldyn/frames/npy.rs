//! The frames of a NumPy array: its slices along the first axis, in their own type and shape.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, Axis};
use npyz::TypeStr;

use super::splitter::{Splitter, read_more};
use crate::control::memory;
use crate::table::ArrayHeader;

pub(super) fn split(mut bytes: impl Read, name: &str, splitter: &mut Splitter) -> Result<()> {
    let (header, row_bytes, whole) = open(&mut bytes).context(name.to_owned())?;
    let row_shape: String = header.row_shape.iter().map(|n| format!(" {n},")).collect();
    let preamble =
        |frames| ArrayHeader::encode(&header.description, &format!("{frames},{row_shape}"));
    splitter.start(name, "npy", preamble)?;
    let mut row = Vec::new();
    for number in 0..header.rows {
        row.clear();
        match &whole {
            Some(whole) => row.extend(whole.index_axis(Axis(0), number)),
            None => read_more(&mut bytes, row_bytes, &mut row)
                .with_context(|| format!("{name}, row {number}"))?,
        }
        splitter.push(&row)?;
    }
    Ok(())
}

/// Gives the header and the bytes in a row. An array in Fortran order cannot be streamed, so it is
/// given whole, with an element's bytes as its last axis.
fn open(bytes: &mut impl Read) -> Result<(ArrayHeader, u64, Option<ArrayD<u8>>)> {
    let header = ArrayHeader::read(bytes)?;
    let element =
        header.description.parse::<TypeStr>().ok().and_then(|element| element.num_bytes());
    let element_bytes = element.context("it is not a plain array of numbers")?;
    let row_bytes = (header.columns as u64).saturating_mul(element_bytes as u64);
    ensure!(row_bytes > 0, "its rows are empty");
    if !header.fortran_order {
        return Ok((header, row_bytes, None));
    }
    let size = row_bytes.saturating_mul(header.rows as u64);
    let mut stored = Vec::new();
    memory::ensure_fits(size.saturating_mul(2), "an array in Fortran order")?;
    read_more(bytes, size, &mut stored)?;
    let reversed = header.row_shape.iter().rev().copied();
    let shape: Vec<usize> = reversed.chain([header.rows, element_bytes]).collect();
    let axes: Vec<usize> = (0..shape.len() - 1).rev().chain([shape.len() - 1]).collect();
    Ok((header, row_bytes, Some(ArrayD::from_shape_vec(shape, stored)?.permuted_axes(axes))))
}
