//! Each query on each back end against a plain double loop.

use ndarray::{Array2, Axis, s};
use proptest::prelude::*;

use super::testing::*;
use super::{Nearest, Neighbors, Populations};
use crate::device::Shard;
use crate::points::{NONE, Radius, Weights};
use crate::tiles::gathered;

type Outcome = Result<(), TestCaseError>;

fn plain_counts(distances: ndarray::ArrayView2<f64>, radii: &[Radius]) -> Array2<u32> {
    Array2::from_shape_fn((distances.nrows(), radii.len()), |(row, radius)| {
        let r = radii[radius].get();
        distances.row(row).iter().filter(|&&d2| d2 <= r * r).count() as u32
    })
}

/// Names only the first difference, as there may be thousands.
fn compare<'a, T: PartialEq + std::fmt::Debug + 'a>(
    found: impl IntoIterator<Item = &'a T>,
    expected: impl IntoIterator<Item = &'a T>,
    what: &str,
) -> Outcome {
    let (found, expected) = (Vec::from_iter(found), Vec::from_iter(expected));
    for place in 0..found.len().max(expected.len()) {
        prop_assert_eq!(found.get(place), expected.get(place), "{} at {}", what, place);
    }
    Ok(())
}

fn check_counts(case: &Case, back_ends: &[BackEnd]) -> Outcome {
    let points = case.points(..);
    let expected = plain_counts(case.distances_squared().view(), &case.radii);
    for on @ BackEnd { name, control, .. } in back_ends {
        compare(&on.index(&points).count_at(&case.radii, None, control).unwrap(), &expected, name)?;
    }
    Ok(())
}

/// Weighs around the rows themselves, or around the first third. The weights span less than 2^40.
fn check_weights(case: &Case, back_ends: &[BackEnd]) -> Outcome {
    let count = case.rows.nrows();
    let cut = if count % 4 == 3 { count / 3 } else { 0 };
    let mut random = fastrand::Rng::with_seed(count as u64);
    let scale = [1.0, 1e-300, 1e140][count % 3];
    // The last kind has all bits set, so that each word of a sum overflows.
    let weight = |row: usize| match (random.u8(..8), count % 5) {
        (0, _) if row > cut => 0.0,
        (_, 0) => 1_f64.next_down() * 0.5_f64.powi(random.i32(0..3) * 19),
        _ => scale * (1.0 + random.f64()) * 2_f64.powi(random.i32(-19..19) - 20),
    };
    let values = Vec::from_iter((cut..count).map(weight));
    let distances = case.distances_squared();
    let asking = distances.slice(s![..if cut > 0 { cut } else { count }, cut..]);
    let sum_within = |row: usize, radius: &Radius| {
        let near = asking
            .row(row)
            .into_iter()
            .zip(&values)
            .filter(|(d2, _)| **d2 <= radius.get() * radius.get());
        fsum::FSum::new().add_all(near.map(|(_, &weight)| weight)).value()
    };
    let sums_of = |row| case.radii.iter().map(move |radius| sum_within(row, radius));
    let expected = Vec::from_iter((0..asking.nrows()).flat_map(sums_of));
    let weights = Weights::new(values.clone(), |_| String::new()).unwrap();
    let (mut rows, queries) = (case.points(cut..), (cut > 0).then(|| case.points(..cut)));
    rows.weights = Some(weights);
    for on @ BackEnd { name, control, .. } in back_ends {
        let index = on.index(&rows);
        let around = queries.as_ref().map(|queries| index.around(queries, control).unwrap());
        let found = around.as_ref().unwrap_or(&index).populations(&case.radii, None, control);
        let Populations::Weighted(found) = found.unwrap() else { panic!("they are counts") };
        compare(&found, &expected, name)?;
    }
    Ok(())
}

#[test]
fn native_weights_add_up_as_fsum_does() {
    let back_ends = native_back_ends();
    for_cases(any_layout(), 40, 700, |case| check_weights(case, &back_ends));
}

#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn kernel_weights_add_up_as_fsum_does() {
    let wide = CaseLayout { columns: 20, radii: 2, ..CaseLayout::PLAIN };
    for (layout, tuning, cases, most_rows) in [
        (DEVICE_LAYOUTS[0], "", 14, 2500),
        (DEVICE_LAYOUTS[1], "group_size=64", 10, 900),
        (wide, "tensor=1", 4, 300),
        (CaseLayout { columns: 4, radii: 1, ..wide }, "tensor=1,group_size=32", 4, 300),
    ] {
        let back_ends = device_back_ends(layout.columns + 4, &[tuning]);
        for_cases(Just(layout), cases, most_rows, |case| check_weights(case, &back_ends));
    }
}

/// The first third of the rows asks about the rest.
fn check_foreign_queries(case: &Case, back_ends: &[BackEnd]) -> Outcome {
    let cut = case.rows.nrows().div_ceil(3);
    if cut == case.rows.nrows() {
        return Ok(());
    }
    let (queries, rows) = (case.points(..cut), case.points(cut..));
    let distances = case.distances_squared().slice_move(s![..cut, cut..]);
    let expected = plain_counts(distances.view(), &case.radii);
    let nearest = plain_nearest(&distances, |_, _| true);
    for on @ BackEnd { name, control, .. } in back_ends {
        let index = on.index(&rows);
        // This leaves the rows on the device.
        index.nearest(None, |_| 0, |_| 1, control).unwrap();
        let index = index.around(&queries, control).unwrap();
        compare(&index.count_at(&case.radii, None, control).unwrap(), &expected, name)?;
        compare(&pairs(index.nearest(None, |_| 0, |_| 1, control).unwrap()), &nearest, name)?;
    }
    Ok(())
}

fn plain_nearest(
    distances: &Array2<f64>,
    is_allowed: impl Fn(usize, usize) -> bool,
) -> Vec<(u32, f64)> {
    let of_row = |row: usize| {
        let mut best = (NONE, f64::INFINITY);
        for other in 0..distances.ncols() {
            if is_allowed(row, other) && distances[[row, other]] < best.1 {
                best = (other as u32, distances[[row, other]]);
            }
        }
        best
    };
    (0..distances.nrows()).map(of_row).collect()
}

fn pairs(nearest: Nearest) -> Vec<(u32, f64)> {
    nearest.rows.into_iter().zip(nearest.distances_squared).collect()
}

fn check_searches(case: &Case, back_ends: &[BackEnd]) -> Outcome {
    let points = case.points(..);
    let distances = case.distances_squared();
    let count = case.rows.nrows();
    let radius = case.radii[0];
    let within = |row: usize, other: usize| distances[[row, other]] <= radius.get() * radius.get();
    let mut random = fastrand::Rng::with_seed(count as u64);
    let keys: Vec<u32> = (0..count).map(|_| random.u32(..20)).collect();
    let mut ranks: Vec<u32> =
        (0..count as u32).map(|rank| if rank % 7 == 6 { NONE } else { rank }).collect();
    random.shuffle(&mut ranks);
    // Labels follow the first column, so that whole subtrees share one.
    let labels: Vec<u32> = case
        .rows
        .column(0)
        .iter()
        .map(|&x| u32::from(x < case.rows[[0, 0]]) + 2 * u32::from(random.u8(..) == 0))
        .collect();
    let asks = Vec::from_iter((0..count).map(|row| row % 5 != 4));

    let other = plain_nearest(&distances, |row, other| row != other);
    let lower = plain_nearest(&distances, |row, other| keys[other] < keys[row]);
    let bounded = plain_nearest(&distances, |row, other| {
        row != other && keys[other] < 3 && within(row, other)
    });
    let best_rank = |row: usize| {
        let foreign = (0..count)
            .filter(|&other| asks[row] && labels[other] != labels[row] && within(row, other));
        foreign.map(|other| ranks[other]).min().unwrap_or(NONE)
    };
    let links: Vec<u32> = (0..count).map(best_rank).collect();
    for on @ BackEnd { name, control, .. } in back_ends {
        let index = on.index(&points);
        let found = index.nearest(None, |_| 0, |_| 1, control).unwrap();
        compare(&pairs(found), &other, &format!("nearest on {name}"))?;
        let found = index.nearest(None, |row| keys[row], |row| keys[row], control).unwrap();
        compare(&pairs(found), &lower, &format!("lower on {name}"))?;
        if let Some(lists) = index.lists_to_keep(4, control).unwrap() {
            let found = index.nearest_with(Some(&lists), |row| keys[row], |row| keys[row], control);
            compare(&pairs(found.unwrap()), &lower, &format!("lower by lists on {name}"))?;
        }
        let found = index.nearest(Some(radius), |row| keys[row], |_| 3, control).unwrap();
        compare(&pairs(found), &bounded, &format!("bounded on {name}"))?;
        let order = &index.space.rows.order;
        let (keys, labels) = (gathered(&ranks, order), gathered(&labels, order));
        let found =
            index.link(radius, &keys, &labels, &|at| asks[order[at] as usize], control).unwrap();
        let found = Vec::from_iter((0..count).map(|at| found.at(at).0));
        compare(&found, &gathered(&links, order), &format!("link on {name}"))?;
    }
    Ok(())
}

/// Checks lists and pairs of ranks, around the rows themselves and around the first third.
fn check_neighbors(case: &Case, back_ends: &[BackEnd], most: usize) -> Outcome {
    let distances = case.distances_squared();
    let count = case.rows.nrows();
    let cut = count / 3;
    let sorted = |row: usize, first: usize| {
        let others = (first..count).filter(|&other| other != row);
        let mut all =
            Vec::from_iter(others.map(|other| (distances[[row, other]], (other - first) as u32)));
        all.sort_by(|a, b| a.partial_cmp(b).unwrap());
        all
    };
    let own = Vec::from_iter((0..count).map(|row| sorted(row, 0)));
    let foreign = Vec::from_iter((0..cut).map(|row| sorted(row, cut)));
    let k = [1, 2, 5, 16, 70, count][count % 6].min(count - 1).min(most);
    let check_lists = |found: Neighbors, expected: &[Vec<(f64, u32)>], k: usize, name: &str| {
        let list =
            |row| found.distances_squared(row).iter().copied().zip(found.rows(row).iter().copied());
        let found = Vec::from_iter((0..found.len()).flat_map(list));
        compare(
            &found,
            expected.iter().flat_map(|all| &all[..k]),
            &format!("{k} nearest on {name}"),
        )
    };
    let points = case.points(..);
    let queries = case.points(..cut);
    let rows = case.points(cut..);
    for on @ BackEnd { name, control, .. } in back_ends.iter().filter(|_| k > 0) {
        let index = on.index(&points);
        check_lists(index.knn(k, control).unwrap(), &own, k, name)?;
        let found = index.ranked_distances(k.div_ceil(2), k, control).unwrap();
        let expected = own.iter().flat_map(|all| [&all[k.div_ceil(2) - 1].0, &all[k - 1].0]);
        compare((0..count).flat_map(|row| found.distances_squared(row)), expected, name)?;
        if cut > 0 {
            let index = on.index(&rows);
            let k = k.min(count - cut);
            let found = index.around(&queries, control).unwrap().knn(k, control).unwrap();
            check_lists(found, &foreign, k, name)?;
        }
    }
    Ok(())
}

#[test]
fn native_neighbors_equal_the_plain_sort() {
    let back_ends = native_back_ends();
    for_cases(any_layout(), 60, 600, |case| check_neighbors(case, &back_ends, usize::MAX));
}

#[test]
fn kernel_neighbors_equal_the_plain_sort() {
    for (layout, tuning) in DEVICE_LAYOUTS.into_iter().zip(["", "group_size=64", ""]) {
        let back_ends = device_back_ends(layout.columns, &[tuning]);
        for_cases(Just(layout), 7, if layout.columns < 9 { 1500 } else { 400 }, |case| {
            // The small budget has no room for long lists.
            let (whole, streamed) = back_ends.split_at(back_ends.len() / 2);
            check_neighbors(case, whole, 200).and(check_neighbors(case, streamed, 5))
        });
    }
}

#[test]
fn native_counts_equal_the_plain_loop() {
    let back_ends = native_back_ends();
    for_cases(any_layout(), 125, 1100, |case| check_counts(case, &back_ends));
}

#[test]
fn native_searches_equal_the_plain_loop() {
    let back_ends = native_back_ends();
    for_cases(any_layout(), 50, 800, |case| check_searches(case, &back_ends));
}

#[test]
fn wide_rows_that_are_measured_in_stages_give_the_answers_of_the_plain_loop() {
    let back_ends = native_back_ends();
    for_cases(wide_layout(), 30, 260, |case| {
        check_counts(case, &back_ends)?;
        check_searches(case, &back_ends)?;
        check_neighbors(case, &back_ends, 5)
    });
}

#[test]
fn screens_rule_out_no_pair_that_matters() {
    let back_ends = tuned_native_back_ends("screen=1");
    let layout = |(layout, columns)| CaseLayout { columns, is_periodic: false, ..layout };
    for_cases((any_layout(), 65..200_usize).prop_map(layout), 24, 260, |case| {
        check_counts(case, &back_ends[back_ends.len() - 1..])?;
        check_searches(case, &back_ends[back_ends.len() - 1..])?;
        check_neighbors(case, &back_ends[back_ends.len() - 1..], 5)?;
        check_foreign_queries(case, &back_ends)
    });
    // Here many rows are so nearly as far as the last neighbour that rounding swaps them.
    let layout = CaseLayout { columns: 100, ..CaseLayout::PLAIN };
    check_neighbors(&Case::on_a_shell(layout, 0), &back_ends[..1], 1).unwrap();
    assert!(back_ends.iter().all(|on| on.control.work().screened > 10_000));
}

#[test]
fn native_foreign_queries_equal_the_plain_loop() {
    let back_ends = native_back_ends();
    for_cases(any_layout(), 30, 900, |case| check_foreign_queries(case, &back_ends));
}

#[test]
fn many_radii_take_several_passes_and_keep_their_order() {
    let layout = CaseLayout { radii: 40, ..DEVICE_LAYOUTS[0] };
    let back_ends = native_back_ends();
    for_cases(Just(layout), 6, 500, |case| check_counts(case, &back_ends));
}

#[test]
fn kernel_counts_equal_the_plain_loop() {
    for (layout, tunings) in DEVICE_LAYOUTS.into_iter().zip([
        &["", "group_size=64,span=16,launch=3", "cull=0,ptx=0"][..],
        &[""],
        &["", "group_size=128"],
        &[""],
    ]) {
        let back_ends = device_back_ends(layout.columns, tunings);
        for_cases(Just(layout), 12, if layout.columns < 9 { 3300 } else { 700 }, |case| {
            check_counts(case, &back_ends)
        });
    }
}

#[test]
fn kernel_searches_equal_the_plain_loop() {
    for (layout, tuning) in DEVICE_LAYOUTS.into_iter().zip(["", "group_size=64", "", ""]) {
        let back_ends = device_back_ends(layout.columns, &[tuning]);
        for_cases(Just(layout), 6, if layout.columns < 9 { 1500 } else { 500 }, |case| {
            check_searches(case, &back_ends)
        });
    }
}

#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn kernel_foreign_queries_equal_the_plain_loop() {
    for layout in [DEVICE_LAYOUTS[0], DEVICE_LAYOUTS[2]] {
        let back_ends = device_back_ends(layout.columns, &[""]);
        for_cases(Just(layout), 8, 1200, |case| check_foreign_queries(case, &back_ends));
    }
}

#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn kernels_divide_directions_as_the_plain_loop_does() {
    let layout = CaseLayout { columns: 13, are_directions: true, ..CaseLayout::PLAIN };
    let back_ends = device_back_ends(layout.columns, &[""]);
    for_cases(Just(layout), 6, 400, |case| {
        check_counts(case, &back_ends).and(check_neighbors(case, &back_ends, 5))
    });
}

/// On tensor cores where there are any, and else on their emulation, however many pairs are in doubt.
#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn fp16_rows_give_the_answers_of_the_plain_loop() {
    let wide = CaseLayout { columns: 20, radii: 2, ..CaseLayout::PLAIN };
    let directions =
        CaseLayout { columns: 70, is_single: false, are_directions: true, ..CaseLayout::PLAIN };
    let back_ends = device_back_ends(wide.columns, &["tensor=1"]);
    for_cases(Just(wide), 8, 500, |case| {
        check_counts(case, &back_ends)?;
        check_searches(case, &back_ends)?;
        check_neighbors(case, &back_ends, 5)
    });
    let back_ends = device_back_ends(directions.columns, &["tensor=1"]);
    for_cases(Just(directions), 6, 300, |case| check_counts(case, &back_ends));
}

#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn fp16_values_that_all_round_one_way_stay_within_their_margins() {
    let layout = CaseLayout { columns: 20, radii: 2, ..CaseLayout::PLAIN };
    let back_ends = device_back_ends(layout.columns, &["tensor=1"]);
    for seed in 0..6 * u64::from(effort()) {
        check_counts(&Case::against_fp16(layout, seed), &back_ends[..back_ends.len() / 2]).unwrap();
    }
}

#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn the_int8_prefilter_rules_out_no_pair_that_matters() {
    let layout = CaseLayout { columns: 100, ..CaseLayout::PLAIN };
    // With its int8 copy, a row takes the room of a longer one.
    let back_ends = device_back_ends(layout.columns + 30, &["tensor=1"]);
    for_cases(Just(layout), 2, 400, |case| check_counts(case, &back_ends));
    let whole = &back_ends[..back_ends.len() / 2];
    for seed in 0..u64::from(effort()) {
        check_counts(&Case::against_int8(layout, seed), whole).unwrap();
        // Here later blocks hold a few nearer rows, which go straight to the doubles.
        check_neighbors(&Case::on_a_shell(layout, seed), &back_ends, 1).unwrap();
    }
}

/// On tensor cores or their emulation, with one, two, three and four words for each lane.
#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn split_rows_give_the_counts_of_the_plain_loop() {
    for columns in [2, 3, 6, 10] {
        let layout = CaseLayout { columns, is_single: columns % 2 == 0, ..CaseLayout::PLAIN };
        let back_ends = device_back_ends(columns, &["tensor=1,group_size=32"]);
        for_cases(Just(layout), 6, 600, |case| check_counts(case, &back_ends));
        for seed in 0..2 * u64::from(effort()) {
            check_counts(&Case::on_a_shell(layout, seed), &back_ends).unwrap();
        }
        check_counts(&Case::of_all_sizes(layout), &back_ends).unwrap();
    }
}

#[test]
fn a_device_builds_the_tree_of_the_host() {
    let directions = CaseLayout { columns: 13, are_directions: true, ..CaseLayout::PLAIN };
    let host = native_back_ends().remove(0);
    for layout in [DEVICE_LAYOUTS[0], DEVICE_LAYOUTS[1], directions] {
        let back_ends = device_back_ends(layout.columns, &["sort=device"]);
        for_cases(Just(layout), 10, 9000, |case| {
            let points = case.points(..);
            let expected = host.index(&points).space.rows;
            for on in back_ends.iter().take(1) {
                let before = on.control.work().uploaded_bytes;
                let found = on.index(&points).space.rows;
                prop_assert!(on.control.work().uploaded_bytes > before, "the host has sorted");
                compare(&found.order, &expected.order, "the order")?;
                compare(&found.boxes, &expected.boxes, "the boxes")?;
                prop_assert!(found.copies().eq(expected.copies()));
                for block in 0..found.shape.blocks() {
                    let centres =
                        [&found, &expected].map(|rows| rows.block_centre(block, layout.columns));
                    let [found, expected] = centres;
                    prop_assert!(found.eq(expected));
                }
            }
            Ok(())
        });
    }
}

/// A device rounds the rotation of wide rows differently from the host, which may use the same
/// tree.
#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn a_tree_from_a_device_gives_the_answers_of_the_plain_loop() {
    let wide = CaseLayout { columns: 20, radii: 2, ..CaseLayout::PLAIN };
    for (layout, tuning, most_rows) in [
        (DEVICE_LAYOUTS[0], "sort=device", 2500),
        (DEVICE_LAYOUTS[2], "sort=device", 1200),
        (wide, "sort=device,tensor=1", 300),
    ] {
        let back_ends = device_back_ends(layout.columns, &[tuning]);
        let whole = &back_ends[..back_ends.len() / 2];
        for_cases(Just(layout), 6, most_rows, |case| {
            check_counts(case, whole).and(check_neighbors(case, whole, 5))
        });
    }
}

#[test]
fn rows_far_longer_than_local_memory_are_counted() {
    let layout = CaseLayout { columns: 4099, ..CaseLayout::PLAIN };
    let back_ends: Vec<_> =
        native_back_ends().into_iter().chain(device_back_ends(layout.columns, &[""])).collect();
    for_cases(Just(layout), 3, 140, |case| check_counts(case, &back_ends));
}

#[test]
fn shards_are_the_same_everywhere_and_add_up() {
    let layout = DEVICE_LAYOUTS[0];
    let back_ends: Vec<_> =
        native_back_ends().into_iter().chain(device_back_ends(layout.columns, &[""])).collect();
    for_cases(Just(layout), 8, 1500, |case| {
        let points = case.points(..);
        let shards_of = |back_end: &BackEnd| {
            let rows = back_end.index(&points);
            let parts: Vec<_> = (0..3)
                .map(|index| {
                    rows.count_at(&case.radii, Some(Shard { index, count: 3 }), &back_end.control)
                        .unwrap()
                })
                .collect();
            (
                rows.digest(&case.radii, &back_end.control).unwrap(),
                ndarray::stack(Axis(0), &[parts[0].view(), parts[1].view(), parts[2].view()])
                    .unwrap(),
            )
        };
        let first = shards_of(&back_ends[0]);
        prop_assert!(back_ends[1..].iter().all(|back_end| shards_of(back_end) == first));
        prop_assert_eq!(
            first.1.sum_axis(Axis(0)),
            plain_counts(case.distances_squared().view(), &case.radii)
        );
        Ok(())
    });
}
