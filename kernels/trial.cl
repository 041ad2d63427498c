// The squared distance of pairs of rows. Each is a row, another, and the period of all COLUMNS.

kernel void directions(global const double *pairs, global double *squares) {
    global const double *a = pairs + (2 * COLUMNS + 1) * get_global_id(0), *b = a + COLUMNS;
    double total;
    BETWEEN_DIRECTIONS(total, a, b, COLUMNS)
    squares[get_global_id(0)] = total;
}

kernel void trial(global const double *pairs, global double *squares) {
    global const double *pair = pairs + (2 * COLUMNS + 1) * get_global_id(0);
    double total = 0.0;
    for (uint column = 0; column < COLUMNS; column++) {
        total = add_step(total, pair[column] - pair[COLUMNS + column], pair[2 * COLUMNS]);
    }
    squares[get_global_id(0)] = total;
}
