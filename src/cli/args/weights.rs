//! The flags that give the rows weights.

use super::parse_positive;
use crate::dataset::WeightSource;

#[derive(clap::Args)]
#[command(next_help_heading = "Weights")]
pub(crate) struct WeightArgs {
    /// Let each row count for this much: a column, by name or position, or a file with one value per row
    #[arg(long, value_name = "COLUMN|FILE")]
    weights: Option<String>,
    /// The same from logarithms, such as the bias of a run: exp(value / kT), scaled to a mean of 1
    #[arg(long, value_name = "COLUMN|FILE", conflicts_with = "weights")]
    log_weights: Option<String>,
    /// kT, in the units of --log-weights, such as 2.494 kJ/mol at 300 K [default: 1]
    #[arg(long, value_name = "KT", value_parser = parse_positive, allow_negative_numbers = true)]
    #[arg(requires = "log_weights", conflicts_with = "weights")]
    kt: Option<f64>,
}

impl WeightArgs {
    pub(crate) fn source(&self) -> WeightSource {
        let kt = self.log_weights.as_ref().map(|_| self.kt.unwrap_or(1.0));
        let source = self.weights.clone().or(self.log_weights.clone());
        source.map_or(WeightSource::Unweighted, |source| WeightSource::By { source, kt })
    }
}
