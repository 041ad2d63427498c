//! `clustering completions` and `clustering man`, both made from the flag definitions.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{CommandFactory, ValueHint};

use super::Cli;
use crate::table::{AtomicFile, commit_all};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  clustering completions bash > ~/.local/share/bash-completion/completions/clustering"
)]
pub(crate) struct CompletionsCommand {
    shell: clap_complete::Shell,
}

impl CompletionsCommand {
    pub(crate) fn run(self) -> Result<()> {
        // The generator panics if it cannot write, as into a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "clustering", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}

/// Write the man pages, one per subcommand
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clustering man ~/.local/share/man/man1")]
pub(crate) struct ManCommand {
    /// Where to put them; it is made if need be
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: PathBuf,
}

impl ManCommand {
    pub(crate) fn run(self) -> Result<()> {
        std::fs::create_dir_all(&self.directory)
            .with_context(|| format!("cannot make {}", self.directory.display()))?;
        let mut top = Cli::command().disable_help_subcommand(true);
        top.build();
        let write = |command: &clap::Command| {
            let page = clap_mangen::Man::new(command.clone());
            let mut file = AtomicFile::create(&self.directory.join(page.get_filename()))?;
            let mut text = Vec::new();
            page.render(&mut text)?;
            file.write_all(
                String::from_utf8(text)?.replace(".SH EXTRA", ".SH EXAMPLES").as_bytes(),
            )?;
            file.finish()
        };
        commit_all(top.get_subcommands().chain([&top]).map(write).collect::<Result<_>>()?)
    }
}
