// The fp16 arithmetic of tensor cores, written in floats.

// The nearest float with only the 11 significant bits of fp16.
INLINE float to_fp16_digits(float value) {
    return as_float(as_uint(value) + 0x1000u & ~0x1fffu);
}

// The nearest fp16 value, without subnormals.
INLINE float to_fp16(float value) {
    float held = clamp(value, -LARGEST_FP16, LARGEST_FP16);
    return fabs(held) < SMALLEST_FP16 ? 0.0f : to_fp16_digits(held);
}

// Adds as the least accurate tensor cores do: four products at a time are truncated to the 24 bits
// of the largest term, and so is their sum.
INLINE float add_truncating(float sum, float4 products) {
    float4 sizes = fabs(products);
    float largest = fmax(fmax(fmax(sizes.x, sizes.y), fmax(sizes.z, sizes.w)), fabs(sum));
    if (isinf(largest)) return sum;
    // A subnormal sum has no exponent bits, but the unit of the least normal one.
    double unit = as_float(as_uint(fmax(largest, FLT_MIN)) & 0x7f800000u) * 0x1p-23;
    double4 cut = trunc(convert_double4(products) / unit);
    return convert_float_rtz((trunc(sum / unit) + cut.x + cut.y + cut.z + cut.w) * unit);
}
