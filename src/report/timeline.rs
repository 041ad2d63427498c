//! The state over time, in a fixed number of slices.

use serde::Serialize;

use super::listed;
use crate::points::Roster;

/// About one per pixel.
const MOST_SLICES: usize = 900;
/// The share of a state that has a whole slice to itself.
const FULL: usize = 9;

#[derive(Serialize)]
pub(super) struct Timeline {
    /// Per listed state, per slice. Rounded up, so that even a single row shows.
    shares: Vec<Vec<u8>>,
    full: usize,
    inputs: Vec<Input>,
    /// The numbers of the first row and of the one after the last, in the input.
    span: [u64; 2],
}

#[derive(Serialize)]
struct Input {
    name: String,
    start: usize,
}

impl Timeline {
    pub(super) fn new(states: &[u32], listed_states: usize, roster: &Roster) -> Self {
        let states = Vec::from_iter(roster.by_line(|row| row.map_or(0, |row| states[row])));
        let (rows, slices) = (states.len(), states.len().min(MOST_SLICES));
        let mut shares = vec![Vec::with_capacity(slices); listed_states];
        for slice in 0..slices {
            let stretch = &states[slice * rows / slices..(slice + 1) * rows / slices];
            let mut counts = vec![0; listed_states + 1];
            stretch.iter().for_each(|&state| counts[listed(state) as usize] += 1);
            for (shares, count) in shares.iter_mut().zip(&counts[1..]) {
                shares.push((FULL * count).div_ceil(stretch.len()) as u8);
            }
        }
        let inputs = roster.inputs().iter().scan(0, |end, source| {
            *end += source.rows;
            Some(Input { name: source.name.clone(), start: *end - source.rows })
        });
        let span = [roster.range().number(0), roster.range().number(rows as u64 - 1) + 1];
        Self { shares, full: FULL, inputs: inputs.collect(), span }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_row_shows_in_its_slice() {
        let mut states = vec![1; 1000 * MOST_SLICES];
        states[5500] = 2;
        let input = crate::points::Source { name: String::new(), rows: states.len() };
        let roster = Roster::new(vec![input], Default::default(), Vec::new());
        let Timeline { shares, .. } = Timeline::new(&states, 2, &roster);
        assert_eq!(shares[0], [FULL as u8; MOST_SLICES]);
        assert_eq!(shares[1], Vec::from_iter((0..MOST_SLICES).map(|slice| u8::from(slice == 5))));
    }
}
