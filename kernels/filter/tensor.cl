// Measures wide rows in fp16, by the products q.v - |v|^2 / 2 of products.cl.
//
// Most products are out of every row's reach, and are only compared with a threshold. If a leaf has
// any within reach, its products go to the items that own the query rows, for `measure`.

#define TO_SQUARE (-2.0f / (FP16_SCALE * FP16_SCALE))

// Gives a bit for each leaf of the block in which some row may measure no more than its `most`. The
// whole group must call it. Every other call goes backwards, and finds the last query columns cached.
INLINE uint multiply(Group *group, Products *products, uint block, float most, bool goes_back) {
    Sweep sweep;
    start_sweep(group, &sweep, block, false, goes_back);
    group->shared->floors[group->item] = (most - group->offset[0]) * (1.0f / TO_SQUARE);
    EACH(pair, BLOCK / 16) {
        float4 starts = ((global const float4 *)LINE(sweep.record, STARTS_LINE))[group->item % 4 * 8 + pair];
        EACH(m, 2) EACH(h, 2) {
            float4 own = as_float4(fresh_copy(group, as_uint4(starts), 2 * m + h));
            products->of[m][2 * pair][2 * h] = own.x, products->of[m][2 * pair][2 * h + 1] = own.y;
            products->of[m][2 * pair + 1][2 * h] = own.z, products->of[m][2 * pair + 1][2 * h + 1] = own.w;
        }
    }
    add_products(group, products, sweep);
    uint wanted = 0;
    EACH(m, 2) EACH(h, 2) {
        float least = group->shared->floors[row_of(group, m, h)];
        EACH(leaf, BLOCK / LEAF) {
            float best = -INFINITY;
            EACH(n, 4) EACH(e, 2) best = fmax(best, products->of[m][4 * leaf + n][2 * h + e]);
            wanted |= (uint)(best >= least) << leaf;
        }
    }
    return group_or(group, wanted);
}

// Where four products of a row lie. They are swizzled so that neither side has bank conflicts.
INLINE local float4 *place_of(const Group *group, uint row, uint quad) {
    return (local float4 *)group->shared->ring + 8 * row + (quad ^ (row % 4 * 2 + row / 4 % 2));
}

// The leaves' stores must differ, or a compiler would merge them into one indexed store, and keep
// the products in memory.
#if EMULATED
#define PUT(place, two, leaf) *(place) = vload2(0, two)
#else
#define PUT(place, two, leaf) \
    asm volatile("st.shared.v2.f32 [%0], {%1, %2}; // " #leaf ::"l"(place), "f"((two)[0]), "f"((two)[1]) : "memory")
#endif
#define PUT_LEAF(leaf) \
    if (wanted == leaf) EACH(m, 2) EACH(h, 2) EACH(n, 4) { \
        local float2 *place = (local float2 *)place_of(group, row_of(group, m, h), 2 * n + t / 2) + t % 2; \
        PUT(place, products->of[m][4 * leaf + n] + 2 * h, leaf); \
    }

// Readies one of the block's leaves for `measure`, which may follow after a barrier.
INLINE void stage_products(Group *group, const Products *products, uint block, uint wanted) {
    uint t = group->item % 4;
    if (group->item < LEAF) group->shared->positions[group->item] = block * BLOCK + wanted * LEAF + group->item;
    PUT_LEAF(0) else PUT_LEAF(1) else PUT_LEAF(2) else PUT_LEAF(3)
}

// Squared distances, less `omitted`, from the item's query row to the leaf that was staged.
INLINE void measure(Group *group, float4 sums[OWN][QUADS], uint slot) {
    EACH_QUAD(j) sums[0][j] = TO_SQUARE * *place_of(group, group->item, j);
}

// The radius for `inner`, or 0 if a clamped row could lie within it, so that nothing is sure.
INLINE float sure_radius(const Group *group, float radius) {
    return sqrt(group->offset[0]) + radius < UNCLAMPED_NORM ? radius : 0.0f;
}
