//! OpenCL's programs and kernels.
#![allow(unsafe_code)]

use super::{
    api::{self, Cl, DeviceInContext, NONE, Owned, check, create, query},
    exactness,
    opencl_c::{header, shape_of, with_quoted_header},
    pocl,
};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::{
        driver::terminated,
        grid::{Limits, Size},
        module::{Fit, Module, ParameterShape, ProgramCode, no_kernel},
    },
};
use std::ffi::CStr;

const BITCODE_MAGIC: &[u8] = b"BC\xC0\xDE";
const SPIRV_MAGIC: &[u8] = &0x0723_0203_u32.to_le_bytes();
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct Built {
    cl: &'static Cl,
    program: Owned,
}

/// A program, and the queue that its kernels run on.
pub struct Loaded {
    built: Built,
    queue: Owned,
    device: Address,
}

impl Built {
    fn new(on: DeviceInContext, call: impl FnOnce(*mut i32) -> Address) -> Result<Self> {
        let program = create("read the program", call)
            .map_err(|error| Error::new(Code::BuildFailed, error.message().to_owned()))?;
        Ok(Self { cl: on.cl, program: Owned(program, on.cl.clReleaseProgram) })
    }

    fn unbuilt(on: DeviceInContext, text: &[u8]) -> Result<Self> {
        // SAFETY: there is one text, of this length.
        Self::new(on, |status| unsafe {
            (on.cl.clCreateProgramWithSource)(on.context, 1, &text.as_ptr(), &text.len(), status)
        })
    }

    fn add_log(&self, on: DeviceInContext, log: &mut String) {
        *log += &query!(
            text,
            self.cl.clGetProgramBuildInfo,
            self.program.0,
            on.device,
            api::PROGRAM_BUILD_LOG
        );
    }

    fn build(self, on: DeviceInContext, options: &[u8], log: &mut String) -> Result<Self> {
        let options = terminated(options);
        // SAFETY: the program is for this device, and the options are a string.
        let status = unsafe {
            (on.cl.clBuildProgram)(self.program.0, 1, &on.device, options.as_ptr(), NONE, NONE)
        };
        self.add_log(on, log);
        check(status, "build it").map(|()| self)
    }

    pub fn from_source(
        on: DeviceInContext,
        text: &[u8],
        options: &[u8],
        log: &mut String,
    ) -> Result<Self> {
        Self::unbuilt(on, text)?.build(on, options, log)
    }

    /// Only a separate compile step can be given a header that is no file.
    fn from_source_with_header(
        on: DeviceInContext,
        text: &[u8],
        options: &[u8],
        log: &mut String,
    ) -> Result<Self> {
        let (cl, header) = (on.cl, Self::unbuilt(on, header().as_bytes())?);
        // Some drivers offer such a header only to an include in quotes.
        let (object, options) =
            (Self::unbuilt(on, &with_quoted_header(text))?, terminated(options));
        let name = c"hpvm_dclib.h".as_ptr().cast();
        // SAFETY: both programs are live, and the options and the header's name are strings.
        let status = unsafe {
            (cl.clCompileProgram)(
                object.program.0,
                1,
                &on.device,
                options.as_ptr(),
                1,
                &header.program.0,
                &name,
                NONE,
                NONE,
            )
        };
        object.add_log(on, log);
        check(status, "compile it")?;
        // A link that fails may still give a program, for the sake of its log.
        let link = |options: &CStr| {
            let (options, mut status) = (options.as_ptr().cast(), 0);
            // SAFETY: the object is compiled for this device.
            let linked = unsafe {
                (cl.clLinkProgram)(
                    on.context,
                    1,
                    &on.device,
                    options,
                    1,
                    &object.program.0,
                    NONE,
                    NONE,
                    &mut status,
                )
            };
            (
                (!linked.is_null())
                    .then(|| Self { cl, program: Owned(linked, cl.clReleaseProgram) }),
                status,
            )
        };
        // PoCL describes the parameters only if the link has this option too, which others refuse.
        let (linked, status) = Some(link(c"-cl-kernel-arg-info"))
            .filter(|own| own.1 == 0)
            .unwrap_or_else(|| link(c""));
        linked.iter().for_each(|linked| linked.add_log(on, log));
        check(status, "link it")?;
        linked.ok_or_else(|| Error::internal("clLinkProgram gave no program"))
    }

    fn from_binary(
        on: DeviceInContext,
        bytes: &[u8],
        options: &str,
        log: &mut String,
    ) -> Result<Self> {
        let built = match on.cl.clCreateProgramWithIL.filter(|_| bytes.starts_with(SPIRV_MAGIC)) {
            // SAFETY: the bytes have this length.
            Some(create) => Self::new(on, |status| unsafe {
                create(on.context, bytes.as_ptr(), bytes.len(), status)
            }),
            // SAFETY: there is one binary, of this length, for one device.
            None => Self::new(on, |status| unsafe {
                (on.cl.clCreateProgramWithBinary)(
                    on.context,
                    1,
                    &on.device,
                    &bytes.len(),
                    &bytes.as_ptr(),
                    NONE.pointer(),
                    status,
                )
            }),
        };
        // Some drivers' own binaries are bitcode too, so the triple decides.
        let is_spir =
            bytes.starts_with(BITCODE_MAGIC) && bytes.windows(7).any(|text| text == b"spir64-");
        built?.build(
            on,
            [if is_spir { "-x spir -spir-std=1.2 " } else { "" }, options].concat().as_bytes(),
            log,
        )
    }

    /// Each launch makes its own, so that threads share no arguments.
    pub fn kernel(&self, name: &str) -> Result<Owned> {
        let (name, mut status) = (terminated(name.as_bytes()), 0);
        // SAFETY: the program is built, and the name is a string.
        let kernel =
            unsafe { (self.cl.clCreateKernel)(self.program.0, name.as_ptr(), &mut status) };
        if status == api::INVALID_KERNEL_NAME {
            let known =
                query!(text, self.cl.clGetProgramInfo, self.program.0, api::PROGRAM_KERNEL_NAMES);
            return Err(no_kernel(&known.replace(';', ", ")));
        }
        check(status, "make the kernel").map(|()| Owned(kernel, self.cl.clReleaseKernel))
    }
}

/// # Safety
/// The queue is live, the sizes have the same length, and the kernel is safe to run with these arguments.
pub unsafe fn enqueue(
    cl: &Cl,
    queue: Address,
    kernel: &Owned,
    threads: &[usize],
    group: Option<&[usize]>,
    arguments: &[&[u8]],
) -> Result {
    for (index, bytes) in arguments.iter().enumerate() {
        // SAFETY: the bytes have this length.
        let status =
            unsafe { (cl.clSetKernelArg)(kernel.0, index as u32, bytes.len(), bytes.as_ptr()) };
        check(status, &format!("take argument {}", index + 1))?;
    }
    let group = group.map_or(std::ptr::null(), <[usize]>::as_ptr);
    // SAFETY: the caller's promise.
    let status = unsafe {
        (cl.clEnqueueNDRangeKernel)(
            queue,
            kernel.0,
            threads.len() as u32,
            NONE,
            threads.as_ptr(),
            group,
            0,
            NONE,
            NONE,
        )
    };
    check(status, "launch the kernel")
}

impl Loaded {
    pub fn new(
        on: DeviceInContext,
        queue: &Owned,
        code: ProgramCode,
        log: &mut String,
    ) -> Result<Self> {
        pocl::choose_method(on);
        let built = match code {
            ProgramCode::OpenClC { text, options } => {
                let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
                let options = [b"-cl-kernel-arg-info ", options].concat();
                Built::from_source_with_header(on, text, &options, log)?
            }
            ProgramCode::Binary(bytes) => Built::from_binary(on, bytes, "", log)?,
            ProgramCode::Image(bytes) => {
                let (bytes, options) =
                    exactness::prepared(on, bytes, bytes.starts_with(SPIRV_MAGIC))?;
                Built::from_binary(on, &bytes, options, log)?
            }
            ProgramCode::Ptx(_) => {
                return Err(Error::new(
                    Code::NoImage,
                    "PTX runs on CUDA devices only, and this is OpenCL; use Device::open(\"cuda\")",
                ));
            }
        };
        // SAFETY: the queue is live.
        check(unsafe { (on.cl.clRetainCommandQueue)(queue.0) }, "use the queue")?;
        Ok(Self { built, queue: Owned(queue.0, on.cl.clReleaseCommandQueue), device: on.device })
    }
}

impl Module for Loaded {
    fn binary(&self) -> Result<Vec<u8>> {
        let Built { cl, program } = &self.built;
        let size: usize =
            query!(number, cl.clGetProgramInfo, program.0, api::PROGRAM_BINARY_SIZES)?;
        if size == 0 {
            return Err(Error::new(
                Code::Unsupported,
                "the driver keeps no binary; load the source or the bundle each time",
            ));
        }
        let mut bytes = vec![0; size];
        let mut places = [bytes.as_mut_ptr()];
        // SAFETY: the program has one device, and this is the room that its binary needs.
        let status = unsafe {
            (cl.clGetProgramInfo)(
                program.0,
                api::PROGRAM_BINARIES,
                size_of_val(&places),
                places.as_mut_ptr().cast(),
                NONE.pointer(),
            )
        };
        check(status, "give the binary").map(|()| bytes)
    }

    fn parameters(&self, kernel: &str) -> Result<Option<Vec<ParameterShape>>> {
        let (cl, kernel) = (self.built.cl, self.built.kernel(kernel)?);
        let count: u32 = query!(number, cl.clGetKernelInfo, kernel.0, api::KERNEL_NUM_ARGS)?;
        let shape = |index| match query!(
            number,
            cl.clGetKernelArgInfo,
            kernel.0,
            index,
            api::KERNEL_ARG_ADDRESS_QUALIFIER
        ) {
            Ok(api::KERNEL_ARG_ADDRESS_PRIVATE) => Ok(shape_of(&query!(
                text,
                cl.clGetKernelArgInfo,
                kernel.0,
                index,
                api::KERNEL_ARG_TYPE_NAME
            ))),
            Ok(api::KERNEL_ARG_ADDRESS_LOCAL) => Err(Error::new(
                Code::Unsupported,
                "it has a __local parameter; declare that array in the kernel, or launch it with your own queue",
            )),
            Ok(_) => Ok(ParameterShape { is_pointer: Some(true), ..ParameterShape::default() }),
            Err(_) => Ok(ParameterShape::default()),
        };
        (0..count).map(shape).collect::<Result<_>>().map(Some)
    }

    unsafe fn start(&self, kernel: &str, fit: &Fit, arguments: &[&[u8]]) -> Result {
        let (cl, kernel) = (self.built.cl, self.built.kernel(kernel)?);
        let required: [usize; 3] = query!(
            number,
            cl.clGetKernelWorkGroupInfo,
            kernel.0,
            self.device,
            api::KERNEL_COMPILE_WORK_GROUP_SIZE
        )?;
        let most: usize = query!(
            number,
            cl.clGetKernelWorkGroupInfo,
            kernel.0,
            self.device,
            api::KERNEL_WORK_GROUP_SIZE
        )?;
        let kind: u64 = query!(number, cl.clGetDeviceInfo, self.device, api::DEVICE_TYPE)?;
        let is_gpu = kind & api::DEVICE_TYPE_GPU != 0;
        let Size { threads, group } = fit(&Limits {
            group: most,
            required: Some(required).filter(|own| own[0] != 0),
            shared_size: Some(query!(
                number,
                cl.clGetDeviceInfo,
                self.device,
                api::DEVICE_LOCAL_MEM_SIZE
            )?),
            stack_size: (!is_gpu).then(room_on_stack),
            chooses: is_gpu,
        })?;
        let dimensions = threads.iter().rposition(|&count| count > 1).map_or(1, |last| last + 1);
        let group = group.as_ref().map(|group| &group[..dimensions]);
        // SAFETY: the caller's promise.
        unsafe { enqueue(cl, self.queue.0, &kernel, &threads[..dimensions], group, arguments) }?;
        // SAFETY: the queue is live.
        check(unsafe { (cl.clFlush)(self.queue.0) }, "start the kernel")
    }
}

/// What a group may use of the stack that a driver's thread gets by default.
fn room_on_stack() -> u64 {
    let (mut attributes, mut size) = (std::mem::MaybeUninit::uninit(), 0);
    // SAFETY: the attributes are initialized first, and destroyed last.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    size as u64 / 4 * 3
}
