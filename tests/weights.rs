//! Rows that count for more or less than one.

mod common;

use common::points::{as_text, blobs};
use common::*;

/// The columns of `states.csv` with this name.
fn column(sandbox: &Sandbox, directory: &str, name: &str) -> Vec<f64> {
    let table = sandbox.read(&format!("{directory}/states.csv"));
    let at = table.lines().next().unwrap().split(',').position(|own| own == name).unwrap();
    table.lines().skip(1).map(|line| line.split(',').nth(at).unwrap().parse().unwrap()).collect()
}

/// `plain`, `weighted` with the weight in the middle, `weights` alone, and `repeated` that often.
fn with_whole_weights() -> (Sandbox, Vec<usize>) {
    let (sandbox, rows, mut random) =
        (Sandbox::new(), blobs(400, 2, 1), fastrand::Rng::with_seed(1));
    let weights = Vec::from_iter(rows.iter().map(|_| random.usize(..4)));
    let pairs = || rows.iter().zip(&weights);
    let weighted =
        Vec::from_iter(pairs().map(|(row, &weight)| vec![row[0], weight as f64, row[1]]));
    let repeated = Vec::from_iter(pairs().flat_map(|(row, &weight)| vec![row.clone(); weight]));
    sandbox.write("plain", format!("x y\n{}", as_text(&rows)));
    sandbox.write("weighted", format!("x w y\n{}", as_text(&weighted)));
    sandbox.write("weights", String::from_iter(weights.iter().map(|weight| format!("{weight}\n"))));
    sandbox.write("repeated", format!("x y\n{}", as_text(&repeated)));
    (sandbox, weights)
}

#[test]
fn whole_weights_give_the_populations_of_repeated_rows() {
    let (sandbox, _) = with_whole_weights();
    let expected = sandbox.run("pops -r 0.3 repeated --query plain").stdout;
    on_both_back_ends(&sandbox, "pops -r 0.3 weighted --weights w");
    sandbox.run("transform weighted -o weighted.npy");
    for input in [
        "weighted --weights w",
        "weighted.npy --weights 2",
        "plain --weights weights",
        "weighted --weights w --query plain",
        "weighted --weights w --query weighted",
    ] {
        assert_eq!(sandbox.run(&format!("pops -r 0.3 {input}")).stdout, expected, "{input}");
    }
    let part = |input: &str| sandbox.run(&format!("pops -r 0.3,0.1 --rows 7:300:3 {input}")).stdout;
    assert_eq!(part("weighted --weights w"), part("plain --weights weights"));
}

#[test]
fn shards_of_weights_add_up_and_know_their_weights() {
    let (sandbox, _) = with_whole_weights();
    let words = "pops -r 0.3 weighted --log-weights w";
    sandbox.run(&format!("{words} --shard 0/2 -o a"));
    sandbox.run(&format!("{words} --shard 1/2 -o b"));
    assert_eq!(sandbox.run("sum --per cell a b").stdout, sandbox.run(words).stdout);
    sandbox.run(&format!("{words} --kt 2 --shard 1/2 -o b"));
    assert_mentions(&sandbox.refused("sum --per cell a b"), &["digests differ"]);
}

#[test]
fn dbscan_has_the_cores_of_repeated_rows() {
    let (sandbox, weights) = with_whole_weights();
    let cores = |input: &str| {
        let printed = sandbox.run(&format!("dbscan -r 0.4 --min-points 12 --with core {input}"));
        Vec::from_iter(numbers(&printed.stdout).into_iter().skip(1).step_by(2))
    };
    let own = cores("weighted --weights w --out-dir run");
    assert!(own.contains(&0.0) && own.contains(&1.0));
    let repeated = own.into_iter().zip(weights).flat_map(|(core, weight)| vec![core; weight]);
    assert_eq!(Vec::from_iter(repeated), cores("repeated"));
    assert_eq!(
        sandbox.run("assign run weighted").stdout,
        sandbox.run("transform run/states.npy").stdout
    );
}

#[test]
fn a_biased_run_is_refused_and_then_gets_its_true_shares() {
    let sandbox = Sandbox::new();
    sandbox.write("in", include_str!("../data/BIASED"));
    assert_mentions(&sandbox.refused("auto in"), &["--log-weights opes.bias", "--kt"]);
    let table = numbers(include_str!("../data/BIASED").split_once('\n').unwrap().1);
    let weight = |row: &[f64]| (row[2] / 2.494).exp();
    let total: f64 = table.chunks(3).map(weight).sum();
    let size = total * total / table.chunks(3).map(|row| weight(row).powi(2)).sum::<f64>();
    for method in ["auto", "hdbscan --min-cluster-size 100", "cluster -r 0.2", "dbscan -r 0.1"] {
        let printed =
            sandbox.run(&format!("{method} in --log-weights opes.bias --kt 2.494 --out-dir run"));
        assert_mentions(&printed.stderr, &[&format!("effective sample size {size:.3}")]);
        assert!(!printed.stderr.contains("biased"));
        let share = |state: f64| {
            let own = table.chunks(3).zip(numbers(&printed.stdout)).filter(|own| own.1 == state);
            own.map(|own| weight(own.0)).sum::<f64>() / total
        };
        let (shares, energies) =
            (column(&sandbox, "run", "share"), column(&sandbox, "run", "free_energy"));
        assert!(
            shares.len() == 2
                && (shares[0] - share(1.0)).abs() + (shares[1] - share(2.0)).abs() < 1e-12
        );
        assert!((energies[0] + energies[1] - (share(1.0) / share(2.0)).ln().abs()).abs() < 1e-12);
        let row = column(&sandbox, "run", "representative_row")[0] as usize;
        assert_eq!(column(&sandbox, "run", "x")[0], table[3 * row + 1]);
        assert_mentions(&sandbox.read("run/record.json"), &["\"format\": 5"]);
        sandbox.run("report run");
    }
    sandbox.run("cluster in --weights none --out-dir run");
    assert!(!sandbox.path("run/row_weights.npy").exists());
}

#[test]
fn rows_with_no_weight_around_them_seed_nothing_and_are_saved() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "0 0\n0.1 0\n0.2 0\n5 -inf\n5.1 -inf\n5.2 -inf\nNA 7\n9 -900\n12 1\n12.1 1\n");
    let words = "cluster in -r 0.5 --min-population 2 --log-weights 2 --missing skip";
    let states = sandbox.run(&format!("{words} --out-dir run")).stdout;
    assert_eq!(states, "1\n1\n1\n1\n1\n1\nnan\n2\n2\n2\n");
    assert_eq!(sandbox.run("cluster --from run --min-population 2 --out-dir again").stdout, states);
    assert_eq!(sandbox.read("run/states.csv"), sandbox.read("again/states.csv"));
    sandbox.run("report again");
    assert_mentions(&sandbox.run(&format!("{words} --with free-energy")).stdout, &["\n1 inf\n"]);
}

#[test]
fn bad_weights_are_refused_by_their_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("x", "1\n2\n3\n");
    for (values, flags, words) in [
        ("1\n-2\n1\n", "--weights w", &["w, line 2", "-2", "from 0"][..]),
        ("1\nNA\n1\n", "--weights w", &["w, line 2", "missing"]),
        ("1\n1\ninf\n", "--weights w", &["w, line 3", "inf"]),
        ("0\n0\n0\n", "--weights w", &["zero", "all other"]),
        ("1\n1\n", "--weights w", &["2 weights", "3 rows"]),
        ("1 1\n1 1\n1 1\n", "--weights w", &["one value for each row"]),
        ("1\ninf\n1\n", "--log-weights w", &["w, line 2", "log-weight"]),
        ("-inf\n-inf\n-inf\n", "--log-weights w", &["all other"]),
        ("1\n1\n1\n", "--weights nowhere", &["neither", "nowhere"]),
        ("1\n1\n1\n", "--weights w --log-weights w", &["cannot be used"]),
        ("1\n1\n1\n", "--log-weights w --kt 0", &["above 0"]),
        ("1\n1\n1\n", "--weights w --kt 2", &["--kt"]),
        ("1\n1\n1\n", "--weights w -o w", &["would be lost"]),
    ] {
        sandbox.write("w", values);
        for command in ["pops", "dbscan"] {
            assert_mentions(&sandbox.refused(&format!("{command} -r 1 x {flags}")), words);
        }
    }
    sandbox.write("both", "x w\n1 1\n2 -1\n");
    assert_mentions(
        &sandbox.refused("pops -r 1 both --weights w"),
        &["both, line 3", "column 2 (\"w\")"],
    );
    sandbox.write("w", "1e308\n-1e308\n1e308\n");
    assert_eq!(sandbox.run("pops -r 1 x --log-weights w --kt 1e-300").stdout, "1.5\n3\n1.5\n");
    sandbox.write("w", "1\n1\n1e-40\n");
    assert_mentions(
        &sandbox.run("pops -r 0 x --weights w").stderr,
        &["1 of the weights", "count as 0"],
    );
}

#[test]
fn the_weights_follow_a_restart_and_must_be_in_the_order_of_the_inputs() {
    let (sandbox, start) = (Sandbox::new(), "#! FIELDS time x w\n0 0 1\n1 0.1 2\n");
    sandbox.write("moved", format!("{start}#! FIELDS time w y x\n2 4 7 0.2\n"));
    assert_mentions(&sandbox.refused("pops -r 1 moved --weights w"), &["pass --columns x\n"]);
    assert_eq!(sandbox.run("pops -r 1 moved --weights w --columns x").stdout, "7\n7\n7\n");
    sandbox.write("gone", format!("{start}#! FIELDS time x\n2 0.2\n"));
    assert_mentions(
        &sandbox.refused("pops -r 1 gone --weights w --columns x"),
        &["line 4", "is gone"],
    );

    sandbox.write("a", "1\n2\n");
    sandbox.write("b", "3\n");
    sandbox.run("transform b a -o swapped.npz");
    assert_mentions(
        &sandbox.refused("pops -r 1 a b --weights swapped.npz"),
        &["a has 2 rows", "same order"],
    );
    assert_eq!(sandbox.run("pops -r 0 b a --weights swapped.npz").stdout, "3\n1\n2\n");
}
