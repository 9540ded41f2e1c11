//! C++20 module units. No wrapper source can include one, so they get no generated code.

use crate::{
    base::{
        diagnostic::Diagnostic,
        files,
        input::{self, module_refusal},
        text::contains,
    },
    toolchain::{
        flags::{CompilerCommand, Role},
        words,
    },
};
use std::path::Path;

/// Clang makes an object of a `.pcm` too.
const EXTENSIONS: &str = "cppm ccm cxxm c++m ixx mpp pcm";

/// The module unit that the command makes an object of.
pub fn unit_of(command: &CompilerCommand) -> Option<&Path> {
    let files = command.arguments.iter().enumerate().filter(|_| command.has("-c"));
    let mut units = files.filter(|(index, argument)| {
        let path = Path::new(&argument.words[0]);
        match argument.role {
            Role::Source(_) => {
                input::is_module_unit(&files::read_regular(path).unwrap_or_default())
            }
            Role::OtherFile => {
                path.extension().is_some_and(|own| words::is_among(own, EXTENSIONS))
                    || command.stated_language(*index).is_some_and(|own| own == "c++-module")
            }
            _ => false,
        }
    });
    units.next().map(|(_, argument)| Path::new(&argument.words[0]))
}

/// Refuses a compiled unit that takes or uses a snapshot. The linker would only say to run hetero-dc.
pub fn check_object(command: &CompilerCommand, unit: &Path) -> Result<(), Diagnostic> {
    let object = files::read_regular(&command.output_of(unit)).unwrap_or_default();
    if contains(&object, "26run_hetero_dc_on_this_file") {
        Err(module_refusal(unit))
    } else {
        Ok(())
    }
}
