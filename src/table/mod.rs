//! Reads and writes matrices of numbers.
