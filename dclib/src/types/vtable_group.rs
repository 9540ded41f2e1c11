//! One class's vtables in this process.
#![forbid(unsafe_code)]

use super::{
    classes::{self, ClassId},
    tables::Class,
    twins,
};
use crate::base::{
    address::Address,
    error::Result,
    os::modules::{self, ModuleBytes},
};
use hpvm_format::{
    WORD,
    image::{self, Image},
    schema::{Relation, Schema, TypeId},
};

/// Where the group of one of the snapshot's classes starts. It must not stand for a name.
#[inline]
pub fn start(image: &Image, class: image::Class) -> Result<Address> {
    if class == image::Class::FORMS {
        return Ok(Address::NULL);
    }
    let by_schema = || twins::stored_as(image, class).map(Class::vtables);
    classes::vtables_of(ClassId(class.id)).map_or_else(by_schema, Ok)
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
        self.other(first, offset, distance) == Some(distance)
    }

    fn other(&self, first: usize, offset: usize, limit: usize) -> Option<usize> {
        let mut places = (first + 2 * WORD..=limit.min(self.bytes.len())).step_by(WORD);
        let type_info = self.bytes.word(first - WORD)?;
        places.find(|&place| self.may_start(offset, place, type_info))
    }

    /// How far into the group the vtable pointer at each of these offsets in an object leads.
    pub fn distances(&self, offsets: &[usize]) -> Option<Vec<u32>> {
        /// Of a group.
        const MAX_SIZE: usize = 1 << 20;
        let mut places = (self.class.address_point()..self.bytes.len().min(MAX_SIZE)).step_by(WORD);
        let first = places.find(|&distance| self.has_first(distance))?;
        let distance =
            |offset| if offset == 0 { Some(first) } else { self.other(first, offset, MAX_SIZE) };
        offsets.iter().map(|&offset| distance(offset).map(|own| own as u32)).collect()
    }
}
