//! Files that are easily misread in silence: each is read right, or gets a word.

mod common;

use std::fs;

use common::points::*;
use common::*;

fn with_cases() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/cases")).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), sandbox.root().join(entry.file_name())).unwrap();
    }
    sandbox
}

#[test]
fn each_case_has_its_counts_and_says_what_was_decided() {
    let sandbox = with_cases();
    for (words, counts, said) in [
        ("hash-labels.csv --columns x,y", "1 2 2", &["warning", "line 3", "--comments no"][..]),
        ("hash-labels.csv --columns x,y --comments no", "3 2 2 2 2", &[]),
        ("percent-labels.tsv --columns x,y", "1 1", &["warning", "line 3", "--comments no"]),
        ("percent-labels.tsv --columns x,y --comments no", "2 2 2 2", &[]),
        ("opes.colvar", "2 2 1", &["opes.nlsteps", "bookkeeping"]),
        ("steered.colvar", "2 2 1", &["pull.d1_cntr", "metad.pace"]),
        ("names-then-units.txt", "2 2 1", &["as time"]),
        ("names-then-units.txt --columns x,y", "2 2 1", &[]),
        ("namd-cell.xst", "2 2 1", &["as time"]),
        ("namd-cell.xst --columns a_x,b_y,c_z", "2 2 1", &[]),
        ("long-ids.csv", "2 2 1", &["warning", "line 2", "too long", "--columns 2-3"]),
        ("long-ids.csv --columns ra,dec", "2 2 1", &[]),
        ("anaeig-split.xvg", "2 2 2 2 1", &["2 graphs"]),
        ("anaeig-xvg-none.xvg", "1 2 1 1 2 1", &["warning", "line 5", "starts again"]),
        ("coloured.ply", "2 2 1", &["red"]),
        ("cloud.ply", "2 2 1", &[]),
        ("points.off --skip 2", "2 2 1", &[]),
        ("rockstar.list --columns X,Y,Z", "2 2 1", &[]),
        ("sextractor.cat --columns X_IMAGE,Y_IMAGE", "2 2 1", &[]),
        ("cloudcompare.txt --columns X,Y,Z", "2 2 1", &[]),
        ("cloudcompare.txt --columns //X,Y,Z", "2 2 1", &[]),
    ] {
        let Printed { stdout, stderr } = sandbox.run(&format!("pops -r 0.6 {words}"));
        assert_eq!(stdout.trim().replace('\n', " "), counts, "{words}");
        assert_mentions(&stderr, said);
        assert!(!said.is_empty() || stderr.is_empty(), "{words}: {stderr}");
    }
}

#[test]
fn what_is_not_one_table_is_refused_with_a_cure_that_works() {
    let sandbox = with_cases();
    sandbox.write(
        "cut.ply",
        sandbox.read("cloud.ply").replace("vertex 3", "vertex 9").replace("3 0 1 2\n", ""),
    );
    sandbox.write("quote.csv", "name,x\n\"a,1\n".to_owned() + &"b,2\n".repeat(1_000_000));
    for (words, said) in [
        ("octave-two-matrices.txt", &["line 11", "centres", "file of its own"][..]),
        ("points.off", &["line 2", "--skip 2"]),
        ("mesh.off", &["--skip 2", "after line 6"]),
        ("cut.ply", &["cut short"]),
        ("quote.csv --columns x", &["line 2", "within 1 MiB"]),
    ] {
        assert_mentions(&sandbox.refused(&format!("pops -r 0.6 {words}")), said);
    }
    for row in [
        "[1.0, 2.0, 3.0]",
        "(1, 2, 3)",
        "[ 1.  2.  3.]",
        "7,\"[1.0, 2.0]\"",
        "array([1., 2., 3.])",
        "{1,2,3}",
        "a [1.0, 2.0, 3.0]",
        "POINT(1.0 2.0 3.0)",
        "<1.0, 2.0, 3.0>",
        "a,\"[1.0, 2.0]\"",
    ] {
        sandbox
            .write("lists", ["1", "4", "5"].map(|digit| row.replace("1", digit) + "\n").concat());
        let message = sandbox.refused("pops -r 0.6 lists");
        assert!(
            message.contains("list saved as text") && !message.contains("--columns"),
            "{message}"
        );
    }
}

#[test]
fn look_alikes_keep_their_coordinates() {
    let sandbox = with_cases();
    let rows = "0 0 0\n1 0.5 0\n2 5 5\n";
    for (above, flags, counts) in [
        ("# Time series data\n# units: nm\n", "", "1\n1\n1\n"),
        ("# Lennard Jones fluid\n# time S(q=1) S(q=2)\n", "", "2\n2\n1\n"),
        ("# 1 time\n# 2 x\n# 3 y\n# time x y\n", "", "2\n2\n1\n"),
        ("# my small catalogue\n# kpc pc mag\n", "--columns pc,mag", "2\n2\n1\n"),
        ("# time x y\n# s m m\n", "", "2\n2\n1\n"),
        ("#! FIELDS time cv.normalized ext.d_fict\n", "", "2\n2\n1\n"),
    ] {
        sandbox.write("in", above.to_owned() + rows);
        assert_eq!(sandbox.run(&format!("pops -r 0.6 in {flags}")).stdout, counts, "{above}");
    }
    sandbox.write("spaced.ply", sandbox.read("coloured.ply").replace("90\n", "90\n\n"));
    sandbox.write("mesh.obj", "o mesh\nv 0 0 0\nv .5 0 0\nv 5 5 5\nvn 0 0 1\nf 1 2 3\n");
    for words in ["spaced.ply", "mesh.obj --columns 2-4"] {
        assert_eq!(sandbox.run(&format!("pops -r 0.6 {words}")).stdout, "2\n2\n1\n");
    }
    sandbox.write("in", "1,2,\"(0.5, 1.5]\"\n".repeat(3));
    assert_mentions(&sandbox.refused("pops -r 1 in"), &["--columns 1-2"]);
}

#[test]
fn rows_that_all_pass_for_comments_get_a_warning_and_remarks_do_not() {
    let sandbox = Sandbox::new();
    for header in ["", "colour,x,y\n"] {
        sandbox.write("in", format!("{header}#ff0000,1,2\n#00ff00,3,4\n"));
        assert_mentions(&sandbox.run("sum in").stderr, &["--comments no"]);
        assert_eq!(sandbox.run("sum in --comments no --columns 2,3").stdout, "10\n");
    }
    sandbox.write("in", "name,x,y\na,1,2\n# new batch, as before, by hand\nb,3,4\n");
    assert_eq!(sandbox.run("sum in --columns 2,3").stderr, "");
}

#[test]
fn long_whole_numbers_get_a_warning_only_if_they_are_rounded() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "9007199254740992 1e30 0.12345678901234567\n9007199254740994 1 1\n");
    assert_eq!(sandbox.run("sum in").stderr, "");
    sandbox.write("in", "1 2\n".repeat(300_000) + "3 -9007199254740993\n");
    assert_mentions(&sandbox.run("sum in").stderr, &["line 300001: column 2", "too long"]);
    let header = "{'descr': '<i8', 'fortran_order': False, 'shape': (1,), }\n";
    let start = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    sandbox.write("in", [&start[..], &((1_i64 << 60) + 1).to_le_bytes()].concat());
    for words in ["sum in", "pops in -r 1"] {
        assert_mentions(&sandbox.run(words).stderr, &["row 0: column 1", "too long"]);
    }
}

#[test]
fn ids_and_distances_are_pointed_out() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let mut shuffled = Vec::from_iter(0..300);
    random.shuffle(&mut shuffled);
    let with_gaps = Vec::from_iter((0..300).map(|row| row * row + 1000));
    let measured = Vec::from_iter((0..300).map(|_| random.i32(0..2000)));
    for (first, are_ids) in [(shuffled, true), (with_gaps, true), (measured, false)] {
        let rows = first.iter().zip(blobs(300, 1, 1)).map(|(&id, row)| vec![id.into(), row[0]]);
        sandbox.write("in", as_text(&Vec::from_iter(rows)));
        let said = sandbox.run("pops in -r 1").stderr;
        assert_eq!(said.contains("an id, leave it out with --columns 2"), are_ids, "{said}");
    }
    sandbox.write("in", "0 1.5 2\n1.5 0 3\n2 3 0\n");
    assert_mentions(&sandbox.run("pops in -r 1").stderr, &["as distances are"]);
    sandbox.write("in", "0 1.5 2\n1.5 0 3\n2 4 0\n");
    assert_eq!(sandbox.run("pops in -r 1").stderr, "");
}
