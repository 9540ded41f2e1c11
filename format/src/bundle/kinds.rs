//! What an image is, and which runtime it is for. Unknown numbers are kept, since LLVM adds kinds.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageKind(pub u16);

impl ImageKind {
    pub const NONE: Self = Self(0);
    pub const OBJECT: Self = Self(1);
    pub const BITCODE: Self = Self(2);
    pub const CUBIN: Self = Self(3);
    pub const FATBINARY: Self = Self(4);
    pub const PTX: Self = Self(5);
    /// LLVM 19 and 22 have no name for this number, and carry it along.
    pub const SPIRV: Self = Self(6);

    /// Each kind's name and file extension, in the order of their numbers.
    const KNOWN: [(&str, &str); 7] = [
        ("none", "bin"),
        ("object", "o"),
        ("bitcode", "bc"),
        ("cubin", "cubin"),
        ("fatbinary", "fatbin"),
        ("ptx", "s"),
        ("spirv", "spv"),
    ];

    pub fn from_extension(extension: &[u8]) -> Self {
        if extension == b"ptx" {
            return Self::PTX;
        }
        let known = Self::KNOWN.iter().position(|(_, other)| other.as_bytes() == extension);
        known.map_or(Self::NONE, |number| Self(number as u16))
    }

    /// The one from which LLVM's packager infers this kind.
    pub fn extension(self) -> &'static str {
        Self::KNOWN.get(usize::from(self.0)).unwrap_or(&Self::KNOWN[0]).1
    }
}

impl fmt::Display for ImageKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match Self::KNOWN.get(usize::from(self.0)) {
            Some((name, _)) => f.pad(name),
            None => self.0.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OffloadKind(pub u16);

impl OffloadKind {
    pub const NONE: Self = Self(0);
    pub const OPENMP: Self = Self(1);
    pub const CUDA: Self = Self(2);
    /// LLVM 19 counts the kinds, where LLVM 22 gives each a bit.
    pub const HIP_OF_LLVM_19: Self = Self(3);
    pub const HIP: Self = Self(4);
    pub const SYCL: Self = Self(8);

    const KNOWN: [(&str, Self); 6] = [
        ("none", Self::NONE),
        ("openmp", Self::OPENMP),
        ("cuda", Self::CUDA),
        ("hip", Self::HIP),
        ("hip", Self::HIP_OF_LLVM_19),
        ("sycl", Self::SYCL),
    ];

    /// Takes a number as well as a name.
    pub fn from_name(name: &str) -> Option<Self> {
        let known = Self::KNOWN.iter().find(|(other, _)| *other == name).map(|&(_, kind)| kind);
        known.or_else(|| name.parse().ok().map(Self))
    }

    /// The number that LLVM 22 has for the same runtime.
    pub fn canonical(self) -> Self {
        if self == Self::HIP_OF_LLVM_19 { Self::HIP } else { self }
    }
}

impl fmt::Display for OffloadKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match Self::KNOWN.iter().find(|(_, kind)| kind == self) {
            Some((name, _)) => f.pad(name),
            None => self.0.fmt(f),
        }
    }
}
