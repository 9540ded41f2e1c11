//! Pointers to where one array ends and another starts, as under jemalloc, in an arena or on the stack.
//!
//! Either array may be copied after the pointer has been resolved. So the search only notes each pointer
//! into an array, and those at a border are looked at again when nothing is left to copy.

use super::{
    enclosing::EnclosingSnapshot,
    sides::{Evidence, Habits, Verdict, weigh},
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
        literals,
        os::neighbours,
    },
    heap::Block,
    types::{
        fields::{Field, Side},
        layout::Holds,
        names::Hint,
        tables::Type,
    },
    write::{
        copy::{Copier, Copies, Origin, Pointer, Region},
        raw::{Link, Output},
    },
};
use hpvm_format::WORD;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Inside,
    /// At the start or the end of the region that it was resolved to.
    Edge,
    /// Its count, or its mark in a snapshot, leaves no doubt.
    Known(Side),
}

#[derive(Clone, Copy)]
struct Noted {
    link: Link,
    target: Address,
    place: Place,
    is_empty: bool,
}

/// The array that ends at an address, and what starts there.
type Neighbours = (Option<Region>, Option<Region>);

#[derive(Default)]
pub struct Borders {
    noted: Vec<Noted>,
    /// By site.
    habits: FxHashMap<Address, Habits>,
    alone: FxHashMap<Address, bool>,
    /// The site that `may_be_end` was last asked about, and the answer.
    latest: (Address, bool),
    /// The site that was last noted inside an array, and whether further such pointers say no more.
    inside: (Address, bool),
}

impl Borders {
    pub fn clear(&mut self) {
        self.noted.clear();
        self.alone.clear();
        (self.latest, self.inside) = Default::default();
    }

    /// Whether a pointer to a `unique_ptr`'s object is worth noting.
    #[inline]
    pub fn may_be_end(&mut self, site: Type) -> Result<bool> {
        if self.latest.0 != site.entry() {
            self.latest = (site.entry(), Field::of(site)?.is_position());
        }
        Ok(self.latest.1)
    }

    /// `pointer` has been resolved to `region`.
    #[inline(always)]
    pub fn note(&mut self, pointer: &Pointer, region: &Region, is_empty: bool) -> Result {
        let (link, target) = (pointer.link, pointer.target + pointer.adjustment);
        let is_at_edge = target == region.from || target == region.end();
        let is_block = matches!(region.origin, Origin::Block | Origin::Guess);
        if link.site.is(abi::HPVM_DC_SINGLE)
            || is_block
            || (region.lead > 0 && target != region.from)
        {
            return Ok(());
        }
        let place = match is_at_edge {
            false if self.is_redundant_inside(link.site)? => return Ok(()),
            false => Place::Inside,
            true if pointer.exact.is_some() => Place::Known(Side::Start),
            true => Place::Edge,
        };
        self.noted.try_push(Noted { link, target, place, is_empty })
    }

    /// One pointer inside an array is enough to show the habit of a field with nothing beside it.
    #[inline]
    fn is_redundant_inside(&mut self, site: Type) -> Result<bool> {
        if self.inside.0 == site.entry() {
            return Ok(self.inside.1);
        }
        self.inside = (site.entry(), self.is_alone(site)?);
        Ok(false)
    }

    #[inline(never)]
    fn is_alone(&mut self, site: Type) -> Result<bool> {
        if let Some(&known) = self.alone.get(&site.entry()) {
            return Ok(known);
        }
        let is_alone = Field::of(site)?.is_alone;
        self.alone.try_reserve(1)?;
        self.alone.insert(site.entry(), is_alone);
        Ok(is_alone)
    }

    /// The pointer that was noted last is on the `side` that its snapshot has marked.
    pub fn confirm(&mut self, link: Link, side: Side) {
        if let Some(last) = self.noted.last_mut().filter(|last| last.link.slot == link.slot) {
            last.place = Place::Known(side);
        }
    }

    /// Puts each pointer at a border on its side, or reports it.
    #[inline]
    pub fn settle(&mut self, copier: &mut Copier, enclosing: &mut EnclosingSnapshot) -> Result {
        if self.noted.is_empty() { Ok(()) } else { self.settle_noted(copier, enclosing) }
    }

    fn settle_noted(&mut self, copier: &mut Copier, enclosing: &mut EnclosingSnapshot) -> Result {
        let (mut open, mut sites) = (Vec::new(), FxHashSet::default());
        for own in self.noted.iter().filter(|own| own.place == Place::Edge) {
            if let (Some(before), after) = neighbours_at(copier.copies(), own)?
                && !(is_string(copier, &before) && literals::room_from(before.from).is_some())
            {
                open.try_push((*own, before, after))?;
                sites.try_reserve(1)?;
                sites.insert(own.link.site.entry());
            }
        }
        if open.is_empty() {
            return Ok(());
        }
        self.noted.sort_unstable_by_key(|own| own.link.slot);
        self.learn_habits(copier, &sites)?;
        // The end of an empty range goes where its start has gone.
        let (mut moved, mut followers) = (Vec::new(), Vec::new());
        for (own, before, after) in open {
            let (field, site) = (Field::of(own.link.site)?, own.link.site);
            let evidence = self.evidence(&copier.out, &field, &own, (Some(before), after));
            let is_in_snapshot = enclosing.has(copier.memory(), own.target);
            let Some(after) = after else {
                if !is_in_snapshot && is_doubtful_end(&field, evidence, &before) {
                    copier.suspect(site, || LONE_END.into())?;
                }
                continue;
            };
            let start = field.start.and_then(|distance| self.beside(&own, distance));
            if let Some(start) = start.filter(|start| start.target == own.target) {
                followers.try_push((own.link.slot, start.link.slot, before, after))?;
                continue;
            }
            let certain = field.side.or(start.map(|_| Side::End));
            let verdict = certain.map_or_else(|| weigh(&field, evidence), Verdict::Is);
            // In a snapshot it was no end, unless it has been moved since. A string has no end there.
            let is_likely_start = is_in_snapshot || is_string(copier, &before);
            // Arithmetic may have taken it to an end, unless the field shows elsewhere that it picks elements.
            let Habits { is_inside, is_foreign_start, .. } = evidence.habits;
            let is_advanced = site.is(abi::HPVM_DC_ADVANCED) && !is_inside && !is_foreign_start;
            match verdict {
                Verdict::Is(_) => {}
                Verdict::Unsure if !is_likely_start => copier.suspect(site, || BORDER.into())?,
                _ if is_advanced && !is_likely_start => copier.suspect(site, || BORDER.into())?,
                _ if copier.is_audit() && !is_string(copier, &before) => {
                    copier.suspect(site, || BORDER.into())?
                }
                _ => {}
            }
            moved.try_push((own.link.slot, verdict == Verdict::Is(Side::End), before, after))?;
        }
        moved.sort_unstable_by_key(|&(slot, ..)| slot);
        let decided = moved.len();
        for (slot, start, before, after) in followers {
            let found = moved[..decided].binary_search_by_key(&start, |&(slot, ..)| slot);
            moved.try_push((slot, found.is_ok_and(|index| moved[index].1), before, after))?;
        }
        let mut sides = FxHashMap::default();
        sides.try_reserve(moved.len())?;
        for (slot, is_end, before, after) in moved {
            let region = if is_end { before } else { after };
            copier.out.store(slot, region.copy_of(after.from).0);
            sides.insert(slot, is_end || after.len == 0);
        }
        copier.blocks().mark_anew(&sides)
    }

    fn beside(&self, own: &Noted, distance: isize) -> Option<&Noted> {
        let slot = Offset(own.link.slot.0.wrapping_add_signed(distance));
        let index = self.noted.binary_search_by_key(&slot, |other| other.link.slot).ok()?;
        Some(&self.noted[index])
    }

    fn evidence(&self, out: &Output, field: &Field, own: &Noted, around: Neighbours) -> Evidence {
        let habits = self.habits.get(&own.link.site.entry()).copied().unwrap_or_default();
        let mut evidence = Evidence { is_empty: own.is_empty, habits, ..Evidence::default() };
        let (before, after) = around;
        evidence.owns.before = before.is_some_and(|region| owns(out, field, own, &region));
        evidence.owns.after = after.is_some_and(|region| owns(out, field, own, &region));
        for &(distance, hint) in &field.kin {
            let Some(other) = self.beside(own, distance) else { continue };
            let is_end = match other.place {
                Place::Known(side) => side == Side::End,
                _ => matches!(hint, Hint::End | Hint::Last),
            };
            let is_in = |region: Region| {
                (region.from < other.target || (region.from == other.target && !is_end))
                    && (other.target < region.end() || (other.target == region.end() && is_end))
            };
            if other.target == own.target && other.place == Place::Edge {
                evidence.has_twin = true;
            } else {
                evidence.kin.before |= before.is_some_and(is_in);
                evidence.kin.after |= after.is_some_and(is_in);
            }
        }
        evidence
    }

    fn learn_habits(&mut self, copier: &mut Copier, sites: &FxHashSet<Address>) -> Result {
        let mut all = FxHashMap::<Address, Habits>::default();
        all.try_reserve(sites.len())?;
        for own in self.noted.iter().filter(|own| sites.contains(&own.link.site.entry())) {
            let (is_end, region) = match (own.place, neighbours_at(copier.copies(), own)?) {
                (Place::Known(Side::End), (Some(before), _)) | (_, (Some(before), None)) => {
                    (true, Some(before))
                }
                (Place::Edge, (Some(_), Some(_))) => continue,
                _ => (
                    false,
                    copier
                        .copies()
                        .index()?
                        .near(own.target)
                        .find(|region| own.target < region.end())
                        .copied(),
                ),
            };
            let (Some(region), field) = (region, Field::of(own.link.site)?) else { continue };
            let kin = || field.kin.iter().filter_map(|&(distance, _)| self.beside(own, distance));
            let ends_range = kin().any(|other| (region.from..=own.target).contains(&other.target));
            let is_own = owns(&copier.out, &field, own, &region);
            let habits = all.entry(own.link.site.entry()).or_default();
            habits.is_end |= is_end;
            habits.is_inside |= !is_end && own.target > region.from;
            habits.is_own |= is_own;
            habits.is_foreign_start |= own.target == region.from && !is_own && !ends_range;
            habits.ends_no_range |= kin().next().is_some() && !ends_range && !is_end;
        }
        self.habits = all;
        Ok(())
    }
}

const BORDER: &str = "points to where one array ends and another starts, and is taken for the start; \
    mark it HPVM_COUNT(1) if it leads to an element or HPVM_COUNT(0) if it is an end, or store an index";
const LONE_END: &str = "is taken for the end of an array, but may lead to a neighbour that is not in \
    the snapshot; mark it HPVM_COUNT(0) if it is an end, or give it the count of what it leads to";

/// Only those that the pointer's type fits.
fn neighbours_at(copies: &mut Copies, own: &Noted) -> Result<Neighbours> {
    let (target, pointee) = (own.target, own.link.site.element());
    // The tracked heap leaves a gap after each block.
    if Block::containing(target).is_some_and(|block| target - block.start == block.size) {
        return Ok((None, None));
    }
    let index = copies.index()?;
    let mut before = None;
    for region in index.near(target).filter(|own| own.end() == target && own.len > 0) {
        let fits = match (region.ty, pointee) {
            (Some(ty), Some(pointee)) if ty.ends_with_array_of(pointee) => true,
            _ if !region.is_array || region.lead > 0 => false,
            (Some(ty), Some(pointee)) if ty != pointee => {
                pointee.kind() == abi::HPVM_DC_BYTE && Field::of(own.link.site)?.hint == Hint::End
            }
            _ => true,
        };
        before = before.or(fits.then_some(*region));
    }
    let starts = |region: &&Region| {
        let fits = |ty| region.ty == Some(ty) || region.holds(target, ty) != Holds::SomethingElse;
        region.from == target && pointee.is_none_or(fits)
    };
    // Of a region and one that it lies in, neither ends where the other starts.
    let is_spanned = index.near(target).any(|own| own.from < target && target < own.end());
    Ok((before.filter(|_| !is_spanned), index.near(target).find(starts).copied()))
}

fn owns(out: &Output, field: &Field, own: &Noted, region: &Region) -> bool {
    let leads_there = |&distance: &isize| out.load_beside(own.link, distance, WORD) == region.at.0;
    !region.at.is_null() && field.owners.iter().any(leads_there)
}

/// As far as its last byte shows.
fn is_string(copier: &Copier, region: &Region) -> bool {
    let last = |size| copier.out.load_integer(region.at + (region.len - size), size);
    region.ty.is_some_and(|ty| ty.is(abi::HPVM_DC_TEXT) && last(ty.size()) == 0)
}

/// Whether a pointer that nothing shows to be an end has been taken for that of `array`.
fn is_doubtful_end(field: &Field, evidence: Evidence, array: &Region) -> bool {
    let Evidence { owns, kin, is_empty, habits, .. } = evidence;
    !(field.is_position() || owns.before || kin.before || is_empty || habits.is_inside)
        && neighbours::may_follow(array.from, array.len)
}
