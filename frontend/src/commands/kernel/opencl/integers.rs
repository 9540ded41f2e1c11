//! Integers of any width, out of those that OpenCL has.
//!
//! One of up to 64 bits lies in the next wider kind, and a wider one in several words, lowest first.
//! The bits above its width are zero.

use super::{
    builder::{Builder, bits_of, mask, number, word},
    code::{Kind, Value, WORD},
};

#[derive(Clone)]
pub struct Integer {
    pub parts: Vec<Value>,
    pub bits: u32,
}

/// Some bits, as the lowest of a value.
pub type Piece = (Value, u32);

/// The kind of each part of an integer, and how many of its bits count.
pub fn parts_of(bits: u32) -> impl Iterator<Item = (Kind, u32)> {
    let kind = match bits {
        1 => Kind::Bool,
        _ => Kind::Integer(bits.next_power_of_two().clamp(8, 64)),
    };
    (0..bits).step_by(64).map(move |start| (kind, (bits - start).min(64)))
}

impl Integer {
    /// Beyond 128 bits it is sign-extended.
    pub fn constant(value: u128, bits: u32) -> Self {
        let part = |(index, (kind, bits))| {
            number((value as i128 >> (64 * index as u32).min(127)) as u64 & mask(bits), kind)
        };
        Self { parts: parts_of(bits).enumerate().map(|own: (usize, _)| part(own)).collect(), bits }
    }

    pub fn pieces(&self) -> Vec<Piece> {
        self.parts.iter().copied().zip(parts_of(self.bits).map(|own| own.1)).collect()
    }

    fn last(&self) -> Piece {
        (self.parts[self.parts.len() - 1], (self.bits - 1) % 64 + 1)
    }
}

impl Builder {
    /// The bits from `start` on of pieces that lie end to end. Beyond their ends are zeros.
    pub fn gather(&mut self, pieces: &[Piece], start: i64, (kind, bits): (Kind, u32)) -> Value {
        let container = if kind == Kind::Bool {
            Kind::Integer(8)
        } else if let Kind::Integer(_) = kind {
            kind
        } else {
            Kind::Integer(bits)
        };
        let (mut all, mut at) = (number(0, container), -start);
        for &(value, width) in pieces {
            if (at, width, value.kind()) == (0, bits, kind) {
                return value;
            }
            if at < i64::from(bits)
                && at + i64::from(width) > 0
                && !matches!(value, Value::Undefined(_))
            {
                let mut own = match value.kind() {
                    Kind::Bool => value,
                    other => self.reinterpret(value, Kind::Integer(bits_of(other))),
                };
                own = self.with("lshr", own, (-at).max(0) as u64);
                own = self.resize(own, container, false);
                own = self.with("shl", own, at.max(0) as u64);
                all = self.binary("or", all, own);
                if at + i64::from(width) > i64::from(bits) && bits < bits_of(container) {
                    all = self.with("and", all, mask(bits));
                }
            }
            at += i64::from(width);
        }
        if kind == Kind::Bool { self.resize(all, kind, false) } else { self.reinterpret(all, kind) }
    }

    pub fn gather_integer(&mut self, pieces: &[Piece], start: i64, bits: u32) -> Integer {
        let parts = (0..)
            .zip(parts_of(bits))
            .map(|(index, part)| self.gather(pieces, start + 64 * index, part));
        Integer { parts: parts.collect(), bits }
    }

    /// With copies of its highest bit above it.
    fn sign_extended(&mut self, (value, bits): Piece) -> Value {
        let spare = u64::from(bits_of(value.kind()) - bits);
        let high = self.with("shl", value, spare);
        self.with("ashr", high, spare)
    }

    fn trimmed(&mut self, mut parts: Vec<Value>, bits: u32) -> Integer {
        for (part, (kind, bits)) in parts.iter_mut().zip(parts_of(bits)) {
            *part = self.resize(*part, kind, false);
            if bits < bits_of(kind) {
                *part = self.with("and", *part, mask(bits));
            }
        }
        Integer { parts, bits }
    }

    pub fn resized(&mut self, a: &Integer, bits: u32, is_signed: bool) -> Integer {
        if !is_signed || bits <= a.bits {
            return self.gather_integer(&a.pieces(), 0, bits);
        }
        let mut parts = a.parts.clone();
        parts.pop();
        let top = self.sign_extended(a.last());
        let top = self.resize(top, Kind::Integer(bits.next_power_of_two().clamp(8, 64)), true);
        parts.push(top);
        if bits > 64 {
            let fill = self.with("ashr", top, 63);
            parts.resize(bits.div_ceil(64) as usize, fill);
        }
        self.trimmed(parts, bits)
    }

    pub fn choose(&mut self, condition: Value, a: &Integer, b: &Integer) -> Integer {
        let parts = a.parts.iter().zip(&b.parts).map(|(&a, &b)| self.select(condition, a, b));
        Integer { parts: parts.collect(), bits: a.bits }
    }

    pub fn compare_integers(&mut self, predicate: &str, a: &Integer, b: &Integer) -> Value {
        let is_signed = predicate.starts_with('s');
        // A Bool has no order in SPIR-V.
        let bits = if a.bits > 64 {
            a.bits.next_multiple_of(64)
        } else {
            a.bits.next_power_of_two().max(8)
        };
        let (a, b) = (self.resized(a, bits, is_signed), self.resized(b, bits, is_signed));
        let mut result = None;
        for (index, (&x, &y)) in a.parts.iter().zip(&b.parts).enumerate() {
            let is_last = index + 1 == a.parts.len();
            let own = if is_last { predicate.into() } else { predicate.replace('s', "u") };
            let own = self.compare(&own, x, y);
            result = Some(result.map_or(own, |lower| {
                let is_same = self.compare("eq", x, y);
                self.select(is_same, lower, own)
            }));
        }
        result.unwrap_or(Value::Undefined(Kind::Bool))
    }

    /// Adds or subtracts words, with their carries.
    fn sum(&mut self, name: &str, a: &[Value], b: &[Value]) -> Vec<Value> {
        let mut carry = word(0);
        let mut part = |(&x, &y)| {
            let mut sum = x;
            let mut carries = number(0, Kind::Bool);
            for term in [y, carry].into_iter().filter(|&own| own != word(0)) {
                let new = self.binary(name, sum, term);
                let own = self.compare(if name == "add" { "ult" } else { "ugt" }, new, sum);
                (sum, carries) = (new, self.binary("or", carries, own));
            }
            carry = self.resize(carries, WORD, false);
            sum
        };
        a.iter().zip(b).map(&mut part).collect()
    }

    fn product(&mut self, a: &[Value], b: &[Value]) -> Vec<Value> {
        let mut sum = vec![word(0); a.len()];
        for (i, &x) in a.iter().enumerate().filter(|own| *own.1 != word(0)) {
            for (j, &y) in b[..a.len() - i].iter().enumerate().filter(|own| *own.1 != word(0)) {
                let mut term = vec![word(0); a.len()];
                term[i + j] = self.binary("mul", x, y);
                if let Some(high) = term.get_mut(i + j + 1) {
                    *high = self.builtin("mul_hi", &[x, y]);
                }
                sum = self.sum("add", &term, &sum);
            }
        }
        sum
    }

    fn shifted_by(&mut self, name: &str, a: &Integer, distance: u32) -> Integer {
        let whole = if name == "ashr" { &self.resized(a, a.bits + distance, true) } else { a };
        let start = i64::from(distance);
        self.gather_integer(&whole.pieces(), if name == "shl" { -start } else { start }, a.bits)
    }

    /// By each power of two that the distance has.
    fn shifted(&mut self, name: &str, a: &Integer, distance: Value) -> Integer {
        if let Value::Number(distance, _) = distance {
            return self.shifted_by(name, a, distance.min(a.bits.into()) as u32);
        }
        (0..a.bits.next_power_of_two().ilog2()).fold(a.clone(), |so_far, bit| {
            let moved = self.shifted_by(name, &so_far, 1 << bit);
            let has_bit = self.gather(&[(distance, 64)], bit.into(), (Kind::Bool, 1));
            self.choose(has_bit, &moved, &so_far)
        })
    }

    /// `expand` has replaced the divisions of wide ones.
    pub fn compute(&mut self, name: &str, a: &Integer, b: &Integer) -> Integer {
        let (x, y) = (&a.parts, &b.parts);
        let parts = match name {
            "and" | "or" | "xor" => {
                let parts = x.iter().zip(y).map(|(&x, &y)| self.binary(name, x, y));
                return Integer { parts: parts.collect(), bits: a.bits };
            }
            _ if a.bits <= 64 => {
                let bits = a.bits.next_power_of_two().max(8);
                let is_signed = ["sdiv", "srem", "ashr"].contains(&name);
                let (x, y) = (
                    self.resized(a, bits, is_signed),
                    self.resized(b, bits, is_signed && name != "ashr"),
                );
                vec![self.binary(name, x.parts[0], y.parts[0])]
            }
            "add" | "sub" => self.sum(name, x, y),
            "mul" => self.product(x, y),
            _ => return self.shifted(name, a, y[0]),
        };
        self.trimmed(parts, a.bits)
    }

    pub fn compute_with(&mut self, name: &str, a: &Integer, b: u128) -> Integer {
        self.compute(name, a, &Integer::constant(b, a.bits))
    }
}
