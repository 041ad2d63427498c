//! Counts of work, which catch a performance cliff without a clock, on inputs large enough for one.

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
    let sandbox = Sandbox::new();
    let rows = uniform(ROWS);
    sandbox.write("in.txt", as_text(&rows));
    let sample: Rows = rows.iter().step_by(97).cloned().collect();
    // The larger radius holds whole boxes of the third level.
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
fn each_pair_counts_once_however_a_block_is_dealt_out() {
    if has_opencl() {
        let sandbox = Sandbox::new();
        sandbox.write("in.txt", as_text(&uniform(128)));
        for size in [32, 128] {
            let words = format!("knn in.txt -k 127 -v --device 0 --tune group_size={size}");
            assert_eq!(Work::of(&sandbox.run(&words)).pairs, 128 * 128);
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
fn the_spanning_tree_takes_linear_work_even_among_repeats_and_beside_an_outlier() {
    let sandbox = Sandbox::new();
    let rows = uniform(ROWS / 2);
    let repeats = changed(&rows, |row, _, value| if row % 2 == 0 { 0.25 } else { value });
    let outlier = changed(&rows, |row, _, value| if row == 7 { 1e12 } else { value });
    for rows in [&rows, &repeats, &outlier] {
        sandbox.write("in.txt", as_text(rows));
        for (_, work) in on_both_back_ends(&sandbox, "hdbscan in.txt --min-cluster-size 8") {
            let count = rows.len() as u64;
            assert!(
                work.rounds <= 14 && work.pairs < 4000 * count && work.exact_checks < 200 * count,
                "{work:?}"
            );
        }
    }
}

#[test]
fn among_wide_rows_the_neighbour_lists_spare_two_searches() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Rows = (0..2000).map(|_| (0..48).map(|_| random.f64()).collect()).collect();
    sandbox.write("in.txt", as_text(&noise));
    // No box culls here, so each search that all rows take part in tests all pairs.
    let work = Work::of(&sandbox.run("auto in.txt -k 12 -v --device cpu"));
    assert!(work.pairs < 3 * 2000 * 2000 / 2, "{work:?}");
}

/// Groups of `size` rows, which lie so evenly among so many columns that no box culls.
fn small_groups(rows: usize, size: usize, columns: usize) -> Rows {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || Vec::from_iter((0..columns).map(|_| f64::from(random.i8(-50..50))));
    let centres = Vec::from_iter((0..rows / size).map(|_| noise()));
    let row =
        |row: usize| centres[row / size].iter().zip(noise()).map(|(a, b)| 20.0 * a + b).collect();
    (0..rows).map(row).collect()
}

#[test]
fn whole_numbers_settle_most_pairs_of_wide_rows_on_both_back_ends() {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", as_text(&small_groups(4000, 4, 100)));
    for words in ["pops in.txt -r 600", "knn in.txt -k 3"] {
        let expected = sandbox.run(&format!("{words} --device cpu --tune screen=0")).stdout;
        let runs = on_both_back_ends(&sandbox, &format!("{words} --tune screen=1,tensor=1"));
        for (printed, work) in runs {
            assert!(printed.stdout == expected);
            assert!(2 * work.screened > work.pairs, "{words}: {work:?}");
        }
    }
}

#[test]
fn cells_keep_the_work_on_a_row_of_a_large_graph_nearly_constant() {
    let sandbox = Sandbox::new();
    // The larger input is approximate without being told.
    let [few, many] = [(8000, "--search approximate"), (32_000, "")].map(|(rows, flag)| {
        sandbox.write("in.txt", as_text(&small_groups(rows, 20, 20)));
        let printed = sandbox.run(&format!("auto in.txt -k 16 {flag} -v --device cpu"));
        assert_mentions(&printed.stderr, &[&format!("\n{} clusters", rows / 20)]);
        Work::of(&printed).pairs / rows as u64
    });
    assert!(many < 2500 && 2 * many < 3 * few, "{few} pairs for each row became {many}");
}

#[test]
fn rows_are_uploaded_once_for_all_queries() {
    if has_opencl() {
        let sandbox = Sandbox::new();
        let rows = blobs(2000, 2, 5);
        sandbox.write("in.txt", as_text(&rows));
        // Beyond 16 radii there is a second pass.
        let [one_pass, two_passes] = [16, 32].map(|radii| {
            let list = Vec::from_iter((1..=radii).map(|radius| radius.to_string())).join(",");
            Work::of(&sandbox.run(&format!("pops in.txt -r {list} --device 0 -v"))).uploaded_bytes
        });
        assert!(one_pass > 2000 * 2 * 12 && two_passes > one_pass && two_passes < one_pass + 2000);
    }
}

/// An exact check costs about as much as 50 pairs in the filter.
fn cost(work: &Work) -> u64 {
    work.pairs + 50 * work.exact_checks
}

/// Each command on `rows` may take three times the work that it takes on the plain `twin`.
fn assert_no_cliff(rows: &Rows, radius: f64, twin: &Rows, twin_radius: f64) {
    let sandbox = Sandbox::new();
    sandbox.write("rows.txt", as_text(rows));
    sandbox.write("twin.txt", as_text(twin));
    let counts = sandbox.run(&format!("pops rows.txt -r {radius} --device cpu")).stdout;
    let sample: Rows = rows.iter().step_by(97).cloned().collect();
    assert!(counts.lines().step_by(97).eq(plain_pops(&sample, rows, &[radius], 0.0).lines()));
    for command in ["pops -r R", "cluster -r R", "dbscan -r R", "auto"] {
        let [hard, plain] =
            [("rows.txt", radius), ("twin.txt", twin_radius)].map(|(file, radius)| {
                on_both_back_ends(
                    &sandbox,
                    &format!("{} {file}", command.replace('R', &radius.to_string())),
                )
            });
        for ((_, hard), (_, plain)) in hard.iter().zip(&plain) {
            // A spanning tree must cross the gaps too, and doubles do that alone.
            let most = if command == "auto" { 6 } else { 3 };
            assert!(cost(hard) <= most * cost(plain), "{command}: {hard:?} against {plain:?}");
        }
    }
}

const CLIFF_ROWS: usize = 12_000;

fn changed(rows: &Rows, change: impl Fn(usize, usize, f64) -> f64) -> Rows {
    let row = |(row, values): (usize, &Vec<f64>)| {
        values.iter().enumerate().map(|(column, &value)| change(row, column, value)).collect()
    };
    rows.iter().enumerate().map(row).collect()
}

#[test]
fn far_clusters_are_no_cliff() {
    // With many small clusters, most blocks hold several.
    for count in [7, 200] {
        let centres = uniform(count);
        let [near, far] = [20.0, 1e7].map(|apart| {
            changed(&uniform(CLIFF_ROWS), |row, column, value| {
                value + apart * centres[row % count][column]
            })
        });
        assert_no_cliff(&far, 0.05, &near, 0.05);
    }
}

#[test]
fn fill_values_are_no_cliff() {
    for (fill, filled_columns) in [(-9_999_999.0, 2), (1e30, 2), (1e30, 1)] {
        let [near, far] = [-3.0, fill].map(|fill| {
            let is_filled = |row: usize, column| row.is_multiple_of(10) && column < filled_columns;
            let fills = |row, column, value| if is_filled(row, column) { fill } else { value };
            changed(&uniform(CLIFF_ROWS), fills)
        });
        // Within this radius, ordinary rows are denser than the filled ones.
        assert_no_cliff(&far, 0.25, &near, 0.25);
    }
}

#[test]
fn zeros_of_both_signs_are_no_cliff() {
    let plain = changed(&uniform(CLIFF_ROWS), |row, _, x| if row % 4 > 0 { 0.0 } else { x });
    let signed = changed(
        &plain,
        |row, column, x| if x == 0.0 && (row / 4 + column) % 3 == 0 { -x } else { x },
    );
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", as_text(&signed));
    for (_, work) in on_both_back_ends(&sandbox, "cluster in.txt") {
        assert!(work.exact_checks < 100 * CLIFF_ROWS as u64, "{work:?}");
    }
    assert_no_cliff(&signed, 0.05, &plain, 0.05);
}

#[test]
fn a_radius_on_a_lattice_distance_is_no_cliff() {
    let rows = changed(&uniform(CLIFF_ROWS), |_, _, value| (5.0 * value).floor());
    assert_no_cliff(&rows, 1.0, &rows, 1.2);
    // The twin's radius is moved to the same place, so the ties themselves are counted too.
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", as_text(&rows));
    for (_, work) in on_both_back_ends(&sandbox, "pops in.txt -r 1") {
        assert_eq!(work.exact_checks, 0);
    }
}

#[test]
fn far_clusters_in_a_periodic_box_are_no_cliff() {
    let sandbox = Sandbox::new();
    // In the first column one group lies across the ends; in the second, the period is short.
    let [near, far] = [10.0, 1e7].map(|apart| {
        let place =
            |row: usize, column, value| (row % 3) as f64 * [apart, 2.0][column] + value - 0.5;
        sandbox.write("in.txt", as_text(&changed(&uniform(CLIFF_ROWS), place)));
        let words = |command| format!("{command} in.txt --period {},7", 3.0 * apart);
        ["pops -r 0.05", "auto"].map(|command| on_both_back_ends(&sandbox, &words(command)))
    });
    assert!(near[0][0].0.stdout == far[0][0].0.stdout);
    for ((_, near), (_, far)) in near.iter().flatten().zip(far.iter().flatten()) {
        assert!(cost(far) <= 3 * cost(near), "{far:?} against {near:?}");
    }
}

#[test]
fn a_device_with_room_for_all_rows_keeps_their_components_through_the_rounds() {
    if has_opencl() {
        let sandbox = Sandbox::new();
        sandbox.write("in.txt", as_text(&uniform(3000)));
        let [whole, streamed] = ["1G", "40K"].map(|memory| {
            sandbox.run(&format!("hdbscan in.txt -v --device 0 --device-memory {memory}"))
        });
        assert!(whole.stdout == streamed.stdout && Work::of(&whole).rounds > 2);
        let searches = |printed: &Printed| printed.stderr.matches("spanning:").count();
        assert!(searches(&whole) == 1 && searches(&streamed) > 2, "{}", whole.stderr);
    }
}
