// Finds, for each query row, the best reference row among those within its bound that have a key
// below its limit and a label other than its own.
//
// A node is entered only if some single row wants it, so an outlier or a density peak does not drag
// its block over the whole data.
//
// Set with -D:
//   BY_KEY  0: the nearest is best, then the lowest label. Its label is found, and the bound shrinks.
//           1: the lowest key is best. It is found, and becomes the limit.
// A header's own words: the leaf to start from.
// block_states, read and written: limits, labels, what was found, squared bounds as doubles.
// chunk_state: key and label of each position, then of each node its least key, and its rows' label
// if they share one, else NONE.

#define STATE_WORDS (5 * BLOCK)

struct Visitor {
    global const uint2 *nodes;
    uint limits[OWN], labels[OWN], found[OWN];
    double bounds[OWN];
    float reaches[OWN];  // the bounds as the filter sees them; 0 for rows that want nothing
    float reach;
};

INLINE void set_reach(const Group *group, Visitor *visitor, uint i) {
    float radius = filter_radius(visitor->bounds[i], group->doubles[0]);
    visitor->reaches[i] = visitor->limits[i] ? outer(radius, group->slack[i]) : 0.0f;
}

INLINE void before_step(Group *group, Visitor *visitor) {
    float reach = 0.0f;
    EACH_OWN(i) reach = fmax(reach, visitor->reaches[i]);
    visitor->reach = group_max(group, reach);
    choose_form(group, visitor->reach);
}

INLINE bool passes(Group *group, Visitor *visitor, uint node, uint2 span, uint level, float2 apart) {
    return apart.x <= visitor->reach && visitor->nodes[node].x != NONE;
}

INLINE bool is_eligible(const Visitor *visitor, uint i, uint2 key_and_label) {
    return key_and_label.x < visitor->limits[i] && key_and_label.y != visitor->labels[i];
}

INLINE bool enters(Group *group, Visitor *visitor, uint node) {
    uint2 summary = visitor->nodes[node];
    bool is_wanted = false;
    EACH_OWN(i) {
        if (is_eligible(visitor, i, summary)) {
            float gap = 0.0f;
            UNROLL for (uint column = 0; column < BOXED; column++) {
                float2 side = group->boxes[(size_t)node * BOXED + column];
                float value = group->query_tiles[AT(own_query(group, i), column)];
                float step = fmax(distance_along(value, side.x, period_of(group, column)) - side.y, 0.0f);
                gap = fma(step, step, gap);
            }
            is_wanted |= gap <= visitor->reaches[i];
        }
    }
    return ballot(group, is_wanted);
}

INLINE void consider(const Group *group, Visitor *visitor, uint i, uint position, uint2 key_and_label) {
    double exact = exact_distance_squared(group, own_query(group, i), position);
#if BY_KEY
    if (exact <= visitor->bounds[i]) visitor->found[i] = visitor->limits[i] = key_and_label.x;
#else
    if (exact < visitor->bounds[i] || (exact == visitor->bounds[i] && key_and_label.y < visitor->found[i])) {
        visitor->found[i] = key_and_label.y;
        visitor->bounds[i] = exact;
        set_reach(group, visitor, i);
    }
#endif
}

INLINE void search_tile(Group *group, Visitor *visitor, uint leaf, local const uint2 *tags) {
#pragma unroll 1
    for (uint first = 0; first < LEAF; first += SPAN) {
        float4 sums[OWN][QUADS];
        measure(group, sums, first);
        EACH_OWN(i) {
            float shift = omitted(group, i) - (visitor->reaches[i] + cancellation(group, i));
            uint candidates = 0;
            EACH_QUAD(j) candidates = push_signs(candidates, sums[i][j] + shift);
            while (candidates && visitor->limits[i]) {
                uint bit = 31 - clz(candidates), lane = first + SPAN - 1 - bit;
                if (is_eligible(visitor, i, tags[lane])) consider(group, visitor, i, leaf * LEAF + lane, tags[lane]);
                candidates ^= 1u << bit;
            }
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void search(KERNEL_PARAMETERS) {
    local uint2 tags[LEAF];
    START_GROUP(group, get_group_id(0));
    global uint *state = block_states + (size_t)get_group_id(0) * STATE_WORDS;
    global double *bounds = (global double *)(state + 3 * BLOCK);
    global const uint2 *row_tags = (global const uint2 *)chunk_state;

    Visitor visitor;
    visitor.nodes = row_tags + chunk_rows;
    EACH_OWN(i) {
        uint row = i * GROUP_SIZE + group.item;
        visitor.limits[i] = state[row];
        visitor.labels[i] = state[BLOCK + row];
        visitor.found[i] = state[2 * BLOCK + row];
        visitor.bounds[i] = bounds[row];
        set_reach(&group, &visitor, i);
    }

    Walk walk;
    start_walk(&group, &walk, group.header[2]);
    uint measured = 0;
    for (uint leaf; (leaf = next_leaf(&group, &visitor, &walk)) != NONE; measured++) {
        if (group.item < LEAF) {
            uint position = leaf * LEAF + group.item;
            if (position < chunk_rows) {
                float values[BOXED];
                UNROLL for (uint column = 0; column < BOXED; column++) values[column] = tiles[AT(position, column)];
                stage(&group, group.item, position, values);
                tags[group.item] = row_tags[position];
            } else {
                stage_padding(&group, group.item);
            }
        }
        SYNC();
        search_tile(&group, &visitor, leaf, tags);
        SYNC();
    }
    hand_in_work(&group, measured, work);

    EACH_OWN(i) {
        uint row = i * GROUP_SIZE + group.item;
        state[row] = visitor.limits[i];
        state[2 * BLOCK + row] = visitor.found[i];
        bounds[row] = visitor.bounds[i];
    }
}
