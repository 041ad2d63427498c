// Measures rows of more than BOXED columns, a slab of columns at a time.

#define STEP 4  // columns of the query rows that are fetched at once

// Past the last column there are zeros. Where SLAB or STEP divides COLUMNS, the test compiles away.
#define EXISTS(column, stride) (COLUMNS % (stride) == 0 || (column) < COLUMNS)

INLINE void fetch_queries(global const float *queries, uint first, float values[STEP][OWN]) {
    queries += first * LEAF;
    UNROLL for (uint column = 0; column < STEP; column++) {
        EACH_OWN(i) {
            size_t at = (size_t)i * GROUP_SIZE * COLUMNS + column * LEAF;
            values[column][i] = EXISTS(first + column, STEP) ? queries[at] : 0.0f;
        }
    }
}

// Brings a slab of the tile's rows into local memory, and adds to their squared norms.
INLINE void load_slab(Group *group, uint position, uint first, float *norm) {
    local float *tile = (local float *)group->shared->tile;
    global const float *row = group->tiles + AT(position == NONE ? 0 : position, first);
    float values[SLAB];
    if (group->item < LEAF) {
        uint own = first + group->item;
        group->shared->slab_axes[group->item] =
            EXISTS(own, SLAB) ? (float2)(group->centre[own], period_of(group, own)) : (float2)(0.0f);
        UNROLL for (uint column = 0; column < SLAB; column++) {
            values[column] = EXISTS(first + column, SLAB) ? row[column * LEAF] : 0.0f;
        }
    }
    SYNC();
    if (group->item < LEAF) {
        UNROLL for (uint column = 0; column < SLAB; column++) {
            float2 axis = group->shared->slab_axes[column];
            float moved = nearest_image(values[column] - axis.x, axis.y);
            tile[column * PITCH + group->item] = moved;
            *norm = fma(moved, moved, *norm);
        }
        tile[SLAB * PITCH + group->item] = position == NONE ? FAR : PERIODIC ? 0.0f : *norm;
    }
    SYNC();
}

// Squared distances, less `omitted`, from the item's query rows to the tile at `slot`: SPAN is a
// whole tile. The whole group must call it.
INLINE void measure(Group *group, float4 sums[OWN][QUADS], uint slot) {
    uint position = group->shared->positions[slot + group->item % LEAF];
    global const float *queries = group->query_tiles + AT(own_query(group, 0), 0);
    float norm = 0.0f, coming[STEP][OWN];
    fetch_queries(queries, 0, coming);
    EACH_OWN(i) EACH_QUAD(j) sums[i][j] = 0.0f;
#pragma unroll 1
    for (uint first = 0; first < COLUMNS; first += SLAB) {
        load_slab(group, position, first, &norm);
#pragma unroll 1
        for (uint start = 0; start < SLAB && EXISTS(first + start, SLAB); start += STEP) {
            float doubled[STEP][OWN];
            UNROLL for (uint column = 0; column < STEP; column++) {
                float2 axis = group->shared->slab_axes[start + column];
                EACH_OWN(i) {
                    doubled[column][i] = PERIODIC ? -2.0f * nearest_image(coming[column][i] - axis.x, axis.y)
                                                  : fma(-2.0f, coming[column][i], 2.0f * axis.x);
                }
            }
            // Asking for the next columns now hides their latency behind the arithmetic on these.
            uint next = first + start + STEP;
            fetch_queries(queries, next < COLUMNS ? next : 0, coming);
            UNROLL for (uint column = 0; column < STEP; column++) {
                add_column(sums, doubled[column], group->shared->tile + (start + column) * (PITCH / 4),
                           PERIODIC ? group->shared->slab_axes[start + column].y : 0.0f, PERIODIC);
            }
        }
        SYNC();
    }
    EACH_QUAD(j) {
        float4 norms = group->shared->tile[SLAB * PITCH / 4 + j];
        EACH_OWN(i) sums[i][j] += norms;
    }
}
