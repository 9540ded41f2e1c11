//! Reads the names of C++ types as the demangler writes them.
#![forbid(unsafe_code)]

/// The standard templates' default arguments, which stored names leave out.
const DEFAULTS: [&str; 6] =
    ["allocator<", "char_traits<", "less<", "hash<", "equal_to<", "default_delete<"];
const UNWRITTEN_SCOPES: [&str; 3] = ["(anonymous namespace)", "__1", "__cxx11"];

/// Splits at each `separator` that lies in no brackets.
fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, symbol) in text.char_indices() {
        depth += i32::from("<({".contains(symbol)) - i32::from(">)}".contains(symbol));
        if depth == 0 && at >= start && text[at..].starts_with(separator) {
            parts.push(text[start..at].trim());
            start = at + separator.len();
        }
    }
    parts.push(text[start..].trim());
    parts
}

/// The last name without its scope, and its template arguments.
pub fn template(name: &str) -> (&str, Vec<&str>) {
    let last = split(name, "::").pop().unwrap_or_default();
    match last.strip_suffix('>').and_then(|open| open.split_once('<')) {
        Some((name, arguments)) => (name, split(arguments, ",")),
        None => (last, Vec::new()),
    }
}

fn is_function(scope: &str) -> bool {
    scope == "main"
        || (!UNWRITTEN_SCOPES.contains(&scope) && split(scope, " const")[0].ends_with(')'))
}

/// Whether a function declares it.
pub fn is_local(name: &str) -> bool {
    split(name, "::").into_iter().any(is_function)
}

/// The name as a schema has it. It recurses on how template arguments nest.
pub fn as_stored(name: &str) -> String {
    let name = name.trim_end_matches(" volatile").trim_end_matches(" const");
    if let Some(pointee) = name.strip_suffix(['*', '&']) {
        return as_stored(pointee) + "*";
    }
    // An enum's value has a cast before it.
    let value =
        name.strip_prefix('(').and_then(|cast| cast.rsplit_once(')')).map_or(name, |(_, n)| n);
    let digits = value.trim_end_matches(['u', 'l']);
    if digits.parse::<i128>().is_ok() {
        return digits.into();
    }
    let mut scopes = split(name, "::");
    scopes.drain(..scopes.iter().rposition(|scope| is_function(scope)).map_or(0, |last| last + 1));
    scopes.retain(|scope| !UNWRITTEN_SCOPES.contains(scope));
    let is_standard = scopes.first() == Some(&"std");
    let is_default = |own: &String| {
        own.strip_prefix("std::")
            .is_some_and(|own| DEFAULTS.iter().any(|name| own.starts_with(name)))
    };
    let scopes = scopes.into_iter().map(|scope| {
        let (name, arguments) = template(scope);
        let mut arguments: Vec<_> = arguments.into_iter().map(as_stored).collect();
        while is_standard
            && arguments.len() > 1
            && arguments.pop_if(|last| is_default(last)).is_some()
        {}
        match (name, arguments.join(",").as_str()) {
            ("false", "") => "0".into(),
            ("true", "") => "-1".into(),
            (_, "") => name.into(),
            ("basic_string", "char") => "string".into(),
            (_, arguments) => format!("{name}<{arguments}>"),
        }
    });
    scopes.collect::<Vec<String>>().join("::")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_demangled_name_becomes_a_stored_one() {
        for (demangled, stored) in [
            ("ast::(anonymous namespace)::Leaf const", "ast::Leaf"),
            ("(anonymous namespace)::Leaf", "Leaf"),
            ("parse(std::pair<int, int>) const::Leaf", "Leaf"),
            ("Tree<unsigned long>::Node<3ul, (ast::Kind)2>", "Tree<unsigned long>::Node<3,2>"),
            (
                "Box<std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> > const*>",
                "Box<std::string*>",
            ),
        ] {
            assert_eq!(as_stored(demangled), stored);
        }
        assert_eq!(
            ["main::A", "f()::A", "(anonymous namespace)::A"].map(is_local),
            [true, true, false]
        );
    }
}
