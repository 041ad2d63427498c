//! Counts of work, which catch a cliff without a clock, on inputs large enough to have one.

mod common;

use common::points::*;
use common::*;

/// Evenly spread over the unit square.
fn uniform(rows: usize) -> Rows {
    let mut random = fastrand::Rng::with_seed(1);
    (0..rows).map(|_| vec![random.f64(), random.f64()]).collect()
}

/// A device's walk takes five levels at a step, so only above 32,768 rows has it a third.
const ROWS: usize = 70_001;

#[test]
fn the_walk_culls_on_all_its_levels_and_floats_decide_nearly_all() {
    let (sandbox, rows) = (Sandbox::new(), uniform(ROWS));
    sandbox.write("in.txt", as_text(&rows));
    let sample: Rows = rows.iter().step_by(97).cloned().collect();
    // The larger one holds whole boxes of the third level.
    for (radius, most_pairs) in [(0.005, 400), (1.2, 1000)] {
        let expected = plain_pops(&sample, &rows, &[radius], 0.0);
        let runs = on_both_back_ends(&sandbox, &format!("pops in.txt -r {radius}"));
        for (printed, work) in runs {
            assert!(printed.stdout.lines().step_by(97).eq(expected.lines()));
            assert!((1..most_pairs * ROWS as u64).contains(&work.pairs), "{work:?}");
            assert!((1..ROWS as u64).contains(&work.exact_checks), "{work:?}");
        }
    }
}

#[test]
fn clustering_takes_few_rounds_and_linear_work() {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", as_text(&uniform(ROWS)));
    for words in ["cluster in.txt", "dbscan in.txt -r 0.006"] {
        for (_, work) in on_both_back_ends(&sandbox, words) {
            assert!((2..=12).contains(&work.rounds), "{words}: {work:?}");
            assert!(work.pairs < 4000 * ROWS as u64, "{words}: {work:?}");
            assert!(
                (ROWS as u64..60 * ROWS as u64).contains(&work.exact_checks),
                "{words}: {work:?}"
            );
        }
    }
}

#[test]
fn rows_are_uploaded_once_for_all_queries() {
    if has_opencl() {
        let (sandbox, rows) = (Sandbox::new(), blobs(2000, 2, 5));
        sandbox.write("in.txt", as_text(&rows));
        // Beyond 16 radii there is a second pass.
        let [one_pass, two_passes] = [16, 32].map(|radii| {
            let list = Vec::from_iter((1..=radii).map(|radius| radius.to_string())).join(",");
            Work::of(&sandbox.run(&format!("pops in.txt -r {list} --device 0 -v"))).uploaded_bytes
        });
        assert!(one_pass > 2000 * 2 * 12 && two_passes > one_pass && two_passes < one_pass + 2000);
    }
}
