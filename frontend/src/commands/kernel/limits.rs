//! What a device cannot run, as it shows in the optimized code that the kernels reach.

use super::{
    ir::{self, Callee, Module},
    locate::{Locator, Place},
    spir,
};
use crate::{
    base::diagnostic::{Code, Diagnostic},
    toolchain::{cuda, device::Target},
};
use std::collections::{HashMap, HashSet};

const MAX_ERRORS: usize = 10;

const ALLOCATORS: [&str; 13] = [
    "_Znw",
    "_Zna",
    "_Zdl",
    "_Zda",
    "malloc",
    "calloc",
    "realloc",
    "free",
    "aligned_alloc",
    "posix_memalign",
    "hpvm_malloc",
    "hpvm_free",
    "hpvm_dc_new",
];
const THROWERS: [&str; 8] = [
    "__cxa_throw",
    "__cxa_rethrow",
    "__cxa_allocate_exception",
    "__cxa_begin_catch",
    "__cxa_end_catch",
    "__cxa_free_exception",
    "_ZSt9terminatev",
    "abort",
];

/// In the order of what to say first: a line that allocates can also throw.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Fault<'a> {
    Allocation,
    Exception,
    Assertion,
    CallByPointer,
    Recursion,
    Atomic,
    OddInteger(u32),
    Variable(&'a str),
    Math(&'a str),
    Undefined(&'a str),
}

/// A fault, with the index of its function and its instruction.
pub struct Finding<'a>(Fault<'a>, usize, &'a str);

pub fn layout_differs(name: &str, target: &Target) -> Diagnostic {
    Diagnostic::error(Code::DeviceLayout, format!("`{name}` has another layout or type on {target} than on the host"))
        .remedy("give it one definition for both, without #if on the target, long double, or a flag such as -mms-bitfields")
}

/// A device would take it for `double`. Before optimization it still shows in the notes on aliasing.
pub fn long_double(module: &Module, target: &Target) -> Option<Diagnostic> {
    let (&ty, _) =
        module.metadata.iter().find(|(_, text)| text.starts_with("!{!\"long double\","))?;
    let is_access = |line: &&str| {
        let tag = line
            .split_once("!tbaa ")
            .and_then(|(_, rest)| module.metadata.get(rest.split(',').next()?));
        tag.is_some_and(|tag| tag.split(", ").nth(1) == Some(ty))
    };
    let users = module.functions.iter().filter(|function| function.body.iter().any(is_access));
    // The standard library's own uses, as in its random numbers, need no more than a double has.
    let name = users
        .map(|function| function.name)
        .find(|name| !["_ZSt", "_ZNSt", "_ZNKSt"].iter().any(|start| name.starts_with(start)))?;
    let message = format!(
        "a kernel for {target} cannot run `{}`: it computes with long double, which a device lacks",
        demangled(name)
    );
    Some(Diagnostic::error(Code::DeviceCode, message).remedy("use double"))
}

fn demangled(name: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.into())
}

fn fault_of<'a>(name: &'a str, is_called: bool) -> Fault<'a> {
    let is_allocator = |start: &&str| {
        name == *start
            || (name.starts_with(start) && (start.starts_with("_Z") || start.starts_with("hpvm")))
    };
    match name {
        _ if ALLOCATORS.iter().any(is_allocator)
            || ["hpvm_calloc", "hpvm_realloc", "hpvm_aligned_alloc"].contains(&name) =>
        {
            Fault::Allocation
        }
        _ if THROWERS.contains(&name) || name.contains("__throw_") => Fault::Exception,
        _ if name.contains("assert_fail") => Fault::Assertion,
        _ if name.starts_with("__atomic_") => Fault::Atomic,
        _ if name.starts_with("__nv_") => Fault::Math(name.trim_start_matches("__nv_")),
        _ if is_called => Fault::Undefined(name),
        _ => Fault::Variable(name),
    }
}

/// `provided` are the functions that the device has.
pub fn find<'a>(
    module: &Module<'a>,
    provided: &HashSet<&str>,
    target: &Target,
) -> Vec<Finding<'a>> {
    let cycles = if target.is_opencl() { in_cycles(module) } else { HashSet::new() };
    let is_missing = |name: &&str| {
        module.undefined.contains(name)
            && !name.starts_with("llvm.")
            && *name != ir::LEAVE
            && !provided.contains(name)
    };
    let mut found = Vec::new();
    for (index, function) in module.functions.iter().enumerate() {
        for &line in &function.body {
            let callee = ir::callee(line);
            let missing = ir::globals(line).filter(is_missing);
            found.extend(missing.map(|name| {
                Finding(fault_of(name, callee == Some(Callee::Named(name))), index, line)
            }));
            let width = spir::odd_width(line).filter(|_| *target == Target::SpirV);
            found.extend(width.map(|width| Finding(Fault::OddInteger(width), index, line)));
            if target.is_opencl() && line.contains(" = alloca ") && line.contains(", i64 %") {
                found.push(Finding(Fault::Allocation, index, line));
            }
            match callee {
                Some(Callee::Pointer) => found.push(Finding(Fault::CallByPointer, index, line)),
                Some(Callee::Named(name))
                    if cycles.contains(name) && cycles.contains(function.name) =>
                {
                    found.push(Finding(Fault::Recursion, index, line))
                }
                _ => {}
            }
        }
    }
    // A constant may hold the address of what is missing.
    if found.is_empty() {
        let others = module.undefined.iter().copied().filter(is_missing);
        found.extend(others.min().map(|name| Finding(fault_of(name, false), 0, "")));
    }
    found
}

/// What is left when the functions that nothing calls, and those that call nothing, are peeled away.
fn in_cycles<'a>(module: &Module<'a>) -> HashSet<&'a str> {
    let mut left: HashSet<_> = module.functions.iter().map(|function| function.name).collect();
    let calls = module.functions.iter().flat_map(|function| {
        function.body.iter().filter_map(|line| match ir::callee(line)? {
            Callee::Named(name) => Some((function.name, name)),
            Callee::Pointer => None,
        })
    });
    let mut calls: Vec<_> = calls.collect();
    for _ in ["forward", "backward"] {
        calls.retain(|(from, to)| left.contains(from) && left.contains(to));
        let (mut waiting, mut next): (HashMap<_, usize>, HashMap<_, Vec<_>>) = Default::default();
        for &(from, to) in &calls {
            *waiting.entry(to).or_default() += 1;
            next.entry(from).or_default().push(to);
        }
        let mut free: Vec<_> =
            left.iter().copied().filter(|name| !waiting.contains_key(name)).collect();
        while let Some(name) = free.pop() {
            left.remove(name);
            for to in next.remove(name).unwrap_or_default() {
                let count = waiting.entry(to).and_modify(|count| *count -= 1).or_default();
                free.extend((*count == 0).then_some(to));
            }
        }
        calls.iter_mut().for_each(|(from, to)| std::mem::swap(from, to));
    }
    left
}

/// One error for each of the user's lines.
pub fn report<'a>(
    found: &[Finding<'a>],
    locator: &Locator<'a>,
    target: &Target,
) -> Vec<Diagnostic> {
    let mut placed: Vec<_> = found
        .iter()
        .map(|Finding(fault, function, line)| (locator.place(*function, line), fault))
        .collect();
    let line_of = |place: &Option<Place>| {
        place.as_ref().map(|own| (own.location.file.clone(), own.location.line))
    };
    // What has no line is mostly a part of what has one.
    if placed.iter().any(|(place, _)| place.is_some()) {
        placed.retain(|(place, _)| place.is_some());
    }
    placed.sort_by_key(|(place, fault)| (line_of(place), *fault));
    placed.dedup_by_key(|(place, _)| line_of(place));
    let errors = placed.into_iter().take(MAX_ERRORS).map(|(place, fault)| {
        let (location, through) = place.map(|own| (own.location, own.through)).unzip();
        let subject = through.flatten().map_or("this code".into(), |name| format!("`{name}`"));
        explain(fault, &subject, target).at(location)
    });
    errors.collect()
}

fn explain(fault: &Fault, subject: &str, target: &Target) -> Diagnostic {
    let (cause, remedy) = match *fault {
        Fault::Allocation => (
            "allocates or frees memory".into(),
            "size everything on the host, before the snapshot; in the kernel use references and std::array; of Eigen, small fixed sizes, lazyProduct, and solving for one vector",
        ),
        Fault::Exception => (
            "can throw an exception".into(),
            "test the condition and return; use [], find, * and get_if in place of at, value and get",
        ),
        Fault::Assertion => {
            ("has an assertion, which prints and aborts".into(), "pass -DNDEBUG after `--`")
        }
        Fault::CallByPointer => (
            "calls a virtual function, or calls through a pointer".into(),
            "use a std::variant, a tag or a template; take a shared_ptr by reference",
        ),
        Fault::Recursion => ("is recursive".into(), "use a loop, with a fixed array as its stack"),
        Fault::Atomic => ("has an atomic that OpenCL lacks".into(), "use one of 32 or 64 bits"),
        Fault::OddInteger(bits) => (
            format!("needs an integer of {bits} bits, which SPIR-V lacks"),
            "do without __int128 and packed bit-fields, or use --target spir64",
        ),
        Fault::Variable(name) => (
            format!("uses the host's variable `{}`", demangled(name)),
            "make it constexpr, pass it as an argument, or put it in the snapshot",
        ),
        Fault::Undefined(name) => (
            format!("calls `{}`, which is not defined in this source", demangled(name)),
            "define it in this file or in a header, or keep it out of kernels",
        ),
        Fault::Math(name) => {
            let message = format!(
                "{subject} needs `{name}` from CUDA's libdevice.10.bc, which was not found"
            );
            return Diagnostic::error(Code::Toolchain, message).remedy(cuda::INSTALL);
        }
    };
    Diagnostic::error(
        Code::DeviceCode,
        format!("a kernel for {target} cannot run here: {subject} {cause}"),
    )
    .remedy(remedy)
}
