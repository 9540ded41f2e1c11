//! Reads from the file's own code which integer fields give the size of a pointer field's allocation.

use super::expressions::{before_casts, operands};
use crate::sys::libclang::{Cursor, Ty};
use clang_sys::*;
use std::collections::HashMap;

/// How many local variables a value is followed through.
const MAX_DEPTH: usize = 4;

/// By the identity of each pointer field.
pub struct Rooms<'u>(HashMap<usize, Vec<Cursor<'u>>>);

fn is_integer(ty: Ty) -> bool {
    (CXType_Char_U..=CXType_Int128).contains(&ty.kind())
}

/// The field or the variable that the expression is.
fn named(expression: Cursor) -> Option<Cursor> {
    let own = before_casts(expression);
    [CXCursor_MemberRefExpr, CXCursor_DeclRefExpr]
        .contains(&own.kind())
        .then(|| own.referenced())?
}

fn is_store(cursor: Cursor) -> bool {
    match cursor.kind() {
        self::CXCursor_BinaryOperator => cursor.binary_operator() == CXBinaryOperator_Assign,
        kind => [CXCursor_Constructor, CXCursor_FieldDecl].contains(&kind),
    }
}

/// Each field that it gives a value, with that value.
fn stored(store: Cursor) -> Vec<(Cursor, Cursor)> {
    if store.kind() == CXCursor_FieldDecl {
        return operands(store).map(|value| (store, value)).collect();
    }
    let field = |own: Cursor<'_>| own.kind() == CXCursor_FieldDecl;
    let children = store.children();
    let pairs = children.windows(2).filter(|pair| pair[1].is_expression()).filter_map(|pair| {
        let place = match store.kind() {
            self::CXCursor_Constructor if pair[0].kind() != CXCursor_MemberRef => None,
            self::CXCursor_Constructor => pair[0].referenced(),
            _ => named(pair[0]),
        };
        Some((place.filter(|&own| field(own))?, pair[1]))
    });
    pairs.collect()
}

/// The integers that an allocation is given.
fn sizes(mut value: Cursor) -> Vec<Cursor> {
    for _ in 0..MAX_DEPTH {
        let own = before_casts(value);
        let allocates = || own.name().to_lowercase().contains("alloc");
        let inner = match own.kind() {
            self::CXCursor_CallExpr if allocates() || own.name().starts_with("operator new") => {
                return own.arguments().into_iter().filter(|own| is_integer(own.ty())).collect();
            }
            self::CXCursor_CXXNewExpr => {
                return operands(own).filter(|own| is_integer(own.ty())).collect();
            }
            self::CXCursor_InitListExpr => Some(own),
            _ => named(own).filter(|own| own.kind() == CXCursor_VarDecl),
        };
        let Some(next) = inner.and_then(|own| operands(own).next_back()) else { break };
        value = next;
    }
    Vec::new()
}

/// The fields that a size reads. A variable stands for the fields that `keep` its value.
fn fields_in<'u>(size: Cursor<'u>, keep: &HashMap<usize, Vec<Cursor<'u>>>) -> Vec<Cursor<'u>> {
    let (mut found, mut pending) = (Vec::new(), vec![(size, 0)]);
    while let Some((part, depth)) = pending.pop() {
        match named(part) {
            Some(field) if field.kind() == CXCursor_FieldDecl => found.push(field),
            Some(variable) => match keep.get(&variable.identity()) {
                Some(fields) => found.extend(fields),
                None if depth < MAX_DEPTH && variable.kind() == CXCursor_VarDecl => {
                    pending.extend(operands(variable).map(|own| (own, depth + 1)));
                }
                None => {}
            },
            None => pending.extend(operands(part).map(|own| (own, depth))),
        }
    }
    found
}

impl<'u> Rooms<'u> {
    pub fn new(unit: Cursor<'u>) -> Self {
        let own = unit.children().into_iter().filter(|own| !own.is_in_system_header());
        let stores = own.flat_map(|top| {
            top.descendants_that(is_store).into_iter().chain(is_store(top).then_some(top))
        });
        let (mut keep, mut pointers) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (field, value) in stores.flat_map(stored) {
            if field.ty().kind() == CXType_Pointer {
                pointers.push((field, value));
            } else if let Some(variable) = named(value).filter(|_| is_integer(field.ty())) {
                keep.entry(variable.identity()).or_default().push(field);
            }
        }
        let mut all = HashMap::<_, Vec<_>>::new();
        for (pointer, value) in pointers {
            let holder = |field: Cursor| field.parent().map(Cursor::identity);
            let fields = sizes(value).into_iter().flat_map(|size| fields_in(size, &keep));
            let beside = fields.filter(|&field| holder(field) == holder(pointer));
            all.entry(pointer.identity()).or_default().extend(beside);
        }
        Self(all)
    }

    /// The names of the fields beside it.
    pub fn of_field(&self, pointer: Cursor) -> Vec<String> {
        self.0.get(&pointer.identity()).into_iter().flatten().map(|own| own.name()).collect()
    }
}
