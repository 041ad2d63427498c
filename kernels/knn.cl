// Finds, for each query row, the K nearest of the reference rows that seek.cl lets it consider; of
// equally near ones, the lowest labels.
//
// They wait in a heap with the farthest on top, which starts full of the bound and the label NONE.
// A header's second own word: K, and above it, from bit 16 on, a rank from 1 or else 0.
// A block's list: squared distances as doubles [place][row of the block], then labels alike.
// block_states, with no rank: the lists, nearest first.
// block_states, with a rank: the squared distances of that rank and of K, or infinity. The lists
// follow the states of all blocks, and stay on the device.

struct Finds {
    global double *distances;
    global uint *labels;
    uint count;
    uint farthest[OWN];  // the label on top
};

INLINE bool is_before(double distance, uint label, double other, uint other_label) {
    return distance < other || (distance == other && label < other_label);
}

// Puts an entry in the place of the top of a heap of `count` entries.
INLINE void replace_top(global double *distances, global uint *labels, uint count, double distance, uint label) {
    uint place = 0;
    for (uint child; (child = 2 * place + 1) < count; place = child) {
        uint other = min(child + 1, count - 1);
        double child_distance = distances[child * BLOCK], other_distance = distances[other * BLOCK];
        uint child_label = labels[child * BLOCK], other_label = labels[other * BLOCK];
        if (is_before(child_distance, child_label, other_distance, other_label)) {
            child = other;
            child_distance = other_distance;
            child_label = other_label;
        }
        if (!is_before(distance, label, child_distance, child_label)) break;
        distances[place * BLOCK] = child_distance;
        labels[place * BLOCK] = child_label;
    }
    distances[place * BLOCK] = distance;
    labels[place * BLOCK] = label;
}

INLINE bool may_improve(const Group *group, const Visitor *visitor, const Finds *finds, uint i, uint position, uint2 tag) {
    return true;
}

INLINE void consider(const Group *group, Visitor *visitor, Finds *finds, uint i, uint position, uint2 tag, double exact) {
    if (!is_before(exact, tag.y, visitor->bounds[i], finds->farthest[i])) return;
    global double *distances = finds->distances + i * GROUP_SIZE;
    global uint *labels = finds->labels + i * GROUP_SIZE;
    replace_top(distances, labels, finds->count, exact, tag.y);
    visitor->bounds[i] = distances[0];
    finds->farthest[i] = labels[0];
    set_reach(group, visitor, i);
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void knn(KERNEL_PARAMETERS) {
    local Desk desk;
    size_t block = get_group_id(0);
    START_GROUP(group, block);
    Visitor visitor;
    start_seeking(&group, &visitor, seeds + block * SEEKER_WORDS);
    uint count = group.header[3] & 0xffffu, rank = group.header[3] >> 16;
    global uint *list = block_states + (rank ? get_num_groups(0) * 4 * BLOCK : 0) + block * 3 * count * BLOCK;
    Finds finds;
    finds.distances = (global double *)list + group.item;
    finds.labels = list + 2 * count * BLOCK + group.item;
    finds.count = count;
    EACH_OWN(i) {
        finds.farthest[i] = NONE;
        for (uint at = i * GROUP_SIZE; at < count * BLOCK; at += BLOCK) {
            finds.distances[at] = visitor.bounds[i];
            finds.labels[at] = NONE;
        }
    }

    seek(&group, &visitor, &finds, chunk_state, &desk, work);

#pragma unroll 1
    for (uint row = 0; row < BLOCK; row += GROUP_SIZE) {
        global double *distances = finds.distances + row;
        global uint *labels = finds.labels + row;
        // Sorts from the far end, as far as is asked for.
        for (uint last = count - 1; last > 0 && last + 1 >= rank; last--) {
            double distance = distances[last * BLOCK];
            uint label = labels[last * BLOCK];
            distances[last * BLOCK] = distances[0];
            labels[last * BLOCK] = labels[0];
            replace_top(distances, labels, last, distance, label);
        }
        global double *ranked = (global double *)block_states + block * 2 * BLOCK + row + group.item;
        for (uint turn = 0; rank && turn < 2; turn++) {
            uint at = ((turn ? count : rank) - 1) * BLOCK;
            ranked[turn * BLOCK] = labels[at] == NONE ? (double)INFINITY : distances[at];
        }
    }
}
