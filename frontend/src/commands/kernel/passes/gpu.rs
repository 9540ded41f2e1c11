//! What LLVM's code generators for NVIDIA and AMD need: address spaces, barriers, and ordered atomics.

use super::markers::{BARRIER, is_shared};
use crate::commands::kernel::ir::{Access, Instruction, Module, Op, Type, prefixed};
use std::collections::BTreeMap;

const GLOBAL_SPACE: u32 = 1;
const SHARED_SPACE: u32 = 3;

const CUDA_FENCE: &str = "call void @llvm.nvvm.membar.gl()\n";

/// Moves each variable to the space that `space_of` gives, unless that is zero.
fn move_variables(module: &mut Module, constant_space: u32) {
    let mut casts = BTreeMap::new();
    for (name, global) in module.globals.iter_mut().filter(|own| own.1.space == 0) {
        global.space = if is_shared(global) { SHARED_SPACE } else { constant_space };
        global.initializer = global
            .initializer
            .take()
            .map(|own| if is_shared(global) { "undef".into() } else { own });
        (global.section, global.is_internal) = (None, true);
        if global.space != 0 {
            casts.insert(
                name.clone(),
                format!("addrspacecast ({} {name} to ptr)", Type::Pointer(global.space)),
            );
        }
    }
    module.rename_uses(|name| casts.get(name).cloned());
}

/// Most versions of LLVM drop an atomic's order for PTX, or cannot compile it. PTX gives a relaxed
/// access between two fences the same order, and a volatile load or store is relaxed.
fn with_fences(instruction: &Instruction) -> Option<String> {
    let (result, op) = (instruction.assigned(), instruction.op());
    let (Access { align, order, .. }, code) = match &op {
        Op::Fence(_) => return Some(CUDA_FENCE.into()),
        Op::Load { ty, from, access } => (access, format!("load volatile {ty}, {from}")),
        Op::Store { value, to, access } => (access, format!("store volatile {value}, {to}")),
        Op::Modify { name, at, value, access } => {
            (access, format!("atomicrmw {name} {at}, {value} monotonic"))
        }
        Op::Exchange { at, expected, new, access } => {
            (access, format!("cmpxchg {at}, {expected}, {new} monotonic monotonic"))
        }
        _ => return None,
    };
    let [before, after] =
        order.map(|own| [own.releases, own.acquires])?.map(|has| if has { CUDA_FENCE } else { "" });
    Some(format!("{before}{result}{code}, align {align}\n{after}"))
}

/// `clang` is the major version of the one that will read it.
pub fn for_cuda(module: &mut Module, clang: u32) {
    move_variables(module, 0);
    let (barrier, parameter, argument) = if clang > 20 {
        ("barrier.cta.sync.aligned.all", "i32", "i32 0")
    } else {
        ("barrier0", "", "")
    };
    for function in module.definitions_mut() {
        function.rewrite(|instruction| match instruction.call_of(BARRIER) {
            Some(_) => Some(format!("call void @llvm.nvvm.{barrier}({argument})")),
            None => with_fences(instruction),
        });
    }
    module.add(&format!(
        "declare void @llvm.nvvm.{barrier}({parameter})\ndeclare void @llvm.nvvm.membar.gl()"
    ));
}

/// AMD aligns `i128` to a word, and a pair of words as the host aligns `i128`.
fn with_hosts_alignment(ty: &Type) -> Type {
    match ty {
        Type::Integer(128) => Type::Vector(2, Type::Integer(64).into()),
        Type::Array(count, element) => Type::Array(*count, with_hosts_alignment(element).into()),
        Type::Struct { is_packed, fields } => Type::Struct {
            is_packed: *is_packed,
            fields: fields.iter().map(with_hosts_alignment).collect(),
        },
        _ => ty.clone(),
    }
}

pub fn for_amd(module: &mut Module) {
    move_variables(module, GLOBAL_SPACE);
    if module.layouts.widest_align == 16 {
        module.layouts.named.values_mut().for_each(|ty| *ty = with_hosts_alignment(ty));
    }
    for function in module.definitions_mut() {
        function.rewrite(|instruction| {
            if instruction.is("alloca") {
                let own = prefixed(instruction.result.as_ref()?, "private.");
                let cast = format!(
                    "{}addrspacecast ptr addrspace(5) {own} to ptr",
                    instruction.assigned()
                );
                return Some(format!("{own} = {}, addrspace(5)\n{cast}", instruction.text));
            }
            match instruction.call()?.name()? {
                BARRIER => Some(
                    "fence syncscope(\"workgroup\") release
                     call void @llvm.amdgcn.s.barrier()
                     fence syncscope(\"workgroup\") acquire"
                        .into(),
                ),
                name => name.starts_with("@llvm.lifetime.").then(String::new),
            }
        });
    }
    module.add("declare void @llvm.amdgcn.s.barrier()");
}
