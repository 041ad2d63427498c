use std::f64::consts::TAU;

use super::*;

const COLVAR: &str = "#! FIELDS time phi d.x metad.bias logweight\n\
    #! SET min_phi -pi\n#! SET max_phi pi\n 0.000 1.500 2.000 9.000 8.000\n 1.000 3.000 4.000 9.000 8.000\n";
const ROWS: [[f64; 2]; 2] = [[1.5, 2.0], [3.0, 4.0]];

fn names(text: &str) -> Vec<String> {
    assert_reads(text, &ReadOptions::default(), &ROWS).labels()
}

#[test]
fn plumed_declares_periods_and_bookkeeping() {
    let read = assert_reads(COLVAR, &ReadOptions::default(), &ROWS);
    assert_eq!((read.positions(), read.points.periods), (vec![2, 3], vec![TAU, 0.0]));
    let periods = |periods: &[f64]| ReadOptions {
        schema: Schema::Periods(Some(periods.into())),
        ..Default::default()
    };
    assert_eq!(load(COLVAR, &periods(&[7.0])).unwrap().points.periods, [7.0, 7.0]);
    assert_eq!(load(COLVAR, &periods(&[0.0, 5.0])).unwrap().points.periods, [0.0, 5.0]);
    assert_refused(load(COLVAR, &periods(&[1.0; 5])), &["--period has 5", "\"phi\""]);
    assert_eq!(["2pi", "2*PI", "360"].map(|p| parse_period(p).unwrap()), [TAU, TAU, 360.0]);
    assert!(["-1", "nan", "inf", "pie", ""].iter().all(|p| parse_period(p).is_err()));
}

#[test]
fn a_restart_keeps_every_row_and_follows_names() {
    assert_reads(&COLVAR.repeat(150), &ReadOptions::default(), &ROWS.repeat(150));
    let changed = format!("{COLVAR}#! FIELDS time d.x phi\n 2.000 6.000 5.000\n");
    assert_reads(&changed, &choosing("phi,d.x"), &[ROWS[0], ROWS[1], [5.0, 6.0]]);
    assert_refused(load(&changed, &choosing("2,3")), &["line 6", "--columns phi,d.x"]);
    assert_refused(load(&changed, &choosing("logweight")), &["line 6", "logweight"]);
}

#[test]
fn a_running_simulation_may_end_anywhere() {
    let more = "#! FIELDS time phi d.x metad.bias logweight\n 2.000 5.000 6.000 9.000 8.125";
    for end in 0..more.len() {
        assert_reads(&format!("{COLVAR}{}", &more[..end]), &ReadOptions::default(), &ROWS);
    }
}

#[test]
fn an_xvg_axis_is_time_only_if_it_says_so() {
    let legends = "@ legend on\n@ s0 legend \"Rg\"\n@ s1 legend \"Rg\\sX\\N\"\n";
    let timed = format!("# made by gmx\n@ xaxis label \"Time (ps)\"\n{legends}0 1.5 2\n1 3 4\n&\n");
    assert_eq!(names(&timed), ["Rg", "Rg\\sX\\N"]);
    assert_eq!(names("@ xaxis label \"Phi\"\n@ yaxis label \"Psi\"\n1.5 2\n3 4\n"), ["Phi", "Psi"]);
}

#[test]
fn xvg_sets_are_columns_if_they_share_x_and_else_rows() {
    let set = |label: &str, rows: &str| format!("@ yaxis label \"{label}\"\n{rows}&\n");
    let shared = set("vec 1", "0 1.5\n1 3\n")
        + "@ xaxis label \"Time (ps)\"\n"
        + &set("vec 2", "0 2\n1 4\n");
    assert_eq!(names(&shared), ["vec 1", "vec 2"]);

    let long = |y: u8| (0..400).map(|x| format!("{} {y}\n", x * x)).collect::<String>();
    let read = load(set("a", &long(1)) + &set("b", &long(2)), &ReadOptions::default()).unwrap();
    assert_eq!((read.points.rows(), &rows_of(&read)[399]), (400, &vec![399.0 * 399.0, 1.0, 2.0]));

    let stacked = "@ s0 legend \"Train\"\n".to_owned() + &set("y", "1.5 2\n") + &set("y", "3 4\n");
    let read = assert_reads(&stacked, &ReadOptions::default(), &ROWS);
    assert_eq!(read.labels()[1], "y");
    assert!(
        read.row_map().sources()[1].name.ends_with("in0 (set 2)")
            && read.row_map().sources()[1].rows == 1
    );
}

#[test]
fn comments_of_other_programs_name_the_columns() {
    assert_eq!(names("#Frame phi:2 psi:2\n1 1.5 2\n2 3 4\n"), ["phi:2", "psi:2"]);
    assert_eq!(names("#Frame       v\n     1 1.5 2.0\n     2 3.0 4.0\n"), ["v[1]", "v[2]"]);
    assert_eq!(names("#Frame v\n1 1.5 2\n2 3 4\n"), ["column 2", "column 3"]);
    let colvars = "# step  v\n0 ( 1.5 , 2 )\n# step  v\n1 ( 3 , 4 )\n";
    assert_eq!(names(colvars), ["v[1]", "v[2]"]);
    assert_reads(colvars, &choosing("v"), &ROWS);

    let openmm =
        "#\"Progress (%)\";\"Step\";\"Energy (kJ/mole)\";\"T (K)\"\n0.5%;1;1.5;2\n1.0%;2;3;4\n";
    assert_refused(load(openmm, &ReadOptions::default()), &["line 2: column 1", "--columns 3-4"]);
    assert_eq!(assert_reads(openmm, &choosing("3-4"), &ROWS).labels()[0], "Energy (kJ/mole)");
}

#[test]
fn arff_attributes_name_the_columns() {
    let text = "% note\n@RELATION r\n@ATTRIBUTE x REAL\n@attribute 'y z' real\n\
        @attribute class {0,noise}\n@DATA\n1.5,2,0\n% note\n3,4,'no, ise'\n";
    assert_eq!(assert_reads(text, &choosing("1,2"), &ROWS).labels(), ["x", "y z"]);
    assert_refused(load(text, &ReadOptions::default()), &["line 9: column 3", "--columns 1-2"]);
}
