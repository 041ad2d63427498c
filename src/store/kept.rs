//! The file of kept columns: a JSON list with the name and the cells of each, as text.

use std::io::{BufReader, Write};
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde::ser::Serializer;

use crate::dataset::KeptColumns;
use crate::methods::ensure_shape;
use crate::table::Kept;

pub(super) fn write_kept(columns: &KeptColumns, lines: usize, out: impl Write) -> Result<()> {
    let mut out = std::io::BufWriter::new(out);
    for (column, name) in columns.names.iter().enumerate() {
        let start = if column == 0 { "[" } else { ",\n" };
        write!(out, "{start}{{\"name\": {}, \"cells\": ", serde_json::to_string(name)?)?;
        let cells = (0..lines).map(|line| columns.on_line(line, column));
        serde_json::Serializer::new(&mut out).collect_seq(cells)?;
        write!(out, "}}")?;
    }
    writeln!(out, "]")?;
    Ok(out.flush()?)
}

pub(super) fn read_kept(path: &Path, lines: usize) -> Result<Kept> {
    #[derive(Deserialize)]
    struct Column {
        name: String,
        cells: Vec<String>,
    }
    let columns: Vec<Column> = serde_json::from_reader(BufReader::new(std::fs::File::open(path)?))?;
    columns.iter().try_for_each(|own| ensure_shape([own.cells.len(), 1], [lines, 1]))?;
    Ok(Kept::of_text(columns.into_iter().map(|own| (own.name, own.cells)), lines))
}
