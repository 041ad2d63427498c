//! What the variables of Slurm and of the MPI launchers say of this process and its fellow ranks.

/// The variables that hold the number of ranks: those of Open MPI; of MPICH, Intel MPI and `srun
/// --mpi=pmi2`; and of MVAPICH.
const SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"];
/// The same for the ranks on this machine, and that of PALS.
const LOCAL_SIZES: [&str; 4] = [
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",
];
/// PMIx and PALS give only the number of this rank.
const RANKS: [&str; 2] = ["PMIX_RANK", "PALS_RANKID"];
pub(crate) const ALONE: &str = "CLUSTERING_ALONE";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ranks {
    Exactly(usize),
    AtLeast(usize),
}

fn number(name: &str) -> Option<usize> {
    std::env::var(name).ok()?.parse().ok()
}

/// The tasks of this Slurm step on this machine.
fn local_tasks() -> Option<usize> {
    std::env::var("SLURM_GTIDS").ok().map(|tasks| tasks.split(',').count())
}

/// The shell of `srun --pty` is one process, however many tasks it was given, and so is a batch job
/// that inherits its variables. Tasks that either starts have no terminal, and are given as several.
fn is_slurm_shell() -> bool {
    let is_task = || local_tasks() > Some(1) || number(RANKS[0]).is_some();
    number("SLURM_PTY_PORT").is_some()
        && number("SLURM_PROCID").is_none_or(|task| task == 0)
        && (std::fs::File::open("/dev/tty").is_ok() || !is_task())
}

/// How many copies of the program a launcher started, if one did.
pub(crate) fn ranks() -> Option<Ranks> {
    let is_shell = is_slurm_shell();
    let size =
        SIZES.into_iter().chain((!is_shell).then_some("SLURM_STEP_NUM_TASKS")).find_map(number);
    let rank = RANKS.into_iter().find_map(number).filter(|_| !is_shell);
    let least = rank.map(|rank| local_ranks().max(rank.saturating_add(1)));
    size.map(Ranks::Exactly).or(least.map(Ranks::AtLeast))
}

/// Whether the user has said that each rank has work of its own.
pub(crate) fn is_alone() -> bool {
    std::env::var_os(ALONE).is_some_and(|value| !value.is_empty() && value != "0")
}

/// The ranks that share this machine's cores and memory.
pub(crate) fn local_ranks() -> usize {
    let by_slurm = || local_tasks().filter(|_| !is_slurm_shell());
    LOCAL_SIZES.into_iter().find_map(number).or_else(by_slurm).unwrap_or(1).max(1)
}
