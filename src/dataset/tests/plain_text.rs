use proptest::prelude::*;

use super::*;

fn auto() -> ReadOptions {
    ReadOptions::default()
}

#[derive(Clone, Debug)]
struct Style {
    separator: &'static str,
    decimal_comma: bool,
    line_end: &'static str,
    header: bool,
    title: bool,
    quoted: bool,
    trailing_separator: bool,
    interruptions: bool,
    last_line_end: bool,
    encoding: &'static str,
}

fn styles() -> impl Strategy<Value = Style> {
    let pick = |options: &'static [&'static str]| proptest::sample::select(options);
    let separators = pick(&[" ", "   ", "\t", "\t\t", ",", ", ", ";", " ; ", "|"]);
    let encodings = pick(&["plain", "marked", "utf-16le", "utf-16be"]);
    (separators, pick(&["\n", "\r\n", "\r"]), encodings, any::<[bool; 7]>()).prop_map(
        |(separator, line_end, encoding, flags)| Style {
            separator,
            decimal_comma: flags[0] && (flags[3] || !separator.contains(',')),
            line_end,
            header: flags[1],
            title: flags[2],
            quoted: flags[3],
            trailing_separator: flags[4],
            interruptions: flags[5],
            last_line_end: flags[6],
            encoding,
        },
    )
}

fn save(rows: &[Vec<f64>], style: &Style) -> Vec<u8> {
    let line = |cells: Vec<String>| {
        let quote = |cell: &String| if style.quoted { format!("\"{cell}\"") } else { cell.clone() };
        let end = if style.trailing_separator { style.separator } else { "" };
        cells.iter().map(quote).collect::<Vec<_>>().join(style.separator) + end
    };
    let mut lines = Vec::new();
    if style.title {
        lines.extend(["Distances of the second run".to_owned(), String::new()]);
    }
    if style.header {
        lines.push(line((0..rows[0].len()).map(|column| format!("d{column}")).collect()));
    }
    for (index, row) in rows.iter().enumerate() {
        let mark = if style.decimal_comma { "," } else { "." };
        lines.push(line(row.iter().map(|value| format!("{value:?}").replace('.', mark)).collect()));
        if style.interruptions && index % 7 == 3 {
            lines.extend([String::new(), "# a remark, with 1 number".to_owned(), " ".to_owned()]);
        }
    }
    let text = lines.join(style.line_end) + if style.last_line_end { style.line_end } else { "" };
    let marked = format!("\u{feff}{text}");
    match style.encoding {
        "marked" => marked.into_bytes(),
        "utf-16le" => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "utf-16be" => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
}

fn tables() -> impl Strategy<Value = Vec<Vec<f64>>> {
    let value = prop_oneof![
        -1e3..1e3,
        (-9.0..9.0, -40..40).prop_map(|(x, e): (f64, i32)| x * 10f64.powi(e))
    ];
    (2..5usize, prop_oneof![3..8usize, 190..260usize]).prop_flat_map(move |(columns, rows)| {
        proptest::collection::vec(proptest::collection::vec(value.clone(), columns), rows)
    })
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_table_reads_the_same_however_it_is_saved(rows in tables(), style in styles()) {
        let read = load(save(&rows, &style), &auto()).map_err(|error| format!("{error:#}"));
        prop_assert!(read.as_ref().map(rows_of) == Ok(rows), "{:?} {:?}", style, read.err());
        prop_assert_eq!(&read.unwrap().labels()[1], if style.header { "d1" } else { "column 2" });
    }

    #[test]
    fn a_bad_cell_is_named_by_its_line(mut rows in tables(), style in styles(), at: usize) {
        let row = at % rows.len();
        let mark = if style.decimal_comma { "7,25e200" } else { "7.25e200" };
        rows[row][1] = 7.25e200;
        let plain = save(&rows, &Style { line_end: "\n", encoding: "plain", ..style.clone() });
        let line = 1 + String::from_utf8(plain).unwrap().lines().position(|l| l.contains(mark)).unwrap();
        assert_refused(load(save(&rows, &style), &auto()), &[&format!("in0, line {line}: column 2"), "1e150"]);
    }
}

#[test]
fn numbers_are_read_in_every_spelling() {
    for text in [
        "+1.5 -250\n",
        "1.5D+00 -0.25d3\n",
        "0.15D+01-0.25D+03\n",
        "1.50-250.00\n",
        "1,5 -250\n",
        "1,5;\u{2212}250\n",
        "\"1,5\",\"-250,0\"\n",
        "1.5, -250 # remark\n",
        "1.5 -250 # remark\n\x1a",
    ] {
        assert_reads(text, &auto(), &[[1.5, -250.0]]);
    }
    assert_reads("2.5-101 2.5+101\n", &auto(), &[[2.5e-101, 2.5e101]]);
    assert_reads("  1.125  2.250\n100.125200.250\n", &auto(), &[[1.125, 2.25], [100.125, 200.25]]);
    for text in ["1.234,5;2.000\n", "1\u{a0}234,5;2\u{a0}000\n", "\"1,234.5\",\"2,000\"\n"] {
        assert_reads(text, &auto(), &[[1234.5, 2000.0]]);
    }
    assert_reads("28,801;3\n", &auto(), &[[28.801, 3.0]]);
}

#[test]
fn near_numbers_are_text() {
    for cell in [
        "infant",
        "1.5x",
        "2024-01-02",
        "1-2",
        "1.2.3",
        "5%",
        "(1.5)",
        "1.5-",
        "1d2",
        "1e",
        "#DIV/0!",
    ] {
        for separator in [" ", ","] {
            let text =
                ["1.5 2\n", &format!("{cell} 3\n"), "4.5 5\n"].concat().replace(' ', separator);
            assert_refused(load(text, &auto()), &["in0, line 2: column 1", cell]);
        }
    }
}

#[test]
fn a_faulty_first_row_is_no_header() {
    for text in [
        "1 x\n2 3\n4 5\n",
        "x 1\n2 3\n4 5\n",
        "1.5x\n2\n3\n",
        "NA,NA\n1.5,2\n",
        "***** *****\n1.5 2\n3.5 4\n",
        "1 2\n3 4 5\n6 7 8\n",
    ] {
        assert_refused(load(text, &auto()), &["in0, line 1: "]);
    }
    assert_refused(load("1 2 3\n4 5\n", &auto()), &["line 2: the row has 2 fields", "has 3"]);
    assert_refused(load("1 2\nx y\n3 4\n", &auto()), &["line 2: column 1"]);
    assert_refused(
        load("a,b,c\n1.5,2\n3,4\n", &auto()),
        &["line 2: the row has 2 fields", "has 3"],
    );
}

#[test]
fn ambiguity_names_the_flag_that_settles_it() {
    let pairs = "1,5\n2,25\n";
    assert_refused(load(pairs, &auto()), &["line 1", "--delimiter comma", "--decimal comma"]);
    let comma =
        in_format(FormatOptions { decimal: Some(DecimalMark::Comma), ..Default::default() });
    assert_reads(pairs, &comma, &[[1.5], [2.25]]);
    let delimiter = Some(Delimiter::Byte(b','));
    assert_reads(
        pairs,
        &in_format(FormatOptions { delimiter, ..Default::default() }),
        &[[1.0, 5.0], [2.0, 25.0]],
    );
    assert_reads("x,y\n1,5\n", &auto(), &[[1.0, 5.0]]);

    assert_refused(load("x\n1,5\n2,5\n", &auto()), &["line 2", "--decimal comma"]);
    assert_reads(",x\n0,5\n1,7\n", &auto(), &[[5.0], [7.0]]);

    let thousands = "1,234\t7\n";
    assert_refused(load(thousands, &auto()), &["line 1", "--decimal"]);
    assert_reads(thousands, &comma, &[[1.234, 7.0]]);
    assert_reads(
        thousands,
        &in_format(FormatOptions { decimal: Some(DecimalMark::Point), ..Default::default() }),
        &[[1234.0, 7.0]],
    );

    let header = |header| in_format(FormatOptions { header: Some(header), ..Default::default() });
    let numbered = format!("0,1\n{}", "0.5,2.5\n".repeat(3));
    assert_refused(load(&numbered, &auto()), &["line 1", "--header"]);
    assert_reads(&numbered, &header(true), &[[0.5, 2.5]; 3]);
    assert_eq!(load(&numbered, &header(false)).unwrap().points.rows(), 4);
    let labelled = format!("id,0,1,2\n{}", "a,0.5,1.5,2.5\n".repeat(3));
    assert_reads(&labelled, &choosing("2-"), &[[0.5, 1.5, 2.5]; 3]);
    assert_refused(load("x,2020\n1.5,2\n3,4\n", &auto()), &["line 1", "--header yes"]);
    assert_reads("x,2020\n1.5,2\n3,4\n", &header(true), &[[1.5, 2.0], [3.0, 4.0]]);
}

#[test]
fn decimal_commas_may_first_appear_late() {
    let text = "1;2\n".repeat(500) + "3,5;4\n";
    assert_eq!(rows_of(&load(text, &auto()).unwrap())[500], [3.5, 4.0]);
    let mixed = "1;2\n".repeat(300) + "1.5;2\n3,5;4\n";
    assert_refused(load(mixed, &auto()), &["line 302", "--decimal"]);
}

#[test]
fn what_stands_above_the_rows_is_passed_over() {
    for top in [
        "Report,,\n,,\na,b,c\n",
        "Rows,2\nDate,2024-01-02\n\na,b,c\n",
        "a,b,c\nnm,nm,K\n",
        "Position,,Heat\na,b,c\n",
        "sep=,\na,b,c\n",
        "# a,b,c\n",
    ] {
        let read =
            assert_reads(&format!("{top}1,2,3\n4,5,6\n"), &auto(), &[[1., 2., 3.], [4., 5., 6.]]);
        assert_eq!(read.labels(), ["a", "b", "c"], "under {top:?}");
    }
    assert_reads("a b\n1 2\n\u{feff}a b\n3 4\n", &auto(), &[[1.0, 2.0], [3.0, 4.0]]);
}

#[test]
fn row_names_and_time_are_no_coordinates() {
    for text in [
        ",0,1\n0,1.5,2\n1,3,4\n",
        "frame,0,1\n0,1.5,2\n1,3,4\n",
        "     0  1\n0  1.5  2\n1    3  4\n",
        ",,a,b\n7,1,1.5,2\n7,2,3,4\n",
        "\"\",\"a\",\"b\"\n\"1\",1.5,\"2\"\n\"2\",3,\"4\"\n",
        "\"a\" \"b\"\n\"1\" 1.5 2\n\"2\" 3 4\n",
        "\ta\tb\nx\t1.5\t2\ny\t3\t4\n",
        "a,Time (ps),b\n1.5,0,2\n3,1,4\n",
        "# t (ns)  end to end  radius\n0 1.5 2\n1 3 4\n",
        "step,a,b\n0,1.5,2\n5,3,4",
    ] {
        assert_reads(text, &auto(), &[[1.5, 2.0], [3.0, 4.0]]);
    }
    assert_reads("Title\n\"5\" \"1\"\n\"3\" \"2\"\n", &auto(), &[[5.0, 1.0], [3.0, 2.0]]);
    assert_reads("# time series\n5 1\n3 2\n", &auto(), &[[5.0, 1.0], [3.0, 2.0]]);
    assert_reads("time x\n0 1\n", &choosing("x,time"), &[[1.0, 0.0]]);
    let streamed = with_files(&[b"time x\n0 1\n"], |paths| stream(paths, &auto()));
    assert_eq!(streamed.unwrap(), [[0.0, 1.0]]);
}

#[test]
fn a_text_column_is_refused_with_the_columns_that_work() {
    let row = "1,2,3,\"ALA, \"\"first\"\"\nof two\",5\n";
    let text = format!("a,b,c,residue,e\n{}", row.repeat(300));
    assert_refused(load(&text, &auto()), &["line 2: column 4 (\"residue\")", "--columns 1-3,5"]);
    assert_reads(&text, &choosing("1-3,5"), &[[1.0, 2.0, 3.0, 5.0]; 300]);
    assert_refused(load(text.clone() + "1,2,3,x,y\n", &choosing("e")), &["line 602: column 5"]);
    assert_refused(load(text + "1,2,3,\"x,5\n1,2,3,x,5\n", &choosing("e")), &["line 602", "quote"]);
}

#[test]
fn columns_are_chosen_by_position_or_name() {
    let text = "a,B (nm),\"c,d\",7\n1,2,3,4\n";
    let with_header = |list| ReadOptions {
        format: FormatOptions { header: Some(true), ..Default::default() },
        ..choosing(list)
    };
    assert_eq!(assert_reads(text, &with_header("3-,1"), &[[3.0, 4.0, 1.0]]).positions(), [3, 4, 1]);
    assert_reads(text, &with_header("b,\"c,d\""), &[[2.0, 3.0]]);
    assert_refused(load(text, &with_header("7")), &["column 7", "last is 4"]);
    assert_refused(load(text, &with_header("z")), &["\"z\"", "\"B (nm)\""]);
    assert_refused(load(text, &with_header("1,a")), &["twice"]);
    for list in ["", "0", "3-2", "1,,2", "99999999999999999999999"] {
        assert!(list.parse::<ColumnList>().is_err(), "{list:?}");
    }
}

#[test]
fn missing_values_stream_as_nan_but_are_no_coordinates() {
    for cell in ["", "NA", "nan", "-NaN", "#N/A", "\"\""] {
        let text = format!("x,y\n{cell},2\n3,inf\n");
        assert_refused(load(&text, &auto()), &["line 2: column 1 (\"x\")", "missing"]);
        assert_refused(load(&text, &choosing("y")), &["line 3: column 2", "infinite"]);
        let rows = with_files(&[text.as_bytes()], |paths| stream(paths, &auto())).unwrap();
        assert_eq!(format!("{rows:?}"), "[[NaN, 2.0], [3.0, inf]]");
    }
}

#[test]
fn only_an_unfinished_last_line_is_dropped() {
    for end in ["5", "5 ", "5 -", "5 6e-"] {
        assert_reads(&format!("1 2\n3 4\n{end}"), &auto(), &[[1.0, 2.0], [3.0, 4.0]]);
        assert_refused(load(format!("1 2\n3 4\n{end}\n"), &auto()), &["line 3"]);
    }
    assert_reads("1.5,2\n3,", &auto(), &[[1.5, 2.0]]);
    assert_reads("1.25 2.25\n3.25 4", &auto(), &[[1.25, 2.25], [3.25, 4.0]]);
    assert_refused(load("1 2\n3 4\n5 x", &auto()), &["line 3"]);
}

#[test]
fn inputs_are_stacked_and_their_lengths_kept() {
    let files: [&[u8]; 3] = [b"a,b\n1,2\n3,4\n", b"b a\n6 5\n", b"7 8\n"];
    let read = with_files(&files, |paths| Dataset::read(paths, &auto())).unwrap();
    assert_eq!(rows_of(&read), [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]);
    assert_eq!(
        read.row_map().sources().iter().map(|source| source.rows).collect::<Vec<_>>(),
        [2, 1, 1]
    );
    let unequal = with_files(&[b"1 2\n", b"3\n"], |paths| Dataset::read(paths, &auto()));
    assert_refused(unequal, &["in1: it gives 1", "in0 gives 2"]);
}

#[test]
fn a_stream_names_its_comments_inputs_and_lines() {
    with_files(&[b"", b"# shard 0/2\n1\n\n2\n"], |paths| {
        let mut reader = RowReader::open(paths, &auto()).unwrap();
        assert_eq!(reader.comments(), ["# shard 0/2"]);
        let block = reader.next_block().unwrap().unwrap();
        assert_eq!(block.values, [1.0, 2.0]);
        assert!(block.place(1).ends_with("in1, line 4"));
        assert!(reader.next_block().unwrap().is_none());
    });
}

#[test]
fn what_is_no_table_is_refused() {
    for text in ["", "\n \n", "# only this\n", "x,y\n"] {
        assert_refused(load(text, &auto()), &["in0", "no rows"]);
    }
    assert_refused(load(b"\0\0\x07\xcb\0\0\0\x16", &auto()), &[".xtc", "features"]);
    assert_refused(load((0..=255).collect::<Vec<u8>>(), &auto()), &["binary"]);
    assert_refused(load("1 ".repeat(MAX_COLUMNS + 1), &auto()), &["line 1", "limit"]);
    assert_eq!(load("1 ".repeat(70_000), &auto()).unwrap().points.columns(), 70_000);
}
