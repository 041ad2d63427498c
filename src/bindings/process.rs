//! What all calls share: the threads and the devices. A forked child has neither, only their remains.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use super::Arguments;
use crate::control::{Result, Setting, lock, memory, refuse, require};
use crate::device::{Devices, Engine, Info, Selection, discover, start_threads, thread_count};
use crate::neighbors::Index;

/// Work that the CPU finishes in this time is not worth the launches, even on a device that is ready.
const SHORT_SECONDS: f64 = 0.02;

static ENGINES: Mutex<Vec<(Selection, Engine)>> = Mutex::new(Vec::new());

/// Whether the first call was made by an ancestor of this process.
fn is_forked() -> bool {
    static FIRST: AtomicU32 = AtomicU32::new(0);
    let own = std::process::id();
    FIRST.compare_exchange(0, own, Relaxed, Relaxed).is_err_and(|first| first != own)
}

/// Runs `work` with the thread pool started. `rows_bytes` is the size of the caller's arrays.
pub fn on_threads<T: Send>(
    rows_bytes: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    static POOL: LazyLock<Result<()>> = LazyLock::new(|| {
        start_threads(None)?;
        // The C library maps a thread's heap when it is first used, which must come before memory is measured.
        rayon::broadcast(|_| drop(std::hint::black_box(Box::new(0))));
        Ok(())
    });
    let measured = || {
        memory::allow_for_embedder(rows_bytes);
        work()
    };
    if !is_forked() {
        POOL.clone()?;
        return measured();
    }
    match rayon::ThreadPoolBuilder::new().num_threads(thread_count(None)?).build() {
        Ok(pool) => pool.install(measured),
        Err(why) => refuse!(Device: "cannot start threads: {why}"),
    }
}

fn ensure_drivers_work() -> Result<()> {
    require!(
        Device: !is_forked(),
        "a forked process cannot use a device once its parent has made a call",
        "\n  Start it with the method \"spawn\" or \"forkserver\", or pass ",
        Setting::Device.to("cpu")
    );
    Ok(())
}

/// The OpenCL devices, as JSON.
pub fn devices() -> Result<String> {
    ensure_drivers_work()?;
    Ok(serde_json::Value::from_iter(discover().iter().map(Info::as_json)).to_string())
}

/// Fails unless an answer of this many bytes for each query row fits in memory.
pub fn reserve(index: &Index, row_bytes: usize) -> Result<()> {
    index.reserve(row_bytes, "the answer for")
}

/// The engine for work that would take one thread this long.
pub fn engine(given: &Arguments, thread_seconds: f64) -> Result<Engine> {
    let selection = given.get("device", str::parse)?.unwrap_or(Selection::Kind(Devices::Auto));
    let is_short = thread_seconds < SHORT_SECONDS * rayon::current_num_threads() as f64;
    match selection {
        Selection::Kind(Devices::Auto) if !is_short && !is_forked() => {}
        Selection::Kind(Devices::Auto | Devices::Cpu) => return Ok(Engine::new(Devices::Cpu)),
        _ => ensure_drivers_work()?,
    }
    let mut engines = lock(&ENGINES);
    let place = engines.iter().position(|(own, _)| *own == selection).unwrap_or_else(|| {
        let mut engine = Engine::start(selection.clone(), None);
        engine.is_lasting = true;
        engines.push((selection, engine));
        engines.len() - 1
    });
    engines[place].1.expect(|| thread_seconds);
    Ok(engines[place].1.clone())
}

/// Call this before the process ends: under a driver that is still starting, it may crash.
pub fn release_devices() {
    if !is_forked() {
        lock(&ENGINES).clear();
    }
}
