//! Work on state trajectories.
