//! Pipes and sockets.

use super::{
    failure::failure,
    parcel::{Parcel, unpack},
};
use crate::{
    base::{
        buffer::Buffer,
        error::{Code, Error, Result},
        os::descriptor::Descriptor,
    },
    read::validate::Options,
    types::tables::Root,
};
use hpvm_format::{
    Refusal,
    header::{self, Header},
    image::Image,
};
use std::io;

/// What a stream may claim, unless the options say otherwise.
const DEFAULT_MAX_SIZE: u64 = 1 << 30;

pub fn send(descriptor: Descriptor, image: &Image) -> Result {
    let parcel = Parcel::of(image)?;
    let sent = descriptor.write_all([parcel.header.as_bytes(), parcel.body()]);
    sent.map_err(|error| failure(format_args!("send to descriptor {}", descriptor.0), &error))
}

pub fn receive(descriptor: Descriptor, root: Root, options: Options) -> Result<Buffer> {
    let failed = |error| failure(format_args!("receive from descriptor {}", descriptor.0), &error);
    let buffer = read(descriptor, None, options, failed)?;
    unpack(buffer, root, options)
}

/// Reads one snapshot's bytes, and none after them. `size` is that of a regular file.
pub(super) fn read(
    descriptor: Descriptor,
    size: Option<u64>,
    mut options: Options,
    failed: impl Fn(io::Error) -> Error,
) -> Result<Buffer> {
    if size.is_none() {
        options.max_size.get_or_insert(DEFAULT_MAX_SIZE);
    }
    let header = read_header(descriptor, size, options, &failed)?;
    let mut buffer = Buffer::with_header(&header)?;
    let body = &mut buffer.as_bytes_mut()[header::SIZE..header.size as usize];
    match descriptor.read_up_to(body).map_err(failed)? {
        len if len < body.len() => {
            Err(Refusal::truncated((header::SIZE + len) as u64, header.size).into())
        }
        _ => Ok(buffer),
    }
}

pub(super) fn read_header(
    descriptor: Descriptor,
    size: Option<u64>,
    options: Options,
    failed: impl Fn(io::Error) -> Error,
) -> Result<Header> {
    let mut bytes = [0; header::SIZE];
    let len = descriptor.read_up_to(&mut bytes).map_err(failed)?;
    if len == 0 && size.is_none() {
        return Err(Error::new(
            Code::Closed,
            "the stream has ended: its peer has closed it, and no further snapshot follows",
        ));
    }
    let header = Header::read(&bytes[..len])?;
    match size {
        Some(size) if size < header.size => Err(Refusal::truncated(size, header.size).into()),
        Some(size) if size > header.size => Err(Error::new(
            Code::Damaged,
            format!(
                "the snapshot is damaged, or is not alone: {} more bytes follow it; read several \
                 snapshots from one file with receive",
                size - header.size
            ),
        )),
        _ => options.check_size(&header).map(|()| header),
    }
}
