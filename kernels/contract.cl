// The exact distance loop, as in src/points/metric.rs. Between plain rows it has only + - * and
// comparisons, which every device must round correctly: some drivers' fmod is inexact.

// The remainder of a finite `value` >= 0 by a positive `period`. Each subtraction is of numbers
// within a factor of two, and so exact.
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
#ifdef ON_CPU
    // Without this, Intel's vectoriser reorders a long sum in some kernels, unseen by the
    // self-test.
    volatile
#endif
    double sum = total + step * step;
    return sum;
}
