//! Reads or maps a file.

use super::{failure::failure, parcel::unpack, stream};
use crate::{
    base::{
        buffer::Buffer,
        error::{Code, Error, Result},
        os::descriptor::Descriptor,
    },
    read::validate::Options,
    types::tables::Root,
};
use hpvm_format::header;
use std::{fs::File, io, os::fd::AsRawFd, path::Path};

/// Also gives the size, if it is a regular file.
fn open(path: &Path) -> io::Result<(File, Option<u64>)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    Ok((file, metadata.is_file().then_some(metadata.len())))
}

/// Says which file a refusal is about.
fn naming(path: &Path, error: Error) -> Error {
    match error.code() {
        Code::Io | Code::OutOfMemory => error,
        _ => error.about(format_args!("{path:?}")),
    }
}

pub fn load(path: &Path, root: Root, options: Options) -> Result<Buffer> {
    let failed = |error| failure(format_args!("read {path:?}"), &error);
    let (file, size) = open(path).map_err(failed)?;
    let buffer = stream::read(Descriptor(file.as_raw_fd()), size, options, failed);
    buffer.and_then(|buffer| unpack(buffer, root, options)).map_err(|error| naming(path, error))
}

pub fn map(path: &Path, root: Root, options: Options) -> Result<Buffer> {
    let failed = |error| failure(format_args!("map {path:?}"), &error);
    // Opening a FIFO would wait for a writer.
    if !path.metadata().map_err(failed)?.is_file() {
        return Err(Error::new(
            Code::Io,
            format!("cannot map {path:?}: it is not a regular file; use load"),
        ));
    }
    let (file, size) = open(path).map_err(failed)?;
    let descriptor = Descriptor(file.as_raw_fd());
    let mut start = [0; header::SIZE];
    let len = descriptor.read_up_to(&mut start).map_err(failed)?;
    let mapped = stream::check_header(&start[..len], size, options).and_then(|header| {
        let mut buffer =
            Buffer::of_file(descriptor, header.size as usize, header.alignment as usize)
                .map_err(failed)?;
        // The header that was checked is the one that counts, even if the file has changed since.
        buffer.set_header(&header);
        unpack(buffer, root, options)
    });
    mapped.map_err(|error| naming(path, error))
}
