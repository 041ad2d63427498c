//! The public API, as another program sees it.

mod common;

use std::sync::{Arc, Mutex};

use clustering::ndarray::{Array2, array, s};
use clustering::{
    Control, Dbscan, DensityCluster, Devices, Engine, ErrorKind, Index, NoteKind, Points,
};
use common::points::*;
use common::*;

fn as_array(rows: &Rows) -> Array2<f64> {
    Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat()).unwrap()
}

fn as_lines(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|value| value.to_string() + "\n").collect()
}

fn engines() -> Vec<Engine> {
    let mut engines = vec![Engine::new(Devices::Cpu), Engine::new(Devices::Auto)];
    engines.extend(has_opencl().then(|| Engine::new(Devices::OpenCl)));
    engines
}

#[test]
fn methods_give_what_the_commands_print() {
    let (sandbox, rows, control) = (Sandbox::new(), blobs(900, 2, 7), Control::new());
    sandbox.write("in.txt", as_text(&rows));
    let rows = as_array(&rows);
    let points = Points::new(rows.view()).unwrap();
    let index = Index::new(&points, &Engine::new(Devices::Cpu), &control).unwrap();
    let tuned = DensityCluster::new().radius(0.7).unwrap().min_population(9);
    for (found, words) in [
        (DensityCluster::new().run(&index, &control), "cluster"),
        (tuned.run(&index, &control), "cluster -r 0.7 --min-population 9"),
        (Dbscan::new(0.3, 6).unwrap().run(&index, &control), "dbscan -r 0.3 --min-points 6"),
    ] {
        assert_eq!(
            as_lines(found.unwrap().labels()),
            sandbox.run(&format!("{words} in.txt")).stdout
        );
    }
}

#[test]
fn threads_share_an_index_for_its_own_and_other_rows() {
    let (rows, others) = (blobs(3000, 2, 5), blobs(200, 2, 6));
    let arrays = [&rows, &others].map(as_array);
    let [points, queries] = arrays.each_ref().map(|rows| Points::new(rows.view()).unwrap());
    for engine in engines() {
        let control = Control::new();
        let index = Index::new(&points, &engine, &control).unwrap();
        let ask = |radius: f64| {
            assert_eq!(
                as_lines(index.count(&[radius], &control).unwrap()),
                plain_pops(&rows, &rows, &[radius], 0.0)
            );
            let counts = index.around(&queries, &control).unwrap().count(&[radius], &control);
            assert_eq!(as_lines(counts.unwrap()), plain_pops(&others, &rows, &[radius], 0.0));
        };
        std::thread::scope(|scope| {
            [0.1, 0.5, 2.0].map(|radius| drop(scope.spawn(move || ask(radius))))
        });
    }
}

#[test]
fn other_rows_may_feel_a_period_that_the_rows_alone_do_not() {
    let (rows, others, control) = (array![[1.0], [2.0]], array![[359.5], [180.0]], Control::new());
    let points = Points::new(rows.view()).unwrap().with_periods(&[360.0]).unwrap();
    let queries = Points::new(others.view()).unwrap();
    let index = Index::new(&points, &Engine::new(Devices::Cpu), &control).unwrap();
    let counts = index.around(&queries, &control).unwrap().count(&[2.0], &control).unwrap();
    assert_eq!(counts, array![[1], [0]]);
}

#[test]
fn a_call_is_cancelled_at_any_step_and_the_next_one_works() {
    let rows = as_array(&blobs(4000, 2, 5));
    let points = Points::new(rows.view()).unwrap();
    for engine in engines() {
        let index = Index::new(&points, &engine, &Control::new()).unwrap();
        let steps = Arc::new(Mutex::new(Vec::new()));
        let seen = steps.clone();
        let watching = Control::new().on_progress(move |step, done| {
            assert!((0.0..=1.0).contains(&done));
            seen.lock().unwrap().extend((done == 1.0).then(|| step.to_owned()));
        });
        let expected = DensityCluster::new().run(&index, &watching).unwrap().labels();
        let steps = steps.lock().unwrap().clone();
        assert_eq!(
            steps[..4],
            ["finding nearest rows", "counting", "finding nearest rows", "linking"]
        );
        for last in steps.into_iter().take(4) {
            let switch = Control::new();
            let control = switch.clone().on_progress(move |step, _| {
                if step == last {
                    switch.cancel();
                }
            });
            let error = DensityCluster::new().run(&index, &control).err().unwrap();
            assert_eq!(error.kind(), ErrorKind::Cancelled);
        }
        assert_eq!(DensityCluster::new().run(&index, &Control::new()).unwrap().labels(), expected);
    }
}

#[test]
fn notes_and_errors_have_a_kind_and_name_no_flag() {
    let (engine, control) = (Engine::new(Devices::Cpu), Control::new());
    let rows = array![[0.0_f32], [0.0], [5.0], [5.0]];
    let points = Points::new(rows.view()).unwrap();
    let index = Index::new(&points, &engine, &control).unwrap();
    let found = Dbscan::new(1.0, 3).unwrap().run(&index, &control).unwrap();
    assert_eq!((found.labels(), found.notes()[0].kind()), (vec![-1; 4], NoteKind::AllNoise));
    assert_mentions(&found.notes()[0].to_string(), &["larger `radius`", "lower `min_points`"]);

    let none = Points::new(rows.slice(s![..0, ..])).unwrap();
    let around = index.around(&points, &control).unwrap();
    for (error, cause) in [
        (DensityCluster::new().run(&index, &control).err(), "a radius with `radius`"),
        (DensityCluster::new().run(&around, &control).err(), "the rows alone"),
        (Index::new(&none, &engine, &control).err(), "no rows"),
        (Points::new(array![[1.0], [f64::NAN]].view()).err(), "rows[1, 0]"),
        (index.count(&[-1.0], &control).err(), "not -1"),
    ] {
        let error = error.unwrap();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_mentions(&error.to_string(), &[cause]);
    }
}

#[test]
fn views_may_be_strided() {
    let columns = array![[0.0, 9.0, 0.3, 9.0, 5.0], [0.0, 9.0, 0.4, 9.0, 5.0]];
    let points = Points::new(columns.t().slice_move(s![..;2, ..])).unwrap();
    let control = Control::new();
    let index = Index::new(&points, &Engine::new(Devices::Auto), &control).unwrap();
    let counts = index.count(&[0.1, 0.5, 9.0], &control).unwrap();
    assert_eq!(counts, array![[1, 2, 3], [1, 2, 3], [1, 1, 3]]);
}
