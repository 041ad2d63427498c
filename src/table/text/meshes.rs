//! The headers of meshes, whose counts and faces look like rows but are no points.

use anyhow::{Context, Result, ensure};

use super::chunks::lines;
use super::sample::SAMPLE_ROWS;
use super::syntax::{Dialect, Line, trim};
use crate::control::{Setting, refuse};
use crate::table::columns::{Column, Role};

/// Where the vertices are.
pub(super) struct Vertices {
    pub(super) lines_before: usize,
    pub(super) count: usize,
    pub(super) columns: Vec<Column>,
}

/// `head` is the start of a file. Errors start with "line N: ".
pub(super) fn vertices(head: &[u8]) -> Result<Option<Vertices>> {
    let text = lines(head).map(|line| String::from_utf8_lossy(trim(line)).into_owned());
    let mut lines = (1..).zip(text).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    match lines.next() {
        Some((_, first)) if first == "ply" => ply(lines),
        Some((_, first)) if ["OFF", "COFF", "NOFF", "CNOFF"].contains(&first.as_str()) => {
            lines.next().map_or(Ok(None), |(line, counts)| refuse_off(line, &counts))
        }
        _ => Ok(None),
    }
}

/// Whether the lines start as a Wavefront mesh does: a run of vertices, and then none but its keywords.
pub(super) fn is_obj<'a>(lines: impl Iterator<Item = &'a [u8]>) -> bool {
    let content =
        lines.filter(|line| Dialect::Plain.classify(line) == Line::Content).take(SAMPLE_ROWS);
    let first_word =
        |line: &'a [u8]| trim(line).split(u8::is_ascii_whitespace).next().unwrap_or(line);
    let words = content.map(first_word).skip_while(|word| matches!(*word, b"mtllib" | b"o" | b"g"));
    let (mut vertices, mut is_first_run) = (0, true);
    for word in words {
        is_first_run &= word == b"v";
        vertices += usize::from(is_first_run);
        if !matches!(word, b"v" | b"vn" | b"vt" | b"f" | b"l" | b"o" | b"g" | b"s" | b"usemtl") {
            return false;
        }
    }
    vertices >= 3
}

fn ply(lines: impl Iterator<Item = (usize, String)>) -> Result<Option<Vertices>> {
    let mut found = Vertices { lines_before: 0, count: 0, columns: Vec::new() };
    let (mut is_vertex, mut has_format) = (false, false);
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
                let count: usize = count.parse().ok().with_context(|| {
                    format!(
                        "line {line}: the number of elements is no whole number\n  Mend the line"
                    )
                })?;
                is_vertex = name == "vertex";
                if is_vertex {
                    found.count = count;
                } else if found.columns.is_empty() {
                    found.lines_before = found.lines_before.saturating_add(count);
                }
            }
            ["property", .., name] if is_vertex => {
                let role =
                    if ["x", "y", "z"].contains(&name) { Role::Data } else { Role::Attribute };
                found.columns.push(Column { role, ..Column::named(name) });
            }
            ["end_header"] => {
                ensure!(!found.columns.is_empty(), "line {line}: its header lists no vertices");
                found.lines_before = found.lines_before.saturating_add(line);
                return Ok(Some(found));
            }
            _ => {}
        }
    }
    ensure!(!has_format, "line 1: its PLY header does not end within 4 KiB\n  Remove its comments");
    Ok(None)
}

fn refuse_off(line: usize, counts: &str) -> Result<Option<Vertices>> {
    let counts: Result<Vec<usize>, _> = counts.split_whitespace().map(str::parse).collect();
    let Ok(&[vertices, faces, _]) = counts.as_deref() else { return Ok(None) };
    let rest = match faces {
        0 => String::new(),
        _ => format!(", and remove the faces after line {}", line.saturating_add(vertices)),
    };
    let cause = "this is the count line of an OFF mesh, not a point";
    refuse!("line {line}: {cause}\n  Pass ", Setting::Skip.to(line), rest)
}
