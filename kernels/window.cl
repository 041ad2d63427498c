// Sums and counts the values in a window around each row, at a cost that does not grow with its size.
//
// The rows are cut into blocks as long as a window, so that a window is the end of one block and the
// start of the next (van Herk; Gil and Werman). Nothing is ever subtracted, so a value touches only
// the windows that hold it. Each block is cut into runs of about the root of its length: `total_runs`
// sums each run, `scan_runs` gives each row the totals from its block's start and to its block's end,
// and `join` adds two of those for each window.
//
// Layout: values, prefixes, suffixes and windows are [row][column]; runs are [block][run][column].
// The generated source before this file defines COMPUTED_NAN.
#pragma OPENCL FP_CONTRACT OFF  // The error terms of the sums rest on each rounding.

// As `Total` in src/array/window/aggregate.rs: the sum is high + low.
typedef struct {
    double high, low, count;
} Total;

void clear(Total *total) { total->high = total->low = total->count = 0.0; }

void add(Total *total, double high, double low, double count) {
    const double before = total->high, after = before + high, from_term = after - before;
    total->high = after;
    total->low += low + ((before - (after - from_term)) + (high - from_term));
    total->count += count;
}

void add_value(Total *total, double value) {
    if (!isnan(value) || as_ulong(value) == as_ulong(COMPUTED_NAN)) add(total, value, 0.0, 1.0);
}

void add_total(Total *total, global const Total *other) {
    add(total, other->high, other->low, other->count);
}

// The rows from `start` up to `end` are a work-item's own; there may be none in the last block.
typedef struct {
    uint column, in_block, start, end;
} Run;

void find_run(Run *run, uint rows, uint columns, uint block_rows, uint run_rows, uint block_runs) {
    const uint item = get_global_id(0), block_start = item / columns / block_runs * block_rows;
    run->column = item % columns;
    run->in_block = item / columns % block_runs;
    run->start = block_start + run->in_block * run_rows;
    run->end = min(min(run->start + run_rows, block_start + block_rows), rows);
}

kernel void total_runs(global const double *values, uint rows, uint columns, uint block_rows,
                       uint run_rows, uint block_runs, uint items, global Total *runs) {
    if (get_global_id(0) >= items) return;
    Run run;
    find_run(&run, rows, columns, block_rows, run_rows, block_runs);
    Total total;
    clear(&total);
    for (uint row = run.start; row < run.end; row++)
        add_value(&total, values[row * columns + run.column]);
    runs[get_global_id(0)] = total;
}

kernel void scan_runs(global const double *values, uint rows, uint columns, uint block_rows,
                      uint run_rows, uint block_runs, uint items, global const Total *runs,
                      global Total *prefixes, global Total *suffixes) {
    if (get_global_id(0) >= items) return;
    Run run;
    find_run(&run, rows, columns, block_rows, run_rows, block_runs);
    global const Total *block = runs + (get_global_id(0) - run.in_block * columns);

    Total total;
    clear(&total);
    for (uint other = 0; other < run.in_block; other++) add_total(&total, block + other * columns);
    for (uint row = run.start; row < run.end; row++) {
        add_value(&total, values[row * columns + run.column]);
        prefixes[row * columns + run.column] = total;
    }

    clear(&total);
    for (uint other = block_runs - 1; other > run.in_block; other--)
        add_total(&total, block + other * columns);
    for (uint row = run.end; row > run.start; row--) {
        add_value(&total, values[(row - 1) * columns + run.column]);
        suffixes[(row - 1) * columns + run.column] = total;
    }
}

// Gives the windows that end at row `first_end` and at the rows after it. They are cut short where
// they reach outside the rows.
kernel void join(global const Total *prefixes, global const Total *suffixes, uint rows, uint columns,
                 uint block_rows, uint size, uint first_end, uint items, global Total *windows) {
    const uint item = get_global_id(0);
    if (item >= items) return;
    const uint column = item % columns, end = first_end + item / columns;
    const uint first = end + 1 - min(size, end + 1), last = min(end, rows - 1);

    Total total;
    clear(&total);
    const bool from_block_start = first % block_rows == 0;
    if (!from_block_start) add_total(&total, suffixes + first * columns + column);
    if (from_block_start || first / block_rows != last / block_rows)
        add_total(&total, prefixes + last * columns + column);
    windows[item] = total;
}
