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
use crate::points::Trajectories;
use crate::table::{
    Archive, AtomicFile, FinishedFile, Input, Lines, display_name, is_archive, is_array,
};

/// Bounds the memory of the outputs' buffers.
const MOST_OPEN_FILES: u64 = 4096;

trait Frames {
    /// The bytes of the next frame.
    fn next(&mut self) -> Result<Option<&[u8]>>;

    fn kind(&self) -> &'static str;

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

/// The `sources` must have the `trajectories` of the file `states`. No frame may be in two extracts.
pub(crate) fn write_extracts(
    sources: &[PathBuf],
    extracts: &[Extract],
    trajectories: &Trajectories,
    states: &Path,
) -> Result<Vec<FinishedFile>> {
    let (mut finished, at_once) = (Vec::new(), files_at_once());
    let is_stream =
        |source: &&PathBuf| *source == "-" || source.metadata().is_ok_and(|found| !found.is_file());
    if let Some(stream) = sources.iter().find(is_stream) {
        require!(
            extracts.len() <= at_once,
            display_name(stream),
            " can be read only once, and at most {at_once} states are written at a time",
            "\n  Save it to a file, or choose fewer states with ",
            Setting::SelectedStates
        );
    }
    let lengths = Vec::from_iter(trajectories.ranges().map(|range| range.len()));
    for batch in extracts.chunks(at_once) {
        let mut dealer = Dealer::new(batch, lengths.iter().sum());
        sources.iter().try_for_each(|source| dealer.deal_file(source))?;
        if dealer.parts.len() == lengths.len() {
            let mut pairs = dealer.parts.iter().zip(&lengths);
            pairs.try_for_each(|((name, found), &frames)| {
                ensure_frames(name, *found, states, frames)
            })?;
        }
        let name = display_name(&sources[0])
            + if sources.len() > 1 { ", with those after it," } else { "" };
        ensure_frames(&name, dealer.dealt, states, dealer.output_of_frame.len())?;
        for output in dealer.outputs {
            finished.push(output.finish()?);
        }
    }
    Ok(finished)
}

/// One pass over the sources.
struct Dealer<'a> {
    extracts: &'a [Extract],
    outputs: Vec<AtomicFile>,
    output_of_frame: Vec<usize>,
    dealt: usize,
    /// The name and the frames of each file or array so far.
    parts: Vec<(String, usize)>,
    /// What they all must share.
    form: Option<(&'static str, Vec<u8>)>,
}

impl<'a> Dealer<'a> {
    fn new(extracts: &'a [Extract], frames: usize) -> Self {
        let mut output_of_frame = vec![usize::MAX; frames];
        for (output, extract) in extracts.iter().enumerate() {
            extract.frames.iter().for_each(|&frame| output_of_frame[frame] = output);
        }
        Self {
            extracts,
            outputs: Vec::new(),
            output_of_frame,
            dealt: 0,
            parts: Vec::new(),
            form: None,
        }
    }

    fn deal_file(&mut self, path: &Path) -> Result<()> {
        let (name, (_, extension)) = (display_name(path), split_name(path));
        let input = Input::open(path).with_context(|| name.clone())?;
        if !is_archive(&input.head) {
            return self.deal(open(input, name.clone(), &extension)?, name);
        }
        let (archive, members) = Archive::open(input, None).with_context(|| name.clone())?;
        members.iter().try_for_each(|member| {
            let name = format!("{name} ({})", member.name);
            let input = archive.input(member).with_context(|| name.clone())?;
            self.deal(open(input, name.clone(), &extension)?, name)
        })
    }

    fn deal(&mut self, mut reader: Box<dyn Frames>, name: String) -> Result<()> {
        let form = (reader.kind(), reader.preamble(0));
        ensure!(
            *self.form.get_or_insert_with(|| form.clone()) == form,
            "{name} differs from {} in its format, its type or its columns\n  Frames are copied as they are, so all inputs must be alike",
            self.parts[0].0
        );
        for extract in &self.extracts[self.outputs.len()..] {
            let output = self.outputs.push_mut(AtomicFile::create(&extract.path)?);
            output.write_all(&reader.preamble(extract.frames.len()))?;
        }
        let start = self.dealt;
        while let Some(bytes) = reader.next()? {
            if let Some(output) =
                self.output_of_frame.get(self.dealt).and_then(|&at| self.outputs.get_mut(at))
            {
                output.write_all(bytes)?;
            }
            self.dealt += 1;
        }
        self.parts.push((name, self.dealt - start));
        Ok(())
    }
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
        Some("npz") => (plain.with_extension(""), ".npy".to_owned()),
        Some(end) if end.len() == 3 => (plain.with_extension(""), format!(".{end}")),
        _ => (plain, String::new()),
    }
}

fn open(input: Input, name: String, extension: &str) -> Result<Box<dyn Frames>> {
    let buffered = |input: Input| Box::new(BufReader::with_capacity(1 << 16, input.bytes));
    Ok(if is_array(&input.head) {
        Box::new(npy::Rows::new(buffered(input), name.clone()).context(name)?)
    } else if extension == ".xtc" || xtc::length_field_bytes(&input.head).is_some() {
        Box::new(xtc::Trajectory::new(buffered(input), name))
    } else {
        let keeps_names = [".csv", ".tsv"].contains(&extension);
        let rows = Lines::new(input, name).and_then(|lines| text::Rows::new(lines, keeps_names));
        Box::new(rows.context("frames are read from text, .npy, .npz and .xtc")?)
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
