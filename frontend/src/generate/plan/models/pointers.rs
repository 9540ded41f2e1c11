//! The standard library's smart pointers, views and iterators, in libstdc++ and libc++.

use super::subject::{Found, Model, Subject};
use crate::generate::{
    layout::{LayoutId, POINTER_SIZE, Shape},
    plan::{ContainerShape, Expr, Extent, Form, Kind, Meaning, Member, Record},
};
use hpvm_format::{
    containers::shared,
    schema::{Library, Nodes, Role},
};

/// Their pointers lead to a container's nodes or chunks.
const ITERATORS: [&str; 17] = [
    "_List_iterator",
    "_List_const_iterator",
    "_Fwd_list_iterator",
    "_Fwd_list_const_iterator",
    "_Rb_tree_iterator",
    "_Rb_tree_const_iterator",
    "__detail::_Node_iterator_base",
    "_Deque_iterator",
    "_Bit_iterator_base",
    "__list_iterator",
    "__list_const_iterator",
    "__forward_list_iterator",
    "__forward_list_const_iterator",
    "__tree_iterator",
    "__tree_const_iterator",
    "__hash_iterator",
    "__hash_const_iterator",
];

pub fn model(name: &str, _: Library) -> Option<Model> {
    Some(match name.strip_prefix("std::")? {
        "unique_ptr" => unique,
        "shared_ptr" => |subject| shared(subject, false),
        "weak_ptr" => |subject| shared(subject, true),
        "basic_string_view" | "span" => view,
        "reference_wrapper" => reference,
        "type_index" => |subject| {
            (subject.program[subject.id].size == POINTER_SIZE).then_some(Kind::CodePointer)
        },
        "__deque_iterator" | "__bit_iterator" => iterator,
        name if ITERATORS.contains(&name) => iterator,
        _ => return None,
    })
}

impl Subject<'_, '_> {
    /// The first pointer to `target` at any depth.
    fn pointer_to(&self, outer: Found, target: LayoutId) -> Option<Found> {
        if self.pointee(outer) == Some(target) {
            return Some(outer);
        }
        self.inside(outer).into_iter().find_map(|(_, inner)| self.pointer_to(inner, target))
    }
}

fn unique(subject: &mut Subject) -> Option<Kind> {
    let (program, target) = (subject.program, subject.record.type_argument(0)?);
    let deleter = program[subject.record.type_argument(1)?].record();
    let is_default =
        deleter.is_some_and(|deleter| deleter.is_library && deleter.name == "std::default_delete");
    let (element, extent) = match program[target].shape {
        Shape::Array { element, count: None } => {
            let is_known = is_default
                && !program.has_own_new(element)
                && program[element].names.nameable().is_some();
            (element, if is_known { Extent::NewArray } else { Extent::Unknown })
        }
        // It owns its object alone, and the object is no larger than its type says.
        _ if is_default && !program.is_dynamic(target) => {
            (program[subject.id].size == POINTER_SIZE).then_some(())?;
            let element = subject.type_of(target);
            return Some(subject.container(ContainerShape::Unique, 0, element, None));
        }
        // Another deleter may well be for an array of numbers or a string.
        Shape::Scalar(_) => (target, Extent::Unknown),
        _ => (target, Extent::Single),
    };
    let found = subject.pointer_to(Found { offset: 0, layout: subject.id }, element)?;
    let mut member = subject.pointer(found, extent)?;
    if is_default && extent == Extent::Single {
        member.meaning = Meaning::Pointer(Role::Owner, None);
    }
    Some(subject.around(member))
}

fn shared(subject: &mut Subject, is_weak: bool) -> Option<Kind> {
    let (library, offset) = (subject.library(), shared::CONTROL as u64);
    let description = shared::description(library);
    (subject.header_start(&description)? == 0).then_some(())?;
    let pointer = description.fields.first()?.name;
    let is_array =
        matches!(subject.program[subject.record.type_argument(0)?].shape, Shape::Array { .. });
    let pointer = subject
        .pointer(subject.find(pointer)?, if is_array { Extent::Unknown } else { Extent::Single })?;
    let library = library.into();
    let control = subject.add_part(POINTER_SIZE, Kind::Control { is_weak, library });
    let members = vec![
        Member { when: is_weak.then_some(Expr::IsAlive { offset, library }), ..pointer },
        Member::hidden("the control block", offset, control),
    ];
    Some(Kind::Record(Record {
        members,
        form: Form::Shared { is_weak, library },
        ..Record::default()
    }))
}

fn view(subject: &mut Subject) -> Option<Kind> {
    let data = ["_M_str", "_M_ptr", "__data_"].into_iter().find_map(|name| subject.find(name))?;
    let size = ["_M_len", "_M_extent_value", "__size_"]
        .into_iter()
        .find(|name| subject.find(name).is_some());
    let count = size.map_or_else(
        || subject.record.integer_argument(1).map(Expr::Constant),
        |name| subject.integer(name),
    )?;
    let mut members = vec![subject.view(data, count)?];
    members.extend(size.and_then(|name| subject.member(name)));
    Some(Kind::Record(Record { members, is_managed: true, ..Record::default() }))
}

fn reference(subject: &mut Subject) -> Option<Kind> {
    let found = subject.find("_M_data").or_else(|| subject.find("__f_"))?;
    let member =
        subject.pointer(found, Extent::Single)?.meaning(Meaning::Pointer(Role::Reference, None));
    Some(subject.around(member))
}

/// What the pointer of a node container's iterator means.
fn node_pointer(subject: &mut Subject) -> Option<Meaning> {
    let (program, name) = (subject.program, subject.record.name.to_lowercase());
    let families = [
        ("fwd_list", Nodes::ForwardList),
        ("forward_list", Nodes::ForwardList),
        ("list", Nodes::List),
        ("tree", Nodes::Tree),
        ("node_iterator", Nodes::Hash),
        ("hash", Nodes::Hash),
    ];
    let (_, nodes) = families.into_iter().find(|(word, _)| name.contains(word))?;
    let mut element = subject.record.type_argument(0);
    // Two of libc++'s take a pointer to the node, and its maps wrap their pairs.
    if subject.library() == Library::Llvm && matches!(nodes, Nodes::ForwardList | Nodes::Hash) {
        let node = subject.pointee(Found { offset: 0, layout: element? });
        element = node.and_then(|node| program[node].record()?.type_argument(0));
    }
    let element = element.filter(|&id| !program[id].names.simple.starts_with("__"));
    Some(Meaning::Pointer(Role::Node(nodes), element.map(|id| subject.lowerer.type_of(id, None))))
}

fn iterator(subject: &mut Subject) -> Option<Kind> {
    let mut record = Record::default();
    let meaning = node_pointer(subject).unwrap_or(Meaning::Field);
    for field in &subject.record.fields {
        let ty = match subject.program[field.layout].shape {
            Shape::Pointer(_) => {
                subject.add_part(POINTER_SIZE, Kind::Pointer(None, Extent::Position))
            }
            _ => subject.type_of(field.layout),
        };
        record.members.push(Member::hidden(&field.name, field.offset(), ty).meaning(meaning));
    }
    Some(Kind::Record(record))
}
