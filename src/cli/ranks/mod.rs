//! Detects that a launcher started several copies of the program. With the `mpi` feature they share
//! the work; without it they refuse to race on one output.

#[cfg(feature = "mpi")]
mod mpi;

use std::io::IsTerminal;
use std::sync::OnceLock;

use anyhow::{Result, bail};

use crate::device::Communicator;

/// The variables that hold the number of ranks: those of Open MPI; of MPICH, Intel MPI and `srun
/// --mpi=pmi2`; of MVAPICH; and of any `srun`.
const SIZE_VARIABLES: [&str; 4] =
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];
const ALONE: &str = "CLUSTERING_ALONE";

static COMMUNICATOR: OnceLock<Box<dyn Communicator>> = OnceLock::new();

/// What a subcommand does when it is one of several ranks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RankRole {
    Shares,
    Refuses,
    /// The subcommand has its own piece of the work, or writes no file.
    Ignores,
}

pub(crate) fn communicator() -> Option<&'static dyn Communicator> {
    COMMUNICATOR.get().map(|communicator| &**communicator)
}

/// Returns true if standard output goes to the user's screen. A launcher may give its ranks a
/// terminal, though its own output goes to a file.
pub(crate) fn prints_to_screen() -> bool {
    std::io::stdout().is_terminal()
        && SIZE_VARIABLES.iter().all(|name| std::env::var_os(name).is_none())
}

/// Only the first rank writes results.
pub(crate) fn is_writer() -> bool {
    communicator().is_none_or(|communicator| communicator.rank().index == 0)
}

fn launched_ranks() -> Option<usize> {
    let number = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
    // The shell of `srun --pty` is one process, however many tasks it was given. Tasks that are
    // started from it inherit its variable, but not its terminal.
    let is_the_shell = |task| task == 0 && std::fs::File::open("/dev/tty").is_ok();
    let is_interactive = |name: &str| {
        name.starts_with("SLURM")
            && number("SLURM_PTY_PORT").is_some()
            && number("SLURM_PROCID").is_none_or(is_the_shell)
    };
    let is_alone = std::env::var_os(ALONE).is_some_and(|value| !value.is_empty() && value != "0");
    SIZE_VARIABLES.into_iter().filter(|name| !is_alone && !is_interactive(name)).find_map(number)
}

/// Runs a subcommand. Several ranks share its work if its `role` and the build allow that.
pub(crate) fn run(role: RankRole, command: impl FnOnce() -> Result<()>) -> Result<()> {
    let Some(ranks) = launched_ranks().filter(|&ranks| ranks > 1 && role != RankRole::Ignores)
    else {
        return command();
    };
    let alone = format!("If each rank has files of its own, set {ALONE}=1");
    if role == RankRole::Refuses {
        bail!(
            "started as {ranks} ranks, but only pops, knn, auto, hdbscan, cluster, dbscan and assign can share their work\n  Start one process. {alone}"
        );
    }
    #[cfg(feature = "mpi")]
    return mpi::run(ranks, &COMMUNICATOR, command);
    #[cfg(not(feature = "mpi"))]
    bail!(
        "started as {ranks} ranks, but this build has no MPI, so all would write the same output\n  \
         Install with --features mpi, use pops --shard, or start one process.\n  {alone}"
    )
}
