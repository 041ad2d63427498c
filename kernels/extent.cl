// The middle and the half width of a box between a low and a high end, as src/tiles/tree.rs has them.
static inline float2 extent_between(float2 ends) {
    float middle = 0.5f * (ends.x + ends.y);
    return (float2)(middle, fmax(fmax(ends.y - middle, middle - ends.x), 0.0f) * (1.0f + 4.0f * FLT_EPSILON));
}
