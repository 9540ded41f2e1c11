//! Adds steps to a function.

use super::code::{Action, Function, Kind, Step, Value, WORD};

#[derive(Default)]
pub struct Builder {
    pub function: Function,
    /// The block that steps go to. One that has its last step gets them before that.
    pub block: usize,
}

pub fn word(number: u64) -> Value {
    Value::Number(number, WORD)
}

pub fn bits_of(kind: Kind) -> u32 {
    match kind {
        Kind::Bool => 1,
        Kind::Integer(bits) | Kind::Float(bits) => bits,
        Kind::Address | Kind::Pointer(_) => 64,
    }
}

/// The lowest `bits`.
pub fn mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits.min(64)).unwrap_or(0)
}

pub fn number(value: u64, kind: Kind) -> Value {
    Value::Number(value & mask(bits_of(kind)), kind)
}

impl Builder {
    pub fn register(&mut self, kind: Kind) -> Value {
        self.function.registers += 1;
        Value::Register(self.function.registers - 1, kind)
    }

    pub fn new_block(&mut self) -> usize {
        self.function.blocks.push(Vec::new());
        self.function.blocks.len() - 1
    }

    pub fn steps(&mut self, action: Action, operands: &[Value], kinds: &[Kind]) -> Vec<Value> {
        let results: Vec<_> = kinds.iter().map(|&kind| self.register(kind)).collect();
        let steps = &mut self.function.blocks[self.block];
        let has_ended = steps.last().is_some_and(|last| !last.action.targets().is_empty());
        let step = Step { results: results.clone(), action, operands: operands.into() };
        steps.insert(steps.len() - usize::from(has_ended), step);
        results
    }

    pub fn step(&mut self, action: Action, operands: &[Value], kind: Kind) -> Value {
        self.steps(action, operands, &[kind])[0]
    }

    pub fn act(&mut self, action: Action, operands: &[Value]) {
        self.steps(action, operands, &[]);
    }

    pub fn binary(&mut self, name: &str, a: Value, b: Value) -> Value {
        match (name, a, b) {
            ("add" | "sub" | "or" | "xor" | "shl" | "lshr" | "ashr", own, Value::Number(0, _))
            | ("add" | "or" | "xor", Value::Number(0, _), own) => own,
            _ => self.step(Action::Binary(name.into()), &[a, b], a.kind()),
        }
    }

    /// With a constant of the same kind.
    pub fn with(&mut self, name: &str, a: Value, b: u64) -> Value {
        self.binary(name, a, number(b, a.kind()))
    }

    pub fn compare(&mut self, predicate: &str, a: Value, b: Value) -> Value {
        self.step(Action::Compare(predicate.into()), &[a, b], Kind::Bool)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        match condition {
            Value::Number(0, _) => b,
            Value::Number(..) => a,
            _ => self.step(Action::Select, &[condition, a, b], a.kind()),
        }
    }

    pub fn convert(&mut self, name: &str, value: Value, to: Kind) -> Value {
        self.step(Action::Convert(name.into()), &[value], to)
    }

    pub fn builtin(&mut self, name: &str, operands: &[Value]) -> Value {
        self.step(Action::Builtin(name.into()), operands, operands[0].kind())
    }

    pub fn offset(&mut self, address: Value, bytes: Value) -> Value {
        if bytes == word(0) {
            address
        } else {
            self.step(Action::Offset, &[address, bytes], address.kind())
        }
    }

    /// Between integers, of which a `Bool` is the narrowest.
    pub fn resize(&mut self, value: Value, to: Kind, is_signed: bool) -> Value {
        match (value, value.kind()) {
            (_, from) if from == to => value,
            (Value::Undefined(_), _) => Value::Number(0, to),
            (Value::Number(own, _), from) => {
                let is_negative = is_signed && own >> (bits_of(from) - 1) != 0;
                number(own | if is_negative { !mask(bits_of(from)) } else { 0 }, to)
            }
            (_, Kind::Bool) => {
                self.select(value, number(if is_signed { !0 } else { 1 }, to), number(0, to))
            }
            (_, from) if to == Kind::Bool => {
                let lowest = self.with("and", value, 1);
                self.compare("ne", lowest, number(0, from))
            }
            (_, from) if bits_of(from) > bits_of(to) => self.convert("trunc", value, to),
            _ => self.convert(if is_signed { "sext" } else { "zext" }, value, to),
        }
    }

    /// The same bits, as another kind of the same size.
    pub fn reinterpret(&mut self, value: Value, to: Kind) -> Value {
        match (value, value.kind(), to) {
            (_, from, _) if from == to => value,
            (Value::Undefined(_), ..) => Value::Undefined(to),
            (Value::Number(bits, _), ..) => Value::Number(bits, to),
            (_, Kind::Address | Kind::Pointer(_), _) => self.convert("ptrtoint", value, to),
            (_, _, Kind::Address | Kind::Pointer(_)) => self.convert("inttoptr", value, to),
            _ => self.convert("bitcast", value, to),
        }
    }
}
