//! Turns IR into `code`. An aggregate, a vector or a wide integer becomes several values.

use super::{
    builder::{Builder, bits_of, number, word},
    code::{Access, Action, Function, Kernel, Kind, Program, Value},
    integers::{Integer, Piece, parts_of},
    intrinsics::{DIVIDE, IGNORED, ROOT},
    variables::{Variables, steps_of},
};
use crate::commands::kernel::{
    ir::{self, Call, Instruction, Module, Op, Operand, Type, flow, stem},
    passes::{
        markers::{BARRIER, SLOT},
        stack::{has_stack, room_of},
    },
};
use std::collections::HashMap;

/// One of the values that a type becomes: where it lies in memory, and how many of its bits count.
#[derive(Clone, Copy)]
struct Part {
    offset: u64,
    kind: Kind,
    bits: u32,
}

/// What the functions share.
struct Whole<'a> {
    module: &'a Module,
    variables: Variables<'a>,
    /// The functions that are called, in the order of their indexes.
    called: Vec<&'a str>,
    may_contract: bool,
}

struct Translator<'a, 'w> {
    whole: &'w mut Whole<'a>,
    out: Builder,
    values: HashMap<&'w str, Vec<Value>>,
    blocks: HashMap<&'w str, usize>,
}

fn element_of(ty: &Type) -> &Type {
    if let Type::Vector(_, element) = ty { element } else { ty }
}

fn lanes_of(ty: &Type) -> usize {
    if let Type::Vector(count, _) = ty { *count as usize } else { 1 }
}

fn width_of(ty: &Type) -> u32 {
    if let Type::Integer(bits) = element_of(ty) { *bits } else { 64 }
}

impl<'a> Whole<'a> {
    /// It recurses on how the type is written.
    fn parts(&self, ty: &Type) -> Option<Vec<Part>> {
        let one = |kind| Some(vec![Part { offset: 0, kind, bits: bits_of(kind) }]);
        match *self.module.layouts.resolved(ty) {
            Type::Integer(bits) => Some(
                (0..)
                    .step_by(8)
                    .zip(parts_of(bits))
                    .map(|(offset, (kind, bits))| Part { offset, kind, bits })
                    .collect(),
            ),
            Type::Float(bits) => one(Kind::Float(bits)),
            Type::Pointer(_) => one(Kind::Address),
            Type::Other(_) => None,
            _ => self.module.layouts.parts(ty).try_fold(Vec::new(), |mut all, (start, ty)| {
                all.extend(
                    self.parts(ty)?
                        .into_iter()
                        .map(|own| Part { offset: start + own.offset, ..own }),
                );
                Some(all)
            }),
        }
    }

    fn kinds(&self, ty: &Type) -> Option<Vec<Kind>> {
        Some(self.parts(ty)?.iter().map(|part| part.kind).collect())
    }

    /// Where the values of a field start among those of its aggregate, and how many it has.
    fn span(&self, ty: &Type, path: &[u64]) -> Option<std::ops::Range<usize>> {
        let (mut ty, mut start) = (ty, 0);
        for &index in path {
            let mut fields = self.module.layouts.parts(ty).map(|own| own.1);
            start += fields
                .by_ref()
                .take(index as usize)
                .map(|own| Some(self.parts(own)?.len()))
                .sum::<Option<usize>>()?;
            ty = fields.next()?;
        }
        Some(start..start + self.parts(ty)?.len())
    }

    fn index_of(&mut self, name: &str) -> Option<usize> {
        let name = &self.module.functions.get(name).filter(|own| own.is_defined())?.name;
        let index = self.called.iter().position(|own| own == name).unwrap_or(self.called.len());
        self.called.extend((index == self.called.len()).then_some(name.as_str()));
        Some(index)
    }
}

/// The sizes and offsets of the accesses that move `bits`.
fn accesses(bits: u32) -> impl Iterator<Item = (u32, u64)> {
    let bytes = bits.div_ceil(8);
    [8, 4, 2, 1]
        .into_iter()
        .filter(move |size| bytes & size != 0)
        .map(move |size| (8 * size, u64::from(bytes & !(2 * size - 1))))
}

fn aligned_at(access: Access, offset: u64) -> Access {
    Access { align: 1 << (access.align | offset).trailing_zeros(), ..access }
}

impl<'w> Translator<'_, 'w> {
    fn values(&mut self, operand: &Operand) -> Option<Vec<Value>> {
        let kinds = self.whole.kinds(&operand.ty)?;
        Some(match &operand.value {
            ir::Value::Local(name) => self.values.get(name)?.clone(),
            ir::Value::Global(name) => {
                let place = self.whole.variables.places.get(name)?;
                let action =
                    Action::Variable { space: place.space, has_pointers: place.has_pointers };
                vec![self.out.step(
                    action,
                    &[word(place.space.tag() + place.offset)],
                    Kind::Address,
                )]
            }
            &ir::Value::Bits(bits) => match operand.ty {
                Type::Integer(width) => Integer::constant(bits, width).parts,
                _ => vec![number(bits as u64, *kinds.first()?)],
            },
            ir::Value::Zero => kinds.into_iter().map(|kind| number(0, kind)).collect(),
            ir::Value::Undefined => kinds.into_iter().map(Value::Undefined).collect(),
            ir::Value::Aggregate(parts) => {
                parts.iter().map(|own| self.values(own)).collect::<Option<Vec<_>>>()?.concat()
            }
            ir::Value::Bytes(bytes) => {
                bytes.iter().map(|&byte| number(byte.into(), Kind::Integer(8))).collect()
            }
            ir::Value::Splat(lane) => self.values(lane)?.repeat(lanes_of(&operand.ty)),
            ir::Value::Expression(op) => self.op(op, None)?,
            ir::Value::Metadata | ir::Value::Assembly => return None,
        })
    }

    fn value(&mut self, operand: &Operand) -> Option<Value> {
        if let [value] = self.values(operand)?[..] { Some(value) } else { None }
    }

    fn pieces(&mut self, operand: &Operand) -> Option<Vec<Piece>> {
        let parts = self.whole.parts(&operand.ty)?;
        Some(
            self.values(operand)?
                .into_iter()
                .zip(parts)
                .map(|(value, part)| (value, part.bits))
                .collect(),
        )
    }

    /// Applies `work` to each lane, as an integer would lie. An operand that is no vector is in every lane.
    fn each_lane(
        &mut self,
        operands: &[&Operand],
        mut work: impl FnMut(&mut Self, &[Integer]) -> Option<Vec<Value>>,
    ) -> Option<Vec<Value>> {
        let all = operands.iter().map(|own| self.values(own)).collect::<Option<Vec<_>>>()?;
        let mut results = Vec::new();
        for lane in 0..operands.iter().map(|own| lanes_of(&own.ty)).max().unwrap_or(1) {
            let own = operands.iter().zip(&all).map(|(operand, values)| {
                let (lanes, bits) = (lanes_of(&operand.ty), width_of(&operand.ty));
                Integer {
                    parts: values[values.len() / lanes * (lane % lanes)..][..values.len() / lanes]
                        .into(),
                    bits,
                }
            });
            results.extend(work(self, &own.collect::<Vec<_>>())?);
        }
        Some(results)
    }

    /// Calls the library's exact version, unless there is none or the user's flags do without.
    fn exactly(&mut self, helper: &str, flags: &str, operands: &[Value]) -> Option<Value> {
        let is_loose = flags.split(' ').any(|flag| ["fast", "afn", "arcp"].contains(&flag));
        let kind = Some(operands[0].kind()).filter(|&own| own == Kind::Float(32) && !is_loose)?;
        let index = self.whole.index_of(helper)?;
        Some(self.out.step(Action::Call(index), operands, kind))
    }

    fn binary(&mut self, name: &str, flags: &str, a: &Integer, b: &Integer) -> Vec<Value> {
        let (x, y) = (a.parts[0], b.parts[0]);
        self.whole.may_contract |= flags.contains("contract") || flags.contains("fast");
        match name {
            "frem" => vec![self.out.builtin("fmod", &[x, y])],
            "fdiv" => vec![
                self.exactly(DIVIDE, flags, &[x, y]).unwrap_or_else(|| self.out.binary(name, x, y)),
            ],
            _ if name.starts_with('f') => vec![self.out.binary(name, x, y)],
            _ => self.out.compute(name, a, b).parts,
        }
    }

    fn cast(&mut self, name: &str, a: &Integer, to: &Type) -> Option<Vec<Value>> {
        let (kind, bits) = (self.whole.kinds(to)?[0], width_of(to));
        let (value, out) = (a.parts[0], &mut self.out);
        Some(match name {
            "trunc" | "zext" | "sext" => out.resized(a, bits, name == "sext").parts,
            "ptrtoint" | "ptrtoaddr" => out.gather_integer(&[(value, 64)], 0, bits).parts,
            "inttoptr" => vec![out.gather(&a.pieces(), 0, (kind, 64))],
            "uitofp" | "sitofp" => {
                let whole = out.resized(a, a.bits.next_power_of_two().max(8), name == "sitofp");
                vec![out.convert(name, whole.parts[0], kind)]
            }
            "fptoui" | "fptosi" => {
                let wide = bits.next_power_of_two().max(8);
                let whole = out.convert(name, value, Kind::Integer(wide));
                out.gather_integer(&[(whole, wide)], 0, bits).parts
            }
            _ => vec![out.convert(name, value, kind)],
        })
    }

    fn load(
        &mut self,
        ty: &Type,
        from: Value,
        access: Access,
        slot: Option<u32>,
    ) -> Option<Vec<Value>> {
        let each = self.whole.parts(ty)?.into_iter().map(|Part { offset, kind, bits }| {
            let pieces = accesses(bits).map(|(size, at)| {
                let address = self.out.offset(from, word(offset + at));
                let action = Action::Load { access: aligned_at(access, offset + at), slot };
                (
                    self.out.step(
                        action,
                        &[address],
                        if size == bits_of(kind) { kind } else { Kind::Integer(size) },
                    ),
                    size,
                )
            });
            let pieces: Vec<_> = pieces.collect();
            self.out.gather(&pieces, 0, (kind, bits))
        });
        Some(each.collect())
    }

    fn store(
        &mut self,
        value: &Operand,
        to: Value,
        access: Access,
        slot: Option<u32>,
    ) -> Option<()> {
        for (value, Part { offset, kind, bits }) in
            self.values(value)?.into_iter().zip(self.whole.parts(&value.ty)?)
        {
            for (size, at) in accesses(bits).filter(|_| !matches!(value, Value::Undefined(_))) {
                let own = if size == bits_of(kind) {
                    value
                } else {
                    self.out.gather(&[(value, bits)], 8 * at as i64, (Kind::Integer(size), size))
                };
                let address = self.out.offset(to, word(offset + at));
                self.out.act(
                    Action::Store { access: aligned_at(access, offset + at), slot },
                    &[address, own],
                );
            }
        }
        Some(())
    }

    /// OpenCL's take integers only.
    fn atomic(
        &mut self,
        name: &str,
        at: &Operand,
        operands: &[&Operand],
        access: Access,
    ) -> Option<Vec<Value>> {
        let (mut values, kind) = (vec![self.value(at)?], self.whole.kinds(&operands[0].ty)?[0]);
        let integer = Kind::Integer(bits_of(kind));
        for operand in operands {
            let value = self.value(operand)?;
            values.push(self.out.reinterpret(value, integer));
        }
        let old = self.out.step(Action::Atomic(name.into(), access.order?), &values, integer);
        let has_won = (name == "cmpxchg").then(|| self.out.compare("eq", old, values[1]));
        Some([self.out.reinterpret(old, kind)].into_iter().chain(has_won).collect())
    }

    fn address(&mut self, ty: &Type, base: &Operand, indexes: &[Operand]) -> Option<Value> {
        let (bytes, others) = steps_of(self.whole.module, ty, indexes)?;
        let mut sum = word(bytes);
        for (index, step) in others {
            let own = Integer { parts: vec![self.value(index)?], bits: width_of(&index.ty) };
            let own = self.out.resized(&own, 64, true).parts[0];
            let own = if step == 1 { own } else { self.out.with("mul", own, step) };
            sum = self.out.binary("add", own, sum);
        }
        let base = self.value(base)?;
        Some(self.out.offset(base, sum))
    }

    fn call(&mut self, call: &Call) -> Option<Vec<Value>> {
        let arguments: Vec<_> = call.arguments.iter().collect();
        let Some(name) = call.name() else {
            // Assembly without text only keeps the optimizer from looking through it.
            let own = self.each_lane(&arguments, |_, all| {
                Some(all.first().map_or(Vec::new(), |own| own.parts.clone()))
            })?;
            return Some(if call.result == Type::Void { Vec::new() } else { own });
        };
        if name == BARRIER || stem(name).is_some_and(|own| IGNORED.contains(&own)) {
            (name == BARRIER).then(|| self.out.act(Action::Barrier, &[]));
            return Some(Vec::new());
        }
        if let Some(index) = self.whole.index_of(name) {
            let values =
                arguments.iter().map(|own| self.values(own)).collect::<Option<Vec<_>>>()?.concat();
            return Some(self.out.steps(
                Action::Call(index),
                &values,
                &self.whole.kinds(&call.result)?,
            ));
        }
        self.whole.may_contract |= stem(name) == Some("fmuladd");
        let kind = *self.whole.kinds(&call.result)?.first()?;
        self.each_lane(&arguments, |own, operands| {
            let firsts: Vec<_> = operands.iter().map(|own| own.parts[0]).collect();
            let bits =
                if let Type::Struct { .. } = call.result { 0 } else { width_of(&call.result) };
            own.out.of_integers(name, operands, bits).or_else(|| {
                let root = (stem(name) == Some("sqrt"))
                    .then(|| own.exactly(ROOT, call.flags, &firsts))
                    .flatten();
                Some(vec![root.or_else(|| own.out.of_floats(name, &firsts, kind))?])
            })
        })
    }

    /// The lanes of a vector, each with whether `index` chooses it.
    fn chosen_lanes(&mut self, vector: &Operand, index: &Operand) -> Option<Vec<(Value, Integer)>> {
        let (values, index) = (self.values(vector)?, self.value(index)?);
        let lanes =
            (0..).zip(values.chunks(values.len() / lanes_of(&vector.ty))).map(|(lane, parts)| {
                let is_chosen = match index {
                    Value::Number(own, _) => number((own == lane).into(), Kind::Bool),
                    _ => self.out.compare("eq", index, number(lane, index.kind())),
                };
                (is_chosen, Integer { parts: parts.into(), bits: 0 })
            });
        Some(lanes.collect())
    }

    fn switch(&mut self, value: &Operand, default: &str, cases: &[(Operand, &str)]) -> Option<()> {
        let own = Integer { parts: vec![self.value(value)?], bits: width_of(&value.ty) };
        let own = self.out.resized(&own, own.bits.next_power_of_two().max(32), false).parts[0];
        let each = cases.iter().map(|(case, to)| match self.value(case)? {
            Value::Number(case, _) => Some((case, self.blocks[to])),
            _ => None,
        });
        let cases = each.collect::<Option<_>>()?;
        self.out.act(Action::Switch(self.blocks[default], cases), &[own]);
        Some(())
    }

    fn op(&mut self, op: &Op, instruction: Option<&Instruction>) -> Option<Vec<Value>> {
        let slot = instruction.and_then(|own| own.attachment(SLOT)?.parse().ok());
        let nothing = |()| Vec::new();
        Some(match op {
            Op::Binary { name, flags, left, right } => self
                .each_lane(&[left, right], |own, all| {
                    Some(own.binary(name, flags, &all[0], &all[1]))
                })?,
            &Op::Compare { predicate, ref left, ref right } => {
                self.each_lane(&[left, right], |own, all| {
                    Some(vec![match (all[0].parts[0].kind(), predicate) {
                        (_, "true" | "false") => number((predicate == "true").into(), Kind::Bool),
                        (Kind::Float(_) | Kind::Address, _) => {
                            own.out.compare(predicate, all[0].parts[0], all[1].parts[0])
                        }
                        _ => own.out.compare_integers(predicate, &all[0], &all[1]),
                    }])
                })?
            }
            Op::Cast { name: "freeze", from, .. } => {
                let settled =
                    |own| if let Value::Undefined(kind) = own { number(0, kind) } else { own };
                self.values(from)?.into_iter().map(settled).collect()
            }
            Op::Cast { name: "bitcast" | "addrspacecast", from, to } => {
                let (pieces, mut at) = (self.pieces(from)?, 0);
                let each = self.whole.parts(to)?.into_iter().map(|part| {
                    at += i64::from(part.bits);
                    self.out.gather(&pieces, at - i64::from(part.bits), (part.kind, part.bits))
                });
                each.collect()
            }
            Op::Cast { name, from, to } => {
                self.each_lane(&[from], |own, all| own.cast(name, &all[0], element_of(to)))?
            }
            Op::Select([condition, a, b]) => self.each_lane(&[condition, a, b], |own, all| {
                Some(own.out.choose(all[0].parts[0], &all[1], &all[2]).parts)
            })?,
            // Their operands follow when all blocks are done.
            Op::Phi(ty, _) => {
                let kinds = self.whole.kinds(ty)?.into_iter();
                kinds.map(|kind| self.out.step(Action::Phi(Vec::new()), &[], kind)).collect()
            }
            Op::Alloca { .. } => {
                let (size, align) = room_of(instruction?, &self.whole.module.layouts)?;
                vec![self.out.step(Action::Allocate { size, align }, &[], Kind::Address)]
            }
            Op::Load { ty, from, access } => {
                self.value(from).and_then(|from| self.load(ty, from, *access, slot))?
            }
            Op::Store { value, to, access } => {
                self.value(to).and_then(|to| self.store(value, to, *access, slot)).map(nothing)?
            }
            Op::Modify { name, at, value, access } => self.atomic(name, at, &[value], *access)?,
            Op::Exchange { at, expected, new, access } => {
                self.atomic("cmpxchg", at, &[expected, new], *access)?
            }
            Op::Fence(order) => self.out.steps(Action::Fence(*order), &[], &[]),
            Op::Element { ty, base, indexes } => vec![self.address(ty, base, indexes)?],
            Op::ExtractValue(from, path) => {
                self.values(from)?[self.whole.span(&from.ty, path)?].into()
            }
            Op::InsertValue([into, value], path) => {
                let mut values = self.values(into)?;
                values.splice(self.whole.span(&into.ty, path)?, self.values(value)?);
                values
            }
            Op::ExtractLane([from, index]) => {
                let mut lanes = self.chosen_lanes(from, index)?.into_iter();
                let first = lanes.next()?.1;
                lanes
                    .fold(first, |other, (is_chosen, lane)| {
                        self.out.choose(is_chosen, &lane, &other)
                    })
                    .parts
            }
            Op::InsertLane([into, value, index]) => {
                let new = Integer { parts: self.values(value)?, bits: 0 };
                let lanes = self.chosen_lanes(into, index)?.into_iter();
                lanes
                    .flat_map(|(is_chosen, lane)| self.out.choose(is_chosen, &new, &lane).parts)
                    .collect()
            }
            Op::Shuffle([a, b, mask]) => {
                let both = [self.values(a)?, self.values(b)?].concat();
                let lanes: Vec<_> = both.chunks(both.len() / 2 / lanes_of(&a.ty)).collect();
                let chosen =
                    |index| lanes[if let Value::Number(own, _) = index { own as usize } else { 0 }];
                self.values(mask)?.into_iter().flat_map(chosen).copied().collect()
            }
            Op::Call(call) => self.call(call)?,
            Op::Jump(to) => self.out.steps(Action::Jump(self.blocks[to]), &[], &[]),
            Op::Branch(condition, to) => {
                let condition = self.value(condition)?;
                self.out.steps(Action::Branch(to.map(|own| self.blocks[own])), &[condition], &[])
            }
            Op::Switch(value, default, cases) => self.switch(value, default, cases).map(nothing)?,
            Op::Return(value) => {
                let values = value.as_ref().map_or(Some(Vec::new()), |own| self.values(own))?;
                self.out.steps(Action::Return, &values, &[])
            }
            Op::Unreachable => self.out.steps(Action::Unreachable, &[], &[]),
            Op::Unknown => return None,
        })
    }

    /// `first` is the index of the phi's first step.
    fn fill_phi(&mut self, phi: &Instruction, block: usize, first: usize) -> Option<usize> {
        let Op::Phi(ty, edges) = phi.op() else { return None };
        for (value, from) in edges {
            self.out.block = self.blocks[from];
            let values = self.values(&value)?;
            for (step, value) in self.out.function.blocks[block][first..].iter_mut().zip(values) {
                if let Action::Phi(blocks) = &mut step.action
                    && !blocks.contains(&self.out.block)
                {
                    blocks.push(self.out.block);
                    step.operands.push(value);
                }
            }
        }
        Some(first + self.whole.kinds(&ty)?.len())
    }

    fn function(mut self, source: &'w ir::Function) -> Result<Function, String> {
        for parameter in &source.parameters {
            let kinds = self.whole.kinds(&parameter.ty).ok_or(parameter.ty.to_string())?;
            let values: Vec<_> = kinds.into_iter().map(|kind| self.out.register(kind)).collect();
            self.out.function.parameters.extend(&values);
            self.values.insert(&parameter.name, values);
        }
        self.out.function.results =
            self.whole.kinds(&source.result).ok_or(source.result.to_string())?;
        for block in &source.blocks {
            self.out.block = self.out.new_block();
            for instruction in &block.instructions {
                let values = self
                    .op(&instruction.op(), Some(instruction))
                    .ok_or(instruction.text.as_str())?;
                self.values.extend(instruction.result.as_deref().zip(Some(values)));
            }
        }
        for (index, block) in source.blocks.iter().enumerate() {
            let mut phis = block.instructions.iter().take_while(|own| own.is("phi"));
            phis.try_fold(0, |first, phi| {
                self.fill_phi(phi, index, first).ok_or(phi.text.as_str())
            })?;
        }
        let is_inlined = source.attributes.iter().any(|own| own == "alwaysinline");
        Ok(Function { name: source.name[1..].into(), is_inlined, ..self.out.function })
    }
}

/// The size and alignment of a kernel's parameter that is a struct.
fn by_value(parameter: &ir::Parameter) -> Option<(u64, u64)> {
    let mut numbers = parameter.attributes.split([' ', '[']).filter_map(|word| word.parse().ok());
    numbers.next().zip(numbers.next_back())
}

/// The error is what cannot be expressed.
pub fn translate(module: &Module, entries: &[String]) -> Result<Program, String> {
    let variables = Variables::of(module, entries)?;
    let called = entries.iter().map(String::as_str).collect();
    let (mut whole, mut functions) =
        (Whole { module, variables, called, may_contract: false }, Vec::new());
    while let Some(&name) = whole.called.get(functions.len()) {
        let mut source = module.functions[name].clone();
        flow::put_in_order(&mut source);
        let kernel = (functions.len() < entries.len()).then(|| Kernel {
            structs: source.parameters.iter().map(by_value).collect(),
            shared_size: whole.variables.shared_sizes.get(name).copied().unwrap_or(0),
            is_scalar: has_stack(module, name),
        });
        let (values, blocks) = (HashMap::new(), flow::indexes(&source));
        let translator = Translator { whole: &mut whole, out: Builder::default(), values, blocks };
        functions.push(Function { kernel, ..translator.function(&source)? });
    }
    let Variables { constants, align, .. } = whole.variables;
    Ok(Program { functions, constants, align, may_contract: whole.may_contract })
}
