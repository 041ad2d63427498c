// Sorts the keys into the k-d order of src/tiles/order.rs, a level of nodes at a time.
//
// A node has 1 << `shift` positions. While that is more than a tile, its median is found a byte at a
// time (`tally`, `narrow`), and its tiles learn what precedes them (`weigh`, `accumulate`) and move
// their rows (`divide`). Then `sort_tiles` does all further levels.

#define BINS 256
#define RUN 4

typedef struct {
    uint axis;
    uint median;  // the leading bytes of the median, as far as they are known
    uint rank;    // the median's rank among the keys with those bytes
} Plan;

// Maps a float to an unsigned integer that sorts as the float does.
INLINE uint sortable(float key) {
    uint bits = key == 0.0f ? 0 : as_uint(key);
    return bits >> 31 ? ~bits : bits | 0x80000000u;
}

INLINE uint4 own_keys(global const float *keys, uint length, uint axis) {
    float4 four = ((global const float4 *)(keys + (size_t)axis * length))[get_global_id(0)];
    return (uint4)(sortable(four.x), sortable(four.y), sortable(four.z), sortable(four.w));
}

// A *weight* counts the keys below a median in its low word, and the equal ones in its high word.
INLINE ulong weight_of(uint key, uint median) {
    return key < median ? 1ul : key == median ? 1ul << 32 : 0ul;
}

INLINE ulong weight_of_four(uint4 keys, uint median) {
    return weight_of(keys.x, median) + weight_of(keys.y, median) + weight_of(keys.z, median) + weight_of(keys.w, median);
}

// Leaves at each item's place the sum of the values up to its own.
INLINE void scan(local ulong *sums, ulong value) {
    uint item = get_local_id(0);
    SYNC();
    sums[item] = value;
    for (uint step = 1; step < ITEMS; step *= 2) {
        SYNC();
        value += item >= step ? sums[item - step] : 0;
        SYNC();
        sums[item] = value;
    }
    SYNC();
}

// Where in their node four rows go, from `first` on. Of the keys equal to the median, `ties` go left.
INLINE uint4 places_of(uint4 keys, uint first, ulong before, uint median, uint ties, uint middle) {
    uint all[4] = {keys.x, keys.y, keys.z, keys.w};
    for (uint k = 0; k < 4; k++) {
        uint key = all[k], equal = before >> 32, lefts = (uint)before + min(equal, ties);
        all[k] = key < median || (key == median && equal < ties) ? lefts : middle + first + k - lefts;
        before += weight_of(key, median);
    }
    return (uint4)(all[0], all[1], all[2], all[3]);
}

// A GPU then waits for many loads at once. Intel's compiler would take the hint as permission to reorder the sum.
#ifdef ON_CPU
#define OVERLAP
#else
#define OVERLAP _Pragma("unroll 8")
#endif

// The variance of `count` rows times the size of the sample, estimated from evenly spaced runs.
#define VARIANCE(variance, count, VALUE) { \
    uint runs = count > 4096 ? 128 : min(count / RUN, 16u), stride = count / runs; \
    float4 sums = 0.0f, squares = 0.0f; \
    float origin = VALUE(0); \
    OVERLAP for (uint run = 0; run < runs; run++) { \
        uint at = run * stride; \
        float4 offsets = (float4)(VALUE(at), VALUE(at + 1), VALUE(at + 2), VALUE(at + 3)) - origin; \
        sums += offsets; \
        squares += offsets * offsets; \
    } \
    float sum = sums.x + sums.y + sums.z + sums.w; \
    variance = squares.x + squares.y + squares.z + squares.w - (float)((double)(sum * sum) / (runs * RUN)); \
}

INLINE uint widest(local const float *variances) {
    uint best = 0;
    EACH_BOXED(column) best = variances[column] > variances[best] ? column : best;
    return best;
}

// The number of real rows in a node.
INLINE uint rows_from(uint start, uint span, uint rows) {
    return min(sub_sat(rows, start), span);
}

KERNEL(LEAF) plan(global const float *restrict keys, uint length, uint shift, global Plan *restrict plans,
                  global uint *restrict bins, uint rows) {
    local float variances[LEAF];
    uint node = get_group_id(0), item = get_local_id(0), middle = 1u << (shift - 1), start = node * 2 * middle;
    uint count = rows_from(start, 2 * middle, rows);
    float variance = 0.0f;
#define AT(at) keys[(size_t)item * length + start + (at)]
    if (item < BOXED && count > middle) VARIANCE(variance, count, AT)
    variances[item] = variance;
    for (uint bin = item; bin < BINS; bin += LEAF) bins[node * BINS + bin] = 0;
    SYNC();
    if (item == 0) plans[node].axis = widest(variances), plans[node].median = 0, plans[node].rank = middle;
}

INLINE uint own_node(uint shift) {
    return (ulong)get_group_id(0) * TILE >> shift;
}

INLINE void count_digits(local uint *bins, uint count, uint4 digits) {
    if (digits.x < count) atomic_inc(bins + digits.x);
    if (digits.y < count) atomic_inc(bins + digits.y);
    if (digits.z < count) atomic_inc(bins + digits.z);
    if (digits.w < count) atomic_inc(bins + digits.w);
}

// Counts the keys that begin as the median does, by their byte from bit `low` on.
KERNEL(ITEMS) tally(global const float *restrict keys, uint length, uint shift, global const Plan *restrict plans,
                    global uint *restrict bins, uint low) {
    local uint own_bins[BINS];
    uint node = own_node(shift), item = get_local_id(0);
    for (uint bin = item; bin < BINS; bin += ITEMS) own_bins[bin] = 0;
    SYNC();
    count_digits(own_bins, BINS, (own_keys(keys, length, plans[node].axis) ^ plans[node].median) >> low);
    SYNC();
    for (uint bin = item; bin < BINS; bin += ITEMS) {
        if (own_bins[bin]) atomic_add(bins + node * BINS + bin, own_bins[bin]);
    }
}

// Finds that byte of the median. A node that is at most half full gets a median above all keys.
KERNEL(LEAF) narrow(global Plan *restrict plans, global uint *restrict bins, uint low) {
    local uint counts[BINS], sums[LEAF];
    uint node = get_group_id(0), item = get_local_id(0), sum = 0;
    for (uint bin = item * (BINS / LEAF); bin < (item + 1) * (BINS / LEAF); bin++) {
        sum += counts[bin] = bins[node * BINS + bin];
        bins[node * BINS + bin] = 0;
    }
    sums[item] = sum;
    SYNC();
    if (item == 0) {
        uint rank = plans[node].rank, part = 0;
        while (part + 1 < LEAF && rank >= sums[part]) rank -= sums[part++];
        uint bin = part * (BINS / LEAF);
        while (bin + 1 < BINS && rank >= counts[bin]) rank -= counts[bin++];
        plans[node].median |= bin << low;
        plans[node].rank = rank;
    }
}

KERNEL(ITEMS) weigh(global const float *restrict keys, uint length, uint shift, global const Plan *restrict plans,
                    global ulong *restrict weights) {
    local ulong sums[ITEMS];
    uint node = own_node(shift);
    scan(sums, weight_of_four(own_keys(keys, length, plans[node].axis), plans[node].median));
    if (get_local_id(0) == 0) weights[get_group_id(0)] = sums[ITEMS - 1];
}

// Replaces each tile's weight by that of the earlier tiles of its node.
KERNEL(ITEMS) accumulate(uint length, uint shift, global ulong *restrict weights) {
    local ulong sums[ITEMS];
    uint tiles = (1ul << shift) / TILE, share = (tiles + ITEMS - 1) / ITEMS, item = get_local_id(0);
    uint first = get_group_id(0) * tiles + item * share;
    uint end = min(min(first + share, (uint)(get_group_id(0) + 1) * tiles), length / TILE);
    ulong own = 0;
    for (uint tile = first; tile < end; tile++) own += weights[tile];
    scan(sums, own);
    ulong before = sums[item] - own;
    for (uint tile = first; tile < end; tile++) {
        ulong weight = weights[tile];
        weights[tile] = before;
        before += weight;
    }
}

#define SCATTER(to, places, four) (to)[places.x] = four.x, (to)[places.y] = four.y, (to)[places.z] = four.z, (to)[places.w] = four.w

KERNEL(ITEMS) divide(global const float *restrict keys, uint length, uint shift, global const Plan *restrict plans,
                     global const ulong *restrict weights, global const uint *restrict numbers,
                     global float *restrict new_keys, global uint *restrict new_numbers) {
    local ulong sums[ITEMS];
    uint node = own_node(shift), start = (ulong)node << shift, median = plans[node].median;
    uint4 own = own_keys(keys, length, plans[node].axis);
    ulong weight = weight_of_four(own, median);
    scan(sums, weight);
    ulong before = weights[get_group_id(0)] + sums[get_local_id(0)] - weight;
    uint4 places = start + places_of(own, 4 * get_global_id(0) - start, before, median, plans[node].rank, 1u << (shift - 1));
    EACH_BOXED(column) {
        float4 four = ((global const float4 *)(keys + (size_t)column * length))[get_global_id(0)];
        SCATTER(new_keys + (size_t)column * length, places, four);
    }
    uint4 four = ((global const uint4 *)numbers)[get_global_id(0)];
    SCATTER(new_numbers, places, four);
}

#define MOST_NODES (TILE / (2 * LEAF))
#define GATHER(from, places) (from)[places.x], (from)[places.y], (from)[places.z], (from)[places.w]

// Sorts only the source positions, and moves the keys at the end. A median is found four bits at a time.
KERNEL(ITEMS) sort_tiles(global const float *restrict keys, uint length, uint rows, global const uint *restrict numbers,
                         global float *restrict new_keys, global uint *restrict new_numbers) {
    local uint sources[TILE], bins[8][ITEMS];  // a digit has 16 bins for each of the MOST_NODES
    local ulong sums[ITEMS];
    local float variances[MOST_NODES * BOXED];
    uint item = get_local_id(0), origin = get_group_id(0) * TILE;
    uint4 own_places = 4 * item + (uint4)(0, 1, 2, 3), own_sources = origin + own_places;
    SCATTER(sources, own_places, own_sources);
    for (uint span = TILE; span > LEAF; span /= 2) {
        SYNC();
        for (uint task = item; task < TILE / span * BOXED; task += ITEMS) {
            uint start = task / BOXED * span, count = rows_from(origin + start, span, rows);
            float variance = 0.0f;
#define THROUGH_SOURCES(at) keys[(size_t)(task % BOXED) * length + sources[start + (at)]]
            if (count > span / 2) VARIANCE(variance, count, THROUGH_SOURCES)
            variances[task] = variance;
        }
        for (uint digit = 0; digit < 8; digit++) bins[digit][item] = 0;
        SYNC();
        uint node = 4 * item / span, first = node * span / 4, median = 0, ties = span / 2;
        own_sources = (uint4)(GATHER(sources, own_places));
        float4 four = (float4)(GATHER(keys + (size_t)widest(variances + node * BOXED) * length, own_sources));
        uint4 own = (uint4)(sortable(four.x), sortable(four.y), sortable(four.z), sortable(four.w));
        for (uint digit = 8; digit--;) {
            local uint *own_bins = bins[digit] + 16 * node;
            count_digits(own_bins, 16, (own ^ median) >> 4 * digit);
            SYNC();
            uint bin = 0;
            while (ties >= own_bins[bin]) ties -= own_bins[bin++];
            median |= bin << 4 * digit;
        }
        ulong weight = weight_of_four(own, median);
        scan(sums, weight);
        ulong earlier = first ? sums[first - 1] : 0;
        uint4 places = 4 * first + places_of(own, 4 * (item - first), sums[item] - weight - earlier, median, ties, span / 2);
        SCATTER(sources, places, own_sources);
    }
    SYNC();
    own_sources = (uint4)(GATHER(sources, own_places));
    EACH_BOXED(column) {
        size_t start = (size_t)column * length;
        ((global float4 *)(new_keys + start))[get_global_id(0)] = (float4)(GATHER(keys + start, own_sources));
    }
    ((global uint4 *)new_numbers)[get_global_id(0)] = (uint4)(GATHER(numbers, own_sources));
}
