//! Reads a file or a pipe, and checks all of it but its objects.

use crate::base::{
    diagnostic::{Code, Diagnostic},
    text::escaped,
};
use hpvm_format::{
    Refusal,
    header::{self, Header},
    image::Image,
    validate::Checker,
    value,
};
use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn name(path: &Path) -> String {
    if is_stdin(path) { "stdin".into() } else { escaped(&path.to_string_lossy()) }
}

pub fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let bytes = if is_stdin(path) {
        read_from(io::stdin().lock(), 0)
    } else {
        File::open(path).and_then(|file| read_from(&file, file.metadata()?.len()))
    };
    bytes.map_err(|error| {
        Diagnostic::error(Code::Input, format!("cannot read {}: {error}", name(path)))
            .remedy("name a snapshot's file, or - for stdin")
    })
}

/// Stops at a header that is not sound, or one byte past the size that it claims. Memory is only
/// taken for the `known_len` bytes that are there, and for those that arrive.
fn read_from(mut source: impl Read, known_len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.by_ref().take(header::SIZE as u64).read_to_end(&mut bytes)?;
    if let Ok(header) = Header::read(&bytes) {
        bytes.try_reserve_exact(known_len.min(header.size) as usize)?;
        source.take(header.size - header::SIZE as u64 + 1).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

pub fn open(bytes: &[u8]) -> hpvm_format::Result<(Image<'_>, Checker)> {
    let image = Image::new(bytes)?;
    if bytes.len() > image.bytes.len() {
        let size = image.header.size;
        return Err(Refusal::damaged(format_args!(
            "it is longer than the {size} bytes that its header says"
        )));
    }
    image.verify_checksum()?;
    let checker = value::types_of(&image)?;
    Ok((image, checker))
}
