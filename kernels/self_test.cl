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
