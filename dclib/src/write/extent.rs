//! Works out exactly what a pointer leads to, where more is known than its address and its type:
//! from a count, a vtable, a terminator, a flexible array or the cookie of `new[]`.
#![allow(unsafe_code)]

use super::{
    Pass,
    output::{Link, Task},
    resolve::Pointer,
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Code, Error, Result, TryGrow},
        os::modules,
    },
    heap::{Block, Contents, Slot},
    types::tables::Type,
};
use hpvm_format::WORD;

/// A pointer with a stated extent.
#[derive(Clone, Copy)]
pub struct Counted {
    pub pointer: Pointer,
    /// Of it and the others that overlap it, which are then copied as one.
    pub hull: (Address, usize),
}

/// How many bytes of its block lie from `address` on; zero in freed memory, `None` off the heap.
pub fn room_from(address: Address) -> Option<usize> {
    Slot::containing(address)?;
    Some(Block::containing(address).map_or(0, |block| (block.start + block.size) - address))
}

/// The bytes of `new[]`'s own, before the elements of a type with a destructor.
fn cookie_len(ty: Type) -> usize {
    ty.align().max(WORD)
}

/// The characters of the string at `start`, with its terminator, if that lies within `room` bytes.
///
/// # Safety
/// The bytes up to the terminator, or else all `room` of them, are readable.
pub unsafe fn terminated_len(start: Address, character: Type, room: usize) -> Option<usize> {
    let size = character.size();
    // One at a time, since a sanitizer poisons what follows the terminator.
    // SAFETY: the caller's promise.
    let is_nul =
        |index: &usize| unsafe { (start + index * size).bytes(size) }.iter().all(|&byte| byte == 0);
    (0..room / size).find(is_nul).map(|length| length + 1)
}

/// Gives pointers to one type that overlap or touch a common hull, so that no element is copied
/// twice, and the end of one array is not mistaken for the start of the next.
pub fn join_overlapping(all: &mut [Counted]) -> Result {
    let mut order = Vec::new();
    order.try_reserve_exact(all.len())?;
    order.extend(0..all.len());
    order.sort_unstable_by_key(|&index| all[index].hull);
    let mut rest = order.as_slice();
    while let [first, others @ ..] = rest {
        let (ty, (start, mut len)) = (all[*first].pointer.pointee, all[*first].hull);
        let joins = |&&index: &&usize| {
            let (from, own) = all[index].hull;
            let is_in_step = ty.is_some_and(|ty| {
                (from - start).is_multiple_of(ty.size()) && !ty.is(abi::HPVM_DC_OPEN_ENDED)
            });
            let joins = from - start <= len && all[index].pointer.pointee == ty && is_in_step;
            len = if joins { len.max((from - start).saturating_add(own)) } else { len };
            joins
        };
        let group;
        (group, rest) = rest.split_at(1 + others.iter().take_while(joins).count());
        group.iter().for_each(|&index| all[index].hull = (start, len));
    }
    Ok(())
}

impl Pass {
    fn bad_extent(&self, site: Type, problem: impl std::fmt::Display) -> Error {
        Error::new(Code::BadObject, format!("{} {problem}", self.path_to(site)))
    }

    fn checked_count(&self, site: Type, count: i64) -> Result<usize> {
        usize::try_from(count).map_err(|_| {
            self.bad_extent(site, format!("has a negative count, {count}, or one that overflows; correct the count or its annotation"))
        })
    }

    /// The bytes of `count` elements at `target`, unless they would run past a tracked block.
    pub(super) fn checked_len(&self, site: Type, target: Address, count: usize) -> Result<usize> {
        let len = site.required_element()?.size().saturating_mul(count);
        match room_from(target) {
            Some(room) if len > room => Err(self.bad_extent(
                site,
                format!(
                    "is given a count of {count}, which is {len} bytes, but only {room} bytes of \
                     its block are allocated from there on; correct the count"
                ),
            )),
            _ => Ok(len),
        }
    }

    /// Queues the pointer `link`, which leads to `count` elements at `target`.
    pub fn add_counted(&mut self, link: Link, target: Address, count: i64) -> Result {
        self.out.point(link.slot, Offset(target.0))?;
        if target.is_null() {
            return Ok(());
        }
        let (ty, count) = (link.site.required_element()?, self.checked_count(link.site, count)?);
        let mut pointer = Pointer {
            link,
            target,
            pointee: Some(ty),
            exact: Some(self.checked_len(link.site, target, count)?),
            skew: 0,
        };
        if pointer.len() == 0 {
            return self.identity.waiting.empty.try_push(link);
        }
        if count > 1 && ty.is(abi::HPVM_DC_OPEN_ENDED) {
            return Err(self.bad_extent(
                link.site,
                "counts several objects that end with a flexible array; point to one",
            ));
        }
        if count == 1 && ty.is(abi::HPVM_DC_OPEN_ENDED | abi::HPVM_DC_DYNAMIC) {
            pointer = self.as_one_object(pointer)?.unwrap_or(pointer);
        }
        self.identity
            .waiting
            .counted
            .try_push(Counted { pointer, hull: (pointer.target, pointer.len()) })
    }

    /// Copies the live elements of an array that is a member.
    pub fn copy_live_elements(&mut self, array: Task, count: i64) -> Result {
        let (count, capacity) = (self.checked_count(array.ty, count)?, array.ty.count());
        if capacity > 0 && count > capacity {
            return Err(self.bad_extent(
                array.ty,
                format!(
                    "is given a count of {count}, but has {capacity} elements; correct the count"
                ),
            ));
        }
        self.fill(Task { ty: array.ty.required_element()?, count, ..array })
    }

    /// Whether the pointer's own type may not say how much lies at its target.
    #[inline]
    pub(super) fn is_refinable(site: Type) -> bool {
        site.is(abi::HPVM_DC_SINGLE | abi::HPVM_DC_TERMINATED | abi::HPVM_DC_NEW_ARRAY)
            || site
                .element()
                .is_some_and(|ty| ty.is(abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED))
    }

    /// The same pointer with its exact extent, if that can be known.
    pub(super) fn refine(&mut self, pointer: Pointer) -> Result<Option<Pointer>> {
        let (site, target) = (pointer.link.site, pointer.target);
        let (Some(ty), room) = (pointer.pointee, room_from(target)) else { return Ok(None) };
        let with_count =
            |count: usize| Pointer { exact: Some(count.saturating_mul(ty.size())), ..pointer };
        if room == Some(0) {
            // All that an empty array from `new[]` has is its cookie.
            let is_empty = site.is(abi::HPVM_DC_COOKIE)
                && Block::containing(target).is_some_and(|block| block.size == cookie_len(ty));
            return Ok(is_empty.then(|| with_count(0)));
        }
        if site.is(abi::HPVM_DC_TERMINATED) {
            // SAFETY: the user says that a string lies there.
            let count = unsafe { terminated_len(target, ty, room.unwrap_or(usize::MAX)) };
            let problem = "is marked as a string, but its block has no terminator; use HPVM_COUNT";
            return count
                .map(|count| Some(with_count(count)))
                .ok_or_else(|| self.bad_extent(site, problem));
        }
        if site.is(abi::HPVM_DC_NEW_ARRAY) && room.is_none() {
            if self.source.has(target) {
                return Ok(None);
            }
            // SAFETY: the pointer came from `new[]`, which came from `malloc` in the second case.
            return Ok(unsafe {
                if site.is(abi::HPVM_DC_COOKIE) {
                    Some(with_count(Address(target.0 - WORD).read()))
                } else {
                    modules::new_is_malloc()
                        .then(|| with_count(libc::malloc_usable_size(target.pointer()) / ty.size()))
                }
            });
        }
        let is_single = site.is(abi::HPVM_DC_SINGLE)
            || ty.is(abi::HPVM_DC_DYNAMIC)
            || (ty.is(abi::HPVM_DC_OPEN_ENDED) && room.is_some());
        let single = if is_single { self.as_one_object(pointer)? } else { None };
        Ok(enclosing_array(single.unwrap_or(pointer)).or(single))
    }

    /// The whole object that the target is, or is a base of. `None` if no live one is there.
    pub(super) fn as_one_object(&mut self, pointer: Pointer) -> Result<Option<Pointer>> {
        let (site, mut start) = (pointer.link.site, pointer.target);
        let Some(mut ty) = pointer.pointee else { return Ok(None) };
        if ty.is(abi::HPVM_DC_DYNAMIC) {
            let is_readable = room_from(start).is_none_or(|room| room >= WORD);
            let whole = if is_readable { self.whole_object(site, start)? } else { None };
            let Some(whole) = whole else { return Ok(None) };
            (start, ty) = whole;
        }
        let mut len = ty.size();
        if let Some(extent) = ty.binding().and_then(|binding| binding.extent) {
            // SAFETY: an object of this type lies there.
            let claimed = usize::try_from(unsafe { extent(start.pointer()) }).ok();
            len = claimed.filter(|&len| room_from(start).is_none_or(|room| len <= room.max(ty.size()))).ok_or_else(|| {
                let problem = "whose flexible array has a count that is negative, beyond its block, or unknown off the \
                               tracked heap; correct the count, or state it with HPVM_COUNT";
                self.bad_extent(site, format!("leads to a `{}` {problem}", ty.name()))
            })?;
        }
        Ok(Some(Pointer {
            target: start,
            pointee: Some(ty),
            exact: Some(len),
            skew: pointer.target - start,
            ..pointer
        }))
    }
}

/// Widens a pointer to one element of a block from `new[]`, or of a polymorphic array, to all.
fn enclosing_array(pointer: Pointer) -> Option<Pointer> {
    let (ty, block) = (pointer.pointee?, Block::containing(pointer.target)?);
    let is_new_array = matches!(block.contents, Contents::New { is_array: true, .. });
    let is_malloc = matches!(block.contents, Contents::Untyped { .. });
    let cookie = cookie_len(ty);
    let has_cookie = is_new_array && block.size >= cookie && {
        // SAFETY: the word lies in the block.
        let count: usize = unsafe { (block.start + (cookie - WORD)).read() };
        count.checked_mul(ty.size()) == Some(block.size - cookie)
    };
    let is_known_array =
        pointer.exact.is_some() && pointer.target == block.start && (is_new_array || is_malloc);
    let first = block.start + if has_cookie { cookie } else { 0 };
    let (distance, len) = (pointer.target - first, (block.start + block.size) - first);
    let is_whole =
        distance <= len && distance.is_multiple_of(ty.size()) && len.is_multiple_of(ty.size());
    ((has_cookie || is_known_array) && is_whole && !ty.is(abi::HPVM_DC_OPEN_ENDED)).then_some(
        Pointer { target: first, exact: Some(len), skew: pointer.skew + distance, ..pointer },
    )
}
