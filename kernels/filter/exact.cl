// The exact distance, on the original values. DIRECTIONS are divided by their lengths first: OpenCL
// rounds a double's root and quotient correctly, which the self-test verifies on each device.

// Each item reads rows of its own, so wider loads are fewer trips to the cache.
#define JOIN(a, b) a##b
#if !NARROW && COLUMNS % 4 == 0
#define FETCHED 4
#define FETCH(REAL, row, column, values) vstore4(convert_double4(*(global const JOIN(REAL, 4) *)(row + column)), 0, values)
#else
#define FETCHED 1
#define FETCH(REAL, row, column, values) values[0] = row[column]
#endif

// Intel's compiler takes any hint on a loop as permission to reorder the sum.
#if defined(__NV_CL_C_VERSION) && PERIODIC
#define IN_ORDER _Pragma("unroll 1")
#elif defined(__NV_CL_C_VERSION)
#define IN_ORDER _Pragma("unroll 4")
#else
#define IN_ORDER
#endif
#define EACH_FETCH(column) IN_ORDER for (uint column = 0; column < COLUMNS; column += FETCHED)

INLINE double contract(global const QUERY_REAL *own, global const ROW_REAL *other, global const double *doubles) {
    double a[FETCHED], b[FETCHED], a_length = 0.0, b_length = 0.0, total = 0.0;
#if DIRECTIONS
    EACH_FETCH(column) {
        FETCH(QUERY_REAL, own, column, a);
        FETCH(ROW_REAL, other, column, b);
        for (uint k = 0; k < FETCHED; k++) {
            a_length = add_step(a_length, a[k], 0.0);
            b_length = add_step(b_length, b[k], 0.0);
        }
    }
    a_length = sqrt(a_length);
    b_length = sqrt(b_length);
#endif
    EACH_FETCH(column) {
        FETCH(QUERY_REAL, own, column, a);
        FETCH(ROW_REAL, other, column, b);
        for (uint k = 0; k < FETCHED; k++) {
            double period = PERIODIC ? doubles[CONSTANT_PERIODS + column + k] : 0.0;
            total = add_step(total, DIRECTIONS ? a[k] / a_length - b[k] / b_length : a[k] - b[k], period);
        }
    }
    return total;
}

INLINE double exact_distance_squared(const Group *group, uint query, uint position) {
    atomic_inc(group->shared->work + 1);
    if (group->flags & IS_PERMUTED) {
        position = group->row_numbers[position];
        if (group->flags & IS_RESIDENT) query = group->row_numbers[query];
    }
    return contract(group->query_originals + (size_t)query * COLUMNS, group->originals + (size_t)position * COLUMNS, group->doubles);
}
