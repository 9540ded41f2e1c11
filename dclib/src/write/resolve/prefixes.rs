//! A plain pointer that leads to what a view or a count has brought, and may need more than that.

use super::texts::rest_of_string;
use crate::{
    base::{abi, address::Address, error::Result, os::memory::peek},
    heap::{Block, Contents, Slot, new_arrays},
    types::{fields::Field, names::Hint, tables::Type},
    write::copy::{Copier, Origin, Pointer, Region},
};
use hpvm_format::WORD;
use rustc_hash::{FxHashMap, FxHashSet};

/// So many of a field's polymorphic objects are checked for being an array, since each takes system calls.
const SAMPLED: usize = 16;

/// What to do for such a pointer.
pub enum Need {
    Nothing,
    /// All of the tracked block that it starts.
    Block,
    /// This much text.
    Text(Pointer),
}

#[derive(Default)]
pub struct Prefixes {
    /// The starts of the regions that views have brought.
    viewed: FxHashSet<Address>,
    /// The ends of those that no text goes on from.
    closed: FxHashSet<Address>,
    /// By site: how many polymorphic objects it has brought.
    objects: FxHashMap<Address, usize>,
}

impl Prefixes {
    pub fn clear(&mut self) {
        self.viewed.clear();
        self.closed.clear();
        self.objects.clear();
    }

    /// `pointer` has had its own stated extent copied.
    pub fn note_copied(&mut self, copier: &mut Copier, pointer: &Pointer) -> Result {
        const STATED: u32 = abi::HPVM_DC_SINGLE | abi::HPVM_DC_NEW_ARRAY | abi::HPVM_DC_VIEW;
        let site = pointer.link.site;
        if !site.is(STATED) && pointer.pointee.is_some_and(|ty| ty.is(abi::HPVM_DC_DYNAMIC)) {
            self.objects.try_reserve(1)?;
            let seen = self.objects.entry(site.entry()).or_default();
            *seen += 1;
            if (*seen <= SAMPLED || copier.is_audit()) && starts_array(copier, pointer)? {
                copier.suspect(site, || {
                    "seems to lead to an array of polymorphic objects, of which only the first is \
                     copied; state its length with HPVM_COUNT, or link dclib-new"
                        .into()
                })?;
            }
        }
        if pointer.link.site.is(abi::HPVM_DC_VIEW) {
            self.viewed.try_reserve(1)?;
            self.viewed.insert(pointer.target);
        }
        Ok(())
    }

    /// `pointer` has no count, and lies in or just past `known`.
    pub fn need(&mut self, copier: &mut Copier, pointer: &Pointer, known: &Region) -> Result<Need> {
        let (site, target) = (pointer.link.site, pointer.target);
        let is_stated = known.is_stated_array() && known.len > 0;
        let Some(ty) = pointer.pointee.filter(|&ty| is_stated && known.ty == Some(ty)) else {
            return Ok(Need::Nothing);
        };
        let (field, block) = (Field::of(site)?, Block::containing(target));
        let is_viewed = self.viewed.contains(&known.from);
        let mut is_string = false;
        if ty.is(abi::HPVM_DC_TEXT) && block.is_none() && !field.is_end_like() {
            if (is_viewed || !field.is_position()) && !self.closed.contains(&known.end()) {
                if let Some(whole) = rest_of_string(pointer, known, ty) {
                    return Ok(Need::Text(whole));
                }
                self.closed.try_reserve(1)?;
                self.closed.insert(known.end());
            }
            is_string = copier.out.load_integer(known.at + (known.len - ty.size()), ty.size()) == 0;
        }
        if target != known.from || field.is_position() || is_string {
            return Ok(Need::Nothing);
        }
        match block {
            Some(block) if block.start != target || block.size <= known.len => {
                return Ok(Need::Nothing);
            }
            Some(Block {
                contents: Contents::Untyped { .. } | Contents::New { is_array: true, .. },
                ..
            }) if takes_any_bytes(ty) => {
                return Ok(Need::Block);
            }
            _ => {}
        }
        if new_arrays::allocated_len(target).is_some_and(|len| len <= known.len) {
            return Ok(Need::Nothing);
        }
        let is_bare = is_viewed && ty.is_scalar() && field.hint == Hint::None;
        if field.hint == Hint::Whole || is_bare || (copier.is_audit() && ty.is_scalar()) {
            let count = known.len / ty.size().max(1);
            copier.suspect(site, || {
                format!(
                    "points to an array of which only the {count} elements that another field counts \
                     or views are copied; state how many it needs with HPVM_COUNT"
                )
            })?;
        }
        Ok(Need::Nothing)
    }
}

/// Reports a pointer whose stated extent has had to be copied to `place`, apart from the container that
/// it starts in.
#[inline]
pub fn check_shorter_storage(copier: &mut Copier, pointer: &Pointer, place: &Region) -> Result {
    let (site, target) = (pointer.link.site, pointer.target + pointer.adjustment);
    let holds = |own: &Region| own.lead == 0 && (target < own.end() || target == own.from);
    if place.origin != Origin::Stated
        || site.is(abi::HPVM_DC_SINGLE)
        || !copier.copies().owned()?.near(target).any(holds)
    {
        return Ok(());
    }
    copier.suspect(site, || {
        "runs past the elements of the container that it starts in, so it gets a copy of its own; \
         resize the container, or shorten it"
            .into()
    })
}

/// Whether a pointer without a count, to one object of just its class, has more of that class after it:
/// as many as a length beside it says, or as `new[]` has noted before it.
fn starts_array(copier: &Copier, pointer: &Pointer) -> Result<bool> {
    let (site, start, size) = (pointer.link.site, pointer.target, pointer.len());
    let is_one = site.element().is_some_and(|ty| pointer.pointee == Some(ty) && ty.size() == size);
    if !is_one || Slot::containing(start).is_some() || Field::of(site)?.is_counted {
        return Ok(false);
    }
    let word_at = |address| {
        let mut word = [0; WORD];
        peek(address, &mut word).then_some(usize::from_ne_bytes(word))
    };
    let is_alike = |index: usize| {
        let at = index.checked_mul(size).and_then(|distance| start.0.checked_add(distance));
        at.and_then(|at| word_at(Address(at))) == Some(copier.memory().read(start))
    };
    let length = Field::of(site)?
        .length
        .map(|(distance, size)| copier.out.load_beside(pointer.link, distance, size));
    let fits = |count: usize| count > 1 && is_alike(count - 1);
    Ok(is_alike(1)
        && (length.is_some_and(fits) || word_at(Address(start.0 - WORD)).is_some_and(fits)))
}

/// Whether elements that were never written do no harm.
fn takes_any_bytes(ty: Type) -> bool {
    !ty.needs_fixup() && !ty.has_bool()
}
