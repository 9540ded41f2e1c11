//! What a raw pointer's declaration says of it: its name, its count, and the fields beside it.
#![forbid(unsafe_code)]

use super::{
    names::{Hint, is_length},
    ownership::Ownership,
    schemas::Identity,
    tables::{Member, Type},
};
use crate::base::{abi, address::Address, error::Result};
use hpvm_format::{
    WORD,
    containers::{deque, vector},
    schema::{self, Expr, Term},
};
use rustc_hash::FxHashMap;
use std::{cell::RefCell, rc::Rc};

/// Which of two arrays a pointer belongs to, where one ends and the other starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    End,
    Start,
}

/// Distances count from the pointer to another part of the object that holds it.
#[derive(Default)]
pub struct Field {
    pub hint: Hint,
    pub is_iterator: bool,
    pub is_counted: bool,
    /// It is that of a `unique_ptr`.
    pub is_unique: bool,
    /// It has no kin and no owners, nor is it any other pointer's kin.
    pub is_alone: bool,
    /// The side that it is always on.
    pub side: Option<Side>,
    /// The pointer whose count is the distance to this one.
    pub start: Option<isize>,
    /// The other pointers to its type.
    pub kin: Vec<(isize, Hint)>,
    /// The pointers to the first elements of containers.
    pub owners: Vec<isize>,
    /// The counted pointers whose capacity it is stated to be, or else all those to its type.
    pub arrays: Vec<isize>,
    /// The integer beside it that is named like a length, and its size.
    pub length: Option<(isize, usize)>,
}

/// An array with more elements is not searched for containers.
const FEW: usize = 16;

thread_local! {
    static KNOWN: RefCell<FxHashMap<(Address, Identity), Rc<Field>>> = RefCell::default();
}

impl Field {
    pub fn of(site: Type) -> Result<Rc<Self>> {
        let key = (site.entry(), site.identity()?);
        if let Ok(Some(known)) = KNOWN.try_with(|known| known.borrow().get(&key).cloned()) {
            return Ok(known);
        }
        let field = Rc::new(Self::find(site)?);
        let _ = KNOWN.try_with(|known| known.borrow_mut().insert(key, field.clone()));
        Ok(field)
    }

    pub fn is_end_like(&self) -> bool {
        matches!(self.hint, Hint::End | Hint::Last)
    }

    /// Whether it stands for a place in an array, and not for the array.
    pub fn is_position(&self) -> bool {
        self.is_iterator || self.is_end_like() || self.hint == Hint::Cursor
    }

    /// Goes outwards through the library's types, to the user's field. Each has its own entries for those.
    fn find(site: Type) -> Result<Self> {
        let (mut own, mut inner, mut offset) = (Self::default(), site, Some(0));
        let mut seen = vec![site.entry()];
        let is_inner = |ty: Type, inner: Type| ty.entry() == inner.entry();
        while let Some(outer) = site.file_types().find(|outer| {
            let mut parts = outer.members().map(|member| member.ty).chain(outer.element());
            parts.any(|part| is_inner(part, inner)) && !seen.contains(&outer.entry())
        }) {
            seen.push(outer.entry());
            let members: Vec<_> = outer.members().filter(|own| is_inner(own.ty, inner)).collect();
            let name = outer.name();
            if let [member] = members[..]
                && outer.stored()?.members().any(|own| own.offset == member.offset && is_zero(own))
            {
                (own.side, own.hint) = (Some(Side::End), Hint::End);
            }
            if let [member] = members[..]
                && !member.name().is_empty()
                && !outer.is_library()
            {
                own.hint = own.hint.max(Hint::of(&member.name()));
                if let Some(offset) = offset {
                    own.look_around(site, outer, member, member.offset + offset)?;
                    own.is_alone = own.kin.is_empty() && own.owners.is_empty();
                }
                break;
            }
            own.is_unique |= inner.entry() == site.entry() && name.starts_with("std::unique_ptr<");
            if inner.entry() == site.entry() && site.is(abi::HPVM_DC_POSITION) {
                own.side = side_of_position(&name, members.first().map_or(0, |own| own.offset));
            }
            own.is_alone |= offset.is_some() && outer.shape().is_some();
            own.is_iterator |= !members.is_empty() && is_iterator(&name);
            // The second of a pair may well end a range.
            if members.len() == 2 && offset == Some(0) && inner.size() == WORD {
                own.hint = Hint::Last;
                own.kin.push((-(WORD as isize), Hint::None));
            }
            let only = members.first().filter(|_| members.len() == 1);
            offset = offset.zip(only).map(|(offset, member)| offset + member.offset);
            inner = outer;
        }
        Ok(own)
    }

    /// The pointer lies at `offset` in `holder`, in its `member`.
    fn look_around(&mut self, site: Type, holder: Type, member: Member, offset: usize) -> Result {
        let distance = |to: usize| to as isize - offset as isize;
        let members: Vec<_> = holder.members().collect();
        let index = members.iter().position(|other| other.name() == member.name()).unwrap_or(0);
        for (place, other) in members.iter().enumerate().filter(|&(place, _)| place != index) {
            each_owner(other.ty, other.offset, &mut |at| self.owners.push(distance(at)));
            if let Some((at, pointer)) = first_pointer(other.ty)
                && pointer.element() == site.element()
            {
                self.kin.push((distance(other.offset + at), Hint::of(&other.name())));
            }
            if place.abs_diff(index) == 1 && is_length_member(other) {
                self.length = Some((distance(other.offset), other.ty.size()));
            }
        }
        for other in holder.stored()?.members() {
            let Some(count) = &other.count else { continue };
            let reads = |at| count.fields().any(|field| field == (at, WORD));
            self.is_counted |= other.offset == member.offset;
            let is_kin = |own: &Member| {
                own.offset == other.offset
                    && own.ty.kind() == abi::HPVM_DC_POINTER
                    && own.ty.element() == site.element()
            };
            if other.offset != member.offset && !is_zero(other) && members.iter().any(is_kin) {
                self.arrays.push(distance(other.offset));
            }
            if other.offset != offset && reads(other.offset) && reads(offset) {
                (self.start, self.hint) = (Some(distance(other.offset)), Hint::End);
            }
        }
        if site.is(abi::HPVM_DC_CAPACITY) {
            let rows = members.iter().zip(Ownership::of_members(holder));
            let arrays = rows.filter(|(array, own)| {
                array.ty.kind() == abi::HPVM_DC_POINTER
                    && own.capacity().is_some_and(|(at, _)| at == index)
            });
            self.arrays = arrays.map(|(array, _)| distance(array.offset)).collect();
        }
        Ok(())
    }
}

pub fn is_length_member(member: &Member) -> bool {
    member.ty.kind() == abi::HPVM_DC_SCALAR && member.ty.size() <= WORD && is_length(&member.name())
}

/// `HPVM_COUNT(0)` says that a pointer leads to no element.
fn is_zero(member: &schema::Member) -> bool {
    member.count == Some(Expr(vec![Term::Constant(0)]))
}

fn is_iterator(name: &str) -> bool {
    let template = name.split('<').next().unwrap_or(name);
    template.contains("iter")
}

/// Only the iterator of a `vector<bool>` can be on either side.
fn side_of_position(iterator: &str, offset: usize) -> Option<Side> {
    let template = iterator.split('<').next().unwrap_or(iterator).to_lowercase();
    let is_chunk_end = template.contains("deque") && offset == deque::CHUNK_END;
    (!template.contains("bit")).then_some(if is_chunk_end { Side::End } else { Side::Start })
}

/// The pointer that it is, or that an iterator or a view wraps.
fn first_pointer(ty: Type) -> Option<(usize, Type)> {
    if ty.kind() == abi::HPVM_DC_POINTER {
        return Some((0, ty));
    }
    let mut parts = ty.members().filter(|_| ty.is_library());
    parts.find_map(|part| first_pointer(part.ty).map(|(at, found)| (part.offset + at, found)))
}

/// No pointer lies past a string's storage, since that has a terminator.
fn each_owner(ty: Type, offset: usize, visit: &mut dyn FnMut(usize)) {
    match (ty.kind(), ty.element()) {
        _ if !ty.needs_fixup() => {}
        (abi::HPVM_DC_VECTOR | abi::HPVM_DC_RANGE | abi::HPVM_DC_BIT_VECTOR, _) => {
            visit(offset + vector::FIRST)
        }
        (abi::HPVM_DC_STORAGE, _) => visit(offset),
        (abi::HPVM_DC_POINTER, _) if ty.is(abi::HPVM_DC_NEW_ARRAY) => visit(offset),
        (abi::HPVM_DC_ARRAY, Some(element)) if ty.count() <= FEW => (0..ty.count())
            .for_each(|index| each_owner(element, offset + index * element.size(), visit)),
        _ => ty.members().for_each(|member| each_owner(member.ty, offset + member.offset, visit)),
    }
}
