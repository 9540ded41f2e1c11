//! How people are shown the values that have no parts.

use crate::base::text::is_active;
use hpvm_format::{
    schema::printable,
    value::{Number, Text},
};
use std::fmt::{self, Display, Write};

#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    Null,
    Number(Number),
    Text(Excerpt<'a>),
    /// What the schema gives no meaning, and how many more bytes of it are left out.
    Bytes(&'a [u8], usize),
    /// A pointer's bits.
    Untracked(usize),
    /// A function, a global or a type, and the index in it if it is an array.
    Named(&'a str, Option<usize>),
    /// Nothing is said of a pointer's target here.
    Elsewhere,
}

/// As much of a text as is shown.
#[derive(Clone, Copy)]
pub struct Excerpt<'a> {
    pub text: Text<'a>,
    /// The rest of its array from the terminator on, unless that is all zeros.
    pub tail: &'a [u8],
    /// In units.
    pub left_out: usize,
}

impl Leaf<'_> {
    /// How many bytes it takes to show, as far as that varies.
    pub fn weight(&self) -> usize {
        match self {
            Self::Text(Excerpt { text, tail, .. }) => text.bytes().len() + tail.len(),
            Self::Bytes(bytes, _) => bytes.len(),
            Self::Named(name, _) => name.len(),
            _ => 0,
        }
    }

    /// With at most this many units of text or bytes.
    pub fn shortened(self, limit: usize) -> Self {
        match self {
            Self::Bytes(bytes, _) if bytes.len() > limit => {
                Self::Bytes(&bytes[..limit], bytes.len() - limit)
            }
            Self::Text(Excerpt { text: all, .. }) if all.units() > limit => {
                let text = all.truncated(limit);
                Self::Text(Excerpt { text, tail: &[], left_out: all.units() - text.units() })
            }
            _ => self,
        }
    }
}

impl<'a> Excerpt<'a> {
    pub fn whole(text: Text<'a>) -> Self {
        Self { text, tail: &[], left_out: 0 }
    }

    /// An array of `char`, if it looks like text.
    pub fn of_array(bytes: &'a [u8]) -> Option<Self> {
        let text = Text::terminated(bytes, 1);
        let tail = &bytes[text.units()..];
        let tail = if tail.iter().all(|&byte| byte == 0) { &[] } else { tail };
        let is_text = (tail.is_empty() || text.units() > 0) && is_readable(text);
        is_text.then_some(Self { text, tail, left_out: 0 })
    }
}

pub fn is_readable(text: Text) -> bool {
    let is_readable = |c: char| !c.is_control() || matches!(c, '\t' | '\n' | '\r' | '\x1b');
    text.characters().all(|c| c.is_ok_and(is_readable))
}

pub struct Hex<'a>(pub &'a [u8]);

impl Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for c in self.text.characters() {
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
            Self::Number(Number::Bool(value)) => value.fmt(f),
            Self::Number(Number::Signed(value)) => value.fmt(f),
            Self::Number(Number::Unsigned(value)) => value.fmt(f),
            // `Debug` has an exponent where `Display` has hundreds of digits.
            Self::Number(Number::Single(value)) => write!(f, "{value:?}"),
            Self::Number(Number::Double(value)) => write!(f, "{value:?}"),
            Self::Text(text) => text.fmt(f),
            Self::Bytes(bytes, 0) => write!(f, "<{}>", Hex(bytes)),
            Self::Bytes(bytes, left_out) => write!(f, "<{}> ... {left_out} more", Hex(bytes)),
            Self::Untracked(bits) => write!(f, "untracked {bits:#x}"),
            Self::Named(name, None) => write!(f, "&{}", printable(name)),
            Self::Named(name, Some(index)) => write!(f, "&{}[{index}]", printable(name)),
            Self::Elsewhere => Ok(()),
        }
    }
}
