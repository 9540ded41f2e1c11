//! Decides which members a link takes. For host code the real linker decides, in a trial link, so
//! that its scripts, groups, `-u` and `--whole-archive` all count.

use super::{
    archive,
    inputs::{Inputs, Unit},
    stop::{Result, Stop},
};
use crate::toolchain::{process, scratch::Scratch};
use memchr::memmem;
use std::{
    collections::{HashMap, HashSet},
    io::{self, Write},
    path::PathBuf,
    process::Command,
};

/// Makes GNU ld, gold and lld name each member that they take, and carry on without the
/// symbols that the device link would add.
pub const TRIAL_FLAGS: [&str; 3] = ["-t", "-t", "--unresolved-symbols=ignore-all"];

/// Each linker has its own way to print a member, and names repeat. So in the trial a member's name
/// is this, its number and `.o`.
const MARK: &str = "hetero-dc-member-";

/// Sets `is_taken`. `trial` makes a host link in which each input is replaced by a list of files.
pub fn choose(
    inputs: &mut Inputs,
    scratch: &Scratch,
    trial: impl Fn(&[Vec<PathBuf>]) -> Result<Command>,
) -> Result<()> {
    let mut trial_files = Vec::new();
    for file in &inputs.files {
        let members = file.units.clone().map(|at| (format!("{MARK}{at}.o"), &inputs.units[at]));
        trial_files.push(vec![if file.is_archive {
            scratch.write_apart(
                &file.path,
                &archive::write(members.map(|(n, unit)| (n.into(), unit))),
            )?
        } else {
            file.path.clone()
        }]);
    }
    let mut is_linked: Vec<_> = inputs.units.iter().map(|unit| unit.is_taken).collect();
    // What device code takes has host code too, which may take more, and so on.
    loop {
        for at in run_trial(&mut trial(&trial_files)?, inputs.units.len())? {
            (inputs.units[at].is_taken, is_linked[at]) = (true, true);
        }
        take_for_device(&mut inputs.units);
        let mut is_settled = true;
        for (unit, is_linked) in inputs.units.iter().zip(&mut is_linked) {
            if unit.is_taken && !*is_linked {
                let files = &mut trial_files[unit.file];
                files.insert(files.len() - 1, scratch.write_apart("member.o", &unit.bytes)?);
                (*is_linked, is_settled) = (true, false);
            }
        }
        if is_settled {
            return Ok(());
        }
    }
}

fn run_trial(command: &mut Command, count: usize) -> Result<Vec<usize>> {
    let output = process::output(command)?;
    // A linker that has traced its inputs may still fail for want of the device link. Its true
    // errors are left to the real link, which reports them under the members' own names.
    if output.status.code().is_none() || !output.status.success() && output.stdout.is_empty() {
        let _ = io::stderr().write_all(&output.stderr);
        return Err(Stop::Failed(output.status));
    }
    let number = |start: usize| {
        let digits = output.stdout[start + MARK.len()..].split(|&byte| byte == b'.').next()?;
        str::from_utf8(digits).ok()?.parse().ok().filter(|&at| at < count)
    };
    Ok(memmem::find_iter(&output.stdout, MARK).filter_map(number).collect())
}

/// As in nvlink, an archive's place on the command line does not limit whom it serves.
fn take_for_device(units: &mut [Unit]) {
    let (mut providers, mut defined, mut taken) = (HashMap::new(), HashSet::new(), Vec::new());
    for (at, unit) in units.iter().enumerate() {
        for name in &unit.symbols.defined {
            providers.entry(name).or_insert(at);
        }
        if unit.is_taken {
            defined.extend(&unit.symbols.defined);
            taken.push(at);
        }
    }
    let mut next = 0;
    while let Some(&user) = taken.get(next) {
        next += 1;
        for name in &units[user].symbols.needed {
            if let Some(&provider) = providers.get(name).filter(|_| !defined.contains(name)) {
                defined.extend(&units[provider].symbols.defined);
                taken.push(provider);
            }
        }
    }
    for at in taken {
        units[at].is_taken = true;
    }
}
