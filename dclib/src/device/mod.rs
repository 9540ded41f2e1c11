//! Snapshots and kernels on OpenCL and CUDA devices.
//!
//! `opencl` and `cuda` each give a `Queue` and a `Module`. On those, `transfer` moves snapshots,
//! `program` picks and loads code, and `launch` runs it.

pub mod cuda;
mod driver;
mod host_only;
pub mod launch;
pub mod opencl;
pub mod program;
pub mod transfer;

use crate::base::{
    address::Address,
    error::{Code, Error, Result},
};
use hpvm_format::{bundle, header::Header};
use std::{ops::Range, sync::Arc};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    OpenCl,
    Cuda,
}

/// Memory on a device. Its `handle` is a kernel's argument: a `cl_mem`, or an address.
#[derive(Clone, Copy)]
pub struct Memory {
    pub handle: Address,
    /// What is freed, which lies before an address that had to be aligned. It may be null.
    allocation: Address,
}

/// A command queue or a stream. Transfers wait for all that is in it.
pub trait Queue: Send + Sync {
    fn api(&self) -> Api;
    /// Memory is usable by the queues that share this.
    fn context(&self) -> Address;
    fn allocate(&self, size: usize, align: usize) -> Result<Memory>;
    /// A stretch of `whole`, whose offset is a multiple of 4096. It is freed before that is.
    fn part(&self, whole: Memory, bytes: Range<usize>, align: usize) -> Result<Memory>;
    fn free(&self, memory: Memory);
    fn finish(&self) -> Result;
    fn write(&self, to: Memory, at: usize, bytes: &[u8]) -> Result;
    fn read(&self, from: Memory, bytes: &mut [u8]) -> Result;
    /// Has the device relocate a snapshot from the header's base, if only the device knows its address.
    fn relocate(&self, memory: Memory, header: &Header) -> Result;
    /// Leaves the driver's log in `log`, whether or not it fails.
    fn load(&self, code: Source, log: &mut String) -> Result<Box<dyn Module>>;
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    OpenClC { text: &'a [u8], options: &'a [u8] },
    Ptx(&'a [u8]),
    Binary(&'a [u8]),
}

/// What a driver knows of a kernel's parameter.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub is_pointer: Option<bool>,
    pub is_float: Option<bool>,
    pub size: Option<usize>,
}

/// Code that is loaded on a device.
pub trait Module: Send + Sync {
    fn binary(&self) -> Result<Vec<u8>>;
    /// `None` if the driver cannot say. An unknown kernel is an error.
    fn parameters(&self, kernel: &str) -> Result<Option<Vec<Shape>>>;
    /// Waits for the kernel's end.
    fn run(&self, kernel: &str, threads: [usize; 3], arguments: &[&[u8]]) -> Result;
}

/// Which images a device runs.
#[derive(Clone, Copy)]
pub enum Targets {
    OpenCl {
        spirv: bool,
        spir: bool,
    },
    /// As in `sm_90`.
    Cuda {
        capability: u32,
    },
}

#[derive(Clone)]
pub struct Info {
    pub name: String,
    pub platform: String,
    pub targets: Targets,
    pub memory: u64,
    pub is_gpu: bool,
    /// A `cl_device_id`, or a `CUdevice`.
    id: usize,
}

pub struct Device {
    pub info: Info,
    pub queue: Arc<dyn Queue>,
}

impl Info {
    pub fn api(&self) -> &'static str {
        if matches!(self.targets, Targets::Cuda { .. }) { "cuda" } else { "opencl" }
    }

    /// As `hetero-dc kernel` names them, the best first.
    pub fn target_names(&self) -> Vec<String> {
        match self.targets {
            Targets::Cuda { capability } => vec![format!("sm_{capability}")],
            Targets::OpenCl { spirv, spir } => [(spirv, "spirv64"), (spir, "spir64")]
                .into_iter()
                .filter(|&(runs, _)| runs)
                .map(|(_, name)| name.into())
                .collect(),
        }
    }

    /// How well an image suits the device; more is better. `None` if it cannot run there.
    fn rank(&self, image: &bundle::Image) -> Option<(u32, u32)> {
        let machine = image.triple().split(|&byte| byte == b'-').next()?;
        match self.targets {
            Targets::OpenCl { spirv: true, .. } if machine.starts_with(b"spirv64") => Some((1, 0)),
            Targets::OpenCl { spir: true, .. } if machine == b"spir64" => Some((0, 0)),
            Targets::Cuda { capability } if machine == b"nvptx64" => cuda::rank(image, capability),
            _ => None,
        }
    }

    fn open(self) -> Result<Device> {
        let queue: Arc<dyn Queue> = match self.targets {
            Targets::OpenCl { .. } => Arc::new(opencl::CommandQueue::open(Address(self.id))?),
            Targets::Cuda { .. } => Arc::new(cuda::Stream::open(self.id as i32)?),
        };
        Ok(Device { info: self, queue })
    }
}

/// The devices, GPUs first, and why each kind that has none has none.
fn find() -> (Vec<Info>, Vec<String>) {
    let (mut all, mut causes) = (Vec::new(), Vec::new());
    for found in [cuda::devices(), opencl::devices()] {
        match found {
            Ok(devices) => all.extend(devices),
            Err(error) => causes.push(error.message().into()),
        }
    }
    all.sort_by_key(|device: &Info| !device.is_gpu);
    (all, causes)
}

pub fn list() -> Result<Vec<Info>> {
    match find() {
        (all, causes) if all.is_empty() => {
            Err(Error::new(Code::NoDevice, format!("no device was found. {}", causes.join(". "))))
        }
        (all, _) => Ok(all),
    }
}

/// `wanted` completes "no device ...".
fn open_first(wanted: String, is_wanted: impl Fn(usize, &Info) -> bool) -> Result<Device> {
    let (all, mut notes) = find();
    if let Some((_, info)) = all.iter().enumerate().find(|(index, info)| is_wanted(*index, info)) {
        return info.clone().open();
    }
    let names = all.iter().map(|info| format!("{} {:?}", info.api(), info.name));
    if !all.is_empty() {
        notes.insert(0, format!("Choose among {}", names.collect::<Vec<_>>().join(", ")));
    }
    Err(Error::new(Code::NoDevice, format!("no device {wanted}. {}", notes.join(". "))))
}

pub fn open_at(index: usize) -> Result<Device> {
    open_first(format!("has the number {index}"), |other, _| other == index)
}

pub fn open(text: &str) -> Result<Device> {
    let wanted = if text.is_empty() { "was found".into() } else { format!("matches {text:?}") };
    let text = text.to_lowercase();
    // NVIDIA's OpenCL platform has "CUDA" in its name.
    let is_api = ["cuda", "opencl"].contains(&text.as_str());
    open_first(wanted, |_, info| {
        let has_text = |own: &str| own.to_lowercase().contains(&text);
        has_text(info.api()) || (!is_api && (has_text(&info.name) || has_text(&info.platform)))
    })
}

/// `known` lists the program's kernels, or is empty if the driver cannot.
fn no_kernel(known: &str) -> Error {
    let remedy = if known.is_empty() {
        "check the name, and that the kernel is extern \"C\"".into()
    } else {
        format!("choose among {}", hpvm_format::schema::printable(known))
    };
    Error::new(Code::InvalidArgument, format!("the program has no such kernel; {remedy}"))
}

/// A kernel has no way to know that it is past the count, so each side of a group divides its count.
fn group_for(threads: [usize; 3], limit: usize) -> [usize; 3] {
    let mut room = limit.max(1);
    [0, 1, 2].map(|axis| {
        let mut sides = (1..=room.min([1024, 1024, 64][axis])).rev();
        let side = sides.find(|&side| threads[axis].is_multiple_of(side)).unwrap_or(1);
        room /= side;
        side
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_cover_the_threads_exactly() {
        assert_eq!(group_for([1 << 20, 1, 1], 256), [256, 1, 1]);
        assert_eq!(group_for([1000, 1, 1], 256), [250, 1, 1]);
        assert_eq!(group_for([1009, 480, 1], 256), [1, 240, 1]);
        assert_eq!(group_for([1, 1, 512], 256), [1, 1, 64]);
        assert_eq!(group_for([8, 8, 8], 128), [8, 8, 2]);
    }
}
