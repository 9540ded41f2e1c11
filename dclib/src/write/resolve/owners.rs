//! The hot loop over smart pointers. Each vouches for one live object, so that is copied without a search
//! if nothing has been copied there yet. Its control block then leads further pointers to the copy.
//!
//! They are taken in batches, whose cache misses overlap.

use super::search::Search;
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
        os::prefetch,
    },
    heap::{Block, Contents, DEFAULT_ALIGN, Slot},
    types::tables::Type,
    write::{
        copy::{
            Cell, Copier, Origin, Owner, Pointer, Region, owned, polymorphic::whole_object,
            presumed::check_alone,
        },
        raw::{Link, Task},
    },
};
use hpvm_format::{WORD, containers::shared, image};

const BATCH: usize = 64;

#[derive(Clone, Copy)]
struct Located {
    owner: Owner,
    target: Address,
    control: (Address, Cell),
}

#[derive(Default)]
pub struct OwnerFollower {
    batch: Vec<Located>,
}

impl OwnerFollower {
    /// Follows the next few.
    #[inline(never)]
    pub fn follow_batch(&mut self, copier: &mut Copier, search: &mut Search) -> Result {
        self.batch.clear();
        self.batch.try_reserve(BATCH)?;
        let (out, owners) = copier.out_and_owners();
        owners.take(BATCH, |owner| {
            let control = owner.sharing.map_or(0, |_| out.load(owner.link.slot + shared::CONTROL));
            let (target, control) = (out.target(owner.link), (Address(control), Cell::default()));
            self.batch.push(Located { owner, target, control });
        });
        owners.upcoming(BATCH).for_each(|slot| prefetch(out.address(slot + WORD)));
        for Located { control: (control, cell), .. } in &mut self.batch {
            if !control.is_null() {
                *cell = copier.controls().cell(*control)?;
            }
        }
        for &Located { target, control: (control, cell), .. } in &self.batch {
            if control.is_null() || !copier.controls().has(cell) {
                prefetch(if control.is_null() { target } else { control });
                prefetch(target + 47);
                copier.copies().prefetch(target);
            }
        }
        self.batch.iter().try_for_each(|located| follow(copier, search, located))
    }
}

#[inline(always)]
fn follow(copier: &mut Copier, search: &mut Search, located: &Located) -> Result {
    let &Located { owner: Owner { link, sharing }, target, control } = located;
    let ty = link.site.required_element()?;
    let Some(sharing) = sharing else { return bring(copier, search, link, target, ty).map(drop) };
    let index = copier.point_to_control(link.slot + shared::CONTROL, control, sharing)?;
    let number = ty.number()?;
    if let Some(at) = index.and_then(|own| copier.controls().get(own).recall(target, number)) {
        copier.out.store(link.slot, at.0);
        return Ok(());
    }
    // Any other block has to be looked at for each field.
    let is_plain = owned::holds_no_more(copier, link.site, sharing.library, control.0)?;
    if !is_plain {
        copier.out.push_link(link)?;
        if owned::is_taken_over(copier, link, sharing.library, control.0)? {
            return Ok(());
        }
        copier.out.pop_link();
    }
    let at = bring(copier, search, link, target, ty)?;
    if let Some((at, index)) = at.zip(index).filter(|_| is_plain) {
        copier.controls().get(index).remember(target, number, at);
    }
    Ok(())
}

/// Resolves a pointer to a `ty`. Gives its new value if that is all that another to the target needs.
#[inline(always)]
fn bring(
    copier: &mut Copier,
    search: &mut Search,
    link: Link,
    target: Address,
    ty: Type,
) -> Result<Option<Offset>> {
    const SPECIAL: u32 = abi::HPVM_DC_OPEN_ENDED | abi::HPVM_DC_TEXT;
    let is_dynamic = ty.is(abi::HPVM_DC_DYNAMIC);
    let is_plain = !link.site.is(abi::HPVM_DC_ALIGNED)
        && !search.enclosing.has(copier.memory(), target)
        && Slot::containing(target)
            .map_or(Ok(true), |slot| is_in_new_object(copier, &slot, target, ty))?;
    let whole = match (is_plain, is_dynamic) {
        (true, true) => whole_object(copier, link.site, target)?,
        (true, false) => Some((target, ty)),
        (false, _) => None,
    };
    if let Some((from, whole)) = whole.filter(|(_, own)| !own.is(SPECIAL) && own.size() > 0) {
        let object = Task::one(whole, copier.out.next_offset(whole.align()), from);
        if copier.copies().record_if_apart(Region::of(object, Origin::Stated, false))? {
            check_alone(copier, link.site, from, whole)?;
            copier.out.reserve_block(whole.size(), whole.align())?;
            copier.blocks().add(object.at, whole.size(), Some(whole), image::Origin::New, 1)?;
            let at = object.at + (target - from);
            copier.out.store(link.slot, at.0);
            copier.run(object)?;
            if copier.out.task_count() > 0 {
                copier.run_tasks(0)?;
            }
            // A base that has less room than its size gets a mark when it is looked up.
            return Ok((target - from + ty.size() <= whole.size()).then_some(at));
        }
    }
    search_for(copier, search, Pointer::raw(link, target), is_dynamic).map(|()| None)
}

/// Whether the target is, or lies in, an ordinary block from `new`, and brings no more than its own object.
#[inline(never)]
fn is_in_new_object(copier: &mut Copier, slot: &Slot, target: Address, ty: Type) -> Result<bool> {
    let fits = |block: Block| {
        matches!(block.contents, Contents::New { is_array: false, align } if align <= DEFAULT_ALIGN)
            && target - block.start + ty.size().clamp(1, WORD) <= block.size
            && (target != block.start || ty.is(abi::HPVM_DC_DYNAMIC))
    };
    let key = copier.copies().key(slot)?;
    Ok(slot.block().is_some_and(fits) && !copier.copies().entry(key).is_whole())
}

#[inline(never)]
fn search_for(
    copier: &mut Copier,
    search: &mut Search,
    pointer: Pointer,
    is_dynamic: bool,
) -> Result {
    // The loop over raw pointers takes a whole block of the tracked heap.
    if !is_dynamic && Slot::containing(pointer.target).is_some() {
        return copier.out.push_link(pointer.link);
    }
    if !search.point_to_element(copier, &pointer)? {
        search.resolve(copier, pointer)?;
    }
    copier.run_tasks(0)
}
