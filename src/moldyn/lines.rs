//! Streams the lines of a text file that hold data, and parses their fields.

use std::io::{BufRead, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use super::Keys;
use crate::kinetics::State;
use crate::table::{display_name, open_decompressed};

/// So that input without line ends is refused before it fills the memory.
const LONGEST_LINE: u64 = 1 << 30;

pub(super) struct Lines {
    bytes: Box<dyn BufRead>,
    name: String,
    number: usize,
    line: Vec<u8>,
    /// Those of the comments passed so far.
    pub(super) keys: Keys,
}

impl Lines {
    pub(super) fn open(path: &Path) -> Result<Self> {
        Self::new(Box::new(open_decompressed(path)?), display_name(path))
    }

    pub(super) fn new(mut bytes: Box<dyn BufRead>, name: String) -> Result<Self> {
        let head = bytes.fill_buf().with_context(|| format!("cannot read {name}"))?;
        ensure!(!head.contains(&0), "{name} is not a text file in ASCII or UTF-8");
        if head.starts_with("\u{feff}".as_bytes()) {
            bytes.consume(3);
        }
        Ok(Self { bytes, name, number: 0, line: Vec::new(), keys: Keys::default() })
    }

    /// Moves to the next line that is not empty, a comment, or a directive of `.xvg` or ARFF.
    pub(super) fn advance(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            self.number += 1;
            let read = self.bytes.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.line);
            let length = read.with_context(|| format!("{}: cannot read on", self.place()))?;
            ensure!((length as u64) < LONGEST_LINE, "{}: it is over 1 GiB long", self.place());
            match self.line.trim_ascii_start() {
                _ if length == 0 => return Ok(false),
                [b'#', comment @ ..] => self.keys.read_comment(comment),
                [] | [b'%' | b'@' | b'&', ..] => {}
                _ => return Ok(true),
            }
        }
    }

    /// Takes the buffered lines for as long as each is just a few digits, as nearly all states are.
    /// Gives their number. Whatever stops it is left for [`Self::advance`].
    pub(super) fn take_digit_lines<T>(
        &mut self,
        kind: &Kind<T>,
        values: &mut Vec<T>,
    ) -> Result<usize> {
        let buffer = self.bytes.fill_buf().with_context(|| format!("cannot read {}", self.name))?;
        let (known, mut start, mut number) = (values.len(), 0, 0);
        for (at, &byte) in buffer.iter().enumerate() {
            if byte.is_ascii_digit() && at - start < 9 {
                number = number * 10 + u32::from(byte - b'0');
            } else if byte == b'\n'
                && at > start
                && let Some(value) = (kind.convert)(number.into())
            {
                values.push(value);
                (start, number) = (at + 1, 0);
            } else {
                break;
            }
        }
        self.bytes.consume(start);
        self.number += values.len() - known;
        Ok(values.len() - known)
    }

    /// The present line as it stands in the file, with its line end.
    pub(super) fn text(&self) -> &[u8] {
        &self.line
    }

    /// The words of the present line, up to any comment.
    pub(super) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        let data = self.line.split(|&byte| byte == b'#').next().unwrap_or_default();
        data.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
    }

    /// The present line's fields, which must be as many as `form` has names.
    pub(super) fn record<const N: usize>(&self, form: [&str; N]) -> Result<[&[u8]; N]> {
        let fields: Vec<&[u8]> = self.fields().take(N + 1).collect();
        fields.try_into().map_err(|_| {
            let found = self.fields().count();
            anyhow!("{}: expected {N} values ({}), found {found}", self.place(), form.join(" "))
        })
    }

    pub(super) fn parse<T>(&self, field: &[u8], kind: &Kind<T>) -> Result<T> {
        fast_float2::parse(field).ok().and_then(kind.convert).ok_or_else(|| {
            let shown: String = String::from_utf8_lossy(field).chars().take(40).collect();
            kind.refusal(&self.place(), &format!("{shown:?}"))
        })
    }

    pub(super) fn place(&self) -> String {
        format!("{}, line {}", self.name, self.number)
    }
}

/// What a number in a file stands for, and which values that allows.
pub(super) struct Kind<T> {
    pub(super) name: &'static str,
    pub(super) rule: &'static str,
    pub(super) convert: fn(f64) -> Option<T>,
}

impl<T> Kind<T> {
    pub(super) fn refusal(&self, place: &str, found: &str) -> anyhow::Error {
        let is_noise = self.name == STATE.name && found.trim_matches('"') == "-1";
        let cure = if is_noise { ". If -1 marks noise, write 0 in its place" } else { "" };
        anyhow!("{place}: {found} is not {}\n  It must be {}{cure}", self.name, self.rule)
    }
}

pub(super) const STATE: Kind<State> =
    Kind { name: "a state", rule: "a whole number from 0 to 4294967295", convert: whole_number };

/// Also of `3.000000e+00`, which is how NumPy saves a 3.
pub(super) fn whole_number(value: f64) -> Option<u32> {
    let whole = value as u32;
    (f64::from(whole) == value).then_some(whole)
}
