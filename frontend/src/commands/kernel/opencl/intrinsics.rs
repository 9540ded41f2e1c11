//! LLVM's intrinsic functions and the library's built-in ones, on one lane of a vector.

use super::{
    builder::{Builder, bits_of, mask, number, word},
    code::{Action, Kind, Value, WORD},
    integers::Integer,
};
use crate::commands::kernel::ir::stem;

/// The library's exact quotient and root.
pub const DIVIDE: &str = "@hpvm_dc_divide";
pub const ROOT: &str = "@hpvm_dc_root";

/// They change nothing.
pub const IGNORED: [&str; 6] = ["lifetime", "prefetch", "sideeffect", "donothing", "var", "trap"];
const OF_MEMORY: [&str; 5] = ["memcpy", "memmove", "memset", "stacksave", "stackrestore"];
const OF_INTEGERS: [&str; 21] = [
    "abs",
    "smin",
    "smax",
    "umin",
    "umax",
    "scmp",
    "ucmp",
    "ctpop",
    "ctlz",
    "cttz",
    "bswap",
    "bitreverse",
    "fshl",
    "fshr",
    "sadd",
    "uadd",
    "ssub",
    "usub",
    "smul",
    "umul",
    "expect",
];
const OF_FLOATS: [&str; 6] = ["fmuladd", "is", "lround", "llround", "lrint", "llrint"];
/// These have the same names in OpenCL C.
const ALIKE: [&str; 26] = [
    "fabs", "copysign", "floor", "ceil", "trunc", "rint", "round", "sqrt", "fma", "ldexp", "sin",
    "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "log",
    "log2", "log10", "pow",
];
const RENAMED: [(&str, &str); 8] = [
    ("nearbyint", "rint"),
    ("roundeven", "rint"),
    ("minnum", "fmin"),
    ("maxnum", "fmax"),
    ("minimumnum", "fmin"),
    ("maximumnum", "fmax"),
    ("powi", "pown"),
    ("exp10", "exp10"),
];

fn builtin_for(stem: &str) -> Option<&str> {
    RENAMED
        .iter()
        .find(|own| own.0 == stem)
        .map(|own| own.1)
        .or(ALIKE.contains(&stem).then_some(stem))
}

pub fn is_supported(name: &str) -> bool {
    let lists = [&IGNORED[..], &OF_MEMORY, &OF_INTEGERS, &OF_FLOATS];
    stem(name)
        .is_some_and(|own| builtin_for(own).is_some() || lists.iter().any(|all| all.contains(&own)))
}

impl Builder {
    /// The wrapped result, whether that has overflowed, and the nearest value to the true one.
    fn checked(&mut self, stem: &str, a: &Integer, b: &Integer) -> (Integer, Value, Integer) {
        let (name, is_signed, bits) = (&stem[1..], stem.starts_with('s'), a.bits);
        let result = self.compute(name, a, b);
        if !is_signed && name != "mul" {
            let overflows =
                self.compare_integers(if name == "add" { "ult" } else { "ugt" }, &result, a);
            return (
                result,
                overflows,
                Integer::constant(if name == "add" { !0 } else { 0 }, bits),
            );
        }
        let [x, y, wrapped] = [a, b, &result].map(|own| self.resized(own, 2 * bits, is_signed));
        let exact = self.compute(name, &x, &y);
        let overflows = self.compare_integers("ne", &exact, &wrapped);
        let sign = self.compute_with("ashr", &exact, (2 * bits - 1).into());
        let sign = self.resized(&sign, bits, false);
        let greatest = self.compute_with("lshr", &Integer::constant(!0, bits), 1);
        (result, overflows, self.compute("xor", &greatest, &sign))
    }

    fn ones(&mut self, a: &Integer) -> Value {
        a.parts.iter().fold(word(0), |sum, &part| {
            let part = self.resize(part, WORD, false);
            let own = self.builtin("popcount", &[part]);
            self.binary("add", sum, own)
        })
    }

    fn leading_zeros(&mut self, a: &Integer) -> Value {
        let count = a.parts.iter().fold(word(0), |lower, &part| {
            let part = self.resize(part, WORD, false);
            let (own, is_zero) = (self.builtin("clz", &[part]), self.compare("eq", part, word(0)));
            let more = self.select(is_zero, lower, word(0));
            self.binary("add", own, more)
        });
        self.with("sub", count, (a.bits.next_multiple_of(64) - a.bits).into())
    }

    /// The two as one number, rotated.
    fn funnel(&mut self, is_left: bool, [high, low, distance]: [&Integer; 3]) -> Integer {
        let bits = u128::from(high.bits);
        let distance = match bits.is_power_of_two() {
            true => self.compute_with("and", distance, bits - 1),
            false => self.compute_with("urem", distance, bits),
        };
        let rest = self.compute("sub", &Integer::constant(bits - 1, high.bits), &distance);
        let ([toward, away], [kept, added]) =
            if is_left { (["shl", "lshr"], [high, low]) } else { (["lshr", "shl"], [low, high]) };
        let (kept, added) =
            (self.compute(toward, kept, &distance), self.compute_with(away, added, 1));
        let added = self.compute(away, &added, &rest);
        self.compute("or", &kept, &added)
    }

    /// The result has `bits`, and a flag after it if the intrinsic tells of overflow.
    pub fn of_integers(
        &mut self,
        name: &str,
        operands: &[Integer],
        bits: u32,
    ) -> Option<Vec<Value>> {
        let stem = stem(name).filter(|own| OF_INTEGERS.contains(own))?;
        let (a, b) = (operands.first()?, operands.get(1).unwrap_or(&operands[0]));
        let result = match stem {
            "expect" => a.clone(),
            "abs" => {
                let zero = Integer::constant(0, bits);
                let (is_negative, negated) =
                    (self.compare_integers("slt", a, &zero), self.compute("sub", &zero, a));
                self.choose(is_negative, &negated, a)
            }
            "smin" | "smax" | "umin" | "umax" => {
                let is_first =
                    self.compare_integers(&stem.replace("min", "lt").replace("max", "gt"), a, b);
                self.choose(is_first, a, b)
            }
            "scmp" | "ucmp" => {
                let [is_less, is_more] =
                    ["lt", "gt"].map(|own| self.compare_integers(&stem.replace("cmp", own), a, b));
                let other = self.gather_integer(&[(is_more, 1)], 0, bits);
                self.choose(is_less, &Integer::constant(!0, bits), &other)
            }
            "ctpop" | "ctlz" | "cttz" => {
                let count = match stem {
                    "ctpop" => self.ones(a),
                    "ctlz" => self.leading_zeros(a),
                    _ => {
                        let (inverse, less) =
                            (self.compute_with("xor", a, !0), self.compute_with("sub", a, 1));
                        let below = self.compute("and", &inverse, &less);
                        self.ones(&below)
                    }
                };
                self.gather_integer(&[(count, 64)], 0, bits)
            }
            "bswap" | "bitreverse" => {
                let (kind, step) =
                    if stem == "bswap" { (Kind::Integer(8), 8) } else { (Kind::Bool, 1) };
                let starts = (0..bits).step_by(step as usize).rev();
                let pieces: Vec<_> = starts
                    .map(|at| (self.gather(&a.pieces(), at.into(), (kind, step)), step))
                    .collect();
                self.gather_integer(&pieces, 0, bits)
            }
            "fshl" | "fshr" => self.funnel(stem == "fshl", [a, b, operands.get(2)?]),
            _ => {
                let (wrapped, overflows, limit) = self.checked(stem, a, b);
                if name.contains(".with.overflow.") {
                    return Some([wrapped.parts, vec![overflows]].concat());
                }
                name.contains(".sat.").then(|| self.choose(overflows, &limit, &wrapped))?
            }
        };
        Some(result.parts)
    }

    /// `wanted` has a bit for each of ten classes: two of NaNs, and then from minus infinity on.
    fn is_of_class(&mut self, x: Value, wanted: u64) -> Value {
        let bits = bits_of(x.kind());
        let digits = [10, 23, 52][bits.ilog2() as usize - 4];
        let (kind, sign) = (Kind::Integer(bits), 1 << (bits - 1));
        let (raw, infinity) = (self.reinterpret(x, kind), mask(bits - 1) & !mask(digits));
        let quiet = infinity | 1 << (digits - 1);
        let sizes = [(0, 0), (1, mask(digits)), (1 << digits, infinity - 1), (infinity, infinity)];
        let nans = [(infinity + 1, quiet - 1), (quiet, mask(bits - 1))];
        let ranges = (0..)
            .zip(sizes)
            .flat_map(|(rank, range)| [(5 - rank, sign, range), (6 + rank, 0, range)]);
        let ranges = ranges.chain(
            (0..).zip(nans).flat_map(|(class, range)| [(class, sign, range), (class, 0, range)]),
        );
        ranges.filter(|(class, ..)| wanted >> class & 1 != 0).fold(
            number(0, Kind::Bool),
            |any, (_, sign, (first, last))| {
                let past = self.with("sub", raw, sign | first);
                let is_in = self.compare("ule", past, number(last - first, kind));
                self.binary("or", any, is_in)
            },
        )
    }

    pub fn of_floats(&mut self, name: &str, operands: &[Value], result: Kind) -> Option<Value> {
        if let Some(own) = name.strip_prefix("@opencl.") {
            return Some(match own.split_once('.') {
                _ if own == "divide" => self.binary("fdiv", operands[0], operands[1]),
                Some((own, axis @ ("x" | "y" | "z"))) => {
                    let axis = number(u64::from(axis.as_bytes()[0] - b'x'), Kind::Integer(32));
                    self.step(Action::Builtin(own.into()), &[axis], result)
                }
                other => self.step(
                    Action::Builtin(other.map_or(own, |own| own.0).into()),
                    operands,
                    result,
                ),
            });
        }
        Some(match (stem(name)?, operands) {
            ("fmuladd", &[a, b, c]) => {
                let product = self.binary("fmul", a, b);
                self.binary("fadd", product, c)
            }
            ("is", &[x, Value::Number(wanted, _)]) => self.is_of_class(x, wanted),
            (own @ ("lround" | "llround" | "lrint" | "llrint"), &[x]) => {
                let whole = self.builtin(own.trim_start_matches('l'), &[x]);
                self.convert("fptosi", whole, result)
            }
            (own, _) => self.builtin(builtin_for(own)?, operands),
        })
    }
}
