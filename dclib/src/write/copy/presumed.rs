//! Checks the presumption that an untyped block is full of objects of its pointer's type. It may as well
//! be a header with a payload, or an array whose later elements were never made.

use super::copier::Copier;
use crate::{
    base::{
        abi,
        address::Address,
        error::{Result, TryGrow},
        os::memory::{SMALLEST_PAGE, is_mapped},
        program::ProgramMemory,
    },
    heap::{Block, Contents, Slot},
    types::{fields::is_length_member, tables::Type},
};
use hpvm_format::{WORD, containers::string, schema::Library};
use rustc_hash::FxHashMap;

/// What the places of the pointers hold, in the elements after the first.
#[derive(Default)]
struct Findings {
    has_address: bool,
    /// One is neither null nor an address.
    has_garbage: bool,
    /// And copying that element would follow it.
    would_crash: bool,
    /// Not all the places are known.
    is_partial: bool,
}

impl Findings {
    fn of(memory: ProgramMemory, block: Block, ty: Type) -> Result<Self> {
        let (mut own, mut places, mut pages) = (Self::default(), Vec::new(), FxHashMap::default());
        own.add_places(&mut places, ty, 0, true)?;
        let may_crash = places.iter().any(|&(_, is_followed)| is_followed);
        for element in (1..block.size / ty.size()).map(|index| block.start + index * ty.size()) {
            for &(offset, is_followed) in &places {
                let word: Address = memory.read(element + offset);
                if word.is_null() || (own.has_address && !is_followed) {
                    continue;
                }
                pages.try_reserve(1)?;
                let is_address = Slot::containing(word).is_some()
                    || *pages.entry(word.0 / SMALLEST_PAGE).or_insert_with(|| is_mapped(word));
                own.has_address |= is_address;
                own.has_garbage |= !is_address;
                own.would_crash |= !is_address && is_followed;
            }
            if places.is_empty() || (own.has_address && (own.would_crash || !may_crash)) {
                break;
            }
        }
        Ok(own)
    }

    /// Each comes with whether it is followed unchecked. Recurses on how types nest.
    fn add_places(
        &mut self,
        places: &mut Vec<(usize, bool)>,
        ty: Type,
        offset: usize,
        is_live: bool,
    ) -> Result {
        const READS: u32 = abi::HPVM_DC_SINGLE | abi::HPVM_DC_TERMINATED | abi::HPVM_DC_NEW_ARRAY;
        match (ty.kind(), ty.element()) {
            _ if !ty.needs_fixup() => {}
            (abi::HPVM_DC_POINTER, element) => {
                let is_read = ty.is(READS) || element.is_some_and(|to| to.is(abi::HPVM_DC_DYNAMIC));
                places.try_push((offset, is_live && is_read))?;
            }
            (abi::HPVM_DC_STRING, _) if ty.library() == Library::Gnu => {
                places.try_push((offset + string::text_pointer(Library::Gnu), is_live))?
            }
            (abi::HPVM_DC_VECTOR | abi::HPVM_DC_UNIQUE, _) => places.try_push((offset, is_live))?,
            (abi::HPVM_DC_ARRAY, Some(element)) => {
                for index in 0..ty.count() {
                    self.add_places(places, element, offset + index * element.size(), is_live)?;
                }
            }
            (abi::HPVM_DC_RECORD | abi::HPVM_DC_MANAGED, _) if !ty.is_wrapper() => {
                for member in ty.members() {
                    let is_sure = ty.kind() == abi::HPVM_DC_RECORD || member.ty.shape().is_some();
                    self.add_places(places, member.ty, offset + member.offset, is_live && is_sure)?;
                }
            }
            _ => self.is_partial = true,
        }
        Ok(())
    }
}

/// Whether the objects after the first in `block`, which `site` leads to, are to be taken for more of `ty`.
pub fn is_full_of(copier: &mut Copier, site: Type, block: Block, ty: Type) -> Result<bool> {
    if ty.one_element_tail().is_some_and(Type::needs_fixup) {
        copier.suspect(site, || one_element(ty))?;
    }
    let found = Findings::of(copier.memory(), block, ty)?;
    if found.has_garbage && !found.has_address && !found.is_partial {
        return Ok(false);
    }
    if found.would_crash {
        let problem = format!(
            "leads to a block with room for {} of `{}`, not all of which are live objects; state \
             how many are with HPVM_COUNT",
            block.size / ty.size(),
            ty.name()
        );
        return Err(copier.bad_field(site, problem));
    }
    Ok(true)
}

/// Whether what `ty` has for padding may be data in `block`, since nothing shows that it is an array.
pub(super) fn may_have_payload(memory: ProgramMemory, block: Block, ty: Type) -> Result<bool> {
    let is_larger = block.size > ty.size() && matches!(block.contents, Contents::Untyped { .. });
    let has_tail = || block.contents.is_untyped() && ty.one_element_tail().is_some();
    Ok((is_larger || has_tail()) && is_simple(ty) && !Findings::of(memory, block, ty)?.has_address)
}

/// Whether its copy leaves out nothing but padding.
fn is_simple(ty: Type) -> bool {
    match ty.kind() {
        abi::HPVM_DC_SCALAR | abi::HPVM_DC_BYTE | abi::HPVM_DC_POINTER => true,
        abi::HPVM_DC_ARRAY => ty.element().is_some_and(is_simple),
        abi::HPVM_DC_RECORD => !ty.is_wrapper() && ty.members().all(|member| is_simple(member.ty)),
        _ => false,
    }
}

/// Reports one object at `start` whose last array seems to run on past its type.
#[inline]
pub fn check_alone(copier: &mut Copier, site: Type, start: Address, ty: Type) -> Result {
    if ty.one_element_tail().is_none() {
        return Ok(());
    }
    let memory = copier.memory();
    let mut lengths = ty.members().filter(is_length_member).map(|member| {
        let mut word = [0; WORD];
        let size = member.ty.size();
        word[..size].copy_from_slice(memory.bytes(start + member.offset, size));
        usize::from_le_bytes(word)
    });
    let runs_on = match Block::containing(start) {
        Some(block) if block.start == start && block.size > ty.size() => {
            matches!(block.contents, Contents::Untyped { .. }) || lengths.any(|count| count > 1)
        }
        _ => lengths.any(|count| count > 1),
    };
    if runs_on { copier.suspect(site, || one_element(ty)) } else { Ok(()) }
}

fn one_element(ty: Type) -> String {
    format!(
        "has a `{}`, whose last array is declared with one element and seems to have more; state that \
         array's length with HPVM_COUNT",
        ty.name()
    )
}
