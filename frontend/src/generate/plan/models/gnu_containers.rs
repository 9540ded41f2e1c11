//! libstdc++'s containers, with any allocator. The offsets are those that libdclib relies on.

use super::subject::{Model, Subject};
use crate::generate::{
    layout::{LayoutId, Shape},
    plan::{CoreKind, Kind, Memory},
};

pub fn model(name: &str) -> Option<Model> {
    Some(match name.strip_prefix("std::")? {
        "vector" => vector,
        "basic_string" => string,
        "deque" => deque,
        "list" => list,
        "forward_list" => forward_list,
        "valarray" => valarray,
        "filesystem::path" => path,
        "set" | "multiset" => |subject| tree(subject, 1),
        "map" | "multimap" => |subject| tree(subject, 2),
        "unordered_set" | "unordered_multiset" => |subject| hash_table(subject, 1),
        "unordered_map" | "unordered_multimap" => |subject| hash_table(subject, 2),
        _ => return None,
    })
}

fn vector(subject: &mut Subject) -> Option<Kind> {
    subject.pointee(subject.find("_M_end_of_storage")?)?;
    if subject.pointee(subject.find("_M_start")?).is_some() {
        let fields = [("_M_start", 0), ("_M_finish", 8), ("_M_end_of_storage", 16)];
        subject.sequence(CoreKind::Vector, &fields, 24)
    } else {
        let fields = [("_M_p", 0), ("_M_offset", 8), ("_M_finish", 16), ("_M_end_of_storage", 32)];
        subject.sequence(CoreKind::BitVector, &fields, 40)
    }
}

fn string(subject: &mut Subject) -> Option<Kind> {
    let character = subject.pointee(subject.find("_M_p")?)?;
    let local = subject.find("_M_local_buf")?;
    if !matches!(subject.program[character].shape, Shape::Scalar(_))
        || subject.program[local.layout].size != 16
    {
        return None;
    }
    subject.sequence(
        CoreKind::String,
        &[("_M_p", 0), ("_M_string_length", 8), ("_M_local_buf", 16)],
        32,
    )
}

fn deque(subject: &mut Subject) -> Option<Kind> {
    subject.pointee(subject.find("_M_map")?)?;
    let fields = [
        ("_M_map", 0),
        ("_M_map_size", 8),
        ("_M_cur", 16),
        ("_M_first", 24),
        ("_M_last", 32),
        ("_M_node", 40),
        ("_M_finish", 48),
    ];
    subject.sequence(CoreKind::Deque, &fields, 80)
}

fn list(subject: &mut Subject) -> Option<Kind> {
    subject.pointee(subject.find("_M_next")?)?;
    subject.sequence(CoreKind::List, &[("_M_next", 0), ("_M_prev", 8), ("_M_size", 16)], 24)
}

fn forward_list(subject: &mut Subject) -> Option<Kind> {
    subject.pointee(subject.find("_M_next")?)?;
    subject.sequence(CoreKind::ForwardList, &[("_M_next", 0)], 8)
}

/// `function` is the index of the comparison among the template's arguments.
fn tree(subject: &mut Subject, function: usize) -> Option<Kind> {
    subject.pointee(subject.find("_M_parent")?)?;
    let fields = [
        ("_M_color", 0),
        ("_M_parent", 8),
        ("_M_left", 16),
        ("_M_right", 24),
        ("_M_node_count", 32),
    ];
    let start = subject.core_at(&fields)?;
    subject.keyed(CoreKind::Tree, start..start + 40, element(subject, "_M_t")?, function)
}

fn hash_table(subject: &mut Subject, function: usize) -> Option<Kind> {
    subject.pointee(subject.find("_M_buckets")?)?;
    let start = subject.core_at(&[
        ("_M_buckets", 0),
        ("_M_bucket_count", 8),
        ("_M_before_begin", 16),
        ("_M_element_count", 24),
        ("_M_max_load_factor", 32),
        ("_M_next_resize", 40),
        ("_M_single_bucket", 48),
    ])?;
    let table = subject.find("_M_h")?;
    let record_of = |layout: LayoutId| subject.program[layout].record();
    let traits = record_of(record_of(table.layout)?.type_arguments().last()?)?;
    let kind = CoreKind::Hash { is_cached: traits.integer_argument(0)? != 0 };
    subject.keyed(kind, start..start + 56, element(subject, "_M_h")?, function)
}

/// The second argument of the `_Rb_tree` or `_Hashtable` in the field `inner`.
fn element(subject: &Subject, inner: &str) -> Option<LayoutId> {
    subject.program[subject.find(inner)?.layout].record()?.type_argument(1)
}

fn valarray(subject: &mut Subject) -> Option<Kind> {
    let mut record = subject.managed();
    subject.own(&mut record, "_M_data", subject.integer("_M_size")?, Memory::New)?;
    Some(Kind::Record(record))
}

fn path(subject: &mut Subject) -> Option<Kind> {
    (subject.core_at(&[("_M_pathname", 0), ("_M_cmpts", 32)])? == 0
        && subject.program[subject.id].size == 40)
        .then_some(())?;
    let text = subject.type_of(subject.find("_M_pathname")?.layout);
    Some(subject.around_core(0..40, CoreKind::Path, text, None))
}
