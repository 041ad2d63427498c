//! Compresses output as its extension asks.

use std::io::{self, Write};

use super::atomic::AtomicFile;

pub(super) enum Compressor {
    Plain(AtomicFile),
    Gzip(flate2::write::GzEncoder<AtomicFile>),
    Zstd(zstd::Encoder<'static, AtomicFile>),
    Bzip2(bzip2::write::BzEncoder<AtomicFile>),
    Xz(Box<lzma_rust2::XzWriter<AtomicFile>>),
}

impl Compressor {
    /// Chooses the compression by the extension of `name`, and returns the name without it.
    pub(super) fn new(file: AtomicFile, name: &str) -> io::Result<(Self, &str)> {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let compressor = match extension {
            "gz" => Self::Gzip(flate2::write::GzEncoder::new(file, Default::default())),
            "zst" | "zstd" => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
            "bz2" => Self::Bzip2(bzip2::write::BzEncoder::new(file, Default::default())),
            "xz" => {
                let options = lzma_rust2::XzOptions::with_preset(3);
                Self::Xz(Box::new(lzma_rust2::XzWriter::new(file, options)?))
            }
            _ => return Ok((Self::Plain(file), name)),
        };
        Ok((compressor, stem))
    }

    pub(super) fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(file) => file,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
            Self::Bzip2(encoder) => encoder,
            Self::Xz(encoder) => encoder,
        }
    }

    pub(super) fn finish(self) -> io::Result<AtomicFile> {
        match self {
            Self::Plain(file) => Ok(file),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Zstd(encoder) => encoder.finish(),
            Self::Bzip2(encoder) => encoder.finish(),
            Self::Xz(encoder) => encoder.finish(),
        }
    }
}
