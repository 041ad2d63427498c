//! A communicator of MPI ranks. Only the main thread calls MPI.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator as _, CommunicatorCollectives};

use crate::cli::messages::show_error;
use crate::device::{Communicator, Shard, VISIBILITY_VARIABLES};
use crate::table::remove_temporaries;

/// Sums are sent in pieces, because MPI counts in `int` and each piece needs a copy.
const WORDS_AT_ONCE: usize = 1 << 22;

struct World {
    rank: Shard,
    local_rank: Shard,
}

impl Communicator for World {
    fn rank(&self) -> Shard {
        self.rank
    }

    fn local_rank(&self) -> Shard {
        self.local_rank
    }

    fn sum(&self, words: &mut [u32]) {
        for totals in words.chunks_mut(WORDS_AT_ONCE) {
            let own = totals.to_vec();
            SimpleCommunicator::world().all_reduce_into(&own[..], totals, SystemOperation::sum());
        }
    }
}

fn rank_in(communicator: &SimpleCommunicator) -> Shard {
    Shard { index: communicator.rank() as usize, count: communicator.size() as usize }
}

/// Ranks on one machine see the same GPUs, unless the launcher gave each its own.
fn rank_among_gpu_sharers(world: &SimpleCommunicator) -> Shard {
    // From Slurm 23.11 on, only the second variable says so.
    let has_own = std::env::var_os("SLURM_GPUS_PER_TASK").is_some()
        || std::env::var("SLURM_TRES_PER_TASK").is_ok_and(|resources| resources.contains("gpu"));
    let own_gpus = has_own.then(|| world.rank());
    let view = (VISIBILITY_VARIABLES.map(std::env::var_os), own_gpus);
    let colour = BuildHasherDefault::<DefaultHasher>::default().hash_one(view) >> 33;
    let sharers = world.split_shared(0).split_by_color(Color::with_value(colour as i32));
    sharers.as_ref().map_or(Shard::WHOLE, rank_in)
}

pub(super) fn run(
    launched: Option<&str>,
    communicator: &OnceLock<Box<dyn Communicator>>,
    command: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled)
        .context("MPI has been started already")?;
    let world = universe.world();
    let rank = rank_in(&world);
    if let Some(ranks) = launched.filter(|_| rank.count == 1) {
        bail!(
            "started as {ranks}, but MPI sees only this one\n  Use the mpirun of the MPI library that this \
             was built with, or srun --mpi=pmix"
        );
    }
    let _ = communicator.set(Box::new(World { rank, local_rank: rank_among_gpu_sharers(&world) }));
    // A rank that just left would keep the others waiting for ever.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(command));
    match outcome {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) if crate::cli::messages::is_closed_pipe(&error) => return Ok(()),
        Ok(Err(error)) => show_error(error.context(format!("rank {}", rank.index))),
        Err(_) => log::error!("rank {} panicked", rank.index),
    }
    remove_temporaries();
    world.abort(1)
}
