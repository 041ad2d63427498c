//! A family of subcommands.

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {}
    }
}
