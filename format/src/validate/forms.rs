//! Checks that a reader can build each rebuilt object, once, and can then do without its stored form.

use super::{
    program::Checker,
    survey::{Provenance, Region},
    walk::{Keeps, Pending, Walk},
};
use crate::{
    Refusal, Result,
    containers::{Owner, Validator},
    image::{Image, Origin},
    refusal::push,
    schema::{Kind, TypeId},
};

/// A block from which a reader builds one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredForm {
    /// The object's offset. The block starts with a pointer to it.
    pub room: usize,
    /// The object's type.
    pub ty: TypeId,
    pub at: usize,
}

impl Checker {
    /// In the order of the table of blocks, in which a form comes before those of the objects in it.
    pub fn stored_forms<'a>(&'a self, image: &'a Image) -> impl Iterator<Item = StoredForm> {
        let blocks = image.has_forms().then(|| image.blocks().flatten());
        blocks.into_iter().flatten().filter_map(|block| {
            let ty = self.program(self.type_of(block.ty)?).form_of?;
            Some(StoredForm { room: image.target(block.at), ty, at: block.at })
        })
    }
}

impl Walk<'_> {
    /// Its bytes mean nothing, unless it is left without a form.
    pub fn room(&mut self, Owner { at, ty }: Owner, is_optional: bool) -> Result {
        let image = &self.image;
        match (*self.has_forms.get_or_insert_with(|| image.has_forms()), self.keeps) {
            (true, Keeps::All) => push(&mut self.rooms, (at, ty)),
            (true, _) => Ok(()),
            (false, _) => self.room_without_form(at, ty, is_optional),
        }
    }

    fn room_without_form(&mut self, at: usize, ty: TypeId, is_optional: bool) -> Result {
        if is_optional {
            return self.check_zero(at, at + self.schema[ty].size);
        }
        Err(self.fault(at, "has no stored form to be rebuilt from"))
    }

    /// Comes after the pointers have been checked.
    pub fn check_forms(&mut self, pointers: &[Pending]) -> Result {
        let (checker, image) = (self.checker, self.image.clone());
        let mut forms = Vec::new();
        checker.stored_forms(&image).try_for_each(|form| push(&mut forms, form))?;
        let is_sound = forms.iter().all(|form| self.stands_alone(form))
            && self.form_around(image.header.root as usize).is_none()
            && pointers.iter().all(|pointer| self.outlasts_forms(pointer));
        if !is_sound {
            return Err(Refusal::damaged("a stored form is tied to another part of the graph"));
        }
        let mut rooms = std::mem::take(&mut self.rooms);
        rooms.sort_unstable();
        rooms.dedup();
        forms.sort_unstable();
        let mut forms = forms.into_iter().peekable();
        for (at, ty) in rooms {
            if forms.next_if(|form| (form.room, form.ty) == (at, ty)).is_none() {
                let is_optional =
                    matches!(self.schema[ty].kind, Kind::Rebuilt { is_optional: true, .. });
                self.set_current(ty, at, 1);
                self.room_without_form(at, ty, is_optional)?;
            }
        }
        match forms.next() {
            Some(_) => {
                Err(Refusal::damaged("it has a stored form that is for none of its objects"))
            }
            None => Ok(()),
        }
    }

    /// It is one object that nothing owns, and comes after any form that its own object lies in.
    fn stands_alone(&self, form: &StoredForm) -> bool {
        let Kind::Rebuilt { form: ty, .. } = self.schema[form.ty].kind else { return false };
        let region = self.survey.holding(form.at).map(|index| &self.survey.regions[index]);
        region.is_some_and(|region| {
            (region.start, region.element, region.count) == (form.at, Some(ty), 1)
                && matches!(
                    region.provenance,
                    Provenance::Block { origin: Origin::New, extra_align: 0, owner: None }
                )
                && self.form_around(form.room).is_none_or(|outer| outer < region.block)
        })
    }

    /// `restore` frees each form, so only its own raw pointers may lead into one.
    fn outlasts_forms(&self, &Pending { slot, ty, .. }: &Pending) -> bool {
        let at = self.meaning(ty).1.target(&self.image, slot);
        let target = self.survey.region_of_pointer(slot, at);
        let Some(form) = target.and_then(|index| self.form_of(&self.survey.regions[index])) else {
            return true;
        };
        let Some(own) = self.survey.holding(slot).map(|index| &self.survey.regions[index]) else {
            return false;
        };
        let is_link = own.start == slot
            && matches!(own.provenance, Provenance::Block { .. })
            && self.form_of(own).is_some();
        is_link || (own.block == form && !matches!(self.schema[ty].kind, Kind::Shared { .. }))
    }

    /// The index among the blocks of the form that is or owns the memory at `at`.
    fn form_around(&self, at: usize) -> Option<usize> {
        self.form_of(&self.survey.regions[self.survey.holding(at)?])
    }

    fn form_of(&self, region: &Region) -> Option<usize> {
        let block = self.image.block(region.block)?;
        self.checker.program(self.checker.type_of(block.ty)?).form_of.map(|_| region.block)
    }
}
