//! The seven drop-in modes reproduce the files that moldyn/Clustering 1.3.2 wrote.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::iter::zip;
use std::path::{Path, PathBuf};

use common::Sandbox;
use flate2::read::GzDecoder;

fn case() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/wells6k")
}

fn unpacked(directory: &str) -> BTreeMap<String, String> {
    let paths = fs::read_dir(case().join(directory)).unwrap().map(|entry| entry.unwrap().path());
    let unpack = |path: PathBuf| {
        let text = std::io::read_to_string(GzDecoder::new(File::open(&path).unwrap())).unwrap();
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), text)
    };
    paths.map(unpack).collect()
}

fn rows(text: &str) -> Vec<Vec<f64>> {
    let data = text.lines().filter(|line| !line.starts_with('#'));
    data.map(|line| line.split_whitespace().map(|word| word.parse().unwrap()).collect()).collect()
}

fn keys(text: &str) -> (Vec<&str>, Vec<f64>) {
    let lines = text.lines().filter_map(|line| line.strip_prefix("#@   ")?.split_once(" = "));
    lines.map(|(key, value)| (key, value.parse::<f64>().unwrap())).unzip()
}

/// The old tool works in single precision, and prints six or seven digits.
fn agrees(name: &str, column: usize, ours: f64, theirs: f64) -> bool {
    let within = |tolerance: f64| (ours - theirs).abs() <= tolerance;
    match (name, column) {
        ("nn", 1 | 3) => (ours.sqrt() - theirs.sqrt()).abs() <= 2e-6 + 1e-5 * theirs.sqrt(),
        _ if name.starts_with("fe") => within(2e-6),
        _ if name.contains(".state") || name.starts_with("wtd") => within(1e-5 * theirs.abs()),
        (_, 1) if name.ends_with("nodes.dat") || name.ends_with("qmin.dat") => within(1e-4),
        (_, 2) if name.ends_with("transitions.dat") => within(1e-4),
        _ => ours == theirs,
    }
}

/// The same clusters, whose numbers may be swapped only where their lowest free energies are equal.
fn assert_same_level(name: &str, ours: &[f64], theirs: &[f64], energies: &[f64]) {
    let pairs: BTreeSet<_> = zip(ours, theirs).map(|(&a, &b)| (a as u32, b as u32)).collect();
    let (our_labels, their_labels): (BTreeSet<u32>, BTreeSet<u32>) = pairs.iter().copied().unzip();
    assert!(our_labels == their_labels && pairs.len() == our_labels.len(), "{name}");
    let depth = |label: u32| {
        let members = zip(theirs, energies).filter(|&(&own, _)| own == f64::from(label));
        members.fold(f64::INFINITY, |lowest, (_, &energy)| lowest.min(energy))
    };
    for (a, b) in pairs.into_iter().filter(|(a, b)| a != b) {
        assert!(a > 0 && b > 0 && depth(a) == depth(b), "{name}: {a} in place of {b}");
    }
}

fn assert_agreement(name: &str, ours: &str, expected: &BTreeMap<String, String>, chained: bool) {
    let theirs = expected.get(name).unwrap_or_else(|| panic!("the old tool wrote no {name}"));
    if name.ends_with("stats.txt") {
        let start = "~~~ state stats";
        return assert_eq!(ours.split_once(start).unwrap().1, theirs.split_once(start).unwrap().1);
    }
    let ((our_keys, our_values), (their_keys, their_values)) = (keys(ours), keys(theirs));
    assert_eq!(our_keys, their_keys, "{name}");
    assert!(zip(our_values, their_values).all(|(a, b)| (a - b).abs() <= 2e-5), "keys of {name}");

    let (ours, theirs) = (rows(ours), rows(theirs));
    assert!(ours.iter().map(Vec::len).eq(theirs.iter().map(Vec::len)), "shape of {name}");
    let level = if chained { name.trim_start_matches("remapped_") } else { name };
    if let Some((stem @ ("clust" | "wide"), _)) = level.split_once('.') {
        let energies = rows(&expected[if stem == "wide" { "fe_0.100000" } else { "fe" }]);
        return assert_same_level(name, &ours.concat(), &theirs.concat(), &energies.concat());
    }
    for (row, (ours, theirs)) in zip(ours, theirs).enumerate() {
        let same = (0..ours.len()).all(|column| agrees(name, column, ours[column], theirs[column]));
        assert!(same, "{name}, row {row}: {ours:?} in place of {theirs:?}");
    }
}

fn run_the_script(chained: bool) {
    let (sandbox, expected) = (Sandbox::new(), unpacked("expected"));
    unpacked("input").iter().for_each(|(name, text)| sandbox.write(name, text));
    let mut compared = Vec::new();
    let script = fs::read_to_string(case().join("commands.sh")).unwrap();
    for command in script.lines().filter_map(|line| line.strip_prefix("clustering ")) {
        let before = sandbox.files();
        let (words, redirection) = command.split_once(" > ").unzip();
        let printed = sandbox.run(words.unwrap_or(command));
        assert_eq!(printed.stderr, "", "{command}");
        match redirection {
            Some(name) => sandbox.write(name, printed.stdout),
            None => assert_eq!(printed.stdout, "", "{command}"),
        }
        for name in sandbox.files().into_iter().filter(|name| !before.contains(name)) {
            assert_agreement(&name, &sandbox.read(&name), &expected, chained);
            if !chained {
                sandbox.write(&name, &expected[&name]);
            }
            compared.push(name);
        }
    }
    compared.sort();
    assert_eq!(compared, Vec::from_iter(expected.into_keys()));
}

#[test]
fn each_command_on_the_files_of_the_old_tool() {
    run_the_script(false);
}

#[test]
fn each_command_on_our_own_files() {
    run_the_script(true);
}
