//! Reads how a class's fields get their first values.

use super::definitions::is_in_source_file;
use crate::{
    generate::layout::{DefaultConstructor, Initializer},
    sys::libclang::{Constant, Cursor},
};
use clang_sys::*;

/// Whether a printed initializer has nothing but the language's own literals.
fn names_nothing(text: &str) -> bool {
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let len = if first == '"' || first == '\'' {
            let mut is_escaped = true;
            let closes = |letter| {
                let was_escaped = is_escaped;
                is_escaped = letter == '\\' && !was_escaped;
                letter == first && !was_escaped
            };
            rest.find(closes).map_or(rest.len(), |end| end + 1)
        } else if "={},+- ".contains(first) {
            1
        } else {
            let word = rest.split(['{', '}', ',', '+', '-', ' ']).next().unwrap_or(rest);
            let digits = word.trim_end_matches(['U', 'L', 'F', 'E']);
            if digits.parse::<f64>().is_err() || !first.is_ascii_digit() {
                return ["true", "false", "nullptr"].contains(&word)
                    && names_nothing(&rest[word.len()..]);
            }
            word.len()
        };
        rest = &rest[len..];
    }
    true
}

fn number(field: Cursor, written: Cursor) -> Option<u64> {
    let kind = field.ty().kind();
    let value = field
        .constant_initializer()
        .or_else(|| written.constant_initializer().filter(|_| written.ty().kind() == kind))?;
    match (value, kind) {
        (Constant::Float(value), self::CXType_Float) => Some((value as f32).to_bits().into()),
        (Constant::Float(value), self::CXType_Double) => Some(value.to_bits()),
        (Constant::Integer(value), self::CXType_Bool..=self::CXType_Int128 | self::CXType_Enum) => {
            field.ty().size().filter(|&size| size <= 8).map(|_| value as u64)
        }
        _ => None,
    }
}

/// The fields of its own object whose values a field's initializer uses. An address is no value.
fn fields_read(field: Cursor) -> Vec<String> {
    let (mut pending, mut found) = (field.children(), Vec::new());
    let is_pointer = |own: Cursor| own.ty().pointee().is_some();
    while let Some(next) = pending.pop() {
        let names_object = |own: Cursor| {
            [CXCursor_DeclRefExpr, CXCursor_MemberRefExpr, CXCursor_CallExpr].contains(&own.kind())
        };
        let is_own =
            next.kind() == CXCursor_MemberRefExpr && next.descendants_that(names_object).is_empty();
        match next.referenced().filter(|own| is_own && own.kind() == CXCursor_FieldDecl) {
            Some(other)
                if field.ty().is_reference()
                    || (is_pointer(field) && other.ty().element().is_some()) => {}
            Some(other) => found.push(other.name()),
            None if next.kind() == CXCursor_UnaryOperator && is_pointer(next) => {}
            None => pending.extend(next.children()),
        }
    }
    found
}

/// `members` are its class's, as they are written. An instance of a template has no initializer until one is used.
pub fn of_field(field: Cursor, members: &[Cursor]) -> Option<Initializer> {
    let is_written = |own: &&Cursor| own.kind() == CXCursor_FieldDecl && own.name() == field.name();
    let is_instance = field.parent().is_some_and(|class| class.pattern().is_some());
    let written =
        is_instance.then(|| members.iter().find(is_written).copied()).flatten().unwrap_or(field);
    written.children().into_iter().any(Cursor::is_expression).then_some(())?;
    let text = written.printed_initializer()?;
    if field.bit_width().is_some() || field.ty().is_reference() {
        return Some(Initializer::Other(fields_read(written)));
    }
    Some(match number(field, written) {
        Some(bytes) => Initializer::Number(bytes),
        None if names_nothing(&text) => Initializer::Literal(text),
        None => Initializer::Other(fields_read(written)),
    })
}

pub fn default_constructor(class: Cursor, members: &[Cursor]) -> DefaultConstructor {
    let written = members.iter().find(|own| own.is_default_constructor() && own.is_user_provided());
    let definition = written.map_or(Some(class), |own| own.definition());
    DefaultConstructor {
        is_written: written.is_some(),
        is_public: !class.is_abstract()
            && (!members.iter().any(|own| own.is_constructor())
                || members.iter().any(|own| {
                    own.is_default_constructor() && own.is_public() && !own.is_deleted()
                })),
        is_in_source: definition.is_some_and(is_in_source_file),
    }
}

#[cfg(test)]
mod tests {
    use super::names_nothing;

    #[test]
    fn only_literals_can_be_repeated_elsewhere() {
        for text in [
            r#"= "a\"b\\""#,
            r#"{{"boots", 1}, {"x y", -2UL}}"#,
            "= {1.5E+10F, 2., 'x', true, nullptr}",
            "{}",
        ] {
            assert!(names_nothing(text), "{text}");
        }
        for text in [
            "= limit",
            r#"= "a"s"#,
            "= 5ms",
            "{1, f(2)}",
            "= new int",
            r#"= "\\" + inf"#,
            "{.x = 1}",
            "= 1_km",
        ] {
            assert!(!names_nothing(text), "{text}");
        }
    }
}
