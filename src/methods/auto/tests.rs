//! The cut of the density tree against its definition, and what holds of `auto` on any rows.

use proptest::prelude::*;

use super::valleys::Valleys;
use super::*;
use crate::methods::cores::log_ratio;
use crate::methods::hierarchy::Pruning;
use crate::methods::hierarchy::tests::{Branch, Plain, labels_of, on_a_deep_stack};
use crate::methods::tests::plain_numbers;
use crate::neighbors::testing::*;

/// Whether, at any meeting in a branch, a shallower child passes `test` with its floor and its end.
fn any_meeting(branch: &Branch, test: &dyn Fn(f64, f64) -> bool) -> bool {
    branch.children.iter().skip(1).any(|child| test(child.floor, branch.levels[0]))
        || branch.children.iter().any(|child| any_meeting(child, test))
}

/// `is_free` says whether a far group may have fewer than the `least_rows`.
fn plain_cut(plain: &Plain, [k, columns, least_rows]: [usize; 3], is_free: bool) -> Vec<u32> {
    let Plain { inner, cores, edges, distances } = plain;
    let count = cores.len();
    let logs = Vec::from_iter(
        (0..count).filter(|&row| inner[row] > 0.0).map(|row| log_ratio(cores[row], inner[row])),
    );
    let growth = fsum::FSum::with_all(&logs).value() / logs.len().max(1) as f64 / 2.0;
    let expected: f64 = (k.div_ceil(2)..k).map(|rank| 1.0 / rank as f64).sum();
    let d =
        if growth > 0.0 { (expected / growth).clamp(1.0, columns as f64) } else { columns as f64 };
    let heights = cores.iter().copied().chain(edges.iter().map(|edge| edge.0));
    let lowest = heights.filter(|&height| height > 0.0).reduce(f64::min).unwrap_or(1.0);
    let scatter = (1.0 + 1.0 / d) * ((count as f64 / k as f64).ln() / k as f64).sqrt();
    let level = |height: f64| {
        if height > 0.0 { d / 2.0 * log_ratio(height, lowest) } else { -6.0 * scatter }
    };
    let chance = scatter * d.powi(-3).max(0.2);
    let far = (3.0 * scatter).min(d * libm::log(4.0));
    let pruning = Pruning { least_rows, far: is_free.then_some((k, far)), chance };
    let mut order = Vec::from_iter(0..count);
    let is_significant = |floor: f64, end: f64| {
        let sparser =
            edges.iter().filter(|edge| level(edge.0) > end).count() as f64 / edges.len() as f64;
        let scatter =
            (1.0 + 1.0 / d) * ((count as f64 / k as f64).max(45.0).ln() / k as f64).sqrt();
        end - floor >= 2.4 * scatter * (sparser + 0.1).sqrt() / d
    };
    let root = plain.branch((&order, f64::NAN), &level, pruning);
    let Some(root) = root.filter(|root| any_meeting(root, &is_significant)) else {
        return vec![1; count];
    };
    let keeps = |branch: &Branch, own: f64, below| {
        let weight = if branch.rows.len() == count { 0.15 } else { 1.0 };
        let is_firm = any_meeting(branch, &|floor, end| end - floor >= 1.5 * scatter);
        branch.children.is_empty() || (!is_firm && weight * own > below)
    };
    let seeds =
        labels_of(&root.choose(f64::INFINITY, |energy| libm::exp(-energy), &keeps).0, count);
    let mut labels = seeds.clone();
    order.sort_by(|&a, &b| cores[a].total_cmp(&cores[b]));
    for &row in order.iter().filter(|&&row| seeds[row].is_none()) {
        let is_allowed = |&other: &usize| match cores[row] > cores[order[0]] {
            true => cores[other] < cores[row],
            false => seeds[other].is_some(),
        };
        let by_distance =
            |&a: &usize, &b: &usize| distances[[row, a]].total_cmp(&distances[[row, b]]);
        labels[row] = labels[(0..count).filter(is_allowed).min_by(by_distance).unwrap()];
    }
    plain_numbers(&labels)
}

#[test]
fn the_tree_is_cut_by_its_definition() {
    let on = native_back_ends().pop().unwrap();
    let check = |case: &Case| {
        let points = case.points(..);
        let count = points.rows();
        let k = [2, 3, 5][count % 3];
        let least = k + count % 17;
        let is_free = !count.is_multiple_of(4);
        if count > k {
            let min_population = (!is_free).then_some(MinPopulation::Rows(least));
            let method = AutoCluster { min_population, ..AutoCluster::default() };
            let index = on.index(&points);
            let tree = DensityTree::find(&index, k, &on.control).unwrap();
            let cut =
                tree.cut(method, least, (&points, &Sample::whole()), index.engine(), &on.control);
            let plain = Plain::new(case, k);
            let mut expected = plain_cut(&plain, [k, points.columns(), least], is_free);
            let cores = &tree.hierarchy.cores;
            let far = Valleys::new(&tree.hierarchy, method, &Sample::whole()).far();
            let strays = strays::find(cores, &tree.denser, (&points, &Sample::whole()), far);
            for (label, stray) in (1000..).zip(strays.iter().filter(|own| own.is_sure && is_free)) {
                let pairs = stray.members.iter().flat_map(|&a| (0..count).map(move |b| [a, b]));
                let (inner, outer): (Vec<_>, Vec<_>) =
                    pairs.partition(|pair| stray.members.contains(&pair[1]));
                let width = inner.into_iter().map(|pair| plain.distances[pair]).fold(0.0, f64::max);
                let gap =
                    outer.into_iter().map(|pair| plain.distances[pair]).fold(f64::MAX, f64::min);
                prop_assert!(
                    stray.members.len() == k
                        && cores.dimension / 2.0 * log_ratio(gap, width) >= far
                );
                stray.members.iter().for_each(|&row| expected[row] = label);
            }
            let expected = by_falling_size(expected, None);
            prop_assert_eq!(by_falling_size(cut.unwrap().unwrap().labels, Some(NONE)), expected);
        }
        Ok(())
    };
    on_a_deep_stack(|| for_cases(any_layout(), 120, 400, check));
}

#[test]
fn equal_rows_get_equal_labels_and_as_many_clusters_as_were_asked_for() {
    let on = native_back_ends().pop().unwrap();
    for_cases(any_layout(), 120, 500, |case| {
        let points = case.points(..);
        let count = points.rows();
        let first_equal = |row| (0..count).find(|&other| points.are_equal(row, other)).unwrap();
        let firsts = Vec::from_iter((0..count).map(first_equal));
        let distinct = (0..count).filter(|&row| firsts[row] == row).count();
        let index = on.index(&points);
        for clusters in [None, Some(1 + count % 7), Some(distinct + 1)] {
            let noise = clusters.is_none() && count.is_multiple_of(2);
            let outcome =
                AutoCluster { clusters, noise, ..AutoCluster::default() }.run(&index, &on.control);
            prop_assert_eq!(
                outcome.is_err(),
                clusters > Some(distinct) || ensure_measurable(&points).is_err(),
                "{:?}: {:?}",
                clusters,
                outcome
            );
            let Ok(found) = outcome else { continue };
            prop_assert!(clusters.is_none_or(|wanted| wanted == found.state_count()));
            prop_assert!((0..count).all(|row| found.states[row] == found.states[firsts[row]]));
            let Some(crate::ColumnValues::Floats(probabilities)) = found.column("probability")
            else {
                panic!()
            };
            prop_assert!(probabilities.iter().all(|own| (0.0..=1.0).contains(own)));
        }
        Ok(())
    });
}
