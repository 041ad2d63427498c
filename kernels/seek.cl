// What all searches share. Each query row has a bound of its own, and considers the reference rows
// within it that have a key below its limit and a label other than its own.
//
// A node is entered only if some single row wants it, so an outlier or a density peak does not drag
// its block over the whole data.
//
// A search defines its Finds and `consider`, which may lower a row's limit and bound.
// A header's first own word: the leaf to start from.
// A block's seed starts with: limits, labels, squared bounds as doubles.
// chunk_state starts with: key and label of each position, then of each node its least key, and its
// rows' label if they share one, else NONE.

#define SEEKER_WORDS (4 * BLOCK)

typedef struct Finds Finds;

struct Visitor {
    global const uint2 *nodes;
    uint limits[OWN], labels[OWN];
    double bounds[OWN];
    float reaches[OWN];  // the bounds as the filter sees them; 0 for rows that want nothing
    float reach;
};

INLINE void consider(const Group *group, Visitor *visitor, Finds *finds, uint i, uint position, uint2 tag);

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

INLINE void search_tile(Group *group, Visitor *visitor, Finds *finds, uint leaf, local const uint2 *tags) {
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
                uint2 tag = tags[lane];
                if (is_eligible(visitor, i, tag)) consider(group, visitor, finds, i, leaf * LEAF + lane, tag);
                candidates ^= 1u << bit;
            }
        }
    }
}

INLINE void start_seeking(Group *group, Visitor *visitor, global const uint *seed) {
    EACH_OWN(i) {
        uint row = i * GROUP_SIZE + group->item;
        visitor->limits[i] = seed[row];
        visitor->labels[i] = seed[BLOCK + row];
        visitor->bounds[i] = ((global const double *)(seed + 2 * BLOCK))[row];
        set_reach(group, visitor, i);
    }
}

INLINE void seek(Group *group, Visitor *visitor, Finds *finds, global const uint *chunk_state,
                 local uint2 *tags, global uint *work) {
    global const uint2 *row_tags = (global const uint2 *)chunk_state;
    visitor->nodes = row_tags + group->chunk_rows;
    Walk walk;
    start_walk(group, &walk, group->header[2]);
    uint measured = 0;
    for (uint leaf; (leaf = next_leaf(group, visitor, &walk)) != NONE; measured++) {
        if (group->item < LEAF) {
            uint position = leaf * LEAF + group->item;
            if (position < group->chunk_rows) {
                float values[BOXED];
                UNROLL for (uint column = 0; column < BOXED; column++) {
                    values[column] = group->tiles[AT(position, column)];
                }
                stage(group, group->item, position, values);
                tags[group->item] = row_tags[position];
            } else {
                stage_padding(group, group->item);
            }
        }
        SYNC();
        search_tile(group, visitor, finds, leaf, tags);
        SYNC();
    }
    hand_in_work(group, measured, work);
}
