//! Library types that were stored before hetero-dc had a model for them.
//!
//! A program could leave such a type out, with `HPVM_SKIP` or a hook, and one without pointers was
//! copied as bytes. The snapshot then has its name and size, and knows of no pointer in it. It still
//! opens in a program that has the model, if those bytes are sound by that model.

use super::{Description, Kind, Member, Schema, Type, TypeId, eigen::old_name};

/// Whether `stored` is how a release without a model for `own` has described that.
pub(super) fn is_unmodelled(stored: (&Schema, TypeId), own: (&Schema, TypeId)) -> bool {
    let (theirs, ours) = (&stored.0[stored.1], &own.0[own.1]);
    let is_bytes = |ty: &Type| match &ty.kind {
        // A library's union of `char`s may hold objects. So may a user's that only a hook can copy,
        // but no model accounts for a change in that.
        Kind::Union { members, may_hold_objects } => {
            members.is_empty() && (!may_hold_objects || ty.name.starts_with("std::"))
        }
        kind => *kind == Kind::Absent,
    };
    let parts = || theirs.members().map(|member: &Member| &stored.0[member.ty]);
    let is_plain =
        |ty: &Type| is_bytes(ty) || matches!(ty.kind, Kind::Integer { .. } | Kind::Byte { .. });
    let is_library =
        ["std::", "Eigen::DenseStorage<"].iter().any(|start| ours.name.starts_with(start));
    let had_no_model = match ours.kind {
        Kind::Record(_) | Kind::Rebuilt { is_optional: true, .. } if is_library => {
            theirs.kind == Kind::Absent || (parts().any(is_bytes) && parts().all(is_plain))
        }
        // A `type_index`, or a pointer to a member function.
        Kind::CodePointer => {
            theirs.kind == Kind::Absent
                || theirs.kind == Kind::Union { may_hold_objects: true, members: Vec::new() }
        }
        _ => false,
    };
    had_no_model
        && (theirs.size, theirs.align) == (ours.size, ours.align)
        && old_name(&theirs.name) == old_name(&ours.name)
        && theirs.unlinked().without_details() != ours.unlinked().without_details()
}

impl Description {
    /// With each of these stored types replaced by its type in `own`.
    pub(super) fn with_models(&self, own: &Schema, pairs: &[(TypeId, TypeId)]) -> Self {
        let mut all = self.schema.clone();
        let shift = all.append(own) as usize;
        for &(stored, own) in pairs {
            all.types[stored.index()] = all.types[shift + own.index()].clone();
        }
        let (merged, ids) = all.minimized();
        let used: Vec<_> = self.used.iter().map(|id| ids[id.index()]).collect();
        merged.extract(&used).description
    }
}
