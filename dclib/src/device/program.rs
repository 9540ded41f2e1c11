//! Picks the code that suits a device, and loads it.
#![forbid(unsafe_code)]

use super::{
    find::{self, Device},
    gpu,
    info::{Info, Targets},
    module::{Module, ProgramCode},
    pending::Pending,
    queue::Queue,
    tokens::Seen,
};
use crate::base::error::{Code, Error, Result};
use hpvm_format::{
    bundle,
    kernels::{Kernel, Manifest, Needs},
    schema::printable,
};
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
    pub(super) module: Arc<dyn Module>,
    pub(super) queue: Arc<dyn Queue>,
    pub(super) pending: Arc<Pending>,
    pub(super) manifest: Arc<Manifest>,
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
        | ProgramCode::Binary(image)
        | ProgramCode::Image(image)) = code;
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
        let (queue, pending, manifest) =
            (device.queue.clone(), device.pending.clone(), Arc::default());
        Ok(Self { queue, pending, module, manifest, image: image.into(), binary: OnceLock::new() })
    }

    /// Loads the best image that the driver takes. If it takes none, the error is that of the best.
    pub fn from_bundle(device: &Device, bytes: &[u8]) -> Result<Self> {
        let mut first = None;
        for (image, manifest) in suitable(&device.info, bytes)? {
            let code = if manifest.details.is_some() {
                ProgramCode::Image(image)
            } else {
                ProgramCode::Binary(image)
            };
            match Self::load(device, code) {
                Ok(program) => {
                    device.note_seen(manifest.details.as_ref().map_or(&[], |own| &own.tokens));
                    return Ok(Self { manifest: manifest.into(), ..program });
                }
                Err(error) => {
                    first = first.or(Some((error, LOG.try_with(RefCell::take).unwrap_or_default())))
                }
            }
        }
        let (error, log) = first.ok_or_else(|| Error::internal("no image was tried"))?;
        keep_log(&log.to_string_lossy());
        Err(error)
    }

    pub fn from_file(device: &Device, path: &Path) -> Result<Self> {
        Self::from_bundle(device, &read(path)?)
            .map_err(|error| error.about(format_args!("{path:?}")))
    }

    /// What the bundle says of a kernel. One from the first release knows no needs.
    pub(super) fn listed(&self, name: &str) -> Option<(&Kernel, Option<&Needs>)> {
        let needs = |index: usize| self.manifest.details.as_ref().map(|own| &own.kernels[index]);
        let mut all =
            self.manifest.kernels.iter().enumerate().map(|(index, own)| (own, needs(index)));
        all.find(|(own, needs)| own.name == name || needs.is_some_and(|own| own.is_called(name)))
    }

    pub(super) fn seen(&self) -> Seen<'_> {
        self.manifest.details.as_ref().map_or(Seen::Nothing, |own| Seen::Only(&own.tokens))
    }

    pub fn binary(&self) -> Result<&[u8]> {
        if let Some(binary) = self.binary.get() {
            return Ok(binary);
        }
        let binary = self.module.binary()?;
        Ok(self.binary.get_or_init(|| binary))
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        // What is no bundle may be endless.
        file.by_ref().take(4).read_to_end(&mut bytes)?;
        if bundle::is_bundle(&bytes) {
            file.read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    };
    read().map_err(|error| crate::io::failure(format_args!("read {path:?}"), &error))
}

/// Like `find::open`, among the devices that can run the bundle at `path`.
pub fn open_for(path: &Path, text: &str) -> Result<Device> {
    let bytes = read(path)?;
    let device =
        images_in(&bytes).and_then(|_| find::open(text, &|info| suitable(info, &bytes).map(drop)));
    device.map_err(|error| error.about(format_args!("{path:?}")))
}

fn images_in(bytes: &[u8]) -> Result<Vec<bundle::Image<'_>>> {
    if !bundle::is_bundle(bytes) {
        return Err(Error::new(
            Code::InvalidArgument,
            "these bytes are not a bundle; make one with hetero-dc kernel, or use load_source, \
             load_ptx or load_binary",
        ));
    }
    Ok(bundle::read(bytes)?)
}

/// The images that can run on the device, the best first. There is at least one.
fn suitable<'a>(device: &Info, bytes: &'a [u8]) -> Result<Vec<(&'a [u8], Manifest)>> {
    let images = images_in(bytes)?;
    let mut ranked: Vec<_> =
        images.iter().filter_map(|image| Some((rank(device, image)?, image))).collect();
    ranked.sort_by_key(|&(rank, _)| std::cmp::Reverse(rank));
    let mut all = ranked
        .into_iter()
        .map(|(_, own)| Ok((own.bytes, Manifest::of(own)?)))
        .collect::<Result<Vec<_>>>()?;
    let lacking = all.first().and_then(|(_, manifest)| lacking(device, manifest));
    all.retain(|(_, manifest)| self::lacking(device, manifest).is_none());
    if all.is_empty() { Err(lacking.unwrap_or_else(|| no_image(device, &images))) } else { Ok(all) }
}

/// The first feature that the kernels need, and the device lacks.
fn lacking(device: &Info, manifest: &Manifest) -> Option<Error> {
    let Targets::OpenCl { extensions, .. } = &device.targets else { return None };
    let name =
        manifest.details.as_ref()?.extensions.iter().find(|&own| !extensions.contains(own))?;
    let remedy = match name.as_str() {
        "cl_khr_fp64" if device.platform == "rusticl" => {
            "set RUSTICL_FEATURES=fp64, use float in place of double"
        }
        "cl_khr_fp64" | "cl_khr_fp16" => "use float in the kernels",
        _ => "use atomics of 32 bits",
    };
    let message = format!(
        "the kernels need {}, which {:?} lacks; {remedy}, or open another device",
        printable(name),
        device.name
    );
    Some(Error::new(Code::NoImage, message))
}

/// How well an image suits the device; more is better. `None` if it cannot run there.
fn rank(device: &Info, image: &bundle::Image) -> Option<(u32, u32)> {
    let machine = image.triple().split(|&byte| byte == b'-').next()?;
    match device.targets {
        Targets::OpenCl { spirv: true, .. } if machine.starts_with(b"spirv64") => Some((1, 0)),
        Targets::OpenCl { spir: true, .. } if machine == b"spir64" => Some((0, 0)),
        Targets::Cuda { capability } if machine == b"nvptx64" => gpu::cuda_rank(image, capability),
        Targets::Hip { ref arch } if machine == b"amdgcn" => gpu::amd_rank(image, arch),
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
