// The squared distances of pairs of rows. A pair is a row, another row, and one period for all
// COLUMNS.

kernel void directions(global const double *pairs, global double *squares) {
    global const double *a = pairs + (2 * COLUMNS + 1) * get_global_id(0), *b = a + COLUMNS;
    double a_length = 0.0, b_length = 0.0, total = 0.0;
    for (uint column = 0; column < COLUMNS; column++) {
        a_length = add_step(a_length, a[column], 0.0);
        b_length = add_step(b_length, b[column], 0.0);
    }
    for (uint column = 0; column < COLUMNS; column++) {
        total = add_step(total, a[column] / sqrt(a_length) - b[column] / sqrt(b_length), 0.0);
    }
    squares[get_global_id(0)] = total;
}

kernel void self_test(global const double *pairs, global double *squares) {
    global const double *pair = pairs + (2 * COLUMNS + 1) * get_global_id(0);
    double total = 0.0;
    for (uint column = 0; column < COLUMNS; column++) {
        total = add_step(total, pair[column] - pair[COLUMNS + column], pair[2 * COLUMNS]);
    }
    squares[get_global_id(0)] = total;
}

#if TENSOR
// One sum on tensor cores for each group of 32. A case has 16 fp16 values of a query row, 16 of a
// reference row, and the float that the sum starts from. All rows of each tile are the same.
kernel void products(global const uint *cases, global float *sums) {
    global const uint *own = cases + 17 * get_group_id(0);
    uint t = get_local_id(0) % 4;
    float a = as_float(own[16]), b = a, c = a, d = a;
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%5,%5}, {%6,%7}, {%0,%1,%2,%3};"
        : "+f"(a), "+f"(b), "+f"(c), "+f"(d) : "r"(own[t]), "r"(own[4 + t]), "r"(own[8 + t]), "r"(own[12 + t]));
    if (get_local_id(0) == 0) sums[get_group_id(0)] = a;
}
#endif
