// Lays the sorted keys out as tiles, and makes their boxes, as src/tiles/mod.rs and tree.rs do.

#define PARTS (BLOCK / LEAF)

// Takes a work-group for each block of the whole tree. Leaves get their low and high ends.
// centres: [block][column]. copy_masks: for each leaf, a bit for each row that may equal another in
// it.
KERNEL(BLOCK) lay_out(global const float *restrict keys, uint length, uint rows, global float *restrict tiles,
                      global float2 *restrict boxes, global float *restrict centres, global uint *restrict copy_masks) {
    local float values[BOXED][BLOCK + 1];
    local uint hashes[BLOCK], own_masks[PARTS];
    uint block = get_group_id(0), item = get_local_id(0), count = rows_from(block * BLOCK, BLOCK, rows);
    uint first = item / LEAF * LEAF, hash = 0;
    EACH_BOXED(column) {
        float value = first < count ? keys[(size_t)column * length + block * BLOCK + (item < count ? item : first)] : 0.0f;
        if (count) tiles[((size_t)(block * PARTS + item / LEAF) * BOXED + column) * LEAF + item % LEAF] = value;
        values[column][item] = value;
        hash = (rotate(hash, 13u) ^ (value == 0.0f ? 0 : as_uint(value))) * 0x9E3779B9u;
    }
    hashes[item] = hash;
    if (item < PARTS) own_masks[item] = 0;
    SYNC();
    uint equal = 0;
    for (uint other = first; other < min(first + LEAF, count); other++) equal += hashes[other] == hash;
    if (item < count && equal > 1) atomic_or(own_masks + item / LEAF, 1u << item % LEAF);
    if (item < PARTS * BOXED) {
        float2 ends = (float2)(FLT_MAX, -FLT_MAX);
        for (uint at = item / BOXED * LEAF; at < min((item / BOXED + 1) * LEAF, count); at++) {
            ends = (float2)(fmin(ends.x, values[item % BOXED][at]), fmax(ends.y, values[item % BOXED][at]));
        }
        boxes[(size_t)(get_num_groups(0) + block) * PARTS * BOXED + item] = ends;
    }
    if (item < BOXED && count) {
        float a = values[item][count / 6], b = values[item][count * 3 / 6], c = values[item][count * 5 / 6];
        centres[(size_t)block * BOXED + item] = fmax(fmin(a, b), fmin(fmax(a, b), c));
    }
    SYNC();
    if (item < PARTS && count) copy_masks[block * PARTS + item] = own_masks[item];
}

// Gives each of a level's `nodes` its ends, and turns its children's ends into extents; the root's
// too.
KERNEL(BLOCK) join_boxes(global float2 *boxes, uint nodes) {
    size_t own = (size_t)nodes * BOXED + get_global_id(0), child = own + own / BOXED * BOXED;
    if (own / BOXED >= 2 * nodes) return;
    float2 left = boxes[child], right = boxes[child + BOXED], ends = (float2)(fmin(left.x, right.x), fmax(left.y, right.y));
    boxes[child] = extent_between(left);
    boxes[child + BOXED] = extent_between(right);
    boxes[own] = nodes == 1 ? extent_between(ends) : ends;
    if (nodes == 1) boxes[own - BOXED] = 0.0f;
}
