//! Decides from their code whether libdclib may call a container's allocator, hash or comparison.

use super::{
    classes, names,
    reach::{self, Reach},
};
use crate::{
    generate::layout::{AllocatorCode, KeyCode, LayoutId, Program},
    sys::libclang::{Cursor, Ty},
};
use clang_sys::*;
use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

const CALL: &str = "operator()";
const COMPARISONS: [&str; 3] = ["operator<", "operator>", "operator<=>"];
const ALLOCATOR_CALLS: [&str; 2] = ["allocate", "deallocate"];

struct Methods<'u> {
    unit: Cursor<'u>,
    /// Those that are instantiated or defined outside their classes, by the class's identity.
    by_class: OnceCell<HashMap<usize, Vec<Cursor<'u>>>>,
}

/// The class, and then its bases.
fn family(class: Ty) -> Vec<Ty> {
    let (mut all, mut seen, mut next) = (vec![class], HashSet::new(), 0);
    while let Some(&own) = all.get(next) {
        let bases = own.bases().into_iter().map(Cursor::ty);
        all.extend(bases.filter(|base| seen.insert(base.identity())));
        next += 1;
    }
    all
}

fn members(class: Ty) -> Vec<Cursor> {
    class.declaration().map(classes::declared_members).unwrap_or_default()
}

/// The nearest class that declares a function of this name.
fn owner<'u>(class: Ty<'u>, name: &str) -> Option<Ty<'u>> {
    let is_it = |own: &Cursor| own.kind() != CXCursor_UsingDeclaration && own.name() == name;
    family(class).into_iter().find(|&own| members(own).iter().any(is_it))
}

/// Whether they may be one allocator, for two types of element.
fn is_rebound(one: Ty, other: Ty) -> bool {
    let rest = |ty: Ty| {
        let arguments = ty.arguments()?.into_iter().skip(1).map(|own| own.map(Ty::identity));
        Some((ty.declaration()?.pattern()?.identity(), Vec::from_iter(arguments)))
    };
    rest(one).is_some_and(|own| Some(own) == rest(other))
}

/// Whether a program may fill it at any time, so that a reader may find it empty.
fn is_table(variable: Cursor) -> bool {
    let (ty, name) = (variable.ty(), names::qualified(variable));
    let is_librarys = variable.is_in_system_header()
        && ["std::", "__"].iter().any(|scope| name.starts_with(scope));
    // A function sets up its own static variable, unless it hands that out to be changed.
    let is_kept =
        variable.parent().filter(|&own| reach::is_function(own)).is_some_and(|function| {
            let result = function.ty().signature().first().and_then(|own| own.pointee());
            result.is_none_or(reach::is_constant)
        });
    let value = ty.pointee().filter(|_| ty.is_reference()).unwrap_or(ty);
    !(is_librarys || is_kept || reach::is_constant(ty) || reach::is_numbers(value))
}

/// A bit for each power of two among the class's template arguments and constants.
fn named_alignments(family: &[Ty], used: impl Iterator<Item = i64>) -> u64 {
    let mut values = Vec::from_iter(used);
    for &class in family {
        let count = class.arguments().map_or(0, |all| all.len() as u32);
        values.extend((0..count).filter_map(|at| class.declaration()?.integer_argument(at)));
        for member in members(class) {
            match member.kind() {
                self::CXCursor_VarDecl if reach::is_constant(member.ty()) => {
                    values.extend(member.integer_value());
                }
                self::CXCursor_EnumDecl => {
                    let constants = member.children().into_iter();
                    values
                        .extend(constants.filter_map(|own| own.children().pop()?.integer_value()));
                }
                _ => {}
            }
        }
    }
    let powers = values.into_iter().map(|own| own as u64).filter(|own| own.is_power_of_two());
    powers.filter(|&own| own > 16).fold(0, |all, own| all | own.min(4096))
}

impl<'u> Methods<'u> {
    fn outside(&self) -> &HashMap<usize, Vec<Cursor<'u>>> {
        self.by_class.get_or_init(|| {
            let mut all = HashMap::<_, Vec<_>>::new();
            for function in self.unit.children().into_iter().filter(|&own| reach::is_function(own))
            {
                if let Some(class) = function.parent().filter(|own| own.is_record()) {
                    all.entry(class.ty().identity()).or_default().push(function);
                }
            }
            all
        })
    }

    /// The class's own functions that have a body.
    fn all(&self, class: Ty<'u>) -> impl Iterator<Item = Cursor<'u>> {
        let inside = class.declaration().map(Cursor::children).unwrap_or_default();
        let outside = self.outside().get(&class.identity()).into_iter().flatten().copied();
        inside.into_iter().chain(outside).filter(|&own| reach::is_function(own) && own.is_defined())
    }

    fn called(&self, class: Ty<'u>, name: &str) -> Vec<Cursor<'u>> {
        let all = owner(class, name).into_iter().flat_map(|own| self.all(own));
        all.filter(|own| own.name() == name).collect()
    }

    fn of_keys(&self, function: Ty<'u>, key: Ty<'u>) -> KeyCode {
        let is_key = |ty: &Ty| {
            let value = ty.pointee().filter(|_| ty.is_reference()).unwrap_or(*ty);
            value.unqualified().identity() == key.identity()
        };
        // A transparent function has instances for other containers' keys too.
        let is_for_key = |own: &Cursor| {
            own.pattern().is_none_or(|pattern| pattern.kind() != CXCursor_FunctionTemplate)
                || own.ty().signature().iter().skip(1).all(is_key)
        };
        let mut starts = Vec::from_iter(self.called(function, CALL).into_iter().filter(is_for_key));
        let is_seen = !starts.is_empty();
        if !is_seen && function.declaration().is_some_and(Cursor::is_in_system_header) {
            starts.extend(COMPARISONS.iter().flat_map(|name| self.called(key, name)));
        }
        let table = Reach::of(&starts).variables.into_iter().find(|&own| is_table(own));
        KeyCode { is_seen, table: table.map(Cursor::name) }
    }

    fn of_allocator(&self, allocator: Ty<'u>) -> AllocatorCode {
        let mut calls = ALLOCATOR_CALLS.map(|name| self.called(allocator, name));
        let is_seen = calls.iter().all(|own| !own.is_empty());
        // A container of nodes instantiates only the functions of the allocator for those.
        for (own, name) in calls.iter_mut().zip(ALLOCATOR_CALLS).filter(|(own, _)| own.is_empty()) {
            let Some(class) = owner(allocator, name) else { continue };
            let is_like = |other: &&Cursor| {
                other.name() == name && other.parent().is_some_and(|it| is_rebound(class, it.ty()))
            };
            own.extend(self.outside().values().flatten().filter(is_like));
        }
        let family = family(allocator);
        let lifetime = family.iter().flat_map(|&class| self.all(class));
        let lifetime =
            lifetime.filter(|own| own.is_constructor() || own.kind() == CXCursor_Destructor);
        let reach = Reach::of(&Vec::from_iter(calls.iter().flatten().copied().chain(lifetime)));
        let is_member = |member: &&Cursor| {
            let is_in =
                |class: Ty, own: Ty| class.identity() == own.identity() || is_rebound(class, own);
            member.parent().is_some_and(|own| family.iter().any(|&class| is_in(class, own.ty())))
        };
        let is_harmless = calls.iter().all(|own| !own.is_empty())
            && reach.allocates
            && !reach.has_unknown
            && reach.variables.iter().all(|own| reach::is_constant(own.ty()))
            && reach.fields.iter().filter(is_member).all(|own| reach::is_numbers(own.ty()));
        let constants = reach.variables.iter().filter(is_member);
        let constants = constants.filter(|own| reach::is_constant(own.ty()));
        let named = named_alignments(&family, constants.filter_map(|own| own.integer_value()));
        AllocatorCode { is_seen, is_harmless, named_alignments: named }
    }
}

/// For the library's containers among the layouts. `types` has each layout's type.
pub fn add<'u>(program: &mut Program, unit: Cursor<'u>, types: &[Ty<'u>]) {
    let methods = Methods { unit, by_class: OnceCell::new() };
    let records = program.layouts.iter().filter_map(|layout| layout.record());
    for record in records.filter(|record| record.is_library) {
        let is_class = |id: &LayoutId| program.layouts[id.0].record().is_some();
        if let Some((function, key)) = record.key_function().filter(|(own, _)| is_class(own)) {
            let code = || methods.of_keys(types[function.0], types[key.0]);
            program.key_code.entry((function, key)).or_insert_with(code);
        }
        let is_allocator = |id: &LayoutId| {
            program.layouts[id.0].record().is_some_and(|own| own.name != "std::allocator")
                && owner(types[id.0], ALLOCATOR_CALLS[0]).is_some()
        };
        if let Some(id) = record.type_arguments().last().filter(is_allocator) {
            program.allocator_code.entry(id).or_insert_with(|| methods.of_allocator(types[id.0]));
        }
    }
}
