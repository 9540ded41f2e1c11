//! `hetero-dc install`: builds and installs the rest of the product, after `cargo install`.

use crate::{
    base::diagnostic::{Code, Diagnostic},
    toolchain::{
        process,
        scratch::{Scratch, ScratchError},
    },
};
use std::{
    env, io,
    path::{Path, PathBuf},
    process::Command,
};

/// Where `cargo install` has left the sources. A package, which has the library, has none.
const SOURCES: &str = match option_env!("HETERO_DC_SOURCES") {
    Some(folder) => folder,
    None => concat!(env!("CARGO_MANIFEST_DIR"), "/.."),
};

pub fn install(prefix: &Path) -> Result<(), Diagnostic> {
    let script = PathBuf::from(SOURCES).join("scripts/install.sh");
    let failure = |cause: &dyn std::fmt::Display| {
        Diagnostic::error(
            Code::Toolchain,
            format!("cannot install the headers and libdclib: {cause}"),
        )
    };
    if SOURCES.is_empty() || !script.is_file() {
        return Err(failure(&"the sources that this hetero-dc was built from are not here")
            .remedy(
                "run `./build.sh install PREFIX` in a checkout, or unpack the release's tarball",
            ));
    }
    let run = || -> io::Result<bool> {
        let scratch = Scratch::new().map_err(|ScratchError(cause)| cause)?;
        let mut command = Command::new(&script);
        command.arg(prefix).arg(env::current_exe()?);
        command.envs(
            env::var_os("CARGO_TARGET_DIR")
                .is_none()
                .then_some(("CARGO_TARGET_DIR", scratch.root())),
        );
        Ok(process::status(&mut command).map_err(|error| error.cause)?.success())
    };
    match run() {
        Ok(true) => Ok(()),
        Ok(false) => Err(failure(&"a step has failed").remedy("mend what it has printed")),
        Err(error) => {
            Err(failure(&error).remedy("check that bash is installed, and that TMPDIR has room"))
        }
    }
}
