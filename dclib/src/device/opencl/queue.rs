//! OpenCL's devices, queues and memory.
#![allow(unsafe_code)]

use super::{
    api::{self, Cl, DeviceInContext, NONE, Owned, check, cl, create, query},
    module::{self, Built, Loaded},
    opencl_c,
};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::{
        info::{Info, Listed, Targets},
        module::{Module, ProgramCode},
        queue::{Api, Memory, Queue},
    },
};
use hpvm_format::{
    header::{self, Header},
    image::Image,
};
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

/// The driver checks the bounds of its transfers, and keeps the whole of a part alive.
struct DeviceBuffer {
    /// First, so that it is released before its queue.
    buffer: Owned,
    on: Arc<CommandQueue>,
}

/// For `clGetPlatformIDs` and `clGetDeviceIDs`, which fail where there are none.
fn ids(get: impl Fn(u32, *mut Address, *mut u32) -> i32) -> Vec<Address> {
    let mut count = 0;
    get(0, NONE.pointer(), &mut count);
    let mut all = vec![NONE; count as usize];
    if count > 0 && get(count, all.as_mut_ptr(), NONE.pointer()) == 0 { all } else { Vec::new() }
}

pub fn devices() -> Result<Vec<Listed>> {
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
            let info = Info {
                name: query!(text, cl.clGetDeviceInfo, device, api::DEVICE_NAME),
                platform: query!(text, cl.clGetPlatformInfo, platform, api::PLATFORM_NAME),
                targets: Targets::OpenCl {
                    spirv: languages.contains("SPIR-V") && cl.clCreateProgramWithIL.is_some(),
                    spir: extensions.split(' ').any(|name| name == "cl_khr_spir"),
                    extensions: extensions.split(' ').map(Into::into).collect(),
                },
                memory: query!(number, cl.clGetDeviceInfo, device, api::DEVICE_GLOBAL_MEM_SIZE)?,
                is_gpu: kind & api::DEVICE_TYPE_GPU != 0,
            };
            all.push(Listed {
                info,
                open: Box::new(move || Ok(Arc::new(CommandQueue::open(device)?))),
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
    fn open(device: Address) -> Result<Self> {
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
        match unsafe { (cl.clRetainCommandQueue)(queue) } {
            api::INVALID_COMMAND_QUEUE => {
                return Err(Error::new(
                    Code::InvalidArgument,
                    "the queue is not valid; pass a live cl_command_queue",
                ));
            }
            status => check(status, "use the queue")?,
        }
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

    fn device_in_context(&self) -> DeviceInContext {
        DeviceInContext { cl: self.cl, context: self.context, device: self.device }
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
        let built = match kept.iter().position(|(other, _)| *other == key) {
            Some(index) => kept.remove(index).1,
            None => {
                let (source, mut log) = (opencl_c::header() + RELOCATE, String::new());
                let built =
                    Built::from_source(self.device_in_context(), source.as_bytes(), b"", &mut log);
                Arc::new(
                    built.map_err(|error| {
                        error.about(format_args!("the relocation kernel: {log}"))
                    })?,
                )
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

    fn allocate(self: Arc<Self>, size: usize, align: usize) -> Result<Arc<dyn Memory>> {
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
        Ok(Arc::new(DeviceBuffer { buffer: Owned(handle, self.cl.clReleaseMemObject), on: self }))
    }

    fn finish(&self) -> Result {
        // SAFETY: the queue is live.
        check(unsafe { (self.cl.clFinish)(self.queue.0) }, "wait for the queue")
    }

    fn load(self: Arc<Self>, code: ProgramCode, log: &mut String) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(Loaded::new(self.device_in_context(), &self.queue, code, log)?))
    }
}

impl DeviceBuffer {
    /// `header` is that of the snapshot that it holds.
    fn relocate_from(&self, header: &Header) -> Result {
        let CommandQueue { cl, queue, device, .. } = &*self.on;
        let steps = header::bitmap_words(header.bitmap as usize) + header.unaligned_slots as usize;
        let kernel = self.on.relocator()?.kernel("hpvm_dc_relocate")?;
        let most: usize = query!(
            number,
            cl.clGetKernelWorkGroupInfo,
            kernel.0,
            *device,
            api::KERNEL_WORK_GROUP_SIZE
        )?;
        let group = RELOCATION_GROUP.min(most).max(1);
        let threads = steps.next_multiple_of(group);
        let arguments = [&self.buffer.0.0.to_ne_bytes()[..], &header.base.to_ne_bytes()];
        // SAFETY: the kernel takes a snapshot and its base, and the buffer now holds that snapshot.
        unsafe { module::enqueue(cl, queue.0, &kernel, &[threads], Some(&[group]), &arguments) }?;
        self.on.barrier()
    }
}

impl Memory for DeviceBuffer {
    fn queue(&self) -> &dyn Queue {
        &*self.on
    }

    fn handle(&self) -> Address {
        self.buffer.0
    }

    fn part(self: Arc<Self>, bytes: Range<usize>, align: usize) -> Result<Arc<dyn Memory>> {
        self.on.check_alignment(align)?;
        let (cl, region) = (self.on.cl, [bytes.start, bytes.len()]);
        let (access, kind) = (api::MEM_READ_WRITE, api::BUFFER_CREATE_TYPE_REGION);
        // SAFETY: the buffer is live, and the region is a `cl_buffer_region`.
        let handle = create("make a sub-buffer", |status| unsafe {
            (cl.clCreateSubBuffer)(self.buffer.0, access, kind, &region, status)
        })?;
        Ok(Arc::new(Self { buffer: Owned(handle, cl.clReleaseMemObject), on: self.on.clone() }))
    }

    fn write(&self, at: usize, bytes: &[u8]) -> Result {
        let (write, queue, to) = (self.on.cl.clEnqueueWriteBuffer, self.on.queue.0, self.buffer.0);
        // SAFETY: the call blocks, so the bytes outlast it.
        let status = unsafe {
            write(queue, to, api::BLOCKING, at, bytes.len(), bytes.as_ptr(), 0, NONE, NONE)
        };
        check(status, "write to the device")?;
        self.on.barrier()
    }

    fn write_snapshot(&self, image: &Image) -> Result {
        self.write(0, image.bytes)?;
        self.relocate_from(&image.header)
    }

    fn relocate(&self) -> Result {
        let mut header = Header::default();
        self.read(0, bytemuck::bytes_of_mut(&mut header))?;
        self.relocate_from(&header)
    }

    fn read(&self, at: usize, bytes: &mut [u8]) -> Result {
        self.on.barrier()?;
        let (read, queue, from) = (self.on.cl.clEnqueueReadBuffer, self.on.queue.0, self.buffer.0);
        // SAFETY: the call blocks, so the bytes outlast it.
        let status = unsafe {
            read(queue, from, api::BLOCKING, at, bytes.len(), bytes.as_mut_ptr(), 0, NONE, NONE)
        };
        check(status, "read from the device")
    }
}
