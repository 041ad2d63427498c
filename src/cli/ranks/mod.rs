//! Detects that a launcher started several copies of the program. With the `mpi` feature they share
//! the work; without it they refuse to race on one output.

#[cfg(feature = "mpi")]
mod mpi;

use std::io::IsTerminal;
use std::sync::OnceLock;

use anyhow::{Result, bail};

use crate::control::launch::{self, ALONE, Ranks};
use crate::device::Communicator;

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
    std::io::stdout().is_terminal() && launch::ranks().is_none()
}

/// Only the first rank writes results.
pub(crate) fn is_writer() -> bool {
    communicator().is_none_or(|communicator| communicator.rank().index == 0)
}

/// Runs a subcommand. Several ranks share its work if its `role` and the build allow that.
pub(crate) fn run(role: RankRole, command: impl FnOnce() -> Result<()>) -> Result<()> {
    let ranks = match launch::ranks().filter(|_| role != RankRole::Ignores && !launch::is_alone()) {
        Some(Ranks::Exactly(count @ 2..)) => format!("{count} ranks"),
        Some(Ranks::AtLeast(count @ 2..)) => format!("at least {count} ranks"),
        // Only MPI can tell the first rank whether there are others. Without it, those refuse.
        #[cfg(feature = "mpi")]
        Some(Ranks::AtLeast(_)) if role == RankRole::Shares => {
            return mpi::run(None, &COMMUNICATOR, command);
        }
        _ => return command(),
    };
    let alone = format!("If each rank has files of its own, set {ALONE}=1");
    if role == RankRole::Refuses {
        bail!(
            "started as {ranks}, but only pops, knn, auto, hdbscan, cluster, dbscan and assign can share their work\n  Start one process. {alone}"
        );
    }
    #[cfg(feature = "mpi")]
    return mpi::run(Some(&ranks), &COMMUNICATOR, command);
    #[cfg(not(feature = "mpi"))]
    bail!(
        "started as {ranks}, but this build has no MPI, so all would write the same output\n  \
         Install with --features mpi, use pops --shard, or start one process.\n  {alone}"
    )
}
