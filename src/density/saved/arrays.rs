//! The `.npy` files of a directory, whose types and shapes are known beforehand.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use npyz::{AutoSerialize, Deserialize, NpyFile, Order, WriterBuilder};

pub(super) fn write<T: AutoSerialize>(
    out: impl Write,
    shape: &[usize],
    values: impl Iterator<Item = T>,
) -> Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&length| length as u64).collect();
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(values)?;
    Ok(writer.finish()?)
}

/// `None` if the file holds another type.
pub(super) fn read<T: Deserialize>(path: &Path, shape: &[usize]) -> Result<Option<Vec<T>>> {
    let file = File::open(path)?;
    let bytes = file.metadata()?.len();
    let array = NpyFile::new(BufReader::with_capacity(1 << 16, file))?;
    let has_shape = array.shape().iter().map(|&length| length as usize).eq(shape.iter().copied());
    ensure!(
        has_shape && array.order() == Order::C,
        "its shape is {:?}, not {shape:?}",
        array.shape()
    );
    let Ok(values) = array.try_data::<T>() else { return Ok(None) };
    ensure!(values.len().saturating_mul(size_of::<T>() as u64) <= bytes, "it is cut short");
    Ok(Some(values.collect::<Result<_, _>>()?))
}
