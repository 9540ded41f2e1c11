//! What the belief about a field rests on. `docs/checks.md` has each inference with its check.

use crate::generate::plan::{Container, Extent, KeyRule, Keys, Kind, Member, Plan, TypeId};

/// By its type, or by what its library or allocator has recorded.
const PROVEN: &str = "proven";
/// By an annotation or a hook.
const STATED: &str = "stated";
/// From what a snapshot finds at run time.
const INFERRED: &str = "inferred";

/// `id` is the part of the member's type that says what it is.
pub fn of(plan: &Plan, id: TypeId, member: Option<&Member>) -> &'static str {
    let is_annotated = member.is_some_and(|member| !member.notes.is_empty());
    match plan[id].kind {
        _ if plan.hidden(id).is_some() => INFERRED,
        Kind::Pointer(_, Extent::Unknown) => INFERRED,
        // Only a vtable says that the object is no larger than its type.
        Kind::Pointer(Some(target), Extent::Single) if !plan.is_dynamic(target) => INFERRED,
        Kind::Elements { is_library: false, .. } if !is_annotated => INFERRED,
        Kind::Container(Container {
            keys: Some(Keys { rule: KeyRule::Unchecked, .. }), ..
        }) => INFERRED,
        Kind::Hooked(_)
        | Kind::Skipped(_)
        | Kind::Rebuilt { is_optional: false, .. }
        | Kind::Pointer(_, Extent::Terminated) => STATED,
        _ if is_annotated => STATED,
        _ => PROVEN,
    }
}
