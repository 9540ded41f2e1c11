//! A whole program: its types, variables, functions and metadata.

use super::{
    function::Function,
    layout::Layouts,
    op::{Operand, Value},
    syntax::{Type, names, renamed},
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
};

#[derive(Clone)]
pub struct Global {
    pub is_constant: bool,
    /// The optimizer may remove it, and knows all that is done to it.
    pub is_internal: bool,
    pub space: u32,
    pub ty: Type,
    /// A declaration has none.
    pub initializer: Option<String>,
    pub align: Option<u64>,
    pub section: Option<String>,
    /// Of a vtable: the nodes that say which classes it serves.
    pub type_nodes: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Module {
    pub data_layout: String,
    pub triple: String,
    pub layouts: Layouts,
    pub globals: BTreeMap<String, Global>,
    pub functions: BTreeMap<String, Function>,
    pub metadata: HashMap<String, String>,
}

impl Global {
    pub fn value(&self) -> Option<Operand<'_>> {
        Operand::parse(self.ty.clone(), self.initializer.as_ref()?)
    }
}

/// The nodes of metadata that a text names.
fn nodes(text: &str) -> impl Iterator<Item = &str> {
    let outside_strings = text.split('"').step_by(2);
    let words = outside_strings.flat_map(|part| part.split([' ', ',', '(', ')', '{', '}']));
    words.filter(|word| word.strip_prefix('!').is_some_and(|number| number.parse::<u32>().is_ok()))
}

/// All that `starts` lead to.
pub fn closure<'a, I: IntoIterator<Item = &'a str>>(
    starts: impl IntoIterator<Item = &'a str>,
    mut next: impl FnMut(&'a str) -> I,
) -> BTreeSet<&'a str> {
    let mut found: BTreeSet<_> = starts.into_iter().collect();
    let mut pending = Vec::from_iter(found.iter().copied());
    while let Some(name) = pending.pop() {
        pending.extend(next(name).into_iter().filter(|&other| found.insert(other)));
    }
    found
}

impl Module {
    pub fn definitions(&self) -> impl Iterator<Item = &Function> {
        self.functions.values().filter(|function| function.is_defined())
    }

    pub fn definitions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.functions.values_mut().filter(|function| function.is_defined())
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.functions.get(name).is_some_and(Function::is_defined)
            || self.globals.get(name).is_some_and(|global| global.initializer.is_some())
    }

    /// The globals that a function's code or a variable's value names.
    pub fn named_by<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let value = self.globals.get(name).and_then(|global| global.initializer.as_deref());
        let in_value = value.into_iter().flat_map(names).filter(|name| name.starts_with('@'));
        self.functions.get(name).into_iter().flat_map(Function::globals).chain(in_value)
    }

    pub fn reached<'a>(&'a self, starts: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        closure(starts, |name| self.named_by(name))
    }

    /// Removes the functions and variables that these do not reach.
    pub fn keep_reached(&mut self, starts: &[String]) {
        let reached = self.reached(starts.iter().map(String::as_str));
        let reached: BTreeSet<String> = reached.into_iter().map(Into::into).collect();
        self.functions.retain(|name, _| reached.contains(name));
        self.globals.retain(|name, _| reached.contains(name));
    }

    /// Wherever a name is used. Definitions keep theirs.
    pub fn rename_uses(&mut self, replacement: impl Fn(&str) -> Option<String>) {
        self.functions.values_mut().for_each(|function| function.rename(&replacement));
        for value in self.globals.values_mut().filter_map(|global| global.initializer.as_mut()) {
            *value = renamed(value, &replacement);
        }
    }

    /// Takes over the definitions that this module lacks and `library` has.
    pub fn link(&mut self, library: &Self) {
        let missing = self.functions.keys().chain(self.globals.keys());
        let missing = missing.filter(|name| !self.is_defined(name)).cloned().collect::<Vec<_>>();
        let is_wanted = |name: &&str| !self.is_defined(name);
        let starts = missing.iter().map(String::as_str);
        for name in closure(starts, |name| library.named_by(name).filter(is_wanted)) {
            if let Some(function) = library.functions.get(name) {
                self.functions.insert(name.into(), function.clone());
            }
            if let Some(global) = library.globals.get(name) {
                self.globals.insert(name.into(), global.clone());
            }
        }
        self.layouts.named.extend(library.layouts.named.clone());
    }

    /// The text of a string constant that an operand points to.
    pub fn text_at(&self, pointer: &Operand) -> Option<String> {
        match self.globals.get(pointer.text).filter(|own| own.is_constant)?.value()?.value {
            Value::Bytes(bytes) => {
                Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into())
            }
            _ => None,
        }
    }

    /// Removes the line tables, and all else that is attached to instructions but the `kept` kinds.
    pub fn strip(&mut self, kept: &[&str]) {
        for function in self.functions.values_mut() {
            function.debug = None;
            for instruction in function.instructions_mut() {
                let each = kept.iter().filter_map(|kind| {
                    instruction.attachment(kind).map(|node| format!(", !{kind} {node}"))
                });
                instruction.attachments = each.collect();
            }
        }
        self.metadata.retain(|_, node| !node.trim_start_matches("distinct ").starts_with("!DI"));
        // A loop's hints start with its place.
        let is_gone = |item: &&str| nodes(item).any(|node| !self.metadata.contains_key(node));
        let lists = self.metadata.iter().filter_map(|(name, node)| {
            let items = node.strip_prefix("distinct !{")?.strip_suffix('}')?.split(", ");
            let items: Vec<_> = items.filter(|item| !is_gone(item)).collect();
            Some((name.clone(), format!("distinct !{{{}}}", items.join(", "))))
        });
        self.metadata.extend(lists.collect::<Vec<_>>());
    }

    fn write_metadata(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let starts = self.definitions().flat_map(|function| {
            let attached = function.instructions().flat_map(|own| {
                let operands = Some(own.text.as_str()).filter(|text| text.contains("metadata !"));
                nodes(&own.attachments).chain(operands.into_iter().flat_map(nodes))
            });
            attached.chain(function.debug.as_deref())
        });
        let text = |name: &str| self.metadata.get(name).map_or("!{}", String::as_str);
        let used = closure(starts, |name| nodes(text(name)));
        used.iter().try_for_each(|name| writeln!(f, "{name} = {}", text(name)))?;
        if let Some(unit) = used.iter().find(|name| text(name).contains("!DICompileUnit(")) {
            writeln!(f, "!llvm.dbg.cu = !{{{unit}}}\n!llvm.module.flags = !{{!{}}}", i32::MAX)?;
            writeln!(f, "!{} = !{{i32 2, !\"Debug Info Version\", i32 3}}", i32::MAX)?;
        }
        Ok(())
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // The temporary folder's name must not reach an image.
        writeln!(f, "source_filename = \"kernels\"")?;
        writeln!(f, "target datalayout = \"{}\"", self.data_layout)?;
        writeln!(f, "target triple = \"{}\"\n", self.triple)?;
        self.layouts.named.iter().try_for_each(|(name, ty)| writeln!(f, "{name} = type {ty}"))?;
        for (name, global) in &self.globals {
            let linkage = match global.initializer {
                None => "external ",
                _ if name.starts_with("@llvm.") => "appending ",
                _ if global.is_internal => "internal ",
                _ => "",
            };
            let kind = if global.is_constant { "constant" } else { "global" };
            let Global { space, ty, .. } = global;
            let value = global.initializer.as_deref().unwrap_or_default();
            write!(f, "{name} = {linkage}addrspace({space}) {kind} {ty} {value}")?;
            global.section.iter().try_for_each(|name| write!(f, ", section \"{name}\""))?;
            global.align.iter().try_for_each(|align| write!(f, ", align {align}"))?;
            writeln!(f)?;
        }
        self.functions.values().try_for_each(|function| function.fmt(f))?;
        self.write_metadata(f)
    }
}
