//! Writes `code` as SPIR: IR with typed pointers, which clang 15 turns into bitcode.

use super::{
    builder::bits_of,
    code::{Access, Action, Function, Kind, Order, Program, Space, Step, Value},
};
use crate::commands::kernel::ir::{Type, listed};
use std::collections::BTreeSet;

const START: &str = "source_filename = \"kernels\"
target datalayout = \"e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024\"
target triple = \"spir64-unknown-unknown\"
!opencl.spir.version = !{!0}
!opencl.ocl.version = !{!0}
!0 = !{i32 1, i32 2}
";
/// `CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE`.
const ALL_MEMORY: Value = Value::Number(3, Kind::Integer(32));

struct Writer<'a> {
    program: &'a Program,
    declarations: BTreeSet<String>,
    /// The function that is being written, and how many names it has been given.
    code: String,
    names: usize,
}

fn number_of(space: Space) -> u32 {
    match space {
        Space::Private => 0,
        Space::Global => 1,
        Space::Constant => 2,
        Space::Shared => 3,
    }
}

fn pointer_to(ty: &str, pointer: Kind) -> String {
    let space = if let Kind::Pointer(space) = pointer { number_of(space) } else { 0 };
    format!("{ty} addrspace({space})*")
}

fn ty(kind: Kind) -> String {
    match kind {
        Kind::Float(bits) => Type::Float(bits).to_string(),
        Kind::Pointer(_) => pointer_to("i8", kind),
        _ => format!("i{}", bits_of(kind)),
    }
}

fn text(value: Value) -> String {
    match value {
        Value::Register(index, _) => format!("%r{index}"),
        Value::Undefined(_) => "undef".into(),
        Value::Number(_, Kind::Pointer(_)) => "null".into(),
        Value::Number(bits, kind @ Kind::Float(width)) => {
            format!("bitcast (i{width} {bits} to {})", ty(kind))
        }
        Value::Number(bits, _) => bits.to_string(),
    }
}

fn typed(value: Value) -> String {
    format!("{} {}", ty(value.kind()), text(value))
}

fn result_type(kinds: &[Kind]) -> String {
    match kinds {
        [] => "void".into(),
        [kind] => ty(*kind),
        _ => format!("{{ {} }}", listed(kinds.iter().map(|&own| ty(own)))),
    }
}

/// As the type is written in a mangled name, and in OpenCL C.
fn spellings(kind: Kind, is_signed: bool) -> (&'static str, &'static str) {
    match (kind, is_signed) {
        (Kind::Float(16), _) => ("Dh", "half"),
        (Kind::Float(32), _) => ("f", "float"),
        (Kind::Float(_), _) => ("d", "double"),
        (Kind::Integer(8), _) => ("c", "char"),
        (Kind::Integer(16), _) => ("s", "short"),
        (Kind::Integer(32), true) => ("i", "int"),
        (Kind::Integer(32), false) => ("j", "uint"),
        (Kind::Integer(_), true) => ("l", "long"),
        (Kind::Integer(_), false) => ("m", "ulong"),
        _ => ("", "char*"),
    }
}

impl Writer<'_> {
    fn line(&mut self, text: &str) {
        self.code.extend(["  ", text, "\n"]);
    }

    /// Gives the name of an instruction's result.
    fn named(&mut self, instruction: &str) -> String {
        self.names += 1;
        self.line(&format!("%t{} = {instruction}", self.names));
        format!("%t{}", self.names)
    }

    /// The pointer with its type, as one to a `kind`.
    fn pointing_at(&mut self, pointer: Value, kind: Kind) -> String {
        let to = pointer_to(&ty(kind), pointer.kind());
        let name = self.named(&format!("bitcast {} to {to}", typed(pointer)));
        format!("{to} {name}")
    }

    /// A call of one of OpenCL's functions. An argument is its type and its value.
    fn builtin(
        &mut self,
        name: &str,
        mangled: &str,
        result: &str,
        arguments: &[String],
        attributes: &str,
    ) -> String {
        let name = format!("@_Z{}{name}{mangled}", name.len());
        let types = arguments
            .iter()
            .filter_map(|own| Some(own.split_once(" %").or(own.split_once(' '))?.0));
        self.declarations.insert(format!(
            "declare spir_func {result} {name}({}) nounwind {attributes}\n",
            listed(types)
        ));
        format!("call spir_func {result} {name}({})", arguments.join(", "))
    }

    /// `mem_fence` orders nothing between groups, and some drivers lack it in SPIR.
    fn fence(&mut self, order: Order) {
        const ACQUIRE_RELEASE: u64 = 4;
        const WHOLE_DEVICE: u64 = 2;
        let more = [ACQUIRE_RELEASE + u64::from(order.is_sequential), WHOLE_DEVICE]
            .map(|own| Value::Number(own, Kind::Integer(32)));
        let arguments = [ALL_MEMORY, more[0], more[1]].map(typed);
        let call = self.builtin(
            "atomic_work_item_fence",
            "j12memory_order12memory_scope",
            "void",
            &arguments,
            "",
        );
        self.line(&call);
    }

    fn atomic(&mut self, name: &str, operands: &[Value]) -> String {
        let (kind, is_signed) = (operands[1].kind(), name == "min" || name == "max");
        let letter = spellings(kind, is_signed).0;
        let space = if operands[0].kind() == Kind::Pointer(Space::Global) { 1 } else { 3 };
        let mangled = format!("PU3AS{space}V{}", letter.repeat(operands.len()));
        let name = format!(
            "{}_{}",
            if bits_of(kind) == 64 { "atom" } else { "atomic" },
            name.trim_start_matches('u')
        );
        let arguments = [self.pointing_at(operands[0], kind)]
            .into_iter()
            .chain(operands[1..].iter().map(|&own| typed(own)));
        self.builtin(&name, &mangled, &ty(kind), &arguments.collect::<Vec<_>>(), "")
    }

    fn call(&mut self, callee: usize, step: &Step) -> Option<String> {
        let result = result_type(&self.program.functions[callee].results);
        let call = format!(
            "call spir_func {result} @hpvm_dc.{callee}({})",
            listed(step.operands.iter().map(|&own| typed(own)))
        );
        if step.results.len() < 2 {
            return Some(call);
        }
        let all = self.named(&call);
        for (index, &own) in step.results.iter().enumerate() {
            self.line(&format!("{} = extractvalue {result} {all}, {index}", text(own)));
        }
        None
    }

    fn instruction(&mut self, function: &Function, step: &Step) -> Option<String> {
        let (operands, kind) =
            (&step.operands, step.results.first().map_or(Kind::Bool, |own| own.kind()));
        let pair = || format!("{}, {}", typed(operands[0]), text(operands[1]));
        // OpenCL 1.2 has no atomic loads and stores. Volatile ones between fences stand for them.
        let volatile = |access: &Access| {
            if access.is_volatile || access.order.is_some() { "volatile " } else { "" }
        };
        Some(match &step.action {
            Action::Binary(name) => format!("{name} {}", pair()),
            Action::Compare(predicate) => {
                format!(
                    "{}cmp {predicate} {}",
                    if let Kind::Float(_) = operands[0].kind() { 'f' } else { 'i' },
                    pair()
                )
            }
            Action::Convert(name) if name == "fneg" => format!("fneg {}", typed(operands[0])),
            Action::Convert(name) => format!("{name} {} to {}", typed(operands[0]), ty(kind)),
            Action::Select => format!("select {}", listed(operands.iter().map(|&own| typed(own)))),
            Action::Phi(blocks) => {
                let edges = blocks
                    .iter()
                    .zip(operands)
                    .map(|(from, &value)| format!("[ {}, %b{from} ]", text(value)));
                format!("phi {} {}", ty(kind), listed(edges))
            }
            Action::Offset => {
                format!("getelementptr i8, {}, {}", typed(operands[0]), typed(operands[1]))
            }
            Action::Allocate { size, align } => {
                format!(
                    "bitcast [{size} x i8]* {} to i8*",
                    self.named(&format!("alloca [{size} x i8], align {align}"))
                )
            }
            Action::Block => {
                let (size, name) = match &function.kernel {
                    Some(kernel) if kind == Kind::Pointer(Space::Shared) => {
                        (kernel.shared_size.max(1), function.name.as_str())
                    }
                    _ => (self.program.constants.len() as u64, "hpvm_dc"),
                };
                format!(
                    "bitcast {} @{name}.block to {}",
                    pointer_to(&format!("[{size} x i8]"), kind),
                    ty(kind)
                )
            }
            Action::Load { access, .. } => {
                format!(
                    "load {}{}, {}, align {}",
                    volatile(access),
                    ty(kind),
                    self.pointing_at(operands[0], kind),
                    access.align
                )
            }
            Action::Store { access, .. } => {
                let to = self.pointing_at(operands[0], operands[1].kind());
                format!(
                    "store {}{}, {to}, align {}",
                    volatile(access),
                    typed(operands[1]),
                    access.align
                )
            }
            Action::Atomic(name, _) => self.atomic(name, operands),
            Action::Fence(order) => {
                self.fence(*order);
                return None;
            }
            Action::Barrier => {
                self.builtin("barrier", "j", "void", &[typed(ALL_MEMORY)], "convergent")
            }
            Action::Builtin(name) => {
                let is_signed = matches!(kind, Kind::Float(_));
                let mangled: String =
                    operands.iter().map(|own| spellings(own.kind(), is_signed).0).collect();
                self.builtin(
                    name,
                    &mangled,
                    &ty(kind),
                    &operands.iter().map(|&own| typed(own)).collect::<Vec<_>>(),
                    "readnone",
                )
            }
            Action::Call(callee) => return self.call(*callee, step),
            Action::Jump(to) => format!("br label %b{to}"),
            Action::Branch([a, b]) => {
                format!("br {}, label %b{a}, label %b{b}", typed(operands[0]))
            }
            Action::Switch(default, cases) => {
                let cases = cases
                    .iter()
                    .map(|(case, to)| format!("{} {case}, label %b{to} ", ty(operands[0].kind())));
                format!(
                    "switch {}, label %b{default} [ {}]",
                    typed(operands[0]),
                    cases.collect::<String>()
                )
            }
            Action::Return if operands.len() < 2 => {
                format!("ret {}", operands.first().map_or("void".into(), |&own| typed(own)))
            }
            Action::Return => {
                let result = result_type(&function.results);
                let all = operands.iter().enumerate().fold("undef".into(), |all, (index, &own)| {
                    self.named(&format!("insertvalue {result} {all}, {}, {index}", typed(own)))
                });
                format!("ret {result} {all}")
            }
            Action::Unreachable | Action::Variable { .. } => "unreachable".into(),
        })
    }

    fn step(&mut self, function: &Function, step: &Step) {
        let order = match step.action {
            Action::Load { access, .. } | Action::Store { access, .. } => access.order,
            Action::Atomic(_, order) => Some(order),
            _ => None,
        };
        order.into_iter().filter(|own| own.releases).for_each(|own| self.fence(own));
        if let Some(instruction) = self.instruction(function, step) {
            let result = step.results.first().map(|&own| text(own) + " = ").unwrap_or_default();
            self.line(&(result + &instruction));
        }
        order.into_iter().filter(|own| own.acquires).for_each(|own| self.fence(own));
    }

    /// Drivers learn a kernel's parameters from its metadata, and its shared memory from a variable's name.
    fn kernel_heading(&mut self, function: &Function, kernel: &super::code::Kernel) -> String {
        let (mut parameters, mut spaces, mut types, mut casts) =
            (Vec::new(), Vec::new(), Vec::new(), String::new());
        for (&own, room) in function.parameters.iter().zip(&kernel.structs) {
            spaces.push(format!("i32 {}", u8::from(own.kind() == Kind::Pointer(Space::Global))));
            types.push(format!(
                "!\"{}\"",
                if room.is_some() { "struct value" } else { spellings(own.kind(), true).1 }
            ));
            parameters.push(room.map_or_else(
                || typed(own),
                |(size, align)| {
                    let (name, record) = (text(own), format!("{{ [{size} x i8] }}"));
                    casts += &format!("  {name} = bitcast {record}* {name}.whole to i8*\n");
                    format!("{record}* byval({record}) align {align} {name}.whole")
                },
            ));
        }
        let all = |text: &str| listed(types.iter().map(|_| format!("!\"{text}\"")));
        let lists = [
            ("addr_space", listed(spaces)),
            ("access_qual", all("none")),
            ("type", listed(&types)),
            ("base_type", listed(&types)),
            ("type_qual", all("")),
        ];
        let (name, align) = (&function.name, self.program.align);
        if function.steps().any(|own| {
            own.action == Action::Block && own.results[0].kind() == Kind::Pointer(Space::Shared)
        }) {
            let size = kernel.shared_size.max(1);
            self.declarations.insert(format!(
                "@{name}.block = internal addrspace(3) global [{size} x i8] undef, align {align}\n"
            ));
        }
        let metadata =
            lists.map(|(key, items)| format!(" !kernel_arg_{key} !{{{items}}}")).concat();
        format!(
            "define spir_kernel void @{name}({}) nounwind convergent{metadata} {{\nb0:\n{casts}",
            listed(parameters)
        )
    }

    fn function(&mut self, index: usize, function: &Function) {
        let heading = match &function.kernel {
            Some(kernel) => self.kernel_heading(function, kernel),
            None => format!(
                "define internal spir_func {} @hpvm_dc.{index}({}) nounwind convergent {}{{ ; {}\nb0:\n",
                result_type(&function.results),
                listed(function.parameters.iter().map(|&own| typed(own))),
                if function.is_inlined { "alwaysinline " } else { "" },
                function.name
            ),
        };
        self.code += &heading;
        for (block, steps) in function.blocks.iter().enumerate() {
            self.code.extend((block > 0).then(|| format!("b{block}:\n")));
            steps.iter().for_each(|step| self.step(function, step));
        }
        self.code += "}\n\n";
    }
}

pub fn write(program: &Program) -> String {
    let mut writer =
        Writer { program, declarations: BTreeSet::new(), code: String::new(), names: 0 };
    program
        .functions
        .iter()
        .enumerate()
        .for_each(|(index, function)| writer.function(index, function));
    let bytes: String = program.constants.iter().map(|byte| format!("\\{byte:02X}")).collect();
    let (size, align) = (program.constants.len(), program.align);
    let constants = format!(
        "@hpvm_dc.block = internal addrspace(2) constant [{size} x i8] c\"{bytes}\", align {align}\n"
    );
    [START, &constants, &String::from_iter(writer.declarations), "\n", &writer.code].concat()
}
