// Finds, for each query row, the best of the reference rows that seek.cl lets it consider.
//
// Set with -D, as BEST:
//   NEAREST     the nearest, then the lowest label. The result is the label, and the bound shrinks.
//   LOWEST_KEY  the lowest key, which is the result and becomes the limit.
//   REACHABLE   the least of distance and both rows' cores, whichever is greatest; then the lowest
//               key, which is the result. Keys rise with the cores.
// A block's seed goes on with: what was found so far; if REACHABLE, squared cores as doubles.
// chunk_state goes on, if REACHABLE, with the squared core of each position.
// block_states: limits, what was found, squared bounds as doubles.

#define NEAREST 0
#define LOWEST_KEY 1
#define REACHABLE 2
#define SEED_WORDS (CRITERIA_WORDS + (BEST == REACHABLE ? 3 : 1) * BLOCK)

struct ResultSet {
    uint found[OWN];
    global const double *own_cores, *cores;
};

INLINE bool improves(const Visitor *visitor, const ResultSet *results, uint i, double height, uint found) {
    return height < visitor->bounds[i] || (height == visitor->bounds[i] && found < results->found[i]);
}

INLINE double least_height(const Group *group, const ResultSet *results, uint i, uint position) {
    return BEST == REACHABLE ? fmax(results->own_cores[own_row(group, i)], results->cores[position]) : 0.0;
}

INLINE bool may_improve(const Group *group, const Visitor *visitor, const ResultSet *results, uint i, uint position, uint2 tag) {
    return BEST != REACHABLE || improves(visitor, results, i, least_height(group, results, i, position), tag.x);
}

INLINE void consider(const Group *group, Visitor *visitor, ResultSet *results, uint i, uint position, uint2 tag, double exact) {
    uint found = BEST == NEAREST ? tag.y : tag.x;
    double least = least_height(group, results, i, position);
    if (BEST == LOWEST_KEY) {
        if (exact <= visitor->bounds[i]) results->found[i] = visitor->limits[i] = found;
    } else if (improves(visitor, results, i, fmax(exact, least), found)) {
        results->found[i] = found;
        visitor->bounds[i] = fmax(exact, least);
        // Where a core sets the height, no higher key can beat it.
        if (BEST == REACHABLE && exact <= least) visitor->limits[i] = found;
        set_reach(group, visitor, i);
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void search(KERNEL_PARAMETERS) {
    local Scratch scratch;
    size_t block = get_group_id(0) / SHARES;
    START_GROUP(group, block);
    global const uint *seed = seeds + block * SEED_WORDS;
    Visitor visitor;
    start_seeking(&group, &visitor, seed);
    ResultSet results;
    EACH_OWN(i) results.found[i] = seed[CRITERIA_WORDS + own_row(&group, i)];
    results.own_cores = (global const double *)(seed + CRITERIA_WORDS + BLOCK);
    results.cores = (global const double *)chunk_state + chunk_rows + 2 * chunk_leaves;

    seek(&group, &visitor, &results, chunk_state, &scratch, work);

    global uint *state = block_states + block * 4 * BLOCK;
    EACH_OWN(i) {
        uint row = own_row(&group, i);
        state[row] = visitor.limits[i];
        state[BLOCK + row] = results.found[i];
        ((global double *)(state + 2 * BLOCK))[row] = visitor.bounds[i];
    }
}
