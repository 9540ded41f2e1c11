//! What `hetero-dc kernel` says of an image, in its keys, so that the loader can check a launch.
//!
//! `hpvm.kernels` is like `trace(snapshot,f32*,i32) reset(struct16:FINGERPRINT)`. Each
//! `hpvm.root.FINGERPRINT` is the description of a type that the kernels use, in hexadecimal.
//! `hpvm.details` is a `Details`, likewise.

mod details;

pub use details::{
    Details, FIRST_TEXT, LOADER_ENTRY, MOVED, Needs, OVERFLOWED, PARTED, REFUSED, Token,
};

use crate::{Cause, Refusal, Result, bundle::Image, schema::Description};
use std::fmt;

const KERNELS: &str = "hpvm.kernels";
const DETAILS: &str = "hpvm.details";
const ROOT: &str = "hpvm.root.";

/// Plain data, with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Integer(usize),
    Float(usize),
    /// With its type's fingerprint, or zero if that is not known.
    Struct(usize, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Snapshot,
    /// Without a type it is `void*`.
    Array(Option<Value>),
    Value(Value),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Default)]
pub struct Manifest {
    pub kernels: Vec<Kernel>,
    /// Each with its fingerprint.
    pub roots: Vec<(u64, Description)>,
    /// The first release wrote none, and no entry points for the loader.
    pub details: Option<Details>,
}

impl Value {
    pub fn size(self) -> usize {
        let (Self::Integer(size) | Self::Float(size) | Self::Struct(size, _)) = self;
        size
    }

    fn parse(text: &str) -> Option<Self> {
        let number = |prefix: &str| text.strip_prefix(prefix)?.parse::<usize>().ok();
        let bits = |prefix| number(prefix).map(|bits| bits / 8);
        (bits("i").map(Self::Integer)).or_else(|| bits("f").map(Self::Float)).or_else(|| {
            let (size, fingerprint) = text.strip_prefix("struct")?.split_once(':')?;
            Some(Self::Struct(size.parse().ok()?, u64::from_str_radix(fingerprint, 16).ok()?))
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Integer(size) => write!(f, "i{}", size.saturating_mul(8)),
            Self::Float(size) => write!(f, "f{}", size.saturating_mul(8)),
            Self::Struct(size, fingerprint) => write!(f, "struct{size}:{fingerprint:x}"),
        }
    }
}

impl Parameter {
    fn parse(text: &str) -> Option<Self> {
        Some(match (text, text.strip_suffix('*')) {
            ("snapshot", _) => Self::Snapshot,
            (_, Some("void")) => Self::Array(None),
            (_, Some(element)) => Self::Array(Some(Value::parse(element)?)),
            (_, None) => Self::Value(Value::parse(text)?),
        })
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Snapshot => f.write_str("snapshot"),
            Self::Array(None) => f.write_str("void*"),
            Self::Array(Some(element)) => write!(f, "{element}*"),
            Self::Value(value) => value.fmt(f),
        }
    }
}

impl Kernel {
    fn parse(text: &str) -> Option<Self> {
        let (name, list) = text.strip_suffix(')')?.split_once('(')?;
        let parameters = list.split_terminator(',').map(Parameter::parse).collect::<Option<_>>()?;
        Some(Self { name: name.into(), parameters })
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(Parameter::to_string).collect();
        write!(f, "{}({})", self.name, parameters.join(","))
    }
}

fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn from_hex(text: &[u8]) -> Option<Vec<u8>> {
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    text.chunks(2).map(byte).collect()
}

impl Manifest {
    pub fn strings(&self) -> Vec<(String, String)> {
        let kernels: Vec<_> = self.kernels.iter().map(Kernel::to_string).collect();
        let roots = self.roots.iter().map(|(fingerprint, description)| {
            (format!("{ROOT}{fingerprint:016x}"), to_hex(&description.encode()))
        });
        let details = self.details.iter().filter_map(|own| postcard::to_allocvec(own).ok());
        let details = details.map(|bytes| (DETAILS.into(), to_hex(&bytes)));
        [(KERNELS.into(), kernels.join(" "))].into_iter().chain(roots).chain(details).collect()
    }

    /// It is empty for an image that another tool has made.
    pub fn of(image: &Image) -> Result<Self> {
        Self::parse(image).ok_or_else(|| {
            let message = "the bundle is damaged: its list of kernels and types cannot be read; \
                           build it again with hetero-dc kernel";
            Refusal::new(Cause::Damaged, message)
        })
    }

    fn parse(image: &Image) -> Option<Self> {
        let kernels = str::from_utf8(image.get(KERNELS).unwrap_or_default()).ok()?;
        let roots = image.strings.iter().filter_map(|(key, value)| {
            Some((str::from_utf8(key).ok()?.strip_prefix(ROOT)?, *value))
        });
        let roots = roots.map(|(fingerprint, hex)| {
            let description = Description::decode(&from_hex(hex)?).ok()?;
            Some((u64::from_str_radix(fingerprint, 16).ok()?, description))
        });
        let kernels: Vec<_> =
            kernels.split_terminator(' ').map(Kernel::parse).collect::<Option<_>>()?;
        let details = match image.get(DETAILS) {
            Some(hex) => {
                let details: Details = postcard::from_bytes(&from_hex(hex)?).ok()?;
                Some((details.kernels.len() == kernels.len()).then_some(details)?)
            }
            None => None,
        };
        Some(Self { kernels, roots: roots.collect::<Option<_>>()?, details })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_reads_back_and_a_damaged_one_does_not() {
        for text in ["k()", "trace(snapshot,f32*,void*,i64,struct12:ab,struct3:1*)"] {
            assert_eq!(Kernel::parse(text).unwrap().to_string(), text);
        }
        for text in ["k", "k(", "k(i)", "k(snapshot*)", "k(,i32)"] {
            assert_eq!(Kernel::parse(text), None, "{text}");
        }
    }
}
