//! `hetero-dc launch`: runs a compiler, with generated code for the sources that need it.
//!
//! 1. Most sources never include our header. They are compiled at once, with a macro that makes the
//!    header stop the compiler, so they cost nothing more.
//! 2. Any other is preprocessed by the user's compiler, whose macros and headers then count. `mentions`
//!    sorts out those that use nothing of ours.
//! 3. `wrapper` makes or reuses a wrapper source, which includes the source and then its generated
//!    code.
//! 4. The compiler runs on that, and `remap` takes its name out of what the user sees.

mod errors;
mod mentions;
mod modules;
mod remap;
mod wrapper;

use crate::{
    base::{
        diagnostic::{Code, Diagnostic, Diagnostics},
        files,
        text::contains,
    },
    commands::link,
    toolchain::{
        flags::{CompilerCommand, Language, Role},
        process::{self, command_of},
        words,
    },
};
use errors::{cannot_run, unwritable};
use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, IsTerminal, Write},
    path::Path,
    process::{Command, ExitStatus},
};
use wrapper::WrapperSource;

/// See `detail/marks.h`.
const STOP_MACRO: &str = "-DHETERO_DC_STOP_AT_HEADER";
const STOP_MESSAGE: &str = "hetero_dc_stops_at_header";

pub struct Launched {
    pub status: ExitStatus,
    pub warnings: String,
}

/// Becomes the user's command, unless that cannot be run.
fn exec_unchanged(words: &[OsString]) -> Diagnostics {
    cannot_run(process::exec(&mut command_of(words))).into()
}

/// For `finish`, which holds the messages back. They keep the colours that they would have had.
fn quiet_command(parsed: &CompilerCommand) -> Command {
    let mut command = command_of(&parsed.program);
    let has_colours =
        io::stderr().is_terminal() && env::var_os("TERM").is_some_and(|name| name != "dumb");
    command.args((has_colours && !parsed.is_nvcc()).then_some("-fdiagnostics-color=always"));
    command
}

fn finish(command: &mut Command) -> Result<(ExitStatus, Vec<u8>), Diagnostic> {
    process::messages(command).map_err(cannot_run)
}

fn show(messages: &[u8]) {
    // The status still tells, if stderr is closed.
    let _ = io::stderr().write_all(messages);
}

/// Whether compiling at once would be in vain, or could miss the header in a precompiled one.
fn may_need_code(parsed: &CompilerCommand) -> bool {
    // Clang's driver also finds one beside a header, which GCC would check against the macro.
    let is_precompiled = |header| {
        [".pch", ".gch"]
            .iter()
            .any(|end| Path::new(&words::concat(&[header, end.as_ref()])).exists())
    };
    let precompiles = parsed.flags().any(|words| match words {
        [flag, header] if flag == "-include" => {
            parsed.compiler_name().contains("clang") && is_precompiled(header)
        }
        _ => words.iter().any(|word| word == "-include-pch"),
    });
    precompiles
        || parsed.sources().any(|(_, source, _)| {
            let text = files::read_regular(source).unwrap_or_default();
            contains(&text, "hpvm_") || wrapper::folder_for(parsed, source).exists()
        })
}

fn links_device_code(parsed: &CompilerCommand) -> bool {
    let is_for_device = |word: &OsString| {
        words::starts_with_any(word, &["--cuda-", "--offload-", "-fgpu-rdc", "-lcudart"])
    };
    parsed.program.len() == 1
        && (parsed.is_nvcc() || parsed.flags().any(|words| is_for_device(&words[0])))
}

/// `words` is the user's command, which is not empty.
pub fn run(words: &[OsString]) -> Result<Launched, Diagnostics> {
    let parsed = CompilerCommand::parse(words);
    // Clang reads UTF-16, so that matters only for a source that needs generated code.
    let encodings = words::check_encodings(words);
    if !parsed.compiler_name().contains("clang") {
        encodings.clone()?;
    }
    if parsed.makes_code() && parsed.sources().next().is_none() && links_device_code(&parsed) {
        let link::Linked { status, warnings } = link::run(&words[0], &words[1..])?;
        return Ok(Launched {
            status,
            warnings: warnings.iter().map(ToString::to_string).collect(),
        });
    }
    if let Some(unit) = modules::unit_of(&parsed).filter(|_| parsed.makes_code()) {
        let (status, messages) =
            finish(quiet_command(&parsed).args(&words[parsed.program.len()..]))?;
        show(&messages);
        if status.success() {
            modules::check_object(&parsed, unit)
                .inspect_err(|_| remove_output(&parsed.output_of(unit)))?;
        }
        return Ok(Launched { status, warnings: String::new() });
    }
    if !parsed.makes_code() || parsed.sources().next().is_none() {
        return Err(exec_unchanged(words));
    }
    if !may_need_code(&parsed) {
        let mut command = quiet_command(&parsed);
        let (status, messages) =
            finish(command.args(&words[parsed.program.len()..]).arg(STOP_MACRO))?;
        // g++ rejects a precompiled header that tests the macro, and says so.
        let has_stopped =
            [STOP_MESSAGE, &STOP_MACRO[2..]].iter().any(|own| contains(&messages, own));
        if status.success() || !has_stopped {
            show(&messages);
            return Ok(Launched { status, warnings: String::new() });
        }
    }
    encodings?;
    let made = parsed.sources().map(|(index, ..)| WrapperSource::make(&parsed, index));
    match made.collect::<Result<Vec<_>, _>>() {
        Ok(made) if made.iter().all(Option::is_none) => Err(exec_unchanged(words)),
        Ok(made) => compile(&parsed, &made.into_iter().flatten().collect::<Vec<_>>()),
        Err(errors) => report_failure(words, &parsed, errors),
    }
}

/// If the source does not compile, the compiler says so better than libclang.
fn report_failure(
    words: &[OsString],
    parsed: &CompilerCommand,
    errors: Diagnostics,
) -> Result<Launched, Diagnostics> {
    if errors.0.iter().any(|error| error.code == Code::Compile) {
        let mut command = quiet_command(parsed);
        let (status, messages) = finish(command.args(&words[parsed.program.len()..]))?;
        // A link, or pedantic C, fails for want of the generated code alone.
        let lacks_code = |line: &[u8]| {
            contains(line, "run_hetero_dc_on_this_file")
                && ["undefined ", "never defined [-W"].iter().any(|part| contains(line, part))
        };
        if !status.success() && !messages.split(|&byte| byte == b'\n').any(lacks_code) {
            show(&messages);
            return Ok(Launched { status, warnings: String::new() });
        }
        if status.success() {
            remove_outputs(parsed);
        }
    }
    Err(errors)
}

/// After a failure, since the next build would take it for up to date.
fn remove_output(output: &Path) {
    if output.is_file() && !output.is_symlink() {
        drop(fs::remove_file(output));
    }
}

fn remove_outputs(parsed: &CompilerCommand) {
    parsed.sources().for_each(|(_, source, _)| remove_output(&parsed.output_of(source)));
}

fn compile(parsed: &CompilerCommand, wrappers: &[WrapperSource]) -> Result<Launched, Diagnostics> {
    let mut command = quiet_command(parsed);

    for (index, argument) in parsed.arguments.iter().enumerate() {
        let Some(own) = wrappers.iter().find(|own| own.index == index) else {
            command.args(&argument.words);
            continue;
        };
        if own.language == Language::Cuda || parsed.is_nvcc() {
            command.arg(&own.main);
            continue;
        }
        command.args(["-x", own.language.name()]).arg(&own.main);
        if parsed.arguments[index + 1..]
            .iter()
            .any(|later| matches!(later.role, Role::Source(_) | Role::OtherFile))
        {
            command.arg("-x").arg(parsed.stated_language(index).unwrap_or("none".as_ref()));
        }
    }
    command.args(
        wrappers
            .iter()
            .filter(|_| !parsed.is_nvcc())
            .flat_map(|own| remap::prefix_maps(own, parsed)),
    );
    let (status, messages) = finish(&mut command)?;
    show(&wrappers.iter().fold(messages, |text, own| remap::messages(own, &text)));
    for own in wrappers {
        if let Some(path) = parsed.depfile_of(&own.source) {
            remap::depfile(own, &path).map_err(|error| {
                remove_outputs(parsed);
                unwritable(&path, &error)
            })?;
        }
    }
    Ok(Launched { status, warnings: wrappers.iter().map(|own| own.warnings.as_str()).collect() })
}
