//! Hashes by which one process knows a type, whichever of its files describes it.
//!
//! They are not stored. A snapshot's own fingerprint is that of its `schema`.

use super::{Container, ContainerShape, Extent, Facts, Kind, Plan, TypeId};
use hpvm_format::schema::{Hashes, Library};
use xxhash_rust::xxh3::Xxh3;

#[derive(Default)]
struct Hasher(Xxh3);

impl Hasher {
    fn number(&mut self, number: u64) -> &mut Self {
        self.0.update(&number.to_le_bytes());
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.number(text.len() as u64).0.update(text.as_bytes());
        self
    }
}

/// One process may hold files that different releases have generated, so this text does not change.
fn label(&Container { shape, library, .. }: &Container) -> String {
    let shape = match shape {
        ContainerShape::Tree { .. } => "Tree".into(),
        ContainerShape::Hash { hashes, .. } => {
            format!("Hash {{ is_cached: {} }}", hashes == Hashes::Cached)
        }
        _ => format!("{shape:?}"),
    };
    format!("{shape} {}", library == Library::Llvm)
}

/// Covers what lies in a type by value, and only the names of what it points to.
pub fn of_type(plan: &Plan, id: TypeId, parts: &[Facts]) -> u64 {
    let name = |id: TypeId| plan[id].layout.map_or("", |layout| &plan.program[layout].names.stable);
    let ty = &plan[id];
    let mut hasher = Hasher::default();
    hasher.text(name(id)).number(ty.size).number(ty.align);
    match &ty.kind {
        Kind::Hooked(_) | Kind::Skipped(_) => return parts[0].fingerprint,
        Kind::Array { .. } | Kind::Elements { .. } => {
            hasher.number(parts[0].fingerprint);
        }
        Kind::Record(record) => {
            for (member, part) in record.members.iter().zip(parts) {
                hasher.text(&member.name).number(member.offset).number(part.fingerprint);
            }
            // A vtable's entries are in the order of their declarations.
            for function in ty
                .layout
                .and_then(|layout| plan.program[layout].record())
                .iter()
                .flat_map(|record| &record.virtuals)
            {
                hasher.text(function);
            }
            for field in &record.bit_fields {
                hasher.text(&field.name).number(field.bits.start).number(field.bits.end);
            }
        }
        Kind::Container(container) => {
            hasher.text(&label(container)).text(name(container.element));
        }
        Kind::Storage(element) => {
            hasher.text("Storage").text(name(*element));
        }
        Kind::Plain { .. } | Kind::Unknown(_) => {
            // A union's members are not parts of it.
            let record = ty.layout.and_then(|layout| plan.program[layout].record());
            for field in
                record.iter().filter(|record| !record.is_library).flat_map(|record| &record.fields)
            {
                hasher.text(&field.name).text(&plan.program[field.layout].names.stable);
            }
        }
        Kind::Pointer(pointee, Extent::Relative { .. }) => {
            hasher.text("Relative").text(pointee.map_or("", name));
        }
        Kind::Pointer(pointee, _) => {
            hasher.text("Pointer").text(pointee.map_or("", name));
        }
        Kind::Control { is_weak, library } => {
            // By `ControlLibrary`.
            let library = ["false", "true", "Boost"][*library as usize];
            hasher.text(&format!("Control {is_weak} {library}"));
        }
        Kind::Inside(distance) => {
            hasher.text("Inside").number(*distance as u64);
        }
        Kind::CodePointer => {
            hasher.text("Code");
        }
        Kind::Rebuilt { .. } => {
            hasher.text("Rebuilt");
        }
        Kind::VtablePointer => {
            hasher.text("Vtable");
        }
    }
    hasher.0.digest()
}
