//! Picks the code that suits a device, and loads it.
#![forbid(unsafe_code)]

use super::{
    cuda,
    find::Device,
    info::{Info, Targets},
    module::{Module, ProgramCode},
    queue::Queue,
};
use crate::base::error::{Code, Error, Result};
use hpvm_format::{bundle, kernels::Manifest, schema::printable};
use std::{
    cell::RefCell,
    ffi::{CString, c_char},
    fs::File,
    io::Read,
    path::Path,
    sync::{Arc, OnceLock},
};

thread_local! {
    static LOG: RefCell<CString> = RefCell::default();
}

pub struct Program {
    pub(super) module: Box<dyn Module>,
    pub(super) queue: Arc<dyn Queue>,
    pub(super) manifest: Manifest,
    pub image: Vec<u8>,
    binary: OnceLock<Vec<u8>>,
}

/// Of this thread's last load. It lasts until the next.
pub fn build_log() -> *const c_char {
    LOG.try_with(|log| log.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub fn keep_log(log: &str) {
    let _ = LOG.try_with(|kept| kept.replace(CString::new(log).unwrap_or_default()));
}

impl Program {
    pub fn load(device: &Device, code: ProgramCode) -> Result<Self> {
        let (ProgramCode::OpenClC { text: image, .. }
        | ProgramCode::Ptx(image)
        | ProgramCode::Binary(image)) = code;
        if image.is_empty() || bundle::is_bundle(image) {
            let problem = if image.is_empty() {
                "the program is empty; pass its text or its bytes"
            } else {
                "these bytes are a bundle; use Device::load"
            };
            return Err(Error::new(Code::InvalidArgument, problem));
        }
        let mut log = String::new();
        let module = device.queue.clone().load(code, &mut log);
        keep_log(&log);
        let module = module.map_err(|error| match error.code() {
            Code::BuildFailed if log.is_empty() => error.about(format_args!("the program does not build for {:?}, which gives no log", device.info.name)),
            Code::BuildFailed => Error::new(
                Code::BuildFailed,
                format!(
                    "the program does not build for {:?}: {}; Device::build_log() has all of this log:\n{log}",
                    device.info.name,
                    error.message()
                ),
            ),
            _ => error,
        })?;
        let (queue, manifest) = (device.queue.clone(), Manifest::default());
        Ok(Self { queue, module, manifest, image: image.into(), binary: OnceLock::new() })
    }

    pub fn from_bundle(device: &Device, bytes: &[u8]) -> Result<Self> {
        if !bundle::is_bundle(bytes) {
            return Err(Error::new(
                Code::InvalidArgument,
                "these bytes are not a bundle; make one with hetero-dc kernel, or use load_source, \
                 load_ptx or load_binary",
            ));
        }
        let images = bundle::read(bytes)?;
        // Of equals, the first is taken.
        let ranked =
            images.iter().rev().filter_map(|image| Some((rank(&device.info, image)?, image)));
        let (_, image) =
            ranked.max_by_key(|&(rank, _)| rank).ok_or_else(|| no_image(&device.info, &images))?;
        let manifest = Manifest::of(image)?;
        Ok(Self { manifest, ..Self::load(device, ProgramCode::Binary(image.bytes))? })
    }

    pub fn from_file(device: &Device, path: &Path) -> Result<Self> {
        let read = || {
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            // What is no bundle may be endless.
            file.by_ref().take(4).read_to_end(&mut bytes)?;
            if bundle::is_bundle(&bytes) {
                file.read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        };
        let bytes =
            read().map_err(|error| crate::io::failure(format_args!("read {path:?}"), &error))?;
        Self::from_bundle(device, &bytes).map_err(|error| error.about(format_args!("{path:?}")))
    }

    pub fn binary(&self) -> Result<&[u8]> {
        if let Some(binary) = self.binary.get() {
            return Ok(binary);
        }
        let binary = self.module.binary()?;
        Ok(self.binary.get_or_init(|| binary))
    }
}

/// How well an image suits the device; more is better. `None` if it cannot run there.
fn rank(device: &Info, image: &bundle::Image) -> Option<(u32, u32)> {
    let machine = image.triple().split(|&byte| byte == b'-').next()?;
    match device.targets {
        Targets::OpenCl { spirv: true, .. } if machine.starts_with(b"spirv64") => Some((1, 0)),
        Targets::OpenCl { spir: true, .. } if machine == b"spir64" => Some((0, 0)),
        Targets::Cuda { capability } if machine == b"nvptx64" => cuda::rank(image, capability),
        _ => None,
    }
}

fn no_image(device: &Info, images: &[bundle::Image]) -> Error {
    let names = images.iter().take(8).map(|image| {
        let name =
            String::from_utf8_lossy(&[image.triple(), image.arch()].join(&b' ')).into_owned();
        printable(name.trim()).chars().take(60).collect::<String>()
    });
    let remedy = match device.target_names().first() {
        Some(target) => format!("add --target {target} to hetero-dc kernel"),
        None => {
            "it takes neither SPIR nor SPIR-V, so give it OpenCL C, or open another device".into()
        }
    };
    let names = names.collect::<Vec<_>>().join(", ");
    Error::new(
        Code::NoImage,
        format!("no image runs on {:?}: the bundle has {names}; {remedy}", device.name),
    )
}
