//! The neighbour kernels, on inputs small enough for Oclgrind. Its findings, like any fall back to
//! the CPU, would show on stderr.

mod common;

use common::points::*;
use common::*;

fn on_device(sandbox: &Sandbox, words: &str) -> String {
    let printed = sandbox.run(&format!("{words} --device opencl"));
    let is_remark = |line: &str| {
        line.starts_with(['0', '1', '2', '3', '4', '5', '6', '7', '8', '9', ' '])
            || line.starts_with("radius")
            || line.starts_with("states")
            || line.starts_with("k ")
            || line.starts_with("in.txt: ")
    };
    assert!(printed.stderr.lines().all(is_remark), "{words}:\n{}", printed.stderr);
    printed.stdout
}

fn assert_as_on_cpu(sandbox: &Sandbox, words: &str) {
    assert_eq!(on_device(sandbox, words), sandbox.run(&format!("{words} --device cpu")).stdout);
}

fn check_pops(rows: &Rows, radii: &[f64], period: f64, flags: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", as_text(rows));
    let list = radii.iter().map(f64::to_string).collect::<Vec<_>>().join(",");
    let counts = on_device(&sandbox, &format!("pops in.txt -r {list} --period {period} {flags}"));
    assert_eq!(counts, plain_pops(rows, rows, radii, period), "{flags}");
}

#[test]
fn narrow_rows_are_counted_whole_in_parts_and_streamed() {
    if has_opencl() {
        let far_apart =
            |(row, values): (usize, Vec<f64>)| vec![values[0] + (row % 16) as f64 * 9.0, values[1]];
        let rows: Rows = lattice(2111, 2, 8).into_iter().enumerate().map(far_apart).collect();
        check_pops(&rows, &[0.5], 0.0, "--tune parts=2,group_size=32");
        check_pops(&rows[..401].to_vec(), &[10.0], 0.0, "--device-memory 14K --tune group_size=32");
    }
}

#[test]
fn periodic_rows_are_counted_at_several_radii() {
    if has_opencl() {
        check_pops(&lattice(263, 2, 40), &[0.1, 0.5, 0.3], 2.0, "--tune group_size=128");
    }
}

#[test]
fn wide_rows_are_counted() {
    if has_opencl() {
        check_pops(&lattice(131, 34, 3), &[0.6], 0.0, "");
    }
}

#[test]
fn fp16_rows_are_counted_in_a_tree_that_the_device_has_built() {
    if has_opencl() {
        check_pops(&lattice(131, 17, 3), &[0.4], 0.0, "--tune tensor=1,sort=device");
    }
}

#[test]
fn narrow_rows_are_counted_as_pairs_of_fp16_values() {
    if has_opencl() {
        check_pops(&lattice(67, 2, 9), &[0.3], 0.0, "--tune tensor=1,group_size=32");
    }
}

#[test]
fn weights_add_up_as_on_the_cpu() {
    if has_opencl() {
        let sandbox = Sandbox::new();
        sandbox.write("in.txt", as_text(&blobs(150, 3, 4)));
        assert_as_on_cpu(&sandbox, "pops in.txt --log-weights 3 -r 0.5,30 -q");
    }
}

#[test]
fn directions_are_counted_as_on_the_cpu() {
    if has_opencl() {
        let sandbox = Sandbox::new();
        let shifted = |row: Vec<f64>| row.iter().map(|value| value + 0.1).collect();
        sandbox
            .write("in.txt", as_text(&Vec::from_iter(lattice(131, 3, 3).into_iter().map(shifted))));
        // Only the last bits of the quotients say which parallel rows are no distance apart.
        assert_as_on_cpu(&sandbox, "pops in.txt --metric cosine -r 0");
    }
}

/// By default, Intel's vectoriser reorders the sum over this many columns.
#[test]
fn searches_give_the_last_bits_of_long_sums() {
    if has_opencl() {
        let sandbox = Sandbox::new();
        sandbox.write("in.txt", as_text(&blobs(20, 65, 3)));
        assert_as_on_cpu(&sandbox, "knn in.txt -k 1");
    }
}

#[test]
fn searches_give_the_states_of_the_cpu() {
    if has_opencl() {
        let sandbox = Sandbox::new();
        sandbox.write("in.txt", as_text(&blobs(277, 2, 3)));
        let expected = sandbox.run("cluster in.txt --device cpu").stdout;
        assert_eq!(on_device(&sandbox, "cluster in.txt"), expected);
        assert_eq!(on_device(&sandbox, "cluster in.txt --device-memory 20K"), expected);
        for words in ["auto in.txt -k 3", "knn in.txt -k 2 --device-memory 28K"] {
            assert_as_on_cpu(&sandbox, words);
        }
    }
}
