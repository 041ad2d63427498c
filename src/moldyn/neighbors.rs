//! The file of `density -b`: per frame, the nearest frame and the nearest of lower free energy,
//! each followed by its squared distance.

use std::path::Path;

use anyhow::{Result, ensure};

use super::column::ensure_same_frames;
use super::fit::{distance_squared, is_distance};
use super::lines::{Kind, Lines, whole_number};
use super::{Header, Keys, OutputFile, general};
use crate::neighbors::{NONE, Nearest};
use crate::table::{Coordinates, FinishedFile, Number, display_name, push_float};

const FRAME: Kind<u32> =
    Kind { name: "a frame number", rule: "a whole number from 0", convert: whole_number };

const DISTANCE_SQUARED: Kind<f64> = Kind {
    name: "a squared distance",
    rule: "a finite number from 0",
    convert: |value| (0.0..=f64::MAX).contains(&value).then_some(value),
};

pub(crate) fn write_neighbors(
    file: OutputFile,
    header: &Header,
    nearest: &Nearest,
    denser: &Nearest,
) -> Result<FinishedFile> {
    let frames = nearest.rows.len();
    let none = format!("{} 3.40282e+38", frames + 1);
    let legend = "nearest frame, squared distance, nearest denser frame, squared distance";
    file.write(header, legend, 0..frames, |text, frame| {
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
    pub(crate) nearest_distances_squared: Vec<f64>,
    denser: Vec<u32>,
    pub(crate) keys: Keys,
}

impl NeighborFile {
    /// Refuses a file that was not made from these coordinates, which are those of `source`.
    pub(crate) fn read(path: &Path, coordinates: &Coordinates, source: &Path) -> Result<Self> {
        let mut lines = Lines::open(path)?;
        let (mut nearest, mut nearest_distances_squared, mut denser) = (vec![], vec![], vec![]);
        while lines.advance()? {
            let fields = lines.record(["FRAME", "DISTANCE", "DENSER_FRAME", "DISTANCE"])?;
            nearest.push(lines.parse(fields[0], &FRAME)? as usize);
            nearest_distances_squared.push(lines.parse(fields[1], &DISTANCE_SQUARED)?);
            denser.push(lines.parse(fields[2], &FRAME)?);
            lines.parse(fields[3], &DISTANCE_SQUARED)?;
        }
        let (name, frames) = (display_name(path), coordinates.matrix.rows());
        ensure_same_frames(&name, nearest.len(), source, frames)?;
        for (frame, (&other, &claimed)) in
            nearest.iter().zip(&nearest_distances_squared).enumerate()
        {
            ensure!(
                frames == 1 || (other < frames && is_distance(coordinates, frame, other, claimed)),
                "{name} is from other data than {}: there, frame {frame} is not {} away from frame {other}\n  \
                 Write it again with -b, or give the --period that it was made with",
                display_name(source),
                general(claimed.sqrt()),
            );
        }
        Ok(Self { nearest_distances_squared, denser, keys: lines.keys })
    }

    /// A listed frame counts only if its free energy is lower. Distances are worked out again,
    /// since linking compares them with a radius, and the old tool rounds them.
    pub(crate) fn denser(&self, coordinates: &Coordinates, energies: &[f64]) -> Nearest {
        let check = |(frame, &other): (usize, &u32)| match energies.get(other as usize) {
            Some(&energy) if energy < energies[frame] => {
                (other, distance_squared(coordinates, frame, other as usize))
            }
            _ => (NONE, f64::INFINITY),
        };
        let (rows, distances_squared) = self.denser.iter().enumerate().map(check).unzip();
        Nearest { rows, distances_squared }
    }
}
