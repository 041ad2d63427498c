//! The headers of meshes and point clouds, whose counts and faces look like rows but are no points.

use anyhow::{Result, bail, ensure};

use super::common::{FormatHeader, Trailer, content, count_on, point_column};
use crate::control::{Setting, message, refuse};
use crate::points::MAX_COLUMNS;
use crate::table::text::comments::component_names;
use crate::table::text::sample::SAMPLE_ROWS;
use crate::table::text::syntax::{Dialect, LineKind, trim};

pub(super) fn ply_or_off(head: &[String]) -> Result<Option<FormatHeader>> {
    let mut lines = content(head);
    match lines.next() {
        Some((_, "ply")) => ply(lines),
        Some((_, "OFF" | "COFF" | "NOFF" | "CNOFF")) => {
            lines.next().map_or(Ok(None), |(line, counts)| refuse_off(line, counts))
        }
        _ => Ok(None),
    }
}

/// True if the lines start as a Wavefront mesh does: a run of vertices, and then none but its
/// keywords.
pub(in crate::table::text) fn is_obj<'a>(lines: impl Iterator<Item = &'a [u8]>) -> bool {
    let content =
        lines.filter(|line| Dialect::Plain.classify(line) == LineKind::Content).take(SAMPLE_ROWS);
    let first_word =
        |line: &'a [u8]| trim(line).split(u8::is_ascii_whitespace).next().unwrap_or(line);
    let words = content.map(first_word).skip_while(|word| matches!(*word, b"mtllib" | b"o" | b"g"));
    let mut vertices = 0;
    let mut is_first_run = true;
    for word in words {
        is_first_run &= word == b"v";
        vertices += usize::from(is_first_run);
        if !matches!(word, b"v" | b"vn" | b"vt" | b"f" | b"l" | b"o" | b"g" | b"s" | b"usemtl") {
            return false;
        }
    }
    vertices >= 3
}

fn ply<'a>(lines: impl Iterator<Item = (usize, &'a str)>) -> Result<Option<FormatHeader>> {
    let mut found = FormatHeader { trailer: Trailer::Anything, ..FormatHeader::default() };
    let mut is_vertex = false;
    let mut has_format = false;
    for (line, text) in lines {
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["format", kind, ..] => {
                ensure!(
                    kind == "ascii",
                    "line {line}: this is a binary PLY file\n  Save it as ASCII"
                );
                has_format = true;
            }
            _ if !has_format && !text.starts_with("comment") => return Ok(None),
            ["element", name, count] => {
                let count = count_on(line, count)?;
                is_vertex = name == "vertex";
                if is_vertex {
                    found.rows = count;
                } else if found.columns.is_empty() {
                    found.lines = found.lines.saturating_add(count);
                }
            }
            ["property", .., name] if is_vertex => found.columns.push(point_column(name)),
            ["end_header"] => {
                ensure!(!found.columns.is_empty(), "line {line}: its header lists no vertices");
                found.lines = found.lines.saturating_add(line);
                return Ok(Some(found));
            }
            _ => {}
        }
    }
    ensure!(
        !has_format,
        "line 1: its PLY header does not end within 64 KiB or 1000 lines\n  Remove its comments"
    );
    Ok(None)
}

fn refuse_off(line: usize, counts: &str) -> Result<Option<FormatHeader>> {
    let counts: Result<Vec<usize>, _> = counts.split_whitespace().map(str::parse).collect();
    let Ok(&[vertices, faces, _]) = counts.as_deref() else { return Ok(None) };
    let rest = match faces {
        0 => message!(""),
        _ => {
            message!(" ", Setting::Rows.to(format!(":{vertices}")), ", which leaves out the faces")
        }
    };
    let cause = "this is the count line of an OFF mesh, not a point";
    refuse!("line {line}: {cause}\n  Pass ", Setting::Skip.to(line), rest)
}

/// Parses a header in the Point Cloud Library's format.
pub(super) fn pcd(head: &[String]) -> Result<Option<FormatHeader>> {
    let mut names = Vec::new();
    let mut counts = Vec::new();
    let mut rows = None;
    for (line, text) in content(head) {
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["FIELDS", ref given @ ..] => names = given.to_vec(),
            ["COUNT", ref given @ ..] if !names.is_empty() => {
                counts = given.iter().map(|count| count_on(line, count)).collect::<Result<_>>()?;
            }
            ["POINTS", count] if !names.is_empty() => rows = Some(count_on(line, count)?),
            ["VERSION" | "SIZE" | "TYPE" | "WIDTH" | "HEIGHT" | "VIEWPOINT", ..] => {}
            ["DATA", kind] if let Some(rows) = rows => {
                ensure!(
                    kind == "ascii",
                    "line {line}: this is a binary PCD file\n  Save it as ASCII"
                );
                counts.resize(names.len(), 1);
                let width =
                    counts.iter().fold(0, |width: usize, &count| width.saturating_add(count));
                if !(1..=MAX_COLUMNS).contains(&width) {
                    bail!("line {line}: a PCD file must have from 1 to {MAX_COLUMNS} columns");
                }
                let names = names.iter().zip(counts).flat_map(|(name, n)| component_names(name, n));
                let columns = names.map(|name| point_column(&name)).collect();
                return Ok(Some(FormatHeader {
                    lines: line,
                    rows,
                    columns,
                    ..FormatHeader::default()
                }));
            }
            _ => break,
        }
    }
    Ok(None)
}
