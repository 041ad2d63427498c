//! Writes the files of a mode. Each stays hidden until `table::commit_all` is given all of them.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use ndarray::{Array1, Axis};

use super::Keys;
use crate::kinetics::State;
use crate::points::Trajectories;
use crate::table::{FinishedFile, Number, Output};

const BUFFER_BYTES: usize = 1 << 18;

/// The `#` lines above the data in every file of a run.
#[derive(Default)]
pub(crate) struct OutputHeader {
    pub(crate) mode: &'static str,
    /// The arguments, from the mode on.
    pub(crate) command: Vec<String>,
    pub(crate) remarks: Vec<String>,
    pub(crate) keys: Keys,
    /// The trajectory borders, as an `.npz` file gets an array for each trajectory.
    pub(crate) trajectories: Trajectories,
}

impl OutputHeader {
    fn text(&self, legend: &str) -> String {
        // A line end in a file name would otherwise start a line of data.
        let comment = |text: &str| format!("# {}\n", text.replace(char::is_control, "?"));
        let mut text =
            comment(&format!("clustering v{} - {}", env!("CARGO_PKG_VERSION"), self.mode));
        text += &comment(&format!("clustering {}", self.command.join(" ")));
        text.extend(self.remarks.iter().map(|remark| comment(remark)));
        text.extend(self.keys.iter().map(|(key, value)| format!("#@   {key} = {value:.5}\n")));
        text + &comment(legend)
    }

    /// Writes the header, a `legend` of the columns, and what `push` appends for each item.
    pub(super) fn write<T>(
        &self,
        mut file: Output,
        legend: &str,
        items: impl Iterator<Item = T>,
        mut push: impl FnMut(&mut Vec<u8>, T),
    ) -> Result<FinishedFile> {
        let mut text = self.text(legend).into_bytes();
        for item in items {
            push(&mut text, item);
            if text.len() >= BUFFER_BYTES {
                file.write_text(&text)?;
                text.clear();
            }
        }
        file.write_text(&text)?;
        file.finish()
    }

    pub(crate) fn write_lines(
        &self,
        file: Output,
        legend: &str,
        lines: impl Iterator<Item = String>,
    ) -> Result<FinishedFile> {
        self.write(file, legend, lines, |text, line| text.extend((line + "\n").bytes()))
    }

    /// Writes one value per line. Binary formats get no header, as they have no place for it.
    pub(crate) fn write_column(
        &self,
        mut file: Output,
        legend: &str,
        values: impl Iterator<Item = impl Number>,
    ) -> Result<FinishedFile> {
        if !file.takes_comments() {
            file.set_trajectories(Rc::new(self.trajectories.clone().into()), false);
            file.write(Array1::from_iter(values).view().insert_axis(Axis(1)))?;
            return file.finish();
        }
        self.write(file, legend, values, |text, value| {
            value.push_text(text);
            text.push(b'\n');
        })
    }

    /// Writes a column of states. A run of equal states is formatted only once, for speed.
    pub(crate) fn write_states(
        &self,
        file: Output,
        legend: &str,
        states: &[State],
    ) -> Result<FinishedFile> {
        self.write_renamed(file, legend, states, |state| state)
    }

    /// Writes `name(label)` for each label, without making a renamed copy of the labels.
    pub(crate) fn write_renamed(
        &self,
        file: Output,
        legend: &str,
        labels: &[u32],
        name: impl Fn(u32) -> u32,
    ) -> Result<FinishedFile> {
        if !file.takes_comments() {
            return self.write_column(file, legend, labels.iter().map(|&label| name(label)));
        }
        let runs = labels.chunks(BUFFER_BYTES).flat_map(|part| part.chunk_by(|a, b| a == b));
        self.write(file, legend, runs, |text, run| {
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
}

/// Appends to the last part of a path, which need not be valid Unicode.
pub(crate) fn with_suffix(stem: &Path, suffix: &str) -> PathBuf {
    let mut name = stem.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// A finite value as C's `%g` prints it.
pub(crate) fn format_g(value: f64) -> String {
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
    use super::format_g;

    #[test]
    fn format_g_is_what_printf_gives() {
        let values = [0.0, 1.0, 0.84, 100.0, 2.0 / 3.0, 0.0001, 1.25e-5, 123400.4, 999999.5, -0.5];
        let printed = "0 1 0.84 100 0.666667 0.0001 1.25e-05 123400 1e+06 -0.5";
        assert_eq!(values.map(format_g).join(" "), printed);
    }
}
