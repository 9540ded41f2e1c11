//! Finds what the errors that a parse has passed over may have spoiled.
//!
//! libclang goes on after an error, and may then leave out a field without a trace. So a type with
//! an error among its fields counts as one that libclang cannot describe.

use crate::{
    base::diagnostic::{Diagnostic, Location},
    sys::libclang::{Cursor, Error},
};
use clang_sys::*;
use std::ops::Range;

#[derive(Default)]
pub struct Damage {
    /// Where a class, a template or an enum is defined, and the first error in it.
    pub types: Vec<(Location, Diagnostic)>,
    /// An error in an `HPVM_ANNOTATE`.
    pub annotation: Option<Diagnostic>,
}

/// Those of the sorted `errors` that lie in `cursor`.
fn errors_in(cursor: Cursor, errors: &[&Error]) -> Range<usize> {
    let extent = cursor.extent();
    errors.partition_point(|error| error.place < extent.start)
        ..errors.partition_point(|error| error.place <= extent.end)
}

fn defines_type(cursor: Cursor) -> bool {
    let others =
        [CXCursor_EnumDecl, CXCursor_ClassTemplate, CXCursor_ClassTemplatePartialSpecialization];
    cursor.is_record() || others.contains(&cursor.kind())
}

/// Whether it is a member that takes no room in an object.
fn takes_no_room(member: Cursor) -> bool {
    let is_unnamed_member = member.is_record() && member.is_anonymous();
    !is_unnamed_member
        && (defines_type(member)
            || matches!(
                member.kind(),
                self::CXCursor_CXXMethod
                    | self::CXCursor_Constructor
                    | self::CXCursor_Destructor
                    | self::CXCursor_ConversionFunction
                    | self::CXCursor_FunctionTemplate
                    | self::CXCursor_FriendDecl
                    | self::CXCursor_VarDecl
                    | self::CXCursor_TypedefDecl
                    | self::CXCursor_TypeAliasDecl
                    | self::CXCursor_TypeAliasTemplateDecl
                    | self::CXCursor_StaticAssert
            ))
}

pub fn find(unit: Cursor, passed_over: &[Error]) -> Damage {
    let mut damage = Damage::default();
    let mut errors: Vec<_> = passed_over.iter().collect();
    errors.sort_by_key(|error| error.place);
    let mut pending = if errors.is_empty() { Vec::new() } else { unit.children() };
    while let Some(cursor) = pending.pop() {
        let mut own = errors_in(cursor, &errors);
        if own.is_empty() {
            continue;
        }
        let children = cursor.children();
        if defines_type(cursor) {
            let members = children.iter().filter(|&&member| takes_no_room(member));
            let harmless: Vec<_> = members.map(|&member| errors_in(member, &errors)).collect();
            let first = own.find(|index| !harmless.iter().any(|range| range.contains(index)));
            let first = first.map(|index| errors[index].diagnostic.clone());
            if cursor.name().starts_with("hetero_dc_annotation_") {
                damage.annotation = first;
            } else {
                damage.types.extend(cursor.location().zip(first));
            }
        }
        pending.extend(children);
    }
    damage
}
