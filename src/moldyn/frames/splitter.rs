//! Sends each frame to the file that wants it, in one pass over the sources.

use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::table::AtomicFile;

/// A file to write, and the frames that go into it, rising.
pub(crate) struct Extract {
    pub(crate) path: PathBuf,
    pub(crate) frames: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Splitter<'a> {
    extracts: &'a [Extract],
    pub(super) outputs: Vec<AtomicFile>,
    output_of_frame: Vec<usize>,
    pub(super) frames_read: usize,
    /// The name and the frame count of each file or array so far.
    pub(super) inputs: Vec<(String, usize)>,
    /// The format and the preamble of the first input, which all others must share.
    layout: Option<(&'static str, Vec<u8>)>,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(extracts: &'a [Extract], frames: usize) -> Self {
        let mut output_of_frame = vec![usize::MAX; frames];
        for (output, extract) in extracts.iter().enumerate() {
            extract.frames.iter().for_each(|&frame| output_of_frame[frame] = output);
        }
        Self { extracts, output_of_frame, ..Self::default() }
    }

    /// Starts the next input. `preamble` gives what a file of so many frames starts with.
    pub(super) fn start(
        &mut self,
        name: &str,
        format: &'static str,
        preamble: impl Fn(usize) -> Vec<u8>,
    ) -> Result<()> {
        let layout = (format, preamble(0));
        ensure!(
            *self.layout.get_or_insert_with(|| layout.clone()) == layout,
            "{name} differs from {} in its format, its type or its columns\n  Frames are copied as they are, so all inputs must be alike",
            self.inputs[0].0
        );
        for extract in &self.extracts[self.outputs.len()..] {
            let output = self.outputs.push_mut(AtomicFile::create(&extract.path)?);
            output.write_all(&preamble(extract.frames.len()))?;
        }
        self.inputs.push((name.to_owned(), 0));
        Ok(())
    }

    pub(super) fn push(&mut self, frame: &[u8]) -> Result<()> {
        let output =
            self.output_of_frame.get(self.frames_read).and_then(|&at| self.outputs.get_mut(at));
        self.frames_read += 1;
        self.inputs.last_mut().expect("an input has been started").1 += 1;
        Ok(output.map_or(Ok(()), |output| output.write_all(frame))?)
    }
}

/// Appends exactly `count` bytes, without trusting `count` enough to allocate it first.
pub(super) fn read_more(bytes: &mut impl Read, count: u64, frame: &mut Vec<u8>) -> Result<()> {
    let read = bytes.take(count).read_to_end(frame)?;
    ensure!(read as u64 == count, "the file is cut short");
    Ok(())
}
