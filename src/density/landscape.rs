//! The whole method, from an index to a landscape that can be cut into states at will.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use super::{
    Decimal, Grid, MergeTree, Ranking, free_energies, lumping_radius, microstates, nearest_rows,
    warn_of_outliers,
};
use crate::neighbors::{Index, Radius};

#[derive(Clone, Copy)]
pub(crate) enum LinkRadius {
    Lumping,
    Given(Radius),
}

impl FromStr for LinkRadius {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "auto" { Ok(Self::Lumping) } else { text.parse().map(Self::Given) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Radii {
    pub(crate) counting: Radius,
    pub(crate) linking: Radius,
}

/// The least population of a state's seed.
#[derive(Clone, Copy)]
pub(crate) enum MinPopulation {
    /// Twice the square root of the number of rows.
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
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text.parse(), text.strip_suffix('%').map(str::parse::<Decimal>)) {
            (Ok(count @ 1..), _) => Ok(Self::Rows(count)),
            (_, Some(Ok(percent))) if percent > Decimal::ZERO && percent.get() <= 100.0 => {
                Ok(Self::Percent(percent))
            }
            _ => bail!("give a number of rows from 1, such as 500, or a percentage, such as 0.01%"),
        }
    }
}

/// All that the neighbour searches found. Cutting it into states needs no more of them.
pub(crate) struct Landscape {
    pub(crate) energies: Vec<f64>,
    /// By row: the nearest row of lower free energy, or `NONE`.
    pub(crate) denser: Vec<u32>,
    pub(crate) tree: MergeTree,
}

impl Landscape {
    /// Thresholds start at 0.1, whatever the step.
    pub(super) fn grid(energies: &[f64], step: Decimal) -> Result<Grid> {
        Grid::covering(Decimal::TENTH, step, energies.iter().copied().fold(0.0, f64::max))
    }

    /// By row, and how many rows no seed reached.
    pub(crate) fn states(&self, min_population: usize) -> (Vec<u32>, usize) {
        microstates(self.tree.seeds(min_population), &self.denser)
    }
}

/// Without a `radius` it counts at the lumping radius, and without a `link` it links as it counts.
/// Also gives the populations.
pub(crate) fn cluster(
    index: &Index,
    radius: Option<Radius>,
    link: Option<LinkRadius>,
    step: Decimal,
) -> Result<(Radii, Vec<u32>, Landscape)> {
    let counting = radius.map_or_else(|| default_radius(index, "-r"), Ok)?;
    let linking = match link {
        Some(LinkRadius::Given(linking)) => linking,
        Some(LinkRadius::Lumping) if radius.is_some() => default_radius(index, "--link-radius")?,
        _ => counting,
    };
    let (populations, _) = index.count(&[counting])?.into_raw_vec_and_offset();
    let energies = free_energies(&populations);
    let ranking = Ranking::new(&energies);
    let denser = ranking.nearest_denser(index)?;
    let tree =
        MergeTree::build(index, &ranking, &denser, linking, Landscape::grid(&energies, step)?)?;
    Ok((
        Radii { counting, linking },
        populations,
        Landscape { energies, denser: denser.rows, tree },
    ))
}

fn default_radius(index: &Index, flag: &str) -> Result<Radius> {
    let distances_squared = nearest_rows(index)?.distances_squared;
    let radius = lumping_radius(&distances_squared);
    ensure!(
        radius > 0.0 || index.rows() == 1,
        "every row has an exact copy, so the lumping radius is 0\n  Choose a radius with {flag}, or remove the repeated rows"
    );
    let checked = Radius::try_from(radius).ok();
    let checked = checked.with_context(|| {
        format!("the lumping radius exceeds 1e150\n  Choose a radius with {flag}")
    })?;
    warn_of_outliers(&distances_squared, radius, flag);
    Ok(checked)
}
