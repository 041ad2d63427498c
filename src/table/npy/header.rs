//! The header of an `.npy` file.
//!
//! Its three entries are picked out directly: a general parser of Python literals allocates what
//! the file claims, and can be made to recurse without end.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

use super::element::Element;
use crate::table::MAX_COLUMNS;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 16;
const BROKEN: &str = "its .npy header is damaged or cut short";

#[derive(Clone, Debug)]
pub(super) struct Header {
    pub(super) element: Element,
    pub(super) fortran_order: bool,
    pub(super) rows: usize,
    /// The further dimensions, which are flattened into `columns`.
    pub(super) row_shape: Vec<usize>,
    pub(super) columns: usize,
    pub(super) data_offset: u64,
}

impl Header {
    pub(super) fn read(bytes: &mut impl Read) -> Result<Self> {
        let mut start = [0; 8];
        bytes.read_exact(&mut start).ok().filter(|()| start.starts_with(MAGIC)).context(BROKEN)?;
        let length_bytes = match start[6] {
            1 => 2,
            2 | 3 => 4,
            version => bail!("it has version {version} of the .npy format, and 1 to 3 are known"),
        };
        let mut length = [0; 4];
        bytes.read_exact(&mut length[..length_bytes]).context(BROKEN)?;
        let length = u32::from_le_bytes(length) as usize;
        ensure!(length <= MAX_HEADER_BYTES, BROKEN);
        let mut text = vec![0; length];
        bytes.read_exact(&mut text).context(BROKEN)?;
        Self::parse(&String::from_utf8_lossy(&text), (start.len() + length_bytes + length) as u64)
    }

    fn parse(text: &str, data_offset: u64) -> Result<Self> {
        let text = text.replace('"', "'");
        let entry = |key: &str| {
            let after = text.split_once(key).and_then(|(_, s)| s.trim_start().strip_prefix(':'));
            after.map(str::trim_start).context(BROKEN)
        };
        let enclosed = |value: &str, open: char, close: char| {
            let inside = value.strip_prefix(open).and_then(|rest| rest.split_once(close));
            inside.map(|(inside, _)| inside.to_owned()).context(BROKEN)
        };

        let description = entry("'descr'")?;
        ensure!(
            !description.starts_with('['),
            "it is a structured array\n  \
             Save a plain one, from numpy.lib.recfunctions.structured_to_unstructured"
        );
        let element = enclosed(description, '\'', '\'')?.parse::<Element>()?;
        let order = entry("'fortran_order'")?;
        ensure!(order.starts_with("True") || order.starts_with("False"), BROKEN);
        let shape = enclosed(entry("'shape'")?, '(', ')')?;
        // Python 2 wrote its long integers with an L.
        let lengths = shape.split(',').map(|length| length.trim().trim_end_matches('L'));
        let lengths = lengths.filter(|length| !length.is_empty()).map(str::parse);
        let shape: Vec<usize> = lengths.collect::<Result<_, _>>().context(BROKEN)?;

        let (&rows, row_shape) = shape.split_first().unwrap_or((&1, &[]));
        let columns = row_shape.iter().fold(1, |product: usize, &n| product.saturating_mul(n));
        ensure!(
            columns <= MAX_COLUMNS,
            "its shape {shape:?} makes more than the limit of {MAX_COLUMNS} columns\n  \
             If the rows lie along another axis, save the transpose"
        );
        let fortran_order = order.starts_with("True") && columns > 1;
        Ok(Self {
            element,
            fortran_order,
            rows,
            row_shape: row_shape.to_vec(),
            columns,
            data_offset,
        })
    }

    pub(super) fn row_bytes(&self) -> usize {
        self.columns * self.element.size
    }

    pub(super) fn data_bytes(&self) -> u64 {
        (self.rows as u64).saturating_mul(self.row_bytes() as u64)
    }

    /// In Fortran order, how many whole columns are stored before this one.
    pub(super) fn fortran_rank(&self, mut column: usize) -> usize {
        let mut rank = 0;
        for &length in self.row_shape.iter().rev() {
            rank = rank * length + column % length;
            column /= length;
        }
        rank
    }
}

/// A header of fixed length, so that it can be written again once the rows are counted.
pub(in crate::table) fn encode_header(description: &str, rows: usize, columns: usize) -> Vec<u8> {
    const TEXT_BYTES: usize = 118;
    let shape = if columns == 1 { format!("({rows},)") } else { format!("({rows}, {columns})") };
    let text = format!("{{'descr': '{description}', 'fortran_order': False, 'shape': {shape}, }}");
    let text = format!("{text:<0$}\n", TEXT_BYTES - 1);
    [MAGIC, &[1, 0, TEXT_BYTES as u8, 0], text.as_bytes()].concat()
}
