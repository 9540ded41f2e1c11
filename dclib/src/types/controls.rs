//! What the class of a `shared_ptr`'s control block says of the object that it owns.
//!
//! Its template arguments are that object's type and its deleter, and RTTI has its name.
#![forbid(unsafe_code)]

use super::{
    tables::{Root, Type},
    type_names::{as_stored, is_local, template},
};
use crate::base::{abi, address::Address, error::Result, os::modules, program::ProgramMemory};
use hpvm_format::{WORD, containers::shared, schema::ControlLibrary};
use std::sync::OnceLock;

/// From a control block's deleter and the pointer that it is given: what it owns, if `restore` has made it.
type ReadRestored = fn(ProgramMemory, Address, Address) -> Option<Restored>;

pub static READ_RESTORED: OnceLock<ReadRestored> = OnceLock::new();

/// It starts at null if it is nothing.
#[derive(Clone, Copy, Default)]
pub struct Restored {
    pub start: Address,
    pub len: usize,
    /// Of the objects' type, or zero if the program has no description of it.
    pub fingerprint: u64,
}

/// Where a control block has its object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    /// The word at this offset points to it.
    Pointer(usize),
    /// A word after a deleter of unknown size does.
    LaterPointer,
    /// It follows the counts.
    Inside,
    /// It follows an allocator of unknown size.
    LaterInside,
    /// It follows a pointer and a `bool`, and is in a struct with the latter.
    AfterFlag,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deleter {
    Single,
    Array,
    Function,
    Other,
}

/// A standard container whose elements lie in a row.
#[derive(Clone, Copy)]
pub enum Sequence {
    Vector,
    String,
    Array,
}

/// What a pointer with such a control block may lead to, beyond one object of its own type.
#[derive(Clone, Copy)]
pub enum Holding {
    Nothing,
    /// An object of a class that is derived from the pointer's, or any for a `shared_ptr<void>`.
    Whole(Type, Position),
    /// An object of a class that this file has no description of.
    Unknown(Position),
    /// Whatever it is that the deleter frees. The block was given a pointer of the same type.
    Deleted(Deleter, Position),
    /// An array from `make_shared`. The block has its length, unless this is the length in bytes.
    Array(Option<usize>),
    /// A container of the pointer's type, into which it is an alias.
    Elements(Sequence, Position),
    /// Perhaps what `restore` has made.
    Restored,
    /// The block has no RTTI.
    Unnamed,
}

/// The name of the type that a control block with this vtable pointer owns.
pub fn owned_name(vtable: Address) -> String {
    let class = modules::class_name(vtable).unwrap_or_default();
    as_stored(template(&class).1.first().unwrap_or(&"?").trim_end_matches('*'))
}

/// `site` is a pointer that has a control block with this vtable pointer.
#[cold]
pub fn holding(
    root: Root,
    site: Type,
    library: ControlLibrary,
    vtable: Address,
) -> Result<Holding> {
    let Some(class) = modules::class_name(vtable) else { return Ok(Holding::Unnamed) };
    let (kind, arguments) = template(&class);
    let argument = |index: usize| arguments.get(index).copied().unwrap_or_default();
    let is_plain = |allocator: &str| {
        allocator.is_empty() || as_stored(allocator).starts_with("std::allocator<")
    };
    let (owned, header) = (argument(0).strip_suffix('*'), shared::header_size(library));
    let deleter_template = template(argument(1)).0;
    let (owned, deleter, position) = match (kind, owned) {
        ("_Sp_counted_ptr_inplace" | "__shared_ptr_emplace", _) => {
            let place =
                if is_plain(argument(1)) { Position::Inside } else { Position::LaterInside };
            (argument(0), Deleter::Single, place)
        }
        ("_Sp_counted_ptr", Some(owned)) => (owned, Deleter::Single, Position::Pointer(header)),
        ("sp_counted_impl_p", _) => (argument(0), Deleter::Single, Position::Pointer(header)),
        // Boost's `make_shared` and `allocate_shared` keep the object in the deleter.
        ("sp_counted_impl_pd" | "sp_counted_impl_pda", Some(owned))
            if deleter_template == "sp_ms_deleter" =>
        {
            (owned, Deleter::Single, Position::AfterFlag)
        }
        ("sp_counted_impl_pda", Some(owned)) if deleter_template == "sp_as_deleter" => {
            (owned, Deleter::Single, Position::LaterInside)
        }
        (
            "_Sp_counted_deleter"
            | "__shared_ptr_pointer"
            | "sp_counted_impl_pd"
            | "sp_counted_impl_pda",
            Some(owned),
        ) => {
            let deleter = deleter_called(argument(1));
            let position = match (library, deleter) {
                (ControlLibrary::Llvm | ControlLibrary::Boost, _) => Position::Pointer(header),
                (_, Deleter::Function) if is_plain(argument(2)) => Position::Pointer(header + WORD),
                (_, Deleter::Single | Deleter::Array) if is_plain(argument(2)) => {
                    Position::Pointer(header)
                }
                _ => Position::LaterPointer,
            };
            if (owned, deleter) == ("void", Deleter::Function) && is_plain(argument(2)) {
                return Ok(Holding::Restored);
            }
            (owned, deleter, position)
        }
        ("_Sp_counted_array", _) if is_plain(argument(0)) => {
            return array_of(site, template(argument(0)).1.first().unwrap_or(&""), None);
        }
        ("__unbounded_array_control_block" | "__bounded_array_control_block", _)
            if is_plain(argument(1)) =>
        {
            let (element, extents) = argument(0).split_once(" [").unwrap_or_default();
            let extents = extents.trim_end_matches(']').split("][");
            return array_of(site, element, extents.map(|own| own.parse::<usize>().ok()).product());
        }
        _ => return Ok(Holding::Nothing),
    };
    // A view's control blocks own nothing.
    if class.contains("hpvm::detail::InertDeleter") {
        return Ok(Holding::Nothing);
    }
    let is_own = |ty: Type| {
        !ty.is(abi::HPVM_DC_OF_ONE_FILE)
            || modules::is_only_class_beside(vtable, Address::of(ty.raw().name))
    };
    Ok(match relate(root, site, owned, deleter, position)? {
        // It may be another file's class of that name.
        Holding::Whole(ty, _) if !is_own(ty) => Holding::Unknown(position),
        holding => holding,
    })
}

fn deleter_called(name: &str) -> Deleter {
    let (template, arguments) = template(name);
    match template {
        _ if name.contains("(*)") && !name.ends_with(['>', '}']) => Deleter::Function,
        "checked_deleter" if name.starts_with("boost::") => Deleter::Single,
        "checked_array_deleter" if name.starts_with("boost::") => Deleter::Array,
        _ if !name.starts_with("std::") => Deleter::Other,
        "__sp_array_delete" => Deleter::Array,
        "default_delete" | "__shared_ptr_default_delete" => {
            let is_array = arguments.first().is_some_and(|own| own.ends_with(']'));
            if is_array { Deleter::Array } else { Deleter::Single }
        }
        _ => Deleter::Other,
    }
}

fn full_name(ty: Type) -> Result<&'static str> {
    let stored = ty.stored()?;
    Ok(stored.details().find(|&(key, _)| key == "name").map_or(&stored.name, |(_, name)| name))
}

/// What the elements of an array are made of, at any depth.
pub fn innermost(mut ty: Type) -> Type {
    while let (abi::HPVM_DC_ARRAY, Some(element)) = (ty.kind(), ty.element()) {
        ty = element;
    }
    ty
}

/// Goes by the last name alone, since an inline namespace is in no stored name.
fn may_be(ty: Type, name: &str) -> Result<bool> {
    let (own, name) =
        (full_name(innermost(ty))?, as_stored(name.split(" [").next().unwrap_or(name)));
    let is_renamed = ["wchar_t", "char16_t", "char32_t"].contains(&&*name) && ty.is_scalar();
    let is_pointer = own.is_empty() && name.ends_with('*');
    Ok(is_renamed || is_pointer || template(own).0 == template(&name).0)
}

fn array_of(site: Type, element: &str, count: Option<usize>) -> Result<Holding> {
    Ok(match site.element() {
        Some(ty) if may_be(ty, element)? => Holding::Array(count.map(|n| n * innermost(ty).size())),
        _ => Holding::Nothing,
    })
}

/// The entry for whole objects of the one type in `root`'s file that `is_wanted`.
pub fn only_type(root: Root, is_wanted: impl Fn(Type) -> bool) -> Option<Type> {
    let mut all = root
        .types()
        .filter(|&ty| (ty.has_tag_of_its_own() || ty.local_name().is_some()) && is_wanted(ty));
    all.next().filter(|first| all.all(|other| other.schema_entry() == first.schema_entry()))
}

/// Whether `base` lies at `offset` in `ty` as a base, and not as a field. It recurses on how types nest.
pub fn has_base(ty: Type, base: Type, offset: Option<usize>) -> bool {
    ty.members().filter(|member| member.name().is_empty()).any(|member| {
        let rest = offset.map(|offset| offset.wrapping_sub(member.offset));
        (member.ty == base && rest.is_none_or(|rest| rest == 0)) || has_base(member.ty, base, rest)
    })
}

/// What the type with this stored name is, if it may hold several of `element`.
fn sequence_of(element: Type, name: &str) -> Result<Option<Sequence>> {
    let (kind, arguments) = template(name);
    let (sequence, own) = match (kind, &arguments[..]) {
        _ if !name.starts_with("std::") => return Ok(None),
        ("vector", [own, ..]) => (Sequence::Vector, *own),
        ("string", []) => (Sequence::String, "char"),
        ("basic_string", [own, ..]) => (Sequence::String, *own),
        ("array", [own, count]) if *count != "1" => (Sequence::Array, *own),
        _ => return Ok(None),
    };
    Ok(may_be(element, own)?.then_some(sequence))
}

fn relate(
    root: Root,
    site: Type,
    owned: &str,
    deleter: Deleter,
    position: Position,
) -> Result<Holding> {
    let name = as_stored(owned);
    let described = || only_type(root, |ty| full_name(ty).is_ok_and(|own| own == name));
    let Some(pointee) = site.element() else {
        let whole = described().filter(|_| deleter == Deleter::Single);
        return Ok(whole.map_or(Holding::Nothing, |ty| Holding::Whole(ty, position)));
    };
    let own = if deleter == Deleter::Single {
        Holding::Nothing
    } else {
        Holding::Deleted(deleter, position)
    };
    if full_name(pointee)? == name {
        return Ok(own);
    }
    if let Some(sequence) = sequence_of(pointee, &name)? {
        return Ok(Holding::Elements(sequence, position));
    }
    let is_extended = pointee.is(abi::HPVM_DC_EXTENDED);
    let is_class = !pointee.is(abi::HPVM_DC_DYNAMIC) && !name.starts_with("std::");
    Ok(match described().filter(|&ty| ty != pointee) {
        Some(ty) if is_extended && is_class && has_base(ty, pointee, None) => {
            Holding::Whole(ty, position)
        }
        // The pointer is an alias of one of its members.
        Some(_) => Holding::Nothing,
        // One instance of a template may be derived from another.
        None if !(is_extended && name.ends_with('>')) && may_be(pointee, owned)? => own,
        None if is_class && (is_extended || may_have_unseen_heirs(pointee, owned)?) => {
            Holding::Unknown(position)
        }
        None => Holding::Nothing,
    })
}

/// For a type that no class of this file is derived from. Nothing outside its function can name a
/// local class, and a class that starts with the type explains an alias.
fn may_have_unseen_heirs(ty: Type, owned: &str) -> Result<bool> {
    let name = full_name(ty)?;
    Ok(matches!(ty.kind(), abi::HPVM_DC_RECORD | abi::HPVM_DC_MANAGED)
        && !["std::", "Eigen::"].iter().any(|scope| name.starts_with(scope))
        && !ty.is(abi::HPVM_DC_PREFIX)
        && !is_local(owned))
}
