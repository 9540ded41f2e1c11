//! Gives each address one of OpenCL's address spaces.
//!
//! One that is surely global or surely private becomes such a pointer. Any other, and any that lies
//! in memory, is a word with a tag. Where an access may be to several spaces, the tag decides.

use super::{
    builder::{Builder, mask, number, word},
    code::{Access, Action, Function, Kind, Program, Space, Step, TAG_SHIFT, Value, WORD},
    origins::Analysis,
};
use crate::commands::kernel::ir::flow;

const GLOBAL: Kind = Kind::Pointer(Space::Global);
const SHARED: Kind = Kind::Pointer(Space::Shared);
/// The bits of a private address that lie below its tag. The highest is its sign.
const PRIVATE_BITS: u32 = TAG_SHIFT - 1;

/// What the functions share.
struct Whole<'a> {
    program: &'a Program,
    analysis: Analysis,
    /// For each function, whether it takes the block of shared memory as its last parameter.
    uses_shared: Vec<bool>,
}

struct Assigner<'a> {
    whole: &'a Whole<'a>,
    index: usize,
    out: Builder,
    /// What each register has become.
    values: Vec<Value>,
    shared: Value,
}

fn is_access(step: &Step) -> bool {
    matches!(step.action, Action::Load { .. } | Action::Store { .. } | Action::Atomic(..))
}

impl Whole<'_> {
    fn kind_of(&self, function: usize, value: Value) -> Kind {
        if value.kind() == Kind::Address {
            self.analysis.of_value(function, value).kind()
        } else {
            value.kind()
        }
    }

    fn results_of(&self, function: usize) -> Vec<Kind> {
        let each =
            self.program.functions[function].results.iter().zip(&self.analysis.results[function]);
        each.map(|(&kind, origins)| if kind == Kind::Address { origins.kind() } else { kind })
            .collect()
    }
}

/// For each function, whether it or one that it calls has such a step. `is_wanted` gets its index too.
fn reaching(functions: &[Function], is_wanted: impl Fn(usize, &Step) -> bool) -> Vec<bool> {
    let callee =
        |step: &Step| if let Action::Call(callee) = step.action { Some(callee) } else { None };
    let callees: Vec<_> =
        functions.iter().map(|own| own.steps().filter_map(callee).collect()).collect();
    let having = (0..functions.len())
        .filter(|&index| functions[index].steps().any(|step| is_wanted(index, step)));
    let mut all = vec![false; functions.len()];
    flow::postorder(&flow::reversed(&callees), having, &mut all);
    all
}

impl Assigner<'_> {
    fn new_value(&self, old: Value) -> Value {
        match old {
            Value::Register(index, _) => self.values[index],
            Value::Number(bits, Kind::Address) => word(bits),
            _ => old,
        }
    }

    /// Between pointers and tagged words.
    fn converted(&mut self, value: Value, to: Kind) -> Value {
        let (out, private) = (&mut self.out, Kind::Pointer(Space::Private));
        match (value, value.kind()) {
            (_, from) if from == to => value,
            (Value::Undefined(_), _) => Value::Undefined(to),
            (Value::Number(0, _), _) => number(0, to),
            (_, WORD) if to == private => {
                let high = out.with("shl", value, (64 - PRIVATE_BITS).into());
                let address = out.with("ashr", high, (64 - PRIVATE_BITS).into());
                out.convert("inttoptr", address, to)
            }
            (_, WORD) => out.convert("inttoptr", value, to),
            (_, from) => {
                let mut bits = out.convert("ptrtoint", value, WORD);
                if from == private {
                    bits = out.with("and", bits, mask(PRIVATE_BITS));
                    bits = out.with("or", bits, Space::Private.tag());
                }
                self.converted(bits, to)
            }
        }
    }

    fn operand(&mut self, old: Value, kind: Kind) -> Value {
        self.converted(self.new_value(old), kind)
    }

    fn pointer(&mut self, address: Value, space: Space) -> Value {
        let block = match space {
            Space::Global | Space::Private => return self.converted(address, Kind::Pointer(space)),
            Space::Shared => self.shared,
            Space::Constant => self.out.step(Action::Block, &[], Kind::Pointer(space)),
        };
        let address = self.converted(address, WORD);
        let offset = self.out.with("sub", address, space.tag());
        self.out.offset(block, offset)
    }

    /// No other thread sees private memory, and OpenCL has no atomics for it.
    fn modify_privately(&mut self, name: &str, operands: &[Value]) -> Value {
        let (out, at, value) = (&mut self.out, operands[0], operands[operands.len() - 1]);
        let access = Access {
            align: u64::from(super::builder::bits_of(value.kind()) / 8),
            is_volatile: false,
            order: None,
        };
        let old = out.step(Action::Load { access, slot: None }, &[at], value.kind());
        let predicates =
            [("cmpxchg", "eq"), ("min", "sgt"), ("max", "slt"), ("umin", "ugt"), ("umax", "ult")];
        let new = match predicates.iter().find(|own| own.0 == name) {
            Some((_, predicate)) => {
                let changes = out.compare(predicate, old, operands[1]);
                out.select(changes, value, old)
            }
            None if name == "xchg" => value,
            None => out.binary(name, old, value),
        };
        out.act(Action::Store { access, slot: None }, &[at, new]);
        old
    }

    fn access_in(
        &mut self,
        space: Space,
        step: &Step,
        operands: &[Value],
        kinds: &[Kind],
    ) -> Vec<Value> {
        let operands = [&[self.pointer(operands[0], space)], &operands[1..]].concat();
        let mut action = step.action.clone();
        let is_alone = matches!(space, Space::Private | Space::Constant);
        match &mut action {
            Action::Atomic(name, _) if is_alone => {
                return vec![self.modify_privately(name, &operands)];
            }
            Action::Load { access, .. } | Action::Store { access, .. } if is_alone => {
                access.order = None
            }
            _ => {}
        }
        self.out.steps(action, &operands, kinds)
    }

    fn access(&mut self, step: &Step) -> Vec<Value> {
        let is_plain = matches!(step.action, Action::Load { access, .. } | Action::Store { access, .. } if access.order.is_none());
        let in_memory = |own: &Self, value: Value| match own.whole.kind_of(own.index, value) {
            Kind::Pointer(space) if space != Space::Global || !is_plain => WORD,
            kind => kind,
        };
        let kinds: Vec<_> = step.results.iter().map(|&own| in_memory(self, own)).collect();
        let mut operands = vec![self.new_value(step.operands[0])];
        for &value in &step.operands[1..] {
            operands.push(self.operand(value, in_memory(self, value)));
        }
        let mut spaces = self.whole.analysis.of_value(self.index, step.operands[0]).spaces();
        spaces.retain(|&own| own != Space::Constant || matches!(step.action, Action::Load { .. }));
        let Some((&last, others)) = spaces.split_last() else {
            return kinds.into_iter().map(Value::Undefined).collect();
        };
        if others.is_empty() {
            return self.access_in(last, step, &operands, &kinds);
        }
        let address = self.converted(operands[0], WORD);
        let tag = self.out.with("lshr", address, TAG_SHIFT.into());
        let (mut ends, mut results) = (Vec::new(), Vec::new());
        for &space in &spaces {
            let next = (space != last).then(|| {
                let is_here = self.out.compare("eq", tag, word(space as u64));
                let [here, next] = [self.out.new_block(), self.out.new_block()];
                self.out.act(Action::Branch([here, next]), &[is_here]);
                self.out.block = here;
                next
            });
            results.extend(self.access_in(space, step, &operands, &kinds));
            ends.push(self.out.block);
            self.out.block = next.unwrap_or(self.out.block);
        }
        let after = self.out.new_block();
        for &end in &ends {
            self.out.block = end;
            self.out.act(Action::Jump(after), &[]);
        }
        self.out.block = after;
        kinds.iter().map(|&kind| self.out.step(Action::Phi(ends.clone()), &results, kind)).collect()
    }

    /// Its results may still need converting.
    fn step(&mut self, step: &Step) -> Vec<Value> {
        let (whole, operands) = (self.whole, &step.operands);
        let mut kinds: Vec<_> =
            step.results.iter().map(|&own| whole.kind_of(self.index, own)).collect();
        let mut wanted: Vec<_> = operands.iter().map(|own| own.kind()).collect();
        match &step.action {
            _ if is_access(step) => return self.access(step),
            Action::Variable { .. } => return vec![operands[0]],
            Action::Convert(name) if name == "ptrtoint" || name == "inttoptr" => {
                return vec![self.new_value(operands[0])];
            }
            Action::Phi(_) => return self.out.steps(step.action.clone(), &[], &kinds),
            Action::Offset => {
                let (base, bytes) = (self.new_value(operands[0]), self.new_value(operands[1]));
                return vec![match base.kind() {
                    WORD => self.out.binary("add", base, bytes),
                    Kind::Address => base,
                    _ => self.out.offset(base, bytes),
                }];
            }
            Action::Compare(_) if wanted[0] == Kind::Address => wanted.fill(WORD),
            Action::Select => wanted[1..].fill(kinds[0]),
            Action::Allocate { .. } => kinds = vec![Kind::Pointer(Space::Private)],
            Action::Return => wanted = whole.results_of(self.index),
            &Action::Call(callee) => {
                let parameters = &whole.program.functions[callee].parameters;
                (wanted, kinds) = (
                    parameters.iter().map(|&own| whole.kind_of(callee, own)).collect(),
                    whole.results_of(callee),
                );
            }
            _ => {}
        }
        let mut operands: Vec<_> =
            operands.iter().zip(wanted).map(|(&own, kind)| self.operand(own, kind)).collect();
        if let Action::Call(callee) = step.action {
            operands.extend(whole.uses_shared[callee].then_some(self.shared));
        }
        self.out.steps(step.action.clone(), &operands, &kinds)
    }

    fn define(&mut self, old: Value, new: Value) {
        if let Value::Register(index, _) = old {
            self.values[index] = self.converted(new, self.whole.kind_of(self.index, old));
        }
    }

    fn function(mut self, old: &Function) -> Function {
        self.out.function.blocks = vec![Vec::new(); old.blocks.len()];
        for &parameter in &old.parameters {
            let new = self.out.register(self.whole.kind_of(self.index, parameter));
            self.out.function.parameters.push(new);
            self.define(parameter, new);
        }
        if self.whole.uses_shared[self.index] {
            self.shared = if old.kernel.is_some() {
                self.out.step(Action::Block, &[], SHARED)
            } else {
                self.out.register(SHARED)
            };
            self.out.function.parameters.extend(old.kernel.is_none().then_some(self.shared));
        }
        let mut ends = Vec::new();
        for (index, steps) in old.blocks.iter().enumerate() {
            self.out.block = index;
            for step in steps {
                for (&result, new) in step.results.iter().zip(self.step(step)) {
                    self.define(result, new);
                }
            }
            ends.push(self.out.block);
        }
        for (index, steps) in old.blocks.iter().enumerate() {
            for (at, step) in steps.iter().enumerate() {
                let Action::Phi(blocks) = &step.action else { break };
                let (kind, blocks) = (
                    self.whole.kind_of(self.index, step.results[0]),
                    blocks.iter().map(|&own| ends[own]),
                );
                let operands = blocks.clone().zip(&step.operands).map(|(from, &value)| {
                    self.out.block = from;
                    self.operand(value, kind)
                });
                let operands = operands.collect();
                let new = &mut self.out.function.blocks[index][at];
                (new.action, new.operands) = (Action::Phi(blocks.collect()), operands);
            }
        }
        let Function { parameters, blocks, registers, .. } = self.out.function;
        let (name, kernel, results) =
            (old.name.clone(), old.kernel.clone(), self.whole.results_of(self.index));
        Function {
            name,
            parameters,
            results,
            blocks: in_order(blocks),
            registers,
            is_inlined: old.is_inlined,
            kernel,
        }
    }
}

/// Gives each block that a branch leads to twice a new one between them, which has no phis. LLVM
/// wants a phi's operand for each edge and SPIR-V for each block, and some translators mix that up.
fn separate_edges(blocks: &mut Vec<Vec<Step>>) {
    for from in 0..blocks.len() {
        let mut targets = blocks[from].last().map(|last| last.action.targets()).unwrap_or_default();
        targets.sort_unstable();
        for to in targets.chunk_by(usize::eq).filter(|alike| alike.len() > 1).map(|alike| alike[0])
        {
            let between = blocks.len();
            let replace = |step: &mut Step, old| {
                step.action
                    .blocks_mut()
                    .into_iter()
                    .filter(|own| **own == old)
                    .for_each(|own| *own = between)
            };
            blocks[from].last_mut().into_iter().for_each(|last| replace(last, to));
            blocks[to]
                .iter_mut()
                .filter(|own| matches!(own.action, Action::Phi(_)))
                .for_each(|phi| replace(phi, from));
            blocks.push(vec![Step {
                results: Vec::new(),
                action: Action::Jump(to),
                operands: Vec::new(),
            }]);
        }
    }
}

/// SPIR-V wants each block after those that dominate it.
fn in_order(mut blocks: Vec<Vec<Step>>) -> Vec<Vec<Step>> {
    separate_edges(&mut blocks);
    let edges = blocks
        .iter()
        .map(|steps| steps.last().map(|last| last.action.targets()).unwrap_or_default());
    let mut order =
        flow::postorder(&edges.collect::<Vec<_>>(), [0], &mut vec![false; blocks.len()]);
    order.reverse();
    let mut places = vec![0; blocks.len()];
    order.iter().enumerate().for_each(|(place, &old)| places[old] = place);
    blocks
        .iter_mut()
        .flatten()
        .flat_map(|step| step.action.blocks_mut())
        .for_each(|own| *own = places[*own]);
    order.into_iter().map(|old| std::mem::take(&mut blocks[old])).collect()
}

pub fn assign(program: Program) -> Program {
    let analysis = Analysis::of(&program);
    let uses_shared = reaching(&program.functions, |index, step| {
        is_access(step)
            && analysis.of_value(index, step.operands[0]).spaces().contains(&Space::Shared)
    });
    let whole = Whole { program: &program, analysis, uses_shared };
    let functions = program.functions.iter().enumerate().map(|(index, old)| {
        let values = vec![Value::Undefined(GLOBAL); old.registers];
        Assigner {
            whole: &whole,
            index,
            out: Builder::default(),
            values,
            shared: Value::Undefined(SHARED),
        }
        .function(old)
    });
    let mut functions: Vec<_> = functions.collect();
    // Intel's vectorizer loses the address of a private variable that has been made a word.
    let has_private_words = reaching(&functions, |_, step| {
        matches!(step.action, Action::Convert(_))
            && step.operands[0].kind() == Kind::Pointer(Space::Private)
            && step.results[0].kind() == WORD
    });
    for (function, has_words) in functions.iter_mut().zip(has_private_words) {
        function.kernel.iter_mut().for_each(|kernel| kernel.is_scalar |= has_words);
    }
    Program { functions, ..program }
}
