// What all searches share. Each query row has a bound of its own, and considers the reference rows
// within it that have a key below its limit and a label other than its own.
//
// A node is entered only if some single row wants it, so an outlier or a density peak does not drag
// its block over the whole data.
//
// A search defines its ResultSet, `may_improve`, which spares a pair its exact check, and `consider`,
// which may lower a row's limit and bound.
// A header's first own word: the leaf to start from.
// A block's seed starts with: limits, labels, squared bounds as doubles.
// chunk_state starts with: key and label of each position, then of each node its least key, and its
// rows' label if they share one, else NONE.

#define CRITERIA_WORDS (4 * BLOCK)

typedef struct ResultSet ResultSet;

// Leaves of the walk for which a pair may wait in the queue, while the bounds stay as they are.
#define MOST_WAITING_LEAVES (TENSOR ? 128 : 16)
// Pairs that a row may queue before its bound is looked at again.
#define QUOTA 4
// After this many nodes in a row were entered, only one in this many is tested.
#define STREAK 16

// A work-group's scratch space in local memory.
typedef struct {
    uint2 tags[LEAF];
#if !NARROW
    double exact[QUEUE];
#endif
} Scratch;

struct Visitor {
    global const uint2 *row_tags, *nodes;
    local Scratch *scratch;
    uint latest[OWN];  // 1 + the place in the queue of the row's latest pair, which links to the one before
    uint waited;       // 1 + the leaves since the queue got its first pair
    uint streak;
    uint limits[OWN], labels[OWN];
    double bounds[OWN];
    float reaches[OWN];  // the bounds as the filter sees them; 0 for rows that want nothing
    float reach;
};

INLINE bool may_improve(const Group *group, const Visitor *visitor, const ResultSet *results, uint i, uint position, uint2 tag);
INLINE void consider(const Group *group, Visitor *visitor, ResultSet *results, uint i, uint position, uint2 tag, double exact);

INLINE void set_reach(const Group *group, Visitor *visitor, uint i) {
    float radius = filter_radius(visitor->bounds[i], group->doubles[0]);
    visitor->reaches[i] = visitor->limits[i] ? outer(radius, group->slack[i]) : 0.0f;
}

INLINE void before_step(Group *group, Visitor *visitor, bool looks) {
    AT_LEAST_IF(looks || (PERIODIC && NARROW)) {
        float reach = 0.0f;
        EACH_OWN(i) reach = fmax(reach, visitor->reaches[i]);
        visitor->reach = group_max(group, reach);
        choose_formula(group, visitor->reach);
    }
}

INLINE bool passes(Group *group, Visitor *visitor, uint node, uint2 span, uint level, float2 apart) {
    return apart.x <= visitor->reach && visitor->nodes[node].x != NONE;
}

INLINE bool is_eligible(const Visitor *visitor, uint i, uint2 key_and_label) {
    return key_and_label.x < visitor->limits[i] && key_and_label.y != visitor->labels[i];
}

INLINE bool is_wanted(const Group *group, const Visitor *visitor, uint node) {
    uint2 summary = visitor->nodes[node];
    bool is_near = false;
    EACH_OWN(i) {
        if (is_eligible(visitor, i, summary)) {
            float gap = 0.0f;
            UNROLL for (uint column = 0; column < BOXED; column++) {
                float2 box_extent = group->boxes[(size_t)node * BOXED + column];
                float value = group->query_tiles[AT(own_query(group, i), column)];
                float step = fmax(distance_along(value, box_extent.x, period_of(group, column)) - box_extent.y, 0.0f);
                gap = fma(step, step, gap);
            }
            is_near |= gap <= visitor->reaches[i];
        }
    }
    return is_near;
}

// The test takes half as long as tensor cores need for a block, so it is mostly skipped during a
// streak.
INLINE bool enters(Group *group, Visitor *visitor, uint node) {
    bool is_entered = true;
    AT_LEAST_IF(!TENSOR || visitor->streak < STREAK || visitor->streak % STREAK == 0) is_entered = ballot(group, is_wanted(group, visitor, node));
    visitor->streak = is_entered ? visitor->streak + 1 : 0;
    return is_entered;
}

// A bit for each of the SPAN rows that were measured, the first on top: whether it may be in reach.
INLINE uint candidates_of(const Group *group, const Visitor *visitor, float4 sums[OWN][QUADS], uint i) {
    float shift = omitted(group, i) - (visitor->reaches[i] + cancellation(group, i));
    uint candidates = 0;
    EACH_QUAD(j) candidates = push_signs(candidates, sums[i][j] + shift);
    return candidates;
}

#if NARROW
INLINE void settle(Group *group, Visitor *visitor, ResultSet *results, bool is_due) {}

INLINE void search_tile(Group *group, Visitor *visitor, ResultSet *results, uint leaf) {
#pragma unroll 1
    for (uint first = 0; first < LEAF; first += SPAN) {
        float4 sums[OWN][QUADS];
        measure(group, sums, first);
        EACH_OWN(i) {
            for (uint candidates = candidates_of(group, visitor, sums, i); candidates && visitor->limits[i];) {
                uint bit = 31 - clz(candidates), lane = first + SPAN - 1 - bit, position = leaf * LEAF + lane;
                uint2 tag = visitor->scratch->tags[lane];
                if (is_eligible(visitor, i, tag) && may_improve(group, visitor, results, i, position, tag)) {
                    consider(group, visitor, results, i, position, tag, exact_distance_squared(group, own_query(group, i), position));
                }
                candidates ^= 1u << bit;
            }
        }
    }
    SYNC();
}
#else
// All items check the queued pairs, and then each row considers its own. It must follow a barrier.
INLINE void settle(Group *group, Visitor *visitor, ResultSet *results, bool is_due) {
    ONCE_IF(is_due) {
        for (uint place = group->item; place < min(group->shared->queued, (uint)QUEUE); place += GROUP_SIZE) {
            uint2 pair = group->shared->queue[place];
            visitor->scratch->exact[place] = exact_distance_squared(group, group->first_query + (pair.y & 0xffu), pair.x);
        }
        SYNC();
        if (group->item == 0) group->shared->queued = 0;
        EACH_OWN(i) {
            while (visitor->latest[i]) {
                uint place = visitor->latest[i] - 1;
                uint2 pair = group->shared->queue[place], tag = visitor->row_tags[pair.x];
                if (is_eligible(visitor, i, tag)) consider(group, visitor, results, i, pair.x, tag, visitor->scratch->exact[place]);
                visitor->latest[i] = pair.y >> 8;
            }
        }
        visitor->waited = 0;
        SYNC();
    }
}

INLINE void search_tile(Group *group, Visitor *visitor, ResultSet *results, uint leaf) {
    const uint HAS_MORE = 1, HAS_QUEUED = 2, IS_FULL = 4;
    float4 sums[OWN][QUADS];
    uint unseen[OWN], news;
    measure(group, sums, 0);
    EACH_OWN(i) unseen[i] = NONE;
    do {
        news = 0;
        EACH_OWN(i) {
            unseen[i] &= visitor->limits[i] ? candidates_of(group, visitor, sums, i) : 0;
            for (uint quota = QUOTA; unseen[i] && quota;) {
                uint lane = clz(unseen[i]), position = leaf * LEAF + lane;
                uint2 tag = visitor->scratch->tags[lane];
                if (is_eligible(visitor, i, tag) && may_improve(group, visitor, results, i, position, tag)) {
                    uint place = atomic_inc(&group->shared->queued);
                    news |= place + 1 < GROUP_SIZE ? HAS_QUEUED : IS_FULL;
                    if (place >= QUEUE) break;
                    group->shared->queue[place] = (uint2)(position, visitor->latest[i] << 8 | own_row(group, i));
                    visitor->latest[i] = place + 1;
                    quota--;
                }
                unseen[i] ^= 0x80000000u >> lane;
            }
            news |= unseen[i] ? HAS_MORE : 0;
        }
        news = group_or(group, news);
        visitor->waited = max(visitor->waited, (uint)((news & HAS_QUEUED) != 0));
        settle(group, visitor, results, news & IS_FULL);
    } while (news & HAS_MORE);
}
#endif

// Brings the tags of a leaf's rows into local memory, and their values unless tensor cores measure.
INLINE void stage_leaf(Group *group, Visitor *visitor, uint leaf) {
    uint position = leaf * LEAF + group->item;
    if (group->item < LEAF) {
        bool is_row = position < group->chunk_rows;
        visitor->scratch->tags[group->item] = is_row ? visitor->row_tags[position] : (uint2)(NONE);
#if !TENSOR
        float values[BOXED];
        UNROLL for (uint column = 0; column < BOXED; column++) values[column] = group->tiles[AT(position, column)];
        if (is_row) stage(group, group->item, position, values);
        else stage_padding(group, group->item);
#endif
    }
    SYNC();
}

INLINE void start_seeking(Group *group, Visitor *visitor, global const uint *seed) {
    EACH_OWN(i) {
        uint row = own_row(group, i);
        visitor->limits[i] = row < group->header[1] ? seed[row] : 0;
        visitor->labels[i] = seed[BLOCK + row];
        visitor->bounds[i] = ((global const double *)(seed + 2 * BLOCK))[row];
        visitor->latest[i] = 0;
        set_reach(group, visitor, i);
    }
    visitor->waited = visitor->streak = 0;
}

INLINE void seek(Group *group, Visitor *visitor, ResultSet *results, global const uint *chunk_state,
                 local Scratch *scratch, global uint *work) {
    visitor->row_tags = (global const uint2 *)chunk_state;
    visitor->nodes = visitor->row_tags + group->chunk_rows;
    visitor->scratch = scratch;
    Walk walk;
    uint postponed[MOST_LEVELS], measured = 0, leaf;
    start_walk(group, &walk, postponed, group->header[2] + group->share);
    do {
        leaf = next_leaf(group, visitor, &walk);
        ONCE_IF(leaf != NONE) {
#if TENSOR
            float most = visitor->reaches[0] + cancellation(group, 0);
            Survivors survivors;
            uint wanted = prefilter(group, &survivors, leaf, most, false);
            ONCE_IF(wanted) {
                Products products;
                keep_survivors(&products, &survivors);
                ONCE_IF(wanted & IS_CROWDED) wanted = multiply(group, &products, leaf, most, measured & BLOCK / LEAF);
                while (wanted) {
                    uint part = take_lowest(&wanted);
                    stage_products(group, &products, leaf, part);
                    stage_leaf(group, visitor, leaf * (BLOCK / LEAF) + part);
                    search_tile(group, visitor, results, leaf * (BLOCK / LEAF) + part);
                }
            }
#else
            stage_leaf(group, visitor, leaf);
            search_tile(group, visitor, results, leaf);
#endif
            measured += 1 << COARSENESS;
        }
        visitor->waited += visitor->waited > 0;
        settle(group, visitor, results, visitor->waited > (leaf == NONE ? 0 : MOST_WAITING_LEAVES));
    } while (leaf != NONE);
    report_work(group, measured, work);
}
