//! What follows for each type from its kind and its parts.

use super::{
    Container, ContainerShape, Contents, Facts, Kind, Meaning, Plan, Record, TypeId, fingerprint,
};
use hpvm_format::schema::Role;

pub fn derive(plan: &Plan) -> Vec<Facts> {
    let mut known = vec![None; plan.types.len()];
    let mut all: Vec<_> = plan.ids().map(|id| facts_of(plan, &mut known, id)).collect();
    for (facts, is_deferred) in all.iter_mut().zip(deferred(plan)) {
        facts.is_deferred = is_deferred;
    }
    for ty in &plan.types {
        let Kind::Record(record) = &ty.kind else { continue };
        for member in &record.members {
            all[member.ty.0].is_view |= matches!(member.meaning, Meaning::Pointer(Role::View, _));
            let field =
                member.field.and_then(|(id, index)| plan.program[id].record()?.fields.get(index));
            all[member.ty.0].is_advanced |= field.is_some_and(|field| field.is_advanced);
        }
    }
    all
}

/// Recurses on how types nest by value.
fn facts_of(plan: &Plan, known: &mut [Option<Facts>], id: TypeId) -> Facts {
    if let Some(facts) = &known[id.0] {
        return facts.clone();
    }
    let ty = &plan[id];
    let parts: Vec<_> =
        ty.parts().into_iter().map(|(_, part)| facts_of(plan, known, part)).collect();
    let mut facts = Facts {
        has_values: parts.iter().any(|part| part.has_values),
        needs_fixup: parts.iter().any(|part| part.needs_fixup),
        has_padding: parts.iter().any(|part| part.has_padding),
        fingerprint: fingerprint::of_type(plan, id, &parts),
        ..Facts::default()
    };
    match &ty.kind {
        Kind::Plain { data } => {
            facts.has_values = !data.is_empty();
            facts.has_padding =
                data.iter().map(|range| range.end - range.start).sum::<u64>() < ty.size;
        }
        Kind::Array { .. } => {}
        Kind::Record(record) => {
            facts.has_values |= !record.bit_fields.is_empty();
            facts.has_values &= !(record.is_managed && facts.needs_fixup);
            facts.needs_fixup |= !record.premises.is_empty();
            // Alternatives share their room, as may a class and its virtual base.
            let has_virtual_base =
                ty.layout.is_some_and(|layout| !plan.program.virtual_bases(layout).is_empty());
            facts.has_padding = has_virtual_base
                || record
                    .members
                    .iter()
                    .any(|member| member.when.is_some() || member.value.is_some())
                || !is_filled(plan, record, &parts, ty.size);
        }
        Kind::Hooked(_) | Kind::Unknown(_) | Kind::Rebuilt { .. } => {
            (facts.needs_fixup, facts.has_padding) = (true, true)
        }
        Kind::Elements { is_library: true, .. } if !facts.needs_fixup => facts.has_padding = true,
        Kind::Skipped(_) | Kind::Elements { .. } => {
            (facts.has_values, facts.needs_fixup, facts.has_padding) = (false, true, true)
        }
        _ => facts.needs_fixup = true,
    }
    // Counted elements are checked as they are copied.
    let checks_parts = match ty.kind {
        Kind::Array { .. } | Kind::Record(_) | Kind::Hooked(_) => ty.contents != Contents::Plain,
        _ => !facts.needs_fixup,
    };
    facts.has_checks = (ty.hidden().is_some() && !facts.needs_fixup)
        || (checks_parts && ty.hiding_bit_fields().next().is_some())
        || (checks_parts && parts.iter().any(|part| part.has_checks));
    known[id.0] = Some(facts.clone());
    facts
}

/// Members without padding that start apart never overlap, so they fill the record if their sizes
/// add up to it.
fn is_filled(plan: &Plan, record: &Record, parts: &[Facts], size: u64) -> bool {
    let mut offsets = std::collections::HashSet::new();
    if !record.members.iter().all(|member| offsets.insert(member.offset)) {
        return false;
    }
    let full = record.members.iter().zip(parts).filter(|(_, facts)| !facts.has_padding);
    let member_bits: u64 = full.map(|(member, _)| plan[member.ty].size * 8).sum();
    member_bits
        + record.bit_fields.iter().map(|field| field.bits.end - field.bits.start).sum::<u64>()
        == size * 8
}

/// The types from which copying in place leads to a cycle or a hook. A `unique_ptr` always defers.
fn deferred(plan: &Plan) -> Vec<bool> {
    let mut waiting_for = vec![0usize; plan.types.len()];
    let mut users = vec![Vec::new(); plan.types.len()];
    for id in plan.ids() {
        let ty = &plan[id];
        let is_unique =
            matches!(ty.kind, Kind::Container(Container { shape: ContainerShape::Unique, .. }));
        for next in
            ty.parts().into_iter().map(|(_, part)| part).chain(ty.owned().filter(|_| !is_unique))
        {
            waiting_for[id.0] += 1;
            users[next.0].push(id);
        }
        waiting_for[id.0] += usize::from(matches!(ty.kind, Kind::Hooked(_)));
    }
    // What is left after peeling off the types that wait for nothing is what never ends.
    let mut ready: Vec<_> = plan.ids().filter(|id| waiting_for[id.0] == 0).collect();
    while let Some(id) = ready.pop() {
        for user in &users[id.0] {
            waiting_for[user.0] -= 1;
            if waiting_for[user.0] == 0 {
                ready.push(*user);
            }
        }
    }
    waiting_for.into_iter().map(|count| count > 0).collect()
}
