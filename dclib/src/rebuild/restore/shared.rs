//! Gives restored `shared_ptr`s control blocks that destroy and free their objects.

use super::{
    Restorer,
    memory::{Memory, Piece},
};
use crate::base::{
    address::Address,
    error::{Code, Error, Result},
};
use hpvm_format::{
    WORD,
    image::Origin,
    schema::{Kind, Library, TypeId},
    validate::Source,
};
use std::{
    collections::HashMap,
    ffi::c_void,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// A block that one or more control blocks own.
struct Owned {
    piece: Piece,
    count: usize,
    destroy: Option<unsafe extern "C" fn(*mut c_void, usize)>,
    /// Until the restore has succeeded, the piece is still the restorer's.
    is_committed: Arc<AtomicBool>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        if self.is_committed.load(Relaxed) {
            // SAFETY: the last owner has gone.
            unsafe {
                self.destroy
                    .into_iter()
                    .for_each(|destroy| destroy(self.piece.start.pointer(), self.count));
                self.piece.release();
            }
        }
    }
}

/// A control block's deleter.
unsafe extern "C" fn drop_payload(payload: *mut c_void) {
    if !payload.is_null() {
        // SAFETY: it came from `Arc::into_raw`, and a deleter runs once.
        drop(unsafe { Arc::from_raw(payload.cast::<Owned>()) });
    }
}

/// The pointers that share one of the snapshot's control blocks.
struct Group {
    /// One of their types.
    ty: TypeId,
    library: Library,
    shared: u32,
    weak: u32,
    /// The region that they own, and whether it is likely to have been made for them.
    region: Option<(usize, bool)>,
}

#[derive(Default)]
pub struct Controls {
    /// By offset: the new block, its payload, and what frees it.
    made: HashMap<usize, (Address, Address, Option<Memory>)>,
    is_committed: Arc<AtomicBool>,
}

impl Controls {
    pub fn address(&self, at: usize) -> Option<Address> {
        self.made.get(&at).map(|&(control, ..)| control)
    }

    pub fn commit(&mut self) {
        self.is_committed.store(true, Relaxed);
        self.made.clear();
    }
}

impl Drop for Controls {
    fn drop(&mut self) {
        for &(control, payload, memory) in self.made.values() {
            // SAFETY: no pointer has been handed over. The block is from `new`, and holds two words.
            unsafe {
                drop_payload(payload.pointer());
                if let Some(memory) = memory {
                    memory(control.pointer(), 0, 1);
                }
            }
        }
    }
}

impl Restorer<'_> {
    /// In the order of their control blocks' offsets.
    fn groups(&self) -> Result<Vec<(usize, Group)>> {
        let (mut groups, root) = (HashMap::new(), self.root_region()?);
        for &(at, ty) in &self.survey.notable {
            let Kind::Shared { is_weak, library, .. } = self.checker.schema()[ty].kind else {
                continue;
            };
            let control @ 1.. = self.image.target(at + WORD) else { continue };
            groups.try_reserve(1)?;
            let group = groups.entry(control).or_insert(Group {
                ty,
                library,
                shared: 0,
                weak: 0,
                region: None,
            });
            *if is_weak { &mut group.weak } else { &mut group.shared } += 1;
            let is_followed = !is_weak && self.image.is_relocated(at);
            let region = self
                .survey
                .region_of_pointer(at, self.image.target(at))
                .filter(|&index| is_followed && index != root);
            // An aliasing pointer may lead to something that has another owner.
            if let Some((index, Source::Block { origin, owner: None, .. })) =
                region.map(|index| (index, self.survey.regions[index].source))
            {
                let is_likely = matches!(origin, Origin::New | Origin::NewArray);
                if group.region.is_none_or(|(_, was_likely)| is_likely && !was_likely) {
                    group.region = Some((index, is_likely));
                }
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_unstable_by_key(|&(at, _)| at);
        Ok(groups)
    }

    fn owned(&mut self, index: usize) -> Result<Owned> {
        let region = &self.survey.regions[index];
        let mut destroy = None;
        if let Some(ty) = region.element {
            destroy = self.own_types.of(ty)?.revival.destroy;
            if destroy.is_none() && self.has_destructor(ty)? {
                return Err(unseen(&self.checker.schema().name(ty)));
            }
        }
        Ok(Owned {
            piece: self.pieces[index],
            count: region.count,
            destroy,
            is_committed: self.controls.is_committed.clone(),
        })
    }

    pub(super) fn make_controls(&mut self) -> Result {
        let groups = self.groups()?;
        let mut owners = HashMap::<usize, Arc<Owned>>::new();
        owners.try_reserve(groups.len())?;
        self.controls.made.try_reserve(groups.len())?;
        for (at, group) in groups {
            let make = self.own_types.of(group.ty)?.revival.make_control;
            let make = make.ok_or_else(|| unseen(&self.checker.schema().name(group.ty)))?;
            let mut payload = Address::NULL;
            if let Some((index, _)) = group.region {
                let owned = owners
                    .get(&index)
                    .cloned()
                    .map_or_else(|| self.owned(index).map(Arc::new), Ok)?;
                payload = Address::of(Arc::into_raw(owned.clone()));
                owners.insert(index, owned);
            }
            // SAFETY: it takes over the payload.
            let control = Address::of(unsafe { make(payload.pointer(), Some(drop_payload)) });
            if control.is_null() {
                return Err(Error::OUT_OF_MEMORY);
            }
            self.controls.made.insert(at, (control, payload, self.operators.single));
            // An object that only `weak_ptr`s reach stays alive.
            let is_llvm = group.library == Library::Llvm;
            let is_alive = self.image.integer(at + WORD, 4, true) + i64::from(is_llvm) > 0;
            let (shared, weak) =
                (group.shared.max(is_alive.into()), group.weak + u32::from(is_alive));
            // SAFETY: the counts follow the vtable pointer. libc++'s are wider, and one less.
            unsafe {
                if is_llvm {
                    (control + WORD).write([i64::from(shared) - 1, i64::from(weak) - 1]);
                } else {
                    (control + WORD).write([shared, weak]);
                }
            }
        }
        Ok(())
    }
}

fn unseen(name: &str) -> Error {
    Error::new(
        Code::Unsupported,
        format!(
            "cannot restore the shared ownership of a `{name}`: the file that calls restore cannot name \
             or destroy one; include its definition there, outside any function, with a public destructor"
        ),
    )
}
