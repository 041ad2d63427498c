//! The spanning tree against Prim's, and HDBSCAN against its definition, which here is worked from the
//! top down, on lists of rows.

use ndarray::Array2;
use proptest::prelude::*;

use super::*;
use crate::methods::AutoCluster;
use crate::methods::tests::plain_numbers;
use crate::neighbors::testing::*;

pub(in crate::methods) struct Plain {
    pub(in crate::methods) distances: Array2<f64>,
    pub(in crate::methods) inner: Vec<f64>,
    pub(in crate::methods) cores: Vec<f64>,
    /// Prim's: a squared height and two rows, rising.
    pub(in crate::methods) edges: Vec<(f64, usize, usize)>,
}

impl Plain {
    pub(in crate::methods) fn new(case: &Case, k: usize) -> Self {
        let distances = case.distances_squared();
        let count = case.rows.nrows();
        let ranks = |row: usize| {
            let mut all = distances.row(row).to_vec();
            all.sort_by(f64::total_cmp);
            (all[k.div_ceil(2)], all[k])
        };
        let (inner, cores): (Vec<_>, Vec<_>) = (0..count).map(ranks).unzip();
        let mut outside = Vec::from_iter((1..count).map(|row| (f64::INFINITY, row, 0)));
        let mut edges = Vec::new();
        let mut latest = 0;
        while !outside.is_empty() {
            for (best, row, source) in &mut outside {
                let height = distances[[*row, latest]].max(cores[*row]).max(cores[latest]);
                if height < *best {
                    (*best, *source) = (height, latest);
                }
            }
            outside.sort_by(|a, b| b.0.total_cmp(&a.0));
            edges.extend(outside.pop());
            latest = edges.last().unwrap().1;
        }
        edges.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { distances, inner, cores, edges }
    }

    /// The level at which connected `rows` fall apart, and their parts below it.
    fn split(&self, rows: &[usize], level: &dyn Fn(f64) -> f64) -> (f64, Vec<Vec<usize>>) {
        let mut names = vec![None; self.cores.len()];
        rows.iter().for_each(|&row| names[row] = Some(row));
        let inside = Vec::from_iter(
            self.edges.iter().filter(|edge| names[edge.1].and(names[edge.2]).is_some()),
        );
        let top = level(inside.last().unwrap().0);
        let root = |names: &[Option<usize>], mut row: usize| {
            while names[row] != Some(row) {
                row = names[row].unwrap();
            }
            row
        };
        for &&(_, a, b) in inside.iter().filter(|edge| level(edge.0) < top) {
            let a = root(&names, a);
            let b = root(&names, b);
            names[a.max(b)] = Some(a.min(b));
        }
        let mut parts = std::collections::BTreeMap::<_, Vec<_>>::new();
        rows.iter().for_each(|&row| parts.entry(root(&names, row)).or_default().push(row));
        (top, parts.into_values().collect())
    }

    /// The lowest level at which `count` of these connected rows are connected.
    fn first_level(&self, rows: &[usize], level: &dyn Fn(f64) -> f64, count: usize) -> f64 {
        let (at, parts) = self.split(rows, level);
        let large = parts.iter().filter(|part| part.len() >= count.max(2));
        large.map(|part| self.first_level(part, level, count)).fold(at, f64::min)
    }

    /// The branch that holds just these rows until they meet others at the level `end`, if they count as one.
    pub(in crate::methods) fn branch(
        &self,
        (rows, end): (&[usize], f64),
        level: &dyn Fn(f64) -> f64,
        pruning @ Pruning { least_rows, far, chance }: Pruning,
    ) -> Option<Branch> {
        if rows.len() < far.map_or(least_rows, |far| far.0.min(least_rows)).max(2) {
            return None;
        }
        let (at, parts) = self.split(rows, level);
        let mut peaks =
            Vec::from_iter(parts.iter().filter_map(|part| self.branch((part, at), level, pruning)));
        if peaks.is_empty() && rows.len() < least_rows {
            let (count, rise) = far?;
            let floor = self.first_level(rows, level, count);
            let branch = Branch {
                floor,
                rows: rows.to_vec(),
                levels: vec![floor; rows.len()],
                children: Vec::new(),
            };
            return (end - floor >= rise).then_some(branch);
        }
        peaks.sort_by(|a, b| {
            (a.floor, b.rows.len(), &a.levels)
                .partial_cmp(&(b.floor, a.rows.len(), &b.levels))
                .unwrap()
        });
        peaks.truncate(peaks.iter().filter(|peak| at - peak.floor >= chance).count().max(1));
        let floor = peaks.first().map_or(at, |peak| peak.floor);
        let mut own = match peaks.len() {
            1 => peaks.remove(0),
            _ => Branch { floor, rows: Vec::new(), levels: Vec::new(), children: peaks },
        };
        let joining = Vec::from_iter(rows.iter().filter(|row| !own.rows.contains(row)));
        own.rows.extend(joining);
        own.levels.resize(own.rows.len(), at);
        Some(own)
    }
}

pub(in crate::methods) struct Branch {
    pub(in crate::methods) floor: f64,
    /// In the order of joining, and the level at which each did.
    pub(in crate::methods) rows: Vec<usize>,
    pub(in crate::methods) levels: Vec<f64>,
    pub(in crate::methods) children: Vec<Branch>,
}

impl Branch {
    /// The chosen branches and their mass. `keeps` gets a branch, its mass and that beneath it.
    pub(in crate::methods) fn choose(
        &self,
        end: f64,
        density: fn(f64) -> f64,
        keeps: &dyn Fn(&Self, f64, f64) -> bool,
    ) -> (Vec<&Self>, f64) {
        let joins = self.levels.chunk_by(|a, b| a == b);
        let masses =
            Vec::from_iter(joins.map(|run| run.len() as f64 * (density(run[0]) - density(end))));
        let (chosen, below): (Vec<_>, Vec<_>) =
            self.children.iter().map(|child| child.choose(self.levels[0], density, keeps)).unzip();
        let [own, below] = [masses, below].map(|terms| match terms.contains(&f64::INFINITY) {
            true => f64::INFINITY,
            false => fsum::FSum::with_all(terms).value(),
        });
        if keeps(self, own, below) { (vec![self], own) } else { (chosen.concat(), below) }
    }
}

pub(in crate::methods) fn labels_of(chosen: &[&Branch], count: usize) -> Vec<Option<usize>> {
    (0..count).map(|row| chosen.iter().position(|branch| branch.rows.contains(&row))).collect()
}

fn plain_hdbscan(plain: &Plain, method: Hdbscan) -> Vec<u32> {
    let all = Vec::from_iter(0..plain.cores.len());
    let pruning = Pruning { least_rows: method.min_cluster_size, far: None, chance: 0.0 };
    let root = plain.branch((&all, f64::NAN), &f64::sqrt, pruning);
    let keeps = |branch: &Branch, own, below| {
        branch.rows.len() < all.len()
            && if method.selection == ClusterSelection::Eom {
                own >= below
            } else {
                branch.children.is_empty()
            }
    };
    let chosen =
        root.as_ref().map_or(Vec::new(), |root| root.choose(f64::INFINITY, f64::recip, &keeps).0);
    plain_numbers(&labels_of(&chosen, all.len()))
}

fn hdbscan(min_cluster_size: usize, min_samples: usize, selection: ClusterSelection) -> Hdbscan {
    let min_samples = Some(min_samples);
    let selection_epsilon = 0.0.try_into().unwrap();
    Hdbscan {
        min_cluster_size,
        min_samples,
        selection,
        selection_epsilon,
        max_cluster_size: None,
        allow_single_cluster: false,
    }
}

fn check(case: &Case, back_ends: &[BackEnd]) -> std::result::Result<(), TestCaseError> {
    let points = case.points(..);
    let count = case.rows.nrows();
    let k = [2, 3, 5][count % 3].min(count - 1);
    let least = 2 + count % 11;
    let plain = Plain::new(case, k);
    let method =
        hdbscan(least, k + 1, [ClusterSelection::Eom, ClusterSelection::Leaf][count % 5 / 4]);
    let clusters = plain_hdbscan(&plain, method);
    let mut first_states = None;
    let mut first_links = None;
    for on @ BackEnd { name, control, .. } in back_ends {
        let index = on.index(&points);
        let found = method.run(&index, control).unwrap();
        let hdbscan::ClusterTree { hierarchy, scores, .. } =
            found.clone().into_model(&HDBSCAN, &points).unwrap();
        let Hierarchy { cores, links } = hierarchy;
        prop_assert!(cores.squared == plain.cores, "cores on {}", name);
        let mut heights = Vec::from_iter(links.iter().map(|link| link.height_squared));
        prop_assert!(
            heights.drain(..).eq(plain.edges.iter().map(|edge| edge.0)),
            "heights on {}",
            name
        );
        for &Link { height_squared, rows } in &links {
            let [a, b] = rows.map(|row| row as usize);
            prop_assert_eq!(
                height_squared,
                plain.distances[[a, b]].max(plain.cores[a]).max(plain.cores[b])
            );
        }
        prop_assert!(*first_links.get_or_insert(links.clone()) == links, "links on {}", name);
        prop_assert_eq!(&found.states, &clusters, "hdbscan on {}", name);
        prop_assert!(scores.iter().flatten().all(|x| (0.0..=1.0).contains(x)));
        let states = match AutoCluster::default().run(&index, control) {
            Err(error) if error.to_string().contains("too little to measure") => None,
            outcome => Some(outcome.unwrap().states),
        };
        prop_assert!(*first_states.get_or_insert(states.clone()) == states, "auto on {}", name);
    }
    Ok(())
}

/// The references recurse once for each level.
pub(in crate::methods) fn on_a_deep_stack(test: impl FnOnce() + Send) {
    let thread = std::thread::Builder::new().stack_size(64 << 20);
    let named = thread.name(std::thread::current().name().unwrap_or_default().into());
    std::thread::scope(|scope| named.spawn_scoped(scope, test).unwrap().join().unwrap());
}

#[test]
fn native_hierarchies_follow_their_definitions() {
    let back_ends = native_back_ends();
    on_a_deep_stack(|| for_cases(any_layout(), 75, 400, |case| check(case, &back_ends)));
}

#[test]
#[ignore = "PoCL takes minutes to build its kernels"]
fn kernel_hierarchies_follow_their_definitions() {
    for (layout, tuning) in DEVICE_LAYOUTS.into_iter().zip(["", "group_size=64", ""]) {
        let mut back_ends = device_back_ends(layout.columns, &[tuning]);
        back_ends.extend(native_back_ends().pop());
        on_a_deep_stack(|| for_cases(Just(layout), 8, 600, |case| check(case, &back_ends)));
    }
}

#[test]
fn kept_lists_change_no_edge_of_the_tree() {
    let on = native_back_ends().pop().unwrap();
    for_cases(wide_layout(), 80, 300, |case| {
        let points = case.points(..);
        let index = on.index(&points);
        let k = (1 + points.rows() % 9).min(points.rows() - 1);
        let (found, ranking, lists) = Hierarchy::find(&index, k, &on.control).unwrap();
        prop_assert_eq!(lists.is_some(), k > 0 && k + 1 < points.rows());
        let [listed, searched] = [lists.as_ref(), None].map(|lists| {
            let mut cores = found.cores.squared.clone();
            let edges = index.reachability_tree((&mut cores, &ranking.ranks), lists, &on.control);
            (edges.unwrap(), cores)
        });
        prop_assert_eq!(listed, searched);
        Ok(())
    });
}

#[test]
fn the_order_of_the_rows_changes_no_cluster() {
    let on = native_back_ends().pop().unwrap();
    for_cases(any_layout(), 50, 900, |case| {
        let count = case.rows.nrows();
        let mut order = Vec::from_iter(0..count);
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        let shuffled = case.reordered(&order);
        let [first, second] = [case, &shuffled].map(|case| {
            let points = case.points(..);
            hdbscan(5, 4.min(count), ClusterSelection::Eom)
                .run(&on.index(&points), &on.control)
                .unwrap()
                .states
        });
        let moved = Vec::from_iter(
            order.iter().map(|&row| Some(first[row]).filter(|&state| state != NOISE)),
        );
        prop_assert_eq!(plain_numbers(&moved), second);
        Ok(())
    });
}
