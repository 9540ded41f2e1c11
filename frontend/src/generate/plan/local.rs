//! How generated code recognizes a type that it cannot name: a local class, or an unnamed one.

use crate::generate::layout::{LayoutId, Program, Shape};

/// Something that the compiler can check of an unknown type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Clue {
    Name(String),
    Size {
        size: u64,
        align: u64,
    },
    Field {
        name: String,
        offset: u64,
        size: u64,
        is_pointer: bool,
    },
    /// The type of a public field, where it can be spelled.
    FieldType {
        name: String,
        spelling: String,
    },
}

pub fn clues(program: &Program, id: LayoutId) -> Vec<Clue> {
    let layout = &program[id];
    let mut clues = vec![Clue::Size { size: layout.size, align: layout.align }];
    let is_template = layout.record().is_some_and(|record| !record.arguments.is_empty());
    if !layout.names.simple.is_empty() && !is_template && layout.names.simple.is_ascii() {
        clues.push(Clue::Name(layout.names.simple.clone()));
    }
    let fields = layout.record().into_iter().flat_map(|record| &record.fields);
    for field in fields
        .filter(|f| f.is_public && !f.is_reference && f.bit_width.is_none() && !f.name.is_empty())
    {
        let (name, ty) = (field.name.clone(), &program[field.layout]);
        let is_pointer = matches!(ty.shape, Shape::Pointer(_));
        clues.push(Clue::Field {
            name: name.clone(),
            offset: field.offset(),
            size: ty.size,
            is_pointer,
        });
        let spelling = ty.names.nameable().filter(|spelling| !spelling.is_private);
        clues.extend(
            spelling.map(|spelling| Clue::FieldType { name, spelling: spelling.text.clone() }),
        );
    }
    clues
}
