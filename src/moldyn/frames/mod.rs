//! Deals the frames of a trajectory out to several files, byte for byte, as they stream past.

mod npy;
mod text;
mod xtc;

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::column::ensure_frames;
use crate::control::{Setting, require};
use crate::table::{AtomicFile, FinishedFile, Input, Lines, display_name, is_array};

/// Bounds the memory of the outputs' buffers.
const MOST_OPEN_FILES: u64 = 4096;

trait Frames {
    /// The bytes of the next frame.
    fn next(&mut self) -> Result<Option<&[u8]>>;

    /// What a file of this many frames starts with.
    fn preamble(&self, _frames: usize) -> Vec<u8> {
        Vec::new()
    }
}

/// A file to write, and the frames that go into it, rising.
pub(crate) struct Extract {
    pub(crate) path: PathBuf,
    pub(crate) frames: Vec<usize>,
}

/// `source` must have the `frames` of the file `states`. No frame may be in two extracts.
pub(crate) fn write_extracts(
    source: &Path,
    extracts: &[Extract],
    frames: usize,
    states: &Path,
) -> Result<Vec<FinishedFile>> {
    let (mut finished, at_once) = (Vec::new(), files_at_once());
    let is_stream = source == "-" || source.metadata().is_ok_and(|found| !found.is_file());
    require!(
        extracts.len() <= at_once || !is_stream,
        display_name(source),
        " can be read only once, and at most {at_once} states are written at a time",
        "\n  Save it to a file, or choose fewer states with ",
        Setting::SelectedStates
    );
    for batch in extracts.chunks(at_once) {
        let mut reader = open(source)?;
        let mut outputs = Vec::new();
        let mut output_of_frame = vec![usize::MAX; frames];
        for extract in batch {
            extract.frames.iter().for_each(|&frame| output_of_frame[frame] = outputs.len());
            let mut output = AtomicFile::create(&extract.path)?;
            output.write_all(&reader.preamble(extract.frames.len()))?;
            outputs.push(output);
        }
        let mut found = 0;
        while let Some(bytes) = reader.next()? {
            if let Some(output) = output_of_frame.get(found).and_then(|&at| outputs.get_mut(at)) {
                output.write_all(bytes)?;
            }
            found += 1;
        }
        ensure_frames(&display_name(source), found, states, frames)?;
        for output in outputs {
            finished.push(output.finish()?);
        }
    }
    Ok(finished)
}

/// The stem and the extension from which the extracts' names are made. As in the old tool, an
/// extension is a dot and three characters. That of a compression is dropped.
pub(crate) fn split_name(source: &Path) -> (PathBuf, String) {
    let is_compressed = |end: &_| ["gz", "zst", "bz2", "xz"].iter().any(|known| end == *known);
    let plain = match source.extension() {
        Some(end) if is_compressed(end) => source.with_extension(""),
        _ => source.to_owned(),
    };
    match plain.extension().and_then(|end| end.to_str()) {
        Some(end) if end.len() == 3 => (plain.with_extension(""), format!(".{end}")),
        _ => (plain, String::new()),
    }
}

fn open(path: &Path) -> Result<Box<dyn Frames>> {
    let name = display_name(path);
    let input = Input::open(path).with_context(|| name.clone())?;
    let buffered = |input: Input| Box::new(BufReader::with_capacity(1 << 16, input.bytes));
    let (_, extension) = split_name(path);
    Ok(if is_array(&input.head) {
        Box::new(npy::Rows::new(buffered(input), name.clone()).context(name)?)
    } else if extension == ".xtc" || xtc::length_field_bytes(&input.head).is_some() {
        Box::new(xtc::Trajectory::new(buffered(input), name))
    } else {
        let keeps_names = [".csv", ".tsv"].contains(&extension.as_str());
        let rows = Lines::new(input, name).and_then(|lines| text::Rows::new(lines, keeps_names));
        Box::new(rows.context("frames are read from text, .npy and .xtc")?)
    })
}

/// Each batch of files costs a pass over the source, so first take what the system allows.
fn files_at_once() -> usize {
    const SPARE: u64 = 16;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((256, 256));
    let wanted = hard.min(MOST_OPEN_FILES + SPARE);
    let is_allowed = wanted <= soft || setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok();
    (if is_allowed { wanted } else { soft }).saturating_sub(SPARE).max(1) as usize
}

/// Appends exactly `count` bytes, without trusting `count` enough to allocate it first.
fn read_more(bytes: &mut dyn BufRead, count: u64, frame: &mut Vec<u8>) -> Result<()> {
    let read = bytes.take(count).read_to_end(frame)?;
    ensure!(read as u64 == count, "the file is cut short");
    Ok(())
}
