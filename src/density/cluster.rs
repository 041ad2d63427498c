//! The method of Sittel and Stock (JCTC 2016), from an index to a landscape that can be cut into
//! states at will.

use std::num::NonZeroUsize;
use std::str::FromStr;

use super::states::by_falling_size;
use super::{
    Clustering, Decimal, Descent, Grid, Lumping, MergeTree, Method, free_energies, microstates,
};
use crate::control::{Control, Error, Note, Result, Setting, message, note, refuse};
use crate::kinetics::{Windows, coring};
use crate::neighbors::{Index, Populations, Upcoming};
use crate::points::{Radius, RowMap, Trajectories, Weights};

#[derive(Clone, Copy, Debug)]
pub(crate) enum GivenRadius {
    /// Each method has its own.
    Auto,
    Given(Radius),
}

impl GivenRadius {
    pub(crate) fn given(self) -> Option<Radius> {
        if let Self::Given(radius) = self { Some(radius) } else { None }
    }
}

impl FromStr for GivenRadius {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "auto" { Ok(Self::Auto) } else { text.parse().map(Self::Given) }
    }
}

/// The least population of a state's seed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum MinPopulation {
    /// Twice the square root of the number of rows.
    #[default]
    Default,
    Rows(usize),
    Percent(Decimal),
}

impl MinPopulation {
    /// Rounded up, and at least 1.
    pub(crate) fn of(self, rows: usize) -> usize {
        let wanted = match self {
            Self::Default => (4 * rows).saturating_sub(1).isqrt() + 1,
            Self::Rows(count) => count,
            Self::Percent(percent) => percent.percent_of(rows),
        };
        wanted.max(1)
    }
}

impl FromStr for MinPopulation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text.parse(), text.strip_suffix('%').map(str::parse::<Decimal>)) {
            (Ok(count @ 1..), _) => Ok(Self::Rows(count)),
            (_, Some(Ok(percent))) if percent > Decimal::ZERO && percent.get() <= 100.0 => {
                Ok(Self::Percent(percent))
            }
            _ => {
                refuse!(
                    "give a number of rows from 1, such as 500, or a percentage from 1e-9% to 100%, such as 0.01%"
                )
            }
        }
    }
}

/// All that the neighbour searches found. Cutting it into states needs no more of them.
#[derive(Clone)]
pub(crate) struct Landscape {
    pub(crate) energies: Vec<f64>,
    /// By row: the nearest row of lower free energy, or `NONE`.
    pub(crate) denser: Vec<u32>,
    pub(crate) tree: MergeTree,
}

impl Landscape {
    /// Thresholds start at 0.1, whatever the step. A row that has no weight around it is above all.
    pub(crate) fn grid(energies: &[f64], step: Decimal) -> Result<Grid> {
        let finite = energies.iter().copied().filter(|energy| energy.is_finite());
        Grid::covering(Decimal::TENTH, step, finite.fold(0.0, f64::max))
    }

    /// By row, and how many rows no seed reached.
    pub(crate) fn states(&self, min_population: usize) -> (Vec<u32>, usize) {
        microstates(self.tree.seeds(min_population), &self.denser)
    }
}

/// Finds the density peaks, and gives every row the state of one, as `clustering cluster` does.
#[derive(Clone, Debug, Default)]
pub struct DensityCluster {
    pub(crate) radius: Option<Radius>,
    /// `None` links as it counts.
    pub(crate) link_radius: Option<GivenRadius>,
    pub(crate) step: Option<Decimal>,
    pub(crate) min_population: MinPopulation,
    pub(crate) core: Option<(NonZeroUsize, Trajectories)>,
    /// For the notes, if rows of the input were left out.
    pub(crate) row_map: Option<RowMap>,
    pub(crate) weights: Option<Weights>,
}

impl DensityCluster {
    /// Memory for each row, besides the index.
    pub(crate) const ROW_BYTES: usize = 190;

    /// With the lumping radius, and a least population of twice the root of the number of rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts and links within this radius.
    ///
    /// Fails if it is negative or beyond 1e150.
    pub fn radius(self, radius: f64) -> Result<Self> {
        Ok(Self { radius: Some(radius.try_into()?), ..self })
    }

    /// A peak needs this many rows to become a state.
    #[must_use]
    pub fn min_population(self, rows: usize) -> Self {
        Self { min_population: MinPopulation::Rows(rows), ..self }
    }

    /// Clusters the rows of an index.
    ///
    /// Fails if it is cancelled, the devices that were asked for are missing, or there is no radius and
    /// every row has an exact copy.
    pub fn run(&self, index: &Index, control: &Control) -> Result<Clustering> {
        index.ensure_self_query()?;
        index.reserve(Self::ROW_BYTES, "clustering")?;
        let counting = if self.weights.is_some() { Upcoming::Weigh } else { Upcoming::Count };
        index.precompile(&[counting, Upcoming::Nearest, Upcoming::Link]);
        let lumping_radius = |instead| {
            let lumping = Lumping::find(index, instead, control)?;
            // At once, since a user may want to stop a long run at a useless radius.
            let number = |row| self.row_map.as_ref().map_or(row as u64, |all| all.number(row));
            lumping.outliers(instead, number).into_iter().for_each(|note| control.note(note));
            lumping.objection(instead).map_or(Ok(lumping.radius), |why| Err(Error::from(why)))
        };
        let radius = self.radius.map_or_else(|| lumping_radius(Setting::Radius), Ok)?;
        let link_radius = match self.link_radius {
            Some(GivenRadius::Given(given)) => given,
            Some(GivenRadius::Auto) if self.radius.is_some() => {
                lumping_radius(Setting::LinkRadius)?
            }
            _ => radius,
        };
        let populations = index.populations(&[radius], self.weights.as_ref(), None, control)?;
        let (energies, step) = (free_energies(&populations), self.step.unwrap_or(Decimal::TENTH));
        let descent = Descent::find(index, &energies, control)?;
        let grid = Landscape::grid(&energies, step)?;
        let tree = MergeTree::build(index, (&energies, &descent), link_radius, grid, control)?;
        let landscape = Some(Landscape { energies, denser: descent.denser.rows, tree });
        let method = Method::Cluster { radius, link_radius, step, min_population: 0, core: None };
        let uncut = Clustering {
            populations,
            landscape,
            ..Clustering::new(method, Vec::new(), Vec::new())
        };
        Ok(self.cut(uncut).expect("it has a landscape"))
    }

    /// Finds the states anew, with no neighbour search. `None` if another method made `found`.
    pub(crate) fn cut(&self, mut found: Clustering) -> Option<Clustering> {
        let Method::Cluster { min_population, core, .. } = &mut found.method else {
            return None;
        };
        let (landscape, rows) = (found.landscape.as_ref()?, found.populations.len());
        (*min_population, *core) =
            (self.min_population.of(rows), self.core.as_ref().map(|core| core.0));
        let unreached;
        (found.states, unreached) = landscape.states(*min_population);
        let (least, is_single) = (*min_population, found.states.iter().all(|&state| state == 1));
        if rows > 1 && is_single {
            let is_lonely = matches!(found.populations, Populations::Counted(_))
                && found.populations.highest() == 1.0;
            found.notes.push(single_state(&landscape.tree, is_lonely, unreached > 0, least));
        } else if rows > 1 && unreached > 0 {
            found.notes.push(note!(
                SmallPeak: "the densest peak has fewer than {least} rows; the {unreached} rows around it are a \
                            state all the same\n  It may be repeated rows. If not, lower ", Setting::MinPopulation
            ));
        }
        if let Some((frames, trajectories)) = &self.core {
            let cored = coring(&found.states, &Windows::uniform(*frames), trajectories);
            if !cored.is_core.contains(&true) {
                found.notes.push(note!(
                    NoCore: "no visit lasts {frames} rows, so each input keeps only its last state\n  Lower ",
                    Setting::Core, ", or leave it out if the rows are not in the order of time"
                ));
            } else if !is_single && cored.states.iter().all(|&state| state == cored.states[0]) {
                found.notes.push(note!(
                    SingleState: "only one state has a visit of {frames} rows, so there is one state\n  Lower ", Setting::Core
                ));
            }
            found.states = by_falling_size(cored.states, None);
        }
        Some(found)
    }
}

fn single_state(tree: &MergeTree, is_lonely: bool, has_no_seed: bool, least: usize) -> Note {
    use Setting::{MinPopulation, Radius, Step};
    let (cause, cure) = if is_lonely {
        (
            message!("no row has a neighbour within the radius"),
            message!("Pass a larger ", Radius, ", or none"),
        )
    } else if tree.grid.levels() == 1 {
        let cure = message!("Try another ", Radius, ", or dbscan for flat density");
        (message!("all rows have about the same population"), cure)
    } else if has_no_seed {
        let or_step =
            if tree.grid.step > Decimal::TENTH { message!(" or ", Step) } else { message!("") };
        let cure = message!("Lower ", MinPopulation, or_step, ", or pass a larger ", Radius);
        (message!("no peak reaches {least} rows"), cure)
    } else {
        let cure =
            message!("If you expect more, lower ", MinPopulation, ", or try another ", Radius);
        (message!("only one peak reaches {least} rows before it meets another"), cure)
    };
    note!(SingleState: cause, ", so there is one state\n  ", cure)
}
