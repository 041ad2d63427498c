// Gathers bits and maxima, from the items of a work-group and from the signs of floats.

// Ends a round of voting with one barrier: the next round's word was last read two rounds ago.
INLINE uint close_vote(Group *group) {
    uint round = group->round;
    group->round = round == 2 ? 0 : round + 1;
    if (group->item == 0) group->shared->votes[group->round] = 0;
    SYNC();
    return group->shared->votes[round];
}

// Bit t % 32 is set if item t says yes. The whole group must ask.
INLINE uint ballot(Group *group, bool yes) {
#if PTX
    uint bits;
    asm volatile("{ .reg .pred yes; setp.ne.u32 yes, %1, 0; vote.sync.ballot.b32 %0, yes, -1; }"
                 : "=r"(bits) : "r"((uint)yes));
    return bits;
#else
    if (yes) atomic_or(group->shared->votes + group->round, 1u << group->item % 32);
    return close_vote(group);
#endif
}

// The bits that any item sets. The call is always a barrier.
INLINE uint group_or(Group *group, uint bits) {
    if (bits) atomic_or(group->shared->votes + group->round, bits);
    return close_vote(group);
}

// The greatest of the items' values, none of which is negative.
INLINE float group_max(Group *group, float value) {
    atomic_max(group->shared->votes + group->round, as_uint(value));
    return as_float(close_vote(group));
}

// Appends the sign bit of a value to a mask.
INLINE uint push_sign(uint mask, float value) {
#if PTX
    asm("shf.l.wrap.b32 %0, %1, %0, 1;" : "+r"(mask) : "r"(as_uint(value)));
    return mask;
#else
    return mask << 1 | as_uint(value) >> 31;
#endif
}

INLINE uint push_signs(uint mask, float4 values) {
    return push_sign(push_sign(push_sign(push_sign(mask, values.x), values.y), values.z), values.w);
}

// As unsigned integers, the floats from 0 on come before all negative ones.
INLINE uint least_bits(uint least, float4 values) {
    uint4 bits = as_uint4(values);
    return min(min(min(min(least, bits.x), bits.y), bits.z), bits.w);
}

// Takes the lowest bit out of a mask, and gives its place.
INLINE uint take_lowest(uint *mask) {
    uint place = 31 - clz(*mask & -*mask);
    *mask &= *mask - 1;
    return place;
}
