//! libc++'s containers. The offsets are those that libdclib relies on.

use super::subject::{Model, Subject};
use crate::generate::{
    layout::{LayoutId, Shape},
    plan::{CoreKind, Form, Kind},
};
use hpvm_format::schema::Rule;

pub fn model(name: &str) -> Option<Model> {
    Some(match name.strip_prefix("std::")? {
        "vector" => vector,
        "basic_string" => string,
        "deque" => deque,
        "list" => |subject| {
            linked(subject, CoreKind::List, &[("__prev_", 0), ("__next_", 8), ("__size_", 16)], 24)
        },
        "forward_list" => |subject| linked(subject, CoreKind::ForwardList, &[("__next_", 0)], 8),
        "valarray" => {
            |subject| linked(subject, CoreKind::Range, &[("__begin_", 0), ("__end_", 8)], 16)
        }
        "set" | "multiset" => |subject| tree(subject, 1),
        "map" | "multimap" => |subject| tree(subject, 2),
        "unordered_set" | "unordered_multiset" => |subject| hash_table(subject, 1),
        "unordered_map" | "unordered_multimap" => |subject| hash_table(subject, 2),
        _ => return None,
    })
}

/// A sequence whose first field is a plain pointer.
fn linked(
    subject: &mut Subject,
    kind: CoreKind,
    fields: &[(&str, u64)],
    size: u64,
) -> Option<Kind> {
    subject.pointee(subject.find(fields[0].0)?)?;
    subject.sequence(kind, fields, size)
}

fn vector(subject: &mut Subject) -> Option<Kind> {
    match subject.find("__end_") {
        Some(_) => {
            linked(subject, CoreKind::Vector, &[("__begin_", 0), ("__end_", 8), ("__cap_", 16)], 24)
        }
        None => linked(
            subject,
            CoreKind::BitVector,
            &[("__begin_", 0), ("__size_", 8), ("__cap_", 16)],
            24,
        ),
    }
}

fn string(subject: &mut Subject) -> Option<Kind> {
    let long = subject.find("__l")?;
    let data = subject.find_in(long, "__data_")?;
    let character = &subject.program[subject.pointee(data)?];
    // The alternate layout has the pointer first.
    (data.offset == long.offset + 16
        && matches!(character.shape, Shape::Scalar(_))
        && character.size <= 8)
        .then_some(())?;
    subject.sequence(CoreKind::String, &[("__l", 0)], 24)
}

fn deque(subject: &mut Subject) -> Option<Kind> {
    subject.pointee(subject.find("__end_")?)?;
    let fields =
        [("__map_", 0), ("__begin_", 8), ("__end_", 16), ("__start_", 32), ("__size_", 40)];
    subject.sequence(CoreKind::Deque, &fields, 48)
}

/// A set's key, or the pair that a map's allocator is for. `function` is as in `keyed`.
fn element(subject: &Subject, function: usize) -> Option<LayoutId> {
    if function == 1 {
        return subject.record.type_argument(0);
    }
    let allocator = subject.program[subject.record.type_arguments().last()?].record()?;
    allocator.type_arguments().find(|&argument| subject.program[argument].names.simple == "pair")
}

fn tree(subject: &mut Subject, function: usize) -> Option<Kind> {
    subject.pointee(subject.find("__begin_node_")?)?;
    let start = subject.core_at(&[("__begin_node_", 0), ("__left_", 8), ("__size_", 16)])?;
    subject.keyed(CoreKind::Tree, start..start + 24, element(subject, function)?, function)
}

fn hash_table(subject: &mut Subject, function: usize) -> Option<Kind> {
    subject.pointee(subject.find("__next_")?)?;
    let start =
        subject.core_at(&[("__bucket_list_", 0), ("__first_node_", 16), ("__size_", 24)])?;
    let kind = CoreKind::Hash { is_cached: true };
    let mut table =
        subject.keyed(kind, start..start + 32, element(subject, function)?, function)?;
    if let Kind::Record(record) = &mut table {
        record.form =
            Form::Ruled(Rule::LoadFactor(subject.find("__max_load_factor_")?.offset as usize));
    }
    Some(table)
}
