//! Finds the functions whose address the program's code takes, and the globals that it declares or uses.
//!
//! Only those count that a field of some class can lead to, so most files have none. A class counts even if
//! the file takes no snapshot of it, since another file may.

use super::{
    declarations::{self, Declarations},
    definitions,
    expressions::bare,
    names,
    outside::Outside,
};
use crate::{
    generate::layout::{Link, Named},
    sys::libclang::{Cursor, Ty},
    toolchain::libclang::Dialect,
};
use clang_sys::*;
use std::collections::{BTreeSet, HashMap, HashSet};

/// The types of the pointers that are stored by name.
#[derive(Default)]
struct Wanted<'u> {
    /// The functions' stable names.
    functions: HashSet<String>,
    /// By identity.
    member_pointers: HashMap<usize, Ty<'u>>,
    pointees: HashMap<usize, Ty<'u>>,
}

/// Where objects of one type lie in a global.
struct Place {
    path: String,
    offset: u64,
    count: u64,
    step: u64,
}

struct Finder<'u> {
    unit: Cursor<'u>,
    dialect: Dialect,
    wanted: Wanted<'u>,
    /// The source file's name. Each has its own copy of what a header defines as static.
    source: String,
    /// In braces, libclang leaves the name of a template or of a `using` declaration unresolved. These are
    /// such declarations, by name.
    unresolved: HashMap<String, Vec<Cursor<'u>>>,
    found: BTreeSet<Named>,
}

/// `reached` are the types that the file's roots and classes lead to.
pub fn find<'u>(
    unit: Cursor<'u>,
    dialect: Dialect,
    declarations: &Declarations<'u>,
    outside: &Outside<'u>,
    reached: &[Ty<'u>],
) -> Vec<Named> {
    let mut wanted = Wanted::default();
    let records = declarations.records().filter(|ty| !ty.declaration().is_some_and(names::is_ours));
    for ty in records.chain(reached.iter().copied()) {
        if ty.kind() != CXType_Record {
            wanted.add(unit, ty, false);
            continue;
        }
        for field in ty.fields() {
            let notes = [declarations::notes(field), outside.of_field(ty, field).texts].concat();
            let has = |note: &str| notes.iter().any(|own| own == note);
            if !has("skip:")
                && !has("opaque:")
                && (!notes.is_empty() || !field.is_in_system_header())
            {
                wanted.add(unit, field.ty(), has("by_name:"));
            }
        }
    }
    // nvcc renames what has internal linkage, and its device code has no such symbols.
    if wanted.is_empty() || dialect == Dialect::Nvcc {
        return Vec::new();
    }
    let own: Vec<_> = unit
        .children()
        .into_iter()
        .filter(|&own| !own.is_in_system_header() && !names::is_ours(own))
        .collect();
    let source = own.iter().rev().find(|&&own| definitions::is_in_source_file(own));
    let source = source.map(|&own| definitions::file_name(own)).unwrap_or_default();
    let mut finder = Finder {
        unit,
        dialect,
        wanted,
        source,
        unresolved: HashMap::new(),
        found: BTreeSet::new(),
    };
    own.into_iter().for_each(|declaration| finder.visit(declaration));
    if !finder.unresolved.is_empty() {
        finder.resolve(unit);
    }
    finder.found.into_iter().collect()
}

fn is_function(ty: Ty) -> bool {
    [CXType_FunctionProto, CXType_FunctionNoProto].contains(&ty.kind())
}

/// What the call names to call it. An operator's name follows its first operand.
fn callee(call: Cursor) -> Option<Cursor> {
    let names =
        call.children().into_iter().map(bare).filter(|own| own.kind() == CXCursor_DeclRefExpr);
    let mut named = names.filter_map(Cursor::referenced);
    match call.referenced().filter(|own| own.kind() != CXCursor_OverloadedDeclRef) {
        Some(known) => {
            named.find(|own| own.identity() == known.identity() && is_function(own.ty()))
        }
        None => named.next().filter(|own| own.kind() == CXCursor_OverloadedDeclRef),
    }
}

/// Whether it lies in the text of a template, and so has no symbol.
fn is_in_pattern(declaration: Cursor) -> bool {
    let templates = CXCursor_FunctionTemplate..=CXCursor_ClassTemplatePartialSpecialization;
    std::iter::successors(Some(declaration), |scope| scope.parent())
        .any(|scope| templates.contains(&scope.kind()))
}

fn is_in_function(declaration: Cursor) -> bool {
    let mut scopes = std::iter::successors(declaration.parent(), |scope| scope.parent());
    scopes.any(|scope| is_function(scope.ty()))
}

impl<'u> Wanted<'u> {
    fn is_empty(&self) -> bool {
        self.functions.is_empty() && self.member_pointers.is_empty() && self.pointees.is_empty()
    }

    /// It recurses on how the type is written.
    fn add(&mut self, unit: Cursor<'u>, ty: Ty<'u>, is_by_name: bool) {
        let ty = ty.unqualified();
        match (ty.kind(), ty.pointee()) {
            _ if is_function(ty) => drop(self.functions.insert(names::stable(unit, ty))),
            (self::CXType_MemberPointer, target) => self
                .member_pointers
                .extend(target.filter(|&own| is_function(own)).map(|_| (ty.identity(), ty))),
            (_, Some(target)) if is_by_name && !is_function(target) => {
                self.pointees.insert(target.unqualified().identity(), target.unqualified());
            }
            (_, Some(target)) => self.add(unit, target, false),
            _ => {
                let arguments = ty.arguments().unwrap_or_default().into_iter().flatten();
                arguments.chain(ty.element()).for_each(|inner| self.add(unit, inner, is_by_name));
            }
        }
    }
}

impl<'u> Finder<'u> {
    fn visit(&mut self, declaration: Cursor<'u>) {
        let kinds = [CXCursor_VarDecl, CXCursor_DeclRefExpr, CXCursor_CallExpr];
        let inside = declaration.descendants_that(|own| kinds.contains(&own.kind()));
        // How often each function is named, less how often that is to call it.
        let mut mentions: HashMap<usize, (Cursor, i64)> = HashMap::new();
        for cursor in [declaration].into_iter().chain(inside) {
            let (name, change) = match cursor.kind() {
                self::CXCursor_CallExpr => (callee(cursor), -1),
                self::CXCursor_VarDecl | self::CXCursor_DeclRefExpr => (cursor.referenced(), 1),
                _ => continue,
            };
            for own in name.map(Cursor::overloads).unwrap_or_default() {
                mentions.entry(own.identity()).or_insert((own, 0)).1 += change;
            }
        }
        for (own, _) in mentions.into_values().filter(|&(_, taken)| taken > 0) {
            match own.kind() {
                self::CXCursor_VarDecl => self.add_global(own),
                self::CXCursor_CXXMethod if !own.is_static_method() => self.add_method(own),
                self::CXCursor_CXXMethod | self::CXCursor_FunctionDecl => self.add_function(own),
                self::CXCursor_FunctionTemplate | self::CXCursor_UnexposedDecl => {
                    self.unresolved.entry(own.name()).or_default().push(own)
                }
                _ => {}
            }
        }
    }

    /// Adds the functions in `scope` that an unresolved name may stand for. It recurses on namespaces.
    fn resolve(&mut self, scope: Cursor<'u>) {
        for own in scope.children() {
            let is_its = |name: &Cursor| {
                name.kind() != CXCursor_FunctionTemplate
                    || own.pattern().is_some_and(|pattern| pattern.usr() == name.usr())
            };
            match own.kind() {
                self::CXCursor_Namespace | self::CXCursor_LinkageSpec => self.resolve(own),
                self::CXCursor_FunctionDecl
                    if self
                        .unresolved
                        .get(&own.name())
                        .is_some_and(|all| all.iter().any(is_its)) =>
                {
                    self.add_function(own)
                }
                _ => {}
            }
        }
    }

    /// `link` is given the symbol.
    fn add(
        &mut self,
        own: Cursor,
        (path, pointer): (&str, String),
        link: impl FnOnce(String) -> Link,
    ) {
        let symbol = own.mangled();
        let is_instance = own.pattern().is_some()
            || own.parent().is_some_and(|scope| scope.pattern().is_some())
            || is_in_function(own);
        let place = match own.has_external_linkage() || is_in_function(own) {
            true => symbol.clone(),
            false => format!("{symbol} in {}", self.source),
        };
        let instance = if is_instance { symbol.clone() } else { String::new() };
        let name = names::qualified(own) + path;
        if !symbol.is_empty() && !name.starts_with("hetero_dc_") {
            self.found.insert(Named { name, pointer, instance, place, link: link(symbol) });
        }
    }

    fn add_function(&mut self, function: Cursor) {
        let ty = names::stable(self.unit, function.ty());
        if self.wanted.functions.contains(&ty) && !is_in_pattern(function) && !function.is_deleted()
        {
            self.add(function, ("", ty + "*"), Link::Function);
        }
    }

    fn add_method(&mut self, method: Cursor<'u>) {
        let (unit, dialect) = (self.unit, self.dialect);
        let spell = |ty| names::nameable(unit, dialect, ty);
        let is_template =
            method.pattern().is_some_and(|own| own.kind() == CXCursor_FunctionTemplate);
        let is_usable = !is_template && !is_in_pattern(method) && !method.is_deleted();
        let Some(class) = method.parent().filter(|_| is_usable).and_then(|own| spell(own.ty()))
        else {
            return;
        };
        let signature = unit.print(method.ty());
        let fits = |field: &Ty| {
            let own = field.pointee().map(|own| unit.print(own)).unwrap_or_default();
            signature == own || signature.strip_suffix(" noexcept") == Some(&own)
        };
        for ty in Vec::from_iter(self.wanted.member_pointers.values().copied().filter(fits)) {
            let Some(field) = spell(ty) else { continue };
            let link = |_| Link::Method { field, class: class.clone(), name: method.name() };
            self.add(method, ("", names::stable(unit, ty)), link);
        }
    }

    fn add_global(&mut self, variable: Cursor<'u>) {
        if self.wanted.pointees.is_empty() || !variable.has_global_storage() {
            return;
        }
        let variable = variable.definition().unwrap_or(variable);
        // In C, a function's static variable has no symbol that can be relied on.
        let has_symbol =
            !(is_in_pattern(variable) || self.dialect == Dialect::C && is_in_function(variable));
        if !has_symbol
            || variable.is_invalid()
            || variable.is_thread_local()
            || variable.ty().is_reference()
        {
            return;
        }
        for pointee in Vec::from_iter(self.wanted.pointees.values().copied()) {
            for Place { path, offset, count, step } in places(variable.ty(), pointee, true) {
                let pointer = names::stable(self.unit, pointee) + "*";
                self.add(variable, (&path, pointer), |symbol| Link::Global {
                    symbol,
                    offset,
                    count,
                    step,
                });
            }
        }
    }
}

/// It recurses on how types nest by value. Of arrays in arrays, it has those that lie side by side.
fn places(ty: Ty, pointee: Ty, is_whole: bool) -> Vec<Place> {
    let ty = ty.unqualified();
    if ty.identity() == pointee.identity() || pointee.kind() == CXType_Void {
        return vec![Place { path: String::new(), offset: 0, count: 1, step: 0 }];
    }
    if let Some(element) = ty.element().filter(|_| ty.kind() != CXType_Vector) {
        let (len, size) = (ty.array_len().unwrap_or(1), element.size().unwrap_or(0));
        let repeated = |own: Place| match own.count {
            1 => Some(Place { count: len, step: size, ..own }),
            count => (count * own.step == size).then_some(Place { count: count * len, ..own }),
        };
        return places(element, pointee, true)
            .into_iter()
            .filter(|_| len > 0)
            .filter_map(repeated)
            .collect();
    }
    let Some(class) = ty.declaration().filter(|own| own.is_record() && ty.size().is_some()) else {
        return Vec::new();
    };
    let bases = ty.bases().into_iter().filter(|base| is_whole || !base.is_virtual_base());
    let bases = bases.filter_map(|base| Some((base, class.base_bit_offset(base)?, String::new())));
    let fields =
        ty.fields().into_iter().filter(|field| field.bit_width().is_none()).filter_map(|field| {
            let is_named =
                field.name().starts_with(char::is_alphabetic) && !field.name().contains('(');
            let step = if is_named { format!(".{}", field.name()) } else { String::new() };
            Some((field, field.field_bit_offset()?, step))
        });
    let inside = |(part, bits, step): (Cursor, u64, String)| {
        let all = places(part.ty(), pointee, part.kind() == CXCursor_FieldDecl).into_iter();
        all.map(move |own| Place {
            path: step.clone() + &own.path,
            offset: own.offset + bits / 8,
            ..own
        })
    };
    bases.chain(fields).flat_map(inside).collect()
}
