//! The bytes of a Parquet file. The library allocates whatever size a page claims, so each page's
//! header is checked before the library sees it.

use std::fs::File;
use std::io::{self, Cursor, Read};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::FOOTER_SIZE;
use parquet::file::reader::{ChunkReader, Length};

use crate::table::input::Location;

/// A larger page must not claim to shrink more than [`BEST_COMPRESSION`] times.
const SMALL_PAGE_BYTES: u64 = 256 << 20;
const BEST_COMPRESSION: u64 = 4096;
/// One list may claim all the values of a page, and is held whole.
const MAX_PAGE_VALUES: u64 = 1 << 28;

pub(super) enum CheckedReader {
    File(u64, File),
    Memory(Bytes),
}

impl CheckedReader {
    /// Opens the file anew for each reader, since an open file has one position.
    pub(super) fn open(location: &Location) -> io::Result<Self> {
        Ok(match location {
            Location::Memory(bytes) => Self::Memory(bytes.clone()),
            Location::Path(path) => {
                let file = File::open(path)?;
                Self::File(file.metadata()?.len(), file)
            }
        })
    }
}

impl Length for CheckedReader {
    fn len(&self) -> u64 {
        match self {
            Self::File(length, _) => *length,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }
}

impl ChunkReader for CheckedReader {
    type T = Box<dyn Read>;

    /// The library also opens streams that it never reads, so a bad header is an empty stream.
    fn get_read(&self, start: u64) -> Result<Self::T> {
        let mut rest: Self::T = match self {
            Self::File(_, file) => Box::new(file.get_read(start)?),
            Self::Memory(bytes) => Box::new(bytes.get_read(start)?),
        };
        let mut head = Vec::new();
        rest.by_ref().take(32).read_to_end(&mut head)?;
        if head.len() == FOOTER_SIZE || is_plausible_page(&head) == Some(true) {
            Ok(Box::new(Cursor::new(head).chain(rest)))
        } else {
            Ok(Box::new(io::empty()))
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        match self {
            _ if start.saturating_add(length as u64) > self.len() => {
                Err(ParquetError::General("a part of it lies beyond its end".into()))
            }
            Self::File(_, file) => file.get_bytes(start, length),
            Self::Memory(bytes) => bytes.get_bytes(start, length),
        }
    }
}

/// Checks the sizes that a page header claims. It has the page's kind, its size, its compressed
/// size, perhaps a checksum, and then a struct that starts with the number of values.
fn is_plausible_page(mut head: &[u8]) -> Option<bool> {
    const DICTIONARY: u64 = 2;
    let kind = next_integer(&mut head)?;
    let size = next_integer(&mut head)?;
    let compressed = next_integer(&mut head)?;
    let _checksum = next_integer(&mut head);
    let values = next_integer(&mut head.get(1..)?)?;
    let most_values = if kind == DICTIONARY { 8 * size } else { MAX_PAGE_VALUES };
    Some(size <= SMALL_PAGE_BYTES.max(BEST_COMPRESSION * compressed) && values <= most_values)
}

/// Reads an integer field of Thrift's compact protocol: a marker byte, and then twice its value in
/// groups of 7 bits.
fn next_integer(head: &mut &[u8]) -> Option<u64> {
    let groups = head.strip_prefix(&[0x15])?;
    let length = 1 + groups.iter().take(5).position(|&group| group < 0x80)?;
    *head = &groups[length..];
    Some(groups[..length].iter().rfold(0, |sum, &group| sum << 7 | u64::from(group & 0x7f)) / 2)
}
