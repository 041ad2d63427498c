//! Reads the arrays that `numpy.savez` makes of a list, one trajectory after another.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::archive::{Archive, Member};
use super::{ArrayHeader, ArrayTable, Element};
use crate::control::Control;
use crate::table::Block;
use crate::table::options::Span;

pub(in crate::table) struct ArraySequence {
    archive: Archive,
    /// Those that have rows, each with its name for messages.
    members: Vec<(Arc<str>, Member)>,
    set: usize,
    pub(in crate::table) table: ArrayTable,
    span: Span,
    pub(in crate::table) is_single: bool,
}

impl ArraySequence {
    pub(in crate::table) fn open(
        archive: Archive,
        mut members: Vec<Member>,
        name: &str,
        control: &Control,
        span: Span,
    ) -> Result<Self> {
        let (mut used, mut first, mut is_single) = (Vec::new(), None, true);
        for (turn, member) in members.iter().enumerate() {
            let own = &member.name;
            let header =
                ArrayHeader::read(&mut archive.input(member)?.bytes).context(own.clone())?;
            if header.rows > 0 {
                let (columns, first) = (header.columns, first.get_or_insert((own, header.columns)));
                ensure!(
                    columns == first.1,
                    "{own} has {columns} columns, but {} has {}\n  As trajectories, they need the same; save them apart",
                    first.0,
                    first.1
                );
                is_single &=
                    header.description.parse::<Element>().context(own.clone())?.is_float_of(4);
                used.push(turn);
            }
        }
        let mut turns = 0..;
        members.retain(|_| {
            turns.next().is_some_and(|turn| used.is_empty() || used.binary_search(&turn).is_ok())
        });
        let named = |member: Member| (format!("{name} ({})", member.name).into(), member);
        let members: Vec<(Arc<str>, Member)> = members.into_iter().map(named).collect();
        let table =
            ArrayTable::open(archive.input(&members[0].1)?, members[0].0.clone(), control, span)?;
        Ok(Self { archive, members, set: 0, table, span, is_single })
    }

    pub(in crate::table) fn names(&self) -> Vec<String> {
        self.members.iter().map(|(name, _)| name.to_string()).collect()
    }

    pub(in crate::table) fn next_block(&mut self) -> Result<Option<Block>> {
        loop {
            if let Some(block) = self.table.next_block()? {
                self.span.most_rows -= block.rows();
                return Ok(Some(Block { set: self.set, ..block }));
            }
            let next = self.members.get(self.set + 1).filter(|_| self.span.most_rows > 0);
            let Some((name, member)) = next else { return Ok(None) };
            let ArrayTable { array, copied, .. } = &self.table;
            let open = |input| ArrayTable::open(input, name.clone(), &array.control, self.span);
            let mut table = self.archive.input(member).and_then(open).context(name.clone())?;
            table.select(array.picked.clone(), copied.clone());
            (self.table, self.set) = (table, self.set + 1);
        }
    }
}
