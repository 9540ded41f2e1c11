//! Reads LLVM IR as clang prints it: one global, instruction or piece of metadata to a line.
//!
//! The versions in use are years apart, and their text has more in common than their libraries.

use std::collections::{HashMap, HashSet};

/// What `use_on_device` calls to end a thread.
pub const LEAVE: &str = "hpvm_dc_leave_kernel";

pub struct Function<'a> {
    pub name: &'a str,
    pub body: Vec<&'a str>,
}

#[derive(Default)]
pub struct Module<'a> {
    pub functions: Vec<Function<'a>>,
    /// Functions and variables that are not defined here.
    pub undefined: HashSet<&'a str>,
    pub metadata: HashMap<&'a str, &'a str>,
}

/// What a call instruction calls.
#[derive(PartialEq)]
pub enum Callee<'a> {
    Named(&'a str),
    Pointer,
}

/// Splits at the spaces outside all brackets and quotes.
pub fn words(line: &str) -> Vec<&str> {
    let (mut depth, mut is_quoted) = (0, false);
    let is_gap = |c| {
        match c {
            '"' => is_quoted = !is_quoted,
            '(' | '[' | '{' | '<' if !is_quoted => depth += 1,
            ')' | ']' | '}' | '>' if !is_quoted => depth -= 1,
            _ => {}
        }
        c == ' ' && depth == 0 && !is_quoted
    };
    line.split(is_gap).filter(|word| !word.is_empty()).collect()
}

/// What lies between the parenthesis that `text` starts with and its partner.
pub fn in_parentheses(text: &str) -> Option<&str> {
    let (mut depth, mut is_quoted) = (1, false);
    let is_partner = |c| {
        is_quoted ^= c == '"';
        depth += if is_quoted { 0 } else { i32::from(c == '(') - i32::from(c == ')') };
        depth == 0
    };
    let rest = text.strip_prefix('(')?;
    Some(&rest[..rest.find(is_partner)?])
}

/// The name that `text` starts with, with its quotes if it has them.
pub fn name_at(text: &str) -> &str {
    let end = match text.strip_prefix('"') {
        Some(rest) => rest.find('"').map(|end| end + 2),
        None => text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.$-".contains(c)),
    };
    &text[..end.unwrap_or(text.len())]
}

/// The globals that a line names.
pub fn globals(line: &str) -> impl Iterator<Item = &str> {
    line.split('@').skip(1).map(name_at)
}

pub fn callee(line: &str) -> Option<Callee<'_>> {
    let words = words(line);
    let call = words.iter().take(4).position(|word| ["call", "invoke"].contains(word))?;
    words[call..].iter().find_map(|&word| match word.split_at_checked(1)? {
        _ if word == "asm" => Some(None),
        ("@", rest) => Some(Some(Callee::Named(name_at(rest)))),
        // A cast of a function has its arguments right after it.
        ("(", rest) if rest.contains(")(") => Some(globals(rest).next().map(Callee::Named)),
        ("%", rest) if rest[name_at(rest).len()..].starts_with('(') => Some(Some(Callee::Pointer)),
        _ => None,
    })?
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (mut module, mut is_inside) = (Self::default(), false);
        for line in text.lines() {
            let name = || globals(line).next().unwrap_or_default();
            match module.functions.last_mut().filter(|_| is_inside) {
                Some(_) if line == "}" => is_inside = false,
                Some(function) => function.body.push(line),
                None if line.starts_with("define ") => {
                    module.functions.push(Function { name: name(), body: Vec::new() });
                    is_inside = true;
                }
                None if line.starts_with('!') => module.metadata.extend(line.split_once(" = ")),
                None if line.starts_with("declare ")
                    || (line.starts_with('@') && is_external(line)) =>
                {
                    module.undefined.insert(name());
                }
                None => {}
            }
        }
        module
    }

    /// For each function, the indexes of those that name it.
    pub fn users(&self) -> HashMap<&'a str, Vec<usize>> {
        let mut users: HashMap<_, Vec<_>> = HashMap::new();
        for (index, function) in self.functions.iter().enumerate() {
            for name in function.body.iter().flat_map(|line| globals(line)) {
                users.entry(name).or_default().push(index);
            }
        }
        users
    }
}

pub fn is_external(line: &str) -> bool {
    line.split(' ').nth(2).is_some_and(|linkage| ["external", "extern_weak"].contains(&linkage))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_names_its_callee() {
        for (line, expected) in [
            ("  %1 = tail call spir_func %struct.A* @f(i32 %x) #1", Some(Callee::Named("f"))),
            ("  call void (ptr, ...) @\"g h\"(ptr @s)", Some(Callee::Named("\"g h\""))),
            (
                "  call spir_func void bitcast (void (i8*)* @f to void (i32*)*)(i32* @x)",
                Some(Callee::Named("f")),
            ),
            ("  %call = invoke noundef float %5(ptr @object)", Some(Callee::Pointer)),
            ("  call void asm sideeffect \"exit;\", \"\"()", None),
            ("  store ptr @f, ptr %call", None),
        ] {
            assert!(callee(line) == expected, "{line}");
        }
    }
}
