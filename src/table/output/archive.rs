//! Writes an `.npz` archive as `numpy.savez` does of a list: `arr_0`, `arr_1`, ...

use std::io::{self, Read, Write};

use anyhow::Result;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::Shape;

/// `values` gives the rows of all arrays, which have these `lengths`.
pub(super) fn write(
    mut values: impl Read,
    shape: Shape,
    lengths: impl Iterator<Item = usize>,
    out: impl Write,
) -> Result<()> {
    let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
    let mut archive = ZipWriter::new_stream(out);
    for (number, rows) in lengths.enumerate() {
        archive.start_file(format!("arr_{number}.npy"), options.large_file(true))?;
        archive.write_all(&shape.npy_header(rows))?;
        io::copy(&mut values.by_ref().take((8 * rows * shape.columns) as u64), &mut archive)?;
    }
    archive.finish()?;
    Ok(())
}
