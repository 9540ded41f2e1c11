//! A function's code, and the ways to edit it.

use super::{
    op::{Call, Op},
    syntax::{Type, Words, listed, names, renamed},
};
use std::{collections::HashMap, fmt};

#[derive(Clone)]
pub struct Instruction {
    pub result: Option<String>,
    pub text: String,
    /// Such as `, !dbg !5, !tbaa !6`.
    pub attachments: String,
}

#[derive(Clone)]
pub struct Block {
    pub label: String,
    pub instructions: Vec<Instruction>,
}

#[derive(Clone)]
pub struct Parameter {
    pub ty: Type,
    pub attributes: String,
    pub name: String,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// Such as `internal`, or a calling convention.
    pub linkage: String,
    pub result: Type,
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
    pub attributes: Vec<String>,
    /// Its `DISubprogram`.
    pub debug: Option<String>,
    /// A declaration has none.
    pub blocks: Vec<Block>,
}

impl Instruction {
    pub fn parse(line: &str) -> Self {
        let mut words = Words(line);
        let result = line.starts_with('%').then(|| [words.take(), words.take()][0].into());
        let whole = words.0.trim();
        let mut text = whole;
        while let Some((before, _)) =
            text.rsplit_once(", !").filter(|own| !own.1.contains(['"', ')']))
        {
            text = before;
        }
        Self { result, text: text.into(), attachments: whole[text.len()..].into() }
    }

    pub fn op(&self) -> Op<'_> {
        Op::parse(&self.text)
    }

    pub fn is(&self, opcode: &str) -> bool {
        self.text.strip_prefix(opcode).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    }

    pub fn call(&self) -> Option<Call<'_>> {
        if let Op::Call(call) = self.is("call").then(|| self.op())? { Some(call) } else { None }
    }

    /// Much quicker than `call` where it calls another function.
    pub fn call_of(&self, callee: &str) -> Option<Call<'_>> {
        self.text.contains(callee).then(|| self.call())?.filter(|call| call.name() == Some(callee))
    }

    pub fn attachment(&self, kind: &str) -> Option<&str> {
        self.attachments.split(", !").find_map(|own| own.strip_prefix(kind)?.strip_prefix(' '))
    }

    /// What starts an instruction that gives the same result.
    pub fn assigned(&self) -> String {
        self.result.as_ref().map(|name| format!("{name} = ")).unwrap_or_default()
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}{}", self.assigned(), self.text, self.attachments)
    }
}

impl Block {
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), instructions: Vec::new() }
    }

    /// One for each edge.
    pub fn successors(&self) -> impl Iterator<Item = &str> {
        let text = self.instructions.last().map_or("", |last| last.text.as_str());
        text.split("label ")
            .skip(1)
            .map(|rest| Words(rest).peek())
            .filter(|own| own.starts_with('%'))
    }

    pub fn phis(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.instructions.iter_mut().take_while(|own| own.is("phi"))
    }

    /// Adds lines to the last block. A line such as `name:` starts another.
    pub fn append(blocks: &mut Vec<Self>, code: &str, attachments: &str) {
        for line in code.lines().map(str::trim).filter(|line| !line.is_empty()) {
            match (line.strip_suffix(':'), blocks.last_mut()) {
                (Some(label), _) => {
                    blocks.push(Self::new(format!("%{}", label.trim_start_matches('%'))))
                }
                (None, last) => {
                    let mut instruction = Instruction::parse(line);
                    if instruction.attachment("dbg").is_none() {
                        instruction.attachments += attachments;
                    }
                    last.into_iter().for_each(|last| last.instructions.push(instruction.clone()));
                }
            }
        }
    }
}

impl Function {
    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions)
    }

    /// The functions and variables that it names.
    pub fn globals(&self) -> impl Iterator<Item = &str> {
        self.instructions().flat_map(|own| names(&own.text)).filter(|name| name.starts_with('@'))
    }

    /// Puts the code that `replacement` gives in the place of an instruction. That may start blocks,
    /// and has the same source line.
    pub fn rewrite(&mut self, mut replacement: impl FnMut(&Instruction) -> Option<String>) {
        let (mut blocks, mut ends) = (Vec::new(), HashMap::new());
        for block in std::mem::take(&mut self.blocks) {
            let first = blocks.len();
            blocks.push(Block::new(block.label));
            for instruction in block.instructions {
                let last = blocks.len() - 1;
                match replacement(&instruction) {
                    None => blocks[last].instructions.push(instruction),
                    Some(code) => {
                        let line = instruction.attachment("dbg").map(|own| format!(", !dbg {own}"));
                        Block::append(&mut blocks, &code, &line.unwrap_or_default());
                    }
                }
            }
            if let [first, .., last] = &blocks[first..] {
                ends.insert(first.label.clone(), last.label.clone());
            }
        }
        for phi in blocks.iter_mut().flat_map(Block::phis).filter(|_| !ends.is_empty()) {
            phi.text = renamed(&phi.text, |name| ends.get(name).cloned());
        }
        self.blocks = blocks;
    }

    /// Puts code without labels before all else.
    pub fn prepend(&mut self, code: &str) {
        let mut new = vec![Block::new("")];
        Block::append(&mut new, code, "");
        self.blocks[0].instructions.splice(0..0, new.swap_remove(0).instructions);
    }

    /// Wherever a name stands in its parameters and its code.
    pub fn rename(&mut self, replacement: impl Fn(&str) -> Option<String>) {
        let edit = |text: &mut String| *text = renamed(text, &replacement);
        for Parameter { name, attributes, .. } in &mut self.parameters {
            edit(name);
            edit(attributes);
        }
        for block in &mut self.blocks {
            edit(&mut block.label);
            for instruction in &mut block.instructions {
                instruction.result.iter_mut().chain([&mut instruction.text]).for_each(edit);
            }
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parameters = self.parameters.iter().map(|Parameter { ty, attributes, name }| {
            [ty.to_string().as_str(), attributes, name].join(" ").replace("  ", " ")
        });
        let parameters = listed(parameters.chain(self.is_variadic.then(|| "...".into())));
        let Self { name, linkage, result, .. } = self;
        let head = format!("{result} {name}({parameters}) {}", self.attributes.join(" "));
        if !self.is_defined() {
            return writeln!(f, "declare {head}");
        }
        let debug = self.debug.as_ref().map(|own| format!(" !dbg {own}")).unwrap_or_default();
        writeln!(f, "\ndefine {linkage} {head}{debug} {{")?;
        for block in &self.blocks {
            writeln!(f, "{}:", &block.label[1..])?;
            block.instructions.iter().try_for_each(|instruction| writeln!(f, "  {instruction}"))?;
        }
        writeln!(f, "}}")
    }
}
