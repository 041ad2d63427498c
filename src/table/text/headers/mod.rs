//! Formats that put a header of their own before a table, and count its rows.
//!
//! They are known by their content, so a plain table reads the same under any name.

mod meshes;
mod particles;

use anyhow::{Context, Result};

pub(super) use meshes::is_obj;
pub(super) use particles::{PDB, is_pdb};

use super::chunks::Chunks;
use super::number::Marks;
use super::syntax::{BYTE_ORDER_MARK, Dialect, Line};
use crate::points::MAX_COLUMNS;
use crate::table::columns::{Column, ColumnRole};

/// A header must end within this much.
const MOST_LINES: usize = 1000;
const MOST_BYTES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Header {
    pub(super) lines: usize,
    pub(super) rows: usize,
    pub(super) columns: Vec<Column>,
    /// Of a number, in a file whose fields have fixed places.
    pub(super) field_width: Option<usize>,
    pub(super) trailer: Trailer,
    /// The line of a periodic box whose edges are not along the axes.
    pub(super) skewed_box: Option<usize>,
}

/// What may follow the rows.
#[derive(Clone, Copy, Default)]
pub(super) enum Trailer {
    #[default]
    Nothing,
    Anything,
    /// Further frames, after some lines that belong to this one.
    Frames {
        after: usize,
    },
}

/// The first lines, without their ends.
pub(super) fn head(chunks: &mut Chunks) -> Vec<String> {
    let mut bytes = 0;
    let lines = chunks.peek(MOST_LINES, MOST_BYTES).take_while(|line| {
        bytes += line.len();
        bytes - line.len() < MOST_BYTES
    });
    lines.map(text_of).collect()
}

fn text_of(line: &[u8]) -> String {
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    String::from_utf8_lossy(line.trim_ascii_end()).into_owned()
}

/// Errors start with "line N: ".
pub(super) fn find(head: &[String], chunks: &mut Chunks) -> Result<Option<Header>> {
    let finders = [meshes::ply_or_off, meshes::pcd, particles::lammps_dump, particles::xyz, words];
    for find in finders {
        if let found @ Some(_) = find(head)? {
            return Ok(found);
        }
    }
    particles::gro(head, chunks)
}

/// Those that are neither blank nor comments, with their numbers.
fn content(head: &[String]) -> impl Iterator<Item = (usize, &str)> {
    let is_content = |line: &&str| Dialect::Plain.classify(line.as_bytes()) == Line::Content;
    (1..).zip(head.iter().map(|line| line.trim())).filter(move |(_, line)| is_content(line))
}

fn count_on(line: usize, text: &str) -> Result<usize> {
    let count = text.trim().parse().ok();
    count.with_context(|| format!("line {line}: the count is no whole number\n  Mend the line"))
}

fn is_number(word: &str) -> bool {
    Marks::POINT.reads(word.as_bytes())
}

/// Only `x`, `y` and `z` are coordinates.
fn of_a_point(name: &str) -> Column {
    let role =
        if ["x", "y", "z"].contains(&name) { ColumnRole::Data } else { ColumnRole::Attribute };
    Column { role, ..Column::named(name) }
}

/// word2vec and fastText count the words and the dimensions on the first line.
fn words(head: &[String]) -> Result<Option<Header>> {
    let [counts, first, ..] = head else { return Ok(None) };
    let counts: Result<Vec<usize>, _> = counts.split_ascii_whitespace().map(str::parse).collect();
    let Ok(&[rows @ (1..), width @ 2..MAX_COLUMNS]) = counts.as_deref() else { return Ok(None) };
    let numbers = || first.split_ascii_whitespace().skip(1);
    // Among a few columns of numbers alone, the two counts may as well be a row that lacks a value.
    let is_word =
        |line: &String| line.split_ascii_whitespace().next().is_some_and(|own| !is_number(own));
    let is_plain = width >= 8 || head.iter().any(is_word);
    if !is_plain || numbers().count() != width || !numbers().all(is_number) {
        return Ok(None);
    }
    let word = Column { role: ColumnRole::RowName, holds_text: true, ..Column::named("word") };
    let vector = (1..=width).map(|number| Column::named(&format!("vector[{number}]")));
    let columns = [word].into_iter().chain(vector).collect();
    Ok(Some(Header { lines: 1, rows, columns, ..Header::default() }))
}
