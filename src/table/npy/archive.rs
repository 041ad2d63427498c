//! Finds one array in an `.npz` archive.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use crate::control::{Setting, refuse};
use crate::table::columns::{list, quote};
use crate::table::input::{Bytes, DAMAGED, Input, read_whole};

pub(in crate::table) fn is_archive(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// The `.npy` bytes of the array called `wanted`, or of the only one.
pub(in crate::table) fn open_member(input: Input, wanted: Option<&str>) -> Result<Input> {
    match input.random_access() {
        Some(path) => member_of(File::open(path)?, wanted),
        // The directory of an archive is at its end.
        None => member_of(Cursor::new(read_whole(input.bytes, Vec::new())?), wanted),
    }
}

fn member_of(file: impl Read + Seek + Send + 'static, wanted: Option<&str>) -> Result<Input> {
    let mut archive = ZipArchive::new(file).context(DAMAGED)?;
    let names = archive.file_names().map(|name| name.map(String::from));
    let index = choose(&names.collect::<Result<Vec<_>, _>>()?, wanted)?;

    // The crate's own reader borrows the archive, so it could not be handed on.
    let member = archive.by_index_raw(index).context(DAMAGED)?;
    ensure!(!member.encrypted(), "the archive is encrypted");
    let (start, length) = (member.data_start().context(DAMAGED)?, member.compressed_size());
    let (method, checksum) = (member.compression(), member.crc32());
    drop(member);
    let mut file = archive.into_inner();
    file.seek(SeekFrom::Start(start))?;
    let bytes: Bytes = match method {
        CompressionMethod::Stored => Box::new(file.take(length)),
        CompressionMethod::Deflated => Box::new(DeflateDecoder::new(file.take(length))),
        _ => {
            bail!("the archive is compressed in a way that NumPy does not write\n  Unpack it first")
        }
    };
    Input::new(Box::new(Verified { bytes: CrcReader::new(bytes), checksum }))
}

fn choose(files: &[String], wanted: Option<&str>) -> Result<usize> {
    let arrays: Vec<(usize, &str)> = (files.iter().enumerate())
        .filter_map(|(index, file)| Some((index, file.strip_suffix(".npy")?)))
        .collect();
    let names = list(arrays.iter().map(|(_, name)| quote(name)));
    match (arrays.as_slice(), wanted) {
        ([], _) if files.iter().any(|file| file.starts_with("xl/") || file == "content.xml") => {
            bail!("this is a spreadsheet workbook\n  Save the sheet as CSV")
        }
        ([], _) => bail!("this zip archive holds no NumPy array\n  Unpack it first"),
        ([(index, _)], None) => Ok(*index),
        (_, None) => refuse!(
            "it holds several arrays: {names}\n  Choose one with ",
            Setting::Array.to("NAME")
        ),
        (_, Some(wanted)) => match arrays.iter().find(|(_, name)| *name == wanted) {
            Some((index, _)) => Ok(*index),
            None => refuse!(
                "it has no array named ",
                quote(wanted),
                "\n  ",
                Setting::Array,
                " can be {names}"
            ),
        },
    }
}

struct Verified {
    bytes: CrcReader<Bytes>,
    checksum: u32,
}

impl Read for Verified {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        if count == 0 && !buffer.is_empty() && self.bytes.crc().sum() != self.checksum {
            return Err(io::Error::other("the checksum of the array is wrong"));
        }
        Ok(count)
    }
}
