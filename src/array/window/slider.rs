//! Moves a window down one column, at three merges a row whatever its size.
//!
//! The window is a queue made of two stacks. New values go on one, under a running aggregate. When
//! the other runs empty they move over, each with the aggregate of itself and all that came later.

use super::WindowReach;
use super::aggregate::Aggregate;

#[derive(Default)]
pub(super) struct Slider<A> {
    reach: WindowReach,
    /// The oldest value is on top.
    leaving: Vec<A>,
    arrived: Vec<f64>,
    all_arrived: A,
    rows_seen: usize,
    rows_done: usize,
}

impl<A: Aggregate> Slider<A> {
    pub(super) fn new(reach: WindowReach) -> Self {
        Self { reach, ..Self::default() }
    }

    /// Takes the next row, and gives the window that it completes, if any.
    #[inline(always)]
    pub(super) fn push(&mut self, value: f64) -> Option<A> {
        if self.reach.before.is_some() {
            self.arrived.push(value);
        }
        self.all_arrived = self.all_arrived.then(A::of(value));
        self.rows_seen += 1;
        (self.rows_seen > self.reach.after).then(|| self.next_window())
    }

    /// After the last row, gives the windows that the end cuts short, one by one.
    pub(super) fn drain(&mut self) -> Option<A> {
        (self.rows_done < self.rows_seen).then(|| self.next_window())
    }

    #[inline(always)]
    fn next_window(&mut self) -> A {
        if self.reach.before.is_some_and(|before| self.rows_done > before) {
            if self.leaving.is_empty() {
                self.move_over();
            }
            self.leaving.pop();
        }
        self.rows_done += 1;
        self.leaving.last().map_or(self.all_arrived, |older| older.then(self.all_arrived))
    }

    fn move_over(&mut self) {
        let mut later = A::default();
        self.leaving.extend(self.arrived.drain(..).rev().map(|value| {
            later = A::of(value).then(later);
            later
        }));
        self.all_arrived = A::default();
    }
}
