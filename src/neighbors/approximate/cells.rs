//! Cells of rows that lie around one centre, as k-means finds them. A row looks for its neighbours in
//! its own cell, and then in those with the nearest centres.

use std::ops::Range;

use rayon::prelude::*;

use super::lists::{Link, Lists, VECTOR};
use super::meetings::{Finder, Meeting, Meetings, among_all};
use super::native;
use super::quantized::Quantized;
use crate::control::Result;
use crate::points::NONE;
use crate::tiles::{LEAF, Referrers, joined};

/// The rounds of Lloyd's method, both for the centres of a split and for all cells in the end.
const ROUNDS: usize = 2;
/// The rows that place each centre of a split.
const SEEN: usize = 48;
/// The cells near its own, among which a row chooses.
const NEAR: usize = 128;
/// The guests of one meeting, so that a cell which all visit is shared among the threads.
const GUESTS: usize = 1 << 11;

/// Rows in rising order, which is a random one.
type Cell = Vec<u32>;

/// The cells of rows that are numbered cell by cell.
pub(super) struct Cells {
    /// The first row of each cell, and the number of all.
    starts: Vec<u32>,
    centres: Quantized,
    /// For each row, the cells that it may visit, from the nearest centre on. Some may be [`NONE`].
    choices: Vec<[u32; Self::VISITS]>,
}

impl Cells {
    pub(super) const VISITS: usize = VECTOR - 1;

    /// Parts the rows into cells of about `size`. Also gives the row that gets each new number.
    pub(super) fn new(finder: &mut Finder, size: usize) -> Result<(Self, Vec<u32>)> {
        let rows = finder.rows.len();
        let mut cells = split(finder, vec![Vec::from_iter(0..rows as u32)], size, 3 * size / 2)?;
        // Where the first splits went, rows may be far from the nearest centre.
        for _ in 0..ROUNDS {
            let centres = finder.rows.means(&cells);
            let nearest = nearest_centres(finder, (&cells, &centres), NEAR / 2, 1)?;
            let moved =
                Referrers::new(rows, cells.len(), |row| [nearest.links[row].row()].into_iter());
            let sorted = |cell: usize| {
                let mut own = moved.of(cell).to_vec();
                own.sort_unstable();
                Some(own).filter(|own| !own.is_empty())
            };
            cells = split(
                finder,
                (0..cells.len()).into_par_iter().filter_map(sorted).collect(),
                size,
                3 * size,
            )?;
        }
        let centres = finder.rows.means(&cells);
        let nearest = nearest_centres(finder, (&cells, &centres), NEAR, VECTOR)?;
        let starts = running_sums(cells.iter().map(Vec::len));
        let order = joined(cells);
        let mut cells = Self { starts, centres, choices: Vec::new() };
        let choose = |(place, &row): (usize, &u32)| cells.choose(place, nearest.of(row as usize));
        cells.choices = order.par_iter().enumerate().map(choose).collect();
        Ok((cells, order))
    }

    fn choose(&self, row: usize, nearest_centres: &[Link]) -> [u32; Self::VISITS] {
        let home = self.starts.partition_point(|&start| start as usize <= row) as u32 - 1;
        let mut others = nearest_centres.iter().map(|link| link.row()).filter(|&own| own != home);
        std::array::from_fn(|_| others.next().unwrap_or(NONE))
    }

    /// Lets some rows choose anew, among all cells.
    pub(super) fn choose_among_all(&mut self, rows: &[u32], finder: &mut Finder) -> Result<()> {
        let mut nearest = Lists::new(finder.rows.len(), VECTOR);
        meet_all(finder, rows, &self.centres, &mut nearest)?;
        for row in rows.iter().map(|&row| row as usize) {
            self.choices[row] = self.choose(row, nearest.of(row));
        }
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn rows(&self, cell: usize) -> Range<u32> {
        self.starts[cell]..self.starts[cell + 1]
    }

    /// Lets the rows of each cell meet.
    pub(super) fn stay(&self, finder: &mut Finder, lists: &mut Lists) -> Result<()> {
        let fill = &|cell: usize, meeting: &mut Meeting| {
            meeting.members.extend(self.rows(cell));
            meeting.asking = meeting.members.len();
        };
        let rows = finder.rows;
        finder.hold(
            &Meetings { askers: rows, members: rows, is_mutual: true, count: self.len(), fill },
            lists,
        )
    }

    /// Lets each row meet the rows of its choices with some `ranks`.
    pub(super) fn visit(
        &self,
        ranks: impl Fn(usize) -> Range<usize> + Sync,
        finder: &mut Finder,
        lists: &mut Lists,
    ) -> Result<()> {
        let rows = finder.rows;
        let guests = Referrers::new(rows.len(), self.len(), |row| {
            self.choices[row][ranks(row)].iter().copied().filter(|&cell| cell != NONE)
        });
        let guests = Vec::from_iter((0..self.len()).map(|cell| guests.of(cell)));
        let members = |cell: usize, members: &mut Vec<u32>| members.extend(self.rows(cell));
        invite(finder, &guests, (rows, members), lists)
    }
}

/// Lets some rows meet all those of a table.
pub(super) fn meet_all(
    finder: &mut Finder,
    rows: &[u32],
    table: &Quantized,
    lists: &mut Lists,
) -> Result<()> {
    const SOME: usize = 512;
    let members = |part: usize, members: &mut Vec<u32>| {
        members.extend((0..table.len() as u32).skip(part * SOME).take(SOME));
    };
    invite(finder, &vec![rows; table.len().div_ceil(SOME)], (table, members), lists)
}

/// Lets each group of `guests` meet the rows of a table that `members` gives for it.
fn invite(
    finder: &mut Finder,
    guests: &[impl AsRef<[u32]>],
    (table, members): (&Quantized, impl Fn(usize, &mut Vec<u32>) + Sync),
    lists: &mut Lists,
) -> Result<()> {
    let groups = guests.iter().enumerate();
    let parties =
        groups.flat_map(|(at, own)| own.as_ref().chunks(GUESTS).map(move |some| (at, some)));
    let parties = Vec::from_iter(parties);
    let fill = &|at: usize, meeting: &mut Meeting| {
        members(parties[at].0, &mut meeting.members);
        meeting.guests.extend(parties[at].1);
    };
    finder.hold(
        &Meetings {
            askers: finder.rows,
            members: table,
            is_mutual: std::ptr::eq(table, finder.rows),
            count: parties.len(),
            fill,
        },
        lists,
    )
}

/// Splits the cells into ones of about `size`, until none has more than the `most` rows.
fn split(finder: &mut Finder, cells: Vec<Cell>, size: usize, most: usize) -> Result<Vec<Cell>> {
    let (large, mut small): (Vec<_>, Vec<_>) = cells.into_iter().partition(|own| own.len() > most);
    if large.is_empty() {
        return Ok(small);
    }
    let count = |own: &Cell| ((own.len() + size / 2) / size).min(LEAF);
    let first_rows = |own: &Cell| Vec::from_iter(own[..count(own)].iter().map(|&row| vec![row]));
    // The parts of each large cell.
    let mut parts = Vec::from_iter(large.iter().map(first_rows));
    for round in 0..=ROUNDS {
        let seen =
            |own: &Cell| if round < ROUNDS { own.len().min(SEEN * count(own)) } else { own.len() };
        let seen = Vec::from_iter(large.iter().map(|own| &own[..seen(own)]));
        let centres = finder.rows.means(&Vec::from_iter(parts.iter().flatten()));
        let starts = running_sums(parts.iter().map(Vec::len));
        let members =
            |at: usize, members: &mut Vec<u32>| members.extend(starts[at]..starts[at + 1]);
        let mut nearest = Lists::new(finder.rows.len(), 1);
        invite(finder, &seen, (&centres, members), &mut nearest)?;
        parts.par_iter_mut().zip(seen).zip(&starts).for_each(|((parts, seen), start)| {
            parts.iter_mut().for_each(Vec::clear);
            seen.iter().for_each(|&row| {
                parts[(nearest.links[row as usize].row() - start) as usize].push(row)
            });
            parts.retain(|part| !part.is_empty());
        });
    }
    // Rows that no centre parts are halved, so that the depth stays bounded.
    for (parts, own) in parts.iter_mut().zip(large) {
        let stuck = parts.iter_mut().find(|part| 10 * part.len() > 9 * own.len());
        let half = stuck.map(|part| part.split_off(part.len() / 2));
        parts.extend(half);
    }
    // A last few cells that are somewhat too large would not repay another step.
    let rest = Vec::from_iter(parts.into_iter().flatten());
    let are_few =
        16 * rest.iter().map(Vec::len).filter(|&own| own > most).sum::<usize>() < finder.rows.len();
    small.extend(split(finder, rest, size, if are_few { 3 * size } else { most })?);
    Ok(small)
}

/// For each row, the `width` nearest centres among the `near` that are nearest to its cell's.
fn nearest_centres(
    finder: &mut Finder,
    (cells, centres): (&[Cell], &Quantized),
    near: usize,
    width: usize,
) -> Result<Lists> {
    let around = among_all(centres, centres, near, |meetings, lists| {
        // Long lists of few rows would keep a GPU's work-items waiting for each other.
        native::hold(meetings, lists, finder.control);
        finder.control.check()
    })?;
    let members = |cell: usize, members: &mut Vec<u32>| {
        let others = around.of(cell).iter().map(|link| link.row()).filter(|&own| own != NONE);
        members.extend(others);
    };
    let mut nearest = Lists::new(finder.rows.len(), width);
    invite(finder, cells, (centres, members), &mut nearest)?;
    Ok(nearest)
}

/// The sums of none, of the first, of the first two, and so on.
fn running_sums(counts: impl Iterator<Item = usize>) -> Vec<u32> {
    let mut sums = vec![0];
    counts.for_each(|count| sums.push(sums[sums.len() - 1] + count as u32));
    sums
}
