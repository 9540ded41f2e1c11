//! Finds the global variables and the unknown functions that some functions' code leads to.

use super::names;
use crate::sys::libclang::{Cursor, Ty};
use clang_sys::*;
use std::collections::HashSet;

/// How many functions are looked into. The rest count as unknown.
const MOST_FUNCTIONS: usize = 4096;

const ALLOCATIONS: [&str; 14] = [
    "operator new",
    "operator new[]",
    // As in `__builtin_operator_new`.
    "operator_new",
    "malloc",
    "calloc",
    "aligned_alloc",
    "posix_memalign",
    "memalign",
    "valloc",
    "pvalloc",
    "_mm_malloc",
    "hpvm_malloc",
    "hpvm_calloc",
    "hpvm_aligned_alloc",
];
const RELEASES: [&str; 4] = ["operator delete", "operator delete[]", "free", "hpvm_free"];
/// An assertion prints to these.
const STREAMS: [&str; 5] = ["stdout", "stderr", "std::cout", "std::cerr", "std::clog"];

#[derive(Default)]
pub struct Reach<'u> {
    /// Global, static and thread-local ones, constants too.
    pub variables: Vec<Cursor<'u>>,
    pub fields: Vec<Cursor<'u>>,
    /// It calls one of the system's allocation functions.
    pub allocates: bool,
    /// It makes an indirect call, or calls a function that is neither defined here nor the system's.
    pub has_unknown: bool,
}

pub fn is_function(cursor: Cursor) -> bool {
    [
        CXCursor_FunctionDecl,
        CXCursor_CXXMethod,
        CXCursor_Constructor,
        CXCursor_Destructor,
        CXCursor_ConversionFunction,
    ]
    .contains(&cursor.kind())
}

/// Neither it nor what it points to can be changed through it.
pub fn is_constant(ty: Ty) -> bool {
    let is_const = |ty: Ty| {
        let mut parts = std::iter::successors(Some(ty), |own| own.element());
        parts.any(|own| own.qualifiers() == "const") || !ty.signature().is_empty()
    };
    (ty.is_reference() || is_const(ty)) && ty.pointee().is_none_or(is_const)
}

/// A number, or a class that has nothing else.
pub fn is_numbers(ty: Ty) -> bool {
    let (mut pending, mut seen) = (vec![ty], HashSet::new());
    while let Some(own) = pending.pop() {
        match own.kind() {
            _ if !seen.insert(own.identity()) => {}
            self::CXType_Record if own.size().is_some() => {
                pending.extend(own.fields().into_iter().chain(own.bases()).map(Cursor::ty));
            }
            self::CXType_Atomic => pending.extend(own.value_type()),
            self::CXType_Bool..=self::CXType_LongDouble | self::CXType_Enum => {}
            _ => return false,
        }
    }
    true
}

/// A program may replace these. One that takes a class of the program's is another function.
fn is_one_of(function: Cursor, known: &[&str]) -> bool {
    let is_programs = |ty: &Ty| {
        let class = ty.pointee().unwrap_or(*ty).declaration();
        class.is_some_and(|own| !own.is_in_system_header() && own.name() != "align_val_t")
    };
    let is_global = |scope: Cursor| scope.kind() != CXCursor_Namespace && !scope.is_record();
    known.contains(&function.name().trim_start_matches("__builtin_"))
        && function.parent().is_none_or(is_global)
        && !function.ty().signature().iter().any(is_programs)
}

impl<'u> Reach<'u> {
    pub fn of(functions: &[Cursor<'u>]) -> Self {
        let (mut reach, mut pending) = (Self::default(), functions.to_vec());
        let mut seen: HashSet<_> = functions.iter().map(|own| own.identity()).collect();
        for _ in 0..MOST_FUNCTIONS {
            let Some(next) = pending.pop() else { break };
            let Some(code) = reach.code_of(next) else { continue };
            for expression in code.descendants_that(Cursor::is_expression) {
                let named = reach.named_by(expression).filter(|own| seen.insert(own.identity()));
                pending.extend(named.filter(|&own| reach.leads_on(own)));
            }
        }
        reach.has_unknown |= !pending.is_empty();
        reach
    }

    fn code_of(&mut self, declaration: Cursor<'u>) -> Option<Cursor<'u>> {
        if is_one_of(declaration, &ALLOCATIONS) {
            self.allocates = true;
            return None;
        }
        if is_one_of(declaration, &RELEASES) {
            return None;
        }
        let definition = declaration.definition();
        let is_known = definition.is_some()
            || declaration.is_in_system_header()
            || !declaration.is_user_provided()
            || declaration.name().starts_with("__builtin_");
        self.has_unknown |= !is_known || declaration.is_virtual_method();
        definition
    }

    fn named_by(&mut self, expression: Cursor<'u>) -> Option<Cursor<'u>> {
        match expression.kind() {
            self::CXCursor_CallExpr => {
                let callee = expression.referenced().filter(|&own| is_function(own));
                self.has_unknown |= callee.is_none();
                callee
            }
            self::CXCursor_DeclRefExpr | self::CXCursor_MemberRefExpr => expression.referenced(),
            kind => {
                self.allocates |= kind == CXCursor_CXXNewExpr;
                None
            }
        }
    }

    /// Notes the declaration, and says whether it has code to look into.
    fn leads_on(&mut self, declaration: Cursor<'u>) -> bool {
        if declaration.kind() == CXCursor_FieldDecl {
            self.fields.push(declaration);
        } else if declaration.has_global_storage()
            && !STREAMS.contains(&names::qualified(declaration).as_str())
        {
            self.variables.push(declaration);
            // A constant pointer may stand for another variable.
            return declaration.ty().pointee().is_some() && declaration.is_defined();
        }
        is_function(declaration)
    }
}
