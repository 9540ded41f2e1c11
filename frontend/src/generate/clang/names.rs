//! Writes types' names: for people, for fingerprints, and for code at the end of the file.

use crate::{
    generate::layout::{LayoutId, Names, Probe, Spelling},
    sys::libclang::{Cursor, Ty},
    toolchain::libclang::Dialect,
};
use clang_sys::*;

/// The enclosing namespaces and classes that have to be written, then the name. Types inside a
/// function have none.
pub fn qualified(declaration: Cursor) -> String {
    let mut name = simple(declaration);
    let mut scope = enclosing(declaration);
    while let Some(outer) = scope {
        if is_written_namespace(outer)
            || outer.is_record()
            || outer.kind() == CXCursor_ClassTemplate
        {
            name = format!("{}::{name}", simple(outer));
        } else if !is_transparent(outer) {
            break;
        }
        scope = enclosing(outer);
    }
    name
}

/// Whether this library's headers declare it, going by its name.
pub fn is_ours(declaration: Cursor) -> bool {
    let name = qualified(declaration);
    ["hpvm", "HpvmBuf", "use_on_device"].iter().any(|start| name.starts_with(start))
}

/// How the end of the file writes the alias that `text` was found to name, if it can.
pub fn of_alias(declaration: Cursor, text: &str) -> Option<String> {
    if declaration.name() == Probe::name_for(text) {
        return Some(text.into());
    }
    let mut scopes = std::iter::successors(declaration.parent(), |scope| scope.parent());
    let is_plain = |scope: Cursor| {
        is_transparent(scope)
            || scope.kind() == CXCursor_TranslationUnit
            || (scope.is_record() && scope.pattern().is_none() && !simple(scope).is_empty())
    };
    let is_alias = [CXCursor_TypedefDecl, CXCursor_TypeAliasDecl].contains(&declaration.kind());
    (is_alias && scopes.all(is_plain)).then(|| qualified(declaration))
}

/// A C struct that is defined inside another is named as it would be in C++.
fn enclosing(declaration: Cursor) -> Option<Cursor> {
    let is_nested = |outer: &Cursor| outer.is_record() && declaration.is_defined();
    declaration.written_in().filter(is_nested).or_else(|| declaration.parent())
}

fn simple(declaration: Cursor) -> String {
    // An unnamed type's spelling describes it in parentheses.
    Some(declaration.name()).filter(|name| !name.contains('(')).unwrap_or_default()
}

fn is_written_namespace(scope: Cursor) -> bool {
    scope.kind() == CXCursor_Namespace && !scope.is_anonymous() && !scope.is_inline_namespace()
}

fn is_private(declaration: Cursor) -> bool {
    !declaration.is_public() || declaration.pattern().is_some_and(|pattern| !pattern.is_public())
}

fn is_transparent(scope: Cursor) -> bool {
    [CXCursor_Namespace, CXCursor_LinkageSpec, CXCursor_UnexposedDecl].contains(&scope.kind())
}

/// `id_of` registers a type that needs a placeholder.
pub(super) fn names<'u>(
    unit: Cursor<'u>,
    dialect: Dialect,
    ty: Ty<'u>,
    id_of: &mut dyn FnMut(Ty<'u>) -> LayoutId,
) -> Names {
    let mut speller = Speller { unit, dialect, id_of, spelling: Spelling::default() };
    let text = speller.spell(ty, String::new());
    Names {
        display: ["struct ", "union ", "enum "]
            .iter()
            .filter(|_| dialect == Dialect::C)
            .fold(unit.print(ty), |name, keyword| {
                name.strip_prefix(keyword).unwrap_or(&name).into()
            }),
        stable: stable(unit, ty),
        simple: last_identifier(ty),
        spelling: text.map(|text| Spelling { text, ..speller.spelling }),
    }
}

/// How code at the end of the file writes it, if that needs no placeholder.
pub(super) fn nameable<'u>(unit: Cursor<'u>, dialect: Dialect, ty: Ty<'u>) -> Option<String> {
    Some(names(unit, dialect, ty, &mut |_| LayoutId(0)).nameable()?.text.clone())
}

fn last_identifier(ty: Ty) -> String {
    match ty.pointee() {
        Some(pointee) => last_identifier(pointee) + "*",
        None => ty.declaration().map(simple).unwrap_or_default(),
    }
}

/// The standard containers' default arguments. An allocator of another kind keeps those before it.
const DEFAULTS: [&str; 6] = [
    "std::allocator<",
    "std::char_traits<",
    "std::less<",
    "std::hash<",
    "std::equal_to<",
    "std::default_delete<",
];

pub fn is_default(unit: Cursor, argument: Ty) -> bool {
    let name = stable(unit, argument);
    DEFAULTS.iter().any(|default| name.starts_with(default))
}

/// Whether it is from a library whose versions share snapshots, though they differ inside.
pub fn is_versioned(declaration: Cursor) -> bool {
    let name = qualified(declaration);
    ["std::", "__gnu_", "Eigen::"].iter().any(|scope| name.starts_with(scope))
}

#[derive(Clone, Copy, PartialEq)]
enum Precision {
    Stable,
    Full,
    AsWritten,
}

/// Stored snapshots hold these names, so how they are written is a part of the format. The compiler's
/// own text is not used for templates, since it omits what it takes for defaults.
pub fn stable(unit: Cursor, ty: Ty) -> String {
    stored(unit, ty, Precision::Stable)
}

/// Like `stable`, with the arguments of enclosing templates, and those that are neither a type nor
/// a lone integer.
pub fn full(unit: Cursor, ty: Ty) -> String {
    stored(unit, ty, Precision::Full)
}

/// Like `stable`, for a type in a template's own text. It leaves out what libclang's versions differ on.
pub fn as_written(unit: Cursor, ty: Ty) -> String {
    stored(unit, ty, Precision::AsWritten)
}

fn stored(unit: Cursor, ty: Ty, precision: Precision) -> String {
    let (ty, name_of) = (ty.unqualified(), |ty| stored(unit, ty, precision));
    if let Some(pointee) = ty.pointee().filter(|_| ty.kind() != CXType_MemberPointer) {
        return name_of(pointee) + "*";
    }
    if let Some(element) =
        ty.element().filter(|_| [CXType_ConstantArray, CXType_IncompleteArray].contains(&ty.kind()))
    {
        return format!("{}[{}]", name_of(element), ty.array_len().unwrap_or(0));
    }
    if let [result, parameters @ ..] = ty.signature().as_slice() {
        let parameters: Vec<_> = parameters.iter().map(|&parameter| name_of(parameter)).collect();
        return format!("{}({})", name_of(*result), parameters.join(","));
    }
    if let Some(dependent) =
        (precision == Precision::AsWritten).then(|| dependent(unit, ty)).flatten()
    {
        return dependent;
    }
    // C has other names for these, or none of their own.
    let Some(declaration) = ty.declaration() else {
        return match ty.kind() {
            self::CXType_Bool => "bool".into(),
            self::CXType_WChar => "int".into(),
            self::CXType_Char16 => "unsigned short".into(),
            self::CXType_Char32 => "unsigned int".into(),
            _ => unit.print(ty),
        };
    };
    let is_full = precision == Precision::Full && !is_versioned(declaration);
    let values = if is_full { printed_values(unit, ty) } else { Vec::new() };
    let arguments =
        ty.arguments().unwrap_or_default().into_iter().zip(0..).map(|(argument, index)| {
            let integer = || declaration.integer_argument(index).map(|n| n.to_string());
            let value = || integer().or_else(|| values.get(index as usize)?.clone());
            argument.map(name_of).or_else(value).unwrap_or_default()
        });
    let name = match enclosing(declaration).filter(|outer| is_full && outer.is_record()) {
        Some(outer) if name_of(outer.ty()).contains('<') => {
            format!("{}::{}", name_of(outer.ty()), simple(declaration))
        }
        _ => qualified(declaration),
    };
    let mut arguments: Vec<_> = arguments.collect();
    while let [_, .., last] = arguments.as_slice()
        && name.starts_with("std::")
        && DEFAULTS.iter().any(|default| last.starts_with(default))
    {
        arguments.pop();
    }
    match (name.as_str(), arguments.join(",").as_str()) {
        // An unnamed type has only its scope.
        (_, "") if name.ends_with("::") => name + "(unnamed)",
        (_, "") => name,
        ("std::basic_string", "char") => "std::string".into(),
        (_, arguments) => format!("{name}<{arguments}>"),
    }
}

/// For a type that depends on a template's parameters: `$` and a parameter's number, or the last
/// name before any arguments.
fn dependent(unit: Cursor, ty: Ty) -> Option<String> {
    const PARAMETER: &str = "type-parameter-";
    let is_written = |own: Cursor| {
        let templates = CXCursor_ClassTemplate..=CXCursor_ClassTemplatePartialSpecialization;
        std::iter::successors(Some(own), |own| own.parent())
            .any(|own| templates.contains(&own.kind()))
    };
    let printed = unit.print(ty);
    match (printed.strip_prefix(PARAMETER), ty.declaration()) {
        (Some(number), _) if !number.contains(':') => Some(format!("${number}")),
        (_, Some(own)) if is_written(own) || printed.contains(PARAMETER) => Some(simple(own)),
        (_, None) if !(CXType_Void..=CXType_Ibm128).contains(&ty.kind()) => Some("?".into()),
        _ => None,
    }
}

/// For each argument of a template that is not a type, the compiler's text without a number's suffix.
pub fn printed_values(unit: Cursor, ty: Ty) -> Vec<Option<String>> {
    let arguments = ty.arguments().unwrap_or_default();
    if arguments.iter().all(Option::is_some) {
        return Vec::new();
    }
    let printed = unit.print(ty).replace("(anonymous namespace)::", "");
    let value = |(argument, text): (Option<Ty>, &str)| {
        let digits =
            Some(text.trim_end_matches(['U', 'L'])).filter(|own| own.parse::<i128>().is_ok());
        argument.is_none().then(|| digits.unwrap_or(text).replace(", ", ","))
    };
    arguments.into_iter().zip(last_argument_list(&printed).unwrap_or_default()).map(value).collect()
}

const UNQUALIFIED: &str = "(unqualified)";

struct Speller<'a, 'u> {
    unit: Cursor<'u>,
    dialect: Dialect,
    id_of: &'a mut dyn FnMut(Ty<'u>) -> LayoutId,
    spelling: Spelling,
}

impl<'u> Speller<'_, 'u> {
    /// `declarator` is what the types around this one have written so far.
    fn spell(&mut self, ty: Ty<'u>, declarator: String) -> Option<String> {
        self.spell_qualified(ty.unqualified(), ty.qualifiers(), declarator)
    }

    fn spell_qualified(
        &mut self,
        ty: Ty<'u>,
        qualifiers: &str,
        declarator: String,
    ) -> Option<String> {
        let base = match ty.kind() {
            self::CXType_Record | self::CXType_Enum => self.spell_tagged(ty)?,
            self::CXType_NullPtr => "decltype(nullptr)".into(),
            self::CXType_Pointer | self::CXType_LValueReference | self::CXType_RValueReference
                if ty.pointee()?.signature().is_empty() =>
            {
                let symbol = match ty.kind() {
                    self::CXType_Pointer => "*",
                    self::CXType_LValueReference => "&",
                    _ => "&&",
                };
                return self.spell(ty.pointee()?, format!("{symbol}{qualifiers}{declarator}"));
            }
            self::CXType_ConstantArray | self::CXType_IncompleteArray => {
                let inner = if declarator.starts_with(['*', '&']) {
                    format!("({declarator})")
                } else {
                    declarator
                };
                let len = ty.array_len().map(|len| len.to_string()).unwrap_or_default();
                // The compiler keeps an element's qualifiers outside its array.
                return self.spell_qualified(ty.element()?, qualifiers, format!("{inner}[{len}]"));
            }
            self::CXType_Void..=self::CXType_Ibm128 => self.unit.print(ty),
            _ => self.spell_as_printed(ty)?,
        };
        let space = if qualifiers.is_empty() { "" } else { " " };
        Some(format!("{qualifiers}{space}{base}{declarator}"))
    }

    /// Functions, pointers to them and to members, and vectors.
    fn spell_as_printed(&mut self, ty: Ty<'u>) -> Option<String> {
        let locals = self.spelling.locals.len();
        for part in ty.pointee().into_iter().chain(ty.class()).chain(ty.signature()) {
            self.spell(part, String::new())?;
        }
        let printed = self.unit.print(ty);
        let is_writable =
            self.spelling.locals.len() == locals && !printed.contains("__attribute__");
        is_writable
            .then(|| format!("__typeof__({})", printed.replace("(anonymous namespace)::", "")))
    }

    fn spell_tagged(&mut self, ty: Ty<'u>) -> Option<String> {
        let declaration = ty.declaration()?;
        if !self.is_reachable(declaration) {
            let local = (self.id_of)(ty);
            if !self.spelling.locals.contains(&local) {
                self.spelling.locals.push(local);
            }
            return Some(Spelling::placeholder(local));
        }
        let path = if self.dialect == Dialect::C {
            declaration.name()
        } else {
            self.spell_path(declaration)?
        };
        // The keyword gets past a variable or function of the same name, as with `struct stat`.
        let usr = declaration.usr();
        let is_typedef = ["S", "U", "E"]
            .iter()
            .any(|key| usr.ends_with(&format!("@{key}A@{}", declaration.name())));
        let keyword = match declaration.kind() {
            _ if is_typedef || ty.arguments().is_some() => "",
            self::CXCursor_StructDecl => "struct ",
            self::CXCursor_ClassDecl => "class ",
            self::CXCursor_UnionDecl => "union ",
            _ => "enum ",
        };
        Some(format!("{keyword}{path}"))
    }

    /// Whether a path from the global namespace leads to it, with no placeholder in its scope.
    fn is_reachable(&mut self, declaration: Cursor<'u>) -> bool {
        let mut scope = declaration.parent();
        while let Some(outer) = scope.filter(|&outer| {
            is_transparent(outer) || (self.dialect == Dialect::C && outer.is_record())
        }) {
            scope = outer.parent();
        }
        !simple(declaration).is_empty()
            && (self.dialect != Dialect::Nvcc || !is_private(declaration))
            && scope.is_some_and(|outer| {
                outer.kind() == CXCursor_TranslationUnit
                    || (outer.is_record() && {
                        let mut probe = Speller {
                            unit: self.unit,
                            dialect: self.dialect,
                            id_of: self.id_of,
                            spelling: Spelling::default(),
                        };
                        probe.spell_tagged(outer.ty()).is_some() && probe.spelling.locals.is_empty()
                    })
            })
    }

    fn spell_path(&mut self, declaration: Cursor<'u>) -> Option<String> {
        if declaration.kind() == CXCursor_TranslationUnit {
            return Some(String::new());
        }
        let scope = self.spell_path(declaration.parent()?)?;
        // Generated code lies in the file's anonymous namespace, whose names there hide the global ones.
        if scope.is_empty()
            && declaration.kind() == CXCursor_Namespace
            && declaration.is_anonymous()
        {
            return Some(UNQUALIFIED.into());
        }
        if is_transparent(declaration) && !is_written_namespace(declaration) {
            return Some(scope);
        }
        self.spelling.is_private |= is_private(declaration);
        let arguments = if declaration.is_record() {
            self.spell_arguments(declaration.ty())?
        } else {
            String::new()
        };
        let scope = if scope == UNQUALIFIED { String::new() } else { scope + "::" };
        Some(format!("{scope}{}{arguments}", declaration.name()))
    }

    /// Types are spelled here; values and templates are taken from the compiler's own text.
    fn spell_arguments(&mut self, ty: Ty<'u>) -> Option<String> {
        let Some(arguments) = ty.arguments() else { return Some(String::new()) };
        let printed = self.unit.print(ty);
        let mut spelled = Vec::new();
        // A type that prints by a preferred name, like `std::string`, shows no arguments.
        let all_types = || arguments.iter().map(|argument| argument.map(|_| "")).collect();
        let texts = last_argument_list(&printed).or_else(all_types)?;
        for (argument, text) in arguments.into_iter().zip(texts) {
            spelled.push(match argument {
                Some(argument) => self.spell(argument, String::new())?,
                None if text.contains("(unnamed") || text.contains("(lambda") => return None,
                None if text.parse() == Ok(i64::MIN) => "(-9223372036854775807 - 1)".into(),
                None => {
                    self.spelling.is_private |=
                        text.contains("::") && self.dialect != Dialect::Nvcc;
                    let suffix = if text.parse::<u64>().is_ok() && text.parse::<i64>().is_err() {
                        "u"
                    } else {
                        ""
                    };
                    text.replace("(anonymous namespace)::", "") + suffix
                }
            });
        }
        Some(format!("<{}>", spelled.join(", ")))
    }
}

/// A template's argument that is a number. libclang gives none for those of a parameter pack.
pub fn printed_integer(unit: Cursor, ty: Ty, index: usize) -> Option<i64> {
    let printed = unit.print(ty);
    let digits = last_argument_list(&printed)?.get(index)?.trim_end_matches(['U', 'L']);
    digits.parse().ok().or_else(|| digits.parse::<u64>().ok().map(u64::cast_signed))
}

/// The arguments in the angle brackets that end `printed`.
fn last_argument_list(printed: &str) -> Option<Vec<&str>> {
    let bytes = printed.strip_suffix('>')?.as_bytes();
    let (mut arguments, mut end, mut depth) = (Vec::new(), bytes.len(), 0usize);
    for at in (0..bytes.len()).rev() {
        let is_quoted = at > 0 && bytes[at - 1] == b'\'' && bytes.get(at + 1) == Some(&b'\'');
        match bytes[at] {
            _ if is_quoted => {}
            b'>' if at > 0 && bytes[at - 1] == b'-' => {}
            b'>' | b')' | b']' | b'}' => depth += 1,
            b',' | b'<' if depth == 0 => {
                arguments.extend(Some(printed[at + 1..end].trim()).filter(|text| !text.is_empty()));
                end = at;
                if bytes[at] == b'<' {
                    arguments.reverse();
                    return Some(arguments);
                }
            }
            b'<' | b'(' | b'[' | b'{' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::last_argument_list as split;

    #[test]
    fn arguments_are_split_at_their_own_commas() {
        assert_eq!(
            split("A<int>::B<C<1, 2>, void (int, int), -1>").unwrap(),
            ["C<1, 2>", "void (int, int)", "-1"]
        );
        assert_eq!(split("A<'<', ',', '>'>").unwrap(), ["'<'", "','", "'>'"]);
        assert_eq!(split("std::less<>").unwrap(), [""; 0]);
        assert_eq!(split("Plain"), None);
    }
}
