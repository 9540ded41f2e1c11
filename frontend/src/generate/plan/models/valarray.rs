//! libstdc++'s `valarray`: a size, and a pointer that owns so many elements.

use super::subject::{Model, Subject};
use crate::generate::plan::{Kind, Memory};
use hpvm_format::schema::Library;

/// libc++'s is among the `containers`.
pub fn model(name: &str, library: Library) -> Option<Model> {
    (name == "std::valarray" && library == Library::Gnu).then_some(valarray)
}

fn valarray(subject: &mut Subject) -> Option<Kind> {
    let mut record = subject.managed();
    subject.own(&mut record, "_M_data", subject.integer("_M_size")?, Memory::New)?;
    Some(Kind::Record(record))
}
