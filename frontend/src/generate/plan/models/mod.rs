//! What library types' pointers mean, which their declared types do not tell.
//!
//! A model checks the fields that it relies on, so a library version with another layout is an
//! error and never a wrong copy.

mod containers;
mod eigen;
mod inplace_vector;
mod mdspan;
mod modes;
mod pointers;
mod stateless;
mod subject;
mod sums;
mod valarray;

use super::{
    Kind, Problem,
    lowerer::{Lowerer, Site},
};
use crate::{
    base::diagnostic::Code,
    generate::layout::{self, LayoutId, Program, Shape},
};
use hpvm_format::schema::Library;
use std::borrow::Cow;
pub use subject::library_of;
use subject::{Model, Subject};

pub const NO_MODEL: Problem = Problem {
    code: Code::Library,
    cause: Cow::Borrowed("is a library type that hetero-dc cannot copy"),
    remedy: "use one of the supported types, or mark the field HPVM_SKIP to leave it out",
};
const ORDERED_BY_ADDRESS: Problem = Problem {
    code: Code::PointerKey,
    cause: Cow::Borrowed(
        "is a heap that is ordered by address and is not in a vector, so its copy would be out of order",
    ),
    remedy: "keep it in a std::vector, or order it by what the pointers point to",
};

/// Their fields show no pointer, but they hold one, or a handle that means nothing elsewhere.
const REFUSED: [&str; 4] =
    ["std::thread", "std::jthread", "__gnu_cxx::__aligned_membuf", "__gnu_cxx::__aligned_buffer"];

/// Gives the model for a class of the standard library, by its name.
type Models = fn(&str, Library) -> Option<Model>;

/// For the classes that hold or own all their elements.
const CONTAINERS: &[Models] =
    &[containers::model, inplace_vector::model, sums::model, valarray::model];
/// For those with a pointer that may turn out to be untracked.
const POINTERS: &[Models] = &[mdspan::model, pointers::model];

fn model_of(program: &Program, id: LayoutId) -> Option<Model> {
    let record = program[id].record()?;
    let (name, library) = (record.name.as_str(), library_of(program, id));
    let standard = CONTAINERS
        .iter()
        .chain(POINTERS)
        .filter(|_| record.is_library)
        .find_map(|model| model(name, library));
    standard.or_else(|| eigen::model(record)).or_else(|| stateless::model(name))
}

/// Whether a library type has a pointer that a report may have to name the field of.
pub fn is_pointer_like(record: &layout::Record) -> bool {
    let points = |model: &Models| model(&record.name, Library::Gnu).is_some();
    POINTERS.iter().any(points) || record.name.contains("iterator")
}

fn is_heap_of_addresses(program: &Program, record: &layout::Record) -> bool {
    let argument = |index| record.type_argument(index).map(|id| &program[id]);
    record.name == "std::priority_queue"
        && argument(0).is_some_and(|element| matches!(element.shape, Shape::Pointer(_)))
        && argument(1).and_then(|own| own.record()).is_none_or(|own| own.name != "std::vector")
        && argument(2).and_then(|order| order.record()).is_some_and(|order| order.is_library)
}

/// Whether a library type has pointers of its own, as against those that its user puts in it.
fn is_refused(program: &Program, id: LayoutId) -> bool {
    program[id].record().is_some_and(|record| {
        let is_users = |field: LayoutId| {
            record.type_arguments().any(|argument| program.without_extents(argument) == field)
        };
        let mut fields = record.fields.iter().map(|field| program.without_extents(field.layout));
        record.is_library
            && (REFUSED.contains(&record.name.as_str())
                || fields.any(|field| {
                    matches!(program[field].shape, Shape::Pointer(_)) && !is_users(field)
                }))
    })
}

pub fn covers(program: &Program, id: LayoutId) -> bool {
    model_of(program, id).is_some() || is_refused(program, id)
}

/// `None` if the type's fields say all there is to know.
pub fn apply(lowerer: &mut Lowerer, id: LayoutId, site: Site) -> Option<Kind> {
    let program = lowerer.program;
    if is_heap_of_addresses(program, program[id].record()?) {
        return Some(Kind::Unknown(ORDERED_BY_ADDRESS));
    }
    if let Some(problem) = modes::debug_mode(program, id) {
        return Some(Kind::Unknown(problem));
    }
    let Some(model) = model_of(program, id) else {
        return is_refused(program, id).then_some(Kind::Unknown(NO_MODEL));
    };
    let (name, record) = (&program[id].names.display, program[id].record()?);
    let mut subject = Subject { lowerer, program, id, name, record, site };
    Some(
        model(&mut subject).unwrap_or_else(|| Kind::Unknown(modes::unexpected_layout(program, id))),
    )
}
