//! The frames of a GROMACS `.xtc` file. Only their lengths are decoded, so nothing is rounded.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};

use super::splitter::{Splitter, read_more};

/// The header holds the magic number, the atom count, step, time, box, and the atom count again.
const HEADER_BYTES: u64 = 56;
/// Packed coordinates start with the precision, their bounds, and the first index of small
/// differences.
const PACKING_BYTES: u64 = 32;
const MOST_UNPACKED_ATOMS: u64 = 9;

/// The size of a frame's count of packed bytes, if it starts with a known magic number.
pub(super) fn length_field_bytes(frame: &[u8]) -> Option<u64> {
    match big_endian(frame.get(..4)?) {
        1995 => Some(4),
        2023 => Some(8),
        _ => None,
    }
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub(super) fn split(mut bytes: impl BufRead, name: &str, splitter: &mut Splitter) -> Result<()> {
    splitter.start(name, "xtc", |_| Vec::new())?;
    let mut frame = Vec::new();
    for number in 0_u64.. {
        if !read_frame(&mut bytes, &mut frame).with_context(|| format!("{name}, frame {number}"))? {
            break;
        }
        splitter.push(&frame)?;
    }
    Ok(())
}

/// Returns false at the end of the file.
fn read_frame(bytes: &mut impl BufRead, frame: &mut Vec<u8>) -> Result<bool> {
    const DAMAGED: &str = "this is no frame of an .xtc file, or it is damaged";
    if bytes.fill_buf()?.is_empty() {
        return Ok(false);
    }
    frame.clear();
    read_more(bytes, 4, frame)?;
    let field_bytes = length_field_bytes(frame).context(DAMAGED)?;
    read_more(bytes, HEADER_BYTES - 4, frame)?;
    let atoms = big_endian(&frame[4..8]);
    ensure!(atoms == big_endian(&frame[52..56]), DAMAGED);
    let rest = if atoms <= MOST_UNPACKED_ATOMS {
        12 * atoms
    } else {
        read_more(bytes, PACKING_BYTES + field_bytes, frame)?;
        let packed = big_endian(&frame[(HEADER_BYTES + PACKING_BYTES) as usize..]);
        ensure!(packed <= 16 * atoms, DAMAGED);
        packed.next_multiple_of(4)
    };
    read_more(bytes, rest, frame).map(|()| true)
}
