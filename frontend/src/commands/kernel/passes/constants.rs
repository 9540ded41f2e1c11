//! Computes the `const` variables whose initializers the host runs at its start, or at their first use.
//!
//! LLVM can run such code, if it reads only constants and has no loop that is left after unrolling.
//! Every other variable that may change becomes a declaration, so that its use is an error.

use super::markers::is_shared;
use crate::commands::kernel::ir::{
    Block, Function, Instruction, Module, Type, closure, flow, names,
};
use std::collections::{BTreeMap, BTreeSet};

/// Clang calls this on a variable that is initialized, and will never change again.
const SETTLED: &str = "@llvm.invariant.start.p0";
const ALL: &str = "@hpvm_dc_initialize";
const CONSTRUCTORS: &str = "@llvm.global_ctors";

/// For each variable, a function that initializes it.
pub type Initializers = BTreeMap<String, String>;

fn settled(instruction: &Instruction) -> Option<&str> {
    Some(instruction.call_of(SETTLED)?.arguments.last()?.text).filter(|name| name.starts_with('@'))
}

fn guard_in(instruction: &Instruction) -> Option<&str> {
    names(&instruction.text).find(|name| name.starts_with("@_ZGV"))
}

/// The code that `test` runs if its guard is clear, unless that depends on the call.
fn guarded_code(function: &Function, test: &Block) -> Option<Vec<Block>> {
    let [first, end] = test.successors().collect::<Vec<_>>()[..] else { return None };
    let indexes = flow::indexes(function);
    let region = closure([first], |label| {
        function.blocks[indexes[label]].successors().filter(|&own| own != end)
    });
    let (inside, outside): (Vec<_>, Vec<_>) =
        function.blocks.iter().partition(|block| region.contains(block.label.as_str()));
    let used = |blocks: &[&Block]| -> BTreeSet<String> {
        blocks
            .iter()
            .flat_map(|own| &own.instructions)
            .flat_map(|own| names(&own.text))
            .map(Into::into)
            .collect()
    };
    let (used_inside, used_outside) = (used(&inside), used(&outside));
    let mut blocks = vec![Block::new("%dc.start")];
    for instruction in outside.iter().flat_map(|own| &own.instructions) {
        if let Some(name) = instruction.result.as_ref().filter(|&own| used_inside.contains(own)) {
            (instruction.is("alloca") && !used_outside.contains(name)).then_some(())?;
            blocks[0].instructions.push(instruction.clone());
        }
    }
    Block::append(&mut blocks, &format!("br label {first}\n{end}:\nret void"), "");
    blocks.extend(inside.into_iter().cloned());
    function.parameters.iter().all(|own| !used_inside.contains(&own.name)).then_some(blocks)
}

/// Gives each initializer a function of its own, and sets the guards of their variables.
pub fn outline(module: &mut Module) -> Initializers {
    let mut found = Vec::new();
    for function in module.definitions() {
        for block in &function.blocks {
            let Some(variable) = block.instructions.iter().find_map(settled) else { continue };
            let is_store = |own: &&Instruction| own.is("store");
            let guard = block
                .instructions
                .iter()
                .filter(is_store)
                .chain(
                    function.instructions().filter(|_| function.name.starts_with("@__cxx_global")),
                )
                .find_map(guard_in);
            let code = match guard {
                None if function.name.starts_with("@__cxx_global") => Some(function.blocks.clone()),
                None => None,
                Some(guard) => {
                    let is_test =
                        |own: &Instruction| own.is("load") && guard_in(own) == Some(guard);
                    let test =
                        function.blocks.iter().find(|own| own.instructions.iter().any(is_test));
                    test.and_then(|test| guarded_code(function, test))
                }
            };
            found.extend(code.map(|blocks| {
                (variable.to_owned(), guard.map(String::from), function.clone(), blocks)
            }));
        }
    }
    let mut initializers = Initializers::new();
    for (index, (variable, guard, function, blocks)) in found.into_iter().enumerate() {
        let name = format!("{ALL}.{index}");
        let mut function = Function {
            name: name.clone(),
            result: Type::Void,
            parameters: Vec::new(),
            attributes: Vec::new(),
            blocks,
            ..function
        };
        function.rewrite(|own| guard_in(own).filter(|_| own.is("store")).map(|_| String::new()));
        module.functions.insert(name.clone(), function);
        if let Some(guard) = guard.and_then(|guard| module.globals.get_mut(&guard)) {
            (guard.is_constant, guard.initializer) = (true, Some("1".into()));
        }
        initializers.insert(variable, name);
    }
    for function in module.definitions_mut() {
        function.rewrite(|own| own.call_of(SETTLED).map(|_| String::new()));
    }
    // Clang 15 copies a list of initializers from a variable that it does not call constant.
    for (_, global) in
        module.globals.iter_mut().filter(|own| own.0.split('.').next() == Some("@constinit"))
    {
        global.is_constant |= global.is_internal;
    }
    // Clang takes a shared variable outside a function for a constant.
    for (name, global) in
        module.globals.iter_mut().filter(|(_, own)| !own.is_constant || is_shared(own))
    {
        (global.is_internal, global.is_constant) = (false, false);
        let is_kept = is_shared(global) || initializers.contains_key(name);
        global.initializer.take_if(|_| !is_kept);
    }
    initializers
}

/// A program that runs these initializers, each after those that it depends on.
fn program(module: &Module, initializers: &Initializers, variables: &BTreeSet<&str>) -> Module {
    let mut ordered = Vec::from_iter(
        variables.iter().map(|&own| (needed(module, initializers, [own]).len(), own)),
    );
    ordered.sort();
    let calls = ordered.iter().map(|(_, own)| format!("call void {}()\n", initializers[*own]));
    let mut program = module.clone();
    program.add(&format!(
        "{CONSTRUCTORS} = global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 65535, ptr {ALL}, ptr null }}]
         define void {ALL}() {{\nstart:\n{}ret void\n}}",
        calls.collect::<String>()
    ));
    program.keep_reached(&[CONSTRUCTORS.into()]);
    program.strip(&[]);
    // The results are taken by name.
    program.globals.values_mut().for_each(|global| global.is_internal = false);
    program
        .definitions_mut()
        .for_each(|function| function.attributes = vec!["alwaysinline".into()]);
    program
}

fn needed<'a>(
    module: &'a Module,
    initializers: &'a Initializers,
    starts: impl IntoIterator<Item = &'a str>,
) -> BTreeSet<&'a str> {
    let next = |name| module.named_by(name).chain(initializers.get(name).map(String::as_str));
    closure(starts, next).into_iter().filter(|&name| initializers.contains_key(name)).collect()
}

/// Gives the variables that `roots` reach their values, by `optimize`. It gives those that cannot be
/// computed, which become declarations.
pub fn evaluate<E>(
    module: &mut Module,
    initializers: &Initializers,
    roots: &[String],
    optimize: impl Fn(&Module) -> Result<Module, E>,
) -> Result<BTreeSet<String>, E> {
    let all = needed(module, initializers, roots.iter().map(String::as_str));
    let mut values = BTreeMap::new();
    // All at once, and if that fails, each by itself.
    for wanted in
        [all.clone()].into_iter().chain(all.iter().map(|&own| needed(module, initializers, [own])))
    {
        if wanted.iter().all(|&own| values.contains_key(own)) {
            continue;
        }
        let result = optimize(&program(module, initializers, &wanted))?;
        if result.named_by(CONSTRUCTORS).next().is_none() {
            let value = |name: &str| {
                Some((name.to_owned(), result.globals.get(name)?.initializer.clone()?))
            };
            values.extend(wanted.into_iter().filter_map(value));
        }
    }
    let mut failed: BTreeSet<String> = all.into_iter().map(Into::into).collect();
    for (name, global) in module.globals.iter_mut().filter(|own| initializers.contains_key(own.0)) {
        global.initializer = values.remove(name);
        global.is_constant = global.initializer.is_some() && failed.remove(name);
        global.is_internal = true;
    }
    Ok(failed)
}
