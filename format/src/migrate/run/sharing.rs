//! Gives shared and weak pointers their control blocks, and counts those that are kept.

use super::{moves::unsound, output::Room, state::Run};
use crate::{
    Result, WORD,
    containers::{Write, shared},
    migrate::conversion::{Hold, Pointer},
    schema::ControlLibrary,
};

const BATCH: usize = 64;

pub enum Sharing {
    /// It shares no stored control block.
    Alone,
    /// The index of the one that it does.
    With(usize),
    /// It is weak, and has no object.
    Expired,
}

impl<'a, R: Room> Run<'a, R> {
    #[inline(always)]
    pub fn queue_shared(&mut self, pointer: &'a Pointer, from: usize, to: usize) -> Result {
        self.agenda.shared.push((pointer, from, to));
        if self.agenda.shared.len() < BATCH { Ok(()) } else { self.convert_shared() }
    }

    /// Their control blocks are all read first, so that the cache misses overlap.
    #[inline(never)]
    pub fn convert_shared(&mut self) -> Result {
        let (image, mut batch) = (self.image, std::mem::take(&mut self.agenda.shared));
        let (blocks, mut indexes) = (self.blocks()?, [None; BATCH]);
        for (index, &(_, from, _)) in indexes.iter_mut().zip(&batch) {
            *index = blocks.control(image, image.target(from + shared::CONTROL))?;
        }
        let controls = indexes.iter().flatten().map(|&index| &blocks.controls[index]);
        std::hint::black_box(
            controls.fold(0, |all, own| all ^ own.to ^ own.object.from ^ own.weak as usize),
        );
        batch
            .drain(..)
            .try_for_each(|(pointer, from, to)| self.pointer(pointer, from, to, None))?;
        self.agenda.shared = batch;
        Ok(())
    }

    #[inline(always)]
    pub fn share(&mut self, pointer: &Pointer, from: usize, to: usize) -> Result<Sharing> {
        let Hold::Shared { is_weak, library } = pointer.new else { return Ok(Sharing::Alone) };
        let (image, slot) = (self.image, to + shared::CONTROL);
        let Hold::Shared { library: had, .. } = pointer.old else {
            let at = if image.word(from) == 0 { 0 } else { self.new_control(library)? };
            if at != 0 {
                shared::Counts::of(1, 0, true).write(self.out, library, at);
            }
            return self.out.point(slot, at).map(|()| Sharing::Alone);
        };
        let stored @ 1.. = image.target(from + shared::CONTROL) else {
            self.out.point(slot, 0)?;
            return Ok(if is_weak { Sharing::Expired } else { Sharing::Alone });
        };
        let index = self.blocks()?.control(image, stored)?.ok_or_else(unsound)?;
        if self.blocks()?.controls[index].to == 0 {
            let made = (self.new_control(library)?, shared::is_alive(image, had, stored), library);
            let control = &mut self.blocks()?.controls[index];
            (control.to, control.is_alive, control.library) = made;
        }
        let control = &mut self.blocks()?.controls[index];
        *if is_weak { &mut control.weak } else { &mut control.shared } += 1;
        let (at, has_object) = (control.to, control.is_alive || !is_weak);
        if control.library != library {
            let problem = "shares its object with another library's kind of pointer here; use one kind for both";
            return Err(self.fault(from, problem));
        }
        self.out.point(slot, at)?;
        Ok(if has_object { Sharing::With(index) } else { Sharing::Expired })
    }

    fn new_control(&mut self, library: ControlLibrary) -> Result<usize> {
        let at = self.out.reserve(shared::CONTROL_SIZE, WORD)?;
        let class = self.out.tables.control_class(library);
        self.out.tables.symbol(at, class, 0).map(|()| at)
    }
}
