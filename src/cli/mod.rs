//! The command line: flags in, a library call, output out. Only this module prints or exits.

mod args;
mod array;
mod devices;
mod messages;
mod moldyn;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

/// Exact neighbour counts and density clustering, on GPUs and CPUs
#[derive(Parser)]
#[command(name = "clustering", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Array(array::Command),
    #[command(flatten)]
    Moldyn(moldyn::Command),
    Devices(devices::Devices),
}

/// Runs the `clustering` command on the arguments of this process.
pub fn run() -> ExitCode {
    messages::start();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(u8::from(usage.use_stderr()));
        }
    };
    let outcome = match cli.command {
        Command::Array(command) => command.run(),
        Command::Moldyn(command) => command.run(),
        Command::Devices(command) => command.run(),
    };
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            log::error!("{error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
