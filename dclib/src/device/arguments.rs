//! A kernel's arguments, and whether they fit its parameters.
#![forbid(unsafe_code)]

use super::{
    module::{ParameterShape, no_kernel},
    parts::DeviceArray,
    program::Program,
    transfer::DeviceSnapshot,
};
use crate::base::error::{Code, Error, Result};
use hpvm_format::{
    WORD,
    image::Image,
    kernels::{Parameter, Value},
};

pub enum Argument<'a> {
    Value(Value, &'a [u8]),
    Array {
        element: Value,
        bytes: &'a [u8],
        comes_back: bool,
    },
    Snapshot {
        image: Box<Image<'a>>,
        comes_back: bool,
    },
    Resident(&'a DeviceSnapshot),
    /// With the type of its elements.
    ResidentArray(Value, &'a DeviceArray),
}

pub fn invalid(message: String) -> Error {
    Error::new(Code::InvalidArgument, message)
}

impl Argument<'_> {
    fn kind(&self) -> Parameter {
        match *self {
            Self::Value(value, _) => Parameter::Value(value),
            Self::Array { element, .. } | Self::ResidentArray(element, _) => {
                Parameter::Array(Some(element))
            }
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

    fn has_shape(&self, shape: ParameterShape) -> bool {
        let value = if let Self::Value(value, _) = *self { Some(value) } else { None };
        shape.is_pointer.is_none_or(|is_pointer| is_pointer == value.is_none())
            && shape.size.is_none_or(|size| size == value.map_or(WORD, Value::size))
            && shape
                .is_float
                .is_none_or(|is_float| is_float == matches!(value, Some(Value::Float(_))))
    }

    /// Its bytes on the host, if they need a copy on the device, and whether that comes back.
    pub(super) fn host_bytes(&self) -> Option<(&[u8], bool)> {
        match *self {
            Self::Array { bytes, comes_back, .. } => Some((bytes, comes_back)),
            Self::Snapshot { ref image, comes_back } => Some((image.bytes, comes_back)),
            Self::Value(..) | Self::Resident(_) | Self::ResidentArray(..) => None,
        }
    }
}

fn describe(shape: ParameterShape) -> String {
    match shape {
        ParameterShape { is_pointer: Some(true), .. } => "a pointer".into(),
        ParameterShape { is_float: Some(true), size: Some(size), .. } => {
            Value::Float(size).to_string()
        }
        ParameterShape { is_float: Some(false), size: Some(size), .. } => {
            Value::Integer(size).to_string()
        }
        ParameterShape { size: Some(size), .. } => format!("{size} bytes"),
        _ => "a value".into(),
    }
}

/// Checks as much as the bundle or the driver says of the kernel.
pub fn check(program: &Program, kernel: &str, arguments: &[Argument]) -> Result {
    let listed = program.listed(kernel).map(|own| own.0);
    // For each parameter, what it is, unless its argument fits.
    let mismatches: Vec<_> = match listed {
        Some(own) => (own.parameters.iter().enumerate())
            .map(|(index, &wanted)| {
                let fits = arguments.get(index).is_some_and(|given| given.fits(wanted));
                (!fits).then(|| format!("{wanted} in {own}"))
            })
            .collect(),
        None if !program.manifest.kernels.is_empty() => {
            let names: Vec<_> = match &program.manifest.details {
                Some(details) => details.kernels.iter().map(|own| own.name.as_str()).collect(),
                None => program.manifest.kernels.iter().map(|own| own.name.as_str()).collect(),
            };
            return Err(no_kernel(&names.join(", ")));
        }
        None => {
            let Some(shapes) = program.module.parameters(kernel)? else { return Ok(()) };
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
    match mismatches.into_iter().enumerate().find_map(|(index, wanted)| Some((index, wanted?))) {
        Some((index, wanted)) => Err(invalid(format!(
            "{} is {}, and its parameter is {wanted}; pass that very type, and build the bundle from the same definitions",
            numbered(index),
            arguments[index].kind()
        ))),
        None => Ok(()),
    }
}

pub fn numbered(index: usize) -> String {
    format!("argument {}", index + 1)
}
