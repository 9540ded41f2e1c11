//! Finds the instances of the kernels that are templates. libclang shows none, but their IR does.

use super::{
    front::Front,
    ir::{Module, lines::Lines},
};
use crate::base::diagnostic::{Diagnostics, Location};
use std::collections::BTreeSet;

/// Each has its name with its arguments, and the line of its template.
pub fn instances(front: &Front) -> Result<Vec<(String, Location)>, Diagnostics> {
    let flags = ["-DHPVM_DC_LISTS_KERNELS".into(), "-UHPVM_DC_KNOWS_ROOTS".into()];
    let (module, source) =
        front.source(&front.include_line()?, false, &flags).map_err(|failure| failure.errors)?;
    let lines = Lines { metadata: &module.metadata, own_files: &source.own_files };
    let annotated = Module::named_by(&module, "@llvm.global.annotations");
    let definitions = annotated.filter_map(|name| lines.definition(module.functions.get(name)?));
    let instances = definitions.filter(|(name, _)| name.contains('<'));
    let spelled =
        instances.map(|(name, place)| (name.replace("(anonymous namespace)::", ""), place));
    Ok(spelled.collect::<BTreeSet<_>>().into_iter().collect())
}
