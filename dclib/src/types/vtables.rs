//! This process's vtable pointers for a snapshot's symbols.
#![forbid(unsafe_code)]

use super::{
    classes::{self, ClassId},
    named,
    tables::Class,
    twins,
};
use crate::base::{
    address::Address,
    error::Result,
    os::modules::{self, ModuleBytes},
    snapshot::SnapshotMut,
};
use hpvm_format::{
    WORD,
    image::{self, Image},
    schema::{Relation, Schema, TypeId},
};

/// Makes all pointers assume that the snapshot lies at `new` in this process. At null, it clears the
/// vtable pointers.
#[inline(always)]
pub fn relocate(snapshot: &mut SnapshotMut, new: Address) -> Result {
    if snapshot.fixed_header().symbols > 0 {
        if new.is_null() { snapshot.set_vtables(None) } else { fill_in(snapshot) }?;
    }
    snapshot.move_pointers(new)
}

/// Gives each vtable pointer this process's value.
pub fn fill_in(snapshot: &mut SnapshotMut) -> Result {
    if snapshot.fixed_header().symbols == 0 {
        return Ok(());
    }
    let groups = groups(&snapshot.image())?;
    snapshot.set_vtables(Some(&groups))
}

/// Whether the vtable pointers are this process's, going by the first.
pub fn are_own(image: &Image) -> Result<bool> {
    let Some(first) = image.symbol(0) else { return Ok(true) };
    let group = groups(image)?.get(first.class as usize).copied();
    Ok(group.zip(image.class(first.class)).is_some_and(|(group, class)| match class.is_named() {
        // The slot itself may have been set since.
        true => class.id == group.0 as u64,
        false => {
            image.word(first.slot.min(image.objects_end())) == group.0 + first.distance as usize
        }
    }))
}

/// The vtable group of each of the snapshot's classes, or the address of what it names.
pub fn groups(image: &Image) -> Result<Vec<Address>> {
    let mut groups = Vec::new();
    groups.try_reserve_exact(image.classes().len())?;
    for class in image.classes() {
        let by_schema = || twins::stored_as(image, class).map(Class::vtables);
        groups.push(match class {
            image::Class::FORMS => Address::NULL,
            _ if class.is_named() => named::address_of(image, class)?,
            _ => classes::vtables_of(ClassId(class.id)).map_or_else(by_schema, Ok)?,
        });
    }
    Ok(groups)
}

/// Whether a class or a base that starts at `offset` in `id` declares a virtual function.
fn has_functions(schema: &Schema, id: TypeId, offset: usize) -> bool {
    let mut bases = schema[id]
        .members()
        .filter(|base| base.relation != Relation::Field && base.offset <= offset);
    (offset == 0 && schema[id].basic_notes().next().is_some())
        || bases.any(|base| {
            offset - base.offset < schema[base.ty].size
                && has_functions(schema, base.ty, offset - base.offset)
        })
}

/// A class's vtables, as the Itanium ABI lays them out. Each has some small offsets, the distance
/// to the top of the object, the `type_info` or null, and then the functions, to which it is pointed.
pub struct Group {
    class: Class,
    /// From its start on.
    bytes: ModuleBytes,
    schema: (&'static Schema, TypeId),
}

impl Group {
    pub fn of(class: Class) -> Result<Self> {
        let bytes = ModuleBytes::from(class.vtables());
        Ok(Self { class, bytes, schema: class.root().ty().in_schema()? })
    }

    fn is_code(&self, at: usize) -> bool {
        self.bytes.word(at).is_some_and(|word| modules::is_executable(Address(word)))
    }

    /// Without RTTI, a virtual base's offsets may look like a vtable's start. No function follows them.
    fn may_start(&self, offset: usize, distance: usize, type_info: usize) -> bool {
        (self.bytes.word(distance - 2 * WORD), self.bytes.word(distance - WORD))
            == (Some(offset.wrapping_neg()), Some(type_info))
            && (type_info != 0
                || self.is_code(distance)
                || !has_functions(self.schema.0, self.schema.1, offset))
    }

    /// Whether an object's first vtable pointer lies this far into the group.
    pub fn has_first(&self, distance: usize) -> bool {
        let least = self.class.address_point();
        if self.class.is_exact() || distance < least || !distance.is_multiple_of(WORD) {
            return distance == least;
        }
        let start = self.class.vtables();
        classes::has_only_offsets(start, start + distance)
            && !self.is_code(distance - WORD)
            && self.bytes.word(distance - WORD).is_some_and(|type_info| {
                (type_info == 0 || modules::bytes_from(Address(type_info)).is_some())
                    && self.may_start(0, distance, type_info)
            })
    }

    /// The same for the one at `offset` in an object, given the distance of the first.
    pub fn has_other(&self, first: usize, offset: usize, distance: usize) -> bool {
        let mut places = (first + 2 * WORD..=distance.min(self.bytes.len())).step_by(WORD);
        self.bytes
            .word(first - WORD)
            .and_then(|type_info| places.find(|&place| self.may_start(offset, place, type_info)))
            == Some(distance)
    }
}
