//! Builds the objects that have a `stored_as`, each in its room and from its stored form.
#![allow(unsafe_code)]

use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result, TryGrow},
        program::ProgramMemoryMut,
        snapshot::SnapshotMut,
    },
    order::{self, Reader, Sender, Stage},
    types::{
        forms::{self, Form},
        stored::StoredSchema,
        tables::Root,
    },
};
use hpvm_format::image::Image;

#[derive(Clone, Copy)]
pub struct Object {
    pub form: Form,
    pub room: Address,
    stored: Address,
    /// The room's, in the snapshot.
    pub offset: usize,
}

/// Owns objects, in the order of their building. Dropping it destroys them, and zeroes their rooms.
#[derive(Default)]
pub struct Built(Vec<Object>);

fn memory() -> ProgramMemoryMut {
    // SAFETY: it is only given rooms and forms, which are their `Built`'s alone while it changes them.
    unsafe { ProgramMemoryMut::new() }
}

impl Built {
    /// `address` gives the place of each of the image's forms, in a graph whose pointers are usable and that
    /// outlives the result.
    fn new(image: &Image, root: Root, address: impl Fn(usize) -> Result<Address>) -> Result<Self> {
        let (schema, mut memory, mut all) = (StoredSchema::of(image)?, memory(), Vec::new());
        for own in schema.checker.stored_forms(image) {
            let (form, stored) = (forms::of_stored(&schema, own.ty, root)?, address(own.at)?);
            all.try_push(Object { form, room: memory.read(stored), stored, offset: own.room })?;
        }
        // A form is listed before those of the objects in it, which its `rebuild` needs.
        all.reverse();
        all.sort_by_key(|object| object.form.rank());
        let mut built = Self::default();
        built.0.try_reserve_exact(all.len())?;
        for object in all {
            if let Err(why) = object.form.rebuild(&mut memory, object.room, object.stored) {
                memory.bytes_mut(object.room, object.form.ty().size()).fill(0);
                drop(built);
                let (field, name) =
                    (forms::field_at(image, object.offset)?, object.form.ty().name());
                let message = format!("`{field}`, of type `{name}`, cannot be rebuilt: {why}");
                return Err(Error::new(Code::Hook, message));
            }
            built.0.push(object);
        }
        Ok(built)
    }

    /// Settles the containers of a snapshot that is relocated for where it lies, and builds its objects. The
    /// snapshot's bytes must outlast the result.
    #[inline(always)]
    pub fn in_place(snapshot: &mut SnapshotMut, root: Root, sender: Sender) -> Result<Self> {
        order::settle(snapshot, Reader::of(root), (sender, Stage::Unbuilt))?;
        if !has_forms(snapshot) {
            return Ok(Self::default());
        }
        let start = snapshot.start();
        let build = |image: &Image| Self::new(image, root, |offset| Ok(start + offset));
        let built = build(&snapshot.image())?;
        let has_changed = order::settle(snapshot, Reader::of(root), (sender, Stage::Built))?;
        built.again_if(has_changed, || build(&snapshot.image()))
    }

    /// For a graph that has been made of `image`, and whose other containers are settled.
    pub fn in_restored(
        image: &Image,
        root: Root,
        address: impl Fn(usize) -> Result<Address>,
    ) -> Result<Self> {
        if !image.has_forms() {
            return Ok(Self::default());
        }
        let built = Self::new(image, root, &address)?;
        let has_changed = order::settle_restored(image, root, &address, (memory(), Stage::Built))?;
        built.again_if(has_changed, || Self::new(image, root, &address))
    }

    /// A `rebuild` may have copied a container that was out of order.
    fn again_if(self, has_changed: bool, build: impl FnOnce() -> Result<Self>) -> Result<Self> {
        if !has_changed {
            return Ok(self);
        }
        drop(self);
        build()
    }

    pub fn objects(&self) -> &[Object] {
        &self.0
    }

    /// The graph owns the objects from now on, and their forms are freed. Those are from `new`.
    pub fn hand_over(mut self) {
        for object in self.0.drain(..).rev() {
            object.form.release(&mut memory(), object.stored);
        }
    }

    /// For rooms that have been overwritten.
    pub fn abandon(mut self) {
        self.0.clear();
    }
}

#[inline(always)]
pub fn has_forms(snapshot: &SnapshotMut) -> bool {
    snapshot.fixed_header().classes > 0 && snapshot.image().has_forms()
}

/// For a copy of a snapshot that is in use, which has the bytes of the original's objects.
pub fn clear_rooms(snapshot: &mut SnapshotMut) -> Result {
    if !has_forms(snapshot) {
        return Ok(());
    }
    let (image, mut rooms) = (snapshot.image(), Vec::new());
    let checker = &StoredSchema::of(&image)?.checker;
    for own in checker.stored_forms(&image) {
        rooms.try_push(own.room..own.room.saturating_add(checker.schema()[own.ty].size))?;
    }
    rooms.into_iter().for_each(|room| snapshot.clear(room));
    Ok(())
}

impl Drop for Built {
    #[inline]
    fn drop(&mut self) {
        while let Some(Object { form, room, .. }) = self.0.pop() {
            form.destroy(&mut memory(), room);
            memory().bytes_mut(room, form.ty().size()).fill(0);
        }
    }
}
