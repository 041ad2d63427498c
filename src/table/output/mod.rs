//! Writes rows of numbers as text, CSV, TSV or `.npy`, compressed or not, by extension.

mod atomic;
mod compression;
mod number;
mod temporary;

use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ndarray::{ArrayView2, Axis};

pub(crate) use atomic::{AtomicDir, AtomicFile, FinishedFile, commit_all};
use compression::Sink;
pub(crate) use number::Number;
pub(crate) use temporary::remove_temporaries;

use super::npy::ArrayHeader;
use crate::points::Heading;

/// How many values one thread formats at a time.
const PIECE_VALUES: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    /// With a header, unless the separator is a space.
    Text {
        separator: u8,
    },
    Npy,
}

/// Fixed by the first rows.
#[derive(Clone, Copy)]
struct Shape {
    columns: usize,
    integers: bool,
}

impl Shape {
    fn npy_header(self, rows: usize) -> Vec<u8> {
        let columns = if self.columns == 1 { String::new() } else { format!(" {}", self.columns) };
        ArrayHeader::encode(if self.integers { "<i8" } else { "<f8" }, &format!("{rows},{columns}"))
    }
}

/// Create it before the long work, optionally give it a comment and names, write rows any number
/// of times, and commit. Dropped without a commit, it leaves an earlier file as it was.
pub(crate) struct Output {
    name: String,
    sink: Sink,
    format: Format,
    names: Vec<String>,
    shape: Option<Shape>,
    rows: usize,
    /// Holds the rows of an `.npy` whose header cannot be rewritten once they are counted.
    spool: Option<File>,
}

impl Output {
    /// `None` or `-` is standard output.
    pub(crate) fn create(path: Option<&Path>) -> Result<Self> {
        let path = path.unwrap_or(Path::new("-"));
        let file = AtomicFile::create(path)?;
        let name = file.name().to_owned();
        let lowercase = name.to_lowercase();
        let (sink, stem) = Sink::new(file, &lowercase)?;
        let format = match stem.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "csv" => Format::Text { separator: b',' },
            "tsv" => Format::Text { separator: b'\t' },
            "npy" => Format::Npy,
            extension @ ("npz" | "xlsx" | "xls" | "h5" | "hdf5" | "parquet" | "zip") => bail!(
                "cannot write {name}: .{extension} is not an output format\n  \
                 Use .txt, .csv, .tsv or .npy"
            ),
            _ => Format::Text { separator: b' ' },
        };
        let can_rewrite = matches!(&sink, Sink::Plain(file) if file.can_rewrite());
        let spool = (format == Format::Npy && !can_rewrite).then(tempfile::tempfile).transpose();
        let spool = spool.with_context(|| format!("cannot make a temporary file for {name}"))?;
        Ok(Self { name, sink, format, names: Vec::new(), shape: None, rows: 0, spool })
    }

    pub(crate) fn takes_comments(&self) -> bool {
        self.format != Format::Npy
    }

    /// Writes the line `# text`. Call it before any rows; it fails for `.npy`.
    pub(crate) fn comment(&mut self, text: &str) -> Result<()> {
        self.write_text(format!("# {}\n", text.replace(['\n', '\r'], " ")).as_bytes())
    }

    /// Writes whole lines as they are. It fails for `.npy`.
    pub(crate) fn write_text(&mut self, text: &[u8]) -> Result<()> {
        let cure = "Give it a name that does not end in .npy";
        ensure!(self.takes_comments(), "{} must be text, as it has # lines\n  {cure}", self.name);
        Ok(self.sink.writer().write_all(text)?)
    }

    /// Names the columns, for the formats that have a header. Call it before any rows.
    pub(crate) fn set_names(&mut self, names: impl IntoIterator<Item = impl Into<String>>) {
        self.names = names.into_iter().map(Into::into).collect();
    }

    pub(crate) fn write<T: Number>(&mut self, rows: ArrayView2<T>) -> Result<()> {
        let encoding = self.start(Shape { columns: rows.ncols(), integers: T::IS_INTEGER })?;
        self.write_pieces(rows.nrows(), rows.ncols(), |range, bytes| {
            let piece = rows.slice_axis(Axis(0), range.into());
            let piece = piece.as_standard_layout();
            let values = piece.as_slice().expect("the layout is standard");
            encoding.push_rows(values, rows.ncols(), bytes);
        })
    }

    /// Plain text keeps the length of each line. The other formats fill the short ones with NaN.
    pub(crate) fn write_ragged(&mut self, lines: &[Vec<f64>]) -> Result<()> {
        let width = lines.iter().map(Vec::len).max().unwrap_or(0);
        let encoding = self.start(Shape { columns: width, integers: false })?;
        let is_plain = self.format == Format::Text { separator: b' ' };
        self.write_pieces(lines.len(), width, |range, bytes| {
            for mut line in lines[range].iter().cloned() {
                line.resize(if is_plain { line.len() } else { width }, f64::NAN);
                encoding.push_rows(&line, line.len(), bytes);
            }
        })
    }

    pub(crate) fn commit(self) -> Result<()> {
        commit_all(vec![self.finish()?])
    }

    /// Closes the file but does not rename it yet; see [`commit_all`].
    pub(crate) fn finish(mut self) -> Result<FinishedFile> {
        let shape = self.shape.unwrap_or(Shape { columns: self.names.len(), integers: false });
        self.start(shape)?;
        if let Some(spool) = &mut self.spool {
            self.sink.writer().write_all(&shape.npy_header(self.rows))?;
            spool.rewind()?;
            io::copy(spool, self.sink.writer())?;
        }
        let mut file = self.sink.finish()?;
        if self.format == Format::Npy && self.spool.is_none() {
            file.rewrite_start(&shape.npy_header(self.rows))?;
        }
        file.finish()
    }

    /// Writes the header if these are the first rows.
    fn start(&mut self, shape: Shape) -> Result<Encoding> {
        if self.shape.is_none() {
            match self.format {
                Format::Npy if self.spool.is_none() => {
                    self.sink.writer().write_all(&shape.npy_header(0))?;
                }
                Format::Text { separator } if separator != b' ' && shape.columns > 0 => {
                    let header = text_header(&self.names, shape.columns, separator)?;
                    self.sink.writer().write_all(&header)?;
                }
                _ => {}
            }
        }
        let first = *self.shape.get_or_insert(shape);
        let loses_fractions = self.format == Format::Npy && first.integers && !shape.integers;
        assert!(first.columns == shape.columns && !loses_fractions, "rows differ from the first");
        Ok(Encoding { format: self.format, integers: first.integers })
    }

    /// Encodes one batch of pieces on all cores while the batch before it is written.
    fn write_pieces(
        &mut self,
        rows: usize,
        columns: usize,
        encode: impl Fn(Range<usize>, &mut Vec<u8>) + Sync,
    ) -> Result<()> {
        if columns == 0 {
            return Ok(());
        }
        self.rows += rows;
        let writer = match &mut self.spool {
            Some(spool) => spool,
            None => self.sink.writer(),
        };
        let piece_rows = PIECE_VALUES.div_ceil(columns);
        if rows <= piece_rows / 4 {
            let mut bytes = Vec::new();
            encode(0..rows, &mut bytes);
            return Ok(writer.write_all(&bytes)?);
        }
        // A block of middling size is still shared among all threads.
        let threads = rayon::current_num_threads();
        let piece_rows = rows.div_ceil(threads).clamp(piece_rows.div_ceil(8), piece_rows);
        let mut starts = (0..rows).step_by(piece_rows);
        let mut encoded = vec![Vec::new(); 2 * threads];
        let mut next = encoded.clone();
        loop {
            let is_last = starts.len() == 0;
            rayon::in_place_scope(|scope| {
                for (bytes, start) in next.iter_mut().zip(&mut starts) {
                    let encode = &encode;
                    scope.spawn(move |_| {
                        // Adjacent vectors share a cache line, so each is moved out while it grows.
                        let mut own = std::mem::take(bytes);
                        encode(start..rows.min(start + piece_rows), &mut own);
                        *bytes = own;
                    });
                }
                encoded
                    .iter_mut()
                    .try_for_each(|bytes| writer.write_all(bytes).map(|()| bytes.clear()))
            })?;
            if is_last {
                return Ok(());
            }
            std::mem::swap(&mut encoded, &mut next);
        }
    }
}

#[derive(Clone, Copy)]
struct Encoding {
    format: Format,
    integers: bool,
}

impl Encoding {
    fn push_rows(self, values: &[impl Number], columns: usize, bytes: &mut Vec<u8>) {
        let Format::Text { separator } = self.format else {
            return bytes.extend(values.iter().flat_map(|value| value.npy_bytes(self.integers)));
        };
        for row in values.chunks_exact(columns) {
            for (index, &value) in row.iter().enumerate() {
                value.push_text(bytes);
                bytes.push(if index + 1 == columns { b'\n' } else { separator });
            }
        }
    }
}

fn text_header(names: &[String], columns: usize, separator: u8) -> Result<Vec<u8>> {
    let mut writer =
        csv::WriterBuilder::new().delimiter(separator).comment(Some(b'#')).from_writer(Vec::new());
    writer.write_record((0..columns).map(|index| match names.get(index) {
        None => Heading::unnamed(index + 1).label(),
        Some(name) => as_cell_text(name),
    }))?;
    Ok(writer.into_inner()?)
}

/// The apostrophe keeps a spreadsheet from running a name, and a reader from summing it.
pub(crate) fn as_cell_text(name: &str) -> String {
    if is_formula_or_number(name) { format!("'{name}") } else { name.to_owned() }
}

fn is_formula_or_number(name: &str) -> bool {
    name.starts_with(['\t', '\r'])
        || name.trim_start().starts_with(['=', '+', '-', '@'])
        || name.trim().parse::<f64>().is_ok()
}
