//! Runs a kernel: checks its arguments, moves them to the device, and brings them back.
#![allow(unsafe_code)]

use super::{
    Memory, Shape,
    program::Program,
    transfer::{Accepted, Allocation, DeviceSnapshot},
};
use crate::base::{
    address::Address,
    buffer::Buffer,
    error::{Code, Error, Result},
};
use hpvm_format::{
    WORD,
    header::Header,
    image::Image,
    kernels::{Parameter, Value},
    schema::{Description, TypeId, check_same},
};

pub enum Argument<'a> {
    Value(Value, &'a [u8]),
    Array { element: Value, bytes: &'a [u8], comes_back: bool },
    Snapshot { image: Box<Image<'a>>, comes_back: bool },
    Resident(&'a DeviceSnapshot),
}

/// Memory of the host's, and its copy on the device.
struct Staged {
    start: Address,
    len: usize,
    comes_back: bool,
    copy: Copied,
}

enum Copied {
    Array(Allocation),
    Snapshot(DeviceSnapshot),
}

fn invalid(message: String) -> Error {
    Error::new(Code::InvalidArgument, message)
}

impl Argument<'_> {
    fn kind(&self) -> Parameter {
        match *self {
            Self::Value(value, _) => Parameter::Value(value),
            Self::Array { element, .. } => Parameter::Array(Some(element)),
            Self::Snapshot { .. } | Self::Resident(_) => Parameter::Snapshot,
        }
    }

    fn fits(&self, parameter: Parameter) -> bool {
        let is_like = |own, wanted| match (own, wanted) {
            (Value::Struct(size, 0), Value::Struct(other, _)) => size == other,
            _ => own == wanted,
        };
        match (self.kind(), parameter) {
            (Parameter::Value(own), Parameter::Value(wanted)) => is_like(own, wanted),
            (Parameter::Array(Some(own)), Parameter::Array(wanted)) => {
                wanted.is_none_or(|wanted| is_like(own, wanted))
            }
            (own, wanted) => own == wanted,
        }
    }

    fn has_shape(&self, shape: Shape) -> bool {
        let value = if let Self::Value(value, _) = *self { Some(value) } else { None };
        shape.is_pointer.is_none_or(|is_pointer| is_pointer == value.is_none())
            && shape.size.is_none_or(|size| size == value.map_or(WORD, Value::size))
            && shape
                .is_float
                .is_none_or(|is_float| is_float == matches!(value, Some(Value::Float(_))))
    }

    /// Its bytes on the host, if they need a copy on the device, and whether that comes back.
    fn host_bytes(&self) -> Option<(&[u8], bool)> {
        match *self {
            Self::Array { bytes, comes_back, .. } => Some((bytes, comes_back)),
            Self::Snapshot { ref image, comes_back } => Some((image.bytes, comes_back)),
            Self::Value(..) | Self::Resident(_) => None,
        }
    }
}

fn describe(shape: Shape) -> String {
    match shape {
        Shape { is_pointer: Some(true), .. } => "a pointer".into(),
        Shape { is_float: Some(true), size: Some(size), .. } => Value::Float(size).to_string(),
        Shape { is_float: Some(false), size: Some(size), .. } => Value::Integer(size).to_string(),
        Shape { size: Some(size), .. } => format!("{size} bytes"),
        _ => "a value".into(),
    }
}

impl Staged {
    fn memory(&self) -> Memory {
        match &self.copy {
            Copied::Array(allocation) => allocation.memory,
            Copied::Snapshot(snapshot) => snapshot.allocation.memory,
        }
    }

    fn fetch(&self) -> Result<Buffer> {
        match &self.copy {
            Copied::Snapshot(snapshot) => snapshot.download_for(snapshot.host_base()),
            Copied::Array(Allocation { queue, memory }) => {
                let buffer = Buffer::new(self.len)?;
                // SAFETY: the buffer has this many bytes, and nothing else refers to it.
                let bytes =
                    unsafe { std::slice::from_raw_parts_mut(buffer.bytes().pointer(), self.len) };
                queue.read(*memory, bytes).map(|()| buffer)
            }
        }
    }

    /// # Safety
    /// The host's memory is writable, and nothing refers to it.
    unsafe fn store(&self, fetched: &Buffer) {
        // SAFETY: the caller's promise, and `fetched` is as long as the original.
        unsafe {
            match &self.copy {
                Copied::Snapshot(snapshot) => {
                    snapshot.store(fetched, self.start.bytes_mut(self.len))
                }
                Copied::Array(_) => {
                    self.start.pointer::<u8>().copy_from(fetched.bytes().pointer(), self.len)
                }
            }
        }
    }
}

impl Program {
    /// # Safety
    /// The arguments that come back are writable, and no other thread uses them meanwhile.
    pub unsafe fn launch(
        &self,
        kernel: &str,
        threads: [usize; 3],
        arguments: Vec<Argument>,
    ) -> Result {
        self.check(kernel, &arguments)?;
        if threads.contains(&0) {
            return Ok(());
        }
        if threads
            .into_iter()
            .try_fold(1, usize::checked_mul)
            .is_none_or(|all| all > isize::MAX as usize)
        {
            return Err(invalid(format!("{threads:?} threads are too many; is a count negative?")));
        }
        let (mut staged, mut handles) = (Vec::new(), Vec::new());
        for (index, argument) in arguments.iter().enumerate() {
            let memory =
                self.stage(argument, &mut staged).map_err(|error| error.about(numbered(index)))?;
            handles.push(memory.map_or(0, |memory| memory.handle.0).to_ne_bytes());
        }
        let values = arguments.iter().zip(&handles).map(|(argument, handle)| match *argument {
            Argument::Value(_, bytes) => bytes,
            _ => handle.as_slice(),
        });
        self.module.run(kernel, threads, &values.collect::<Vec<_>>())?;
        self.check_refusals(&arguments, &staged)?;
        drop(arguments);

        // All is fetched before anything is stored, so that a failure changes nothing.
        let returning = staged.iter().filter(|own| own.comes_back && own.len > 0);
        let fetched = returning.map(|own| Ok((own, own.fetch()?))).collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller's promise, and the arguments are gone.
        fetched.iter().for_each(|(own, buffer)| unsafe { own.store(buffer) });
        Ok(())
    }

    fn check(&self, kernel: &str, arguments: &[Argument]) -> Result {
        let listed = self.manifest.kernels.iter().find(|own| own.name == kernel);
        // For each parameter, what it is, unless its argument fits.
        let mismatches: Vec<_> = match listed {
            Some(own) => (own.parameters.iter().enumerate())
                .map(|(index, &wanted)| {
                    let fits = arguments.get(index).is_some_and(|given| given.fits(wanted));
                    (!fits).then(|| format!("{wanted} in {own}"))
                })
                .collect(),
            None if !self.manifest.kernels.is_empty() => {
                let names: Vec<_> =
                    self.manifest.kernels.iter().map(|own| own.name.as_str()).collect();
                return Err(super::no_kernel(&names.join(", ")));
            }
            None => {
                let Some(shapes) = self.module.parameters(kernel)? else { return Ok(()) };
                let mismatch = |(index, shape)| {
                    let fits =
                        arguments.get(index).is_some_and(|given: &Argument| given.has_shape(shape));
                    (!fits).then(|| describe(shape))
                };
                shapes.into_iter().enumerate().map(mismatch).collect()
            }
        };
        if mismatches.len() != arguments.len() {
            let (wanted, given) = (mismatches.len(), arguments.len());
            return Err(invalid(format!(
                "it takes {wanted} arguments, and got {given}; pass one for each parameter"
            )));
        }
        match mismatches.into_iter().enumerate().find_map(|(index, wanted)| Some((index, wanted?)))
        {
            Some((index, wanted)) => Err(invalid(format!(
                "{} is {}, and its parameter is {wanted}; pass that very type, and build the bundle from the same definitions",
                numbered(index),
                arguments[index].kind()
            ))),
            None => Ok(()),
        }
    }

    /// Gives the argument's memory on the device, unless it is a value.
    fn stage(&self, argument: &Argument, staged: &mut Vec<Staged>) -> Result<Option<Memory>> {
        if let Argument::Resident(DeviceSnapshot { allocation, .. }) = argument {
            if allocation.queue.context() != self.queue.context() {
                return Err(invalid(
                    "it lies on another device; upload it with the Device that loaded this program"
                        .into(),
                ));
            }
            return Ok(Some(allocation.memory));
        }
        let Some((bytes, comes_back)) = argument.host_bytes() else { return Ok(None) };
        let (start, len) = (Address::of(bytes.as_ptr()), bytes.len());
        let is_snapshot = matches!(argument, Argument::Snapshot { .. });
        for other in staged
            .iter_mut()
            .filter(|other| other.start < start + len && start < other.start + other.len)
        {
            if (other.start, other.len, matches!(other.copy, Copied::Snapshot(_)))
                == (start, len, is_snapshot)
            {
                other.comes_back |= comes_back;
                return Ok(Some(other.memory()));
            }
            if comes_back || other.comes_back {
                return Err(invalid("it overlaps another argument, so one's changes would be lost; pass the whole once, and an offset".into()));
            }
        }
        let copy = match argument {
            Argument::Snapshot { image, .. } => {
                Copied::Snapshot(DeviceSnapshot::upload(&self.queue, image, Accepted::default())?)
            }
            _ => {
                let allocation = Allocation::new(&self.queue, len.max(1), WORD)?;
                if len > 0 {
                    self.queue.write(allocation.memory, 0, bytes)?;
                }
                Copied::Array(allocation)
            }
        };
        staged.push(Staged { start, len, comes_back, copy });
        Ok(staged.last().map(Staged::memory))
    }

    /// Asks every snapshot, so that none keeps a refusal for a later launch to find.
    fn check_refusals(&self, arguments: &[Argument], staged: &[Staged]) -> Result {
        let mut first = Ok(());
        for (index, argument) in arguments.iter().enumerate() {
            let on_device = match argument {
                Argument::Resident(snapshot) => Some(*snapshot),
                Argument::Snapshot { image, .. } => staged.iter().find_map(|own| match &own.copy {
                    Copied::Snapshot(copy) if own.start == Address::of(image.bytes.as_ptr()) => {
                        Some(copy)
                    }
                    _ => None,
                }),
                _ => None,
            };
            let Some(snapshot) = on_device else { continue };
            if let Some(header) = snapshot.take_refusal()? {
                first = first
                    .and_then(|()| Err(self.explain(snapshot, &header)?.about(numbered(index))));
            }
        }
        first
    }

    /// Says how the root differs from the one that the kernel wanted, if the bundle describes that.
    fn explain(&self, snapshot: &DeviceSnapshot, header: &Header) -> Result<Error> {
        let copy = snapshot.download()?;
        // SAFETY: the copy is a whole snapshot.
        let image = Image::new(unsafe { copy.bytes().bytes(header.size as usize) })?;
        let stored = Description::decode(image.schema())?.schema;
        let wanted = self.manifest.roots.iter().find(|(own, _)| header.was_wanted_as(*own));
        let difference = wanted.and_then(|(_, wanted)| {
            check_same((&stored, TypeId::ROOT), (&wanted.schema, TypeId::ROOT)).err()
        });
        Ok(match difference {
            Some(difference) => difference.into(),
            None => header
                .kernel_refusal()
                .map_or_else(|| Error::internal("no refusal"), Error::from)
                .about(format_args!("a `{}`", stored.name(TypeId::ROOT))),
        })
    }
}

pub fn numbered(index: usize) -> String {
    format!("argument {}", index + 1)
}
