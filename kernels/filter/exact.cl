// The contract, on the original values.

INLINE double exact_distance_squared(const Group *group, uint query, uint position) {
    atomic_inc(group->shared->work + 1);
    if (group->flags & IS_PERMUTED) {
        position = group->row_numbers[position];
        if (group->flags & IS_RESIDENT) query = group->row_numbers[query];
    }
    global const QUERY_REAL *a = group->query_originals + (size_t)query * COLUMNS;
    global const ROW_REAL *b = group->originals + (size_t)position * COLUMNS;
    double total = 0.0;
#if DIRECTIONS
    BETWEEN_DIRECTIONS(total, a, b, COLUMNS)
#else
    // Intel's compiler takes any hint on a loop as leave to add in another order.
#if defined(__NV_CL_C_VERSION) && PERIODIC
#pragma unroll 1
#elif defined(__NV_CL_C_VERSION)
#pragma unroll 4
#endif
    for (uint column = 0; column < COLUMNS; column++) {
        double period = PERIODIC ? group->doubles[CONSTANT_PERIODS + column] : 0.0;
        total = add_step(total, (double)a[column] - (double)b[column], period);
    }
#endif
    return total;
}
