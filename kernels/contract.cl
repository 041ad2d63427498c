// The contract's arithmetic, the twin of src/points/metric.rs. Between plain rows it has only + - * and
// comparisons, which every device must round correctly: some drivers' fmod is inexact.

// Of a finite `value` from 0 by a positive `period`. Each subtraction is of numbers within a factor
// of two, and so exact.
static inline double exact_remainder(double value, double period) {
    double multiple = period;
    while (multiple + multiple <= value) multiple += multiple;
    for (; value >= period; multiple *= 0.5) {
        if (value >= multiple) value -= multiple;
    }
    return value;
}

// Adds one column to a squared distance. A period of 0 is none.
static inline double add_step(double total, double step, double period) {
    if (period > 0.0) {
        step = fabs(step);
        if (step >= period) step = exact_remainder(step, period);
        step = fmin(step, period - step);
    }
    return total + step * step;
}

// Sets `total` to the squared distance between the directions of two rows of any real type. OpenCL
// rounds a double's quotient and root correctly, and a device proves that before it gets such rows.
#define BETWEEN_DIRECTIONS(total, a, b, columns) {                                           \
    double a_length = 0.0, b_length = 0.0;                                                   \
    for (uint k = 0; k < columns; k++) {                                                     \
        a_length = add_step(a_length, a[k], 0.0);                                            \
        b_length = add_step(b_length, b[k], 0.0);                                            \
    }                                                                                        \
    a_length = sqrt(a_length), b_length = sqrt(b_length), total = 0.0;                       \
    for (uint k = 0; k < columns; k++) {                                                     \
        total = add_step(total, (double)a[k] / a_length - (double)b[k] / b_length, 0.0);     \
    }                                                                                        \
}
