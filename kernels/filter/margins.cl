// How far the filter can be from the exact distance: the methods of src/tiles/margins.rs, which
// also sets the constants.

INLINE float slack_of(float norm_squared, float floor) {
    return STORING * sqrt(norm_squared) + floor;
}

INLINE float filter_radius(double radius_squared, double scale) {
    return (float)fmin(sqrt(radius_squared) * scale, (double)ENDLESS_RADIUS);
}

INLINE float outer(float radius, float slack) {
    return (radius + slack) * (radius + slack) * (1.0f + WIDENING);
}

INLINE float inner(float radius, float slack) {
    float sure = fmax(fmin(radius, LARGEST_SURE_RADIUS) - slack, 0.0f);
    return sure * sure * (1.0f - WIDENING) - UNDERFLOW * UNDERFLOW;
}
