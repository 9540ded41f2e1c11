//! What the host's parse says of a source: its kernels, and the layouts that a device must share.

use super::{faults, passes::dispatch::Tokens};
use crate::{
    base::{
        diagnostic::{Code, Diagnostic, Diagnostics, Location},
        input::Input,
    },
    generate::{
        check,
        emit::{self, LayoutChecks},
        layout::{self, LayoutId, Link, Role, Scalar, Shape},
        plan::{Kind, Plan},
        with_plan,
    },
    toolchain::{cuda, device::Target},
};
use hpvm_format::kernels::{Kernel, Manifest, Parameter, Token, Value};
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::PathBuf,
};

/// A device has no vector instructions to tell Eigen how far the host aligns its small matrices.
const EIGEN_PROBE: &str = "\n\n#ifdef EIGEN_MAX_STATIC_ALIGN_BYTES
enum { hetero_dc_eigen_align = EIGEN_MAX_STATIC_ALIGN_BYTES };
#endif
";

/// With its index, the name of a function that is declared with the type of a template's instance.
const INSTANCE: &str = "hetero_dc_instance_";

pub struct Kernels {
    pub path: PathBuf,
    /// With all that it includes.
    pub files: Vec<PathBuf>,
    pub manifest: Manifest,
    /// In the manifest's order.
    pub functions: Vec<Function>,
    pub checks: LayoutChecks,
    pub eigen_align: Option<i64>,
    pub is_c: bool,
    targets: Vec<Pointee>,
}

pub struct Function {
    /// Both have any template arguments.
    pub name: String,
    pub qualified_name: String,
    /// Of each parameter.
    pub alignments: Vec<u64>,
    pub spellings: Vec<String>,
}

/// A class's vtables or a function, which a snapshot may lead to.
struct Pointee {
    symbol: String,
    token: Token,
    /// The fingerprints of the roots that may lead to it.
    roots: Vec<u64>,
}

/// A bit-field's name, place and location. No assertion can ask a compiler for that place.
type BitFields = Vec<(String, std::ops::Range<u64>, Option<Location>)>;

impl Kernels {
    /// `instances` lists those of the templates, if there are any.
    pub fn read(
        mut input: Input,
        flags: &[OsString],
        targets: &[&Target],
        instances: impl FnOnce() -> Result<Vec<(String, Location)>, Diagnostics>,
    ) -> Result<Self, Diagnostics> {
        if input.is_preprocessed() || cuda::is_cuda(&input, flags) {
            let message = format!("{} is not an ordinary C or C++ source", input.path.display());
            let remedy = "name a .c or .cc file; compile CUDA with nvcc or clang, and give OpenCL C to Device::load_source";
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
        let read = |input: &Input, instances: Option<&[layout::Kernel]>| {
            with_plan(input, &with(&[]), None, |plan| {
                let templates = plan.program.kernels.iter().filter(|own| own.is_template);
                Ok(match (instances, templates.cloned().collect::<Vec<_>>()) {
                    (None, templates) if !templates.is_empty() => Err(templates),
                    _ => Ok((
                        Self::of(input, plan, instances.unwrap_or_default())?,
                        bit_fields(plan),
                    )),
                })
            })
        };
        let (kernels, on_host) = match read(&input, None)? {
            Ok(found) => found,
            Err(templates) => {
                let instances = instances_of(&templates, &instances()?)?;
                for (index, layout::Kernel { qualified_name, .. }) in instances.iter().enumerate() {
                    input.text.extend(
                        format!("HPVM_KERNEL decltype(::{qualified_name}) {INSTANCE}{index};\n")
                            .bytes(),
                    );
                }
                read(&input, Some(&instances))?.map_err(|_| Diagnostics(Vec::new()))?
            }
        };
        for target in targets.iter().filter(|_| !on_host.is_empty()) {
            let on_device =
                with_plan(&input, &with(target.macros()), None, |plan| Ok(bit_fields(plan)))?;
            if let Some((name, _, location)) = on_host
                .iter()
                .find(|own| !on_device.iter().any(|other| (&own.0, &own.1) == (&other.0, &other.1)))
            {
                return Err(faults::layout_differs(name, target).at(location.clone()).into());
            }
        }
        Ok(kernels)
    }

    pub fn tokens(&self) -> Tokens {
        self.targets.iter().map(|own| (format!("@{}", own.symbol), own.token)).collect()
    }

    /// Those of the `seen` tokens that one of these roots may lead to.
    pub fn usable(&self, mut seen: Vec<Token>, roots: &BTreeSet<u64>) -> Vec<Token> {
        let is_reached = |own: &&Pointee| own.roots.iter().any(|root| roots.contains(root));
        seen.retain(|&token| self.targets.iter().filter(is_reached).any(|own| own.token == token));
        seen
    }

    fn of(input: &Input, plan: &Plan, instances: &[layout::Kernel]) -> Result<Self, Diagnostics> {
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
        for declared in program.kernels.iter().filter(|own| !own.is_template) {
            let instance = declared
                .name
                .strip_prefix(INSTANCE)
                .and_then(|index| instances.get(index.parse::<usize>().ok()?));
            let layout::Kernel { name, qualified_name, location, .. } =
                instance.unwrap_or(declared).clone();
            let kernel = layout::Kernel { name, qualified_name, location, ..declared.clone() };
            match signature(plan, &kernel, &manifest.kernels) {
                Ok(parameters) => {
                    manifest.kernels.push(Kernel { name: symbol_of(&kernel.name), parameters })
                }
                Err(error) => errors.push(error.at(kernel.location.clone())),
            }
            let layouts = kernel.parameters.iter().map(|own| &program[own.layout]);
            functions.push(Function {
                alignments: layouts.clone().map(|own| own.align).collect(),
                spellings: layouts
                    .map(|own| own.names.nameable().map(|own| own.text.clone()).unwrap_or_default())
                    .collect(),
                name: kernel.name,
                qualified_name: kernel.qualified_name,
            });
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
            is_c: program.is_c,
            targets: pointees(plan),
        })
    }
}

/// Each is a copy of its template, with the instance's names.
fn instances_of(
    templates: &[layout::Kernel],
    found: &[(String, Location)],
) -> Result<Vec<layout::Kernel>, Diagnostics> {
    let (mut instances, mut errors) = (Vec::new(), Vec::new());
    for template in templates {
        let own = found.iter().filter(|(_, place)| {
            template.location.as_ref().is_none_or(|own| own.line == place.line)
        });
        let arguments = own.filter_map(|(name, _)| {
            name.strip_prefix(&template.name).filter(|rest| rest.starts_with('<'))
        });
        let before = instances.len();
        instances.extend(arguments.map(|arguments| layout::Kernel {
            name: template.name.clone() + arguments,
            qualified_name: template.qualified_name.clone() + arguments,
            ..template.clone()
        }));
        if instances.len() == before {
            let name = &template.name;
            let error = Diagnostic::error(
                Code::Kernel,
                format!("the kernel `{name}` is a template, and this source has no instance of it"),
            );
            errors.push(error.at(template.location.clone()).remedy(format!(
                "add a line for each that you launch, such as: template void {name}<float>(float*);"
            )));
        }
    }
    if errors.is_empty() { Ok(instances) } else { Err(Diagnostics(errors)) }
}

/// Of `scale<float, 3>` that is `scale_float_3`.
fn symbol_of(name: &str) -> String {
    let Some((name, arguments)) = name.split_once('<') else { return name.into() };
    let arguments = arguments.replace('*', " p ").replace('-', " m").replace('&', " r ");
    let words =
        arguments.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    [name].into_iter().chain(words).collect::<Vec<_>>().join("_")
}

fn pointees(plan: &Plan) -> Vec<Pointee> {
    let (program, mut found) = (plan.program, BTreeMap::<_, Vec<_>>::new());
    for root in plan.roots.iter().filter(|own| own.role == Role::Read) {
        let classes = plan.classes_of(root).filter_map(|class| {
            let symbol = program[class.layout].record()?.vtable.as_ref()?.symbol.as_deref()?;
            Some((symbol, Token::of_class(class.fingerprint)))
        });
        let types = plan.classes_of(root).chain([root]).flat_map(|own| &own.reached);
        let types: BTreeSet<_> =
            types.map(|&id| &plan.described.schema[plan.described.id(id)].name).collect();
        let functions = program
            .named
            .iter()
            .filter(|own| !matches!(own.link, Link::Global { .. }) && types.contains(&own.pointer));
        let functions = functions
            .filter_map(|own| Some((own.place.split(' ').next()?, Token::of_symbol(&own.place))));
        classes
            .chain(functions)
            .for_each(|key| found.entry(key).or_default().push(root.fingerprint));
    }
    found
        .into_iter()
        .map(|((symbol, token), roots)| Pointee { symbol: symbol.into(), token, roots })
        .collect()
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
            "write HPVM_KERNEL void name(...) outside any class",
        ));
    }
    if !symbol_of(&kernel.name).bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(refusal(
            "has a name that drivers do not accept",
            "use ASCII letters, digits and _",
        ));
    }
    if earlier.iter().any(|other| other.name == symbol_of(&kernel.name)) {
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
