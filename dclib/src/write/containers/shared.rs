//! The control block of a `shared_ptr` or a `weak_ptr`. The object itself is a raw pointer's target.
//!
//! Each block becomes one that counts the snapshot's own pointers and frees nothing. An object that
//! only `weak_ptr`s reach stays alive.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
    },
    types::classes::ClassId,
    write::{
        copy::{Control, Copier, owned},
        raw::Task,
    },
};
use hpvm_format::{
    WORD,
    containers::shared::{self, Counts},
    image::UsedType,
    schema::Library,
};

/// The task names the pointer to the block.
pub fn copy(copier: &mut Copier, task @ Task { ty, at: slot, from, .. }: Task) -> Result {
    let (original, library): (Address, _) = (copier.memory().read(from), ty.library());
    if original.is_null() {
        return copier.out.point(slot, Offset::NULL);
    }
    owned::examine_shared(copier, task, original)?;
    copier.note_control(slot, library, original)?;
    let mut control = match copier.classes().control(original) {
        Some(control) => control,
        None => new_control(copier, library, original)?,
    };
    let mut counts = Counts::read(&copier.out, library, control.at);
    if ty.kind() == abi::HPVM_DC_WEAK_COUNT {
        counts.watchers += 1;
    } else if std::mem::replace(&mut control.has_owner, true) {
        counts.owners += 1;
    }
    counts.write(&mut copier.out, library, control.at);
    copier.classes().set_control(original, control)?;
    copier.out.point(slot, control.at)
}

fn new_control(copier: &mut Copier, library: Library, original: Address) -> Result<Control> {
    let counts = Counts::of(0, 0, shared::is_alive(&copier.memory(), library, original));
    let at = copier.out.reserve(1, shared::CONTROL_SIZE, WORD)?;
    shared::write_control(&mut copier.out, library, at, counts);
    let class = copier.classes().index_of(ClassId(shared::class_id(library)), UsedType::BYTES)?;
    copier.classes().add_symbol(at, class, 0).map(|()| Control { at, has_owner: false })
}
