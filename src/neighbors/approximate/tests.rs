//! The approximate search against plain loops, and against itself on other back ends.

use std::collections::HashSet;

use ndarray::{Array2, Axis};
use proptest::prelude::*;

use super::far_groups::FarGroups;
use super::meetings::{Finder, among_all};
use super::quantized::{Quantized, Quantizer};
use crate::neighbors::testing::*;
use crate::neighbors::{Indexer, Neighbors};
use crate::points::Points;

const K: usize = 10;

fn near_rows(points: &Points, k: usize, on: &BackEnd) -> Neighbors {
    Indexer::new(points, &on.engine)
        .near_rows(points, &super::shuffled_rows(points), k, &on.control)
        .unwrap()
}

fn lists_of(found: &Neighbors) -> Vec<(Vec<u32>, Vec<f64>)> {
    let list = |row| (found.rows(row).to_vec(), found.distances_squared(row).to_vec());
    (0..found.len()).map(list).collect()
}

/// Groups of unlike size, which each fill six directions of the columns.
fn topics(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut noise =
        |shape| Array2::from_shape_simple_fn(shape, || random.f64() + random.f64() - 1.0);
    let (centres, mixing) = (noise((40, columns)), noise((6, columns)));
    let own = Vec::from_iter((0..rows).map(|row| (row * row % 1601).isqrt() % 40));
    centres.select(Axis(0), &own)
        + 0.4 * noise((rows, 6)).dot(&mixing)
        + 0.05 * noise((rows, columns))
}

/// The share of the links that lead no further than the `K`-th nearest row, for some of the rows.
fn recall(points: &Points, found: &Neighbors) -> f64 {
    let tried = (0..points.rows()).step_by(11);
    let of_row = |row: usize| {
        let square = |other: usize| points.distance_squared(row, points, other);
        let mut all = Vec::from_iter((0..points.rows()).map(square));
        let core = *all.select_nth_unstable_by(K, f64::total_cmp).1;
        found.rows(row).iter().filter(|&&other| square(other as usize) <= core).count()
    };
    tried.clone().map(of_row).sum::<usize>() as f64 / (K * tried.len()) as f64
}

#[test]
fn whole_numbers_meet_as_in_the_plain_loop_on_all_back_ends() {
    let mut back_ends = native_back_ends();
    back_ends.extend(device_back_ends(1000, &[""]));
    for_cases(wide_layout(), 12, 600, |case| {
        let points = case.points(..);
        let all = Vec::from_iter(0..points.rows() as u32);
        for on in &back_ends {
            let indexer = Indexer::new(&points, &on.engine);
            let quantizer = Quantizer::fit(&points, &all, indexer.simd());
            let (rows, some) =
                (quantizer.quantized(&all), quantizer.quantized(&all[..all.len().min(40)]));
            let values =
                |table: &Quantized, row| bytemuck::cast_slice::<_, i16>(table.row(row)).to_vec();
            let periods: &[u16] = bytemuck::cast_slice(&rows.periods);
            let mut finder = Finder::new(&rows, &indexer, &on.control);
            for width in [1, 16] {
                let lists =
                    among_all(&some, &rows, width, |all, lists| finder.hold(all, lists)).unwrap();
                for row in 0..some.len() {
                    let link = |&other: &u32| {
                        let columns =
                            values(&some, row as u32).into_iter().zip(values(&rows, other));
                        let apart = columns.map(|(a, b)| (i64::from(a) - i64::from(b)).abs());
                        let ways = apart
                            .zip(periods)
                            .map(|(apart, &own)| apart.min(i64::from(own) - apart));
                        (ways.map(|way| way * way).sum::<i64>(), other)
                    };
                    let mut expected = Vec::from_iter(all.iter().map(link));
                    expected.sort_unstable();
                    expected.truncate(width);
                    let found = lists.of(row).iter().map(|link| (link.square().into(), link.row()));
                    prop_assert_eq!(Vec::from_iter(found.take(all.len())), expected, "{}", on.name);
                }
            }
        }
        Ok(())
    });
}

#[test]
fn any_rows_get_full_lists_of_other_rows_with_about_their_distances() {
    let on = &native_back_ends().pop().unwrap();
    for_cases(prop_oneof![any_layout(), wide_layout()], 60, 900, |case| {
        let points = case.points(..);
        let k = K.min(points.rows() - 1);
        let lists = if k > 0 { lists_of(&near_rows(&points, k, on)) } else { Vec::new() };
        for (row, (others, squares)) in lists.into_iter().enumerate() {
            let distinct = HashSet::<u32>::from_iter(others.iter().copied().chain([row as u32]));
            prop_assert!(distinct.len() == k + 1 && squares.is_sorted());
            for (other, square) in others.into_iter().zip(&squares) {
                let error = points.distance_squared(row, &points, other as usize) - square;
                prop_assert!(
                    error.abs() <= 0.25 * squares[k - 1],
                    "row {}: {:e} of {:e}",
                    row,
                    error,
                    square
                );
            }
        }
        Ok(())
    });
}

#[test]
fn nine_in_ten_neighbours_are_found_whatever_the_scales_and_periods() {
    let plain = topics(2500, 24, 1);
    let changed = |change: &dyn Fn(usize, f64) -> f64| {
        Array2::from_shape_fn(plain.dim(), |(row, column)| change(row, plain[[row, column]]))
    };
    let on = &native_back_ends().pop().unwrap();
    for (name, rows, period) in [
        ("plain", plain.clone(), 0.0),
        ("angles", changed(&|row, value| value + 1.5 * (row % 3) as f64), 1.5),
        (
            "lengths over six orders",
            changed(&|row, value| value * 10_f64.powf(row as f64 / 400.0)),
            0.0,
        ),
        ("far groups", changed(&|row, value| value + 1e6 * (row % 4) as f64), 0.0),
        (
            "fill values",
            changed(&|row, value| if row % 50 == 0 { value - 9999.0 } else { value }),
            0.0,
        ),
        (
            "near copies",
            changed(&|row, value| if row % 3 == 0 { 1e-6 * value } else { value }),
            0.0,
        ),
    ] {
        let points = Points::new(rows.view()).unwrap().with_periods(&[period; 24]).unwrap();
        let recall = recall(&points, &near_rows(&points, K, on));
        assert!(recall > 0.93, "{name}: {recall}");
    }
}

#[test]
fn a_row_between_far_groups_finds_its_nearest_in_both() {
    // The groups mirror each other, so each has half of the nearest rows to the origin.
    let half = topics(1000, 24, 4) + 1000.0;
    let rows = ndarray::concatenate![Axis(0), Array2::zeros((1, 24)), half, -&half];
    let points = Points::new(rows.view()).unwrap();
    let on = &native_back_ends().pop().unwrap();
    let found = near_rows(&points, K, on);
    let exact = on.index(&points).knn(K, &on.control).unwrap();
    assert_eq!(found.distances_squared(0), exact.distances_squared(0));
    assert_eq!(found.rows(0).iter().filter(|&&row| row > 1000).count(), K / 2);
}

#[test]
fn the_rounding_of_distances_from_a_fill_value_parts_no_groups() {
    for centre in [8200.0, 24_600.0] {
        let mut rows = topics(1500, 24, 5) * 300.0 + centre;
        rows[[0, 1]] = 1e20;
        let points = Points::new(rows.view()).unwrap();
        assert!(FarGroups::find(&points, &Vec::from_iter(0..1500)).is_none());
    }
}

#[test]
fn far_groups_and_fill_values_need_no_exact_search_of_many_rows() {
    let plain = topics(12_000, 24, 3);
    let pairs = |shift: &dyn Fn(usize) -> f64| {
        let on = &native_back_ends().pop().unwrap();
        let rows = Array2::from_shape_fn(plain.dim(), |at| plain[at] + shift(at.0));
        near_rows(&Points::new(rows.view()).unwrap(), K, on);
        let work = *on.control.work();
        (work.pairs, work.exact_checks)
    };
    let (usual, _) = pairs(&|_| 0.0);
    let far_groups = pairs(&|row| 1e6 * (row % 3) as f64);
    let fill_values = pairs(&|row| if row % 100 == 0 { -9999.0 } else { 0.0 });
    for (pairs, exact_checks) in [far_groups, fill_values] {
        assert!(2 * pairs < 3 * usual && exact_checks < 12_000, "{pairs}, {exact_checks}, {usual}");
    }
}

#[test]
fn the_lists_do_not_depend_on_the_back_end_the_threads_or_the_order_of_the_rows() {
    let natives = native_back_ends();
    for period in [0.0, 1.5] {
        let rows = topics(1500, 37, 2);
        let lists = |rows: &Array2<f64>, on: &BackEnd| {
            let points = Points::new(rows.view()).unwrap().with_periods(&[period; 37]).unwrap();
            lists_of(&near_rows(&points, K, on))
        };
        let expected = lists(&rows, &natives[0]);
        // The second device has no room for the rows.
        for (on, uploads) in device_back_ends(37, &[""]).iter().zip([true, false]) {
            assert!(lists(&rows, on) == expected, "{}", on.name);
            assert_eq!(on.control.work().uploaded_bytes > 1500 * 37 * 2 * 10, uploads);
        }
        for (on, threads) in natives.iter().zip([1, 3, 8, 2]) {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            assert!(pool.install(|| lists(&rows, on)) == expected, "{}", on.name);
        }
        let mut reversed = lists(&rows.slice(ndarray::s![..;-1, ..]).to_owned(), &natives[0]);
        reversed.reverse();
        reversed.iter_mut().flat_map(|list| &mut list.0).for_each(|row| *row = 1499 - *row);
        assert!(reversed == expected);
    }
}
