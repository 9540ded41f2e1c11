//! Finds which memory each value may be an address in, in the whole program.
//!
//! It follows integers too, since the optimizer copies pointers as words. Whatever is stored in some
//! memory may be loaded from anywhere in it.

use super::code::{Action, Function, Kind, Program, Space, Step, Value, WORD};
use std::collections::HashMap;

/// A set of kinds of memory, with a bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Origins(u128);

/// Null, or another constant.
const NUMBER: u32 = 0;
/// Also any integer that is computed from nothing known.
const GLOBAL: u32 = 1;
const SHARED: u32 = 2;
const CONSTANT: u32 = 3;
const CONSTANT_WITH_POINTERS: u32 = 4;
/// The private variables take turns at the bits from here on.
const PRIVATE: u32 = 5;

impl Origins {
    fn of(bit: u32) -> Self {
        Self(1 << bit)
    }

    fn bits(self) -> impl Iterator<Item = usize> {
        let rest = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rest.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
    }

    /// At least one.
    pub fn spaces(self) -> Vec<Space> {
        let others = [
            (Space::Private, !0 << PRIVATE),
            (Space::Shared, 1 << SHARED),
            (Space::Constant, 3 << CONSTANT),
        ];
        let mut spaces: Vec<_> =
            others.into_iter().filter(|own| self.0 & own.1 != 0).map(|own| own.0).collect();
        spaces.extend((spaces.is_empty() || self.0 & 1 << GLOBAL != 0).then_some(Space::Global));
        spaces
    }

    /// What holds such an address. A private pointer may be zero, so it cannot stand for null as well.
    pub fn kind(self) -> Kind {
        match self.spaces()[..] {
            [Space::Global] => Kind::Pointer(Space::Global),
            [Space::Private] if self.0 & 1 << NUMBER == 0 => Kind::Pointer(Space::Private),
            _ => WORD,
        }
    }
}

impl std::iter::Sum for Origins {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        Self(all.fold(0, |sum, own| sum | own.0))
    }
}

pub struct Analysis {
    /// For each function, of each register and of each result.
    registers: Vec<Vec<Origins>>,
    pub results: Vec<Vec<Origins>>,
    /// What each kind of memory holds, and each slot.
    contents: [Origins; 128],
    slots: HashMap<u32, Origins>,
    has_grown: bool,
}

fn grow(set: &mut Origins, more: Origins, has_grown: &mut bool) {
    *has_grown |= more.0 & !set.0 != 0;
    set.0 |= more.0;
}

impl Analysis {
    pub fn of(program: &Program) -> Self {
        let empty = |count| vec![Origins::default(); count];
        let mut own = Self {
            registers: program.functions.iter().map(|own| empty(own.registers)).collect(),
            results: program.functions.iter().map(|own| empty(own.results.len())).collect(),
            contents: [Origins::default(); 128],
            slots: HashMap::new(),
            has_grown: true,
        };
        for bit in [NUMBER, GLOBAL] {
            own.contents[bit as usize] = Origins(if bit == GLOBAL { 1 << GLOBAL } else { 0 });
        }
        own.contents[CONSTANT as usize] = Origins::of(NUMBER);
        own.contents[CONSTANT_WITH_POINTERS as usize] = Origins(3 << CONSTANT | 1 << NUMBER);
        while std::mem::take(&mut own.has_grown) {
            let mut variables = (PRIVATE..128).cycle().map(Origins::of);
            for (index, function) in program.functions.iter().enumerate() {
                own.enter(index, function, &mut variables);
                function.steps().for_each(|step| own.step(program, index, step, &mut variables));
            }
        }
        own
    }

    pub fn of_value(&self, function: usize, value: Value) -> Origins {
        match value {
            Value::Register(index, _) => self.registers[function][index],
            Value::Number(..) => Origins::of(NUMBER),
            Value::Undefined(_) => Origins::default(),
        }
    }

    fn assign(&mut self, function: usize, to: Value, origins: Origins) {
        if let Value::Register(index, Kind::Integer(_) | Kind::Address) = to {
            grow(&mut self.registers[function][index], origins, &mut self.has_grown);
        }
    }

    fn enter(
        &mut self,
        index: usize,
        function: &Function,
        variables: &mut impl Iterator<Item = Origins>,
    ) {
        let Some(kernel) = &function.kernel else { return };
        for (&parameter, size) in function.parameters.iter().zip(&kernel.structs) {
            let room = size.and_then(|_| variables.next());
            room.iter().for_each(|&room| self.store(room, None, Origins::of(GLOBAL)));
            self.assign(index, parameter, room.unwrap_or(Origins::of(GLOBAL)));
        }
    }

    fn load(&self, from: Origins, slot: Option<u32>) -> Origins {
        match slot {
            Some(slot) => self.slots.get(&slot).copied().unwrap_or_default(),
            None => from.bits().map(|bit| self.contents[bit]).sum(),
        }
    }

    fn store(&mut self, to: Origins, slot: Option<u32>, value: Origins) {
        if let Some(slot) = slot {
            return grow(self.slots.entry(slot).or_default(), value, &mut self.has_grown);
        }
        for bit in to
            .bits()
            .filter(|&bit| ![NUMBER, CONSTANT, CONSTANT_WITH_POINTERS].contains(&(bit as u32)))
        {
            grow(&mut self.contents[bit], value, &mut self.has_grown);
        }
    }

    fn step(
        &mut self,
        program: &Program,
        function: usize,
        step: &Step,
        variables: &mut impl Iterator<Item = Origins>,
    ) {
        let of: Vec<_> = step.operands.iter().map(|&own| self.of_value(function, own)).collect();
        let (all, unknown) = (of.iter().copied().sum(), Origins::of(GLOBAL));
        let origins = match &step.action {
            Action::Binary(name) => match name.as_str() {
                "and" | "or" | "xor" | "shl" | "lshr" | "ashr" => all,
                "add" | "sub" if step.operands[0].kind() == WORD => all,
                _ => unknown,
            },
            Action::Convert(_) if matches!(step.operands[0].kind(), Kind::Float(_)) => unknown,
            Action::Convert(_) | Action::Select | Action::Phi(_) => all,
            // The optimizer may add a whole address to null.
            Action::Offset => {
                if let Value::Number(..) = step.operands[0] {
                    all
                } else {
                    of[0]
                }
            }
            Action::Allocate { .. } => variables.next().unwrap_or_default(),
            Action::Variable { space: Space::Shared, .. } => Origins::of(SHARED),
            Action::Variable { has_pointers, .. } => {
                Origins::of(CONSTANT + u32::from(*has_pointers))
            }
            Action::Load { slot, .. } => self.load(of[0], *slot),
            Action::Store { slot, .. } => return self.store(of[0], *slot, of[1]),
            Action::Atomic(..) => {
                self.store(of[0], None, of[1..].iter().copied().sum());
                self.load(of[0], None)
            }
            &Action::Call(callee) => {
                for (&parameter, origins) in program.functions[callee].parameters.iter().zip(of) {
                    self.assign(callee, parameter, origins);
                }
                for (index, &result) in step.results.iter().enumerate() {
                    self.assign(function, result, self.results[callee][index]);
                }
                return;
            }
            Action::Return => {
                for (set, origins) in self.results[function].iter_mut().zip(of) {
                    grow(set, origins, &mut self.has_grown);
                }
                return;
            }
            _ => unknown,
        };
        step.results.iter().for_each(|&result| self.assign(function, result, origins));
    }
}
