//! The hot loop over raw pointers. It resolves those whose target is certain, and hands on the rest.

use super::{order::LinkOrder, search::Search};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
        os::{PREFETCH_LEAD, prefetch},
    },
    heap::{Block, Contents, DEFAULT_ALIGN, Likeness, Slot},
    types::{fields::Field, numbers::TypeNumber, tables::Type},
    write::{
        copy::{Copier, Entry, Key, Owner, Pointer, Status, inference::origin_of},
        raw::{Link, Task},
        ring::Ring,
    },
};
use hpvm_format::image;
use rustc_hash::FxHashMap;

/// After so many pointers in a row that copy nothing, the next are taken in batches.
const QUIET: usize = 64;
const BATCH: usize = 256;
/// How many bytes ahead their slots are prefetched.
const SLOTS_AHEAD: usize = 2048;

#[derive(Default)]
pub struct Follower {
    order: LinkOrder,
    last_block: Option<LastBlock>,
    /// How many pointers in a row have copied nothing.
    quiet: usize,
    /// By site, for pointers to one polymorphic object.
    is_unique: FxHashMap<Address, bool>,
}

/// A link whose target and forwarding entry are on their way into the cache.
#[derive(Clone, Copy)]
struct Located {
    link: Link,
    target: Address,
    in_heap: Option<(Slot, Key)>,
}

/// Where a target lies.
#[derive(Clone, Copy)]
enum Aim {
    /// At the start of a slot of the tracked heap.
    Start(Key),
    Inside,
    Outside(Address),
}

impl Aim {
    #[inline(always)]
    fn of(target: Address, in_heap: Option<(Slot, Key)>) -> Self {
        match in_heap {
            Some((slot, key)) if slot.start == target => Self::Start(key),
            Some(_) => Self::Inside,
            None => Self::Outside(target),
        }
    }
}

/// What was worked out for the last block that held one object. The next is mostly just like it.
#[derive(Clone, Copy)]
struct LastBlock {
    site: Type,
    likeness: Likeness,
    ty: Type,
    number: TypeNumber,
    align: usize,
    block: image::Block,
}

impl LastBlock {
    #[inline(always)]
    fn covers(&self, link: Link, slot: &Slot) -> bool {
        link.site.entry() == self.site.entry() && slot.likeness() == Some(self.likeness)
    }
}

impl Follower {
    pub fn restart(&mut self) {
        self.order.restart();
        self.is_unique.clear();
        self.last_block = None;
    }

    /// Works until only waiting pointers are left. Owned storage goes before raw pointers.
    #[inline(never)]
    pub fn drain(&mut self, copier: &mut Copier, search: &mut Search) -> Result {
        self.quiet = 0;
        copier.run_tasks(0)?;
        self.order.admit(&mut copier.out, 0)?;
        if copier.copies().is_planned() {
            return self.postpone_all(copier, search);
        }
        while let Some(link) = self.order.take(&mut copier.out) {
            let first = self.locate(copier, link)?;
            match self.order.take(&mut copier.out) {
                Some(second) => self.follow_prefetching(copier, search, first, second)?,
                None => self.follow(copier, search, first)?,
            }
        }
        Ok(())
    }

    /// A plan has placed every target, so each pointer only has to be looked up.
    #[cold]
    fn postpone_all(&mut self, copier: &mut Copier, search: &mut Search) -> Result {
        while let Some(link) = self.order.take(&mut copier.out) {
            let target = copier.out.target(link);
            search.postpone(&Pointer::raw(link, target), Block::containing(target))?;
        }
        Ok(())
    }

    fn follow_prefetching(
        &mut self,
        copier: &mut Copier,
        search: &mut Search,
        first: Located,
        second: Link,
    ) -> Result {
        let mut ring = Ring::starting_with(first);
        ring.push(self.locate(copier, second)?);
        while let Some(located) = ring.pop() {
            self.follow(copier, search, located)?;
            if self.quiet >= QUIET {
                self.sweep(copier, search, &mut ring, second)?;
            }
            while ring.has_room()
                && let Some(link) = self.order.take(&mut copier.out)
            {
                ring.push(self.locate(copier, link)?);
            }
        }
        Ok(())
    }

    /// Goes on up to the next pointer that may copy something. Those before it add no links, so taking
    /// many at once leaves the order as it is.
    #[inline(never)]
    fn sweep(
        &mut self,
        copier: &mut Copier,
        search: &mut Search,
        ring: &mut Ring<Located>,
        any: Link,
    ) -> Result {
        while let Some(&Located { link, target, in_heap }) = ring.front() {
            if !self.follow_quietly(copier, search, link, Aim::of(target, in_heap))? {
                return Ok(());
            }
            ring.pop();
        }
        let (mut links, mut aims) = ([any; BATCH], [Aim::Inside; BATCH]);
        loop {
            let count = self.order.peek(&mut copier.out, &mut links);
            let (links, aims, mut done) = (&links[..count], &mut aims[..count], 0);
            for ahead in 0..count + 2 * PREFETCH_LEAD {
                if let Some(&link) = links.get(ahead) {
                    aims[ahead] = aim_of(copier, search, link)?;
                }
                if let Some(&Aim::Outside(target)) = aims.get(ahead.wrapping_sub(PREFETCH_LEAD))
                    && !search.lookup.is_at_hand(target)
                {
                    copier.copies().prefetch_holder(target);
                }
                if ahead >= 2 * PREFETCH_LEAD {
                    if !self.follow_quietly(copier, search, links[done], aims[done])? {
                        break;
                    }
                    done += 1;
                }
            }
            self.order.skip(&mut copier.out, done);
            if done < count || count == 0 {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn locate(&self, copier: &mut Copier, link: Link) -> Result<Located> {
        let target = copier.out.target(link);
        let mut in_heap = None;
        if let Some(slot) = Slot::containing(target) {
            prefetch(target);
            prefetch(slot.start + (slot.size - 1));
            in_heap = Some((slot, copier.copies().key(&slot)?));
        }
        Ok(Located { link, target, in_heap })
    }

    /// Resolves the pointer or hands it on, unless it may have something copied now.
    #[inline(always)]
    fn follow_quietly(
        &mut self,
        copier: &mut Copier,
        search: &mut Search,
        link: Link,
        aim: Aim,
    ) -> Result<bool> {
        match (aim, link.site.element()) {
            (Aim::Outside(target), _) => self.follow_outside(copier, search, link, target)?,
            (Aim::Start(key), Some(ty)) if copier.copies().entry(key).is_of(ty.number()?) => {
                let at = copier.copies().entry(key).at();
                copier.out.store(link.slot, at.0);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline(always)]
    fn follow_outside(
        &mut self,
        copier: &mut Copier,
        search: &mut Search,
        link: Link,
        target: Address,
    ) -> Result {
        let pointer = Pointer::raw(link, target);
        if let Some(class) = self.owned_class(link.site)? {
            return copier.leftovers().owners.push(Owner { link, sharing: None }, class);
        }
        if link.site.is(abi::HPVM_DC_CAPACITY) || !search.point_to_element(copier, &pointer)? {
            search.postpone(&pointer, None)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn follow(&mut self, copier: &mut Copier, search: &mut Search, located: Located) -> Result {
        let Located { link, target, in_heap } = located;
        let is_done = self.follow_quietly(copier, search, link, Aim::of(target, in_heap))?;
        let Some((slot, key)) = in_heap.filter(|_| !is_done) else {
            self.quiet += 1;
            return Ok(());
        };
        self.quiet = 0;
        let entry = copier.copies().entry(key);
        if entry.status() == Status::Unseen
            && let Some(like) = &self.last_block
            && like.covers(link, &slot)
            && target == slot.start
        {
            let at = copier.out.reserve_block(like.block.len, like.align)?;
            copier.blocks().add_like(like.block, at)?;
            copier.copies().record_again(key, Entry::whole(Status::Copied, Some(like.number), at));
            return self.copy_one(copier, link, Task::one(like.ty, at, target));
        }
        if target == slot.start
            && let Some(ty) = link.site.element()
            && entry.status() == Status::Unseen
            && let Some(block) = slot.block().filter(|&block| is_one(block, ty))
        {
            let at = copier.out.reserve_block(ty.size(), ty.align())?;
            let block =
                copier.blocks().entry_for(ty.size(), Some(ty), origin_of(block.contents), 1)?;
            copier.blocks().add_like(block, at)?;
            copier.copies().record_whole(key, Status::Copied, Some(ty), at)?;
            let (site, number, align) = (link.site, ty.number()?, ty.align());
            let last = |likeness| LastBlock { site, likeness, ty, number, align, block };
            self.last_block = slot.likeness().map(last);
            return self.copy_one(copier, link, Task::one(ty, at, target));
        }
        self.follow_slowly(copier, search, link, target, entry.is_whole())
    }

    #[inline(always)]
    fn copy_one(&mut self, copier: &mut Copier, link: Link, object: Task) -> Result {
        copier.out.store(link.slot, object.at.0);
        let floor = copier.out.links().len();
        copier.run(object)?;
        if copier.out.task_count() > 0 {
            copier.run_tasks(0)?;
        }
        self.order.admit(&mut copier.out, floor)
    }

    /// What the pointer leads to, if it is an ordinary `unique_ptr` to a polymorphic class.
    #[inline]
    fn owned_class(&mut self, site: Type) -> Result<Option<Type>> {
        let is_single = site.is(abi::HPVM_DC_SINGLE) && !site.is(abi::HPVM_DC_OWN_DELETER);
        let Some(class) = site.element().filter(|ty| is_single && ty.is(abi::HPVM_DC_DYNAMIC))
        else {
            return Ok(None);
        };
        if let Some(&is_unique) = self.is_unique.get(&site.entry()) {
            return Ok(is_unique.then_some(class));
        }
        let is_unique = Field::of(site)?.is_unique;
        self.is_unique.try_reserve(1)?;
        self.is_unique.insert(site.entry(), is_unique);
        Ok(is_unique.then_some(class))
    }

    #[inline(never)]
    fn follow_slowly(
        &mut self,
        copier: &mut Copier,
        search: &mut Search,
        link: Link,
        target: Address,
        is_copied: bool,
    ) -> Result {
        let (pointer, block) = (Pointer::raw(link, target), Block::containing(target));
        let is_certain = |block: Block| is_copied || matches!(block.contents, Contents::Objects(_));
        if !block.is_some_and(is_certain) {
            return match self.owned_class(link.site)? {
                Some(class) => copier.leftovers().owners.push(Owner { link, sharing: None }, class),
                None => search.postpone(&pointer, block),
            };
        }
        let floor = copier.out.links().len();
        search.resolve(copier, pointer)?;
        copier.run_tasks(0)?;
        self.order.admit(&mut copier.out, floor)
    }
}

/// Also starts loading what is recorded of the target.
#[inline(always)]
fn aim_of(copier: &mut Copier, search: &Search, link: Link) -> Result<Aim> {
    let target = copier.out.target(link);
    // Such pointers are mostly taken from the last one back.
    prefetch(copier.out.address(Offset(link.slot.0.wrapping_sub(SLOTS_AHEAD))));
    if let Some(slot) = Slot::containing(target) {
        return Ok(Aim::of(target, Some((slot, copier.copies().key(&slot)?))));
    }
    if !search.lookup.is_at_hand(target) {
        copier.copies().prefetch(target);
    }
    Ok(Aim::Outside(target))
}

/// Whether `block` is one object of type `ty`.
#[inline]
fn is_one(block: Block, ty: Type) -> bool {
    block.size == ty.size()
        && match block.contents {
            Contents::Objects(tag) => ty.has_tag(tag),
            // A derived class may be no larger than its base, and a flexible array may lie in padding.
            Contents::Untyped { align } | Contents::New { align, .. } => {
                !ty.is(abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED)
                    && align <= ty.align().max(DEFAULT_ALIGN)
                    && ty.kind() != abi::HPVM_DC_BYTE
                    && ty.one_element_tail().is_none()
            }
            Contents::Storage(_) | Contents::Numbers { .. } => false,
        }
}
