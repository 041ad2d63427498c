// Packs the original values of some blocks as fp16 and int8, one row per work-item.

// A row's index in STARTS_LINE, chosen so that each item of `multiply` finds its own side by side.
INLINE uint start_of(uint row) {
    return row % 8 / 2 * 32 + row / 8 * 2 + row % 2;
}

// Stores four values as int8, and returns the sum of their squares.
INLINE int store_int8(float4 values, global uint4 *record, uint row, uint first) {
    int4 whole = convert_int4_rte(clamp(values, -LARGEST_INT8, LARGEST_INT8));
    uint quad = (STEPS + first / 32) * STEP_QUADS + row / 16 * 32 + row % 8 * 4 + first / 8 % 4;
    ((global char4 *)(record + quad))[row / 8 % 2 * 2 + first / 4 % 2] = convert_char4(whole);
    whole *= whole;
    return whole.x + whole.y + whole.z + whole.w;
}

// `normalization`: the scale, then the centre of each column. Rows from `count` on are padding.
#define PACK(name, REAL) \
kernel __attribute__((reqd_work_group_size(BLOCK, 1, 1))) \
void name(global const REAL *restrict originals, global const uint *restrict row_numbers, uint flags, \
          uint count, global const double *restrict normalization, global uint4 *restrict fp16_rows) { \
    uint position = get_global_id(0), row = get_local_id(0); \
    bool is_row = position < count; \
    global const REAL *own = originals + (size_t)(!is_row ? 0 : flags & IS_PERMUTED ? row_numbers[position] : position) * COLUMNS; \
    global uint4 *record = fp16_rows + (size_t)get_group_id(0) * RECORD_QUADS; \
    double length = DIRECTIONS ? 0.0 : 1.0, norm = 0.0, unclamped = 0.0; \
    for (uint column = 0; DIRECTIONS && column < COLUMNS; column++) length = add_step(length, own[column], 0.0); \
    length = sqrt(length); \
    int int8_norm = 0; \
    for (uint first = 0; first < (INT8 ? 32 * INT8_STEPS : 16 * STEPS); first += 4) { \
        float four[4]; \
        for (uint column = first; column < first + 4; column++) { \
            double value = 0.0; \
            if (is_row && column < COLUMNS) { \
                value = ((DIRECTIONS ? own[column] / length : own[column]) - normalization[1 + column]) * normalization[0]; \
                value = fmin(fmax(value, -(double)CLAMP), (double)CLAMP); \
            } \
            four[column - first] = to_fp16((float)value * FP16_SCALE); \
            unclamped += value * value; \
            norm += (double)four[column - first] * four[column - first]; \
        } \
        uint quad = first / 16 * STEP_QUADS + row / 16 * 32 + row % 8 * 4 + first / 4 % 4; \
        if (first < 16 * STEPS) vstorea_half4(vload4(0, four), row / 8 % 2, (global half *)(record + quad)); \
        if (INT8) int8_norm += store_int8(vload4(0, four), record, row, first); \
    } \
    float offset = (float)norm / (FP16_SCALE * FP16_SCALE); \
    LINE(record, STARTS_LINE)[start_of(row)] = is_row ? (float)(-0.5 * norm) : -INFINITY; \
    LINE(record, OFFSETS_LINE)[row] = offset; \
    LINE(record, SLACKS_LINE)[row] = slack_of((float)unclamped, FP16_STORING * sqrt(offset)); \
    ((global int *)LINE(record, INT8_LINE))[row] = is_row ? int8_norm / 2 : INT_MAX; \
}

PACK(pack_rows, ROW_REAL)
PACK(pack_queries, QUERY_REAL)
