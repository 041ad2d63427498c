//! The header of an `.npy` file.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use npyz::{NpyHeader, Order};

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
    /// Reads the header. `npyz` sees it only once it is known to be small and flat, because that
    /// crate allocates what the file claims, recurses into nested brackets, and multiplies the
    /// lengths unchecked.
    pub(crate) fn read(bytes: &mut impl Read) -> Result<Self> {
        let mut header = vec![0; 12];
        bytes.read_exact(&mut header).context(BROKEN)?;
        let start = if header[6] == 1 { 10 } else { 12 };
        let length = header[8..start].iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte));
        ensure!((2..=MAX_HEADER_BYTES).contains(&length), BROKEN);
        header.resize(start + length, 0);
        bytes.read_exact(&mut header[12..]).context(BROKEN)?;
        let text = &mut header[start..];
        ensure!(
            !text.contains(&b'['),
            "it is a structured array\n  \
             Save a plain one, from numpy.lib.recfunctions.structured_to_unstructured"
        );
        let brackets = text.iter().filter(|byte| b"({".contains(byte)).count();
        let numbers = text
            .rsplit(|&byte| byte == b'(')
            .next()
            .unwrap_or_default()
            .split(|byte| !byte.is_ascii_digit());
        let size: f64 = numbers
            .filter_map(|digits| fast_float2::parse::<f64, _>(digits).ok())
            .map(|length| length.max(1.0))
            .product();
        ensure!(brackets == 2, BROKEN);
        ensure!(size < 1e19, "its shape is far beyond the limits on rows and columns");
        // Python 2 wrote its long integers with an L.
        text.iter_mut().filter(|byte| **byte == b'L').for_each(|byte| *byte = b' ');
        let parsed = NpyHeader::from_reader(&header[..]).ok().context(BROKEN)?;
        let shape = Vec::from_iter(parsed.shape().iter().map(|&length| length as usize));
        let (&rows, row_shape) = shape.split_first().unwrap_or((&1, &[]));
        let columns = row_shape.iter().product();
        Ok(Self {
            description: parsed.dtype().descr().replace('\'', ""),
            fortran_order: parsed.order() == Order::Fortran && columns > 1,
            rows,
            row_shape: row_shape.to_vec(),
            columns,
            data_offset: header.len() as u64,
        })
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

    /// The number of whole columns that Fortran order stores before this one.
    pub(super) fn fortran_rank(&self, mut column: usize) -> usize {
        let mut rank = 0;
        for &length in self.row_shape.iter().rev() {
            rank = rank * length + column % length;
            column /= length;
        }
        rank
    }
}
