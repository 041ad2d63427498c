//! Writes formulas as OpenCL C. Only numbers and our own templates go into it, never a user's text.

use std::collections::BTreeMap;

use super::{FormulaStep, Formulas};
use crate::array::missing::COMPUTED_NAN;
use crate::array::piece::ChunkPiece;
use crate::device::CONTRACT;

const REMAINDERS: &str = include_str!("../../../kernels/remainders.cl");

const CELL: &str = "double cell(global const double *values, uint index, uint cells_per_row,
            double first_row, double row_step)";

/// Defines the two NaNs, `FORMULAS`, and `cell`: the value at an index of the formulas' results, or
/// of the input if there are none.
pub(in crate::array) fn kernel_prelude(formulas: Option<&Formulas>) -> String {
    format!(
        "#define MISSING {}\n#define COMPUTED_NAN {}\n#define FORMULAS {}\n{}",
        literal(f64::NAN),
        literal(COMPUTED_NAN),
        u8::from(formulas.is_some()),
        formulas.map_or_else(|| format!("{CELL} {{ return values[index]; }}\n"), cell_function)
    )
}

/// The `cells_per_row`, `first_row` and `row_step` that `cell` takes.
pub(in crate::array) fn cell_arguments(
    formulas: Option<&Formulas>,
    piece: &ChunkPiece,
) -> (u32, f64, f64) {
    let cells = formulas.map_or(piece.width(), |f| piece.width() / f.inputs * f.outputs);
    let (first_row, row_step) = piece.numbering();
    (cells as u32, first_row, row_step)
}

fn literal(value: f64) -> String {
    format!("as_double({:#x}UL)", value.to_bits())
}

fn cell_function(formulas: &Formulas) -> String {
    let mut operations = BTreeMap::new();
    let mut body = String::new();
    for (output, steps) in formulas.formulas.iter().enumerate() {
        let is_last = output + 1 == formulas.formulas.len();
        body +=
            &if is_last { "    {\n".into() } else { format!("    if (output == {output}) {{\n") };
        for (index, step) in steps.iter().enumerate() {
            let value = match *step {
                FormulaStep::Constant(value) => literal(value),
                FormulaStep::Column(column) => format!("record[{column}]"),
                FormulaStep::OwnColumn => "record[output]".into(),
                FormulaStep::RowNumber => {
                    "first_row + (double)(index / cells_per_row) * row_step".into()
                }
                FormulaStep::Apply(operation, [a, b, c]) => {
                    operations.insert(operation.name, operation.opencl);
                    format!("op_{}(v{a}, v{b}, v{c})", operation.name)
                }
            };
            body += &format!("        const double v{index} = {value};\n");
        }
        body += &format!("        return v{};\n    }}\n", steps.len() - 1);
    }
    let definitions: String = operations
        .iter()
        .map(|(name, form)| {
            format!("double op_{name}(double a, double b, double c) {{ return {form}; }}\n")
        })
        .collect();
    let Formulas { inputs, outputs, .. } = formulas;
    format!(
        "{CONTRACT}{REMAINDERS}{definitions}
{CELL} {{
    global const double *record = values + index / {outputs}u * {inputs}u;
    const uint output = index % {outputs}u;
{body}}}
"
    )
}
