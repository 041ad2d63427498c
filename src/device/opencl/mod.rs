//! Safe handles on one device: programs, buffers, queues and events.
//!
//! Transfers block, so the driver never holds host memory past a borrow. Launches do not: to
//! overlap the two, launch on one queue and transfer on another.

mod programs;
mod staging;

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytemuck::Pod;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::memory::{Buffer as ClBuffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::CL_BLOCKING;

use super::fault::Quirk;
use super::health::Health;
use super::{DeviceFault, DeviceResult, Info, Kind};
use crate::control::{Control, for_each_record, lock, message};
pub(crate) use programs::Program;
use programs::Programs;
use staging::{SLOT_BYTES, Staging};

type Shared<T> = Arc<Mutex<T>>;
type StagingInContext = (Arc<Handle<Context>>, Shared<Option<Staging>>);

/// An OpenCL object that is leaked once its device is lost, as `opencl3` panics if a release fails.
struct Handle<T> {
    object: Option<T>,
    health: Arc<Health>,
}

impl<T> Handle<T> {
    fn new(object: T, health: &Arc<Health>) -> Self {
        Self { object: Some(object), health: health.clone() }
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.object.as_ref().expect("only `drop` takes the object")
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        if self.health.is_lost() {
            std::mem::forget(self.object.take());
        }
        // A device that only seemed short of memory may be lost too.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(self.object.take())));
    }
}

pub(crate) struct Device {
    pub(crate) info: Info,
    /// Whether the device has passed its self-test.
    pub(super) is_trusted: AtomicBool,
    programs: Programs,
    /// Pinned memory, allocated at the first large transfer.
    staging: Shared<Option<Staging>>,
    context: Arc<Handle<Context>>,
}

impl Device {
    pub(super) fn open(info: Info) -> DeviceResult<Self> {
        let health = Arc::new(Health::of(&info));
        let handle =
            info.handle.ok_or_else(|| DeviceFault::Failed(message!("it has no handle")))?;
        let context = health.call("open", || Context::from_device(&handle))?;
        Ok(Self {
            info,
            is_trusted: AtomicBool::new(false),
            programs: Programs::default(),
            staging: Shared::default(),
            context: Arc::new(Handle::new(context, &health)),
        })
    }

    fn health(&self) -> &Arc<Health> {
        &self.context.health
    }

    /// Whether to build programs while others run. The simulator crashes on that.
    pub(crate) fn builds_ahead(&self) -> bool {
        self.info.kind == super::Kind::Gpu && !self.health().is_simulator()
    }

    /// A queue whose commands run in order. It counts its uploads as work of `control`.
    pub(crate) fn queue(&self, control: &Control) -> DeviceResult<Queue> {
        // The simulator's check for uninitialised values crashes on a thread with no context.
        if self.health().is_simulator() {
            std::mem::forget(self.info.handle.as_ref().map(Context::from_device));
        }
        let queue = self.health().call("open", || {
            let device = self.context.default_device();
            // SAFETY: the device is the context's own.
            unsafe { CommandQueue::create(&self.context, device, CL_QUEUE_PROFILING_ENABLE) }
        })?;
        // Only GPUs gain from pinned memory, but tests must cover it on any device.
        let pays = self.info.kind == Kind::Gpu || cfg!(test);
        let staging = pays.then(|| (self.context.clone(), self.staging.clone()));
        Ok(Queue {
            handle: Handle::new(queue, self.health()),
            control: control.clone(),
            staging,
            device: self.info.handle.expect("it was opened"),
            largest_group: self.info.group_limit.clone(),
            is_pocl: self.info.kind == Kind::Cpu
                && self.info.platform == "Portable Computing Language",
        })
    }

    /// Room for `len` values, which may be 0. Drivers may find out only at first use that there is none.
    pub(crate) fn buffer<T: Pod>(&self, len: usize) -> DeviceResult<DeviceBuffer<T>> {
        let memory = self.health().call("allocate", || {
            // SAFETY: no host pointer is passed, and no flag asks for one.
            unsafe { ClBuffer::create(&self.context, CL_MEM_READ_WRITE, len.max(1), null_mut()) }
        })?;
        Ok(DeviceBuffer(Handle::new(memory, self.health())))
    }
}

/// A kernel for one thread only, since its arguments are mutable state.
pub(crate) struct Kernel(Handle<opencl3::kernel::Kernel>);

pub(crate) struct DeviceBuffer<T>(Handle<ClBuffer<T>>);

/// A buffer or a number that a kernel takes.
pub(crate) trait KernelArg {
    fn bind(&self, kernel: &Kernel, index: u32) -> opencl3::Result<()>;
}

impl<T> KernelArg for DeviceBuffer<T> {
    fn bind(&self, kernel: &Kernel, index: u32) -> opencl3::Result<()> {
        // SAFETY: the handle is live, and the driver retains it for as long as a launch needs it.
        unsafe { kernel.0.set_arg(index, &self.0.get()) }
    }
}

macro_rules! number_arguments {
    ($($number:ty),*) => {$(
        impl KernelArg for $number {
            fn bind(&self, kernel: &Kernel, index: u32) -> opencl3::Result<()> {
                // SAFETY: the driver copies the number, and checks its size against the parameter.
                unsafe { kernel.0.set_arg(index, self) }
            }
        }
    )*};
}
number_arguments!(u32, i32, u64, i64, f32, f64);

pub(crate) struct Queue {
    handle: Handle<CommandQueue>,
    control: Control,
    device: opencl3::device::Device,
    largest_group: Arc<AtomicUsize>,
    is_pocl: bool,
    staging: Option<StagingInContext>,
}

impl Queue {
    /// Copies `values` to the start of the buffer, and waits.
    pub(crate) fn write<T: Pod + Send + Sync>(
        &self,
        buffer: &mut DeviceBuffer<T>,
        values: &[T],
    ) -> DeviceResult<()> {
        self.write_parts(buffer, &[values])
    }

    /// As [`Self::write`], for several slices end to end.
    pub(crate) fn write_parts<T: Pod + Send + Sync>(
        &self,
        buffer: &mut DeviceBuffer<T>,
        parts: &[&[T]],
    ) -> DeviceResult<()> {
        // The simulator forgets the rest of a buffer when a part is written.
        if parts.len() > 1 && self.handle.health.is_simulator() {
            return self.write(buffer, &parts.concat());
        }
        let memory = buffer.0.object.as_mut().expect("only `drop` takes it");
        let mut offset = 0;
        for values in parts.iter().filter(|values| !values.is_empty()) {
            self.handle.health.call("write", || {
                match self.stage(size_of_val(*values)).as_deref_mut() {
                    Some(Some(staging)) => staging.write(&self.handle, memory, offset, values),
                    // SAFETY: a blocking write is done with the slice on return; the driver checks
                    // the range.
                    // The wait is needed: the call may return before other queues can see the data.
                    _ => unsafe {
                        self.handle.enqueue_write_buffer(memory, CL_BLOCKING, offset, values, &[])
                    }?
                    .wait(),
                }
            })?;
            offset += size_of_val(*values);
        }
        self.control.work().uploaded_bytes += offset as u64;
        Ok(())
    }

    /// The pinned memory, unless it is in use, or too slow for a transfer of this size.
    fn stage(&self, bytes: usize) -> Option<MutexGuard<'_, Option<Staging>>> {
        let (context, staging) = self.staging.as_ref().filter(|_| bytes >= Staging::LEAST_BYTES)?;
        let mut staging = staging.try_lock().ok()?;
        if staging.is_none() && bytes >= Staging::FIRST_BYTES {
            *staging = Staging::new(context, &self.handle).ok();
        }
        Some(staging)
    }

    /// Sets the first `len` elements to zero, and waits.
    pub(crate) fn clear(&self, buffer: &mut DeviceBuffer<u32>, len: usize) -> DeviceResult<()> {
        // The simulator takes filled memory for uninitialised.
        if self.handle.health.is_simulator() {
            return self.write(buffer, &vec![0; len]);
        }
        let Some(memory) = buffer.0.object.as_mut().filter(|_| len > 0) else { return Ok(()) };
        self.handle.health.call("write", || {
            // SAFETY: the driver copies the pattern during the call, and checks the range.
            unsafe {
                self.handle.enqueue_fill_buffer(memory, &[0], 0, len * size_of::<u32>(), &[])
            }?
            .wait()
        })
    }

    /// Starts `groups` work-groups of `group_size` items, and returns at once, except on PoCL.
    pub(crate) fn launch(
        &self,
        kernel: &Kernel,
        arguments: &[&dyn KernelArg],
        groups: usize,
        group_size: usize,
    ) -> DeviceResult<Event> {
        // Registers and local memory may hold a kernel below the device's own limit.
        let most = match self.handle.health.quirk() {
            Some(Quirk::LimitsKernelsTo(items)) => items,
            _ => self
                .handle
                .health
                .call("build", || kernel.0.get_work_group_size(self.device.id()))?,
        };
        if group_size > most {
            self.largest_group.fetch_min(1 << most.max(1).ilog2(), Relaxed);
            return Err(DeviceFault::GroupTooLarge);
        }
        // PoCL aborts in `pocl_release_dlhandle_cache` if one kernel runs on two grids at once. Each
        // launch uses all its cores anyway.
        static POCL_LAUNCH: Mutex<()> = Mutex::new(());
        let turn = self.is_pocl.then(|| lock(&POCL_LAUNCH));
        let event = self.handle.health.call("launch", || {
            for (index, argument) in (0..).zip(arguments) {
                argument.bind(kernel, index)?;
            }
            let queue = &self.handle;
            let kernel = kernel.0.get();
            let items = groups * group_size;
            // SAFETY: the two sizes outlive the call and match its one dimension. Kernels are our
            // own, are given the lengths of their buffers, and are tested for stray accesses.
            let event = unsafe {
                queue.enqueue_nd_range_kernel(kernel, 1, null(), &items, &group_size, &[])
            }?;
            self.handle.flush()?;
            if turn.is_some() {
                // A kernel that fails says so again when its event is waited for.
                let _ = event.wait();
            }
            Ok(event)
        })?;
        Ok(Event(Handle::new(event, &self.handle.health)))
    }
}

impl Drop for Queue {
    /// Some drivers crash if the process ends, or the context goes, under a running kernel.
    fn drop(&mut self) {
        if !self.handle.health.is_lost() {
            let _ = self.handle.finish();
        }
    }
}

pub(crate) struct Event(Handle<opencl3::event::Event>);

impl Event {
    /// Waits for the kernel to end, and gives the time that it ran.
    pub(crate) fn wait(&self) -> DeviceResult<Duration> {
        self.0.health.call("wait", || {
            // The wait says only that the kernel failed; its status says why.
            self.0.wait().map_err(|error| match self.0.command_execution_status() {
                Ok(status) if status.0 < 0 => ClError(status.0),
                _ => error,
            })?;
            let (start, end) = (self.0.profiling_command_start()?, self.0.profiling_command_end()?);
            Ok(Duration::from_nanos(end.saturating_sub(start)))
        })
    }
}

/// The queues and the memory budget of one attempt at a job.
pub(crate) struct Session<'a> {
    pub(crate) device: &'a Device,
    pub(crate) transfer: Queue,
    pub(crate) compute: Queue,
    pub(crate) budget: u64,
}

impl Session<'_> {
    pub(crate) fn control(&self) -> &Control {
        &self.compute.control
    }

    pub(crate) fn upload<T: Pod + Send + Sync>(
        &self,
        values: &[T],
    ) -> DeviceResult<DeviceBuffer<T>> {
        let mut buffer = self.device.buffer(values.len())?;
        self.transfer.write(&mut buffer, values).map(|()| buffer)
    }

    /// The first `len` values of the buffer.
    pub(crate) fn download<T: Pod + Send + Sync>(
        &self,
        buffer: &DeviceBuffer<T>,
        len: usize,
    ) -> DeviceResult<Vec<T>> {
        self.download_part(buffer, 0, len)
    }

    /// Hands each of the buffer's first `count` records of `len` words to `take`, with its number, on any thread.
    /// They come straight from pinned memory, so after a fault some may have been taken.
    pub(crate) fn download_each(
        &self,
        buffer: &DeviceBuffer<u32>,
        [count, len]: [usize; 2],
        take: impl Fn(usize, &[u32]) + Sync,
    ) -> DeviceResult<()> {
        let queue = &self.transfer;
        let (bytes, together) = (4 * count * len, SLOT_BYTES / (4 * len));
        if let Some(Some(staging)) = queue.stage(bytes).filter(|_| together > 0).as_deref_mut() {
            let take = |first: usize, piece: &[u8]| {
                let records = bytemuck::cast_slice(piece).chunks(len);
                (first..).zip(records).for_each(|(number, record)| take(number, record));
            };
            let (sizes, firsts) = ([0, bytes, 4 * together * len], (0..count).step_by(together));
            let read = || staging.read_pieces((&queue.handle, &buffer.0), sizes, firsts, take);
            return queue.handle.health.call("read", read);
        }
        for_each_record(&self.download(buffer, count * len)?, len, take);
        Ok(())
    }

    /// `len` values of the buffer, from the one at `first` on.
    pub(crate) fn download_part<T: Pod + Send + Sync>(
        &self,
        buffer: &DeviceBuffer<T>,
        first: usize,
        len: usize,
    ) -> DeviceResult<Vec<T>> {
        let start = first * size_of::<T>();
        if len == 0 {
            return Ok(Vec::new());
        }
        let queue = &self.transfer;
        queue.handle.health.call("read", || {
            if let Some(Some(staging)) = queue.stage(len * size_of::<T>()).as_deref_mut() {
                return staging.read(&queue.handle, &buffer.0, start, len);
            }
            let mut values = vec![T::zeroed(); len];
            // SAFETY: a blocking read is done with the slice on return, and any bytes are a `Pod`.
            unsafe {
                queue.handle.enqueue_read_buffer(&buffer.0, CL_BLOCKING, start, &mut values, &[])
            }?;
            Ok(values)
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Control, Devices, Engine};

    /// `.ci/run` expects a finding here, which proves that Oclgrind would report a real race.
    #[test]
    #[ignore = "needs Oclgrind"]
    fn a_racy_kernel_runs_on_oclgrind() {
        let control = Control::new();
        let device = Engine::new(Devices::OpenCl).device_states(&control).unwrap().remove(0).device;
        assert_eq!(device.info.name, "Oclgrind Simulator");
        let source = "kernel void racy(global uint *out) {
            local uint tile[2];
            tile[get_local_id(0)] = 1;
            out[get_local_id(0)] = tile[1 - get_local_id(0)];
        }";
        let kernel = device.program(source, "", &control).unwrap().kernel("racy").unwrap();
        let queue = device.queue(&control).unwrap();
        let out = device.buffer::<u32>(2).unwrap();
        queue.launch(&kernel, &[&out], 1, 2).unwrap().wait().unwrap();
    }
}
