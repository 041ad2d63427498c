// The contract, on the original values: the twin of src/points/metric.rs.

INLINE double exact_distance_squared(const Group *group, uint query, uint position) {
    atomic_inc(group->shared->work + 1);
    if (group->flags & IS_PERMUTED) {
        position = group->row_numbers[position];
        if (group->flags & IS_RESIDENT) query = group->row_numbers[query];
    }
    global const QUERY_REAL *a = group->query_originals + (size_t)query * COLUMNS;
    global const ROW_REAL *b = group->originals + (size_t)position * COLUMNS;
    double total = 0.0;
#if PERIODIC
#pragma unroll 1
#else
#pragma unroll 4
#endif
    for (uint column = 0; column < COLUMNS; column++) {
        double step = (double)a[column] - (double)b[column];
#if PERIODIC
        double period = group->doubles[CONSTANT_PERIODS + column];
        if (period > 0.0) {
            step = fabs(step);
            if (step >= period) step = fmod(step, period);
            step = fmin(step, period - step);
        }
#endif
        total = total + step * step;
    }
    return total;
}
