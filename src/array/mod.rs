//! Expressions, reductions and windows over streams of rows.
