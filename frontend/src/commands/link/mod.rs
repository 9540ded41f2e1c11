//! Links CUDA programs so that an archive gives its device code member by member, as it does its
//! host code. Left alone, nvcc takes all members, and clang all or none.
//!
//! 1. `clang`, `nvcc`: find the link's `inputs`, after compiling any sources
//! 2. `symbols`: what the device code of each defines and needs
//! 3. `choose`: the members that a trial of the host link takes, and those that device code needs
//! 4. `clang`, `nvcc`: run the link on archives of just those

mod archive;
mod choose;
mod clang;
mod cubin;
mod depfile;
mod inputs;
mod nvcc;
mod request;
mod stop;
mod symbols;

use crate::{base::diagnostic::Diagnostic, toolchain::query::Vendor};
use request::Link;
use std::{
    ffi::{OsStr, OsString},
    process::ExitStatus,
};
use stop::Stop;

pub struct Linked {
    /// The compiler's or the linker's, which has already printed its own messages.
    pub status: ExitStatus,
    pub warnings: Vec<Diagnostic>,
}

fn dispatch(link: &mut Link) -> stop::Result<ExitStatus> {
    if link.arguments.iter().any(|word| word == "-c") {
        return link.run_unchanged();
    }
    match Vendor::of(link.compiler)? {
        Vendor::Nvcc => nvcc::link(link),
        Vendor::Clang => clang::link(link),
        Vendor::Other => clang::link_without_clang(link),
    }
}

/// Takes any command of a compiler. One that links no relocatable device code runs unchanged.
pub fn run(compiler: &OsStr, arguments: &[OsString]) -> Result<Linked, Diagnostic> {
    let mut link = Link { compiler, arguments, warnings: Vec::new() };
    match dispatch(&mut link) {
        Ok(status) | Err(Stop::Failed(status)) => Ok(Linked { status, warnings: link.warnings }),
        Err(Stop::Error(error)) => Err(error),
    }
}
