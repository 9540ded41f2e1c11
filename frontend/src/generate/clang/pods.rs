//! Makes libclang lay classes out as g++ does.
//!
//! The ABI lets later members move into the tail padding of a base, or of a `[[no_unique_address]]`
//! field, unless that class is a POD. The two compilers differ on which classes are. Each that only
//! clang takes for one gets a further member, which takes no room and changes clang's mind, and the
//! file is parsed again. So all that depends on the class's size follows too.

use super::classes;
use crate::{
    base::input::Input,
    sys::libclang::{Cursor, Place, Ty},
    toolchain::libclang::Parsed,
};
use clang_sys::*;
use std::collections::{HashMap, HashSet};

/// The field that a class may get.
pub const ADDED_FIELD: &str = "hetero_dc_makes_no_pod";

/// Whose opinion on PODs counts. Each takes fewer classes for one than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rules {
    Clang,
    Gcc,
    /// g++ 12 to 15, in C++20 and later.
    OlderGcc,
}

impl Rules {
    /// Those that the compiler of this input may follow. Only preprocessed input says which it is.
    pub fn possible(input: &Input, parsed: &Parsed) -> Vec<Self> {
        let mut all = vec![Self::Clang, Self::Gcc];
        if parsed.is_cxx20() && !input.contains("hetero_dc_saw_gcc_abi_21") {
            all.push(Self::OlderGcc);
        }
        match input.is_preprocessed() {
            true if input.contains("hetero_dc_saw_clang") => vec![Self::Clang],
            true => all.split_off(all.len() - 1),
            false => all,
        }
    }

    /// For `#if`: whether the compiler follows these rules, or stricter ones.
    pub fn condition(self) -> &'static str {
        match self {
            Self::Clang => "1",
            Self::Gcc => "!defined(__clang__)",
            Self::OlderGcc => "!defined(__clang__) && __GXX_ABI_VERSION < 1021",
        }
    }
}

/// A class that is a POD for clang, and none for g++.
pub struct Dispute {
    /// The first rules under which it is none.
    pub rules: Rules,
    /// The closing brace of the class, or of its template.
    pub end: Place,
    /// What to insert there.
    pub member: String,
}

fn overlaps(field: Cursor) -> bool {
    field.has_attributes() && field.printed().contains("no_unique_address")
}

fn without_extents(mut ty: Ty) -> Ty {
    while let Some(element) = ty.element() {
        ty = element;
    }
    ty.unqualified()
}

/// Whether clang may take it for a POD. A wrong yes costs only time.
fn may_be_pod(class: Ty, members: &[Cursor]) -> bool {
    let is_own_code = |member: &Cursor| {
        member.is_virtual_method() || (member.is_constructor() && member.is_user_provided())
    };
    class.bases().is_empty()
        && class.fields().into_iter().all(|field| field.is_public() || field.name().is_empty())
        && !members.iter().any(is_own_code)
}

fn dispute(class: Ty, members: &[Cursor]) -> Option<Dispute> {
    let written = members.first()?.written_in()?;
    let constructors: Vec<_> = members.iter().filter(|member| member.is_constructor()).collect();
    let is_pod_for_gcc = !constructors.iter().any(|own| own.printed().contains("explicit "))
        && class.fields().into_iter().all(|field| field.is_public() && !overlaps(field));
    if is_pod_for_gcc && constructors.is_empty() {
        return None;
    }
    // A constructor disturbs less than a field, but an aggregate may have none.
    let member = if constructors.is_empty() {
        let own = if written.is_anonymous() { "void".into() } else { written.name() };
        format!("[[no_unique_address]] ::hetero_dc_no_pod<{own}, __COUNTER__> {ADDED_FIELD};")
    } else {
        format!("{}(::hetero_dc_never&);", written.name())
    };
    let rules = if is_pod_for_gcc { Rules::OlderGcc } else { Rules::Gcc };
    let mut end = written.extent().end;
    end.offset = end.offset.checked_sub(1)?;
    Some(Dispute { rules, end, member })
}

/// What the added members need. An empty class shares its address with any of another type.
pub const SUPPORT: &str = "struct hetero_dc_never;
template <class, int> struct hetero_dc_base {};
template <class Own, int Number> struct hetero_dc_no_pod : hetero_dc_base<Own, Number> {};
";

fn has_tail_padding(class: Ty) -> bool {
    let end = |field: Cursor| {
        let bits = field.bit_width().or_else(|| Some(8 * field.ty().size()?))?;
        // Its own padding is at the end of this class too.
        Some(field.field_bit_offset()? + if overlaps(field) { 0 } else { bits })
    };
    let end = class.fields().into_iter().filter_map(end).max().unwrap_or(0);
    class.size().is_some_and(|size| size > 1 && end.div_ceil(8) < size)
}

/// The disputes that may change the layout of one of `types`.
pub fn disputes(types: &[Ty]) -> Vec<Dispute> {
    let mut pending = Vec::new();
    for class in types.iter().filter(|ty| ty.kind() == CXType_Record) {
        let fields = class.fields().into_iter();
        let overlapping = fields.clone().filter(|&field| overlaps(field)).chain(class.bases());
        pending.extend(overlapping.map(Cursor::ty).filter(|&part| has_tail_padding(part)));
        // Packing leaves out a field that is no POD.
        pending.extend(fields.map(Cursor::ty).filter(|field| field.align() > class.align()));
    }
    let (mut seen, mut found) = (HashSet::new(), HashMap::new());
    while let Some(class) = pending.pop().map(without_extents) {
        let declaration = class.declaration().filter(|own| own.is_record());
        let Some(declaration) = declaration.filter(|_| seen.insert(class.identity())) else {
            continue;
        };
        let members = classes::declared_members(declaration);
        if may_be_pod(class, &members) {
            // A class with a field that is no POD is none itself.
            pending.extend(class.fields().into_iter().map(Cursor::ty));
            found.extend(dispute(class, &members).map(|own| (own.end, own)));
        }
    }
    found.into_values().collect()
}
