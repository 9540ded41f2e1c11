//! What libclang's cursors tell of a class's members and its vtable.

use crate::{generate::layout::POINTER_SIZE, sys::libclang::Cursor};
use clang_sys::*;

fn visible_members(class: Cursor) -> Vec<Cursor> {
    let is_member = |child: &Cursor| {
        let parameters = CXCursor_TemplateTypeParameter..=CXCursor_TemplateTemplateParameter;
        let is_declaration =
            child.kind() < CXCursor_ObjCSuperClassRef || child.kind() == CXCursor_FriendDecl;
        is_declaration && !parameters.contains(&child.kind())
    };
    class.children().into_iter().filter(is_member).collect()
}

/// A class's members as written. An instantiation shows none, so its template's are given.
pub fn declared_members(class: Cursor) -> Vec<Cursor> {
    let mut source = Some(class);
    while let Some(current) = source {
        let members = visible_members(current);
        if !members.is_empty() {
            return members;
        }
        // An explicit specialization lies elsewhere than its template, and may really be empty.
        let has_data =
            !current.is_record() || current.ty().size().is_some_and(|size| size >= POINTER_SIZE);
        source = current
            .pattern()
            .filter(|pattern| has_data || pattern.location() == current.location());
    }
    Vec::new()
}

pub fn is_dynamic(class: Cursor) -> bool {
    let is_dynamic_base =
        |base: Cursor| base.is_virtual_base() || base.ty().declaration().is_some_and(is_dynamic);
    class.ty().size().is_some_and(|size| size >= POINTER_SIZE)
        && (class.ty().bases().into_iter().any(is_dynamic_base)
            || declared_members(class).into_iter().any(Cursor::is_virtual_method))
}

pub fn is_concrete_and_dynamic(class: Cursor) -> bool {
    is_dynamic(class) && !class.is_abstract()
}

/// The class's mangled name, cut from that of one of its functions.
pub fn mangled(class: Cursor) -> Option<String> {
    let with_length = |name: String| format!("{}{name}", name.len());
    let own = with_length(class.name());
    visible_members(class).into_iter().find_map(|member| {
        let next = match member.kind() {
            self::CXCursor_CXXMethod => with_length(member.name()),
            self::CXCursor_Constructor => "C".into(),
            self::CXCursor_Destructor => "D".into(),
            _ => return None,
        };
        Some(cut(&member.mangled(), &own, &next)? + &discriminator(class))
    })
}

/// Follows the name of a local class if its function has had another of that name. libclang leaves
/// it out in a static function.
fn discriminator(class: Cursor) -> String {
    let is_function = |scope: &Cursor| !scope.ty().signature().is_empty();
    let Some(function) = class.parent().filter(is_function) else { return String::new() };
    let mut namesakes = function.descendants();
    namesakes.retain(|own| {
        let is_own = own.parent().is_some_and(|scope| scope.identity() == function.identity());
        own.is_record() && own.is_definition() && is_own && own.name() == class.name()
    });
    namesakes.dedup_by_key(|own| own.identity());
    match namesakes.iter().position(|own| own.identity() == class.identity()) {
        None | Some(0) => String::new(),
        Some(index @ ..=10) => format!("_{}", index - 1),
        Some(index) => format!("__{}_", index - 1),
    }
}

/// `own` is the class's last name in `function`, and `next` what follows it there.
fn cut(function: &str, own: &str, next: &str) -> Option<String> {
    const QUALIFIERS: [char; 5] = ['r', 'V', 'K', 'R', 'O'];
    let before = function[..function.rfind(&format!("{own}{next}"))?].strip_prefix("_Z")?;
    if before.starts_with('Z') {
        return Some(format!("{}{own}", before.trim_end_matches(QUALIFIERS).strip_suffix('N')?));
    }
    let scope = before.strip_prefix('N')?.trim_start_matches(QUALIFIERS);
    Some(if scope.is_empty() { own.into() } else { format!("N{scope}{own}E") })
}

/// The key function, or else a constructor, if it is defined in another file.
pub fn defined_with(class: Cursor) -> Option<String> {
    let elsewhere: Vec<_> =
        visible_members(class).into_iter().filter(|member| !member.is_defined()).collect();
    let key =
        elsewhere.iter().find(|member| member.is_virtual_method() && !member.is_pure_virtual());
    key.or_else(|| elsewhere.iter().find(|member| member.is_plain_constructor()))
        .map(|member| member.mangled())
}

pub fn constructor(class: Cursor) -> Option<Cursor> {
    let usable = visible_members(class).into_iter().filter(|member| {
        member.is_plain_constructor() && member.is_public() && member.is_defined()
    });
    usable.min_by_key(|constructor| constructor.ty().signature().len())
}

#[cfg(test)]
mod tests {
    use super::cut;

    #[test]
    fn a_class_name_is_cut_from_a_function_name() {
        assert_eq!(cut("_ZNK6Circle4areaEv", "6Circle", "4area").unwrap(), "6Circle");
        assert_eq!(cut("_ZN3geo6CircleD1Ev", "6Circle", "D").unwrap(), "N3geo6CircleE");
        assert_eq!(cut("_ZZ4mainENK1L1fEv", "1L", "1f").unwrap(), "Z4mainE1L");
        assert_eq!(cut("_ZN3BoxIiE3getEv", "3Box", "3get"), None);
    }
}
