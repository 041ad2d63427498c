//! `network`: which levels it reads, and the tree that it makes of them.

mod common;
mod old_files;

use common::{Sandbox, assert_mentions};
use old_files::OldFiles;

const KEYS: [&str; 3] = ["screening_from = 0.5", "screening_step = 0.25", "screening_to = 1.01"];

fn with_levels(stem: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("dir")).unwrap();
    for (threshold, labels) in [
        ("0.50", "1 1 0 2 0 0 0"),
        ("0.75", "1 1 0 2 2 0 0"),
        ("1.00", "1 1 1 1 1 0 2"),
        ("1.25", "1 1 1 1 1 2 2"),
    ] {
        sandbox.column(&format!("{stem}.{threshold}"), &KEYS, labels);
    }
    sandbox
}

#[test]
fn the_keys_stand_in_for_a_forgotten_range() {
    let sandbox = with_levels("dir/c");
    assert_eq!(sandbox.run("network -p 2 -b dir/c --network-html").stderr, "");
    assert_eq!(sandbox.data("network_nodes.dat"), "1 0.5 2 3 0.75 2 4 0.75 2 5 1 5");
    assert_eq!(sandbox.data("network_links.dat"), "3 1 5 3 5 4 7 5");
    assert_eq!(sandbox.data("network_leaves.dat"), "1 4");
    assert_eq!(sandbox.data("network_end_node_traj.dat"), "1 1 0 4 4 0 0");
    assert_eq!(sandbox.data("dir/remapped_c.1.25"), "7 7 7 7 7 8 8");
    assert_mentions(&sandbox.read("network_visualization.html"), &["\"leaves\":[1,4]"]);
}

#[test]
fn a_level_left_by_another_screening_is_ignored() {
    let sandbox = with_levels("clust");
    sandbox.column("clust.1.50", &["screening_to = 9"], "1 1 1 1 1 1 1");
    assert_mentions(&sandbox.run("network -p 2").stderr, &["ignoring clust.1.50"]);
    assert_eq!(sandbox.data("network_leaves.dat"), "1 4");
}

#[test]
fn a_network_without_leaves_says_why() {
    assert_mentions(&with_levels("clust").run("network -p 6").stderr, &["-p is too high"]);
}

#[test]
fn missing_and_unfit_levels_are_refused() {
    let sandbox = with_levels("clust");
    sandbox.assert_refuses("network -p 2 -b other", &["no level files", "other.0.10"]);
    sandbox.assert_refuses("network -p 2 --min 0.1", &["no level file clust.0.10"]);
    sandbox.assert_refuses("network -p 2 --step 0.1", &["two levels", "clust.0.60"]);
    sandbox.assert_refuses("network -p 2 --step 0", &["positive"]);
    sandbox.assert_refuses("network -p 2 --step 0.001", &["two decimals"]);
    for (labels, cause) in [
        ("1 1 1", "3 frames"),
        ("1 2 1 1 1 0 2", "frame 1 has left"),
        ("1 1 1 0 0 0 2", "frame 3 has left"),
        ("1 1 1 1 1 0 4000000000", "cannot have a cluster"),
    ] {
        sandbox.column("clust.1.00", &KEYS, labels);
        sandbox.assert_refuses("network -p 2", &["clust.1.00", cause]);
    }
}

#[test]
fn a_gap_in_the_levels_is_pointed_out() {
    let sandbox = with_levels("clust");
    assert_eq!(sandbox.run("network -p 2 --step 0.5").stderr, "");
    std::fs::remove_file(sandbox.path("clust.1.00")).unwrap();
    assert_mentions(&sandbox.run("network -p 2").stderr, &["clust.1.00 is missing"]);
    assert_eq!(sandbox.data("network_leaves.dat"), "1");
    assert_eq!(sandbox.run("network -p 2 --max 0.75").stderr, "");
}
