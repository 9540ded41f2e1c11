//! libstdc++'s containers, with any allocator. The offsets are those that libdclib relies on.

use super::{Found, Model, Subject};
use crate::{
    layout::{LayoutId, Shape},
    plan::{Core, CoreKind, KeyRule, Keys, Kind},
};

pub fn model(name: &str) -> Option<Model> {
    Some(match name.strip_prefix("std::")? {
        "vector" => vector,
        "basic_string" => string,
        "deque" => deque,
        "list" => list,
        "forward_list" => forward_list,
        "set" | "multiset" => |subject| tree(subject, 1),
        "map" | "multimap" => |subject| tree(subject, 2),
        "unordered_set" | "unordered_multiset" => |subject| hash_table(subject, 1),
        "unordered_map" | "unordered_multimap" => |subject| hash_table(subject, 2),
        _ => return None,
    })
}

/// `fields` are the core's, and it is `size` bytes long.
fn sequence(
    subject: &mut Subject,
    kind: CoreKind,
    fields: &[(&str, u64)],
    size: u64,
) -> Option<Kind> {
    let start = subject.core_at(fields)?;
    let element = subject.type_of(subject.record.type_argument(0)?);
    Some(subject.around_core(start..start + size, Core { kind, element, keys: None }))
}

fn vector(subject: &mut Subject) -> Option<Kind> {
    subject.pointee(subject.find("_M_end_of_storage")?)?;
    if subject.pointee(subject.find("_M_start")?).is_some() {
        let fields = [("_M_start", 0), ("_M_finish", 8), ("_M_end_of_storage", 16)];
        sequence(subject, CoreKind::Vector, &fields, 24)
    } else {
        let fields = [("_M_p", 0), ("_M_offset", 8), ("_M_finish", 16), ("_M_end_of_storage", 32)];
        sequence(subject, CoreKind::GnuBitVector, &fields, 40)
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
    sequence(
        subject,
        CoreKind::GnuString,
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
    sequence(subject, CoreKind::GnuDeque, &fields, 80)
}

fn list(subject: &mut Subject) -> Option<Kind> {
    subject.pointee(subject.find("_M_next")?)?;
    sequence(subject, CoreKind::GnuList, &[("_M_next", 0), ("_M_prev", 8), ("_M_size", 16)], 24)
}

fn forward_list(subject: &mut Subject) -> Option<Kind> {
    subject.pointee(subject.find("_M_next")?)?;
    sequence(subject, CoreKind::ForwardList, &[("_M_next", 0)], 8)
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
    let core = keyed_core(subject, CoreKind::GnuTree, subject.find("_M_t")?, start, function)?;
    Some(subject.around_core(start..start + 40, core))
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
    let kind = CoreKind::GnuHash { is_cached: traits.integer_argument(0)? != 0 };
    let core = keyed_core(subject, kind, table, start, function)?;
    Some(subject.around_core(start..start + 56, core))
}

/// `inner` is the `_Rb_tree` or `_Hashtable`, whose second argument is the element.
fn keyed_core(
    subject: &mut Subject,
    kind: CoreKind,
    inner: Found,
    core_offset: u64,
    function: usize,
) -> Option<Core> {
    let element = subject.type_of(subject.program[inner.layout].record()?.type_argument(1)?);
    let keys = Keys {
        key: subject.type_of(subject.record.type_argument(0)?),
        function: subject.record.type_argument(function)?,
        container: subject.id,
        core_offset,
        rule: KeyRule::Unaffected,
    };
    Some(Core { kind, element, keys: Some(keys) })
}
