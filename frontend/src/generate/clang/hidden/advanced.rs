//! Finds the pointer fields that the program's code advances, and so may leave just past an array.

use super::uses::Code;
use crate::{
    generate::clang::expressions::{bare, before_casts, operands},
    sys::libclang::Cursor,
};
use clang_sys::*;
use std::collections::HashSet;

fn is_sum(value: Cursor) -> bool {
    let value = before_casts(value);
    value.ty().kind() == CXType_Pointer
        && value.kind() == CXCursor_BinaryOperator
        && value.binary_operator() == CXBinaryOperator_Add
}

/// The fields that one statement advances, or gives such a pointer.
fn advanced_by(store: Cursor) -> Vec<Cursor> {
    let named = |own: Cursor| {
        bare(own).referenced().is_some_and(|field| field.kind() == CXCursor_FieldDecl)
    };
    let children = store.children();
    let names: Vec<_> = match (store.kind(), &children[..]) {
        (self::CXCursor_InitListExpr, _) if children.iter().any(|&value| is_sum(value)) => {
            let pairs = store.ty().fields().into_iter().zip(operands(store));
            return pairs.filter(|&(_, value)| is_sum(value)).map(|(field, _)| field).collect();
        }
        (self::CXCursor_Constructor, _) => {
            let is_initializer =
                |pair: &&[Cursor]| pair[0].kind() == CXCursor_MemberRef && is_sum(pair[1]);
            children.windows(2).filter(is_initializer).map(|pair| pair[0]).collect()
        }
        (self::CXCursor_BinaryOperator, &[left, right]) if is_sum(right) => vec![left],
        (self::CXCursor_CompoundAssignOperator, &[left, _])
            if store.binary_operator() == CXBinaryOperator_AddAssign =>
        {
            vec![left]
        }
        (self::CXCursor_UnaryOperator, &[operand]) => vec![operand],
        _ => Vec::new(),
    };
    names.into_iter().filter(|&own| named(own)).filter_map(|own| bare(own).referenced()).collect()
}

/// By identity.
pub fn fields(code: &Code) -> HashSet<usize> {
    let all = code.stores.iter().flat_map(|&store| advanced_by(store));
    all.filter(|field| field.ty().kind() == CXType_Pointer).map(Cursor::identity).collect()
}
