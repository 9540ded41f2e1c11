//! What a device cannot run, as it shows in the code that the kernels reach.

use super::{
    ir::{
        Access, Function, Instruction, Module, Op, Type, Value, demangled,
        lines::{Lines, Place},
        names,
    },
    opencl,
    passes::{markers, plain},
};
use crate::{
    base::diagnostic::{Code, Diagnostic, Location},
    toolchain::device::{Dialect, Mathematics, Target},
};
use std::collections::BTreeSet;

const ALLOCATORS: [&str; 14] = [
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
    "hpvm_calloc",
];

/// In the order of what to say first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Allocation,
    Pragma(String),
    /// With the function's name.
    LongDouble(String),
    OtherNumber(&'static str),
    Variadic,
    Assembly,
    Instruction(String),
    Atomic,
    Stream,
    Uncomputed(String),
    Variable(String),
    Math(String),
    Undefined(String),
}

pub type Finding = (Option<Place>, Fault);

/// What is known of the device.
pub struct Checker<'a> {
    pub target: &'a Target,
    pub dialect: Dialect,
    pub library: &'a Module,
    pub mathematics: Option<&'a Mathematics>,
    /// The constants whose values are not known before the program runs.
    pub uncomputed: &'a BTreeSet<String>,
}

pub fn layout_differs(name: &str, target: &Target) -> Diagnostic {
    Diagnostic::error(Code::DeviceLayout, format!("`{name}` has another layout or type on {target} than on the host"))
        .remedy("give it one definition for both, without #if on the target, long double, or a flag such as -mms-bitfields")
}

fn located(
    module: &Module,
    lines: &Lines,
    function: &Function,
    instruction: &Instruction,
    fault: Fault,
) -> Vec<Finding> {
    let places = lines.places(module, &function.name, instruction);
    let nowhere = places.is_empty().then_some(None);
    places.into_iter().map(Some).chain(nowhere).map(|place| (place, fault.clone())).collect()
}

/// A device would take it for `double`. Before optimization it still shows in the notes on aliasing.
fn long_doubles(module: &Module, lines: &Lines) -> Vec<Finding> {
    let Some((ty, _)) =
        module.metadata.iter().find(|(_, text)| text.starts_with("!{!\"long double\","))
    else {
        return Vec::new();
    };
    let is_access = |own: &&Instruction| {
        let tag = own.attachment("tbaa").and_then(|name| module.metadata.get(name));
        tag.is_some_and(|tag| tag.split(", ").nth(1) == Some(ty))
    };
    // The standard library's own uses, as in its random numbers, need no more than a double has.
    let is_standard = |own: &Function| {
        ["@_ZSt", "@_ZNSt", "@_ZNKSt"].iter().any(|start| own.name.starts_with(start))
    };
    let users = module.definitions().filter(|own| !is_standard(own));
    let accesses = users.filter_map(|own| {
        Some((
            own,
            own.instructions().filter(is_access).find(|own| own.attachment("dbg").is_some())?,
        ))
    });
    accesses
        .flat_map(|(own, access)| {
            located(module, lines, own, access, Fault::LongDouble(demangled(&own.name)))
        })
        .collect()
}

/// `pragmas` are those of the whole source that no kernel honours.
pub fn before_optimizing(
    module: &Module,
    lines: &Lines,
    pragmas: &[(Location, String)],
) -> Vec<Finding> {
    let mut found = long_doubles(module, lines);
    for function in module.definitions().filter(|_| !pragmas.is_empty()) {
        let Some((_, start)) = lines.definition(function) else { continue };
        let places = function.instructions().filter_map(|own| lines.frames(own).next()?.0);
        let end =
            places.filter(|own| own.file == start.file).map(|own| own.line).max().unwrap_or(0);
        let inside = pragmas
            .iter()
            .filter(|(own, _)| own.file == start.file && (start.line..=end).contains(&own.line));
        found.extend(inside.map(|(own, text)| {
            (Some(Place { location: own.clone(), through: None }), Fault::Pragma(text.clone()))
        }));
    }
    found
}

impl Checker<'_> {
    fn of_name(&self, module: &Module, name: &str) -> Option<Fault> {
        let bare = name[1..].trim_matches('"');
        let is_allocator = |start: &&str| {
            bare == *start || (start.starts_with(['_', 'h']) && bare.starts_with(start))
        };
        let math = self.mathematics.and_then(|own| Some((own, bare.strip_prefix(own.prefix)?)));
        let is_of_host = ["llvm.x86.", "llvm.aarch64."].iter().any(|start| bare.starts_with(start));
        Some(match math {
            _ if module.is_defined(name) => return None,
            Some((library, function)) => {
                library.files.is_empty().then(|| Fault::Math(function.into()))?
            }
            _ if self.library.functions.contains_key(name) || name == markers::USE => return None,
            _ if bare.starts_with("llvm.threadlocal.") || plain::is_hint(name) => return None,
            _ if bare.starts_with("llvm.va_") => {
                (self.dialect == Dialect::Host).then_some(Fault::Variadic)?
            }
            _ if is_of_host => Fault::Assembly,
            _ if bare.starts_with("llvm.") => (self.target.is_opencl()
                && !opencl::is_supported(name))
            .then(|| Fault::Instruction(bare.into()))?,
            _ if ALLOCATORS.iter().any(is_allocator)
                || ["hpvm_realloc", "hpvm_aligned_alloc"].contains(&bare) =>
            {
                Fault::Allocation
            }
            _ if bare.starts_with("__atomic_") => Fault::Atomic,
            _ if ["_ZSt4cout", "_ZSt4cerr", "_ZSt4clog"].contains(&bare)
                || bare.starts_with("_ZNSt3__14c") =>
            {
                Fault::Stream
            }
            _ if self.uncomputed.contains(name) => Fault::Uncomputed(demangled(name)),
            _ if module.functions.contains_key(name) => Fault::Undefined(demangled(name)),
            _ => Fault::Variable(demangled(name).replace("[abi:cxx11]", "")),
        })
    }

    fn of_instruction(&self, instruction: &Instruction) -> Option<Fault> {
        let numbers = ["x86_fp80", "fp128", "bfloat"];
        if let Some(ty) =
            numbers.into_iter().find(|own| instruction.text.split(' ').any(|word| word == *own))
        {
            return Some(Fault::OtherNumber(if ty == "bfloat" { "__bf16" } else { "__float128" }));
        }
        let is_narrow = |ty: &Type, access: Access| {
            access.order.is_some()
                && self.target.is_opencl()
                && matches!(ty, Type::Integer(bits) | Type::Float(bits) if ![32, 64].contains(bits))
        };
        match instruction.op() {
            Op::Call(call) if call.callee.value == Value::Assembly => {
                let is_empty = call.callee.text.split('"').nth(1) == Some("");
                (self.dialect == Dialect::Host && !(is_empty && self.target.is_opencl()))
                    .then_some(Fault::Assembly)
            }
            Op::Call(call) => call.name().is_none().then_some(Fault::Variadic),
            Op::Modify { value: own, access, .. } | Op::Exchange { new: own, access, .. } => {
                is_narrow(&own.ty, access).then_some(Fault::Atomic)
            }
            Op::Unknown => {
                self.target.is_opencl().then(|| Fault::Instruction(instruction.text.clone()))
            }
            _ => None,
        }
    }

    pub fn after_optimizing(&self, module: &Module, lines: &Lines) -> Vec<Finding> {
        let mut found = Vec::new();
        for function in module.definitions() {
            for instruction in function.instructions() {
                let globals = names(&instruction.text).filter(|own| own.starts_with('@'));
                // A constant may hold the address of what is missing.
                let globals = globals.flat_map(|own| match module.globals.contains_key(own) {
                    true => module.reached([own]),
                    false => BTreeSet::from([own]),
                });
                let faults = globals
                    .filter_map(|name| self.of_name(module, name))
                    .chain(self.of_instruction(instruction));
                found.extend(
                    faults.flat_map(|fault| located(module, lines, function, instruction, fault)),
                );
            }
        }
        found
    }

    /// One error for each kind of fault in each of the user's lines.
    pub fn report(&self, mut found: Vec<Finding>) -> Vec<Diagnostic> {
        let line_of = |place: &Option<Place>| {
            place.as_ref().map(|own| (own.location.file.clone(), own.location.line))
        };
        // What has no line is mostly a part of what has one.
        let placed: BTreeSet<_> =
            found.iter().filter(|own| own.0.is_some()).map(|own| own.1.clone()).collect();
        found.retain(|(place, fault)| place.is_some() || !placed.contains(fault));
        found.sort_by_key(|(place, fault)| (line_of(place), fault.clone()));
        // The rest of a line that allocates or streams is a part of that, as is the rest of a library's call.
        found.dedup_by(|(place, fault), (first_place, first)| {
            let is_in_library = place.as_ref().is_some_and(|own| own.through.is_some());
            line_of(place) == line_of(first_place)
                && (fault == first
                    || is_in_library
                    || matches!(first, Fault::Allocation | Fault::Stream))
        });
        let errors = found.into_iter().map(|(place, fault)| {
            let (location, through) = place.map(|own| (own.location, own.through)).unzip();
            let subject = through.flatten().map_or("this code".into(), |name| format!("`{name}`"));
            self.explain(&fault, &subject).at(location)
        });
        errors.collect()
    }

    fn explain(&self, fault: &Fault, subject: &str) -> Diagnostic {
        let (cause, remedy) = match fault {
            Fault::Allocation => (
                format!("{subject} allocates or frees memory"),
                match subject {
                    "`operator[]`" => "look a map's keys up with at() or find(), which add none",
                    "`stable_sort`" => "use std::sort, and let the comparison break ties",
                    _ => {
                        "size everything on the host, before the snapshot; in the kernel use references and std::array; of Eigen, small fixed sizes, lazyProduct, and solving for one vector"
                    }
                },
            ),
            Fault::Pragma(text) => (
                format!("a device cannot honour `#pragma {text}`"),
                "use `#pragma omp atomic`, an atomic or hpvm::barrier(), or remove the pragma",
            ),
            Fault::LongDouble(name) => (
                format!("`{name}`: it computes with long double, which a device lacks"),
                "use double",
            ),
            Fault::OtherNumber(name) => (
                format!("{subject} computes with {name}, which a device lacks"),
                "use float or double",
            ),
            Fault::Variadic => (
                format!("{subject} takes or passes a variable number of arguments"),
                "use a variadic template; only printf and fprintf may take `...`",
            ),
            Fault::Assembly => (
                format!("{subject} has the host's assembly or intrinsics"),
                "write it in plain C++, or choose by `#if defined(__SPIR__) || defined(__NVPTX__) || defined(__AMDGCN__)`",
            ),
            Fault::Instruction(text) => (
                format!("{subject} needs `{text}`, which OpenCL lacks"),
                "write it without that built-in function; if you have used none, please report it with the source",
            ),
            Fault::Atomic => (
                format!("{subject} has an atomic that the device lacks"),
                "use one of 32 or 64 bits",
            ),
            Fault::Stream => (format!("{subject} writes to a stream"), "use printf"),
            Fault::Uncomputed(name) => (
                format!(
                    "{subject} uses the constant `{name}`, whose value is not known until the program runs"
                ),
                "make it constexpr, pass it as an argument, or put it in the snapshot",
            ),
            Fault::Variable(name) => (
                format!("{subject} uses the host's variable `{name}`"),
                "pass it as an argument, or put it in the snapshot; a kernel can use only a const variable that this source defines and that needs no destructor, such as a std::array",
            ),
            Fault::Undefined(name) if ["rand", "random", "drand48"].contains(&name.as_str()) => (
                format!("{subject} calls `{name}`, whose state is the host's"),
                "give each thread a generator of its own, such as std::minstd_rand(hpvm::global_id() + 1)",
            ),
            Fault::Undefined(name) => (
                format!("{subject} calls `{name}`, which is not defined in this source"),
                "define it in this file or in a header, or keep it out of kernels",
            ),
            Fault::Math(name) => {
                let (library, remedy) =
                    self.mathematics.map(|own| (own.name, own.remedy)).unwrap_or_default();
                let message =
                    format!("{subject} needs `{name}` from {library}, which was not found");
                return Diagnostic::error(Code::Toolchain, message).remedy(remedy);
            }
        };
        Diagnostic::error(
            Code::DeviceCode,
            format!("a kernel for {} cannot run here: {cause}", self.target),
        )
        .remedy(remedy)
    }
}
