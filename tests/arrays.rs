//! `sum`, `reduce`, `window` and `transform` on the native path.

mod array_reference;
mod common;

use array_reference::*;
use common::{Sandbox, assert_mentions, fails, succeeds};
use fastrand::Rng;

fn native(flags: &str) -> impl Fn(&Sandbox, &str) -> String {
    move |sandbox, words| sandbox.run(&format!("{words} {flags}")).stdout
}

#[track_caller]
fn piped(words: &str, input: &str) -> String {
    succeeds(Sandbox::new().command(words).write_stdin(input)).stdout
}

#[track_caller]
fn refusal(words: &str, input: &str) -> String {
    fails(Sandbox::new().command(words).write_stdin(input))
}

#[test]
fn every_reduction_matches_the_reference() {
    let mut random = Rng::with_seed(1);
    for kind in 0..5 * KINDS {
        let (rows, columns) = (random.usize(1..60), random.usize(1..6));
        let layers: Vec<_> =
            (0..=kind % 7).map(|_| hurtful(&mut random, kind, rows, columns)).collect();
        let flags = format!("--tune chunk={}", 1 << random.u32(..12));
        for per in ["all", "column", "row", "cell"] {
            check_reduce(&native(&flags), REDUCTIONS, per, &layers);
        }
    }
}

#[test]
fn long_series_match_the_reference() {
    let mut random = Rng::with_seed(2);
    for kind in 0..KINDS {
        let layers = [hurtful(&mut random, kind, 20_011, 2)];
        check_reduce(&native(""), REDUCTIONS, "all", &layers);
        check_reduce(&native(""), REDUCTIONS, "column", &layers);
    }
}

#[test]
fn every_window_matches_the_reference() {
    let mut random = Rng::with_seed(3);
    for kind in 0..4 * KINDS {
        let (rows, columns) = (random.usize(1..50), random.usize(1..4));
        let matrix = hurtful(&mut random, kind, rows, columns);
        let flags = format!("--tune chunk={}", 1 << random.u32(..12));
        for extent in extents([1, 2, 3, 8, 33, 1 << 40, 6][kind % 7]) {
            check_window(&native(&flags), "sum,count,mean,var,std,min,max", &extent, &matrix);
        }
    }
}

#[test]
fn expressions_match_the_reference() {
    check_expressions(&native(""), EXACT, 0.0);
    check_expressions(&native("--tune chunk=40"), ROUNDED, 1e-14);
    check_missing_in_expressions(&native(""));
}

#[test]
fn sums_are_correctly_rounded() {
    for (input, total) in [
        ("1 2 3\n", "6"),
        ("1e100 1 -1e100\n", "1"),
        (&"0.1\n".repeat(10), "1"),
        ("1e308 1e308\n", "inf"),
        ("1e308 1e308 -1e308\n", "1e+308"),
        ("inf -inf\n", "nan"),
        ("", "0"),
    ] {
        assert_eq!(piped("sum", input), format!("{total}\n"), "{input}");
    }
    assert_eq!(piped("sum --per column", "time a\n1 2\n3 4\n"), "4 6\n");
    assert_eq!(piped("sum --per row", "1 2\n3 4\n"), "3\n7\n");
}

#[test]
fn nothing_has_a_sum_but_no_mean() {
    let words = "reduce --op sum,count,mean,var,min,argmin,prod,norm2";
    for flags in ["", "-e x*y", "--each x", "--diagonal", "--paste"] {
        assert_eq!(piped(&format!("{words} {flags}"), ""), "0\n0\nnan\nnan\nnan\nnan\n1\n0\n");
    }
    assert_eq!(piped("sum --per column --rows 5:", "1 2\n"), "0 0\n");
    for words in ["sum --per row", "sum --per cell", "transform -e x", "window --op max --to-end"] {
        assert_eq!(piped(words, ""), "");
    }
}

#[test]
fn nothing_overflows_on_the_way() {
    assert_eq!(piped("reduce --op mean", "1e308 1e308\n"), "1e+308\n");
    assert_eq!(piped("reduce --op var", "1e308 -1e308 1e308\n"), "inf\n");
    let found = parse(&piped("reduce --op norm2 --per row", "3e200 4e200\n3e-200 4e-200\n"));
    assert_near(found[0][0], 5e200, 1e186, "norm2");
    assert_near(found[1][0], 5e-200, 1e-214, "norm2");
    let found = parse(&piped("reduce --op prod", "1e300 1e300 1e-300 1e-300\n"));
    assert_near(found[0][0], 1.0, 1e-15, "prod");
}

#[test]
fn a_huge_value_leaves_no_trace_in_later_windows() {
    let input = "1e17\n1\n2\n3\n3\n3\n";
    assert!(piped("window --op var --size 3", input).ends_with("\n1\n0.3333333333333333\n0\n"));
    assert_eq!(piped("window --op sum --size 2", "1\ninf\n2\n3\n"), "1\ninf\ninf\n5\n");
    let steady = piped("window --op mean,var --size 4 --ddof 0", &"0.1\n".repeat(100_000));
    assert!(steady.lines().skip(3).all(|line| line == "0.1 0"));
}

#[test]
fn a_window_needs_its_least_count() {
    let input = "1\n2\nNA\nNA\n5\n";
    assert_eq!(piped("window --op sum --size 2 --min-count 2", input), "nan\n3\nnan\nnan\nnan\n");
    assert_eq!(piped("window --op sum --size 2 --min-count 0", input), "1\n3\n2\n0\n5\n");
    assert_mentions(&refusal("window --op sum --size 2 --min-count 3", input), &["--min-count"]);
}

#[test]
fn missing_values_are_skipped_propagated_or_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "a,b,c\n1,2,3\n4,,nan\n7,NA,9\n");
    let printed = sandbox.run("sum in.csv");
    assert_eq!(printed.stdout, "26\n");
    assert_mentions(&printed.stderr, &["skipped 3 missing values"]);
    assert_mentions(&sandbox.run("window --op max --size 2 in.csv").stderr, &["skipped 3"]);
    assert_eq!(sandbox.run("sum --per column --missing propagate in.csv").stdout, "12 nan nan\n");
    let words = "window --op min --size 2 --missing propagate --columns c in.csv";
    assert_eq!(sandbox.run(words).stdout, "3\nnan\nnan\n");
    let message = sandbox.refused("sum --missing error --columns 1,3 in.csv");
    assert_mentions(&message, &["in.csv, line 3", "column 3"]);
    assert_eq!(sandbox.run("reduce --op sum -e a --missing error in.csv").stdout, "12\n");
}

#[test]
fn places_are_those_of_the_input() {
    let input = "0 0 0\n9 5 4\n0 0 0\n9 1 1\n";
    let words = "reduce --rows 1::2 --columns 2,3 --op";
    assert_eq!(piped(&format!("{words} min,argmin"), input), "1\n3 2\n");
    assert_eq!(piped(&format!("{words} argmin,argmax"), input), "3 2\n1 2\n");
    assert_eq!(piped(&format!("{words} argmin --per column"), input), "3 3\n");
    assert_eq!(piped(&format!("{words} argmin --per row"), input), "3\n2\n");
}

#[test]
fn a_place_among_values_keeps_its_column_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "5 6\n7 4\n");
    for name in ["out.csv", "out.npy"] {
        sandbox.run(&format!("reduce --op min,argmin in -o {name}"));
        assert_eq!(sandbox.run(&format!("transform {name}")).stdout, "4 nan\n1 2\n");
    }
}

#[test]
fn rows_are_chosen_as_in_python() {
    let sandbox = Sandbox::new();
    let numbers =
        |rows: &mut dyn Iterator<Item = usize>| rows.map(|n| format!("{n}\n")).collect::<String>();
    sandbox.write("a.txt", numbers(&mut (0..400_000)));
    sandbox.write("b.txt", numbers(&mut (400_000..400_010)));
    for (range, start, stop, step) in [
        ("399995:", 399_995, 400_010, 1),
        (":3", 0, 3, 1),
        ("::99999", 0, 400_010, 99_999),
        ("5:400005:7", 5, 400_005, 7),
        ("4:5", 4, 5, 1),
        ("9:2", 0, 0, 1),
        ("1::18446744073709551615", 1, 2, 1),
    ] {
        let printed = sandbox.run(&format!("transform -e (x+row)/2 a.txt b.txt --rows {range}"));
        assert!(printed.stdout == numbers(&mut (start..stop).step_by(step)), "{range}");
    }
    for range in ["-5:", "::0", "a:b", "1:2:3:4"] {
        assert_mentions(&sandbox.refused(&format!("sum a.txt --rows {range}")), &["--rows"]);
    }
}

#[test]
fn a_diagonal_ends_with_the_rows_or_the_columns() {
    let input = "1 2 3\n4 5 6\n7 8 9\n10 11 12\n";
    for (flag, expected) in [
        ("--diagonal", "15\n2\n"),
        ("--diagonal=1", "8\n1\n"),
        ("--diagonal=-2", "18\n3\n"),
        ("--diagonal=3", "0\nnan\n"),
        ("--diagonal=-9223372036854775808", "0\nnan\n"),
        ("--diagonal -e x^2", "107\n2\n"),
    ] {
        assert_eq!(piped(&format!("reduce --op sum,argmax {flag}"), input), expected, "{flag}");
    }
}

#[test]
fn a_header_name_wins() {
    let input = "y,psi:1,pi,md.bias\n1,2,3,4\n";
    assert_eq!(
        piped("transform -e y -e ${psi:1} -e pi -e md.bias -e x -e z", input),
        "1 2 3 4 1 3\n"
    );
    assert_eq!(piped("transform --each x-md.bias", input), "-3 -2 -1 0\n");
    assert_eq!(piped("transform --columns 4,2 -e $1/$2", input), "2\n");
    let input = "Time (ps),X (nm),Y,E\n1,2,3,4\n";
    assert_eq!(piped("transform -e x -e y -e time -e log(e) -e E", input), "2 3 1 1 4\n");
    assert_mentions(&refusal("transform -e x", "t,x (nm),x (px)\n1,2,3\n"), &["$2 or $3"]);
}

#[test]
fn columns_that_no_expression_uses_may_hold_text() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "kind,mass,speed\nowl,2,3\nwren,4,5\n");
    sandbox.run("transform -e speed*mass -e -mass in.csv -o out.csv");
    assert_eq!(sandbox.read("out.csv"), "speed*mass,'-mass\n6,-2\n20,-4\n");
    let other = "speed,kind,mass\n7,rook,10\n";
    let printed = succeeds(sandbox.command("transform -e speed-mass - in.csv").write_stdin(other));
    assert_eq!(printed.stdout, "-3\n1\n1\n");
    let message = refusal("transform -e c --missing error", "a,b,c\nowl,,\nwren,2,3\n");
    assert_mentions(&message, &["line 2", "column 3"]);
}

#[test]
fn an_expression_follows_fields_that_change() {
    let input = "#! FIELDS time a b\n0 1 2\n#! FIELDS time b c a\n1 3 4 5\n";
    assert_eq!(piped("transform --columns a,b -e b", input), "2\n3\n");
    assert_mentions(&refusal("transform -e b", input), &["line 3", "--columns b"]);
}

#[test]
fn cells_are_matched_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "p,q,r\n1,2,3\n");
    sandbox.write("b", "q,r,p\n20,30,10\n");
    assert_eq!(sandbox.run("sum --per cell a b").stdout, "11 22 33\n");
    assert_eq!(sandbox.run("transform --paste a b").stdout, "1 2 3 20 30 10\n");
}

#[test]
fn words_alone_have_no_sum() {
    for input in ["abc\n", "No such file\n"] {
        assert_mentions(&refusal("sum", input), &["line 1", "is text", "--header yes"]);
    }
    assert_eq!(piped("sum --header yes", "abc\n"), "0\n");
    assert_eq!(piped("sum --per column", "a,b\n"), "0 0\n");
}

#[test]
fn a_first_row_that_may_be_names_is_pointed_out() {
    let fractions = "0.5,1.5,2.5\n".repeat(3);
    for (input, is_doubtful) in [
        ("land,2010,2020\nPeru,1,2\nChad,3,4\n", true),
        ("x,20,10\n1,1,2\n2,3,4\n", true),
        ("0,1,2\n7,1,2\n", true),
        (&format!("400,450,500\n{fractions}"), true),
        (&format!("0,0,0\n{fractions}"), false),
        ("Ada,1815,1852\nAlan,1912,1954\n", false),
        ("0,1,2\n3,4,5\n", false),
        ("1,2,3\n7,1,2\n", false),
    ] {
        let printed = succeeds(Sandbox::new().command("sum --columns 2,3").write_stdin(input));
        assert_eq!(printed.stderr.contains("--header yes"), is_doubtful, "{input}");
    }
}

#[test]
fn files_side_by_side_must_match() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "1 2\n3 4\n");
    sandbox.write("b", "10\n20\n");
    sandbox.write("long", "1 1\n1 1\n1 1\n");
    assert_eq!(sandbox.run("transform --paste -e y*z a b").stdout, "20\n80\n");
    assert_eq!(
        sandbox.run("transform --paste b a b a b").stdout,
        "10 1 2 10 1 2 10\n20 3 4 20 3 4 20\n"
    );
    assert_eq!(sandbox.run("sum --per cell a long --rows :2").stdout, "2 3\n4 5\n");
    assert_mentions(
        &sandbox.refused("transform --paste -e x long a"),
        &["a ends after 2 rows", "long"],
    );
    assert_mentions(
        &sandbox.refused("sum --per cell a a a a long"),
        &["a ends after 2 rows", "long"],
    );
    assert_mentions(&sandbox.refused("sum --per cell a b"), &["b has 1 columns", "a has 2"]);
}

#[test]
fn a_mistake_in_an_expression_is_pointed_at() {
    for (expression, column, what) in [
        ("x + * y", 4, "expected a number"),
        ("x +", 3, "expected a number"),
        ("", 0, "expected a number"),
        ("(x + y", 6, "`)`"),
        ("x)", 1, "closes nothing"),
        ("2x", 1, "expected an operator"),
        ("x = 1", 2, "`==`"),
        ("x ? 1", 5, "`:`"),
        ("1 + sine(x)", 4, "no function `sine`"),
        ("atan2(x)", 0, "two arguments"),
        ("$0", 0, "from 1"),
        ("1 + ${a", 4, "expected a column"),
        ("x + z", 4, "the last is 2"),
        ("1 + é", 4, "no column is named \"é\""),
    ] {
        let message =
            fails(Sandbox::new().command("transform -e").arg(expression).write_stdin("1 2\n"));
        assert_mentions(
            &message,
            &[what, &format!("\n  {expression}\n  {}^\n", " ".repeat(column))],
        );
    }
}

#[test]
fn nesting_and_length_have_limits() {
    let run = |expression: &str| piped(&format!("transform -e {expression}"), "1\n");
    assert_eq!(run(&format!("{}x{}", "(".repeat(100), ")".repeat(100))), "1\n");
    assert_eq!(run(&format!("x{}", "+-x^1".repeat(1000))), "-999\n");
    for opening in ["(", "-", "abs(", "x^", "x?1:"] {
        let message = refusal(&format!("transform -e {}x", opening.repeat(20_000)), "1\n");
        assert_mentions(&message, &["deeper than 100"]);
    }
    let message = refusal(&format!("transform -e x{}", "+x".repeat(20_000)), "1\n");
    assert_mentions(&message, &["more than 10000 terms"]);
}

#[test]
fn unknown_tuning_is_refused() {
    for tuning in ["width=2", "vector_width=3", "groups=0", "fetch=random"] {
        assert_mentions(&refusal(&format!("sum --tune {tuning}"), "1\n"), &["--tune"]);
    }
}
