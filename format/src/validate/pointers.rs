//! Checks what can be known of a pointer before its target has been visited.

use super::{
    program::{Action, Step},
    starts::SetId,
    symbols::Met,
    trust::Trust,
    walk::{Keeps, Pending, Walk, Whole},
};
use crate::{
    Cause, Refusal, Result, WORD,
    containers::{Owner, Validator, shared},
    header,
    image::{Class, Symbol},
    refusal::push,
    schema::{ControlLibrary, Kind, Role, TypeId},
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

    /// Does the whole visit of an array, if it has only such pointers and all are settled.
    #[inline(never)]
    pub fn settle_array(&mut self, ty: TypeId, first: usize, count: usize) -> Result<bool> {
        let program = self.checker.program(ty);
        let ([Step { action: Action::Pointer(set), .. }], WORD) =
            (&program.steps[..], program.size)
        else {
            return Ok(false);
        };
        let Some(bytes) = self.image.bytes.get(first..first + count * WORD) else {
            return Ok(false);
        };
        let (pointers, base) = (bytes.as_chunks().0, self.image.header.base as usize);
        let are_settled = self.trust != Trust::Own
            && (self.keeps == Keeps::Nothing || self.starts.has_each(*set, pointers, base));
        if are_settled {
            self.tables.add_many(first, count)?;
        }
        Ok(are_settled)
    }

    #[inline(never)]
    pub fn raw_pointer(&mut self, pointer: Pending) -> Result {
        let (slot, role) = (pointer.slot, self.meaning(pointer.ty).1);
        if let Role::Relative { .. } = role {
            let target @ 1.. = role.target(&self.image, slot) else { return Ok(()) };
            return self.settle_or_keep(pointer, role, target);
        }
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
        let symbols = self.tables.symbols.as_deref_mut();
        let found =
            symbols.and_then(|all| Some((all.symbol_at(&self.image, slot).filter(is_own)?, all)));
        let Some(((index, symbol, _), symbols)) = found else {
            return Err(self.fault(slot, "has the vtable id of another class, or none"));
        };
        symbols.met[index] = Met::Object;
        if !symbols.is_usual(symbol, slot - whole.at) {
            return Err(self.fault(slot, "has another vtable than the rest of its class"));
        }
        Ok(())
    }

    #[inline(never)]
    pub fn inside(&mut self, slot: usize, distance: i64) -> Result {
        let target = slot.checked_add_signed(distance as isize);
        let objects = header::SIZE..=self.image.objects_end();
        if Some(self.pointer(slot)?) == target.filter(|at| objects.contains(at)) {
            return Ok(());
        }
        Err(self.fault(slot, "does not point to its place in its own object"))
    }

    #[inline(never)]
    pub fn code_pointer(&mut self, slot: usize, ty: TypeId) -> Result {
        let (own, word) = (&self.schema[ty], self.image.word(slot));
        let adjustment = if own.size > WORD { self.image.word(slot + WORD) } else { 0 };
        if let Some(symbols) = self.tables.symbols.as_deref_mut()
            && let Some((index, symbol, class)) = symbols.symbol_at(&self.image, slot)
            && let Some((_, named)) = self.checker.named(class)
        {
            symbols.met[index] = Met::Object;
            if class.accounts_for(symbol, word) {
                let fits = (&named.pointer, named.adjustment) == (&own.name, adjustment)
                    && named.has_place(symbol.distance as usize);
                let problem = "leads to a function or a global of another type";
                return if fits { Ok(()) } else { Err(self.fault(slot, problem)) };
            }
        }
        // A pointer to a member function may keep its adjustment when it is made null.
        if word == 0 && adjustment.is_multiple_of(2) {
            return Ok(());
        }
        if self.trust == Trust::Own {
            return self.note_untracked(slot);
        }
        Err(self.fault(
            slot,
            "is a pointer to a function or a global that the snapshot has no name for; if it was set \
             in a view, take a new snapshot of that view",
        ))
    }

    #[inline(never)]
    pub fn shared_pointer(&mut self, own: Owner, is_weak: bool, library: ControlLibrary) -> Result {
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
        library: ControlLibrary,
    ) -> Result<bool> {
        let symbols = self.tables.symbols.as_deref_mut();
        let Some(own) = symbols.and_then(|all| all.control_at(control, library)) else {
            return Err(self.fault(at, "does not lead to a control block"));
        };
        own.shared -= i32::from(!is_weak);
        own.weak -= i32::from(is_weak);
        let (is_alive, is_counted) = (own.is_alive, own.shared >= 0 && own.weak >= 0);
        if !std::mem::replace(&mut own.is_claimed, true) {
            self.claim(at, control, shared::CONTROL_SIZE, WORD)?;
        }
        if !is_counted {
            return Err(self.fault(at, "has a control block whose counts are wrong"));
        }
        Ok(is_alive)
    }
}
