//! Builds a device's programs, each once and on a thread of its own, so that no wait for one outlasts a cancellation.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use log::{debug, trace};
use opencl3::context::Context;
use opencl3::program::Program as ClProgram;

use super::{Device, Handle, Kernel};
use crate::control::{Control, Message, lock, message};
use crate::device::fault::Quirk;
use crate::device::threads::Threads;
use crate::device::{DeviceFault, DeviceResult, Info, Kind, cache};

/// Every source starts with this. A fused multiply-add would move rows across a radius.
const PREAMBLE: &str =
    "#pragma OPENCL FP_CONTRACT OFF\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#line 1\n";
/// A compiler recurses on its caller's stack, and Intel's overflows a stack of the default size.
const STACK_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub(crate) struct Program(Arc<Handle<ClProgram>>);

impl Program {
    pub(crate) fn kernel(&self, name: &str) -> DeviceResult<Kernel> {
        let kernel =
            self.0.health.call("build", || opencl3::kernel::Kernel::create(&self.0, name))?;
        Ok(Kernel(Handle::new(kernel, &self.0.health)))
    }
}

/// The outcome of a build, once there is one. A failure is kept too, or each query would compile
/// again what the driver refuses.
#[derive(Default)]
struct Slot {
    outcome: Mutex<Option<Result<Program, Message>>>,
    filled: Condvar,
}

#[derive(Default)]
pub(super) struct Programs {
    builders: Threads,
    slots: Mutex<HashMap<cache::Key, Arc<Slot>>>,
    /// Some compilers for CPUs take one program at a time.
    turn: Arc<Mutex<()>>,
}

impl Device {
    /// Builds `source` as OpenCL C 1.2 with unfused doubles, or finds it in memory or on disk. If
    /// the wait is cancelled, the build goes on for later calls.
    pub(crate) fn program(
        &self,
        source: &str,
        options: &str,
        control: &Control,
    ) -> DeviceResult<Program> {
        // The simulator cannot run all that its optimiser emits.
        let plainly = if self.health().is_simulator() { "-cl-opt-disable " } else { "" };
        let preamble = match self.health().quirk() {
            Some(Quirk::Fuses) => &PREAMBLE.replace("OFF", "ON"),
            Some(Quirk::Refuses(word)) if source.contains(&word) => "#error\n",
            _ => PREAMBLE,
        };
        let kind = if self.info.kind == Kind::Cpu { "-DON_CPU " } else { "" };
        // Some compilers print their count of warnings on our stderr.
        let source = format!("{preamble}{source}");
        let options = format!("-cl-std=CL1.2 -w {plainly}{kind}{options}");
        let key = cache::key(&self.info, &source, &options);
        let proceed = || control.check().map_err(|_| DeviceFault::Cancelled);
        proceed()?;
        let start = || self.start_build(key, source, options);
        let slot = lock(&self.programs.slots).entry(key).or_insert_with(start).clone();
        let mut outcome = lock(&slot.outcome);
        loop {
            if let Some(outcome) = &*outcome {
                return outcome.clone().map_err(DeviceFault::Failed);
            }
            proceed()?;
            let woken = slot.filled.wait_timeout(outcome, Duration::from_millis(10));
            outcome = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn start_build(&self, key: cache::Key, source: String, options: String) -> Arc<Slot> {
        let slot = Arc::new(Slot::default());
        let (own, info, context) = (slot.clone(), self.info.clone(), self.context.clone());
        let turn = self.programs.turn.clone();
        let work = move || {
            let _turn = (info.kind != Kind::Gpu).then(|| lock(&turn));
            let build = AssertUnwindSafe(|| build((&info, &context), &key, &source, &options));
            let outcome = catch_unwind(build).unwrap_or(Err(message!("a kernel's build panicked")));
            *lock(&own.outcome) = Some(outcome);
            own.filled.notify_all();
        };
        match thread::Builder::new().stack_size(STACK_BYTES).spawn(work) {
            Ok(builder) => self.programs.builders.add(builder),
            Err(error) => {
                *lock(&slot.outcome) =
                    Some(Err(message!("no thread could build a kernel: {error}")))
            }
        }
        slot
    }
}

fn build(
    (info, context): (&Info, &Handle<Context>),
    key: &cache::Key,
    source: &str,
    options: &str,
) -> Result<Program, Message> {
    trace!("{info}: program with {options}\n{source}");
    let start = Instant::now();
    let load = |binary: Vec<u8>| {
        ClProgram::create_and_build_from_binary(context, &[&binary], options).ok()
    };
    let (program, origin) = match cache::load(key).and_then(load) {
        Some(program) => (program, "loaded from the cache"),
        None => {
            let program = ClProgram::create_and_build_from_source(context, source, options)
                .map_err(|log| message!("a kernel did not build: {log}"))?;
            if let Ok([binary]) = program.get_binaries().as_deref()
                && !binary.is_empty()
            {
                cache::store(key, binary);
            }
            (program, "built")
        }
    };
    debug!("{info}: program {origin} in {:.3} s", start.elapsed().as_secs_f64());
    Ok(Program(Arc::new(Handle::new(program, &context.health))))
}

#[cfg(test)]
#[test]
fn a_wait_for_a_build_ends_when_it_is_cancelled_and_the_build_serves_the_next_call() {
    let states = crate::Engine::new(crate::Devices::OpenCl).device_states(&Control::new());
    let is_cpu = |state: &crate::device::DeviceState| state.device.info.kind == Kind::Cpu;
    for state in states.into_iter().flatten().filter(is_cpu).take(1) {
        let program =
            |control: &Control| state.device.program("kernel void idle() {}", "", control);
        let control = Control::new();
        // While this holds the turn, the build cannot end.
        let turn = lock(&state.device.programs.turn);
        let before = lock(&state.device.programs.slots).len();
        thread::scope(|scope| {
            let waiting = scope.spawn(|| program(&control));
            while lock(&state.device.programs.slots).len() == before {
                thread::yield_now();
            }
            control.cancel();
            assert!(matches!(waiting.join().unwrap(), Err(DeviceFault::Cancelled)));
        });
        drop(turn);
        assert!(program(&Control::new()).unwrap().kernel("idle").is_ok());
    }
}
