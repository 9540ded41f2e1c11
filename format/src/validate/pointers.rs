//! Checks what can be known of a pointer before its target has been visited.

use super::{
    starts::SetId,
    tables::{Control, Met},
    trust::Trust,
    walk::{Keeps, Pending, Walk, Whole},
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

    /// Like `raw_pointer`, for one that may be null and leads to one object otherwise.
    #[inline(always)]
    pub fn plain_pointer(&mut self, slot: usize, ty: TypeId, set: SetId) -> Result {
        let target = self.image.target(slot);
        let is_settled =
            self.starts.has(set, target) || target == 0 || self.keeps == Keeps::Nothing;
        if is_settled && self.trust != Trust::Own {
            return self.tables.add_slot(slot);
        }
        self.raw_pointer(Pending { slot, ty, count: 1, partner: 0 })
    }

    #[inline(never)]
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
            (target @ 1.., _) => self.settle_or_keep(pointer, role, target),
            (_, Role::Reference) => {
                self.doubt(slot, "is a null reference", "have the hook fill it")
            }
            (_, Role::View) if pointer.count > 0 => {
                self.doubt(slot, "views elements at null", "make it empty")
            }
            _ => Ok(()),
        }
    }

    /// The set of `Starts` that has what it may lead to.
    #[inline]
    fn set_for(&self, pointer: &Pending) -> Option<SetId> {
        let set = self.checker.program(pointer.ty).listing.set;
        set.filter(|_| (pointer.count, pointer.partner) == (1, 0))
    }

    #[inline]
    fn settle_or_keep(&mut self, pointer: Pending, role: Role, target: usize) -> Result {
        match (self.keeps, self.set_for(&pointer), role == Role::Owner) {
            (Keeps::Nothing, ..) => Ok(()),
            (_, Some(set), false) if self.starts.has(set, target) => Ok(()),
            // `targets` must see every owner or none, to find two with one object.
            (Keeps::Pointers, Some(set), true)
                if self.starts.take(set, target, self.block_start) =>
            {
                Ok(())
            }
            (Keeps::Pointers, None, _) | (Keeps::Pointers, _, true) => {
                self.needs_regions = true;
                Err(Refusal::new(Cause::Damaged, "a pointer has not been checked"))
            }
            _ => push(&mut self.pending, pointer),
        }
    }

    /// Drops the pointers whose targets have been claimed since they were met.
    pub fn settle_pending(&mut self) -> Result {
        for array in self.starts.plain_arrays_for(self.pending.len()) {
            let program = self.checker.program(array.ty);
            self.starts.add_array(&program.listing, array, program.size)?;
        }
        let mut pending = std::mem::take(&mut self.pending);
        pending.retain(|pointer| {
            let set = self.set_for(pointer).filter(|_| self.meaning(pointer.ty).1 != Role::Owner);
            !set.is_some_and(|set| self.starts.has(set, self.image.target(pointer.slot)))
        });
        self.pending = pending;
        Ok(())
    }

    #[inline(never)]
    pub fn vtable_pointer(&mut self, slot: usize, whole: Whole) -> Result {
        let is_own = |(_, _, class): &(usize, Symbol, Class)| {
            self.checker.type_of(class.ty) == Some(whole.ty)
        };
        let (index, symbol, _) = (self.tables.symbol_at(&self.image, slot).filter(is_own))
            .ok_or_else(|| self.fault(slot, "has the vtable id of another class, or none"))?;
        self.tables.met[index] = Met::Object;
        if !self.tables.is_usual(symbol, slot - whole.at) {
            return Err(self.fault(slot, "has another vtable than the rest of its class"));
        }
        Ok(())
    }

    #[inline(never)]
    pub fn shared_pointer(&mut self, own: Owner, is_weak: bool, library: Library) -> Result {
        self.note(own)?;
        let control = self.pointer(own.at + shared::CONTROL)?;
        let is_alive = control != 0 && self.count_pointer(own.at, control, is_weak, library)?;
        if is_alive || !is_weak {
            match self.checker.program(own.ty).listing.set {
                Some(set) => self.plain_pointer(own.at, own.ty, set),
                None => {
                    self.raw_pointer(Pending { slot: own.at, ty: own.ty, count: 1, partner: 0 })
                }
            }
        } else if self.image.word(own.at) == 0 {
            Ok(())
        } else {
            Err(self.fault(own.at, "has expired, and is not null"))
        }
    }

    /// Gives whether the control block has an owner.
    #[inline(always)]
    fn count_pointer(
        &mut self,
        at: usize,
        control: usize,
        is_weak: bool,
        library: Library,
    ) -> Result<bool> {
        let known = self.tables.index_at(control).map(|index| (index, self.tables.met[index]));
        let (index, mut counted) = match known {
            Some((index, Met::Control(counted))) if counted.library == library => (index, counted),
            _ => self.claim_control(at, control, library)?,
        };
        counted.shared -= i32::from(!is_weak);
        counted.weak -= i32::from(is_weak);
        if counted.shared < 0 || counted.weak < 0 {
            return Err(self.fault(at, "has a control block whose counts are wrong"));
        }
        self.tables.met[index] = Met::Control(counted);
        Ok(counted.is_alive)
    }

    /// For the first pointer that leads to it. Gives the index of its symbol.
    #[inline(always)]
    fn claim_control(
        &mut self,
        at: usize,
        control: usize,
        library: Library,
    ) -> Result<(usize, Control)> {
        let id = shared::class_id(library);
        let is_control = |(_, symbol, class): &(usize, Symbol, Class)| {
            symbol.distance == 0 && *class == Class { id, ty: UsedType::BYTES }
        };
        let found = self.tables.symbol_at(&self.image, control).filter(is_control);
        let (index, ..) =
            found.ok_or_else(|| self.fault(at, "does not lead to a control block"))?;
        self.claim(at, control, shared::CONTROL_SIZE, WORD)?;
        let Counts { owners, watchers } = Counts::read(&self.image, library, control);
        let room = |count: i64| if (0..1 << 30).contains(&count) { count as i32 } else { -1 };
        // The owners together count as one weak pointer.
        let (shared, weak) = (room(owners), room(watchers) - i32::from(owners > 0));
        Ok((index, Control { shared, weak, is_alive: owners > 0, library }))
    }
}
