// Makes the keys of the rows: their boxed columns, normalized as in src/tiles/normalization.rs.
//
// Set with -D, besides what layout.cl names:
//   TILE, ITEMS  a work-group sorts TILE rows, four for each of its ITEMS
// keys: [column][length], and after the last row infinity. `length` is a multiple of TILE.
// normalization: the scale, the centre of each column; then each column's period, or for wide rows
// its share in each boxed column.

#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define INLINE static inline __attribute__((always_inline))
#define KERNEL(items) kernel __attribute__((reqd_work_group_size(items, 1, 1))) void
#define EACH_BOXED(column) for (uint column = 0; column < BOXED; column++)

KERNEL(ITEMS) project(global const ROW_REAL *restrict originals, uint rows, uint length, global const double *restrict normalization,
                      global float *restrict keys, global uint *restrict numbers) {
    uint row = get_global_id(0);
    global const ROW_REAL *own = originals + (size_t)min(row, rows - 1) * COLUMNS;
    global const double *rest = normalization + 1 + COLUMNS;
    double norm = 0.0, projected[BOXED];
    for (uint column = 0; DIRECTIONS && column < COLUMNS; column++) norm = add_step(norm, own[column], 0.0);
    norm = sqrt(norm);
    EACH_BOXED(column) projected[column] = 0.0;
    for (uint column = 0; column < COLUMNS; column++) {
        double value = (DIRECTIONS ? own[column] / norm : own[column]) - normalization[1 + column];
        double period = COLUMNS == BOXED ? rest[column] : 0.0;
        if (period > 0.0) value = fmin(fmax(value - period * rint(value / period), -period / 2.0), period / 2.0);
        value = fmin(fmax(value * normalization[0], -(double)CLAMP), (double)CLAMP);
#if COLUMNS == BOXED
        projected[column] = value;
#else
        EACH_BOXED(axis) projected[axis] = fma(value, rest[column * BOXED + axis], projected[axis]);
#endif
    }
    EACH_BOXED(column) keys[(size_t)column * length + row] = row < rows ? (float)projected[column] : INFINITY;
    numbers[row] = row;
}
