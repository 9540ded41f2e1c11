//! Gives a kernel's arguments their memory on the device, and fetches what comes back.
#![forbid(unsafe_code)]

use super::{
    arguments::{Argument, invalid},
    host_only::Accepted,
    program::Program,
    queue::Memory,
    transfer::DeviceSnapshot,
};
use crate::base::{address::Address, buffer::Buffer, error::Result};
use hpvm_format::WORD;
use std::sync::Arc;

/// Memory of the host's, and its copy on the device.
pub struct Staged {
    pub start: Address,
    pub len: usize,
    pub comes_back: bool,
    copy: Copied,
}

enum Copied {
    Array(Arc<dyn Memory>),
    Snapshot(DeviceSnapshot),
}

impl Staged {
    fn handle(&self) -> Address {
        match &self.copy {
            Copied::Array(memory) | Copied::Snapshot(DeviceSnapshot { memory, .. }) => {
                memory.handle()
            }
        }
    }

    pub fn snapshot(&self) -> Option<&DeviceSnapshot> {
        if let Copied::Snapshot(snapshot) = &self.copy { Some(snapshot) } else { None }
    }

    pub fn fetch(&self) -> Result<Buffer> {
        match &self.copy {
            Copied::Snapshot(snapshot) => snapshot.download_for(snapshot.host_base()),
            Copied::Array(memory) => {
                let mut buffer = Buffer::new(self.len)?;
                memory.read(0, &mut buffer.as_bytes_mut()[..self.len]).map(|()| buffer)
            }
        }
    }

    pub fn store(&self, fetched: &Buffer, original: &mut [u8]) {
        match &self.copy {
            Copied::Snapshot(snapshot) => snapshot.store(fetched, original),
            Copied::Array(_) => original.copy_from_slice(&fetched.as_bytes()[..self.len]),
        }
    }
}

/// Gives what the kernel takes: a value's bytes, or the handle of the argument's memory on the device.
pub fn stage(program: &Program, argument: &Argument, staged: &mut Vec<Staged>) -> Result<Vec<u8>> {
    let resident = |memory: &Arc<dyn Memory>| {
        let message =
            "it lies on another device; upload it with the Device that loaded this program";
        (memory.queue().context() == program.queue.context())
            .then(|| memory.handle())
            .ok_or_else(|| invalid(message.into()))
    };
    let handle = match argument {
        Argument::Value(_, bytes) => return Ok(bytes.to_vec()),
        Argument::Resident(own) => {
            resident(&own.memory).and_then(|handle| own.check_seen(program.seen()).map(|()| handle))
        }
        Argument::ResidentArray(_, own) => resident(&own.memory),
        Argument::Array { .. } | Argument::Snapshot { .. } => copied(program, argument, staged),
    };
    Ok(handle?.0.to_ne_bytes().into())
}

fn copied(program: &Program, argument: &Argument, staged: &mut Vec<Staged>) -> Result<Address> {
    let (queue, (bytes, comes_back)) = (&program.queue, argument.host_bytes().unwrap_or_default());
    let (start, len) = (Address::of(bytes.as_ptr()), bytes.len());
    let is_snapshot = matches!(argument, Argument::Snapshot { .. });
    for other in staged
        .iter_mut()
        .filter(|other| other.start < start + len && start < other.start + other.len)
    {
        if (other.start, other.len, other.snapshot().is_some()) == (start, len, is_snapshot) {
            other.comes_back |= comes_back;
            return Ok(other.handle());
        }
        if comes_back || other.comes_back {
            return Err(invalid("it overlaps another argument, so one's changes would be lost; pass the whole once, and an offset".into()));
        }
    }
    let copy = match argument {
        Argument::Snapshot { image, .. } => Copied::Snapshot(DeviceSnapshot::upload(
            queue,
            image,
            Accepted::default(),
            program.seen(),
        )?),
        _ => {
            let memory = queue.clone().allocate(len.max(1), WORD)?;
            if len > 0 {
                memory.write(0, bytes)?;
            }
            Copied::Array(memory)
        }
    };
    staged.push(Staged { start, len, comes_back, copy });
    Ok(staged[staged.len() - 1].handle())
}
