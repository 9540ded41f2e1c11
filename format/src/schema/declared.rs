//! Classes that were stored field by field, before an `HPVM_MODEL` came with hetero-dc for them.
//!
//! A generated file's schema has each such class a second time, as it is declared. No snapshot carries that
//! entry. A stored type that is like it is compared with it.

use super::{Kind, Schema, Type, TypeId};
use std::mem::discriminant;

const NOTE: &str = "as declared";

/// The entry that makes `declared` known.
pub fn as_declared(schema: &Schema, declared: TypeId) -> Type {
    let kind = Kind::Array { element: declared, count: 1 };
    Type { kind, notes: vec![NOTE.into()], ..schema[declared].clone() }
}

/// The declared form of `own`, if the stored type has that form and not its model's.
pub(super) fn form_of(
    stored: (&Schema, TypeId),
    own: (&Schema, TypeId),
    agree: fn(&Type, &Type) -> bool,
) -> Option<TypeId> {
    let theirs = &stored.0[stored.1];
    let is_like = |id: TypeId| {
        let mut links = theirs.links().into_iter().zip(own.0[id].links());
        agree(theirs, &own.0[id])
            && links.all(|(&a, &b)| discriminant(&stored.0[a].kind) == discriminant(&own.0[b].kind))
    };
    if theirs.name.is_empty() || theirs.name != own.0[own.1].name || is_like(own.1) {
        return None;
    }
    let entries = own.0.types.iter().filter(|ty| ty.notes == [NOTE] && ty.name == theirs.name);
    entries.flat_map(Type::links).copied().find(|&id| is_like(id))
}

/// Whether only bytes and numbers lie in it. It recurses on how a program's own types nest.
pub(super) fn is_plain(own: &Schema, id: TypeId) -> bool {
    match own[id].kind {
        Kind::Array { element, .. } | Kind::Elements { element, .. } => is_plain(own, element),
        Kind::Record(_) | Kind::Sum(_) => own[id].members().all(|member| is_plain(own, member.ty)),
        Kind::Bool | Kind::Integer { .. } | Kind::Byte { .. } | Kind::Float => true,
        Kind::Opaque | Kind::Union { .. } | Kind::Absent => true,
        _ => false,
    }
}

/// Whether a member is a relative pointer. One that was left out is zero, which need not be its null.
pub(super) fn has_distance(own: &Schema, id: TypeId) -> bool {
    own[id].members().any(|member| own[member.ty].is_relative())
}
