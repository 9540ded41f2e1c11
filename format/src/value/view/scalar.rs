//! The numbers that an array can have.

use crate::{
    schema::{Kind, Type},
    value::{Number, number},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
    /// Two floats.
    Complex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub class: Class,
    pub size: usize,
}

/// IEEE's 16 bits.
fn half(bits: u16) -> f32 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f32::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction * 2f32.powi(-24),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        _ => (1024.0 + fraction) * 2f32.powi(exponent - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

impl Scalar {
    pub fn of(ty: &Type) -> Option<Self> {
        let has_x87 = cfg!(target_arch = "x86_64");
        let class = match (&ty.kind, ty.name.as_str(), ty.size) {
            (Kind::Bool, _, 1) => Class::Bool,
            (&(Kind::Integer { is_signed } | Kind::Byte { is_signed }), _, 1 | 2 | 4 | 8 | 16) => {
                if is_signed {
                    Class::Signed
                } else {
                    Class::Unsigned
                }
            }
            (Kind::Float, _, 4 | 8) | (_, "_Float16" | "__fp16" | "Eigen::half", 2) => Class::Float,
            (_, "long double", 16) if has_x87 => Class::Float,
            (_, "std::complex<float>" | "_Complex float", 8)
            | (_, "std::complex<double>" | "_Complex double", 16) => Class::Complex,
            (_, "std::complex<long double>" | "_Complex long double", 32) if has_x87 => {
                Class::Complex
            }
            _ => return None,
        };
        Some(Self { class, size: ty.size })
    }

    /// Of as many bytes as it has. A complex number has a second part.
    pub fn read(self, bytes: &[u8]) -> (Number, Option<Number>) {
        let float = |bytes: &[u8]| match (number::unsigned(bytes), bytes.len()) {
            (bits, 2) => Number::Single(half(bits as u16)),
            (bits, 4) => Number::Single(f32::from_bits(bits as u32)),
            (bits, 8) => Number::Double(f64::from_bits(bits as u64)),
            (bits, _) => Number::Double(number::extended(bits)),
        };
        let integer =
            |is_signed| number::integer(number::unsigned(bytes), 8 * self.size, is_signed);
        match self.class {
            Class::Bool => (Number::Bool(bytes != [0]), None),
            Class::Signed => (integer(true), None),
            Class::Unsigned => (integer(false), None),
            Class::Float => (float(bytes), None),
            Class::Complex => {
                let (real, imaginary) = bytes.split_at(bytes.len() / 2);
                (float(real), Some(float(imaginary)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn halves_are_decoded() {
        let all = [0x3c00, 0xc100, 1, 0x7bff, 0xfc00].map(super::half);
        assert_eq!(all, [1.0, -2.5, 2f32.powi(-24), 65504.0, f32::NEG_INFINITY]);
        assert!(super::half(0x7e00).is_nan());
    }
}
