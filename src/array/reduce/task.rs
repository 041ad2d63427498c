//! Summarises the series of one piece.

use std::cell::LazyCell;

use super::Answers;
use super::opencl::{self, ReducePlan};
use super::shape::SeriesShape;
use super::summary::{Needs, Summary};
use crate::array::expression::{cell_arguments, kernel_prelude};
use crate::array::piece::ChunkPiece;
use crate::array::task::{ArrayTask, Launcher};
use crate::device::{DeviceResult, Info, Tuning};

pub(super) enum PieceResult {
    /// Series that go on in other pieces, and the index in them at which this piece starts.
    Open(Vec<Summary>, u64),
    /// Rows of the result.
    Closed { values: Vec<f64>, missing: u64 },
}

pub(super) struct Summarise<'a> {
    pub(super) answers: &'a Answers<'a>,
    pub(super) needs: Needs,
    pub(super) tuning: Tuning,
}

impl Summarise<'_> {
    fn shape(&self, rows: usize) -> SeriesShape {
        SeriesShape::new(self.answers.reduction.per, rows, self.answers.columns)
    }

    fn plan(&self, device: &Info) -> ReducePlan {
        ReducePlan::new(self.needs, &self.tuning, device)
    }

    fn outcome(&self, piece: &ChunkPiece, summaries: impl Iterator<Item = Summary>) -> PieceResult {
        let reduction = self.answers.reduction;
        if reduction.per.spans_rows() {
            let offset = piece.first_index() * self.shape(1).length as u64;
            return PieceResult::Open(summaries.collect(), offset);
        }
        let SeriesShape { outer, inner, .. } = self.shape(piece.len());
        let width = reduction.operations.len() * inner;
        let mut values = vec![0.0; outer * width];
        let mut missing = 0;
        for (series, summary) in summaries.enumerate() {
            let cells = values[series / inner * width + series % inner..].iter_mut().step_by(inner);
            for (cell, &operation) in cells.zip(&reduction.operations) {
                *cell = self.answers.value(operation, &summary);
            }
            missing += summary.missing;
        }
        PieceResult::Closed { values, missing }
    }
}

impl ArrayTask for Summarise<'_> {
    type Output = PieceResult;
    const KERNELS: &'static [&'static str] = opencl::KERNELS;

    fn native(&self, piece: &ChunkPiece) -> PieceResult {
        let shape = self.shape(piece.len());
        let values = self.answers.columns.values(piece);
        let series = 0..shape.series();
        self.outcome(piece, series.map(|series| shape.summarise(&values, series, self.needs)))
    }

    fn program(&self, device: &Info) -> (String, String) {
        let prelude = kernel_prelude(self.answers.columns.formulas.as_ref());
        (prelude + opencl::SOURCE, self.plan(device).options())
    }

    fn buffers(&self, device: &Info, piece: &ChunkPiece) -> Vec<usize> {
        self.plan(device).buffers(self.shape(piece.len()))
    }

    fn launch(&self, launcher: &mut Launcher, piece: &ChunkPiece) -> DeviceResult<()> {
        let cells = cell_arguments(self.answers.columns.formulas.as_ref(), piece);
        self.plan(launcher.device).launch(launcher, self.shape(piece.len()), cells)
    }

    fn decode(&self, piece: &ChunkPiece, result: Vec<f64>) -> PieceResult {
        let shape = self.shape(piece.len());
        let values = LazyCell::new(|| {
            log::debug!("redoing flagged series of this chunk on the host");
            self.answers.columns.values(piece)
        });
        let partials = result.chunks_exact(opencl::partial_words(self.needs));
        let summaries = partials.enumerate().map(|(series, words)| {
            opencl::decode(words, shape.length, self.needs)
                .unwrap_or_else(|| shape.summarise(&values, series, self.needs))
        });
        self.outcome(piece, summaries)
    }
}
