//! Self-contained HTML pages. This side bins and thins the results, so that a page stays small
//! however many rows there are; the scripts in `page/` draw them.

mod clustering;
mod html;
mod landscape;
mod network;
mod timeline;
mod tree;

pub(crate) use clustering::write_report;
pub(crate) use network::write_network;
pub(crate) use tree::Cluster;

/// A page tells this many states apart. Beyond that it would be slow, and no use to the eye.
const MOST_STATES: usize = 2000;

/// The state as the page knows it: 0 if it is too small to be listed.
fn listed(state: u32) -> u32 {
    if state as usize <= MOST_STATES { state } else { 0 }
}

/// The first lines of "How this was made". The command can be pasted into a shell.
fn made_by(arguments: &[String], version: &str) -> Vec<(String, String)> {
    let is_plain =
        |character: char| character.is_alphanumeric() || "-_=+.,/:%@".contains(character);
    let quoted =
        arguments.iter().map(|word| match !word.is_empty() && word.chars().all(is_plain) {
            true => format!(" {word}"),
            false => format!(" '{}'", word.replace('\'', r"'\''")),
        });
    let origin = match arguments {
        [call] if call.ends_with(')') => ("Python".into(), format!("clustering.{call}")),
        _ => ("Command".into(), format!("clustering{}", String::from_iter(quoted))),
    };
    vec![origin, ("Version".into(), format!("clustering {version}"))]
}
