//! Pipes and sockets.

use super::{
    failure::failure,
    parcel::{Packing, Parcel, unpack},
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
    compressed::{self, Fault},
    header::{self, Header},
    image::Image,
};
use std::io::{self, Read};

/// What a stream may claim, unless the options say otherwise.
const DEFAULT_MAX_SIZE: u64 = 1 << 30;

pub fn send(descriptor: Descriptor, image: &Image, packing: Packing) -> Result {
    let sent = Parcel::of(image)?.write_to(descriptor, packing);
    sent.map_err(|error| failure(format_args!("send to descriptor {}", descriptor.0), &error))
}

pub fn receive(descriptor: Descriptor, root: Root, options: Options) -> Result<Buffer> {
    let failed = |error| failure(format_args!("receive from descriptor {}", descriptor.0), &error);
    let buffer = read(descriptor, None, options, failed)?;
    unpack(buffer, root, options)
}

/// Reads one snapshot's bytes, and none after them. `size` is that of a regular file.
pub(super) fn read(
    mut descriptor: Descriptor,
    size: Option<u64>,
    mut options: Options,
    failed: impl Fn(io::Error) -> Error,
) -> Result<Buffer> {
    if size.is_none() {
        options.max_size.get_or_insert(DEFAULT_MAX_SIZE);
    }
    let mut room = [0; header::SIZE];
    let start = compressed::read_start(&mut descriptor, &mut room).map_err(&failed)?;
    if compressed::is_start(start) {
        return read_compressed(start, descriptor, size, options, failed);
    }
    let header = check_header(start, size, options)?;
    let mut buffer = Buffer::with_header(&header)?;
    let body = &mut buffer.as_bytes_mut()[header::SIZE..header.size as usize];
    match descriptor.read_up_to(body).map_err(failed)? {
        len if len < body.len() => {
            Err(Refusal::truncated((header::SIZE + len) as u64, header.size).into())
        }
        _ => Ok(buffer),
    }
}

/// Nothing but the frame's first block is unpacked before the header has passed.
fn read_compressed(
    start: &[u8],
    descriptor: Descriptor,
    size: Option<u64>,
    options: Options,
    failed: impl Fn(io::Error) -> Error,
) -> Result<Buffer> {
    let error = |fault| match fault {
        Fault::Io(error) => failed(error),
        Fault::Refused(refusal) => refusal.into(),
    };
    let mut rest = descriptor.take(size.unwrap_or(u64::MAX).saturating_sub(start.len() as u64));
    let (mut reader, header) = compressed::Reader::open(start, &mut rest, size).map_err(error)?;
    options.check_size(&header)?;
    let mut buffer = Buffer::with_header(&header)?;
    reader.read(&mut buffer.as_bytes_mut()[header::SIZE..header.size as usize]).map_err(error)?;
    reader.finish().map_err(error)?;
    if size.is_some() && rest.limit() > 0 { Err(not_alone(rest.limit())) } else { Ok(buffer) }
}

fn not_alone(more: u64) -> Error {
    Error::new(
        Code::Damaged,
        format!(
            "the snapshot is damaged, or is not alone: {more} more bytes follow it; read several \
             snapshots from one file with receive"
        ),
    )
}

/// `start` has as much of a header as could be read.
pub(super) fn check_header(start: &[u8], size: Option<u64>, options: Options) -> Result<Header> {
    if start.is_empty() && size.is_none() {
        return Err(Error::new(
            Code::Closed,
            "the stream has ended: its peer has closed it, and no further snapshot follows",
        ));
    }
    let header = Header::read(start)?;
    match size {
        Some(size) if size < header.size => Err(Refusal::truncated(size, header.size).into()),
        Some(size) if size > header.size => Err(not_alone(size - header.size)),
        _ => options.check_size(&header).map(|()| header),
    }
}
