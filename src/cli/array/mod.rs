//! The subcommands on the array primitives.

mod args;
mod reduce;
mod sum;
mod transform;
mod window;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Sum(sum::Sum),
    Reduce(reduce::Reduce),
    Window(window::Window),
    Transform(transform::Transform),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Sum(command) => command.run(),
            Self::Reduce(command) => command.run(),
            Self::Window(command) => command.run(),
            Self::Transform(command) => command.run(),
        }
    }
}
