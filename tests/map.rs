//! `project --method map`.

mod common;

use common::points::*;
use common::*;

const GROUPS: usize = 20;

/// Row `i` lies in group `i % GROUPS`. No two directions part all the groups.
fn topics(rows: usize, seed: u64) -> Rows {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut value =
        |row: usize, column| 9.0 * f64::from(column == row % GROUPS) + gaussian(&mut random);
    (0..rows).map(|row| (0..24).map(|column| value(row, column)).collect()).collect()
}

fn places(text: &str) -> Rows {
    text.lines().map(numbers).collect()
}

/// How many rows have their nearest other `known` place in another group.
fn misplaced(rows: &Rows, known: &Rows) -> usize {
    let is_misplaced = |&row: &usize| {
        let square = |&other: &usize| {
            rows[row].iter().zip(&known[other]).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
        };
        let others = (0..known.len()).filter(|&other| other != row);
        others.min_by(|a, b| square(a).total_cmp(&square(b))).unwrap() % GROUPS != row % GROUPS
    };
    (0..rows.len()).filter(is_misplaced).count()
}

#[test]
fn groups_stay_apart_with_the_same_bytes_everywhere() {
    let sandbox = Sandbox::new();
    let mut rows = topics(1100, 1);
    sandbox.write("in", as_text(&rows));
    rows.reverse();
    sandbox.write("reversed", as_text(&rows));
    let first = sandbox.run("project --method map in --device cpu --threads 1").stdout;
    assert_eq!(misplaced(&places(&first), &places(&first)), 0);
    let device = if has_opencl() { "opencl" } else { "cpu" };
    let again =
        sandbox.run(&format!("project --method map reversed --threads 3 --device {device}"));
    assert!(again.stdout.lines().rev().eq(first.lines()));
    let solid = places(&sandbox.run("project --method map in --dims 3 --rows :400").stdout);
    assert_eq!((solid[0].len(), misplaced(&solid, &solid)), (3, 0));
}

#[test]
fn new_rows_join_their_group_on_a_saved_map() {
    let sandbox = Sandbox::new();
    sandbox.write("in", as_text(&topics(400, 1)));
    sandbox.write("new", as_text(&topics(100, 2)));
    for distance in ["", "--metric cosine", "--scale standard"] {
        let known =
            sandbox.run(&format!("project --method map in {distance} --save map.npz")).stdout;
        assert!(sandbox.run("project --from map.npz in").stdout == known, "{distance}");
        let new = sandbox.run("project --from map.npz new").stdout;
        assert_eq!(misplaced(&places(&new), &places(&known)), 0);
        assert!(new.starts_with(&sandbox.run("project --from map.npz new --rows :3").stdout));
    }
    let saved = std::fs::read(sandbox.path("map.npz")).unwrap();
    sandbox.write("cut.npz", &saved[..saved.len() / 2]);
    for (words, cause) in [
        ("--from cut.npz new", "damaged"),
        ("--from map.npz new --dims 3", "has 2 dimensions"),
        ("--from map.npz new --columns 1-5", "has 24 columns"),
        ("--method map in --dims 4", "2 or 3"),
        ("in --metric cosine", "only for a map"),
    ] {
        assert_mentions(&sandbox.refused(&format!("project {words}")), &[cause]);
    }
}

#[test]
fn few_equal_or_extreme_rows_get_finite_places() {
    let sandbox = Sandbox::new();
    for text in [
        "1 2\n",
        "1 2\n1 2\n",
        "1\n2\n1\n",
        "0 0\n1e150 3\n-1e150 1\n0 0\n",
        "0 0\n1e-300 0\n0 1e-300\n",
    ] {
        sandbox.write("in", text);
        let found = places(&sandbox.run("project --method map in").stdout);
        assert!(found.iter().flatten().all(|own| own.abs() < 1000.0), "{found:?}");
        let rows = Vec::from_iter(text.lines().zip(&found));
        assert_eq!(rows.len(), text.lines().count());
        assert!(rows.iter().all(|a| rows.iter().all(|b| (a.0 == b.0) == (a.1 == b.1))), "{rows:?}");
    }
}

#[test]
fn a_map_that_was_saved_earlier_gives_what_it_gave() {
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/projections");
    let mut command = Sandbox::new().command("project --from");
    command.current_dir(data).args(["map.npz", "new.csv"]);
    let expected = std::fs::read_to_string(format!("{data}/map.txt")).unwrap();
    assert_eq!(succeeds(&mut command).stdout, expected);
}
