//! The words and the types of IR's text. A name keeps its `%` or `@`.

use std::{fmt, rc::Rc};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Integer(u32),
    Float(u32),
    /// With its address space.
    Pointer(u32),
    Array(u64, Rc<Type>),
    Vector(u64, Rc<Type>),
    Struct {
        is_packed: bool,
        fields: Rc<[Type]>,
    },
    Named(Rc<str>),
    Void,
    /// No device computes with it.
    Other(&'static str),
}

const OTHER_TYPES: [&str; 6] = ["metadata", "label", "x86_fp80", "fp128", "bfloat", "token"];

pub fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(bits) => write!(f, "i{bits}"),
            Self::Float(16) => f.write_str("half"),
            Self::Float(32) => f.write_str("float"),
            Self::Float(_) => f.write_str("double"),
            Self::Pointer(0) => f.write_str("ptr"),
            Self::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Self::Array(count, element) => write!(f, "[{count} x {element}]"),
            Self::Vector(count, element) => write!(f, "<{count} x {element}>"),
            Self::Struct { is_packed: true, fields } => write!(f, "<{{ {} }}>", listed(&**fields)),
            Self::Struct { fields, .. } => write!(f, "{{ {} }}", listed(&**fields)),
            Self::Named(name) => f.write_str(name),
            Self::Void => f.write_str("void"),
            Self::Other(name) => f.write_str(name),
        }
    }
}

/// The length of the word that `text` starts with. A quote never occurs inside a string.
fn word_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_letter = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.$-+".contains(byte);
    let start = match bytes {
        [] => return 0,
        [b'%' | b'@' | b'!' | b'#', ..] | [b'c' | b'$', b'"', ..] => 1,
        _ => 0,
    };
    match bytes.get(start) {
        Some(b'"') => text[start + 1..].find('"').map_or(text.len(), |end| start + end + 2),
        _ => match start + bytes[start..].iter().take_while(is_letter).count() {
            0 => text.chars().next().map_or(0, char::len_utf8),
            len => len,
        },
    }
}

/// The locals, types and globals that a text names, each with its offset.
fn names_at(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + memchr::memchr3(b'%', b'@', b'"', &text.as_bytes()[at..])?;
            at = start + word_len(&text[start..]);
            if text.as_bytes()[start] != b'"' {
                return Some((start, &text[start..at]));
            }
        }
    })
}

pub fn names(text: &str) -> impl Iterator<Item = &str> {
    names_at(text).map(|(_, name)| name)
}

/// Puts what `replacement` gives in the place of each name.
pub fn renamed(text: &str, mut replacement: impl FnMut(&str) -> Option<String>) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for (at, name) in names_at(text) {
        if let Some(new) = replacement(name) {
            out.extend([&text[copied..at], &new]);
            copied = at + name.len();
        }
    }
    out + &text[copied..]
}

/// The same name, with `prefix` after its sigil.
pub fn prefixed(name: &str, prefix: &str) -> String {
    let (sigil, rest) = name.split_at(if name[1..].starts_with('"') { 2 } else { 1 });
    [sigil, prefix, rest].concat()
}

/// IR writes any unusual byte as a backslash and two hexadecimal digits.
pub fn unescaped(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        let coded = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([coded.unwrap_or(b'\\')]));
        rest = escape.get(if coded.is_some() { 2.. } else { 1.. }).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    bytes
}

/// Of `@llvm.smax.i32` that is `smax`.
pub fn stem(name: &str) -> Option<&str> {
    name.strip_prefix("@llvm.")?.split('.').next()
}

/// A global as the source spells it.
pub fn demangled(name: &str) -> String {
    let name = name.trim_start_matches('@').trim_matches('"');
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.into())
}

/// What is left of a text.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a str);

impl<'a> Words<'a> {
    /// It is empty at the end.
    pub fn peek(self) -> &'a str {
        let text = self.0.trim_start();
        &text[..word_len(text)]
    }

    pub fn take(&mut self) -> &'a str {
        let word = self.peek();
        self.0 = &self.0.trim_start()[word.len()..];
        word
    }

    pub fn accept(&mut self, word: &str) -> bool {
        (self.peek() == word).then(|| self.take()).is_some()
    }

    pub fn expect(&mut self, word: &str) -> Option<()> {
        self.accept(word).then_some(())
    }

    pub fn number(&mut self) -> Option<u64> {
        self.take().parse().ok()
    }

    /// What has been taken since `start` was copied.
    pub fn since(self, start: Self) -> &'a str {
        start.0[..start.0.len() - self.0.len()].trim()
    }

    /// Takes a flag or an attribute, with what belongs to it.
    pub fn attribute(&mut self) -> &'a str {
        let start = *self;
        if self.take() == "align" || self.accept("=") {
            self.take();
        }
        let mut depth = i32::from(self.0.starts_with('(') && self.accept("("));
        while depth > 0 {
            match self.take() {
                "(" => depth += 1,
                ")" | "" => depth -= 1,
                _ => {}
            }
        }
        self.since(start)
    }

    /// Takes the attributes before the first word that `ends` them.
    pub fn attributes(&mut self, ends: impl Fn(&str) -> bool) -> &'a str {
        let start = *self;
        while !self.peek().is_empty() && !ends(self.peek()) {
            self.attribute();
        }
        self.since(start)
    }

    /// Takes the flags before a type, or before the parenthesis of a constant expression.
    pub fn flags(&mut self) -> &'a str {
        self.attributes(|word| {
            word.starts_with(['%', '{', '[', '<', '(']) || Words(word).ty().is_some()
        })
    }

    /// Items with commas between them, and then `end`.
    pub fn list<T>(
        &mut self,
        end: &str,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            items.push(item(self)?);
            self.accept(",");
        }
        Some(items)
    }

    pub fn ty(&mut self) -> Option<Type> {
        let word = self.take();
        Some(match word {
            "void" => Type::Void,
            "half" => Type::Float(16),
            "float" => Type::Float(32),
            "double" => Type::Float(64),
            "ptr" if self.peek() == "addrspace" => {
                let space = self.attribute().trim_matches(|c: char| !c.is_ascii_digit());
                Type::Pointer(space.parse().ok()?)
            }
            "ptr" => Type::Pointer(0),
            "{" => Type::Struct { is_packed: false, fields: self.list("}", Self::ty)?.into() },
            "<" if self.accept("{") => {
                let fields = self.list("}", Self::ty)?.into();
                self.expect(">").map(|()| Type::Struct { is_packed: true, fields })?
            }
            "[" | "<" => {
                let count = self.number()?;
                self.expect("x")?;
                let element = self.ty()?.into();
                if self.take() == "]" {
                    Type::Array(count, element)
                } else {
                    Type::Vector(count, element)
                }
            }
            _ if word.starts_with('%') => Type::Named(word.into()),
            _ => match OTHER_TYPES.into_iter().find(|&other| other == word) {
                Some(other) => Type::Other(other),
                None => Type::Integer(word.strip_prefix('i')?.parse().ok()?),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_printed_as_it_was_read() {
        for text in ["<{ i8, [2 x <3 x float>] }>", "{ ptr addrspace(3), %\"a<b, c>\", i65 }"] {
            assert_eq!(Words(text).ty().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_string_holds_no_names() {
        let text = "@a = constant { ptr, [3 x i8] } { ptr @\"b %c\", [3 x i8] c\"%d@\" }";
        assert_eq!(names(text).collect::<Vec<_>>(), ["@a", "@\"b %c\""]);
        let new = renamed(text, |name| Some(prefixed(name, "x.")));
        assert_eq!(new, text.replace("@a", "@x.a").replace("\"b", "\"x.b"));
    }
}
