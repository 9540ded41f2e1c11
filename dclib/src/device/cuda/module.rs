//! CUDA's modules and kernels.
#![allow(unsafe_code)]

use super::{Context, Stream, api};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::{
        Module, Shape, Source,
        driver::{terminated, text_of},
        group_for, no_kernel,
    },
};

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const LOG_SIZE: usize = 64 << 10;
const USUAL_BLOCK: usize = 256;
const MAX_GRID: [usize; 3] = [(1 << 31) - 1, 65535, 65535];

pub struct Loaded {
    context: Context,
    stream: Address,
    module: Address,
    binary: Vec<u8>,
}

pub fn is_text(bytes: &[u8]) -> bool {
    !bytes.starts_with(ELF_MAGIC) && !bytes.starts_with(FATBIN_MAGIC)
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

/// The driver is not told a binary's length, so it would read past the end of one that is cut short.
fn is_whole(binary: &[u8]) -> bool {
    let number = |at: usize, size: usize| {
        let bytes = binary.get(at..at + size)?;
        Some(bytes.iter().rfold(0, |value: u64, &byte| value << 8 | u64::from(byte)))
    };
    let table_end =
        |start, entry| number(start, 8)?.checked_add(number(entry, 2)? * number(entry + 2, 2)?);
    let end = if binary.starts_with(ELF_MAGIC) {
        // The tables of segments and of sections come last.
        table_end(32, 54).zip(table_end(40, 58)).map(|(a, b)| a.max(b))
    } else {
        number(6, 2).zip(number(8, 8)).and_then(|(header, body)| body.checked_add(header))
    };
    end.is_some_and(|end| end <= binary.len() as u64)
}

impl Loaded {
    pub fn new(on: &Stream, source: Source, log: &mut String) -> Result<Self> {
        let (Source::Ptx(bytes) | Source::Binary(bytes)) = source else {
            return Err(Error::new(
                Code::NoImage,
                "OpenCL C runs on OpenCL devices only, and this is CUDA; use Device::open(\"opencl\")",
            ));
        };
        on.context.enter(|cu| {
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
            Ok(Self { context: on.context, stream: on.handle, module, binary })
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

    fn parameters(&self, kernel: &str) -> Result<Option<Vec<Shape>>> {
        self.context.enter(|cu| {
            let function = self.function(kernel)?;
            let Some(ask) = cu.cuFuncGetParamInfo else { return Ok(None) };
            let shape = |index| {
                let (mut offset, mut size) = (0, 0);
                // SAFETY: the function is live. The call fails past its last parameter.
                let status = unsafe { ask(function, index, &mut offset, &mut size) };
                (status == 0).then(|| Shape { size: Some(size), ..Shape::default() })
            };
            Ok(Some((0..).map_while(shape).collect()))
        })
    }

    fn run(&self, kernel: &str, threads: [usize; 3], arguments: &[&[u8]]) -> Result {
        self.context.enter(|cu| {
            let function = self.function(kernel)?;
            // SAFETY: the function is live, and the call gets room for its answer.
            let most = cu.get("size the launch", |to| unsafe { (cu.cuFuncGetAttribute)(to, api::MAX_THREADS_PER_BLOCK, function) })?;
            let block = group_for(threads, USUAL_BLOCK.min(most as usize));
            let grid = [0, 1, 2].map(|axis| threads[axis] / block[axis]);
            if grid.iter().zip(MAX_GRID).any(|(&blocks, most)| blocks > most) {
                let message = format!("{threads:?} threads need {grid:?} blocks, and CUDA allows {MAX_GRID:?}; put the largest count first");
                return Err(Error::new(Code::TooLarge, message));
            }
            let ([gx, gy, gz], [bx, by, bz]) = (grid.map(|n| n as u32), block.map(|n| n as u32));
            let values: Vec<_> = arguments.iter().map(|bytes| bytes.as_ptr()).collect();
            // SAFETY: the arguments have been checked as far as anything describes the kernel.
            unsafe {
                let status = (cu.cuLaunchKernel)(function, gx, gy, gz, bx, by, bz, 0, self.stream, values.as_ptr(), Address::NULL);
                cu.check(status, "launch the kernel")?;
                cu.check((cu.cuStreamSynchronize)(self.stream), "finish the kernel")
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_that_is_cut_short_is_noticed() {
        let mut elf = [ELF_MAGIC, &[0; 124]].concat();
        (elf[40], elf[58], elf[60]) = (64, 64, 1);
        let fatbin = [FATBIN_MAGIC, &[1, 0, 16, 0], &8_u64.to_le_bytes(), &[0; 8]].concat();
        for whole in [elf, fatbin] {
            assert!(is_whole(&whole));
            assert!((4..whole.len()).all(|len| !is_whole(&whole[..len])));
        }
    }
}
