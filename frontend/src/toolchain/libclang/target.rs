//! The machine whose layouts a parse gives.

use crate::{
    base::diagnostic::{Code, Diagnostic},
    sys::libclang::Unit,
};

pub struct Target {
    pub triple: String,
}

impl Target {
    /// Refuses one that cannot hold the format.
    pub fn of(unit: &Unit) -> Result<Self, Diagnostic> {
        let (triple, pointer_bits) = unit.target();
        let target = Self { triple };
        let is_big_endian = ["aarch64_be", "mips64", "powerpc64", "s390x", "sparc64", "sparcv9"]
            .contains(&target.architecture());
        let faults = [
            (pointer_bits != 64, "its pointers are not 64-bit"),
            (is_big_endian, "it is big-endian"),
            (target.triple.contains("msvc"), "it has Microsoft's C++ ABI"),
        ];
        let Some((_, fault)) = faults.iter().find(|(holds, _)| *holds) else { return Ok(target) };
        let message = format!("the target {} is not supported: {fault}", target.triple);
        Err(Diagnostic::error(Code::Unsupported, message)
            .remedy("build for 64-bit little-endian Linux"))
    }

    pub fn architecture(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    pub fn is_foreign(&self) -> bool {
        !self.architecture().starts_with(std::env::consts::ARCH)
    }
}
