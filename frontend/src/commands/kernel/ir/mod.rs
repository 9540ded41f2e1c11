//! LLVM IR, as clang prints and reads it.
//!
//! The versions of clang in use are years apart, and their text has more in common than their
//! libraries. So an instruction is kept as text, and is parsed when a pass asks what it does. A
//! pass writes new code as text too.
//!
//! 1. `syntax` has the words, types and constants, `op` the instructions, and `layout` the sizes
//! 2. `function` and `module` hold the code, and `read` fills them
//! 3. `flow`, `ssa`, `calls` and `lines` answer questions about it

pub mod calls;
pub mod flow;
mod function;
mod layout;
pub mod lines;
mod module;
mod op;
mod read;
pub mod ssa;
mod syntax;

pub use function::{Block, Function, Instruction, Parameter};
pub use layout::Layouts;
pub use module::{Global, Module, closure};
pub use op::{Access, Call, Op, Operand, Order, Value};
pub use syntax::{Type, demangled, listed, names, prefixed, renamed, stem};
