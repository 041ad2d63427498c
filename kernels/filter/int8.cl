// The int8 prefilter rules out most pairs in half the time and memory traffic of fp16. Clamping
// only shortens distances, rounding moves each value by at most 0.5, and the sums are exact.

// Too many pairs survived, so the block must be measured in fp16.
#define IS_CROWDED (1u << BLOCK / LEAF)
// Pairs that may survive per item. With more, their exact checks would take longer than fp16.
#define FEW_PAIRS 4
// Once crowded blocks outnumber the others by this many, the prefilter is off for about as many.
#define MOST_MISSES 16

// A bit for each of the item's products, the first on top: whether its pair survived.
typedef struct {
    uint of[2][2];
} Survivors;

#if INT8
INLINE uint test_int8(Group *group, Survivors *survivors, uint block, float reach) {
    Sweep sweep;
    start_sweep(group, &sweep, block, true, false);
    float widest = sqrt(reach) * FP16_SCALE * (1.0f + WIDENING) + sqrt((float)COLUMNS);
    int own = ((global const int *)LINE(group->own_fp16, INT8_LINE))[group->item];
    int other = ((global const int *)LINE(sweep.record, INT8_LINE))[group->item];
    int least = is_padding(group, 0) ? INT_MAX : own - convert_int_sat_rtp(0.5f * (1.0f + WIDENING) * widest * widest);
    Products products;
    EACH(m, 2) EACH(n, BLOCK / 8) EACH(e, 4) products.of[m][n][e] = 0.0f;
    ((local int *)group->shared->int8_starts)[group->item] = -other;
    group->shared->int8_floors[group->item] = least;
    add_products(group, &products, sweep);
    int best[2][2] = {{INT_MIN, INT_MIN}, {INT_MIN, INT_MIN}};
    EACH(n, BLOCK / 8) {
        int2 starts = group->shared->int8_starts[4 * n + group->item % 4];
        EACH(m, 2) EACH(h, 2) EACH(e, 2) best[m][h] = max(best[m][h], as_int(products.of[m][n][2 * h + e]) + (e ? starts.y : starts.x));
    }
    bool is_near = false;
    EACH(m, 2) EACH(h, 2) is_near |= best[m][h] >= group->shared->int8_floors[row_of(group, m, h)];
    uint all = 0, pairs = 0, found = 0;
    if (is_near) {
        EACH(n, BLOCK / 8) EACH(e, 2) {
            // Read again, or a compiler would keep all the sums above, which the registers cannot hold.
            int start = ((volatile local int *)group->shared->int8_starts)[8 * n + 2 * (group->item % 4) + e];
            EACH(m, 2) EACH(h, 2) {
                bool is_left = as_int(products.of[m][n][2 * h + e]) + start >= group->shared->int8_floors[row_of(group, m, h)];
                survivors->of[m][h] = survivors->of[m][h] << 1 | is_left;
            }
        }
        EACH(m, 2) EACH(h, 2) all |= survivors->of[m][h], pairs += popcount(survivors->of[m][h]);
        EACH(leaf, BLOCK / LEAF) found |= (uint)((all << 8 * leaf) >> 24 != 0) << leaf;
    }
    return group_or(group, pairs > FEW_PAIRS ? IS_CROWDED : found);
}
#endif

// Returns a bit for each leaf with a row that may lie within the squared `reach` of a query row.
// Returns IS_CROWDED instead if too many pairs survive, or if any does and the query
// `needs_distances`. The whole group must call it.
INLINE uint prefilter(Group *group, Survivors *survivors, uint block, float reach, bool needs_distances) {
    uint found = IS_CROWDED;
    EACH(m, 2) EACH(h, 2) survivors->of[m][h] = 0;
#if INT8
    ONCE_IF(group->misses < MOST_MISSES) found = test_int8(group, survivors, block, reach);
    if (found && needs_distances) found = IS_CROWDED;
    if (group->item == 0) group->shared->work[2] += found & IS_CROWDED ? 0 : BLOCK / LEAF;
    uint more = group->misses < 2 * MOST_MISSES ? group->misses + 1 : MOST_MISSES - 1;
    group->misses = found & IS_CROWDED ? more : sub_sat(group->misses, 1u);
#endif
    return found;
}

// Sets the products so that surviving pairs seem infinitely near, and all others infinitely far.
INLINE void keep_survivors(Products *products, const Survivors *survivors) {
    EACH(m, 2) EACH(h, 2) EACH(n, BLOCK / 8) EACH(e, 2) {
        products->of[m][n][2 * h + e] = as_float(as_uint(INFINITY) | ~survivors->of[m][h] << (2 * n + e) & 0x80000000u);
    }
}
