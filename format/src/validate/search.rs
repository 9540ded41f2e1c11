//! Finds the objects of some types, and the pointers that would have to follow one that is moved.

use super::{
    program::Checker,
    trust::Trust,
    walk::{Keeps, Walk},
};
use crate::{
    Result,
    bits::{Room, Words},
    image::Image,
    refusal::push,
    schema::{Description, Role, TypeId},
};

/// A walk that goes only where the sought types may lie.
pub struct Search(Checker);

/// A pointer that is not null, and is not just past what it belongs to.
#[derive(Clone, Copy)]
pub struct Reference {
    pub slot: usize,
    /// How many bytes it leads to. `None` if it stands for a position, or its extent is not known.
    pub len: Option<usize>,
}

impl Search {
    /// `sought` has an entry for each type. They are records.
    pub fn new(description: Description, sought: &[bool]) -> Result<Self> {
        Checker::seeking(description, sought).map(Self)
    }

    /// The offset and type of each. An object comes before those in it, and in its storage.
    pub fn find(&self, image: &Image) -> Result<Vec<(usize, TypeId)>> {
        let mut room = Room::default();
        let sets = room.sets(image.objects_end())?;
        let mut walk = Walk::new(&self.0, image, Trust::Own, Keeps::Nothing, sets);
        walk.visit_blocks()?;
        Ok(walk.survey.notable)
    }
}

impl Checker {
    pub fn references(&self, image: &Image) -> Result<Vec<Reference>> {
        let mut room = Room::default();
        let sets = room.sets(image.objects_end())?;
        let mut walk = Walk::new(self, image, Trust::Own, Keeps::All, sets);
        walk.visit_blocks()?;
        let (mut all, mut raw) = (Vec::new(), Words::new(image.objects_end())?);
        let mut marks = Vec::new();
        image.marks().try_for_each(|mark| push(&mut marks, mark))?;
        for pointer in &walk.pending {
            raw.insert(pointer.slot);
            let mark = marks.binary_search_by_key(&pointer.slot, |mark| mark.slot).ok();
            let len = match (walk.meaning(pointer.ty), mark) {
                (_, Some(index)) if marks[index].is_end => continue,
                (_, Some(_)) | ((_, Role::End | Role::Position | Role::String), _) => None,
                _ if pointer.partner != 0 => None,
                ((None, _) | (_, Role::Node(_)), _) => Some(1),
                ((Some(target), _), _) => self.schema()[target].size.checked_mul(pointer.count),
            };
            push(&mut all, Reference { slot: pointer.slot, len })?;
        }
        // The others are containers' own links.
        for slot in image.slots() {
            if image.word(slot) != 0 && !raw.contains(slot) && !walk.survey.ends.contains(slot) {
                push(&mut all, Reference { slot, len: Some(1) })?;
            }
        }
        Ok(all)
    }
}
