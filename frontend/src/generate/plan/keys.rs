//! Decides how each set and map will find its keys once their addresses have changed.

use super::{Container, ContainerShape, KeyRule, Keys, Kind, Plan, Type};
use crate::generate::layout::{LayoutId, Shape};
use hpvm_format::schema::Hashes;
use std::collections::HashSet;

/// By type.
pub(super) fn holds_address(plan: &Plan) -> Vec<bool> {
    plan.leading_to(
        |ty| {
            matches!(
                ty.kind,
                Kind::Pointer(..)
                    | Kind::Hooked(_)
                    | Kind::Container(Container { shape: ContainerShape::Unique, .. })
            )
        },
        |ty| ty.parts().into_iter().map(|(_, part)| part).chain(ty.owned()),
    )
}

/// The types from which a function may come to a rebuilt object.
pub(super) fn leading_to_rebuilt(plan: &Plan) -> HashSet<LayoutId> {
    let is_needed = |ty: &Type| matches!(ty.kind, Kind::Rebuilt { is_optional: false, .. });
    // A pointer to a base may lead to any class.
    let is_open = plan.types.iter().any(is_needed);
    let leads = plan.leading_to(
        |ty| {
            matches!(ty.kind, Kind::Rebuilt { .. })
                || (is_open && ty.pointee().is_some_and(|target| plan.is_dynamic(target)))
        },
        |ty| {
            let is_skipped = matches!(ty.kind, Kind::Skipped(_));
            ty.successors().filter(move |_| !is_skipped)
        },
    );
    plan.ids().filter(|id| leads[id.0]).filter_map(|id| plan[id].layout).collect()
}

pub fn decide(plan: &mut Plan) {
    let (holds_address, rebuilt) = (holds_address(plan), leading_to_rebuilt(plan));
    for id in plan.ids() {
        let Kind::Container(Container { shape, keys: Some(keys), .. }) = &plan[id].kind else {
            continue;
        };
        let is_tree = matches!(shape, ContainerShape::Tree { .. });
        let needs_rebuilt =
            plan[keys.key].layout.iter().chain([&keys.function]).any(|own| rebuilt.contains(own));
        let decided = match rule(plan, keys, is_tree, holds_address[keys.key.0]) {
            KeyRule::Unaffected | KeyRule::Recheck if needs_rebuilt => KeyRule::Rebuilt,
            rule => rule,
        };
        let Kind::Container(Container { shape, keys: Some(keys), .. }) = &mut plan.types[id.0].kind
        else {
            continue;
        };
        keys.rule = decided;
        if let ContainerShape::Hash { hashes: hashes @ Hashes::Unknown, .. } = shape
            && let KeyRule::IntegerHash { is_signed } = decided
        {
            *hashes = Hashes::Key { is_signed };
        }
    }
}

fn rule(plan: &Plan, keys: &Keys, is_tree: bool, holds_address: bool) -> KeyRule {
    let program = plan.program;
    let Some(key) = plan[keys.key].layout.map(|layout| &program[layout]) else {
        return KeyRule::Unchecked;
    };
    let function = program[keys.function].record().filter(|record| record.is_library);
    let function = function.map(|record| record.name.as_str());
    let is_address = matches!(key.shape, Shape::Pointer(_))
        || key.record().is_some_and(|record| {
            record.name == "std::shared_ptr" || (record.name == "std::unique_ptr" && key.size == 8)
        });
    match (function, key.signedness()) {
        (Some("std::hash"), Some(is_signed)) if key.size <= 8 => KeyRule::IntegerHash { is_signed },
        _ if !holds_address => KeyRule::Unaffected,
        (Some("std::hash"), _) if is_address => KeyRule::HashedByAddress,
        (Some(name @ ("std::less" | "std::greater")), _) if is_address && is_tree => {
            KeyRule::ByAddress { is_descending: name == "std::greater" }
        }
        _ if program[keys.container].names.nameable().is_some() => KeyRule::Recheck,
        _ => KeyRule::Unchecked,
    }
}
