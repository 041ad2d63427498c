//! Reads equally long inputs in step, and joins their rows end to end.

use std::collections::HashMap;
use std::slice;

use anyhow::{Result, bail, ensure};

use super::feed::{Cells, Feed, ReaderFeed};
use super::spool::Spool;
use super::{Layout, Request};
use crate::table::{RowReader, display_name};

/// With more inputs than this they are parked, as each open reader takes a file and megabytes.
const MOST_OPEN: usize = 4;

pub(super) struct Member {
    pub(super) name: String,
    pub(super) first_comment: Option<String>,
    pub(super) positions: Vec<usize>,
    pub(super) columns: Vec<String>,
    feed: Box<dyn Feed>,
}

impl Member {
    /// Puts the columns of `other` in the order of these, if they have the same names.
    fn match_by_name(&self, other: &mut RowReader, other_name: &str) {
        let names = other.names();
        let mut places: HashMap<_, _> = names.iter().zip(0..).collect();
        let order: Option<Vec<_>> = self.columns.iter().map(|name| places.remove(name)).collect();
        if let Some(order) = order.filter(|order| order.len() == names.len() && !order.is_sorted())
        {
            log::info!("{other_name}: matching its columns to those of {} by name", self.name);
            other.keep(order);
        }
    }
}

pub(super) struct SideBySide {
    pub(super) members: Vec<Member>,
    given: u64,
}

impl SideBySide {
    pub(super) fn open(request: &Request) -> Result<Self> {
        let paths = if request.paths.is_empty() { &["-".into()] } else { &request.paths[..] };
        let from_stdin = paths.iter().filter(|path| *path == "-").count();
        ensure!(from_stdin < 2, "standard input is named {from_stdin} times, but can be read once");
        let spool = (paths.len() > MOST_OPEN).then(Spool::new).transpose()?;
        let mut members: Vec<Member> = Vec::new();
        for path in paths {
            let mut reader = RowReader::open(slice::from_ref(path), &request.options)?;
            if request.layout != Layout::Pasted
                && request.options.columns.is_none()
                && let Some(first) = members.first()
            {
                first.match_by_name(&mut reader, &display_name(path));
            }
            let (columns, positions) = (reader.names(), reader.positions());
            let first_comment = reader.comments().first().cloned();
            let feed = ReaderFeed::new(reader, request.rows, Cells::All, request.refuse_missing);
            let feed: Box<dyn Feed> = match &spool {
                Some(spool) => Box::new(spool.park(feed, columns.len())?),
                None => Box::new(feed),
            };
            members.push(Member {
                name: display_name(path),
                first_comment,
                positions,
                columns,
                feed,
            });
        }
        Ok(Self { members, given: 0 })
    }

    pub(super) fn width(&self) -> usize {
        self.members.iter().map(|member| member.columns.len()).sum()
    }

    pub(super) fn ensure_equal_widths(&self) -> Result<()> {
        let first = &self.members[0];
        match self.members.iter().find(|other| other.columns.len() != first.columns.len()) {
            None => Ok(()),
            Some(other) => bail!(
                "{} has {} columns, but {} has {}\n  \
                 --per cell needs files of one shape; --columns can choose what they share",
                other.name,
                other.columns.len(),
                first.name,
                first.columns.len()
            ),
        }
    }
}

impl Feed for SideBySide {
    fn read(&mut self, rows: usize, values: &mut Vec<f64>) -> Result<usize> {
        let (start, width) = (values.len(), self.width());
        let (mut count, mut offset, mut own) = (0, 0, Vec::new());
        for index in 0..self.members.len() {
            own.clear();
            let own_count = self.members[index].feed.read(rows, &mut own)?;
            if index == 0 {
                count = own_count;
                values.resize(start + count * width, 0.0);
            } else if own_count != count {
                let (short, long) = if own_count < count { (index, 0) } else { (0, index) };
                bail!(
                    "{} ends after {} rows, but {} goes on\n  \
                     The files must be equally long; --rows can choose what they share",
                    self.members[short].name,
                    self.given + own_count.min(count) as u64,
                    self.members[long].name
                );
            }
            if let Some(own_width) = own.len().checked_div(count) {
                let joined = values[start..].chunks_exact_mut(width);
                for (row, own) in joined.zip(own.chunks_exact(own_width)) {
                    row[offset..][..own_width].copy_from_slice(own);
                }
                offset += own_width;
            }
        }
        self.given += count as u64;
        Ok(count)
    }
}
