// Finds, for each query row, the K nearest of the reference rows that seek.cl lets it consider; of
// equally near ones, the lowest labels.
//
// Each row has a heap with the farthest on top. It starts full of infinity and the label NONE, and
// fills from its end. Sifting is most of the work, so labels are touched only where they must be.
// A header's second own word: K in 16 bits, a rank from 1 or else 0 in the next 15, and whether all blocks share the first seed.
// A block's list: squared distances as doubles [place][row of the block], then labels alike.
// block_states, with no rank: the lists, nearest first.
// block_states, with a rank: the squared distances of that rank and of K, or infinity. The lists
// follow the states of all blocks, have no labels, and stay on the device.

// Among few columns measuring is little work, and short heaps in local memory are worth the work-groups
// that they displace. Set with -D: PLACES, at least K, or 0 if that is large.
#define IS_LOCAL (PLACES && SHARES > 1 && COLUMNS <= 5)
#if IS_LOCAL
#define HEAP local
#define HEAP_PITCH (BLOCK / SHARES)
#else
#define HEAP global
#define HEAP_PITCH BLOCK
#endif

typedef struct {
    HEAP double *distances;
    HEAP uint *labels;
    bool has_labels;
} Heap;

typedef struct {
    double distance;
    uint label;
} Entry;

struct ResultSet {
    Heap heap;  // of the item's first row
    uint count;
    uint vacant[OWN];
    uint farthest[OWN];  // the label on top
};

#define HEAP_OF(first, i) ((Heap){(first).distances + (i) * GROUP_SIZE, (first).labels + (i) * GROUP_SIZE, (first).has_labels})

INLINE uint label_at(Heap heap, uint place) {
    return heap.has_labels ? heap.labels[place * HEAP_PITCH] : 0;
}

INLINE void put(Heap heap, uint place, Entry entry) {
    heap.distances[place * HEAP_PITCH] = entry.distance;
    if (heap.has_labels) heap.labels[place * HEAP_PITCH] = entry.label;
}

INLINE bool is_before(Entry entry, double distance, uint label) {
    return entry.distance < distance || (entry.distance == distance && entry.label < label);
}

// Lets an entry sink from a place of a heap of `count`. `top` is what ends up in that place.
INLINE void sink(Heap heap, uint count, uint start, Entry entry, Entry *top) {
    uint place = start;
    *top = entry;
    for (uint child; (child = 2 * place + 1) < count; place = child) {
        uint other = min(child + 1, count - 1);
        double left = heap.distances[child * HEAP_PITCH], right = heap.distances[other * HEAP_PITCH];
        if (left < right || (left == right && label_at(heap, child) < label_at(heap, other))) child = other;
        if (entry.distance > fmax(left, right)) break;
        Entry rising = {fmax(left, right), label_at(heap, child)};
        if (!is_before(entry, rising.distance, rising.label)) break;
        put(heap, place, rising);
        if (place == start) *top = rising;
    }
    put(heap, place, entry);
}

INLINE bool may_improve(const Group *group, const Visitor *visitor, const ResultSet *results, uint i, uint position, uint2 tag) {
    return true;
}

INLINE void consider(const Group *group, Visitor *visitor, ResultSet *results, uint i, uint position, uint2 tag, double exact) {
    Entry entry = {exact, results->heap.has_labels ? tag.y : 0}, top;
    if (!is_before(entry, visitor->bounds[i], results->farthest[i])) return;
    results->vacant[i] = sub_sat(results->vacant[i], 1u);
    sink(HEAP_OF(results->heap, i), results->count, results->vacant[i], entry, &top);
    if (results->vacant[i]) return;
    visitor->bounds[i] = top.distance;
    results->farthest[i] = top.label;
    set_reach(group, visitor, i);
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void knn(KERNEL_PARAMETERS) {
    local Scratch scratch;
    size_t block = get_group_id(0) / SHARES;
    START_GROUP(group, block);
    Visitor visitor;
    start_seeking(&group, &visitor, seeds + (group.header[3] >> 31 ? 0 : block) * CRITERIA_WORDS);
    uint count = group.header[3] & 0xffffu, rank = group.header[3] >> 16 & 0x7fffu;
    global uint *list = block_states + (rank ? get_num_groups(0) / SHARES * 4 * BLOCK + block * 2 * count * BLOCK : block * 3 * count * BLOCK);
    ResultSet results;
#if IS_LOCAL
    local double held_distances[PLACES * HEAP_PITCH];
    local uint held_labels[PLACES * HEAP_PITCH];
    results.heap.distances = held_distances + group.item;
    results.heap.labels = held_labels + group.item;
#else
    results.heap.distances = (global double *)list + own_row(&group, 0);
    results.heap.labels = list + 2 * count * BLOCK + own_row(&group, 0);
#endif
    results.heap.has_labels = !rank;
    results.count = count;
    EACH_OWN(i) results.farthest[i] = NONE, results.vacant[i] = count;
    // This loop is always entered, since PoCL duplicates the whole search for each path that leads
    // to it.
    Entry nobody = {(double)INFINITY, NONE};
    uint filled = 0;
#pragma unroll 1
    do {
        EACH_OWN(i) put(HEAP_OF(results.heap, i), filled, nobody);
    } while (++filled < count);

    seek(&group, &visitor, &results, chunk_state, &scratch, work);

#pragma unroll 1
    for (uint i = 0; i < OWN; i++) {
        Heap heap = HEAP_OF(results.heap, i);
        // Sorts from the far end, as far as is asked for.
        Entry top = {heap.distances[0], label_at(heap, 0)};
        for (uint last = count - 1; last > 0 && last + 1 >= rank; last--) {
            Entry entry = {heap.distances[last * HEAP_PITCH], label_at(heap, last)};
            put(heap, last, top);
            sink(heap, last, 0, entry, &top);
        }
        global double *ranked = (global double *)block_states + block * 2 * BLOCK + own_row(&group, i);
        for (uint turn = 0; rank && turn < 2; turn++) ranked[turn * BLOCK] = heap.distances[((turn ? count : rank) - 1) * HEAP_PITCH];
#if IS_LOCAL
        for (uint place = 0; !rank && place < count; place++) {
            ((global double *)list)[place * BLOCK + own_row(&group, i)] = heap.distances[place * HEAP_PITCH];
            list[(2 * count + place) * BLOCK + own_row(&group, i)] = label_at(heap, place);
        }
#endif
    }
}
