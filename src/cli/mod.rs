//! The command line: flags in, a library call, output out. Only this module prints or exits.

mod alloc_limits;
mod args;
mod array;
mod assign;
mod auto;
mod cluster;
mod dbscan;
mod devices;
mod hdbscan;
mod knn;
mod lump;
mod manual;
pub(crate) mod messages;
mod method;
mod moldyn;
mod pops;
mod project;
mod ranks;
mod report;
mod results;
mod signals;
mod summary;
mod timescales;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::sync::OnceLock;

use clap::Parser;

pub use alloc_limits::restart_if_addresses_are_few;
use ranks::RankRole;

/// With the name of the program first.
static ARGUMENTS: OnceLock<Vec<OsString>> = OnceLock::new();

/// Exact neighbour counts and density clustering, on GPUs and CPUs
#[derive(Parser)]
#[command(name = "clustering", version, max_term_width = 100)]
#[command(after_help = "Rows are numbered from 0, and columns from 1.\n\n\
                        Examples:\n  clustering pops -i coords.txt -r 0.1\n  clustering auto coords.txt -o states.txt")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

macro_rules! subcommands {
    ($($name:ident($flags:ty)),* $(,)?) => {
        #[derive(clap::Subcommand)]
        enum Command {
            $($name($flags)),*
        }

        impl Command {
            fn run(self) -> anyhow::Result<()> {
                match self { $(Self::$name(command) => command.run()),* }
            }
        }
    };
}

subcommands! {
    Pops(pops::Pops),
    Knn(knn::Knn),
    Auto(auto::Auto),
    Hdbscan(hdbscan::Hdbscan),
    Cluster(cluster::Cluster),
    Dbscan(dbscan::Dbscan),
    Assign(assign::Assign),
    Report(report::Report),
    Project(project::Project),
    Lump(lump::Lump),
    Timescales(timescales::Timescales),
    Sum(array::sum::Sum),
    Reduce(array::reduce::Reduce),
    Window(array::window::Window),
    Transform(array::transform::TransformCommand),
    Density(moldyn::density::Density),
    Network(moldyn::network::Network),
    Noise(moldyn::noise::Noise),
    Coring(moldyn::coring::Coring),
    Mpp(moldyn::mpp::Mpp),
    Filter(moldyn::filter::Filter),
    Stats(moldyn::stats::Stats),
    Devices(devices::Devices),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    /// Those with no flag for their threads get the usual number here.
    fn start(self) -> anyhow::Result<()> {
        use Command::{Coring, Filter, Network, Noise, Stats};
        if matches!(self, Network(_) | Noise(_) | Coring(_) | Filter(_) | Stats(_)) {
            crate::device::start_threads(None)?;
        }
        self.run()
    }

    fn role(&self) -> RankRole {
        match self {
            Self::Pops(command) => command.role(),
            Self::Knn(_)
            | Self::Auto(_)
            | Self::Hdbscan(_)
            | Self::Cluster(_)
            | Self::Dbscan(_)
            | Self::Assign(_) => RankRole::Shares,
            Self::Devices(_) | Self::Completions(_) => RankRole::Ignores,
            _ => RankRole::Refuses,
        }
    }
}

/// Runs the `clustering` command on the arguments of this process, and ends the process.
pub fn run() -> ! {
    run_with(std::env::args_os().collect())
}

/// The same, on these arguments, with the name of the program first.
pub fn run_with(arguments: Vec<OsString>) -> ! {
    let succeeded = run_command(ARGUMENTS.get_or_init(|| arguments));
    let _ = std::io::stdout().flush();
    // No exit handlers: a driver's would only cost time, and it may still be starting.
    signal_hook::low_level::exit(i32::from(!succeeded))
}

fn run_command(arguments: &[OsString]) -> bool {
    messages::start();
    signals::watch();
    crate::table::hush_caught_panics();
    let command = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli.command,
        Err(usage) => {
            let _ = usage.print();
            return !usage.use_stderr();
        }
    };
    let outcome = ranks::run(command.role(), || command.start());
    let work = *messages::CONTROL.work();
    if work != Default::default() {
        log::debug!("work: {work}");
    }
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            messages::show_error(&error);
            false
        }
        _ => true,
    }
}

/// `| head` is no reason to lose the other outputs.
fn unless_pipe_is_closed<T>(written: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match written {
        Err(error) if is_closed_pipe(&error) => Ok(None),
        written => written.map(Some),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
