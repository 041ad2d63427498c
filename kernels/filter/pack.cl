// Makes the halves of some blocks from their original values, a row for each item.

// The place of a row's start: each item of `multiply` then finds all of its own side by side.
INLINE uint start_of(uint row) {
    return row % 8 / 2 * 32 + row / 8 * 2 + row % 2;
}

// The nearest half, without subnormals, as a float.
INLINE float to_half(float value) {
    float held = clamp(value, -LARGEST_HALF, LARGEST_HALF);
    return fabs(held) < SMALLEST_HALF ? 0.0f : as_float(as_uint(held) + 0x1000u & ~0x1fffu);
}

// frame: the scale, and then the centre of each column. Rows from `count` on are padding.
#define PACK(name, REAL) \
kernel __attribute__((reqd_work_group_size(BLOCK, 1, 1))) \
void name(global const REAL *restrict originals, global const uint *restrict row_numbers, uint flags, \
          uint count, global const double *restrict frame, global uint4 *restrict halves) { \
    uint position = get_global_id(0), row = get_local_id(0); \
    bool is_row = position < count; \
    global const REAL *own = originals + (size_t)(!is_row ? 0 : flags & IS_PERMUTED ? row_numbers[position] : position) * COLUMNS; \
    global uint4 *record = halves + (size_t)get_group_id(0) * RECORD_QUADS; \
    double length = DIRECTIONS ? 0.0 : 1.0, norm = 0.0, unclamped = 0.0; \
    for (uint column = 0; DIRECTIONS && column < COLUMNS; column++) length = add_step(length, own[column], 0.0); \
    length = sqrt(length); \
    for (uint first = 0; first < 16 * STEPS; first += 4) { \
        float four[4]; \
        for (uint column = first; column < first + 4; column++) { \
            double value = 0.0; \
            if (is_row && column < COLUMNS) { \
                value = ((DIRECTIONS ? own[column] / length : own[column]) - frame[1 + column]) * frame[0]; \
                value = fmin(fmax(value, -(double)CLAMP), (double)CLAMP); \
            } \
            four[column - first] = to_half((float)value * HALF_SCALE); \
            unclamped += value * value; \
            norm += (double)four[column - first] * four[column - first]; \
        } \
        uint quad = first / 16 * STEP_QUADS + row / 16 * 32 + row % 8 * 4 + first / 4 % 4; \
        vstorea_half4(vload4(0, four), row / 8 % 2, (global half *)(record + quad)); \
    } \
    float offset = (float)norm / (HALF_SCALE * HALF_SCALE); \
    LINE(record, STARTS_LINE)[start_of(row)] = is_row ? (float)(-0.5 * norm) : -INFINITY; \
    LINE(record, OFFSETS_LINE)[row] = offset; \
    LINE(record, SLACKS_LINE)[row] = slack_of((float)unclamped, HALF_STORING * sqrt(offset)); \
}

PACK(pack_rows, ROW_REAL)
PACK(pack_queries, QUERY_REAL)
