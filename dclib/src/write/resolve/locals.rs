//! Resolves the pointers in a hook's local, while that lives. `copy::locals` says which and why.

use super::{lookup::Ends, search::Search};
use crate::{
    base::{
        address::Offset,
        error::{Result, TryGrow},
    },
    heap::Block,
    write::copy::{Copier, Origin, Pointer, locals::Handling},
};
use rustc_hash::FxHashSet;

/// Takes the links above the first `floor`, and all pointers with a count.
fn collect(copier: &mut Copier, floor: usize, into: &mut Vec<Pointer>) -> Result {
    for index in floor..copier.out.links().len() {
        let link = copier.out.links()[index];
        into.try_push(Pointer::raw(link, copier.out.target(link)))?;
    }
    copier.out.truncate_links(floor);
    copier.leftovers().counted.drain(..).try_for_each(|pointer| into.try_push(pointer))
}

/// The copier's record is of the local alone, and its links start at `floor`. What is left of those, and
/// of its leftovers, is for the rest of the graph to resolve. Gives the search, which has ended.
pub fn resolve_local(copier: &mut Copier, floor: usize) -> Result<Search> {
    let (memory, tasks, mut search) = (copier.memory(), copier.out.task_count(), Search::default());
    let (mut pending, mut lasting, mut watched) = (Vec::new(), Vec::new(), Vec::new());
    collect(copier, floor, &mut pending)?;
    let mut depth = 0;
    while !pending.is_empty() {
        for pointer in std::mem::take(&mut pending) {
            if let Some(at) = copier.locals()?.shared_copy(pointer.target) {
                copier.out.store(pointer.link.slot, (at + pointer.adjustment).0);
                continue;
            }
            if copier.locals()?.is_lasting(memory, pointer.target)? {
                lasting.try_push(pointer)?;
                continue;
            }
            if search.lookup.place_of(copier.copies(), &pointer, Ends::Always)?.is_none() {
                let mut own = copier.locals()?.describe(memory, pointer);
                if copier.fates().is_due(&own, depth) {
                    own.handling = Handling::Copied;
                }
                watched.try_push(own)?;
                if own.handling == Handling::Waiting {
                    continue;
                }
            }
            match pointer.exact {
                Some(_) => copier.leftovers().counted.try_push(pointer)?,
                None => search.postpone(&pointer, Block::containing(pointer.target))?,
            }
        }
        while search.step(copier)? {
            copier.run_tasks(tasks)?;
            collect(copier, floor, &mut pending)?;
        }
        depth += 1;
    }

    let mut failed = FxHashSet::default();
    failed.try_reserve(search.unresolved.len())?;
    failed.extend(search.unresolved.iter().map(|link| link.slot));
    for mut own in watched {
        let slot = own.pointer.link.slot;
        if failed.remove(&slot) {
            own.handling = Handling::Failed;
        }
        let copy = Offset(copier.out.load(slot).wrapping_sub(own.pointer.adjustment));
        copier.locals()?.watch(own, copy)?;
    }
    for &link in search.unresolved.iter().filter(|link| failed.contains(&link.slot)) {
        copier.fates().lost.try_push(link)?;
    }
    for link in std::mem::take(&mut copier.leftovers().empty) {
        if !search.place_empty(copier, link)? {
            copier.leftovers().empty.try_push(link)?;
        }
    }
    search.settle_borders(copier)?;
    lasting.into_iter().try_for_each(|pointer| copier.leave_to_resolve(pointer))?;
    Ok(search)
}

/// Follows the pointers out of locals whose targets the rest of the graph has brought. If there is none,
/// gives up the others and returns false.
#[inline]
pub fn resolve_aside(copier: &mut Copier, search: &mut Search) -> Result<bool> {
    let mut has_found = false;
    for own in std::mem::take(&mut copier.fates().aside) {
        let place = search.lookup.place_of(copier.copies(), &own.pointer, Ends::Always)?;
        if place.is_some() && own.is_unchanged(copier.memory()) {
            has_found = true;
            copier.fates().keep(&own)?;
            search.resolve(copier, own.pointer)?;
        } else {
            copier.fates().aside.try_push(own)?;
        }
    }
    if !has_found {
        while let Some(view) = copier.fates().assigned.pop() {
            let place = search.lookup.place_of(copier.copies(), &view, Ends::Always)?;
            if place.is_none_or(|place| place.origin != Origin::Owned) {
                copier.suspect(view.link.site, || {
                    "has been assigned a view by a hook, which dangles if it is of a local; pass the view \
                     to buf.copy instead"
                        .into()
                })?;
            }
        }
        let fates = copier.fates();
        std::mem::take(&mut fates.aside).iter().try_for_each(|own| fates.lose(own))?;
        fates.lost.drain(..).try_for_each(|link| search.unresolved.try_push(link))?;
    }
    Ok(has_found)
}
