//! Splits a file into tokens and directives. Unlike a parser this never fails, so it is what
//! guarantees that no call goes unnoticed.

use std::ops::Range;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Clang takes this for a space.
const NO_BREAK_SPACE: &[u8] = b"\xc2\xa0";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    Quoted,
    Symbol,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
    pub in_directive: bool,
}

pub struct Directive {
    /// Whole lines, with the last one's ending.
    pub lines: Range<usize>,
    /// Indices of tokens, from the `#` on.
    pub tokens: Range<usize>,
}

#[derive(Default)]
pub struct Lexed {
    pub tokens: Vec<Token>,
    pub directives: Vec<Directive>,
    /// The line starts that are neither in a comment nor after a backslash.
    pub breaks: Vec<usize>,
}

pub fn lex(text: &[u8]) -> Lexed {
    let mut at = if text.starts_with(BOM) { BOM.len() } else { 0 };
    let mut lexed = Lexed { breaks: vec![at], ..Lexed::default() };
    let (mut line_start, mut first_token, mut in_directive) = (at, 0, false);
    loop {
        let rest = &text[at..];
        if rest.is_empty() || newline(rest) > 0 {
            at += newline(rest);
            if in_directive {
                let tokens = first_token..lexed.tokens.len();
                lexed.directives.push(Directive { lines: line_start..at, tokens });
            }
            if rest.is_empty() {
                return lexed;
            }
            lexed.breaks.push(at);
            (line_start, first_token, in_directive) = (at, lexed.tokens.len(), false);
        } else if let Some(length) = blank(rest) {
            at += length;
        } else {
            in_directive |= rest[0] == b'#' && first_token == lexed.tokens.len();
            let (kind, length) = token(rest);
            lexed.tokens.push(Token { kind, start: at, end: at + length, in_directive });
            at += length;
        }
    }
}

/// The length of the line ending that `text` starts with, or zero.
pub fn newline(text: &[u8]) -> usize {
    match text {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

fn splice(text: &[u8]) -> Option<usize> {
    let rest = text.strip_prefix(b"\\")?;
    let spaces = rest.iter().take_while(|byte| b" \t".contains(byte)).count();
    let ending = newline(&rest[spaces..]);
    (ending > 0).then_some(1 + spaces + ending)
}

fn blank(text: &[u8]) -> Option<usize> {
    match text {
        [b'/', b'*', rest @ ..] => {
            Some(memchr::memmem::find(rest, b"*/").map_or(text.len(), |end| end + 4))
        }
        [b'/', b'/', ..] => {
            let mut at = 2;
            while at < text.len() && newline(&text[at..]) == 0 {
                at += splice(&text[at..]).unwrap_or(1);
            }
            Some(at)
        }
        [..=b' ', ..] => Some(1),
        _ if text.starts_with(NO_BREAK_SPACE) => Some(NO_BREAK_SPACE.len()),
        _ => splice(text),
    }
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn token(text: &[u8]) -> (Kind, usize) {
    let run = |accepts: fn(u8) -> bool| {
        let continues = |&at: &usize| accepts(text[at]) && !text[at..].starts_with(NO_BREAK_SPACE);
        (0..text.len()).take_while(continues).count()
    };
    match text {
        [b'0'..=b'9', ..] => {
            (Kind::Number, run(|byte| is_word_byte(byte) || b".'".contains(&byte)))
        }
        [b'"' | b'\'', ..] => (Kind::Quoted, quoted(text)),
        [b':', b':', ..] | [b'-', b'>', ..] | [b'#', b'#', ..] | [b'=', b'=', ..] => {
            (Kind::Symbol, 2)
        }
        _ => match run(is_word_byte) {
            0 => (Kind::Symbol, 1),
            word => raw_string(text, word).map_or((Kind::Word, word), |end| (Kind::Quoted, end)),
        },
    }
}

/// An unmatched quote, as in the prose of an `#if 0`, reaches only to the end of its line.
fn quoted(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && newline(&text[at..]) == 0 {
        if text[at] == text[0] {
            return at + 1;
        }
        at += splice(&text[at..]).unwrap_or(if text[at] == b'\\' { 2 } else { 1 });
    }
    at.min(text.len())
}

fn raw_string(text: &[u8], prefix: usize) -> Option<usize> {
    const LONGEST_DELIMITER: usize = 16;
    let is_raw = matches!(&text[..prefix], b"R" | b"LR" | b"uR" | b"UR" | b"u8R");
    let rest = text[prefix..].strip_prefix(b"\"").filter(|_| is_raw)?;
    let delimiter = rest.iter().take(LONGEST_DELIMITER + 1).position(|&byte| byte == b'(')?;
    let close = [b")", &rest[..delimiter], b"\""].concat();
    Some(prefix + 1 + memchr::memmem::find(rest, &close)? + close.len())
}
