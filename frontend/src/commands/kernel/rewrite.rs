//! Edits LLVM IR before it is linked, and after.

use super::ir::{self, Callee, LEAVE, Module, globals, is_external, name_at, words};
use std::collections::{HashMap, HashSet};

/// All that `starts` lead to.
fn closure<'a, I: IntoIterator<Item = &'a str>>(
    starts: Vec<&'a str>,
    next: impl Fn(&'a str) -> I,
) -> HashSet<&'a str> {
    let (mut found, mut pending): (HashSet<_>, _) = (starts.iter().copied().collect(), starts);
    while let Some(name) = pending.pop() {
        pending.extend(next(name).into_iter().filter(|&other| found.insert(other)));
    }
    found
}

/// Keeps the definitions that the functions whose names start with `prefix` reach. Clang 15 writes
/// invalid SPIR for much that only a host does, and could not read the rest back.
pub fn prune(text: &str, prefix: &str) -> String {
    // Each line, with the global whose definition it is a part of.
    let mut function = None;
    let lines = text.lines().map(|line| {
        let name = || globals(line).next();
        function = if line.starts_with("define ") { name() } else { function };
        let owner = if line.starts_with('@') { name() } else { function };
        function.take_if(|_| line == "}");
        (owner, line)
    });
    let lines: Vec<_> = lines.filter(|line| !line.1.starts_with("module asm")).collect();
    let mut named: HashMap<_, Vec<_>> = HashMap::new();
    for &(owner, line) in &lines {
        owner.into_iter().for_each(|owner| named.entry(owner).or_default().extend(globals(line)));
    }
    let starts = named.keys().copied().filter(|name| name.starts_with(prefix)).collect();
    let reached = closure(starts, |name| named.get(name).into_iter().flatten().copied());
    let kept =
        lines.into_iter().filter(|(owner, _)| owner.is_none_or(|name| reached.contains(name)));
    kept.flat_map(|(_, line)| [line, "\n"]).collect()
}

/// The declaration of a variable that may change, given its definition.
fn as_declaration(line: &str) -> Option<String> {
    let words = words(line);
    let kind = words.iter().position(|word| ["global", "constant", "alias"].contains(word))?;
    if words[kind] != "global" || is_external(line) {
        return None;
    }
    let space = words[..kind].iter().find(|word| word.starts_with("addrspace(")).unwrap_or(&"");
    Some(format!(
        "{} = external {space} global {}",
        words[0],
        type_at(&words[kind + 1..]).join(" ")
    ))
}

/// The words of the type that they start with. A pointer's may be several.
fn type_at<'w, 't>(words: &'w [&'t str]) -> &'w [&'t str] {
    let is_suffix = |word: &&&str| word.starts_with("addrspace(") || word.starts_with('(');
    &words[..words.len().min(1 + words.iter().skip(1).take_while(is_suffix).count())]
}

/// Whether what follows a `bitcast` changes a pointer's address space, which it may not.
fn crosses_spaces(cast: &str) -> bool {
    let words = words(ir::in_parentheses(cast).unwrap_or(cast));
    // The last star is the pointer's own.
    let space = |words: &[&str]| {
        let (number, stars) = type_at(words).last()?.strip_prefix("addrspace(")?.split_once(')')?;
        number.parse::<u32>().ok().filter(|_| !stars.starts_with("**"))
    };
    words
        .iter()
        .position(|&word| word == "to")
        .is_some_and(|to| space(&words) != space(&words[to + 1..]))
}

/// Mends what clang 15 gets wrong around atomics, exceptions and type information: casts, and calls
/// of its own that lack SPIR's convention, which the optimizer would take for unreachable.
fn mended(line: &str) -> String {
    let mut out = String::new();
    let mut rest = line;
    while let Some((before, cast)) = rest.split_once("bitcast ") {
        out += before;
        out += if crosses_spaces(cast) { "addrspacecast " } else { "bitcast " };
        rest = cast;
    }
    out += rest;
    match ir::callee(line) {
        Some(Callee::Named(name))
            if !name.starts_with("llvm.") && !line.contains(" spir_func ") =>
        {
            out.replacen("call ", "call spir_func ", 1)
        }
        _ => out,
    }
}

/// Makes code fit for linking. Each variable becomes a declaration, or the optimizer would take its
/// first value for its only one. In SPIR, all that may end a thread is inlined.
pub fn prepare(text: &str, is_spir: bool) -> String {
    let module = Module::parse(text);
    let users = module.users();
    let inlined = closure(vec![LEAVE], |name| {
        users.get(name).into_iter().flatten().map(|&index| module.functions[index].name)
    });
    let edited = text.lines().map(|line| match line.rsplit_once(" #") {
        _ if line.starts_with('@') => as_declaration(line).unwrap_or_else(|| line.into()),
        _ if !is_spir => line.into(),
        _ if line.starts_with("attributes ") => {
            line.replace(" noinline ", " ").replace(" optnone ", " ")
        }
        Some((head, rest))
            if line.starts_with("define ")
                && globals(line).take(1).all(|name| inlined.contains(name)) =>
        {
            format!("{head} alwaysinline #{rest}")
        }
        _ if line.starts_with("  ") => mended(line),
        _ => line.into(),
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
        out += &renamed(line, names);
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
    fn only_casts_between_address_spaces_are_changed() {
        for (line, casts) in [
            ("  %2 = bitcast i32 addrspace(4)* %1 to i32*, !dbg !3", 1),
            ("  %2 = bitcast %\"a b\"* %1 to i8 addrspace(4)*", 1),
            ("  store i8 addrspace(4)* bitcast ({ i8*, i8* }* @t to i8 addrspace(4)*), i8** %1", 1),
            ("  store i8* bitcast (i32 addrspace(4)** @t to i8*), i8** %1", 0),
            ("  %2 = bitcast i32 addrspace(4)** %1 to i8*", 0),
            ("  %2 = bitcast i32 addrspace(4)* %1 to i8 addrspace(4)*", 0),
            ("  %2 = bitcast float %1 to i32", 0),
            (
                "  call void bitcast (void (i8*)* @f to void (i8 addrspace(4)*)*)(i8 addrspace(4)* %1)",
                0,
            ),
        ] {
            assert_eq!(mended(line).matches("addrspacecast").count(), casts, "{line}");
        }
    }
}
