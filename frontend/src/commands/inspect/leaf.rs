//! The values that have no parts: how they are read, and how people are shown them.

use super::names::is_active;
use hpvm_format::schema::{BitField, Kind, Type};
use std::fmt::{self, Display, Write};

#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    Null,
    Bool(bool),
    Signed(i128),
    Unsigned(u128),
    Single(f32),
    Double(f64),
    Text(Text<'a>),
    /// What the schema gives no meaning, and how many more bytes of it are left out.
    Bytes(&'a [u8], usize),
    /// A pointer's bits.
    Untracked(usize),
    /// Nothing is said of a pointer's target here.
    Elsewhere,
}

#[derive(Clone, Copy)]
pub struct Text<'a> {
    /// UTF-8, UTF-16 or UTF-32 by the size of a `unit`, and not always valid.
    pub bytes: &'a [u8],
    pub unit: usize,
    /// The rest of its array from the terminator on, unless that is all zeros.
    pub tail: &'a [u8],
    /// In units.
    pub left_out: usize,
}

/// Of up to 16 bytes.
fn unsigned(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
}

/// `width` is from 1 to 128.
fn integer(bits: u128, width: usize, is_signed: bool) -> Leaf<'static> {
    let spare = 128 - width;
    if is_signed { Leaf::Signed((bits << spare) as i128 >> spare) } else { Leaf::Unsigned(bits) }
}

/// The nearest `f64` to x87's 80 bits.
fn extended(bits: u128) -> f64 {
    let (mantissa, exponent) = (bits as u64, (bits >> 64) as i32 & 0x7fff);
    let magnitude = match exponent {
        0x7fff if mantissa << 1 == 0 => f64::INFINITY,
        0x7fff => f64::NAN,
        _ if mantissa == 0 => 0.0,
        _ => {
            // In two steps, since the scale alone may be out of range.
            let power = exponent - 16383 - 63;
            mantissa as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2)
        }
    };
    if bits >> 79 & 1 == 0 { magnitude } else { -magnitude }
}

impl<'a> Leaf<'a> {
    /// A number if `ty` is one, and otherwise its bytes.
    pub fn read(ty: &Type, bytes: &'a [u8]) -> Self {
        match (&ty.kind, bytes.len()) {
            (Kind::Bool, 1) if bytes[0] <= 1 => Self::Bool(bytes[0] == 1),
            (Kind::Bool, 1) => Self::Unsigned(bytes[0].into()),
            (&(Kind::Integer { is_signed } | Kind::Byte { is_signed }), len @ 1..=16) => {
                integer(unsigned(bytes), 8 * len, is_signed)
            }
            (Kind::Float, 4) => Self::Single(f32::from_bits(unsigned(bytes) as u32)),
            (Kind::Float, 8) => Self::Double(f64::from_bits(unsigned(bytes) as u64)),
            (_, 16) if ty.name == "long double" && cfg!(target_arch = "x86_64") => {
                Self::Double(extended(unsigned(bytes)))
            }
            _ => Self::Bytes(bytes, 0),
        }
    }

    /// `record` starts with the field's record.
    pub fn bit_field(field: &BitField, record: &[u8]) -> Self {
        let width = field.width.min(128);
        let bit = |index: usize| record.get(index / 8).map_or(0, |byte| byte >> (index % 8) & 1);
        let bits = (field.first_bit..field.first_bit + width).rev().map(bit);
        let bits = bits.fold(0, |value, bit| value << 1 | u128::from(bit));
        integer(bits, width.max(1), field.is_signed)
    }

    /// How many bytes it takes to show, as far as that varies.
    pub fn weight(&self) -> usize {
        match self {
            Self::Text(text) => text.bytes.len() + text.tail.len(),
            Self::Bytes(bytes, _) => bytes.len(),
            _ => 0,
        }
    }

    /// With at most this many units of text or bytes.
    pub fn shortened(self, limit: usize) -> Self {
        match self {
            Self::Bytes(bytes, _) if bytes.len() > limit => {
                Self::Bytes(&bytes[..limit], bytes.len() - limit)
            }
            Self::Text(text) if text.bytes.len() / text.unit > limit => {
                let is_inside_character = |&index: &usize| match text.unit {
                    1 => text.bytes[index] & 0xc0 == 0x80,
                    2 => text.bytes[2 * index + 1] & 0xfc == 0xdc,
                    _ => false,
                };
                let cut = (0..=limit).rev().take(4).find(|index| !is_inside_character(index));
                let (bytes, rest) = text.bytes.split_at(cut.unwrap_or(limit) * text.unit);
                Self::Text(Text { bytes, tail: &[], left_out: rest.len() / text.unit, ..text })
            }
            _ => self,
        }
    }
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8], unit: usize) -> Self {
        Self { bytes, unit, tail: &[], left_out: 0 }
    }

    /// What comes before the first zero, or all of it.
    pub fn terminated(bytes: &'a [u8], unit: usize) -> Self {
        let len = bytes.chunks_exact(unit).take_while(|own| own.iter().any(|&byte| byte != 0));
        Self::new(&bytes[..len.count() * unit], unit)
    }

    /// An array of `char`, if it looks like text.
    pub fn in_array(bytes: &'a [u8]) -> Option<Self> {
        let text = Self::terminated(bytes, 1);
        let tail = &bytes[text.bytes.len()..];
        if tail.iter().all(|&byte| byte == 0) {
            Some(text).filter(Self::is_readable)
        } else {
            Some(Self { tail, ..text }).filter(|text| !text.bytes.is_empty() && text.is_readable())
        }
    }

    pub fn is_readable(&self) -> bool {
        let is_readable = |c: char| !c.is_control() || matches!(c, '\t' | '\n' | '\r' | '\x1b');
        self.characters().all(|c| c.is_ok_and(is_readable))
    }

    /// A unit that is no part of a character is an error.
    pub fn characters(&self) -> Box<dyn Iterator<Item = Result<char, u128>> + 'a> {
        let units = self.bytes.chunks_exact(self.unit).map(unsigned);
        match self.unit {
            1 => Box::new(self.bytes.utf8_chunks().flat_map(|chunk| {
                let invalid = chunk.invalid().iter().map(|&byte| Err(byte.into()));
                chunk.valid().chars().map(Ok).chain(invalid)
            })),
            2 => Box::new(
                char::decode_utf16(units.map(|unit| unit as u16))
                    .map(|c| c.map_err(|error| error.unpaired_surrogate().into())),
            ),
            _ => Box::new(
                units.map(|unit| u32::try_from(unit).ok().and_then(char::from_u32).ok_or(unit)),
            ),
        }
    }
}

pub struct Hex<'a>(pub &'a [u8]);

impl Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for c in self.characters() {
            match c {
                Ok(c) if is_active(c) || matches!(c, '"' | '\\') => c.escape_default().fmt(f)?,
                Ok(c) => f.write_char(c)?,
                Err(unit) => write!(f, "\\x{{{unit:x}}}")?,
            }
        }
        match (self.left_out, self.tail.len()) {
            (0, 0) => f.write_char('"'),
            (0, tail) => write!(f, "\" and {tail} more bytes"),
            (left_out, _) => write!(f, "\" ... {left_out} more"),
        }
    }
}

impl Display for Leaf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Unsigned(value) => value.fmt(f),
            // `Debug` has an exponent where `Display` has hundreds of digits.
            Self::Single(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
            Self::Text(text) => text.fmt(f),
            Self::Bytes(bytes, 0) => write!(f, "<{}>", Hex(bytes)),
            Self::Bytes(bytes, left_out) => write!(f, "<{}> ... {left_out} more", Hex(bytes)),
            Self::Untracked(bits) => write!(f, "untracked {bits:#x}"),
            Self::Elsewhere => Ok(()),
        }
    }
}
