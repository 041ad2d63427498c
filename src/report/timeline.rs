//! The state over time, in a fixed number of slices.

use serde::Serialize;

use super::listed;
use crate::points::RowMap;

/// The timeline has about one slice per pixel.
const MOST_SLICES: usize = 900;
/// The share of a state that has a whole slice to itself.
const FULL: usize = 9;

#[derive(Serialize)]
pub(super) struct Timeline {
    /// The share of each listed state in each slice, and last that of the noise. It is rounded up, so
    /// that even a single row shows.
    shares: Vec<Vec<u8>>,
    full: usize,
    /// The numbers of the first row and of the one after the last, in the input.
    span: [u64; 2],
}

/// Returns true if neighbouring rows share their state clearly more often than any two rows do.
pub(super) fn shows_order(states: &[u32]) -> bool {
    let mut sizes = vec![0.0; listed(u32::MAX) as usize + 1];
    states.iter().for_each(|&state| sizes[listed(state) as usize] += 1.0);
    let rows = states.len() as f64;
    let by_chance: f64 = sizes.iter().map(|size| size * (size - 1.0) / (rows * (rows - 1.0))).sum();
    let staying = states.array_windows().filter(|[a, b]| listed(*a) == listed(*b)).count() as f64
        / (rows - 1.0);
    (staying - by_chance) / (1.0 - by_chance) > (3.0 / rows.sqrt()).clamp(0.01, 0.5)
}

impl Timeline {
    pub(super) fn new(states: &[u32], listed_states: usize, row_map: &RowMap) -> Self {
        let states = Vec::from_iter(row_map.by_line(|row| row.map_or(u32::MAX, |row| states[row])));
        let rows = states.len();
        let slices = states.len().min(MOST_SLICES);
        let mut shares = vec![Vec::with_capacity(slices); listed_states + 1];
        for slice in 0..slices {
            let stretch = &states[slice * rows / slices..(slice + 1) * rows / slices];
            let mut counts = vec![0; listed(u32::MAX) as usize + 1];
            stretch.iter().for_each(|&state| counts[listed(state) as usize] += 1);
            for (shares, count) in
                shares.iter_mut().zip(counts[1..=listed_states].iter().chain(&counts[..1]))
            {
                shares.push((FULL * count).div_ceil(stretch.len()) as u8);
            }
        }
        let span = [row_map.number_on(0), row_map.number_on(rows - 1) + 1];
        Self { shares, full: FULL, span }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_row_shows_in_its_slice() {
        let mut states = vec![1; 1000 * MOST_SLICES];
        states[5500] = 2;
        let row_map = RowMap::whole("", states.len());
        let Timeline { shares, .. } = Timeline::new(&states, 2, &row_map);
        assert_eq!(shares[0], [FULL as u8; MOST_SLICES]);
        assert_eq!(shares[1], Vec::from_iter((0..MOST_SLICES).map(|slice| u8::from(slice == 5))));
    }
}
