//! Tells apart the classes whose stored names are equal, such as two files' `Impl`.
//!
//! A definition has a place and a digest, so that it is still known after either an edit or a move.
//! Neither depends on the folder that the program is built in.

use super::names;
use crate::sys::libclang::{Cursor, Ty};
use clang_sys::*;
use hpvm_format::schema::Definition;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

const FUNCTIONS: [CXCursorKind; 6] = [
    CXCursor_FunctionDecl,
    CXCursor_FunctionTemplate,
    CXCursor_CXXMethod,
    CXCursor_Constructor,
    CXCursor_Destructor,
    CXCursor_ConversionFunction,
];

/// The digest of a declaration's own text, and the internal declarations that it uses.
type Text<'u> = (u64, Vec<Cursor<'u>>);

pub struct Definitions<'u> {
    unit: Cursor<'u>,
    /// By the declaration's identity.
    texts: HashMap<usize, Text<'u>>,
}

/// What a type is made from, beyond what its stored name says.
#[derive(Default)]
struct Ingredients<'u> {
    internal: Vec<Cursor<'u>>,
    /// What names leave out on purpose, such as a `const` in a template's argument.
    left_out: Vec<String>,
    steps: usize,
}

fn scopes(declaration: Cursor) -> impl Iterator<Item = Cursor> {
    std::iter::successors(declaration.parent(), |scope| scope.parent())
}

pub fn is_internal(declaration: Cursor) -> bool {
    scopes(declaration).any(|scope| {
        FUNCTIONS.contains(&scope.kind())
            || (scope.kind() == CXCursor_Namespace && scope.is_anonymous())
    })
}

/// Whether no other file can have this type: it is internal, and not from a header.
pub fn is_of_one_file(ty: Ty) -> bool {
    let mut arguments = ty.arguments().into_iter().flatten().flatten();
    ty.declaration().is_some_and(|own| is_internal(own) && is_in_source_file(own))
        || arguments.any(is_of_one_file)
}

pub fn is_in_source_file(declaration: Cursor) -> bool {
    let file = declaration.location().map(|location| location.file).unwrap_or_default();
    let is_source = |end| ["c", "cc", "cpp", "cxx", "c++", "C", "cu"].contains(&end);
    file.extension().and_then(|end| end.to_str()).is_some_and(is_source)
}

pub fn file_name(declaration: Cursor) -> String {
    let file = declaration.location().map(|location| location.file).unwrap_or_default();
    file.file_name().unwrap_or_default().to_string_lossy().into()
}

fn place(declaration: Cursor) -> String {
    let Some(function) = scopes(declaration).find(|scope| FUNCTIONS.contains(&scope.kind())) else {
        return file_name(declaration);
    };
    // Only its symbol says which instance of a template it is.
    let name =
        if function.pattern().is_some() { function.mangled() } else { names::qualified(function) };
    format!("{name}() in {}", file_name(declaration))
}

impl<'u> Definitions<'u> {
    pub fn new(unit: Cursor<'u>) -> Self {
        Self { unit, texts: HashMap::new() }
    }

    /// `None` if its name is enough.
    pub fn note(&mut self, class: Ty<'u>, has_vtable: bool) -> Option<String> {
        let mut found = Ingredients::default();
        self.add_type(&mut found, class);
        if found.internal.is_empty() && (found.left_out.is_empty() || !has_vtable) {
            return None;
        }
        let mut digest = Xxh3::new();
        digest.update(found.left_out.join(",").as_bytes());
        let places: BTreeSet<_> = found.internal.iter().map(|&own| place(own)).collect();
        let (mut pending, mut seen) = (VecDeque::from(found.internal), HashSet::new());
        while let Some(next) = pending.pop_front() {
            if seen.insert(next.identity()) {
                let (own, used) = self.texts.entry(next.identity()).or_insert_with(|| text(next));
                digest.update(&own.to_le_bytes());
                pending.extend(used.iter());
            }
        }
        let (digest, place) =
            (format!("{:016x}", digest.digest()), Vec::from_iter(places).join(", "));
        Some(Definition { digest: &digest, place: &place }.note())
    }

    fn add_type(&self, found: &mut Ingredients<'u>, ty: Ty<'u>) {
        found.steps += 1;
        let is_renamed = [CXType_WChar, CXType_Char16, CXType_Char32].contains(&ty.kind());
        if is_renamed || ty.is_reference() || !ty.qualifiers().is_empty() {
            found.left_out.push(format!("{} {} {}", found.steps, ty.qualifiers(), ty.kind()));
        }
        for part in ty.pointee().into_iter().chain(ty.element()).chain(ty.signature()) {
            self.add_type(found, part);
        }
        let Some(declaration) = ty.declaration() else { return };
        let is_library = names::is_versioned(declaration);
        found.internal.extend(is_internal(declaration).then_some(declaration));
        for scope in [declaration].into_iter().chain(scopes(declaration)) {
            if scope.is_inline_namespace() && !is_library {
                found.left_out.push(scope.name());
            } else if FUNCTIONS.contains(&scope.kind()) && scope.pattern().is_some() {
                found.left_out.push(scope.mangled());
            } else if scope.is_record() {
                // The library's own arguments, such as a map's pair, follow from the first.
                let arguments = scope.ty().arguments().into_iter().flatten().flatten();
                let is_implied = |&own: &Ty| is_library && names::is_default(self.unit, own);
                arguments.filter(|own| !is_implied(own)).for_each(|own| self.add_type(found, own));
                if !scope.has_external_linkage() && scope.pattern().is_some() {
                    found.internal.extend(self.named_by_arguments(scope.ty()));
                }
            }
        }
    }

    /// The static functions and variables whose addresses are a template's arguments. libclang
    /// gives only their names.
    fn named_by_arguments(&self, ty: Ty<'u>) -> Vec<Cursor<'u>> {
        let values = names::printed_values(self.unit, ty).into_iter().flatten();
        let names: Vec<_> = values.map(|text| text.trim_start_matches('&').to_owned()).collect();
        let is_name = |name: &String| name.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let mut pending = Vec::from_iter(names.iter().any(is_name).then_some(self.unit));
        let mut found = Vec::new();
        while let Some(scope) = pending.pop() {
            for child in scope.children().into_iter().filter(|own| !own.is_in_system_header()) {
                if child.kind() == CXCursor_Namespace || child.is_record() {
                    pending.push(child);
                } else if !child.has_external_linkage() && names.contains(&names::qualified(child))
                {
                    found.extend(child.definition());
                }
            }
        }
        found
    }
}

/// What has external linkage is the same wherever it is used, so only its name counts.
fn text(declaration: Cursor) -> Text {
    let mut used = Vec::from_iter(declaration.pattern());
    // An instance has only the parts that this file needs.
    if used.iter().any(|pattern| pattern.location() == declaration.location()) {
        return (0, used);
    }
    let mut pending = vec![declaration];
    while let Some(cursor) = pending.pop() {
        pending.extend(cursor.children());
        let target = cursor.referenced().and_then(|target| match target.kind() {
            self::CXCursor_EnumConstantDecl => target.parent(),
            self::CXCursor_VarDecl | self::CXCursor_ClassTemplate => target.definition(),
            self::CXCursor_TypedefDecl | self::CXCursor_TypeAliasDecl => Some(target),
            kind if FUNCTIONS.contains(&kind) || target.is_record() => target.definition(),
            _ => None,
        });
        used.extend(target.filter(|own| !own.has_external_linkage() && !own.is_in_system_header()));
    }
    // `assert` puts the file's path into the text.
    let path = declaration.location().map(|location| location.file).unwrap_or_default();
    let printed = declaration.printed().replace(&*path.to_string_lossy(), &file_name(declaration));
    (xxh3_64(printed.as_bytes()), used)
}
