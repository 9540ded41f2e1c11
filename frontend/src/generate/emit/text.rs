//! Indented text, and ways to put the user's names into it so that they stay text.

use std::fmt::{Display, Write};

#[derive(Default)]
pub struct Text {
    out: String,
    depth: usize,
}

impl Text {
    pub fn line(&mut self, line: impl Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.out, "{:1$}{line}", "", self.depth * 2);
    }

    pub fn lines(&mut self, lines: &str) {
        self.out.push_str(lines);
    }

    pub fn blank(&mut self) {
        self.out.push('\n');
    }

    /// Writes `open`, then `body` one level in, then `close`.
    pub fn nested(&mut self, open: impl Display, close: &str, body: impl FnOnce(&mut Self)) {
        self.line(open);
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line(close);
    }

    pub fn block(&mut self, head: impl Display, body: impl FnOnce(&mut Self)) {
        self.nested(format_args!("{head} {{"), "}", body);
    }

    pub fn finish(self) -> String {
        self.out
    }
}

pub fn comment(text: &str) -> String {
    let text = text.replace(char::is_control, " ").replace("*/", "* /").replace("/*", "/ *");
    format!("/* {text} */")
}

/// For a check whose error the compiler words by itself, and then shows with its line.
pub fn remark(subject: &str, cause: &str) -> String {
    comment(&format!("{subject}: if {cause}, the generated file is stale: run hetero-dc again"))
}

pub fn literal(text: &str) -> String {
    bytes_literal(text.as_bytes())
}

/// A string literal for an assertion, where clang takes no numeric escape. It may also become a
/// part of an assembler's directive.
pub fn message(text: &str) -> String {
    let is_special = |c: char| c.is_control() || "\"\\?%{|}".contains(c);
    format!("\"{}\"", text.replace(is_special, "_"))
}

pub fn bytes_literal(bytes: &[u8]) -> String {
    let escaped = bytes.iter().map(|&byte| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A short identifier that recalls `name`.
pub fn identifier(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !["", "std", "const"].contains(word));
    let joined = words.take(3).collect::<Vec<_>>().join("_");
    if joined.is_empty() { "type".into() } else { joined }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_escape_their_quoting() {
        assert_eq!(comment("a*/b/*\n"), "/* a* /b/ *  */");
        assert_eq!(literal("A<'\"'>??/é"), r#""A<'\"'>\?\?/\303\251""#);
        assert_eq!(identifier("std::map<Größe, int *>"), "map_Gr_e");
    }
}
