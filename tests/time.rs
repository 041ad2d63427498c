//! A lag is one time throughout the input, however the runs are stored, sliced or written.

mod common;

use common::points::*;
use common::*;

/// Three runs that hop between two wells, as `a`, `b` and `c`, and joined with their times as `joined.csv`.
fn with_runs(step_of_last: f64) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut joined = String::from("time,x\n");
    for (name, frames, start, step) in
        [("a", 301, 0.0, 2.0), ("b", 200, 0.0, 2.0), ("c", 250, 900.0, step_of_last)]
    {
        let mut well = f64::from(name == "b");
        let mut own = String::new();
        for frame in 0..frames {
            well = if random.f64() < 0.04 { 1.0 - well } else { well };
            let place = 10.0 * well + gaussian(&mut random) / 2.0;
            own += &format!("{place}\n");
            joined += &format!("{},{place}\n", start + f64::from(frame) * step);
        }
        sandbox.write(name, own);
    }
    sandbox.write("joined.csv", joined);
    sandbox.run("transform joined.csv -o joined.parquet");
    sandbox
}

#[test]
fn runs_in_one_file_are_those_in_three() {
    let sandbox = with_runs(2.0);
    for words in [
        "cluster -r 0.5 --core 4",
        "project --method tica --lag 3",
        "project --method tica --lag 4 --rows 7::2 --per-trajectory",
        "pops -r 0.5 --rows 5:100:3 --per-trajectory --with frame",
    ] {
        let expected = sandbox.run(&format!("{words} a b c")).stdout;
        for file in ["joined.csv", "joined.parquet"] {
            assert!(sandbox.run(&format!("{words} {file}")).stdout == expected, "{words} {file}");
        }
    }
    let window =
        |input: &str| sandbox.run(&format!("window --op sum --size 5 --rows :501 {input}")).stdout;
    assert!(window("joined.csv --columns x") == window("a b"));
}

#[test]
fn each_output_with_names_carries_the_borders() {
    let sandbox = with_runs(2.0);
    let timescales = |states: &str| sandbox.run(&format!("timescales --lag 5 {states}")).stdout;
    sandbox.run("dbscan -r 1 a b c --out-dir run -o states.npz");
    let expected = timescales("states.npz");
    for ending in ["csv", "tsv", "parquet"] {
        for words in ["dbscan -r 1 joined.csv", "assign run a b c", "lump --lag 1 run"] {
            sandbox.run(&format!("{words} -o states.{ending}"));
            assert_eq!(timescales(&format!("states.{ending}")), expected, "{words} {ending}");
        }
        for words in ["project joined.csv", "transform a b c", "window --op mean --size 1 a b c"] {
            sandbox.run(&format!("{words} -o rows.{ending}"));
            sandbox.run(&format!("dbscan -r 1 rows.{ending} --out-dir again"));
            assert_eq!(timescales("again"), expected, "{words} {ending}");
        }
    }
    sandbox.run("dbscan -r 1 a -o one.csv");
    assert!(sandbox.read("one.csv").starts_with("state\n"));
}

#[test]
fn steps_that_differ_are_refused_only_where_frames_are_paired() {
    let sandbox = with_runs(5.0);
    sandbox.run("dbscan -r 1 joined.csv --out-dir run");
    assert_mentions(&sandbox.refused("timescales --lag 1 run"), &["time step of 5", "one of 2"]);
    for words in
        ["project --method tica --lag 1 joined.csv", "cluster -r 0.5 --core 2 joined.parquet"]
    {
        assert_mentions(&sandbox.refused(words), &["time step of 5", "--drop"]);
        sandbox.run(&format!("{words} --drop time"));
    }
    sandbox.write("uneven.csv", "time,state\n0,1\n1,1\n5,2\n7,1\n20,2\n20.1,1\n");
    assert_mentions(&sandbox.refused("timescales --lag 1 uneven.csv"), &["not evenly spaced"]);
}

#[test]
fn steps_are_compared_in_one_unit_and_beside_the_numbers_of_trajectories() {
    let sandbox = Sandbox::new();
    for (name, unit, step) in [("ps", "ps", 10.0), ("ns", "ns", 0.01), ("slow", "ns", 10.0)] {
        let rows = String::from_iter(
            (0..30).map(|frame| format!("{},{}\n", f64::from(frame) * step, frame / 4 % 2)),
        );
        sandbox.write(name, format!("Time ({unit}),state\n{rows}"));
    }
    sandbox.run("timescales --lag 1 ps ns");
    assert_mentions(&sandbox.refused("timescales --lag 1 ps slow"), &["time step of 10000"]);
    assert_mentions(&sandbox.refused("sum ps ns --columns time"), &["stacked under"]);
    sandbox.run("transform ps ns --columns 1,2 -o both.csv");
    assert_mentions(&sandbox.refused("timescales --lag 1 both.csv"), &["time step of 0.01"]);
}

#[test]
fn a_border_far_into_a_file_reaches_the_output() {
    let sandbox = Sandbox::new();
    let rows =
        String::from_iter((0..150_000).chain(0..9).map(|frame| format!("{frame},{}\n", frame % 7)));
    sandbox.write("in.csv", format!("time,x\n{rows}"));
    for words in ["transform -e 2*x in.csv", "window --op sum --size 2 in.csv", "transform out.csv"]
    {
        assert_mentions(&sandbox.run(&format!("{words} -o out.csv")).stderr, &["2 runs"]);
        let written = sandbox.read("out.csv");
        assert!(
            written.lines().next().unwrap().ends_with(",trajectory") && written.ends_with(",2\n")
        );
    }
}

#[test]
fn lags_count_the_frames_of_the_input_whatever_the_stride() {
    let sandbox = with_runs(2.0);
    sandbox.run("dbscan -r 1 a b c --out-dir all");
    sandbox.run("dbscan -r 1 a b c --rows ::3 --per-trajectory --out-dir thin -o thin.npz");
    let timescale =
        |words: &str| numbers(&sandbox.run(&format!("timescales --count 1 {words}")).stdout)[1];
    let expected = 3.0 * timescale("--lag 2 thin.npz");
    for words in ["--lag 6 thin", "--lag 6 all --rows ::3 --per-trajectory"] {
        assert!((timescale(words) / expected - 1.0).abs() < 1e-12, "{words}");
    }
    for words in [
        "timescales --lag 4 thin",
        "project --method tica --lag 4 a --rows ::3",
        "cluster --core 4 a --rows ::3",
    ] {
        assert_mentions(&sandbox.refused(words), &["multiple of 3", " 6"]);
    }
}

#[test]
fn lump_names_a_representative_only_where_it_has_densities() {
    let sandbox = with_runs(2.0);
    sandbox.run("cluster -r 0.5 a b c --out-dir run -o states.npz");
    let alone = sandbox.run("lump --lag 1 states.npz --out-dir alone --report page.html").stderr;
    assert!(!alone.contains("representative") && !alone.contains("lowest"), "{alone}");
    assert!(sandbox.read("alone/states.csv").lines().skip(1).all(|line| line.contains(",,,,")));
    let part = sandbox.run("lump --lag 2 run --rows 100::2 --out-dir part -o - --with frame");
    assert_mentions(&part.stderr, &["representative"]);
    assert_eq!(numbers(&part.stdout)[1], 100.0);
    let assigned = sandbox.run("assign part a b c --rows 100::2 --with frame").stdout;
    assert!(assigned == part.stdout);
}
