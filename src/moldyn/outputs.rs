//! Writes the files of a mode. Each stays hidden until `table::commit_all` is given all of them.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ndarray::{Array1, Axis};

use super::Keys;
use crate::kinetics::{Cleaned, State};
use crate::points::Trajectories;
use crate::table::{FinishedFile, Number, Output};

const BUFFER_BYTES: usize = 1 << 18;

/// What stands above the data in every file of a run.
#[derive(Clone)]
pub(crate) struct Header {
    pub(crate) mode: &'static str,
    /// The arguments, from the mode on.
    pub(crate) command: Vec<String>,
    pub(crate) remarks: Vec<String>,
    pub(crate) keys: Keys,
    /// An `.npz` file gets an array for each.
    pub(crate) trajectories: Trajectories,
}

impl Header {
    fn text(&self, legend: &str) -> String {
        // A line end in a file name would otherwise start a line of data.
        let comment = |text: &str| format!("# {}\n", text.replace(char::is_control, "?"));
        let mut text =
            comment(&format!("clustering v{} - {}", env!("CARGO_PKG_VERSION"), self.mode));
        text += &comment(&format!("clustering {}", self.command.join(" ")));
        text.extend(self.remarks.iter().map(|remark| comment(remark)));
        text + &self.keys.to_string() + &comment(legend)
    }
}

pub(crate) struct OutputFile(Output);

impl OutputFile {
    /// Fails now if the path cannot be written.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        Output::create(Some(path)).map(Self)
    }

    /// Starts the file with the header, and a `legend` of its columns.
    pub(crate) fn under(mut self, header: &Header, legend: &str) -> Content {
        self.0.trajectories = header.trajectories.clone();
        Content { file: self.0, text: header.text(legend).into_bytes() }
    }
}

pub(crate) struct Content {
    file: Output,
    text: Vec<u8>,
}

impl Content {
    /// Writes what `push` appends for each item.
    pub(crate) fn write<T>(
        mut self,
        items: impl IntoIterator<Item = T>,
        mut push: impl FnMut(&mut Vec<u8>, T),
    ) -> Result<FinishedFile> {
        for item in items {
            push(&mut self.text, item);
            if self.text.len() >= BUFFER_BYTES {
                self.file.write_text(&self.text)?;
                self.text.clear();
            }
        }
        self.file.write_text(&self.text)?;
        self.file.finish()
    }

    pub(crate) fn lines(self, lines: impl Iterator<Item = impl Display>) -> Result<FinishedFile> {
        self.write(lines, |text, line| text.extend(format!("{line}\n").bytes()))
    }

    /// An `.npy` file has no place for the header.
    pub(crate) fn column(
        mut self,
        values: impl Iterator<Item = impl Number>,
    ) -> Result<FinishedFile> {
        if !self.file.takes_comments() {
            self.file.write(Array1::from_iter(values).view().insert_axis(Axis(1)))?;
            return self.file.finish();
        }
        self.write(values, |text, value| {
            value.push_text(text);
            text.push(b'\n');
        })
    }

    /// Like [`Self::column`] of `name(label)`, but quick where equal labels follow each other.
    pub(crate) fn renamed(self, labels: &[u32], name: impl Fn(u32) -> u32) -> Result<FinishedFile> {
        if !self.file.takes_comments() {
            return self.column(labels.iter().map(|&label| name(label)));
        }
        let runs = labels.chunks(BUFFER_BYTES).flat_map(|part| part.chunk_by(|a, b| a == b));
        self.write(runs, |text, run| {
            let start = text.len();
            name(run[0]).push_text(text);
            text.push(b'\n');
            let end = start + (text.len() - start) * run.len();
            while text.len() < end {
                let copied = (text.len() - start).min(end - text.len());
                text.extend_from_within(start..start + copied);
            }
        })
    }

    pub(crate) fn states(self, states: &[State]) -> Result<FinishedFile> {
        self.renamed(states, |state| state)
    }

    /// Per frame, its state if it is a core frame, else -1.
    pub(crate) fn cores(self, cleaned: &Cleaned) -> Result<FinishedFile> {
        let frames = cleaned.states.iter().zip(&cleaned.is_core);
        self.column(frames.map(|(&state, &is_core)| if is_core { i64::from(state) } else { -1 }))
    }
}

/// Appends to the last part of a path, which need not be valid Unicode.
pub(crate) fn with_suffix(stem: &Path, suffix: &str) -> PathBuf {
    let mut name = stem.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// A finite value as C's `%g` prints it.
pub(crate) fn general(value: f64) -> String {
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    let scientific = format!("{value:.5e}");
    let Some((digits, Ok(exponent))) =
        scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>()))
    else {
        return scientific;
    };
    match exponent {
        5 => format!("{value:.0}"),
        -4..5 => trimmed(&format!("{value:.*}", (5 - exponent) as usize)),
        _ => format!("{}e{exponent:+03}", trimmed(digits)),
    }
}

#[cfg(test)]
mod tests {
    use super::general;

    #[test]
    fn general_is_what_printf_gives() {
        let values = [0.0, 1.0, 0.84, 100.0, 2.0 / 3.0, 0.0001, 1.25e-5, 123400.4, 999999.5, -0.5];
        let printed = "0 1 0.84 100 0.666667 0.0001 1.25e-05 123400 1e+06 -0.5";
        assert_eq!(values.map(general).join(" "), printed);
    }
}
