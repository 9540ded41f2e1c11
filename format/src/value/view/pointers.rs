//! Decides what a pointer leads to: text, an array or one object.

use super::{
    known::is_char,
    outline::{Form, outline},
};
use crate::{
    Result,
    image::{Block, Origin},
    schema::{Kind, Role, TypeId},
    value::{Array, Object, Pointee, Pointer, Reader, Regions, Snapshot, Text},
};

pub(super) enum Target<'a> {
    Null,
    /// Nothing can be read there. This is the offset, or the bits of an untracked pointer.
    Address(usize),
    Text(Text<'a>),
    Characters(&'a [u8]),
    Bytes(&'a [u8]),
    Array(Array),
    Object(Object),
}

fn block_at(snapshot: &Snapshot, at: usize) -> Option<Block> {
    snapshot.image().placed_at(at).or_else(|| snapshot.image().block_around(at))
}

/// `None` for untyped bytes.
fn type_of(snapshot: &Snapshot, block: Block) -> Option<TypeId> {
    snapshot.checker().description().used.get((block.ty.0 as usize).checked_sub(1)?).copied()
}

/// The elements from `first` to the end of its block, if that was allocated as an array of them.
pub fn rest_of_block(snapshot: &Snapshot, first: Object) -> Option<Array> {
    let (schema, block) = (snapshot.schema(), block_at(snapshot, first.at)?);
    let is_bytes = |ty: TypeId| matches!(schema[ty].kind, Kind::Byte { .. });
    let is_alike = match type_of(snapshot, block) {
        Some(ty) if ty == first.ty => !snapshot.checker().is_open_ended(ty),
        // Validation knows of no pointer in untyped bytes.
        other => other.is_none_or(is_bytes) && !snapshot.checker().has_pointers(first.ty),
    };
    let size = schema[first.ty].size.max(1);
    let is_array = block.len / size > 1 || block.origin == Origin::NewArray;
    let len = (block.at + block.len - first.at) / size;
    (is_alike && is_array).then_some(Array { first, len })
}

/// `regions` are made when an iterator first needs them.
pub(super) fn follow<'a>(
    reader: &mut Reader<'a>,
    regions: &mut Option<Regions>,
    pointer: Pointer,
) -> Result<Target<'a>> {
    let (snapshot, Pointer { slot, role, count, .. }) = (reader.snapshot(), pointer);
    let (schema, image) = (snapshot.schema(), snapshot.image());
    let at = match (snapshot.pointee(slot, role), pointer.target) {
        (Pointee::At(at), _) => at,
        (Pointee::Null, Some(_)) if count == Some(0) => 0,
        (Pointee::Null, _) => return Ok(Target::Null),
        (Pointee::Untracked(bits), _) => return Ok(Target::Address(bits)),
    };
    if let Role::Node(_) = role {
        let regions = match regions {
            Some(known) => known,
            None => regions.insert(Regions::new(snapshot)?),
        };
        let location = regions.target(snapshot, slot, pointer.target, role);
        return Ok(location
            .ty
            .map_or(Target::Address(at), |ty| Target::Object(Object::new(ty, location.at, 0))));
    }
    if role == Role::Position || (count.is_none() && image.is_marked(slot)) {
        return Ok(Target::Address(at));
    }
    let block = block_at(snapshot, at);
    let end = block.map_or(image.objects_end(), |block| block.at + block.len);
    let pointed = |ty| Object::new(ty, at, end);
    let bytes = |ty, len: Option<usize>| {
        let bytes = len.and_then(|len| snapshot.bytes(at, len));
        bytes.ok_or_else(|| snapshot.out_of_bounds(pointed(ty)))
    };
    let ty = match (pointer.target, block) {
        (Some(ty), _) => ty,
        (None, Some(block)) => match type_of(snapshot, block) {
            None => return bytes(TypeId::ROOT, count.or(Some(end - at))).map(Target::Bytes),
            Some(ty) if block.at == at && count.is_none() => ty,
            Some(_) => return Ok(Target::Address(at)),
        },
        (None, None) => return Ok(Target::Address(at)),
    };
    let size = schema[ty].size;
    if pointer.is_string || is_char(&schema[ty]) {
        let all = bytes(ty, count.map_or(Some(end - at), |count| count.checked_mul(size)))?;
        let is_buffer = || rest_of_block(snapshot, pointed(ty)).is_some();
        return Ok(match (pointer.is_string, count) {
            (true, Some(_)) => Target::Text(Text::new(all, size)),
            (false, _) if count.is_some() || is_buffer() => Target::Characters(all),
            _ => Target::Text(Text::terminated(all, size)),
        });
    }
    let is_array = |reader: &mut Reader| match role {
        Role::Reference | Role::Owner => false,
        // A pointer to a record of an array usually means that one alone.
        _ => role == Role::ArrayOwner || !matches!(outline(reader, ty).form, Form::Record(_)),
    };
    let array = match count {
        Some(len) => Some(Array { first: pointed(ty), len }),
        None => rest_of_block(snapshot, pointed(ty)).filter(|_| is_array(reader)),
    };
    match array.or((role == Role::ArrayOwner).then_some(Array { first: pointed(ty), len: 1 })) {
        Some(array) => reader.in_bounds(pointed(ty), Some(array)).map(Target::Array),
        None => Ok(Target::Object(snapshot.object_at(ty, at))),
    }
}
