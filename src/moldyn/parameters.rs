//! The two files that users write by hand: coring windows, and a transition matrix.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::fields::{FieldType, STATE, fields_of, whole_number};
use crate::control::{Control, note};
use crate::kinetics::{CoringWindows, Microstates, TransitionMatrix};
use crate::table::Lines;

const WINDOW: FieldType<NonZeroUsize> = FieldType {
    name: "a window",
    rule: "a whole number of frames, at least 1",
    convert: |value| NonZeroUsize::new(whole_number(value)? as usize),
};

const PROBABILITY: FieldType<f64> = FieldType {
    name: "a probability",
    rule: "a number from 0 to 1",
    // A normalised matrix may be a rounding error above 1.
    convert: |value| (0.0..=1.0 + 1e-6).contains(&value).then_some(value),
};

/// Reads lines `STATE WINDOW`, and `* WINDOW` for all other states. A later line overrides an
/// earlier one.
pub(crate) fn read_windows(path: &Path, control: &Control) -> Result<CoringWindows> {
    let mut lines = Lines::open(path)?;
    let mut by_state = BTreeMap::new();
    let mut others = None;
    while lines.advance(|_| {})? {
        if !matches!(lines.text().trim_ascii_start(), [b'0'..=b'9' | b'*', ..]) {
            control.note(note!(SuspectInput: lines.place(), ": skipped, as it starts with neither a state nor *"));
            continue;
        }
        let [state, window] = fields_of(&lines, ["STATE", "WINDOW"])?;
        let window = WINDOW.parse(&lines, window)?;
        if state == b"*" {
            others = Some(window);
        } else {
            by_state.insert(STATE.parse(&lines, state)?, window);
        }
    }
    ensure!(
        others.is_some() || !by_state.is_empty(),
        "{} holds no windows\n  Write lines of STATE WINDOW, and * WINDOW for the other states",
        path.display()
    );
    Ok(CoringWindows { by_state, others: others.unwrap_or(NonZeroUsize::MIN) })
}

/// Reads lines `FROM TO PROBABILITY`, without normalising them. A later line overrides an earlier
/// one.
pub(crate) fn read_transition_matrix(
    path: &Path,
    states: &Microstates,
) -> Result<TransitionMatrix> {
    let mut lines = Lines::open(path)?;
    let mut entries = BTreeMap::new();
    while lines.advance(|_| {})? {
        let [from, to, probability] = fields_of(&lines, ["FROM", "TO", "PROBABILITY"])?;
        let position = |field| {
            let state = STATE.parse(&lines, field)?;
            states.position(state).with_context(|| {
                format!(
                    "{}: state {state} does not occur in the trajectory\n  \
                     The matrix must use the trajectory's own state numbers",
                    lines.place()
                )
            })
        };
        let probability = PROBABILITY.parse(&lines, probability)?;
        if probability > 0.0 {
            entries.insert((position(from)?, position(to)?), probability);
        } else if let (Ok(from), Ok(to)) = (position(from), position(to)) {
            entries.remove(&(from, to));
        }
    }
    ensure!(!entries.is_empty(), "{} holds no transitions", path.display());
    let entries = entries.into_iter().map(|((from, to), probability)| (from, to, probability));
    Ok(TransitionMatrix::from_entries(states.names.len(), entries))
}
