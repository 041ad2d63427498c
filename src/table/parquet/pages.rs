//! The bytes and the pages of a Parquet file.
//!
//! The library believes the sizes that a file claims, and panics on some damage. This stands between.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

/// A larger page must not claim to shrink more than this many times.
const SMALL_PAGE_BYTES: u64 = 256 << 20;
const BEST_COMPRESSION: u64 = 4096;
/// Of a list column. One row's levels are held at once, and it may claim them all.
const MOST_PAGE_VALUES: u32 = 1 << 28;

thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });

/// Turns a panic of the library into an error.
pub(super) fn guarded<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(false);
    outcome.unwrap_or_else(|_| Err(damage("its parts contradict each other")))
}

/// Keeps the panics that become errors off stderr. The hook is the whole process's.
pub(crate) fn hush_caught_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IS_GUARDED.get() {
            usual(info);
        }
    }));
}

pub(super) fn damage(what: &str) -> ParquetError {
    ParquetError::General(what.to_owned())
}

/// It holds no open file, as there may be thousands.
pub(super) enum Home {
    Path(PathBuf),
    Memory(Bytes),
}

impl Home {
    pub(super) fn open(&self) -> io::Result<Content> {
        Ok(match self {
            Self::Memory(bytes) => Content::Memory(bytes.clone()),
            Self::Path(path) => {
                let file = File::open(path)?;
                Content::File(file.metadata()?.len(), Arc::new(file))
            }
        })
    }
}

/// Threads can read it side by side, which the library's own `File` does not allow.
#[derive(Clone)]
pub(super) enum Content {
    File(u64, Arc<File>),
    Memory(Bytes),
}

impl Content {
    pub(super) fn footer(&self) -> Result<ParquetMetaData> {
        guarded(|| ParquetMetaDataReader::new().parse_and_finish(self))
    }

    pub(super) fn pages(
        &self,
        group: &RowGroupMetaData,
        leaf: usize,
    ) -> Result<Box<dyn PageReader>> {
        let (chunk, content) = (group.column(leaf), Arc::new(PageBytes(self.clone())));
        let pages = SerializedPageReader::new(content, chunk, group.num_rows() as usize, None)?;
        let is_list = chunk.column_descr().max_rep_level() > 0;
        Ok(Box::new(Pages { pages, values_left: chunk.num_values(), is_list }))
    }
}

impl Length for Content {
    fn len(&self) -> u64 {
        match self {
            Self::File(length, _) => *length,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }
}

impl ChunkReader for Content {
    type T = BufReader<Onward>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(512, Onward(self.clone(), start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(damage("a part of it lies beyond its end"));
        }
        match self {
            Self::Memory(bytes) => Ok(bytes.slice(start as usize..start as usize + length)),
            Self::File(_, file) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, start)?;
                Ok(bytes.into())
            }
        }
    }
}

/// The content from an offset on.
pub(super) struct Onward(Content, u64);

impl Read for Onward {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.0 {
            Content::File(_, file) => file.read_at(buffer, self.1)?,
            Content::Memory(bytes) => bytes.get(self.1 as usize..).unwrap_or(&[]).read(buffer)?,
        };
        self.1 += count as u64;
        Ok(count)
    }
}

/// The content, for a reader that starts to stream only at the header of a page.
struct PageBytes(Content);

impl Length for PageBytes {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

/// None if it is not credible. That is an error only once it is read: after a look ahead, as
/// lists take, the library also opens a stream at the page's body, and leaves it unread.
struct Header(Option<BufReader<Onward>>);

impl Read for Header {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let fault = "a page has no header, or claims a size that it cannot have";
        self.0.as_mut().ok_or_else(|| io::Error::other(fault))?.read(buffer)
    }
}

impl ChunkReader for PageBytes {
    type T = Header;

    /// A header starts with the page's kind, its size, and its size when compressed.
    fn get_read(&self, start: u64) -> Result<Self::T> {
        let mut bytes = self.0.get_read(start)?.bytes().map_while(io::Result::ok);
        // In Thrift's compact form: a mark, and twice the number in groups of 7 bits.
        let mut field = || {
            bytes.next().filter(|&mark| mark == 0x15)?;
            let mut number = 0;
            for (shift, byte) in (0..35).step_by(7).zip(&mut bytes) {
                number |= u64::from(byte & 0x7f) << shift;
                if byte < 0x80 {
                    return Some(number / 2);
                }
            }
            None
        };
        match [field(), field(), field()] {
            [Some(_), Some(size), Some(stored)]
                if size <= SMALL_PAGE_BYTES.max(BEST_COMPRESSION * stored) =>
            {
                Ok(Header(Some(self.0.get_read(start)?)))
            }
            _ => Ok(Header(None)),
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.0.get_bytes(start, length)
    }
}

struct Pages {
    pages: SerializedPageReader<PageBytes>,
    values_left: i64,
    is_list: bool,
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(page) = self.pages.get_next_page()? else { return Ok(None) };
        let is_credible = if page.is_dictionary_page() {
            page.num_values() as usize <= 8 * page.buffer().len()
        } else {
            self.values_left = self.values_left.saturating_sub(page.num_values().into());
            self.values_left >= 0 && !(self.is_list && page.num_values() > MOST_PAGE_VALUES)
        };
        if is_credible { Ok(Some(page)) } else { Err(damage("a page claims too many values")) }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
