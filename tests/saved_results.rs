//! What happens to states once they are found: where they go, and how they are used again.

mod common;

use common::{Sandbox, assert_mentions};

/// Two groups that trade places if the first two columns do. The third would swamp both.
const ROWS: &str = "0 9 100\n0.1 9 300\n0.2 9 200\n0.3 9 900\n9 0 700\n9 0.1 500\n9 0.2 800\n";
const STATES: &str = "1\n1\n1\n1\n2\n2\n2\n";

fn with_rows() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", ROWS);
    sandbox
}

#[test]
fn assign_takes_the_positions_that_were_clustered() {
    let sandbox = with_rows();
    sandbox.write("pair.txt", "0 8\n8 0\n");
    for columns in ["1,2", "2,1"] {
        sandbox
            .run(&format!("dbscan in.txt --columns {columns} -r 2 --min-points 2 --out-dir run"));
        let printed = sandbox.run("assign run in.txt");
        assert_eq!(printed.stdout, STATES);
        assert_mentions(&printed.stderr, &[&format!("taking columns {columns}")]);
        assert_eq!(sandbox.run("assign run pair.txt").stdout, "1\n2\n");
    }
    assert_eq!(sandbox.run("assign run pair.txt --columns 1,2").stdout, "2\n1\n");
}

#[test]
fn assign_follows_names_and_guesses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", format!("x y z\n{ROWS}"));
    sandbox.run("dbscan in.txt --columns x,y -r 2 --min-points 2 --out-dir run");
    sandbox.write("moved.txt", "z y x\n5 8 0\n5 0 8\n");
    assert_eq!(sandbox.run("assign run moved.txt").stdout, "1\n2\n");
    sandbox.write("other.txt", "a b c\n5 8 0\n");
    assert_mentions(&sandbox.refused("assign run other.txt"), &["3 columns", "--columns"]);
}

#[test]
fn no_output_silently_replaces_another() {
    let sandbox = with_rows();
    for (flags, cause) in [
        ("--out-dir run -o run/states.csv", "that --out-dir writes"),
        ("--out-dir run --report ./run/record.json", "that --out-dir writes"),
        ("-o same --report ./same", "the states go to ./same"),
        ("--report -", "Give -o"),
    ] {
        assert_mentions(&sandbox.refused(&format!("cluster in.txt {flags}")), &[cause]);
        assert_eq!(sandbox.files(), ["in.txt"]);
    }
    sandbox.run("cluster in.txt --out-dir run -o run/states.npy");
    sandbox.run("cluster --from run");
}

#[test]
fn an_empty_result_names_its_cause() {
    let sandbox = with_rows();
    let warning = |words: &str| sandbox.run(&format!("{words} in.txt --columns 1,2 -o out")).stderr;
    assert_mentions(&warning("cluster -r 0.15 --min-population 2 --core 5"), &["no visit lasts 5"]);
    assert_mentions(&warning("cluster -r 0.15 --min-population 5 --step 9"), &["or --step"]);
    assert_mentions(&warning("dbscan -r 1"), &["holds 4, not 5"]);
    assert_mentions(&sandbox.run("stats -s out").stderr, &["out has noise, which is state 0"]);
    assert_mentions(&sandbox.refused("cluster in.txt --core 0"), &["frames, at least 1"]);
}
