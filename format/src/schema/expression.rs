//! Integer expressions over a record's bytes. They give what generated code's give.

use super::encoded;
use crate::image::Image;
use serde::{Deserialize, Serialize};

encoded! {
    /// In postfix order.
    pub struct Expr(pub Vec<Term>);

    #[derive(Copy)]
    pub enum Term {
        Constant(i64),
        Field { offset: usize, size: usize, is_signed: bool },
        /// How many bytes of the record's block lie from this offset on.
        Room(usize),
        Binary(Operator),
        /// Of a condition and two values.
        Choice,
        /// What a pointer to this offset holds.
        Address(usize),
    }

    #[derive(Copy)]
    pub enum Operator {
        Add,
        Subtract,
        Multiply,
        Divide,
        Remainder,
        ShiftLeft,
        ShiftRight,
        BitAnd,
        BitOr,
        BitXor,
        And,
        Or,
        Equal,
        NotEqual,
        Less,
        LessOrEqual,
        Greater,
        GreaterOrEqual,
    }
}

impl Operator {
    /// From C's spelling.
    pub fn spelled(symbol: &str) -> Option<Self> {
        use Operator::*;
        Some(match symbol {
            "+" => Add,
            "-" => Subtract,
            "*" => Multiply,
            "/" => Divide,
            "%" => Remainder,
            "<<" => ShiftLeft,
            ">>" => ShiftRight,
            "&" => BitAnd,
            "|" => BitOr,
            "^" => BitXor,
            "&&" => And,
            "||" => Or,
            "==" => Equal,
            "!=" => NotEqual,
            "<" => Less,
            "<=" => LessOrEqual,
            ">" => Greater,
            ">=" => GreaterOrEqual,
            _ => return None,
        })
    }

    /// Where C's result would be undefined it is -1, which no count may be.
    #[inline(always)]
    pub fn apply(self, left: i64, right: i64) -> i64 {
        let shift = u32::try_from(right).ok();
        let result = match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
            Self::ShiftLeft => shift.and_then(|shift| left.checked_shl(shift)),
            Self::ShiftRight => shift.and_then(|shift| left.checked_shr(shift)),
            Self::BitAnd => Some(left & right),
            Self::BitOr => Some(left | right),
            Self::BitXor => Some(left ^ right),
            Self::And => Some((left != 0 && right != 0).into()),
            Self::Or => Some((left != 0 || right != 0).into()),
            Self::Equal => Some((left == right).into()),
            Self::NotEqual => Some((left != right).into()),
            Self::Less => Some((left < right).into()),
            Self::LessOrEqual => Some((left <= right).into()),
            Self::Greater => Some((left > right).into()),
            Self::GreaterOrEqual => Some((left >= right).into()),
        };
        result.unwrap_or(-1)
    }
}

impl Expr {
    /// The offset and size of each field that it reads.
    pub fn fields(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().filter_map(|term| match *term {
            Term::Field { offset, size, .. } => Some((offset, size)),
            _ => None,
        })
    }

    pub fn reads_room(&self) -> bool {
        self.0.iter().any(|term| matches!(term, Term::Room(_)))
    }

    /// For the record at `at`, in a block that ends at `end`. `stack` is working memory. An
    /// operand that is missing counts as zero.
    pub fn evaluate(&self, image: &Image, at: usize, end: usize, stack: &mut Vec<i64>) -> i64 {
        let field = |offset, size, is_signed| image.integer(at + offset, size, is_signed);
        self.evaluate_with(field, image.header.base as usize, at, end, stack)
    }

    /// The same, with each field's value from its offset, its size and whether it is signed.
    #[inline]
    pub fn evaluate_with(
        &self,
        field: impl Fn(usize, usize, bool) -> i64,
        base: usize,
        at: usize,
        end: usize,
        stack: &mut Vec<i64>,
    ) -> i64 {
        let operand = |term: Term| match term {
            Term::Constant(value) => Some(value),
            Term::Field { offset, size, is_signed } => Some(field(offset, size, is_signed)),
            Term::Room(offset) => Some(end.saturating_sub(at.saturating_add(offset)) as i64),
            Term::Address(offset) => Some(base.wrapping_add(at).wrapping_add(offset) as i64),
            Term::Binary(_) | Term::Choice => None,
        };
        stack.clear();
        // The last value is kept off the stack. So one that goes from left to right, as `rows * columns`
        // does, needs none.
        let first = self.0.first().and_then(|&term| operand(term));
        let (mut top, mut rest) = first.map_or((0, &self.0[..]), |value| (value, &self.0[1..]));
        while let [term, after @ ..] = rest {
            rest = after;
            top = match (*term, after) {
                (Term::Binary(operator), _) => operator.apply(stack.pop().unwrap_or(0), top),
                (Term::Choice, _) => {
                    let then = stack.pop().unwrap_or(0);
                    if stack.pop().unwrap_or(0) != 0 { then } else { top }
                }
                (right, [Term::Binary(operator), after @ ..]) => {
                    rest = after;
                    operator.apply(top, operand(right).unwrap_or(0))
                }
                (value, _) => {
                    stack.push(top);
                    operand(value).unwrap_or(0)
                }
            };
        }
        top
    }
}
