//! Makes messages, debug information, `__FILE__` and depfiles name the source as the user has, and
//! not its wrapper source.

use super::wrapper::WrapperSource;
use crate::{
    base::text::replaced,
    toolchain::{depfile, flags::CompilerCommand, words},
};
use memchr::memmem;
use std::{
    ffi::OsString,
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// These go last, since the last map that fits a path is the only one that is applied. So they do the
/// work of the user's own maps too.
pub fn prefix_maps(wrapper: &WrapperSource, command: &CompilerCommand) -> Vec<OsString> {
    let (main, source, prefix) =
        (bytes(&wrapper.main), bytes(&wrapper.source), bytes(&wrapper.prefix));
    let mut flags = Vec::new();
    for kind in ["debug", "macro"] {
        let flag = format!("-f{kind}-prefix-map=");
        let users = command.flags().filter_map(|words| {
            let map = words::after(&words[0], &flag)
                .or(words::after(&words[0], "-ffile-prefix-map="))?
                .as_bytes();
            memchr::memrchr(b'=', map).map(|at| (&map[..at], &map[at + 1..]))
        });
        let (mut maps, mut named) = (vec![(prefix.to_vec(), Vec::new())], source.to_vec());
        for (old, new) in users {
            maps.extend((!prefix.is_empty()).then(|| ([prefix, old].concat(), new.into())));
            named = source.strip_prefix(old).map_or(named, |rest| [new, rest].concat());
        }
        maps.push((main.into(), named));
        // GCC splits a map at its last `=`, and clang at its first.
        maps.retain(|(old, new)| !old.is_empty() && !old.contains(&b'=') && !new.contains(&b'='));
        flags.extend(
            maps.iter()
                .map(|(old, new)| OsString::from_vec([flag.as_bytes(), old, b"=", new].concat())),
        );
    }
    flags
}

pub fn messages(wrapper: &WrapperSource, text: &[u8]) -> Vec<u8> {
    let mut kept: Vec<u8> = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let names_it = memmem::find(line, bytes(&wrapper.main)).is_some();
        if names_it && line.trim_ascii_start().starts_with(b"from ") && kept.ends_with(b",\n") {
            // It is the last of GCC's list of includers.
            kept.splice(kept.len() - 2.., *b":\n");
        } else if !(names_it && line.starts_with(b"In file included from ")) {
            kept.extend(line);
        }
    }
    if bytes(&wrapper.prefix).is_empty() {
        kept
    } else {
        replaced(&kept, bytes(&wrapper.prefix), b"")
    }
}

pub fn depfile(wrapper: &WrapperSource, path: &Path) -> io::Result<()> {
    // ccache may have made an absolute path relative, so these two go by their ends.
    let [main, code] = [&wrapper.main, &wrapper.code].map(|path| {
        let parts: Vec<_> = path.iter().collect();
        let folder = parts[..parts.len() - 1]
            .iter()
            .rposition(|part| part.as_bytes().ends_with(b".deepcopy"));
        spellings(&parts[folder.unwrap_or(0)..].iter().collect::<PathBuf>())
    });
    let [prefix, source] = [&wrapper.prefix, &wrapper.source].map(|path| spellings(path));
    depfile::rename(path, |name| {
        let bare = name.strip_prefix(b"./").unwrap_or(name);
        let direct = prefix
            .iter()
            .find_map(|own| bare.strip_prefix(own.as_slice()).filter(|_| !own.is_empty()));
        let is = |spellings: &[Vec<u8>; 2], name: &[u8]| spellings.iter().any(|own| own == name);
        let ends_as = |spellings: &[Vec<u8>; 2]| spellings.iter().any(|own| name.ends_with(own));
        match direct.unwrap_or(name) {
            _ if ends_as(&main) => source[0].clone(),
            name if ends_as(&code) || is(&source, name.strip_prefix(b"./").unwrap_or(name)) => {
                Vec::new()
            }
            name => name.into(),
        }
    })
}

/// nvcc escapes only spaces. Each compiler drops a leading `./`.
fn spellings(path: &Path) -> [Vec<u8>; 2] {
    [depfile::escaped(path), replaced(bytes(path), b" ", b"\\ ")]
        .map(|text| text.strip_prefix(b"./").unwrap_or(&text).into())
}
