//! CUDA's modules and kernels.
#![allow(unsafe_code)]

use super::{
    api::{self, Context},
    images::{is_text, is_whole},
};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::{
        driver::{terminated, text_of},
        module::{Module, ParameterShape, ProgramCode, group_for, no_kernel},
        queue::Queue,
    },
};
use std::sync::Arc;

const LOG_SIZE: usize = 64 << 10;
const USUAL_BLOCK: usize = 256;
const MAX_GRID: [usize; 3] = [(1 << 31) - 1, 65535, 65535];

pub struct Loaded {
    context: Context,
    stream: Address,
    module: Address,
    binary: Vec<u8>,
    /// Keeps the context and the stream alive.
    _queue: Arc<dyn Queue>,
}

fn failed(cu: &api::Cu, status: i32, remedy: &str) -> Result {
    cu.check(status, "load it").map_err(|_| {
        Error::new(Code::BuildFailed, format!("CUDA gives {}; {remedy}", cu.meaning(status)))
    })
}

/// The linker is the way to have PTX compiled and get the machine code back.
fn compile(cu: &api::Cu, ptx: &[u8], log: &mut String) -> Result<Vec<u8>> {
    let ptx = terminated(ptx.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(ptx));
    let mut errors = vec![0; LOG_SIZE];
    let mut options = [api::JIT_ERROR_LOG_BUFFER, api::JIT_ERROR_LOG_BUFFER_SIZE];
    let mut values = [errors.as_mut_ptr() as usize, LOG_SIZE];
    let (mut start, mut size, none) = (Address::NULL, 0, Address::NULL);
    // SAFETY: the options and the log outlast the linker, whose output is copied before it goes.
    let cubin = unsafe {
        let linker = cu.get("start its linker", |to| {
            (cu.cuLinkCreate_v2)(2, options.as_mut_ptr(), values.as_mut_ptr(), to)
        })?;
        let status = match (cu.cuLinkAddData_v2)(
            linker,
            api::JIT_INPUT_PTX,
            ptx.as_ptr(),
            ptx.len(),
            c"ptx".as_ptr(),
            0,
            none,
            none,
        ) {
            0 => (cu.cuLinkComplete)(linker, &mut start, &mut size),
            status => status,
        };
        let cubin = failed(cu, status, "mend the PTX, or upgrade a driver that is older than it")
            .map(|()| start.bytes(size).to_vec());
        (cu.cuLinkDestroy)(linker);
        cubin
    };
    *log = text_of(&errors);
    cubin
}

impl Loaded {
    /// The context and the stream are those of `queue`.
    pub fn new(
        context: Context,
        stream: Address,
        queue: Arc<dyn Queue>,
        code: ProgramCode,
        log: &mut String,
    ) -> Result<Self> {
        let (ProgramCode::Ptx(bytes) | ProgramCode::Binary(bytes)) = code else {
            return Err(Error::new(
                Code::NoImage,
                "OpenCL C runs on OpenCL devices only, and this is CUDA; use Device::open(\"opencl\")",
            ));
        };
        context.enter(|cu| {
            let binary = if is_text(bytes) { compile(cu, bytes, log)? } else { bytes.into() };
            if !is_whole(&binary) {
                return Err(Error::new(
                    Code::Truncated,
                    "the binary is cut short; get a whole copy of it",
                ));
            }
            let mut module = Address::NULL;
            // SAFETY: the binary is as long as its header says.
            let status = unsafe { (cu.cuModuleLoadData)(&mut module, binary.as_ptr()) };
            failed(cu, status, "build it for this device")?;
            Ok(Self { context, stream, module, binary, _queue: queue })
        })
    }

    /// The context is current.
    fn function(&self, name: &str) -> Result<Address> {
        let (cu, name, mut function) =
            (self.context.cu, terminated(name.as_bytes()), Address::NULL);
        // SAFETY: the module is live, and the name is a string.
        match unsafe { (cu.cuModuleGetFunction)(&mut function, self.module, name.as_ptr()) } {
            api::NOT_FOUND => Err(no_kernel("")),
            status => cu.check(status, "find the kernel").map(|()| function),
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the module is live, unless its context has gone.
        let _ = self.context.enter(|cu| Ok(unsafe { (cu.cuModuleUnload)(self.module) }));
    }
}

impl Module for Loaded {
    fn binary(&self) -> Result<Vec<u8>> {
        Ok(self.binary.clone())
    }

    fn parameters(&self, kernel: &str) -> Result<Option<Vec<ParameterShape>>> {
        self.context.enter(|cu| {
            let function = self.function(kernel)?;
            let Some(ask) = cu.cuFuncGetParamInfo else { return Ok(None) };
            let shape = |index| {
                let (mut offset, mut size) = (0, 0);
                // SAFETY: the function is live. The call fails past its last parameter.
                let status = unsafe { ask(function, index, &mut offset, &mut size) };
                (status == 0)
                    .then(|| ParameterShape { size: Some(size), ..ParameterShape::default() })
            };
            Ok(Some((0..).map_while(shape).collect()))
        })
    }

    unsafe fn run(&self, kernel: &str, threads: [usize; 3], arguments: &[&[u8]]) -> Result {
        self.context.enter(|cu| {
            let function = self.function(kernel)?;
            // SAFETY: the function is live, and the call gets room for its answer.
            let most = cu.get("size the launch", |to| unsafe {
                (cu.cuFuncGetAttribute)(to, api::MAX_THREADS_PER_BLOCK, function)
            })?;
            let block = group_for(threads, USUAL_BLOCK.min(most as usize));
            let ([gx, gy, gz], [bx, by, bz]) = (grid_for(threads, block)?, block.map(|n| n as u32));
            let values: Vec<_> = arguments.iter().map(|bytes| bytes.as_ptr()).collect();
            let (stream, values, none) = (self.stream, values.as_ptr(), Address::NULL);
            // SAFETY: the caller's promise.
            unsafe {
                let status =
                    (cu.cuLaunchKernel)(function, gx, gy, gz, bx, by, bz, 0, stream, values, none);
                cu.check(status, "launch the kernel")?;
                cu.check((cu.cuStreamSynchronize)(stream), "finish the kernel")
            }
        })
    }
}

fn grid_for(threads: [usize; 3], block: [usize; 3]) -> Result<[u32; 3]> {
    let grid = [0, 1, 2].map(|axis| threads[axis] / block[axis]);
    if grid.iter().zip(MAX_GRID).any(|(&blocks, most)| blocks > most) {
        let message = format!(
            "{threads:?} threads need {grid:?} blocks, and CUDA allows {MAX_GRID:?}; put the largest count first"
        );
        return Err(Error::new(Code::TooLarge, message));
    }
    Ok(grid.map(|blocks| blocks as u32))
}
