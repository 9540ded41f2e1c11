//! Writes `code` as SPIR-V 1.0 for OpenCL.

use super::{
    builder::bits_of,
    code::{Access, Action, Function, Kind, Order, Program, Space, Step, Value, WORD},
};
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel,
    FunctionControl, FunctionParameterAttribute, LinkageType, MemoryAccess, MemoryModel,
    MemorySemantics, Op, OpenclStd100Op, Scope, SourceLanguage, StorageClass,
};
use std::collections::{BTreeMap, BTreeSet};

type Id = u32;

const VERSION: u32 = 0x0001_0000;
const OPENCL_C_1_2: u32 = 102_000;
/// Intel's driver takes a kernel with this hint for vectorized already.
const FOUR_FLOATS: u32 = 4 << 16 | 5;
/// An instruction has at most 65,535 words.
const ROW: usize = 4096;

/// The parts of a module, in their order.
#[derive(Clone, Copy)]
enum Part {
    EntryPoints,
    Modes,
    Names,
    Decorations,
    Types,
    Code,
}

#[derive(Default)]
struct Writer {
    parts: [Vec<u32>; 6],
    last_id: Id,
    /// Each type and constant is declared once.
    declared: BTreeMap<Vec<u32>, Id>,
    capabilities: BTreeSet<Capability>,
    instructions: Id,
    functions: Vec<Id>,
    /// By name: the built-in variables, the block of constants, and the constant that the loader sets.
    globals: BTreeMap<&'static str, Id>,
    inputs: Vec<Id>,
    /// Of the function that is being written: its first register, and its first block.
    registers: Id,
    blocks: Id,
}

fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn encoded(op: Op, words: &[u32]) -> Vec<u32> {
    [&[(words.len() as u32 + 1) << 16 | op as u32], words].concat()
}

fn class_of(space: Space) -> StorageClass {
    match space {
        Space::Global => StorageClass::CrossWorkgroup,
        Space::Private => StorageClass::Function,
        Space::Shared => StorageClass::Workgroup,
        Space::Constant => StorageClass::UniformConstant,
    }
}

fn literal(bits: u64, kind: Kind) -> Vec<u32> {
    [bits as u32, (bits >> 32) as u32][..bits_of(kind).div_ceil(32) as usize].into()
}

fn op_of(name: &str, operand: Kind) -> Option<Op> {
    Some(match (name, operand) {
        ("and", Kind::Bool) => Op::LogicalAnd,
        ("or", Kind::Bool) => Op::LogicalOr,
        ("xor", Kind::Bool) => Op::LogicalNotEqual,
        ("ueq", _) => Op::FUnordEqual,
        ("une", _) => Op::FUnordNotEqual,
        ("ult", Kind::Float(_)) => Op::FUnordLessThan,
        ("ule", Kind::Float(_)) => Op::FUnordLessThanEqual,
        ("ugt", Kind::Float(_)) => Op::FUnordGreaterThan,
        ("uge", Kind::Float(_)) => Op::FUnordGreaterThanEqual,
        _ => OPS.iter().find(|own| own.0 == name)?.1,
    })
}

#[rustfmt::skip]
const OPS: [(&str, Op); 48] = [
    ("add", Op::IAdd), ("sub", Op::ISub), ("mul", Op::IMul), ("udiv", Op::UDiv), ("sdiv", Op::SDiv),
    ("urem", Op::UMod), ("srem", Op::SRem), ("and", Op::BitwiseAnd), ("or", Op::BitwiseOr),
    ("xor", Op::BitwiseXor), ("shl", Op::ShiftLeftLogical), ("lshr", Op::ShiftRightLogical),
    ("ashr", Op::ShiftRightArithmetic), ("fadd", Op::FAdd), ("fsub", Op::FSub), ("fmul", Op::FMul),
    ("fdiv", Op::FDiv), ("fneg", Op::FNegate), ("eq", Op::IEqual), ("ne", Op::INotEqual),
    ("ult", Op::ULessThan), ("ule", Op::ULessThanEqual), ("ugt", Op::UGreaterThan),
    ("uge", Op::UGreaterThanEqual), ("slt", Op::SLessThan), ("sle", Op::SLessThanEqual),
    ("sgt", Op::SGreaterThan), ("sge", Op::SGreaterThanEqual), ("oeq", Op::FOrdEqual),
    ("one", Op::FOrdNotEqual), ("olt", Op::FOrdLessThan), ("ole", Op::FOrdLessThanEqual),
    ("ogt", Op::FOrdGreaterThan), ("oge", Op::FOrdGreaterThanEqual), ("ord", Op::Ordered),
    ("uno", Op::Unordered), ("trunc", Op::UConvert), ("zext", Op::UConvert), ("sext", Op::SConvert),
    ("fptrunc", Op::FConvert), ("fpext", Op::FConvert), ("fptoui", Op::ConvertFToU),
    ("fptosi", Op::ConvertFToS), ("uitofp", Op::ConvertUToF), ("sitofp", Op::ConvertSToF),
    ("ptrtoint", Op::ConvertPtrToU), ("inttoptr", Op::ConvertUToPtr), ("bitcast", Op::Bitcast),
];

#[rustfmt::skip]
const ATOMICS: [(&str, Op); 11] = [
    ("add", Op::AtomicIAdd), ("sub", Op::AtomicISub), ("and", Op::AtomicAnd), ("or", Op::AtomicOr),
    ("xor", Op::AtomicXor), ("min", Op::AtomicSMin), ("max", Op::AtomicSMax), ("umin", Op::AtomicUMin),
    ("umax", Op::AtomicUMax), ("xchg", Op::AtomicExchange), ("cmpxchg", Op::AtomicCompareExchange),
];

const INPUTS: [(&str, BuiltIn); 5] = [
    ("get_global_id", BuiltIn::GlobalInvocationId),
    ("get_global_size", BuiltIn::GlobalSize),
    ("get_local_id", BuiltIn::LocalInvocationId),
    ("get_local_size", BuiltIn::WorkgroupSize),
    ("get_group_id", BuiltIn::WorkgroupId),
];

/// The number of one of OpenCL's functions, whose instruction has its name.
fn extended(name: &str) -> Option<u32> {
    let name = if name == "mul_hi" { "u_mul_hi" } else { name };
    (0..256)
        .find(|&own| OpenclStd100Op::from_u32(own).is_some_and(|own| format!("{own:?}") == name))
}

impl Writer {
    fn ids(&mut self, count: usize) -> Id {
        self.last_id += count as Id;
        self.last_id - count as Id + 1
    }

    fn put(&mut self, part: Part, op: Op, words: &[u32]) {
        self.parts[part as usize].extend(encoded(op, words));
    }

    /// Gives the result.
    fn code(&mut self, op: Op, ty: Id, words: &[u32]) -> Id {
        let id = self.ids(1);
        self.put(Part::Code, op, &[&[ty, id], words].concat());
        id
    }

    /// A constant's `ty` comes before its id, and a type has none.
    fn declare(&mut self, op: Op, ty: Option<Id>, words: &[u32]) -> Id {
        let key = [&[op as u32], ty.as_slice(), words].concat();
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = self.ids(1);
            self.put(Part::Types, op, &[ty.as_slice(), &[id], words].concat());
            self.declared.insert(key, id);
            id
        })
    }

    fn decorate(&mut self, id: Id, decoration: Decoration, words: &[u32]) {
        self.put(Part::Decorations, Op::Decorate, &[&[id, decoration as u32], words].concat());
    }

    fn pointer_to(&mut self, ty: Id, class: StorageClass) -> Id {
        self.declare(Op::TypePointer, None, &[class as u32, ty])
    }

    fn ty(&mut self, kind: Kind) -> Id {
        self.capabilities.extend(match kind {
            Kind::Integer(8) => Some(Capability::Int8),
            Kind::Integer(16) => Some(Capability::Int16),
            Kind::Float(16) => Some(Capability::Float16),
            Kind::Float(64) => Some(Capability::Float64),
            _ => None,
        });
        match kind {
            Kind::Bool => self.declare(Op::TypeBool, None, &[]),
            Kind::Float(bits) => self.declare(Op::TypeFloat, None, &[bits]),
            Kind::Pointer(space) => {
                let byte = self.ty(Kind::Integer(8));
                self.pointer_to(byte, class_of(space))
            }
            _ => self.declare(Op::TypeInt, None, &[bits_of(kind), 0]),
        }
    }

    fn result_type(&mut self, kinds: &[Kind]) -> Id {
        match kinds.iter().map(|&kind| self.ty(kind)).collect::<Vec<_>>()[..] {
            [] => self.declare(Op::TypeVoid, None, &[]),
            [only] => only,
            ref all => self.declare(Op::TypeStruct, None, all),
        }
    }

    fn array_of(&mut self, element: Id, count: u64) -> Id {
        let count = self.value(Value::Number(count.max(1), WORD));
        self.declare(Op::TypeArray, None, &[element, count])
    }

    /// Some drivers align a variable by its type alone.
    fn room(&mut self, size: u64, align: u64) -> Id {
        let element = self.ty(Kind::Integer(8 * align.min(8) as u32));
        self.array_of(element, size.div_ceil(align.min(8)))
    }

    fn value(&mut self, value: Value) -> Id {
        let ty = Some(self.ty(value.kind()));
        match value {
            Value::Register(index, _) => self.registers + index as Id,
            Value::Undefined(_) => self.declare(Op::Undef, ty, &[]),
            Value::Number(_, Kind::Pointer(_)) => self.declare(Op::ConstantNull, ty, &[]),
            Value::Number(0, Kind::Bool) => self.declare(Op::ConstantFalse, ty, &[]),
            Value::Number(_, Kind::Bool) => self.declare(Op::ConstantTrue, ty, &[]),
            Value::Number(bits, kind) => self.declare(Op::Constant, ty, &literal(bits, kind)),
        }
    }

    fn small(&mut self, number: u32) -> Id {
        self.value(Value::Number(number.into(), Kind::Integer(32)))
    }

    fn variable(
        &mut self,
        part: Part,
        ty: Id,
        class: StorageClass,
        align: u64,
        initializer: Option<Id>,
    ) -> Id {
        let (pointer, id) = (self.pointer_to(ty, class), self.ids(1));
        self.put(
            part,
            Op::Variable,
            &[&[pointer, id, class as u32], initializer.as_slice()].concat(),
        );
        self.decorate(id, Decoration::Alignment, &[align as u32]);
        id
    }

    fn global(&mut self, name: &'static str, make: impl FnOnce(&mut Self) -> Id) -> Id {
        let id = self.globals.get(name).copied().unwrap_or_else(|| make(self));
        self.globals.insert(name, id);
        id
    }

    fn constants(&mut self, program: &Program) -> Id {
        let mut bytes = program.constants.clone();
        let row = bytes.len().div_ceil(8).clamp(1, ROW);
        bytes.resize(bytes.len().max(1).next_multiple_of(8 * row), 0);
        let words: Vec<_> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&own| self.value(Value::Number(u64::from_le_bytes(own), WORD)))
            .collect();
        let row_type = self.room(8 * row as u64, 8);
        let rows: Vec<_> = words
            .chunks(row)
            .map(|own| self.declare(Op::ConstantComposite, Some(row_type), own))
            .collect();
        let ty = self.array_of(row_type, rows.len() as u64);
        let all = self.declare(Op::ConstantComposite, Some(ty), &rows);
        let id =
            self.variable(Part::Types, ty, StorageClass::UniformConstant, program.align, Some(all));
        self.decorate(id, Decoration::Constant, &[]);
        id
    }

    fn input(&mut self, name: &'static str, builtin: BuiltIn) -> Id {
        let word = self.ty(WORD);
        let ty = self.declare(Op::TypeVector, None, &[word, 3]);
        let variable = self.global(name, |own| {
            let id = own.variable(Part::Types, ty, StorageClass::Input, 32, None);
            own.decorate(id, Decoration::BuiltIn, &[builtin as u32]);
            own.decorate(id, Decoration::Constant, &[]);
            let linkage =
                [string(&format!("__spirv_BuiltIn{builtin:?}")), vec![LinkageType::Import as u32]]
                    .concat();
            own.decorate(id, Decoration::LinkageAttributes, &linkage);
            own.inputs.push(id);
            id
        });
        self.code(Op::Load, ty, &[variable])
    }

    fn builtin(&mut self, name: &str, step: &Step, operands: &[Id]) -> Option<(Op, Vec<u32>)> {
        if let (Some(&(name, builtin)), [Value::Number(axis, _)]) =
            (INPUTS.iter().find(|own| own.0 == name), &step.operands[..])
        {
            return Some((Op::CompositeExtract, vec![self.input(name, builtin), *axis as u32]));
        }
        if name != "rounds_exactly" {
            return Some((Op::ExtInst, [&[self.instructions, extended(name)?], operands].concat()));
        }
        let ty = self.ty(Kind::Bool);
        let constant = self.global("rounds_exactly", |own| {
            let id = own.declare(Op::SpecConstantFalse, Some(ty), &[]);
            own.decorate(id, Decoration::SpecId, &[0]);
            id
        });
        Some((Op::CopyObject, vec![constant]))
    }

    fn semantics(&mut self, order: Order) -> Id {
        let memory = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        self.small(
            match (order.acquires, order.releases) {
                _ if order.is_sequential => memory | MemorySemantics::SEQUENTIALLY_CONSISTENT,
                (true, true) => memory | MemorySemantics::ACQUIRE_RELEASE,
                (true, false) => memory | MemorySemantics::ACQUIRE,
                (false, true) => memory | MemorySemantics::RELEASE,
                (false, false) => MemorySemantics::RELAXED,
            }
            .bits(),
        )
    }

    fn fence(&mut self, order: Order) {
        let words = [self.small(Scope::Device as u32), self.semantics(order)];
        self.put(Part::Code, Op::MemoryBarrier, &words);
    }

    fn pointing_at(&mut self, pointer: Value, kind: Kind) -> Id {
        let (Kind::Pointer(space), false) = (pointer.kind(), kind == Kind::Integer(8)) else {
            return self.value(pointer);
        };
        let (ty, bytes) = (self.ty(kind), self.value(pointer));
        let ty = self.pointer_to(ty, class_of(space));
        self.code(Op::Bitcast, ty, &[bytes])
    }

    /// The address, the scope and the order.
    fn atomically(&mut self, pointer: Value, kind: Kind, order: Order) -> Vec<u32> {
        let scope = if pointer.kind() == Kind::Pointer(Space::Shared) {
            Scope::Workgroup
        } else {
            Scope::Device
        };
        self.capabilities.extend((kind == WORD).then_some(Capability::Int64Atomics));
        vec![self.pointing_at(pointer, kind), self.small(scope as u32), self.semantics(order)]
    }

    /// Many devices have atomics of 32 bits only. Any other is a volatile access between fences.
    fn access(&mut self, step: &Step, access: Access, operands: &[Id]) {
        let (value, is_load) = (
            step.results.first().unwrap_or(&step.operands[step.operands.len() - 1]),
            operands.len() == 1,
        );
        let start =
            if is_load { vec![self.ty(value.kind()), self.value(*value)] } else { Vec::new() };
        if let Some(order) = access.order.filter(|_| value.kind() == Kind::Integer(32)) {
            let words =
                [&start, &self.atomically(step.operands[0], value.kind(), order), &operands[1..]]
                    .concat();
            return self.put(
                Part::Code,
                if is_load { Op::AtomicLoad } else { Op::AtomicStore },
                &words,
            );
        }
        access.order.into_iter().filter(|own| own.releases).for_each(|order| self.fence(order));
        let mut flags = MemoryAccess::ALIGNED;
        flags.set(MemoryAccess::VOLATILE, access.is_volatile || access.order.is_some());
        let at = self.pointing_at(step.operands[0], value.kind());
        let words =
            [&start, &[at][..], &operands[1..], &[flags.bits(), access.align as u32]].concat();
        self.put(Part::Code, if is_load { Op::Load } else { Op::Store }, &words);
        access.order.into_iter().filter(|own| own.acquires).for_each(|order| self.fence(order));
    }

    fn call(&mut self, callee: usize, step: &Step, operands: &[Id]) {
        let ty = self.result_type(&step.results.iter().map(|own| own.kind()).collect::<Vec<_>>());
        let all = self.code(Op::FunctionCall, ty, &[&[self.functions[callee]], operands].concat());
        for (index, &result) in (0..).zip(&step.results) {
            let start = [self.ty(result.kind()), self.value(result), all];
            match step.results.len() {
                1 => self.put(Part::Code, Op::CopyObject, &start),
                _ => self.put(Part::Code, Op::CompositeExtract, &[&start[..], &[index]].concat()),
            }
        }
    }

    /// `rooms` are the function's variables that no step has taken yet.
    fn step(
        &mut self,
        program: &Program,
        function: &Function,
        step: &Step,
        rooms: &mut impl Iterator<Item = Id>,
    ) -> Option<()> {
        let mut words: Vec<_> = step.operands.iter().map(|&own| self.value(own)).collect();
        let (first, blocks) =
            (step.operands.first().map_or(Kind::Bool, |own| own.kind()), self.blocks);
        let label = |block: &usize| blocks + *block as Id;
        let (op, words) = match &step.action {
            Action::Binary(name) | Action::Compare(name) | Action::Convert(name) => {
                (op_of(name, first)?, words)
            }
            Action::Select => (Op::Select, words),
            Action::Phi(from) => (
                Op::Phi,
                words.iter().zip(from).flat_map(|(&value, from)| [value, label(from)]).collect(),
            ),
            Action::Offset => (Op::PtrAccessChain, words),
            Action::Allocate { .. } => (Op::Bitcast, vec![rooms.next()?]),
            Action::Block if step.results[0].kind() == Kind::Pointer(Space::Constant) => {
                (Op::Bitcast, vec![self.global("constants", |own| own.constants(program))])
            }
            Action::Block => {
                let ty = self.room(function.kernel.as_ref()?.shared_size, program.align);
                (
                    Op::Bitcast,
                    vec![self.variable(
                        Part::Types,
                        ty,
                        StorageClass::Workgroup,
                        program.align,
                        None,
                    )],
                )
            }
            Action::Load { access, .. } | Action::Store { access, .. } => {
                self.access(step, *access, &words);
                return Some(());
            }
            Action::Atomic(name, order) => {
                let mut start = self.atomically(step.operands[0], step.operands[1].kind(), *order);
                // It takes an order for a failure, and the new value before the expected one.
                if name == "cmpxchg" {
                    start.push(self.semantics(Order { releases: false, ..*order }));
                }
                (
                    ATOMICS.iter().find(|own| own.0 == name)?.1,
                    start.into_iter().chain(words.drain(1..).rev()).collect(),
                )
            }
            Action::Fence(order) => {
                self.fence(*order);
                return Some(());
            }
            Action::Barrier => {
                let group = self.small(Scope::Workgroup as u32);
                (
                    Op::ControlBarrier,
                    vec![
                        group,
                        group,
                        self.semantics(Order {
                            acquires: true,
                            releases: true,
                            is_sequential: false,
                        }),
                    ],
                )
            }
            Action::Builtin(name) => self.builtin(name, step, &words)?,
            Action::Call(callee) => {
                self.call(*callee, step, &words);
                return Some(());
            }
            Action::Jump(to) => (Op::Branch, vec![label(to)]),
            Action::Branch([a, b]) if a == b => (Op::Branch, vec![label(a)]),
            Action::Branch([a, b]) => (Op::BranchConditional, vec![words[0], label(a), label(b)]),
            Action::Switch(default, cases) => {
                let cases = cases
                    .iter()
                    .flat_map(|(case, to)| [literal(*case, first), vec![label(to)]].concat());
                (Op::Switch, [words[0], label(default)].into_iter().chain(cases).collect())
            }
            Action::Return if words.len() < 2 => {
                (if words.is_empty() { Op::Return } else { Op::ReturnValue }, words)
            }
            Action::Return => {
                let ty = self.result_type(&function.results);
                let mut all = self.declare(Op::Undef, Some(ty), &[]);
                for (index, value) in (0..).zip(words) {
                    all = self.code(Op::CompositeInsert, ty, &[value, all, index]);
                }
                (Op::ReturnValue, vec![all])
            }
            Action::Unreachable => (Op::Unreachable, words),
            Action::Variable { .. } => return None,
        };
        let start = step
            .results
            .first()
            .map(|&own| vec![self.ty(own.kind()), self.value(own)])
            .unwrap_or_default();
        self.put(Part::Code, op, &[start, words].concat());
        Some(())
    }

    /// Gives the type and the id of each. A struct is passed as a pointer to its copy.
    fn parameters(&mut self, function: &Function) -> Vec<[Id; 2]> {
        let structs = function
            .kernel
            .iter()
            .flat_map(|own| own.structs.iter().copied())
            .chain(std::iter::repeat(None));
        let each = function.parameters.iter().zip(structs).map(|(&own, room)| {
            let Some((size, align)) = room else { return [self.ty(own.kind()), self.value(own)] };
            let (bytes, id) = (self.room(size, align), self.ids(1));
            let record = self.declare(Op::TypeStruct, None, &[bytes]);
            self.decorate(
                id,
                Decoration::FuncParamAttr,
                &[FunctionParameterAttribute::ByVal as u32],
            );
            [self.pointer_to(record, StorageClass::Function), id]
        });
        each.collect()
    }

    fn function(&mut self, program: &Program, index: usize) -> Result<(), String> {
        let (function, id) = (&program.functions[index], self.functions[index]);
        (self.registers, self.blocks) =
            (self.ids(function.registers), self.ids(function.blocks.len()));
        let (result, parameters) = (self.result_type(&function.results), self.parameters(function));
        let signature: Vec<_> =
            [result].into_iter().chain(parameters.iter().map(|own| own[0])).collect();
        let signature = self.declare(Op::TypeFunction, None, &signature);
        let control =
            if function.is_inlined { FunctionControl::INLINE } else { FunctionControl::NONE };
        self.put(Part::Code, Op::Function, &[result, id, control.bits(), signature]);
        // Drivers take a name such as `_Z3sinf` for a function of their own.
        let name = if function.kernel.is_some() {
            function.name.clone()
        } else {
            format!("hpvm_dc_function_{index}")
        };
        self.put(Part::Names, Op::Name, &[vec![id], string(&name)].concat());
        parameters.iter().for_each(|own| self.put(Part::Code, Op::FunctionParameter, own));
        self.put(Part::Code, Op::Label, &[self.blocks]);
        let rooms = function.steps().filter_map(|step| match step.action {
            Action::Allocate { size, align } => {
                let ty = self.room(size, align);
                Some(self.variable(Part::Code, ty, StorageClass::Function, align, None))
            }
            _ => None,
        });
        let mut rooms = rooms.collect::<Vec<_>>().into_iter();
        for (&own, [_, given]) in function.parameters.iter().zip(parameters) {
            let words = [self.ty(own.kind()), self.value(own), given];
            (words[1] != given).then(|| self.put(Part::Code, Op::Bitcast, &words));
        }
        for (block, steps) in (0..).zip(&function.blocks) {
            (block > 0).then(|| self.put(Part::Code, Op::Label, &[self.blocks + block]));
            for step in steps {
                self.step(program, function, step, &mut rooms)
                    .ok_or_else(|| format!("{:?}", step.action))?;
            }
        }
        self.put(Part::Code, Op::FunctionEnd, &[]);
        Ok(())
    }
}

/// The error is the step that SPIR-V has no instruction for.
pub fn write(program: &Program) -> Result<Vec<u8>, String> {
    let always =
        [Capability::Addresses, Capability::Linkage, Capability::Kernel, Capability::Int64];
    let mut writer = Writer { capabilities: always.into(), ..Writer::default() };
    writer.instructions = writer.ids(1);
    writer.functions = program.functions.iter().map(|_| writer.ids(1)).collect();
    writer.put(Part::Names, Op::Source, &[SourceLanguage::OpenCL_C as u32, OPENCL_C_1_2]);
    (0..program.functions.len()).try_for_each(|index| writer.function(program, index))?;
    for (function, id) in
        program.functions.iter().zip(writer.functions.clone()).filter(|own| own.0.kernel.is_some())
    {
        let words = [
            vec![ExecutionModel::Kernel as u32, id],
            string(&function.name),
            writer.inputs.clone(),
        ];
        writer.put(Part::EntryPoints, Op::EntryPoint, &words.concat());
        if function.kernel.as_ref().is_some_and(|own| own.is_scalar) {
            writer.put(
                Part::Modes,
                Op::ExecutionMode,
                &[id, ExecutionMode::VecTypeHint as u32, FOUR_FLOATS],
            );
        }
        if !program.may_contract {
            writer.put(Part::Modes, Op::ExecutionMode, &[id, ExecutionMode::ContractionOff as u32]);
        }
    }
    let mut words = vec![spirv::MAGIC_NUMBER, VERSION, 0, writer.last_id + 1, 0];
    words
        .extend(writer.capabilities.iter().flat_map(|&own| encoded(Op::Capability, &[own as u32])));
    words.extend(encoded(
        Op::ExtInstImport,
        &[vec![writer.instructions], string("OpenCL.std")].concat(),
    ));
    words.extend(encoded(
        Op::MemoryModel,
        &[AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32],
    ));
    Ok(words.into_iter().chain(writer.parts.concat()).flat_map(u32::to_le_bytes).collect())
}
