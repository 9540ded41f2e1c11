//! Looks through an expression's parentheses and casts.

use crate::sys::libclang::Cursor;
use clang_sys::*;

pub fn is_cast(kind: CXCursorKind) -> bool {
    (CXCursor_CXXStaticCastExpr..=CXCursor_CXXFunctionalCastExpr).contains(&kind)
        || [CXCursor_CStyleCastExpr, CXCursor_BuiltinBitCastExpr].contains(&kind)
}

/// Without parentheses and implicit conversions.
pub fn bare(mut expression: Cursor) -> Cursor {
    while [CXCursor_UnexposedExpr, CXCursor_ParenExpr].contains(&expression.kind())
        && let [only] = expression.children()[..]
    {
        expression = only;
    }
    expression
}

pub fn operands(expression: Cursor) -> impl DoubleEndedIterator<Item = Cursor> {
    expression.children().into_iter().filter(|child| child.is_expression())
}

/// Without any conversion.
pub fn before_casts(mut expression: Cursor) -> Cursor {
    loop {
        expression = bare(expression);
        match operands(expression).next_back().filter(|_| is_cast(expression.kind())) {
            Some(operand) => expression = operand,
            None => return expression,
        }
    }
}
