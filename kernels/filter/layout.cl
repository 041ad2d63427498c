// The parameters and memory layout of all neighbour kernels. A work-group measures a block of query
// rows against tiles of LEAF reference rows. Floats filter; doubles decide (docs/design.md).
//
// Layout: tiles[leaf][column][lane], so that adjacent items read adjacent floats. Item t of a
// work-group owns the rows t, t + GROUP_SIZE, ... of its share of the block.
// Set by src/neighbors/opencl/program.rs, which alone holds the defaults and joins the files:
//   LEAF, BLOCK            32 and 128 rows
//   COLUMNS, BOXED         coordinates per row, and how many leading ones have boxes
//   ROW_REAL, QUERY_REAL   the types of the original values
//   PERIODIC               whether any column has a period, or gaps are closed
//   GROUP_SIZE             32, 64 or 128 work-items
//   SHARES                 1, or 4 if each leaf of a block has a work-group of its own
//   SPAN                   8, 16 or 32 rows of a tile whose distances are in registers at once
//   PTX                    whether a work-group is one NVIDIA warp, which votes in one instruction
//   TENSOR                 whether wide rows are measured in fp16 (tensor.cl)
//   INT8                   whether an int8 prefilter rules out most pairs before fp16 (int8.cl)
//   SPLIT                  whether narrow rows are measured as pairs of fp16 values (split.cl)
//   EMULATED               whether plain code stands in for the tensor cores
//   CULL                   0 makes this the classic all-pairs method, for comparison

#define OWN (BLOCK / SHARES / GROUP_SIZE)
#define QUADS (SPAN / 4)
#define NONE 0xffffffffu
#define TILE_COLUMNS (TENSOR ? BOXED : COLUMNS)
#define AT(row, column) (((size_t)((row) / LEAF) * TILE_COLUMNS + (column)) * LEAF + (row) % LEAF)
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
// An `if` that may hold a barrier. CPU drivers duplicate all code after a plain `if` that does.
#define ONCE_IF(condition) for (uint todo_ = (condition) != 0; todo_; todo_--)
// ONCE_IF around a step that is harmless when not needed. PoCL always takes the step, as each
// barrier that may be skipped multiplies the time of its builds.
#ifdef POCL_DEVICE_ADDRESS_BITS
#define AT_LEAST_IF(condition)
#else
#define AT_LEAST_IF ONCE_IF
#endif
#define UNROLL _Pragma("unroll")
#define EACH_OWN(i) UNROLL for (uint i = 0; i < OWN; i++)
#define EACH_QUAD(j) UNROLL for (uint j = 0; j < QUADS; j++)
// No such function may return a struct: the simulator in CI cannot run what that is inlined to.
#define INLINE static inline __attribute__((always_inline))

// Narrow rows wait in local memory, in a ring of two tiles, and query rows stay in registers. Of
// wide rows only the positions wait; their columns pass through local memory a slab at a time.
#define NARROW (COLUMNS == BOXED)
#define RING (2 * LEAF)
#define SLAB (NARROW ? COLUMNS : 32)
#define PITCH (NARROW ? RING : LEAF)

// Between wide rows an exact check is long, so pairs wait in a queue until each item can take one.
#define QUEUE (4 * GROUP_SIZE)

// fp16_rows[block]: a step for each 16 columns, laid out as [16 rows][lane]; if INT8, an int8 step
// for each 32 columns; then four lines with a word per row. Lane 4 g + t has quarter t of the
// step's columns of row g, and then of row g + 8.
#define STEPS ((COLUMNS + 31) / 32 * 2)
#define INT8_STEPS (INT8 * ((COLUMNS + 63) / 64 * 2))
#define STEP_QUADS (2 * BLOCK)
#define RECORD_QUADS ((STEPS + INT8_STEPS) * STEP_QUADS + BLOCK)
#define STARTS_LINE 0   // minus half the squared norms in fp16, in the order of `start_of`
#define OFFSETS_LINE 1  // the squared norms, in filter units
#define SLACKS_LINE 2
#define INT8_LINE 3     // half the squared norms in int8, rounded down, as integers
#define LINE(record, line) ((global float *)((record) + (STEPS + INT8_STEPS) * STEP_QUADS) + (line) * BLOCK)
// Reference rows pass through local memory in stages of two steps.
#define STAGES (EMULATED ? 2 : 3)
#define STAGE_QUADS (2 * STEP_QUADS)

// The parameters of every query's kernel. A chunk is a subtree of the reference rows. If
// IS_PERMUTED is among the flags, `row_numbers` maps a position to its original; otherwise the
// originals are sorted. A resident task's query rows are rows of the chunk.
#define KERNEL_PARAMETERS \
    global const float *restrict tiles, global const ROW_REAL *restrict originals, \
    global const uint *restrict row_numbers, global const float2 *restrict boxes, \
    global uint *chunk_state, uint chunk_rows, uint chunk_leaves, \
    global const float *restrict query_tiles, global const QUERY_REAL *restrict query_originals, \
    global const uint4 *restrict fp16_rows, global const uint4 *restrict query_fp16, \
    global const uint *restrict headers, global const uint *restrict seeds, \
    global uint *block_states, uint parts, uint flags, \
    global const float *restrict floats, global const double *restrict doubles, global uint *work
#define IS_PERMUTED 1u
#define IS_RESIDENT 2u

// floats: the floor of the slack, the filter's periods, the radii in filter units.
// doubles: the scale, the true periods, the squared radii.
// work: tiles measured, exact checks, and tiles that int8 settled, each as a low and a high word.
#define CONSTANT_PERIODS 1
#define CONSTANT_RADII (1 + COLUMNS)

// A header: the block's first row in query_tiles, its row count, two words that are the query's
// own, the block's box, its centre.
#define HEADER_BOX 4
#define HEADER_CENTRE (HEADER_BOX + 2 * BOXED)
#define HEADER_WORDS (HEADER_CENTRE + TILE_COLUMNS)
