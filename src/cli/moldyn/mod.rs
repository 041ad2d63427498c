//! The seven modes of moldyn/Clustering, with that tool's flags, so that its scripts run as they are.

pub(super) mod coring;
pub(super) mod density;
pub(super) mod filter;
pub(super) mod mpp;
pub(super) mod network;
pub(super) mod noise;
mod shared;
pub(super) mod stats;
