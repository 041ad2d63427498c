//! Dividing the query rows among processes.

use std::fmt;
use std::str::FromStr;

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::Radius;
use super::space::Space;

/// One of several sets of blocks, of about equal cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shard {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 0, count: 1 };

    /// Each shard gets one of every `count` neighbouring blocks. Which one varies, or it would get
    /// the same corner of every cell of the tree.
    pub(super) fn holds(&self, block: usize) -> bool {
        let turn = ((block / self.count) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        (block as u64 + turn) % self.count as u64 == self.index as u64
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(k, n)| Some((k.parse().ok()?, n.parse().ok()?)));
        match numbers {
            Some((index, count)) if index < count => Ok(Self { index, count }),
            _ => Err("write K/N with K from 0 to N - 1, such as 0/64"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

/// Processes that run the same queries on the same rows, in the same order, each on its own shard.
pub(crate) trait Team: Send + Sync {
    fn rank(&self) -> Shard;

    /// Among the processes on this machine that see the same GPUs, and share them out.
    fn local_rank(&self) -> Shard;

    /// Leaves every process with the sum of all their `words`.
    fn sum(&self, words: &mut [u32]);
}

/// Ranks that read a growing file, or different copies of one, would add up to nonsense.
pub(super) fn ensure_same_rows(team: &dyn Team, space: &Space) -> anyhow::Result<()> {
    let own: Vec<u32> = digest(space, &[]).bytes().map(u32::from).collect();
    let mut first = if team.rank().index == 0 { own.clone() } else { vec![0; own.len()] };
    team.sum(&mut first);
    anyhow::ensure!(
        own == first,
        "this rank has read other rows than rank 0\n  All must read the same file, which must not grow meanwhile"
    );
    Ok(())
}

/// Equal for shards that fit together. It covers the sorted order, which says what a shard holds.
pub(super) fn digest(space: &Space, radii: &[Radius]) -> String {
    let mut hash = Sha256::new();
    let radii: Vec<f64> = radii.iter().map(|radius| radius.get()).collect();
    for numbers in [&radii, &space.frame.exact_periods] {
        hash.update((numbers.len() as u64).to_le_bytes());
        numbers.iter().for_each(|number| hash.update(number.to_le_bytes()));
    }
    for tiles in
        [&space.rows, space.queries()].into_iter().take(if space.is_self_query() { 1 } else { 2 })
    {
        let hash_rows = |rows: &[u32]| -> [u8; 32] {
            let mut bytes = Vec::new();
            for &row in rows {
                bytes.extend(row.to_le_bytes());
                let values = (0..tiles.points.columns())
                    .map(|column| tiles.points.value(row as usize, column));
                bytes.extend(values.flat_map(f64::to_le_bytes));
            }
            Sha256::digest(bytes).into()
        };
        let parts: Vec<_> = tiles.order.par_chunks(1024).map(hash_rows).collect();
        hash.update((tiles.order.len() as u64).to_le_bytes());
        hash.update(parts.as_flattened());
    }
    hash.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}
