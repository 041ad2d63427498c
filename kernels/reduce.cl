// Summarises series of doubles: count, exact sums, extremes, spread, product and squares in one pass.
// `reduce_values` leaves one Partial per series and part; `reduce_partials` then runs until one part
// is left. A series that a Partial cannot hold exactly (it has an infinity or a NaN, or its sum needs
// more than three doubles) is flagged, and the host redoes it.
//
// Layout: values[outer][length][inner], reduced along `length`; partials[series][part]. A group takes
// `across` neighbouring series, so that adjacent items read adjacent values, and gives each series
// GROUP_SIZE / across lanes. No length or size need be a power of two.
// Set with -D by src/array/reduce/opencl.rs, which alone holds the defaults and decodes a Partial:
//   SUM, MAGNITUDES, EXTREMES, SPREAD, PRODUCT, SQUARES   1 to compute that, else 0
//   GROUP_SIZE   work-items per group; that many Partials must fit in local memory
//   WIDTH        consecutive values per fetch: 1, 2, 4, 8 or 16
//   CONTIGUOUS   1: each lane takes one run of the series; 0: the lanes take turns
// The generated source before this file defines COMPUTED_NAN, FORMULAS (0 or 1) and `cell`.
#pragma OPENCL FP_CONTRACT OFF  // The error terms of the sums rest on each rounding.

#define PASTE(a, b) a##b
#define WITH_WIDTH(name, width) PASTE(name, width)
#if WIDTH == 1
typedef double Vector;
#else
typedef WITH_WIDTH(double, WIDTH) Vector;
#endif

// Fetches issued before the first is used, to hide the latency of memory.
#define IN_FLIGHT (WIDTH < 8 ? 8 / WIDTH : 1)

// Stands for high + middle + low, exactly.
typedef struct {
    double high, middle, low;
} Expansion;

// Every field has eight bytes, so there is no padding.
typedef struct {
    ulong count, flagged;
#if SUM
    Expansion sum;
#endif
#if MAGNITUDES
    Expansion magnitudes;
#endif
#if EXTREMES
    double least;
    ulong least_at;
    double most;
    ulong most_at;
#endif
#if SPREAD
    double pivot, offset, deviations;  // As in src/array/spread.rs.
#endif
#if PRODUCT
    double fraction;
    long exponent;
#endif
#if SQUARES
    double squares;
#endif
} Partial;

void clear(Partial *p) {
    p->count = p->flagged = 0;
#if SUM
    p->sum.high = p->sum.middle = p->sum.low = 0.0;
#endif
#if MAGNITUDES
    p->magnitudes.high = p->magnitudes.middle = p->magnitudes.low = 0.0;
#endif
#if EXTREMES
    p->least = INFINITY;
    p->most = -INFINITY;
    p->least_at = p->most_at = 0;
#endif
#if SPREAD
    p->pivot = p->offset = p->deviations = 0.0;
#endif
#if PRODUCT
    p->fraction = 1.0;
    p->exponent = 0;
#endif
#if SQUARES
    p->squares = 0.0;
#endif
}

// Adds `term` to `*total`, and returns what the rounding lost: NaN after an overflow.
double two_sum(double *total, double term) {
    const double before = *total, after = before + term, from_term = after - before;
    *total = after;
    return (before - (after - from_term)) + (term - from_term);
}

void grow(Expansion *sum, double term, ulong *flagged) {
    const double lost = two_sum(&sum->middle, two_sum(&sum->high, term));
    if (lost != 0.0) {
        if (two_sum(&sum->low, lost) != 0.0) *flagged = 1;
    }
}

void grow_by(Expansion *sum, const Expansion *other, ulong *flagged) {
    grow(sum, other->high, flagged);
    grow(sum, other->middle, flagged);
    grow(sum, other->low, flagged);
}

#if SPREAD
// Call this before the count is raised.
void widen(Partial *p, double count, double pivot, double offset, double deviations) {
    if (p->count == 0) {
        p->pivot = pivot;
        p->offset = offset;
        p->deviations = deviations;
    } else {
        const double ours = (double)p->count;
        const double their_offset = offset + count * (pivot - p->pivot);
        const double gap = ours * their_offset - count * p->offset;
        p->deviations += deviations + gap * (gap / (ours * count * (ours + count)));
        p->offset += their_offset;
        if (!isfinite(p->deviations)) p->flagged = 1;
    }
}
#endif

#if PRODUCT
// The exponent is kept apart, so that no order of the factors overflows.
void multiply(Partial *p, double fraction, long exponent) {
    p->fraction *= fraction;
    p->exponent += exponent;
    if (fabs(p->fraction) < 0.5) {
        p->fraction *= 2.0;
        p->exponent -= 1;
    }
}
#endif

// A lane meets its values in rising order of `at`, so a tie stays with the first.
void take(Partial *p, double value, uint at) {
    if (!isfinite(value)) {
        if (isinf(value) || as_ulong(value) == as_ulong(COMPUTED_NAN)) p->flagged = 1;
        return;
    }
#if SUM
    grow(&p->sum, value, &p->flagged);
#endif
#if MAGNITUDES
    grow(&p->magnitudes, fabs(value), &p->flagged);
#endif
#if EXTREMES
    if (value < p->least) p->least = value, p->least_at = at;
    if (value > p->most) p->most = value, p->most_at = at;
#endif
#if SPREAD
    widen(p, 1.0, value, 0.0, 0.0);
#endif
#if PRODUCT
    // This is frexp, whose pointer argument a simulator cannot follow.
    const int exponent = value == 0.0 ? 0 : ilogb(value) + 1;
    multiply(p, ldexp(value, -exponent), exponent);
#endif
#if SQUARES
    if (fabs(value) > 0x1p450 || (fabs(value) < 0x1p-450 && value != 0.0)) p->flagged = 1;
    p->squares += value * value;
#endif
    p->count += 1;
}

// OpenCL C cannot index a vector.
#define TAKE_1(p, v, at) take(p, v, at)
#define TAKE_2(p, v, at) (TAKE_1(p, v.lo, at), TAKE_1(p, v.hi, at + 1))
#define TAKE_4(p, v, at) (TAKE_2(p, v.lo, at), TAKE_2(p, v.hi, at + 2))
#define TAKE_8(p, v, at) (TAKE_4(p, v.lo, at), TAKE_4(p, v.hi, at + 4))
#define TAKE_16(p, v, at) (TAKE_8(p, v.lo, at), TAKE_8(p, v.hi, at + 8))

void merge(Partial *p, const Partial *other) {
    p->flagged |= other->flagged;
    if (other->count == 0) return;
#if SUM
    grow_by(&p->sum, &other->sum, &p->flagged);
#endif
#if MAGNITUDES
    grow_by(&p->magnitudes, &other->magnitudes, &p->flagged);
#endif
#if EXTREMES
    if (other->least < p->least || (other->least == p->least && other->least_at < p->least_at))
        p->least = other->least, p->least_at = other->least_at;
    if (other->most > p->most || (other->most == p->most && other->most_at < p->most_at))
        p->most = other->most, p->most_at = other->most_at;
#endif
#if SPREAD
    widen(p, (double)other->count, other->pivot, other->offset, other->deviations);
#endif
#if PRODUCT
    multiply(p, other->fraction, other->exponent);
#endif
#if SQUARES
    p->squares += other->squares;
#endif
    p->count += other->count;
}

// A work-item's share. It is idle if the last group or the last lane has nothing left for it.
typedef struct {
    uint series, part, lane, lanes, busy;
} Assignment;

void assign(Assignment *assignment, uint series, uint across, uint parts) {
    const uint item = get_local_id(0), group = get_group_id(0);
    assignment->series = group / parts * across + item % across;
    assignment->part = group % parts;
    assignment->lane = item / across;
    assignment->lanes = GROUP_SIZE / across;
    assignment->busy = assignment->series < series && assignment->lane < assignment->lanes;
}

// Merges the lanes of each series by a tree. Every item of the group must call this.
void merge_lanes(Partial *mine, const Assignment *assignment, uint across, uint parts, local Partial *shared,
                 global Partial *partials) {
    const uint item = get_local_id(0);
    for (uint live = GROUP_SIZE / across; live > 1; live = (live + 1) / 2) {
        // Each slot is written once and read once, so one barrier a level is enough.
        const uint kept = (live + 1) / 2;
        if (assignment->lane >= kept && assignment->lane < live) shared[item] = *mine;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (assignment->lane + kept < live) {
            const Partial other = shared[item + kept * across];
            merge(mine, &other);
        }
    }
    if (assignment->busy && assignment->lane == 0) partials[(size_t)assignment->series * parts + assignment->part] = *mine;
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void reduce_values(global const double *restrict values, uint cells_per_row, double first_row,
                   double row_step, uint series, uint length, uint inner, uint across, uint parts,
                   global Partial *restrict partials) {
    local Partial shared[GROUP_SIZE];
    Assignment assignment;
    assign(&assignment, series, across, parts);
    Partial mine;
    clear(&mine);

    if (assignment.busy) {
        const uint lanes = assignment.lanes * parts, lane = assignment.part * assignment.lanes + assignment.lane;
        const uint fetches = (length + WIDTH - 1) / WIDTH;
#if CONTIGUOUS
        const uint share = (fetches + lanes - 1) / lanes, step = 1;
        const uint end = min(fetches, (lane + 1) * share);
        uint fetch = lane * share;
#else
        const uint step = lanes, end = fetches;
        uint fetch = lane;
#endif
#if !FORMULAS
        // A lone series starts where the buffer does, so its vectors are aligned.
        const uint aligned_end = series == 1 ? min(end, length / WIDTH) : 0;
        for (; fetch + (IN_FLIGHT - 1) * step < aligned_end; fetch += IN_FLIGHT * step) {
            Vector held[IN_FLIGHT];
#pragma unroll
            for (uint i = 0; i < IN_FLIGHT; i++)
                held[i] = ((global const Vector *)values)[fetch + i * step];
#pragma unroll
            for (uint i = 0; i < IN_FLIGHT; i++)
                WITH_WIDTH(TAKE_, WIDTH)(&mine, held[i], (fetch + i * step) * WIDTH);
        }
#endif
        const uint origin = assignment.series / inner * length * inner + assignment.series % inner;
        for (; fetch < end; fetch += step) {
            for (uint at = fetch * WIDTH; at < min(length, (fetch + 1) * WIDTH); at++) {
                const uint index = origin + at * inner;
                take(&mine, cell(values, index, cells_per_row, first_row, row_step), at);
            }
        }
    }
    merge_lanes(&mine, &assignment, across, parts, shared, partials);
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
void reduce_partials(global const Partial *restrict earlier, uint series, uint length, uint across,
                     uint parts, global Partial *restrict partials) {
    local Partial shared[GROUP_SIZE];
    Assignment assignment;
    assign(&assignment, series, across, parts);
    Partial mine;
    clear(&mine);

    if (assignment.busy) {
        for (uint at = assignment.part * assignment.lanes + assignment.lane; at < length; at += assignment.lanes * parts) {
            const Partial other = earlier[(size_t)assignment.series * length + at];
            merge(&mine, &other);
        }
    }
    merge_lanes(&mine, &assignment, across, parts, shared, partials);
}
