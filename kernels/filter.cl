// Measures a block of 128 query rows against a tile of 32 reference rows in local memory. Floats
// filter; doubles decide (docs/design.md). walk.cl follows this file, and then one query.
//
// Layout: tiles[leaf][column][lane], so that adjacent items read adjacent floats. Item t of a
// work-group owns the block's rows t, t + GROUP_SIZE, ...
// Set with -D by src/neighbors/opencl/program.rs, which alone holds the defaults:
//   COLUMNS, BOXED         coordinates per row, and how many leading ones have boxes
//   ROW_REAL, QUERY_REAL   the types of the original values
//   PERIODIC               whether any column has a period
//   GROUP_SIZE             32, 64 or 128 work-items
//   SPAN                   8, 16 or 32 rows of a tile whose distances are in registers at once
//   PTX                    whether a work-group is one NVIDIA warp, which votes in one instruction
//   CULL                   0 makes this the classic all-pairs method, for comparison

#define LEAF 32
#define BLOCK 128
#define OWN (BLOCK / GROUP_SIZE)
#define QUADS (SPAN / 4)
#define NONE 0xffffffffu
#define AT(row, column) (((size_t)((row) / LEAF) * COLUMNS + (column)) * LEAF + (row) % LEAF)
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define UNROLL _Pragma("unroll")
#define EACH_OWN(i) UNROLL for (uint i = 0; i < OWN; i++)
#define EACH_QUAD(j) UNROLL for (uint j = 0; j < QUADS; j++)
#define INLINE static inline __attribute__((always_inline))

// Narrow rows wait in local memory, in a ring of two tiles, and query rows stay in registers. Of
// wide rows only the numbers wait; their columns pass through local memory a slab at a time.
#define NARROW (COLUMNS == BOXED)
#define RING (2 * LEAF)
#define SLAB (NARROW ? COLUMNS : 32)
#define PITCH (NARROW ? RING : LEAF)

// The twins of src/tiles/margins.rs.
#define UNIT 0x1p-24f
#define ROUNDING ((COLUMNS + 8) * UNIT)
#define FAR 0x1p125f

INLINE float outer(float radius, float slack) {
    return (radius + slack) * (radius + slack) * (1.0f + 7.0f * ROUNDING);
}

INLINE float inner(float radius, float slack) {
    float sure = fmax(fmin(radius, 0x1p15f) - slack, 0.0f);
    return sure * sure * (1.0f - 7.0f * ROUNDING) - 0x1p-100f;
}

// What every query's kernel takes. A chunk is a subtree of the reference rows. `row_numbers` leads
// from a position to its original if IS_PERMUTED is among the flags; else originals are sorted.
// A resident job's query rows are rows of the chunk.
#define KERNEL_PARAMETERS \
    global const float *restrict tiles, global const ROW_REAL *restrict originals, \
    global const uint *restrict row_numbers, global const float2 *restrict boxes, \
    global uint *chunk_state, uint chunk_rows, uint chunk_leaves, \
    global const float *restrict query_tiles, global const QUERY_REAL *restrict query_originals, \
    global const uint *restrict headers, global uint *block_states, uint parts, uint flags, \
    global const float *restrict floats, global const double *restrict doubles
#define IS_PERMUTED 1u
#define IS_RESIDENT 2u

// floats: the floor of the slack, the filter's periods, the radii in filter units.
// doubles: the scale, the true periods, the squared radii.
#define CONSTANT_PERIODS 1
#define CONSTANT_RADII (1 + COLUMNS)

// A header: the block's first row in query_tiles, its row count, two words that are the query's
// own, the block's box, its centre.
#define HEADER_BOX 4
#define HEADER_CENTRE (HEADER_BOX + 2 * BOXED)
#define HEADER_WORDS (HEADER_CENTRE + COLUMNS)

typedef struct {
    float4 tile[(SLAB + 1) * PITCH / 4];  // [column][slot]; the last line holds squared norms
    float4 axes[BOXED];                   // the block's middle, half width and centre; the period
#if !NARROW
    float2 slab_axes[SLAB];  // the centre and the period
#endif
    uint positions[RING];
    uint votes[3];
} Shared;

typedef struct {
    local Shared *shared;
    global const float *tiles, *query_tiles, *centre, *floats;
    global const ROW_REAL *originals;
    global const QUERY_REAL *query_originals;
    global const uint *row_numbers, *header;
    global const float2 *boxes;
    global const double *doubles;
    uint item, round, flags, chunk_rows, chunk_leaves, first_query;
    bool wraps;         // whether to take differences: dot products know one periodic image only
    float slack[OWN];
    float offset[OWN];  // squared distance from the centre; FAR for padding
#if NARROW
    float doubled[OWN][COLUMNS];  // -2 (row - centre)
#endif
} Group;

// Ends a round of voting with one barrier: the next round's word was last read two rounds ago.
INLINE uint close_vote(Group *group) {
    uint round = group->round;
    group->round = round == 2 ? 0 : round + 1;
    if (group->item == 0) group->shared->votes[group->round] = 0;
    SYNC();
    return group->shared->votes[round];
}

// Bit t % 32 is set if item t says yes. The whole group must ask.
INLINE uint ballot(Group *group, bool yes) {
#if PTX
    uint bits;
    asm volatile("{ .reg .pred yes; setp.ne.u32 yes, %1, 0; vote.sync.ballot.b32 %0, yes, -1; }"
                 : "=r"(bits) : "r"((uint)yes));
    return bits;
#else
    if (yes) atomic_or(group->shared->votes + group->round, 1u << group->item % 32);
    return close_vote(group);
#endif
}

// The greatest of the items' values, none of which is negative.
INLINE float group_max(Group *group, float value) {
    atomic_max(group->shared->votes + group->round, as_uint(value));
    return as_float(close_vote(group));
}

// Appends the sign bit of a value to a mask.
INLINE uint push_sign(uint mask, float value) {
#if PTX
    asm("shf.l.wrap.b32 %0, %1, %0, 1;" : "+r"(mask) : "r"(as_uint(value)));
    return mask;
#else
    return mask << 1 | as_uint(value) >> 31;
#endif
}

INLINE uint push_signs(uint mask, float4 values) {
    return push_sign(push_sign(push_sign(push_sign(mask, values.x), values.y), values.z), values.w);
}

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

INLINE uint own_query(const Group *group, uint i) {
    return group->first_query + i * GROUP_SIZE + group->item;
}

INLINE float period_of(const Group *group, uint column) {
    return PERIODIC ? group->floats[CONSTANT_PERIODS + column] : 0.0f;
}

INLINE float recentred(const Group *group, global const float *tiles, uint row, uint column) {
    return nearest_image(tiles[AT(row, column)] - group->centre[column], period_of(group, column));
}

// The contract; the twin of Points::distance_squared.
INLINE double exact_distance_squared(const Group *group, uint query, uint position) {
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
    group.flags = flags; \
    group.floats = floats; \
    group.doubles = doubles; \
    load_block(&group)

INLINE void load_block(Group *group) {
    group->item = get_local_id(0);
    group->first_query = group->header[0];
    group->centre = (global const float *)group->header + HEADER_CENTRE;
    group->wraps = PERIODIC;
    group->round = 0;
    if (group->item == 0) group->shared->votes[0] = 0;
    if (group->item < BOXED) {
        uint column = group->item;
        global const float *side = (global const float *)group->header + HEADER_BOX + 2 * column;
        group->shared->axes[column] =
            (float4)(side[0], side[1], group->centre[column], period_of(group, column));
    }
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
        group->slack[i] = 2.5f * UNIT * sqrt(norm) + group->floats[0];
        group->offset[i] = query - group->first_query < group->header[1] ? offset : FAR;
    }
    SYNC();
}

// Dot products serve while all that the block can reach lies within half a period of its centre.
INLINE void choose_form(Group *group, float reach_squared) {
#if PERIODIC && NARROW
    float reach = sqrt(reach_squared);
    group->wraps = false;
    UNROLL for (uint column = 0; column < COLUMNS; column++) {
        float4 axis = group->shared->axes[column];
        group->wraps |= fabs(axis.x - axis.z) + axis.y + reach > 0.499f * axis.w;
    }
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
    return is_padding(group, i) ? 0.0f : 12.0f * ROUNDING * group->offset[i];
}

// Puts a reference row into a slot of the ring. `values` are its boxed columns.
INLINE void stage(Group *group, uint slot, uint position, const float *values) {
    group->shared->positions[slot] = position;
#if NARROW
    local float *tile = (local float *)group->shared->tile;
    float norm = 0.0f;
    UNROLL for (uint column = 0; column < COLUMNS; column++) {
        float4 axis = group->shared->axes[column];
        float moved = nearest_image(values[column] - axis.z, axis.w);
        tile[column * PITCH + slot] = moved;
        norm = fma(moved, moved, norm);
    }
    tile[COLUMNS * PITCH + slot] = group->wraps ? 0.0f : norm;
#endif
}

INLINE void stage_padding(Group *group, uint slot) {
    group->shared->positions[slot] = NONE;
#if NARROW
    local float *tile = (local float *)group->shared->tile;
    UNROLL for (uint column = 0; column < COLUMNS; column++) tile[column * PITCH + slot] = 0.0f;
    tile[COLUMNS * PITCH + slot] = FAR;
#endif
}

// Adds one column's share of the squared distances.
INLINE void add_column(float4 sums[OWN][QUADS], const float *doubled, local const float4 *column,
                       float period, bool wraps) {
    EACH_QUAD(j) {
        float4 values = column[j];
        EACH_OWN(i) {
            if (wraps) {
                float4 apart = fabs(fma((float4)(0.5f), (float4)(doubled[i]), values));
                apart = fmin(apart, period - apart);
                sums[i][j] = fma(apart, apart, sums[i][j]);
            } else {
                sums[i][j] = fma((float4)(doubled[i]), values, sums[i][j]);
            }
        }
    }
}

#if NARROW

INLINE void add_columns(const Group *group, float4 sums[OWN][QUADS], uint slot, bool wraps) {
    UNROLL for (uint column = 0; column < COLUMNS; column++) {
        float doubled[OWN];
        EACH_OWN(i) doubled[i] = group->doubled[i][column];
        add_column(sums, doubled, group->shared->tile + (column * PITCH + slot) / 4,
                   wraps ? group->shared->axes[column].w : 0.0f, wraps);
    }
}

// Squared distances, less `omitted`, from the item's query rows to SPAN rows from `slot` on.
INLINE void measure(Group *group, float4 sums[OWN][QUADS], uint slot) {
    EACH_QUAD(j) {
        float4 norms = group->shared->tile[(COLUMNS * PITCH + slot) / 4 + j];
        EACH_OWN(i) sums[i][j] = norms;
    }
    if (PERIODIC && group->wraps) add_columns(group, sums, slot, true);
    else add_columns(group, sums, slot, false);
}

#else

#define STEP 4  // columns of the query rows that are fetched at once

// Past the last column there are zeros. SLAB and STEP often divide COLUMNS, and then the test goes.
#define EXISTS(column, stride) (COLUMNS % (stride) == 0 || (column) < COLUMNS)

INLINE void fetch_queries(global const float *queries, uint first, float values[STEP][OWN]) {
    queries += first * LEAF;
    UNROLL for (uint column = 0; column < STEP; column++) {
        EACH_OWN(i) {
            size_t at = (size_t)i * GROUP_SIZE * COLUMNS + column * LEAF;
            values[column][i] = EXISTS(first + column, STEP) ? queries[at] : 0.0f;
        }
    }
}

// Brings a slab of the tile's rows into local memory, and adds to their squared norms.
INLINE void load_slab(Group *group, uint position, uint first, float *norm) {
    local float *tile = (local float *)group->shared->tile;
    global const float *row = group->tiles + AT(position == NONE ? 0 : position, first);
    float values[SLAB];
    if (group->item < LEAF) {
        uint own = first + group->item;
        group->shared->slab_axes[group->item] =
            EXISTS(own, SLAB) ? (float2)(group->centre[own], period_of(group, own)) : (float2)(0.0f);
        UNROLL for (uint column = 0; column < SLAB; column++) {
            values[column] = EXISTS(first + column, SLAB) ? row[column * LEAF] : 0.0f;
        }
    }
    SYNC();
    if (group->item < LEAF) {
        UNROLL for (uint column = 0; column < SLAB; column++) {
            float2 axis = group->shared->slab_axes[column];
            float moved = nearest_image(values[column] - axis.x, axis.y);
            tile[column * PITCH + group->item] = moved;
            *norm = fma(moved, moved, *norm);
        }
        tile[SLAB * PITCH + group->item] = position == NONE ? FAR : PERIODIC ? 0.0f : *norm;
    }
    SYNC();
}

// The same for wide rows, where SPAN is a whole tile. The whole group must call it.
INLINE void measure(Group *group, float4 sums[OWN][QUADS], uint slot) {
    uint position = group->shared->positions[slot + group->item % LEAF];
    global const float *queries = group->query_tiles + AT(own_query(group, 0), 0);
    float norm = 0.0f, coming[STEP][OWN];
    fetch_queries(queries, 0, coming);
    EACH_OWN(i) EACH_QUAD(j) sums[i][j] = 0.0f;
#pragma unroll 1
    for (uint first = 0; first < COLUMNS; first += SLAB) {
        load_slab(group, position, first, &norm);
#pragma unroll 1
        for (uint start = 0; start < SLAB && EXISTS(first + start, SLAB); start += STEP) {
            float doubled[STEP][OWN];
            UNROLL for (uint column = 0; column < STEP; column++) {
                float2 axis = group->shared->slab_axes[start + column];
                EACH_OWN(i) {
                    doubled[column][i] = PERIODIC ? -2.0f * nearest_image(coming[column][i] - axis.x, axis.y)
                                                  : fma(-2.0f, coming[column][i], 2.0f * axis.x);
                }
            }
            // Asking for the next columns now hides their latency behind the arithmetic on these.
            uint next = first + start + STEP;
            fetch_queries(queries, next < COLUMNS ? next : 0, coming);
            UNROLL for (uint column = 0; column < STEP; column++) {
                add_column(sums, doubled[column], group->shared->tile + (start + column) * (PITCH / 4),
                           PERIODIC ? group->shared->slab_axes[start + column].y : 0.0f, PERIODIC);
            }
        }
        SYNC();
    }
    EACH_QUAD(j) {
        float4 norms = group->shared->tile[SLAB * PITCH / 4 + j];
        EACH_OWN(i) sums[i][j] += norms;
    }
}

#endif
