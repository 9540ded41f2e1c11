//! Gives recursion and `alloca` a stack of their own, whose overflow is a failure.
//!
//! OpenCL has no stack, and the other devices do not check theirs. So all functions that lead to
//! recursion become a part of the kernel's body. A call then saves the caller's live values in its
//! frame and jumps, and a return is a switch on the number of the call.

use super::{
    markers::{SLOT, failing},
    offsets,
};
use crate::commands::kernel::ir::{
    Block, Function, Instruction, Layouts, Module, Op, Type, calls, flow, prefixed,
    ssa::{self, Variables, assignment},
};
use hpvm_format::kernels::OVERFLOWED;
use std::collections::{BTreeMap, BTreeSet};

/// A frame starts with the number of its call. Then comes the caller's frame, if that may have grown.
const HEADER: u64 = 8;
/// The stack, the offset and the address of the current frame, and the offset of a growing frame's end.
const STACK: &str = "%dc.stack";
const FRAME: &str = "%dc.frame";
const BASE: &str = "%dc.base";
const TOP: &str = "%dc.top";

/// One of the functions that are merged.
struct Member {
    function: Function,
    values: Variables,
    /// Its variables that lie in its frame, each with its offset.
    locals: BTreeMap<String, u64>,
    /// For each call that it makes, by number: the values that outlive it.
    saved: BTreeMap<usize, Vec<String>>,
    /// Where those are saved.
    offsets: BTreeMap<String, u64>,
    size: u64,
    grows: bool,
}

/// An `alloca` that is not one of the function's fixed variables.
fn grows_frame(instruction: &Instruction, is_first_block: bool) -> bool {
    instruction.is("alloca")
        && !(is_first_block
            && matches!(instruction.op(), Op::Alloca { count, .. } if count.as_ref().is_none_or(|own| own.integer().is_some())))
}

fn grows(function: &Function) -> bool {
    let mut blocks = function.blocks.iter().enumerate();
    blocks.any(|(index, block)| block.instructions.iter().any(|own| grows_frame(own, index == 0)))
}

/// The size and the alignment of an `alloca`. With a count that is not constant, the size is an element's.
pub fn room_of(instruction: &Instruction, layouts: &Layouts) -> Option<(u64, u64)> {
    let Op::Alloca { ty, count, align } = instruction.is("alloca").then(|| instruction.op())?
    else {
        return None;
    };
    Some((layouts.size(&ty) * count.and_then(|own| own.integer()).unwrap_or(1) as u64, align))
}

struct Machine<'a> {
    layouts: &'a Layouts,
    names: &'a BTreeSet<String>,
    /// The variables that have one place however often their function runs.
    fixed: Vec<Instruction>,
    /// The callee of each call.
    calls: Vec<String>,
    align: u64,
}

impl Machine<'_> {
    fn callee(&self, instruction: &Instruction) -> Option<String> {
        instruction.call()?.name().filter(|&name| self.names.contains(name)).map(Into::into)
    }

    /// The parameters that are the same in all of a function's frames, and so need no saving.
    fn unchanging(module: &Module, function: &Function) -> Vec<usize> {
        let inside = module
            .reached(function.globals())
            .into_iter()
            .filter_map(|name| module.functions.get(name));
        let calls: Vec<_> = inside
            .flat_map(|own| {
                own.instructions()
                    .filter_map(move |call| Some((own, call.call_of(&function.name)?)))
            })
            .collect();
        let is_passed_on = |&index: &usize| {
            calls.iter().all(|(caller, call)| {
                caller.name == function.name
                    && call.arguments[index].text == function.parameters[index].name
            })
        };
        (0..function.parameters.len()).filter(|_| !calls.is_empty()).filter(is_passed_on).collect()
    }

    /// Plans a function's frame, and starts a block after each call. The first keeps its parameters.
    fn member(
        &mut self,
        module: &Module,
        mut function: Function,
        index: usize,
        is_recursive: bool,
    ) -> Member {
        let unchanging = Self::unchanging(module, &function);
        offsets::sink(&mut function);
        let mut values = ssa::values(&function, self.layouts);
        let labels: BTreeSet<_> = function.blocks.iter().map(|own| own.label.clone()).collect();
        let prefix = format!("f{index}.");
        function.rename(|name| {
            (values.contains_key(name) || labels.contains(name)).then(|| prefixed(name, &prefix))
        });
        values = values.into_iter().map(|(name, ty)| (prefixed(&name, &prefix), ty)).collect();
        for parameter in function.parameters.iter().filter(|_| index == 0) {
            values.remove(&parameter.name);
        }
        let (grows, mut locals, mut size) = (grows(&function), BTreeMap::new(), HEADER);
        let is_fixed = |own: &mut Instruction| own.is("alloca") && !grows_frame(own, true);
        for variable in function.blocks[0].instructions.extract_if(.., is_fixed) {
            let name = variable.result.clone().unwrap_or_default();
            match room_of(&variable, self.layouts).filter(|_| is_recursive) {
                Some((own, align)) => {
                    size = size.next_multiple_of(align) + own;
                    locals.insert(name, size - own);
                }
                None => {
                    values.remove(&name);
                    self.fixed.push(variable);
                }
            }
        }
        let mut results = BTreeMap::new();
        function.rewrite(|instruction| {
            if instruction.text.contains("@llvm.lifetime.") {
                return Some(String::new());
            }
            let (callee, call) = (self.callee(instruction)?, self.calls.len());
            self.calls.push(callee);
            results.insert(call, instruction.result.clone());
            Some(format!(
                "{instruction}, !dc.call {call}\nbr label %dc.resume{call}\ndc.resume{call}:"
            ))
        });
        let is_unchanging =
            |name: &str| unchanging.iter().any(|&own| function.parameters[own].name == name);
        let live = flow::live_at_starts(&function, |name| {
            values.contains_key(name) && !locals.contains_key(name) && !is_unchanging(name)
        });
        let indexes = flow::indexes(&function);
        let (mut saved, mut offsets) = (BTreeMap::new(), BTreeMap::new());
        for (call, result) in results {
            let live = &live[indexes[format!("%dc.resume{call}").as_str()]];
            let live: Vec<_> =
                live.iter().filter(|&own| Some(own) != result.as_ref()).cloned().collect();
            offsets.extend(live.iter().map(|name| (name.clone(), 0)));
            saved.insert(call, live);
        }
        for (name, offset) in &mut offsets {
            *offset = size.next_multiple_of(self.layouts.align(&values[name]).min(self.align));
            size = *offset + self.layouts.size(&values[name]);
        }
        Member {
            function,
            values,
            locals,
            saved,
            offsets,
            size: size.next_multiple_of(self.align),
            grows,
        }
    }
}

impl Member {
    fn result(&self) -> String {
        format!("{}.result", self.function.blocks[0].label.replace('"', ""))
    }

    /// Code that finds the frame's variables, once `FRAME` is its own.
    fn finding_locals(&self) -> String {
        let locals = self
            .locals
            .iter()
            .map(|(name, at)| format!("{name} = getelementptr i8, ptr {BASE}, i64 {at}\n"));
        format!(
            "{BASE} = getelementptr i8, ptr {STACK}, i64 {FRAME}\n{}",
            locals.collect::<String>()
        )
    }
}

struct Writer<'a> {
    members: &'a BTreeMap<String, Member>,
    machine: &'a Machine<'a>,
    limit: u64,
    /// Of the values that are saved, by name.
    slots: BTreeMap<&'a str, usize>,
    checks: usize,
}

impl Writer<'_> {
    /// Code that fails unless `size` more bytes fit after `start`.
    fn checking(&mut self, start: &str, size: &str) -> String {
        self.checks += 1;
        let (own, limit) = (format!("dc.check{}", self.checks), self.limit);
        format!(
            "%{own}.room = sub i64 {limit}, {start}
             %{own} = icmp ugt i64 {size}, %{own}.room
             br i1 %{own}, label %{own}.full, label %{own}.fits
             {own}.full:\n{}\nunreachable\n{own}.fits:\n",
            failing(OVERFLOWED)
        )
    }

    /// Code that stores or loads the values that outlive a call.
    fn moving(&self, caller: &Member, call: usize, saves: bool) -> String {
        let each = caller.saved[&call].iter().map(|name| {
            let (ty, slot) = (&caller.values[name], self.slots[name.as_str()]);
            let at = format!("%dc.{}{call}.{slot}", if saves { "save" } else { "load" });
            let access = if saves { format!("store {ty} {name}") } else { format!("{name} = load {ty}") };
            let align = self.machine.layouts.align(ty).min(self.machine.align);
            format!(
                "{at} = getelementptr i8, ptr {BASE}, i64 {}\n{access}, ptr {at}, align {align}, !{SLOT} {slot}\n",
                caller.offsets[name]
            )
        });
        each.collect()
    }

    /// The jump to the callee, and then the block that it returns to.
    fn call(
        &mut self,
        caller: &Member,
        instruction: &Instruction,
        number: usize,
    ) -> Option<String> {
        let (call, own) = (instruction.call()?, format!("%dc.call{number}"));
        let callee = &self.members[call.name()?];
        let mut code = self.moving(caller, number, true);
        code += &match caller.grows {
            true => format!("{own}.frame = add i64 {TOP}, 0\n"),
            false => format!("{own}.frame = add i64 {FRAME}, {}\n", caller.size),
        };
        code += &self.checking(&format!("{own}.frame"), &callee.size.to_string());
        code += &format!(
            "{own} = getelementptr i8, ptr {STACK}, i64 {own}.frame\nstore i32 {number}, ptr {own}, align 4\n"
        );
        if caller.grows {
            code += &format!(
                "{own}.short = trunc i64 {FRAME} to i32
                 {own}.link = getelementptr i8, ptr {own}, i64 4
                 store i32 {own}.short, ptr {own}.link, align 4\n"
            );
        }
        // An argument may be another parameter of the same function.
        for (index, argument) in call.arguments.iter().enumerate() {
            code += &assignment(&format!("{own}.{index}"), &argument.ty, argument.text);
        }
        for (index, parameter) in callee.function.parameters.iter().enumerate() {
            code += &assignment(&parameter.name, &parameter.ty, &format!("{own}.{index}"));
        }
        code += &format!(
            "{FRAME} = add i64 {own}.frame, 0\nbr label {}\ndc.back{number}:\n",
            callee.function.blocks[0].label
        );
        code += &match caller.grows {
            true => format!(
                "{TOP} = add i64 {FRAME}, 0
                 {own}.at = getelementptr i8, ptr {BASE}, i64 4
                 {own}.outer = load i32, ptr {own}.at, align 4
                 {FRAME} = zext i32 {own}.outer to i64\n"
            ),
            false => format!("{FRAME} = sub i64 {FRAME}, {}\n", caller.size),
        };
        code.extend(
            instruction.result.iter().map(|name| assignment(name, &call.result, &callee.result())),
        );
        Some(code + &caller.finding_locals() + &self.moving(caller, number, false))
    }

    /// An `alloca` that grows the frame, or a call that saves or restores its end.
    fn growth(&mut self, instruction: &Instruction) -> Option<String> {
        let (own, result) = (format!("%dc.grow{}", self.checks), instruction.assigned());
        let here = format!("{result}getelementptr i8, ptr {STACK}, i64 {TOP}\n");
        match instruction.op() {
            Op::Alloca { ty, count, .. } => {
                let (size, align) = (self.machine.layouts.size(&ty), self.machine.align);
                let count = match count {
                    Some(count) if count.ty != Type::Integer(64) => format!("zext {count} to i64"),
                    count => format!("add i64 {}, 0", count.map_or("1", |own| own.text)),
                };
                // A count that is too large stays so, and its product does not wrap around.
                let check = self.checking(TOP, &format!("{own}.size"));
                Some(format!(
                    "{own}.count = {count}
                     {own}.huge = icmp ugt i64 {own}.count, {limit}
                     {own}.bounded = select i1 {own}.huge, i64 {}, i64 {own}.count
                     {own}.bytes = mul i64 {own}.bounded, {size}
                     {own}.padded = add i64 {own}.bytes, {}
                     {own}.size = and i64 {own}.padded, -{align}
                     {check}{here}{TOP} = add i64 {TOP}, {own}.size",
                    self.limit + 1,
                    align - 1,
                    limit = self.limit
                ))
            }
            Op::Call(call) if call.name()?.starts_with("@llvm.stacksave") => Some(here),
            Op::Call(call) if call.name()?.starts_with("@llvm.stackrestore") => {
                self.checks += 1;
                Some(format!(
                    "{own}.end = ptrtoint {} to i64
                     {own}.start = ptrtoint ptr {STACK} to i64
                     {TOP} = sub i64 {own}.end, {own}.start",
                    call.arguments.first()?
                ))
            }
            _ => None,
        }
    }

    fn blocks(&mut self, member: &Member) -> Vec<Block> {
        let (mut function, result) = (member.function.clone(), member.result());
        let calls = self.machine.calls.iter().enumerate().filter(|own| *own.1 == function.name);
        let calls: Vec<_> = calls.map(|(number, _)| number).collect();
        function.rewrite(|instruction| match instruction.attachment("dc.call") {
            Some(number) => self.call(member, instruction, number.parse().ok()?),
            None if instruction.is("ret") && !calls.is_empty() => {
                let Op::Return(value) = instruction.op() else { return None };
                let copy =
                    value.map(|own| assignment(&result, &own.ty, own.text)).unwrap_or_default();
                Some(format!("{copy}br label {result}.exit"))
            }
            None if member.grows => self.growth(instruction),
            // Without an `alloca` that grows, there is nothing to give back.
            None if instruction.text.contains("@llvm.stacksave") => {
                Some(instruction.assigned() + "freeze ptr undef")
            }
            None => instruction.text.contains("@llvm.stackrestore").then(String::new),
        });
        let top = if member.grows {
            format!("{TOP} = add i64 {FRAME}, {}", member.size)
        } else {
            String::new()
        };
        function.prepend(&(member.finding_locals() + &top));
        if let Some((first, others)) = calls.split_first() {
            let cases =
                others.iter().map(|number| format!("i32 {number}, label %dc.back{number} "));
            let exit = format!(
                "{result}.exit:
                 {result}.call = load i32, ptr {BASE}, align 4
                 switch i32 {result}.call, label %dc.back{first} [ {}]",
                cases.collect::<String>()
            );
            Block::append(&mut function.blocks, &exit, "");
        }
        function.blocks
    }
}

/// Merges into `body` what it needs a stack for, if anything. Its own frame is not a part of `size`.
fn merged(
    module: &Module,
    body: &str,
    names: &BTreeSet<String>,
    recursive: &BTreeSet<String>,
    size: u64,
) -> Function {
    let functions =
        [body].into_iter().chain(module.reached([body]).into_iter().filter(|&own| own != body));
    let functions: Vec<_> =
        functions.filter(|&own| names.contains(own)).map(|own| &module.functions[own]).collect();
    let in_frames = functions.iter().filter(|own| recursive.contains(&own.name) || grows(own));
    let rooms = in_frames
        .flat_map(|own| own.instructions())
        .filter_map(|own| room_of(own, &module.layouts));
    let align = rooms.map(|(_, align)| align).fold(HEADER, u64::max);
    let mut machine =
        Machine { layouts: &module.layouts, names, fixed: Vec::new(), calls: Vec::new(), align };
    let members = functions.iter().enumerate().map(|(index, &own)| {
        (
            own.name.clone(),
            machine.member(module, own.clone(), index, recursive.contains(&own.name)),
        )
    });
    let members: BTreeMap<_, _> = members.collect();

    let (root, word) = (&members[body], Type::Integer(64));
    let slots =
        members.values().flat_map(|own| own.offsets.keys()).map(String::as_str).zip(0..).collect();
    let mut writer =
        Writer { members: &members, machine: &machine, limit: root.size + size, slots, checks: 0 };
    let mut blocks = vec![Block { label: "%dc.start".into(), instructions: machine.fixed.clone() }];
    let start = format!(
        "{STACK} = alloca [{} x i8], align {align}\n{FRAME} = add i64 0, 0\nbr label {}",
        writer.limit, root.function.blocks[0].label
    );
    Block::append(&mut blocks, &start, "");
    let mut variables = Variables::from([
        (FRAME.into(), word.clone()),
        (TOP.into(), word),
        (BASE.into(), Type::Pointer(0)),
    ]);
    for member in members.values() {
        blocks.extend(writer.blocks(member));
        let parameters = member.function.parameters.iter().map(|own| &own.name);
        let assigned = parameters.chain(member.offsets.keys()).chain(member.locals.keys());
        variables.extend(
            assigned.filter_map(|name| Some((name.clone(), member.values.get(name)?.clone()))),
        );
        variables.insert(member.result(), member.function.result.clone());
    }
    let mut function = Function { blocks, ..root.function.clone() };
    ssa::restore(&mut function, &variables, "s");
    function
}

fn users(module: &Module, recursive: &BTreeSet<String>) -> BTreeSet<String> {
    let growing = module.definitions().filter(|own| grows(own)).map(|own| own.name.as_str());
    calls::leading_to(module, recursive.iter().map(String::as_str).chain(growing))
}

/// After `run`.
pub fn has_stack(module: &Module, entry: &str) -> bool {
    let functions =
        module.reached([entry]).into_iter().filter_map(|name| module.functions.get(name));
    functions
        .flat_map(|own| own.blocks.first())
        .flat_map(|own| &own.instructions)
        .any(|own| own.result.as_ref().is_some_and(|name| name.ends_with(&STACK[1..])))
}

/// Before `run`.
pub fn is_needed(module: &Module, function: &str) -> bool {
    users(module, &calls::recursive(module)).contains(function)
}

/// Says whether any of the `bodies` has a stack now.
pub fn run(module: &mut Module, bodies: &[String], size: u64) -> bool {
    let recursive = calls::recursive(module);
    let names = users(module, &recursive);
    let bodies = bodies.iter().filter(|&body| names.contains(body));
    let merged: Vec<_> =
        bodies.map(|body| (body.clone(), merged(module, body, &names, &recursive, size))).collect();
    let has_stack = !merged.is_empty();
    module.functions.extend(merged);
    has_stack
}
