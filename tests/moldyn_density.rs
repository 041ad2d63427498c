//! `density`: its flags, its reused files, and where it differs from the old tool.

mod common;
mod old_files;

use common::{Sandbox, assert_mentions};
use old_files::OldFiles;

/// Two groups on a line, of which the first is the denser. Its lumping radius is 2.
fn with_two_groups() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.column("c", &[], "0 1 2 3 4 20 21 22");
    sandbox
}

fn write_blobs(sandbox: &Sandbox, name: &str, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut near = |centre: usize| 3.0 * centre as f64 + random.f64() + random.f64() + random.f64();
    let rows = (0..900).map(|row| format!("{:.2} {:.2}\n", near(row % 3), near(row % 2)));
    sandbox.write(name, String::from_iter(rows));
}

#[test]
fn the_published_workflow_gives_the_states_of_cluster() {
    for (seed, radius) in [(1, ""), (2, "-r 0.5"), (3, "--period 7.5")] {
        let sandbox = Sandbox::new();
        write_blobs(&sandbox, "coords", seed);
        let period = if radius.starts_with("--") { radius } else { "" };
        let density = |flags: &str| sandbox.run(&format!("density -f coords {flags} -v")).stdout;
        assert_mentions(&density(&format!("-pop -d fe -b nn {radius}")), &["counting"]);
        density(&format!("-T -1 -D fe -B nn -o cluster {period}"));
        sandbox.run("network -p 20 -b cluster -v");
        density(&format!("-i network_end_node_traj.dat -D fe -B nn -o microstates {period}"));
        sandbox.run("mpp -s microstates -l 50 -D fe -o microstates.mpp50 -v");
        sandbox
            .run(&format!("cluster coords --min-population 20 --link-radius auto -o one {radius}"));
        assert_eq!(sandbox.data("microstates"), sandbox.data("one"));
        assert!(sandbox.data("one").contains('3') && sandbox.path("op").exists());

        density(&format!("-T -1 -o direct -n 1 {radius}"));
        for name in sandbox.files().iter().filter(|name| name.starts_with("cluster.")) {
            assert_eq!(sandbox.data(name), sandbox.data(&name.replace("cluster", "direct")));
        }
    }
}

#[test]
fn a_pair_exactly_one_radius_apart_counts() {
    let sandbox = with_two_groups();
    sandbox.run("density -f c -R 1 2 1 --p pop");
    assert_eq!(sandbox.data("pop_1.000000"), "2 3 3 3 2 2 3 2");
    assert_eq!(sandbox.data("pop_2.000000"), "3 4 5 4 3 3 3 3");
}

#[test]
fn the_last_level_holds_every_frame() {
    let sandbox = with_two_groups();
    sandbox.column("fe", &[], "0 0 0 0 0 0.53 0.53 1.060001");
    sandbox.run("density -f c -D fe -T 0.53 0.53 -o clust");
    assert_eq!(sandbox.data("clust.0.53"), "1 1 1 1 1 2 2 0");
    assert_eq!(sandbox.data("clust.1.59"), "1 1 1 1 1 2 2 2");
    sandbox.run("noise -s clust.0.53 -o clean");
    assert_mentions(&sandbox.read("clean"), &["top level: clust.1.59"]);
}

#[test]
fn duplicates_and_tiny_inputs_have_an_answer() {
    let sandbox = Sandbox::new();
    for (frames, neighbors, level) in [
        ("5", "2 3.40282e+38 2 3.40282e+38", "1"),
        ("5 7", "1 4 3 3.40282e+38 0 4 3 3.40282e+38", "1 1"),
        ("5 5", "1 0 3 3.40282e+38 0 0 3 3.40282e+38", "1 1"),
    ] {
        sandbox.column("c", &[], frames);
        let warnings = sandbox.run("density -f c -b nn").stderr;
        assert_eq!(warnings.contains("lumping radius is 0"), frames == "5 5");
        assert_eq!(sandbox.data("nn"), neighbors);
        sandbox.run("density -f c -B nn -d fe -T -1 -o clust");
        assert_eq!(sandbox.data("clust.0.10"), level);
        assert_eq!(sandbox.data("fe"), level.replace('1', "0"));
    }
}

#[test]
fn frames_that_no_seed_reaches_are_one_more_state() {
    let sandbox = with_two_groups();
    for (seeds, states, warning) in [
        ("0 0 0 0 0 7 7 4000000000", "1 1 1 1 1 2 2 3", "in no seed"),
        ("0 0 0 0 0 0 0 0", "1 1 1 1 1 1 1 1", "-p of `network` is too high"),
    ] {
        sandbox.column("seeds", &[], seeds);
        assert_mentions(&sandbox.run("density -f c -i seeds -o states").stderr, &[warning]);
        assert_eq!(sandbox.data("states"), states);
    }
}

#[test]
fn reused_files_must_be_from_the_same_data() {
    let sandbox = with_two_groups();
    write_blobs(&sandbox, "first", 1);
    write_blobs(&sandbox, "second", 2);
    sandbox.run("density -f first -p pop -d fe -b nn");
    for flag in ["-D fe -T -1", "-B nn -T -1", "-i pop"] {
        let command = format!("density -f c {flag} -o out");
        sandbox.assert_refuses(&command, &["has 900 frames, but c has 8"]);
    }
    sandbox.assert_refuses("density -f second -B nn -T -1 -o out", &["nn is from other data"]);
    sandbox.assert_refuses("density -f first -B fe -T -1 -o out", &["fe, line", "4 values"]);
    let warning = |flags| sandbox.run(&format!("density {flags} -T 9 -o out")).stderr;
    assert_mentions(&warning("-f second -D fe"), &["fe seems to be from other data"]);
    assert_mentions(&warning("-f first -r 0.7 -B nn"), &["nn was made with other free energies"]);
}

#[test]
fn idle_flags_are_named_and_clashing_ones_refused() {
    let sandbox = with_two_groups();
    sandbox.run("density -f c -d fe");
    let warnings = sandbox.run("density -f c -D fe -r 1 -p pop -T -1").stderr;
    assert_mentions(&warnings, &["-r is ignored", "-p is ignored", "-T is ignored", "nothing"]);
    assert_eq!(sandbox.files(), ["c", "fe"]);
    sandbox.write("ragged", "1 2\n3\n");
    sandbox.assert_refuses("density -f ragged -d fe", &["ragged", "line 2"]);
    for (flags, cause) in [
        ("-o out", "-o needs"),
        ("-i fe -d out -o states", "cannot be used with"),
        ("-R 1 2 -b nn -p pop", "cannot be used with"),
        ("-R 1 2", "-R needs"),
        ("-R 1e-7 2e-7 -p pop", "share a file"),
        ("-r -1 -p pop", "a radius is"),
        ("-T 0.1 0.1 1 2 -o out", "'2'"),
        ("-T 0.1 0 -o out", "positive"),
        ("-T 0.125 -o out", "two decimals"),
        ("-T 0.1 0.01 1000 -o out", "limit"),
        ("-d fe -T -1 -o nowhere/out", "cannot write"),
    ] {
        sandbox.assert_refuses(&format!("density -f c {flags}"), &[cause]);
    }
}

#[test]
fn free_energies_of_other_frames_are_noticed_whatever_the_radius() {
    let sandbox = Sandbox::new();
    write_blobs(&sandbox, "first", 1);
    write_blobs(&sandbox, "second", 2);
    let reversed = Vec::from_iter(sandbox.read("first").lines().rev().map(str::to_owned));
    sandbox.write("reversed", reversed.join("\n"));
    // The second has pairs on its boundary, and the key rounds the third down across them.
    for radius in ["", "-r 0.5", "-r 0.500004"] {
        sandbox.run(&format!("density -f first -d fe {radius}"));
        let warning = |file| sandbox.run(&format!("density -f {file} -D fe -T 9 -o out")).stderr;
        assert_eq!(warning("first"), "");
        for file in ["second", "reversed"] {
            assert_eq!(warning(file).matches("fe seems to be from other data").count(), 1);
        }
    }
}

#[test]
fn an_unfit_lumping_radius_is_pointed_out_wherever_it_is_used() {
    let sandbox = Sandbox::new();
    let line = String::from_iter((0..99).map(|x| format!("{x}\n")));
    sandbox.write("c", format!("{line}1e4\n"));
    let warning = |flags| sandbox.run(&format!("density -f c {flags}")).stderr;
    assert_mentions(&warning("-d fe"), &["row 99", "consider -r 2\n"]);
    assert_eq!(warning("-r 2 -d fe -b nn"), "");
    assert_mentions(&warning("-D fe -B nn -T -1 -o out"), &["consider clustering cluster -r 2\n"]);
    assert_eq!(warning("-T -1 -o out").matches("warning").count(), 1);
    sandbox.write("c", line.repeat(2));
    assert_mentions(&warning("-r 2 -T -1 -o out"), &["lumping radius is 0"]);
}

#[test]
fn a_time_column_and_an_empty_range_are_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write("c", "#! FIELDS time x\n0 5\n1 5\n2 6\n");
    assert_mentions(&sandbox.run("density -f c -r 1 -p pop").stderr, &["column 1 of c is time"]);
    assert_eq!(sandbox.data("pop"), "2 2 1");
    assert_mentions(&sandbox.run("density -f c -T 0.1 0.1 -1 -o out").stderr, &["one level"]);
}
