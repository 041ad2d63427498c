//! The flags that give the rows weights.

use super::parse_positive;
use crate::dataset::WeightSource;

#[derive(clap::Args)]
#[command(next_help_heading = "Weights")]
pub(crate) struct WeightArgs {
    /// Let each row count for this much: a column, by name or position, or a file with one value per row
    ///
    /// With none, the rows of a biased run count as they were sampled.
    #[arg(long, value_name = "COLUMN|FILE")]
    weights: Option<String>,
    /// The same from logarithms, such as the biases of a run: exp(sum / kT), scaled to a mean of 1
    #[arg(long, value_name = "LIST|FILE", conflicts_with = "weights")]
    log_weights: Option<String>,
    /// kT, in the units of --log-weights, such as 2.494 kJ/mol at 300 K; plain logarithms need none
    #[arg(long, value_name = "KT", value_parser = parse_positive, allow_negative_numbers = true)]
    #[arg(requires = "log_weights", conflicts_with = "weights")]
    kt: Option<f64>,
}

impl WeightArgs {
    /// Weights `are_needed` where a biased run would give shares or free energies.
    pub(crate) fn source(&self, are_needed: bool) -> WeightSource {
        match (self.weights.clone(), self.log_weights.clone()) {
            (Some(source), _) if source == "none" => WeightSource::Unweighted,
            (Some(source), _) => WeightSource::Plain { source },
            (_, Some(source)) => WeightSource::Logarithms { source, kt: self.kt },
            (None, None) => WeightSource::Unsaid { are_needed },
        }
    }
}
