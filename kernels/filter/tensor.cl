// Measures wide rows on tensor cores: the block against a whole block of reference rows at once.
//
// Each warp multiplies its own 32 query rows. Most products matter to no row, and are only looked at.
// Those of a leaf that has others are handed to the items that own the rows, as `measure` gives them.

#if EMULATED
#define EACH(i, count) for (uint i = 0; i < (count); i++)
#else
#define EACH(i, count) UNROLL for (uint i = 0; i < (count); i++)
#endif
#define TO_SQUARE (-2.0f / (HALF_SCALE * HALF_SCALE))

// q.v - |v|^2 / 2. In lane 4 g + t, `of[m][n][2 h + e]` is between the warp's row 16 m + 8 h + g and
// the reference row 8 n + 2 t + e.
typedef struct {
    float of[2][BLOCK / 8][4];
} Products;

// The same bits, in registers of their own for each `copy` from 0 to 3: the high flags are 0, which the
// compiler cannot know. It would make a plain move anew for each product.
INLINE uint4 afresh(const Group *group, uint4 bits, uint copy) {
    return bits ^ group->flags >> (28 + copy);
}

// Starts to copy the item's share of a stage, if there is one.
INLINE void request_stage(Group *group, global const uint4 *record, uint turn, uint stage) {
    local uint4 *to = group->shared->ring + turn % STAGES * STAGE_QUADS + group->item;
    global const uint4 *from = record + stage * STAGE_QUADS + group->item;
    if (turn < STEPS / 2) {
        EACH(part, STAGE_QUADS / BLOCK) {
#if EMULATED
            to[part * BLOCK] = from[part * BLOCK];
#else
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"l"(to + part * BLOCK), "l"(from + part * BLOCK) : "memory");
#endif
        }
    }
#if !EMULATED
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for the oldest stage that was requested.
INLINE void await_stage(void) {
#if !EMULATED
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
#endif
    SYNC();
}

#if EMULATED
// As the worst tensor cores do it: four products at a time are cut off below the 24 bits of the largest
// term, and so is their sum.
INLINE float add_truncating(float sum, float4 products) {
    float4 sizes = fabs(products);
    float largest = fmax(fmax(fmax(sizes.x, sizes.y), fmax(sizes.z, sizes.w)), fabs(sum));
    if (largest == 0.0f || isinf(largest)) return sum;
    double unit = as_float(as_uint(largest) & 0x7f800000u) * 0x1p-23;
    double4 cut = trunc(convert_double4(products) / unit);
    return convert_float_rtz((trunc(sum / unit) + cut.x + cut.y + cut.z + cut.w) * unit);
}

INLINE void add_step_products(const Group *group, Products *products, global const uint4 *own, local const uint4 *others) {
    uint warp = group->item / 32, g = group->item / 4 % 8, t = group->item % 4;
    EACH(m, 2) EACH(n, BLOCK / 8) EACH(e, 4) EACH(k, 4) {
        float4 a = vloada_half4(e / 2, (global const half *)(own + (2 * warp + m) * 32 + 4 * g + k));
        float4 b = vloada_half4(n % 2, (local const half *)(others + n / 2 * 32 + 4 * (2 * t + e % 2) + k));
        products->of[m][n][e] = add_truncating(products->of[m][n][e], a * b);
    }
}
#else
INLINE void add_tile(float *sums, uint4 a, uint low, uint high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(low), "r"(high));
}

INLINE void add_step_products(const Group *group, Products *products, const uint4 *own, local const uint4 *others) {
    EACH(pair, BLOCK / 16) {
        uint4 b = others[32 * pair + group->item % 32];
        EACH(m, 2) {
            add_tile(products->of[m][2 * pair], own[m], b.x, b.y);
            add_tile(products->of[m][2 * pair + 1], own[m], b.z, b.w);
        }
    }
}

INLINE void fetch_own(const Group *group, uint stage, uint4 own[2][2]) {
    global const uint4 *first = group->own_halves + stage * STAGE_QUADS + group->item / 32 * 64 + group->item % 32;
    EACH(step, 2) EACH(m, 2) own[step][m] = first[step * STEP_QUADS + 32 * m];
}
#endif

// Gives a bit for each leaf of the block in which some row may measure no more than its `most`. The
// whole group must call it. Every other call goes backwards, and finds the last query columns cached.
INLINE uint multiply(Group *group, Products *products, uint block, float most, bool goes_back) {
    global const uint4 *record = group->halves + (size_t)block * RECORD_QUADS;
    uint stage = goes_back ? STEPS / 2 - 1 : 0, stride = goes_back ? -1 : 1;
    EACH(turn, STAGES - 1) request_stage(group, record, turn, stage + turn * stride);
    group->shared->floors[group->item] = (most - group->offset[0]) * (1.0f / TO_SQUARE);
    EACH(pair, BLOCK / 16) {
        float4 starts = ((global const float4 *)LINE(record, STARTS_LINE))[group->item % 4 * 8 + pair];
        EACH(m, 2) EACH(h, 2) {
            float4 own = as_float4(afresh(group, as_uint4(starts), 2 * m + h));
            products->of[m][2 * pair][2 * h] = own.x, products->of[m][2 * pair][2 * h + 1] = own.y;
            products->of[m][2 * pair + 1][2 * h] = own.z, products->of[m][2 * pair + 1][2 * h + 1] = own.w;
        }
    }
#if !EMULATED
    uint4 own[2][2], coming[2][2];
    fetch_own(group, stage, coming);
#endif
#if !EMULATED && STEPS <= 32  // Longer code takes too long to build.
#pragma unroll
#else
#pragma unroll 1
#endif
    for (uint turn = 0; turn < STEPS / 2; turn++, stage += stride) {
        await_stage();
        request_stage(group, record, turn + STAGES - 1, stage + (STAGES - 1) * stride);
        local const uint4 *others = group->shared->ring + turn % STAGES * STAGE_QUADS;
#if EMULATED
        EACH(step, 2) add_step_products(group, products, group->own_halves + (2 * stage + step) * STEP_QUADS, others + step * STEP_QUADS);
#else
        // Query rows are wanted in another order than reference rows.
        EACH(step, 2) EACH(m, 2) own[step][m] = afresh(group, coming[step][m].xzyw, 3);
        if (turn + 1 < STEPS / 2) fetch_own(group, stage + stride, coming);
        EACH(step, 2) add_step_products(group, products, own[step], others + step * STEP_QUADS);
#endif
    }
    uint wanted = 0;
    EACH(m, 2) EACH(h, 2) {
        float least = group->shared->floors[group->item / 32 * 32 + 16 * m + 8 * h + group->item / 4 % 8];
        EACH(leaf, BLOCK / LEAF) {
            float best = -INFINITY;
            EACH(n, 4) EACH(e, 2) best = fmax(best, products->of[m][4 * leaf + n][2 * h + e]);
            wanted |= (uint)(best >= least) << leaf;
        }
    }
    return group_or(group, wanted);
}

// Where four products of a row lie. They are shuffled so that neither side meets a bank twice.
INLINE local float4 *place_of(const Group *group, uint row, uint quad) {
    return (local float4 *)group->shared->ring + 8 * row + (quad ^ (row % 4 * 2 + row / 4 % 2));
}

// Under plain `if`s, a compiler joins the leaves' stores into one with an index, and keeps the products in memory.
INLINE void put(local float2 *place, const float *two, uint is_wanted) {
#if EMULATED
    if (is_wanted) *place = (float2)(two[0], two[1]);
#else
    asm volatile("{ .reg .pred yes; setp.ne.u32 yes, %3, 0; @yes st.shared.v2.f32 [%0], {%1, %2}; }"
                 ::"l"(place), "f"(two[0]), "f"(two[1]), "r"(is_wanted) : "memory");
#endif
}

// Readies one of the block's leaves for `measure`, which may follow after a barrier.
INLINE void hand_over(Group *group, const Products *products, uint block, uint wanted) {
    uint t = group->item % 4;
    if (group->item < LEAF) group->shared->positions[group->item] = block * BLOCK + wanted * LEAF + group->item;
    EACH(leaf, BLOCK / LEAF) EACH(m, 2) EACH(h, 2) EACH(n, 4) {
        uint row = group->item / 32 * 32 + 16 * m + 8 * h + group->item / 4 % 8;
        put((local float2 *)place_of(group, row, 2 * n + t / 2) + t % 2, products->of[m][4 * leaf + n] + 2 * h, leaf == wanted);
    }
}

// Squared distances, less `omitted`, from the item's query row to the leaf that was handed over.
INLINE void measure(Group *group, float4 sums[OWN][QUADS], uint slot) {
    EACH_QUAD(j) sums[0][j] = TO_SQUARE * *place_of(group, group->item, j);
}

// The radius that `inner` may be trusted with: within it of this row, no row is clamped.
INLINE float sure_radius(const Group *group, float radius) {
    return sqrt(group->offset[0]) + radius < UNCLAMPED_NORM ? radius : 0.0f;
}
