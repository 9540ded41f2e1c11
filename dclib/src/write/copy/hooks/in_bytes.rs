//! The objects that a hook has copied into plain bytes of its `dst_obj`.

use super::call::{Call, Request};
use crate::{
    base::{
        abi,
        error::{Result, TryGrow},
    },
    types::{layout::Holds, tables::Type},
    write::copy::copier::Copier,
};

/// The plain data that the byte at `offset` of a `ty` lies in, and its offset there. Recurses on how
/// types nest.
fn plain_part(ty: Type, offset: usize) -> Option<(Type, usize)> {
    match (ty.kind(), ty.element()) {
        _ if !ty.needs_fixup() => Some((ty, offset)),
        (abi::HPVM_DC_ARRAY, Some(element)) => {
            plain_part(element, offset.checked_rem(element.size())?)
        }
        (abi::HPVM_DC_RECORD, _) => ty.members().find_map(|member| {
            plain_part(
                member.ty,
                offset.checked_sub(member.offset).filter(|&own| own < member.ty.size())?,
            )
        }),
        _ => None,
    }
}

/// A request for objects in bytes, and what it has already written there.
#[derive(Clone)]
pub struct InBytes {
    pub request: Request,
    pub written: Vec<u8>,
}

/// The requests that still stand when the hook has returned. One for other plain data is reported.
pub fn requests_in_bytes(copier: &mut Copier, call: &Call) -> Result<Vec<InBytes>> {
    let (object, mut found) = (call.object, Vec::new());
    for (index, request) in call.requests.iter().enumerate() {
        let is_declared = object.ty.holds(request.part.start, request.ty) == Holds::That;
        let room = plain_part(object.ty, request.part.start).filter(|_| !is_declared);
        let Some((room, offset)) = room else { continue };
        if room.holds(offset, request.ty) != Holds::Bytes || room.size() < request.part.len() {
            let problem = "has a hook that copies pointers into a field of numbers, where no reader would find \
                           them; make that field a pointer, or an array of unsigned char";
            copier.suspect(object.ty, || problem.into())?;
        } else if call.is_current(index) {
            let mut written = Vec::new();
            if request.is_written() {
                written.try_reserve_exact(request.part.len())?;
                written.extend_from_slice(
                    copier.out.bytes(object.at + request.part.start, request.part.len()),
                );
            }
            found.try_push(InBytes { request: request.clone(), written })?;
        }
    }
    Ok(found)
}
