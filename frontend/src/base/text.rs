//! Text that is not known to be UTF-8, or to be harmless to a terminal.

use std::{os::unix::ffi::OsStrExt, path::Path};

/// Whether a terminal would act on it: a control, a line break, or a change of direction.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2066}'..='\u{2069}')
}

pub fn escaped(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        if is_active(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}

/// Text from a file, made harmless to a terminal.
pub fn shown(text: &[u8]) -> String {
    escaped(&String::from_utf8_lossy(text))
}

pub fn shown_path(path: &Path) -> String {
    shown(path.as_os_str().as_bytes())
}

pub fn contains(text: &[u8], part: &str) -> bool {
    memchr::memmem::find(text, part.as_bytes()).is_some()
}

pub fn replaced(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut result, mut done) = (Vec::with_capacity(text.len()), 0);
    for start in memchr::memmem::find_iter(text, old) {
        result.extend_from_slice(&text[done..start]);
        result.extend_from_slice(new);
        done = start + old.len();
    }
    result.extend_from_slice(&text[done..]);
    result
}
