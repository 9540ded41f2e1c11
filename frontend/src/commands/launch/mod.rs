//! `hetero-dc launch`: runs a compiler, with generated code for the sources that need it.
//!
//! 1. Most sources never include our header. They are compiled at once, with a macro that makes the
//!    header stop the compiler, so they cost nothing more.
//! 2. Any other is preprocessed by the user's compiler, whose macros and headers then count. `mentions`
//!    sorts out those that use nothing of ours.
//! 3. `stand_in` makes or reuses a file that includes the source and then its generated code.
//! 4. The compiler runs on that, and `disguise` takes its name out of what the user sees.

mod disguise;
mod mentions;
mod stand_in;

use crate::{
    base::diagnostic::{Code, Diagnostic, Diagnostics},
    commands::link,
    toolchain::{
        flags::{CompilerCommand, Language, Role},
        words,
    },
};
use memchr::memmem;
use stand_in::StandIn;
use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, IsTerminal, Write},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::Path,
    process::{Command, ExitStatus, Stdio},
};

/// See `detail/marks.h`.
const STOP_MACRO: &str = "-DHETERO_DC_STOP_AT_HEADER";
const STOP_MESSAGE: &str = "hetero_dc_stops_at_header";

pub struct Launched {
    pub status: ExitStatus,
    pub warnings: String,
}

fn command_of(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

fn cannot_run(command: &Command, error: &io::Error) -> Diagnostic {
    Diagnostic::error(
        Code::Toolchain,
        format!("cannot run {}: {error}", command.get_program().display()),
    )
    .remedy("install it, or give its path after `launch`")
}

/// Becomes the user's command, unless that cannot be run.
fn pass_through(words: &[OsString]) -> Diagnostics {
    let mut command = command_of(words);
    let error = command.exec();
    cannot_run(&command, &error).into()
}

/// A command that holds its messages back, in the colours that they would have had.
fn quiet_command(parsed: &CompilerCommand) -> Command {
    let mut command = command_of(&parsed.program);
    let has_colours =
        io::stderr().is_terminal() && env::var_os("TERM").is_some_and(|name| name != "dumb");
    command.args((has_colours && !parsed.is_nvcc()).then_some("-fdiagnostics-color=always"));
    command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::piped());
    command
}

fn finish(command: &mut Command) -> Result<(ExitStatus, Vec<u8>), Diagnostic> {
    let output = command.output().map_err(|error| cannot_run(command, &error))?;
    Ok((output.status, output.stderr))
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
            // A pipe can be read only once, by the compiler.
            let text =
                source.is_file().then(|| fs::read(source).ok()).flatten().unwrap_or_default();
            memmem::find(&text, b"hpvm_").is_some() || stand_in::folder_for(parsed, source).exists()
        })
}

fn links_device_code(parsed: &CompilerCommand) -> bool {
    let is_for_device = |word: &OsString| {
        ["--cuda-", "--offload-", "-fgpu-rdc", "-lcudart"]
            .iter()
            .any(|start| word.as_bytes().starts_with(start.as_bytes()))
    };
    parsed.program.len() == 1
        && (parsed.is_nvcc() || parsed.flags().any(|words| is_for_device(&words[0])))
}

/// `words` is the user's command, which is not empty.
pub fn run(words: &[OsString]) -> Result<Launched, Diagnostics> {
    let parsed = CompilerCommand::parse(words);
    if parsed.makes_code() && parsed.sources().next().is_none() && links_device_code(&parsed) {
        let link::Linked { status, warnings } = link::run(&words[0], &words[1..])?;
        return Ok(Launched {
            status,
            warnings: warnings.iter().map(ToString::to_string).collect(),
        });
    }
    if !parsed.makes_code() || parsed.sources().next().is_none() {
        return Err(pass_through(words));
    }
    if !may_need_code(&parsed) {
        let mut command = quiet_command(&parsed);
        let (status, messages) =
            finish(command.args(&words[parsed.program.len()..]).arg(STOP_MACRO))?;
        if status.success() || memmem::find(&messages, STOP_MESSAGE.as_bytes()).is_none() {
            show(&messages);
            return Ok(Launched { status, warnings: String::new() });
        }
    }
    let made = parsed.sources().map(|(index, ..)| StandIn::make(&parsed, index));
    match made.collect::<Result<Vec<_>, _>>() {
        Ok(made) if made.iter().all(Option::is_none) => Err(pass_through(words)),
        Ok(made) => compile(&parsed, &made.into_iter().flatten().collect::<Vec<_>>()),
        Err(errors) => blame(words, &parsed, errors),
    }
}

/// If the source does not compile, the compiler says so better than libclang.
fn blame(
    words: &[OsString],
    parsed: &CompilerCommand,
    errors: Diagnostics,
) -> Result<Launched, Diagnostics> {
    if errors.0.iter().any(|error| error.code == Code::Compile) {
        let mut command = quiet_command(parsed);
        let (status, messages) = finish(command.args(&words[parsed.program.len()..]))?;
        // A link fails for want of the generated code alone.
        let lacks_code = |line: &[u8]| {
            ["undefined ", "run_hetero_dc_on_this_file"]
                .iter()
                .all(|part| memmem::find(line, part.as_bytes()).is_some())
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

/// After a failure, since the next build would take them for up to date.
fn remove_outputs(parsed: &CompilerCommand) {
    let outputs = parsed.sources().map(|(_, source, _)| parsed.output_of(source));
    outputs
        .filter(|output| output.is_file() && !output.is_symlink())
        .for_each(|output| drop(fs::remove_file(output)));
}

fn compile(parsed: &CompilerCommand, stand_ins: &[StandIn]) -> Result<Launched, Diagnostics> {
    let mut command = quiet_command(parsed);

    for (index, argument) in parsed.arguments.iter().enumerate() {
        let Some(own) = stand_ins.iter().find(|own| own.index == index) else {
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
        stand_ins
            .iter()
            .filter(|_| !parsed.is_nvcc())
            .flat_map(|own| disguise::prefix_maps(own, parsed)),
    );
    let (status, messages) = finish(&mut command)?;
    show(&stand_ins.iter().fold(messages, |text, own| disguise::messages(own, &text)));
    for own in stand_ins {
        if let Some(path) = parsed.depfile_of(&own.source) {
            disguise::depfile(own, &path).map_err(|error| {
                remove_outputs(parsed);
                stand_in::unwritable(&path, &error)
            })?;
        }
    }
    Ok(Launched { status, warnings: stand_ins.iter().map(|own| own.warnings.as_str()).collect() })
}
