//! The header of an `.npy` file.
//!
//! Its three entries are picked out directly: a general parser of Python literals allocates what
//! the file claims, and can be made to recurse without end.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 16;
const BROKEN: &str = "its .npy header is damaged or cut short";

#[derive(Clone, Debug)]
pub(crate) struct ArrayHeader {
    /// The type of an element, such as `<f8`.
    pub(crate) description: String,
    pub(crate) fortran_order: bool,
    pub(crate) rows: usize,
    /// The further dimensions, which are flattened into `columns`.
    pub(crate) row_shape: Vec<usize>,
    pub(crate) columns: usize,
    pub(super) data_offset: u64,
}

impl ArrayHeader {
    pub(crate) fn read(bytes: &mut impl Read) -> Result<Self> {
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
        let description = enclosed(description, '\'', '\'')?;
        let order = entry("'fortran_order'")?;
        ensure!(order.starts_with("True") || order.starts_with("False"), BROKEN);
        let shape = enclosed(entry("'shape'")?, '(', ')')?;
        // Python 2 wrote its long integers with an L.
        let lengths = shape.split(',').map(|length| length.trim().trim_end_matches('L'));
        let lengths = lengths.filter(|length| !length.is_empty()).map(str::parse);
        let shape: Vec<usize> = lengths.collect::<Result<_, _>>().context(BROKEN)?;

        let (&rows, row_shape) = shape.split_first().unwrap_or((&1, &[]));
        let columns = row_shape.iter().fold(1, |product: usize, &n| product.saturating_mul(n));
        let fortran_order = order.starts_with("True") && columns > 1;
        let row_shape = row_shape.to_vec();
        Ok(Self { description, fortran_order, rows, row_shape, columns, data_offset })
    }

    /// The header of an array in C order. `shape` is the inside of a tuple.
    pub(crate) fn encode(description: &str, shape: &str) -> Vec<u8> {
        let text =
            format!("{{'descr': '{description}', 'fortran_order': False, 'shape': ({shape}), }}");
        // With the ten bytes before it, the text ends in a line end at a multiple of 64. That is 128
        // for any matrix, so the header can be written again once the rows are counted.
        let length = (text.len() + 11).next_multiple_of(64) - 10;
        let text = format!("{text:<0$}\n", length - 1);
        [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes()].concat()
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
