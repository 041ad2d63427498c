//! How much is said on stderr.

use log::LevelFilter;

#[derive(clap::Args, Clone, Copy, Default)]
#[command(next_help_heading = "Messages")]
pub(crate) struct Verbosity {
    /// Log devices, chunks and the time of each phase; twice, kernel sources too
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Print nothing on stderr but errors
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
}

impl Verbosity {
    /// Call this first in a subcommand.
    pub(crate) fn apply(self) {
        log::set_max_level(match (self.quiet, self.verbose) {
            (true, _) => LevelFilter::Error,
            // Every rank would give the same notes.
            (_, 0) if !crate::cli::ranks::is_writer() => LevelFilter::Warn,
            (_, 0) => LevelFilter::Info,
            (_, 1) => LevelFilter::Debug,
            _ => LevelFilter::Trace,
        });
    }
}
