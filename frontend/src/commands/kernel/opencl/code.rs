//! Code that has only the numbers and the pointers that OpenCL has, and no aggregates.

pub use crate::commands::kernel::ir::{Access, Order};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    Global,
    Private,
    Shared,
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Bool,
    /// With its bits.
    Integer(u32),
    Float(u32),
    /// A pointer of C++. `spaces` leaves none.
    Address,
    /// To bytes.
    Pointer(Space),
}

pub const WORD: Kind = Kind::Integer(64);

/// An address that is not global has its space in these bits of a word. The device's own addresses have
/// all or none of them set.
pub const TAG_SHIFT: u32 = 61;

impl Space {
    pub fn tag(self) -> u64 {
        (self as u64) << TAG_SHIFT
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Register(usize, Kind),
    Number(u64, Kind),
    Undefined(Kind),
}

impl Value {
    pub fn kind(self) -> Kind {
        let (Self::Register(_, kind) | Self::Number(_, kind) | Self::Undefined(kind)) = self;
        kind
    }
}

/// Operations have LLVM's names. Blocks and functions are known by their indexes.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Binary(String),
    Compare(String),
    /// Also `fneg`.
    Convert(String),
    Select,
    /// With the block that each operand comes from.
    Phi(Vec<usize>),
    /// Adds bytes to an address.
    Offset,
    Allocate {
        size: u64,
        align: u64,
    },
    /// The address of a variable, which is its space's tag and an offset into that space's block.
    Variable {
        space: Space,
        has_pointers: bool,
    },
    /// The start of the one block of shared or constant memory.
    Block,
    /// The first operand is the address. A `slot` is memory that only accesses with that number reach.
    Load {
        access: Access,
        slot: Option<u32>,
    },
    Store {
        access: Access,
        slot: Option<u32>,
    },
    /// `atomicrmw`'s operation, or `cmpxchg`, which takes the expected value and then the new one.
    Atomic(String, Order),
    Fence(Order),
    Barrier,
    /// By its name in OpenCL C.
    Builtin(String),
    Call(usize),
    Jump(usize),
    Branch([usize; 2]),
    Switch(usize, Vec<(u64, usize)>),
    Return,
    Unreachable,
}

#[derive(Clone)]
pub struct Step {
    pub results: Vec<Value>,
    pub action: Action,
    pub operands: Vec<Value>,
}

#[derive(Clone, Default)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<Value>,
    pub results: Vec<Kind>,
    /// Each comes after those that dominate it.
    pub blocks: Vec<Vec<Step>>,
    pub registers: usize,
    pub is_inlined: bool,
    pub kernel: Option<Kernel>,
}

#[derive(Clone, Default)]
pub struct Kernel {
    /// For each parameter that is a struct, its size and alignment.
    pub structs: Vec<Option<(u64, u64)>>,
    pub shared_size: u64,
    /// A CPU is to run its threads one by one, and not in the lanes of a vector. That is faster for
    /// threads that recurse.
    pub is_scalar: bool,
}

#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
    pub constants: Vec<u8>,
    /// Of the blocks of constants and of shared memory.
    pub align: u64,
    /// The user's flags let a product be fused with a sum.
    pub may_contract: bool,
}

impl Action {
    /// One for each edge.
    pub fn targets(&self) -> Vec<usize> {
        match self {
            &Self::Jump(to) => vec![to],
            Self::Branch(to) => to.to_vec(),
            Self::Switch(default, cases) => {
                [*default].into_iter().chain(cases.iter().map(|own| own.1)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The blocks that it leads to, or that a phi's operands come from.
    pub fn blocks_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Jump(to) => vec![to],
            Self::Branch(to) => to.iter_mut().collect(),
            Self::Phi(from) => from.iter_mut().collect(),
            Self::Switch(default, cases) => {
                cases.iter_mut().map(|own| &mut own.1).chain([default]).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Function {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.blocks.iter().flatten()
    }
}

impl Program {
    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.functions.iter().flat_map(Function::steps)
    }

    /// Those of OpenCL that a device must have.
    pub fn extensions(&self) -> BTreeSet<&'static str> {
        let parameters = self.functions.iter().flat_map(|own| &own.parameters);
        let values = self.steps().flat_map(|step| step.operands.iter().chain(&step.results));
        let of_types = values.chain(parameters).filter_map(|value| match value.kind() {
            Kind::Float(16) => Some("cl_khr_fp16"),
            Kind::Float(64) => Some("cl_khr_fp64"),
            _ => None,
        });
        let of_atomics = self.steps().filter_map(|step| match &step.action {
            Action::Atomic(name, _) if step.operands[1].kind() == WORD => {
                let is_basic = ["add", "sub", "xchg", "cmpxchg"].contains(&name.as_str());
                Some(if is_basic {
                    "cl_khr_int64_base_atomics"
                } else {
                    "cl_khr_int64_extended_atomics"
                })
            }
            _ => None,
        });
        of_types.chain(of_atomics).collect()
    }
}
