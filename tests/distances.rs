//! Other metrics and scales, against the formulas of a textbook.

mod common;

use common::points::*;
use common::*;

fn numbers(text: &str) -> Rows {
    text.lines().map(|line| line.split(' ').map(|cell| cell.parse().unwrap()).collect()).collect()
}

fn cosine(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
    1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

fn kilometres(a: &[f64], b: &[f64]) -> f64 {
    let half = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let cosines = a[0].to_radians().cos() * b[0].to_radians().cos();
    2.0 * 6371.0088 * (half(a[0] - b[0]) + cosines * half(a[1] - b[1])).sqrt().asin()
}

/// Around the north pole, on the date line, and in between.
fn places(count: usize) -> Rows {
    let mut random = fastrand::Rng::with_seed(2);
    let mut place = |row: usize| match row % 3 {
        0 => vec![90.0 - random.f64() / 2.0, 360.0 * random.f64() - 180.0],
        1 => vec![random.f64() - 17.0, (359.5 + random.f64()) % 360.0 - 180.0],
        _ => vec![48.0 + random.f64(), 11.0 + random.f64()],
    };
    (0..count).map(&mut place).collect()
}

#[test]
fn counts_and_neighbours_are_those_of_the_textbook_on_both_back_ends() {
    let sandbox = Sandbox::new();
    type Distance = fn(&[f64], &[f64]) -> f64;
    for (rows, flags, distance, radius) in [
        (blobs(300, 3, 1), "--metric cosine -r 0.002", cosine as Distance, 0.002),
        (places(300), "--metric haversine -r 20000m", kilometres, 20.0),
    ] {
        sandbox.write("in", as_text(&rows));
        let counts = numbers(&on_both_back_ends(&sandbox, &format!("pops in {flags}"))[0].0.stdout);
        let metric = flags.split(" -r").next().unwrap();
        let nearest =
            numbers(&on_both_back_ends(&sandbox, &format!("knn in -k 3 {metric}"))[0].0.stdout);
        for (row, own) in rows.iter().enumerate() {
            let mut all = Vec::from_iter(rows.iter().map(|other| distance(own, other)));
            all.sort_by(f64::total_cmp);
            assert_eq!(counts[row], [all.partition_point(|&d| d <= radius) as f64], "{flags}");
            assert!(nearest[row].iter().zip(&all[1..]).all(|(a, b)| (a - b).abs() < 1e-7 * radius));
        }
    }
}

#[test]
fn a_direction_does_not_depend_on_the_length() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "3 4\n3e-200 4e-200\n3e149 4e149\n1.5e-323 2e-323\n-3 -4\n4 -3\n");
    assert_eq!(
        sandbox.run("pops in --metric cosine -r 1e-30,1.5").stdout,
        "4 5\n".repeat(4) + "1 2\n1 6\n"
    );
    sandbox.write("in", "1 0\n# a remark\n0 0\n0 1\n");
    assert_mentions(&sandbox.refused("pops in --metric cosine -r 1"), &["in, line 3", "zeros"]);
    assert_eq!(sandbox.run("pops in --metric cosine -r 1.1 --rows ::2").stdout, "2\n2\n");
}

#[test]
fn places_are_found_by_name_and_measured_in_any_unit() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "name,Lng,height,LAT\nsouth,0,1,-90\nalso,77,2,-90\nwest,-180,3,0\neast,180,4,0\nnorth,5,5,90\n");
    let run = |words: &str| sandbox.run(&format!("{words} in --metric haversine")).stdout;
    assert_eq!(
        run("pops -r 0,91deg,180deg,30000km"),
        "2 4 5 5\n2 4 5 5\n2 5 5 5\n2 5 5 5\n1 3 5 5\n"
    );
    assert_eq!(run("knn -k 1 --digits 6 --columns 2,4"), "0\n0\n0\n0\n10007.6\n");
    assert!(run("knn -k 1 --digits 6 --unit arcmin --keep name,lat").ends_with("north 90 5400\n"));

    sandbox.write("swapped", "151.2 -33.9\n151.3 -33.9\n");
    sandbox.write("three", "1 2 3\n");
    sandbox.write("misnamed", "lat,lon\n151.2,-33.9\n");
    sandbox.write("named", "pickup_lon,pickup_lat\n10,50\n10.01,50\n");
    sandbox.write("bare", "10 50\n10.01 50\n");
    for (inputs, nearest) in [
        ("named", "0.715\n0.715\n"),
        ("named --query bare", "0\n0\n"),
        ("named bare", "0\n0\n0\n0\n"),
    ] {
        assert_eq!(
            sandbox.run(&format!("knn -k 1 --digits 3 --metric haversine {inputs}")).stdout,
            nearest
        );
    }
    for (words, said) in [
        ("swapped --metric haversine -r 2km", &["line 1", "swapped", "--columns 2,1"][..]),
        ("misnamed --metric haversine -r 2km", &["swap their names"]),
        ("three --metric haversine -r 2km", &["latitude", "--columns"]),
        ("in --metric haversine -r 2", &["needs a unit"]),
        ("in --metric haversine -r 2parsec", &["arcsec"]),
        ("three -r 2km --metric euclidean", &["--metric haversine"]),
        ("three -r 2 --unit m --metric euclidean", &["--metric haversine"]),
        ("in --metric haversine -r 2km --scale range", &["--scale"]),
        ("three --metric cosine -r 1 --period 3", &["--period"]),
    ] {
        assert_mentions(&sandbox.refused(&format!("pops {words}")), said);
    }
}

#[test]
fn a_radius_that_was_found_can_be_given_back() {
    let sandbox = Sandbox::new();
    sandbox.write("places", as_text(&places(300)));
    sandbox.write("rows", as_text(&blobs(300, 3, 1)));
    for input in ["places --metric haversine --unit mi", "rows --metric cosine"] {
        for (command, flags) in [("dbscan", "-r auto"), ("cluster", "")] {
            let run =
                |flags: &str| sandbox.run(&format!("{command} {input} {flags} --with density"));
            let found = run(flags);
            let line = found.stderr.lines().find_map(|line| line.strip_prefix("radius "));
            let radius = line.unwrap().split(',').next().unwrap();
            assert_eq!(radius.ends_with("mi"), input.starts_with("places"));
            assert_eq!(run(&format!("-r {radius}")).stdout, found.stdout);
        }
    }
}

#[test]
fn each_scale_divides_by_its_own_spread() {
    let sandbox = Sandbox::new();
    // The mean is 5 and the deviation 2; the quartiles are 4 and 5.5.
    sandbox.write("in", [2, 4, 4, 4, 5, 5, 7, 9].map(|x| format!("{x} 0.1\n")).concat());
    sandbox.write("query", "12 4.1\n");
    sandbox.write("angles", "350\n10\n");
    for (kind, spread, of_period) in
        [("standard", 2.0, 12_f64.sqrt()), ("robust", 1.5, 2.0), ("range", 7.0, 1.0)]
    {
        let printed = sandbox.run(&format!("knn -k 1 in --query query --scale {kind}"));
        assert_mentions(&printed.stderr, &["no spread in column 2"]);
        assert!(
            (numbers(&printed.stdout)[0][0] - f64::hypot(3.0 / spread, 4.0)).abs() < 1e-12,
            "{kind}"
        );
        let printed = sandbox.run(&format!("knn -k 1 angles --period 360 --scale {kind}"));
        assert!((numbers(&printed.stdout)[0][0] - of_period / 18.0).abs() < 1e-12, "{kind}");
    }
}

#[test]
fn a_column_that_drowns_out_the_others_is_pointed_out() {
    let sandbox = Sandbox::new();
    for (factor, flags, is_said) in
        [(100.0, "", true), (3.0, "", false), (100.0, "--scale robust", false)]
    {
        let stretch = |row: Vec<f64>| vec![row[0], row[1] * factor];
        sandbox.write("in", as_text(&Vec::from_iter(blobs(99, 2, 1).into_iter().map(stretch))));
        let said = sandbox.run(&format!("pops in -r 1 {flags}")).stderr;
        assert_eq!(
            said.contains("column 2 carries") && said.contains("--scale"),
            is_said,
            "{said}"
        );
    }
}

#[test]
fn a_saved_clustering_applies_its_metric_its_scale_and_its_columns_again() {
    let sandbox = Sandbox::new();
    let far = |row: Vec<f64>| vec![row[0] * 1000.0, row[1]];
    for (rows, flags, radius) in [
        (blobs(300, 2, 1).into_iter().map(far).collect(), "--scale standard", "0.1"),
        (blobs(300, 2, 1), "--scale range --metric cosine", "0.001"),
        (places(300), "--metric haversine --columns a,b", "15km"),
    ] {
        let table = |header: &str, line: fn(&Vec<f64>) -> String, step| {
            String::from_iter(
                [header.to_owned()].into_iter().chain(rows.iter().step_by(step).map(line)),
            )
        };
        sandbox.write("in", table("a,b,tag\n", |row| format!("{},{},x\n", row[0], row[1]), 1));
        // Rows of one group alone would get another scale of their own.
        sandbox.write("new", table("note,b,a\n", |row| format!("y,{},{}\n", row[1], row[0]), 3));
        for method in ["auto", "cluster", &format!("dbscan -r {radius}"), "hdbscan"] {
            let states = sandbox
                .run(&format!("{method} in {flags} --keep tag --out-dir run"))
                .stdout
                .replace("x ", "");
            assert_mentions(&sandbox.read("run/record.json"), &["\"format\": 5"]);
            let expected =
                String::from_iter(states.lines().step_by(3).map(|state| format!("{state}\n")));
            assert_eq!(sandbox.run("assign run new").stdout, expected, "{method} {flags}");
            if !method.contains(' ') {
                assert_eq!(sandbox.run(&format!("{method} --from run")).stdout, states);
            }
        }
        assert_eq!(
            sandbox.run("assign run new --rows :1 --with distance").stdout.split(' ').nth(1),
            Some("0\n")
        );
    }
}

#[test]
fn directories_of_the_third_format_still_open() {
    let sandbox = Sandbox::new();
    let saved = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format-3");
    let with = |words: &str, name: &str| {
        succeeds(sandbox.command(words).arg(format!("{saved}/{name}"))).stdout
    };
    sandbox.write("new", "lon,lat\n-179.99,10\n20,50\n0,0\n");
    assert_eq!(with("assign -i new", "places"), "1\n2\n-1\n");
    assert_eq!(
        with("hdbscan --min-cluster-size 2 --with frame --from", "scaled"),
        "1 1\n1 2\nnan 3\n2 4\n2 5\n"
    );
}
