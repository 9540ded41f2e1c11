//! Makes messages, debug information, `__FILE__` and depfiles name the source as the user has, and
//! not its stand-in.

use super::stand_in::StandIn;
use crate::{depfile, words};
use memchr::memmem;
use std::{ffi::OsString, io, os::unix::ffi::OsStrExt, path::Path};

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn prefix_maps(own: &StandIn) -> Vec<OsString> {
    let maps = [(own.main.as_path(), own.source.as_path()), (&own.detour, Path::new(""))];
    // GCC splits a map at its last `=`, and clang at its first.
    let is_plain = |(old, new): &(&Path, &Path)| {
        !bytes(old).is_empty() && ![old, new].iter().any(|path| bytes(path).contains(&b'='))
    };
    let flag = |(old, new): (&Path, &Path)| {
        words::concat(&["-ffile-prefix-map=".as_ref(), old.as_ref(), "=".as_ref(), new.as_ref()])
    };
    maps.into_iter().filter(is_plain).map(flag).collect()
}

pub fn messages(own: &StandIn, text: &[u8]) -> Vec<u8> {
    let mut kept: Vec<u8> = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let names_it = memmem::find(line, bytes(&own.main)).is_some();
        if names_it && line.trim_ascii_start().starts_with(b"from ") && kept.ends_with(b",\n") {
            // It is the last of GCC's list of includers.
            kept.splice(kept.len() - 2.., *b":\n");
        } else if !(names_it && line.starts_with(b"In file included from ")) {
            kept.extend(line);
        }
    }
    if bytes(&own.detour).is_empty() {
        kept
    } else {
        words::replaced(&kept, bytes(&own.detour), b"")
    }
}

pub fn depfile(own: &StandIn, path: &Path) -> io::Result<()> {
    let [main, code, detour, source] =
        [&own.main, &own.code, &own.detour, &own.source].map(|path| spellings(path));
    depfile::rename(path, |name| {
        let bare = name.strip_prefix(b"./").unwrap_or(name);
        let direct = detour
            .iter()
            .find_map(|own| bare.strip_prefix(own.as_slice()).filter(|_| !own.is_empty()));
        let is = |spellings: &[Vec<u8>; 2], name: &[u8]| spellings.iter().any(|own| own == name);
        match direct.unwrap_or(name) {
            _ if is(&main, bare) => source[0].clone(),
            name if is(&code, bare) || is(&source, name.strip_prefix(b"./").unwrap_or(name)) => {
                Vec::new()
            }
            name => name.into(),
        }
    })
}

/// nvcc escapes only spaces. Each compiler drops a leading `./`.
fn spellings(path: &Path) -> [Vec<u8>; 2] {
    [depfile::escaped(path), words::replaced(bytes(path), b" ", b"\\ ")]
        .map(|text| text.strip_prefix(b"./").unwrap_or(&text).into())
}
