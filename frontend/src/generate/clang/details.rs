//! What two programs must agree on in a type, and neither its layout nor its stored name shows.

use super::{classes, names};
use crate::{
    generate::layout::Enumerators,
    sys::libclang::{Cursor, Ty},
};
use clang_sys::*;
use hpvm_format::schema::detail;

pub fn is_in_template(declaration: Cursor) -> bool {
    std::iter::successors(declaration.parent(), |scope| scope.parent())
        .any(|scope| scope.pattern().is_some())
}

fn constants(declaration: Cursor) -> impl Iterator<Item = Cursor> {
    declaration.children().into_iter().filter(|child| child.kind() == CXCursor_EnumConstantDecl)
}

/// None for the standard library's enums, and for those in Eigen's templates.
pub fn enumerators(ty: Ty) -> Enumerators {
    let Some(declaration) = ty.declaration().filter(|_| ty.kind() == CXType_Enum) else {
        return Enumerators::default();
    };
    let is_in_template = is_in_template(declaration);
    if names::qualified(declaration).starts_with("std::")
        || (is_in_template && names::is_versioned(declaration))
    {
        return Enumerators::default();
    }
    // C and C++ differ in the sign of large values.
    let mask = u64::MAX >> (64 - 8 * ty.size().unwrap_or(8).clamp(1, 8));
    let with_value =
        |own: Cursor| format!("{} = {}", own.name(), own.enumerator_value() as u64 & mask);
    let values: Vec<_> = constants(declaration).map(with_value).collect();
    let as_written = || {
        let members = classes::declared_members(declaration.parent()?);
        let is_own =
            |own: &Cursor| own.kind() == CXCursor_EnumDecl && own.name() == declaration.name();
        constants(members.into_iter().find(is_own)?.definition()?).next().map(Cursor::name)
    };
    let uninstantiated = (is_in_template && values.is_empty()).then(as_written).flatten();
    Enumerators { values, is_in_template, uninstantiated }
}

/// `members` are a class's, as they are written.
pub fn of<'u>(unit: Cursor<'u>, ty: Ty<'u>, members: &[Cursor<'u>]) -> Vec<String> {
    if let Some(class) = ty.class().filter(|_| ty.kind() == CXType_MemberPointer) {
        // Its value is one of these offsets.
        let is_data = ty.pointee().is_some_and(|member| member.signature().is_empty());
        let is_own = class.declaration().is_some_and(|own| !names::is_versioned(own));
        let fields = offsets(class, ty.pointee().filter(|_| is_data && is_own), 0);
        return Vec::from_iter((!fields.is_empty()).then(|| detail("members", &fields.join(", "))));
    }
    let Some(declaration) = ty.declaration().filter(|&own| !names::is_versioned(own)) else {
        return Vec::new();
    };
    let full = Some(names::full(unit, ty)).filter(|full| *full != names::stable(unit, ty));
    let is_typed = |own: &&Cursor| own.is_virtual_method() && own.kind() != CXCursor_Destructor;
    let virtuals = members.iter().filter(|_| declaration.pattern().is_some()).filter(is_typed);
    let virtuals: Vec<_> = virtuals
        .map(|own| format!("{}: {}", own.name(), names::as_written(unit, own.ty())))
        .collect();
    let virtuals = (!virtuals.is_empty()).then(|| detail("virtuals", &virtuals.join(", ")));
    full.map(|full| detail("name", &full)).into_iter().chain(virtuals).collect()
}

/// The fields of type `wanted` in a class that starts at `start`, and in its bases.
fn offsets(class: Ty, wanted: Option<Ty>, start: u64) -> Vec<String> {
    let (Some(declaration), Some(wanted)) = (class.declaration(), wanted) else {
        return Vec::new();
    };
    let inherited = class.bases().into_iter().filter_map(|base| {
        Some(offsets(base.ty(), Some(wanted), start + declaration.base_bit_offset(base)? / 8))
    });
    let is_wanted =
        |own: &Cursor| own.ty().unqualified().identity() == wanted.unqualified().identity();
    let own = class.fields().into_iter().filter(is_wanted).filter_map(|field| {
        Some(format!("{} at {}", field.name(), start + field.field_bit_offset()? / 8))
    });
    inherited.flatten().chain(own).collect()
}
