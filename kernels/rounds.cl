// Boruvka's rounds around search.cl, for rows that all lie on the device: the counterpart of `least_edges` in
// src/neighbors/spanning.rs and of its two graphs. Only each component's least edge goes to the host.
//
// tags        the root's chunk_state, whose labels are the components
// ranks       by position; `positions` is their inverse. A hidden copy has a rank, but no key.
// others      by position: the other end of its least edge, UNKNOWN, or NONE if it has none
// heights     by position, if REACHABLE: that edge's; while it is unknown, no edge is lower
// ceilings    by component: the high word of a height that its least edge does not exceed
// least       by component: the position that has its least edge. Between rounds it carries the component's
//             choice to the host and its new number back, and in the end each position's component.
// horizon     the height beyond which there are no edges
// Heights are squared, and held as their bits, which sort as they do.

#if BEST != NEAREST
#define UNKNOWN (NONE - 1)
#define PHASE kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define ROUND \
    global uint2 *tags, uint rows, uint leaves, global const uint *ranks, global uint *positions, \
    global uint *others, global ulong *heights, volatile global uint *ceilings, volatile global uint *least, \
    ulong horizon
#define CORES ((global const ulong *)(tags + rows + 2 * leaves))

// All rows of a component read one word, and few change it. Portable OpenCL needs an atomic for
// that.
#ifdef __NV_CL_C_VERSION
#define PEEK(word) (*(word))
#else
#define PEEK(word) atomic_or(word, 0)
#endif

INLINE void lower(volatile global uint *ceiling, ulong height) {
    if (height >> 32 < PEEK(ceiling)) atomic_min(ceiling, (uint)(height >> 32));
}

INLINE ulong2 edge_of(global const uint *ranks, global const uint *others, global const ulong *heights, uint at) {
    ulong better = min(ranks[at], ranks[others[at]]), worse = max(ranks[at], ranks[others[at]]);
    return BEST == REACHABLE ? (ulong2)(heights[at], better << 32 | worse) : (ulong2)(worse << 32 | better, 0);
}

// After the first round, `least` brings the components' new numbers.
PHASE renumber(ROUND, uint is_first) {
    uint at = get_global_id(0);
    if (at >= rows) return;
    uint own = tags[at].y;
    ceilings[at] = NONE;
    if (!is_first) {
        if (own != NONE) tags[at].y = least[own];
        return;
    }
    if (own != NONE) positions[ranks[at]] = at;
    others[at] = own == NONE ? NONE : UNKNOWN;
    if (BEST == REACHABLE) heights[at] = CORES[at];
}

PHASE reopen(ROUND, global const ROW_REAL *originals, global const uint *row_numbers, global const double *doubles) {
    uint at = get_global_id(0);
    if (at >= rows) return;
    uint own = tags[at].y, other = others[at];
    least[at] = NONE;
    if (other < UNKNOWN && tags[other].y == own) others[at] = other = UNKNOWN;
#if BEST == REACHABLE
    if (other < UNKNOWN) lower(ceilings + own, heights[at]);
    // Rows that lie side by side in the sorted order give every component some edge.
    if (at > 0 && tags[at - 1].y != own) {
        global const ROW_REAL *row = originals + (size_t)row_numbers[at] * COLUMNS;
        ulong apart = as_ulong(contract(originals + (size_t)row_numbers[at - 1] * COLUMNS, row, doubles));
        ulong height = max(apart, max(CORES[at - 1], CORES[at]));
        lower(ceilings + own, height);
        lower(ceilings + tags[at - 1].y, height);
    }
#endif
}

// Computes the tags of the level that starts at node `first`, from the level beneath.
PHASE sum_up(ROUND, uint first) {
    uint index = get_global_id(0);
    if (index >= first) return;
    size_t start = first == leaves ? (size_t)index * LEAF : (size_t)rows + 2 * (first + index);
    size_t end = first == leaves ? min(start + LEAF, (size_t)rows) : start + 2;
    uint2 sum = NONE;
    for (size_t at = start; at < end; at++) {
        uint2 tag = tags[at];
        if (tag.x != NONE) sum = (uint2)(min(sum.x, tag.x), sum.x == NONE || sum.y == tag.y ? tag.y : NONE);
    }
    tags[(size_t)rows + first + index] = sum;
}

// Makes a task of the blocks from `first` on. A row searches only if it may beat its component's
// ceiling.
PHASE write_seeds(ROUND, global const uint *all_headers, uint first, global uint *headers, global uint *seeds) {
    global const uint *header = all_headers + (size_t)(first + get_group_id(0)) * HEADER_WORDS;
    global uint *seed = seeds + (size_t)get_group_id(0) * SEED_WORDS;
    for (uint word = get_local_id(0); word < HEADER_WORDS; word += GROUP_SIZE) {
        headers[(size_t)get_group_id(0) * HEADER_WORDS + word] = header[word];
    }
    for (uint row = get_local_id(0); row < BLOCK; row += GROUP_SIZE) {
        uint at = header[0] + row;
        bool asks = at < rows && others[at] == UNKNOWN;
        ulong bound = horizon;
#if BEST == REACHABLE
        if (asks) bound = min(horizon, (ulong)ceilings[tags[at].y] << 32 | NONE);
        asks = asks && heights[at] <= bound;
        ((global ulong *)(seed + CRITERIA_WORDS + BLOCK))[row] = asks ? CORES[at] : 0;
#endif
        seed[row] = asks ? NONE : 0;
        seed[BLOCK + row] = asks ? tags[at].y : 0;
        ((global ulong *)(seed + 2 * BLOCK))[row] = bound;
        seed[CRITERIA_WORDS + row] = NONE;
    }
}

PHASE read_results(ROUND, global const uint *headers, global const uint *seeds, global const uint *states) {
    size_t block = get_group_id(0);
    global const uint *state = states + block * 4 * BLOCK;
    for (uint row = get_local_id(0); row < BLOCK; row += GROUP_SIZE) {
        if (!seeds[block * SEED_WORDS + row]) continue;
        uint at = headers[block * HEADER_WORDS] + row, found = state[BLOCK + row];
        ulong bound = ((global const ulong *)(state + 2 * BLOCK))[row];
        others[at] = found != NONE ? positions[found] : bound < horizon ? UNKNOWN : NONE;
#if BEST == REACHABLE
        heights[at] = bound;
        if (found != NONE) lower(ceilings + tags[at].y, bound);
#endif
    }
}

PHASE choose(ROUND) {
    uint at = get_global_id(0);
    if (at >= rows || others[at] >= UNKNOWN) return;
    uint own = tags[at].y;
    ulong2 edge = edge_of(ranks, others, heights, at);
    if (BEST == REACHABLE && edge.x >> 32 > ceilings[own]) return;
    for (uint best = PEEK(least + own), seen;; best = seen) {
        ulong2 rival = best == NONE ? (ulong2)(ULONG_MAX) : edge_of(ranks, others, heights, best);
        if (rival.x < edge.x || (rival.x == edge.x && rival.y < edge.y)) return;
        if ((seen = atomic_cmpxchg(least + own, best, at)) == best) return;
    }
}

// Leaves in `least` the component that each has chosen.
PHASE report(ROUND, uint count, global ulong2 *edges) {
    uint own = get_global_id(0);
    if (own >= count) return;
    uint at = least[own];
    edges[own] = at == NONE ? (ulong2)(ULONG_MAX) : edge_of(ranks, others, heights, at);
    least[own] = at == NONE ? own : tags[others[at]].y;
}

PHASE list_components(ROUND, global uint *components) {
    if (get_global_id(0) < rows) components[get_global_id(0)] = tags[get_global_id(0)].y;
}
#endif
