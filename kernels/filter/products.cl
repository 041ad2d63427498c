// Multiplies the block by a whole block of reference rows on tensor cores, in fp16 or int8. Each
// warp takes its own 32 query rows.

#if EMULATED
#define EACH(i, count) for (uint i = 0; i < (count); i++)
#else
#define EACH(i, count) UNROLL for (uint i = 0; i < (count); i++)
#endif

// In lane 4 g + t, `of[m][n][2 h + e]` is the product of the row `row_of(m, h)` and the reference
// row 8 n + 2 t + e. For int8, the floats hold the bits of integers.
typedef struct {
    float of[2][BLOCK / 8][4];
} Products;

INLINE uint row_of(const Group *group, uint m, uint h) {
    return group->item / 32 * 32 + 16 * m + 8 * h + group->item / 4 % 8;
}

// Copies bits into separate registers for each `copy` from 0 to 3. The high flags are 0, which the
// compiler cannot know; it would repeat a plain move for each product.
INLINE uint4 fresh_copy(const Group *group, uint4 bits, uint copy) {
    return bits ^ group->flags >> (28 + copy);
}

// The order in which a block's stages are read.
typedef struct {
    global const uint4 *record;
    bool is_int8;
    uint turns, first, stride;
} Sweep;

// Starts to copy the item's share of a turn's stage, if there is one.
INLINE void request_stage(Group *group, Sweep sweep, uint turn) {
    local uint4 *to = group->shared->ring + turn % STAGES * STAGE_QUADS + group->item;
    global const uint4 *from = sweep.record + (sweep.first + turn * sweep.stride) * STAGE_QUADS + group->item;
    if (turn < sweep.turns) {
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

INLINE void start_sweep(Group *group, Sweep *sweep, uint block, bool is_int8, bool goes_back) {
    uint turns = (is_int8 ? INT8_STEPS : STEPS) / 2, first = (is_int8 ? STEPS / 2 : 0) + (goes_back ? turns - 1 : 0);
    *sweep = (Sweep){group->fp16_rows + (size_t)block * RECORD_QUADS, is_int8, turns, first, goes_back ? -1 : 1};
    EACH(turn, STAGES - 1) request_stage(group, *sweep, turn);
}

// Waits for the oldest stage that was requested.
INLINE void await_stage(void) {
#if !EMULATED
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
#endif
    SYNC();
}

#if EMULATED
INLINE void add_step_products(const Group *group, Products *products, global const uint4 *own, local const uint4 *others,
                              bool is_int8) {
    uint warp = group->item / 32, g = group->item / 4 % 8, t = group->item % 4;
    EACH(m, 2) EACH(n, BLOCK / 8) EACH(e, 4) EACH(k, 4) {
        global const char8 *a = (global const char8 *)(own + (2 * warp + m) * 32 + 4 * g + k) + e / 2;
        local const char8 *b = (local const char8 *)(others + n / 2 * 32 + 4 * (2 * t + e % 2) + k) + n % 2;
        float *sum = products->of[m][n] + e;
        if (is_int8) {
            int8 terms = convert_int8(*a) * convert_int8(*b);
            int4 four = terms.lo + terms.hi;
            *sum = as_float(as_int(*sum) + four.x + four.y + four.z + four.w);
        } else {
            *sum = add_truncating(*sum, vloada_half4(0, (global const half *)a) * vloada_half4(0, (local const half *)b));
        }
    }
}
#else
INLINE void add_tile(float *sums, uint4 a, uint low, uint high, bool is_int8) {
#define ADD_TILE(kind, REGISTER) \
    asm("mma.sync.aligned." kind " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : REGISTER(0), REGISTER(1), REGISTER(2), REGISTER(3) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(low), "r"(high))
#define AS_INT(at) "+r"(((int *)sums)[at])
#define AS_FLOAT(at) "+f"(sums[at])
    if (is_int8) ADD_TILE("m16n8k32.row.col.s32.s8.s8.s32", AS_INT);
    else ADD_TILE("m16n8k16.row.col.f32.f16.f16.f32", AS_FLOAT);
}

INLINE void add_step_products(const Group *group, Products *products, const uint4 *own, local const uint4 *others, bool is_int8) {
    EACH(pair, BLOCK / 16) {
        uint4 b = others[32 * pair + group->item % 32];
        EACH(m, 2) {
            add_tile(products->of[m][2 * pair], own[m], b.x, b.y, is_int8);
            add_tile(products->of[m][2 * pair + 1], own[m], b.z, b.w, is_int8);
        }
    }
}

INLINE void fetch_own(const Group *group, uint stage, uint4 own[2][2]) {
    global const uint4 *first = group->own_fp16 + stage * STAGE_QUADS + group->item / 32 * 64 + group->item % 32;
    EACH(step, 2) EACH(m, 2) own[step][m] = first[step * STEP_QUADS + 32 * m];
}
#endif

// Adds the dot products. The whole group must call it, and meets a barrier in it.
INLINE void add_products(Group *group, Products *products, Sweep sweep) {
    uint stage = sweep.first;
#if !EMULATED
    uint4 own[2][2], coming[2][2];
    fetch_own(group, stage, coming);
#endif
#if !EMULATED && STEPS <= 32  // Longer code takes too long to build.
#pragma unroll
#else
#pragma unroll 1
#endif
    for (uint turn = 0; turn < sweep.turns; turn++, stage += sweep.stride) {
        await_stage();
        request_stage(group, sweep, turn + STAGES - 1);
        local const uint4 *others = group->shared->ring + turn % STAGES * STAGE_QUADS;
#if EMULATED
        global const uint4 *own = group->own_fp16 + stage * STAGE_QUADS;
        EACH(step, 2) add_step_products(group, products, own + step * STEP_QUADS, others + step * STEP_QUADS, sweep.is_int8);
#else
        // Query rows are wanted in another order than reference rows.
        EACH(step, 2) EACH(m, 2) own[step][m] = fresh_copy(group, coming[step][m].xzyw, 3);
        if (turn + 1 < sweep.turns) fetch_own(group, stage + sweep.stride, coming);
        EACH(step, 2) add_step_products(group, products, own[step], others + step * STEP_QUADS, sweep.is_int8);
#endif
    }
}
