//! A snapshot as it travels: at rest, and with a checksum.

use crate::{
    base::{buffer::Buffer, error::Result, os::descriptor::Descriptor},
    migrate::Plan,
    order::{self, Reader, Sender},
    read::{
        built::{self, Built},
        live,
        validate::{self, Options},
    },
    types::{tables::Root, vtables},
};
use hpvm_format::{
    compressed,
    header::{self, Header},
    image::Image,
    validate::check_tracked,
};
use std::io::{self, BufWriter, Write};

/// A frame comes in many small parts, each of which would be a packet.
const WRITE_SIZE: usize = 128 << 10;

#[derive(Clone, Copy)]
pub enum Packing {
    Plain,
    Compressed,
}

pub struct Parcel<'a> {
    pub header: Header,
    original: &'a [u8],
    /// What travels in place of the original, if that is in use.
    pub copy: Option<Buffer>,
}

impl<'a> Parcel<'a> {
    pub fn of(image: &Image<'a>) -> Result<Self> {
        check_tracked(image.header.untracked)?;
        if image.header.base == 0 {
            let header = Header { uses: 0, ..image.header }.with_checksum(image.body());
            return Ok(Self { header, original: image.bytes, copy: None });
        }
        live::check_unchanged(image)?;
        let mut copy = Buffer::copy_of(image)?;
        copy.snapshot()?.put_at_rest()?;
        built::clear_rooms(&mut copy.snapshot()?)?;
        let at_rest = copy.image()?;
        let header = at_rest.header.with_checksum(at_rest.body());
        Ok(Self { header, original: image.bytes, copy: Some(copy) })
    }

    /// All that follows the header.
    pub fn body(&self) -> &[u8] {
        let bytes = self.copy.as_ref().map_or(self.original, Buffer::as_bytes);
        &bytes[header::SIZE..self.original.len()]
    }

    pub(super) fn write_to(&self, descriptor: Descriptor, packing: Packing) -> io::Result<()> {
        match packing {
            Packing::Plain => descriptor.write_all([self.header.as_bytes(), self.body()]),
            Packing::Compressed => {
                let mut out = BufWriter::with_capacity(WRITE_SIZE, descriptor);
                let written = compressed::write(&self.header, self.body(), &mut out)
                    .and_then(|()| out.flush());
                // Dropping it would try a failed write again.
                drop(out.into_parts());
                written
            }
        }
    }
}

/// Validates a parcel that has arrived in `buffer`, and makes it a snapshot like this process's own.
pub fn unpack(mut buffer: Buffer, root: Root, options: Options) -> Result<Buffer> {
    let image = buffer.image()?;
    if options.migrates
        && let Some(migrated) = migrated(&image, root, options)?
    {
        buffer = migrated;
    } else {
        validate::validate(&image, root, options.trust, "set `migrate` in the options")?;
    }
    let mut snapshot = buffer.snapshot()?;
    snapshot.put_at_rest()?;
    let sender = Sender::Validated(options.trust);
    if built::has_forms(&snapshot) {
        // A view has no way to report a `rebuild` that fails, so each is tried here.
        let start = snapshot.start();
        vtables::relocate(&mut snapshot, start)?;
        drop(Built::in_place(&mut snapshot, root, sender)?);
        snapshot.put_at_rest()?;
    } else {
        order::settle_unused(&mut snapshot, Reader::of(root), sender)?;
    }
    Ok(buffer)
}

/// `None` if its types are the program's.
#[inline(never)]
fn migrated(image: &Image, root: Root, options: Options) -> Result<Option<Buffer>> {
    // A damaged schema must not pass for another version.
    let plan = Plan::if_needed(image, root)
        .or_else(|error| image.verify_checksum().map_err(Into::into).and(Err(error)))?;
    let Some(plan) = plan else { return Ok(None) };
    image.verify_checksum()?;
    let mut buffer = plan.apply(image, root, options)?;
    buffer.list_changes(plan.changes.clone());
    Ok(Some(buffer))
}

/// Like `unpack`, for bytes that are not the caller's to give.
pub fn unpack_copy(bytes: &[u8], root: Root, options: Options) -> Result<Buffer> {
    let image = Image::new(bytes)?;
    options.check_size(&image.header)?;
    unpack(Buffer::copy_of(&image)?, root, options)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{address::Address, snapshot::example};

    #[test]
    fn a_snapshot_in_use_travels_as_the_same_bytes_as_one_at_rest() {
        let words = example::words();
        let at_rest = Image::new(bytemuck::cast_slice(&words)).unwrap();
        let mut in_use = Buffer::copy_of(&at_rest).unwrap();
        in_use.snapshot().unwrap().relocate_without_vtables(Address(4096)).unwrap();

        let [plain, copied] =
            [at_rest, in_use.image().unwrap()].map(|image| Parcel::of(&image).unwrap());
        assert!(plain.copy.is_none() && copied.copy.is_some());
        assert_eq!((plain.header, plain.body()), (copied.header, copied.body()));
    }
}
