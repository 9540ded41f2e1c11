//! The passes from a source to the images of like targets, in their order.

use super::{
    faults::{self, Checker},
    front::{Failure, Front},
    ir::{Module, lines::Lines},
    opencl,
    passes::{
        barriers,
        bodies::{self, Caller},
        constants, dispatch,
        entries::{self, Entry},
        expand, failures, gpu, inlining,
        markers::{self, BARRIER, STATUS},
        plain, printing, splitting, stack, stops,
    },
    source::Kernels,
    wrapper,
};
use crate::{
    base::diagnostic::{Code, Diagnostic, Diagnostics},
    toolchain::device::{Dialect, Mathematics, Target, Tools},
};
use hpvm_format::kernels::{Details, Needs, Parameter, REFUSED};
use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

/// The functions by which a kernel can tell how its threads are grouped.
const OF_GROUPS: [&str; 4] =
    ["@hpvm_dc_local_id", "@hpvm_dc_local_size", "@hpvm_dc_group_id", BARRIER];

/// The loader's entry point has this many more bytes of parameters.
const LOADERS_PARAMETERS: usize = 40;

pub struct Built {
    pub image: Vec<u8>,
    pub ir: String,
    pub details: Details,
}

pub struct Compilation<'a> {
    pub kernels: &'a Kernels,
    /// All are like the first.
    pub targets: Vec<(&'a Target, &'a Tools)>,
    pub flags: &'a [OsString],
    pub stack_size: u64,
}

/// The kernels with all that they reach, optimized.
struct Optimized {
    module: Module,
    library: Module,
    /// The function that calls each kernel.
    runs: Vec<String>,
    own_files: BTreeSet<PathBuf>,
    /// It has the texts of all failures so far.
    causes: Details,
    details: Details,
}

fn flags(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

fn on_machine(module: &mut Module, target: &Target) {
    let (triple, layout) = target.machine();
    // An older clang has padded its structs for a narrower alignment.
    let layout = if module.layouts.widest_align == 16 {
        layout.into()
    } else {
        layout.replace("-i128:128", "")
    };
    (module.triple, module.data_layout) = (triple.into(), layout);
}

impl Compilation<'_> {
    /// One for each target.
    pub fn run(&self) -> Result<Vec<Built>, Diagnostics> {
        let is_cuda = matches!(self.targets[0].0, Target::Cuda(_));
        let built = self.in_dialect(Dialect::Host);
        let built = built.or_else(|first| {
            if is_cuda { self.in_dialect(Dialect::Ptx).map_err(|_| first) } else { Err(first) }
        });
        built.map_err(|failure| {
            self.layout_errors(&failure.messages).map_or(failure.errors, Diagnostics)
        })
    }

    fn in_dialect(&self, dialect: Dialect) -> Result<Vec<Built>, Failure> {
        let (target, tools) = self.targets[0];
        let front = Front::new(&tools.clang, target, dialect, &self.kernels.path, self.flags)?;
        let mut code = self.optimized(&front)?;
        let entries = self.finish(&mut code, target);
        self.targets
            .iter()
            .map(|&(target, tools)| self.image(&front, &code, &entries, target, tools))
            .collect()
    }

    fn optimized(&self, front: &Front) -> Result<Optimized, Failure> {
        let (kernels, target) = (self.kernels, front.target);
        let align = Vec::from_iter(
            kernels.eigen_align.map(|align| format!("-DEIGEN_MAX_STATIC_ALIGN_BYTES={align}")),
        );
        let (mut module, source) = front.source(
            &wrapper::around(kernels, &front.include_line()?),
            kernels.is_c,
            &align,
        )?;
        let library = front.library()?;
        let runs: Vec<_> =
            (0..kernels.functions.len()).map(|index| format!("{}{index}", markers::RUN)).collect();
        let mut causes = Details::default();

        stops::run(&mut module, &mut causes);
        printing::run(&mut module);
        let initializers = constants::outline(&mut module);
        let seen = dispatch::run(&mut module, &runs, &kernels.tokens(), &initializers, &mut causes);
        // The host's own machine knows the values of its mathematical functions.
        let unrolled =
            flags(&[&format!("--target={}", module.triple), "-mllvm", "-unroll-threshold=1000000"]);
        let uncomputed = constants::evaluate(&mut module, &initializers, &runs, |own| {
            front.optimize(own, &unrolled)
        })?;
        module.keep_reached(&runs);
        let lines = Lines { metadata: &module.metadata, own_files: &source.own_files };
        let mut found = faults::before_optimizing(&module, &lines, &source.unhonoured);
        let sees_groups =
            |run: &String| module.reached([run.as_str()]).iter().any(|own| OF_GROUPS.contains(own));
        let needs = kernels.functions.iter().zip(&runs).map(|(own, run)| Needs {
            name: own.name.clone(),
            sees_groups: sees_groups(run),
            ..Needs::default()
        });
        let needs = needs.collect();

        splitting::run(&mut module);
        module.link(&library);
        inlining::run(&mut module, &runs);
        // AMD's IR has address spaces in it, which come later.
        let machine = if let Target::Cuda(_) = target { target } else { &Target::SpirV };
        on_machine(&mut module, machine);
        let mut module = front.optimize(&module, &machine.code_generator(0))?;
        module.link(&library);
        module.keep_reached(&runs);

        let mathematics =
            self.targets.iter().filter_map(|own| Mathematics::find(own.0, self.flags));
        let mathematics = mathematics.min_by_key(|own| own.files.len());
        let (dialect, mathematics) = (front.dialect, mathematics.as_ref());
        let checker =
            Checker { target, dialect, library: &library, mathematics, uncomputed: &uncomputed };
        found.extend(checker.after_optimizing(
            &module,
            &Lines { metadata: &module.metadata, own_files: &source.own_files },
        ));
        if !found.is_empty() {
            return Err(Diagnostics(checker.report(found)).into());
        }
        let tokens = kernels.usable(seen, &bodies::wanted_roots(&module));
        let details =
            Details { kernels: needs, tokens, stack_size: self.stack_size, ..Details::default() };
        Ok(Optimized { module, library, runs, own_files: source.own_files, causes, details })
    }

    /// Adds the entry points, and gives their symbols.
    fn finish(&self, code: &mut Optimized, target: &Target) -> Vec<String> {
        let Optimized { module, library, runs, own_files, causes, details } = code;
        let kernels = &self.kernels.manifest.kernels;
        let both = || {
            (0..runs.len())
                .flat_map(|index| [Caller::Loader, Caller::User].map(|caller| (index, caller)))
        };
        let starts: Vec<_> = both().map(|(index, caller)| caller.start(&runs[index])).collect();
        let all_bodies: Vec<_> = both().map(|(index, caller)| caller.body(&runs[index])).collect();

        runs.iter().for_each(|run| barriers::require_loop(module, run, target.is_opencl()));
        module.add(&format!("declare void {}(i32)", markers::FAIL));
        both()
            .for_each(|(index, caller)| bodies::add(module, &runs[index], &kernels[index], caller));
        bodies::relocate_the_rest(module);
        module.link(library);
        module.keep_reached(&starts);
        plain::run(module);
        let has_stack = stack::run(module, &all_bodies, self.stack_size);
        module.keep_reached(&starts);
        let may_fail: Vec<_> = starts.iter().map(|start| failures::causes(module, start)).collect();
        let (metadata, folder) =
            (module.metadata.clone(), std::path::absolute(&self.kernels.path).unwrap_or_default());
        let lines = Lines { metadata: &metadata, own_files };
        let failing = failures::run(
            module,
            &lines,
            folder.parent().unwrap_or(Path::new("")),
            causes,
            details,
        );
        for body in &all_bodies {
            if failing.contains(body) {
                barriers::run(module, body);
            } else if target.is_opencl() {
                barriers::close(module, body);
            }
        }

        let entries =
            both().zip(&starts).zip(may_fail).filter_map(|(((index, caller), start), causes)| {
                // The user's host code has nowhere to read these from.
                let has_snapshot = kernels[index].parameters.contains(&Parameter::Snapshot);
                let is_unheard =
                    target.is_opencl() && !has_snapshot && causes.iter().any(|&own| own != REFUSED);
                let needs_loader = is_unheard || module.reached([start.as_str()]).contains(STATUS);
                (caller == Caller::Loader || !needs_loader).then(|| Entry {
                    kernel: &kernels[index],
                    alignments: &self.kernels.functions[index].alignments,
                    start: start.clone(),
                    caller,
                    may_fail: causes
                        .iter()
                        .any(|&own| caller == Caller::Loader || has_snapshot || own != REFUSED),
                    is_padded: !details.kernels[index].sees_groups,
                })
            });
        let entries: Vec<_> = entries.collect();
        let symbols = entries::add(module, library, &entries, target);
        for (needs, entry) in details
            .kernels
            .iter_mut()
            .zip(entries.iter().filter(|own| own.caller == Caller::Loader))
        {
            measure(module, &entry.symbol(), needs);
        }
        // Frames put values of any type in the same memory.
        module.strip(if has_stack {
            &["llvm.loop", markers::SLOT]
        } else {
            &["llvm.loop", "tbaa"]
        });
        symbols
    }

    fn image(
        &self,
        front: &Front,
        code: &Optimized,
        entries: &[String],
        target: &Target,
        tools: &Tools,
    ) -> Result<Built, Failure> {
        let (mut module, mut details) = (code.module.clone(), code.details.clone());
        if target.is_opencl() {
            let internal = |what: String| {
                let message = format!("hetero-dc cannot express `{what}` for {target}");
                Diagnostic::error(Code::DeviceCode, message)
                    .remedy("please report it with the source, and try another --target")
            };
            let program =
                opencl::translate(module, &code.library, entries, *target == Target::SpirV)
                    .map_err(internal)?;
            details.extensions = program.extensions().into_iter().map(Into::into).collect();
            let ir = opencl::spir::write(&program);
            let flags = [
                "--target=spir64",
                "-c",
                "-emit-llvm",
                "-Xclang",
                "-no-opaque-pointers",
                "-Xclang",
                "-disable-llvm-passes",
            ];
            let image = match &tools.assembler {
                Some(clang) => front.compile(clang, &ir, flags)?,
                None => opencl::spirv::write(&program).map_err(internal)?,
            };
            return Ok(Built { image, ir, details });
        }
        expand::for_gpu(&mut module);
        module.link(&code.library);
        module.strip(&["llvm.loop", "tbaa"]);
        let sizes = self.kernels.manifest.kernels.iter().map(|kernel| {
            let size = |own: &Parameter| {
                if let Parameter::Value(value) = own {
                    value.size().next_multiple_of(16)
                } else {
                    8
                }
            };
            kernel.parameters.iter().map(size).sum::<usize>() + LOADERS_PARAMETERS
        });
        let mut flags: Vec<OsString> =
            target.code_generator(sizes.max().unwrap_or(0)).into_iter().map(Into::into).collect();
        if let Target::Cuda(_) = target {
            gpu::for_cuda(&mut module, tools.clang.version);
            flags.push("-S".into());
        } else {
            gpu::for_amd(&mut module);
        }
        on_machine(&mut module, target);
        let is_needed = |own: &Mathematics| {
            module.functions.keys().any(|name| name[1..].starts_with(own.prefix))
        };
        for file in Mathematics::find(target, self.flags)
            .filter(is_needed)
            .into_iter()
            .flat_map(|own| own.files)
        {
            flags.extend([
                "-Xclang".into(),
                "-mlink-builtin-bitcode".into(),
                "-Xclang".into(),
                file.into(),
            ]);
        }
        module.keep_reached(entries);
        let ir = module.to_string();
        Ok(Built { image: front.compile(&tools.clang, &ir, flags)?, ir, details })
    }

    /// Says the least that explains them: a field before its type, and the user's before a library's.
    fn layout_errors(&self, messages: &str) -> Option<Vec<Diagnostic>> {
        // After an error in the source itself, any check may fail.
        let first = messages.lines().find(|line| line.contains("error: "))?;
        let is_generated =
            |line: &str| line.contains("body.cc:") || !self.kernels.checks.failed(line).is_empty();
        let failed = self.kernels.checks.failed(Some(messages).filter(|_| is_generated(first))?);
        let best = failed.iter().map(|subject| (subject.is_library, !subject.is_field)).min()?;
        let chosen =
            failed.into_iter().filter(|subject| (subject.is_library, !subject.is_field) == best);
        let mut errors: Vec<_> = chosen
            .map(|subject| {
                faults::layout_differs(&subject.name, self.targets[0].0)
                    .at(subject.location.clone())
            })
            .collect();
        errors.dedup();
        Some(errors)
    }
}

/// Fills in the memory that an entry point needs, and whether it has barriers.
fn measure(module: &Module, entry: &str, needs: &mut Needs) {
    for name in module.reached([entry]) {
        let code = module.functions.get(name).into_iter().flat_map(|own| own.instructions());
        needs.private_size += code
            .filter_map(|own| stack::room_of(own, &module.layouts))
            .map(|own| own.0)
            .sum::<u64>();
        needs.has_barriers |= name == BARRIER;
        if let Some(variable) = module.globals.get(name).filter(|own| markers::is_shared(own)) {
            needs.shared_size += module.layouts.size(&variable.ty);
            needs.has_shared_variables |= markers::is_users_shared(variable);
        }
    }
}
