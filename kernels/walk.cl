// Walks a chunk's tree of boxes, five levels at a step: 32 items look at 32 descendants at once.
// A work-group walks as one and branches only on votes, so all its items reach every barrier.
//
// The walk knows nothing of what is asked. A query defines its Visitor and the three functions below.

typedef struct Visitor Visitor;

// Called by the whole group before each step. `looks` says whether the step tests 32 new nodes.
INLINE void before_step(Group *group, Visitor *visitor, bool looks);
// Called by one item per node, with the positions beneath it and the least and greatest squared
// distance between its box and the block's.
INLINE bool passes(Group *group, Visitor *visitor, uint node, uint2 span, uint level, float2 apart);
// Called by the whole group when the turn comes of a node that passed.
INLINE bool enters(Group *group, Visitor *visitor, uint node);

#define MOST_LEVELS 6
// Tensor cores take a block at a time, so their walk has the blocks for its leaves.
#define COARSENESS (TENSOR ? 2 : 0)

INLINE uint nodes_in_level(const Group *group, uint level) {
    return group->chunk_leaves >> COARSENESS >> 5 * level;
}

// Level 0 holds the leaves. Nodes are taken in the order of their index XOR home's, which starts at
// the leaf `home` and works outwards.
typedef struct {
    uint home, level, top;
    uint first;  // index, within the level, of the 32 nodes in hand
    uint todo;
    bool is_new;  // whether they have yet to be looked at
    uint *postponed;  // by level. As a member it would drag the others from registers into memory.
} Walk;

INLINE void start_walk(const Group *group, Walk *walk, uint postponed[MOST_LEVELS], uint home) {
    walk->postponed = postponed;
    walk->home = home >> COARSENESS;
    walk->level = walk->top = (30 - clz(nodes_in_level(group, 0) | 2)) / 5;
    walk->first = walk->todo = 0;
    walk->is_new = true;
}

INLINE uint index_in_level(const Walk *walk, uint turn) {
    uint home = walk->home >> 5 * walk->level;
    // Away from home, adjacent blocks take the same order, and share what one has brought into the
    // cache.
    bool is_away = TENSOR && home / 32 != walk->first / 32;
    return walk->first + (is_away ? turn : turn ^ home % 32);
}

INLINE float2 separation(const Group *group, uint node) {
    float2 apart = 0.0f;
    UNROLL for (uint column = 0; column < BOXED; column++) {
        float4 axis = group->shared->axes[column];
        float2 box_extent = group->boxes[(size_t)node * BOXED + column];
        float middles = distance_along(box_extent.x, axis.x, axis.w), half_widths = box_extent.y + axis.y;
        float2 step = (float2)(fmax(middles - half_widths, 0.0f), middles + half_widths);
        apart = fma(step, step, apart);
    }
    return apart;
}

INLINE bool own_node_passes(Group *group, Visitor *visitor, const Walk *walk) {
    uint index = index_in_level(walk, group->item), shift = 5 * (walk->level + 1) + COARSENESS;
    ulong start = (ulong)index << shift;
    ulong end = min((ulong)(index + 1) << shift, (ulong)group->chunk_rows);
    uint node = nodes_in_level(group, walk->level) + index;
    uint2 span = (uint2)((uint)start, (uint)end);
    return start < end && passes(group, visitor, node, span, walk->level, separation(group, node));
}

// The next leaf that the visitor enters, or NONE.
INLINE uint next_leaf(Group *group, Visitor *visitor, Walk *walk) {
    uint leaf = NONE;
    do {
        before_step(group, visitor, walk->is_new);
        AT_LEAST_IF(walk->is_new) walk->todo |= ballot(group, walk->is_new && group->item < 32 && own_node_passes(group, visitor, walk));
        walk->is_new = false;
        while (!walk->todo && walk->level < walk->top) {
            walk->level++;
            walk->first = walk->first / 1024 * 32;
            walk->todo = walk->postponed[walk->level];
        }
        if (!walk->todo) break;
        uint index = index_in_level(walk, take_lowest(&walk->todo));
        if (enters(group, visitor, nodes_in_level(group, walk->level) + index)) {
            if (walk->level == 0) {
                leaf = index;
            } else {
                walk->postponed[walk->level--] = walk->todo;
                walk->first = index * 32;
                walk->todo = 0;
                walk->is_new = true;
            }
        }
    } while (leaf == NONE);
    return leaf;
}
