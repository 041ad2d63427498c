// What a count adds up: rows, or if WEIGHTED the units of their weights (src/neighbors/queries/count/weights.rs).
// A total takes WORDS words of memory, the lowest first.

#if WEIGHTED
// chunk_state is only read. It has four limbs of 24 bits for each position, and then, as an Amount, the
// sum of all positions before each leaf and after the last.
typedef ulong4 Amount;
#define WORDS 4

INLINE uint4 limbs_at(global const uint *state, uint position) {
    return position == NONE ? (uint4)(0) : ((global const uint4 *)state)[position];
}

INLINE Amount amount_at(global const uint *state, uint position) {
    return convert_ulong4(limbs_at(state, position));
}

INLINE Amount amount_in(global const uint *state, uint padded_rows, uint2 span) {
    global const Amount *before = (global const Amount *)(state + (size_t)padded_rows * 4);
    return before[(span.y + LEAF - 1) / LEAF] - before[span.x / LEAF];
}

INLINE Amount amount_of(local const uint *words) {
    return (Amount)((ulong)words[0], (ulong)words[1] << 8, (ulong)words[2] << 16, (ulong)words[3] << 24);
}

// Word `place` of the four limbs, each shifted to where it belongs, added up with no carry.
INLINE ulong word_of(Amount amount, int place) {
    ulong limbs[4] = {amount.x, amount.y, amount.z, amount.w}, sum = 0;
    UNROLL for (int limb = 0; limb < 4; limb++) {
        int shift = 24 * limb - 32 * place;
        if (-64 < shift && shift < 32) sum += (uint)(shift < 0 ? limbs[limb] >> -shift : limbs[limb] << shift);
    }
    return sum;
}

// The item that overflows a word adds the carry, so the order of additions does not matter.
#define ADD(words, amount) do { \
        Amount whole = amount; \
        ulong carried = 0; \
        UNROLL for (int word = 0; word < WORDS; word++) { \
            carried += word_of(whole, word); \
            uint low = (uint)carried; \
            carried = (carried >> 32) + (low && atomic_add((words) + word, low) > ~low); \
        } \
    } while (0)

// The weights of a tile are summed up beforehand, for each value of each four bits of a mask.
#define TABLE_QUADS (LEAF / 4 * 16)

INLINE void fill_table(const Group *group, global const uint *state, local uint4 *table, uint slot) {
    // The first slot has the highest bit.
    local const uint *positions = group->shared->positions + slot + LEAF - 4 - group->item / 4 * 4;
    uint4 high = 0, second = limbs_at(state, positions[2]), first = limbs_at(state, positions[3]);
    if (group->item & 1) high += limbs_at(state, positions[1]);
    if (group->item & 2) high += limbs_at(state, positions[0]);
    table += 4 * group->item;
    table[0] = high;
    table[1] = high + first;
    table[2] = high + second;
    table[3] = high + second + first;
}

INLINE Amount amount_under(uint mask, local const uint4 *table) {
    uint4 sum = 0;
    UNROLL for (uint place = 0; place < LEAF / 4; place++) sum += table[16 * place + (mask >> 4 * place) % 16];
    return convert_ulong4(sum);
}
#else
typedef uint Amount;
#define WORDS 1
#define amount_at(state, position) 1u
#define amount_in(state, padded_rows, span) ((span).y - (span).x)
#define amount_of(words) (*(words))
#define ADD(words, amount) do { uint whole = amount; if (whole) atomic_add(words, whole); } while (0)
#endif

