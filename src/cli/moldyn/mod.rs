//! The seven modes of moldyn/Clustering, with that tool's flags, so that its scripts run as they are.

mod coring;
mod density;
mod filter;
mod mpp;
mod network;
mod noise;
mod shared;
mod stats;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Density(Box<density::Density>),
    Network(network::Network),
    Noise(noise::Noise),
    Coring(coring::Coring),
    Mpp(mpp::Mpp),
    Filter(filter::Filter),
    Stats(stats::Stats),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Density(mode) => mode.run(),
            Self::Network(mode) => mode.run(),
            Self::Noise(mode) => mode.run(),
            Self::Coring(mode) => mode.run(),
            Self::Mpp(mode) => mode.run(),
            Self::Filter(mode) => mode.run(),
            Self::Stats(mode) => mode.run(),
        }
    }
}
