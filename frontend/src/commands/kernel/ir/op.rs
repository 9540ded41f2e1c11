//! What an instruction does, and the values that it takes.

use super::syntax::{Type, Words, listed, unescaped};
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Local(&'a str),
    Global(&'a str),
    /// An integer, sign-extended, or the bits of a floating-point number.
    Bits(u128),
    Zero,
    Undefined,
    Aggregate(Vec<Operand<'a>>),
    Bytes(Vec<u8>),
    Splat(Box<Operand<'a>>),
    Expression(Box<Op<'a>>),
    Metadata,
    Assembly,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operand<'a> {
    pub ty: Type,
    pub value: Value<'a>,
    /// Of an argument.
    pub attributes: &'a str,
    /// The value, as it is written.
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub acquires: bool,
    pub releases: bool,
    pub is_sequential: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub align: u64,
    pub is_volatile: bool,
    /// If it is atomic.
    pub order: Option<Order>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call<'a> {
    pub flags: &'a str,
    pub result: Type,
    pub is_variadic: bool,
    pub callee: Operand<'a>,
    pub arguments: Vec<Operand<'a>>,
}

/// A label is written with its `%`.
#[derive(Clone, Debug, PartialEq)]
pub enum Op<'a> {
    Binary {
        name: &'a str,
        flags: &'a str,
        left: Operand<'a>,
        right: Operand<'a>,
    },
    Compare {
        predicate: &'a str,
        left: Operand<'a>,
        right: Operand<'a>,
    },
    /// Also `fneg` and `freeze`.
    Cast {
        name: &'a str,
        from: Operand<'a>,
        to: Type,
    },
    Select([Operand<'a>; 3]),
    Phi(Type, Vec<(Operand<'a>, &'a str)>),
    Alloca {
        ty: Type,
        count: Option<Operand<'a>>,
        align: u64,
    },
    Load {
        ty: Type,
        from: Operand<'a>,
        access: Access,
    },
    Store {
        value: Operand<'a>,
        to: Operand<'a>,
        access: Access,
    },
    Modify {
        name: &'a str,
        at: Operand<'a>,
        value: Operand<'a>,
        access: Access,
    },
    Exchange {
        at: Operand<'a>,
        expected: Operand<'a>,
        new: Operand<'a>,
        access: Access,
    },
    Fence(Order),
    Element {
        ty: Type,
        base: Operand<'a>,
        indexes: Vec<Operand<'a>>,
    },
    ExtractValue(Operand<'a>, Vec<u64>),
    InsertValue([Operand<'a>; 2], Vec<u64>),
    ExtractLane([Operand<'a>; 2]),
    InsertLane([Operand<'a>; 3]),
    Shuffle([Operand<'a>; 3]),
    Call(Call<'a>),
    Jump(&'a str),
    Branch(Operand<'a>, [&'a str; 2]),
    Switch(Operand<'a>, &'a str, Vec<(Operand<'a>, &'a str)>),
    Return(Option<Operand<'a>>),
    Unreachable,
    Unknown,
}

const BINARY: [&str; 18] = [
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
    "fadd", "fsub", "fmul", "fdiv", "frem",
];
const CASTS: [&str; 14] = [
    "trunc",
    "zext",
    "sext",
    "fptrunc",
    "fpext",
    "fptoui",
    "fptosi",
    "uitofp",
    "sitofp",
    "ptrtoint",
    "ptrtoaddr",
    "inttoptr",
    "bitcast",
    "addrspacecast",
];
const VALUE_WORDS: [&str; 11] = [
    "true",
    "false",
    "null",
    "zeroinitializer",
    "undef",
    "poison",
    "splat",
    "asm",
    "getelementptr",
    "icmp",
    "select",
];

impl fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

impl<'a> Operand<'a> {
    pub fn parse(ty: Type, text: &'a str) -> Option<Self> {
        value(&mut Words(text), ty)
    }

    pub fn integer(&self) -> Option<i64> {
        match self.value {
            Value::Bits(bits) => Some(bits as i64),
            Value::Zero => Some(0),
            _ => None,
        }
    }

    /// The alignment that an argument states.
    pub fn align(&self) -> u64 {
        let mut words = self.attributes.split(' ').skip_while(|&word| word != "align");
        words.nth(1).and_then(|number| number.parse().ok()).unwrap_or(1)
    }
}

impl<'a> Call<'a> {
    pub fn name(&self) -> Option<&'a str> {
        if let Value::Global(name) = self.callee.value { Some(name) } else { None }
    }

    /// The same call of another function, without attributes.
    pub fn of(&self, callee: &str) -> String {
        format!("call {} {callee}({})", self.result, listed(&self.arguments))
    }
}

fn float_bits(word: &str, width: u32) -> Option<u128> {
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    if let Some(digits) = word.strip_prefix("0xH").or(word.strip_prefix("f0x")) {
        return hex(digits).map(Into::into);
    }
    let (wide, narrow) = match word.strip_prefix("0x") {
        Some(digits) => hex(digits).map(f64::from_bits).map(|wide| (wide, wide as f32))?,
        None => {
            let word = word.replace("qnan", "nan");
            (word.parse().ok()?, word.parse().ok()?)
        }
    };
    match width {
        32 => Some(narrow.to_bits().into()),
        64 => Some(wide.to_bits().into()),
        _ => None,
    }
}

fn value<'a>(words: &mut Words<'a>, ty: Type) -> Option<Operand<'a>> {
    let start = *words;
    let word = words.take();
    let value = match (word, word.as_bytes().first()?) {
        (_, b'%') => Value::Local(word),
        (_, b'@') => Value::Global(word),
        (_, b'!') => Value::Metadata,
        ("true", _) => Value::Bits(1),
        ("false" | "null" | "zeroinitializer", _) => Value::Zero,
        ("undef" | "poison", _) => Value::Undefined,
        ("<", _) if words.accept("{") => {
            let fields = words.list("}", operand)?;
            words.expect(">").map(|()| Value::Aggregate(fields))?
        }
        ("<", _) => Value::Aggregate(words.list(">", operand)?),
        ("{", _) => Value::Aggregate(words.list("}", operand)?),
        ("[", _) => Value::Aggregate(words.list("]", operand)?),
        ("splat", _) => {
            words.expect("(")?;
            Value::Splat(words.list(")", operand)?.pop()?.into())
        }
        ("asm", _) => {
            while !["(", ""].contains(&words.peek()) {
                words.take();
            }
            Value::Assembly
        }
        _ if word.starts_with("c\"") => Value::Bytes(unescaped(&word[2..word.len() - 1])),
        _ => match ty {
            Type::Float(width) if !CASTS.contains(&word) => Value::Bits(float_bits(word, width)?),
            _ => match word.parse::<i128>() {
                Ok(number) => Value::Bits(number as u128),
                Err(_) => Value::Expression(op(word, words)?.into()),
            },
        },
    };
    Some(Operand { ty, value, attributes: "", text: words.since(start) })
}

fn operand<'a>(words: &mut Words<'a>) -> Option<Operand<'a>> {
    let ty = words.ty()?;
    let attributes = words.attributes(|word| {
        !word.starts_with(|c: char| c.is_ascii_lowercase() || c == '"')
            || word.starts_with("c\"")
            || word.starts_with("f0x")
            || [&VALUE_WORDS[..], &CASTS, &BINARY].iter().any(|all| all.contains(&word))
    });
    Some(Operand { attributes, ..value(words, ty)? })
}

fn operands<'a, const N: usize>(words: &mut Words<'a>) -> Option<[Operand<'a>; N]> {
    let each = (0..N).map(|_| operand(words).inspect(|_| _ = words.accept(",")));
    each.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn label<'a>(words: &mut Words<'a>) -> Option<&'a str> {
    words.accept(",");
    words.expect("label").map(|()| words.take())
}

/// From what ends an access.
fn access(words: &mut Words, flags: &str) -> Access {
    let mut access = Access { align: 1, is_volatile: flags.contains("volatile"), order: None };
    loop {
        let word = words.take();
        let (acquires, releases) = match word {
            "" => return access,
            "align" => {
                access.align = words.number().unwrap_or(1);
                continue;
            }
            "unordered" | "monotonic" => (false, false),
            "acquire" => (true, false),
            "release" => (false, true),
            "acq_rel" | "seq_cst" => (true, true),
            _ => continue,
        };
        let order = access.order.get_or_insert(Order { acquires, releases, is_sequential: false });
        order.acquires |= acquires;
        order.is_sequential |= word == "seq_cst";
    }
}

fn call<'a>(words: &mut Words<'a>, flags: &'a str) -> Option<Call<'a>> {
    let result = words.ty()?;
    let is_variadic = words.accept("(");
    while is_variadic && !["...", ""].contains(&words.take()) {}
    words.accept(")");
    let callee = value(words, Type::Pointer(0))?;
    words.expect("(")?;
    Some(Call { flags, result, is_variadic, callee, arguments: words.list(")", operand)? })
}

/// An instruction, or a constant expression, whose operands are in parentheses.
fn op<'a>(name: &'a str, words: &mut Words<'a>) -> Option<Op<'a>> {
    let flags = if name == "fence" { "" } else { words.flags() };
    let is_constant = words.accept("(");
    let pair = |words: &mut Words<'a>| {
        let [left] = operands(words)?;
        let right = if is_constant { operand(words) } else { value(words, left.ty.clone()) };
        Some((left, right?))
    };
    let last_flag = flags.rsplit(' ').next().unwrap_or_default();
    let op = match name {
        _ if BINARY.contains(&name) => {
            pair(words).map(|(left, right)| Op::Binary { name, flags, left, right })?
        }
        "icmp" | "fcmp" => {
            pair(words).map(|(left, right)| Op::Compare { predicate: last_flag, left, right })?
        }
        _ if CASTS.contains(&name) => {
            let from = operand(words)?;
            words.expect("to")?;
            Op::Cast { name, from, to: words.ty()? }
        }
        "fneg" | "freeze" => {
            operand(words).map(|from| Op::Cast { name, to: from.ty.clone(), from })?
        }
        "select" => Op::Select(operands(words)?),
        "phi" => {
            let ty = words.ty()?;
            let edge = |words: &mut Words<'a>| {
                words.expect("[")?;
                let value = value(words, ty.clone())?;
                let [_, from, _] = [(); 3].map(|()| words.take());
                Some((value, from))
            };
            let edges = words.list("", edge)?;
            Op::Phi(ty, edges)
        }
        "alloca" => {
            let ty = words.ty()?;
            words.accept(",");
            let count = if ["align", ""].contains(&words.peek()) { None } else { operand(words) };
            Op::Alloca { ty, count, align: access(words, "").align }
        }
        "load" => {
            let ty = words.ty()?;
            words.expect(",")?;
            Op::Load { ty, from: operand(words)?, access: access(words, flags) }
        }
        "store" => {
            let [value, to] = operands(words)?;
            Op::Store { value, to, access: access(words, flags) }
        }
        "atomicrmw" => {
            let [at, value] = operands(words)?;
            Op::Modify { name: last_flag, at, value, access: access(words, flags) }
        }
        "cmpxchg" => {
            let [at, expected, new] = operands(words)?;
            Op::Exchange { at, expected, new, access: access(words, flags) }
        }
        "fence" => Op::Fence(access(words, "").order?),
        "getelementptr" => {
            let ty = words.ty()?;
            words.expect(",")?;
            let ([base], end) = (operands(words)?, if is_constant { ")" } else { "" });
            return Some(Op::Element { ty, base, indexes: words.list(end, operand)? });
        }
        "extractvalue" => {
            let [from] = operands(words)?;
            Op::ExtractValue(from, words.list("", Words::number)?)
        }
        "insertvalue" => Op::InsertValue(operands(words)?, words.list("", Words::number)?),
        "extractelement" => Op::ExtractLane(operands(words)?),
        "insertelement" => Op::InsertLane(operands(words)?),
        "shufflevector" => Op::Shuffle(operands(words)?),
        "call" => Op::Call(call(words, flags)?),
        "br" if words.peek() == "label" => Op::Jump(label(words)?),
        "br" => Op::Branch(operand(words)?, [label(words)?, label(words)?]),
        "switch" => {
            let (value, default) = (operand(words)?, label(words)?);
            words.expect("[")?;
            Op::Switch(value, default, words.list("]", |own| Some((operand(own)?, label(own)?)))?)
        }
        "ret" => Op::Return(if words.peek() == "void" { None } else { Some(operand(words)?) }),
        "unreachable" => Op::Unreachable,
        _ => return None,
    };
    (!is_constant || words.accept(")")).then_some(op)
}

impl<'a> Op<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = Words(text);
        op(words.take(), &mut words).unwrap_or(Self::Unknown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_names_its_callee_and_its_arguments() {
        for (text, name, arguments) in [
            (
                "call noundef range(i32 0, 5) i32 @f(ptr align 8 dereferenceable(4) %x)",
                Some("@f"),
                "ptr %x",
            ),
            (
                "call void (ptr, ...) @\"g h\"(ptr @s, double 1.0e+00) cold",
                Some("@\"g h\""),
                "ptr @s, double 1.0e+00",
            ),
            (
                "call { i1, i8 } %f(ptr inttoptr (i64 8 to ptr))",
                None,
                "ptr inttoptr (i64 8 to ptr)",
            ),
            ("call void asm sideeffect \"a(b)\", \"r\"(i32 -1)", None, "i32 -1"),
        ] {
            let Op::Call(call) = Op::parse(text) else { panic!("{text}") };
            assert_eq!((call.name(), listed(&call.arguments).as_str()), (name, arguments));
        }
    }

    #[test]
    fn an_exchange_acquires_if_either_outcome_does() {
        let text = "cmpxchg weak ptr %p, i32 0, i32 1 release acquire, align 4";
        let Op::Exchange { access, .. } = Op::parse(text) else { panic!() };
        assert_eq!(
            access.order,
            Some(Order { acquires: true, releases: true, is_sequential: false })
        );
    }

    #[test]
    fn each_spelling_of_a_float_has_the_same_bits() {
        for text in ["5.000000e-01", "0x3FE0000000000000", "f0x3F000000"] {
            assert_eq!(float_bits(text, 32), Some(0.5_f32.to_bits().into()));
        }
    }
}
