//! The containers that `hpvm_format::containers` describes, with any allocator. That has their
//! fields and offsets; this finds their elements and keys among the template's arguments.

use super::subject::{Model, Subject};
use crate::generate::{
    layout::{LayoutId, Shape},
    plan::{ContainerShape, Form, KeyRule, Keys, Kind},
};
use hpvm_format::{
    WORD,
    containers::{SHAPES, description, hash, path},
    schema::{Hashes, Library, Rule},
};

pub fn model(name: &str, library: Library) -> Option<Model> {
    shapes_of(name, library).next().map(|_| container as Model)
}

/// A template may have several, as `vector` has another for `bool`.
fn shapes_of(name: &str, library: Library) -> impl Iterator<Item = ContainerShape> {
    SHAPES
        .iter()
        .copied()
        .filter(move |&shape| description(shape, library).templates.contains(&name))
}

fn container(subject: &mut Subject) -> Option<Kind> {
    let (program, library) = (subject.program, subject.library());
    let (shape, start) = shapes_of(&subject.record.name, library)
        .find_map(|shape| Some((shape, subject.header_start(&description(shape, library))?)))?;
    let element = match shape {
        ContainerShape::Tree { .. } | ContainerShape::Hash { .. } => {
            return keyed(subject, shape, start);
        }
        ContainerShape::Path => {
            let is_all = program[subject.id].size == description(shape, library).size as u64;
            subject.find(path::TEXT_FIELD).filter(|_| is_all)?.layout
        }
        ContainerShape::String => subject.record.type_argument(0).filter(|&character| {
            matches!(program[character].shape, Shape::Scalar(_))
                && (library == Library::Gnu || program[character].size <= WORD as u64)
        })?,
        _ => subject.record.type_argument(0)?,
    };
    let element = subject.type_of(element);
    Some(subject.container(shape, start, element, None))
}

fn keyed(subject: &mut Subject, shape: ContainerShape, start: u64) -> Option<Kind> {
    let (program, record) = (subject.program, subject.record);
    let is_map = record.name.ends_with("map");
    // The comparison or the hash follows the key, and a map's value.
    let function = 1 + usize::from(is_map);
    let key = record.type_argument(0)?;
    let key_size = program[key].size as usize;
    let (shape, inner) = match shape {
        ContainerShape::Hash { .. } => {
            let has_runs = record.name.starts_with("std::unordered_multi")
                && program[record.type_argument(function + 1)?]
                    .names
                    .stable
                    .starts_with("std::equal_to<");
            let hashes = if caches_hashes(subject)? { Hashes::Cached } else { Hashes::Unknown };
            (ContainerShape::Hash { key_size, hashes, has_runs }, "_M_h")
        }
        _ => (ContainerShape::Tree { key_size }, "_M_t"),
    };
    let element = match subject.library() {
        Library::Gnu => program[subject.find(inner)?.layout].record()?.type_argument(1)?,
        Library::Llvm if is_map => allocated_pair(subject)?,
        Library::Llvm => key,
    };
    let keys = Keys {
        key: subject.type_of(key),
        function: record.type_argument(function)?,
        container: subject.id,
        header_offset: start,
        rule: KeyRule::Unaffected,
    };
    let element = subject.type_of(element);
    let mut kind = subject.container(shape, start, element, Some(keys));
    if let (Kind::Record(table), ContainerShape::Hash { .. }, Library::Llvm) =
        (&mut kind, shape, subject.library())
    {
        let offset = hash::LLVM_LOAD_FACTOR.iter().find_map(|name| subject.find(name))?.offset;
        table.form = Form::Ruled(Rule::LoadFactor(offset as usize));
    }
    Some(kind)
}

/// libc++ always does. libstdc++ says so in the traits of its `_Hashtable`.
fn caches_hashes(subject: &Subject) -> Option<bool> {
    if subject.library() == Library::Llvm {
        return Some(true);
    }
    let table = subject.program[subject.find("_M_h")?.layout].record()?;
    let traits = subject.program[table.type_arguments().last()?].record()?;
    Some(traits.integer_argument(0)? != 0)
}

/// The pair that a map's allocator is for.
fn allocated_pair(subject: &Subject) -> Option<LayoutId> {
    let allocator = subject.program[subject.record.type_arguments().last()?].record()?;
    allocator.type_arguments().find(|&argument| subject.program[argument].names.simple == "pair")
}
