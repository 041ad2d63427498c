//! The file of `density -b`: per frame, the nearest frame and the nearest of lower free energy,
//! each followed by its squared distance.

use std::path::Path;

use anyhow::Result;

use super::fields::{FieldType, fields_of, whole_number};
use super::fit::is_distance;
use super::values::ensure_frames;
use super::{Keys, OutputHeader, format_g};
use crate::control::Setting::{NeighborsOutput, Period};
use crate::control::refuse;
use crate::neighbors::Nearest;
use crate::points::{NONE, Points, push_float};
use crate::table::{FinishedFile, Lines, Number, Output, display_name};

const FRAME: FieldType<u32> =
    FieldType { name: "a frame number", rule: "a whole number from 0", convert: whole_number };

const DISTANCE_SQUARED: FieldType<f64> = FieldType {
    name: "a squared distance",
    rule: "a finite number from 0",
    convert: |value| (0.0..=f64::MAX).contains(&value).then_some(value),
};

pub(crate) fn write_neighbors(
    file: Output,
    header: &OutputHeader,
    [nearest, denser]: [&Nearest; 2],
) -> Result<FinishedFile> {
    let frames = nearest.rows.len();
    let none = format!("{} 3.40282e+38", frames + 1);
    let legend = "nearest frame, squared distance, nearest denser frame, squared distance";
    header.write(file, legend, 0..frames, |text, frame| {
        for (found, end) in [(nearest, b' '), (denser, b'\n')] {
            if found.rows[frame] == NONE {
                text.extend(none.bytes());
            } else {
                found.rows[frame].push_text(text);
                text.push(b' ');
                push_float(text, found.distances_squared[frame]);
            }
            text.push(end);
        }
    })
}

pub(crate) struct NeighborFile {
    denser: Vec<u32>,
    pub(crate) keys: Keys,
}

impl NeighborFile {
    /// Reads the file, and also returns the nearest frames. Fails if the file was not made from the
    /// `points` of `source`.
    pub(crate) fn read(path: &Path, points: &Points, source: &Path) -> Result<(Self, Nearest)> {
        let mut lines = Lines::open(path)?;
        let mut keys = Keys::default();
        let mut rows = vec![];
        let mut distances_squared = vec![];
        let mut denser = vec![];
        while lines.advance(|comment| keys.read_comment(comment))? {
            let fields = fields_of(&lines, ["FRAME", "DISTANCE", "DENSER_FRAME", "DISTANCE"])?;
            rows.push(FRAME.parse(&lines, fields[0])?);
            distances_squared.push(DISTANCE_SQUARED.parse(&lines, fields[1])?);
            denser.push(FRAME.parse(&lines, fields[2])?);
            DISTANCE_SQUARED.parse(&lines, fields[3])?;
        }
        let name = display_name(path);
        let frames = points.rows();
        ensure_frames(&name, rows.len(), source, frames)?;
        for (frame, (&other, &claimed)) in rows.iter().zip(&distances_squared).enumerate() {
            let other = other as usize;
            if frames > 1 && !(other < frames && is_distance(points, frame, other, claimed)) {
                let source = display_name(source);
                let distance = format_g(claimed.sqrt());
                refuse!(
                    "{name} is from other data than {source}: there, frame {frame} is not {distance} away from frame {other}",
                    "\n  Write it again with ",
                    NeighborsOutput,
                    ", or give the ",
                    Period,
                    " that it was made with"
                );
            }
        }
        Ok((Self { denser, keys }, Nearest { rows, distances_squared }))
    }

    /// The nearest denser frames. A listed frame counts only if its free energy is lower. Distances
    /// are recomputed, since linking compares them with a radius, and the old tool rounds them.
    pub(crate) fn denser(&self, points: &Points, energies: &[f64]) -> Nearest {
        let check = |(frame, &other): (usize, &u32)| match energies.get(other as usize) {
            Some(&energy) if energy < energies[frame] => {
                (other, points.distance_squared(frame, points, other as usize))
            }
            _ => (NONE, f64::INFINITY),
        };
        let (rows, distances_squared) = self.denser.iter().enumerate().map(check).unzip();
        Nearest { rows, distances_squared }
    }
}
