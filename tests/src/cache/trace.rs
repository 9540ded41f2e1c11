//! Learns from strace which paths a step looks at.
//!
//! A relative path is taken to start in the step's folder. That holds for compilers, but not for
//! programs such as `find`, which start from a folder that they have opened.

use super::step::Step;
use crate::process::run;
use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    fs,
    io::{self, Write},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Component, Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
    time::SystemTime,
};
use tempfile::TempDir;

/// With `status`, a call is never split over two lines. `-xx` writes each byte of a path as `\xNN`.
/// `readlink` is left out, since GCC calls it for each part of each header's path.
const STRACE: [&str; 9] = [
    "strace",
    "--follow-forks",
    "--seccomp-bpf",
    "-qq",
    "-xx",
    "--signal=none",
    "--verbose=none",
    "--status=successful,failed",
    "--trace=/^(open|openat2?|l?stat|newfstatat|statx|access|faccessat2?|execve|chdir)$",
];

/// What is there describes the moment, and no build depends on it.
const VOLATILE: [&str; 3] = ["/proc", "/sys", "/dev/null"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lookup {
    /// Relative only if it is in the step's folder.
    pub path: PathBuf,
    /// It was opened as a folder, so the names in it count.
    pub is_listed: bool,
}

impl Lookup {
    pub fn encode(lookups: &[Self]) -> Vec<u8> {
        let parts = lookups.iter().flat_map(|lookup| {
            [if lookup.is_listed { b"d" } else { b"f" }, lookup.path.as_os_str().as_bytes(), b"\0"]
        });
        parts.collect::<Vec<_>>().concat()
    }

    pub fn decode(bytes: &[u8]) -> Vec<Self> {
        let parts = bytes.split(|&byte| byte == 0).filter_map(<[u8]>::split_first);
        parts
            .map(|(&kind, path)| Self {
                path: OsStr::from_bytes(path).into(),
                is_listed: kind == b'd',
            })
            .collect()
    }
}

pub struct Trace {
    pub lookups: Vec<Lookup>,
    /// The paths at which the step found something.
    pub found: BTreeSet<PathBuf>,
    /// By the clock that stamps files, which lags behind the system's.
    pub start: SystemTime,
}

/// Some containers forbid tracing, and so does a debugger that follows children.
pub fn is_possible() -> bool {
    static IS_POSSIBLE: LazyLock<bool> = LazyLock::new(|| {
        let probe = Command::new(STRACE[0]).args(&STRACE[1..]).arg("true").output();
        let packer = Command::new("zstd").arg("--version").output();
        let works = probe.is_ok_and(|output| output.status.success()) && packer.is_ok();
        if !works {
            // The harness hides what `eprintln!` prints.
            let _ =
                writeln!(io::stderr(), "note: strace or zstd does not work, so nothing is cached");
        }
        works
    });
    *IS_POSSIBLE
}

/// There is no trace if the step's paths cannot be told.
pub fn run_traced(step: &Step) -> (Output, Option<Trace>) {
    let scratch = TempDir::new().expect("a temporary folder");
    let temporary = fs::canonicalize(&scratch).expect("its path");
    let start = fs::metadata(&temporary).and_then(|own| own.modified()).expect("its time");
    let log = temporary.join("strace.log");
    let strace = [&STRACE.map(OsStr::new)[..], &["-o".as_ref(), log.as_ref()]].concat();
    let output = run(step.command(&strace).env("TMPDIR", &temporary));
    let log = fs::read_to_string(log).unwrap_or_default();
    (output, parse(&log, &step.folder, &temporary, start))
}

fn parse(log: &str, folder: &Path, temporary: &Path, start: SystemTime) -> Option<Trace> {
    let (mut lookups, mut found) = (BTreeSet::new(), BTreeSet::new());
    for line in log.lines() {
        let mut parts = line.splitn(3, '"');
        let (Some(call), Some(name), Some(rest)) = (parts.next(), parts.next(), parts.next())
        else {
            continue;
        };
        let path = placed(&unescaped(name)?, folder);
        if name.is_empty()
            || path.starts_with(temporary)
            || VOLATILE.iter().any(|volatile| path.starts_with(volatile))
        {
            continue;
        }
        if call.ends_with(" chdir(") && path != Path::new("") {
            return None;
        }
        let is_found = !rest.contains(" = -1 ");
        found.extend(is_found.then(|| path.clone()));
        lookups.insert(Lookup { path, is_listed: rest.contains("O_DIRECTORY") });
    }
    (!lookups.is_empty()).then(|| Trace { lookups: lookups.into_iter().collect(), found, start })
}

fn unescaped(name: &str) -> Option<PathBuf> {
    let bytes = name.split("\\x").skip(1).map(|digits| u8::from_str_radix(digits, 16).ok());
    Some(OsString::from_vec(bytes.collect::<Option<_>>()?).into())
}

/// Relative to `folder` if it leads there, and otherwise without that folder's random name.
fn placed(path: &Path, folder: &Path) -> PathBuf {
    let path = path.strip_prefix(folder).unwrap_or(path);
    if path.is_absolute() {
        return path.into();
    }
    let mut whole = folder.to_owned();
    for part in path.components() {
        // Only on the way out of the folder is `..` sure to cancel a name, and no link.
        match part {
            Component::ParentDir if folder.starts_with(&whole) => _ = whole.pop(),
            Component::CurDir => {}
            _ => whole.push(part),
        }
    }
    whole.strip_prefix(folder).unwrap_or(&whole).into()
}
