// Evaluates formulas, one work-item for each cell of the result.
//
// Layout: values[row][input column], results[row][formula].
// The generated source before this file defines `cell` (src/array/expression/opencl.rs).

kernel void transform(global const double *restrict values, uint cells_per_row, double first_row,
                      double row_step, uint cells, global double *restrict results) {
    const uint index = get_global_id(0);
    if (index < cells) results[index] = cell(values, index, cells_per_row, first_row, row_step);
}
