//! Lists the devices of all drivers, and opens the one that the user asks for.
#![forbid(unsafe_code)]

use super::{
    gpu::{cuda, hip},
    info::{Info, Listed},
    opencl,
    pending::Pending,
    queue::Queue,
    tokens::Seen,
};
use crate::base::error::{Code, Error, Result};
use hpvm_format::kernels::Token;
use std::sync::{Arc, Mutex, PoisonError};

pub struct Device {
    pub info: Info,
    pub queue: Arc<dyn Queue>,
    pub pending: Arc<Pending>,
    /// What the bundles that it has loaded have seen, once there is one.
    tokens: Mutex<Option<Vec<Token>>>,
}

impl Device {
    pub(super) fn note_seen(&self, tokens: &[Token]) {
        let mut kept = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        let all = kept.get_or_insert_default();
        all.extend(tokens);
        all.sort_unstable();
        all.dedup();
    }

    pub fn with_seen<T>(&self, work: impl FnOnce(Seen) -> T) -> T {
        let tokens = self.tokens.lock().unwrap_or_else(PoisonError::into_inner).clone();
        work(tokens.as_deref().map_or(Seen::Anything, Seen::Only))
    }
}

/// The devices, GPUs first, and why each kind that has none has none.
fn find() -> (Vec<Listed>, Vec<String>) {
    let (mut all, mut causes) = (Vec::new(), Vec::new());
    for found in [cuda::devices(), hip::devices(), opencl::devices()] {
        match found {
            Ok(devices) => all.extend(devices),
            Err(error) => causes.push(error.message().into()),
        }
    }
    all.sort_by_key(|device: &Listed| !device.info.is_gpu);
    (all, causes)
}

pub fn list() -> Result<Vec<Info>> {
    match find() {
        (all, causes) if all.is_empty() => {
            Err(Error::new(Code::NoDevice, format!("no device was found. {}", causes.join(". "))))
        }
        (all, _) => Ok(all.into_iter().map(|device| device.info).collect()),
    }
}

/// `wanted` completes "no device ...". `check` may refuse one that is wanted.
fn open_first(
    wanted: String,
    is_wanted: impl Fn(usize, &Info) -> bool,
    check: &dyn Fn(&Info) -> Result,
) -> Result<Device> {
    let (all, mut notes) = find();
    let names: Vec<_> =
        all.iter().map(|Listed { info, .. }| format!("{} {:?}", info.api(), info.name)).collect();
    let mut refusals = Vec::new();
    for (_, Listed { info, open }) in
        all.into_iter().enumerate().filter(|(index, own)| is_wanted(*index, &own.info))
    {
        match check(&info) {
            Ok(()) => {
                let queue = open()?;
                let pending = Arc::new(Pending::new(queue.clone()));
                return Ok(Device { info, queue, pending, tokens: Mutex::default() });
            }
            Err(error) => refusals.push(error.message().to_owned()),
        }
    }
    if !refusals.is_empty() {
        return Err(Error::new(Code::NoImage, refusals.join(". And ")));
    }
    if !names.is_empty() {
        notes.insert(0, format!("Choose among {}", names.join(", ")));
    }
    Err(Error::new(Code::NoDevice, format!("no device {wanted}. {}", notes.join(". "))))
}

pub fn open_at(index: usize) -> Result<Device> {
    open_first(format!("has the number {index}"), |other, _| other == index, &|_| Ok(()))
}

pub fn open(text: &str, check: &dyn Fn(&Info) -> Result) -> Result<Device> {
    let wanted = if text.is_empty() { "was found".into() } else { format!("matches {text:?}") };
    let text = text.to_lowercase();
    // NVIDIA's OpenCL platform has "CUDA" in its name.
    let is_api = ["cuda", "hip", "opencl"].contains(&text.as_str());
    let is_wanted = |_, info: &Info| {
        let has_text = |own: &str| own.to_lowercase().contains(&text);
        has_text(info.api()) || (!is_api && (has_text(&info.name) || has_text(&info.platform)))
    };
    open_first(wanted, is_wanted, check)
}
