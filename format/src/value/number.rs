//! Decodes numbers.

use crate::schema::{BitField, Kind, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Bool(bool),
    /// Also an enum or a character, by its type's sign.
    Signed(i128),
    /// Also a `bool` that is neither true nor false.
    Unsigned(u128),
    Single(f32),
    /// Also the nearest to an x87 `long double`.
    Double(f64),
}

/// Of up to 16 bytes.
pub(super) fn unsigned(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte))
}

/// `width` is from 1 to 128.
pub(super) fn integer(bits: u128, width: usize, is_signed: bool) -> Number {
    let spare = 128 - width;
    if is_signed {
        Number::Signed((bits << spare) as i128 >> spare)
    } else {
        Number::Unsigned(bits)
    }
}

/// The nearest `f64` to x87's 80 bits.
pub(super) fn extended(bits: u128) -> f64 {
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

impl Number {
    /// Its two's complement, if it is an integer.
    pub fn bits(self) -> Option<u128> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Signed(value) => Some(value as u128),
            Self::Unsigned(value) => Some(value),
            Self::Single(_) | Self::Double(_) => None,
        }
    }

    /// `None` unless `ty` is a number of a size that can be decoded.
    pub(super) fn read(ty: &Type, bytes: &[u8]) -> Option<Self> {
        Some(match (&ty.kind, bytes.len()) {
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
            _ => return None,
        })
    }

    /// `record` starts with the field's record.
    pub(super) fn bit_field(field: &BitField, record: &[u8]) -> Self {
        let width = field.width.min(128);
        let bit = |index: usize| record.get(index / 8).map_or(0, |byte| byte >> (index % 8) & 1);
        let bits = (field.first_bit..field.first_bit + width).rev().map(bit);
        let bits = bits.fold(0, |value, bit| value << 1 | u128::from(bit));
        integer(bits, width.max(1), field.is_signed)
    }
}
