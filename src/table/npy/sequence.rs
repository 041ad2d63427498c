//! Reads the arrays that `numpy.savez` makes of a list, one trajectory after another.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::archive::{Archive, Member};
use super::{ArrayHeader, ArrayTable, Element};
use crate::control::{Control, note};
use crate::table::Block;
use crate::table::options::Span;

pub(crate) struct ArraySequence {
    archive: Archive,
    /// Each with its name for messages.
    members: Vec<(Arc<str>, Member)>,
    set: usize,
    pub(in crate::table) table: ArrayTable,
    span: Span,
    pub(in crate::table) is_single: bool,
}

impl ArraySequence {
    pub(in crate::table) fn open(
        archive: Archive,
        members: Vec<Member>,
        name: &str,
        control: &Control,
        span: Span,
    ) -> Result<Self> {
        let read = |member: &Member| {
            let header = ArrayHeader::read(&mut archive.input(member)?.bytes)?;
            ensure!(header.rows > 0, "it is empty\n  Save the archive without it");
            Ok((header.description.parse::<Element>()?, header))
        };
        let headers = members.iter().map(|member| read(member).context(member.name.clone()));
        let (elements, headers): (Vec<_>, Vec<_>) = headers.collect::<Result<_>>()?;
        let ArrayHeader { rows, columns, .. } = headers[0];
        if let Some(other) = headers.iter().position(|header| header.columns != columns) {
            let (own, first) = (headers[other].columns, &members[0].name);
            bail!(
                "arr_{other} has {own} columns, but {first} has {columns}\n  As trajectories, they need the same"
            );
        }
        let is_like_columns =
            headers.iter().all(|own| own.row_shape.is_empty() && own.rows == rows);
        if is_like_columns && elements.iter().all(|own| own.is_float_of(4) || own.is_float_of(8)) {
            let count = members.len();
            control.note(note!(Reading: "{name}: its {count} arrays are read as trajectories, not as columns"));
        }
        let is_single = elements.iter().all(|element| element.is_float_of(4));
        let named = |member: Member| (format!("{name} ({})", member.name).into(), member);
        let members: Vec<(Arc<str>, Member)> = members.into_iter().map(named).collect();
        let table =
            ArrayTable::open(archive.input(&members[0].1)?, members[0].0.clone(), control, span)?;
        Ok(Self { archive, members, set: 0, table, span, is_single })
    }

    pub(crate) fn names(&self) -> Vec<String> {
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
            let ArrayTable { array, projection, .. } = &self.table;
            let open = |input| ArrayTable::open(input, name.clone(), &array.control, self.span);
            let mut table = self.archive.input(member).and_then(open).context(name.clone())?;
            table.select(projection.clone());
            (self.table, self.set) = (table, self.set + 1);
        }
    }
}
