//! The state of one validation: what has been claimed, and what awaits its visit.

use super::{
    program::{Checker, Program},
    starts::Starts,
    survey::{Provenance, Region, Survey},
    symbols::Symbols,
    tables::Tables,
    trust::Trust,
    unvisited::{Tag, Unvisited},
};
use crate::{
    Cause, Refusal, Result, WORD,
    bits::Words,
    containers::{Objects, Owner, Part, Validator},
    header,
    image::{Block, Image, Origin},
    refusal::push,
    schema::{Expr, Kind, Member, Schema, Sum, TypeId},
};

/// No honest snapshot comes near this, and a schema that is made to be slow ends here.
const STEPS_PER_BYTE: usize = 256;

/// The whole object that a part belongs to.
#[derive(Clone, Copy)]
pub(super) struct Whole {
    pub ty: TypeId,
    pub at: usize,
}

/// A raw pointer that is not null.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    pub slot: usize,
    /// A `Pointer` or a `Shared`.
    pub ty: TypeId,
    pub count: usize,
    /// The slot of the pointer to its array's end, or zero.
    pub partner: usize,
}

/// What a walk records. Each has all that those before it have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Keeps {
    Nothing,
    /// Those that `Starts` has not settled.
    Pointers,
    Regions,
    /// Every pointer, and the notable objects.
    All,
}

pub(super) struct Walk<'a> {
    pub checker: &'a Checker,
    pub schema: &'a Schema,
    pub image: Image<'a>,
    /// Whether a record that breaks its `requires` is a fault.
    pub checks_conditions: bool,
    pub trust: Trust,
    pub survey: Survey,
    pub tables: Tables<'a>,
    pub pending: Vec<Pending>,
    /// The offset and type of each `Rebuilt`, if it keeps all.
    pub rooms: Vec<(usize, TypeId)>,
    /// What the image says. It is asked when the first room is met.
    pub has_forms: Option<bool>,
    /// What is being visited, for messages.
    pub current: Objects,
    /// Where a flexible array may run to.
    pub room_end: usize,
    pub keeps: Keeps,
    pub starts: Starts,
    /// The walk has been given up, for a pointer that only `targets` can check.
    pub needs_regions: bool,
    pub unvisited: Unvisited,
    /// The offset of the block that is being visited.
    pub block_start: usize,
    block: usize,
    claimed: Words<&'a mut [u64]>,
    steps_left: usize,
    stack: Vec<i64>,
}

impl<'a> Walk<'a> {
    #[inline(always)]
    pub fn new(
        checker: &'a Checker,
        image: &Image<'a>,
        trust: Trust,
        keeps: Keeps,
        [slots, claimed]: [Words<&'a mut [u64]>; 2],
    ) -> Self {
        Self {
            checker,
            schema: checker.schema(),
            image: image.clone(),
            checks_conditions: true,
            trust,
            survey: Survey::default(),
            tables: Tables::new(slots),
            pending: Vec::new(),
            rooms: Vec::new(),
            has_forms: None,
            current: Objects { ty: TypeId::ROOT, at: 0, count: 0 },
            room_end: 0,
            keeps,
            starts: Starts::default(),
            needs_regions: false,
            unvisited: Unvisited::default(),
            block_start: 0,
            block: 0,
            claimed,
            steps_left: image.bytes.len() * STEPS_PER_BYTE,
            stack: Vec::new(),
        }
    }

    /// Reads the tables.
    #[inline(always)]
    pub fn prepare(&mut self) -> Result {
        if self.image.header.symbols > 0 {
            self.tables.symbols = Some(Symbols::read(&self.image)?);
        }
        if self.keeps >= Keeps::Regions {
            self.survey.ends = Words::new(self.image.objects_end())?;
        }
        // A mark changes what its pointer must lead to.
        let settles = matches!(self.keeps, Keeps::Pointers | Keeps::Regions)
            && !self.checker.set_aligns.is_empty()
            && self.image.header.marks == 0;
        if settles { self.list_blocks() } else { Ok(()) }
    }

    #[inline(never)]
    fn list_blocks(&mut self) -> Result {
        self.starts.prepare(&self.image, &self.checker.set_aligns)?;
        for block in self.image.blocks().flatten() {
            let Some(ty) = self.checker.type_of(block.ty) else { continue };
            let program = self.checker.program(ty);
            if block.len >= program.size && block.origin != Origin::Placement {
                self.starts.add_block(&program.listing, block.at, block.len == program.size)?;
            }
        }
        Ok(())
    }

    /// Lets pointers to these claimed objects be settled.
    #[inline(never)]
    fn list(&mut self, ty: TypeId, at: usize, count: usize) -> Result {
        let (program, objects) = (self.checker.program(ty), Objects { ty, at, count });
        if !self.starts.is_prepared() {
            Ok(())
        } else if program.steps.is_empty() && objects.count > 1 {
            self.starts.add_later(objects)
        } else {
            self.starts.add_array(&program.listing, objects, program.size)
        }
    }

    /// A copy of the whole struct would stall, by reading the type's number together with its padding.
    #[inline(always)]
    pub fn set_current(&mut self, ty: TypeId, at: usize, count: usize) {
        (self.current.ty, self.current.at, self.current.count) = (ty, at, count);
    }

    pub fn field_at(&self, at: usize) -> String {
        let Objects { ty, at: start, count } = self.current;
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

    /// Claims an entry of the table of blocks. What is claimed from now on belongs to it.
    #[inline(always)]
    pub fn enter_block(&mut self, index: usize, block: Option<Block>) -> Result<Option<Objects>> {
        let bad =
            || Refusal::damaged(format_args!("entry {index} in its table of blocks is impossible"));
        let region = block.and_then(|block| self.region_of(block, index)).ok_or_else(bad)?;
        (self.block, self.block_start, self.room_end) = (index, region.start, region.end());
        let objects =
            region.element.map(|ty| Objects { ty, at: region.start, count: region.count });
        if matches!(region.provenance, Provenance::Block { origin: Origin::Placement, .. }) {
            return push(&mut self.survey.placed, region).map(|()| objects);
        }
        if !self.claimed.insert_all_new(region.start, region.len.max(1))
            || !self.survey.placed.is_empty()
        {
            return Err(bad());
        }
        if self.keeps >= Keeps::Regions {
            self.keep(region)?;
        }
        // `list_blocks` has listed the first.
        if let Some(array) = objects
            && array.count > 1
            && self.checker.program(array.ty).listing.is_wanted()
        {
            self.list(array.ty, array.at, array.count)?;
        }
        Ok(objects)
    }

    #[inline(always)]
    fn region_of(&self, block: Block, index: usize) -> Option<Region> {
        let Block { at, len, origin, extra_align, .. } = block;
        let element = match block.ty.0.checked_sub(1) {
            Some(used) => Some(*self.checker.description().used.get(used as usize)?),
            None => None,
        };
        let program = element.map(|ty| self.checker.program(ty));
        let (size, align) = program.map_or((1, 1), |own| (own.size, own.align));
        let count = match program {
            _ if len == size => 1,
            Some(own) if own.is_open_ended || size == 0 => (len >= size).then_some(1)?,
            _ => len.is_multiple_of(size).then(|| len / size)?,
        };
        let is_sound = self.fits(at, len.max(1), align)
            && self.fits(at, 1, 1 << extra_align)
            && (origin != Origin::Placement || (element.is_some() && len > 0));
        let provenance = Provenance::Block { origin, extra_align, owner: None };
        is_sound.then_some(Region {
            start: at,
            len,
            element,
            first: at,
            count,
            provenance,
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

    #[inline]
    fn keep(&mut self, region: Region) -> Result {
        let found = self.survey.regions.len();
        push(&mut self.survey.regions, Region { found, ..region })
    }

    /// Claims and queues the object at `at`, for a `unique_ptr`.
    #[inline(always)]
    pub fn own_tagged(&mut self, owner: Owner, ty: TypeId, tag: Tag, at: usize) -> Result {
        let &Program { size, align, .. } = self.checker.program(ty);
        self.claim(owner.at, at, size, align)?;
        self.record_owned(owner, Part::Elements, (at, size), Some(Objects { ty, at, count: 1 }))?;
        self.unvisited.add_tagged(ty, tag, at, self.image.objects_end())
    }

    #[inline(always)]
    fn record_owned(
        &mut self,
        owner: Owner,
        part: Part,
        (start, len): (usize, usize),
        live: Option<Objects>,
    ) -> Result {
        if self.keeps >= Keeps::Regions {
            let provenance = Provenance::Owned { by: owner.at, container: owner.ty, part };
            let (element, first, count) =
                live.map_or((None, start, 0), |live| (Some(live.ty), live.at, live.count));
            let block = self.block;
            self.keep(Region { start, len, element, first, count, provenance, block, found: 0 })?;
        }
        match live {
            Some(Objects { ty, at, count }) if self.checker.program(ty).listing.is_wanted() => {
                self.list(ty, at, count)
            }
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

    #[inline]
    pub fn evaluate(&mut self, expr: &Expr, at: usize, room_end: usize) -> Result<i64> {
        self.spend(expr.0.len())?;
        Ok(expr.evaluate(&self.image, at, room_end, &mut self.stack))
    }
}

impl<'a> Validator<'a> for Walk<'a> {
    #[inline(always)]
    fn image(&self) -> &Image<'a> {
        &self.image
    }

    #[inline(always)]
    fn schema(&self) -> &'a Schema {
        self.schema
    }

    #[inline(always)]
    fn pointer(&mut self, slot: usize) -> Result<usize> {
        let target = self.image.target(slot);
        self.tables.add_slot(slot).map(|()| target)
    }

    #[inline(always)]
    fn pointers<const N: usize>(&mut self, first_slot: usize) -> Result<[usize; N]> {
        let targets = self.image.targets(first_slot);
        self.tables.add_slots::<N>(first_slot).map(|()| targets)
    }

    #[inline]
    fn slots(&mut self, first: usize, count: usize) -> Result {
        self.tables.add_many(first, count)
    }

    #[inline(always)]
    fn note_end(&mut self, slot: usize) {
        self.survey.ends.insert(slot);
    }

    #[inline(always)]
    fn note(&mut self, Owner { at, ty }: Owner) -> Result {
        if self.keeps == Keeps::All { push(&mut self.survey.notable, (at, ty)) } else { Ok(()) }
    }

    #[cold]
    fn fault(&self, at: usize, problem: &str) -> Refusal {
        Refusal::damaged_or(
            format_args!("{} {problem}", self.field_at(at)),
            "if it was changed in a view, take a new snapshot of the view's root",
        )
    }

    #[cold]
    fn doubt(&self, at: usize, problem: &str, remedy: &str) -> Result {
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

    #[inline(always)]
    fn spend(&mut self, steps: usize) -> Result {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or_else(|| {
            Refusal::damaged(format_args!("checking it takes more than {STEPS_PER_BYTE} steps for each byte, which is the limit"))
        })?;
        Ok(())
    }

    #[inline(always)]
    fn claim(&mut self, owner: usize, at: usize, len: usize, align: usize) -> Result {
        if !self.fits(at, len, align.max(WORD)) {
            return Err(self.fault(owner, "has storage that is out of bounds or misaligned"));
        }
        if !self.claimed.insert_all_new(at, len) {
            return Err(self.fault(owner, "has storage that overlaps something else"));
        }
        Ok(())
    }

    #[inline(always)]
    fn own(
        &mut self,
        owner: Owner,
        part: Part,
        bytes: (usize, usize),
        live: Option<Objects>,
    ) -> Result {
        self.record_owned(owner, part, bytes, live)?;
        match live.filter(|live| !self.checker.program(live.ty).steps.is_empty()) {
            Some(live) if part == Part::Node => self.unvisited.add_node(live.ty, live.at, bytes.1),
            Some(live) if self.settle_array(live.ty, live.at, live.count)? => Ok(()),
            Some(live) => self.unvisited.add_array(live),
            None => Ok(()),
        }
    }
}
