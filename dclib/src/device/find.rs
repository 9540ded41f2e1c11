//! Lists the devices of all drivers, and opens the one that the user asks for.
#![forbid(unsafe_code)]

use super::{
    cuda,
    info::{Info, Listed},
    opencl,
    queue::Queue,
};
use crate::base::error::{Code, Error, Result};
use std::sync::Arc;

pub struct Device {
    pub info: Info,
    pub queue: Arc<dyn Queue>,
}

/// The devices, GPUs first, and why each kind that has none has none.
fn find() -> (Vec<Listed>, Vec<String>) {
    let (mut all, mut causes) = (Vec::new(), Vec::new());
    for found in [cuda::devices(), opencl::devices()] {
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

/// `wanted` completes "no device ...".
fn open_first(wanted: String, is_wanted: impl Fn(usize, &Info) -> bool) -> Result<Device> {
    let (mut all, mut notes) = find();
    if let Some(index) = (0..all.len()).find(|&index| is_wanted(index, &all[index].info)) {
        let Listed { info, open } = all.swap_remove(index);
        return Ok(Device { info, queue: open()? });
    }
    let names = all.iter().map(|Listed { info, .. }| format!("{} {:?}", info.api(), info.name));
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
