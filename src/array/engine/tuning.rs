//! The `--tune` keys of the array commands.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

use crate::device::{self, Info};

/// Kernels index with 32 bits.
pub(super) const MOST_VALUES: usize = 1 << 30;

/// `None` leaves the choice to the task, which knows the device.
pub(in crate::array) struct Tuning {
    pub(super) chunk: Option<usize>,
    group_size: Option<usize>,
    pub(in crate::array) groups: Option<usize>,
    pub(in crate::array) vector_width: Option<usize>,
    pub(in crate::array) contiguous: Option<bool>,
}

impl Tuning {
    pub(super) fn new(keys: &device::Tuning) -> Result<Self> {
        keys.allow_only(&["chunk", "group-size", "groups", "vector-width", "fetch"])?;
        let within = |key: &str, range: RangeInclusive<usize>| -> Result<Option<usize>> {
            let value = keys.get(key)?;
            let fits = value.is_none_or(|value| range.contains(&value));
            ensure!(fits, "--tune {key} must be from {} to {}", range.start(), range.end());
            Ok(value)
        };
        let fetch = keys.one_of("fetch", &["strided", "contiguous"].map(String::from))?;
        Ok(Self {
            chunk: within("chunk", 1..=MOST_VALUES)?,
            group_size: within("group-size", 1..=1024)?,
            groups: within("groups", 1..=1 << 16)?,
            vector_width: keys.one_of("vector-width", &[1, 2, 4, 8, 16])?,
            contiguous: fetch.map(|pattern| pattern == "contiguous"),
        })
    }

    pub(in crate::array) fn group_size(&self, device: &Info) -> usize {
        let usual = if device.kind == device::Kind::Cpu { 16 } else { 256 };
        self.group_size.unwrap_or(usual).min(device.largest_group).max(1)
    }
}
