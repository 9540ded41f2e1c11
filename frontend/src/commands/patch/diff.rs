//! Writes a unified diff of bytes.

use similar::{Algorithm, DiffTag};
use std::{ops::Range, os::unix::ffi::OsStrExt, path::Path};

const CONTEXT_LINES: usize = 3;

/// There is no `diff --git` line: with one, `git apply` in a repository's subfolder would take the
/// paths to start at the repository's root, and skip them.
pub fn unified(name: &Path, old: &[u8], new: &[u8]) -> Vec<u8> {
    let (old, new) = (lines(old), lines(new));
    let mut diff = [b"--- ", &*label("a/", name), b"\n+++ ", &label("b/", name), b"\n"].concat();
    let operations = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
    for hunk in similar::group_diff_ops(operations, CONTEXT_LINES) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let before = span(first.old_range().start..last.old_range().end);
        let after = span(first.new_range().start..last.new_range().end);
        diff.extend(format!("@@ -{before} +{after} @@\n").bytes());
        for operation in hunk {
            if operation.tag() == DiffTag::Equal {
                write_lines(&mut diff, b' ', &old[operation.old_range()]);
            } else {
                write_lines(&mut diff, b'-', &old[operation.old_range()]);
                write_lines(&mut diff, b'+', &new[operation.new_range()]);
            }
        }
    }
    diff
}

/// To `git apply` and `patch`, only a line feed ends a line.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

fn span(lines: Range<usize>) -> String {
    format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
}

fn write_lines(diff: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        diff.push(sign);
        diff.extend(*line);
        if !line.ends_with(b"\n") {
            diff.extend(b"\n\\ No newline at end of file\n");
        }
    }
}

fn label(prefix: &str, name: &Path) -> Vec<u8> {
    let name = [prefix.as_bytes(), name.as_os_str().as_bytes()].concat();
    let needs_escape = |byte: &u8| byte.is_ascii_control() || b"\"\\".contains(byte);
    if name.iter().any(needs_escape) {
        let escape = |byte: &u8| {
            if needs_escape(byte) { format!("\\{byte:03o}").into_bytes() } else { vec![*byte] }
        };
        [vec![b'"'], name.iter().flat_map(escape).collect(), vec![b'"']].concat()
    } else if name.contains(&b' ') {
        // The tab tells `patch` where the name ends.
        [name, vec![b'\t']].concat()
    } else {
        name
    }
}
