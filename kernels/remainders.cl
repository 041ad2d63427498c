// C's fmod and remainder, for expressions, without the driver's own.

static inline bool has_no_remainder(double a, double b) {
    return isnan(a) || isnan(b) || isinf(a) || b == 0.0;
}

static inline double truncated_remainder(double a, double b) {
    return has_no_remainder(a, b) ? COMPUTED_NAN : copysign(exact_remainder(fabs(a), fabs(b)), a);
}

static inline double nearest_remainder(double a, double b) {
    if (has_no_remainder(a, b)) return COMPUTED_NAN;
    // Within two periods, so that a tie can go to the even quotient.
    double period = fabs(b), rest = exact_remainder(fabs(a), period + period);
    if (rest + rest > period) {
        rest -= period;
        if (rest + rest >= period) rest -= period;
    }
    return copysign(1.0, a) * rest;
}
