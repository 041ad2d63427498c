//! Self-contained HTML pages. This side bins and thins the results, so that a page stays small
//! however many rows there are; the scripts in `page/` draw them.

mod html;
mod landscape;
mod network;
mod timeline;
mod tree;

pub(crate) use network::write_network;

/// A page tells this many states apart. Beyond that it would be slow, and no use to the eye.
const MOST_STATES: usize = 2000;

/// The state as the page knows it: 0 if it is too small to be listed.
fn listed(state: u32) -> u32 {
    if state as usize <= MOST_STATES { state } else { 0 }
}
