//! The flag that adds further results for each row.

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::TableArgs;
use crate::control::Setting;
use crate::dataset::Answer;
use crate::table::Output;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Extra {
    /// cluster, dbscan: the rows within the radius. auto, hdbscan: a share of the highest density
    Density,
    /// -ln of the density as a share of the highest, in kT; not in knn and assign
    #[value(alias = "free_energy")]
    FreeEnergy,
    /// auto, hdbscan: how firmly a row belongs to its cluster, from 0 to 1
    Probability,
    /// hdbscan: its GLOSH score, from 0 to 1
    #[value(alias = "outlier-score")]
    Outlier,
    /// dbscan: 1 for a core row, else 0. auto, hdbscan: its core distance
    Core,
    /// assign: to the clustered row that decides its state
    Distance,
    /// The name of its input
    File,
    /// Its number in that input, from 0
    Frame,
}

impl Extra {
    fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().to_owned()
    }

    /// The command's column that this value of `--with` stands for.
    fn among<'a>(self, columns: &[&'a str]) -> Option<&'a str> {
        let name = self.name().replace('-', "_");
        let is_meant = |&own: &&str| own == name || (self == Self::Core && own == "core_distance");
        columns.iter().copied().chain(["file", "frame"]).find(is_meant)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct ExtraArgs {
    /// Print these as further columns, as far as the command has them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    with: Vec<Extra>,
}

impl ExtraArgs {
    pub(crate) fn has_any(&self) -> bool {
        !self.with.is_empty()
    }

    pub(crate) fn has_free_energy(&self) -> bool {
        self.with.contains(&Extra::FreeEnergy)
    }

    /// Whether anything but the result itself is written.
    pub(crate) fn widen(&self, table: &TableArgs) -> bool {
        self.has_any() || table.keep.is_some()
    }

    /// Call this before the long work. Every command has the file and the frame besides its `own` columns.
    pub(crate) fn check(
        &self,
        command: &str,
        own: &[&str],
        table: &TableArgs,
        output: Option<&Output>,
    ) -> Result<()> {
        if let Some(foreign) = self.with.iter().find(|extra| extra.among(own).is_none()) {
            let known = Extra::value_variants().iter().filter(|extra| extra.among(own).is_some());
            let known = Vec::from_iter(known.map(|extra| extra.name())).join(", ");
            bail!("{command} has no {} for --with\n  It has {known}", foreign.name());
        }
        match output {
            Some(output) if table.keep.is_some() => output.ensure_takes_text(Setting::Keep.into()),
            Some(output) if self.with.contains(&Extra::File) => {
                output.ensure_takes_text(Setting::With.to("file"))
            }
            _ => Ok(()),
        }
    }

    /// `add` gets the name of each of the command's `own` columns that is wanted.
    pub(crate) fn add_to<'a>(
        &self,
        answer: &mut Answer<'a>,
        own: &[&str],
        add: impl Fn(&mut Answer<'a>, &str),
    ) {
        for name in self.with.iter().filter_map(|extra| extra.among(own)) {
            match name {
                "file" => answer.file(),
                "frame" => answer.frame(),
                _ => add(answer, name),
            }
        }
    }
}
