// A work-group and its block of query rows, ready to be measured against tiles.

typedef struct {
#if TENSOR
    uint4 ring[STAGES * STAGE_QUADS];  // stages of reference rows; between blocks, one leaf's products
    float floors[BLOCK];               // the least product that matters to each query row
#if INT8
    int2 int8_starts[BLOCK / 2];
    int int8_floors[BLOCK];
#endif
#else
    float4 tile[(SLAB + 1) * PITCH / 4];  // [column][slot]; the last line holds squared norms
#endif
    float4 axes[BOXED];  // the block's middle, half width and centre; the period
#if !NARROW
    float2 slab_axes[SLAB];  // the centre and the period
    uint2 queue[QUEUE];      // a position; a row of the block, and from bit 8 on what the query adds
    uint queued;             // may exceed QUEUE
#endif
    uint positions[RING];
    uint votes[3];
    uint work[3];  // tiles measured, exact checks, and tiles that int8 settled
} Shared;

typedef struct {
    local Shared *shared;
    global const float *tiles, *query_tiles, *centre, *floats;
    global const ROW_REAL *originals;
    global const QUERY_REAL *query_originals;
    global const uint *row_numbers, *header;
    global const float2 *boxes;
    global const double *doubles;
    global const uint4 *fp16_rows, *own_fp16;
    uint item, share, round, flags, chunk_rows, chunk_leaves, first_query;
    uint misses;        // recent blocks that the int8 prefilter failed on
    bool wraps;         // whether to take differences: dot products know one periodic image only
    float slack[OWN];
    float offset[OWN];  // squared distance from the centre; FAR for padding
#if NARROW
    float doubled[OWN][COLUMNS];  // -2 (row - centre)
#endif
} Group;

// The image of a difference that is nearest to zero.
INLINE float nearest_image(float difference, float period) {
#if PERIODIC
    if (fabs(difference) > 0.5f * period) return difference - copysign(period, difference);
#endif
    return difference;
}

INLINE float distance_along(float a, float b, float period) {
    float apart = fabs(a - b);
    return PERIODIC ? fmin(apart, period - apart) : apart;
}

// The index in the block of the item's i-th row.
INLINE uint own_row(const Group *group, uint i) {
    return group->share * LEAF + i * GROUP_SIZE + group->item;
}

INLINE uint own_query(const Group *group, uint i) {
    return group->first_query + own_row(group, i);
}

INLINE float period_of(const Group *group, uint column) {
    return PERIODIC ? group->floats[CONSTANT_PERIODS + column] : 0.0f;
}

INLINE float recentred(const Group *group, global const float *tiles, uint row, uint column) {
    return nearest_image(tiles[AT(row, column)] - group->centre[column], period_of(group, column));
}

#define START_GROUP(group, block) \
    local Shared shared; \
    Group group; \
    group.shared = &shared; \
    group.tiles = tiles; \
    group.originals = originals; \
    group.row_numbers = row_numbers; \
    group.boxes = boxes; \
    group.chunk_rows = chunk_rows; \
    group.chunk_leaves = chunk_leaves; \
    group.query_tiles = query_tiles; \
    group.query_originals = query_originals; \
    group.header = headers + (size_t)(block) * HEADER_WORDS; \
    group.fp16_rows = fp16_rows; \
    group.own_fp16 = query_fp16 + (size_t)(group.header[0] / BLOCK) * RECORD_QUADS; \
    group.flags = flags; \
    group.floats = floats; \
    group.doubles = doubles; \
    load_block(&group)

// One column's extent of the box around the group's rows.
INLINE float2 own_extent(const Group *group, uint column) {
    if (SHARES == 1) return vload2(column, (global const float *)group->header + HEADER_BOX);
    global const float *values = group->query_tiles + AT(group->first_query + group->share * LEAF, column);
    float2 ends = values[0];
    for (uint lane = 1; lane < LEAF; lane++) ends = (float2)(fmin(ends.x, values[lane]), fmax(ends.y, values[lane]));
    return extent_between(ends);
}

INLINE void load_block(Group *group) {
    group->item = get_local_id(0);
    group->share = get_group_id(0) % SHARES;
    group->first_query = group->header[0];
    group->centre = (global const float *)group->header + HEADER_CENTRE;
    group->wraps = PERIODIC;
    group->round = group->misses = 0;
    if (group->item == 0) group->shared->votes[0] = group->shared->work[0] = group->shared->work[1] = group->shared->work[2] = 0;
    if (group->item < BOXED) {
        uint column = group->item;
        group->shared->axes[column] = (float4)(own_extent(group, column), group->centre[column], period_of(group, column));
    }
#if !NARROW
    if (group->item == 0) group->shared->queued = 0;
#endif
#if TENSOR
    bool is_row = group->item < group->header[1];
    group->slack[0] = LINE(group->own_fp16, SLACKS_LINE)[group->item] + group->floats[0];
    group->offset[0] = is_row ? LINE(group->own_fp16, OFFSETS_LINE)[group->item] : FAR;
#else
    EACH_OWN(i) {
        uint query = own_query(group, i);
        float norm = 0.0f, offset = 0.0f;
#if NARROW
        UNROLL
#endif
        for (uint column = 0; column < COLUMNS; column++) {
            float value = group->query_tiles[AT(query, column)];
            float moved = recentred(group, group->query_tiles, query, column);
            norm = fma(value, value, norm);
            offset = fma(moved, moved, offset);
#if NARROW
            group->doubled[i][column] = -2.0f * moved;
#endif
        }
        // Differences err by the rounding of `moved`, where dot products cancel.
        bool is_row = query - group->first_query < group->header[1];
        group->slack[i] = slack_of(norm, group->floats[0] + (PERIODIC && is_row ? slack_of(offset, 0.0f) : 0.0f));
        group->offset[i] = is_row ? offset : FAR;
    }
#endif
    SYNC();
}

// Chooses dot products over differences if the block reaches less than half a period from its
// centre, and their cancellation error is small beside that reach.
INLINE void choose_formula(Group *group, float reach_squared) {
#if PERIODIC && NARROW
    float reach = sqrt(reach_squared), width = 0.0f;
    group->wraps = false;
    UNROLL for (uint column = 0; column < COLUMNS; column++) {
        float4 axis = group->shared->axes[column];
        float extent = fabs(axis.x - axis.z) + axis.y;
        group->wraps |= extent + reach > 0.499f * axis.w;
        width = fma(extent, extent, width);
    }
    group->wraps |= 64.0f * CANCELLING * width > reach_squared;
#endif
}

INLINE bool is_padding(const Group *group, uint i) {
    return group->offset[i] == FAR;
}

// What `measure` leaves out of each of a query row's squared distances.
INLINE float omitted(const Group *group, uint i) {
    return group->wraps && !is_padding(group, i) ? 0.0f : group->offset[i];
}

// How much further `measure` may be off than `inner` and `outer` allow for.
INLINE float cancellation(const Group *group, uint i) {
    return group->wraps || is_padding(group, i) ? 0.0f : CANCELLING * group->offset[i];
}

// Adds the group's counts of work to the totals. The whole group must call it, after its last tile.
INLINE void report_work(const Group *group, uint tiles, global uint *work) {
    if (group->item == 0) group->shared->work[0] = tiles;
    SYNC();
    uint count = group->item < 3 ? group->shared->work[group->item] : 0;
    if (count && atomic_add(work + 2 * group->item, count) > ~count) atomic_inc(work + 2 * group->item + 1);
}
