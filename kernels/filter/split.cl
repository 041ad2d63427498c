// Measures narrow rows on tensor cores, for a work-group of 32 and one radius. Each value is split
// into a high and a low fp16 part, which together are nearly as precise as a float.

// A row is packed into words of two fp16 values. A tile's row has each column's high and low part,
// then the high parts of each two columns, then FP16_UNIT twice. A query row has each high part
// twice, then the low parts, then its shift.
#define ROW_WORDS (COLUMNS + (COLUMNS + 1) / 2 + 1)
#define LANE_WORDS ((ROW_WORDS + 3) / 4)
#define FP16_UNIT 4096.0f
#define WORDS_PITCH (LEAF + 2)  // keeps the four lines in different banks
// The error of a sum, for each unit of the sum of its terms' sizes (docs/design.md).
#define SPLITTING ((12 * LANE_WORDS + 16) * 0x1p-24f)

// The local memory through which the items exchange words and signs.
typedef struct {
    uint4 words[4 * WORDS_PITCH];  // [t][row]: its words t, t + 4, ...
    uint4 signs[LEAF];
} Exchange;

typedef struct {
    local Exchange *exchange;
    float scale;        // a power of two that brings all that the block can reach into the range of fp16
    uint width;         // the widest band of doubt of any row
    uint4 own[OWN][4];  // in lane 4 g + t, [i][n] is of the row 32 i + 8 n + g; if EMULATED, line n of the item's own
} Split;

INLINE uint pack_fp16_pair(float first, float second) {
    uint word;
#if EMULATED
    vstorea_half2((float2)(to_fp16(first), to_fp16(second)), 0, (half *)&word);
#else
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(second));
#endif
    return word;
}

// Each item writes the words of one row to the exchange.
INLINE void post_words(const Group *group, const Split *split, const float *values, float last, bool is_query) {
    uint words[16];
    float rest[COLUMNS + 1];
    UNROLL for (uint word = 0; word < 16; word++) words[word] = 0;
    UNROLL for (uint column = 0; column < COLUMNS; column++) {
        float value = values[column] * split->scale, high = to_fp16_digits(value), low = value - high;
        words[column] = pack_fp16_pair(high, is_query ? high : low);
        rest[column] = is_query ? low : high;
    }
    rest[COLUMNS] = 0.0f;
    UNROLL for (uint column = 0; column < COLUMNS; column += 2) words[COLUMNS + column / 2] = pack_fp16_pair(rest[column], rest[column + 1]);
    words[ROW_WORDS - 1] = pack_fp16_pair(to_fp16_digits(last), is_query ? last - to_fp16_digits(last) : last);
    UNROLL for (uint t = 0; t < 4; t++) {
        split->exchange->words[t * WORDS_PITCH + group->item] = (uint4)(words[t], words[t + 4], words[t + 8], words[t + 12]);
    }
    SYNC();
}

// The fp16 words take the registers of `doubled`, so it is fetched again whenever floats measure.
INLINE void fetch_doubled(Group *group, uint i) {
    UNROLL for (uint column = 0; column < COLUMNS; column++) {
        float moved = group->query_tiles[AT(own_query(group, i), column)] - group->shared->axes[column].z;
        group->doubled[i][column] = is_padding(group, i) ? 0.0f : -2.0f * moved;
    }
}

// Widens the margins of floats by the error of splitting. No row of a tile is further than the
// squared `reach` from the block's box.
INLINE void start_split(Group *group, Split *split, local Exchange *exchange, float reach, const float *shifts, const uint *widths) {
    float offset = 0.0f, width = 0.0f;
    EACH_OWN(i) if (!is_padding(group, i)) offset = fmax(offset, group->offset[i]), width = fmax(width, as_float(widths[i]));
    float extent = 2.0f * sqrt(group_max(group, offset)) + sqrt(reach), error = SPLITTING * (extent * extent + reach);
    split->exchange = exchange;
    split->scale = ldexp(FP16_UNIT, -ilogb(extent));
    split->width = as_uint((group_max(group, width) + 2.0f * error) * split->scale * split->scale);
    EACH_OWN(i) {
        fetch_doubled(group, i);
        float shift = (shifts[i] + error) * split->scale * split->scale * (1.0f / FP16_UNIT);
        post_words(group, split, group->doubled[i], is_padding(group, i) ? LARGEST_FP16 : shift, true);
        UNROLL for (uint n = 0; n < 4; n++) {
            uint line = EMULATED ? n : group->item % 4, row = EMULATED ? group->item : 8 * n + group->item / 4;
            split->own[i][n] = exchange->words[line * WORDS_PITCH + row];
        }
        SYNC();
    }
}

#if EMULATED
INLINE float4 unpack_four_fp16(uint2 words) {
    return vloada_half4(0, (const half *)&words);
}

INLINE uint mark_words(Group *group, const Split *split, local const float *norms, uint *masks) {
    uint doubts = 0;
    for (uint i = 0; i < OWN; i++) {
        masks[i] = 0;
        for (uint slot = 0; slot < LEAF; slot++) {
            float sum = norms[slot] * split->scale * split->scale;
            for (uint t = 0; t < 4; t++) {
                uint4 own = split->own[i][t], other = split->exchange->words[t * WORDS_PITCH + slot];
                sum = add_truncating(sum, unpack_four_fp16(own.lo) * unpack_four_fp16(other.lo));
                if (LANE_WORDS > 2) sum = add_truncating(sum, unpack_four_fp16(own.hi) * unpack_four_fp16(other.hi));
            }
            masks[i] = push_sign(masks[i], sum);
            doubts |= (uint)(as_uint(sum) <= split->width) << i;
        }
    }
    return doubts;
}
#else
// Adds the products of two words, or of one, of each of two query rows and a row of the tile.
INLINE float4 add_words(float4 sums, uint2 upper, uint2 lower, uint2 other, bool are_two) {
    float a, b, c, d;
#define ADD_WORDS(shape, words) \
    asm volatile("mma.sync.aligned." shape ".row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, " words ", {%10,%11,%12,%13};" \
        : "=f"(a), "=f"(b), "=f"(c), "=f"(d) \
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(other.x), "r"(other.y), \
          "f"(sums.x), "f"(sums.y), "f"(sums.z), "f"(sums.w))
    if (are_two) ADD_WORDS("m16n8k16", "{%4,%5,%6,%7}, {%8,%9}");
    else ADD_WORDS("m16n8k8", "{%4,%5}, {%8}");
    return (float4)(a, b, c, d);
}

INLINE uint bytes_of(uint low, uint high, uint choice) {
    asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(choice));
    return low;
}

// Lane 4 g + t measures its rows against the slots from 8 t on, and then hands the signs to the rows' items.
INLINE uint mark_words(Group *group, const Split *split, local const float *norms, uint *masks) {
    uint g = group->item / 4, t = group->item % 4, signs[4] = {0, 0, 0, 0}, doubts = 0;
    uint4 others[4];
    float4 starts[4];
    UNROLL for (uint j = 0; j < 4; j++) {
        others[j] = split->exchange->words[t * WORDS_PITCH + g / 2 * 8 + 2 * j + g % 2];
        float2 two = ((local const float2 *)norms)[4 * t + j], square = split->scale * split->scale;
        // Each start gets a register of its own, or a compiler would copy it for each product.
        starts[j] = (float4)(two * square, fma(two, square, 0.0f));
    }
    EACH_OWN(i) {
        uint least = NONE;
        UNROLL for (uint n = 0; n < 4; n += 2) {
            uint4 upper = split->own[i][n], lower = split->own[i][n + 1];
            float4 sums[4];
            UNROLL for (uint j = 0; j < 4; j++) sums[j] = add_words(starts[j], upper.lo, lower.lo, others[j].lo, LANE_WORDS > 1);
            UNROLL for (uint j = 0; j < 4 && LANE_WORDS > 2; j++) sums[j] = add_words(sums[j], upper.hi, lower.hi, others[j].hi, LANE_WORDS > 3);
            UNROLL for (uint j = 0; j < 4; j++) {
                signs[n] = push_sign(push_sign(signs[n], sums[j].x), sums[j].y);
                signs[n + 1] = push_sign(push_sign(signs[n + 1], sums[j].z), sums[j].w);
                least = least_bits(least, sums[j]);
            }
        }
        doubts |= (uint)(least <= split->width) << i;
    }
    UNROLL for (uint n = 0; n < 4; n++) ((local uint *)split->exchange->signs)[32 * n + group->item] = signs[n];
    SYNC();
    uint4 four = split->exchange->signs[group->item];
    EACH_OWN(i) {
        uint pair = i < 2 ? 0x7362 : 0x5140;
        masks[i] = bytes_of(bytes_of(four.w, four.z, pair), bytes_of(four.y, four.x, pair), i % 2 ? 0x5410 : 0x7632);
    }
    asm volatile("redux.sync.or.b32 %0, %0, -1;" : "+r"(doubts));
    return doubts;
}
#endif

// Sets a bit of each mask for each row of the tile that is within the radius. Gives a bit for each mask
// that is in doubt, and so void. The whole group must call it.
INLINE uint mark_split(Group *group, const Split *split, uint slot, uint *masks) {
    local const float *tile = (local const float *)group->shared->tile + slot;
    float values[COLUMNS];
    UNROLL for (uint column = 0; column < COLUMNS; column++) values[column] = tile[column * PITCH + group->item];
    post_words(group, split, values, FP16_UNIT, false);
    return mark_words(group, split, tile + COLUMNS * PITCH, masks);
}
