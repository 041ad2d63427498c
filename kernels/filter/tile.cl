// Puts reference rows into local memory. narrow.cl or wide.cl then measures them.

// Puts a reference row into a slot of the ring. `values` are its boxed columns.
INLINE void stage(Group *group, uint slot, uint position, const float *values) {
    group->shared->positions[slot] = position;
#if NARROW
    local float *tile = (local float *)group->shared->tile;
    float moved[COLUMNS], norm = 0.0f;
    UNROLL for (uint column = 0; column < COLUMNS; column++) {
        float4 axis = group->shared->axes[column];
        moved[column] = nearest_image(values[column] - axis.z, axis.w);
        norm = fma(moved[column], moved[column], norm);
    }
    // The stores come last, since each would delay the next load, which it might alias.
    UNROLL for (uint column = 0; column < COLUMNS; column++) tile[column * PITCH + slot] = moved[column];
    tile[COLUMNS * PITCH + slot] = group->wraps ? 0.0f : norm;
#endif
}

INLINE void stage_padding(Group *group, uint slot) {
    group->shared->positions[slot] = NONE;
#if NARROW
    local float *tile = (local float *)group->shared->tile;
    UNROLL for (uint column = 0; column < COLUMNS; column++) tile[column * PITCH + slot] = 0.0f;
    tile[COLUMNS * PITCH + slot] = FAR;
#endif
}

// Adds one column's share of the squared distances.
INLINE void add_column(float4 sums[OWN][QUADS], const float *doubled, local const float4 *column,
                       float period, bool wraps) {
    EACH_QUAD(j) {
        float4 values = column[j];
        EACH_OWN(i) {
            if (wraps) {
                float4 apart = fabs(fma((float4)(0.5f), (float4)(doubled[i]), values));
                apart = fmin(apart, period - apart);
                sums[i][j] = fma(apart, apart, sums[i][j]);
            } else {
                sums[i][j] = fma((float4)(doubled[i]), values, sums[i][j]);
            }
        }
    }
}
