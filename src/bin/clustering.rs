// It asks for huge pages and reuses freed memory, and page faults are much of a short run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    clustering::restart_if_addresses_are_few();
    // In milliseconds. With its usual second, one step's freed memory adds to the next step's peak.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 100);
    clustering::run()
}
