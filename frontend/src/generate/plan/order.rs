//! Finds the containers whose order may belong to one process, so that a reader must check it.

use super::{Access, ContainerShape, Contents, Kind, Ordered, Plan, Step, TypeId};
use crate::generate::layout::{LayoutId, Program, Role, Scalar, Shape};
use std::collections::{HashMap, HashSet, VecDeque};

/// What a key's order depends on under the library's own functions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Basis {
    Value,
    Address,
    Program,
}

fn basis(program: &Program, key: LayoutId, is_hash: bool) -> Basis {
    let record = match &program[key].shape {
        // An enum may have its own operators. A hash of its own is no library type.
        Shape::Scalar(Scalar::Enum { .. })
            if !is_hash && program[key].names.stable != "std::byte" =>
        {
            return Basis::Program;
        }
        Shape::Scalar(_) => return Basis::Value,
        Shape::Pointer(_) => return Basis::Address,
        Shape::Record(record) if record.is_library => record,
        _ => return Basis::Program,
    };
    let is_library = |id: LayoutId| program[id].record().is_some_and(|own| own.is_library);
    let parts = |count| {
        let each = record.type_arguments().take(count).map(|part| basis(program, part, is_hash));
        each.max().unwrap_or(Basis::Program)
    };
    match record.name.strip_prefix("std::").unwrap_or_default() {
        "basic_string" | "basic_string_view" if record.type_argument(1).is_some_and(is_library) => {
            Basis::Value
        }
        "shared_ptr" | "unique_ptr" => Basis::Address,
        "pair" | "tuple" | "variant" => parts(usize::MAX),
        "array" | "vector" | "optional" | "chrono::duration" => parts(1),
        "bitset" | "filesystem::path" | "chrono::time_point" => Basis::Value,
        _ => Basis::Program,
    }
}

/// What lies in `id` by value, with offsets. It looks no further into what `is_leaf`.
fn leaves(plan: &Plan, id: TypeId, is_leaf: impl Fn(TypeId) -> bool) -> Vec<(u64, TypeId)> {
    let (mut pending, mut found) = (vec![(0, id)], Vec::new());
    while let Some((at, id)) = pending.pop() {
        let parts = plan[id].parts();
        if is_leaf(id) || parts.is_empty() {
            found.push((at, id));
        } else {
            pending.extend(parts.into_iter().map(|(offset, part)| (at + offset, part)));
        }
    }
    found.sort();
    found
}

fn ordered(
    plan: &Plan,
    id: TypeId,
    (holds_address, rebuilt): (&[bool], &HashSet<LayoutId>),
) -> Option<Ordered> {
    let (program, layout) = (plan.program, plan[id].layout?);
    let (record, Kind::Record(lowered)) = (program[layout].record()?, &plan[id].kind) else {
        return None;
    };
    // Nothing is known of the code of a modelled one's comparison, so only addresses are a reason to run it.
    let sorted = lowered.sorted.filter(|(_, key)| holds_address[key.0]);
    let name = match sorted {
        Some(_) => "flat_multiset",
        None => record.name.strip_prefix("std::").filter(|_| record.is_library)?,
    };
    let (family, form) = name.split_once('_').unwrap_or(("", name));
    let (is_heap, is_hash) = (name == "priority_queue", family == "unordered");
    let (is_flat, is_map) = (family == "flat" || is_heap, form.ends_with("map"));
    let (function, key) = match sorted {
        Some((function, key)) => (function, plan[key].layout?),
        None if is_heap => record.type_argument(2).zip(record.type_argument(0))?,
        None => record.key_function()?,
    };
    let is_plain = program[function].record().is_some_and(|own| {
        let names =
            ["std::less", "std::greater", "std::hash", "std::ranges::less", "std::ranges::greater"];
        own.is_library && names.contains(&own.name.as_str())
    });
    let basis = if is_plain { basis(program, key, is_hash) } else { Basis::Program };
    // A heap's own comparison has not been asked for, and may not be linked.
    if (basis == Basis::Value && is_flat) || (basis == Basis::Program && is_heap) {
        return None;
    }
    let is_function = |part: TypeId| plan[part].layout == Some(function);
    let is_whole =
        |part: TypeId| is_function(part) || matches!(plan[part].kind, Kind::Elements { .. });
    let (state, rest): (Vec<_>, Vec<_>) =
        leaves(plan, id, is_whole).into_iter().partition(|&(_, part)| is_function(part));
    // No process can call a function that has been left out.
    let is_lost = |part: TypeId| matches!(plan[part].kind, Kind::Unknown(_) | Kind::Skipped(_));
    let state = state.first().filter(|_| !program.is_empty(function));
    if state.is_some_and(|&(_, own)| leaves(plan, own, is_lost).iter().any(|part| is_lost(part.1)))
    {
        return None;
    }
    let header = |&(at, part): &(u64, TypeId)| match &plan[part].kind {
        Kind::Container(own) if is_flat || own.keys.is_some() => {
            let key = own.keys.as_ref().map_or(own.element, |keys| keys.key);
            Some((at, key, own.shape == ContainerShape::Vector))
        }
        Kind::Storage(element) | Kind::Elements { element, .. } if sorted.is_some() => {
            Some((at, *element, matches!(plan[part].kind, Kind::Storage(_))))
        }
        _ => None,
    };
    let headers: Vec<_> = rest.iter().filter_map(header).collect();
    let stored_key = headers.first()?.1;
    let is_named = |&(_, part): &(u64, TypeId)| matches!(plan[part].kind, Kind::CodePointer);
    // The writer sorts a tree of addresses in the snapshot, and relocation keeps their order.
    let is_for_migration = basis == Basis::Value
        || (basis == Basis::Address
            && !(is_flat || is_hash || leaves(plan, stored_key, |_| false).iter().any(is_named)));
    let is_in_vectors = headers.len() == 1 + usize::from(is_map)
        && headers.iter().all(|&(.., is_vector)| is_vector);
    let access = match program.key_code.get(&(function, key)).and_then(|code| code.table.clone()) {
        Some(table) if basis == Basis::Program => Access::ReadsTable(table),
        _ if is_flat && !is_in_vectors => Access::NotInVectors,
        _ => Access::Named,
    };
    Some(Ordered {
        ty: id,
        layout,
        function,
        state_offset: state.map(|&(at, _)| at),
        is_unique: !form.starts_with("multi") && !is_heap,
        is_by_address: basis == Basis::Address,
        is_flat_with_addresses: is_flat && holds_address[stored_key.0],
        hashes_addresses: is_hash && holds_address[stored_key.0],
        is_heap,
        needs_rebuilt: basis == Basis::Program
            && [key, function].iter().any(|own| rebuilt.contains(own)),
        is_for_migration,
        headers: headers.iter().map(|&(at, ..)| at).collect(),
        key_size: sorted.map(|(_, key)| plan[key].size),
        access,
    })
}

/// The used types, but for those that only skipped fields have. With each comes whether it is in a
/// field that is `HPVM_PLAIN`, and a type may come both ways.
fn copied(plan: &Plan) -> HashSet<(TypeId, bool)> {
    let used = || plan.ids().filter(|&id| plan.facts(id).is_used);
    let inner: HashSet<_> = used().flat_map(|id| plan[id].successors()).collect();
    let roots = plan.roots.iter().map(|root| root.ty);
    let starts = roots.chain(used().filter(|id| !inner.contains(id)));
    let (mut pending, mut seen) = (Vec::from_iter(starts.map(|id| (id, false))), HashSet::new());
    while let Some((id, is_in_plain)) = pending.pop() {
        // The fields of the program's own classes speak for themselves.
        let record = plan[id].layout.and_then(|layout| plan.program[layout].record());
        let is_plain = (is_in_plain || plan[id].contents == Contents::Plain)
            && record.is_none_or(|own| own.is_library);
        if seen.insert((id, is_plain)) && !matches!(plan[id].kind, Kind::Skipped(_)) {
            pending.extend(plan[id].successors().map(|next| (next, is_plain)));
        }
    }
    seen
}

/// The ways from `root` to the types that public fields and the library's template arguments lead to.
fn paths_from(program: &Program, root: LayoutId) -> HashMap<LayoutId, Vec<Step>> {
    let (mut paths, mut queue) = (HashMap::new(), VecDeque::from([(root, Vec::new())]));
    while let Some((id, path)) = queue.pop_front() {
        if paths.contains_key(&id) {
            continue;
        }
        let mut add = |next, step| queue.push_back((next, [&path[..], &[step]].concat()));
        match &program[id].shape {
            Shape::Pointer(next) | Shape::Array { element: next, .. } => add(*next, Step::Inner),
            Shape::Record(record) if record.is_library => {
                let types = record.type_arguments().count();
                if types == record.arguments.len()
                    || ["std::array", "std::span"].contains(&&*record.name)
                {
                    record
                        .type_arguments()
                        .zip(0..)
                        .for_each(|(next, at)| add(next, Step::Argument(at)));
                }
            }
            Shape::Record(record) => {
                for field in
                    record.fields.iter().filter(|own| own.is_public && !own.name.is_empty())
                {
                    add(field.layout, Step::Field(field.name.clone()));
                }
            }
            _ => {}
        }
        paths.insert(id, path);
    }
    paths
}

/// Gives those that a reader checks, and those that only a migration needs.
pub fn find(plan: &Plan) -> (Vec<Ordered>, Vec<Ordered>) {
    let (program, copied, holds_address) =
        (plan.program, copied(plan), super::keys::holds_address(plan));
    let is_checked = |id: TypeId| copied.contains(&(id, false));
    let ids = plan.ids().filter(|&id| is_checked(id) || copied.contains(&(id, true)));
    let rebuilt = super::keys::leading_to_rebuilt(plan);
    let found = ids.filter_map(|id| ordered(plan, id, (&holds_address, &rebuilt)));
    let (for_migration, mut all): (Vec<_>, Vec<_>) = found.partition(|own| own.is_for_migration);
    // Copying itself changes the order of addresses, whatever the field states.
    all.retain(|own| is_checked(own.ty) || own.is_by_address);
    let mut functions: HashMap<_, HashSet<_>> = HashMap::new();
    for own in all.iter().filter(|own| !own.is_by_address) {
        functions.entry(plan.described.id(own.ty)).or_default().insert(own.function);
    }
    let mut paths = HashMap::new();
    for own in all.iter_mut().filter(|own| matches!(own.access, Access::Named)) {
        if functions.get(&plan.described.id(own.ty)).is_some_and(|all| all.len() > 1) {
            own.access = Access::Ambiguous;
        } else if program[own.layout].names.nameable().is_none() {
            let roots = plan.roots.iter().enumerate().filter(|(_, root)| root.role != Role::Class);
            let ways = roots.filter_map(|(index, root)| {
                let from =
                    paths.entry(root.layout).or_insert_with(|| paths_from(program, root.layout));
                Some((index, from.get(&own.layout)?.clone()))
            });
            let ways: Vec<_> = ways.collect();
            own.access = if ways.is_empty() { Access::Unreachable } else { Access::Through(ways) };
        }
    }
    (all, for_migration)
}

/// Marks each type that leads to one of them.
pub fn mark_keyed(plan: &mut Plan) {
    let layouts = plan.ordered.iter().map(|own| Some(own.layout));
    // So may a class that another file defines.
    let declared = plan.elsewhere.keys().map(|&id| plan.declared_target(id));
    let layouts: HashSet<_> = layouts.chain(declared).collect();
    let is_keyed = plan.leading_to(|ty| layouts.contains(&ty.layout), |ty| ty.successors());
    plan.facts.iter_mut().zip(is_keyed).for_each(|(facts, is_keyed)| facts.is_keyed = is_keyed);
}
