//! Reports that a kernel has refused a snapshot, which it can only note in the snapshot's header.
#![forbid(unsafe_code)]

use super::{
    arguments::{Argument, numbered},
    staging::Staged,
    status,
    transfer::DeviceSnapshot,
};
use crate::base::{
    address::Address,
    error::{Error, Result},
};
use hpvm_format::{
    header::Header,
    kernels::Manifest,
    schema::{Description, TypeId, check_same},
};

/// The arguments that are snapshots, as they lie on the device, each with its index.
pub fn snapshots<'a>(
    arguments: &'a [Argument],
    staged: &'a [Staged],
) -> impl Iterator<Item = (usize, &'a DeviceSnapshot)> {
    arguments.iter().enumerate().filter_map(|(index, argument)| match argument {
        Argument::Resident(snapshot) => Some((index, *snapshot)),
        Argument::Snapshot { image, .. } => {
            let start = Address::of(image.bytes.as_ptr());
            Some((
                index,
                staged.iter().filter(|own| own.start == start).find_map(Staged::snapshot)?,
            ))
        }
        _ => None,
    })
}

/// Asks every snapshot, so that none keeps a refusal for a later launch to find.
pub fn check(manifest: &Manifest, arguments: &[Argument], staged: &[Staged]) -> Result {
    let mut first = Ok(());
    for (index, snapshot) in snapshots(arguments, staged) {
        if let Some(header) = status::take_refusal(&*snapshot.memory)? {
            first = first
                .and_then(|()| Err(explain(manifest, snapshot, &header)?.about(numbered(index))));
        }
    }
    first
}

/// Says how the root differs from the one that the kernel wanted, if the bundle describes that.
fn explain(manifest: &Manifest, snapshot: &DeviceSnapshot, header: &Header) -> Result<Error> {
    let stored = Description::decode(snapshot.download()?.image()?.schema())?.schema;
    let wanted = manifest.roots.iter().find(|(own, _)| header.was_wanted_as(*own));
    let difference = wanted.and_then(|(_, wanted)| {
        check_same((&stored, TypeId::ROOT), (&wanted.schema, TypeId::ROOT)).err()
    });
    Ok(match difference {
        Some(difference) => difference.into(),
        None => header
            .kernel_refusal()
            .map_or_else(|| Error::internal("no refusal"), Error::from)
            .about(format_args!("a `{}`", stored.name(TypeId::ROOT))),
    })
}
