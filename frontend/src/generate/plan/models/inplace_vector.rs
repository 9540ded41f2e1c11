//! libstdc++'s `inplace_vector`: an array in the object, and a size that says how much of it is live.

use super::subject::{Model, Subject};
use crate::generate::plan::{Kind, Record};
use hpvm_format::schema::Library;

pub fn model(name: &str, _: Library) -> Option<Model> {
    (name == "std::inplace_vector").then_some(inplace_vector)
}

fn inplace_vector(subject: &mut Subject) -> Option<Kind> {
    if subject.program.is_empty(subject.id) {
        // One without capacity has no fields.
        return Some(Kind::Record(subject.lowerer.members(subject.id, subject.site)));
    }
    let elements = subject.elements(subject.find("_M_elems")?, subject.integer("_M_size")?)?;
    let members = vec![elements, subject.member("_M_size")?];
    Some(Kind::Record(Record { members, is_managed: true, ..Record::default() }))
}
