//! Describes a class's virtual functions so that generated code can name them and declare them again.

use super::names;
use crate::{
    generate::layout::{LayoutId, Method},
    sys::libclang::{Cursor, Ty},
    toolchain::libclang::Dialect,
};
use clang_sys::*;

/// A template's function may override one of a base that is not known yet.
fn is_virtual(member: Cursor) -> bool {
    let is_function = [CXCursor_CXXMethod, CXCursor_Destructor, CXCursor_ConversionFunction];
    is_function.contains(&member.kind())
        && (member.is_virtual_method()
            || member.has_child(CXCursor_CXXOverrideAttr)
            || member.has_child(CXCursor_CXXFinalAttr))
}

pub fn is_final(class: Cursor, members: &[Cursor]) -> bool {
    let destructors = members.iter().copied().filter(|member| member.kind() == CXCursor_Destructor);
    let patterns = std::iter::successors(Some(class), |class| class.pattern());
    destructors.chain(patterns).any(|cursor| cursor.has_child(CXCursor_CXXFinalAttr))
}

/// In the order of their declarations.
pub fn methods<'u>(
    unit: Cursor<'u>,
    dialect: Dialect,
    class: Cursor<'u>,
    members: &[Cursor<'u>],
) -> Option<Vec<Method>> {
    let method = |&member: &Cursor<'u>| {
        if member.is_deleted() || member.kind() == CXCursor_ConversionFunction {
            return None;
        }
        // A template's members are seen as written.
        let signature =
            class.pattern().is_none().then(|| signature(unit, dialect, member.ty())).flatten();
        let name = member.name();
        let is_alone = || members.iter().filter(|other| other.name() == name).count() == 1;
        (signature.is_some() || is_alone()).then_some(Method { name, signature })
    };
    members.iter().filter(|&&member| is_virtual(member)).map(method).collect()
}

fn signature<'u>(unit: Cursor<'u>, dialect: Dialect, function: Ty<'u>) -> Option<String> {
    let spell = |ty| {
        let names = names::names(unit, dialect, ty, &mut |_| LayoutId(0));
        // A `va_list` is made of types that each compiler names in its own way.
        Some(names.nameable()?.text.clone()).filter(|text| !text.contains("__va_list"))
    };
    let parts = function.signature().into_iter().map(spell).collect::<Option<Vec<_>>>()?;
    let (result, parameters) = parts.split_first()?;
    let printed = unit.print(function).replace(" throw()", " noexcept");
    let (_, qualifiers) = printed.rsplit_once(')')?;
    let is_simple = !result.contains('(')
        && !["...", "noexcept(", "__attribute__"].iter().any(|part| printed.contains(part));
    is_simple.then(|| format!("auto({}){qualifiers} -> {result}", parameters.join(", ")))
}
