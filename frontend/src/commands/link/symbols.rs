//! What each object's device code defines and needs. Cubins are read here. LLVM's bitcode and
//! nvcc's compressed images change between releases, so their own tools read them, in one run.

use super::{
    archive, cubin,
    inputs::{Inputs, Symbols, Unit},
    stop::{Result, error},
};
use crate::{
    base::text::{shown, shown_path},
    toolchain::{objects, process, scratch::Scratch, search::beside},
};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fmt::Display,
    path::{Path, PathBuf},
    process::Command,
};

/// Gives what the tool printed. Its failure is an error of ours, since the user did not run it.
fn ask(command: &mut Command) -> Result<Vec<u8>> {
    let output = process::output(command)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let program = shown_path(command.get_program().as_ref());
    let mut failure = error(format!("{program} cannot read the link's device code"));
    let said = String::from_utf8_lossy(&output.stderr);
    failure.notes.extend(said.lines().take(10).map(|line| (None, line.into())));
    Err(failure
        .remedy("install the one of your compiler's version, or build the objects again")
        .into())
}

fn fields(line: &[u8]) -> Vec<&[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty()).collect()
}

fn number(digits: &[u8]) -> Option<usize> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// `wrapper` is clang's linker wrapper, beside which LLVM's tools are.
pub fn read_clangs(inputs: &mut Inputs, wrapper: &OsStr, scratch: &Scratch) -> Result<()> {
    let mut bitcode = Vec::new();
    for at in 0..inputs.units.len() {
        let unit = &inputs.units[at];
        if !unit.has_device_code {
            continue;
        }
        let damaged = |cause: &dyn Display| {
            error(format!("cannot read the device code in {}: {cause}", inputs.name_of(unit)))
                .remedy("build it again")
        };
        let (mut symbols, mut images) = (Symbols::default(), Vec::new());
        if objects::is_bitcode(&unit.bytes) {
            images = unpack(unit, wrapper, scratch)?;
        } else {
            for image in objects::images_in(&unit.bytes).map_err(|cause| damaged(&cause))? {
                symbols.architectures.insert(shown(image.arch()));
                images.push(image.bytes.to_vec());
            }
        }
        // Only now is it known whether an object from `-flto` is for CUDA.
        let has_device_code = !images.is_empty();
        for image in images {
            if objects::is_bitcode(&image) {
                bitcode.push((at, image));
            } else {
                cubin::read_symbols(&image, &mut symbols).map_err(|cause| damaged(&cause))?;
            }
        }
        let unit = &mut inputs.units[at];
        (unit.symbols, unit.has_device_code) = (symbols, has_device_code);
    }
    if bitcode.is_empty() { Ok(()) } else { read_bitcode(inputs, &bitcode, wrapper, scratch) }
}

fn llvm_tool(wrapper: &OsStr, name: &str, package: &str) -> Result<PathBuf> {
    beside(wrapper, name).ok_or_else(|| {
        error(format!("{name} is missing, and is needed to read objects made for LTO"))
            .remedy(format!("install the {package} package of your clang's version"))
            .into()
    })
}

/// The images in an object from `-flto`.
fn unpack(unit: &Unit, wrapper: &OsStr, scratch: &Scratch) -> Result<Vec<Vec<u8>>> {
    let mut packager = Command::new(llvm_tool(wrapper, "clang-offload-packager", "clang-tools")?);
    let (object, folder) = (scratch.write_apart("object", &unit.bytes)?, scratch.new_folder()?);
    ask(packager.arg(object).arg("--image=kind=cuda").current_dir(&folder))?;
    let mut images = scratch.read_all(&folder)?;
    // The folder's order is arbitrary, and the link's must not be.
    images.sort();
    Ok(images)
}

fn read_bitcode(
    inputs: &mut Inputs,
    images: &[(usize, Vec<u8>)],
    wrapper: &OsStr,
    scratch: &Scratch,
) -> Result<()> {
    let mut nm = Command::new(llvm_tool(wrapper, "llvm-nm", "llvm")?);
    let (folder, mut names) = (scratch.new_folder()?, String::new());
    for (number, (_, image)) in images.iter().enumerate() {
        scratch.write(folder.join(number.to_string()), image)?;
        names += &format!("{number}\n");
    }
    scratch.write(folder.join("names"), names)?;
    nm.args(["--print-file-name", "--portability", "--extern-only", "@names"]).current_dir(folder);
    for line in ask(&mut nm)?.split(|&byte| byte == b'\n') {
        if let [file, name, kind, ..] = *fields(line)
            && let Some((at, _)) = file.strip_suffix(b":").and_then(|n| images.get(number(n)?))
        {
            let symbols = &mut inputs.units[*at].symbols;
            match kind {
                b"U" => symbols.needed.push(name.into()),
                b"w" | b"v" => {}
                _ => symbols.defined.push(name.into()),
            }
        }
    }
    Ok(())
}

/// Gives the first unit that has no symbols to show, as PTX and LTO code do not.
pub fn read_nvccs(
    inputs: &mut Inputs,
    cuobjdump: &Path,
    scratch: &Scratch,
) -> Result<Option<usize>> {
    let units = || inputs.units.iter().enumerate().filter(|(_, unit)| unit.has_device_code);
    let mut unread: BTreeSet<_> = units().map(|(at, _)| at).collect();
    let all = archive::write(units().map(|(at, unit)| (format!("{at}.o").into_bytes(), unit)));
    let all = scratch.write_apart("all.a", &all)?;
    let text = ask(Command::new(cuobjdump).arg("-symbols").arg(all))?;
    let mut member = None;
    for line in text.split(|&byte| byte == b'\n') {
        if let Some(name) = line.strip_suffix(b".o:") {
            member = name.rsplit(|&byte| byte == b':').next().and_then(number);
        } else if let Some(at) = member.filter(|&at| at < inputs.units.len()) {
            let symbols = &mut inputs.units[at].symbols;
            match *fields(line) {
                [b"symbols:"] => drop(unread.remove(&at)),
                [_, b"STB_GLOBAL", .., b"U", name] => symbols.needed.push(name.into()),
                [.., b"U", _] => {}
                [_, b"STB_GLOBAL" | b"STB_WEAK", .., name] => symbols.defined.push(name.into()),
                _ => {}
            }
        }
    }
    Ok(unread.pop_first())
}
