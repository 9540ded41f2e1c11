//! Runs each object's steps, which copy all that it owns.
//!
//! It recurses on how types nest, and into the first few levels of node containers. Other elements that
//! own storage go on a stack. Its top few are visited together, so their cache misses overlap, and the new
//! graph is still allocated nearly depth first, which is how destructors and most readers go through it.
#![forbid(unsafe_code)]

use super::{
    allocators,
    copies::Copies,
    plan::Plan,
    pointers::Pointers,
    regions::{Region, RegionKind},
    steps::{Action, Chosen, Counted, Pointer, Step, Storage, Varying},
};
use crate::base::{
    address::Address,
    error::{Error, Result, TryGrow},
    os::prefetch,
};
use hpvm_format::{
    WORD,
    containers::{self, Builder, Part, Write, storage, string, unique, vector},
    image::Image,
    schema::{Container, Expr, TypeId},
};
use std::ops::Range;

const MAX_DEPTH: usize = 8;
const BATCH: usize = 16;

/// Elements whose bytes have been copied.
#[derive(Clone, Copy)]
struct Task {
    ty: TypeId,
    from: usize,
    len: usize,
    to: Address,
}

pub struct Walk<'a, 'b> {
    plan: &'a Plan,
    image: &'a Image<'a>,
    /// The image's bytes before its tables.
    objects: &'a [u8],
    copies: &'b mut Copies<'a>,
    /// Whether anything may ask where a container's storage has gone.
    records_storage: bool,
    /// It is made for the first that is met.
    pub pointers: Option<Box<Pointers>>,
    /// The objects that need more once the graph is whole. Each comes before those in its elements.
    pub noted: Vec<(Address, TypeId)>,
    tasks: Vec<Task>,
    /// Those whose bytes have been copied.
    placed: Vec<Region>,
    depth: usize,
    /// How much more may be copied. Containers that own each other in a ring use it up.
    budget: usize,
    /// Where a flexible array may run to.
    room_end: usize,
    stack: Vec<i64>,
}

impl<'a, 'b> Walk<'a, 'b> {
    #[inline(always)]
    pub fn new(plan: &'a Plan, copies: &'b mut Copies<'a>, records_storage: bool) -> Self {
        let (image, (pointers, noted, tasks, placed, stack)) =
            (copies.source.image, Default::default());
        let (objects, budget) = (&image.bytes[..image.objects_end()], image.objects_end());
        let (depth, room_end) = (0, 0);
        Self {
            plan,
            image,
            objects,
            copies,
            records_storage,
            pointers,
            noted,
            tasks,
            placed,
            depth,
            budget,
            room_end,
            stack,
        }
    }

    /// The blocks have been allocated and copied.
    pub fn all_blocks(&mut self) -> Result {
        for index in 0..self.copies.source.blocks.list().len() {
            let block = self.copies.source.blocks.list()[index];
            self.find_placed(&block)?;
            self.block(&block)?;
            while let Some(placed) = self.placed.pop() {
                self.block(&placed)?;
            }
        }
        Ok(())
    }

    /// Also visits all that it owns.
    #[inline(always)]
    pub fn block(&mut self, block: &Region) -> Result {
        let Some(ty) = block.element() else { return Ok(()) };
        let source = &self.copies.source;
        let len = source.count(block) * self.plan.steps_of(ty).1;
        self.room_end = block.end();
        self.work_off(Task { ty, from: block.start, len, to: block.copy })
    }

    /// Visits these elements, and all that they own.
    #[inline(always)]
    fn work_off(&mut self, mut task: Task) -> Result {
        while task.len > 0 {
            self.start(&mut task)?;
            while !self.tasks.is_empty() {
                self.run_batch()?;
            }
        }
        Ok(())
    }

    fn run_batch(&mut self) -> Result {
        let end = self.tasks.len();
        let first = end.saturating_sub(BATCH);
        let mut kept = first;
        for index in first..end {
            let mut task = self.tasks[index];
            self.start(&mut task)?;
            if task.len > 0 {
                self.tasks[kept] = task;
                kept += 1;
            }
        }
        self.tasks.drain(kept..end);
        Ok(())
    }

    /// Visits elements until they have added a batch to the stack, and leaves the others in `task`.
    #[inline(never)]
    fn start(&mut self, task: &mut Task) -> Result {
        let (Task { ty, from, len, to }, limit) = (*task, self.tasks.len() + BATCH);
        let (steps, size) = self.plan.steps_of(ty);
        let mut done = 0;
        while done + size <= len && !steps.is_empty() {
            if self.tasks.len() >= limit {
                *task = Task { ty, from: from + done, len: len - done, to: to + done };
                return Ok(());
            }
            self.run(steps, from + done, to + done)?;
            done += size;
        }
        task.len = 0;
        Ok(())
    }

    /// Puts it on the stack, and starts to load what its first element owns first. The rest follows that.
    #[inline(always)]
    fn put_off(&mut self, task: Task, first_owner: usize) -> Result {
        prefetch(
            Address::of(self.image.bytes.as_ptr()) + self.image.target(task.from + first_owner),
        );
        self.tasks.try_push(task)
    }

    #[inline(always)]
    fn find_placed(&mut self, region: &Region) -> Result {
        if self.copies.source.placed.is_empty() { Ok(()) } else { self.add_placed(region) }
    }

    #[cold]
    fn add_placed(&mut self, region: &Region) -> Result {
        let all = &self.copies.source.placed;
        let later = &all[all.partition_point(|own| own.start < region.start)..];
        for &(mut object) in later.iter().take_while(|own| own.start < region.end()) {
            if object.start < region.start || object.end() > region.end() {
                return Err(self.copies.source.unsound());
            }
            object.copy = region.address(object.start);
            self.placed.try_push(object)?;
        }
        Ok(())
    }

    /// Visits these elements, and leaves what they own on the stack.
    #[inline(never)]
    fn elements(&mut self, Task { ty, from, len, to }: Task) -> Result {
        let (steps, size) = self.plan.steps_of(ty);
        match (steps, size) {
            ([], _) => return Ok(()),
            (&[Step { action: Action::Pointer(pointer), .. }], WORD) => {
                let pointers = self.pointers.get_or_insert_default();
                return pointers.meet_array(self.copies, (from, to), len, pointer);
            }
            _ => {}
        }
        self.depth += 1;
        let mut done = 0;
        while done + size <= len {
            self.run(steps, from + done, to + done)?;
            done += size;
        }
        self.depth -= 1;
        Ok(())
    }

    #[inline(always)]
    fn run(&mut self, steps: &'a [Step], from: usize, to: Address) -> Result {
        for step in steps {
            let own @ (from, to) = (from + step.offset, to + step.offset);
            match &step.action {
                Action::Vector(storage) => vector::rebuild_any(&mut self.site(storage), own)?,
                Action::String(storage, library) => string::rebuild_text(
                    &mut self.site(storage),
                    own,
                    *library,
                    storage.element_size,
                )?,
                Action::Unique(storage) => {
                    unique::rebuild_sized(&mut self.site(storage), own, storage.element_size)?
                }
                Action::Container(storage, container) => self.container(storage, container, own)?,
                Action::Pointer(pointer) => {
                    self.pointers.get_or_insert_default().meet(self.copies, own, *pointer)?;
                }
                &Action::Shared(ty) => {
                    self.pointers.get_or_insert_default().meet_shared(self.copies, own, ty)?
                }
                &Action::Relative(pointer, role) => self
                    .pointers
                    .get_or_insert_default()
                    .meet_relative(self.copies, own, pointer, role)?,
                &Action::Inside(distance) => {
                    self.copies.memory.write(to, to.0.wrapping_add_signed(distance))
                }
                &Action::Array { element, count } => {
                    let len = count * self.plan.schema()[element].size;
                    self.elements(Task { ty: element, from, len, to })?
                }
                &Action::Note(ty) => self.noted.try_push((to, ty))?,
                Action::Varying(what) => self.varying(what, from, to)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn container(
        &mut self,
        storage: &'a Storage,
        own: &Container,
        header: (usize, Address),
    ) -> Result {
        let element = &self.plan.schema()[own.element];
        containers::rebuild(&mut self.site(storage), header, *own, element)
    }

    #[inline(never)]
    fn varying(&mut self, what: &'a Varying, from: usize, to: Address) -> Result {
        let steps = match *what {
            Varying::When(ref condition, _) if self.evaluate(condition, from) == 0 => return Ok(()),
            Varying::When(_, ref steps) => steps,
            Varying::Requires(ref condition) if self.evaluate(condition, from) == 0 => {
                return Err(self.copies.source.unsound());
            }
            Varying::Requires(_) => return Ok(()),
            Varying::Sum { tag_offset, tag_size, ref alternatives } => {
                let tag = self.image.integer(from + tag_offset, tag_size, false);
                // A variant may have no value.
                let Some(steps) = alternatives.get(tag as usize) else { return Ok(()) };
                steps
            }
            Varying::Counted { offset, ref count, ref what } => {
                let count = self.evaluate(count, from) as usize;
                return self.counted(what, (from, to), offset, count);
            }
        };
        self.depth += 1;
        self.run(steps, from, to).map(|()| self.depth -= 1)
    }

    fn evaluate(&mut self, expression: &Expr, record: usize) -> i64 {
        expression.evaluate(self.image, record, self.room_end, &mut self.stack)
    }

    fn counted(
        &mut self,
        what: &'a Counted,
        record: (usize, Address),
        offset: usize,
        count: usize,
    ) -> Result {
        let own @ (from, to) = (record.0 + offset, record.1 + offset);
        match *what {
            Counted::Storage(ref kind) => {
                storage::rebuild(&mut self.site(kind), own, count.saturating_mul(kind.element_size))
            }
            Counted::Elements { element: ty, capacity } => {
                let size = self.plan.schema()[ty].size;
                let room = match capacity {
                    0 => self.room_end.saturating_sub(from),
                    _ => capacity * size,
                };
                match count.saturating_mul(size) {
                    len if len <= room => self.elements(Task { ty, from, len, to }),
                    _ => Err(self.copies.source.unsound()),
                }
            }
            Counted::Pointer(pointer, end) => {
                let pointer = Pointer { may_be_end: pointer.may_be_end || count == 0, ..pointer };
                self.pointers.get_or_insert_default().meet(self.copies, own, pointer)?;
                let Some(end) = end else { return Ok(()) };
                self.pointers.get_or_insert_default().pair(
                    self.image,
                    own,
                    (record.0 + end, record.1 + end),
                )
            }
        }
    }

    #[inline(always)]
    fn site<'w>(&'w mut self, storage: &'a Storage) -> Site<'w, 'a, Self> {
        Site { walk: self, storage }
    }
}

/// The walk, as one container sees it.
struct Site<'w, 'a, W> {
    walk: &'w mut W,
    storage: &'a Storage,
}

impl<'a> Site<'_, 'a, Walk<'a, '_>> {
    #[cold]
    fn choose(&self) -> Result<&'a Chosen> {
        let (plan, storage) = (self.walk.plan, self.storage);
        let choices = allocators::of_storage(plan, storage)?;
        let usual = choices[0].usual().filter(|_| choices.iter().all(|own| own.usual().is_some()));
        let steps = plan.steps_of(storage.element).0;
        let may_own = |step: &&Step| {
            !matches!(step.action, Action::Pointer(_) | Action::Shared(_) | Action::Inside(_))
        };
        let first_owner = steps.iter().find(may_own).map(|step| step.offset);
        let chosen = Chosen { choices, usual, has_steps: !steps.is_empty(), first_owner };
        Ok(storage.chosen.get_or_init(|| chosen))
    }
}

impl Write for Site<'_, '_, Walk<'_, '_>> {
    type At = Address;
    type Error = Error;

    #[inline(always)]
    fn store(&mut self, at: Address, word: usize) {
        self.walk.copies.memory.write(at, word);
    }

    #[inline(always)]
    fn store_byte(&mut self, at: Address, byte: u8) {
        self.walk.copies.memory.write(at, byte);
    }

    #[inline(always)]
    fn point(&mut self, slot: Address, target: Address) -> Result {
        self.walk.copies.memory.write(slot, target);
        Ok(())
    }
}

impl<'a> Builder<'a> for Site<'_, 'a, Walk<'a, '_>> {
    #[inline(always)]
    fn image(&self) -> &Image<'a> {
        self.walk.image
    }

    #[inline(always)]
    fn copy(&mut self, part: Part, bytes: (usize, usize), live: Range<usize>) -> Result<Address> {
        let ((from, len), ty) = (bytes, self.storage.element);
        let stored = self.walk.objects.get(from..).and_then(|rest| rest.get(..len));
        let (Some(stored), 1..) = (stored.filter(|_| live.end <= len), len) else {
            return Err(self.unsound());
        };
        self.walk.budget = self.walk.budget.checked_sub(len).ok_or_else(|| self.unsound())?;
        let chosen = self.storage.chosen.get().map_or_else(|| self.choose(), Ok)?;
        let walk = &mut *self.walk;
        let copy = match chosen.usual {
            Some(memory) => walk.copies.allocations.add_usual(memory, stored)?,
            None => walk.copies.allocations.add(&chosen.choices[part as usize], (stored, 0), 0)?,
        };
        if walk.records_storage {
            let kind =
                if part == Part::Elements { RegionKind::Elements } else { RegionKind::Links };
            let mut region = Region::new(bytes, (part != Part::Index).then_some(ty), kind);
            region.copy = copy;
            walk.copies.add_storage(region)?;
            walk.find_placed(&region)?;
        }
        if chosen.has_steps && !live.is_empty() {
            let task = Task { ty, from: from + live.start, len: live.len(), to: copy + live.start };
            match chosen.first_owner {
                Some(offset) if part != Part::Node || walk.depth >= MAX_DEPTH => {
                    walk.put_off(task, offset)?
                }
                _ => walk.elements(task)?,
            }
        }
        Ok(copy)
    }

    #[cold]
    fn unsound(&self) -> Error {
        self.walk.copies.source.unsound()
    }
}
