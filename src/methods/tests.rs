//! The merge tree, the states and DBSCAN against their definitions, on each back end.

use ndarray::Array2;
use proptest::prelude::*;

use super::lumping::lumping_radius;
use super::*;
use crate::neighbors::Populations;
use crate::neighbors::testing::*;
use crate::points::NONE;

/// By row: the first member in `order` that it is connected to, if it is a member itself.
fn plain_components(distances: &Array2<f64>, radius: f64, order: &[usize]) -> Vec<Option<usize>> {
    let mut leaders = vec![None; distances.nrows()];
    for &start in order {
        let mut frontier = vec![start];
        while let Some(row) = frontier.pop() {
            if leaders[row].is_none() {
                leaders[row] = Some(start);
                frontier.extend(order.iter().filter(|&&other| {
                    leaders[other].is_none() && distances[[row, other]] <= radius * radius
                }));
            }
        }
    }
    leaders
}

/// From 1 by falling size, then by first row; 0 for `None`.
pub(super) fn plain_numbers<T: PartialEq>(labels: &[Option<T>]) -> Vec<u32> {
    let first = |row: usize| labels.iter().position(|label| *label == labels[row]).unwrap();
    let mut groups: Vec<usize> =
        (0..labels.len()).filter(|&row| labels[row].is_some() && first(row) == row).collect();
    groups.sort_by_cached_key(|&row| {
        (labels.iter().filter(|label| **label != labels[row]).count(), row)
    });
    (0..labels.len())
        .map(|row| {
            groups
                .iter()
                .position(|&group| labels[group] == labels[row])
                .map_or(0, |place| place as u32 + 1)
        })
        .collect()
}

fn plain_populations(distances: &Array2<f64>, radius: f64) -> Vec<u32> {
    distances
        .rows()
        .into_iter()
        .map(|row| row.iter().filter(|&&d2| d2 <= radius * radius).count() as u32)
        .collect()
}

fn nearest_of(
    distances: &Array2<f64>,
    row: usize,
    others: impl Iterator<Item = usize>,
) -> Option<usize> {
    others.min_by(|&a, &b| distances[[row, a]].total_cmp(&distances[[row, b]]))
}

fn check_method(case: &Case, back_ends: &[BackEnd]) -> Result<(), TestCaseError> {
    let points = case.points(..);
    let distances = case.distances_squared();
    let count = case.rows.nrows();
    let counting = case.radii[0];
    let linking = case.radii[case.radii.len() - 1];
    let populations = plain_populations(&distances, counting.get());
    let energies = free_energies(&Populations::Counted(populations.clone()));
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by(|&a, &b| energies[a].total_cmp(&energies[b]));
    let step: Decimal = "0.3".parse().unwrap();
    let grid = Grid::covering(Decimal::TENTH, step, energies[order[count - 1]]).unwrap();
    let below = |threshold: f64| &order[..order.partition_point(|&row| energies[row] <= threshold)];
    let levels: Vec<_> = grid
        .thresholds()
        .map(|threshold| plain_components(&distances, linking.get(), below(threshold)))
        .collect();

    let plain_states = |min_population: usize| {
        let mut seeds = vec![None; count];
        for level in &levels {
            for &leader in order.iter().filter(|&&row| level[row] == Some(row)) {
                let members: Vec<usize> =
                    (0..count).filter(|&row| level[row] == Some(leader)).collect();
                if members.len() >= min_population
                    && members.iter().all(|&row| seeds[row].is_none())
                {
                    members.iter().for_each(|&row| seeds[row] = Some(leader));
                }
            }
        }
        for &row in &order {
            let denser = nearest_of(
                &distances,
                row,
                (0..count).filter(|&other| energies[other] < energies[row]),
            );
            seeds[row] = seeds[row].or_else(|| seeds[denser?]);
        }
        plain_numbers(&seeds.into_iter().map(Some).collect::<Vec<_>>())
    };
    let expected = [1, 3, 20].map(|min_population| (min_population, plain_states(min_population)));

    for on @ BackEnd { name, control, .. } in back_ends {
        let link_radius = Some(RadiusOrAuto::Given(linking));
        let method = DensityCluster {
            radius: Some(counting),
            link_radius,
            step: Some(step.get()),
            ..Default::default()
        };
        let index = on.index(&points);
        let found = method.run(&index, control).unwrap();
        let cluster::Peaks { populations: counted, landscape, .. } =
            found.into_model(method.kind(), &points).unwrap();
        prop_assert_eq!(&counted, &Populations::Counted(populations.clone()), "on {}", name);
        let descent = Descent::find(&index, &energies, control).unwrap();
        for (number, level) in levels.iter().enumerate() {
            let peaks: Vec<_> = order.iter().filter(|&&row| level[row] == Some(row)).collect();
            let label = |leader: &Option<usize>| {
                peaks
                    .iter()
                    .position(|&&peak| Some(peak) == *leader)
                    .map_or(0, |place| place as u32 + 1)
            };
            let labels: Vec<u32> = level.iter().map(label).collect();
            let found = landscape.tree.labels_at(number, &descent);
            prop_assert_eq!(found, labels, "level {} on {}", number, name);
        }
        for (least, states) in &expected {
            prop_assert_eq!(&landscape.states(*least).0, states, "at {} on {}", least, name);
            let count = *states.iter().max().unwrap() as usize;
            prop_assert_eq!(landscape.state_counts()(*least), count);
        }
    }
    Ok(())
}

fn check_dbscan(case: &Case, back_ends: &[BackEnd]) -> Result<(), TestCaseError> {
    let points = case.points(..);
    let distances = case.distances_squared();
    let radius = case.radii[0];
    let populations = plain_populations(&distances, radius.get());
    let min_points = populations[0] + populations.len() as u32 % 2;
    let core: Vec<usize> =
        (0..populations.len()).filter(|&row| populations[row] >= min_points).collect();
    let components = plain_components(&distances, radius.get(), &core);
    let cluster_of = |row: usize| {
        let in_reach = core
            .iter()
            .copied()
            .filter(|&other| distances[[row, other]] <= radius.get() * radius.get());
        components[row].or_else(|| components[nearest_of(&distances, row, in_reach)?])
    };
    let expected = plain_numbers(&(0..populations.len()).map(cluster_of).collect::<Vec<_>>());
    for on @ BackEnd { name, control, .. } in back_ends {
        let found = Dbscan { radius: RadiusOrAuto::Given(radius), min_points }
            .run(&on.index(&points), control)
            .unwrap();
        prop_assert_eq!(&found.states, &expected, "on {}", name);
    }
    Ok(())
}

#[test]
fn native_trees_states_and_dbscan_follow_their_definitions() {
    let back_ends = [native_back_ends().pop().unwrap()];
    for_cases(any_layout(), 60, 400, |case| {
        check_method(case, &back_ends).and(check_dbscan(case, &back_ends))
    });
}

#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn kernel_trees_states_and_dbscan_follow_their_definitions() {
    for (layout, tuning) in [(DEVICE_LAYOUTS[0], ""), (DEVICE_LAYOUTS[1], "group_size=64")] {
        let back_ends = device_back_ends(layout.columns, &[tuning]);
        for_cases(Just(layout), 8, 500, |case| {
            check_method(case, &back_ends).and(check_dbscan(case, &back_ends))
        });
    }
}

#[test]
fn the_lumping_radius_takes_the_correctly_rounded_sum() {
    assert_eq!(lumping_radius(&[f64::INFINITY]), 0.0);
    // Added one by one, the small terms would vanish.
    let mut terms = vec![1.0; 1 << 17];
    terms[0] = 2_f64.powi(60);
    assert_eq!(
        lumping_radius(&terms),
        2.0 * (fsum::FSum::with_all(terms.iter().copied()).value() / 131_072.0).sqrt()
    );
}

#[test]
fn the_default_least_population_is_twice_the_root_rounded_up() {
    for (rows, expected) in [(1, 2), (2, 3), (100, 20), (101, 21), (1_526_041, 2471)] {
        assert_eq!(DensityCluster::new().least_rows(rows), expected);
    }
    assert_eq!("0.01%".parse::<MinPopulation>().unwrap().of(1_526_041), 153);
}

#[test]
fn huge_seed_numbers_and_unreached_rows_become_states() {
    let (states, unreached) = microstates(vec![0, 4_000_000_000, 0, 0, 7], &[NONE, NONE, 1, 2, 0]);
    assert_eq!((states, unreached), (vec![2, 1, 1, 1, 3], 1));
}
