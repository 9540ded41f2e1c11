//! The line markers in a preprocessor's output, such as `# 12 "a.h" 1 3`.

use memchr::memmem;
use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf};

/// The text from one line marker to the next.
pub struct Stretch<'t> {
    /// Without its line break. Empty before the first marker.
    pub marker: &'t [u8],
    pub text: &'t [u8],
}

pub fn stretches(text: &[u8]) -> impl Iterator<Item = Stretch<'_>> {
    let is_marker = |at: &usize| text.get(at + 3).is_some_and(u8::is_ascii_digit);
    let ends = memmem::find_iter(text, b"\n# ").filter(is_marker).map(|at| at + 1);
    ends.chain([text.len()]).scan(0, |start, end| {
        let stretch = &text[std::mem::replace(start, end)..end];
        let marker = stretch.starts_with(b"# ").then(|| memchr::memchr(b'\n', stretch)).flatten();
        let (marker, text) = stretch.split_at(marker.unwrap_or(0));
        Some(Stretch { marker, text })
    })
}

/// Each file that the preprocessor has opened for an `#include`, once.
pub fn included_files(text: &[u8]) -> Vec<PathBuf> {
    let entered = stretches(text).filter(Stretch::enters);
    let mut files: Vec<_> = entered.map(|stretch| stretch.file()).collect();
    files.sort();
    files.dedup();
    files.retain(|file| file.is_file());
    files
}

impl Stretch<'_> {
    /// The number of its first line.
    pub fn line(&self) -> Option<usize> {
        str::from_utf8(self.marker.split(|&byte| byte == b' ').nth(1)?).ok()?.parse().ok()
    }

    /// Clang writes the bytes that are not ASCII in octal.
    pub fn file(&self) -> PathBuf {
        let mut rest = self.marker.splitn(2, |&byte| byte == b'"').nth(1).unwrap_or_default();
        let mut name = Vec::new();
        loop {
            let (byte, length) = match *rest {
                [] | [b'"', ..] => return OsString::from_vec(name).into(),
                [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                    ((high & 7) << 6 | (middle & 7) << 3 | low & 7, 4)
                }
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte, ..] => (byte, 2),
                [byte, ..] => (byte, 1),
            };
            name.push(byte);
            rest = &rest[length..];
        }
    }

    /// Whether an `#include` has just opened its file.
    pub fn enters(&self) -> bool {
        self.has_flag(b'1')
    }

    /// Whether an included file has just ended.
    pub fn returns(&self) -> bool {
        self.has_flag(b'2')
    }

    /// GCC also counts what a system header's macro has put into another file.
    pub fn is_system(&self) -> bool {
        self.has_flag(b'3')
    }

    fn has_flag(&self, flag: u8) -> bool {
        self.marker.rsplit(|&byte| byte == b'"').next().unwrap_or_default().contains(&flag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_gives_its_line_file_and_flags() {
        let text = b"# 0 \"a.cc\"\nint a;\n# 12 \"1 \\\"\\\\\\303\\251.h\" 1 3 4\r\n#pragma x\n";
        let all: Vec<_> = stretches(text).collect();
        let [first, second] = &all[..] else { panic!("{} stretches", all.len()) };
        assert_eq!((first.text, first.enters()), (&b"\nint a;\n"[..], false));
        assert_eq!((second.line(), second.file()), (Some(12), "1 \"\\é.h".into()));
        assert_eq!([second.enters(), second.returns(), second.is_system()], [true, false, true]);
    }
}
