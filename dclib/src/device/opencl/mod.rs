//! OpenCL's devices, queues and memory.
#![allow(unsafe_code)]

mod api;
mod module;

use super::{Api, Info, Memory, Module, Queue, Source, Targets};
use crate::base::{
    address::Address,
    error::{Code, Error, Result},
};
use api::{Cl, NONE, Owned, check, cl, create, query};
use hpvm_format::header::{self, Header};
use module::Built;
use std::{
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

const RELOCATE: &str = include_str!("relocate.cl");
/// Always the same, since some drivers compile a kernel anew for each size of group.
const RELOCATION_GROUP: usize = 64;
/// A program keeps its context alive, and nothing says when the user has done with one.
const KEPT_RELOCATORS: usize = 8;

type ContextAndDevice = (Address, Address);

/// The relocation kernel's program for the contexts and devices that were used last.
static RELOCATORS: Mutex<Vec<(ContextAndDevice, Arc<Built>)>> = Mutex::new(Vec::new());

pub struct CommandQueue {
    cl: &'static Cl,
    queue: Owned,
    context: Address,
    device: Address,
    /// If it is the loader's own.
    own_context: Option<Owned>,
}

/// For `clGetPlatformIDs` and `clGetDeviceIDs`, which fail where there are none.
fn ids(get: impl Fn(u32, *mut Address, *mut u32) -> i32) -> Vec<Address> {
    let mut count = 0;
    get(0, NONE.pointer(), &mut count);
    let mut all = vec![NONE; count as usize];
    if count > 0 && get(count, all.as_mut_ptr(), NONE.pointer()) == 0 { all } else { Vec::new() }
}

pub fn devices() -> Result<Vec<Info>> {
    let (cl, mut all) = (cl()?, Vec::new());
    // SAFETY: `ids` passes room for as many as it says.
    for platform in ids(|room, to, count| unsafe { (cl.clGetPlatformIDs)(room, to, count) }) {
        // SAFETY: as above, and the platform is live.
        let get = |room, to, count| unsafe {
            (cl.clGetDeviceIDs)(platform, api::DEVICE_TYPE_ALL, room, to, count)
        };
        for device in ids(get) {
            let kind: u64 = query!(number, cl.clGetDeviceInfo, device, api::DEVICE_TYPE)?;
            let extensions = query!(text, cl.clGetDeviceInfo, device, api::DEVICE_EXTENSIONS);
            let languages = query!(text, cl.clGetDeviceInfo, device, api::DEVICE_IL_VERSION);
            all.push(Info {
                name: query!(text, cl.clGetDeviceInfo, device, api::DEVICE_NAME),
                platform: query!(text, cl.clGetPlatformInfo, platform, api::PLATFORM_NAME),
                targets: Targets::OpenCl {
                    spirv: languages.contains("SPIR-V") && cl.clCreateProgramWithIL.is_some(),
                    spir: extensions.split(' ').any(|name| name == "cl_khr_spir"),
                },
                memory: query!(number, cl.clGetDeviceInfo, device, api::DEVICE_GLOBAL_MEM_SIZE)?,
                is_gpu: kind & api::DEVICE_TYPE_GPU != 0,
                id: device.0,
            });
        }
    }
    if all.is_empty() {
        return Err(Error::new(
            Code::NoDevice,
            format!("OpenCL has no driver with a device; {}", api::INSTALL),
        ));
    }
    Ok(all)
}

impl CommandQueue {
    pub(super) fn open(device: Address) -> Result<Self> {
        let cl = cl()?;
        // SAFETY: the device is one that the driver has listed.
        let context = create("make a context", |status| unsafe {
            (cl.clCreateContext)(NONE, 1, &device, NONE, NONE, status)
        })?;
        let own_context = Some(Owned(context, cl.clReleaseContext));
        // SAFETY: the context has that device.
        let queue = create("make a queue", |status| unsafe {
            (cl.clCreateCommandQueue)(context, device, 0, status)
        })?;
        Self { cl, queue: Owned(queue, cl.clReleaseCommandQueue), context, device, own_context }
            .checked()
    }

    /// # Safety
    /// `queue` is null or a live `cl_command_queue`.
    pub unsafe fn of_user(queue: Address) -> Result<Self> {
        if queue.is_null() {
            return Err(Error::new(
                Code::InvalidArgument,
                "the queue is null; pass a cl_command_queue",
            ));
        }
        let cl = cl()?;
        // SAFETY: the caller's promise.
        check(unsafe { (cl.clRetainCommandQueue)(queue) }, "use the queue")?;
        let queue = Owned(queue, cl.clReleaseCommandQueue);
        let context =
            Address(query!(number, cl.clGetCommandQueueInfo, queue.0, api::QUEUE_CONTEXT)?);
        let device = Address(query!(number, cl.clGetCommandQueueInfo, queue.0, api::QUEUE_DEVICE)?);
        Self { cl, queue, context, device, own_context: None }.checked()
    }

    fn checked(self) -> Result<Self> {
        let (bits, is_little): (u32, u32) =
            (self.about(api::DEVICE_ADDRESS_BITS)?, self.about(api::DEVICE_ENDIAN_LITTLE)?);
        if bits == 64 && is_little != 0 {
            return Ok(self);
        }
        let order = if is_little == 0 { "big" } else { "little" };
        Err(Error::new(
            Code::Incompatible,
            format!(
                "the device is {bits}-bit and {order}-endian, and a snapshot is 64-bit and little-endian; use another device"
            ),
        ))
    }

    fn about<T: bytemuck::Pod>(&self, what: u32) -> Result<T> {
        query!(number, self.cl.clGetDeviceInfo, self.device, what)
    }

    fn check_alignment(&self, align: usize) -> Result {
        let given = self.about::<u32>(api::DEVICE_MEM_BASE_ADDR_ALIGN)? as usize / 8;
        if align > given {
            let message = format!(
                "the snapshot needs an alignment of {align}, and this device's buffers have {given}; lower its types' alignas"
            );
            return Err(Error::new(Code::Misaligned, message));
        }
        Ok(())
    }

    /// Orders what follows after all that came before, also in an out-of-order queue.
    fn barrier(&self) -> Result {
        // SAFETY: the queue is live.
        check(
            unsafe { (self.cl.clEnqueueBarrierWithWaitList)(self.queue.0, 0, NONE, NONE) },
            "enqueue a barrier",
        )
    }

    fn relocator(&self) -> Result<Arc<Built>> {
        let key = (self.context, self.device);
        let mut kept = RELOCATORS.lock().unwrap_or_else(PoisonError::into_inner);
        let built =
            match kept.iter().position(|(other, _)| *other == key) {
                Some(index) => kept.remove(index).1,
                None => {
                    let (source, mut log) = (module::header() + RELOCATE, String::new());
                    let built = Built::from_source(self, source.as_bytes(), b"", &mut log);
                    Arc::new(built.map_err(|error| {
                        error.about(format_args!("the relocation kernel: {log}"))
                    })?)
                }
            };
        kept.insert(0, (key, built.clone()));
        kept.truncate(KEPT_RELOCATORS);
        Ok(built)
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        if self.own_context.is_some() {
            // SAFETY: the queue is live. Some drivers crash if the process ends with work in one.
            unsafe { (self.cl.clFinish)(self.queue.0) };
            let mut kept = RELOCATORS.lock().unwrap_or_else(PoisonError::into_inner);
            kept.retain(|((context, _), _)| *context != self.context);
        }
    }
}

impl Queue for CommandQueue {
    fn api(&self) -> Api {
        Api::OpenCl
    }

    fn context(&self) -> Address {
        self.context
    }

    fn allocate(&self, size: usize, align: usize) -> Result<Memory> {
        let limit: u64 = self.about(api::DEVICE_MAX_MEM_ALLOC_SIZE)?;
        if size as u64 > limit {
            let message = format!(
                "it has {size} bytes, and a buffer on this device can have {limit}; split it"
            );
            return Err(Error::new(Code::TooLarge, message));
        }
        self.check_alignment(align)?;
        // SAFETY: the context is live.
        let handle = create("allocate a buffer", |status| unsafe {
            (self.cl.clCreateBuffer)(self.context, api::MEM_READ_WRITE, size, NONE, status)
        })?;
        Ok(Memory { handle, allocation: handle })
    }

    fn part(&self, whole: Memory, bytes: Range<usize>, align: usize) -> Result<Memory> {
        self.check_alignment(align)?;
        let region = [bytes.start, bytes.len()];
        // SAFETY: the buffer is live, and the region is a `cl_buffer_region`.
        let handle = create("make a sub-buffer", |status| unsafe {
            (self.cl.clCreateSubBuffer)(
                whole.handle,
                api::MEM_READ_WRITE,
                api::BUFFER_CREATE_TYPE_REGION,
                &region,
                status,
            )
        })?;
        Ok(Memory { handle, allocation: handle })
    }

    fn finish(&self) -> Result {
        // SAFETY: the queue is live.
        check(unsafe { (self.cl.clFinish)(self.queue.0) }, "wait for the queue")
    }

    fn free(&self, memory: Memory) {
        drop(Owned(memory.allocation, self.cl.clReleaseMemObject));
    }

    fn write(&self, to: Memory, at: usize, bytes: &[u8]) -> Result {
        // SAFETY: the call blocks, so the bytes outlast it.
        let status = unsafe {
            (self.cl.clEnqueueWriteBuffer)(
                self.queue.0,
                to.handle,
                api::BLOCKING,
                at,
                bytes.len(),
                bytes.as_ptr(),
                0,
                NONE,
                NONE,
            )
        };
        check(status, "write to the device")?;
        self.barrier()
    }

    fn read(&self, from: Memory, bytes: &mut [u8]) -> Result {
        self.barrier()?;
        // SAFETY: the call blocks, so the bytes outlast it.
        let status = unsafe {
            (self.cl.clEnqueueReadBuffer)(
                self.queue.0,
                from.handle,
                api::BLOCKING,
                0,
                bytes.len(),
                bytes.as_mut_ptr(),
                0,
                NONE,
                NONE,
            )
        };
        check(status, "read from the device")
    }

    fn relocate(&self, memory: Memory, header: &Header) -> Result {
        let steps = header::bitmap_words(header.bitmap as usize) + header.unaligned_slots as usize;
        let kernel = self.relocator()?.kernel("hpvm_dc_relocate")?;
        let most: usize = query!(
            number,
            self.cl.clGetKernelWorkGroupInfo,
            kernel.0,
            self.device,
            api::KERNEL_WORK_GROUP_SIZE
        )?;
        let group = RELOCATION_GROUP.min(most).max(1);
        let arguments = [&memory.handle.0.to_ne_bytes()[..], &header.base.to_ne_bytes()];
        module::enqueue(
            self.cl,
            self.queue.0,
            &kernel,
            &[steps.next_multiple_of(group)],
            Some(&[group]),
            &arguments,
        )?;
        self.barrier()
    }

    fn load(&self, source: Source, log: &mut String) -> Result<Box<dyn Module>> {
        Ok(Box::new(module::Loaded::new(self, source, log)?))
    }
}
