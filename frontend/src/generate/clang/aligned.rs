//! Finds the types that the program's own code puts in memory from an aligned allocation.
//!
//! Off the tracked heap only a block's address shows its alignment, and any address may be aligned by chance.

use super::names;
use crate::sys::libclang::{Cursor, Ty};
use clang_sys::*;
use std::collections::HashMap;

/// Has a bit for each alignment that may be asked for.
type Alignments = u64;

/// Those that a snapshot keeps: from 16 to 4,096.
const ANY: Alignments = 0x1FF0;
const PAGE: Alignments = 0x1000;
/// How many of the program's functions may pass the memory on as a `void*`.
const MOST_WRAPPERS: usize = 4;

/// With the index of the argument that is the alignment.
const ALLOCATORS: [(&str, usize); 4] =
    [("aligned_alloc", 0), ("memalign", 0), ("posix_memalign", 1), ("_mm_malloc", 1)];

#[derive(Default)]
struct Scan {
    /// By the name of each type.
    types: HashMap<String, Alignments>,
    /// By USR.
    wrappers: HashMap<String, Alignments>,
}

fn value_of(argument: Cursor) -> Alignments {
    argument.integer_value().map_or(ANY, |value| (value as u64).min(PAGE) & ANY)
}

/// What a pointer leads to at last, unless that is `void`.
fn target_of(ty: Ty) -> Option<Ty> {
    ty.unqualified().pointee().filter(|own| own.unqualified().kind() != CXType_Void)
}

/// The program's own functions, at any depth. An allocator's `allocate` serves only containers.
fn functions(unit: Cursor) -> Vec<Cursor> {
    let (mut pending, mut found) = (vec![unit], Vec::new());
    while let Some(scope) = pending.pop() {
        for child in scope.children().into_iter().filter(|own| !own.is_in_system_header()) {
            match child.kind() {
                self::CXCursor_Namespace if child.name() == "hpvm" => {}
                self::CXCursor_Namespace | self::CXCursor_LinkageSpec => pending.push(child),
                _ if child.is_record() => pending.push(child),
                self::CXCursor_CXXMethod
                    if child.name() == "allocate" && target_of_result(child).is_some() => {}
                self::CXCursor_FunctionDecl
                | self::CXCursor_CXXMethod
                | self::CXCursor_Constructor
                | self::CXCursor_FieldDecl
                | self::CXCursor_VarDecl => found.push(child),
                _ => {}
            }
        }
    }
    found
}

fn target_of_result(function: Cursor) -> Option<Ty> {
    target_of(*function.ty().signature().first()?)
}

impl Scan {
    /// Zero unless it is an aligned allocation.
    fn alignments(&self, cursor: Cursor, children: &[Cursor]) -> Alignments {
        let is_alignment = |own: &&Cursor| {
            own.ty().unqualified().declaration().is_some_and(|ty| ty.name() == "align_val_t")
        };
        let stated = || children.iter().find(is_alignment).map_or(0, |&own| value_of(own));
        match cursor.kind() {
            self::CXCursor_CXXNewExpr => stated(),
            self::CXCursor_CallExpr => {
                let Some(callee) = cursor.referenced() else { return 0 };
                let name = callee.name();
                // The first child is the function.
                match ALLOCATORS.iter().find(|(known, _)| *known == name) {
                    Some(&(_, index)) => children.get(1 + index).map_or(0, |&own| value_of(own)),
                    None if name == "valloc" => PAGE,
                    None if name.starts_with("operator new") => stated(),
                    None if self.wrappers.is_empty() => 0,
                    None => self.wrappers.get(&callee.usr()).copied().unwrap_or(0),
                }
            }
            _ => 0,
        }
    }

    fn add(&mut self, unit: Cursor, ty: Ty, alignments: Alignments) {
        *self.types.entry(names::stable(unit, ty)).or_default() |= alignments;
    }

    /// Gives the alignments of the allocations in it that have no type.
    fn visit(&mut self, unit: Cursor, function: Cursor) -> Alignments {
        let (mut untyped, mut converted) = (0, Vec::new());
        // Each comes with the type that the expressions just around it convert it to.
        let mut pending = vec![(function, None)];
        while let Some((cursor, outer)) = pending.pop() {
            let (children, own) = (cursor.children(), target_of(cursor.ty()));
            let is_pointer = cursor.ty().unqualified().kind() == CXType_Pointer;
            let target = own.or(outer).filter(|_| is_pointer);
            converted.extend(outer.filter(|_| is_pointer && own.is_none()));
            if let alignments @ 1.. = self.alignments(cursor, &children) {
                match target.or_else(|| filled_by(&children)) {
                    Some(ty) => self.add(unit, ty, alignments),
                    None => untyped |= alignments,
                }
            }
            let is_call = cursor.kind() == CXCursor_CallExpr;
            pending.extend(children.into_iter().map(|child| (child, target.filter(|_| !is_call))));
        }
        // The memory has gone to a variable, and any conversion from `void*` may be of that.
        converted.into_iter().filter(|_| untyped != 0).for_each(|ty| self.add(unit, ty, untyped));
        untyped
    }
}

/// For a call such as `posix_memalign((void**)&pointer, ...)`, the target of that pointer.
fn filled_by<'u>(children: &[Cursor<'u>]) -> Option<Ty<'u>> {
    let inner = |own: &Cursor<'u>| own.children().pop();
    let mut parts = std::iter::successors(children.get(1).copied(), inner);
    parts.find_map(|part| target_of(part.ty().unqualified().pointee()?))
}

/// By the stable name of each type.
pub fn allocations(unit: Cursor) -> HashMap<String, Alignments> {
    let may_allocate = |own: Cursor| [CXCursor_CallExpr, CXCursor_CXXNewExpr].contains(&own.kind());
    let with_calls = |function| (function, Cursor::descendants_that(function, may_allocate));
    let functions: Vec<_> = functions(unit).into_iter().map(with_calls).collect();
    let mut scan = Scan::default();
    for _ in 0..=MOST_WRAPPERS {
        let known = scan.wrappers.clone();
        for &(function, ref calls) in &functions {
            if calls.iter().all(|&call| scan.alignments(call, &call.children()) == 0) {
                continue;
            }
            let untyped = scan.visit(unit, function);
            let is_untyped = |ty: &Ty| {
                let last = std::iter::successors(Some(*ty), |own| own.unqualified().pointee())
                    .skip(1)
                    .last();
                last.is_some_and(|own| own.unqualified().kind() == CXType_Void)
            };
            if untyped != 0 && function.ty().signature().iter().any(is_untyped) {
                scan.wrappers.insert(function.usr(), untyped);
            }
        }
        if scan.wrappers == known {
            break;
        }
    }
    scan.types
}
