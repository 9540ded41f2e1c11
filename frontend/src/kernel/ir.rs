//! Reads and edits LLVM IR as clang prints it: one global, instruction or piece of metadata to a line.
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
fn words(line: &str) -> Vec<&str> {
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

/// The name that `text` starts with, with its quotes if it has them.
fn name_at(text: &str) -> &str {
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

    /// The functions that lead to `name`, through any number of calls.
    fn leading_to(&self, name: &'a str) -> HashSet<&'a str> {
        let (users, mut found, mut pending) = (self.users(), HashSet::new(), vec![name]);
        while let Some(name) = pending.pop() {
            let callers =
                users.get(name).into_iter().flatten().map(|&index| self.functions[index].name);
            pending.extend(callers.filter(|&caller| found.insert(caller)));
        }
        found
    }
}

fn is_external(line: &str) -> bool {
    line.split(' ').nth(2).is_some_and(|linkage| ["external", "extern_weak"].contains(&linkage))
}

/// The declaration of a variable that may change, given its definition.
fn as_declaration(line: &str) -> Option<String> {
    let words = words(line);
    let kind = words.iter().position(|word| ["global", "constant", "alias"].contains(word))?;
    if words[kind] != "global" || is_external(line) {
        return None;
    }
    let space = words[..kind].iter().find(|word| word.starts_with("addrspace(")).unwrap_or(&"");
    // A pointer's type may run on over several words.
    let is_suffix = |word: &&&str| word.starts_with("addrspace(") || word.starts_with('(');
    let more = words.get(kind + 2..)?.iter().take_while(is_suffix).count();
    Some(format!(
        "{} = external {space} global {}",
        words[0],
        words[kind + 1..kind + 2 + more].join(" ")
    ))
}

/// Clang 15 gives a thrown object to its constructor by a cast that SPIR does not allow.
fn crosses_spaces(line: &str) -> bool {
    let Some((_, cast)) = line.split_once(" = bitcast ") else { return false };
    let words = words(cast.split(", !").next().unwrap_or(cast));
    matches!(words[..], [from, _, "to", _, "addrspace(4)*"] if from.ends_with('*'))
}

/// Makes the user's code fit for linking, so that only what the kernels reach is taken.
///
/// The host's constructors go. Each variable becomes a declaration, or the optimizer would take its
/// first value for its only one. With `inline_exits`, all that may end a thread is inlined.
pub fn prepare(text: &str, inline_exits: bool) -> String {
    let inlined = if inline_exits { Module::parse(text).leading_to(LEAVE) } else { HashSet::new() };
    let edited = text
        .lines()
        .filter(|line| !line.starts_with("@llvm.") && !line.starts_with("module asm"))
        .map(|line| {
            let name = || globals(line).next().unwrap_or_default();
            match line.rsplit_once(" #") {
                _ if line.starts_with('@') => as_declaration(line).unwrap_or_else(|| line.into()),
                _ if inline_exits && line.starts_with("attributes ") => {
                    line.replace(" noinline ", " ").replace(" optnone ", " ")
                }
                Some((head, rest)) if line.starts_with("define ") && inlined.contains(name()) => {
                    format!("{head} alwaysinline #{rest}")
                }
                _ if crosses_spaces(line) => line.replacen(" = bitcast ", " = addrspacecast ", 1),
                _ => line.into(),
            }
        });
    edited.map(|line| line + "\n").collect()
}

/// Makes the linked code an image's: entry point N gets `names[N]`, and `LEAVE` ends the thread.
pub fn finish(text: &str, names: &[&str], is_opencl: bool) -> String {
    // The temporary folder's name must not reach the image.
    let (mut out, mut has_left) = (String::from("source_filename = \"kernels\"\n"), false);
    for line in text.lines().skip_while(|line| !line.starts_with("target ")) {
        let is_declaration = line.starts_with("declare ");
        let line = match globals(line).next() {
            Some(LEAVE) if is_declaration => continue,
            Some(LEAVE) if is_opencl => {
                has_left = true;
                continue;
            }
            Some(LEAVE) => "  call void asm sideeffect \"exit;\", \"~{memory}\"()",
            // Every such call has been inlined into an entry point, and `unreachable` follows it.
            _ if std::mem::take(&mut has_left) => "  ret void",

            _ => line,
        };
        out += &renamed(&line, names);
        out.push('\n');
    }
    out
}

/// Whatever has a kernel's name already is internal, and steps aside.
fn renamed(line: &str, names: &[&str]) -> String {
    // A string may hold anything.
    let (code, string) =
        line.split_at(line.find(" c\"").filter(|_| line.starts_with('@')).unwrap_or(line.len()));
    let pieces = code.split('@').enumerate().map(|(index, piece)| {
        let name = name_at(piece);
        let entry = name
            .strip_prefix("hpvm_dc_entry_")
            .and_then(|number| names.get(number.parse::<usize>().ok()?));
        match entry {
            _ if index == 0 => piece.into(),
            Some(own) => format!("@{own}{}", &piece[name.len()..]),
            None if names.contains(&name) => format!("@hpvm_dc_body_{piece}"),
            None => format!("@{piece}"),
        }
    });
    pieces.chain([string.into()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_becomes_a_declaration_and_a_constant_stays() {
        for (definition, declaration) in [
            ("@a = internal global i32 2, align 4", Some("@a = external  global i32")),
            (
                "@b = dso_local addrspace(1) global i8 addrspace(4)* null",
                Some("@b = external addrspace(1) global i8 addrspace(4)*"),
            ),
            (
                "@c = global [2 x { i8, %\"a b\" }] zeroinitializer, comdat",
                Some("@c = external  global [2 x { i8, %\"a b\" }]"),
            ),
            ("@d = global void (i32)* @f", Some("@d = external  global void (i32)*")),
            ("@e = private constant [9 x i8] c\" global \\00\"", None),
            ("@f = external global i32, align 4", None),
        ] {
            assert_eq!(as_declaration(definition).as_deref(), declaration);
        }
    }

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
