// Finds, for each query row, the best of the reference rows that seek.cl lets it consider.
//
// Set with -D, as BEST:
//   NEAREST     the nearest, then the lowest label. The label is found, and the bound shrinks.
//   LOWEST_KEY  which is found, and becomes the limit.
//   REACHABLE   the least of distance and both rows' cores, whichever is greatest; then the lowest
//               key, which is found. Keys rise with the cores.
// A block's seed goes on with: what was found so far; if REACHABLE, squared cores as doubles.
// chunk_state goes on, if REACHABLE, with the squared core of each position.
// block_states: limits, what was found, squared bounds as doubles.

#define NEAREST 0
#define LOWEST_KEY 1
#define REACHABLE 2
#define SEED_WORDS (SEEKER_WORDS + (BEST == REACHABLE ? 3 : 1) * BLOCK)

struct Finds {
    uint found[OWN];
    global const double *own_cores, *cores;
};

INLINE bool improves(const Visitor *visitor, const Finds *finds, uint i, double height, uint found) {
    return height < visitor->bounds[i] || (height == visitor->bounds[i] && found < finds->found[i]);
}

INLINE double least_height(const Group *group, const Finds *finds, uint i, uint position) {
    return BEST == REACHABLE ? fmax(finds->own_cores[own_row(group, i)], finds->cores[position]) : 0.0;
}

INLINE bool may_improve(const Group *group, const Visitor *visitor, const Finds *finds, uint i, uint position, uint2 tag) {
    return BEST != REACHABLE || improves(visitor, finds, i, least_height(group, finds, i, position), tag.x);
}

INLINE void consider(const Group *group, Visitor *visitor, Finds *finds, uint i, uint position, uint2 tag, double exact) {
    uint found = BEST == NEAREST ? tag.y : tag.x;
    double least = least_height(group, finds, i, position);
    if (BEST == LOWEST_KEY) {
        if (exact <= visitor->bounds[i]) finds->found[i] = visitor->limits[i] = found;
    } else if (improves(visitor, finds, i, fmax(exact, least), found)) {
        finds->found[i] = found;
        visitor->bounds[i] = fmax(exact, least);
        // Where a core sets the height, no higher key can beat it.
        if (BEST == REACHABLE && exact <= least) visitor->limits[i] = found;
        set_reach(group, visitor, i);
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void search(KERNEL_PARAMETERS) {
    local Desk desk;
    size_t block = get_group_id(0) / SHARES;
    START_GROUP(group, block);
    global const uint *seed = seeds + block * SEED_WORDS;
    Visitor visitor;
    start_seeking(&group, &visitor, seed);
    Finds finds;
    EACH_OWN(i) finds.found[i] = seed[SEEKER_WORDS + own_row(&group, i)];
    finds.own_cores = (global const double *)(seed + SEEKER_WORDS + BLOCK);
    finds.cores = (global const double *)chunk_state + chunk_rows + 2 * chunk_leaves;

    seek(&group, &visitor, &finds, chunk_state, &desk, work);

    global uint *state = block_states + block * 4 * BLOCK;
    EACH_OWN(i) {
        uint row = own_row(&group, i);
        state[row] = visitor.limits[i];
        state[BLOCK + row] = finds.found[i];
        ((global double *)(state + 2 * BLOCK))[row] = visitor.bounds[i];
    }
}
