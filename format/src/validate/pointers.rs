//! Checks what can be known of a pointer before its target has been visited.

use super::{
    tables::Met,
    trust::Trust,
    walk::{Pending, Walk, Whole},
};
use crate::{
    Cause, Refusal, Result, WORD,
    containers::{
        Owner, Validator,
        shared::{self, Counts},
    },
    image::{Class, Symbol, UsedType},
    refusal::push,
    schema::{Kind, Library, Role, TypeId},
};

impl Walk<'_> {
    /// The target and the role of a `Pointer` or a `Shared`.
    pub fn meaning(&self, ty: TypeId) -> (Option<TypeId>, Role) {
        match self.schema[ty].kind {
            Kind::Pointer { target, role } => (target, role),
            Kind::Shared { target, .. } => (target, Role::Plain),
            _ => (None, Role::Plain),
        }
    }

    pub fn raw_pointer(&mut self, pointer: Pending) -> Result {
        let (slot, role) = (pointer.slot, self.meaning(pointer.ty).1);
        if self.trust == Trust::Own && self.image.word(slot) != 0 && !self.image.is_relocated(slot)
        {
            return match role {
                Role::Owner | Role::ArrayOwner => Err(Refusal::new(
                    Cause::UntrackedPointer,
                    format!(
                        "the unique_ptr {} is untracked, so its object is the original's \
                     own; mend that field, or take the snapshot with Untracked::null",
                        self.field_at(slot)
                    ),
                )),
                _ => self.note_untracked(slot),
            };
        }
        match (self.pointer(slot)?, role) {
            (1.., _) => push(&mut self.pending, pointer),
            (_, Role::Reference) => {
                self.doubt(slot, "is a null reference", "have the hook fill it")
            }
            (_, Role::View) if pointer.count > 0 => {
                self.doubt(slot, "views elements at null", "make it empty")
            }
            _ => Ok(()),
        }
    }

    pub fn vtable_pointer(&mut self, slot: usize, whole: Whole) -> Result {
        let used = &self.checker.description().used;
        let is_own = |(_, _, class): &(usize, Symbol, Class)| {
            used.get((class.ty.0 as usize).wrapping_sub(1)) == Some(&whole.ty)
        };
        let (index, Symbol { class, distance, .. }, _) =
            (self.tables.symbol_at(&self.image, slot).filter(is_own))
                .ok_or_else(|| self.fault(slot, "has the vtable id of another class, or none"))?;
        self.tables.met[index] = Met::Object;
        if *self.tables.distances.entry((class, slot - whole.at)).or_insert(distance) != distance {
            return Err(self.fault(slot, "has another vtable than the rest of its class"));
        }
        Ok(())
    }

    pub fn shared_pointer(&mut self, own: Owner, is_weak: bool, library: Library) -> Result {
        self.note(own)?;
        let control = self.pointer(own.at + shared::CONTROL)?;
        let is_alive = control != 0 && self.count_pointer(own.at, control, is_weak, library)?;
        if is_alive || !is_weak {
            self.raw_pointer(Pending { slot: own.at, ty: own.ty, count: 1, partner: 0 })
        } else if self.image.word(own.at) == 0 {
            Ok(())
        } else {
            Err(self.fault(own.at, "has expired, and is not null"))
        }
    }

    /// Gives whether the control block has an owner.
    fn count_pointer(
        &mut self,
        at: usize,
        control: usize,
        is_weak: bool,
        library: Library,
    ) -> Result<bool> {
        let id = shared::class_id(library);
        let is_control = |(_, symbol, class): &(usize, Symbol, Class)| {
            symbol.distance == 0 && *class == Class { id, ty: UsedType::BYTES }
        };
        let found = self.tables.symbol_at(&self.image, control).filter(is_control);
        let (index, ..) =
            found.ok_or_else(|| self.fault(at, "does not lead to a control block"))?;
        let Counts { owners, watchers } = Counts::read(&self.image, library, control);
        let (shared, weak) = match self.tables.met[index] {
            Met::Control { shared, weak } => (shared, weak),
            _ => {
                self.claim(at, control, shared::CONTROL_SIZE, WORD)?;
                let room =
                    |count: i64| if (0..1 << 30).contains(&count) { count as i32 } else { -1 };
                // The owners together count as one weak pointer.
                (room(owners), room(watchers) - i32::from(owners > 0))
            }
        };
        let (shared, weak) = (shared - i32::from(!is_weak), weak - i32::from(is_weak));
        if shared < 0 || weak < 0 {
            return Err(self.fault(at, "has a control block whose counts are wrong"));
        }
        self.tables.met[index] = Met::Control { shared, weak };
        Ok(owners > 0)
    }
}
