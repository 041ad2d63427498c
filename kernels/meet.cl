// Lets rows of whole numbers meet, and keeps the nearest on their lists: src/neighbors/approximate.
//
// A work-group takes one party: up to LEAF askers, and any number of members. Its five words are the
// start and the number of its members in `numbers`, how many of those come first and take no offers,
// and the start and the number of its askers. A row is `steps` times LEAF values.

#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define LEAF 32
#define PARTY 5

int bound_of(volatile global ulong *lists, uint width, uint row) {
    return lists[(ulong)row * width + width - 1] >> 33;
}

// A list is sorted at all times, and its links only fall. So a link may start at any place that it was
// seen to be beyond, and it ends with the least links whatever other work-items do meanwhile.
void offer(volatile global ulong *lists, uint width, uint row, int square, uint other) {
    volatile global ulong *list = lists + (ulong)row * width;
    ulong link = (ulong)square << 33 | (ulong)other << 1 | 1;
    uint place = 0;
    for (uint end = width; place < end;) {
        uint middle = (place + end) / 2;
        ulong seen = list[middle] | 1;
        if (seen == link) return;
        if (seen < link) place = middle + 1; else end = middle;
    }
    for (; place < width; place++) {
        ulong before = atom_min(list + place, link);
        if ((before | 1) == (link | 1)) return;
        link = max(before, link);
    }
}

kernel __attribute__((reqd_work_group_size(LEAF, 1, 1)))
void meet(global const short8 *asker_rows, global const short8 *member_rows, global const ushort *periods,
          uint steps, global const uint *parties, global const uint *numbers,
          volatile global ulong *lists, uint width, uint is_mutual) {
    // First [column][member], and then the squares as [member][asker].
    local int4 tile[LEAF][LEAF / 4];
    local uint members[LEAF];
    local int bounds[LEAF];
    local int *cells = (local int *)tile;
    uint lane = get_local_id(0);
    global const uint *party = parties + PARTY * get_group_id(0);
    uint count = party[1];
    uint asker = numbers[party[3] + min(lane, party[4] - 1)];
    global const short8 *own = asker_rows + (ulong)asker * steps * (LEAF / 8);

    for (uint first = 0; first < count; first += LEAF) {
        uint member = numbers[party[0] + min(first + lane, count - 1)];
        global const short8 *other = member_rows + (ulong)member * steps * (LEAF / 8);
        int4 sums[LEAF / 4];
        #pragma unroll
        for (uint quad = 0; quad < LEAF / 4; quad++) sums[quad] = 0;
        for (uint step = 0; step < steps; step++) {
            short8 values[LEAF / 8];
            #pragma unroll
            for (uint part = 0; part < LEAF / 8; part++) values[part] = other[step * (LEAF / 8) + part];
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (uint column = 0; column < LEAF; column++) cells[column * LEAF + lane] = ((short *)values)[column];
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll 1
            for (uint part = 0; part < LEAF / 8; part++) {
                short8 eight = own[step * (LEAF / 8) + part];
                #pragma unroll
                for (uint at = 0; at < 8; at++) {
                    int value = ((short *)&eight)[at];
                    int period = WRAPS ? periods[step * LEAF + part * 8 + at] : 0;
                    #pragma unroll
                    for (uint quad = 0; quad < LEAF / 4; quad++) {
                        int4 apart = tile[part * 8 + at][quad] - value;
                        if (WRAPS) {
                            apart = max(apart, -apart);
                            apart = min(apart, period - apart);
                        }
                        sums[quad] += apart * apart;
                    }
                }
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        members[lane] = member;
        bounds[lane] = is_mutual && first + lane >= party[2] ? bound_of(lists, width, member) : -1;
        barrier(CLK_LOCAL_MEM_FENCE);

        // Each work-item goes through its own offers, so that none waits for those of all the others.
        int bound = bound_of(lists, width, asker);
        uint wanted = 0, wanting = 0;
        #pragma unroll
        for (uint at = 0; at < LEAF; at++) {
            int square = ((int *)sums)[at];
            cells[at * LEAF + lane] = square;
            wanted |= (uint)(square <= bound) << at;
            wanting |= (uint)(square <= bounds[at]) << at;
        }
        uint real = lane < party[4] ? ~0u >> (LEAF - min(count - first, (uint)LEAF)) : 0;
        for (ulong offers = (ulong)(wanting & real) << LEAF | (wanted & real); offers != 0;) {
            uint bit = 63 - clz(offers);
            offers ^= (ulong)1 << bit;
            uint row = members[bit % LEAF];
            if (is_mutual && row == asker) continue;
            offer(lists, width, bit < LEAF ? asker : row, cells[bit % LEAF * LEAF + lane], bit < LEAF ? row : asker);
        }
    }
}
