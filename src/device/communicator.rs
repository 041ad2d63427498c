//! Dividing the query rows among processes.

use std::fmt;
use std::str::FromStr;

/// One of several sets of blocks, of about equal cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shard {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 0, count: 1 };

    /// Each shard gets one of every `count` neighbouring blocks. The choice is hashed, or a shard
    /// would get the same corner of every cell of the tree.
    pub(crate) fn holds(&self, block: usize) -> bool {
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
pub(crate) trait Communicator: Send + Sync {
    fn rank(&self) -> Shard;

    /// The rank among the processes on this machine that see, and so divide, the same GPUs.
    fn local_rank(&self) -> Shard;

    /// Leaves every process with the sum of all their `words`.
    fn sum(&self, words: &mut [u32]);
}

/// This process's share of the devices that all processes on the machine see.
pub(super) fn share_out<T>(devices: Vec<T>, rank: Shard) -> Vec<T> {
    let turns = rank.count.min(devices.len());
    devices
        .into_iter()
        .enumerate()
        .filter(|(place, _)| place % turns == rank.index % turns)
        .map(|(_, info)| info)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_on_one_machine_share_out_its_devices() {
        let shares = |devices: usize, count: usize| -> Vec<Vec<usize>> {
            (0..count)
                .map(|index| share_out((0..devices).collect(), Shard { index, count }))
                .collect()
        };
        assert_eq!(shares(4, 1), [[0, 1, 2, 3]]);
        assert_eq!(shares(3, 2), [&[0, 2][..], &[1]]);
        assert_eq!(shares(2, 3), [[0], [1], [0]]);
        assert_eq!(shares(0, 2), [[0; 0]; 2]);
    }
}
