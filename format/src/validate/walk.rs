//! Visits each object once, from a worklist, and checks what can be checked where it lies.

use super::{
    Trust,
    program::{Action, Checker},
    survey::{Part, Region, Source, Survey},
    tables::Tables,
    targets::Pending,
};
use crate::{
    Cause, Refusal, Result, WORD,
    bits::Words,
    header,
    image::{Block, Image, Origin},
    refusal::push,
    schema::{Expr, Kind, Member, Schema, Sum, TypeId},
};

use std::collections::VecDeque;

const QUEUE_LENGTH: usize = 32;
/// No honest snapshot comes near this, and a schema that is made to be slow ends here.
const STEPS_PER_BYTE: usize = 256;

/// An array of objects that awaits its visit.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub ty: TypeId,
    pub at: usize,
    pub count: usize,
}

/// The whole object that a part belongs to.
#[derive(Clone, Copy)]
pub(super) struct Whole {
    pub ty: TypeId,
    pub at: usize,
}

/// A container, as the owner of regions.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub at: usize,
    pub ty: TypeId,
}

pub(super) struct Walk<'a> {
    pub checker: &'a Checker,
    pub schema: &'a Schema,
    pub image: Image<'a>,
    pub trust: Trust,
    pub survey: Survey,
    pub tables: Tables,
    pub pending: Vec<Pending>,
    /// What is being visited, for messages.
    pub current: Task,
    /// Where a flexible array may run to.
    pub room_end: usize,
    is_survey: bool,
    keeps_regions: bool,
    claimed: Words,
    tasks: Vec<Task>,
    queue: VecDeque<Task>,
    block: usize,
    steps_left: usize,
    stack: Vec<i64>,
}

impl<'a> Walk<'a> {
    pub fn new(
        checker: &'a Checker,
        image: &Image<'a>,
        trust: Trust,
        is_survey: bool,
    ) -> Result<Self> {
        let end = image.objects_end();
        let keeps_regions = is_survey || checker.has_raw_pointers || image.header.blocks != 1;
        let ends = if keeps_regions { Words::new(end)? } else { Words::default() };
        Ok(Self {
            checker,
            schema: checker.schema(),
            tables: Tables::new(image)?,
            image: image.clone(),
            trust,
            survey: Survey { ends, ..Survey::default() },
            pending: Vec::new(),
            current: Task { ty: TypeId::ROOT, at: 0, count: 0 },
            room_end: 0,
            is_survey,
            keeps_regions,
            claimed: Words::new(end)?,
            tasks: Vec::new(),
            queue: VecDeque::new(),
            block: 0,
            steps_left: image.bytes.len() * STEPS_PER_BYTE,
            stack: Vec::new(),
        })
    }

    /// `problem` completes "the field ...".
    #[cold]
    pub fn fault(&self, at: usize, problem: &str) -> Refusal {
        Refusal::damaged(format_args!("{} {problem}", self.field_at(at)))
    }

    /// For what an honest program's graph may have in it too.
    #[cold]
    pub fn doubt(&self, at: usize, problem: &str, remedy: &str) -> Result {
        if self.trust > Trust::None {
            return Ok(());
        }
        Err(Refusal::new(
            Cause::Damaged,
            format!(
                "the snapshot is damaged, or holds what cannot be checked: {} {problem}; {remedy}, \
                 or set `trusted` in the options if you trust its sender",
                self.field_at(at)
            ),
        ))
    }

    pub fn field_at(&self, at: usize) -> String {
        let Task { ty, at: start, count } = self.current;
        let size = self.schema[ty].size;
        let Some(offset) = at.checked_sub(start).filter(|&offset| offset < count * size) else {
            return format!("the object at offset {at}");
        };
        let name: String = self.schema.name(ty).chars().take(200).collect();
        format!("`{name}{}`, at offset {at},", self.checker.steps_to(ty, offset % size))
    }

    /// For a pointer that has kept its bits.
    pub fn note_untracked(&mut self, slot: usize) -> Result {
        self.survey.first_untracked.get_or_insert(slot);
        Ok(())
    }

    #[inline(always)]
    pub fn spend(&mut self, steps: usize) -> Result {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or_else(|| {
            Refusal::damaged(format_args!("checking it takes more than {STEPS_PER_BYTE} steps for each byte, which is the limit"))
        })?;
        Ok(())
    }

    pub fn visit_blocks(&mut self) -> Result {
        let bad = |index: usize| {
            Refusal::damaged(format_args!("entry {index} in its table of blocks is impossible"))
        };
        for (index, block) in self.image.blocks().enumerate() {
            let region = block.and_then(|block| self.region_of(block, index));
            let region = region.ok_or_else(|| bad(index))?;
            (self.block, self.room_end) = (index, region.end());
            if matches!(region.source, Source::Block { origin: Origin::Overlay, .. }) {
                push(&mut self.survey.overlays, region)?;
            } else if self.claimed.insert_all_new(region.start, region.len.max(1))
                && self.survey.overlays.is_empty()
            {
                self.keep(region)?;
            } else {
                return Err(bad(index));
            }
            if let Some(ty) = region.element {
                self.visit_array(Task { ty, at: region.start, count: region.count })?;
            }
            // What a container owns has no flexible array.
            self.room_end = 0;
            self.visit_owned()?;
            if !self.keeps_regions
                && (region.element, region.start, region.count)
                    == (Some(TypeId::ROOT), self.image.header.root as usize, 1)
            {
                return Ok(());
            }
        }
        if !self.keeps_regions {
            // The root is a part of its block, or lies in storage that the block owns.
            *self = Self {
                keeps_regions: true,
                ..Self::new(self.checker, &self.image, self.trust, true)?
            };
            return self.visit_blocks();
        }
        self.survey.index(self.image.objects_end())
    }

    /// Tasks wait their turn in a short queue, as the writer's do. So they come in about the order of
    /// the buffer.
    fn visit_owned(&mut self) -> Result {
        loop {
            while self.queue.len() < QUEUE_LENGTH
                && let Some(task) = self.tasks.pop()
            {
                self.queue.push_back(task);
            }
            let Some(task) = self.queue.pop_front() else { return Ok(()) };
            self.visit_array(task)?;
        }
    }

    pub fn keeps_regions(&self) -> bool {
        self.keeps_regions
    }

    fn region_of(&self, block: Block, index: usize) -> Option<Region> {
        let Block { at, len, origin, extra_align, .. } = block;
        let element = match block.ty.0.checked_sub(1) {
            Some(used) => Some(*self.checker.description().used.get(used as usize)?),
            None => None,
        };
        let (size, align) =
            element.map_or((1, 1), |ty| (self.schema[ty].size, self.schema[ty].align));
        let count = match element {
            Some(ty) if self.checker.program(ty).is_open_ended || size == 0 => {
                (len >= size).then_some(1)?
            }
            _ => len.is_multiple_of(size).then(|| len / size)?,
        };
        let is_sound = self.fits(at, len.max(1), align)
            && self.fits(at, 1, 1 << extra_align)
            && (origin != Origin::Overlay || (element.is_some() && len > 0));
        let source = Source::Block { origin, extra_align, owner: None };
        is_sound.then_some(Region {
            start: at,
            len,
            element,
            first: at,
            count,
            source,
            block: index,
            found: 0,
        })
    }

    #[inline(always)]
    fn fits(&self, at: usize, len: usize, align: usize) -> bool {
        let end = self.image.objects_end();
        (header::SIZE..end).contains(&at)
            && len.wrapping_sub(1) < end - at
            && at & (align - 1) == 0
            && align <= self.image.header.alignment as usize
    }

    /// Takes `len` bytes for `owner` alone. A length that has overflowed is `usize::MAX`.
    #[inline(always)]
    pub fn claim(&mut self, owner: usize, at: usize, len: usize, align: usize) -> Result {
        if !self.fits(at, len, align.max(WORD)) {
            return Err(self.fault(owner, "has storage that is out of bounds or misaligned"));
        }
        if !self.claimed.insert_all_new(at, len) {
            return Err(self.fault(owner, "has storage that overlaps something else"));
        }
        Ok(())
    }

    #[inline(always)]
    fn keep(&mut self, region: Region) -> Result {
        if !self.keeps_regions {
            return Ok(());
        }
        let found = self.survey.regions.len();
        push(&mut self.survey.regions, Region { found, ..region })
    }

    /// Records claimed bytes as a region with these live elements, and queues those.
    #[inline(always)]
    pub fn own(
        &mut self,
        owner: Owner,
        part: Part,
        (start, len): (usize, usize),
        live: Option<Task>,
    ) -> Result {
        if self.keeps_regions {
            let source = Source::Owned { by: owner.at, container: owner.ty, part };
            let (element, first, count) =
                live.map_or((None, start, 0), |task| (Some(task.ty), task.at, task.count));
            self.keep(Region {
                start,
                len,
                element,
                first,
                count,
                source,
                block: self.block,
                found: 0,
            })?;
        }
        match live {
            Some(task) if !self.checker.program(task.ty).steps.is_empty() => {
                push(&mut self.tasks, task)
            }
            _ => Ok(()),
        }
    }

    /// Claims and queues a plain array of at least one element.
    #[inline(always)]
    pub fn own_array(&mut self, owner: Owner, elements: Task, align: usize) -> Result {
        let ty = &self.schema[elements.ty];
        let len = elements.count.saturating_mul(ty.size);
        self.claim(owner.at, elements.at, len, ty.align.max(align))?;
        self.own(owner, Part::Elements, (elements.at, len), Some(elements))
    }

    /// Reads a slot that relocation must move.
    #[inline(always)]
    pub fn pointer(&mut self, slot: usize) -> Result<usize> {
        self.tables.add_slot(slot)?;
        Ok(self.image.target(slot))
    }

    #[inline(always)]
    pub fn pointers<const N: usize>(&mut self, first_slot: usize) -> Result<[usize; N]> {
        let mut targets = [0; N];
        for (index, target) in targets.iter_mut().enumerate() {
            *target = self.pointer(first_slot + index * WORD)?;
        }
        Ok(targets)
    }

    pub fn note(&mut self, at: usize, ty: TypeId) -> Result {
        if self.is_survey { push(&mut self.survey.notable, (at, ty)) } else { Ok(()) }
    }

    pub fn visit_array(&mut self, task: Task) -> Result {
        self.current = task;
        self.visit_elements(task)
    }

    fn visit_elements(&mut self, Task { ty, at, count }: Task) -> Result {
        let (steps, size) = (self.checker.program(ty).steps.len(), self.schema[ty].size);
        if steps == 0 {
            return Ok(());
        }
        self.spend(steps.saturating_mul(count))?;
        (0..count)
            .map(|index| at + index * size)
            .try_for_each(|at| self.run(ty, at, Whole { ty, at }))
    }

    pub fn visit(&mut self, ty: TypeId, at: usize, whole: Whole) -> Result {
        self.spend(self.checker.program(ty).steps.len())?;
        self.run(ty, at, whole)
    }

    #[inline(always)]
    fn run(&mut self, ty: TypeId, start: usize, whole: Whole) -> Result {
        for step in &self.checker.program(ty).steps {
            let (ty, at) = (step.ty, start + step.offset);
            match step.action {
                Action::Bool if self.image.bytes[at] <= 1 => {}
                Action::Bool => self.doubt(at, "is neither true nor false", "initialize it")?,
                Action::Vector { element, size, align } => {
                    self.vector(Owner { at, ty }, element, size, align)?
                }
                Action::GnuString { character, size } => {
                    self.gnu_string(Owner { at, ty }, character, size)?;
                }
                Action::Unique { element } => self.unique(Owner { at, ty }, element)?,
                Action::Part => self.visit(ty, at, whole)?,
                Action::Object => self.visit(ty, at, Whole { ty, at })?,
                Action::ByKind => self.by_kind(ty, at, whole, None)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub fn by_kind(&mut self, ty: TypeId, at: usize, whole: Whole, count: Option<usize>) -> Result {
        match self.schema[ty].kind {
            Kind::Absent => self.check_zero(at, at + self.schema[ty].size),
            Kind::Pointer { .. } => {
                self.raw_pointer(Pending { slot: at, ty, count: count.unwrap_or(1), partner: 0 })
            }
            Kind::CodePointer if self.image.word(at) == 0 => Ok(()),
            Kind::CodePointer if self.trust == Trust::Own => self.note_untracked(at),
            Kind::CodePointer => Err(self.fault(at, "is a pointer to a function, and is not null")),
            Kind::VtablePointer => self.vtable_pointer(at, whole),
            Kind::Shared { is_weak, library, .. } => {
                self.shared_pointer(Owner { at, ty }, is_weak, library)
            }
            Kind::Array { element, count } => self.visit_elements(Task { ty: element, at, count }),
            Kind::Elements { element, .. } => {
                let count = self.live_elements(ty, at, count.unwrap_or(0), self.room_end);
                let count =
                    count.ok_or_else(|| self.fault(at, "has a count that it has no room for"))?;
                self.visit_elements(Task { ty: element, at, count })
            }
            Kind::Storage { element, .. } => {
                self.storage(Owner { at, ty }, element, count.unwrap_or(0))
            }
            Kind::Container(container) => self.container(Owner { at, ty }, container),
            Kind::Record(ref record) => self.record(Owner { at, ty }, record, whole),
            Kind::Sum(ref sum) => match self.alternative(sum, at) {
                Some(Some(active)) => {
                    let (ty, at) = (active.ty, at + active.offset);
                    self.visit(ty, at, Whole { ty, at })
                }
                Some(None) => Ok(()),
                None if self.image.integer(at + sum.tag_offset, sum.tag_size, true) == -1
                    && sum.alternatives.iter().all(Option::is_some) =>
                {
                    self.doubt(
                        at,
                        "has a discriminant that selects no alternative",
                        "give it a value",
                    )
                }
                None => Err(self.fault(at, "has a discriminant that selects no alternative")),
            },
            _ => Ok(()),
        }
    }

    /// `count`, if the `Elements` at `at` has room for that many.
    pub fn live_elements(
        &self,
        ty: TypeId,
        at: usize,
        count: usize,
        room_end: usize,
    ) -> Option<usize> {
        let Kind::Elements { element, capacity } = self.schema[ty].kind else { return None };
        let room = || room_end.saturating_sub(at) / self.schema[element].size.max(1);
        Some(count).filter(|&count| count <= if capacity > 0 { capacity } else { room() })
    }

    pub fn alternative(&self, sum: &'a Sum, at: usize) -> Option<&'a Option<Member>> {
        sum.alternatives.get(self.image.integer(at + sum.tag_offset, sum.tag_size, false) as usize)
    }

    pub fn evaluate(&mut self, expr: &Expr, at: usize, room_end: usize) -> Result<i64> {
        self.spend(expr.0.len())?;
        Ok(expr.evaluate(&self.image, at, room_end, &mut self.stack))
    }
}
