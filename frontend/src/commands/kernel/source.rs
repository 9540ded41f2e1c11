//! What the host's parse says of a source: its kernels, and the layouts that a device must share.

use super::limits;
use crate::{
    base::{
        diagnostic::{Code, Diagnostic, Diagnostics, Location},
        input::Input,
    },
    generate::{
        check,
        emit::{self, LayoutChecks},
        layout::{self, LayoutId, Role, Scalar, Shape},
        plan::{Kind, Plan},
        with_plan,
    },
    toolchain::{cuda, device::Target},
};
use hpvm_format::kernels::{Kernel, Manifest, Parameter, Value};
use std::{ffi::OsString, path::PathBuf};

/// A device has no vector instructions to tell Eigen how far the host aligns its small matrices.
const EIGEN_PROBE: &str = "\n\n#ifdef EIGEN_MAX_STATIC_ALIGN_BYTES
enum { hetero_dc_eigen_align = EIGEN_MAX_STATIC_ALIGN_BYTES };
#endif
";

pub struct Kernels {
    pub path: PathBuf,
    /// With all that it includes.
    pub files: Vec<PathBuf>,
    pub manifest: Manifest,
    /// In the manifest's order.
    pub functions: Vec<Function>,
    pub checks: LayoutChecks,
    pub eigen_align: Option<i64>,
}

pub struct Function {
    pub qualified_name: String,
    /// Of each parameter.
    pub alignments: Vec<u64>,
}

/// A bit-field's name, place and location. No assertion can ask a compiler for that place.
type BitFields = Vec<(String, std::ops::Range<u64>, Option<Location>)>;

impl Kernels {
    pub fn read(
        mut input: Input,
        flags: &[OsString],
        targets: &[&Target],
    ) -> Result<Self, Diagnostics> {
        if input.is_c() || input.is_preprocessed() || cuda::is_cuda(&input, flags) {
            let message = format!("{} is not an ordinary C++ source", input.path.display());
            let remedy = "name a .cc file; compile CUDA with nvcc or clang, and give OpenCL C to Device::load_source";
            return Err(Diagnostic::error(Code::Input, message).remedy(remedy).into());
        }
        input.text.extend(EIGEN_PROBE.bytes());
        let with = |more: &[&str]| -> Vec<OsString> {
            flags
                .iter()
                .cloned()
                .chain(["-DHPVM_DC_FINDS_KERNELS"].iter().chain(more).map(Into::into))
                .collect()
        };
        let (kernels, on_host) = with_plan(&input, &with(&[]), None, |plan| {
            Ok((Self::of(&input, plan)?, bit_fields(plan)))
        })?;
        for target in targets.iter().filter(|_| !on_host.is_empty()) {
            let on_device =
                with_plan(&input, &with(target.macros()), None, |plan| Ok(bit_fields(plan)))?;
            if let Some((name, _, location)) = on_host
                .iter()
                .find(|own| !on_device.iter().any(|other| (&own.0, &own.1) == (&other.0, &other.1)))
            {
                return Err(limits::layout_differs(name, target).at(location.clone()).into());
            }
        }
        Ok(kernels)
    }

    fn of(input: &Input, plan: &Plan) -> Result<Self, Diagnostics> {
        check::check(plan)?;
        let program = plan.program;
        if program.kernels.is_empty() {
            let error = Diagnostic::error(
                Code::Kernel,
                format!("{} defines no kernel", input.path.display()),
            );
            return Err(error.remedy("include <hpvm_dclib.hpp>, and write HPVM_KERNEL void name(HpvmBuf* buf) { ... }").into());
        }
        let (mut manifest, mut functions, mut errors) =
            (Manifest::default(), Vec::new(), Vec::new());
        for kernel in &program.kernels {
            match signature(plan, kernel, &manifest.kernels) {
                Ok(parameters) => {
                    manifest.kernels.push(Kernel { name: kernel.name.clone(), parameters })
                }
                Err(error) => errors.push(error.at(kernel.location.clone())),
            }
            let alignments =
                kernel.parameters.iter().map(|own| program[own.layout].align).collect();
            functions.push(Function { qualified_name: kernel.qualified_name.clone(), alignments });
        }
        if !errors.is_empty() {
            errors.dedup();
            return Err(Diagnostics(errors));
        }
        for root in plan.roots.iter().filter(|root| root.role == Role::Read) {
            if manifest.roots.iter().all(|(other, _)| *other != root.fingerprint) {
                let own = plan.described.schema.extract(&[plan.described.id(root.ty)]);
                manifest.roots.push((root.fingerprint, own.description));
            }
        }
        let files = program.included_files.iter().chain([&input.path]).cloned().collect();
        let checks = emit::layout_checks(plan);
        Ok(Self {
            path: input.path.clone(),
            files,
            manifest,
            functions,
            checks,
            eigen_align: program.eigen_align,
        })
    }
}

fn bit_fields(plan: &Plan) -> BitFields {
    let read = plan.roots.iter().filter(|root| root.role == Role::Read);
    let layouts = read
        .flat_map(|root| &root.reached)
        .filter_map(|&id| plan[id].layout)
        .map(|id| &plan.program[id]);
    let records =
        layouts.filter_map(|layout| Some((layout, layout.record().filter(|own| !own.is_library)?)));
    let fields = records.flat_map(|(layout, record)| {
        record.fields.iter().filter_map(move |field| {
            let bits = field.bit_offset..field.bit_offset + field.bit_width?;
            Some((format!("{}.{}", layout.names.stable, field.name), bits, field.location.clone()))
        })
    });
    fields.collect()
}

fn signature(
    plan: &Plan,
    kernel: &layout::Kernel,
    earlier: &[Kernel],
) -> Result<Vec<Parameter>, Diagnostic> {
    let refusal = |cause: &str, remedy: &str| {
        Diagnostic::error(Code::Kernel, format!("the kernel `{}` {cause}", kernel.name))
            .remedy(remedy)
    };
    if !kernel.is_plain {
        return Err(refusal(
            "is not a plain function that returns void",
            "write HPVM_KERNEL void name(...) outside any class, and call templates from there",
        ));
    }
    if !kernel.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(refusal(
            "has a name that drivers do not accept",
            "use ASCII letters, digits and _",
        ));
    }
    if earlier.iter().any(|other| other.name == kernel.name) {
        return Err(refusal(
            "has the name of another, and an image has no overloads or namespaces",
            "rename one of them",
        ));
    }
    let parameter = |(index, own): (usize, &layout::Parameter)| {
        let layout = &plan.program[own.layout];
        let parameter = match layout.shape {
            _ if own.is_reference => None,
            Shape::Pointer(pointee) if plan.program[pointee].names.simple == "HpvmBuf" => {
                Some(Parameter::Snapshot)
            }
            Shape::Pointer(pointee) if matches!(plan.program[pointee].shape, Shape::Void) => {
                Some(Parameter::Array(None))
            }
            Shape::Pointer(pointee) => {
                value(plan, pointee).map(|element| Parameter::Array(Some(element)))
            }
            _ => value(plan, own.layout).map(Parameter::Value),
        };
        parameter.ok_or_else(|| {
            refusal(
                &format!("cannot take its parameter {}, a `{}`, from the host", index + 1, layout.names.display),
                "take HpvmBuf*, numbers, and structs without pointers, by value or as arrays; put all else in a snapshot",
            )
        })
    };
    kernel.parameters.iter().enumerate().map(parameter).collect()
}

/// If its bytes mean the same on a device.
fn value(plan: &Plan, id: LayoutId) -> Option<Value> {
    let layout = &plan.program[id];
    let size = layout.size as usize;
    match layout.shape {
        Shape::Scalar(Scalar::Float) => Some(Value::Float(size)),
        Shape::Scalar(Scalar::Extended | Scalar::Nothing | Scalar::Other) => None,
        Shape::Scalar(_) => (size <= 8).then_some(Value::Integer(size)),
        Shape::Record(_) => {
            let root = plan.roots.iter().find(|root| root.layout == id)?;
            let is_plain = |&id| {
                matches!(
                    plan[id].kind,
                    Kind::Plain { .. }
                        | Kind::Array { .. }
                        | Kind::Elements { .. }
                        | Kind::Record(_)
                )
            };
            root.reached.iter().all(is_plain).then_some(Value::Struct(size, root.fingerprint))
        }
        _ => None,
    }
}
