//! Converts a number to another type, if that holds it exactly.

use super::names;
use crate::schema::{BitField, Kind, Type};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Integer {
        is_signed: bool,
    },
    Bool,
    /// The widths of its exponent and of its fraction. The x87 also stores the bit before the fraction.
    Float {
        exponent: u32,
        fraction: u32,
        has_leading_bit: bool,
    },
}

/// How a number lies in the bytes from its first on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub format: Format,
    pub first_bit: u32,
    pub width: u32,
}

/// Any value of any format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exact {
    /// It is `digits` times two to the `power`.
    Finite {
        is_negative: bool,
        digits: u128,
        power: i32,
    },
    Infinite {
        is_negative: bool,
    },
    NotANumber,
}

const fn float(exponent: u32, fraction: u32) -> Format {
    Format::Float { exponent, fraction, has_leading_bit: false }
}

const SINGLE: Format = float(8, 23);
const DOUBLE: Format = float(11, 52);

fn mask(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

impl Exact {
    pub fn of_integer(value: i128) -> Self {
        Self::Finite { is_negative: value < 0, digits: value.unsigned_abs(), power: 0 }
    }

    /// Its sign, and its magnitude if that is whole and has at most 128 bits.
    fn whole(self) -> Option<(bool, u128)> {
        let Self::Finite { is_negative, digits, power } = self else { return None };
        let magnitude = match power {
            _ if digits == 0 => 0,
            0.. => (power as u32 <= digits.leading_zeros()).then(|| digits << power)?,
            _ => (-power as u32 <= digits.trailing_zeros()).then(|| digits >> -power)?,
        };
        Some((is_negative && magnitude > 0, magnitude))
    }

    /// Times `over`, and divided by `under`, if that is exact. Both are positive.
    pub fn scaled(self, over: i128, under: i128) -> Option<Self> {
        let Self::Finite { is_negative, digits, power } = self else { return Some(self) };
        let (spare, twos) = (digits.trailing_zeros() % 128, under.trailing_zeros());
        let (digits, odd) = ((digits >> spare).checked_mul(over as u128)?, under as u128 >> twos);
        let power = power + spare as i32 - twos as i32;
        digits.is_multiple_of(odd).then(|| Self::Finite {
            is_negative,
            digits: digits / odd,
            power,
        })
    }

    pub fn integer(self) -> Option<i128> {
        match self.whole()? {
            (true, magnitude) => 0_i128.checked_sub_unsigned(magnitude),
            (false, magnitude) => magnitude.try_into().ok(),
        }
    }
}

impl fmt::Display for Exact {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sign = |is_negative| if is_negative { "-" } else { "" };
        match (*self, self.whole()) {
            (_, Some((is_negative, magnitude))) => write!(out, "{}{magnitude}", sign(is_negative)),
            (Self::Finite { is_negative, digits, power }, _) => {
                // In two steps, since the scale alone may be out of range.
                let near = digits as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
                write!(out, "{}{near:?}", sign(is_negative))
            }
            (Self::Infinite { is_negative }, _) => write!(out, "{}infinity", sign(is_negative)),
            (Self::NotANumber, _) => out.write_str("NaN"),
        }
    }
}

impl Scalar {
    /// `None` unless it is a number or an enum.
    pub fn of(ty: &Type) -> Option<Self> {
        let format = match (&ty.kind, ty.name.as_str(), ty.size) {
            (Kind::Bool, _, 1) => Format::Bool,
            (&(Kind::Integer { is_signed } | Kind::Byte { is_signed }), _, 1..=16) => {
                Format::Integer { is_signed }
            }
            (Kind::Float, _, 4) => SINGLE,
            (Kind::Float, _, 8) | (Kind::Opaque, "long double", 8) => DOUBLE,
            (Kind::Opaque, "_Float16" | "__fp16", 2) => float(5, 10),
            (Kind::Opaque, "__bf16", 2) => float(8, 7),
            (Kind::Opaque, "__float128", 16) => float(15, 112),
            (Kind::Opaque, "long double", 16) => match ty.basic_notes().next() {
                None => {
                    let format =
                        Format::Float { exponent: 15, fraction: 63, has_leading_bit: true };
                    return Some(Self { format, first_bit: 0, width: 80 });
                }
                Some(note) if note.contains("quadruple") => float(15, 112),
                Some(_) => return None,
            },
            _ => return None,
        };
        Some(Self { format, first_bit: 0, width: 8 * ty.size as u32 })
    }

    /// It counts from the byte that has its first bit.
    pub fn of_bit_field(field: &BitField) -> Option<Self> {
        let format = Format::Integer { is_signed: field.is_signed };
        let first_bit = (field.first_bit % 8) as u32;
        (1..=128 - first_bit as usize).contains(&field.width).then_some(())?;
        Some(Self { format, first_bit, width: field.width as u32 })
    }

    pub fn is_enum(ty: &Type) -> bool {
        matches!(ty.kind, Kind::Integer { .. })
            && !ty.name.is_empty()
            && !names::is_number(&ty.name)
    }

    /// How many bytes it touches.
    pub fn size(self) -> usize {
        (self.first_bit + self.width).div_ceil(8) as usize
    }

    /// `around` has the 16 bytes from its first on.
    #[inline(always)]
    pub fn bits(self, around: u128) -> u128 {
        around >> self.first_bit & mask(self.width)
    }

    /// The bits that a value has in `to`, if that holds it exactly.
    #[inline(always)]
    pub fn convert(self, bits: u128, to: Self) -> Option<u128> {
        match (self.format, to.format) {
            (Format::Integer { is_signed }, Format::Integer { is_signed: wants_sign })
                if self.width <= 64 && to.width <= 64 =>
            {
                let spare = 64 - self.width;
                let is_negative = is_signed && ((bits as u64) << spare) >> 63 != 0;
                let value =
                    bits as u64 | if is_negative { u64::MAX << (self.width - 1) } else { 0 };
                let excess = if is_negative { !value } else { value };
                let fits = excess.checked_shr(to.width - u32::from(wants_sign)).unwrap_or(0) == 0;
                (fits && (wants_sign || !is_negative))
                    .then_some((value & u64::MAX >> (64 - to.width)).into())
            }
            (SINGLE, DOUBLE) => Some(f64::from(f32::from_bits(bits as u32)).to_bits().into()),
            _ => to.encode(self.decode(bits)),
        }
    }

    pub fn decode(self, bits: u128) -> Exact {
        let is_negative = bits >> (self.width - 1) != 0;
        let Format::Float { exponent, fraction, has_leading_bit } = self.format else {
            let is_negative = is_negative && self.format == Format::Integer { is_signed: true };
            let digits = if is_negative { bits.wrapping_neg() & mask(self.width) } else { bits };
            return Exact::Finite { is_negative, digits, power: 0 };
        };
        let stored = fraction + u32::from(has_leading_bit);
        let (biased, digits) = (bits >> stored & mask(exponent), bits & mask(stored));
        if biased == mask(exponent) {
            let is_infinite = digits & mask(fraction) == 0;
            return if is_infinite { Exact::Infinite { is_negative } } else { Exact::NotANumber };
        }
        Exact::Finite {
            is_negative,
            digits: digits | u128::from(biased > 0 && !has_leading_bit) << fraction,
            power: biased.max(1) as i32 - (mask(exponent - 1) as i32 + fraction as i32),
        }
    }

    pub fn encode(self, value: Exact) -> Option<u128> {
        let Format::Float { exponent, fraction, has_leading_bit } = self.format else {
            let (is_negative, magnitude) = value.whole()?;
            let most = match (self.format, is_negative) {
                (Format::Integer { is_signed: true }, _) => {
                    (mask(self.width) >> 1) + u128::from(is_negative)
                }
                (_, true) => 0,
                (Format::Bool, _) => 1,
                _ => mask(self.width),
            };
            let bits = if is_negative { magnitude.wrapping_neg() } else { magnitude };
            return (magnitude <= most).then_some(bits & mask(self.width));
        };
        let (is_negative, biased, digits) = match value {
            Exact::NotANumber => (false, mask(exponent), 3 << (fraction - 1)),
            Exact::Infinite { is_negative } => (is_negative, mask(exponent), 1 << fraction),
            Exact::Finite { is_negative, digits: 0, .. } => (is_negative, 0, 0),
            Exact::Finite { is_negative, digits, power } => {
                let bias = mask(exponent - 1) as i32;
                let biased = (power + digits.ilog2() as i32 + bias).max(0);
                let power = power - (biased.max(1) - bias - fraction as i32);
                let (_, digits) = Exact::Finite { is_negative, digits, power }.whole()?;
                (is_negative, Some(biased as u128).filter(|&own| own < mask(exponent))?, digits)
            }
        };
        let stored = fraction + u32::from(has_leading_bit);
        Some(u128::from(is_negative) << (self.width - 1) | biased << stored | digits & mask(stored))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scalar(format: Format, width: u32) -> Scalar {
        Scalar { format, first_bit: 0, width }
    }

    #[test]
    fn floats_convert_as_the_processor_has_it_if_nothing_is_lost() {
        let (single, double) = (scalar(SINGLE, 32), scalar(DOUBLE, 64));
        let extended =
            scalar(Format::Float { exponent: 15, fraction: 63, has_leading_bit: true }, 80);
        let long = scalar(Format::Integer { is_signed: true }, 64);
        let mut random = fastrand::Rng::with_seed(19);
        for round in 0..100_000 {
            let value = match round % 4 {
                0 => f64::from_bits(random.u64(..)),
                1 => f32::from_bits(random.u32(..)).into(),
                2 => f32::from_bits(random.u32(..1 << 24)).into(),
                _ => (random.i64(..) >> random.u32(..64)) as f64,
            };
            let (bits, near) = (value.to_bits().into(), value as f32);
            if value.is_nan() {
                assert!(f32::from_bits(double.convert(bits, single).unwrap() as u32).is_nan());
                continue;
            }
            let expected = (f64::from(near) == value).then_some(near.to_bits().into());
            assert_eq!(double.convert(bits, single), expected, "{value}");
            let is_whole = value.fract() == 0.0 && value.abs() < 2f64.powi(63);
            let expected = is_whole.then_some((value as i64 as u64).into());
            assert!(value == -2f64.powi(63) || double.convert(bits, long) == expected, "{value}");
            assert_eq!(
                extended.convert(double.convert(bits, extended).unwrap(), double),
                Some(bits)
            );
        }
        assert_eq!(long.convert((1 << 53) + 1, double), None);
        assert_eq!(long.convert(1, extended), Some(0x3fff << 64 | 1 << 63));
    }

    #[test]
    fn integers_of_any_width_convert_if_they_are_in_range() {
        let mut random = fastrand::Rng::with_seed(19);
        let range = |(is_signed, width): (bool, u32)| match is_signed {
            true => -(1_i128 << (width - 1))..1 << (width - 1),
            false => 0..1 << width,
        };
        for _ in 0..100_000 {
            let [from, to] = [(); 2].map(|()| (random.bool(), random.u32(1..=70)));
            let value = random.i128(range(from)) >> random.u32(..from.1);
            let [old, new] =
                [from, to].map(|(is_signed, width)| scalar(Format::Integer { is_signed }, width));
            let expected = range(to).contains(&value).then_some(value as u128 & mask(to.1));
            assert_eq!(old.convert(value as u128 & mask(from.1), new), expected, "{value} {to:?}");
        }
    }
}
