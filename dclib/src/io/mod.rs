//! Snapshots in files and streams. Both hold a snapshot's own bytes, at rest and with a checksum.
#![allow(unsafe_code)]

mod file;
mod save;
mod stream;

pub use file::{load, map};
pub use save::save;
pub use stream::{receive, send};

use crate::{
    base::{
        address::Address,
        buffer::Buffer,
        error::{Code, Error, Result},
    },
    read::{
        relocate::Landed,
        validate::{self, Options},
    },
    types::tables::Root,
};
use hpvm_format::{
    header::{self, Header},
    image::Image,
    validate::check_tracked,
};
use std::{fmt::Display, io};

/// A snapshot as it travels.
pub struct Parcel<'a> {
    pub header: Header,
    pub body: &'a [u8],
    /// What the body lies in, if the snapshot was in use.
    pub copy: Option<Buffer>,
}

impl<'a> Parcel<'a> {
    pub fn of(image: &Image<'a>) -> Result<Self> {
        check_tracked(image.header.untracked)?;
        if image.header.base == 0 {
            let header = Header { uses: 0, ..image.header }.with_checksum(image.body());
            return Ok(Self { header, body: image.body(), copy: None });
        }
        let copy = copy_of(image)?;
        // SAFETY: the copy is a whole snapshot, and its bytes stay where they are while it lives.
        let image = unsafe {
            Landed::at(copy.bytes())?.put_at_rest()?;
            Image::new(copy.bytes().bytes(image.bytes.len()))?
        };
        Ok(Self {
            header: image.header.with_checksum(image.body()),
            body: image.body(),
            copy: Some(copy),
        })
    }
}

/// A buffer that starts with `header`, which has passed its check, and has room for the body.
pub fn expect(header: &Header) -> Result<Buffer> {
    let buffer = Buffer::aligned(header.size as usize, header.alignment as usize)?;
    // SAFETY: the buffer is larger than a header.
    unsafe { buffer.bytes().write(*header) };
    Ok(buffer)
}

pub fn copy_of(image: &Image) -> Result<Buffer> {
    let mut copy = expect(&image.header)?;
    body_of(&mut copy).copy_from_slice(image.body());
    Ok(copy)
}

/// Of a buffer from `expect`.
pub fn body_of(buffer: &mut Buffer) -> &mut [u8] {
    // SAFETY: the buffer has as many bytes as its header says.
    unsafe {
        let size = buffer.bytes().read::<Header>().size as usize;
        std::slice::from_raw_parts_mut(
            (buffer.bytes() + header::SIZE).pointer(),
            size - header::SIZE,
        )
    }
}

/// Validates a buffer from `expect` whose body has arrived, and makes it one of this process's own.
pub fn admit(buffer: Buffer, root: Root, options: Options) -> Result<Buffer> {
    let start: Address = buffer.bytes();
    // SAFETY: the buffer has as many bytes as its header says, and nothing else refers to it.
    unsafe {
        validate::validate(
            &Image::new(start.bytes(start.read::<Header>().size as usize))?,
            root,
            options.trust,
        )?;
        Landed::at(start)?.put_at_rest()?;
    }
    Ok(buffer)
}

/// `action` completes "cannot ...".
pub fn failure(action: impl Display, error: &io::Error) -> Error {
    use io::ErrorKind::*;
    let (code, remedy) = match error.kind() {
        BrokenPipe | ConnectionReset | ConnectionAborted => {
            (Code::Closed, "the peer has closed the connection")
        }
        OutOfMemory => return Error::OUT_OF_MEMORY,
        NotFound | NotADirectory | IsADirectory => (Code::Io, "check the path"),
        PermissionDenied | ReadOnlyFilesystem => (Code::Io, "check the permissions"),
        StorageFull | QuotaExceeded | FileTooLarge => (Code::Io, "make room, or raise the limit"),
        WouldBlock | TimedOut => (Code::Io, "the descriptor's timeout has passed"),
        _ => (Code::Io, "check the file or the descriptor"),
    };
    Error::new(code, format!("cannot {action}: {error}; {remedy}"))
}
