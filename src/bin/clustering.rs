// It asks for huge pages and reuses freed memory, and page faults are much of a short run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    clustering::run()
}
