//! From optimized IR to SPIR and SPIR-V that need no more than OpenCL 1.2 has.
//!
//! C++ has one kind of pointer, and OpenCL has four. Many drivers lack the generic pointers that
//! would join them, so the kind of each is worked out here.
//!
//! 1. `scalars` turns the IR into `code`, with `builder`, `integers`, `intrinsics` and `variables`
//! 2. `origins` finds what each address may lead to, and `spaces` gives it an address space
//! 3. `spir` and `spirv` write the result

mod builder;
mod code;
mod integers;
mod intrinsics;
mod origins;
mod scalars;
mod spaces;
pub mod spir;
pub mod spirv;
mod variables;

use super::{
    ir::Module,
    passes::{expand, loops},
};
pub use {code::Program, intrinsics::is_supported};

/// With `divides_exactly`, a float's quotient and root are computed by hand where the device's may be off.
/// The error is the instruction that cannot be expressed.
pub fn translate(
    mut module: Module,
    library: &Module,
    entries: &[String],
    divides_exactly: bool,
) -> Result<Program, String> {
    let helpers = if divides_exactly { &[intrinsics::DIVIDE, intrinsics::ROOT][..] } else { &[] };
    helpers.iter().for_each(|name| module.add(&format!("declare void {name}()")));
    module.link(library);
    expand::for_opencl(&mut module);
    module.link(library);
    loops::run(&mut module);
    let program = scalars::translate(&module, entries)?;
    Ok(spaces::assign(program))
}
