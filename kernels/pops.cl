// Counts, for each query row, the reference rows within each radius, or adds up their weights.
//
// Each row of a leaf that the walk opens is tested against the block's box, and those that pass
// are packed into tiles. `parts` work-groups share a block, and take the subtrees of level 1 in turn.
//
// Set with -D:
//   RADII     how many, in rising order; with more than one, SPAN is 32
//   MIRRORED  queries and references are the same rows. A block then looks only at itself and at
//             later rows, and credits each pair to both.
//   WEIGHTED  see pops/amounts.cl; never with MIRRORED
// A header's own words: the first position to look at, and the first to credit.
// block_states: counts[radius][row of the block][word], unless MIRRORED and resident.
// chunk_state, if MIRRORED, per radius: a count for each position, then for each node a count that
// is owed to all rows beneath it, at this radius and all larger ones.

#define SUMS_PITCH (GROUP_SIZE + 4)  // keeps the eight lines in different banks
#if WEIGHTED
#define SUMS_QUADS TABLE_QUADS
#else
#define SUMS_QUADS (8 * SUMS_PITCH / 4)
#endif

struct Visitor {
    global uint *credits, *own_counts;
    local uint *settled;  // per radius: rows of boxes that lie within it but outside all smaller ones
    local uint4 *sums;
    uint credits_pitch, own_pitch, first_node_credit, first_seen, first_credited, part, parts;
    float slack, reach;
    Amount counts[RADII][OWN];
#if SPLIT
    Split split;
#endif
};

INLINE float radius_at(const Group *group, uint radius) {
    return group->floats[CONSTANT_RADII + radius];
}

INLINE void before_step(Group *group, Visitor *visitor, bool looks) {}

INLINE bool enters(Group *group, Visitor *visitor, uint node) {
    return true;
}

INLINE bool passes(Group *group, Visitor *visitor, uint node, uint2 span, uint level, float2 apart) {
    if (level == 1 && node % visitor->parts != visitor->part) return false;
    if (!CULL) return true;
    if (span.y <= visitor->first_seen || apart.x > visitor->reach) return false;
    if (!NARROW || (MIRRORED && span.x < visitor->first_credited)) return true;
    uint radius = 0;
    while (radius + 1 < RADII && apart.x > outer(radius_at(group, radius), visitor->slack)) radius++;
    if (apart.y > inner(radius_at(group, radius), visitor->slack)) return true;
    // The box is wholly inside. Above level 1 every part sees it, so only the first counts it.
    if (level <= 1 || visitor->part == 0) {
        ADD(visitor->settled + radius * WORDS, amount_in(visitor->credits, visitor->first_node_credit, span));
        global uint *credits = visitor->credits + (size_t)radius * visitor->credits_pitch;
        if (MIRRORED) atomic_add(credits + visitor->first_node_credit + node, group->header[1]);
    }
    return false;
}

#if !TENSOR
// Stages the leaf's rows that may be near the block, from `slot` on, and gives their number.
INLINE uint add_near_rows(Group *group, const Visitor *visitor, uint leaf, uint slot) {
    uint lane = group->item % LEAF, position = leaf == NONE ? 0 : leaf * LEAF + lane;
    float values[BOXED], gap = 0.0f;
    UNROLL for (uint column = 0; column < BOXED; column++) {
        float4 axis = group->shared->axes[column];
        values[column] = group->tiles[AT(position, column)];
        float step = fmax(distance_along(values[column], axis.x, axis.w) - axis.y, 0.0f);
        gap = fma(step, step, gap);
    }
    bool is_row = group->item < LEAF && leaf != NONE && position < group->chunk_rows;
    bool is_near = is_row && (!CULL || gap <= visitor->reach);
    uint near = ballot(group, is_near);
    if (is_near) stage(group, (slot + popcount(near & ((1u << lane) - 1))) % RING, position, values);
    return popcount(near);
}
#endif

// A tile's row is owed the sum of its bit in all masks. First each item adds its own masks, and
// leaves the sums four to a word. No byte will overflow, since a block has 128 rows.
INLINE void post_credits(const Group *group, Visitor *visitor, const uint *masks) {
    local uint *sums = (local uint *)visitor->sums;
    UNROLL for (uint bit = 0; bit < 4; bit++) {
        uint nibbles = 0;
        EACH_OWN(i) nibbles += masks[i] >> bit & 0x11111111u;
        sums[bit * SUMS_PITCH + group->item] = nibbles & 0x0f0f0f0fu;
        sums[(bit + 4) * SUMS_PITCH + group->item] = nibbles >> 4 & 0x0f0f0f0fu;
    }
}

// Then, among each LEAF items, one per row of the tile adds the words of them all.
INLINE void collect_credit(const Group *group, Visitor *visitor, uint slot, uint radius) {
    uint lane = group->item % LEAF, bit = 31 - lane, position = group->shared->positions[slot + lane];
    uint4 bytes = 0;
    UNROLL for (uint quad = 0; quad < LEAF / 4; quad++) {
        bytes += visitor->sums[(bit % 8 * SUMS_PITCH + group->item - lane) / 4 + quad];
    }
    uint count = (bytes.x + bytes.y + bytes.z + bytes.w) >> bit / 8 * 8 & 0xffu;
    if (count && position >= visitor->first_credited) {
        atomic_add(visitor->credits + (size_t)radius * visitor->credits_pitch + position, count);
    }
}

// Gives whether the queue had room for the pair.
INLINE bool postpone(const Group *group, uint i, uint position, uint radius) {
#if NARROW
    return false;
#else
    uint place = atomic_inc(&group->shared->queued);
    if (place < QUEUE) group->shared->queue[place] = (uint2)(position, radius << 8 | own_row(group, i));
    return place < QUEUE;
#endif
}

// Checks the queued pairs, if there are at least `least`. It must stand between two barriers.
INLINE void settle(const Group *group, const Visitor *visitor, uint least) {
#if !NARROW
    uint count = min(group->shared->queued, (uint)QUEUE);
    ONCE_IF(count >= least) {
        for (uint place = group->item; place < count; place += GROUP_SIZE) {
            uint2 pair = group->shared->queue[place];
            uint position = pair.x, row = pair.y & 0xffu, radius = pair.y >> 8;
            if (exact_distance_squared(group, group->first_query + row, position) <= group->doubles[CONSTANT_RADII + radius]) {
                ADD(visitor->own_counts + ((size_t)radius * visitor->own_pitch + row) * WORDS, amount_at(visitor->credits, position));
                if (MIRRORED && position >= visitor->first_credited) {
                    atomic_inc(visitor->credits + (size_t)radius * visitor->credits_pitch + position);
                }
            }
        }
        SYNC();
        if (group->item == 0) group->shared->queued = 0;
    }
#endif
}

// After the shift, a distance is negative if surely inside, and from 0 to the row's width if too close to call.
// This sets a query row's mask, and gives whether it had a pair in doubt. The bit of a pair that waits in the queue is not set.
INLINE bool resolve(Group *group, float4 sums[OWN][QUADS], uint i, uint slot, uint radius, float shift, uint width, uint *mask) {
    uint inside = 0, outside = 0;
#pragma unroll 1
    for (uint first = 0; first < LEAF; first += SPAN) {
        if (SPAN < LEAF || SPLIT) measure(group, sums, slot + first);
        EACH_QUAD(j) {
            inside = push_signs(inside, sums[i][j] + shift);
            outside = push_signs(outside, as_float(width) - (sums[i][j] + shift));
        }
    }
    bool has_doubts = ~(inside | outside);
    for (uint doubts = ~(inside | outside); doubts;) {
        uint bit = take_lowest(&doubts), position = group->shared->positions[slot + LEAF - 1 - bit];
        if (!postpone(group, i, position, radius)) {
            double exact = exact_distance_squared(group, own_query(group, i), position);
            inside |= (uint)(exact <= group->doubles[CONSTANT_RADII + radius]) << bit;
        }
    }
    *mask = inside;
    return has_doubts;
}

// Sets a bit of each mask for each row of the tile that is within the radius. Gives whether any was too
// close to call. If a SPAN is the whole tile, that has been measured.
INLINE bool classify(Group *group, Visitor *visitor, float4 sums[OWN][QUADS], uint *masks, uint slot, uint radius,
                     const float *shifts, const uint *widths) {
#if TENSOR
    // The band of fp16 is wide, so most tiles have a pair in doubt.
    return resolve(group, sums, 0, slot, radius, shifts[0], widths[0], masks);
#else
    // Doubts are rare, so measuring again costs less than marking them each time would.
#if SPLIT
    uint doubts = mark_split(group, &visitor->split, slot, masks);
#else
    uint least[OWN], doubts = 0;
    EACH_OWN(i) masks[i] = 0, least[i] = NONE;
#pragma unroll 1
    for (uint first = 0; first < LEAF; first += SPAN) {
        if (SPAN < LEAF) measure(group, sums, slot + first);
        EACH_OWN(i) EACH_QUAD(j) {
            masks[i] = push_signs(masks[i], sums[i][j] + shifts[i]);
            least[i] = least_bits(least[i], sums[i][j] + shifts[i]);
        }
    }
    EACH_OWN(i) doubts |= (uint)(least[i] <= widths[i]) << i;
#endif
    if (!doubts) return false;
    EACH_OWN(i) {
        if (!(doubts >> i & 1)) continue;
#if SPLIT
        fetch_doubled(group, i);
#endif
        resolve(group, sums, i, slot, radius, shifts[i], widths[i], masks + i);
    }
    return true;
#endif
}

// The most that a query row can measure to a row that may be within the radius.
INLINE float highest(const Group *group, uint i, uint radius) {
    return outer(radius_at(group, radius), group->slack[i]) + cancellation(group, i);
}

INLINE void set_margins(const Group *group, uint radius, float *shifts, uint *widths) {
    EACH_OWN(i) {
        float sure = radius_at(group, radius);
#if TENSOR
        sure = sure_radius(group, sure);
#endif
        float low = inner(sure, group->slack[i]) - cancellation(group, i);
        shifts[i] = omitted(group, i) - low;
        widths[i] = as_uint(highest(group, i, radius) - low);
    }
}

// Gives whether any pair was within the radius, or may be. Ends with a barrier, so the tile is free.
INLINE bool tally(Group *group, Visitor *visitor, const uint *masks, uint slot, uint radius, bool has_doubts) {
    uint any = has_doubts;
    EACH_OWN(i) any |= masks[i];
    // Tensor cores stage only tiles that have pairs at the largest radius.
    bool has_pairs = (TENSOR && RADII == 1) || ballot(group, any != 0);
#if WEIGHTED
    if (has_pairs && radius == RADII - 1 && group->item < LEAF) fill_table(group, visitor->credits, visitor->sums, slot);
    SYNC();
    EACH_OWN(i) if (masks[i]) visitor->counts[radius][i] += amount_under(masks[i], visitor->sums);
#else
    EACH_OWN(i) visitor->counts[radius][i] += popcount(masks[i]);
    if (MIRRORED && has_pairs) post_credits(group, visitor, masks);
    SYNC();
    if (MIRRORED && has_pairs) collect_credit(group, visitor, slot, radius);
#endif
    SYNC();
    return has_pairs;
}

// The margins are those of the largest radius.
INLINE void count_tile(Group *group, Visitor *visitor, uint slot, const float *shifts, const uint *widths) {
    float4 sums[OWN][QUADS];
    uint masks[OWN];
    if (SPAN == LEAF && !SPLIT) measure(group, sums, slot);
#if RADII == 1
    classify(group, visitor, sums, masks, slot, 0, shifts, widths);
    tally(group, visitor, masks, slot, 0, false);
#else
    uint radius = RADII;
    bool has_doubts;
    do {
        float own_shifts[OWN];
        uint own_widths[OWN];
        set_margins(group, --radius, own_shifts, own_widths);
        has_doubts = classify(group, visitor, sums, masks, slot, radius, own_shifts, own_widths);
    } while (tally(group, visitor, masks, slot, radius, has_doubts) && radius > 0);
#endif
}

// Given the group size, NVIDIA's compiler would ignore the limit on registers.
#if !SPLIT || EMULATED
__attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#endif
kernel void count_rows(KERNEL_PARAMETERS) {
    local uint settled[RADII * WORDS];
    local uint4 sums[SUMS_QUADS];
    // Tensor cores outrun the memory, unless the groups at work all read the same part.
    uint blocks = get_num_groups(0) / parts, block = TENSOR ? get_group_id(0) % blocks : get_group_id(0) / parts;
    for (uint word = get_local_id(0); word < RADII * WORDS; word += GROUP_SIZE) settled[word] = 0;
    START_GROUP(group, block);

    Visitor visitor;
    visitor.credits = chunk_state;
    visitor.settled = settled;
    visitor.sums = sums;
    visitor.first_node_credit = (chunk_rows + BLOCK - 1) / BLOCK * BLOCK;
    visitor.credits_pitch = visitor.first_node_credit + 2 * chunk_leaves;
    bool is_in_chunk = MIRRORED && (flags & IS_RESIDENT);
    visitor.own_counts = is_in_chunk ? chunk_state + group.first_query : block_states + (size_t)block * RADII * BLOCK * WORDS;
    visitor.own_pitch = is_in_chunk ? visitor.credits_pitch : BLOCK;
    visitor.first_seen = group.header[2];
    visitor.first_credited = group.header[3];
    visitor.part = TENSOR ? get_group_id(0) / blocks : get_group_id(0) % parts;
    visitor.parts = parts;
    float slack = 0.0f;
    EACH_OWN(i) {
        slack = fmax(slack, group.slack[i]);
        for (uint radius = 0; radius < RADII; radius++) visitor.counts[radius][i] = 0;
    }
    visitor.slack = group_max(&group, slack);
    visitor.reach = outer(radius_at(&group, RADII - 1), visitor.slack);
    choose_formula(&group, visitor.reach);
    float shifts[OWN];
    uint widths[OWN];
    set_margins(&group, RADII - 1, shifts, widths);
#if SPLIT
    local Exchange exchange;
    start_split(&group, &visitor.split, &exchange, visitor.reach, shifts, widths);
#endif

    Walk walk;
    uint postponed[MOST_LEVELS], measured = 0;
    start_walk(&group, &walk, postponed, 0);
#if TENSOR
    for (uint other; (other = next_leaf(&group, &visitor, &walk)) != NONE; measured += BLOCK / LEAF) {
        float most = highest(&group, 0, RADII - 1);
        Survivors survivors;
        ONCE_IF(prefilter(&group, &survivors, other, most, true)) {
            Products products;
            for (uint leaves = multiply(&group, &products, other, most, measured & BLOCK / LEAF); leaves;) {
                stage_products(&group, &products, other, take_lowest(&leaves));
                SYNC();
                count_tile(&group, &visitor, 0, shifts, widths);
            }
            settle(&group, &visitor, 2 * GROUP_SIZE);
        }
    }
    SYNC();
#else
    for (uint held = 0;; measured++) {
        uint leaf, slot = measured % 2 * LEAF;
        do {
            leaf = next_leaf(&group, &visitor, &walk);
            held += add_near_rows(&group, &visitor, leaf, slot + held);
        } while (held < LEAF && leaf != NONE);
        if (held <= group.item && group.item < LEAF) stage_padding(&group, slot + group.item);
        SYNC();
        if (!held) break;
        count_tile(&group, &visitor, slot, shifts, widths);
        settle(&group, &visitor, 2 * GROUP_SIZE);
        held -= min(held, (uint)LEAF);
    }
#endif
    settle(&group, &visitor, 1);
    report_work(&group, measured, work);

    global uint *counts = visitor.own_counts;
    Amount inside = 0;
    for (uint radius = 0; radius < RADII; radius++) {
        inside += amount_of(settled + radius * WORDS);
        EACH_OWN(i) ADD(counts + own_row(&group, i) * WORDS, visitor.counts[radius][i] + inside);
        counts += visitor.own_pitch * WORDS;
    }
}

// The counts in the root's state, as [row of the input][radius].
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void to_rows(global const uint *restrict state, global const uint *restrict row_numbers, uint rows, uint leaves,
             global uint *restrict counts) {
    uint position = get_global_id(0), padded = (rows + BLOCK - 1) / BLOCK * BLOCK, owed = 0;
    for (uint radius = 0; radius < RADII && position < rows; radius++, state += (size_t)padded + 2 * leaves) {
        for (uint node = leaves + position / LEAF; node; node /= 2) owed += state[(size_t)padded + node];
        counts[(size_t)row_numbers[position] * RADII + radius] = state[position] + owed;
    }
}
