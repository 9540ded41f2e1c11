//! Reads a module from the text that clang prints.
//!
//! It leaves out what matters only to a linker or to the host's processor. Every definition becomes
//! internal, and everything gets a name, so that code can be put anywhere.

use super::{
    function::{Block, Function, Parameter},
    module::{Global, Module},
    syntax::{Type, Words, prefixed, renamed},
};
use std::collections::HashMap;

/// By `#N`.
type Groups<'a> = HashMap<&'a str, Vec<&'a str>>;

/// With the attributes in quotes, these are about the host's machine code.
const HOST_ATTRIBUTES: [&str; 6] =
    ["uwtable", "ssp", "alignstack", "optnone", "sanitize", "vscale"];

fn group(text: &str) -> Vec<&str> {
    let mut words = Words(text.trim_matches(['{', '}']));
    let all = std::iter::from_fn(|| Some(words.attribute()).filter(|own| !own.is_empty()));
    let is_kept = |own: &&str| {
        !own.starts_with('"') && !HOST_ATTRIBUTES.iter().any(|start| own.starts_with(start))
    };
    all.filter(is_kept).collect()
}

/// What follows `define` or `declare`.
fn heading(text: &str, groups: &Groups) -> Option<Function> {
    let mut words = Words(text);
    words.flags();
    let (result, name) = (words.ty()?, words.take().into());
    words.expect("(")?;
    let parameter = |words: &mut Words| {
        if words.accept("...") {
            return Some(None);
        }
        let ty = words.ty()?;
        let attributes = words.attributes(|word| word.starts_with(['%', ',', ')'])).into();
        let name = if words.peek().starts_with('%') { words.take() } else { "" }.into();
        Some(Some(Parameter { ty, attributes, name }))
    };
    let parameters = words.list(")", parameter)?;
    let (mut attributes, mut debug) = (Vec::new(), None);
    loop {
        match words.take() {
            "" => break,
            "!dbg" => debug = Some(words.take().into()),
            word => {
                attributes.extend(groups.get(word).into_iter().flatten().map(|&own| own.into()))
            }
        }
    }
    Some(Function {
        name,
        linkage: "internal".into(),
        result,
        is_variadic: parameters.last().is_some_and(Option::is_none),
        parameters: parameters.into_iter().flatten().collect(),
        attributes,
        debug,
        blocks: Vec::new(),
    })
}

fn plain_call(line: &str, groups: &Groups) -> String {
    let mut line = line.to_owned();
    for (old, new) in [
        ("musttail call ", "call "),
        ("notail call ", "call "),
        ("tail call ", "call "),
        (" fastcc ", " "),
        (" coldcc ", " "),
    ] {
        if let Some(at) = line.find(old).filter(|&at| !line[..at].contains('"')) {
            line.replace_range(at..at + old.len(), new);
        }
    }
    if let Some(at) = line.rfind(") #") {
        let name = Words(&line[at + 1..]).peek();
        let words = groups.get(name).map(|all| all.join(" ")).unwrap_or_default();
        line.replace_range(at + 2..at + 2 + name.len(), &words);
    }
    line
}

fn blocks(function: &Function, lines: &[&str], groups: &Groups) -> Vec<Block> {
    let is_numbered = |own: &&Parameter| own.name[1..].parse::<u32>().is_ok();
    let mut code = format!("{}:", function.parameters.iter().filter(is_numbered).count());
    for (index, line) in lines.iter().enumerate() {
        let label = Words(line).peek();
        match line.trim_start() {
            "" => {}
            _ if line[label.len()..].starts_with(':') => {
                code.truncate(if index == 0 { 0 } else { code.len() });
                code.extend(["\n", label, ":"]);
            }
            // The cases of a switch.
            text if line.starts_with("    ") || text.starts_with(']') => code.extend([" ", text]),
            text if text.contains("call ") => code.extend(["\n", &plain_call(text, groups)]),
            text => code.extend(["\n", text]),
        }
    }
    let mut blocks = Vec::new();
    Block::append(&mut blocks, &code, "");
    blocks
}

/// What follows the `=`. An alias gives the name that it stands for.
fn global(text: &str) -> Option<Result<Global, &str>> {
    let mut words = Words(text);
    let flags = words.attributes(|word| ["global", "constant", "alias", "ifunc"].contains(&word));
    let is_constant = match words.take() {
        "alias" => return super::syntax::names(text).find(|own| own.starts_with('@')).map(Err),
        kind => kind == "constant",
    };
    let ty = words.ty()?;
    let start = words;
    let mut depth = 0;
    while !(words.peek().is_empty() || depth == 0 && words.peek().starts_with([',', '#'])) {
        match words.take() {
            "(" | "[" | "{" | "<" => depth += 1,
            ")" | "]" | "}" | ">" => depth -= 1,
            _ => {}
        }
    }
    // Such a vtable is another file's, and so are its functions.
    let is_foreign = flags.contains("available_externally") && text.contains("!type ");
    let initializer =
        Some(words.since(start)).filter(|own| !own.is_empty() && !is_foreign).map(Into::into);
    let space = flags.split_once("addrspace(").and_then(|(_, rest)| Words(rest).number());
    let mut global = Global {
        is_constant,
        is_internal: true,
        space: space.unwrap_or(0) as u32,
        ty,
        initializer,
        align: None,
        section: None,
        type_nodes: Vec::new(),
    };
    loop {
        match words.take() {
            "" => return Some(Ok(global)),
            "align" => global.align = words.number(),
            "section" => global.section = Some(words.take().trim_matches('"').into()),
            "!type" => global.type_nodes.push(words.take().into()),
            _ => {}
        }
    }
}

impl Module {
    pub fn read(text: &str) -> Self {
        let is_free = |prefix: &String| !text.contains(prefix.as_str());
        let prefix = (0..).map(|round| format!("_{round}_.")).find(is_free).unwrap_or_default();
        let mut module = Self::default();
        let aliases = module.read_definitions(text);
        let numbered = |name: &str| name[1..].parse::<u32>().ok().map(|_| prefixed(name, &prefix));
        module.rename_uses(|name| aliases.get(name).cloned().or_else(|| numbered(name)));
        let globals = std::mem::take(&mut module.globals).into_iter();
        module.globals =
            globals.map(|(name, own)| (numbered(&name).unwrap_or(name), own)).collect();
        module
    }

    /// Like `read`, with `prefix` before the names of types and of the variables that only it uses.
    pub fn read_library(text: &str, prefix: &str) -> Self {
        let own =
            text.lines().filter(|line| line.contains(" = type ") || line.contains(" = private "));
        let own: Vec<_> = own.map(|line| Words(line).peek()).collect();
        let mut module =
            Self::read(&renamed(text, |name| own.contains(&name).then(|| prefixed(name, prefix))));
        module.strip(&[]);
        module
    }

    /// Adds the definitions and declarations of a pass's own text. A declaration replaces nothing.
    pub fn add(&mut self, text: &str) {
        let lines = text.lines().map(str::trim).collect::<Vec<_>>();
        self.read_definitions(&lines.join("\n"));
    }

    /// Gives the aliases.
    fn read_definitions(&mut self, text: &str) -> HashMap<String, String> {
        let groups =
            text.lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = "));
        let groups: Groups = groups.map(|(name, text)| (name, group(text))).collect();
        let (mut lines, mut aliases) = (text.lines(), HashMap::new());
        while let Some(line) = lines.next() {
            let mut words = Words(line);
            let name = words.take();
            match (name, name.as_bytes().first()) {
                ("define" | "declare", _) => {
                    let is_inside = |line: &&str| *line != "}";
                    let code: Vec<_> = if name == "define" {
                        lines.by_ref().take_while(is_inside).collect()
                    } else {
                        Vec::new()
                    };
                    let Some(mut function) = heading(words.0, &groups) else { continue };
                    if name == "define" {
                        function.blocks = blocks(&function, &code, &groups);
                    } else if self.functions.contains_key(&function.name) {
                        continue;
                    }
                    function.debug.take_if(|_| name == "declare");
                    self.functions.insert(function.name.clone(), function);
                }
                ("target", _) => {
                    let [kind, _, value] = [(); 3].map(|()| words.take().trim_matches('"'));
                    if kind == "triple" {
                        self.triple = value.into();
                    } else {
                        self.data_layout = value.into();
                        self.layouts.widest_align = if value.contains("i128:128") { 16 } else { 8 };
                    }
                }
                _ if !words.accept("=") => {}
                (_, Some(b'!')) => _ = self.metadata.insert(name.into(), words.0.trim().into()),
                (_, Some(b'%')) if words.accept("type") => {
                    let empty = Type::Struct { is_packed: false, fields: [].into() };
                    self.layouts.named.insert(name.into(), words.ty().unwrap_or(empty));
                }
                (_, Some(b'@')) => match global(words.0) {
                    Some(Ok(global)) => _ = self.globals.insert(name.into(), global),
                    Some(Err(target)) => _ = aliases.insert(name.into(), target.into()),
                    None => {}
                },
                _ => {}
            }
        }
        aliases
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everything_gets_a_name_and_loses_what_is_the_hosts() {
        let module = Module::read(
            "@0 = private unnamed_addr constant [2 x i8] c\",\\00\", comdat, align 1, !type !3\n\
             @a = alias void (i32), ptr @f\n\
             define linkonce_odr fastcc noundef i32 @f(i32 noundef %0) unnamed_addr #0 comdat {\n  \
               switch i32 %0, label %2 [\n    i32 1, label %2\n  ], !prof !4\n\n\
             2:     ; preds = %1\n  \
               %3 = tail call fastcc i32 @a(ptr @0) #0, !dbg !5\n  ret i32 %3\n}\n\
             attributes #0 = { cold memory(read) uwtable \"target-cpu\"=\"x86-64\" }\n",
        );
        assert_eq!(module.globals["@_0_.0"].type_nodes, ["!3"]);
        assert_eq!(
            module.functions["@f"].to_string().replace("_0_.", ""),
            "\ndefine internal i32 @f(i32 noundef %0) cold memory(read) {\n1:\n  \
             switch i32 %0, label %2 [ i32 1, label %2 ], !prof !4\n2:\n  \
             %3 = call i32 @f(ptr @0) cold memory(read), !dbg !5\n  ret i32 %3\n}\n"
        );
    }
}
