//! The command line: flags in, a library call, output out. Only this module prints or exits.

mod args;
mod array;
mod assign;
mod cluster;
mod columns;
mod dbscan;
mod devices;
mod manual;
mod messages;
mod moldyn;
mod pops;
mod ranks;
mod report;
mod results;
mod signals;

use std::io::{ErrorKind, Write};

use clap::Parser;

use ranks::Role;

/// Exact neighbour counts and density clustering, on GPUs and CPUs
#[derive(Parser)]
#[command(name = "clustering", version, max_term_width = 100)]
#[command(after_help = "Rows are numbered from 0, and columns from 1.\n\n\
                        Example:\n  clustering pops -i coords.txt -r 0.1")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Pops(pops::Pops),
    Cluster(cluster::Cluster),
    Dbscan(dbscan::Dbscan),
    Assign(assign::Assign),
    Report(report::Report),
    #[command(flatten)]
    Array(array::Command),
    #[command(flatten)]
    Moldyn(moldyn::Command),
    Devices(devices::Devices),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    fn role(&self) -> Role {
        match self {
            Self::Pops(command) => command.role(),
            Self::Cluster(_) | Self::Dbscan(_) | Self::Assign(_) => Role::Shares,
            Self::Devices(_) | Self::Completions(_) => Role::Ignores,
            _ => Role::Refuses,
        }
    }

    fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Pops(command) => command.run(),
            Self::Cluster(command) => command.run(),
            Self::Dbscan(command) => command.run(),
            Self::Assign(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Array(command) => command.run(),
            Self::Moldyn(command) => command.run(),
            Self::Devices(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
        }
    }
}

/// Runs the `clustering` command on the arguments of this process, and ends the process.
pub fn run() -> ! {
    let succeeded = run_command();
    let _ = std::io::stdout().flush();
    // No exit handlers: a driver's would only cost time, and it may still be starting.
    signal_hook::low_level::exit(i32::from(!succeeded))
}

fn run_command() -> bool {
    messages::start();
    signals::watch();
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(usage) => {
            let _ = usage.print();
            return !usage.use_stderr();
        }
    };
    match ranks::run(command.role(), || command.run()) {
        Err(error) if !is_closed_pipe(&error) => {
            log::error!("{error:#}");
            false
        }
        _ => true,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
