//! Modules and kernels.
#![allow(unsafe_code)]

use super::{
    api::{self, Calls, Context},
    images::{is_text, is_whole},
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
        queue::Queue,
    },
};
use std::sync::Arc;

pub struct Loaded {
    context: Context,
    stream: Address,
    module: Address,
    binary: Vec<u8>,
    /// Keeps the context and the stream alive.
    _queue: Arc<dyn Queue>,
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
        let (ProgramCode::Ptx(bytes) | ProgramCode::Binary(bytes) | ProgramCode::Image(bytes)) =
            code
        else {
            return Err(Error::new(
                Code::NoImage,
                format!(
                    "OpenCL C runs on OpenCL devices only, and this is {}; use Device::open(\"opencl\")",
                    context.driver.name()
                ),
            ));
        };
        context.enter(|driver, calls| {
            let binary = if is_text(bytes) { driver.compile(bytes, log)? } else { bytes.into() };
            if !is_whole(&binary) {
                return Err(Error::new(
                    Code::Truncated,
                    "the binary is cut short; get a whole copy of it",
                ));
            }
            let mut module = Address::NULL;
            // SAFETY: the binary is as long as its header says.
            let status = unsafe { (calls.load)(&mut module, binary.as_ptr()) };
            driver.check_build(status, "build it for this device")?;
            Ok(Self { context, stream, module, binary, _queue: queue })
        })
    }

    /// The context is current.
    fn function(&self, calls: &Calls, name: &str) -> Result<Address> {
        let (name, mut function) = (terminated(name.as_bytes()), Address::NULL);
        // SAFETY: the module is live, and the name is a string.
        match unsafe { (calls.function)(&mut function, self.module, name.as_ptr()) } {
            api::NOT_FOUND => Err(no_kernel("")),
            status => self.context.driver.check(status, "find the kernel").map(|()| function),
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the module is live, unless its context has gone.
        let _ = self.context.enter(|_, calls| Ok(unsafe { (calls.unload)(self.module) }));
    }
}

impl Module for Loaded {
    fn binary(&self) -> Result<Vec<u8>> {
        Ok(self.binary.clone())
    }

    fn parameters(&self, kernel: &str) -> Result<Option<Vec<ParameterShape>>> {
        let sizes = self
            .context
            .enter(|driver, calls| Ok(driver.parameter_sizes(self.function(&calls, kernel)?)))?;
        let shape = |size| ParameterShape { size: Some(size), ..ParameterShape::default() };
        Ok(sizes.map(|all| all.into_iter().map(shape).collect()))
    }

    unsafe fn start(&self, kernel: &str, fit: &Fit, arguments: &[&[u8]]) -> Result {
        self.context.enter(|driver, calls| {
            let function = self.function(&calls, kernel)?;
            // SAFETY: the function is live, and the call gets room for its answer.
            let most = driver.get("size the launch", |to| unsafe { (calls.attribute)(to, api::MAX_THREADS_PER_BLOCK, function) })?;
            let Size { threads, group } = fit(&Limits { group: most as usize, ..Limits::default() })?;
            let group = group.unwrap_or([1; 3]);
            let (groups, limit) = ([0, 1, 2].map(|axis| threads[axis] / group[axis]), driver.max_groups(group));
            if groups.iter().zip(limit).any(|(&own, most)| own > most) {
                let name = driver.name();
                let message = format!("{threads:?} threads need {groups:?} groups, and {name} allows {limit:?}; put the largest count first");
                return Err(Error::new(Code::TooLarge, message));
            }
            let [[gx, gy, gz], [bx, by, bz]] = [groups, group].map(|sides| sides.map(|side| side as u32));
            let values: Vec<_> = arguments.iter().map(|bytes| bytes.as_ptr()).collect();
            // SAFETY: the caller's promise. The driver copies the values before it returns.
            let status = unsafe { (calls.launch)(function, gx, gy, gz, bx, by, bz, 0, self.stream, values.as_ptr(), Address::NULL) };
            driver.check(status, "launch the kernel")
        })
    }
}
