//! `clustering transform`

use anyhow::Result;

use super::args::{ExpressionArgs, Stream, StreamArgs};
use crate::array::transform::transform;
use crate::dataset::TimeUse;

/// Compute new columns from expressions in the old ones
///
/// Prints one column for each expression; with none, the chosen rows and columns as they are. What
/// is computed from a missing value is missing, and prints as nan.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clustering transform -e 'sqrt(x^2 + y^2)' -e 'atan2(y, x)' points.txt
  clustering transform -e 'cos(phi)' -e 'sin(phi)' COLVAR | clustering pops -r 0.1
  clustering transform --each 'radians(x)' dihedrals.txt")]
pub(crate) struct TransformCommand {
    #[command(flatten)]
    expressions: ExpressionArgs,
    #[command(flatten)]
    stream: StreamArgs,
}

impl TransformCommand {
    pub(crate) fn run(self) -> Result<()> {
        let Stream { source, mut runner, mut output, .. } = self.stream.open(
            self.expressions.arrangement(),
            self.expressions.parse()?,
            TimeUse::Frames,
            false,
        )?;
        output.set_names(&source.columns.names);
        output.set_trajectories(source.trajectories(), source.has_borders);
        transform(source, &mut runner, &mut |rows| output.write(rows))?;
        output.commit()
    }
}
