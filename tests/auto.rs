//! The flags and the outputs of `auto`, on narrow and on wide rows.

mod common;

use common::points::*;
use common::*;

/// Two families of three groups. Row `i` lies in group `i % 6`, and in family `i % 2`.
fn families(rows: usize, columns: usize) -> Rows {
    let mut random = fastrand::Rng::with_seed(1);
    let mut value = |row: usize, column: usize| {
        let centre =
            [[0.0, 14.0, 7.0][row % 3] + 90.0 * (row % 2) as f64, 12.0 * (row % 3 / 2) as f64];
        centre.get(column).unwrap_or(&0.0) + gaussian(&mut random)
    };
    (0..rows).map(|row| (0..columns).map(|column| value(row, column)).collect()).collect()
}

fn cycle(count: usize, rows: usize) -> String {
    (0..rows).map(|row| format!("{}\n", row % count + 1)).collect()
}

fn with_families(columns: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", as_text(&families(1200, columns)));
    sandbox
}

#[test]
fn an_approximate_graph_gives_the_same_clusters_on_any_device_and_says_what_it_is() {
    let sandbox = with_families(20);
    let words = "auto in --search approximate --with core,probability";
    let printed = sandbox.run(&format!("{words} -v --device cpu"));
    if has_opencl() {
        let on_device = sandbox.run(&format!("{words} -v --device opencl"));
        assert!(on_device.stdout == printed.stdout && on_device.stderr.contains("launches"));
    }
    let states = printed.stdout.lines().map(|line| line.split(' ').next().unwrap());
    assert!(states.eq(cycle(6, 1200).lines()));
    assert_mentions(&printed.stderr, &["approximate neighbour graph", "recall"]);
    sandbox.run("auto in --search approximate --out-dir run");
    let cut = sandbox.run("auto --from run --clusters 2 -v");
    assert!(cut.stdout == cycle(2, 1200) && cut.stderr.contains("approximate neighbour graph"));
    assert!(!sandbox.run("auto in -v").stderr.contains("approximate"));

    let exact = sandbox.run("auto in --search exact -k 9 --with core").stdout;
    let last_of = |line: &str| line.rsplit(' ').next().unwrap().to_owned();
    assert!(exact.lines().map(last_of).eq(sandbox.run("knn in -k 9").stdout.lines().map(last_of)));
}

#[test]
fn a_saved_run_is_cut_to_another_number_of_clusters_without_a_search() {
    for columns in [2, 8] {
        let sandbox = with_families(columns);
        let first = sandbox.run("auto in --out-dir run -o -");
        assert!(first.stdout == cycle(6, 1200), "{}", first.stderr);
        assert!(!["dimension", "kT", "state"].iter().any(|word| first.stderr.contains(word)));
        assert!(
            columns == 2 || first.stderr.contains("also supports 2 clusters"),
            "{}",
            first.stderr
        );
        for count in [1, 2, 6, 9] {
            let cut =
                sandbox.run(&format!("auto --from run --clusters {count} -v --report page.html"));
            assert_mentions(&cut.stderr, &[&format!("\n{count} cluster"), "dimension"]);
            assert!(!cut.stderr.contains("looking for repeats"));
            assert!(cut.stdout == sandbox.run(&format!("auto in --clusters {count}")).stdout);
            assert!(count == 9 || cut.stdout == cycle(count, 1200));
        }
        assert!(sandbox.run("auto --from run --min-population 300").stdout == cycle(2, 1200));
        assert!(sandbox.run("assign run in").stdout == first.stdout);
        let by_barrier = sandbox.run("auto in --min-barrier 3 -v");
        assert_mentions(&by_barrier.stderr, &["density tree"]);
        assert!(
            sandbox.run("auto --from run --min-barrier 3 --out-dir run -o -").stdout
                == by_barrier.stdout
        );
        assert!(!sandbox.path("run/neighbors.npy").exists());
    }
}

#[test]
fn a_saved_run_of_rounded_rows_is_cut_as_a_fresh_one() {
    let sandbox = Sandbox::new();
    let mut rows = families(1200, 2);
    rows[..45].iter_mut().enumerate().for_each(|(at, row)| row[1] += 70.0 * (1 + at % 3) as f64);
    rows.iter_mut().for_each(|row| row[0] = row[0].round());
    sandbox.write("in", as_text(&rows));
    sandbox.run("auto in --out-dir run");
    let [fresh, cut] = ["in", "--from run"]
        .map(|from| sandbox.run(&format!("auto {from} --min-population 20")).stdout);
    assert!(fresh == cut);
}

#[test]
fn sure_clusters_and_rows_are_told_from_doubtful_ones() {
    for columns in [2, 8] {
        let sandbox = with_families(columns);
        let firmness = |flags: &str| {
            let printed = sandbox
                .run(&format!("auto in {flags} --with probability --out-dir run -o -"))
                .stdout;
            let table = sandbox.read("run/states.csv");
            assert!(table.lines().next().unwrap().ends_with(",stability"));
            [(&printed[..], ' '), (table.split_once('\n').unwrap().1, ',')].map(|(text, gap)| {
                let mut values = Vec::from_iter(
                    text.lines()
                        .map(|line| line.rsplit(gap).next().unwrap().parse::<f64>().unwrap()),
                );
                values.sort_by(f64::total_cmp);
                values[values.len() / 10]
            })
        };
        let [sure, forced] = ["", "--clusters 14"].map(firmness);
        let is_told = |at: usize| sure[at] > 0.95 && forced[at] < sure[at] - 0.08;
        assert!(is_told(0) && is_told(1), "{sure:?} {forced:?}");
    }
}

#[test]
fn every_back_end_and_thread_count_gives_the_same_bytes() {
    let sandbox = Sandbox::new();
    let mut rows = families(900, 7);
    rows.iter_mut().for_each(|row| row[6] = row[6].round());
    rows.extend_from_within(..300);
    sandbox.write("in", as_text(&rows));
    let words = "auto in --clusters 8 --with probability,density,core";
    let expected = sandbox.run(&format!("{words} --device cpu --threads 1")).stdout;
    assert!(sandbox.run(&format!("{words} --device cpu --threads 5")).stdout == expected);
    assert!(!has_opencl() || sandbox.run(&format!("{words} --device opencl")).stdout == expected);
}

#[test]
fn periods_metrics_and_weights_hold_for_wide_rows() {
    let sandbox = Sandbox::new();
    let wrapped = |row: Vec<f64>| Vec::from_iter(row.iter().map(|value| value.rem_euclid(50.0)));
    sandbox.write("angles", as_text(&Vec::from_iter(blobs(600, 6, 1).into_iter().map(wrapped))));
    assert!(sandbox.run("auto angles --period 50").stdout == cycle(3, 600));
    let stretched = |(at, row): (i32, Vec<f64>)| {
        Vec::from_iter(row.iter().map(|value| value * 10_f64.powi(at % 7)))
    };
    sandbox.write("lengths", as_text(&Vec::from_iter((0..).zip(blobs(600, 6, 1)).map(stretched))));
    sandbox.write("weights", "1\n1\n8\n".repeat(200));
    let printed = sandbox.run("auto lengths --metric cosine --weights weights");
    assert!(printed.stdout == cycle(3, 600));
    assert_mentions(&printed.stderr, &["80.0%"]);
}

#[test]
fn only_named_columns_in_unlike_units_are_standardised() {
    let sandbox = Sandbox::new();
    let mut rows = blobs(600, 3, 1);
    let mut random = fastrand::Rng::with_seed(2);
    rows.iter_mut().for_each(|row| row[2] = 5000.0 * gaussian(&mut random));
    for (names, flags, is_scaled) in [
        ("age visits income", "", true),
        ("a(nm) b(nm) c(K)", "", true),
        ("age visits income", "--scale none", false),
        ("", "", false),
        ("PC1 PC2 PC3", "", false),
        ("x y z", "", false),
        ("a(nm) b(nm) c_nm", "", false),
        ("Xpos Ypos Zpos", "", false),
        ("a(mean) b(mean) c(mean)", "", true),
    ] {
        sandbox.write("in", format!("{names}\n{}", as_text(&rows)));
        let printed = sandbox.run(&format!("auto in {flags} --out-dir run -o -"));
        assert_eq!(printed.stderr.contains("--scale none"), is_scaled, "{names}");
        assert_eq!(printed.stdout == cycle(3, 600), is_scaled, "{names}");
        assert!(sandbox.run("assign run in").stdout == printed.stdout);
    }
}

#[test]
fn rare_genes_are_no_other_unit() {
    let sandbox = Sandbox::new();
    let letters = || ('a'..='h').flat_map(|a| ('a'..='h').map(move |b| format!("gene{a}{b} ")));
    let mut rows = blobs(600, 64, 1);
    for (at, row) in rows.iter_mut().enumerate() {
        (3..64).for_each(|column| row[column] = f64::from(at % 200 == column));
    }
    sandbox.write("in", format!("{}\n{}", String::from_iter(letters()), as_text(&rows)));
    let printed = sandbox.run("auto in");
    assert!(printed.stdout == cycle(3, 600) && !printed.stderr.contains("--scale"));
}

#[test]
fn one_wild_value_is_no_other_unit() {
    let sandbox = Sandbox::new();
    sandbox.write("in", format!("length width depth\n{}0 99999 0\n", as_text(&blobs(600, 3, 1))));
    assert!(sandbox.run("auto in").stderr.contains("3 clusters in 601 rows"));
}

#[test]
fn the_least_population_counts_repeated_rows() {
    for columns in [2, 8] {
        let sandbox = Sandbox::new();
        let group = Vec::from_iter(blobs(3000, columns, 1).into_iter().step_by(3));
        let far = Vec::from_iter(
            group[..100].iter().map(|row| Vec::from_iter(row.iter().map(|own| own + 90.0))),
        );
        sandbox.write("stack", as_text(&group) + &as_text(&far[..1]).repeat(900));
        assert_mentions(&sandbox.run("auto stack --min-population 500").stderr, &["2 clusters"]);
        sandbox.write("few", as_text(&group).repeat(9) + &as_text(&far));
        assert_mentions(&sandbox.run("auto few --min-population 100").stderr, &["2 clusters"]);
        assert_mentions(&sandbox.run("auto few --min-population 500").stderr, &["1 cluster"]);
    }
}

#[test]
fn a_short_path_is_thinned_if_its_file_has_a_time() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut place = [0.0; 3];
    let frame = |time: i32| {
        place = place.map(|value| 0.98 * value + gaussian(&mut random));
        format!("{time} {} {} {}\n", place[0], place[1], place[2])
    };
    sandbox.write("in", String::from("time x y z\n") + &String::from_iter((0..1500).map(frame)));
    let printed = sandbox.run("auto in --out-dir run --report page.html");
    assert_mentions(&printed.stderr, &["closely in time", "1 cluster in 1500 rows"]);
    assert_mentions(&sandbox.refused("auto --from run --clusters 1000"), &["independent rows"]);
    assert_mentions(&sandbox.refused("auto in -k 100"), &["independent", "Pass -k"]);
}

#[test]
fn degenerate_rows_get_an_answer_or_its_cause() {
    let sandbox = Sandbox::new();
    for columns in [1, 9] {
        let line = |value: &str| format!("{value} ").repeat(columns) + "\n";
        sandbox.write("equal", line("1.5").repeat(500));
        assert!(sandbox.run("auto equal --noise --report page.html").stdout == cycle(1, 500));
        assert_mentions(
            &sandbox.refused("auto equal --clusters 2"),
            &["only 1 distinct row", "at most 1"],
        );
        sandbox.write("three", ["0", "1", "9"].map(line).concat());
        for (flags, expected) in
            [("", "1\n1\n1\n"), ("--clusters 2", "1\n1\n2\n"), ("--clusters 3", "1\n2\n3\n")]
        {
            assert_eq!(sandbox.run(&format!("auto three {flags}")).stdout, expected, "{flags}");
        }
    }
    assert_mentions(
        &sandbox.refused("auto three --clusters 2 --min-barrier 1"),
        &["--min-barrier"],
    );
    sandbox.write("tiny", "1e-200\n2e-200\n9e-200\n");
    assert_mentions(&sandbox.refused("auto tiny"), &["too little to measure", "smaller unit"]);
}

#[test]
fn rows_that_are_near_to_all_others_join_no_clusters() {
    const ROWS: usize = 1200;
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |width: f64| Vec::from_iter((0..100).map(|_| width * gaussian(&mut random)));
    let centres = [(); 6].map(|()| noise(0.7));
    // Each row is nearer to the origin than to any other row.
    let mut topics = || {
        let row = |at: usize| noise(1.0).iter().zip(&centres[at % 6]).map(|(a, b)| a + b).collect();
        Rows::from_iter((0..ROWS).map(row))
    };
    let (rows, new_rows) = (topics(), topics());
    let sandbox = Sandbox::new();
    sandbox.write("new", as_text(&new_rows));
    for (hubs, search) in [(1, "exact"), (5, "approximate"), (150, "exact"), (150, "approximate")] {
        let hubs = Rows::from_iter((0..hubs).map(|_| noise(0.01)));
        sandbox.write("in", as_text(&rows) + &as_text(&hubs));
        sandbox.write("hubs", as_text(&hubs));
        let states = |words: &str| numbers(&sandbox.run(words).stdout);
        let found = states(&format!("auto in --search {search} --out-dir run -o -"));
        let (own, of_hubs) = found.split_at(ROWS);
        assert!((0..6).all(|at| !own[..at].contains(&own[at])) && own == own[..6].repeat(200));
        assert!(hubs.len() < 150 || of_hubs == [7.0; 150]);
        let strays = states("assign run new").into_iter().zip(own).filter(|(a, b)| a != *b);
        assert!(strays.count() < 10 && states("assign run hubs") == of_hubs);
        let with_noise = states("auto --from run --noise");
        assert!(with_noise[..ROWS].iter().all(|&state| state > 0.0));
    }
    // A group that holds most rows is no background.
    let most = Rows::from_iter(
        rows.iter().chain(&new_rows).step_by(6).chain(rows[1..].iter().step_by(6)).cloned(),
    );
    sandbox.write("in", as_text(&most) + &sandbox.read("hubs"));
    assert!(numbers(&sandbox.run("auto in --noise").stdout).iter().all(|&state| state > 0.0));
    // The shortest of rows without structure are no cluster.
    let scaled = |at: usize| noise(if at < 20 { 0.6 } else { 1.0 });
    sandbox.write("in", as_text(&Rows::from_iter((0..ROWS).map(scaled))));
    let printed = sandbox.run("auto in -v");
    assert!(printed.stdout == cycle(1, ROWS) && printed.stderr.contains(" hubs"));
    // Without groups, the other rows are a background to the dense ones.
    let hubs = Rows::from_iter((0..150).map(|_| noise(0.3)));
    sandbox.write("in", as_text(&hubs) + &as_text(&Rows::from_iter((0..ROWS).map(|_| noise(1.0)))));
    assert!(sandbox.run("auto in --noise").stdout == cycle(1, 150) + &"-1\n".repeat(ROWS));
    sandbox.write(
        "in",
        as_text(&hubs[..1]) + &as_text(&Rows::from_iter((0..ROWS).map(|_| noise(1.0)))),
    );
    assert!(sandbox.run("auto in").stdout == cycle(1, ROWS + 1));
}

#[test]
fn a_damaged_graph_is_refused_and_other_files_are_left_alone() {
    let sandbox = with_families(8);
    sandbox.run("auto in --out-dir run");
    sandbox.run("auto in --rows :600 --out-dir other");
    for name in ["neighbors.npy", "link_weights.npy", "proxies.npy"] {
        let path = sandbox.path("run").join(name);
        let whole = std::fs::read(&path).unwrap();
        std::fs::copy(sandbox.path("other").join(name), &path).unwrap();
        assert_mentions(&sandbox.refused("auto --from run"), &[name]);
        std::fs::write(&path, whole).unwrap();
    }
    sandbox.write("run/spanning_tree.npy", "mine");
    assert_mentions(&sandbox.refused("auto in --out-dir run"), &["not from an earlier run"]);
}

#[test]
fn hundreds_of_small_groups_are_not_lumped_and_a_large_one_beside_them_stays_whole() {
    const GROUPS: usize = 400;
    let mut random = fastrand::Rng::with_seed(1);
    let mut around = |centre: &[f64], width: f64| {
        Vec::from_iter(centre.iter().map(|own| own + width * gaussian(&mut random)))
    };
    let centres: Rows = (0..GROUPS).map(|_| around(&[0.0; 24], 1.0)).collect();
    let mut rows: Rows = (0..20 * GROUPS).map(|row| around(&centres[row % GROUPS], 0.5)).collect();
    rows.extend((0..8000).map(|_| around(&[10.0; 24], 1.0)));
    let sandbox = Sandbox::new();
    sandbox.write("in", as_text(&rows));
    let printed = sandbox.run("auto in --device cpu").stdout;
    let labels = Vec::from_iter(printed.lines());
    let (small, large) = labels.split_at(20 * GROUPS);
    assert!(large.iter().all(|&own| own == "1"));
    let count = std::collections::HashSet::<_>::from_iter(small).len();
    let strays = (GROUPS..small.len()).filter(|&row| small[row] != small[row - GROUPS]).count();
    assert!(count.abs_diff(GROUPS) <= 4 && strays < 80, "{count} groups, {strays} strays");
}
