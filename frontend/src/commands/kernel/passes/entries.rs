//! Writes an image's entry points, and passes what only they know down to the functions that ask.
//!
//! Each kernel has one for the loader, with more parameters, and one with the kernel's own name and
//! parameters, for the user's host code.

use super::{
    barriers::MEET,
    bodies::Caller,
    markers::{FAILURE, SIZES, STATUS},
    plain::copying,
};
use crate::{
    commands::kernel::ir::{self, Module, Type, calls, listed},
    toolchain::device::Target,
};
use hpvm_format::kernels::{Kernel, LOADER_ENTRY, MOVED, Parameter, Value};

const DECLARATIONS: &str = "declare i64 @hpvm_dc_threads(i32)
    declare i1 @hpvm_dc_is_idle(i64, i64, i64)
    declare i1 @hpvm_dc_has_moved(ptr)
    declare i1 @hpvm_dc_follows_failure(ptr, i32)
    declare void @hpvm_dc_report(ptr, i32, i64)
    declare void @hpvm_dc_report_in(ptr, i64)
    declare void @llvm.trap()";

/// Each marker, with the name of its value in every function that has it.
const PASSED_DOWN: [(&str, &str, Type); 5] = [
    (FAILURE, "%dc.failure", Type::Pointer(0)),
    (STATUS, "%dc.status", Type::Pointer(0)),
    (SIZES[0], "%dc.size0", Type::Integer(64)),
    (SIZES[1], "%dc.size1", Type::Integer(64)),
    (SIZES[2], "%dc.size2", Type::Integer(64)),
];

pub struct Entry<'a> {
    pub kernel: &'a Kernel,
    /// Of each parameter.
    pub alignments: &'a [u64],
    /// The function that it calls.
    pub start: String,
    pub caller: Caller,
    pub may_fail: bool,
    /// The loader may give it more threads than were asked for.
    pub is_padded: bool,
}

/// Declares a parameter, and has `code` make `name` what the kernel's code takes.
fn declared(
    name: &str,
    parameter: Parameter,
    align: u64,
    target: &Target,
    code: &mut String,
) -> String {
    let is_amd = matches!(target, Target::Amd(_));
    let mut from_space = |space, to: &str| {
        *code += &format!("{to} = addrspacecast ptr addrspace({space}) {name}.given to ptr\n");
        format!("ptr addrspace({space})")
    };
    match parameter {
        Parameter::Value(Value::Struct(size, _)) => {
            let original = format!("{name}.original");
            let declaration = match is_amd {
                true => format!(
                    "{} byref([{size} x i8]) align {align} {name}.given",
                    from_space(4, &original)
                ),
                false => format!("ptr byval([{size} x i8]) align {align} {original}"),
            };
            // OpenCL's drivers align it as they like.
            *code += &copying(
                name,
                &original,
                size as u64,
                [align, if target.is_opencl() { align.min(8) } else { align }],
            );
            declaration
        }
        Parameter::Value(_) => format!("{} {name}", type_of(parameter)),
        _ if is_amd => format!("{} {name}.given", from_space(1, name)),
        _ => format!("ptr {name}"),
    }
}

fn type_of(parameter: Parameter) -> Type {
    match parameter {
        Parameter::Value(Value::Integer(size)) => Type::Integer(8 * size as u32),
        Parameter::Value(Value::Float(size)) => Type::Float(8 * size as u32),
        _ => Type::Pointer(0),
    }
}

impl Entry<'_> {
    /// Its symbol in the image.
    pub fn symbol(&self) -> String {
        format!(
            "@{}{}",
            if self.caller == Caller::Loader { LOADER_ENTRY } else { "" },
            self.kernel.name
        )
    }

    fn snapshots(&self) -> Vec<String> {
        let parameters = self.kernel.parameters.iter().enumerate();
        parameters
            .filter(|own| *own.1 == Parameter::Snapshot)
            .map(|(index, _)| format!("ptr %p{index}"))
            .collect()
    }

    /// What comes before the kernel, and what reports `%word`. With `meets`, the kernel's own code
    /// skips itself if it starts with a failure.
    fn for_loader(&self, target: &Target, meets: bool) -> (String, String) {
        let mut code = String::new();
        if self.is_padded {
            code +=
                "%is.idle = call i1 @hpvm_dc_is_idle(i64 %dc.size0, i64 %dc.size1, i64 %dc.size2)
                br i1 %is.idle, label %end, label %wanted\nwanted:\n";
        }
        // After an earlier failure, no report is taken.
        code += "%stops0 = call i1 @hpvm_dc_follows_failure(ptr %dc.status, i32 %launch)\n";
        let snapshots = if target.is_opencl() { self.snapshots() } else { Vec::new() };
        for (index, snapshot) in snapshots.iter().enumerate() {
            code += &format!(
                "%moved{index} = call i1 @hpvm_dc_has_moved({snapshot})\n%stops{} = or i1 %stops{index}, %moved{index}\n",
                index + 1
            );
        }
        let report = |word: &str| {
            format!("call void @hpvm_dc_report(ptr %dc.status, i32 %launch, i64 {word})\n")
        };
        let stops = format!("%stops{}", snapshots.len());
        code += &match meets {
            true => format!(
                "%early = select i1 {stops}, i64 {MOVED}, i64 0\nstore i64 %early, ptr %dc.failure, align 8\n"
            ),
            false if snapshots.is_empty() => {
                format!("br i1 {stops}, label %end, label %run\nrun:\n")
            }
            false => format!(
                "br i1 {stops}, label %stop, label %run\nstop:\n{}br label %end\nrun:\n",
                report(&MOVED.to_string())
            ),
        };
        (code, report("%word"))
    }

    fn for_user(&self) -> (String, String) {
        let sizes =
            (0..3).map(|axis| format!("%dc.size{axis} = call i64 @hpvm_dc_threads(i32 {axis})\n"));
        let report = self
            .snapshots()
            .into_iter()
            .map(|own| format!("call void @hpvm_dc_report_in({own}, i64 %word)\n"));
        let report = report.reduce(|all, own| all + &own);
        // With no snapshot to leave it in, only a trap keeps a failure from going unseen.
        (sizes.collect(), report.unwrap_or("call void @llvm.trap()\n".into()))
    }

    fn definition(&self, module: &Module, name: &str, target: &Target) -> String {
        let reached = module.reached([self.start.as_str()]);
        let (mut code, mut parameters, mut arguments) = (String::new(), Vec::new(), Vec::new());
        for (index, (&parameter, &align)) in
            self.kernel.parameters.iter().zip(self.alignments).enumerate()
        {
            parameters.push(declared(&format!("%p{index}"), parameter, align, target, &mut code));
            arguments.push(format!("{} %p{index}", type_of(parameter)));
        }
        let (before, report) = match self.caller {
            Caller::User => self.for_user(),
            Caller::Loader => {
                parameters.push(declared(
                    "%dc.status",
                    Parameter::Array(None),
                    8,
                    target,
                    &mut code,
                ));
                parameters.push("i64 %dc.size0, i64 %dc.size1, i64 %dc.size2, i32 %launch".into());
                self.for_loader(target, reached.contains(MEET))
            }
        };
        let test = "%word = load i64, ptr %dc.failure, align 8
            %has.failed = icmp ne i64 %word, 0
            br i1 %has.failed, label %failed, label %end";
        format!(
            "define void {name}({}) {{
             start:
               %dc.failure = alloca i64, align 8
               {code}store i64 0, ptr %dc.failure, align 8
               {before}call void {}({})
               {}
             failed:
               {report}br label %end
             end:
               ret void
             }}",
            listed(parameters),
            self.start,
            listed(arguments),
            if self.may_fail { test } else { "br label %end" },
        )
    }
}

fn pass_down(module: &mut Module, entries: &[String], (marker, name, ty): &(&str, &str, Type)) {
    let users = calls::leading_to(module, [*marker]);
    for function in module.definitions_mut().filter(|own| users.contains(&own.name)) {
        if !entries.contains(&function.name) {
            let attributes = if *marker == FAILURE { "noalias" } else { "" }.into();
            function
                .parameters
                .insert(0, ir::Parameter { ty: ty.clone(), attributes, name: (*name).into() });
        }
        for instruction in function.instructions_mut() {
            let Some(call) = instruction.call() else { continue };
            instruction.text = match call.name().filter(|&own| users.contains(own)) {
                Some(callee) if callee == *marker => format!("bitcast {ty} {name} to {ty}"),
                Some(callee) => {
                    let gap = if call.arguments.is_empty() { "" } else { ", " };
                    instruction.text.replacen(
                        &format!("{callee}("),
                        &format!("{callee}({ty} {name}{gap}"),
                        1,
                    )
                }
                None => continue,
            };
        }
    }
}

/// Gives their symbols. A function of the source's that has such a name steps aside.
pub fn add(
    module: &mut Module,
    library: &Module,
    entries: &[Entry],
    target: &Target,
) -> Vec<String> {
    let names: Vec<_> = (0..entries.len()).map(|index| format!("@hpvm_dc_entry{index}")).collect();
    for (entry, name) in entries.iter().zip(&names) {
        module.add(&entry.definition(module, name, target));
        if let Some(function) = module.functions.get_mut(name) {
            function.linkage = target.entry_convention().into();
            ir::flow::put_in_order(function);
        }
    }
    module.add(DECLARATIONS);
    module.link(library);
    module.keep_reached(&names);
    PASSED_DOWN.iter().for_each(|value| pass_down(module, &names, value));
    module.keep_reached(&names);

    let symbols: Vec<_> = entries.iter().map(Entry::symbol).collect();
    let new_name = |name: &str| match names.iter().position(|own| own == name) {
        Some(index) => Some(symbols[index].clone()),
        None => symbols.iter().any(|own| own == name).then(|| ir::prefixed(name, "hpvm_dc_body_")),
    };
    module.rename_uses(new_name);
    let functions = std::mem::take(&mut module.functions).into_values().map(|mut function| {
        function.name = new_name(&function.name).unwrap_or(function.name);
        (function.name.clone(), function)
    });
    module.functions = functions.collect();
    let globals = std::mem::take(&mut module.globals).into_iter();
    module.globals = globals.map(|(name, own)| (new_name(&name).unwrap_or(name), own)).collect();
    symbols
}
