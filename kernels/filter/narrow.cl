// Measures rows of up to BOXED columns, which lie whole in registers and in local memory.

INLINE void add_columns(const Group *group, float4 sums[OWN][QUADS], uint slot, bool wraps) {
    UNROLL for (uint column = 0; column < COLUMNS; column++) {
        float doubled[OWN];
        EACH_OWN(i) doubled[i] = group->doubled[i][column];
        add_column(sums, doubled, group->shared->tile + (column * PITCH + slot) / 4,
                   wraps ? group->shared->axes[column].w : 0.0f, wraps);
    }
}

// Squared distances, less `omitted`, from the item's query rows to SPAN rows from `slot` on.
INLINE void measure(Group *group, float4 sums[OWN][QUADS], uint slot) {
    EACH_QUAD(j) {
        float4 norms = group->shared->tile[(COLUMNS * PITCH + slot) / 4 + j];
        EACH_OWN(i) sums[i][j] = norms;
    }
    if (PERIODIC && group->wraps) add_columns(group, sums, slot, true);
    else add_columns(group, sums, slot, false);
}
