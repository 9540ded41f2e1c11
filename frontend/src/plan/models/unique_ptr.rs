//! `std::unique_ptr` to one object, with the default deleter.
//!
//! Any other may not own its target alone, or know its extent, so it is left as the raw pointer
//! that it holds.

use super::{Model, Subject};
use crate::{
    layout::{POINTER_SIZE, Program, Record, Shape},
    plan::{Core, CoreKind, Kind},
};

pub fn model(program: &Program, record: &Record) -> Option<Model> {
    if record.name != "std::unique_ptr" {
        return None;
    }
    let (target, deleter) = (record.type_argument(0)?, program[record.type_argument(1)?].record()?);
    // A polymorphic object may be larger than the type that points to it.
    let is_exact =
        !matches!(program[target].shape, Shape::Array { .. }) && !program.is_dynamic(target);
    (is_exact && deleter.is_library && deleter.name == "std::default_delete").then_some(unique)
}

fn unique(subject: &mut Subject) -> Option<Kind> {
    let element = subject.type_of(subject.record.type_argument(0)?);
    let core = Core { kind: CoreKind::Unique, element, keys: None };
    (subject.program[subject.id].size == POINTER_SIZE)
        .then(|| subject.around_core(0..POINTER_SIZE, core))
}
